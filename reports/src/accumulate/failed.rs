//! The methods that failed the gate, with their listings.

use std::collections::HashSet;

use super::Accumulator;
use crate::{Comparison, ContextId, Method};

pub struct Failed {
    wanted: HashSet<ContextId>,
    room: usize,
    pub methods: Vec<Method>,
    /// How many more have a diff.
    pub omitted: u64,
}

impl Failed {
    pub(super) fn new(comparison: &Comparison, room: usize) -> Self {
        let broken = comparison.gate.iter().flat_map(|verdict| &verdict.checks).filter(|check| !check.verdict.passes());
        let offenders = broken.flat_map(|check| &check.offenders).filter(|offender| !offender.accepted);
        Self { wanted: offenders.map(|offender| offender.id.clone()).collect(), room, methods: Vec::new(), omitted: 0 }
    }
}

impl Accumulator<Method> for Failed {
    fn add(&mut self, method: &Method) {
        // Several targets often have the same code.
        let is_copy = |shown: &Method| shown.id.name == method.id.name && shown.listings == method.listings;
        if method.listings.is_none() || !self.wanted.contains(&method.id) || self.methods.iter().any(is_copy) {
            return;
        }
        if self.methods.len() < self.room { self.methods.push(method.clone()) } else { self.omitted += 1 }
    }
}
