//! The machine instructions of x64 between selection and encoding. Comments show `[uses] -> results`.

use super::opcodes::{Opcode, Short};
use crate::backend::code::{Address, Label, StackAlloc, VReg};
use crate::backend::runtime::EntryPoint;
use crate::ir::{Cond, Local, Type};

/// The values of [`crate::backend::code::Operand::field`].
pub mod field {
    /// The opcode implies the register.
    pub const IMPLICIT: u8 = 0;
    pub const REG: u8 = 1;
    pub const RM: u8 = 2;
    pub const VVVV: u8 = 3;
    pub const BASE: u8 = 4;
    pub const INDEX: u8 = 5;
    pub const MASK: u8 = 6;
    /// The register in the upper half of the immediate.
    pub const IS4: u8 = 7;
    pub const COUNT: usize = 8;
}

/// A hardware condition code, or one of the two that floating-point equality needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const OVERFLOW: Self = Self(0);
    pub const BELOW: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const SIGN: Self = Self(8);
    pub const PARITY: Self = Self(10);
    pub const ORDERED_EQUAL: Self = Self(16);

    /// The code for a comparison of integers.
    pub fn of(cond: Cond) -> Self {
        Self([4, 5, 12, 14, 15, 13, 2, 6, 7, 3][cond as usize])
    }

    #[must_use]
    pub fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn is_hardware(self) -> bool {
        self.0 < Self::ORDERED_EQUAL.0
    }
}

/// One hardware instruction, whose operands each name the field that they fill.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// The memory operand. If there is none, `rm` is an operand's register or spill slot.
    pub memory: Option<Address>,
    pub immediate: i32,
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Op {
    Plain(Instruction),
    /// `[base, value]` or `[base] -> value`, at an offset. Most instructions are this or the next.
    Based(Short, i32),
    /// `[value]` or `-> value`
    Local(Short, Local, i32),
    /// Writes only the lowest lane of its result, so that is zeroed first to cut the dependency on it.
    Partial(Instruction),
    /// `[a, b] -> sum`, or `[a] -> sum` with an immediate: whichever of `add`, `inc` and `lea` suits the registers.
    Add(Type, Option<i32>),
    /// `[a]` Sets the flags for a comparison with zero. A test for equality may reuse those of the previous instruction.
    TestZero {
        ty: Type,
        cond: Cond,
    },
    /// `[base, indices] -> result`, or `[kept, mask, base, indices] -> result`, for a result of this type.
    Gather(Instruction, Type),
    /// `[a] -> swapped`, tied.
    ByteSwap(Type),
    /// `-> 0 or 1`
    Set(Cc),
    /// `[otherwise, chosen] -> result`, tied, for registers that have no conditional move.
    MoveIf(Cc, Type),
    /// `[float] -> integer`
    SaturatingConvert {
        float: Type,
        integer: Type,
    },
    /// `[size] -> address`, tied.
    StackAlloc(StackAlloc),
    Branch(Cc),
    ThrowIf(Cc, Label),
    /// `[index] -> temporary, temporary`
    Switch,
    Call(EntryPoint),
    CallIndirect(Instruction),
    /// Through the cell at this constant address, or else at the one in the cell register.
    CallCell(Option<VReg>),
    /// An index into [`crate::backend::code::Code::unmanaged`]. A computed address is in `rax`.
    Unmanaged(u32),
    Barrier(EntryPoint),
    ReturnLabel(crate::backend::code::ReturnLabel),
    TailJump(EntryPoint),
}
