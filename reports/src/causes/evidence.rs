//! Turns the counts that differ between two sides into evidence for causes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::census::{Census, Counts};
use super::{Cause, Detail, Evidence};
use crate::numbers::signed;
use crate::{Metric, Sides};

/// The weight of one instruction. A move between registers weighs less, since most follow from some other change.
const INSTRUCTION: u64 = 2;

/// The most names that a detail lists.
const MAX_NAMES: usize = 6;
/// With more opcodes than this changed, the code was rewritten and no choice of instructions explains it.
const MAX_CHOSEN_OPCODES: usize = 8;

/// A count that stands for a cause: its name in a detail, and the weight of each unit of change.
struct Measure {
    cause: Cause,
    name: &'static str,
    weight: u64,
    count: fn(&Census) -> i64,
}

const fn measure(cause: Cause, name: &'static str, weight: u64, count: fn(&Census) -> i64) -> Measure {
    Measure { cause, name, weight, count }
}

/// Of two with equal weight, the earlier is the main cause.
const MEASURES: [Measure; 16] = [
    measure(Cause::Allocation, "allocations", 20 * INSTRUCTION, |census| sites(census, Metric::Allocations)),
    measure(Cause::IndirectCall, "indirect calls", 12 * INSTRUCTION, |census| sites(census, Metric::IndirectCalls)),
    measure(Cause::LoopShape, "loops", 20 * INSTRUCTION, |census| census.loops),
    measure(Cause::LoopShape, "instructions in copies of a loop's code", 4 * INSTRUCTION, |census| {
        census.copied_by_loops
    }),
    measure(Cause::RangeCheck, "range checks", 6 * INSTRUCTION, |census| sites(census, Metric::RangeChecks)),
    measure(Cause::TailCall, "tail calls", 5 * INSTRUCTION, |census| census.tail_calls),
    measure(Cause::NullCheck, "null checks", 2 * INSTRUCTION, |census| census.null_checks),
    measure(Cause::BlockCopy, "instructions that copy blocks", 2 * INSTRUCTION, |census| census.block_moves),
    measure(Cause::BlockCopy, "calls that copy blocks", 6 * INSTRUCTION, |census| census.block_calls),
    measure(Cause::FrameTraffic, "uses of the frame", INSTRUCTION, |census| census.frame_uses),
    measure(Cause::Branches, "conditional branches", 3 * INSTRUCTION, other_branches),
    measure(Cause::MemoryAccess, "loads and stores", INSTRUCTION, |census| census.loads_and_stores),
    measure(Cause::BlockOrder, "instructions in copies of blocks", INSTRUCTION, |census| census.copied_by_layout),
    measure(Cause::BlockOrder, "jumps", INSTRUCTION, |census| census.jumps),
    measure(Cause::BlockOrder, "returns", INSTRUCTION, |census| census.returns),
    measure(Cause::RegisterMoves, "moves between registers", INSTRUCTION / 2, |census| census.register_moves),
];

fn sites(census: &Census, metric: Metric) -> i64 {
    metric.of(&census.metrics).unwrap_or(0).cast_signed()
}

fn other_branches(census: &Census) -> i64 {
    census.branches - sites(census, Metric::RangeChecks)
}

pub(super) fn gather(censuses: &Sides<Census>) -> Vec<Evidence> {
    let counted = MEASURES.iter().filter_map(|measure| {
        let change = (measure.count)(&censuses.diff) - (measure.count)(&censuses.base);
        evidence(measure.cause, change.unsigned_abs() * measure.weight, || {
            format!("{} {}", measure.name, signed(change))
        })
    });
    let calls = |cause, weight: u64, counts: Sides<&Counts>| {
        let changes = Changes::between(counts);
        evidence(cause, changes.size() * weight, || changes.to_text())
    };
    let mut methods = Changes::between(censuses.map(|census| &census.methods));
    let mut throwers = Changes::between(censuses.map(|census| &census.called_to_throw));
    let now_throwing = throwers.cancel(&mut methods);
    let named = [
        evidence(Cause::MethodCall, methods.size() * 10 * INSTRUCTION, || methods.to_text()),
        evidence(Cause::MethodCall, throwers.size() * INSTRUCTION, || throwers.to_text()),
        evidence(Cause::MethodCall, now_throwing.size() * 4 * INSTRUCTION, || {
            format!("known to end in a throw: {}", now_throwing.to_text())
        }),
        // Most helpers are the slow path of a test, such as a cast or a generic lookup, which comes and goes with them.
        calls(Cause::HelperCall, 10 * INSTRUCTION, censuses.map(|census| &census.helpers)),
        calls(Cause::HelperCall, 4 * INSTRUCTION, censuses.map(|census| &census.write_barriers)),
        calls(Cause::HelperCall, INSTRUCTION, censuses.map(|census| &census.helpers_to_throw)),
        vector_width(censuses),
        motion(censuses),
        instruction_choice(censuses),
    ];
    let mut all: Vec<Evidence> = Vec::new();
    for more in counted.chain(named.into_iter().flatten()) {
        match all.iter_mut().find(|own| own.detail.cause == more.detail.cause) {
            Some(own) => {
                own.weight += more.weight;
                own.detail.text.extend([", ", &more.detail.text]);
            }
            None => all.push(more),
        }
    }
    all
}

pub(super) fn evidence(cause: Cause, weight: u64, text: impl FnOnce() -> String) -> Option<Evidence> {
    (weight > 0).then(|| Evidence { detail: Detail { cause, text: text() }, weight })
}

/// Instructions on vectors of one size gave way to some of another.
fn vector_width(censuses: &Sides<Census>) -> Option<Evidence> {
    let widths = Changes::between(censuses.map(|census| &census.vector_widths));
    let replaced = widths.gained().min(widths.lost());
    let text = || widths.spelled(|bytes| format!("{}-bit vectors", 8 * u32::from(bytes)));
    evidence(Cause::VectorWidth, replaced * 5 * INSTRUCTION, text)
}

/// Instructions left the loops and appeared outside them, as when they are hoisted, or the other way round.
fn motion(censuses: &Sides<Census>) -> Option<Evidence> {
    let inside = censuses.diff.inside_loops - censuses.base.inside_loops;
    let outside = censuses.diff.outside_loops - censuses.base.outside_loops;
    // Keeping a local in a register also takes code out of a loop, and adds some before it. That is frame traffic.
    let unexplained = inside.abs().min(outside.abs()) - (censuses.diff.frame_uses - censuses.base.frame_uses).abs();
    let moved = if inside.signum() == -outside.signum() { unexplained.max(0).cast_unsigned() } else { 0 };
    evidence(Cause::LoopShape, moved * 4 * INSTRUCTION, || format!("instructions in loops {}", signed(inside)))
}

fn instruction_choice(censuses: &Sides<Census>) -> Option<Evidence> {
    let mut opcodes = Changes::between(censuses.map(|census| &census.opcodes));
    // Where branches came or went, their comparisons did too.
    if censuses.base.branches == censuses.diff.branches {
        opcodes.0.extend(Changes::between(censuses.map(|census| &census.tests)).0);
    }
    // It takes many opcodes to do without a division.
    let is_choice = opcodes.0.len() <= MAX_CHOSEN_OPCODES || censuses.base.slow_opcodes != censuses.diff.slow_opcodes;
    let cause = if is_choice { Cause::InstructionChoice } else { Cause::Other };
    evidence(cause, opcodes.size() * INSTRUCTION, || opcodes.to_text())
}

/// The keys whose counts differ, each with its change.
struct Changes<K>(Vec<(K, i64)>);

impl<K: Ord + Copy> Changes<K> {
    fn between(counts: Sides<&BTreeMap<K, i64>>) -> Self {
        let mut changes = counts.diff.clone();
        counts.base.iter().for_each(|(&key, count)| *changes.entry(key).or_default() -= count);
        Self(changes.into_iter().filter(|&(_, change)| change != 0).collect())
    }

    /// Takes out of both the changes that `other` makes up for, and gives them.
    fn cancel(&mut self, other: &mut Self) -> Self {
        let is_made_up_for = |&mut (key, change): &mut (K, i64)| {
            let opposite = other.0.binary_search(&(key, -change));
            opposite.map(|index| other.0.remove(index)).is_ok()
        };
        Self(self.0.extract_if(.., is_made_up_for).collect())
    }

    fn gained(&self) -> u64 {
        self.0.iter().map(|&(_, change)| change.max(0).unsigned_abs()).sum()
    }

    fn lost(&self) -> u64 {
        self.0.iter().map(|&(_, change)| change.min(0).unsigned_abs()).sum()
    }

    /// One thing in place of another is one change.
    fn size(&self) -> u64 {
        self.gained().max(self.lost())
    }

    /// The largest changes, as in `add -3, lea +3`.
    fn spelled(&self, name: impl Fn(K) -> String) -> String {
        let mut changes = self.0.clone();
        changes.sort_by_key(|&(key, change)| (Reverse(change.abs()), change, key));
        let mut parts = Vec::from_iter(
            changes.iter().take(MAX_NAMES).map(|&(key, change)| format!("{} {}", name(key), signed(change))),
        );
        parts.extend((changes.len() > MAX_NAMES).then(|| format!("and {} more", changes.len() - MAX_NAMES)));
        parts.join(", ")
    }
}

impl Changes<&str> {
    fn to_text(&self) -> String {
        self.spelled(String::from)
    }
}
