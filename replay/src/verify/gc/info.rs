//! Reads GC info, in version 4 of CoreCLR's format: which registers and stack slots hold references at an offset.
//!
//! This follows the runtime's decoder and shares nothing with jit-core's encoder. `verify` runs RyuJIT's code under
//! it too, which is the check that it reads the format as the runtime does.

/// What differs between architectures. A `base` is the number of value bits in each group of a variable-length number.
pub struct GcFormat {
    /// Code offsets are stored shifted right by this.
    pub code_shift: u32,
    /// The usual frame register, which is stored as zero.
    pub frame_register: usize,
    pub frame_register_base: u32,
    pub register_count_base: u32,
    pub safepoint_count_base: u32,
    pub edit_and_continue_fields: usize,
}

/// The bases that are the same for x64 and arm64.
mod base {
    pub const CODE_LENGTH: u32 = 8;
    pub const PROLOG_SIZE: u32 = 5;
    pub const EPILOG_SIZE: u32 = 3;
    pub const EDIT_AND_CONTINUE: u32 = 4;
    pub const OUTGOING_AREA: u32 = 3;
    pub const RANGE_COUNT: u32 = 1;
    pub const RANGE_BOUND: u32 = 6;
    pub const TRACKED_COUNT: u32 = 2;
    pub const UNTRACKED_COUNT: u32 = 1;
    pub const REGISTER: u32 = 3;
    pub const REGISTER_DELTA: u32 = 2;
    pub const STACK_SLOT: u32 = 6;
    pub const STACK_SLOT_DELTA: u32 = 4;
    pub const POINTER_WIDTH: u32 = 3;
    pub const LIVE_RUN: u32 = 2;
    pub const DEAD_RUN: u32 = 4;
}

/// The flags of the fat header.
mod has {
    pub const STACK_COOKIE: u64 = 0x4;
    pub const GENERIC_CONTEXT: u64 = 0x30;
    pub const FRAME_REGISTER: u64 = 0x40;
    pub const EDIT_AND_CONTINUE: u64 = 0x100;
    pub const REVERSE_PINVOKE_FRAME: u64 = 0x200;
    pub const BITS: u32 = 10;
}

/// Liveness in interruptible ranges is stored in chunks of `1 << CHUNK_BITS` code offsets.
const CHUNK_BITS: u32 = 6;
const REGISTERS: u64 = 31;
const SLOT_SIZE: i64 = 8;

/// A place that holds a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub location: Location,
    /// Whether it may point into an object, or outside the heap, as a byref does.
    pub is_interior: bool,
    pub is_pinned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(usize),
    /// At this offset from the stack pointer.
    Stack(i64),
    /// At an offset from a frame register.
    Frame(usize, i64),
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Register(number) => write!(f, "register {number}"),
            Self::Stack(offset) => write!(f, "the slot at {offset:+} from the stack pointer"),
            Self::Frame(_, offset) => write!(f, "the slot at {offset:+} from the frame pointer"),
        }
    }
}

/// The slots that the runtime reports for a frame that is stopped at `offset`. Nothing if `info` is malformed.
pub fn live_slots(format: &GcFormat, info: &[u8], offset: u32) -> Option<Vec<Slot>> {
    let mut bits = Bits { bytes: info, position: 0 };
    let header = Header::read(&mut bits, format)?;
    let offset = u64::from(offset >> format.code_shift);

    let offset_width = header.code_length.next_power_of_two().ilog2();
    let mut safepoint = None;
    for index in 0..header.safepoints.min(header.code_length) {
        safepoint = safepoint.or((bits.take(offset_width)? == offset).then_some(index));
    }
    let ranges = Ranges::read(&mut bits, header.ranges, offset)?;
    if safepoint.is_none() && header.ranges > 0 && ranges.position.is_none() {
        // The runtime then reports nothing at all, not even the untracked slots.
        return Some(Vec::new());
    }

    let (tracked, untracked) = slot_table(&mut bits, format, header.frame_register)?;
    let mut live = Vec::new();
    if !tracked.is_empty() {
        let is_indirect = header.safepoints > 0 && bits.flag()?;
        let pointer_width = if is_indirect { Some(bits.width()? + 1) } else { None };
        if let Some(index) = safepoint {
            live = live_at_safepoint(&mut bits, index, header.safepoints, pointer_width, tracked.len())?;
        } else if let Some(position) = ranges.position {
            bits.skip(header.safepoints, tracked.len() as u64)?;
            live = live_in_range(&mut bits, position, ranges.total_length, tracked.len())?;
        }
    }
    Some(live.into_iter().map(|index| tracked[index]).chain(untracked).collect())
}

struct Header {
    code_length: u64,
    frame_register: Option<usize>,
    safepoints: u64,
    ranges: u64,
}

impl Header {
    fn read(bits: &mut Bits, format: &GcFormat) -> Option<Self> {
        let is_fat = bits.flag()?;
        let flags = if is_fat { bits.take(has::BITS)? } else { bits.take(1)? * has::FRAME_REGISTER };
        let code_length = bits.unsigned(base::CODE_LENGTH)?;
        let mut skip = |flag: u64, base: u32| if flags & flag == 0 { Some(0) } else { bits.unsigned(base) };
        skip(has::STACK_COOKIE | has::GENERIC_CONTEXT, base::PROLOG_SIZE)?;
        skip(has::STACK_COOKIE, base::EPILOG_SIZE)?;
        skip(has::STACK_COOKIE, base::STACK_SLOT)?;
        skip(has::GENERIC_CONTEXT, base::STACK_SLOT)?;
        let stored_register = if is_fat { skip(has::FRAME_REGISTER, format.frame_register_base)? } else { 0 };
        for _ in 0..format.edit_and_continue_fields {
            skip(has::EDIT_AND_CONTINUE, base::EDIT_AND_CONTINUE)?;
        }
        skip(has::REVERSE_PINVOKE_FRAME, base::STACK_SLOT)?;
        if is_fat {
            bits.unsigned(base::OUTGOING_AREA)?;
        }
        let frame_register = register(stored_register ^ format.frame_register as u64)?;
        Some(Self {
            code_length,
            frame_register: (flags & has::FRAME_REGISTER != 0).then_some(frame_register),
            safepoints: bits.unsigned(format.safepoint_count_base)?,
            ranges: if is_fat { bits.unsigned(base::RANGE_COUNT)? } else { 0 },
        })
    }
}

/// The interruptible ranges, joined end to end.
struct Ranges {
    total_length: u64,
    /// Where the offset that was asked about lies in them, if it does.
    position: Option<u64>,
}

impl Ranges {
    fn read(bits: &mut Bits, count: u64, offset: u64) -> Option<Self> {
        let mut ranges = Self { total_length: 0, position: None };
        let mut end = 0;
        for _ in 0..count {
            let start = end + bits.unsigned(base::RANGE_BOUND)?;
            end = start + bits.unsigned(base::RANGE_BOUND)? + 1;
            if (start..end).contains(&offset) {
                ranges.position = Some(ranges.total_length + offset - start);
            }
            ranges.total_length += end - start;
        }
        Some(ranges)
    }
}

fn register(number: u64) -> Option<usize> {
    (number < REGISTERS).then_some(number as usize)
}

/// The tracked slots, and the untracked ones, which are live throughout.
fn slot_table(bits: &mut Bits, format: &GcFormat, frame_register: Option<usize>) -> Option<(Vec<Slot>, Vec<Slot>)> {
    let registers = if bits.flag()? { bits.unsigned(format.register_count_base)? } else { 0 };
    let has_stack_slots = bits.flag()?;
    let mut count = |base| if has_stack_slots { bits.unsigned(base) } else { Some(0) };
    let tracked_count = count(base::TRACKED_COUNT)?;
    let untracked_count = count(base::UNTRACKED_COUNT)?;
    let mut tracked = register_slots(bits, registers)?;
    tracked.extend(stack_slots(bits, tracked_count, frame_register)?);
    Some((tracked, stack_slots(bits, untracked_count, frame_register)?))
}

fn slot(location: Location, flags: u64) -> Slot {
    Slot { location, is_interior: flags & 1 != 0, is_pinned: flags & 2 != 0 }
}

/// After a slot with no flags, each further one has none either, and is stored as a difference.
fn register_slots(bits: &mut Bits, count: u64) -> Option<Vec<Slot>> {
    let mut plain = None;
    let next = |_| {
        let (number, flags) = match plain {
            Some(previous) => (previous + bits.unsigned(base::REGISTER_DELTA)? + 1, 0),
            None => (bits.unsigned(base::REGISTER)?, bits.take(2)?),
        };
        plain = (flags == 0).then_some(number);
        Some(slot(Location::Register(register(number)?), flags))
    };
    (0..count).map(next).collect()
}

fn stack_slots(bits: &mut Bits, count: u64, frame_register: Option<usize>) -> Option<Vec<Slot>> {
    let mut plain = None;
    let next = |_| {
        let relative_to = bits.take(2)?;
        let (words, flags) = match plain {
            Some(previous) => (previous + bits.unsigned(base::STACK_SLOT_DELTA)?.cast_signed(), 0),
            None => (bits.signed(base::STACK_SLOT)?, bits.take(2)?),
        };
        plain = (flags == 0).then_some(words);
        // Zero is the caller's stack pointer, on which the runtime crashes.
        match relative_to {
            1 => Some(slot(Location::Stack(words * SLOT_SIZE), flags)),
            2 => Some(slot(Location::Frame(frame_register?, words * SLOT_SIZE), flags)),
            _ => None,
        }
    };
    (0..count).map(next).collect()
}

fn live_at_safepoint(
    bits: &mut Bits,
    index: u64,
    safepoints: u64,
    pointer_width: Option<u32>,
    slots: usize,
) -> Option<Vec<usize>> {
    let Some(width) = pointer_width else {
        bits.skip(index, slots as u64)?;
        return bits.plain_set(slots);
    };
    let pointers = bits.pointers(safepoints, width)?;
    bits.skip(*pointers.get(index as usize)?, 1)?;
    bits.set(slots)
}

fn live_in_range(bits: &mut Bits, position: u64, total_length: u64, slots: usize) -> Option<Vec<usize>> {
    let width = bits.width()?;
    if width == 0 {
        return Some(Vec::new());
    }
    let pointers = bits.pointers(total_length.div_ceil(1 << CHUNK_BITS), width)?;
    let own_chunk = (position >> CHUNK_BITS) as usize;
    // A chunk with no pointer keeps the state in which the one before it ends.
    let Some(chunk) = pointers[..=own_chunk].iter().rposition(|&pointer| pointer != 0) else { return Some(Vec::new()) };
    bits.skip(pointers[chunk] - 1, 1)?;
    let candidates = bits.set(slots)?;
    let mut is_live: Vec<bool> = candidates.iter().map(|_| bits.flag()).collect::<Option<_>>()?;
    if chunk == own_chunk {
        // From the state at the chunk's end, undo the changes that come after the position.
        for is_live in &mut is_live {
            while bits.flag()? {
                *is_live ^= bits.take(CHUNK_BITS)? > position % (1 << CHUNK_BITS);
            }
        }
    }
    Some(candidates.into_iter().zip(is_live).filter_map(|(index, is_live)| is_live.then_some(index)).collect())
}

/// A stream of bits, the lowest of each byte first.
struct Bits<'a> {
    bytes: &'a [u8],
    position: u64,
}

impl Bits<'_> {
    fn flag(&mut self) -> Option<bool> {
        let bit = self.bytes.get((self.position / 8) as usize)? >> (self.position % 8) & 1;
        self.position += 1;
        Some(bit == 1)
    }

    fn take(&mut self, count: u32) -> Option<u64> {
        (0..count).try_fold(0, |value, bit| Some(value | u64::from(self.flag()?) << bit))
    }

    fn skip(&mut self, count: u64, width: u64) -> Option<()> {
        self.position = self.position.checked_add(count.checked_mul(width)?)?;
        Some(())
    }

    /// A variable-length number of 32 bits at most, and how many bits it was stored in.
    fn groups(&mut self, base: u32) -> Option<(u64, u32)> {
        let mut value = 0;
        for shift in (0..u32::BITS).step_by(base as usize) {
            value |= self.take(base)? << shift;
            if !self.flag()? {
                return Some((value, shift + base));
            }
        }
        None
    }

    fn unsigned(&mut self, base: u32) -> Option<u64> {
        self.groups(base).map(|(value, _)| value)
    }

    fn signed(&mut self, base: u32) -> Option<i64> {
        self.groups(base).map(|(value, width)| (value << (64 - width)).cast_signed() >> (64 - width))
    }

    /// The number of bits in each pointer of a table.
    fn width(&mut self) -> Option<u32> {
        u32::try_from(self.unsigned(base::POINTER_WIDTH)?).ok().filter(|&width| width < u32::BITS)
    }

    /// A table of bit offsets from the next whole byte after it, where the stream is left.
    fn pointers(&mut self, count: u64, width: u32) -> Option<Vec<u64>> {
        let pointers = (0..count).map(|_| self.take(width)).collect();
        self.position = self.position.next_multiple_of(8);
        pointers
    }

    /// A set of slots as one bit for each.
    fn plain_set(&mut self, slots: usize) -> Option<Vec<usize>> {
        let mut members = Vec::new();
        for index in 0..slots {
            members.extend(self.flag()?.then_some(index));
        }
        Some(members)
    }

    /// A set of slots, either plain or as the lengths of dead and live runs in turn.
    fn set(&mut self, slots: usize) -> Option<Vec<usize>> {
        if !self.flag()? {
            return self.plain_set(slots);
        }
        let bases_are_swapped = self.flag()?;
        let base = |is_live: bool| if is_live == bases_are_swapped { base::DEAD_RUN } else { base::LIVE_RUN };
        let mut members = Vec::new();
        let mut next = self.unsigned(base(false))? as usize;
        let mut is_live = true;
        while next < slots {
            let end = Some(next + self.unsigned(base(is_live))? as usize + 1).filter(|&end| end <= slots)?;
            members.extend((next..end).filter(|_| is_live));
            next = end;
            is_live = !is_live;
        }
        Some(members)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::target::Target;
    use crate::verify::machine::machine;

    /// .NET 10.0.12 was seen to update these four references, with this GC info, at offset 107.
    #[test]
    fn a_safepoint_is_read_as_the_runtime_reads_it() {
        let info = [0x52, 0xCA, 0x5A, 0x15, 0x1C, 0x0D, 0xF2, 0xB2, 0x87, 0x07];
        let at = |offset| live_slots(machine(Target::X64).gc_format(), &info, offset).unwrap();
        let expected = [
            slot(Location::Register(12), 1),
            slot(Location::Register(3), 0),
            slot(Location::Frame(5, -32), 1),
            slot(Location::Frame(5, -24), 0),
        ];
        assert_eq!(at(107), expected);
        assert_eq!(at(106), []);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_give_at_most_one_slot_for_each_bit(info: Vec<u8>, offset in 0..300u32) {
            let slots = live_slots(machine(Target::Arm64).gc_format(), &info, offset).unwrap_or_default();
            prop_assert!(slots.len() <= 8 * info.len());
        }
    }
}
