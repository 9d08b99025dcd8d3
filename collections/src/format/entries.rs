//! Questions with their answers, packed end to end, and a hash table over them.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

#[inline]
pub(crate) fn hash_of(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[derive(Default)]
pub(crate) struct Entries {
    bytes: Vec<u8>,
    /// Where each entry's key starts, where its answer starts, and where that ends.
    bounds: Vec<[u32; 3]>,
}

impl Entries {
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

impl<C> Decode<C> for Entries {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let (lengths, bytes): (Vec<(u32, u32)>, Vec<u8>) = Decode::decode(decoder)?;
        let mut end = 0u32;
        let bounds = lengths.into_iter().map(|(key, answer)| {
            let (start, middle) = (end, end.saturating_add(key));
            end = middle.saturating_add(answer);
            [start, middle, end]
        });
        let bounds = bounds.collect();
        if end as usize == bytes.len() { Ok(Self { bytes, bounds }) } else { Err(DecodeError::Other("wrong lengths")) }
    }
}

bincode::impl_borrow_decode!(Entries);

/// Finds some of an [`Entries`] by key, by open addressing.
pub(crate) struct Table {
    /// An entry's number, or `VACANT`. The length is a power of two, and at least half are vacant.
    slots: Vec<u32>,
}

const VACANT: u32 = u32::MAX;
/// An honest table never has a run of occupied slots this long; one crafted to be slow is refused.
const MAX_PROBES: usize = 256;

impl Table {
    /// The table of these entries and the hashes of their keys.
    pub(crate) fn new(members: impl ExactSizeIterator<Item = (u32, u64)>) -> Option<Self> {
        let mut table = Self { slots: vec![VACANT; (2 * members.len() + 1).next_power_of_two()] };
        for (entry, hash) in members {
            let slot = table.probes(hash).find(|slot| table.slots[*slot] == VACANT)?;
            table.slots[slot] = entry;
        }
        Some(table)
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// The slot and the entry of `key`.
    #[inline]
    pub(crate) fn find(&self, entries: &Entries, key: &[u8], hash: u64) -> Option<(usize, u32)> {
        let occupied = self.probes(hash).map(|slot| (slot, self.slots[slot]));
        occupied.take_while(|(_, entry)| *entry != VACANT).find(|(_, entry)| entries.key(*entry) == key)
    }

    #[inline]
    fn probes(&self, hash: u64) -> impl Iterator<Item = usize> + use<> {
        let mask = self.slots.len() - 1;
        (0..MAX_PROBES).map(move |step| (hash as usize).wrapping_add(step) & mask)
    }
}
