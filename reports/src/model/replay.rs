//! The result of running one JIT over collections.

use std::io;

use serde::{Deserialize, Serialize};

use super::{
    ContextId, Metrics, NotCompiled, Omissions, Outcome, Record, RecordWriter, Records, SCHEMA, Source, Subject,
};

#[derive(Debug, Default, Serialize, Deserialize)]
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
    pub methods: Records<Replayed>,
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

impl Record for Replayed {
    fn id(&self) -> &ContextId {
        &self.id
    }
}

/// Takes the contexts in any order.
#[derive(Default)]
pub struct ReplayBuilder {
    summary: ReplaySummary,
    compile_nanoseconds: u64,
    methods: RecordWriter<Replayed>,
}

impl ReplayBuilder {
    pub fn add(&mut self, method: &Replayed, nanoseconds: u64) -> io::Result<()> {
        self.summary.count(method);
        self.compile_nanoseconds += nanoseconds;
        self.methods.push(method)
    }

    /// The caller may then fill in `target`, `selection`, `notes` and `not_compiled`.
    pub fn finish(self, jit: Subject, collections: Vec<Source>) -> io::Result<Replay> {
        let Self { summary, compile_nanoseconds, methods } = self;
        let methods = methods.finish()?;
        let mut replay =
            Replay { schema: SCHEMA, jit, summary, collections, compile_nanoseconds, methods, ..Default::default() };
        replay.settle();
        Ok(replay)
    }
}

impl Replay {
    /// Sorts the lists that are in memory, so that the order in which results were joined leaves no trace.
    pub(crate) fn settle(&mut self) {
        self.collections.sort_by(|a, b| a.name.cmp(&b.name));
        self.not_compiled.sort();
    }
}

impl ReplaySummary {
    pub(crate) fn count(&mut self, method: &Replayed) {
        self.contexts += 1;
        self.same_as_recorded += u64::from(method.same_as_recorded);
        self.omitted.count(method.outcome.status());
        if let Some(metrics) = method.outcome.metrics() {
            self.compiled += 1;
            self.metrics += metrics;
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.contexts = self.contexts.saturating_add(other.contexts);
        self.compiled = self.compiled.saturating_add(other.compiled);
        self.omitted += other.omitted;
        self.same_as_recorded = self.same_as_recorded.saturating_add(other.same_as_recorded);
        self.metrics += &other.metrics;
    }
}
