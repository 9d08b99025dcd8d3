//! The causes of a diff in which both sides have as many instructions of every kind.

use super::evidence::evidence;
use super::{Cause, Evidence};
use crate::Sides;
use crate::listing::{Entry, EntryKind, Instruction, Listing, Operand};
use crate::numbers::counted;

pub(super) fn gather(listings: &Sides<Listing>) -> Vec<Evidence> {
    let Sides { base, diff } = listings.map(|listing| &listing.instructions);
    let is_in_step =
        |(old, new): (&Instruction, &Instruction)| old.effect.flow == new.effect.flow && old.mnemonic == new.mnemonic;
    if base.len() != diff.len() || !base.iter().zip(diff).all(is_in_step) {
        return Vec::from_iter(reordering(listings));
    }
    let operands = || base.iter().zip(diff).flat_map(|(old, new)| old.operands.iter().zip(&new.operands));
    let renamed = operands().filter(|(old, new)| registers(old) != registers(new)).count() as u64;
    let is_revalued = |(old, new): &(&Operand, &Operand)| old.value() != new.value() && old.label().is_none();
    let revalued = operands().filter(is_revalued).count() as u64;
    let has_other_data = !data(&listings.base).eq(data(&listings.diff));
    let found = [
        evidence(Cause::Registers, renamed, || format!("other registers in {}", counted(renamed, "operand"))),
        evidence(Cause::Constants, revalued, || format!("other values in {}", counted(revalued, "operand"))),
        evidence(Cause::Constants, (has_other_data && revalued == 0).into(), || "other read-only data".into()),
    ];
    let found: Vec<_> = found.into_iter().flatten().collect();
    if !found.is_empty() {
        found
    } else if base != diff {
        Vec::from_iter(evidence(Cause::InstructionChoice, 1, || "other sizes or encodings of the same opcodes".into()))
    } else {
        let differ = listings.base.entries != listings.diff.entries;
        Vec::from_iter(evidence(Cause::Metadata, differ.into(), || "the same code, with other tables".into()))
    }
}

/// The same opcodes in another order, or opcodes that the census does not tell apart in place of each other.
fn reordering(listings: &Sides<Listing>) -> Option<Evidence> {
    let opcodes = listings.map(|listing| {
        let code = listing.instructions.iter().filter(|instruction| !instruction.effect.flow.ends_block());
        let mut opcodes = Vec::from_iter(code.map(|instruction| instruction.mnemonic.as_str()));
        opcodes.sort_unstable();
        opcodes
    });
    if opcodes.base == opcodes.diff {
        return evidence(Cause::BlockOrder, 1, || "the same opcodes in another order".into());
    }
    let common = opcodes.base.iter().zip(&opcodes.diff).take_while(|(old, new)| old == new).count();
    let Sides { base, diff } = opcodes.map(|opcodes| opcodes.get(common).copied().unwrap_or("nothing"));
    evidence(Cause::InstructionChoice, 1, || format!("other forms of load or store, such as {diff} or {base}"))
}

fn registers(operand: &Operand) -> [Option<u8>; 2] {
    let registers = operand.memory().map_or([operand.register(), None], |memory| [memory.base, memory.index]);
    registers.map(|register| register.map(|register| register.number))
}

fn data(listing: &Listing) -> impl Iterator<Item = &Entry> {
    listing
        .entries
        .iter()
        .filter(|entry| matches!(entry.kind, EntryKind::Data { .. } | EntryKind::Case { .. } | EntryKind::Mention))
}
