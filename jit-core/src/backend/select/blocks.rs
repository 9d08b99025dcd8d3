//! Copying and clearing structs.
//!
//! Another thread must never see half a reference, and the collector must see every one. So references go to the heap
//! one by one, and while one is in a vector register the thread cannot be stopped.

use std::ops::Range;

use jit_ee::Helper;
use smallvec::SmallVec;

use super::Selector;
use crate::backend::code::{Address, Base, Operand, Traits, VReg};
use crate::backend::isa::Isa;
use crate::backend::registers::Clobbers;
use crate::error::Result;
use crate::ir::{Flags, Inst, Layout, Op, Type};

const WORD: u32 = Type::POINTER_SIZE;
/// A copy of more than this many of the widest moves is not unrolled.
const MOST_COPY_MOVES: u32 = 6;
const MOST_ZERO_MOVES: u32 = 8;
/// A copy to the heap of more references than this is left to the runtime.
const MOST_BARRIERS: usize = 4;

/// A copy of a struct of up to this size out of the frame is likely to follow the stores that built its source, and a load that spans
/// two of those would have to wait for them.
const LARGEST_BUILT_IN_PARTS: u32 = 64;

/// Offsets, and the types to move there.
type Chunks = SmallVec<[(u32, Type); 8]>;

/// Covers `start..end` with few moves. The last may overlap the one before.
fn cover(chunks: &mut Chunks, start: u32, end: u32, widest: Type) {
    const TYPES: [Type; 7] = [Type::U8, Type::U16, Type::I32, Type::I64, Type::V128, Type::V256, Type::V512];
    let mut offset = start;
    while offset < end {
        let left = end - offset;
        let limit = widest.size().min(end - start);
        // A load that spans two stores has to wait for them, so whole words are never moved twice.
        let wanted = if left.is_multiple_of(WORD) { 1 << left.ilog2() } else { left.next_power_of_two() };
        let size = wanted.min(1 << limit.ilog2());
        offset = offset.min(end - size);
        chunks.push((offset, TYPES[size.ilog2() as usize]));
        offset += size;
    }
}

/// Part of a struct may start and end within a word. If it has references, this gives the whole words, and moves for the
/// bytes around them. Otherwise it gives everything.
fn split_edges(layout: &Layout) -> (Range<u32>, Chunks) {
    let Some(&(reference, _)) = layout.gc_slots.first() else { return (0..layout.size, Chunks::new()) };
    let start = reference % WORD;
    let mut edges = Chunks::new();
    let end = start + (layout.size - start) / WORD * WORD;
    cover(&mut edges, 0, start, Type::I64);
    cover(&mut edges, end, layout.size, Type::I64);
    (start..end, edges)
}

impl<T: Isa> Selector<'_, T> {
    /// Covers a struct so that no move splits a word that may be a reference.
    fn cover_all(layout: &Layout, widest: Type) -> Chunks {
        let (body, mut chunks) = split_edges(layout);
        cover(&mut chunks, body.start, body.end, widest);
        for (offset, ty) in chunks.iter_mut().filter(|(_, ty)| *ty == Type::I64) {
            *ty = layout.gc_slot_at(*offset).unwrap_or(Type::I64);
        }
        chunks
    }

    /// Covers all of a struct but its references.
    fn cover_gaps(&self, layout: &Layout) -> Chunks {
        let mut chunks = Chunks::new();
        let mut start = 0;
        for end in layout.gc_slots.iter().map(|slot| slot.0).chain([layout.size]) {
            cover(&mut chunks, start, end, T::widest_move(self.target, layout.size));
            start = end + WORD;
        }
        chunks
    }

    fn is_unrolled(&self, size: u32, most_moves: u32) -> bool {
        size <= most_moves * T::widest_move(self.target, size).size()
    }

    /// A volatile copy or fill releases what came before it, and a volatile copy also acquires for what comes after.
    #[cold]
    pub(super) fn select_volatile_block(&mut self, inst: &Inst) -> Result<()> {
        T::fence(self);
        match inst.op {
            Op::Copy { layout, destination_offset, source_offset } => {
                self.select_copy(inst, &self.function.layouts[layout], destination_offset, source_offset)?;
                T::fence(self);
                Ok(())
            }
            Op::Zero { layout, offset } => self.select_zero(inst, &self.function.layouts[layout], offset),
            _ => unreachable!("{:?} is no block operation", inst.op),
        }
    }

    #[inline(never)]
    pub(super) fn select_copy(&mut self, inst: &Inst, layout: &Layout, to_offset: i32, from_offset: i32) -> Result<()> {
        let to = T::address(self, inst.arg(0), to_offset);
        let from = T::address(self, inst.arg(1), from_offset);
        let has_references = !layout.gc_slots.is_empty();
        let barriers = has_references && !layout.byref_like && self.may_be_in_heap(inst);
        if !self.is_unrolled(layout.size, MOST_COPY_MOVES) || (barriers && layout.gc_slots.len() > MOST_BARRIERS) {
            self.check_if(inst.flags, Flags::MAY_FAULT, to);
            self.check_if(inst.flags, Flags::SOURCE_MAY_FAULT, from);
            let (body, edges) = split_edges(layout);
            let loaded = self.load_chunks(&edges, from);
            let args = [
                self.pointer(to.at(body.start)),
                self.pointer(from.at(body.start)),
                self.int(Type::I64, body.len() as i64),
            ];
            if has_references {
                self.call_helper(Helper::BULK_WRITEBARRIER, &args)?;
                self.note_barrier(layout.gc_slots.len());
            } else {
                self.call_helper(Helper::MEMCPY, &args)?;
            }
            self.store_chunks(&edges, to, &loaded);
            return Ok(());
        }
        if barriers {
            let gaps = self.cover_gaps(layout);
            self.move_chunks(&gaps, to, from);
            return self.copy_references(layout, to, from, inst.flags);
        }
        let is_fresh =
            matches!(from.base, Base::Local(_)) && !layout.nodes.is_empty() && layout.size <= LARGEST_BUILT_IN_PARTS;
        let chunks =
            Self::cover_all(layout, if is_fresh { Type::V128 } else { T::widest_move(self.target, layout.size) });
        let hides = has_references && chunks.iter().any(|(_, ty)| ty.is_vector());
        if hides {
            self.check_if(inst.flags, Flags::MAY_FAULT, to);
            self.ambient |= Traits::NO_GC;
        }
        self.move_chunks(&chunks, to, from);
        self.ambient -= Traits::NO_GC;
        if let Some(last) = self.code.insts.last_mut().filter(|_| hides) {
            last.traits -= Traits::NO_GC;
        }
        Ok(())
    }

    fn check_if(&mut self, flags: Flags, may_fault: Flags, address: Address) {
        if flags.contains(may_fault) {
            T::probe(self, address);
        }
    }

    /// Reads everything before it writes anything, unless the two places are known to be apart.
    fn move_chunks(&mut self, chunks: &[(u32, Type)], to: Address, from: Address) {
        let apart =
            to.base == Base::Outgoing || matches!((to.base, from.base), (Base::Local(a), Base::Local(b)) if a != b);
        for batch in chunks.chunks(if apart { 1 } else { chunks.len().max(1) }) {
            let loaded = self.load_chunks(batch, from);
            self.store_chunks(batch, to, &loaded);
        }
    }

    fn load_chunks(&mut self, chunks: &[(u32, Type)], from: Address) -> SmallVec<[VReg; 8]> {
        let load = |&(offset, ty): &(u32, Type)| {
            let temp = self.temp(ty.widened());
            T::load(self, ty, temp, from.at(offset));
            temp
        };
        chunks.iter().map(load).collect()
    }

    fn store_chunks(&mut self, chunks: &[(u32, Type)], to: Address, loaded: &[VReg]) {
        chunks.iter().zip(loaded).for_each(|(&(offset, ty), &temp)| T::store(self, ty, temp, to.at(offset)));
    }

    fn copy_references(&mut self, layout: &Layout, mut to: Address, mut from: Address, flags: Flags) -> Result<()> {
        if let [(offset, ty)] = layout.gc_slots[..] {
            let reference = self.temp(ty);
            T::load(self, ty, reference, from.at(offset));
            return self.store_with_barrier(reference, to.at(offset), flags);
        }
        let entry = self.runtime.helper(Helper::ASSIGN_BYREF)?;
        let mut done = 0;
        for &(offset, _) in &layout.gc_slots {
            let destination = self.pointer(to.at(offset - done));
            let source = self.pointer(from.at(offset - done));
            let next_destination = self.temp(Type::ByRef);
            let next_source = self.temp(Type::ByRef);
            let operands = [
                Operand::read(destination).fixed(T::BARRIER.destination),
                Operand::read(source).fixed(T::BARRIER.source),
                Operand::write(next_destination).fixed(T::BARRIER.destination),
                Operand::write(next_source).fixed(T::BARRIER.source),
            ];
            self.barrier(entry, Clobbers::CopyBarrier, &operands);
            (to, from) = (Address::new(Base::Reg(next_destination), 0), Address::new(Base::Reg(next_source), 0));
            done = offset + WORD;
        }
        Ok(())
    }

    /// Copies a struct to the stack arguments. It makes no call, which would destroy the others.
    pub(super) fn copy_argument(&mut self, to: Address, from: Address, size: u32) {
        let mut chunks = Chunks::new();
        let words = size / WORD;
        if self.is_unrolled(size, 2 * MOST_COPY_MOVES) {
            // The arguments are aligned for no wider store, and one that straddles cache lines is not forwarded to the callee.
            let widest = if size <= LARGEST_BUILT_IN_PARTS { Type::V128 } else { T::widest_move(self.target, size) };
            cover(&mut chunks, 0, words * WORD, widest);
        } else {
            let destination = self.pointer(to);
            let source = self.pointer(from);
            T::copy_words(self, destination, Some(source), words);
        }
        cover(&mut chunks, words * WORD, size, Type::I64);
        self.move_chunks(&chunks, to, from);
    }

    #[inline(never)]
    pub(super) fn select_zero(&mut self, inst: &Inst, layout: &Layout, offset: i32) -> Result<()> {
        let to = T::address(self, inst.arg(0), offset);
        let has_references = !layout.gc_slots.is_empty();
        let (body, mut chunks) = split_edges(layout);
        let widest = T::widest_move(self.target, layout.size);
        if !self.is_unrolled(layout.size, MOST_ZERO_MOVES) {
            self.check_if(inst.flags, Flags::MAY_FAULT, to);
            let destination = self.pointer(to.at(body.start));
            if !has_references {
                let size = self.int(Type::I64, layout.size.into());
                return self.call_helper(Helper::MEMZERO, &[destination, size]);
            }
            T::copy_words(self, destination, None, body.len() as u32 / WORD);
        } else if has_references && !layout.byref_like && self.may_be_in_heap(inst) {
            chunks = self.cover_gaps(layout);
            chunks.extend(layout.gc_slots.iter().map(|slot| (slot.0, Type::I64)));
        } else {
            chunks = Self::cover_all(layout, widest);
        }
        let zeros = [self.zero(), self.int(widest, 0)];
        for (offset, ty) in chunks {
            T::store(self, ty, zeros[usize::from(ty.is_vector())], to.at(offset));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn part_of_a_struct_is_split_at_the_words_of_its_references() {
        let part = Layout { gc_slots: vec![(12, Type::Ref), (28, Type::Ref)], ..Layout::opaque(54) };
        assert_eq!(split_edges(&part), (4..52, Chunks::from_slice(&[(0, Type::I32), (52, Type::U16)])));
        assert_eq!(split_edges(&Layout::opaque(54)), (0..54, Chunks::new()));
    }

    #[test]
    fn chunks_cover_exactly_the_range() {
        for size in 1..200 {
            let mut chunks = Chunks::new();
            cover(&mut chunks, 8, 8 + size, Type::V256);
            let covered = |byte| chunks.iter().any(|&(offset, ty)| (offset..offset + ty.size()).contains(&byte));
            assert!((0..256).all(|byte| covered(byte) == (8..8 + size).contains(&byte)), "{size}: {chunks:?}");
            assert!(chunks.len() as u32 <= size / 32 + 2);
        }
    }
}
