//! A dense set of typed indices.

use std::marker::PhantomData;

use crate::ir::Index;

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone, PartialEq, Eq)]
pub struct BitSet<I> {
    words: Vec<u64>,
    key: PhantomData<I>,
}

/// The numbers of the bits that are set, ascending.
#[inline]
pub fn members(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(lowest)
    })
}

impl<I: Index> BitSet<I> {
    /// An empty set that can hold the indices below `capacity`.
    #[inline]
    pub fn new(capacity: usize) -> Self {
        Self { words: vec![0; capacity.div_ceil(WORD_BITS)], key: PhantomData }
    }

    /// Whether the item is in the set. An index beyond the capacity is not.
    #[inline]
    pub fn contains(&self, item: I) -> bool {
        self.words.get(item.index() / WORD_BITS).is_some_and(|word| word >> (item.index() % WORD_BITS) & 1 != 0)
    }

    /// Visits the items in ascending order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(I)) {
        for (index, &word) in self.words.iter().enumerate() {
            members(word).for_each(|bit| visit(I::new(index * WORD_BITS + bit)));
        }
    }

    /// Adds an item, and returns whether it was not in the set before.
    #[inline]
    pub fn insert(&mut self, item: I) -> bool {
        let word = &mut self.words[item.index() / WORD_BITS];
        let bit = 1 << (item.index() % WORD_BITS);
        let new = *word & bit == 0;
        *word |= bit;
        new
    }
}
