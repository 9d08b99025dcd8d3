//! One instruction as bytes, with a legacy, REX, REX2, VEX or EVEX prefix.

use super::opcodes::{Encoding, Map, Opcode, Prefix, Short};
use crate::backend::output::RelocationTarget;

/// Stands for an absent index register.
pub const ABSENT: u8 = 0x80;
pub const REX: u8 = 0x40;
/// Register numbers that mean something else in ModRM and SIB.
const WITH_SIB: u8 = 4;
const NO_INDEX: u8 = 4;
pub const OFFSET_ONLY: u8 = 5;

/// How an instruction that exists in both SSE and AVX is encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VectorStyle {
    Sse,
    Avx,
}

/// What the ModRM byte names. Registers are hardware numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Reg(u8),
    Memory { base: u8, index: u8, scale: u8, offset: i32 },
    Relative(RelocationTarget),
}

impl Rm {
    #[inline]
    pub const fn at(base: u8, offset: i32) -> Self {
        Self::Memory { base, index: ABSENT, scale: 1, offset }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fields {
    pub reg: u8,
    pub rm: Rm,
    /// The extra operand of VEX and EVEX. Zero also stands for none.
    pub vvvv: u8,
    pub mask: u8,
    pub immediate: i32,
}

impl Fields {
    #[inline]
    pub const fn new(reg: u8, rm: Rm) -> Self {
        Self { reg, rm, vvvv: 0, mask: 0, immediate: 0 }
    }
}

/// Up to eight bytes, the first lowest.
#[derive(Clone, Copy, Default)]
struct Bytes {
    word: u64,
    len: u32,
}

impl Bytes {
    #[inline(always)]
    fn of(byte: u8) -> Self {
        Self { word: byte.into(), len: 1 }
    }

    /// Adds the low `size` bytes of a number, which must be the last thing added.
    #[inline(always)]
    fn with(self, value: i32, size: u8) -> Self {
        Self { word: self.word | u64::from(value as u32) << (8 * self.len), len: self.len + u32::from(size) }
    }

    #[inline(always)]
    fn push(&mut self, byte: u8) {
        *self = self.with(byte.into(), 1);
    }

    #[inline(always)]
    fn push_if(&mut self, wanted: bool, byte: u8) {
        if wanted {
            self.push(byte);
        }
    }

    /// Growing is a tail call, so that a caller that ends here saves no registers.
    #[inline(always)]
    fn append_to(self, out: &mut Vec<u8>) {
        if out.capacity() - out.len() < size_of::<u64>() {
            return self.grow_and_append_to(out);
        }
        let end = out.len() + self.len as usize;
        out.extend_from_slice(&self.word.to_le_bytes());
        out.truncate(end);
    }

    #[cold]
    #[inline(never)]
    fn grow_and_append_to(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.word.to_le_bytes()[..self.len as usize]);
    }
}

/// The registers whose upper bits go in a prefix.
#[derive(Clone, Copy)]
struct Extensions {
    reg: u8,
    index: u8,
    base: u8,
}

impl Extensions {
    /// Bit `bit` of the three numbers, in the order R, X, B.
    #[inline]
    fn bits(self, bit: u8) -> u8 {
        (self.reg >> bit & 1) << 2 | (self.index >> bit & 1) << 1 | (self.base >> bit & 1)
    }
}

/// For each of the first sixteen registers, its share of the REX prefix, the opcode, ModRM and SIB: in the `reg` field,
/// as the other register, and as a base.
const SHARES: [[u32; 16]; 3] = {
    const SIB_OF_STACK: u32 = 0x24;
    let mut shares = [[0; _]; _];
    let mut number = 0;
    while number < 16 {
        let high = number as u32 >> 3;
        let low = number as u32 & 7;
        shares[0][number] = high << 2 | low << 19;
        shares[1][number] = high | (0xC0 | low) << 16;
        shares[2][number] = high | low << 16 | if low == WITH_SIB as u32 { SIB_OF_STACK << 24 } else { 0 };
        number += 1;
    }
    shares
};

/// Appends an instruction on two registers, each below 16.
#[inline(always)]
pub fn encode_between(out: &mut Vec<u8>, opcode: Short, reg: u32, rm: u32) {
    append_short(out, (opcode.0 | SHARES[0][reg as usize] | SHARES[1][rm as usize]).into(), 3);
}

/// Appends an instruction on a register and the memory at an offset from a base register, each below 16.
#[inline(always)]
pub fn encode_based(out: &mut Vec<u8>, opcode: Short, reg: u32, base: u32, offset: i32) {
    const BYTE_OFFSET: u64 = 0x40 << 16;
    const LONG_OFFSET: u64 = 0x80 << 16;
    let head = u64::from(opcode.0 | SHARES[0][reg as usize] | SHARES[2][base as usize]);
    let len = if head >> 24 == 0 { 3 } else { 4 };
    let word = head | u64::from(offset as u32) << (8 * len);
    if i8::try_from(offset).is_err() {
        return append_long(out, word | LONG_OFFSET, len + 4);
    }
    let has_offset = offset != 0 || base & 7 == OFFSET_ONLY.into();
    append_short(out, if has_offset { word | BYTE_OFFSET } else { word }, len + u32::from(has_offset));
}

#[inline(never)]
fn append_long(out: &mut Vec<u8>, word: u64, len: u32) {
    append_short(out, word, len);
}

/// Appends an instruction on a register and RIP-relative memory. The offset is left zero.
#[inline(always)]
pub fn encode_relative(out: &mut Vec<u8>, opcode: Short, reg: u32) {
    append_short(out, (opcode.0 | SHARES[0][reg as usize] | u32::from(OFFSET_ONLY) << 16).into(), 7);
}

/// The first byte has the bits of a REX prefix, which is left out if there are none.
#[inline(always)]
fn append_short(out: &mut Vec<u8>, word: u64, len: u32) {
    let bytes = if word as u8 == 0 {
        Bytes { word: word >> 8, len: len - 1 }
    } else {
        Bytes { word: word | u64::from(REX), len }
    };
    bytes.append_to(out);
}

#[inline(always)]
pub fn encode_immediate(out: &mut Vec<u8>, value: i32, size: u8) {
    if size != 0 {
        Bytes::default().with(value, size).append_to(out);
    }
}

/// Appends any instruction. The offset of a `Relative` operand is left zero, just before the immediate.
#[inline(always)]
pub fn encode(out: &mut Vec<u8>, style: VectorStyle, opcode: Opcode, fields: &Fields) {
    let mut head = Bytes::default();
    let reg = opcode.digit.unwrap_or(fields.reg);
    let extensions = match fields.rm {
        Rm::Reg(base) => Extensions { reg, index: 0, base },
        Rm::Memory { base, index, .. } => Extensions { reg, index, base },
        Rm::Relative(_) => Extensions { reg, index: 0, base: 0 },
    };
    let modern = if style == VectorStyle::Avx {
        Encoding::VECTOR | Encoding::NEEDS_VEX | Encoding::NEEDS_EVEX
    } else {
        Encoding::NEEDS_VEX | Encoding::NEEDS_EVEX
    };
    let mut offset_shift = 0;
    if opcode.encoding.intersects(modern) {
        offset_shift = vector_prefix(&mut head, opcode, fields, extensions);
    } else {
        legacy_prefix(&mut head, opcode, fields.rm, extensions);
    }
    head.push(opcode.byte);
    head.append_to(out);
    if !opcode.encoding.contains(Encoding::BARE) {
        operand(reg, fields.rm, offset_shift).append_to(out);
    }
    encode_immediate(out, fields.immediate, opcode.immediate_bytes);
}

#[inline(always)]
fn legacy_prefix(bytes: &mut Bytes, opcode: Opcode, rm: Rm, extensions: Extensions) {
    let encoding = opcode.encoding;
    if encoding.intersects(Encoding::WORD | Encoding::LOCK) || opcode.prefix != Prefix::None {
        bytes.push_if(encoding.contains(Encoding::WORD), 0x66);
        bytes.push_if(encoding.contains(Encoding::LOCK), 0xF0);
        bytes.push_if(opcode.prefix != Prefix::None, [0, 0x66, 0xF3, 0xF2][opcode.prefix as usize]);
    }
    let low = u8::from(encoding.contains(Encoding::W)) << 3 | extensions.bits(3);
    if (extensions.reg | extensions.index | extensions.base) & 16 != 0 {
        debug_assert!(matches!(opcode.map, Map::One | Map::M0F), "REX2 reaches two opcode maps only");
        bytes.push(0xD5);
        return bytes.push((opcode.map as u8) << 7 | extensions.bits(4) << 4 | low);
    }
    let names_low_byte = opcode.names_low_byte(extensions.reg, matches!(rm, Rm::Reg(_)).then_some(extensions.base));
    bytes.push_if(low != 0 || names_low_byte, REX | low);
    if opcode.map != Map::One {
        bytes.push(0x0F);
        bytes.push_if(opcode.map != Map::M0F, if opcode.map == Map::M0F38 { 0x38 } else { 0x3A });
    }
}

/// Writes VEX or EVEX, and returns the shift by which a short offset is scaled.
fn vector_prefix(bytes: &mut Bytes, opcode: Opcode, fields: &Fields, extensions: Extensions) -> u32 {
    let encoding = opcode.encoding;
    let prefix = opcode.prefix as u8;
    let map = opcode.map as u8;
    let inverted = !extensions.bits(3) & 7;
    let vvvv = (!fields.vvvv & 15) << 3;
    let high = (extensions.reg | extensions.index | extensions.base | fields.vvvv) & 16 != 0;
    if !(high
        || opcode.length == 2
        || fields.mask != 0
        || encoding.intersects(Encoding::NEEDS_EVEX | Encoding::ROUNDING))
    {
        let last = vvvv | opcode.length << 2 | prefix;
        if inverted & 3 == 3 && opcode.map == Map::M0F && !encoding.contains(Encoding::W) {
            bytes.push(0xC5);
            bytes.push((inverted & 4) << 5 | last);
        } else {
            bytes.push(0xC4);
            bytes.push(inverted << 5 | map);
            bytes.push(u8::from(encoding.contains(Encoding::W)) << 7 | last);
        }
        return 0;
    }
    debug_assert!(!encoding.contains(Encoding::NO_EVEX), "{opcode:?} has no EVEX form");
    let fifth = extensions.bits(4);
    // The fifth bit of a vector register in `rm` goes in X, and that of a base or an index in the bits that APX adds.
    let (inverted, base_bit) = match fields.rm {
        Rm::Reg(_) => (inverted & !((fifth & 1) << 1), 0),
        _ => (inverted, fifth & 1),
    };
    bytes.push(0x62);
    bytes.push(inverted << 5 | (!fifth & 4) << 2 | base_bit << 3 | map);
    bytes.push(u8::from(encoding.intersects(Encoding::W | Encoding::EVEX_W)) << 7 | vvvv | (!fifth & 2) << 1 | prefix);
    let rounding = u8::from(encoding.contains(Encoding::ROUNDING));
    bytes.push(opcode.length << 5 | rounding << 4 | (!fields.vvvv & 16) >> 1 | fields.mask);
    if opcode.memory_bytes == 0 { 4 + u32::from(opcode.length) } else { opcode.memory_bytes.ilog2() }
}

/// The ModRM byte, the SIB byte and the displacement.
#[inline(always)]
fn operand(reg: u8, rm: Rm, offset_shift: u32) -> Bytes {
    let reg = (reg & 7) << 3;
    match rm {
        Rm::Reg(number) => Bytes::of(0xC0 | reg | number & 7),
        Rm::Relative(_) => Bytes::of(reg | OFFSET_ONLY).with(0, 4),
        Rm::Memory { base, index, scale, offset } => {
            let low = base & 7;
            let short = offset >> offset_shift;
            let (mode, offset, size) = match offset {
                0 if low != OFFSET_ONLY => (0, 0, 0),
                _ if i32::from(short as i8) << offset_shift == offset => (0x40, short, 1),
                _ => (0x80, offset, 4),
            };
            if index == ABSENT && low != WITH_SIB {
                return Bytes::of(mode | reg | low).with(offset, size);
            }
            let index = if index == ABSENT { NO_INDEX } else { (scale.trailing_zeros() as u8) << 3 | index & 7 };
            Bytes::of(mode | reg | WITH_SIB).with((index << 3 | low).into(), 1).with(offset, size)
        }
    }
}

/// Appends an instruction whose opcode holds the register, such as `push`.
#[inline(always)]
pub fn encode_with_register(out: &mut Vec<u8>, opcode: Opcode, number: u8) {
    if number >= 16 || opcode.map != Map::One {
        return encode_any_with_register(out, opcode, number);
    }
    let rex = if opcode.encoding.contains(Encoding::W) { Short::REX_W } else { 0 } | u32::from(number >> 3);
    append_short(out, u64::from(opcode.byte + (number & 7)) << 8 | u64::from(rex), 2);
}

#[inline(never)]
fn encode_any_with_register(out: &mut Vec<u8>, opcode: Opcode, number: u8) {
    let mut bytes = Bytes::default();
    legacy_prefix(&mut bytes, opcode, Rm::Reg(number), Extensions { reg: 0, index: 0, base: number });
    bytes.push(opcode.byte + (number & 7));
    bytes.append_to(out);
}
