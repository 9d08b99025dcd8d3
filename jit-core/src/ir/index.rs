//! Typed indices, and the dense tables that they index.

use std::marker::PhantomData;

pub trait Index: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares a `u32` index type that prints as its prefix and number.
macro_rules! define_index {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::ir::Index for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, concat!($prefix, "{}"), self.0)
            }
        }
    };
}
pub(crate) use define_index;

define_index!(
    /// An instruction, and its first result.
    Value, "v"
);
define_index!(Block, "b");
define_index!(Local, "l");
define_index!(Region, "r");
define_index!(LayoutId, "layout");
define_index!(CallId, "call");
define_index!(VectorId, "vector");

impl Value {
    /// Fills operand slots and side tables; never a real operand.
    pub const NONE: Self = Self(u32::MAX);

    /// Result number `index` of this instruction.
    pub fn result(self, index: usize) -> Self {
        Self(self.0 + index as u32)
    }
}

impl Block {
    pub const ENTRY: Self = Self(0);
}

impl Region {
    pub const BODY: Self = Self(0);
}

/// `Vec::retain` for `Copy` items, without its bookkeeping for drops and panics.
pub trait RetainCopied<T> {
    fn retain_copied(&mut self, keep: impl FnMut(T) -> bool);
}

impl<T: Copy> RetainCopied<T> for Vec<T> {
    #[inline(always)]
    fn retain_copied(&mut self, mut keep: impl FnMut(T) -> bool) {
        let items = self.as_mut_slice();
        let mut kept = 0;
        for index in 0..items.len() {
            let item = items[index];
            if keep(item) {
                items[kept] = item;
                kept += 1;
            }
        }
        self.truncate(kept);
    }
}

/// A vector that only its own kind of index can reach.
#[derive(Clone)]
pub struct Table<I, T> {
    items: Vec<T>,
    key: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, key: PhantomData }
    }
}

impl<I: Index, T> Table<I, T> {
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    #[inline]
    pub fn filled(item: T, len: usize) -> Self
    where
        T: Clone,
    {
        vec![item; len].into()
    }

    #[inline]
    pub fn push(&mut self, item: T) -> I {
        let key = self.next_key();
        self.items.push(item);
        key
    }

    /// Whether a push would have to make room.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.items.len() == self.items.capacity()
    }

    pub fn next_key(&self) -> I {
        I::new(self.items.len())
    }

    pub fn truncate(&mut self, len: usize) {
        self.items.truncate(len);
    }

    pub fn resize(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.items.resize(len, item);
    }

    /// Like [`Self::resize`] for a table that never shrinks, and quicker where few items are added at a time.
    #[inline(always)]
    pub fn grow_by_fours(&mut self, len: usize, item: T)
    where
        T: Copy,
    {
        while self.items.len() < len {
            self.items.extend_from_slice(&[item; 4]);
            if self.items.len() >= len {
                return self.items.truncate(len);
            }
        }
    }

    /// The keys that exist now. Borrows nothing, so the table may change meanwhile.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (I::new(index), item))
    }

    #[inline]
    pub fn get(&self, key: I) -> Option<&T> {
        self.items.get(key.index())
    }
}

impl<I, T> std::ops::Deref for Table<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<I, T> std::ops::DerefMut for Table<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<I: Index, T> std::ops::Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: I) -> &T {
        &self.items[key.index()]
    }
}

impl<I: Index, T> std::ops::IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, key: I) -> &mut T {
        &mut self.items[key.index()]
    }
}
