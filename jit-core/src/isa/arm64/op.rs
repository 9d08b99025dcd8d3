//! Machine instructions between selection and encoding.
//!
//! Most are a finished word but for its registers: each operand's `field` is the bit at which its number goes.

use crate::backend::code::{Label, Operand, StackAlloc};
use crate::backend::runtime::EntryPoint;
use crate::ir::{Cond, Local, Transition, Type};
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Form, Shape};

/// The `field` of an operand that the word does not name.
pub const UNNAMED: u8 = u8::MAX;

#[derive(Debug)]
pub enum Op {
    Word(u32),
    /// `[base, value]` A load or store at any offset. With no value it uses the zero register.
    Access {
        access: Access,
        anchor: Anchor,
        offset: i32,
    },
    /// `[result]`
    OutgoingAddress(i32),
    /// A conditional branch that ends its block.
    Branch(u32),
    /// A conditional branch to the code that throws.
    Guard(u32, Label),
    /// `[index]`
    Switch,
    Call(Call),
    Barrier(EntryPoint),
    ReturnLabel(crate::backend::code::ReturnLabel),
    /// `[size, result]`
    StackAlloc(StackAlloc),
    /// `[destination, source]`, or `[destination]` to clear.
    CopyWords(u32),
}

/// What an access's offset is from. Only a register is an operand.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    Register,
    Local(Local),
    Outgoing,
}

#[inline]
pub fn with_registers(word: u32, operands: &[Operand]) -> u32 {
    let bits = |operand: &Operand| u32::from(operand.reg.number()).unbounded_shl(operand.field.into());
    operands.iter().fold(word, |word, operand| word | bits(operand))
}

#[derive(Debug)]
pub struct Call {
    pub callee: Callee,
    /// For an unmanaged call, the transition and the helper that stops for a collection.
    pub transition: Option<Box<(Transition, EntryPoint)>>,
    pub tail: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Entry(EntryPoint),
    /// The code address is in its own register.
    Register,
    Cell,
}

/// A load or store of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub ty: Type,
    pub store: bool,
}

/// An access in each addressing mode.
pub struct Modes {
    pub scaled: Form,
    pub unscaled: Form,
    pub indexed: Form,
    /// The form with a 32-bit index.
    pub extended: Form,
}

impl Access {
    pub const fn load(ty: Type) -> Self {
        Self { ty, store: false }
    }

    pub const fn store(ty: Type) -> Self {
        Self { ty, store: true }
    }

    pub fn shape(self) -> Shape {
        Shape::scalar(self.ty.size())
    }

    /// The forms of this access, which must not be of a mask.
    pub fn modes(self) -> &'static Modes {
        match (self.store, self.ty.is_integer()) {
            (false, _) if matches!(self.ty, Type::I8 | Type::I16) => {
                &Modes { scaled: LDRS, unscaled: LDURS, indexed: LDRS_INDEX, extended: LDRS_UXTW }
            }
            (false, true) => &Modes { scaled: LDR, unscaled: LDUR, indexed: LDR_INDEX, extended: LDR_UXTW },
            (true, true) => &Modes { scaled: STR, unscaled: STUR, indexed: STR_INDEX, extended: STR_UXTW },
            (false, false) => &Modes { scaled: LDR_F, unscaled: LDUR_F, indexed: LDR_F_INDEX, extended: LDR_F_UXTW },
            (true, false) => &Modes { scaled: STR_F, unscaled: STUR_F, indexed: STR_F_INDEX, extended: STR_F_UXTW },
        }
    }

    /// The form that holds this offset, if one does.
    pub fn with_offset(self, offset: i64) -> Option<Form> {
        let modes = self.modes();
        [modes.scaled, modes.unscaled].into_iter().find(|form| form.accepts_at(2, self.shape(), offset))
    }
}

/// A test of the condition flags, numbered as in the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub i64);

impl Condition {
    pub const EQ: Self = Self(0);
    pub const NE: Self = Self(1);
    pub const HS: Self = Self(2);
    pub const LO: Self = Self(3);
    pub const MI: Self = Self(4);
    pub const VS: Self = Self(6);
    pub const HI: Self = Self(8);
    pub const LS: Self = Self(9);
    pub const GE: Self = Self(10);
    pub const LT: Self = Self(11);
    pub const GT: Self = Self(12);
    pub const LE: Self = Self(13);

    /// What holds after a comparison of two values of type `ty` for which `cond` does.
    pub fn after(cond: Cond, ty: Type) -> Self {
        let table = if ty.is_float() {
            [Self::EQ, Self::NE, Self::MI, Self::LS, Self::GT, Self::GE, Self::LT, Self::LE, Self::HI, Self::HS]
        } else {
            [Self::EQ, Self::NE, Self::LT, Self::LE, Self::GT, Self::GE, Self::LO, Self::LS, Self::HI, Self::HS]
        };
        table[cond as usize]
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The branch that is taken if it holds.
    pub fn branch(self, distance: i64) -> u32 {
        B_COND.encode(Shape::X, &[self.0, distance])
    }
}
