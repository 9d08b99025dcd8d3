//! Sets of a local's bytes, each in one word.
//!
//! A bit stands for one byte of a local of up to 64 bytes. In a larger one it stands for a cell of several, which counts
//! as read if any of its bytes is, and as overwritten only if all are.

use std::ops::Range;

use crate::ir::{Layout, Type};

pub type ByteSet = u64;

/// How one local is divided into cells.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    size: u32,
    shift: u32,
}

impl Grid {
    pub fn new(size: u32) -> Self {
        Self { size, shift: size.div_ceil(ByteSet::BITS).next_power_of_two().trailing_zeros() }
    }

    pub fn size(self) -> u32 {
        self.size
    }

    /// Whether each byte has a bit of its own.
    pub fn is_exact(self) -> bool {
        self.shift == 0
    }

    /// At most how many bytes a set holds.
    pub fn bytes_in(self, set: ByteSet) -> u32 {
        set.count_ones() << self.shift
    }

    /// The cells with a byte in `range`.
    #[inline]
    pub fn touching(self, range: Range<u32>) -> ByteSet {
        let end = range.end.min(self.size);
        if range.start >= end { 0 } else { cells(range.start >> self.shift, (end - 1) >> self.shift) }
    }

    /// The cells with all of their bytes in `range`.
    #[inline]
    pub fn within(self, range: Range<u32>) -> ByteSet {
        if self.is_exact() {
            return self.touching(range);
        }
        self.touching(0..self.size) & !self.touching(0..range.start) & !self.touching(range.end..self.size)
    }

    /// The cells that hold data, not padding, of a struct at `offset`.
    pub fn data(self, layout: &Layout, offset: u32) -> ByteSet {
        if layout.nodes.is_empty() || layout.indexable_fields {
            return self.touching(offset..offset + layout.size);
        }
        let solid = layout.nodes.iter().filter(|node| node.ty != Type::Void || node.significant_padding);
        solid.fold(0, |set, node| set | self.touching(offset + node.offset..offset + node.offset + node.size))
    }

    /// The maximal runs of the bytes of `set` that lie in `range`, ascending.
    pub fn runs(self, set: ByteSet, range: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let mut rest = set & self.touching(range.clone());
        std::iter::from_fn(move || {
            let first = (rest != 0).then(|| rest.trailing_zeros())?;
            let end = first + (rest >> first).trailing_ones();
            rest &= !cells(first, end - 1);
            Some((first << self.shift).max(range.start)..(end << self.shift).min(range.end).min(self.size))
        })
    }
}

/// About how many moves it takes to copy or zero this many bytes.
pub fn block_moves(size: u32) -> u32 {
    let wide = size / Type::V256.size();
    let rest = size % Type::V256.size();
    if wide > 0 { wide + u32::from(rest > 0) } else { rest.count_ones() }
}

#[inline]
fn cells(first: u32, last: u32) -> ByteSet {
    (ByteSet::MAX << first) & (ByteSet::MAX >> (ByteSet::BITS - 1 - last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_local_has_a_bit_for_each_byte() {
        let grid = Grid::new(64);
        assert_eq!(grid.touching(4..8), 0xf0);
        assert_eq!(grid.within(0..64), ByteSet::MAX);
        assert_eq!(grid.runs(0xff0f, 2..12).collect::<Vec<_>>(), [2..4, 8..12]);
    }

    #[test]
    fn a_cell_is_read_by_any_byte_and_overwritten_only_by_all() {
        let grid = Grid::new(250);
        assert_eq!(grid.touching(2..9), 0b111);
        assert_eq!(grid.within(2..9), 0b010);
        assert_eq!(grid.within(248..250), 1 << 62);
        assert_eq!(grid.runs(ByteSet::MAX, 3..256).next(), Some(3..250));
    }
}
