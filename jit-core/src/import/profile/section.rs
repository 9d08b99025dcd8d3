//! The entries of a profile that describe one method.
//!
//! The runtime keeps counters only for the method being compiled. Tier-0 code that is optimised has inlinees, which are
//! then never called and get no profile of their own, so their entries are *guests* in their host's profile. They have
//! offsets beyond any IL, and their edges have the kind of block counts, for which two reasons RyuJIT ignores them.

use std::hash::BuildHasher;

use jit_ee::{MethodHandle, PgoKind, PgoSchema};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

/// The samples that the runtime's routines keep for one site.
pub const HISTOGRAM_SAMPLES: i32 = 32;
/// Handles up to this stand for what the runtime will not name, such as a collectible class.
const LAST_UNKNOWN_HANDLE: u64 = 33;

/// What is added to a method's IL offsets in a profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(i32);

impl Key {
    pub const OWN: Self = Self(0);
    const FIRST_GUEST: i32 = 1 << 30;
    pub const GUEST_IL_BYTES: usize = 1 << 10;

    /// Two guests may collide, which only makes for a wrong profile.
    pub fn of_guest(method: MethodHandle) -> Self {
        let hash = FxBuildHasher.hash_one(method.0) as i32;
        Self(Self::FIRST_GUEST | hash & (Self::FIRST_GUEST - Self::GUEST_IL_BYTES as i32))
    }

    pub fn is_of_guest(entry: &PgoSchema) -> bool {
        entry.il_offset >= Self::FIRST_GUEST
    }

    pub fn at(self, offset: u32) -> i32 {
        self.0 + offset as i32
    }

    pub fn edge_kind(self) -> PgoKind {
        if self == Self::OWN { PgoKind::EDGE_COUNT32 } else { PgoKind::BLOCK_COUNT32 }
    }

    pub fn covers(self, entry: &PgoSchema) -> bool {
        match self {
            Self::OWN => !Self::is_of_guest(entry),
            Self(start) => (entry.il_offset.wrapping_sub(start) as u32 as usize) < Self::GUEST_IL_BYTES,
        }
    }
}

/// A class or a method that a site has seen, with its share of the samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    pub handle: u64,
    pub share: f32,
}

pub type Guesses = SmallVec<[Guess; 4]>;

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub schema: &'a [PgoSchema],
    pub data: &'a [u8],
    pub key: Key,
}

impl<'a> Section<'a> {
    fn bytes(&self, entry: &PgoSchema) -> &'a [u8] {
        self.data.get(entry.offset as usize..entry.end()).unwrap_or_default()
    }

    /// The first item of an entry. Counts are capped so that sums of them cannot overflow.
    fn count(&self, entry: &PgoSchema) -> u64 {
        let bytes = self.bytes(entry);
        match entry.kind.item_size() {
            4 => bytes.first_chunk().map_or(0, |&word| u32::from_le_bytes(word).into()),
            _ => bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word).min(1 << 40)),
        }
    }

    pub fn has_run(&self) -> bool {
        self.schema.iter().any(|entry| self.key.covers(entry) && self.count(entry) > 0)
    }

    /// The IL offsets of each counted edge's source and target, and its count.
    pub fn edge_counts(&self) -> impl Iterator<Item = (i32, i32, u64)> {
        let is_edge = |entry: &&PgoSchema| {
            (entry.kind == self.key.edge_kind() || entry.kind == PgoKind::EDGE_COUNT64) && self.key.covers(entry)
        };
        self.schema.iter().filter(is_edge).map(|entry| (entry.il_offset - self.key.0, entry.other, self.count(entry)))
    }

    /// What the instruction at `offset` has seen, the most frequent first.
    pub fn guesses(&self, offset: u32, kind: PgoKind) -> Guesses {
        let il_offset = self.key.at(offset);
        let mut guesses = Guesses::new();
        let Some(table) = self.schema.iter().find(|entry| entry.il_offset == il_offset && entry.kind == kind) else {
            return guesses;
        };
        let mut samples = 0.0;
        for handle in self.bytes(table).as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)) {
            samples += f32::from(handle != 0);
            match guesses.iter_mut().find(|guess| guess.handle == handle) {
                Some(guess) => guess.share += 1.0,
                None if handle > LAST_UNKNOWN_HANDLE => guesses.push(Guess { handle, share: 1.0 }),
                None => {}
            }
        }
        guesses.iter_mut().for_each(|guess| guess.share /= samples);
        guesses.sort_by(|a, b| b.share.total_cmp(&a.share));
        guesses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_handles_take_a_share_but_are_no_guess() {
        let key = Key::of_guest(MethodHandle(0x7000));
        let table = PgoSchema { offset: 0, kind: PgoKind::HISTOGRAM_TYPES, il_offset: key.at(6), count: 5, other: 0 };
        let data: Vec<_> = [0x100u64, 1, 0x200, 0x200, 0].into_iter().flat_map(u64::to_le_bytes).collect();
        let guest = Section { schema: &[table], data: &data, key };
        let expected = [Guess { handle: 0x200, share: 0.5 }, Guess { handle: 0x100, share: 0.25 }];
        assert_eq!(guest.guesses(6, PgoKind::HISTOGRAM_TYPES)[..], expected);
        assert!(Section { key: Key::OWN, ..guest }.guesses(6, PgoKind::HISTOGRAM_TYPES).is_empty());
    }
}
