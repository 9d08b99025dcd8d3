//! The calls in a listing, and whether they keep `weighted_cost` from judging a change.
//!
//! A call has one cost whatever its callee does. So a method that calls what it used to do itself looks cheaper,
//! although the same work is done, and a call on top of it.

use std::collections::BTreeMap;

use super::outline::weight;
use super::{Flow, Instruction, Listing, Memory, OperandKind, Register, SymbolKind, Value};
use crate::Sides;

/// How many instructions before a call may be loading its target.
const TARGET_SETUP_INSTRUCTIONS: usize = 16;

/// Parts of the names of the helpers that take over no work: the write barriers, which cost about what any call is
/// taken to, and those that only throw when a check fails.
const TRIVIAL_HELPERS: [&str; 6] =
    ["_ASSIGN_REF", "_RNGCHKFAIL", "_OVERFLOW", "_THROWDIVZERO", "_THROWNULLREF", "_FAIL_FAST"];

/// A call or a tail call that control can reach.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The index of the instruction.
    pub index: usize,
    pub callee: Callee<'a>,
    pub loop_depth: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee<'a> {
    /// A method, or the cell through which an interface method is called.
    Method(&'a str),
    Helper(&'a str),
    /// One of the method's own `finally` handlers.
    Funclet,
    /// A target that the listing does not name. `slot` is the offset that it was loaded from, as in a vtable.
    Unknown {
        slot: i64,
    },
}

impl Listing {
    pub fn calls(&self) -> impl Iterator<Item = Call<'_>> {
        let reachable = self.blocks.iter().filter_map(|block| Some((block.instructions.clone(), block.loop_depth?)));
        reachable.flat_map(move |(block, loop_depth)| {
            let is_call = |&index: &usize| {
                self.instructions[index].is_call() || self.instructions[index].effect.flow == Flow::TailCall
            };
            block.filter(is_call).map(move |index| {
                let setup = &self.instructions[index.saturating_sub(TARGET_SETUP_INSTRUCTIONS)..index];
                Call { index, callee: callee(&self.instructions[index], setup), loop_depth }
            })
        })
    }
}

/// Follows the target of `call` back through the instructions before it, as far as a name or a load from a table.
fn callee<'a>(call: &'a Instruction, setup: &'a [Instruction]) -> Callee<'a> {
    let mut earlier = setup.iter().rev().take_while(|other| !other.is_call() && other.effect.flow.falls_through());
    let mut source = call.operands.last();
    while let Some(operand) = source {
        let register: Register = match (&operand.kind, operand.value()) {
            (_, Some(Value::Label(_))) => return Callee::Funclet,
            (_, Some(Value::Symbol(symbol))) if symbol.kind() == SymbolKind::Helper => {
                return Callee::Helper(&symbol.name);
            }
            (_, Some(Value::Symbol(symbol))) if symbol.kind() == SymbolKind::Member => {
                return Callee::Method(&symbol.name);
            }
            (OperandKind::Register(register), _) => *register,
            (OperandKind::Memory(Memory { base: Some(base), .. }), Some(&Value::Constant(0))) => *base,
            (OperandKind::Memory(_), Some(&Value::Constant(slot))) => return Callee::Unknown { slot },
            _ => break,
        };
        let writer = earlier.find(|other| other.first_register().is_some_and(|first| first.overlaps(register)));
        source = writer.and_then(|writer| writer.operands.last());
    }
    Callee::Unknown { slot: 0 }
}

/// How often a listing calls one callee.
#[derive(Clone, Copy, Default)]
struct Frequency {
    sites: u64,
    /// With each site weighed by the loops around it.
    runs: u64,
}

impl Frequency {
    fn exceeds(self, other: Self) -> bool {
        self.sites > other.sites || self.runs > other.runs
    }
}

/// Why the fall in `weighted_cost` from the base to the diff may be no gain. Nothing if it is one, or if there is none.
pub fn unjudged_cost(listings: &Sides<Listing>) -> Option<String> {
    let costs = listings.map(|listing| listing.metrics().weighted_cost);
    if costs.diff >= costs.base {
        return None;
    }
    if listings.diff.header.is_min_opts() && !listings.base.header.is_min_opts() {
        return Some("it is no longer optimised".into());
    }
    let Sides { base, diff } = listings.map(frequencies);
    if let Some(callee) = called_more(&diff, &base).next() {
        return Some(match callee {
            Callee::Method(name) | Callee::Helper(name) => format!("it calls {name} more often"),
            Callee::Funclet => "it calls a finally handler more often".into(),
            Callee::Unknown { .. } => "it makes more indirect calls".into(),
        });
    }
    // A call with no name may now reach the method that was inlined, in place of one that this inlinee made.
    let lost_call = called_more(&base, &diff).any(|callee| !matches!(callee, Callee::Helper(_)));
    let has_unknown = diff.keys().any(|callee| matches!(callee, Callee::Unknown { .. }));
    (lost_call && has_unknown).then(|| "calls that it made may have moved behind an indirect call".into())
}

type Frequencies<'a> = BTreeMap<Callee<'a>, Frequency>;

fn frequencies(listing: &Listing) -> Frequencies<'_> {
    let is_trivial =
        |callee| matches!(callee, Callee::Helper(name) if TRIVIAL_HELPERS.iter().any(|part| name.contains(part)));
    let mut frequencies = Frequencies::new();
    for call in listing.calls().filter(|call| !is_trivial(call.callee)) {
        let frequency = frequencies.entry(call.callee).or_default();
        frequency.sites += 1;
        frequency.runs += weight(Some(call.loop_depth));
    }
    frequencies
}

fn called_more<'a>(own: &Frequencies<'a>, other: &Frequencies<'a>) -> impl Iterator<Item = Callee<'a>> {
    let more = own.iter().filter(|(callee, own)| own.exceeds(other.get(*callee).copied().unwrap_or_default()));
    more.map(|(&callee, _)| callee)
}
