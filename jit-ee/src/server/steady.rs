//! The answers that stay the same all through a compile, which are nearly all that a replayed JIT asks for.
//!
//! A JIT leaves little of ours in the processor's caches between two questions, so a lookup touches one slot and
//! nothing else. A question is known by its [hash](super::Key::hash).

use std::ops::Range;

/// An honest table never has a run of occupied slots this long; one crafted to be slow is refused.
const MAX_PROBES: usize = 256;

/// Where the answer to a question lies among some bytes.
#[derive(Clone, Copy, Default)]
pub struct Place {
    key_hash: u64,
    start: u32,
    /// Zero in a vacant slot.
    end: u32,
}

impl Place {
    /// `key_hash` is the question's [`Key::hash`](super::Key::hash).
    #[inline]
    pub fn new(key_hash: u64, Range { start, end }: Range<u32>) -> Self {
        Self { key_hash, start, end }
    }
}

/// A hash table with open addressing.
#[derive(Default)]
pub struct SteadyAnswers<'a> {
    bytes: &'a [u8],
    /// The length is zero or a power of two, and at least half are vacant.
    slots: Vec<Place>,
}

impl<'a> SteadyAnswers<'a> {
    /// The table of these places in `bytes`, of which there are no more than `most`.
    pub fn new(bytes: &'a [u8], most: usize, places: impl Iterator<Item = Place>) -> Option<Self> {
        let mut slots = vec![Place::default(); (2 * most + 1).next_power_of_two()];
        let mask = slots.len() - 1;
        let mut fetched = 0;
        for place in places {
            // Fetched now, many answers come from memory at once, and not each while the JIT waits for it.
            fetched |= bytes.get(place.start as usize).unwrap_or(&0);
            let mut probes = (0..MAX_PROBES).map(|step| (place.key_hash as usize).wrapping_add(step) & mask);
            let vacant = probes.find(|slot| slots[*slot].end == 0)?;
            slots[vacant] = place;
        }
        std::hint::black_box(fetched);
        Some(Self { bytes, slots })
    }

    #[inline(always)]
    pub fn get(&self, key_hash: u64) -> Option<&'a [u8]> {
        let mask = self.slots.len().wrapping_sub(1);
        for step in 0..MAX_PROBES {
            let place = self.slots.get((key_hash as usize).wrapping_add(step) & mask).filter(|place| place.end != 0)?;
            if place.key_hash == key_hash {
                return self.bytes.get(place.start as usize..place.end as usize);
            }
        }
        None
    }
}
