//! The collector's table for a method, in version 4 of CoreCLR's format.

mod bits;
mod chunks;

use super::tracker::{Snapshot, Tracker};
use crate::backend::frame::{Frame, GcSlot};
use crate::backend::registers::{GcRegs, each_bit};
use crate::ir::{ContextKind, Function};
use bits::Bits;
use chunks::Chunks;

/// What differs between architectures.
pub struct GcFormat {
    /// Code offsets are stored shifted right by this.
    pub code_shift: u32,
    /// The bits in each group of the variable-length safepoint count.
    pub safepoint_count_base: u32,
    /// The same for the number of the frame register.
    pub frame_register_base: u32,
    /// The same for the count of registers in the slot table.
    pub register_count_base: u32,
    pub extra_flag: ExtraFlag,
}

/// What the one header flag that differs between architectures says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExtraFlag {
    /// While a funclet runs, only it reports the frame. The runtime assumes this where there is no such flag.
    ReportOnlyLeaf,
    /// The runtime must not hijack the return address, which a tail call moves from the frame to a register.
    HasTailCalls,
}

/// The bits in each group of the other variable-length numbers.
mod base {
    pub const CODE_LENGTH: u32 = 8;
    pub const PROLOG_SIZE: u32 = 5;
    pub const EPILOG_SIZE: u32 = 3;
    pub const STACK_OFFSET: u32 = 6;
    pub const STACK_OFFSET_DELTA: u32 = 4;
    pub const OUTGOING_AREA: u32 = 3;
    pub const RANGE_COUNT: u32 = 1;
    pub const RANGE: u32 = 6;
    pub const STACK_SLOT_COUNT: u32 = 2;
    pub const UNTRACKED_COUNT: u32 = 1;
    pub const REGISTER: u32 = 3;
    pub const REGISTER_DELTA: u32 = 2;
    pub const POINTER_WIDTH: u32 = 3;
}

mod flag {
    pub const COOKIE: u64 = 0x4;
    pub const CONTEXT_IS_CLASS: u64 = 0x10;
    pub const CONTEXT_IS_METHOD: u64 = 0x20;
    pub const CONTEXT_IS_THIS: u64 = 0x30;
    pub const FRAME_REGISTER: u64 = 0x40;
    pub const EXTRA: u64 = 0x80;
    pub const REVERSE_PINVOKE: u64 = 0x200;
    pub const BITS: u32 = 10;
}

const STACK_POINTER_BASE: u64 = 1;
const FRAME_REGISTER_BASE: u64 = 2;

/// Encodes the GC info of a method whose code offsets are final.
pub struct Encoder<'a> {
    pub format: &'a GcFormat,
    pub function: &'a Function,
    pub frame: &'a Frame,
    pub tracker: &'a Tracker,
    pub code_size: u32,
    pub prolog_size: u32,
}

/// The registers in the slot table: those that ever hold a byref, then those that ever hold a reference.
struct RegisterSlots {
    all: GcRegs,
    count: u32,
    /// For each bit of [`GcRegs`], its index in the table.
    indices: [u8; 64],
}

impl RegisterSlots {
    #[inline]
    fn new(snapshots: &[Snapshot]) -> Self {
        let all = GcRegs(snapshots.iter().fold(0, |all, snapshot| all | snapshot.live.regs.0));
        let mut slots = Self { all, count: 0, indices: [0; _] };
        for bit in each_bit(all.0) {
            slots.indices[bit as usize] = slots.count as u8;
            slots.count += 1;
        }
        slots
    }

    /// One bit for each entry of the table.
    #[inline(always)]
    fn pack(&self, regs: u64) -> u64 {
        each_bit(regs).fold(0, |packed, bit| packed | 1 << (self.indices[bit as usize] % 64))
    }
}

#[inline]
fn slots_in_word(count: usize, word: usize) -> u32 {
    (count - 64 * word).min(64) as u32
}

impl Encoder<'_> {
    #[inline(always)]
    pub fn encode(&self) -> Vec<u8> {
        let mut bits = Bits::with_capacity(32 + 8 * (self.tracker.snapshots.len() + self.frame.untracked.len()));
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
            let start = self.offset(start);
            let end = self.offset(end);
            bits.unsigned(start - std::mem::replace(&mut previous_end, end), base::RANGE);
            bits.unsigned(end - start - 1, base::RANGE);
        }
        let registers = RegisterSlots::new(snapshots);
        self.slot_table(&mut bits, &registers);
        if registers.count > 0 || !self.frame.tracked.is_empty() {
            if !safepoints.is_empty() {
                self.liveness_at_safepoints(&mut bits, &registers);
            } else if !ranges.is_empty() {
                return self.liveness_in_ranges(bits, &registers);
            }
        }
        bits.into_bytes()
    }

    /// Rounds up, since a range may end just after the start of an instruction.
    #[inline]
    fn offset(&self, offset: u32) -> u32 {
        (offset + (1 << self.format.code_shift) - 1) >> self.format.code_shift
    }

    /// A frame offset as the format has it: in words from the frame's base register.
    fn stack_offset(&self, offset: i32) -> i32 {
        (offset - self.frame.layout.frame_pointer.unwrap_or(0)) >> 3
    }

    /// Writes the header, and returns whether it is the fat kind and not the slim one.
    #[inline(always)]
    fn header(&self, bits: &mut Bits) -> bool {
        let function = self.function;
        let has_frame_register = self.frame.layout.frame_pointer.is_some();
        let mut flags = function.generic_context.map_or(0, |context| match context.kind {
            ContextKind::Class => flag::CONTEXT_IS_CLASS,
            ContextKind::Method => flag::CONTEXT_IS_METHOD,
            ContextKind::This => flag::CONTEXT_IS_THIS,
        });
        let extra = match self.format.extra_flag {
            ExtraFlag::ReportOnlyLeaf => function.has_handlers(),
            ExtraFlag::HasTailCalls => self.frame.needs.tail_calls,
        };
        flags |= if extra { flag::EXTRA } else { 0 };
        flags |= function.reverse_pinvoke_frame.map_or(0, |_| flag::REVERSE_PINVOKE);
        // The format has room for one cookie. The method's own code checks the other too.
        let cookie = function.cookies.locals().next();
        flags |= cookie.map_or(0, |_| flag::COOKIE);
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
        if cookie.is_some() || self.frame.context.is_some() {
            bits.unsigned(self.offset(self.prolog_size) - 1, base::PROLOG_SIZE);
        }
        if let Some(cookie) = cookie {
            // The runtime takes the cookie to be valid until the stack pointer has passed it, whatever this size is.
            bits.unsigned(0, base::EPILOG_SIZE);
            // Unlike the other slots, it is given from the caller's stack pointer.
            bits.signed((self.frame.locals[cookie] - self.frame.layout.incoming) >> 3, base::STACK_OFFSET);
        }
        if let Some((_, offset)) = self.frame.context {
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

    #[inline(always)]
    fn slot_table(&self, bits: &mut Bits, registers: &RegisterSlots) {
        let Frame { tracked, untracked, .. } = self.frame;
        if bits.flag(registers.count != 0) {
            bits.unsigned(registers.count, self.format.register_count_base);
        }
        if bits.flag(!tracked.is_empty() || !untracked.is_empty()) {
            bits.unsigned(tracked.len() as u32, base::STACK_SLOT_COUNT);
            bits.unsigned(untracked.len() as u32, base::UNTRACKED_COUNT);
        }
        let mut previous_plain = None;
        for bit in each_bit(registers.all.0) {
            let number = bit % 32;
            let interior = bit < 32;
            if let Some(previous) = previous_plain {
                bits.unsigned(number - previous - 1, base::REGISTER_DELTA);
            } else {
                bits.unsigned(number, base::REGISTER);
                bits.put(interior.into(), 2);
            }
            previous_plain = (!interior).then_some(number);
        }
        for slots in [tracked, untracked] {
            self.stack_slots(bits, slots);
        }
    }

    #[inline(always)]
    fn stack_slots(&self, bits: &mut Bits, slots: &[GcSlot]) {
        let mut previous_plain = None;
        for slot in slots {
            let offset = self.stack_offset(slot.offset);
            let flags = u64::from(slot.interior) | u64::from(slot.pinned) << 1;
            bits.put(
                if self.frame.layout.frame_pointer.is_some() { FRAME_REGISTER_BASE } else { STACK_POINTER_BASE },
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

    #[inline(always)]
    fn liveness_at_safepoints(&self, bits: &mut Bits, registers: &RegisterSlots) {
        // A plain vector for each safepoint.
        bits.flag(false);
        for snapshot in &self.tracker.snapshots {
            bits.put_wide(registers.pack(snapshot.live.regs.0), registers.count);
            if !self.frame.tracked.is_empty() {
                bits.put_wide(snapshot.live.slots, slots_in_word(self.frame.tracked.len(), 0));
                for (index, &word) in (1..).zip(self.tracker.further_slots(snapshot)) {
                    bits.put_wide(word, slots_in_word(self.frame.tracked.len(), index));
                }
            }
        }
    }

    /// Positions count the offsets in the ranges, joined end to end.
    #[inline(never)]
    fn liveness_in_ranges(&self, bits: Bits, registers: &RegisterSlots) -> Vec<u8> {
        let Tracker { snapshots, ranges, .. } = self.tracker;
        let total: u32 = ranges.iter().map(|&(start, end)| self.offset(end) - self.offset(start)).sum();
        let mut chunks = Chunks::new(registers, self.frame.tracked.len(), total);
        let mut rest = &snapshots[..];
        let mut length = 0;
        for &(start, end) in ranges {
            while let [_, later, ..] = rest
                && later.offset <= start
            {
                rest = &rest[1..];
            }
            let first = self.offset(start);
            while let [snapshot, later @ ..] = rest
                && snapshot.offset < end
            {
                let position = length + self.offset(snapshot.offset).saturating_sub(first);
                chunks.change(position, snapshot.live);
                if self.tracker.has_further_slots() {
                    chunks.change_further(position, self.tracker.further_slots(snapshot));
                }
                rest = later;
            }
            length += self.offset(end) - first;
        }
        chunks.finish(bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::emit::interruptibility::Interruptibility;
    use crate::backend::frame::FrameLayout;
    use crate::backend::registers::{Class, Reg, RegSet};
    use crate::ir::Type;

    /// The expected bytes are those of a method whose four references .NET 10.0.12 was seen to update.
    #[test]
    fn a_safepoint_is_encoded_as_the_runtime_reads_it() {
        let frame = Frame {
            is_empty: false,
            layout: FrameLayout {
                saved: RegSet::EMPTY,
                size: 32,
                frame_pointer: Some(48),
                incoming: 64,
                return_address: 56,
            },
            needs: Default::default(),
            locals: Default::default(),
            slots: Default::default(),
            zeroed: 0..0,
            context: None,
            tracked: vec![GcSlot::new(16, Type::ByRef), GcSlot::new(24, Type::Ref)],
            tracked_index: Default::default(),
            untracked: Vec::new(),
        };
        let mut tracker = Tracker::new(Interruptibility::Partial, frame.tracked.len(), 1);
        tracker.live.regs.set(Reg::new(Class::General, 3), Type::Ref);
        tracker.live.regs.set(Reg::new(Class::General, 12), Type::ByRef);
        (0..2).for_each(|index| tracker.set_live(Some(index)));
        tracker.returned(107);
        let function = &Function::new(0);
        let encoder = Encoder {
            format: &GcFormat {
                code_shift: 0,
                safepoint_count_base: 2,
                frame_register_base: 3,
                register_count_base: 2,
                extra_flag: ExtraFlag::ReportOnlyLeaf,
            },
            function,
            frame: &frame,
            tracker: &tracker,
            code_size: 148,
            prolog_size: 11,
        };
        assert_eq!(encoder.encode(), [0x52, 0xCA, 0x5A, 0x15, 0x1C, 0x0D, 0xF2, 0xB2, 0x87, 0x07]);
    }
}
