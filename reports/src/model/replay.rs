//! The result of running one JIT over collections.

use serde::{Deserialize, Serialize};

use super::{ContextId, Metrics, NotCompiled, Omissions, Outcome, SCHEMA, Source, Subject};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub schema: u32,
    pub jit: Subject,
    /// The `--target`, or nothing for the one recorded.
    pub target: Option<String>,
    /// The `-m` and `-c` arguments, or nothing if every context was taken.
    pub selection: Option<String>,
    pub summary: ReplaySummary,
    pub collections: Vec<Source>,
    /// Sentences that the reader should see beside the figures.
    pub notes: Vec<String>,
    /// The CPU time that the JIT took over all contexts.
    pub compile_nanoseconds: u64,
    #[serde(default)]
    pub not_compiled: Vec<NotCompiled>,
    /// Every context.
    pub methods: Vec<Replayed>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplaySummary {
    pub contexts: u64,
    pub compiled: u64,
    #[serde(flatten)]
    pub omitted: Omissions,
    pub same_as_recorded: u64,
    /// The sums over the compiled contexts.
    #[serde(flatten)]
    pub metrics: Metrics,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replayed {
    #[serde(flatten)]
    pub id: ContextId,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Whether the code is what the stock JIT produced when the context was recorded.
    pub same_as_recorded: bool,
}

impl Replay {
    /// Takes the contexts in any order. The caller may then fill in `target`, `selection`, `notes`,
    /// `not_compiled` and `compile_nanoseconds`.
    pub fn new(jit: Subject, collections: Vec<Source>, methods: Vec<Replayed>) -> Self {
        let mut replay = Self { schema: SCHEMA, jit, collections, methods, ..Default::default() };
        replay.settle();
        replay
    }

    pub(crate) fn settle(&mut self) {
        self.collections.sort_by(|a, b| a.name.cmp(&b.name));
        self.methods.sort_by(|a, b| a.id.cmp(&b.id));
        self.summary = ReplaySummary::of(&self.methods);
    }
}

impl ReplaySummary {
    pub(crate) fn of<'a>(methods: impl IntoIterator<Item = &'a Replayed>) -> Self {
        let mut summary = Self::default();
        for method in methods {
            summary.contexts += 1;
            summary.same_as_recorded += u64::from(method.same_as_recorded);
            summary.omitted.count(method.outcome.status());
            if let Some(metrics) = method.outcome.metrics() {
                summary.compiled += 1;
                summary.metrics += metrics;
            }
        }
        summary
    }
}
