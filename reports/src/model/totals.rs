//! Counts and sums over contexts. Every field adds up, which is what lets shards be joined exactly.

use std::cmp::Ordering;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Meter, Metrics, Sides, Source, Status, Unknown};

/// The figures for a whole comparison.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub meter: Meter,
    #[serde(flatten)]
    pub totals: Totals,
    /// How many methods have IL and got no context. Version 0.1 did not count them.
    #[serde(default)]
    pub not_compiled: Option<u64>,
    #[serde(default)]
    pub unknown: Unknown,
}

/// The figures for one collection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CollectionTotals {
    #[serde(flatten)]
    pub source: Source,
    pub min_opts: Totals,
    pub full_opts: Totals,
}

impl CollectionTotals {
    pub fn overall(&self) -> Totals {
        let mut totals = self.min_opts.clone();
        totals += &self.full_opts;
        totals
    }
}

/// The figures for a set of contexts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub contexts: u64,
    /// Contexts that both sides compiled. The metrics cover these alone.
    pub compared: u64,
    #[serde(flatten)]
    pub sizes: Tally,
    /// The contexts that were not compared, each counted once under its worse side.
    #[serde(flatten)]
    pub omitted: Omissions,
    /// The same contexts, counted for each side that did not compile them.
    pub left_out: Sides<Omissions>,
    #[serde(flatten)]
    pub metrics: Sides<Metrics>,
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, other: &Totals) {
        self.contexts = self.contexts.saturating_add(other.contexts);
        self.compared = self.compared.saturating_add(other.compared);
        self.sizes += other.sizes;
        self.omitted += other.omitted;
        self.left_out.base += other.left_out.base;
        self.left_out.diff += other.left_out.diff;
        self.metrics += &other.metrics;
    }
}

/// How many contexts have different code, and which way a metric moved in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub differing: u64,
    pub smaller: u64,
    pub larger: u64,
}

impl Tally {
    pub fn same_size(self) -> u64 {
        self.differing.saturating_sub(self.smaller).saturating_sub(self.larger)
    }

    pub(crate) fn count(&mut self, values: Sides<u64>) {
        self.differing += 1;
        match values.diff.cmp(&values.base) {
            Ordering::Less => self.smaller += 1,
            Ordering::Greater => self.larger += 1,
            Ordering::Equal => {}
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.differing = self.differing.saturating_add(other.differing);
        self.smaller = self.smaller.saturating_add(other.smaller);
        self.larger = self.larger.saturating_add(other.larger);
    }
}

/// Contexts without code, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omissions {
    pub declined: u64,
    pub missing: u64,
    pub failed: u64,
}

impl Omissions {
    pub fn total(self) -> u64 {
        self.declined.saturating_add(self.missing).saturating_add(self.failed)
    }

    pub(super) fn count(&mut self, status: Status) {
        match status {
            Status::Compiled => {}
            Status::Declined => self.declined += 1,
            Status::Missing => self.missing += 1,
            Status::Failed => self.failed += 1,
        }
    }
}

impl AddAssign for Omissions {
    fn add_assign(&mut self, other: Self) {
        self.declined = self.declined.saturating_add(other.declined);
        self.missing = self.missing.saturating_add(other.missing);
        self.failed = self.failed.saturating_add(other.failed);
    }
}
