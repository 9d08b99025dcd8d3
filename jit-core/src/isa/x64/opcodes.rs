//! Instruction forms: how each is encoded, and the ones that scalar code needs.

use crate::ir::Type;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Form: u16 {
        /// REX.W, VEX.W or EVEX.W.
        const W = 1;
        /// W is set only under EVEX.
        const EVEX_W = 1 << 1;
        /// The register in that field is a byte.
        const BYTE_REG = 1 << 2;
        const BYTE_RM = 1 << 3;
        const LOCK = 1 << 4;
        /// SSE, or VEX if the target has AVX, or EVEX if the operands need it.
        const VECTOR = 1 << 5;
        const NEEDS_VEX = 1 << 6;
        const NEEDS_EVEX = 1 << 7;
        const NO_EVEX = 1 << 8;
        /// Lanes that the mask leaves out are zeroed.
        const ZEROING = 1 << 9;
        /// The memory operand is one lane, repeated.
        const BROADCAST = 1 << 10;
        /// There is no ModRM byte, and so no operand.
        const BARE = 1 << 11;
        /// The operand-size prefix, on top of any other.
        const WORD = 1 << 12;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    P66,
    F3,
    F2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    One,
    M0F,
    M0F38,
    M0F3A,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    pub byte: u8,
    pub map: Map,
    pub prefix: Prefix,
    /// What fills the `reg` field in place of a register.
    pub digit: Option<u8>,
    /// 0, 1 or 2 for vectors of 16, 32 or 64 bytes.
    pub length: u8,
    pub immediate_bytes: u8,
    /// The bytes that a memory operand covers, by which EVEX scales short offsets. Zero for the whole vector.
    pub memory_bytes: u8,
    pub form: Form,
}

impl Opcode {
    pub const fn new(prefix: Prefix, map: Map, byte: u8) -> Self {
        Self { byte, map, prefix, digit: None, length: 0, immediate_bytes: 0, memory_bytes: 0, form: Form::empty() }
    }

    pub const fn vector(prefix: Prefix, map: Map, byte: u8) -> Self {
        Self::new(prefix, map, byte).with(Form::VECTOR)
    }

    #[must_use]
    pub const fn with(self, form: Form) -> Self {
        Self { form: self.form.union(form), ..self }
    }

    #[must_use]
    pub const fn digit(self, digit: u8) -> Self {
        Self { digit: Some(digit), ..self }
    }

    #[must_use]
    pub const fn immediate(self, immediate_bytes: u8) -> Self {
        Self { immediate_bytes, ..self }
    }

    #[must_use]
    pub const fn memory(self, memory_bytes: u8) -> Self {
        Self { memory_bytes, ..self }
    }

    /// Adds to the opcode byte, as a condition code does.
    #[must_use]
    pub const fn plus(self, amount: u8) -> Self {
        Self { byte: self.byte + amount, ..self }
    }

    /// For a vector of this type.
    #[must_use]
    pub const fn over(self, ty: Type) -> Self {
        Self { length: (ty.size() / 32) as u8, ..self }
    }

    /// For 64 bits if the type has them.
    #[inline]
    #[must_use]
    pub const fn wide(self, ty: Type) -> Self {
        if ty.size() == 8 { self.with(Form::W) } else { self }
    }

    /// For an integer of any size. The opcode of the byte form must be this one with its lowest bit clear.
    #[inline]
    #[must_use]
    pub const fn sized(self, ty: Type) -> Self {
        match ty.size() {
            1 => Self {
                byte: self.byte & !1,
                immediate_bytes: (self.immediate_bytes != 0) as u8,
                ..self.with(if self.digit.is_some() { Form::BYTE_RM } else { Form::BYTE_REG.union(Form::BYTE_RM) })
            },
            2 if self.immediate_bytes == 4 => self.with(Form::WORD).immediate(2),
            2 => self.with(Form::WORD),
            _ => self.wide(ty),
        }
    }

    /// Whether it needs a REX prefix for these registers, since without one, byte registers 4 to 7 are the second bytes
    /// of the first four.
    #[inline(always)]
    pub fn names_low_byte(&self, reg: u8, rm: Option<u8>) -> bool {
        self.form.intersects(Form::BYTE_REG | Form::BYTE_RM)
            && (self.form.contains(Form::BYTE_REG) && reg >= 4 || self.form.contains(Form::BYTE_RM) && rm >= Some(4))
    }

    /// Of an opcode of one byte with no prefix, for a type that [`Short::suits`].
    #[inline]
    pub const fn short(self, ty: Type) -> Short {
        Short((self.byte as u32) << 8 | if matches!(ty, Type::I32) { 0 } else { Short::REX_W })
    }

    /// An operation on the lowest lane, of type `F32` or `F64`.
    pub const fn scalar(byte: u8, ty: Type) -> Self {
        match ty {
            Type::F32 => Self::vector(Prefix::F3, Map::M0F, byte).memory(4),
            _ => Self::vector(Prefix::F2, Map::M0F, byte).with(Form::EVEX_W).memory(8),
        }
    }
}

/// An opcode of one byte for 32 or 64 bits, which is quick to encode. Below that byte are its bits of the REX prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Short(pub u32);

impl Short {
    pub const REX_W: u32 = 8;

    #[inline]
    pub const fn suits(ty: Type) -> bool {
        matches!(ty, Type::I32 | Type::I64 | Type::Ref | Type::ByRef)
    }

    pub const fn opcode(self) -> Opcode {
        one((self.0 >> 8) as u8).wide(if self.0 & Self::REX_W == 0 { Type::I32 } else { Type::I64 })
    }
}

const fn one(byte: u8) -> Opcode {
    Opcode::new(Prefix::None, Map::One, byte)
}

const fn two(byte: u8) -> Opcode {
    Opcode::new(Prefix::None, Map::M0F, byte)
}

const fn vex(prefix: Prefix, map: Map, byte: u8) -> Opcode {
    Opcode::new(prefix, map, byte).with(Form::NEEDS_VEX.union(Form::NO_EVEX))
}

const fn packed(byte: u8) -> Opcode {
    Opcode::vector(Prefix::None, Map::M0F, byte)
}

/// The operations that share one pattern of opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    AddWithCarry = 2,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
}

impl Alu {
    /// `reg op= rm`
    pub const fn load(self, ty: Type) -> Opcode {
        one(self as u8 * 8 + 3).sized(ty)
    }

    /// `rm op= reg`
    pub const fn store(self, ty: Type) -> Opcode {
        one(self as u8 * 8 + 1).sized(ty)
    }

    /// `rm op= immediate`
    #[inline]
    pub const fn immediate(self, ty: Type, value: i32) -> Opcode {
        let short = ty.size() > 1 && value as i8 as i32 == value;
        let opcode = if short { one(0x83).immediate(1) } else { one(0x81).immediate(4) };
        opcode.digit(self as u8).sized(ty)
    }
}

pub const MOV_LOAD: Opcode = one(0x8B);
pub const MOV_STORE: Opcode = one(0x89);
pub const MOV_IMMEDIATE: Opcode = one(0xC7).digit(0).immediate(4);
pub const MOVSXD: Opcode = one(0x63).with(Form::W);
pub const LEA: Opcode = one(0x8D);
pub const TEST: Opcode = one(0x85);
pub const TEST_IMMEDIATE: Opcode = one(0xF7).digit(0).immediate(4);
pub const NOT: Opcode = one(0xF7).digit(2);
pub const NEG: Opcode = one(0xF7).digit(3);
pub const MUL: Opcode = one(0xF7).digit(4);
pub const IMUL_WIDE: Opcode = one(0xF7).digit(5);
pub const DIV: Opcode = one(0xF7).digit(6);
pub const IDIV: Opcode = one(0xF7).digit(7);
pub const IMUL: Opcode = two(0xAF);
pub const IMUL_BYTE: Opcode = one(0x6B).immediate(1);
pub const IMUL_IMMEDIATE: Opcode = one(0x69).immediate(4);
pub const INC: Opcode = one(0xFF).digit(0);
pub const DEC: Opcode = one(0xFF).digit(1);
pub const CALL: Opcode = one(0xFF).digit(2);
pub const JMP: Opcode = one(0xFF).digit(4);
/// The unwinder takes a jump with REX.W for the end of an epilog.
pub const TAIL_JMP: Opcode = JMP.with(Form::W);
/// Each takes the digit of its operation.
pub const SHIFT_ONCE: Opcode = one(0xD1);
pub const SHIFT_IMMEDIATE: Opcode = one(0xC1).immediate(1);
pub const SHIFT_BY_CL: Opcode = one(0xD3);
pub const CDQ: Opcode = one(0x99).with(Form::BARE);
pub const XCHG: Opcode = one(0x87);
pub const LOCK_XADD: Opcode = two(0xC1).with(Form::LOCK);
pub const LOCK_CMPXCHG: Opcode = two(0xB1).with(Form::LOCK);
/// Each takes a condition code.
pub const CMOV: Opcode = two(0x40);
pub const SET: Opcode = two(0x90).digit(0).with(Form::BYTE_RM);
pub const BT: Opcode = two(0xA3);
pub const BSF: Opcode = two(0xBC);
pub const BSR: Opcode = two(0xBD);
pub const POPCNT: Opcode = Opcode::new(Prefix::F3, Map::M0F, 0xB8);
pub const TZCNT: Opcode = Opcode::new(Prefix::F3, Map::M0F, 0xBC);
pub const LZCNT: Opcode = Opcode::new(Prefix::F3, Map::M0F, 0xBD);
pub const REP_MOVSQ: Opcode = Opcode::new(Prefix::F3, Map::One, 0xA5).with(Form::BARE.union(Form::W));
pub const REP_STOSQ: Opcode = Opcode::new(Prefix::F3, Map::One, 0xAB).with(Form::BARE.union(Form::W));
pub const ANDN: Opcode = vex(Prefix::None, Map::M0F38, 0xF2);
pub const SHLX: Opcode = vex(Prefix::P66, Map::M0F38, 0xF7);
pub const SARX: Opcode = vex(Prefix::F3, Map::M0F38, 0xF7);
pub const SHRX: Opcode = vex(Prefix::F2, Map::M0F38, 0xF7);

pub const MOVAPS: Opcode = packed(0x28);
pub const MOVAPS_STORE: Opcode = packed(0x29);
pub const ANDPS: Opcode = packed(0x54);
pub const XORPS: Opcode = packed(0x57);
pub const PCMPEQD: Opcode = Opcode::vector(Prefix::P66, Map::M0F, 0x76).with(Form::NO_EVEX);
pub const MOVD_TO_VECTOR: Opcode = Opcode::vector(Prefix::P66, Map::M0F, 0x6E);
pub const MOVD_FROM_VECTOR: Opcode = Opcode::vector(Prefix::P66, Map::M0F, 0x7E);
pub const VZEROUPPER: Opcode = vex(Prefix::None, Map::M0F, 0x77).with(Form::BARE);
const KMOVQ: Opcode = vex(Prefix::None, Map::M0F, 0x90).with(Form::W);

/// The opcode bytes that [`Opcode::scalar`] takes.
pub mod scalar {
    pub const MOVE: u8 = 0x10;
    pub const FROM_INTEGER: u8 = 0x2A;
    pub const TRUNCATE_TO_INTEGER: u8 = 0x2C;
    pub const SQRT: u8 = 0x51;
    pub const ADD: u8 = 0x58;
    pub const MUL: u8 = 0x59;
    pub const TO_OTHER_PRECISION: u8 = 0x5A;
    pub const SUB: u8 = 0x5C;
    pub const MIN: u8 = 0x5D;
    pub const DIV: u8 = 0x5E;
    pub const MAX: u8 = 0x5F;
}

/// A conversion between `float` and `integer`, whose W is the integer's.
pub const fn convert(byte: u8, float: Type, integer: Type) -> Opcode {
    let opcode = Opcode::scalar(byte, float);
    let memory = if byte == scalar::FROM_INTEGER { integer } else { float };
    Opcode { form: opcode.form.difference(Form::EVEX_W), ..opcode }.wide(integer).memory(memory.size() as u8)
}

pub const fn ucomis(ty: Type) -> Opcode {
    Opcode { prefix: if matches!(ty, Type::F32) { Prefix::None } else { Prefix::P66 }, ..Opcode::scalar(0x2E, ty) }
}

pub const fn round(ty: Type) -> Opcode {
    let byte = if matches!(ty, Type::F32) { 0x0A } else { 0x0B };
    Opcode { prefix: Prefix::P66, map: Map::M0F3A, ..Opcode::scalar(byte, ty) }.immediate(1)
}

/// From memory, or for a general register also from another, extending a small type to 32 bits.
#[inline]
pub const fn load(ty: Type) -> Opcode {
    match ty {
        Type::U8 => two(0xB6).with(Form::BYTE_RM),
        Type::U16 => two(0xB7),
        Type::I8 => two(0xBE).with(Form::BYTE_RM),
        Type::I16 => two(0xBF),
        Type::F32 | Type::F64 | Type::V64 => Opcode::scalar(scalar::MOVE, ty),
        Type::V128 | Type::V256 | Type::V512 => packed(scalar::MOVE).over(ty),
        Type::Mask => KMOVQ,
        _ => MOV_LOAD.wide(ty),
    }
}

#[inline]
pub const fn store(ty: Type) -> Opcode {
    if ty.is_integer() { MOV_STORE.sized(ty) } else { load(ty).plus(1) }
}

/// These hold their register in the opcode byte.
pub const PUSH: Opcode = one(0x50);
pub const POP: Opcode = one(0x58);
pub const MOV_CONSTANT: Opcode = one(0xB8);
pub const BSWAP: Opcode = two(0xC8);
