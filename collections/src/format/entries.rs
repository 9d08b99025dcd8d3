//! Questions with their answers, packed end to end.

use bincode::Encode;
use bincode::enc::Encoder;
use bincode::error::EncodeError;
use jit_ee::server::{Key, Place};

use super::cursor::Cursor;

/// The hash by which a pool's index knows a question.
#[inline]
pub(crate) fn hash_of(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// Where an entry's key starts, where its answer starts, and where that ends.
type Bounds = [u32; 3];

#[derive(Default)]
pub(crate) struct Entries {
    /// Of entries that were read, their whole frame.
    bytes: Vec<u8>,
    bounds: Vec<Bounds>,
}

impl Entries {
    /// The entries at the start of `frame`, and what `rest` reads after them, given their number.
    pub(crate) fn read<T>(frame: Vec<u8>, rest: impl FnOnce(&mut Cursor, usize) -> Option<T>) -> Option<(Self, T)> {
        let mut cursor = Cursor::new(&frame);
        let mut end = 0u32;
        let mut bounds = cursor.list(|cursor| {
            let start = end;
            let middle = start.checked_add(cursor.unsigned()?)?;
            end = middle.checked_add(cursor.unsigned()?)?;
            Some([start, middle, end])
        })?;
        let place = cursor.bytes().filter(|place| place.len() == end as usize)?;
        bounds.as_flattened_mut().iter_mut().for_each(|bound| *bound += place.start as u32);
        let rest = rest(&mut cursor, bounds.len())?;
        Some((Self { bytes: frame, bounds }, rest))
    }

    /// The frame that these were read from.
    pub(crate) fn frame(&self) -> &[u8] {
        &self.bytes
    }

    /// Where in that frame each entry's answer is.
    pub(crate) fn places(&self) -> Vec<Place> {
        let place = |&[start, middle, end]: &Bounds| {
            Place::new(Key::hash_of(&self.bytes[start as usize..middle as usize]), middle..end)
        };
        self.bounds.iter().map(place).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len()
    }

    pub(crate) fn byte_size(&self) -> usize {
        self.bytes.len()
    }

    pub(crate) fn push(&mut self, key: &[u8], answer: &[u8]) -> u32 {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(answer);
        self.bounds.push([start, start + key.len(), self.bytes.len()].map(|bound| bound as u32));
        self.bounds.len() as u32 - 1
    }

    #[inline]
    pub(crate) fn key(&self, entry: u32) -> &[u8] {
        let [start, end, _] = self.bounds[entry as usize];
        &self.bytes[start as usize..end as usize]
    }

    #[inline]
    pub(crate) fn answer(&self, entry: u32) -> &[u8] {
        let [_, start, end] = self.bounds[entry as usize];
        &self.bytes[start as usize..end as usize]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        (0..self.len() as u32).map(|entry| (self.key(entry), self.answer(entry)))
    }
}

impl Encode for Entries {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        let lengths: Vec<_> = self.bounds.iter().map(|[start, middle, end]| (middle - start, end - middle)).collect();
        (lengths, &self.bytes).encode(encoder)
    }
}
