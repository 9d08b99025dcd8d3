//! One instruction as bytes, with a legacy, REX, REX2, VEX or EVEX prefix.

use super::opcodes::{Form, Map, Opcode, Prefix};
use crate::backend::output::RelocationTarget;

/// No base or no index.
pub const ABSENT: u8 = 0x80;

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

const CAPACITY: usize = 32;

/// An instruction being put together, with room to write a whole field where only part of it counts.
struct Bytes {
    bytes: [u8; CAPACITY],
    len: usize,
}

impl Bytes {
    #[inline]
    fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline]
    fn push_if(&mut self, wanted: bool, byte: u8) {
        self.bytes[self.len % CAPACITY] = byte;
        self.len += usize::from(wanted);
    }

    #[inline]
    fn integer(&mut self, value: i32, size: u8) {
        self.bytes[self.len % (CAPACITY / 2)..][..4].copy_from_slice(&value.to_le_bytes());
        self.len += usize::from(size);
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

/// Appends an instruction. The offset of a `Relative` operand is left zero, just before the immediate.
#[inline]
pub fn encode(out: &mut Vec<u8>, avx: bool, opcode: Opcode, fields: Fields) {
    let mut bytes = Bytes { bytes: [0; CAPACITY], len: 0 };
    let reg = opcode.digit.unwrap_or(fields.reg);
    let extensions = match fields.rm {
        Rm::Reg(base) => Extensions { reg, index: 0, base },
        Rm::Memory { base, index, .. } => Extensions { reg, index, base },
        Rm::Relative(_) => Extensions { reg, index: 0, base: 0 },
    };
    let modern =
        if avx { Form::VECTOR | Form::NEEDS_VEX | Form::NEEDS_EVEX } else { Form::NEEDS_VEX | Form::NEEDS_EVEX };
    let mut offset_shift = 0;
    if opcode.form.intersects(modern) {
        offset_shift = vector_prefix(&mut bytes, opcode, &fields, extensions);
    } else {
        legacy_prefix(&mut bytes, opcode, fields.rm, extensions);
    }
    bytes.push(opcode.byte);
    if !opcode.form.contains(Form::BARE) {
        operand(&mut bytes, reg, fields.rm, offset_shift);
    }
    bytes.integer(fields.immediate, opcode.immediate_bytes);
    let end = out.len() + bytes.len;
    out.extend_from_slice(&bytes.bytes[..CAPACITY / 2]);
    out.truncate(end);
}

#[inline]
fn legacy_prefix(bytes: &mut Bytes, opcode: Opcode, rm: Rm, extensions: Extensions) {
    let form = opcode.form;
    if form.intersects(Form::WORD | Form::LOCK) || opcode.prefix != Prefix::None {
        bytes.push_if(form.contains(Form::WORD), 0x66);
        bytes.push_if(form.contains(Form::LOCK), 0xF0);
        bytes.push_if(opcode.prefix != Prefix::None, [0, 0x66, 0xF3, 0xF2][opcode.prefix as usize]);
    }
    let low = u8::from(form.contains(Form::W)) << 3 | extensions.bits(3);
    if (extensions.reg | extensions.index | extensions.base) & 16 != 0 {
        debug_assert!(matches!(opcode.map, Map::One | Map::M0F), "REX2 reaches two opcode maps only");
        bytes.push(0xD5);
        return bytes.push((opcode.map as u8) << 7 | extensions.bits(4) << 4 | low);
    }
    // Without REX, byte registers 4 to 7 are the second bytes of the first four.
    let names_low_byte = form.intersects(Form::BYTE_REG | Form::BYTE_RM)
        && (form.contains(Form::BYTE_REG) && extensions.reg >= 4
            || form.contains(Form::BYTE_RM) && matches!(rm, Rm::Reg(4..)));
    bytes.push_if(low != 0 || names_low_byte, 0x40 | low);
    if opcode.map != Map::One {
        bytes.push(0x0F);
        bytes.push_if(opcode.map != Map::M0F, if opcode.map == Map::M0F38 { 0x38 } else { 0x3A });
    }
}

/// Writes VEX or EVEX, and returns the shift by which a short offset is scaled.
fn vector_prefix(bytes: &mut Bytes, opcode: Opcode, fields: &Fields, extensions: Extensions) -> u32 {
    let (form, prefix, map) = (opcode.form, opcode.prefix as u8, opcode.map as u8);
    let (inverted, vvvv) = (!extensions.bits(3) & 7, (!fields.vvvv & 15) << 3);
    let high = (extensions.reg | extensions.index | extensions.base | fields.vvvv) & 16 != 0;
    if !(high || opcode.length == 2 || fields.mask != 0 || form.intersects(Form::NEEDS_EVEX | Form::BROADCAST)) {
        let last = vvvv | opcode.length << 2 | prefix;
        if inverted & 3 == 3 && opcode.map == Map::M0F && !form.contains(Form::W) {
            bytes.push(0xC5);
            bytes.push((inverted & 4) << 5 | last);
        } else {
            bytes.push(0xC4);
            bytes.push(inverted << 5 | map);
            bytes.push(u8::from(form.contains(Form::W)) << 7 | last);
        }
        return 0;
    }
    debug_assert!(!form.contains(Form::NO_EVEX), "{opcode:?} has no EVEX form");
    let fifth = extensions.bits(4);
    // The fifth bit of a vector register in `rm` goes in X, and that of a base or an index in the bits that APX adds.
    let (inverted, base_bit) = match fields.rm {
        Rm::Reg(_) => (inverted & !((fifth & 1) << 1), 0),
        _ => (inverted, fifth & 1),
    };
    bytes.push(0x62);
    bytes.push(inverted << 5 | (!fifth & 4) << 2 | base_bit << 3 | map);
    bytes.push(u8::from(form.intersects(Form::W | Form::EVEX_W)) << 7 | vvvv | (!fifth & 2) << 1 | prefix);
    let (zeroing, broadcast) = (u8::from(form.contains(Form::ZEROING)), u8::from(form.contains(Form::BROADCAST)));
    bytes.push(zeroing << 7 | opcode.length << 5 | broadcast << 4 | (!fields.vvvv & 16) >> 1 | fields.mask);
    if opcode.memory_bytes == 0 { 4 + u32::from(opcode.length) } else { opcode.memory_bytes.ilog2() }
}

/// Writes ModRM, SIB and the offset.
#[inline]
fn operand(bytes: &mut Bytes, reg: u8, rm: Rm, offset_shift: u32) {
    const WITH_SIB: u8 = 4;
    const NO_INDEX: u8 = 4;
    const OFFSET_ONLY: u8 = 5;
    let reg = (reg & 7) << 3;
    match rm {
        Rm::Reg(number) => bytes.push(0xC0 | reg | number & 7),
        Rm::Relative(_) => {
            bytes.push(reg | OFFSET_ONLY);
            bytes.integer(0, 4);
        }
        Rm::Memory { base, index, scale, offset } => {
            let short = offset >> offset_shift;
            let (mode, low_base, offset, size) = match base & 7 {
                _ if base == ABSENT => (0, OFFSET_ONLY, offset, 4),
                low if offset == 0 && low != OFFSET_ONLY => (0, low, 0, 0),
                low if i32::from(short as i8) << offset_shift == offset => (0x40, low, short, 1),
                low => (0x80, low, offset, 4),
            };
            if index == ABSENT && base != ABSENT && low_base != WITH_SIB {
                bytes.push(mode | reg | low_base);
            } else {
                let index = if index == ABSENT { NO_INDEX } else { index & 7 };
                bytes.push(mode | reg | WITH_SIB);
                bytes.push((scale.trailing_zeros() as u8) << 6 | index << 3 | low_base);
            }
            bytes.integer(offset, size);
        }
    }
}

/// Appends an instruction whose opcode holds the register, such as `push`.
#[inline]
pub fn encode_with_register(out: &mut Vec<u8>, opcode: Opcode, number: u8) {
    let mut bytes = Bytes { bytes: [0; CAPACITY], len: 0 };
    legacy_prefix(&mut bytes, opcode, Rm::Reg(number), Extensions { reg: 0, index: 0, base: number });
    bytes.push(opcode.byte + (number & 7));
    let end = out.len() + bytes.len;
    out.extend_from_slice(&bytes.bytes[..4]);
    out.truncate(end);
}
