//! Branch relaxation: chooses the sizes of jumps and of other instructions that refer to labels, which are called
//! fixups.
//!
//! They are written at their smallest size. [`Assembler::relax`] then grows those that do not reach, and gives a map
//! from the offsets noted so far to the final ones.

use super::assembler::{Assembler, TABLE_ENTRY_BYTES, UNBOUND};
use crate::backend::code::Label;
use crate::backend::isa::Isa;

pub struct Fixup {
    pub at: u32,
    pub label: Label,
    pub kind: u32,
    /// The size as first written, and the size after relaxation.
    pub reserved: u8,
    pub size: u8,
    /// Where the label is, once the code is written.
    pub target: Binding,
}

impl Fixup {
    /// The distance to the label, given how far this fixup has moved and how far each of the others has.
    #[inline]
    fn distance(&self, shift: u32, shifts: &[u32]) -> i32 {
        (self.target.offset + shifts[self.target.fixups_before as usize]).wrapping_sub(self.at + shift) as i32
    }
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub offset: u32,
    pub fixups_before: u32,
}

impl Binding {
    pub const UNBOUND: Self = Self { offset: UNBOUND, fixups_before: UNBOUND };
}

/// Maps offsets before relaxation to offsets after it.
#[derive(Default)]
pub struct OffsetMap {
    /// For each fixup that grew, its offset and the total growth up to and including it.
    grown: Vec<(u32, u32)>,
}

impl OffsetMap {
    #[inline]
    pub fn apply(&self, offset: u32) -> u32 {
        let before = self.grown.partition_point(|&(at, _)| at < offset);
        offset + before.checked_sub(1).map_or(0, |last| self.grown[last].1)
    }

    /// Maps many offsets, which must be in ascending order.
    #[inline]
    pub fn apply_to_all<'o>(&self, offsets: impl Iterator<Item = &'o mut u32>) {
        if self.grown.is_empty() {
            return;
        }
        let mut rest = &self.grown[..];
        let mut growth = 0;
        offsets.for_each(|offset| {
            while let [(at, up_to_it), later @ ..] = rest
                && at < offset
            {
                growth = *up_to_it;
                rest = later;
            }
            *offset += growth;
        });
    }
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn relax<T: Isa>(&mut self) -> OffsetMap {
        if self.fixups.is_empty() {
            return OffsetMap::default();
        }
        let is_settled = self.write_unless_any_grows::<T>() && self.loops.is_empty();
        let map = if is_settled { OffsetMap::default() } else { self.grow::<T>() };
        for &(at, label) in &self.table_entries {
            let offset = map.apply(self.labels[label].offset);
            self.data[at..][..TABLE_ENTRY_BYTES].copy_from_slice(&offset.to_le_bytes());
        }
        map
    }

    /// Gives each fixup the size that it needs if no other grows. Returns whether all fitted, and so are written.
    #[inline(never)]
    fn write_unless_any_grows<T: Isa>(&mut self) -> bool {
        let mut all_fit = true;
        for fixup in &mut self.fixups {
            fixup.target = self.labels[fixup.label];
            assert!(fixup.target.offset != UNBOUND, "{:?} is never bound", fixup.label);
            let distance = fixup.target.offset.wrapping_sub(fixup.at) as i32;
            let size = T::fixup_size(fixup.kind, distance);
            if size > fixup.size {
                fixup.size = size;
                all_fit = false;
            } else if all_fit {
                let bytes = &mut self.bytes[fixup.at as usize..][..fixup.size.into()];
                T::write_fixup(fixup.kind, distance, bytes);
            }
        }
        all_fit
    }

    #[inline]
    fn add_up_growth(&self, shifts: &mut [u32]) {
        let mut growth = 0;
        for (fixup, shift) in self.fixups.iter().zip(&mut shifts[1..]) {
            growth += u32::from(fixup.size - fixup.reserved);
            *shift = growth;
        }
    }

    #[inline(never)]
    fn grow<T: Isa>(&mut self) -> OffsetMap {
        // The growth of all fixups before each one, and last the total.
        let mut shifts = vec![0; self.fixups.len() + 1];
        let mut grows = true;
        self.pad_loops_fully();
        while std::mem::take(&mut grows) {
            self.add_up_growth(&mut shifts);
            for (fixup, &shift) in self.fixups.iter_mut().zip(&shifts) {
                let size = T::fixup_size(fixup.kind, fixup.distance(shift, &shifts));
                if size > fixup.size {
                    fixup.size = size;
                    grows = true;
                }
            }
        }
        if !self.loops.is_empty() {
            self.trim_padding(&shifts);
            self.add_up_growth(&mut shifts);
        }
        let mut unmoved = self.bytes.len();
        let mut grown = Vec::with_capacity(self.fixups.len());
        self.bytes.resize(unmoved + shifts[self.fixups.len()] as usize, 0);
        for (fixup, &shift) in self.fixups.iter().zip(&shifts).rev() {
            if fixup.size > fixup.reserved {
                let after = fixup.at as usize + usize::from(fixup.reserved);
                let growth = shift + u32::from(fixup.size - fixup.reserved);
                self.bytes.copy_within(after..unmoved, after + growth as usize);
                unmoved = fixup.at as usize;
                grown.push((fixup.at, growth));
            }
        }
        for (fixup, &shift) in self.fixups.iter().zip(&shifts) {
            let bytes = &mut self.bytes[(fixup.at + shift) as usize..][..fixup.size.into()];
            T::write_fixup(fixup.kind, fixup.distance(shift, &shifts), bytes);
        }
        grown.reverse();
        OffsetMap { grown }
    }
}
