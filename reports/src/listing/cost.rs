//! Compares the `weighted_cost` of two versions of a method, whose work may have moved into or out of its callees.
//!
//! By itself a call has one cost whatever its callee does, so a method that calls what it used to do would look cheaper.
//! But where one side inlines what the other calls, the inlined copy shows what the callee does, and the call is charged
//! for that. Of any other callee nothing is known.

use std::collections::{BTreeMap, HashMap};

use super::{CallKind, Callee, Listing};
use crate::Sides;

/// A callee's own prolog, epilog and return, which its inlined copy does not have.
const FRAME_COST: f64 = 6.0;
/// Estimates of frequency shift with every branch, so at the same sites it takes about a doubling to be "more often".
const NOTABLE_RATIO: f64 = 1.9;
/// More than rounding.
const LEAST_RATIO: f64 = 1.01;

/// Parts of the names of the helpers that take over no work: the write barriers, which cost about what any call is
/// taken to, and those that only throw when a check fails.
const TRIVIAL_HELPERS: [&str; 6] =
    ["_ASSIGN_REF", "_RNGCHKFAIL", "_OVERFLOW", "_THROWDIVZERO", "_THROWNULLREF", "_FAIL_FAST"];

pub struct Costs {
    pub values: Sides<u64>,
    /// Why the sign of the change may be wrong.
    pub unjudged: Option<String>,
}

pub fn compare_costs(listings: &Sides<Listing>) -> Costs {
    let calls = listings.map(|listing| frequencies(listing, |_| true));
    let lost = Disputed::find(&listings.base, &listings.diff, &calls.diff, &calls.base);
    let gained = Disputed::find(&listings.diff, &listings.base, &calls.base, &calls.diff);
    let cost = |listing: &Listing, charge: f64| (listing.costs().sum::<f64>() + charge).round() as u64;
    let values = Sides::new(cost(&listings.base, gained.charge), cost(&listings.diff, lost.charge));
    let unjudged = if values.diff > values.base && recursion_became_a_loop(listings) {
        Some("a loop has replaced its call of itself".into())
    } else if values.diff > values.base {
        // A JIT tells only roughly which instructions an inlinee brought.
        let callee = gained.first_callee.filter(|_| lost.first_callee.is_none());
        callee.map(|name| format!("it now does the work of {name} itself"))
    } else {
        let own_calls = frequencies(&listings.diff, |index| gained.share_of(&listings.diff, index) == 0.0);
        doubt_about_fall(listings, Sides::new(&calls.base, &own_calls), values.delta() < 0)
    };
    Costs { values, unjudged }
}

/// A loop is charged for all its rounds, and recursion only for the first.
fn recursion_became_a_loop(listings: &Sides<Listing>) -> bool {
    let own_calls =
        |listing: &Listing| listing.calls().filter(|call| call.callee == Callee::Method(&listing.header.name)).count();
    listings.diff.loops > listings.base.loops && own_calls(&listings.diff) < own_calls(&listings.base)
}

fn doubt_about_fall(listings: &Sides<Listing>, calls: Sides<&Frequencies>, has_fallen: bool) -> Option<String> {
    if has_fallen && listings.diff.header.is_min_opts() && !listings.base.header.is_min_opts() {
        return Some("it is no longer optimised".into());
    }
    if let Some(callee) = called_more(calls.diff, calls.base).next() {
        return Some(match callee {
            Callee::Method(name) | Callee::Helper(name) => format!("it calls {name} more often"),
            Callee::Funclet => "it calls a finally handler more often".into(),
            Callee::Unknown { .. } => "it makes more indirect calls".into(),
        });
    }
    // A call with no name may now reach the method that was inlined, in place of one that this inlinee made.
    let lost_call = called_more(calls.base, calls.diff).any(|callee| !matches!(callee, Callee::Helper(_)));
    let has_unknown = calls.diff.keys().any(|callee| matches!(callee, Callee::Unknown { .. }));
    (has_fallen && lost_call && has_unknown).then(|| "calls that it made may have moved behind an indirect call".into())
}

impl Listing {
    /// What each instruction adds to the cost.
    fn costs(&self) -> impl Iterator<Item = f64> {
        self.blocks.iter().flat_map(|block| {
            self.instructions_of(block).iter().map(|it| it.effect.cost() * block.standing.runs.per_call())
        })
    }

    fn copies_by_name(&self) -> HashMap<&str, usize> {
        let mut copies = HashMap::new();
        self.inlines.nodes.iter().skip(1).for_each(|node| *copies.entry(node.name.as_str()).or_default() += 1);
        copies
    }
}

/// The callees that one side inlines and the other calls.
struct Disputed<'a> {
    /// For each node of the inlining side's tree, how much of its work the other side leaves to a call.
    shares: Vec<f64>,
    /// What the calling side has to add to its cost.
    charge: f64,
    first_callee: Option<&'a str>,
}

impl<'a> Disputed<'a> {
    fn find(inlining: &'a Listing, calling: &Listing, calls: &Frequencies, inlining_calls: &Frequencies) -> Self {
        let rises = calls.iter().filter_map(|(&callee, &own)| {
            let other = inlining_calls.get(&callee).map_or(0.0, |other| other.runs);
            (own.runs > other * LEAST_RATIO).then_some((callee, Frequency { runs: own.runs - other, ..own }))
        });
        let more: Frequencies = rises.collect();
        // It may be the call that a guard used to spare.
        let more_indirect = more.values().any(|frequency| frequency.is_indirect);
        let [inlined, kept] = [inlining, calling].map(Listing::copies_by_name);
        let surplus = |name: &str| inlined.get(name).unwrap_or(&0).saturating_sub(*kept.get(name).unwrap_or(&0));

        let mut disputed = Self { shares: Vec::new(), charge: 0.0, first_callee: None };
        for node in &inlining.inlines.nodes {
            let name = node.name.as_str();
            let is_called = node.call.is_some() && (more_indirect || more.contains_key(&Callee::Method(name)));
            let own = if is_called { surplus(name) as f64 / inlined.get(name).map_or(1.0, |&n| n as f64) } else { 0.0 };
            let callers = node.call.and_then(|call| disputed.shares.get(call.inlinee as usize));
            disputed.shares.push(callers.map_or(own, |callers| callers.max(own)));
            disputed.first_callee = disputed.first_callee.or((own > 0.0).then_some(name));
        }
        let work = inlining.costs().enumerate().map(|(index, cost)| cost * disputed.share_of(inlining, index));
        let was_inlined = |callee: Callee, frequency: &Frequency| match callee {
            Callee::Method(name) if !frequency.is_indirect => surplus(name) > 0,
            _ => frequency.is_indirect && disputed.first_callee.is_some(),
        };
        let calls = more.iter().filter(|&(&callee, frequency)| was_inlined(callee, frequency));
        let runs = calls.map(|(_, rise)| rise.runs);
        Self { charge: work.sum::<f64>() + FRAME_COST * runs.sum::<f64>(), ..disputed }
    }

    /// That of the node which the instruction at `index` of the inlining side comes from.
    fn share_of(&self, inlining: &Listing, index: usize) -> f64 {
        let position = inlining.instructions[index].position;
        position.and_then(|position| self.shares.get(position.inlinee as usize)).copied().unwrap_or(0.0)
    }
}

/// How often a listing calls one callee.
#[derive(Clone, Copy, Default)]
struct Frequency {
    sites: u64,
    runs: f64,
    is_indirect: bool,
}

impl Frequency {
    fn exceeds(self, other: Self) -> bool {
        self.runs > other.runs * if self.sites > other.sites { LEAST_RATIO } else { NOTABLE_RATIO }
    }
}

type Frequencies<'a> = BTreeMap<Callee<'a>, Frequency>;

/// Of the calls whose indices are `wanted`.
fn frequencies(listing: &Listing, is_wanted: impl Fn(usize) -> bool) -> Frequencies<'_> {
    let is_trivial =
        |callee| matches!(callee, Callee::Helper(name) if TRIVIAL_HELPERS.iter().any(|part| name.contains(part)));
    let mut frequencies = Frequencies::new();
    for call in listing.calls().filter(|call| is_wanted(call.index) && !is_trivial(call.callee)) {
        let frequency = frequencies.entry(call.callee).or_default();
        frequency.sites += 1;
        frequency.runs += call.standing.runs.per_call();
        frequency.is_indirect |= listing.instructions[call.index].effect.call == Some(CallKind::Indirect);
    }
    frequencies
}

fn called_more<'a>(own: &Frequencies<'a>, other: &Frequencies<'a>) -> impl Iterator<Item = Callee<'a>> {
    let more = own.iter().filter(|(callee, own)| own.exceeds(other.get(*callee).copied().unwrap_or_default()));
    more.map(|(&callee, _)| callee)
}
