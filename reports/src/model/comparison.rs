//! The one result type behind every format, the gate and the joining of shards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    CollectionTotals, ContextId, Listings, Metrics, NotCompiled, Outcome, Setup, Sides, Summary, Timing, Totals,
    UnreadFile, Verdict,
};

/// How two JITs, two configurations or two builds differ. Made by a [`ComparisonBuilder`](super::ComparisonBuilder).
///
/// Every context is in exactly one of `methods`, `left_out` and `unchanged`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub schema: u32,
    pub setup: Setup,
    pub summary: Summary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Verdict>,
    pub collections: Vec<CollectionTotals>,
    /// Sentences that the reader should see beside the figures.
    pub notes: Vec<String>,
    /// The command that records what the missing contexts lack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repair: Option<String>,
    pub timing: Timing,
    pub attribution: Attribution,
    /// The contexts whose code, or whose count of JIT instructions, differs.
    pub methods: Vec<Method>,
    /// The contexts that a side did not compile.
    pub left_out: Vec<LeftOut>,
    /// Methods that only the diff build has (`codediff`).
    pub added: Vec<Unmatched>,
    /// Methods that only the base build has (`codediff`).
    pub removed: Vec<Unmatched>,
    #[serde(default)]
    pub not_compiled: Vec<NotCompiled>,
    #[serde(default)]
    pub unread_files: Vec<UnreadFile>,
    pub unchanged: Vec<Method>,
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
    /// Present if the code differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listings: Option<Listings>,
}

/// A context that at least one side did not compile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    #[serde(flatten)]
    pub id: ContextId,
    #[serde(flatten)]
    pub outcomes: Sides<Outcome>,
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

impl Comparison {
    /// The contexts whose code differs.
    pub fn differing(&self) -> impl Iterator<Item = &Method> {
        self.methods.iter().filter(|method| method.code_differs)
    }

    /// Every context that both sides compiled.
    pub fn compared(&self) -> impl Iterator<Item = &Method> {
        self.methods.iter().chain(&self.unchanged)
    }

    /// Sorts the lists and sums the collections, so that the order in which contexts arrived leaves no trace.
    pub(crate) fn settle(&mut self) {
        self.collections.sort_by(|a, b| a.source.name.cmp(&b.source.name));
        self.methods.sort_by(|a, b| a.id.cmp(&b.id));
        self.unchanged.sort_by(|a, b| a.id.cmp(&b.id));
        self.left_out.sort_by(|a, b| a.id.cmp(&b.id));
        self.added.sort_by(|a, b| a.id.cmp(&b.id));
        self.removed.sort_by(|a, b| a.id.cmp(&b.id));
        self.not_compiled.sort();
        self.unread_files.sort();
        self.summary.totals = Totals::default();
        for collection in &self.collections {
            self.summary.totals += &collection.overall();
        }
    }
}
