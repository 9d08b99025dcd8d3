//! The layout of an object, as far as the method uses it. Every access is in sight, so the runtime need not be asked.

use crate::analysis::members;
use crate::ir::{Layout, Type};

/// The class comes first, and in an array then the length.
pub const HEADER_BYTES: i32 = 8;
const ARRAY_HEADER_BYTES: i32 = 16;
const LARGEST: u32 = u64::BITS * Type::POINTER_SIZE;

pub struct Shape {
    /// Where the fields or elements start.
    pub start: i32,
    size: u32,
    /// The size that no access may pass.
    limit: u32,
    /// One bit for each word.
    references: u64,
    numbers: u64,
}

/// The words that some bytes within [`LARGEST`] touch.
fn words(start: u32, size: u32) -> u64 {
    (start / Type::POINTER_SIZE..(start + size).div_ceil(Type::POINTER_SIZE)).fold(0, |bits, word| bits | 1 << word)
}

impl Shape {
    pub fn of_object() -> Self {
        Self { start: HEADER_BYTES, size: 2 * Type::POINTER_SIZE, limit: LARGEST, references: 0, numbers: 0 }
    }

    pub fn of_array(layout: &Layout) -> Option<Self> {
        let mut shape = Self { start: 0, ..Self::of_object() };
        shape.access(0, layout.size, &layout.gc_slots).then_some(Self {
            start: ARRAY_HEADER_BYTES,
            limit: layout.size,
            ..shape
        })
    }

    /// Notes an access, with the offsets of the pointers within it. Returns whether it agrees with the others.
    pub fn access(&mut self, offset: i32, size: u32, pointers: &[(u32, Type)]) -> bool {
        let start = offset as u32;
        let is_reference = |&(at, ty): &(u32, Type)| ty == Type::Ref && (start + at).is_multiple_of(Type::POINTER_SIZE);
        if offset < self.start || start.saturating_add(size) > self.limit || !pointers.iter().all(is_reference) {
            return false;
        }
        let references = pointers.iter().fold(0, |bits, &(at, ty)| bits | words(start + at, ty.size()));
        self.references |= references;
        self.numbers |= words(start, size) & !references;
        self.size = self.size.max(start + size);
        self.references & self.numbers == 0
    }

    /// It includes the header, which nothing touches, so that offsets stay as they are.
    pub fn layout(&self) -> Layout {
        let gc_slots = members(self.references).map(|word| (word as u32 * Type::POINTER_SIZE, Type::Ref)).collect();
        Layout { gc_slots, ..Layout::opaque(self.size.next_multiple_of(Type::POINTER_SIZE)) }
    }
}
