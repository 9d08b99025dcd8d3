//! x64's instructions. [`table`] lists each one once; this file has the [`Opcode`] that describes an encoding, and the
//! functions that pick an entry for a type.

mod table;

pub use self::table::*;
use crate::ir::Type;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Encoding: u16 {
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
        /// EVEX.b on registers: the vector length's bits hold a rounding mode, and vectors have 512 bits.
        const ROUNDING = 1 << 9;
        /// There is no ModRM byte, and so no operand.
        const BARE = 1 << 10;
        /// The operand-size prefix, on top of any other.
        const WORD = 1 << 11;
        /// The vector length is 128 bits whatever the operands.
        const LENGTH_128 = 1 << 12;
        /// A vector instruction whose W follows the size of its general register.
        const W_BY_REGISTER = 1 << 13;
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
    pub encoding: Encoding,
}

impl Opcode {
    /// No instruction, for the gaps in tables.
    pub const NONE: Self = Self::one_byte(0);

    pub const fn is_none(self) -> bool {
        self.byte == 0 && matches!(self.map, Map::One)
    }

    /// An opcode of the first map, with no prefix.
    const fn one_byte(byte: u8) -> Self {
        Self {
            byte,
            map: Map::One,
            prefix: Prefix::None,
            digit: None,
            length: 0,
            immediate_bytes: 0,
            memory_bytes: 0,
            encoding: Encoding::empty(),
        }
    }

    #[must_use]
    pub const fn with(self, encoding: Encoding) -> Self {
        Self { encoding: self.encoding.union(encoding), ..self }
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

    /// Embeds the low bits of a rounding immediate.
    #[must_use]
    pub const fn rounding(self, mode: u8) -> Self {
        Self { length: mode & 3, ..self.with(Encoding::ROUNDING) }
    }

    /// Adds to the opcode byte, as a condition code does.
    #[must_use]
    pub const fn plus(self, amount: u8) -> Self {
        Self { byte: self.byte + amount, ..self }
    }

    /// Sets the vector length for this type.
    #[must_use]
    pub const fn over(self, ty: Type) -> Self {
        Self { length: (ty.size() / 32) as u8, ..self }
    }

    /// Sets W if the type has 64 bits.
    #[inline]
    #[must_use]
    pub const fn wide(self, ty: Type) -> Self {
        if ty.size() == 8 { self.with(Encoding::W) } else { self }
    }

    /// Sets the operand size for an integer type. The opcode of the byte form must be this one with its lowest bit
    /// clear.
    #[inline]
    #[must_use]
    pub const fn sized(self, ty: Type) -> Self {
        match ty.size() {
            1 => Self {
                byte: self.byte & !1,
                immediate_bytes: (self.immediate_bytes != 0) as u8,
                ..self.with(if self.digit.is_some() {
                    Encoding::BYTE_RM
                } else {
                    Encoding::BYTE_REG.union(Encoding::BYTE_RM)
                })
            },
            2 if self.immediate_bytes == 4 => self.with(Encoding::WORD).immediate(2),
            2 => self.with(Encoding::WORD),
            _ => self.wide(ty),
        }
    }

    /// Whether it needs a REX prefix for these registers, since without one, byte registers 4 to 7 are the second bytes
    /// of the first four.
    #[inline(always)]
    pub fn names_low_byte(&self, reg: u8, rm: Option<u8>) -> bool {
        self.encoding.intersects(Encoding::BYTE_REG | Encoding::BYTE_RM)
            && (self.encoding.contains(Encoding::BYTE_REG) && reg >= 4
                || self.encoding.contains(Encoding::BYTE_RM) && rm >= Some(4))
    }

    /// The quick encoding of an opcode of one byte with no prefix, for a type that [`Short::suits`].
    #[inline]
    pub const fn short(self, ty: Type) -> Short {
        Short((self.byte as u32) << 8 | if matches!(ty, Type::I32) { 0 } else { Short::REX_W })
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
        Opcode::one_byte((self.0 >> 8) as u8).wide(if self.0 & Self::REX_W == 0 { Type::I32 } else { Type::I64 })
    }
}

/// The arithmetic operations whose opcodes are those of `add`, plus eight times this number or with it as the digit.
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
        ADD_LOAD.plus(self as u8 * 8).sized(ty)
    }

    /// `rm op= reg`
    pub const fn store(self, ty: Type) -> Opcode {
        ADD_STORE.plus(self as u8 * 8).sized(ty)
    }

    /// `rm op= immediate`
    #[inline]
    pub const fn immediate(self, ty: Type, value: i32) -> Opcode {
        let short = ty.size() > 1 && value as i8 as i32 == value;
        let opcode = if short { ADD_BYTE } else { ADD_IMMEDIATE };
        opcode.digit(self as u8).sized(ty)
    }
}

/// Picks the instruction for a `float` or for a `double`.
#[inline]
pub const fn scalar(ty: Type, single: Opcode, double: Opcode) -> Opcode {
    if matches!(ty, Type::F32) { single } else { double }
}

pub const fn from_integer(float: Type, integer: Type) -> Opcode {
    scalar(float, CVTSI2SS, CVTSI2SD).wide(integer).memory(integer.size() as u8)
}

pub const fn truncate_to_integer(float: Type, integer: Type) -> Opcode {
    scalar(float, CVTTSS2SI, CVTTSD2SI).wide(integer)
}

pub const fn ucomis(ty: Type) -> Opcode {
    scalar(ty, UCOMISS, UCOMISD)
}

pub const fn round(ty: Type) -> Opcode {
    scalar(ty, ROUNDSS, ROUNDSD).immediate(1)
}

/// The move into a register from memory, or from another general register. It extends a small type to 32 bits.
#[inline]
pub const fn load(ty: Type) -> Opcode {
    match ty {
        Type::U8 => MOVZX_BYTE,
        Type::U16 => MOVZX_WORD,
        Type::I8 => MOVSX_BYTE,
        Type::I16 => MOVSX_WORD,
        Type::F32 | Type::F64 | Type::V64 => scalar(ty, MOVSS, MOVSD),
        Type::V128 | Type::V256 | Type::V512 => MOVUPS.over(ty),
        Type::Mask => KMOVQ,
        _ => MOV_LOAD.wide(ty),
    }
}

#[inline]
pub const fn store(ty: Type) -> Opcode {
    if ty.is_integer() { MOV_STORE.sized(ty) } else { load(ty).plus(1) }
}
