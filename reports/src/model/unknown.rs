//! What a comparison did not measure, and may therefore hide a change of code.
//!
//! This file alone decides what counts as unknown. The gate fails on it, and no report says "No diffs" beside it.

use std::io;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Comparison, ContextId, LeftOut, NotCompiled, Outcome, Setup, Sides, Source, Status, UnreadFile};

/// The ways in which something goes unmeasured. Each has a gate rule of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    /// Either side asked a question that the recording cannot answer.
    Missed,
    /// The base compiled the context, and the diff declined it.
    NewlyDeclined,
    /// The base declined the context, so the diff's code has nothing to be compared with.
    NewlyCompiled,
    /// Only the diff failed.
    NewlyFailed,
    /// The base failed, whatever the diff did.
    BaseFailed,
    /// Neither side compiled the context, and one could not even read it, being for another version of .NET.
    OtherVersion,
    /// A method that may have changed, or that lacks a dependency, has no code.
    NotCompiled,
    /// A file is cut off or was ignored.
    UnreadFile,
    /// A side of `measure` ended with a status other than 0, and may not have done its work.
    FailedRun,
    /// The sides of `measure` differ in what they print or in how they end, and may have done different work.
    ChangedOutput,
}

impl Gap {
    pub const ALL: [Self; 10] = [
        Self::Missed,
        Self::NewlyDeclined,
        Self::NewlyCompiled,
        Self::NewlyFailed,
        Self::BaseFailed,
        Self::OtherVersion,
        Self::NotCompiled,
        Self::UnreadFile,
        Self::FailedRun,
        Self::ChangedOutput,
    ];

    /// The name in gate rules.
    pub fn key(self) -> &'static str {
        match self {
            Self::Missed => "miss_rate",
            Self::NewlyDeclined => "newly_declined",
            Self::NewlyCompiled => "newly_compiled",
            Self::NewlyFailed => "newly_failed",
            Self::BaseFailed => "base_failed",
            Self::OtherVersion => "other_version",
            Self::NotCompiled => "not_compiled",
            Self::UnreadFile => "unread_files",
            Self::FailedRun => "failed_runs",
            Self::ChangedOutput => "changed_output",
        }
    }

    /// The outcome that makes a left-out context a gap of this kind, if it is one.
    fn culprit<'a>(self, outcomes: &'a Sides<Outcome>, setup: &Setup) -> Option<&'a Outcome> {
        use Status::{Compiled, Declined, Failed, Missing};
        let Sides { base, diff } = outcomes;
        match (self, base.status(), diff.status()) {
            (Self::Missed, _, Missing)
            | (Self::NewlyDeclined, Compiled, Declined)
            | (Self::NewlyFailed, Compiled | Declined | Missing, Failed) => Some(diff),
            (Self::Missed, Missing, _) | (Self::NewlyCompiled, Declined, Compiled) | (Self::BaseFailed, Failed, _) => {
                Some(base)
            }
            (Self::OtherVersion, Declined, Declined) if !setup.compares_builds() => {
                [base, diff].into_iter().find(|outcome| outcome.is_misfit())
            }
            // Where two JITs both decline a method, neither makes code that could differ. Two builds of it still may.
            (Self::NotCompiled, Declined, Declined) if setup.compares_builds() => Some(diff),
            _ => None,
        }
    }
}

/// A context, a method or a file that was not measured.
pub(crate) struct Unmeasured {
    pub gap: Gap,
    /// The context's number is 0 if there is no context.
    pub id: ContextId,
    pub reason: String,
}

impl Unmeasured {
    fn without_context(gap: Gap, collection: &str, name: &str, reason: &str) -> Self {
        let id = ContextId { collection: collection.into(), name: name.into(), ..ContextId::default() };
        Self { gap, id, reason: reason.into() }
    }
}

impl LeftOut {
    pub(crate) fn is_unknown(&self, setup: &Setup) -> bool {
        Gap::ALL.into_iter().any(|gap| gap.culprit(&self.outcomes, setup).is_some())
    }
}

impl Comparison {
    /// Shows `visit` everything that is unknown, once for each kind of gap that it is.
    pub(crate) fn for_each_unmeasured(&self, mut visit: impl FnMut(Unmeasured)) -> io::Result<()> {
        for context in self.left_out.iter() {
            let LeftOut { id, outcomes, .. } = context?;
            for gap in Gap::ALL {
                if let Some(reason) = gap.culprit(&outcomes, &self.setup).and_then(Outcome::reason) {
                    visit(Unmeasured { gap, id: id.clone(), reason: reason.into() });
                }
            }
        }
        for method in self.added.iter() {
            let method = method?;
            if let Some(reason) = method.outcome.reason() {
                visit(Unmeasured { gap: Gap::NotCompiled, reason: reason.into(), id: method.id });
            }
        }
        for method in self.not_compiled.iter().filter(|method| method.is_unknown()) {
            visit(Unmeasured::without_context(Gap::NotCompiled, &method.collection, &method.name, &method.reason));
        }
        for Source { name, .. } in self.sources().filter(|source| source.cut_off) {
            visit(Unmeasured::without_context(Gap::UnreadFile, name, name, "it is cut off"));
        }
        for file in self.unread_files.iter().filter(|file| file.changed) {
            visit(Unmeasured::without_context(Gap::UnreadFile, "", &file.path, &file.reason));
        }
        if let Some((execution, source)) = self.execution.as_ref().zip(self.sources().next()) {
            execution
                .for_each_gap(|gap, name, reason| visit(Unmeasured::without_context(gap, &source.name, name, reason)));
        }
        Ok(())
    }

    /// Counts what is unknown afresh, so that no verdict rests on a figure that a saved result may lack.
    pub(crate) fn count_unknown(&mut self) -> io::Result<()> {
        let mut unknown = Unknown::default();
        for context in self.left_out.iter() {
            let context = context?;
            if context.is_unknown(&self.setup) {
                unknown.add_context(&context);
            }
        }
        for method in self.added.iter() {
            unknown.contexts += u64::from(method?.outcome.metrics().is_none());
        }
        self.summary.unknown = unknown;
        Ok(())
    }
}

/// How much could hide a change of code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unknown {
    /// Contexts that were not compared, other than those that two JITs both decline.
    pub contexts: u64,
    /// The size of those contexts' code on the base side.
    pub base_bytes: u64,
    /// How many of them the base has no code for. The size of the diff's code, or of the recorded code, stands in.
    pub estimated: u64,
    /// Methods that got no context, and may have changed or lack a dependency.
    pub methods: u64,
    /// Files that are cut off, or that differ and were not read.
    pub files: u64,
    /// Collections of which a shard is absent.
    pub partial_collections: u64,
}

impl Unknown {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add_context(&mut self, context: &LeftOut) {
        let Sides { base, diff } = context.outcomes.map(|outcome| Some(outcome.metrics()?.code_bytes));
        let base_bytes = base.or(diff).or(context.recorded_bytes).unwrap_or(0);
        *self += Self { contexts: 1, base_bytes, estimated: base.is_none().into(), ..Self::default() };
    }

    /// Counts what never became a context, in place of an earlier count.
    pub(super) fn count_inputs<'a>(
        &mut self,
        sources: impl Iterator<Item = &'a Source> + Clone,
        not_compiled: &[NotCompiled],
        unread_files: &[UnreadFile],
    ) {
        let cut_off = sources.clone().filter(|source| source.cut_off).count();
        self.methods = not_compiled.iter().filter(|method| method.is_unknown()).count() as u64;
        self.files = (cut_off + unread_files.iter().filter(|file| file.changed).count()) as u64;
        self.partial_collections = sources.filter(|source| source.shards.is_some()).count() as u64;
    }
}

/// Adds the figures for contexts. The others do not add up, since every shard has the same inputs.
impl AddAssign for Unknown {
    fn add_assign(&mut self, other: Self) {
        self.contexts += other.contexts;
        self.base_bytes = self.base_bytes.saturating_add(other.base_bytes);
        self.estimated += other.estimated;
    }
}
