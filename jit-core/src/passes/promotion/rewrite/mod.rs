//! Rewrites the uses of the candidates to work on their promoted fields.
//!
//! A field has two homes, its variable and its bytes in the frame, and they are brought into step only on demand: by a
//! *read-back* into the variable or a *write-back* into the frame. Between blocks, and wherever an exception may reach a
//! handler, the variable is the current one.

mod bits;
mod blocks;
mod lanes;
mod scalars;

use std::ops::Range;

use super::liveness::Liveness;
use super::uses::{CandidateId, Field, Use, Uses, overlapping};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::ByteSet;
use crate::ir::{Block, Builder, Flags, Function, Inst, Local, LocalFlags, Op, Place, Region, Table, Type, Value};
use crate::isa::Target;
use crate::options::Promotion;
use crate::session::{Counter, Session};

/// Which home has the field's value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Current {
    Variable,
    Frame,
    Both,
}

/// A promoted field, and its state at the instruction being rewritten.
#[derive(Clone, Copy)]
struct Slot {
    owner: CandidateId,
    field: Field,
    variable: Local,
    current: Current,
}

struct Rewriter<'a> {
    builder: Builder<'a>,
    target: Target,
    uses: &'a Uses,
    slots: Vec<Slot>,
    first_slot: Table<CandidateId, usize>,
    /// Every slot whose frame bytes are current, and perhaps others.
    in_frame: Vec<usize>,
    /// Whether a copy between unpromoted bytes shrinks to the live ones.
    trim: bool,
    has_aliases: bool,
    read_backs: usize,
    write_backs: usize,
}

pub fn run(function: &mut Function, uses: &Uses, liveness: &Liveness, mode: Promotion, session: &mut Session) {
    let mut rewriter = Rewriter {
        builder: Builder { function, block: Block::ENTRY },
        target: session.target,
        uses,
        slots: Vec::with_capacity(uses.candidates.iter().map(|candidate| candidate.fields.len()).sum()),
        first_slot: Table::with_capacity(uses.candidates.len()),
        in_frame: Vec::new(),
        trim: matches!(mode, Promotion::Physical | Promotion::Both),
        has_aliases: false,
        read_backs: 0,
        write_backs: 0,
    };
    uses.candidates.keys().for_each(|id| rewriter.declare_fields(id));
    let mut live_out = Table::filled(0, uses.candidates.len());
    for index in 0..rewriter.builder.function.order.len() {
        let block = rewriter.builder.function.order[index];
        rewriter.builder.block = block;
        rewriter.rewrite_block(&(*uses.all)[uses.by_block[block].range.clone()]);
        rewriter.leave_block(liveness, &mut live_out);
    }
    session.count(Counter::PromotedFields, rewriter.slots.len());
    session.count(Counter::ReadBacks, rewriter.read_backs);
    session.count(Counter::WriteBacks, rewriter.write_backs);
    if rewriter.has_aliases {
        function.resolve_aliases();
    }
}

impl Rewriter<'_> {
    fn declare_fields(&mut self, id: CandidateId) {
        let candidate = &self.uses.candidates[id];
        let parent = self.builder.function.locals[candidate.local];
        self.first_slot.push(self.slots.len());
        let mut unpromoted = candidate.live_on_entry;
        for &field in &candidate.fields {
            unpromoted &= !candidate.grid.within(field.range());
            let starts_zero = parent.flags.contains(LocalFlags::ZEROED) || field.ty.is_gc();
            let mut flags = parent.flags & LocalFlags::TEMPORARY;
            let is_read_first = field.bytes & candidate.live_on_entry != 0 && parent.incoming.is_none();
            flags.set(LocalFlags::ZEROED, starts_zero && is_read_first);
            let variable = self.builder.function.new_local(field.ty.widened(), flags);
            self.slots.push(Slot { owner: id, field, variable, current: Current::Variable });
            if parent.incoming.is_some() {
                self.mark(self.slots.len() - 1, Current::Frame);
            }
        }
        if unpromoted == 0 && candidate.refusal.is_none() {
            self.builder.function.locals[candidate.local].flags -= LocalFlags::ZEROED;
        }
    }

    fn rewrite_block(&mut self, mut uses: &[Use]) {
        let data = &mut self.builder.function.blocks[self.builder.block];
        let in_try = data.region != Region::BODY;
        if uses.is_empty() && (self.in_frame.is_empty() || !in_try) {
            return;
        }
        let room = Vec::with_capacity(data.insts.len() + 4 * uses.len());
        for value in std::mem::replace(&mut data.insts, room) {
            if in_try && !self.in_frame.is_empty() && self.builder.function[value].may_throw() {
                self.read_back_for_handlers();
            }
            let Some(first) = uses.first().filter(|first| first.inst == value) else {
                self.keep(value);
                continue;
            };
            let own;
            (own, uses) = uses.split_at(1 + uses[1..].iter().take_while(|it| it.inst == value).count());
            let first_new = self.builder.function.insts.next_key();
            match first.access.kind {
                AccessKind::Load(ty) => self.rewrite_load(first, ty),
                AccessKind::Store(ty) => self.rewrite_store(first, ty),
                AccessKind::Zero(_) => self.rewrite_zero(first),
                AccessKind::CopyFrom(_) => self.rewrite_copy(own.get(1), Some(first)),
                AccessKind::CopyTo(_) => self.rewrite_copy(Some(first), None),
                _ => self.rewrite_call(value, own),
            }
            self.builder.function.inherit_position(first_new, value);
        }
    }

    fn read_back_for_handlers(&mut self) {
        for index in 0..self.in_frame.len() {
            let slot = self.slots[self.in_frame[index]];
            if slot.field.bytes & self.uses.candidates[slot.owner].live_in_handlers != 0 {
                self.read_back(self.in_frame[index]);
            }
        }
    }

    /// `live_out` is scratch space, all empty.
    fn leave_block(&mut self, liveness: &Liveness, live_out: &mut Table<CandidateId, ByteSet>) {
        if self.in_frame.is_empty() {
            return;
        }
        let data = &self.builder.function.blocks[self.builder.block];
        let live: Vec<_> = data.successors().flat_map(|successor| liveness.live_in(successor)).collect();
        if data.region != Region::BODY {
            self.read_back_for_handlers();
        }
        live.iter().for_each(|&&(id, bytes)| live_out[id] |= bytes);
        for index in std::mem::take(&mut self.in_frame) {
            if self.slots[index].field.bytes & live_out[self.slots[index].owner] != 0 {
                self.read_back(index);
            }
            self.slots[index].current = Current::Variable;
        }
        live.iter().for_each(|&&(id, _)| live_out[id] = 0);
    }

    /// Leaves an instruction of the original block as it is.
    #[inline]
    fn keep(&mut self, value: Value) {
        self.builder.function.blocks[self.builder.block].insts.push(value);
    }

    /// Makes the instruction `old`, which is in no block now, give what `new` does.
    fn replace(&mut self, old: Value, new: Value) {
        let function = &mut *self.builder.function;
        match function.blocks[self.builder.block].insts.last_mut() {
            Some(last) if *last == new && new.0 as usize + 1 == function.insts.len() => {
                *last = old;
                function.insts[old] = std::mem::replace(&mut function.insts[new], Inst::new(Op::Nop, Type::Void, []));
            }
            _ => {
                function.alias(old, new);
                self.has_aliases = true;
            }
        }
    }

    /// The slots of a candidate that have a byte in `range`.
    fn slots_in(&self, id: CandidateId, range: &Range<u32>) -> Range<usize> {
        let Range { start, end } = overlapping(&self.uses.candidates[id].fields, range);
        self.first_slot[id] + start..self.first_slot[id] + end
    }

    /// Whether any of the `needed` bytes of `range` belongs to no promoted field.
    fn has_remainder(&self, id: CandidateId, range: &Range<u32>, needed: ByteSet) -> bool {
        let grid = self.uses.candidates[id].grid;
        let mut start = range.start;
        let is_needed = |gap: Range<u32>| grid.touching(gap) & needed != 0;
        let mut fields = self.slots[self.slots_in(id, range)].iter().map(|slot| slot.field);
        fields.any(|field| is_needed(std::mem::replace(&mut start, field.end())..field.offset))
            || is_needed(start..range.end)
    }

    /// Bytes of a candidate in the frame, for an access that ends at `end`.
    fn frame_place(&self, id: CandidateId, offset: u32, end: u32) -> Place {
        let candidate = &self.uses.candidates[id];
        let place = Place::local(candidate.local).at(offset as i32);
        if end > candidate.grid.size() { place.with(Flags::PIECE) } else { place }
    }

    fn mark(&mut self, index: usize, current: Current) {
        if self.slots[index].current == Current::Variable {
            self.in_frame.push(index);
        }
        self.slots[index].current = current;
    }

    /// The field's value. The upper bits of a small one are undefined: it is normalised on load.
    fn get(&mut self, index: usize) -> Value {
        self.read_back(index);
        let Slot { variable, field, .. } = self.slots[index];
        self.builder.load(Place::local(variable), field.ty.widened())
    }

    fn set(&mut self, index: usize, value: Value) {
        let slot = &mut self.slots[index];
        slot.current = Current::Variable;
        self.builder.store(Place::local(slot.variable), slot.field.ty.widened(), value);
    }

    #[inline]
    fn read_back(&mut self, index: usize) {
        let Slot { owner, field, current, .. } = self.slots[index];
        if current == Current::Frame {
            let value = self.builder.load(self.frame_place(owner, field.offset, field.end()), field.ty);
            self.set(index, value);
            self.slots[index].current = Current::Both;
            self.read_backs += 1;
            // A stack parameter is read back in the entry block, which may not have mentioned it before.
            self.builder.function.blocks[self.builder.block].touches_frame = true;
        }
    }

    fn write_back(&mut self, index: usize) {
        let Slot { owner, field, current, .. } = self.slots[index];
        if current == Current::Variable {
            let value = self.get(index);
            self.builder.store(self.frame_place(owner, field.offset, field.end()), field.ty, value);
            self.mark(index, Current::Both);
            self.write_backs += 1;
        }
    }

    /// Makes the frame current for the `needed` bytes of `range`.
    fn prepare_frame_read(&mut self, id: CandidateId, range: &Range<u32>, needed: ByteSet) {
        for index in self.slots_in(id, range) {
            if self.slots[index].field.bytes & needed != 0 {
                self.write_back(index);
            }
        }
    }

    /// Before `range` is overwritten in the frame, saves the rest of each field that its edges cut.
    fn prepare_frame_write(&mut self, id: CandidateId, range: &Range<u32>) {
        for index in self.slots_in(id, range) {
            if !self.slots[index].field.lies_in(range) {
                self.write_back(index);
            }
        }
    }

    fn finish_frame_write(&mut self, id: CandidateId, range: &Range<u32>) {
        self.slots_in(id, range).for_each(|index| self.mark(index, Current::Frame));
    }
}
