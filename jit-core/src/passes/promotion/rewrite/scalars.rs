//! Loads and stores of single values, whether they match a field, lie inside one or span several.

use smallvec::SmallVec;

use super::bits::{Packer, Part};
use super::{Current, Rewriter};
use crate::analysis::bytes::ByteSet;
use crate::ir::{Type, Value};
use crate::passes::promotion::uses::{CandidateId, Use};

impl<'f> Rewriter<'f> {
    fn packer(&mut self) -> Packer<'_, 'f> {
        Packer { builder: &mut self.builder, target: self.target }
    }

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
        let mut slots: SmallVec<[usize; 8]> = self.slots_in(id, &range).collect();
        slots.retain(|index| self.slots[*index].field.bytes & it.needed != 0);
        let shares = (!it.through_memory).then(|| slots.iter().map(|&index| self.share(it, ty, index)).collect());
        let Some::<SmallVec<[Value; 8]>>(shares) = shares.flatten() else {
            self.prepare_frame_write(id, &range);
            self.keep(it.inst);
            return self.finish_frame_write(id, &range);
        };
        slots.into_iter().zip(shares).for_each(|(index, value)| self.set(index, value));
        if self.has_remainder(id, &range, it.needed) {
            self.keep(it.inst);
        }
    }

    /// The value that a field has after a store to some or all of its bytes.
    fn share(&mut self, store: &Use, ty: Type, index: usize) -> Option<Value> {
        let (field, range) = (self.slots[index].field, store.range());
        let (start, end) = (range.start.max(field.offset), range.end.min(field.end()));
        let value = self.builder.function[store.inst].arg(0);
        let part = Part { value, ty, from: start - range.start, to: start - field.offset, size: end - start };
        let grid = self.uses.candidates[store.candidate].grid;
        if part.size < field.ty.size() && field.bytes & store.live & !grid.within(range) != 0 {
            let old = self.get(index);
            self.packer().insert(old, field.ty, part)
        } else {
            self.packer().assemble(field.ty, &[part])
        }
    }

    /// The bytes of a candidate at `offset` as a value. Those that are not `needed` are undefined, and so are the upper
    /// bits of a small type.
    pub(super) fn read(&mut self, id: CandidateId, offset: u32, ty: Type, needed: ByteSet) -> Value {
        let range = offset..offset + ty.size();
        let mut slots: SmallVec<[usize; 8]> = self.slots_in(id, &range).collect();
        slots.retain(|index| self.slots[*index].field.bytes & needed != 0);

        // One load beats putting together fields that the frame holds as well.
        let is_in_frame = slots.len() > 1 && slots.iter().all(|&index| self.slots[index].current != Current::Variable);
        if !is_in_frame && !self.has_remainder(id, &range, needed) {
            let part = |&index: &usize| {
                let field = self.slots[index].field;
                let (start, end) = (offset.max(field.offset), range.end.min(field.end()));
                Part {
                    value: self.get(index),
                    ty: field.ty,
                    from: start - field.offset,
                    to: start - offset,
                    size: end - start,
                }
            };
            let parts: SmallVec<[Part; 4]> = slots.iter().map(part).collect();
            if let Some(value) = self.packer().assemble(ty, &parts) {
                return value;
            }
        }
        slots.into_iter().for_each(|index| self.write_back(index));
        self.builder.load(self.frame_place(id, offset, range.end), ty)
    }
}
