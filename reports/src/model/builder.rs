//! Builds a comparison from one context at a time, in any order.

use super::{
    CollectionTotals, Comparison, ContextId, LeftOut, Listings, Meter, Method, Metric, NotCompiled, Outcome, SCHEMA,
    Setup, Sides, Source, Summary, Totals, Unmatched, UnreadFile,
};

/// What the two sides made of one context.
#[derive(Clone, Debug)]
pub struct ContextPair {
    pub id: ContextId,
    /// The method's name in the base build, if it has another there.
    pub base_name: Option<String>,
    pub outcomes: Sides<Outcome>,
    /// Present if the code differs.
    pub listings: Option<Listings>,
    /// Why `weighted_cost` cannot tell whether the method got cheaper, as when work has moved into a callee.
    pub cost_unjudged: Option<String>,
    /// The CPU time of each repetition of the compile. Empty if time was not measured.
    pub nanoseconds: Sides<Vec<u64>>,
}

impl ContextPair {
    /// A pair with the same code on both sides, or none, whose compiles were not timed.
    pub fn new(id: ContextId, outcomes: Sides<Outcome>) -> Self {
        Self { id, base_name: None, outcomes, listings: None, cost_unjudged: None, nanoseconds: Sides::default() }
    }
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
        let ContextPair { id, base_name, outcomes, listings, cost_unjudged, nanoseconds } = pair;
        self.totals(&id).contexts += 1;
        match outcomes {
            Sides { base: Outcome::Compiled(base), diff: Outcome::Compiled(diff) } => {
                self.comparison.timing.record(&id, &nanoseconds);
                let code_differs = listings.is_some();
                self.add_compared(Method {
                    id,
                    base_name,
                    code_differs,
                    metrics: Sides { base, diff },
                    cost_unjudged,
                    listings,
                });
            }
            outcomes => self.add_left_out(LeftOut { id, outcomes }),
        }
    }

    /// Takes a method that only the diff build has. Its code counts towards the rules on totals.
    pub fn add_added(&mut self, method: Unmatched) {
        self.comparison.added.push(method);
    }

    /// Takes a method that only the base build has. Its code counts towards the rules on totals.
    pub fn add_removed(&mut self, method: Unmatched) {
        self.comparison.removed.push(method);
    }

    pub fn add_not_compiled(&mut self, method: NotCompiled) {
        self.comparison.not_compiled.push(method);
    }

    pub fn add_unread_file(&mut self, file: UnreadFile) {
        self.comparison.unread_files.push(file);
    }

    /// The caller may then fill in `notes`, `repair` and `attribution`.
    pub fn finish(mut self) -> Comparison {
        self.comparison.settle();
        self.comparison
    }

    fn add_compared(&mut self, mut method: Method) {
        let metrics = &mut method.metrics;
        // A fall that cannot be judged is no gain, in any total, list or rule.
        if method.cost_unjudged.is_some() {
            metrics.diff.weighted_cost = metrics.diff.weighted_cost.max(metrics.base.weighted_cost);
        }
        let totals = self.totals(&method.id);
        totals.compared += 1;
        totals.metrics += metrics;
        if method.code_differs {
            totals.sizes.count(metrics.code_bytes());
        } else {
            // Counters explain a change of code. Elsewhere they would only swell the file.
            metrics.base.counters.clear();
            metrics.diff.counters.clear();
        }
        let work_differs = metrics.get(Metric::JitInstructions).is_some_and(|counts| counts.delta() != 0);
        let comparison = &mut self.comparison;
        let list =
            if method.code_differs || work_differs { &mut comparison.methods } else { &mut comparison.unchanged };
        list.push(method);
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
