//! Compile time. It differs from run to run, so it is kept apart from the repeatable figures.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{ContextId, Sides};

/// How many of the contexts whose time changed most are kept.
const KEPT_CHANGES: usize = 20;

/// Student's t for a two-sided 95% interval, by degrees of freedom from 1. The last entry errs on the wide side for
/// all larger samples.
const STUDENT_T_95: [f64; 20] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131, 2.120,
    2.110, 2.101, 2.093, 2.086,
];

/// The CPU time that each side spent on the contexts that both compiled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub min_opts: Rounds,
    pub full_opts: Rounds,
    /// The contexts whose time changed most. Only repeated measurements are listed.
    pub largest_changes: Vec<TimeChange>,
}

/// Nanoseconds for each repetition of the measurement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rounds(pub Vec<Sides<u64>>);

/// One context's shortest compile on each side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeChange {
    #[serde(flatten)]
    pub id: ContextId,
    pub nanoseconds: Sides<u64>,
}

/// A 95% confidence interval of a change, in percent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Timing {
    pub fn overall(&self) -> Rounds {
        let mut rounds = self.min_opts.clone();
        rounds.add(&self.full_opts);
        rounds
    }

    pub(super) fn record(&mut self, id: &ContextId, nanoseconds: &Sides<Vec<u64>>) {
        let pairs = nanoseconds.base.iter().zip(&nanoseconds.diff);
        let rounds = Rounds(pairs.map(|(&base, &diff)| Sides::new(base, diff)).collect());
        if id.min_opts { &mut self.min_opts } else { &mut self.full_opts }.add(&rounds);
        if rounds.0.len() > 1 {
            let nanoseconds = nanoseconds.map(|times| times.iter().copied().min().unwrap_or_default());
            self.keep_largest([TimeChange { id: id.clone(), nanoseconds }]);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.min_opts.0.is_empty() && self.full_opts.0.is_empty()
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.min_opts.add(&other.min_opts);
        self.full_opts.add(&other.full_opts);
        self.keep_largest(other.largest_changes);
    }

    fn keep_largest(&mut self, changes: impl IntoIterator<Item = TimeChange>) {
        self.largest_changes.extend(changes);
        self.largest_changes.sort_by_key(|change| Reverse(change.nanoseconds.delta().unsigned_abs()));
        self.largest_changes.truncate(KEPT_CHANGES);
    }
}

impl Rounds {
    /// Adds round to round. A round that either lacks is dropped, since its total would cover fewer contexts.
    fn add(&mut self, other: &Self) {
        if self.0.is_empty() {
            self.0.clone_from(&other.0);
        } else if !other.0.is_empty() {
            self.0.truncate(other.0.len());
            self.0.iter_mut().zip(&other.0).for_each(|(sum, &round)| *sum += round);
        }
    }

    /// The mean time of a round, if any was measured.
    pub fn mean(&self) -> Option<Sides<u64>> {
        let count = u64::try_from(self.0.len()).ok().filter(|&count| count > 0)?;
        let mut sum = Sides::default();
        self.0.iter().for_each(|&round| sum += round);
        Some(sum.map(|total| total / count))
    }

    /// The interval around the change of the mean, from the paired differences of at least two rounds.
    pub fn interval(&self) -> Option<Interval> {
        let freedom = self.0.len().checked_sub(1).filter(|&freedom| freedom > 0)?;
        let mean = self.mean().filter(|mean| mean.base > 0)?;
        let squares: f64 = self.0.iter().map(|round| (round.delta() as f64 - mean.delta() as f64).powi(2)).sum();
        let standard_error = (squares / freedom as f64 / self.0.len() as f64).sqrt();
        let t = STUDENT_T_95[freedom.min(STUDENT_T_95.len()) - 1];
        let margin = t * standard_error * 100.0 / mean.base as f64;
        Some(Interval { low: mean.percent() - margin, high: mean.percent() + margin })
    }
}
