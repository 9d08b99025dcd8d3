//! Builds a comparison from one context at a time, in any order.

use super::{
    CollectionTotals, Comparison, ContextId, LeftOut, Meter, Method, Metric, Metrics, Outcome, SCHEMA, Setup, Sides,
    Source, Summary, Totals,
};

/// What the two sides made of one context.
#[derive(Clone, Debug)]
pub struct ContextPair {
    pub id: ContextId,
    pub outcomes: Sides<Outcome>,
    /// Both listings in JitDisasm's layout if the code differs, and nothing if it is the same. Lines that start with
    /// `;` are commentary, which diffs leave out.
    pub listings: Option<Sides<String>>,
    /// The CPU time of each repetition of the compile. Empty if time was not measured.
    pub nanoseconds: Sides<Vec<u64>>,
}

pub struct ComparisonBuilder {
    comparison: Comparison,
}

impl ComparisonBuilder {
    pub fn new(setup: Setup, meter: Meter, sources: impl IntoIterator<Item = Source>) -> Self {
        let collections = sources.into_iter().map(|source| CollectionTotals { source, ..Default::default() }).collect();
        let summary = Summary { meter, totals: Totals::default() };
        Self { comparison: Comparison { schema: SCHEMA, setup, summary, collections, ..Default::default() } }
    }

    /// # Panics
    /// If the context's collection is none of the sources given to [`new`](Self::new).
    pub fn add(&mut self, pair: ContextPair) {
        let ContextPair { id, outcomes, listings, nanoseconds } = pair;
        self.totals(&id).contexts += 1;
        match outcomes {
            Sides { base: Outcome::Compiled(base), diff: Outcome::Compiled(diff) } => {
                self.comparison.timing.record(&id, &nanoseconds);
                self.add_compared(id, Sides { base, diff }, listings);
            }
            outcomes => self.add_left_out(LeftOut { id, outcomes }),
        }
    }

    /// The caller may then fill in `notes`, `attribution`, `added` and `removed`.
    pub fn finish(mut self) -> Comparison {
        self.comparison.settle();
        self.comparison
    }

    fn add_compared(&mut self, id: ContextId, mut metrics: Sides<Metrics>, listings: Option<Sides<String>>) {
        let code_differs = listings.is_some();
        let totals = self.totals(&id);
        totals.compared += 1;
        totals.metrics += &metrics;
        if code_differs {
            totals.sizes.count(metrics.code_bytes());
        } else {
            // Counters explain a change of code. Elsewhere they would only swell the file.
            metrics.base.counters.clear();
            metrics.diff.counters.clear();
        }
        let work_differs = metrics.get(Metric::JitInstructions).is_some_and(|counts| counts.delta() != 0);
        let comparison = &mut self.comparison;
        let list = if code_differs || work_differs { &mut comparison.methods } else { &mut comparison.unchanged };
        list.push(Method { id, code_differs, metrics, listings });
    }

    fn add_left_out(&mut self, context: LeftOut) {
        let status = context.outcomes.map(Outcome::status);
        let totals = self.totals(&context.id);
        totals.omitted.count(status.base.max(status.diff));
        totals.left_out.base.count(status.base);
        totals.left_out.diff.count(status.diff);
        self.comparison.left_out.push(context);
    }

    fn totals(&mut self, id: &ContextId) -> &mut Totals {
        let mut collections = self.comparison.collections.iter_mut();
        let collection = collections.find(|c| c.source.name == id.collection).expect("the collection was announced");
        if id.min_opts { &mut collection.min_opts } else { &mut collection.full_opts }
    }
}
