//! Chooses which of a local's fields to promote.
//!
//! Fields are judged as a set, since the block moves and the frame slot only go with the last of them. Three plans are
//! priced: none, those that pay for themselves, and all. The unit is one move to or from memory, of average size.

use smallvec::SmallVec;

use super::uses::{Candidate, CandidateId, Field, Use, Uses, overlapping};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::block_moves;
use crate::ir::{Base, Flags, Function, Op, Type};

const MEMORY: f32 = 1.0;
const REGISTER: f32 = 0.25;
/// A register that calls preserve, which has to be saved and is in short supply.
const SAVED_REGISTER: f32 = 0.6;
/// A read-back or write-back around a call.
const SYNCHRONIZE: f32 = 1.25;
/// The load and the store that move one register's worth of a block.
const BLOCK_MOVE: f32 = 1.6;
pub const EXTRACT: f32 = 1.0;
/// A wide load of what narrow stores just wrote has to wait for them.
const STALL: f32 = 2.0;
/// A write barrier, beyond the store.
const BARRIER: f32 = 1.5;
/// The call that copies any struct with references into the heap.
const BULK_COPY: f32 = 9.0;
/// Making room in the frame, and giving it back.
const FRAME: f32 = 1.0;
/// The bytes of one local that can expect registers that calls preserve.
const SAVED_BYTES: u32 = 24;
/// Up to this many fields are never worse in registers, unless a call needs them in memory.
const FEW_FIELDS: usize = 2;
/// Past this many loads from inside fields, the frame may be the shorter way to take registers apart.
const FEW_EXTRACTIONS: usize = 10;
/// A use that runs this many times more often than the calls around it gets a register between them.
const FAR_FROM_CALLS: f32 = 3.0;

/// Of replacing part of a value of this type.
pub fn insertion(ty: Type) -> f32 {
    if ty.is_vector() { 1.0 } else { 3.0 }
}

/// Of adding one more part to a value of this type that is being put together.
pub fn packing(ty: Type) -> f32 {
    if ty.is_vector() { 1.0 } else { 2.0 }
}

/// How much a unit of cost counts at a use: once for its size, and once for each time that it runs.
pub fn scale(function: &Function, it: &Use) -> f32 {
    (1.0 + function.blocks[it.block].weight) / 2.0
}

pub struct Model<'a> {
    pub function: &'a Function,
    pub uses: &'a Uses,
    pub id: CandidateId,
    /// Whether every live byte has a field.
    pub complete: bool,
}

/// Whether each field is promoted.
pub type Plan = SmallVec<[bool; 16]>;

impl Model<'_> {
    fn candidate(&self) -> &Candidate {
        &self.uses.candidates[self.id]
    }

    /// Whether promoting everything needs no weighing: the local would leave the frame, and little would take its place.
    pub fn is_obvious(&self) -> bool {
        let candidate = self.candidate();
        let few = candidate.fields.len() <= FEW_FIELDS;
        let mut extractions = 0;
        let is_harmless = |it: &Use| match it.access.kind {
            _ if it.through_memory => false,
            AccessKind::Load(_) => {
                extractions +=
                    usize::from(few && candidate.fields.iter().all(|field| field.offset != it.access.offset));
                extractions <= FEW_EXTRACTIONS
            }
            AccessKind::Store(_) | AccessKind::Zero(_) => true,
            _ => few || it.partner.is_some() && it.access.size <= Type::V128.size(),
        };
        self.complete
            && self.function.locals[candidate.local].incoming.is_none()
            && (few || candidate.live_in_handlers | candidate.live_across_calls == 0)
            && self.uses.live_uses(self.id).all(is_harmless)
    }

    pub fn uniform(&self, promoted: bool) -> Plan {
        Plan::from_elem(promoted, self.candidate().fields.len())
    }

    /// The cheapest plan, given what is promoted at the other ends of the copies.
    pub fn choose(&self) -> Plan {
        let profitable: Plan = self.gains().iter().map(|&gain| gain > 0.0).collect();
        let is_mixed = profitable.contains(&true) && profitable.contains(&false);
        let plans = [self.uniform(false)].into_iter().chain(is_mixed.then_some(profitable)).chain([self.uniform(true)]);
        plans.map(|plan| (self.price(&plan), plan)).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
    }

    /// What each field would save if it alone were promoted.
    pub fn gains(&self) -> SmallVec<[f32; 8]> {
        let candidate = self.candidate();
        let mut gains: SmallVec<[f32; 8]> = candidate.fields.iter().map(|field| -self.entry_cost(field)).collect();
        for it in self.uses.live_uses(self.id) {
            let scale = scale(self.function, it);
            for (index, field) in self.needed_fields(it) {
                gains[index] += scale * (self.field_cost(it, field, false) - self.field_cost(it, field, true));
            }
        }
        gains
    }

    pub fn price(&self, plan: &[bool]) -> f32 {
        let candidate = self.candidate();
        let promoted = candidate.fields.iter().zip(plan).filter(|(_, promoted)| **promoted);
        let mut total: f32 = promoted.map(|(field, _)| self.entry_cost(field)).sum();
        let mut in_frame = !self.complete || plan.contains(&false);
        for it in self.uses.live_uses(self.id) {
            in_frame |= it.through_memory;
            total += scale(self.function, it) * self.use_cost(it, plan);
        }
        let data = &self.function.locals[candidate.local];
        if in_frame && data.incoming.is_none() {
            let references = data.layout.map_or(0, |layout| self.function.layouts[layout].gc_slots.len());
            total += FRAME + references.div_ceil(2) as f32 * MEMORY;
        }
        total
    }

    fn needed_fields(&self, it: &Use) -> impl Iterator<Item = (usize, &Field)> + Clone {
        let (fields, needed) = (&self.candidate().fields, it.needed);
        overlapping(fields, &it.range())
            .map(|index| (index, &fields[index]))
            .filter(move |(_, field)| field.bytes & needed != 0)
    }

    /// A stack parameter is read back on entry.
    fn entry_cost(&self, field: &Field) -> f32 {
        let candidate = self.candidate();
        let arrives = self.function.locals[candidate.local].incoming.is_some();
        match field.bytes {
            bytes if !arrives || bytes & candidate.live_on_entry == 0 => 0.0,
            // It may well be spilled again at once.
            bytes if bytes & candidate.live_across_calls != 0 => 2.0 * MEMORY,
            _ => MEMORY,
        }
    }

    /// The cost of touching a promoted field's variable.
    fn home(&self, it: &Use, field: &Field) -> f32 {
        let candidate = self.candidate();
        let is_near_calls = self.function.blocks[it.block].weight <= candidate.call_weight * FAR_FROM_CALLS;
        let has_room = candidate.grid.is_exact() && candidate.live_across_calls.count_ones() <= SAVED_BYTES;
        match field.bytes {
            // It has to be kept in the frame as well.
            bytes if bytes & candidate.live_in_handlers != 0 => MEMORY,
            bytes if bytes & candidate.live_across_calls == 0 || !is_near_calls => REGISTER,
            _ if field.ty.is_integer() && has_room => SAVED_REGISTER,
            _ => MEMORY,
        }
    }

    /// The cost of one field's part in a use, leaving out block moves and packing.
    fn field_cost(&self, it: &Use, field: &Field, promoted: bool) -> f32 {
        let home = if promoted { self.home(it, field) } else { MEMORY };
        let is_scalar = it.access.kind.layout().is_none();
        match it.access.kind {
            _ if it.through_memory && promoted => SYNCHRONIZE + home - REGISTER,
            _ if it.through_memory => 0.0,
            _ if is_scalar && promoted && it.access.size < field.ty.size() => home + reaching_in(it, field),
            _ if is_scalar => home,
            _ if self.is_promoted_opposite(it, field) => home,
            _ if !promoted => 0.0,
            AccessKind::Zero(_) => home,
            _ if field.ty == Type::Ref && self.may_write_heap(it) => MEMORY + BARRIER + home - REGISTER,
            _ => MEMORY + home - REGISTER,
        }
    }

    fn use_cost(&self, it: &Use, plan: &[bool]) -> f32 {
        let fields = self.needed_fields(it);
        let promoted = fields.clone().filter(|&(index, _)| plan[index]);
        if let (AccessKind::Load(ty) | AccessKind::Store(ty), false) = (it.access.kind, it.through_memory) {
            let count = promoted.clone().count();
            let own: f32 = promoted.map(|(_, field)| self.field_cost(it, field, true)).sum();
            let joint = if it.access.kind.defines() { EXTRACT } else { packing(ty) };
            return match fields.count() {
                _ if count == 0 => MEMORY,
                all if all == count => own + (count - 1) as f32 * joint,
                _ => (count + 1) as f32 * MEMORY + STALL,
            };
        }
        let own: f32 = fields.clone().map(|(index, field)| self.field_cost(it, field, plan[index])).sum();
        let rest = fields.filter(|&(index, field)| !plan[index] && !self.is_promoted_opposite(it, field));
        own + if it.through_memory { 0.0 } else { self.remainder_cost(it, rest.map(|(_, field)| field)) }
    }

    /// Of the block operation that is left for the fields that are promoted at neither end.
    fn remainder_cost<'f>(&self, it: &Use, rest: impl Iterator<Item = &'f Field>) -> f32 {
        let (mut count, mut references, mut start, mut end) = (0, 0, u32::MAX, 0);
        for field in rest {
            (count, start, end) = (count + 1, start.min(field.offset), field.end());
            references += u32::from(field.ty == Type::Ref);
        }
        let whole = block_moves(it.access.size);
        let moves = match it.access.kind {
            _ if !self.complete => whole,
            _ if count == 0 => return 0.0,
            AccessKind::StackStruct(_) => whole,
            _ => block_moves(end - start).min(count).min(whole),
        };
        match it.access.kind {
            AccessKind::Zero(_) => moves as f32 * MEMORY + REGISTER,
            _ if references > 0 && self.may_write_heap(it) => {
                let plain = (count - references).min(moves) as f32 * 2.0 * MEMORY;
                (plain + references as f32 * (2.0 * MEMORY + BARRIER)).min(BULK_COPY)
            }
            _ => moves as f32 * BLOCK_MOVE,
        }
    }

    /// Whether the use is a copy whose other end has these bytes in a promoted field.
    fn is_promoted_opposite(&self, it: &Use, field: &Field) -> bool {
        let Some(partner) = it.partner.map(|id| &self.uses.all[id]) else { return false };
        let start = field.offset.max(it.access.offset) - it.access.offset + partner.access.offset;
        let theirs = &self.uses.candidates[partner.candidate].fields;
        theirs[overlapping(theirs, &(start..start + 1))].iter().any(|field| field.promoted)
    }

    fn may_write_heap(&self, it: &Use) -> bool {
        let inst = &self.function[it.inst];
        let Op::Copy { destination_offset, source_offset, .. } = inst.op else { return false };
        let (destination, _) = self.function.copy_places(inst, destination_offset, source_offset);
        matches!(destination.base, Base::Address(_)) && !inst.flags.contains(Flags::NOT_HEAP)
    }
}

/// Of a load or store of part of a field.
fn reaching_in(it: &Use, field: &Field) -> f32 {
    match it.access.kind {
        AccessKind::Store(_) => insertion(field.ty),
        _ if it.access.offset == field.offset => 0.0,
        _ => EXTRACT,
    }
}
