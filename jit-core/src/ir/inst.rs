//! Instructions: the operations, their operands and their effects.

use super::{CallId, LayoutId, Local, Location, Type, Value, VectorId};
use crate::simd::Intrinsic;

/// Operands are listed in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A removed instruction. No pass leaves one in a block.
    Nop,
    /// `[value]` A replaced value. No pass leaves a use of one: see [`super::Function::resolve_aliases`].
    Alias,
    /// A block parameter, which other compilers call a phi. The edges into its block pass its value.
    BlockParam,
    /// A further result of an instruction. `Result(n)` belongs to the instruction whose number is n lower.
    Result(u8),

    /// A constant, which is in no block. An `I32` is kept sign-extended. A `Ref` is null or an object that never moves.
    Int(i64),
    /// A constant: the address of something in the runtime, which a relocation may reach.
    Address(u64),
    /// A constant: the bits of an `F32` or `F64`.
    Float(u64),
    /// A constant: the bytes of a vector or mask.
    Vector(VectorId),
    /// An address within a local, which like a constant is in no block. Using it exposes the local, except as the
    /// address of a `Copy` or `Zero`, or as an argument whose role allows it.
    LocalAddress {
        local: Local,
        offset: i32,
    },

    /// Parameters come first in the entry block. The upper bits of small ones are undefined.
    Param(Location),
    /// Comes first in the entry of a catch or filter.
    Exception,

    /// `[a]`
    Unary(UnaryOp),
    /// `[a, b]`
    Binary(BinaryOp),
    /// `[a, b]` An `Add`, `Sub` or `Mul` that throws on overflow.
    Checked {
        op: BinaryOp,
        signed: bool,
    },
    /// `[a, b]` Gives an `I32`, 0 or 1.
    Compare(Cond),
    /// `[a]`
    Convert(Conversion),
    /// `[condition, if_nonzero, if_zero]`
    Select,
    /// `[base, index]` `base + index * scale + offset`, with an `I64` index. With a `Ref` base, an element of that array or string.
    Index {
        scale: u32,
        offset: i32,
    },

    LoadLocal {
        local: Local,
        offset: i32,
        ty: Type,
    },
    /// `[value]`
    StoreLocal {
        local: Local,
        offset: i32,
        ty: Type,
    },
    /// `[address]`
    Load {
        offset: i32,
        ty: Type,
    },
    /// `[address, value]` Storing a `Ref` takes a write barrier: see [`Flags::HEAP`].
    Store {
        offset: i32,
        ty: Type,
    },
    /// `[destination, source]` Acts as if the source were read whole first when both lie in one local.
    Copy {
        layout: LayoutId,
        destination_offset: i32,
        source_offset: i32,
    },
    /// `[destination]`
    Zero {
        layout: LayoutId,
        offset: i32,
    },
    /// `[address, value]`, or `[address, value, comparand]`. Gives the old contents, and is a full fence.
    Atomic {
        op: AtomicOp,
        ty: Type,
    },
    /// No access moves across it. Only a `full` one also orders earlier stores before later loads.
    Fence {
        full: bool,
    },

    /// `[address]` Throws if it is null.
    NullCheck,
    /// `[a, b]` Throws unless the condition holds.
    Check {
        cond: Cond,
        throw: Throw,
    },
    /// `[value]` Keeps the object alive up to here.
    KeepAlive,
    /// `[size]` Grows the frame. A size of zero gives null.
    StackAlloc {
        zeroed: bool,
    },
    /// The address that the call with [`super::CallFlags::RETURN_LABEL`] returns to.
    ReturnLabel,
    /// Operands as [`super::Call`] describes them.
    Call(CallId),
    /// Operands as its row describes them. One that touches memory or has another effect is `VOLATILE`.
    Intrinsic(Intrinsic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Not,
    ByteSwap,
    PopCount,
    LeadingZeros,
    TrailingZeros,
    Abs,
    Sqrt,
    Floor,
    Ceiling,
    /// To nearest, ties to even.
    Round,
    Truncate,
}

/// `Add`, `Sub`, `Mul` and `Div` also serve floats. Shift counts are `I32`s, taken modulo the width.
/// Integer division throws on a zero divisor, and signed division on overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    UDiv,
    Rem,
    URem,
    MulHigh,
    UMulHigh,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    UShr,
    RotateLeft,
    RotateRight,
}

impl BinaryOp {
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::MulHigh | Self::UMulHigh | Self::And | Self::Or | Self::Xor)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::UDiv | Self::Rem | Self::URem)
    }
}

/// On floats, `Ne` and the `U` conditions hold when an operand is NaN, and the others do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    ULt,
    ULe,
    UGt,
    UGe,
}

impl Cond {
    /// The condition that holds with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Cond::*;
        [Eq, Ne, Gt, Ge, Lt, Le, UGt, UGe, ULt, ULe][self as usize]
    }

    /// The same comparison of integers taken as unsigned.
    pub fn unsigned(self) -> Self {
        use Cond::*;
        [Eq, Ne, ULt, ULe, UGt, UGe, ULt, ULe, UGt, UGe][self as usize]
    }

    /// The condition that holds exactly when this one fails, for operands of type `ty`.
    pub fn negated(self, ty: Type) -> Self {
        use Cond::*;
        let table = if ty.is_float() {
            [Ne, Eq, UGe, UGt, ULe, ULt, Ge, Gt, Le, Lt]
        } else {
            [Ne, Eq, Ge, Gt, Le, Lt, UGe, UGt, ULe, ULt]
        };
        table[self as usize]
    }
}

/// A change of type or representation. The instruction's own type is that of the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// `I32` to `I32`: the low bits, extended as a load of this small type would.
    Normalize(Type),
    /// `I32` to `I64`.
    SignExtend,
    /// `I32` to `I64`.
    ZeroExtend,
    /// `I64` to `I32`.
    Truncate,
    /// From `I32` or `I64`.
    IntToFloat,
    /// From `I64`.
    UintToFloat,
    /// Saturates; NaN gives zero.
    FloatToInt,
    /// Saturates; NaN gives zero.
    FloatToUint,
    /// Whatever the hardware gives when out of range.
    FloatToIntNative,
    FloatToFloat,
    /// The same bits, between a general and a floating-point or vector register.
    Bits,
    /// The same bits, between `I64`, `Ref` and `ByRef`. Objects move, so it stays where it is and is never merged.
    Retype,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Exchange,
    CompareExchange,
    Add,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Throw {
    IndexOutOfRange,
    Overflow,
    DivideByZero,
    /// No exception: the process ends at once.
    FailFast,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// The address (a copy's destination) may be null, and the access doubles as the null check.
        /// An access without it may rely on an earlier check or branch, so it cannot move up.
        const MAY_FAULT = 1;
        /// The same for a copy's source.
        const SOURCE_MAY_FAULT = 1 << 1;
        const VOLATILE = 1 << 2;
        /// No store changes what this load reads.
        const INVARIANT = 1 << 3;
        /// The destination is in the heap. With neither this nor `NOT_HEAP`, the write barrier checks.
        const HEAP = 1 << 4;
        const NOT_HEAP = 1 << 5;
        /// The result is never null.
        const NON_NULL = 1 << 6;
        /// The result is a length: from zero to `i32::MAX`.
        const LENGTH = 1 << 7;
        /// The access moves a register's worth of a struct for a call, parameter or result, whatever fields it covers.
        /// On a local it may run past the struct's end, as far as the next multiple of eight bytes.
        const PIECE = 1 << 8;
        /// The access is to a field of a class, so to no array element or static.
        const FIELD = 1 << 9;
        /// A call may have an argument whose role is not `Value`.
        const PASSES_STRUCTS = 1 << 10;
        /// This sum steps a pointer variable in a loop. What uses it is not rewritten to use the old pointer, which would
        /// then need a register of its own.
        const STEP = 1 << 11;
        /// This load of an object's class serves one branch, whose second edge leads to code that is right for any
        /// object, null included. Until GVN or threading has drawn conclusions from the branch, it may take that edge.
        const GUARD = 1 << 15;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// The type of the first result.
    pub ty: Type,
    pub flags: Flags,
    /// The operand count, or `POOLED`: then `operands` holds `NONE`, and a start and a length in the function's pool.
    pub(super) count: u8,
    /// The slots that are not used hold `NONE`.
    pub(super) operands: [Value; Self::INLINE_OPERANDS],
}

const _: () = assert!(size_of::<Inst>() == 32);

impl Inst {
    pub(super) const INLINE_OPERANDS: usize = 3;
    pub(super) const POOLED: u8 = u8::MAX;

    /// An instruction of up to three operands. [`super::Function::make`] takes any number.
    #[inline]
    pub fn new<const N: usize>(op: Op, ty: Type, args: [Value; N]) -> Self {
        let mut operands = [Value::NONE; Self::INLINE_OPERANDS];
        operands[..N].copy_from_slice(&args);
        Self { op, ty, flags: Flags::empty(), count: N as u8, operands }
    }

    #[must_use]
    pub fn with(mut self, flags: Flags) -> Self {
        self.flags |= flags;
        self
    }

    /// An operand of an instruction that has at most three. [`super::Function::args`] serves all.
    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        debug_assert!(index < usize::from(self.count) && self.count != Self::POOLED);
        self.operands[index]
    }

    /// Its operands, filled up with [`Value::NONE`], unless it has more than three.
    #[inline]
    pub fn few_args(&self) -> Option<&[Value; Self::INLINE_OPERANDS]> {
        (self.count != Self::POOLED).then_some(&self.operands)
    }

    /// Its part of the function's pool, if it is `POOLED`.
    #[inline]
    pub(super) fn pooled(&self) -> std::ops::Range<usize> {
        let [_, start, len] = self.operands.map(|number| number.0 as usize);
        start..start + len
    }

    #[inline]
    pub fn is_floating(&self) -> bool {
        matches!(self.op, Op::Int(_) | Op::Address(_) | Op::Float(_) | Op::Vector(_) | Op::LocalAddress { .. })
    }

    #[inline]
    pub fn may_throw(&self) -> bool {
        match self.op {
            Op::Binary(op) => op.is_division() && !self.ty.is_float(),
            Op::Checked { .. } | Op::NullCheck | Op::Check { .. } | Op::StackAlloc { .. } | Op::Call(_) => true,
            _ => self.flags.intersects(Flags::MAY_FAULT | Flags::SOURCE_MAY_FAULT),
        }
    }

    /// Whether its result, and whether it throws, depend on its operands alone.
    #[inline]
    pub fn is_pure(&self) -> bool {
        match self.op {
            Op::Convert(conversion) => conversion != Conversion::Retype,
            Op::Intrinsic(_) => !self.flags.contains(Flags::VOLATILE),
            Op::Unary(_) | Op::Binary(_) | Op::Checked { .. } | Op::Compare(_) | Op::Select | Op::Index { .. } => true,
            _ => false,
        }
    }

    /// Whether it must run even if nothing uses its results. Of a call, [`super::CallFlags`] may know better.
    #[inline]
    pub fn has_effect(&self) -> bool {
        let acts = matches!(
            self.op,
            Op::StoreLocal { .. }
                | Op::Store { .. }
                | Op::Copy { .. }
                | Op::Zero { .. }
                | Op::Atomic { .. }
                | Op::Fence { .. }
                | Op::KeepAlive
        );
        acts || self.flags.contains(Flags::VOLATILE) || self.may_throw()
    }
}
