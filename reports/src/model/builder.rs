//! Builds a comparison from one context at a time, in any order. A context adds to the totals and then goes to disk.

use std::io;

use super::{
    CollectionTotals, Comparison, ContextId, LeftOut, Listings, Meter, Method, Metric, NotCompiled, Outcome,
    RecordWriter, SCHEMA, Setup, Sides, Source, Summary, Totals, Unmatched, UnreadFile,
};
use crate::causes::Explanation;
use crate::listing::Costs;

/// Those of a run's metrics in which the same program on the same JIT does not differ from itself.
const RUN_METRICS: [Metric; 5] = [
    Metric::ExecutedInstructions,
    Metric::InclusiveInstructions,
    Metric::AttributedInstructions,
    Metric::ExecutedCalls,
    Metric::AllocatedBytes,
];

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
    /// Why the code differs, if it does.
    pub explanation: Option<Explanation>,
    pub first_pass: Option<String>,
    pub assembly: Option<String>,
    /// The CPU time of each repetition of the compile. Empty if time was not measured.
    pub nanoseconds: Sides<Vec<u64>>,
    /// The size of the code that was recorded with the context.
    pub recorded_bytes: Option<u64>,
}

impl ContextPair {
    /// Gives a pair whose code differs the costs that only the two listings together can tell.
    pub fn with_costs(mut self, costs: Costs) -> Self {
        if let Sides { base: Outcome::Compiled(base), diff: Outcome::Compiled(diff) } = &mut self.outcomes {
            base.weighted_cost = costs.values.base;
            diff.weighted_cost = costs.values.diff;
            self.cost_unjudged = costs.unjudged;
        }
        self
    }

    /// A pair with the same code on both sides, or none, whose compiles were not timed.
    pub fn new(id: ContextId, outcomes: Sides<Outcome>) -> Self {
        Self {
            id,
            base_name: None,
            outcomes,
            listings: None,
            cost_unjudged: None,
            explanation: None,
            first_pass: None,
            assembly: None,
            nanoseconds: Sides::default(),
            recorded_bytes: None,
        }
    }
}

/// Its methods fail only if the temporary folder has no room for the contexts.
#[derive(Default)]
pub struct ComparisonBuilder {
    comparison: Comparison,
    methods: RecordWriter<Method>,
    unchanged: RecordWriter<Method>,
    left_out: RecordWriter<LeftOut>,
    added: RecordWriter<Unmatched>,
    removed: RecordWriter<Unmatched>,
    /// Whether a context was compared and not timed, so that the sum of the times covers only some.
    lacks_times: bool,
}

impl ComparisonBuilder {
    pub fn new(setup: Setup, meter: Meter, sources: impl IntoIterator<Item = Source>) -> Self {
        let collections = sources.into_iter().map(|source| CollectionTotals { source, ..Default::default() }).collect();
        let summary = Summary { meter, ..Summary::default() };
        let comparison = Comparison { schema: SCHEMA, setup, summary, collections, ..Default::default() };
        Self { comparison, ..Self::default() }
    }

    /// # Panics
    /// If the context's collection is none of the sources given to [`new`](Self::new).
    pub fn add(&mut self, pair: ContextPair) -> io::Result<()> {
        let ContextPair {
            id,
            base_name,
            outcomes,
            listings,
            cost_unjudged,
            explanation,
            first_pass,
            assembly,
            nanoseconds,
            recorded_bytes,
        } = pair;
        self.totals(&id).contexts += 1;
        match outcomes {
            Sides { base: Outcome::Compiled(base), diff: Outcome::Compiled(diff) } => {
                self.lacks_times |= nanoseconds.base.is_empty() || nanoseconds.diff.is_empty();
                self.comparison.timing.record(&id, &nanoseconds);
                let code_differs = listings.is_some();
                let metrics = Sides { base, diff };
                let mut method = Method {
                    id,
                    base_name,
                    code_differs,
                    metrics,
                    cost_unjudged,
                    listings,
                    first_pass,
                    assembly,
                    ..Method::default()
                };
                if let Some(Explanation { cause, details, inlines }) = explanation {
                    self.comparison.causes.count(cause, method.metrics.code_bytes());
                    method = Method { cause: Some(cause), cause_details: details, inlines: Some(inlines), ..method };
                }
                self.add_compared(method)
            }
            outcomes => self.add_left_out(&LeftOut { id, outcomes, recorded_bytes }),
        }
    }

    /// Takes a method that only the diff build has. Its code counts towards the rules on totals.
    pub fn add_added(&mut self, method: Unmatched) -> io::Result<()> {
        self.added.push(&method)
    }

    /// Takes a method that only the base build has. Its code counts towards the rules on totals.
    pub fn add_removed(&mut self, method: Unmatched) -> io::Result<()> {
        self.removed.push(&method)
    }

    pub fn add_not_compiled(&mut self, method: NotCompiled) {
        self.comparison.not_compiled.push(method);
    }

    pub fn add_unread_file(&mut self, file: UnreadFile) {
        self.comparison.unread_files.push(file);
    }

    /// The caller may then fill in `notes`, `repair` and `attribution`.
    pub fn finish(self) -> io::Result<Comparison> {
        let mut comparison = Comparison {
            methods: self.methods.finish()?,
            unchanged: self.unchanged.finish()?,
            left_out: self.left_out.finish()?,
            added: self.added.finish()?,
            removed: self.removed.finish()?,
            ..self.comparison
        };
        if self.lacks_times {
            comparison.timing = Default::default();
        }
        comparison.count_unknown()?;
        comparison.settle();
        Ok(comparison)
    }

    /// Takes a method that is complete already, as one of a measured run is.
    pub fn add_method(&mut self, method: Method) -> io::Result<()> {
        self.totals(&method.id).contexts += 1;
        self.add_compared(method)
    }

    fn add_compared(&mut self, mut method: Method) -> io::Result<()> {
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
        let differs = |metric| metrics.get(metric).is_some_and(|counts| counts.delta() != 0);
        let work_differs =
            differs(Metric::JitInstructions) || (method.executed.is_some() && RUN_METRICS.into_iter().any(differs));
        let list = if method.code_differs || work_differs { &mut self.methods } else { &mut self.unchanged };
        list.push(&method)
    }

    fn add_left_out(&mut self, context: &LeftOut) -> io::Result<()> {
        let status = context.outcomes.map(Outcome::status);
        let totals = self.totals(&context.id);
        totals.omitted.count(status.base.max(status.diff));
        totals.left_out.base.count(status.base);
        totals.left_out.diff.count(status.diff);
        self.left_out.push(context)
    }

    fn totals(&mut self, id: &ContextId) -> &mut Totals {
        let mut collections = self.comparison.collections.iter_mut();
        let collection = collections.find(|c| c.source.name == id.collection).expect("the collection was announced");
        if id.min_opts { &mut collection.min_opts } else { &mut collection.full_opts }
    }
}
