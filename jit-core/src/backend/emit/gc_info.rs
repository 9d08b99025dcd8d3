//! The collector's table for a method, in version 4 of CoreCLR's format.

use super::assembler::OffsetMap;
use super::tracker::{Snapshot, Tracker};
use crate::backend::frame::{Frame, GcSlot};
use crate::backend::registers::{GcRegs, each_bit};
use crate::ir::{ContextKind, Function};

/// What differs between architectures.
pub struct GcFormat {
    /// Code offsets are stored shifted right by this.
    pub code_shift: u32,
    /// The bits in each group of the variable-length safepoint count.
    pub safepoint_count_base: u32,
    /// The same for the number of the frame register, and for register numbers in the slot table.
    pub frame_register_base: u32,
    pub register_base: u32,
}

/// The bits in each group of the other variable-length numbers.
mod base {
    pub const CODE_LENGTH: u32 = 8;
    pub const PROLOG_SIZE: u32 = 5;
    pub const STACK_OFFSET: u32 = 6;
    pub const STACK_OFFSET_DELTA: u32 = 4;
    pub const OUTGOING_AREA: u32 = 3;
    pub const RANGE_COUNT: u32 = 1;
    pub const RANGE: u32 = 6;
    pub const SLOT_COUNT: u32 = 2;
    pub const UNTRACKED_COUNT: u32 = 1;
    pub const REGISTER_DELTA: u32 = 2;
    pub const POINTER_WIDTH: u32 = 3;
}

mod flag {
    pub const CONTEXT_IS_CLASS: u64 = 0x10;
    pub const CONTEXT_IS_METHOD: u64 = 0x20;
    pub const CONTEXT_IS_THIS: u64 = 0x30;
    pub const FRAME_REGISTER: u64 = 0x40;
    pub const REPORT_ONLY_LEAF: u64 = 0x80;
    pub const REVERSE_PINVOKE: u64 = 0x200;
    pub const BITS: u32 = 10;
}

const STACK_POINTER_BASE: u64 = 1;
const FRAME_REGISTER_BASE: u64 = 2;
const CHUNK_OFFSET_BITS: u32 = 6;

/// Fills each byte from its lowest bit.
#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    word: u64,
    filled: u32,
}

impl Bits {
    /// `value` must fit in `count` bits, at most 32.
    #[inline]
    fn put(&mut self, value: u64, count: u32) {
        self.word |= value << self.filled;
        self.filled += count;
        if self.filled >= 32 {
            self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
            (self.word, self.filled) = (self.word >> 32, self.filled - 32);
        }
    }

    #[inline]
    fn flag(&mut self, set: bool) -> bool {
        self.put(set.into(), 1);
        set
    }

    fn words(&mut self, words: &[u64], count: usize) {
        for start in (0..count).step_by(32) {
            self.put(words[start / 64] >> (start % 64) & u64::from(u32::MAX), (count - start).min(32) as u32);
        }
    }

    #[inline(always)]
    fn unsigned(&mut self, mut value: u32, base: u32) {
        while value >> base != 0 {
            self.put(u64::from(value & ((1 << base) - 1) | 1 << base), base + 1);
            value >>= base;
        }
        self.put(value.into(), base + 1);
    }

    fn signed(&mut self, mut value: i32, base: u32) {
        loop {
            let more = !matches!(value >> (base - 1), 0 | -1);
            self.put((value & ((1 << base) - 1) | i32::from(more) << base) as u64, base + 1);
            if !more {
                return;
            }
            value >>= base;
        }
    }

    fn len(&self) -> u32 {
        self.bytes.len() as u32 * 8 + self.filled
    }

    fn into_bytes(mut self) -> Vec<u8> {
        let length = self.len().div_ceil(8) as usize;
        self.bytes.extend_from_slice(&(self.word as u32).to_le_bytes());
        self.bytes.truncate(length);
        self.bytes
    }
}

pub struct Encoder<'a> {
    pub format: GcFormat,
    pub function: &'a Function,
    pub frame: &'a Frame,
    pub tracker: &'a Tracker,
    pub map: &'a OffsetMap,
    pub code_size: u32,
    pub prolog_size: u32,
}

/// The registers in the slot table: those that ever hold a byref, then those that ever hold a reference.
#[derive(Clone, Copy)]
struct RegisterSlots(u64);

impl RegisterSlots {
    #[inline]
    fn key(regs: GcRegs) -> u64 {
        u64::from(regs.byrefs) | u64::from(regs.refs) << 32
    }

    /// The table index of the register with this bit in a key.
    #[inline]
    fn index(self, bit: u32) -> u32 {
        (self.0 & ((1 << bit) - 1)).count_ones()
    }
}

impl Encoder<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let mut bits = Bits { bytes: Vec::with_capacity(64), ..Bits::default() };
        let Tracker { snapshots, ranges, interruptible, .. } = self.tracker;
        let safepoints = if *interruptible { &[][..] } else { snapshots };
        let fat = self.header(&mut bits);
        bits.unsigned(safepoints.len() as u32, self.format.safepoint_count_base);
        if fat {
            bits.unsigned(ranges.len() as u32, base::RANGE_COUNT);
        }
        let offset_bits = (self.code_size >> self.format.code_shift).next_power_of_two().ilog2();
        safepoints.iter().for_each(|safepoint| bits.put(self.offset(safepoint.offset).into(), offset_bits));
        let mut previous_end = 0;
        for &(start, end) in ranges {
            let (start, end) = (self.offset(start), self.offset(end));
            bits.unsigned(start - std::mem::replace(&mut previous_end, end), base::RANGE);
            bits.unsigned(end - start - 1, base::RANGE);
        }
        let registers =
            RegisterSlots(snapshots.iter().fold(0, |all, snapshot| all | RegisterSlots::key(snapshot.regs)));
        self.slot_table(&mut bits, registers);
        if registers.0 == 0 && self.frame.tracked.is_empty() {
            return bits.into_bytes();
        }
        if !safepoints.is_empty() {
            self.liveness_at_safepoints(&mut bits, registers);
        }
        if ranges.is_empty() { bits.into_bytes() } else { self.liveness_in_ranges(bits, registers) }
    }

    /// Rounds up, since a range may end just after the start of an instruction.
    #[inline]
    fn offset(&self, offset: u32) -> u32 {
        (self.map.apply(offset) + (1 << self.format.code_shift) - 1) >> self.format.code_shift
    }

    /// In words from the frame's base register.
    fn stack_offset(&self, offset: i32) -> i32 {
        (offset - self.frame.shape.frame_pointer.unwrap_or(0)) >> 3
    }

    /// Returns whether it is the fat kind.
    fn header(&self, bits: &mut Bits) -> bool {
        let (function, has_frame_register) = (self.function, self.frame.shape.frame_pointer.is_some());
        let mut flags = function.generic_context.map_or(0, |context| match context.kind {
            ContextKind::Class => flag::CONTEXT_IS_CLASS,
            ContextKind::Method => flag::CONTEXT_IS_METHOD,
            ContextKind::This => flag::CONTEXT_IS_THIS,
        });
        flags |= if function.has_handlers() { flag::REPORT_ONLY_LEAF } else { 0 };
        flags |= function.reverse_pinvoke_frame.map_or(0, |_| flag::REVERSE_PINVOKE);
        let fat = bits.flag(flags != 0 || !self.tracker.ranges.is_empty());
        if fat {
            bits.put(flags | if has_frame_register { flag::FRAME_REGISTER } else { 0 }, flag::BITS);
        } else {
            bits.flag(has_frame_register);
        }
        bits.unsigned(self.code_size >> self.format.code_shift, base::CODE_LENGTH);
        if !fat {
            return false;
        }
        if let Some((_, offset)) = self.frame.context {
            bits.unsigned(self.offset(self.prolog_size) - 1, base::PROLOG_SIZE);
            bits.signed(self.stack_offset(offset), base::STACK_OFFSET);
        }
        if has_frame_register {
            // Zero stands for the architecture's usual one.
            bits.unsigned(0, self.format.frame_register_base);
        }
        if let Some(record) = function.reverse_pinvoke_frame {
            bits.signed(self.stack_offset(self.frame.locals[record]), base::STACK_OFFSET);
        }
        bits.unsigned(self.frame.needs.outgoing_bytes / 8, base::OUTGOING_AREA);
        true
    }

    fn slot_table(&self, bits: &mut Bits, registers: RegisterSlots) {
        let Frame { tracked, untracked, .. } = self.frame;
        if bits.flag(registers.0 != 0) {
            bits.unsigned(registers.0.count_ones(), base::SLOT_COUNT);
        }
        if bits.flag(!tracked.is_empty() || !untracked.is_empty()) {
            bits.unsigned(tracked.len() as u32, base::SLOT_COUNT);
            bits.unsigned(untracked.len() as u32, base::UNTRACKED_COUNT);
        }
        let mut previous_plain = None;
        for bit in each_bit(registers.0) {
            let (number, interior) = (bit % 32, bit < 32);
            if let Some(previous) = previous_plain {
                bits.unsigned(number - previous - 1, base::REGISTER_DELTA);
            } else {
                bits.unsigned(number, self.format.register_base);
                bits.put(interior.into(), 2);
            }
            previous_plain = (!interior).then_some(number);
        }
        self.stack_slots(bits, tracked);
        self.stack_slots(bits, untracked);
    }

    fn stack_slots(&self, bits: &mut Bits, slots: &[GcSlot]) {
        let mut previous_plain = None;
        for slot in slots {
            let (offset, flags) =
                (self.stack_offset(slot.offset), u64::from(slot.interior) | u64::from(slot.pinned) << 1);
            bits.put(
                if self.frame.shape.frame_pointer.is_some() { FRAME_REGISTER_BASE } else { STACK_POINTER_BASE },
                2,
            );
            if let Some(previous) = previous_plain {
                bits.unsigned(offset.abs_diff(previous), base::STACK_OFFSET_DELTA);
            } else {
                bits.signed(offset, base::STACK_OFFSET);
                bits.put(flags, 2);
            }
            previous_plain = (flags == 0).then_some(offset);
        }
    }

    fn liveness_at_safepoints(&self, bits: &mut Bits, registers: RegisterSlots) {
        let count = registers.0.count_ones() as usize;
        // A plain vector for each safepoint.
        bits.flag(false);
        for snapshot in &self.tracker.snapshots {
            let live =
                each_bit(RegisterSlots::key(snapshot.regs)).fold(0, |live, bit| live | 1 << registers.index(bit));
            bits.words(&[live], count);
            bits.words(self.tracker.slots_of(snapshot), self.frame.tracked.len());
        }
    }

    /// Each change of a slot's liveness as `(position, slot)`, with the ranges joined end to end; and their total length.
    fn transitions(&self, registers: RegisterSlots) -> (Vec<(u32, u32)>, u32) {
        let (snapshots, first_slot) = (&self.tracker.snapshots, registers.0.count_ones());
        let (mut transitions, mut length, mut next) = (Vec::with_capacity(2 * snapshots.len()), 0, 0);
        let mut previous: Option<&Snapshot> = None;
        for &(start, end) in &self.tracker.ranges {
            let first = self.offset(start);
            while let Some(snapshot) = snapshots.get(next).filter(|snapshot| snapshot.offset < end) {
                next += 1;
                if snapshots.get(next).is_some_and(|later| later.offset <= start) {
                    continue;
                }
                let position = length + self.offset(snapshot.offset).saturating_sub(first);
                let changed =
                    RegisterSlots::key(snapshot.regs) ^ previous.map_or(0, |last| RegisterSlots::key(last.regs));
                transitions.extend(each_bit(changed).map(|bit| (position, registers.index(bit))));
                for (index, word) in self.tracker.slots_of(snapshot).iter().enumerate() {
                    let changed = word ^ previous.map_or(0, |last| self.tracker.slots_of(last)[index]);
                    transitions.extend(each_bit(changed).map(|bit| (position, first_slot + 64 * index as u32 + bit)));
                }
                previous = Some(snapshot);
            }
            length += self.offset(end) - first;
        }
        (transitions, length)
    }

    fn liveness_in_ranges(&self, mut bits: Bits, registers: RegisterSlots) -> Vec<u8> {
        let (mut transitions, length) = self.transitions(registers);
        let slot_count = registers.0.count_ones() as usize + self.frame.tracked.len();
        let mut chunks =
            Chunks { bodies: Bits::default(), slot_count, live: vec![0; slot_count.div_ceil(64)], listed: Vec::new() };
        // Zero means that a chunk changes nothing.
        let mut pointers = vec![0; length.div_ceil(1 << CHUNK_OFFSET_BITS) as usize];
        let mut largest = 0;
        for chunk in transitions.chunk_by_mut(|a, b| a.0 >> CHUNK_OFFSET_BITS == b.0 >> CHUNK_OFFSET_BITS) {
            largest = chunks.bodies.len() + 1;
            pointers[(chunk[0].0 >> CHUNK_OFFSET_BITS) as usize] = largest;
            chunks.add(chunk);
        }
        let width = u32::BITS - largest.leading_zeros();
        bits.unsigned(width, base::POINTER_WIDTH);
        pointers.iter().for_each(|&pointer| bits.put(pointer.into(), width));
        let mut bytes = bits.into_bytes();
        bytes.extend(chunks.bodies.into_bytes());
        bytes
    }
}

struct Chunks {
    bodies: Bits,
    slot_count: usize,
    live: Vec<u64>,
    /// The slots that are live anywhere in the current chunk.
    listed: Vec<u64>,
}

impl Chunks {
    fn add(&mut self, transitions: &mut [(u32, u32)]) {
        self.listed.clone_from(&self.live);
        for &(_, slot) in &*transitions {
            self.live[slot as usize / 64] ^= 1 << (slot % 64);
            self.listed[slot as usize / 64] |= 1 << (slot % 64);
        }
        transitions.sort_unstable_by_key(|&(position, slot)| u64::from(slot) << 32 | u64::from(position));
        // A plain vector.
        self.bodies.flag(false);
        self.bodies.words(&self.listed, self.slot_count);
        for (&listed, live) in self.listed.iter().zip(&self.live) {
            each_bit(listed).for_each(|bit| self.bodies.put(live >> bit & 1, 1));
        }
        let mut rest = transitions.iter().peekable();
        for slot in (0..).zip(&self.listed).flat_map(|(index, &word)| each_bit(word).map(move |bit| 64 * index + bit)) {
            while let Some(&(position, _)) = rest.next_if(|transition| transition.1 == slot) {
                let offset = position % (1 << CHUNK_OFFSET_BITS);
                if offset != 0 {
                    self.bodies.put(u64::from(offset) << 1 | 1, CHUNK_OFFSET_BITS + 1);
                }
            }
            self.bodies.flag(false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::frame::FrameShape;
    use crate::backend::isa::Isa;
    use crate::backend::registers::RegSet;
    use crate::backend::x64::X64;

    /// The expected bytes are those of a method whose four references .NET 10.0.12 was seen to update.
    #[test]
    fn a_safepoint_is_encoded_as_the_runtime_reads_it() {
        let slot = |offset, interior| GcSlot { offset, interior, pinned: false };
        let frame = Frame {
            shape: FrameShape { saved: RegSet::EMPTY, size: 32, frame_pointer: Some(48), incoming: 64 },
            needs: Default::default(),
            locals: Default::default(),
            slots: Default::default(),
            zeroed: 0..0,
            context: None,
            tracked: vec![slot(16, true), slot(24, false)],
            tracked_index: Default::default(),
            untracked: Vec::new(),
        };
        let mut tracker = Tracker::new(false, frame.tracked.len(), 1);
        tracker.regs = GcRegs { refs: 1 << 3, byrefs: 1 << 12 };
        (0..2).for_each(|index| tracker.set_slot(Some(index), true));
        tracker.returned(107);
        let (function, map) = (&Function::new(0), &OffsetMap::default());
        let encoder = Encoder {
            format: X64::GC_FORMAT,
            function,
            frame: &frame,
            tracker: &tracker,
            map,
            code_size: 148,
            prolog_size: 11,
        };
        assert_eq!(encoder.encode(), [0x52, 0xCA, 0x5A, 0x15, 0x1C, 0x0D, 0xF2, 0xB2, 0x87, 0x07]);
    }
}
