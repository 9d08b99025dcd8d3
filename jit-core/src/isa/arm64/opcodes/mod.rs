//! The opcode table, in three parts, and its encoder.
//!
//! A [`Form`] is one instruction: its fixed bits, and a class that says where its operands and its
//! [`Shape`] go. Forms are plain data, so that selection and the intrinsic table can name them.

mod field;
mod immediate;
#[cfg(test)]
pub mod oracle;

use field::{Field, Sizing};
pub use immediate::{bitmask, float_immediate, integer_moves};

/// How much of its registers an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Scalar,
    /// 64 bits. In a widening or narrowing instruction, the lower half.
    Half,
    /// 128 bits. In a widening or narrowing instruction, the upper half.
    Full,
}

/// An instruction's operand size, or for a vector its arrangement specifier, such as `4S`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The base-2 logarithm of the bytes in a lane, a scalar or an access. The narrow one, if there are two.
    pub lane: u8,
    pub width: Width,
}

impl Shape {
    pub const W: Self = Self::scalar(4);
    pub const X: Self = Self::scalar(8);
    pub const Q: Self = Self::scalar(16);
    pub const BYTES: Self = Self { lane: 0, width: Width::Full };

    pub const fn scalar(bytes: u32) -> Self {
        Self { lane: bytes.trailing_zeros() as u8, width: Width::Scalar }
    }

    pub const fn vector(lane_bytes: u32, bytes: u32) -> Self {
        Self { lane: lane_bytes.trailing_zeros() as u8, width: if bytes == 16 { Width::Full } else { Width::Half } }
    }

    pub const fn lane_bits(self) -> i64 {
        8 << self.lane
    }
}

#[derive(Debug, PartialEq, Eq)]
struct Class {
    /// What follows the mnemonic, in the notation of [`oracle`].
    #[cfg(test)]
    syntax: &'static str,
    sizings: &'static [Sizing],
    fields: &'static [Field],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The mnemonic, then perhaps an underscore and what tells this form from its namesakes.
    #[cfg(test)]
    name: &'static str,
    bits: u32,
    class: &'static Class,
}

impl Form {
    pub const MOST_OPERANDS: usize = 4;
    /// No instruction, for the gaps in tables.
    pub const NONE: Self = Self {
        #[cfg(test)]
        name: "",
        bits: 0,
        class: scalar::NOP.class,
    };

    /// The word with all operands zero. Only [`Self::NONE`]'s is zero.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// The instruction word. Operands come in the assembler's order; a register is its number.
    #[inline]
    pub fn encode(self, shape: Shape, operands: &[i64]) -> u32 {
        assert!(self.accepts(shape, operands), "operands {operands:?} do not fit {:#010x} as {shape:?}", self.bits);
        let sized = self.class.sizings.iter().fold(self.bits, |word, sizing| word | sizing.bits(shape));
        self.class.fields.iter().zip(operands).fold(sized, |word, (field, &value)| word | field.bits(shape, value))
    }

    #[inline]
    pub fn accepts(self, shape: Shape, operands: &[i64]) -> bool {
        let fields = self.class.fields;
        fields.len() == operands.len() && fields.iter().zip(operands).all(|(field, &value)| field.holds(shape, value))
    }

    /// Whether the operand at `index` can have this value.
    #[inline]
    pub fn accepts_at(self, index: usize, shape: Shape, value: i64) -> bool {
        self.class.fields[index].holds(shape, value)
    }

    /// The bit at which the number of the register at `index` starts.
    #[inline]
    pub fn register_position(self, index: usize) -> u8 {
        match self.class.fields[index] {
            Field::Unsigned(at, _) => at,
            Field::FactorRegister => 16,
            field => unreachable!("{field:?} holds no register"),
        }
    }

    /// Whether the register at `index` must be in the lower half of its class.
    #[inline]
    pub fn needs_low_register(self, index: usize, shape: Shape) -> bool {
        let field = self.class.fields[index];
        field == field::named::PG_LOW || field == Field::FactorRegister && shape.lane == 1
    }
}

/// Declares forms, grouped by class: `"syntax" [sizings] [fields] { NAME bits, .. }`.
macro_rules! forms {
    ($($syntax:literal $sizings:tt $fields:tt { $($name:ident $bits:literal),* $(,)? })*) => {
        use super::field::{Field::*, Sizing::*, named::*};
        use super::{Class, Form};

        $($(pub const $name: Form = Form {
            #[cfg(test)]
            name: stringify!($name),
            bits: $bits,
            class: &Class { #[cfg(test)] syntax: $syntax, sizings: &$sizings, fields: &$fields },
        };)*)*

        #[cfg(test)]
        pub(super) const ALL: &[Form] = &[$($($name,)*)*];
    };
}

pub mod advsimd;
pub mod scalar;
pub mod sve;
