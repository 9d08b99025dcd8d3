//! Why contexts have no code.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Accumulator;
use crate::{ContextId, LeftOut, Outcome, Replayed, Sides, Status};

/// A reason may name its method, so there may be as many reasons as contexts. Past this many, new ones count as one.
const MAX_REASONS: usize = 1000;
const OTHER_REASONS: &str = "other reasons";

/// The contexts that have no code for one reason. Misses count as one if they are of the same question.
pub struct Reason {
    pub status: Status,
    pub contexts: u64,
    pub first: ContextId,
    /// As given for the first context, and so with the arguments of its question.
    pub text: String,
}

pub struct Failure {
    pub id: ContextId,
    pub reason: String,
    pub repro: String,
}

/// One JIT's reasons, and its first failures.
pub struct Reasons {
    reasons: BTreeMap<(Status, String), Reason>,
    pub failures: Vec<Failure>,
    max_failures: usize,
}

impl Reasons {
    pub fn new(max_failures: usize) -> Self {
        Self { reasons: BTreeMap::new(), failures: Vec::new(), max_failures }
    }

    /// The worst status first, and within it the most frequent reason.
    pub fn sorted(&self) -> Vec<&Reason> {
        let mut reasons: Vec<_> = self.reasons.values().collect();
        reasons.sort_by_key(|reason| Reverse((reason.status, reason.contexts)));
        reasons
    }

    fn add_outcome(&mut self, id: &ContextId, outcome: &Outcome) {
        let Some(mut text) = outcome.reason() else { return };
        let status = outcome.status();
        let question = text.split_once('(').filter(|_| status == Status::Missing).map(|(question, _)| question);
        let mut key = (status, question.unwrap_or(text).to_owned());
        if self.reasons.len() >= MAX_REASONS && !self.reasons.contains_key(&key) {
            text = OTHER_REASONS;
            key.1 = text.into();
        }
        let first = || Reason { status, contexts: 0, first: id.clone(), text: text.into() };
        self.reasons.entry(key).or_insert_with(first).contexts += 1;
        if let Outcome::Failed { reason, repro } = outcome
            && self.failures.len() < self.max_failures
        {
            self.failures.push(Failure { id: id.clone(), reason: reason.clone(), repro: repro.clone() });
        }
    }
}

impl Accumulator<Replayed> for Reasons {
    fn add(&mut self, method: &Replayed) {
        self.add_outcome(&method.id, &method.outcome);
    }
}

/// The reasons of both sides.
pub struct LeftOutReasons {
    pub sides: Sides<Reasons>,
    /// Whether both sides had the same outcome in every context.
    pub are_alike: bool,
}

impl LeftOutReasons {
    pub fn new(max_failures: usize) -> Self {
        Self { sides: Sides::new(Reasons::new(max_failures), Reasons::new(max_failures)), are_alike: true }
    }
}

impl Accumulator<LeftOut> for LeftOutReasons {
    fn add(&mut self, LeftOut { id, outcomes, .. }: &LeftOut) {
        self.sides.base.add_outcome(id, &outcomes.base);
        self.sides.diff.add_outcome(id, &outcomes.diff);
        self.are_alike &= outcomes.base == outcomes.diff;
    }
}
