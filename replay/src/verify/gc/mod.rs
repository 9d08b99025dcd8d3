//! A collector that moves every object whenever a call returns, and checks the write barriers.
//!
//! The heap area consists of spaces. A block has the same offset in each, and lives in one at a time; the others hold
//! poison there. The *canonical* address of a place is the one that it would have in the first space, which does not
//! depend on how often a side's code has been through a collection. [`Heap::bytes`] is a copy of all blocks with
//! canonical pointers. A write barrier updates that copy too, so a reference that is not in it was stored without one.
//!
//! Frames are scanned by their GC info alone. In the heap, whose layouts are only partly known, any aligned word that
//! points into a block is taken for a pointer.

mod info;

use jit_ee::Address;

pub use info::{GcFormat, Location, Slot, live_slots};

use super::recording::shapes::POINTER_SIZE;
use super::sandbox::{HEAP, Memory, SPACE_DISTANCE, SPACE_SIZE, SPACES, STALE, space, space_of};
use super::values::heap::{Heap, Residence};

/// The space of the blocks that never move. The others take turns in the rest.
const FIXED_SPACE: usize = 0;
/// How far beyond the last block a stray write is looked for, in a space that the blocks have left.
const MARGIN: usize = 1 << 10;

/// What a collection moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    Everything,
    /// Not the memory that spans and byrefs are given, as if that were on some caller's stack.
    Objects,
    Nothing,
}

/// The heap of one run.
pub struct Collector {
    pub heap: Heap,
    /// The space that each block lives in.
    spaces: Vec<usize>,
    collections: usize,
    poison: u8,
}

impl Collector {
    /// Puts `heap` into the heap area, all of which must hold `poison`.
    pub fn new(heap: Heap, poison: u8, memory: &mut Memory) -> Self {
        let mut collector = Self { heap, spaces: Vec::new(), collections: 0, poison };
        collector.publish_new(memory);
        collector
    }

    /// A block's bytes in the sandbox.
    fn place<'m>(&self, index: usize, memory: &'m mut Memory) -> &'m mut [u8] {
        &mut memory.area(space(self.spaces[index]))[self.heap.blocks[index].range()]
    }

    /// The canonical form of a word that the code holds. Anything but a pointer into a block stays as it is.
    #[inline]
    pub fn canonical(&self, word: u64) -> u64 {
        let Some(space) = space_of(word) else { return word };
        let canonical = word - space as u64 * SPACE_DISTANCE;
        match self.heap.find(canonical) {
            Some((index, _)) if self.spaces[index] != space => STALE,
            _ => canonical,
        }
    }

    /// The word that the code must hold for a canonical one.
    #[inline]
    pub fn current(&self, word: u64) -> u64 {
        self.heap.find(word).map_or(word, |(index, _)| word + self.spaces[index] as u64 * SPACE_DISTANCE)
    }

    /// Puts the blocks that have been added to the heap into the sandbox.
    pub fn publish_new(&mut self, memory: &mut Memory) {
        let first = self.spaces.len();
        let first_space = |residence| if residence == Residence::Movable { FIXED_SPACE + 1 } else { FIXED_SPACE };
        self.spaces.extend(self.heap.blocks[first..].iter().map(|block| first_space(block.residence)));
        (first..self.spaces.len()).for_each(|index| self.publish(index, memory));
    }

    /// Overwrites a block in the sandbox with our copy.
    pub fn publish(&self, index: usize, memory: &mut Memory) {
        let place = self.place(index, memory);
        place.copy_from_slice(&self.heap.bytes[self.heap.blocks[index].range()]);
        map_words(place, |word| self.current(word));
    }

    /// Notes that a write barrier has covered the words of `size` bytes at `address`.
    pub fn note_barrier(&mut self, address: Address, size: usize, memory: &Memory) {
        for address in (address..address + size as u64).step_by(POINTER_SIZE) {
            let offset = self.canonical(address).wrapping_sub(HEAP.start) as usize;
            let word = self.canonical(memory.word(address).unwrap_or_default());
            if let Some(copy) = self.heap.bytes.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) {
                *copy = word.to_le_bytes();
            }
        }
    }

    /// Brings our copy up to date. Gives the canonical address of a reference that was stored without a barrier.
    pub fn synchronize(&mut self, memory: &mut Memory) -> Option<Address> {
        let mut unnoticed = None;
        for index in 0..self.spaces.len() {
            let block = &self.heap.blocks[index];
            let needs_barriers = block.residence != Residence::Unmanaged;
            let place = self.place(index, memory);
            let offsets = block.range().step_by(POINTER_SIZE);
            let (words, _) = place.as_chunks();
            for (offset, word) in offsets.zip(words) {
                let word = self.canonical(u64::from_le_bytes(*word));
                if self.heap.bytes[offset..].first_chunk() != Some(&word.to_le_bytes()) {
                    self.heap.bytes[offset..offset + POINTER_SIZE].copy_from_slice(&word.to_le_bytes());
                    if needs_barriers && self.heap.is_object(word) {
                        unnoticed = Some(HEAP.start + offset as u64);
                    }
                }
            }
        }
        unnoticed
    }

    /// Moves each block that may move, but for those that the canonical addresses in `pinned` point into. Our copy
    /// must be up to date.
    pub fn relocate(&mut self, moves: Moves, pinned: &[Address], memory: &mut Memory) {
        let pinned: Vec<usize> = pinned.iter().filter_map(|&word| Some(self.heap.find(word)?.0)).collect();
        self.collections += 1;
        for index in 0..self.spaces.len() {
            let is_moved = moves == Moves::Everything || self.heap.blocks[index].content.class().is_some();
            if is_moved && self.spaces[index] != FIXED_SPACE && !pinned.contains(&index) {
                self.place(index, memory).fill(self.poison);
                self.spaces[index] = self.spaces[index] % (SPACES - 1) + 1;
            }
        }
        (0..self.spaces.len()).for_each(|index| self.publish(index, memory));
    }

    /// Leaves the heap full of poison, as the next run needs it. Gives whether the code wrote beside its blocks, or
    /// where they have been.
    pub fn finish(&self, memory: &mut Memory) -> bool {
        (0..self.spaces.len()).for_each(|index| self.place(index, memory).fill(self.poison));
        let poison = [self.poison; 4096];
        let is_written = |number| {
            let reach = if self.spaces.contains(&number) { SPACE_SIZE / 2 } else { 0 };
            let reach = reach.max(self.heap.bytes.len() + MARGIN).min(SPACE_SIZE);
            memory.area(space(number))[..reach].chunks(poison.len()).any(|piece| *piece != poison[..piece.len()])
        };
        let has_strayed = (0..SPACES.min(self.collections + 2)).any(is_written);
        if has_strayed {
            poison_heap(self.poison, memory);
        }
        has_strayed || self.heap.is_overrun()
    }
}

pub fn poison_heap(poison: u8, memory: &mut Memory) {
    (0..SPACES).for_each(|number| memory.area(space(number)).fill(poison));
}

/// Replaces each whole word of `bytes`.
pub fn map_words(bytes: &mut [u8], change: impl Fn(u64) -> u64) {
    for word in bytes.as_chunks_mut().0 {
        *word = change(u64::from_le_bytes(*word)).to_le_bytes();
    }
}
