//! The changed methods summed by their cause, or by something else that they share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Accumulator;
use super::causes::{Obscurity, obscurity};
use crate::names::type_name;
use crate::{ContextId, Method, Share};

/// Past this many groups, new ones count as one.
const MAX_GROUPS: usize = 50_000;
const OTHERS: &str = "others";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Cause,
    FirstPass,
    Type,
    Assembly,
    Tier,
}

impl Grouping {
    /// The name of the group that a changed method is in.
    pub fn of(self, method: &Method) -> Option<String> {
        match self {
            Self::Cause => method.cause.map(|cause| cause.label().into()),
            Self::FirstPass => method.first_pass.clone(),
            Self::Type => Some(type_name(&method.id.name)),
            // The collections of two builds are their assemblies.
            Self::Assembly => Some(method.assembly.as_ref().unwrap_or(&method.id.collection).clone()),
            Self::Tier => Some(method.id.tier.clone()),
        }
    }
}

/// Instrumented code runs only until its profile is gathered, so its changes must not hide those of the rest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Running,
    Profiling,
}

impl Purpose {
    pub const ALL: [Self; 2] = [Self::Running, Self::Profiling];

    pub fn of(id: &ContextId) -> Self {
        if id.tier.contains("Instrumented") { Self::Profiling } else { Self::Running }
    }
}

#[derive(Default)]
pub struct Group {
    pub all: Share,
    pub smaller: Share,
    pub larger: Share,
    /// The clearest of the methods that did not grow, and of those that did.
    examples: [Option<(Obscurity, ContextId)>; 2],
}

impl Group {
    /// The clearest method among those that went the way of the total.
    pub fn example(&self) -> Option<&ContextId> {
        self.examples[usize::from(self.all.code_bytes > 0)].as_ref().map(|(_, id)| id)
    }

    fn add(&mut self, method: &Method) {
        let change = method.metrics.code_bytes().delta();
        for (share, is_its_way) in
            [(&mut self.all, true), (&mut self.smaller, change < 0), (&mut self.larger, change > 0)]
        {
            if is_its_way {
                share.methods += 1;
                share.code_bytes = share.code_bytes.saturating_add(change);
            }
        }
        let best = &mut self.examples[usize::from(change > 0)];
        if best.as_ref().is_none_or(|(best, _)| obscurity(method) < *best) {
            *best = Some((obscurity(method), method.id.clone()));
        }
    }
}

pub struct Groups {
    pub grouping: Grouping,
    groups: BTreeMap<(Purpose, String), Group>,
}

impl Groups {
    pub fn by(grouping: Grouping) -> Self {
        Self { grouping, groups: BTreeMap::new() }
    }

    /// The largest change in size first.
    pub fn sorted(&self, purpose: Purpose) -> Vec<(&str, &Group)> {
        let own = self.groups.iter().filter(|((own, _), _)| *own == purpose);
        let mut groups = Vec::from_iter(own.map(|((_, name), group)| (name.as_str(), group)));
        groups.sort_by_key(|(_, group)| Reverse((group.all.code_bytes.unsigned_abs(), group.all.methods)));
        groups
    }

    /// How many methods are in a group.
    pub fn methods(&self) -> u64 {
        self.groups.values().map(|group| group.all.methods).sum()
    }
}

impl Accumulator<Method> for Groups {
    fn add(&mut self, method: &Method) {
        let Some(name) = method.code_differs.then(|| self.grouping.of(method)).flatten() else { return };
        let mut key = (Purpose::of(&method.id), name);
        if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(&key) {
            key.1 = OTHERS.into();
        }
        self.groups.entry(key).or_default().add(method);
    }
}
