//! The one result type behind every format, the gate and the joining of shards.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::records::parse;
use super::{
    Causes, CollectionTotals, ContextId, Executed, Execution, Finding, Inventory, Listings, Metrics, NotCompiled,
    Outcome, Record, Records, Setup, Sides, Source, Summary, Timing, Totals, UnreadFile, Verdict, Verification,
    Weighing,
};
use crate::causes::{Cause, Detail, Inlines};
use crate::spool::{Merge, Merged};

/// How two JITs, two configurations or two builds differ. Made by a [`ComparisonBuilder`](super::ComparisonBuilder).
///
/// Every context is in exactly one of `methods`, `left_out` and `unchanged`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub schema: u32,
    pub setup: Setup,
    pub summary: Summary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Verdict>,
    /// The runs of the program (`measure`).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub execution: Option<Execution>,
    /// Present under `--profile`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Weighing>,
    /// What executing both sides found, under `--verify`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// What the diff build does that the base does not (`codediff`).
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What the base does that the diff does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolved: Vec<Finding>,
    /// The methods whose code differs, by their main cause.
    #[serde(default)]
    pub causes: Causes,
    pub collections: Vec<CollectionTotals>,
    /// Sentences that the reader should see beside the figures.
    pub notes: Vec<String>,
    /// The command that records what the missing contexts lack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<String>,
    pub timing: Timing,
    pub attribution: Attribution,
    /// The contexts whose code, or whose count of JIT instructions or of executed ones, differs.
    pub methods: Records<Method>,
    /// The contexts that a side did not compile.
    pub left_out: Records<LeftOut>,
    /// Methods that only the diff build has (`codediff`).
    pub added: Records<Unmatched>,
    /// Methods that only the base build has (`codediff`).
    pub removed: Records<Unmatched>,
    #[serde(default)]
    pub not_compiled: Vec<NotCompiled>,
    #[serde(default)]
    pub unread_files: Vec<UnreadFile>,
    pub unchanged: Records<Method>,
    /// The sites and calls of the diff build, for each target (`codediff`).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventories: Vec<Inventory>,
}

/// A context that both sides compiled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Method {
    #[serde(flatten)]
    pub id: ContextId,
    /// The method's name in the base build, if it has another there (`codediff`).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_name: Option<String>,
    pub code_differs: bool,
    #[serde(flatten)]
    pub metrics: Sides<Metrics>,
    /// Why `weighted_cost` cannot tell whether the method got cheaper. The diff's cost is then at least the base's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_unjudged: Option<String>,
    /// The main cause, if the code differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cause_details: Vec<Detail>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlines: Option<Inlines>,
    /// The first stage whose IR differs, if both sides are jit-core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_pass: Option<String>,
    /// The assembly that defines it, if its code differs and it was replayed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assembly: Option<String>,
    /// Present if the code differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listings: Option<Listings>,
    /// Present in a result of `measure`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executed: Option<Box<Executed>>,
}

/// A context that at least one side did not compile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    #[serde(flatten)]
    pub id: ContextId,
    #[serde(flatten)]
    pub outcomes: Sides<Outcome>,
    /// The size of the code that was recorded with the context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recorded_bytes: Option<u64>,
}

/// A method that only one of two builds has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unmatched {
    #[serde(flatten)]
    pub id: ContextId,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// Where each JIT executed its instructions, by name. Empty without `--explain`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attribution {
    /// Exclusive counts.
    pub functions: BTreeMap<String, Sides<u64>>,
    pub passes: BTreeMap<String, Sides<u64>>,
}

impl Method {
    /// The loop-weighted cost on both sides, unless it cannot be judged.
    pub(crate) fn judged_cost(&self) -> Option<Sides<u64>> {
        self.cost_unjudged.is_none().then(|| self.metrics.map(|metrics| metrics.weighted_cost))
    }

    pub(crate) fn cost_percent(&self) -> Option<f64> {
        self.judged_cost().map(Sides::percent)
    }
}

impl Record for Method {
    fn id(&self) -> &ContextId {
        &self.id
    }
}

impl Record for LeftOut {
    fn id(&self) -> &ContextId {
        &self.id
    }
}

impl Record for Unmatched {
    fn id(&self) -> &ContextId {
        &self.id
    }
}

/// What became of a context that both sides have.
#[allow(clippy::large_enum_variant, reason = "they are streamed one at a time")]
pub enum Paired {
    Compared(Method),
    LeftOut(LeftOut),
}

impl Comparison {
    pub fn sources(&self) -> impl Iterator<Item = &Source> + Clone {
        self.collections.iter().map(|totals| &totals.source)
    }

    /// Whether `-m` may have left out methods that a rule names. Those that a program did not run are not merely left out.
    pub(crate) fn is_narrowed(&self) -> bool {
        self.setup.selection.is_some() && self.execution.is_none()
    }

    /// The contexts of `methods`, `unchanged` and `left_out`, in one order.
    pub fn contexts(&self) -> impl Iterator<Item = io::Result<Paired>> {
        Merge::new(&[&self.left_out.spool, &self.methods.spool, &self.unchanged.spool]).map(|merged| match merged? {
            Merged { line, spool: 0, .. } => parse(&line).map(Paired::LeftOut),
            Merged { line, .. } => parse(&line).map(Paired::Compared),
        })
    }

    /// Sorts the lists that are in memory and sums the collections, so that the order of arrival leaves no trace.
    pub(crate) fn settle(&mut self) {
        self.collections.sort_by(|a, b| a.source.name.cmp(&b.source.name));
        self.causes.sort();
        self.not_compiled.sort();
        self.unread_files.sort();
        self.summary.not_compiled = Some(self.not_compiled.len() as u64);
        let sources = self.collections.iter().map(|totals| &totals.source);
        self.summary.unknown.count_inputs(sources, &self.not_compiled, &self.unread_files);
        self.summary.totals = Totals::default();
        for collection in &self.collections {
            self.summary.totals += &collection.overall();
        }
    }
}
