//! The sizes of jumps and other references to labels.
//!
//! They are written at their smallest size. [`Assembler::relax`] then grows those that do not reach, and gives a map
//! from the offsets noted so far to the final ones.

use super::assembler::{Assembler, TABLE_ENTRY_BYTES, UNBOUND};
use crate::backend::code::Label;
use crate::backend::isa::Isa;

pub struct Reference {
    pub at: u32,
    pub label: Label,
    pub kind: u32,
    /// As written, and after relaxation.
    pub reserved: u8,
    pub size: u8,
    /// Where the label is, once the code is written.
    pub target: Binding,
}

impl Reference {
    /// Given how far it has moved, and how far each reference has.
    #[inline]
    fn distance(&self, shift: u32, shifts: &[u32]) -> i32 {
        (self.target.offset + shifts[self.target.references_before as usize]).wrapping_sub(self.at + shift) as i32
    }
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub offset: u32,
    pub references_before: u32,
}

impl Binding {
    pub const UNBOUND: Self = Self { offset: UNBOUND, references_before: UNBOUND };
}

/// From offsets before relaxation to offsets after.
#[derive(Default)]
pub struct OffsetMap {
    /// For each reference that grew, its offset and the growth up to and with it.
    grown: Vec<(u32, u32)>,
}

impl OffsetMap {
    #[inline]
    pub fn apply(&self, offset: u32) -> u32 {
        let before = self.grown.partition_point(|&(at, _)| at < offset);
        offset + before.checked_sub(1).map_or(0, |last| self.grown[last].1)
    }

    /// The same for offsets in ascending order.
    #[inline]
    pub fn apply_to_all<'o>(&self, offsets: impl Iterator<Item = &'o mut u32>) {
        if self.grown.is_empty() {
            return;
        }
        let (mut rest, mut growth) = (&self.grown[..], 0);
        offsets.for_each(|offset| {
            while let [(at, up_to_it), later @ ..] = rest
                && at < offset
            {
                (growth, rest) = (*up_to_it, later);
            }
            *offset += growth;
        });
    }
}

impl Assembler<'_> {
    #[inline]
    pub(super) fn relax<T: Isa>(&mut self) -> OffsetMap {
        if self.references.is_empty() {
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

    /// Gives each reference the size that it needs if no other grows. Returns whether that is the end of it.
    #[inline(never)]
    fn write_unless_any_grows<T: Isa>(&mut self) -> bool {
        let mut all_fit = true;
        for reference in &mut self.references {
            reference.target = self.labels[reference.label];
            assert!(reference.target.offset != UNBOUND, "{:?} is never bound", reference.label);
            let distance = reference.target.offset.wrapping_sub(reference.at) as i32;
            let size = T::reference_size(reference.kind, distance);
            if size > reference.size {
                (reference.size, all_fit) = (size, false);
            } else if all_fit {
                let bytes = &mut self.bytes[reference.at as usize..][..reference.size.into()];
                T::write_reference(reference.kind, distance, bytes);
            }
        }
        all_fit
    }

    #[inline]
    fn add_up_growth(&self, shifts: &mut [u32]) {
        let mut growth = 0;
        for (reference, shift) in self.references.iter().zip(&mut shifts[1..]) {
            growth += u32::from(reference.size - reference.reserved);
            *shift = growth;
        }
    }

    #[inline(never)]
    fn grow<T: Isa>(&mut self) -> OffsetMap {
        // The growth of all references before each one, and in all.
        let (mut shifts, mut grows) = (vec![0; self.references.len() + 1], true);
        self.pad_loops_fully();
        while std::mem::take(&mut grows) {
            self.add_up_growth(&mut shifts);
            for (reference, &shift) in self.references.iter_mut().zip(&shifts) {
                let size = T::reference_size(reference.kind, reference.distance(shift, &shifts));
                if size > reference.size {
                    (reference.size, grows) = (size, true);
                }
            }
        }
        if !self.loops.is_empty() {
            self.trim_padding(&shifts);
            self.add_up_growth(&mut shifts);
        }
        let (mut unmoved, mut grown) = (self.bytes.len(), Vec::with_capacity(self.references.len()));
        self.bytes.resize(unmoved + shifts[self.references.len()] as usize, 0);
        for (reference, &shift) in self.references.iter().zip(&shifts).rev() {
            if reference.size > reference.reserved {
                let after = reference.at as usize + usize::from(reference.reserved);
                let growth = shift + u32::from(reference.size - reference.reserved);
                self.bytes.copy_within(after..unmoved, after + growth as usize);
                unmoved = reference.at as usize;
                grown.push((reference.at, growth));
            }
        }
        for (reference, &shift) in self.references.iter().zip(&shifts) {
            let bytes = &mut self.bytes[(reference.at + shift) as usize..][..reference.size.into()];
            T::write_reference(reference.kind, reference.distance(shift, &shifts), bytes);
        }
        grown.reverse();
        OffsetMap { grown }
    }
}
