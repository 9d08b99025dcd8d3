//! A hash table that forgets its entries in the reverse order of their insertion.

use crate::ir::{Inst, Op, Value};

const END: u32 = u32::MAX;

struct Entry<T> {
    hash: u32,
    older: u32,
    item: T,
}

pub struct ScopedTable<T> {
    buckets: Vec<u32>,
    entries: Vec<Entry<T>>,
}

impl<T> ScopedTable<T> {
    pub fn new(expected: usize) -> Self {
        Self { buckets: vec![END; expected.next_power_of_two()], entries: Vec::with_capacity(2 * expected) }
    }

    #[inline]
    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    /// The newest item of this hash that matches.
    #[inline]
    pub fn find(&self, hash: u32, matches: impl Fn(&T) -> bool) -> Option<&T> {
        let mut next = self.buckets[self.bucket(hash)];
        while let Some(entry) = self.entries.get(next as usize) {
            if entry.hash == hash && matches(&entry.item) {
                return Some(&entry.item);
            }
            next = entry.older;
        }
        None
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, item: T) {
        let bucket = self.bucket(hash);
        let older = std::mem::replace(&mut self.buckets[bucket], self.entries.len() as u32);
        self.entries.push(Entry { hash, older, item });
    }

    pub fn mark(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn forget_since(&mut self, mark: usize) {
        for entry in self.entries[mark..].iter().rev() {
            let bucket = self.bucket(entry.hash);
            self.buckets[bucket] = entry.older;
        }
        self.entries.truncate(mark);
    }
}

/// Folds one more word into a hash.
#[inline]
pub fn mix(hash: u32, word: u32) -> u32 {
    /// 2^32 divided by the golden ratio.
    const MULTIPLIER: u32 = 0x9E37_79B9;
    (hash ^ word).wrapping_mul(MULTIPLIER).rotate_left(13)
}

/// Equal for values that [`crate::ir::Function::same_value`] takes as the same.
#[inline]
pub fn hash_of(value: Value, definition: &Inst) -> u32 {
    match definition.op {
        Op::Int(number) => number as u32,
        Op::Address(bits) | Op::Float(bits) => (bits ^ bits >> u32::BITS) as u32,
        Op::Vector(_) => 0,
        Op::LocalAddress { local, offset } => mix(local.0, offset as u32),
        _ => !value.0,
    }
}
