//! Chooses which of a local's fields to promote.
//!
//! Fields are judged as a set, since the block moves and the frame slot only go with the last of them. Three plans are
//! priced: none, those that pay for themselves, and all. The unit is one move to or from memory, of average size.

use smallvec::SmallVec;

use super::uses::{Candidate, CandidateId, Field, Use, Uses, overlapping};
use crate::analysis::accesses::AccessKind;
use crate::ir::{Base, Flags, Function, Op, Type};

const MEMORY: f32 = 1.0;
const REGISTER: f32 = 0.25;
pub const EXTRACT: f32 = 1.0;
/// A wide load of what narrow stores just wrote has to wait for them.
const STALL: f32 = 2.0;
/// What a separate write barrier costs beyond its share of a block copy.
const BARRIER: f32 = 0.5;
/// Making room in the frame, and giving it back.
const FRAME: f32 = 1.0;
/// The bytes that one move of a block operation handles.
const BLOCK_MOVE_BYTES: u32 = 16;
/// Up to this many fields are never worse in registers, unless a call needs them in memory.
const FEW_FIELDS: usize = 2;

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

#[derive(Clone, Copy)]
pub struct Estimate {
    pub in_memory: f32,
    pub chosen: f32,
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

    /// Whether promoting everything needs no weighing: nothing would be left to do in memory that is not done now.
    pub fn is_obvious(&self) -> bool {
        let candidate = self.candidate();
        let few = candidate.fields.len() <= FEW_FIELDS;
        let is_harmless = |it: &Use| match it.access.kind {
            _ if it.through_memory => false,
            AccessKind::Load(_) | AccessKind::Store(_) | AccessKind::Zero(_) => true,
            _ => few || it.partner.is_some() && it.access.size <= BLOCK_MOVE_BYTES,
        };
        self.complete
            && self.function.locals[candidate.local].incoming.is_none()
            && (few || candidate.live_in_handlers == 0)
            && self.uses.live_uses(self.id).all(is_harmless)
    }

    pub fn uniform(&self, promoted: bool) -> Plan {
        Plan::from_elem(promoted, self.candidate().fields.len())
    }

    /// The cheapest plan, given what is promoted at the other ends of the copies.
    pub fn choose(&self) -> (Plan, Estimate) {
        let none = self.uniform(false);
        let in_memory = self.price(&none);
        let profitable: Plan = self.gains().iter().map(|&gain| gain > 0.0).collect();
        let is_mixed = profitable.contains(&true) && profitable.contains(&false);
        let mut best = (none, Estimate { in_memory, chosen: in_memory });
        for plan in is_mixed.then_some(profitable).into_iter().chain([self.uniform(true)]) {
            let chosen = self.price(&plan);
            if chosen < best.1.chosen {
                best = (plan, Estimate { in_memory, chosen });
            }
        }
        best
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
        if arrives && field.bytes & candidate.live_on_entry != 0 { MEMORY } else { 0.0 }
    }

    /// The cost of one field's part in a use, leaving out block moves and packing.
    fn field_cost(&self, it: &Use, field: &Field, promoted: bool) -> f32 {
        // A variable that a handler reads has to be kept in the frame as well.
        let home = if promoted && field.bytes & self.candidate().live_in_handlers == 0 { REGISTER } else { MEMORY };
        let is_scalar = it.access.kind.layout().is_none();
        match it.access.kind {
            _ if it.through_memory && promoted => MEMORY + home - REGISTER,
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
        let (count, start, end) = rest
            .fold((0, u32::MAX, 0), |(count, start, _), (_, field)| (count + 1, start.min(field.offset), field.end()));
        let whole = it.access.size.div_ceil(BLOCK_MOVE_BYTES);
        let moves = match it.access.kind {
            _ if it.through_memory => 0,
            _ if !self.complete => whole,
            _ if count == 0 => 0,
            AccessKind::StackStruct(_) => whole,
            _ => (end - start).div_ceil(BLOCK_MOVE_BYTES).min(count),
        };
        let accesses_per_move = if matches!(it.access.kind, AccessKind::Zero(_)) { 1.0 } else { 2.0 };
        own + moves as f32 * accesses_per_move * MEMORY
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
