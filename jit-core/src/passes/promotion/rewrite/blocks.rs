//! Decomposes copies, initialisations and struct arguments into moves of fields and a remainder.

use std::ops::Range;

use super::{Current, Rewriter};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::block_moves;
use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{Argument, Base, Flags, Inst, Layout, Location, Op, Place, Role, Type, Value};
use crate::passes::promotion::uses::Use;

const USUAL_PARTS: usize = 8;

/// Ascending ranges of offsets from the start of a block operation.
type Runs = Vec<Range<u32>>;

/// A value that a copy has read, and where it belongs.
enum Move {
    ToField(usize, Value),
    ToMemory(u32, Type, Value),
}

impl Rewriter<'_> {
    pub(super) fn rewrite_zero(&mut self, it: &Use) {
        let AccessKind::Zero(layout) = it.access.kind else { return };
        let id = it.candidate;
        let range = it.range();
        let slots = self.slots_in(id, &range);
        if it.needed != 0 && slots.is_empty() {
            return self.keep(it.inst);
        }
        let mut rest = self.needed_runs(it);
        self.prepare_frame_write(id, &range);
        for index in slots {
            let field = self.slots[index].field;
            if !field.lies_in(&range) {
                self.mark(index, Current::Frame);
            } else if field.bytes & it.needed != 0 {
                let zero = self.builder.function.zero(field.ty);
                self.set(index, zero);
                subtract(&mut rest, field.offset - range.start, field.ty);
            }
        }
        let place = self.frame_place(id, range.start, range.end);
        for run in consolidate(rest, it.access.size, Spare::All) {
            let part = self.builder.function.part_of_layout(layout, run.clone());
            self.builder.zero(place.at(run.start as i32), part);
        }
    }

    /// Everything is read before anything is written, so a struct can be copied onto a part of itself.
    pub(super) fn rewrite_copy(&mut self, write: Option<&Use>, read: Option<&Use>) {
        let Some(it) = write.or(read) else { return };
        let inst = self.builder.function[it.inst];
        let Op::Copy { layout, destination_offset, source_offset } = inst.op else { return };
        let (mut to, mut from) = self.builder.function.copy_places(&inst, destination_offset, source_offset);
        let has_fields = |it: &Use| !self.slots_in(it.candidate, &it.range()).is_empty();
        let is_plain = !write.is_some_and(has_fields) && !read.is_some_and(has_fields);
        if is_plain && it.needed != 0 && (!self.trim || write.is_none()) || inst.flags.contains(Flags::VOLATILE) {
            return self.keep(it.inst);
        }

        let mut rest = self.needed_runs(it);
        let mut moves = Vec::with_capacity(USUAL_PARTS);
        if let Some(write) = write {
            self.read_destination_fields(write, read, &mut from, &mut rest, &mut moves);
        }
        if let Some(read) = read {
            self.read_source_fields(read, &mut rest, &mut moves);
        }
        let spare = match to.base {
            base if base == from.base => Spare::Required,
            Base::Address(_)
                if !self.builder.function.layouts[layout].gc_slots.is_empty()
                    && !to.flags.contains(Flags::NOT_HEAP) =>
            {
                Spare::Padding
            }
            _ => Spare::All,
        };
        let mut rest = consolidate(rest, it.access.size, spare);
        if let (Some(read), Base::Address(_)) = (read, to.base) {
            self.include_references(read, &rest, &mut moves);
            if !to.flags.contains(Flags::NOT_HEAP) {
                exclude_stale_bytes(&mut rest, &moves);
            }
        }
        for run in rest {
            let part = self.builder.function.part_of_layout(layout, run.clone());
            let to = self.touch(&mut to, run.start);
            let from = self.touch(&mut from, run.start);
            match primitive_type(&self.builder.function.layouts[part]) {
                Some(ty) => {
                    let value = self.builder.load(from, ty);
                    self.builder.store(to, ty, value);
                }
                None => self.builder.copy(to, from, part),
            }
        }
        self.check_null(&mut from);
        if let Some(write) = write {
            // What is not set below was cut by an edge of the copy, or is dead.
            let is_cut = |slot: &super::Slot| !slot.field.lies_in(&write.range());
            for index in self.slots_in(write.candidate, &write.range()) {
                if is_cut(&self.slots[index]) {
                    self.mark(index, Current::Frame);
                }
            }
        }
        self.complete(moves, &mut to);
    }

    /// Reads what the destination's live fields will get.
    fn read_destination_fields(
        &mut self,
        write: &Use,
        read: Option<&Use>,
        from: &mut Place,
        rest: &mut Runs,
        moves: &mut Vec<Move>,
    ) {
        let range = write.range();
        self.prepare_frame_write(write.candidate, &range);
        for index in self.slots_in(write.candidate, &range) {
            let field = self.slots[index].field;
            if field.bytes & write.needed == 0 || !field.lies_in(&range) {
                continue;
            }
            let offset = field.offset - range.start;
            let value = match read {
                Some(read) => self.read(read.candidate, read.access.offset + offset, field.ty, read.needed),
                None => {
                    let place = self.touch(from, offset);
                    self.builder.load(place, field.ty)
                }
            };
            moves.push(Move::ToField(index, value));
            subtract(rest, offset, field.ty);
        }
    }

    /// Reads the source's fields that are bound for memory. Those that the frame holds too may travel with the remainder.
    fn read_source_fields(&mut self, read: &Use, rest: &mut Runs, moves: &mut Vec<Move>) {
        let range = read.range();
        let has_remainder = self.has_remainder(read.candidate, &range, read.needed);
        for index in self.slots_in(read.candidate, &range) {
            let field = self.slots[index].field;
            let current = self.slots[index].current;
            let is_wanted =
                |run: &Range<u32>| range.start + run.start < field.end() && field.offset < range.start + run.end;
            if !rest.iter().any(is_wanted) || current == Current::Frame || current == Current::Both && has_remainder {
                continue;
            }
            if field.lies_in(&range) {
                let offset = field.offset - range.start;
                moves.push(Move::ToMemory(offset, field.ty, self.get(index)));
                subtract(rest, offset, field.ty);
            } else {
                self.write_back(index);
            }
        }
    }

    /// Lets the block copy carry the references that it spans anyway. That saves their second write barrier, and no other
    /// thread sees a stale one.
    fn include_references(&mut self, read: &Use, rest: &Runs, moves: &mut Vec<Move>) {
        moves.retain(|it| match *it {
            Move::ToMemory(offset, Type::Ref, _) if rest.iter().any(|run| run.contains(&offset)) => {
                let start = read.access.offset + offset;
                self.prepare_frame_read(read.candidate, &(start..start + Type::POINTER_SIZE), read.needed);
                false
            }
            _ => true,
        });
    }

    fn complete(&mut self, mut moves: Vec<Move>, to: &mut Place) {
        // A write barrier destroys registers, so the fewest values should be waiting by then.
        let needs_barrier = |it: &Move| matches!(it, Move::ToMemory(_, Type::Ref, _));
        if moves.len() > 1 && matches!(to.base, Base::Address(_)) {
            moves.sort_by_key(needs_barrier);
        }
        for it in moves {
            match it {
                Move::ToField(index, value) => self.set(index, value),
                Move::ToMemory(offset, ty, value) => {
                    let place = self.touch(to, offset);
                    self.builder.store(place, ty, value);
                }
            }
        }
        self.check_null(to);
    }

    /// The place `offset` bytes into a block, for an access that is made at once. The first one checks for null.
    fn touch(&mut self, block: &mut Place, offset: u32) -> Place {
        if block.offset + offset as i32 >= NULL_PAGE_BYTES {
            self.check_null(block);
        }
        std::mem::replace(block, block.checked()).at(offset as i32)
    }

    fn check_null(&mut self, block: &mut Place) {
        if let (Base::Address(address), true) = (block.base, block.flags.contains(Flags::MAY_FAULT)) {
            self.builder.push(Inst::new(Op::NullCheck, Type::Void, [address]));
            *block = block.checked();
        }
    }

    fn needed_runs(&self, it: &Use) -> Runs {
        let runs = self.uses.candidates[it.candidate].grid.runs(it.needed, it.range());
        let mut moved = Vec::with_capacity(USUAL_PARTS);
        runs.for_each(|run| moved.push(run.start - it.access.offset..run.end - it.access.offset));
        moved
    }

    pub(super) fn rewrite_call(&mut self, call: Value, uses: &[Use]) {
        // Last first, so that replacing one operand by several moves none that is still to come.
        for it in uses.iter().rev() {
            let id = it.candidate;
            let range = it.range();
            let is_only_in_fields =
                || self.slots[self.slots_in(id, &range)].iter().any(|slot| slot.current == Current::Variable);
            match it.access.kind {
                AccessKind::ReturnBuffer(_) => self.prepare_frame_write(id, &range),
                _ if !it.through_memory && is_only_in_fields() && !self.has_remainder(id, &range, it.needed) => {
                    self.pass_fields(call, it);
                }
                _ => self.prepare_frame_read(id, &range, it.needed),
            }
        }
        self.keep(call);
        for it in uses.iter().filter(|it| it.access.kind.defines()) {
            self.finish_frame_write(it.candidate, &it.range());
        }
    }

    /// Replaces a struct argument on the stack by its fields, with small ones packed into words.
    fn pass_fields(&mut self, call: Value, it: &Use) {
        let Inst { op: op @ Op::Call(id), ty: result, flags, .. } = self.builder.function[call] else { return };
        let operand = it.access.operand as usize;
        let Location::Stack(start) = self.builder.function.calls[id].arguments[operand].location else { return };
        let mut arguments = Vec::new();
        let mut values = Vec::new();
        let Range { start: mut offset, end } = it.range();
        while offset < end {
            let word = offset..offset + Type::I32.size();
            let first = self.slots[self.slots_in(it.candidate, &word)].first().map(|slot| slot.field);
            let whole = first.filter(|field| field.offset == offset && field.end() <= end);
            let ty = whole.map_or(Type::I32, |field| field.ty.widened());
            let needed = it.needed & self.uses.candidates[it.candidate].grid.touching(offset..offset + ty.size());
            if needed != 0 {
                values.push(self.read(it.candidate, offset, ty, needed));
                arguments
                    .push(Argument { location: Location::Stack(start + offset - it.access.offset), role: Role::Value });
            }
            offset += ty.size();
        }
        let function = &mut *self.builder.function;
        function.calls[id].arguments.splice(operand..=operand, arguments);
        let mut operands = function.args(call).to_vec();
        operands.splice(operand..=operand, values);
        function.insts[call] = function.make(op, result, &operands).with(flags);
    }
}

/// Keeps a block copy from writing what the frame holds under a promoted field. The field's own store would put that
/// right, but another thread could see it first.
fn exclude_stale_bytes(runs: &mut Runs, moves: &[Move]) {
    for it in moves {
        if let Move::ToMemory(offset, ty, _) = *it {
            subtract(runs, offset, ty);
        }
    }
}

/// Takes the bytes of a value at `offset` out of `runs`.
fn subtract(runs: &mut Runs, offset: u32, ty: Type) {
    let end = offset + ty.size();
    let mut index = runs.partition_point(|run| run.end <= offset);
    // Fields mostly go in order, each from the front of a run.
    if let Some(run) = runs.get_mut(index).filter(|run| run.start == offset && end < run.end) {
        return run.start = end;
    }
    while let Some(run) = runs.get(index).filter(|run| run.start < end).cloned() {
        runs.remove(index);
        for kept in [run.start..offset, end..run.end].into_iter().filter(|kept| !kept.is_empty()) {
            runs.insert(index, kept);
            index += 1;
        }
    }
}

/// Which bytes a block operation may move besides those that it has to.
#[derive(PartialEq)]
enum Spare {
    /// Few, since each reference takes a write barrier.
    Padding,
    All,
    /// Any, and it must be a single operation, since its source may overlap its destination.
    Required,
}

/// The runs as they are, or one wider run within `size` bytes if that takes no more moves.
fn consolidate(runs: Runs, size: u32, spare: Spare) -> Runs {
    let (Some(first), Some(last)) = (runs.first(), runs.last()) else { return runs };
    let moves = |run: &Range<u32>| block_moves(run.end - run.start);
    let padded = first.start..last.end.next_multiple_of(Type::POINTER_SIZE).min(size);
    let spans = [padded, first.start..last.end].into_iter().chain((spare != Spare::Padding).then_some(0..size));
    match spans.min_by_key(moves) {
        Some(span) if spare == Spare::Required || moves(&span) <= runs.iter().map(moves).sum() => Vec::from([span]),
        _ => runs,
    }
}

/// The type that moves a whole layout at once.
fn primitive_type(layout: &Layout) -> Option<Type> {
    Type::integer_of_size(layout.size).map(|plain| layout.gc_slot_at(0).unwrap_or(plain))
}
