//! Loads and stores of single values, whether they match a field, lie inside one or span several.

use std::ops::Range;

use smallvec::SmallVec;

use super::bits::{self, Part};
use super::{Current, Rewriter};
use crate::analysis::bytes::ByteSet;
use crate::ir::{Type, Value};
use crate::passes::promotion::uses::{CandidateId, Use};

impl Rewriter<'_> {
    pub(super) fn rewrite_load(&mut self, it: &Use, ty: Type) {
        let range = it.range();
        let slots = self.slots_in(it.candidate, &range);
        if slots.is_empty() && it.needed != 0 || it.through_memory {
            self.prepare_frame_read(it.candidate, &range, it.needed);
            return self.keep(it.inst);
        }
        let value = self.read(it.candidate, range.start, ty, it.needed);
        let value = self.builder.normalize(ty, value);
        self.replace(it.inst, value);
    }

    pub(super) fn rewrite_store(&mut self, it: &Use, ty: Type) {
        if it.needed == 0 {
            return;
        }
        let (id, range) = (it.candidate, it.range());
        let slots = self.slots_in(id, &range);
        let is_possible = |index: usize| bits::can_transfer(&self.slots[index].field, range.start, ty);
        if it.through_memory || !slots.clone().all(is_possible) {
            self.prepare_frame_write(id, &range);
            self.keep(it.inst);
            return self.finish_frame_write(id, &range);
        }
        let value = self.builder.function[it.inst].arg(0);
        for index in slots.clone() {
            if self.slots[index].field.bytes & it.needed != 0 {
                self.write_field(index, value, ty, &range, it.live);
            }
        }
        if self.has_remainder(id, &range, it.needed) {
            self.keep(it.inst);
        }
    }

    /// Gives a field its share of a value that is stored over `range`.
    fn write_field(&mut self, index: usize, value: Value, ty: Type, range: &Range<u32>, live: ByteSet) {
        let (owner, field) = (self.slots[index].owner, self.slots[index].field);
        let (start, end) = (range.start.max(field.offset), range.end.min(field.end()));
        let part = Part { value, ty, from: start - range.start, to: start - field.offset, size: end - start };
        let is_rest_live = field.bytes & live & !self.uses.candidates[owner].grid.within(range.clone()) != 0;
        let value = if part.size < field.ty.size() && is_rest_live {
            let old = self.get(index);
            bits::insert(&mut self.builder, old, field.ty, part)
        } else {
            bits::assemble(&mut self.builder, field.ty, &[part])
        };
        self.set(index, value);
    }

    /// The bytes of a candidate at `offset` as a value. Those that are not `needed` are undefined, and so are the upper
    /// bits of a small type.
    pub(super) fn read(&mut self, id: CandidateId, offset: u32, ty: Type, needed: ByteSet) -> Value {
        let range = offset..offset + ty.size();
        let mut slots: SmallVec<[usize; 8]> = self.slots_in(id, &range).collect();
        slots.retain(|index| self.slots[*index].field.bytes & needed != 0);
        let in_fields = slots.iter().all(|&index| bits::can_transfer(&self.slots[index].field, offset, ty));
        // One load beats putting together fields that the frame holds as well.
        let is_in_frame = slots.len() > 1 && slots.iter().all(|&index| self.slots[index].current != Current::Variable);
        if !in_fields || is_in_frame || self.has_remainder(id, &range, needed) {
            slots.into_iter().for_each(|index| self.write_back(index));
            return self.builder.load(self.frame_place(id, offset, range.end), ty);
        }
        let mut parts: SmallVec<[Part; 4]> = SmallVec::new();
        for index in slots {
            let field = self.slots[index].field;
            let (start, end) = (offset.max(field.offset), range.end.min(field.end()));
            let value = self.get(index);
            parts.push(Part { value, ty: field.ty, from: start - field.offset, to: start - offset, size: end - start });
        }
        bits::assemble(&mut self.builder, ty, &parts)
    }
}
