//! Reading the frames that hold answers. They are in bincode like the rest, but are taken apart a number at a time, so
//! that their lists of bytes can stay where they are and their lists of numbers are checked as they are read.

use std::ops::Range;

/// The first bytes of a number that does not fit in one.
const TWO_BYTES_FOLLOW: u8 = 251;
const FOUR_BYTES_FOLLOW: u8 = 252;

/// Each method gives nothing if the frame is damaged.
pub(crate) struct Cursor<'a> {
    frame: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(frame: &'a [u8]) -> Self {
        Self { frame, position: 0 }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.frame.get(self.position..)?.first_chunk()?;
        self.position += N;
        Some(bytes)
    }

    /// bincode's own decoder takes a call for each number.
    #[inline]
    pub(crate) fn unsigned(&mut self) -> Option<u32> {
        match self.take()? {
            [small @ ..TWO_BYTES_FOLLOW] => Some(small.into()),
            [TWO_BYTES_FOLLOW] => Some(u16::from_le_bytes(self.take()?).into()),
            [FOUR_BYTES_FOLLOW] => self.take().map(u32::from_le_bytes),
            _ => None,
        }
    }

    /// The lowest bit is the sign.
    #[inline]
    pub(crate) fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn count(&mut self) -> Option<usize> {
        Some(self.unsigned()? as usize).filter(|count| *count <= self.frame.len() - self.position)
    }

    /// Where a list of bytes lies in the frame.
    pub(crate) fn bytes(&mut self) -> Option<Range<usize>> {
        let count = self.count()?;
        self.position += count;
        Some(self.position - count..self.position)
    }

    /// A list of what `item` reads, unless that would take more memory than a frame may.
    #[inline]
    pub(crate) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = self.count().filter(|count| count * size_of::<T>() <= super::frames::MAX_FRAME_SIZE)?;
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(item(self)?);
        }
        Some(items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::frames::ENCODING;

    #[test]
    fn what_bincode_writes_is_read_back() {
        let unsigned = vec![0, 250, 251, 0xFFFF, 0x1_0000, u32::MAX];
        let signed = vec![0, -1, 125, -126, 40_000, i32::MIN, i32::MAX];
        let frame = bincode::encode_to_vec((&unsigned, &signed, &b"abc"[..]), ENCODING).unwrap();
        let read = |frame| {
            let mut cursor = Cursor::new(frame);
            Some((cursor.list(Cursor::unsigned)?, cursor.list(Cursor::signed)?, &frame[cursor.bytes()?]))
        };
        assert_eq!(read(&frame), Some((unsigned, signed, &b"abc"[..])));
        assert!((0..frame.len()).all(|length| read(&frame[..length]).is_none()));
    }
}
