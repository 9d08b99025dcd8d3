//! A dense set of typed indices.

use std::marker::PhantomData;

use crate::ir::Index;

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone, PartialEq, Eq)]
pub struct BitSet<I> {
    words: Vec<u64>,
    key: PhantomData<I>,
}

impl<I: Index> BitSet<I> {
    /// An empty set that can hold the indices below `capacity`.
    pub fn new(capacity: usize) -> Self {
        Self { words: vec![0; capacity.div_ceil(WORD_BITS)], key: PhantomData }
    }

    /// False for an index beyond the capacity.
    #[inline]
    pub fn contains(&self, item: I) -> bool {
        self.words.get(item.index() / WORD_BITS).is_some_and(|word| word >> (item.index() % WORD_BITS) & 1 != 0)
    }

    /// Whether the item is new.
    #[inline]
    pub fn insert(&mut self, item: I) -> bool {
        let (word, bit) = (&mut self.words[item.index() / WORD_BITS], 1 << (item.index() % WORD_BITS));
        let new = *word & bit == 0;
        *word |= bit;
        new
    }
}
