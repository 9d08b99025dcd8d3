//! Loads and stores of single values, whether they match a field, lie inside one or span several.

use super::bits::{Packer, Part};
use super::{Current, Rewriter, Slot};
use crate::analysis::bytes::ByteSet;
use crate::ir::{Flags, Op, RetainCopied, Type, Value};
use crate::passes::promotion::uses::{CandidateId, Use};

const MOST_FIELDS_SEARCHED: usize = 8;

impl<'f> Rewriter<'f> {
    fn packer(&mut self) -> Packer<'_, 'f> {
        Packer { builder: &mut self.builder, target: self.target }
    }

    /// The slot that a load or store can simply use the variable of.
    #[inline]
    fn matching_slot(&self, it: &Use, ty: Type) -> Option<usize> {
        let fields = &self.uses.candidates[it.candidate].fields;
        let index = fields.iter().take(MOST_FIELDS_SEARCHED).position(|field| field.offset == it.access.offset)?;
        let is_plain = fields[index].ty == ty && !ty.is_small() && !it.through_memory && it.needed != 0;
        is_plain.then(|| self.first_slot[it.candidate] + index)
    }

    pub(super) fn rewrite_load(&mut self, it: &Use, ty: Type) {
        // Most accesses are to just one whole field.
        if let Some(index) = self.matching_slot(it, ty) {
            self.read_back(index);
            let load = &mut self.builder.function.insts[it.inst];
            load.op = Op::LoadLocal { local: self.slots[index].variable, offset: 0, ty };
            load.flags = Flags::empty();
            return self.keep(it.inst);
        }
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
        if let Some(index) = self.matching_slot(it, ty) {
            let store = &mut self.builder.function.insts[it.inst];
            let slot = &mut self.slots[index];
            store.op = Op::StoreLocal { local: slot.variable, offset: 0, ty };
            store.flags = Flags::empty();
            slot.current = Current::Variable;
            return self.keep(it.inst);
        }
        let id = it.candidate;
        let range = it.range();
        let mut slots: Vec<_> = self.slots_in(id, &range).collect();
        slots.retain_copied(|index| self.slots[index].field.bytes & it.needed != 0);
        let shares = (!it.through_memory).then(|| slots.iter().map(|&index| self.share(it, ty, index)).collect());
        let Some::<Vec<Value>>(shares) = shares.flatten() else {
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
        let field = self.slots[index].field;
        let range = store.range();
        let start = range.start.max(field.offset);
        let end = range.end.min(field.end());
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
        let slots = self.slots_in(id, &range);
        if let [Slot { field, .. }] = self.slots[slots.clone()]
            && (field.offset, field.ty) == (offset, ty)
            && field.bytes & needed != 0
        {
            return self.get(slots.start);
        }
        let mut slots: Vec<_> = slots.collect();
        slots.retain_copied(|index| self.slots[index].field.bytes & needed != 0);

        // One load beats putting together fields that the frame holds as well.
        let is_in_frame = slots.len() > 1 && slots.iter().all(|&index| self.slots[index].current != Current::Variable);
        if !is_in_frame && !self.has_remainder(id, &range, needed) {
            let part = |&index: &usize| {
                let field = self.slots[index].field;
                let start = offset.max(field.offset);
                let end = range.end.min(field.end());
                Part {
                    value: self.get(index),
                    ty: field.ty,
                    from: start - field.offset,
                    to: start - offset,
                    size: end - start,
                }
            };
            let parts: Vec<_> = slots.iter().map(part).collect();
            if let Some(value) = self.packer().assemble(ty, &parts) {
                return value;
            }
        }
        slots.into_iter().for_each(|index| self.write_back(index));
        self.builder.load(self.frame_place(id, offset, range.end), ty)
    }
}
