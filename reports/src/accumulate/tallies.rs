//! Counts and sums for each collection that its totals do not hold.

use std::collections::BTreeMap;

use super::Accumulator;
use crate::{Method, ReplaySummary, Replayed, Sides, Tally};

/// How a metric moved in the methods whose code differs.
#[derive(Clone, Copy, Default)]
pub struct Moves {
    pub tally: Tally,
    /// The sum of the falls, which is negative.
    pub saved: i64,
    pub spent: i64,
}

impl Moves {
    fn add(&mut self, values: Sides<u64>) {
        self.tally.count(values);
        self.saved = self.saved.saturating_add(values.delta().min(0));
        self.spent = self.spent.saturating_add(values.delta().max(0));
    }
}

#[derive(Clone, Copy, Default)]
pub struct Changes {
    pub size: Moves,
    /// Of the methods whose cost can be judged.
    pub cost: Moves,
    pub cost_unjudged: u64,
    /// Methods that bought speed with size.
    pub larger_and_cheaper: u64,
}

impl Changes {
    fn add(&mut self, method: &Method) {
        let bytes = method.metrics.code_bytes();
        self.size.add(bytes);
        match method.judged_cost() {
            Some(cost) => {
                self.cost.add(cost);
                self.larger_and_cheaper += u64::from(bytes.delta() > 0 && cost.delta() < 0);
            }
            None => self.cost_unjudged += 1,
        }
    }
}

#[derive(Default)]
pub struct Tallies {
    pub overall: Changes,
    by_collection: BTreeMap<String, Changes>,
    /// Why the cost of the first such method cannot be judged.
    pub unjudged_reason: Option<String>,
}

impl Tallies {
    /// The changes in one collection, or in all.
    pub fn of(&self, collection: Option<&str>) -> Changes {
        collection.map_or(self.overall, |name| self.by_collection.get(name).copied().unwrap_or_default())
    }
}

impl Accumulator<Method> for Tallies {
    fn add(&mut self, method: &Method) {
        if method.code_differs {
            self.overall.add(method);
            self.by_collection.entry(method.id.collection.clone()).or_default().add(method);
            self.unjudged_reason = self.unjudged_reason.take().or_else(|| method.cost_unjudged.clone());
        }
    }
}

/// One JIT's figures, by collection and tier.
#[derive(Default)]
pub struct ReplayTotals(pub BTreeMap<String, ReplayTiers>);

#[derive(Default)]
pub struct ReplayTiers {
    pub min_opts: ReplaySummary,
    pub full_opts: ReplaySummary,
}

impl Accumulator<Replayed> for ReplayTotals {
    fn add(&mut self, method: &Replayed) {
        let tiers = self.0.entry(method.id.collection.clone()).or_default();
        if method.id.min_opts { &mut tiers.min_opts } else { &mut tiers.full_opts }.count(method);
    }
}
