//! The calls in a listing, and whether they keep `weighted_cost` from judging a change.
//!
//! A call has one cost whatever its callee does. So a method that calls what it used to do itself looks cheaper,
//! although the same work is done, and a call on top of it.

use std::collections::BTreeMap;

use super::outline::weight;
use super::{CallKind, Flow, Instruction, Listing, Memory, OperandKind, Register, Standing, SymbolKind, Value};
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
    pub standing: Standing,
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
        self.blocks.iter().filter(|block| block.standing.loop_depth.is_some()).flat_map(move |block| {
            let is_call = |&index: &usize| {
                self.instructions[index].is_call() || self.instructions[index].effect.flow == Flow::TailCall
            };
            let call = |index| Call { index, callee: trace(&self.instructions, index).0, standing: block.standing };
            block.instructions.clone().filter(is_call).map(call)
        })
    }
}

/// Follows the target of the call at `index` back through the instructions before it, as far as a name or a load from a
/// table. A call of a funclet is of no kind.
pub(super) fn trace(code: &[Instruction], index: usize) -> (Callee<'_>, Option<CallKind>) {
    let setup = code[index.saturating_sub(TARGET_SETUP_INSTRUCTIONS)..index].iter().rev();
    let mut earlier = setup.take_while(|other| !other.is_call() && other.effect.flow.falls_through());
    let mut source = code[index].operands.last();
    let mut kind = CallKind::Direct;
    while let Some(operand) = source {
        let register = match (&operand.kind, operand.value()) {
            (_, Some(Value::Label(_))) => return (Callee::Funclet, None),
            (_, Some(Value::Symbol(symbol))) => {
                return match symbol.helper() {
                    Some(helper) => (Callee::Helper(&symbol.name), Some(CallKind::of_helper(helper))),
                    None if symbol.kind() == SymbolKind::Member => (Callee::Method(&symbol.name), Some(kind)),
                    None => (Callee::Unknown { slot: 0 }, Some(kind)),
                };
            }
            (OperandKind::Register(register), _) => *register,
            (OperandKind::Memory(Memory { base: Some(base), index: None, .. }), Some(&Value::Constant(0))) => {
                if Register::DISPATCH_CELLS.contains(base) {
                    kind = CallKind::Indirect;
                }
                *base
            }
            (OperandKind::Value(_) | OperandKind::Memory(Memory { base: None, index: None, .. }), _) => {
                return (Callee::Unknown { slot: 0 }, Some(kind));
            }
            (_, Some(&Value::Constant(slot))) => return (Callee::Unknown { slot }, Some(CallKind::Indirect)),
            _ => break,
        };
        let writer = earlier.find(|other| other.first_register().is_some_and(|first| first.overlaps(register)));
        source = writer.filter(|writer| is_load(writer)).and_then(|writer| writer.operands.last());
    }
    (Callee::Unknown { slot: 0 }, Some(CallKind::Indirect))
}

/// Whether `instruction` takes its value from its last operand. arm64 adds the low part of an address to its page.
fn is_load(instruction: &Instruction) -> bool {
    ["mov", "lea", "ld", "adr"].iter().any(|start| instruction.mnemonic.starts_with(start))
        || instruction.symbol().is_some()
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
        frequency.runs += weight(call.standing.loop_depth);
    }
    frequencies
}

fn called_more<'a>(own: &Frequencies<'a>, other: &Frequencies<'a>) -> impl Iterator<Item = Callee<'a>> {
    let more = own.iter().filter(|(callee, own)| own.exceeds(other.get(*callee).copied().unwrap_or_default()));
    more.map(|(&callee, _)| callee)
}
