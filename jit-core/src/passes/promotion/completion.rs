//! Gives fields to the bytes that a local's own accesses left without.
//!
//! Copies carry fields from one local to the other, and whatever live bytes are left get fields too, so that the whole
//! local can leave the frame.

use std::ops::Range;

use super::uses::{CandidateId, UseId, Uses, overlapping};
use crate::ir::{Function, RetainCopied, Type};

/// Fields travel one copy further each round, or along a whole chain that is in order.
const MOST_INDUCTION_ROUNDS: usize = 4;
/// A remainder that has more bytes or needs more fields than this stays in memory.
const LARGEST_REMAINDER: u32 = 48;
const MOST_FILLERS: usize = 16;

/// A struct that is only moved whole, and has more live bytes than this, stays in memory.
const LARGEST_PASSED_THROUGH: u32 = 24;

/// Carries fields across copies into the `open` candidates, wherever those have none of their own.
pub fn induce(uses: &mut Uses, is_open: impl Fn(CandidateId) -> bool) {
    let mut copies = std::mem::take(&mut uses.copies);
    copies.retain_copied(|(destination, _)| uses.all[destination].needed != 0);
    for _ in 0..MOST_INDUCTION_ROUNDS {
        // Fields go from destinations to sources first, so that a value is taken apart once, where it arrives.
        let backward = copies.iter().rev().copied();
        let forward = copies.iter().map(|&(destination, source)| (source, destination));
        let mut changed = false;
        for (from, to) in backward.chain(forward) {
            changed |= is_open(uses.all[to].candidate) && project(uses, from, to);
        }
        if !changed {
            break;
        }
    }
}

fn project(uses: &mut Uses, from: UseId, to: UseId) -> bool {
    let from = &uses.all[from];
    let to = &uses.all[to];
    let range = from.range();
    let mut changed = false;
    let candidate = &uses.candidates[to.candidate];
    if candidate.grid.is_exact() && candidate.fields.iter().fold(to.needed, |rest, field| rest & !field.bytes) == 0 {
        return false;
    }
    let mut theirs = uses.candidates[from.candidate].fields.clone();
    theirs.retain_copied(|field| field.lies_in(&range));
    let candidate = &mut uses.candidates[to.candidate];
    for field in theirs {
        let field = candidate.field(field.offset - range.start + to.access.offset, field.ty);
        let clash = overlapping(&candidate.fields, &field.range());
        if clash.is_empty() && field.bytes & to.needed != 0 {
            candidate.fields.insert(clash.start, field);
            changed = true;
        }
    }
    changed
}

/// Adds fields for the live bytes that have none, unless that takes too many. Returns whether all have one now.
pub fn fill(function: &Function, uses: &mut Uses, id: CandidateId) -> bool {
    let candidate = &uses.candidates[id];
    let needed = candidate.needed;
    let rest = candidate.fields.iter().fold(needed, |rest, field| rest & !field.bytes);
    if candidate.grid.is_exact() && rest == 0 {
        return true;
    } else if candidate.grid.bytes_in(rest)
        > if candidate.fields.is_empty() { LARGEST_PASSED_THROUGH } else { LARGEST_REMAINDER }
    {
        return false;
    }
    let mut fields = Vec::with_capacity(candidate.fields.len() + MOST_FILLERS);
    let mut start = 0;
    let size = candidate.grid.size();
    for index in 0..=candidate.fields.len() {
        let next = candidate.fields.get(index);
        for mut run in candidate.grid.runs(needed, start..next.map_or(size, |next| next.offset)) {
            while !run.is_empty() {
                if fields.len() - index == MOST_FILLERS {
                    return false;
                }
                let field = candidate.field(run.start, filler_type(function, uses, id, run.clone()));
                run.start = field.end();
                fields.push(field);
            }
        }
        if let Some(&next) = next {
            fields.push(next);
            start = next.end();
        }
    }
    uses.candidates[id].fields = fields;
    true
}

/// The type for the first bytes of `run`: the widest that no use cuts through.
fn filler_type(function: &Function, uses: &Uses, id: CandidateId, run: Range<u32>) -> Type {
    let data = &function.locals[uses.candidates[id].local];
    let Some(layout) = data.layout.map(|layout| &function.layouts[layout]) else {
        return if run.len() == data.size as usize { data.ty } else { widest_integer(&run) };
    };
    if let Some(ty) = layout.gc_slot_at(run.start) {
        return ty;
    }
    let edges = uses.live_uses(id).flat_map(|it| [it.access.offset, it.access.end()]);
    let end =
        edges.chain(layout.gc_slots.iter().map(|slot| slot.0)).filter(|&edge| edge > run.start).fold(run.end, u32::min);
    let room = end - run.start;
    let is_float = |ty: Type| ty.is_float() || ty.is_vector();
    let declared =
        layout.nodes.iter().find(|node| node.offset == run.start && is_float(node.ty) && node.ty.size() <= room);
    match declared.map(|node| node.ty) {
        Some(Type::F32) if room >= Type::F64.size() && run.start.is_multiple_of(Type::F64.size()) => Type::F64,
        Some(ty) => ty,
        None => widest_integer(&(run.start..end)),
    }
}

fn widest_integer(range: &Range<u32>) -> Type {
    let fits = |ty: &Type| range.start.is_multiple_of(ty.size()) && range.start + ty.size() <= range.end;
    [Type::I64, Type::I32, Type::U16].into_iter().find(fits).unwrap_or(Type::U8)
}
