//! Liveness within interruptible ranges, which the format describes in chunks of 64 positions.

use super::bits::Bits;
use super::{RegisterSlots, base, slots_in_word};
use crate::backend::emit::tracker::Live;
use crate::backend::registers::each_bit;

const CHUNK_OFFSET_BITS: u32 = 6;

/// The liveness of the registers, or of up to 64 stack slots.
struct SlotLiveness {
    live: u64,
    /// The slots that are live anywhere in the current chunk.
    listed: u64,
    /// For each slot, the offsets in the current chunk at which its liveness changes.
    changes: [u64; 64],
}

impl SlotLiveness {
    const DEAD: Self = Self { live: 0, listed: 0, changes: [0; _] };

    #[inline(always)]
    fn change(&mut self, position: u32, live: u64) {
        let offset = 1 << (position % (1 << CHUNK_OFFSET_BITS));
        each_bit(std::mem::replace(&mut self.live, live) ^ live).for_each(|lane| self.changes[lane as usize] ^= offset);
        self.listed |= live;
    }

    /// Writes whether each listed slot is live at the end of the chunk.
    #[inline(always)]
    fn write_final_states(&self, bits: &mut Bits) {
        let mut states = 0;
        let mut count = 0;
        for lane in each_bit(self.listed) {
            states |= (self.live >> lane & 1) << count;
            count += 1;
        }
        bits.put_wide(states, count);
    }

    /// Writes the transitions and starts the next chunk. The decoder infers a transition at offset zero.
    #[inline(always)]
    fn write_changes(&mut self, bits: &mut Bits) {
        for lane in each_bit(std::mem::replace(&mut self.listed, self.live)) {
            for offset in each_bit(std::mem::take(&mut self.changes[lane as usize]) & !1) {
                bits.put(u64::from(offset) << 1 | 1, CHUNK_OFFSET_BITS + 1);
            }
            bits.flag(false);
        }
    }
}

/// Describes each stretch of 64 positions in which something changes.
pub struct Chunks<'a> {
    table: &'a RegisterSlots,
    slot_count: usize,
    registers: SlotLiveness,
    slots: Vec<SlotLiveness>,
    /// The number of the open chunk, or `u32::MAX`.
    current: u32,
    bodies: Bits,
    /// For each chunk, one more than where its body starts, or zero.
    pointers: Vec<u32>,
    largest_pointer: u32,
}

impl<'a> Chunks<'a> {
    #[inline(always)]
    pub(super) fn new(table: &'a RegisterSlots, slot_count: usize, positions: u32) -> Self {
        Self {
            table,
            slot_count,
            registers: SlotLiveness::DEAD,
            slots: (0..slot_count.div_ceil(64)).map(|_| SlotLiveness::DEAD).collect(),
            current: u32::MAX,
            bodies: Bits::with_capacity(positions as usize + 16),
            pointers: vec![0; positions.div_ceil(1 << CHUNK_OFFSET_BITS) as usize],
            largest_pointer: 0,
        }
    }

    #[inline(always)]
    pub fn change(&mut self, position: u32, live: Live) {
        if self.current != position >> CHUNK_OFFSET_BITS {
            self.close();
            self.current = position >> CHUNK_OFFSET_BITS;
        }
        self.registers.change(position, live.regs.0);
        if let Some(lanes) = self.slots.first_mut() {
            lanes.change(position, live.slots);
        }
    }

    #[cold]
    pub fn change_further(&mut self, position: u32, words: &[u64]) {
        self.slots[1..].iter_mut().zip(words).for_each(|(lanes, &live)| lanes.change(position, live));
    }

    /// Appends the chunk pointers and bodies to the GC info.
    #[inline(always)]
    pub fn finish(&mut self, mut bits: Bits) -> Vec<u8> {
        self.close();
        let width = u32::BITS - self.largest_pointer.leading_zeros();
        bits.unsigned(width, base::POINTER_WIDTH);
        self.pointers.iter().for_each(|&pointer| bits.put(pointer.into(), width));
        let mut bytes = bits.into_bytes();
        bytes.extend_from_slice(self.bodies.finish());
        bytes
    }

    #[inline(never)]
    fn close(&mut self) {
        let Self { table, registers, slots, bodies, .. } = self;
        let is_empty = registers.listed == 0 && slots.iter().all(|lanes| lanes.listed == 0);
        let Some(pointer) = self.pointers.get_mut(self.current as usize).filter(|_| !is_empty) else { return };
        self.largest_pointer = bodies.len() + 1;
        *pointer = self.largest_pointer;
        // A plain vector.
        bodies.flag(false);
        bodies.put_wide(table.pack(registers.listed), table.count);
        for (index, lanes) in slots.iter().enumerate() {
            bodies.put_wide(lanes.listed, slots_in_word(self.slot_count, index));
        }
        registers.write_final_states(bodies);
        slots.iter().for_each(|lanes| lanes.write_final_states(bodies));
        registers.write_changes(bodies);
        slots.iter_mut().for_each(|lanes| lanes.write_changes(bodies));
    }
}
