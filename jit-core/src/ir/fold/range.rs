//! The least and greatest value that an integer can have.

use super::{bit_width, unsigned};
use crate::ir::{BinaryOp, Cond, Conversion, Flags, Function, Inst, Op, Type, UnaryOp, Value};

/// The numbers from `low` to `high`, both included, taken as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

/// What is known about values beyond their definitions. `()` knows nothing.
pub trait Knowledge {
    /// Narrows the range that a definition gives.
    fn narrow(&self, function: &Function, value: Value, range: Range) -> Range;
}

impl Knowledge for () {
    #[inline]
    fn narrow(&self, _: &Function, _: Value, range: Range) -> Range {
        range
    }
}

/// How many definitions deep the rules of folding look.
const FOLDING_DEPTH: u32 = 2;

impl Range {
    pub const BOOLEAN: Self = Self::new(0, 1);
    const LENGTH: Self = Self::new(0, i32::MAX as i64);

    pub const fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    #[inline]
    pub const fn of_type(ty: Type) -> Self {
        match ty {
            Type::I8 => Self::new(i8::MIN as i64, i8::MAX as i64),
            Type::U8 => Self::new(0, u8::MAX as i64),
            Type::I16 => Self::new(i16::MIN as i64, i16::MAX as i64),
            Type::U16 => Self::new(0, u16::MAX as i64),
            Type::I32 => Self::new(i32::MIN as i64, i32::MAX as i64),
            _ => Self::new(i64::MIN, i64::MAX),
        }
    }

    /// The range that the nearest definitions show.
    #[inline]
    pub fn of(function: &Function, value: Value) -> Self {
        Self::given(function, value, FOLDING_DEPTH, &())
    }

    #[inline]
    pub fn given(function: &Function, value: Value, depth: u32, knowledge: &impl Knowledge) -> Self {
        let inst = &function[value];
        let range = match inst.op {
            Op::Int(constant) => return Self::new(constant, constant),
            _ if inst.flags.contains(Flags::LENGTH) => Self::LENGTH,
            Op::Compare(_) => Self::BOOLEAN,
            Op::Load { ty, .. } | Op::LoadLocal { ty, .. } | Op::Convert(Conversion::Normalize(ty)) => {
                Self::of_type(ty)
            }
            Op::Unary(_) | Op::Binary(_) | Op::Convert(_) | Op::Select => {
                Self::computed(function, inst, depth, knowledge)
            }
            _ => Self::of_type(inst.ty),
        };
        knowledge.narrow(function, value, range)
    }

    /// Kept out of line, so that the common cases above cost no call.
    #[inline(never)]
    fn computed(function: &Function, inst: &Inst, depth: u32, knowledge: &impl Knowledge) -> Self {
        let full = Self::of_type(inst.ty);
        let operand = |index: usize| Self::given(function, inst.arg(index), depth - 1, knowledge);
        match inst.op {
            Op::Unary(UnaryOp::PopCount | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros) => {
                Self::new(0, bit_width(inst.ty).into())
            }
            Op::Convert(Conversion::SignExtend) if depth == 0 => Self::of_type(Type::I32),
            Op::Convert(Conversion::ZeroExtend) => {
                let narrow = (depth > 0).then(|| operand(0)).filter(|narrow| narrow.low >= 0);
                narrow.unwrap_or(Self::new(0, u32::MAX.into()))
            }
            _ if depth == 0 || !matches!(inst.ty, Type::I32 | Type::I64) => full,
            Op::Convert(Conversion::SignExtend | Conversion::Truncate) => operand(0).or(full),
            Op::Select => operand(1).union(operand(2)),
            Op::Binary(op) => Self::binary(op, inst.ty, || operand(0), operand(1)).map_or(full, |range| range.or(full)),
            _ => full,
        }
    }

    /// The range of the result if nothing wraps round.
    pub fn binary(op: BinaryOp, ty: Type, left: impl FnOnce() -> Self, b: Self) -> Option<Self> {
        let count = (b.low == b.high).then(|| b.low as u32 % bit_width(ty));
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) && b == Self::of_type(ty) {
            return None;
        }
        let a = left();
        let scaled = |low: i64, high: i64| {
            let corners = [a.low.checked_mul(low)?, a.low.checked_mul(high)?, a.high.checked_mul(low)?];
            let last = a.high.checked_mul(high)?;
            Some(Self::new(corners.into_iter().fold(last, i64::min), corners.into_iter().fold(last, i64::max)))
        };
        Some(match op {
            BinaryOp::Add => Self::new(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
            BinaryOp::Sub => Self::new(a.low.checked_sub(b.high)?, a.high.checked_sub(b.low)?),
            BinaryOp::Mul => scaled(b.low, b.high)?,
            BinaryOp::Shl => count.filter(|&count| count < i64::BITS - 1).and_then(|n| scaled(1 << n, 1 << n))?,
            BinaryOp::And => Self::new(0, [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?),
            BinaryOp::Or | BinaryOp::Xor if a.low >= 0 && b.low >= 0 => Self::new(0, a.union(b).mask()),
            BinaryOp::UShr if a.low < 0 => Self::new(0, (unsigned(ty, -1) >> count.filter(|&n| n > 0)?) as i64),
            BinaryOp::Shr | BinaryOp::UShr => match count {
                Some(count) => Self::new(a.low >> count, a.high >> count),
                None => a.union(Self::new(0, 0)),
            },
            BinaryOp::URem if b.low >= 0 => Self::new(0, b.high.max(1) - 1),
            BinaryOp::Rem if b.low >= 0 => Self::new(if a.low >= 0 { 0 } else { -b.high }, b.high.max(1) - 1),
            BinaryOp::UDiv if a.low < 0 && b.low > 1 => Self::new(0, (unsigned(ty, -1) / b.low as u64) as i64),
            BinaryOp::Div | BinaryOp::UDiv if a.low >= 0 && b.low >= 0 => Self::new(0, a.high / b.low.max(1)),
            _ => return None,
        })
    }

    pub fn cannot_overflow(op: BinaryOp, signed: bool, ty: Type, a: Self, b: Self) -> bool {
        let whole = Self::of_type(ty);
        let allowed = if signed { whole } else { Self::new(0, whole.high) };
        a.within(allowed) && b.within(allowed) && Self::binary(op, ty, || a, b).is_some_and(|it| it.within(allowed))
    }

    /// Returns this range if it lies within `whole`. Otherwise the value may have wrapped, and it returns `whole`.
    fn or(self, whole: Self) -> Self {
        if self.within(whole) { self } else { whole }
    }

    pub fn within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Every bit that may be set.
    pub fn mask(self) -> i64 {
        if self.low < 0 { -1 } else { u64::MAX.checked_shr(self.high.leading_zeros()).unwrap_or(0) as i64 }
    }

    /// The part of the range for which `cond` can hold against a value of `other`. Never empty: where no part is left,
    /// the code cannot run and any answer will do.
    #[must_use]
    pub fn such_that(self, cond: Cond, other: Self) -> Self {
        let below = other.high.saturating_sub(1);
        let above = other.low.saturating_add(1);
        let (low, high) = match cond {
            Cond::Eq => (other.low, other.high),
            Cond::Ne if other == Self::new(self.low, self.low) => (above, self.high),
            Cond::Ne if other == Self::new(self.high, self.high) => (self.low, below),
            Cond::Lt => (self.low, below),
            Cond::Le => (self.low, other.high),
            Cond::Gt => (above, self.high),
            Cond::Ge => (other.low, self.high),
            Cond::ULt if other.low >= 0 => (0, below),
            Cond::ULe if other.low >= 0 => (0, other.high),
            Cond::UGt if self.low >= 0 => (above.max(1), self.high),
            Cond::UGe if self.low >= 0 => (other.low, self.high),
            _ => return self,
        };
        let narrowed = Self::new(low.max(self.low), high.min(self.high));
        if narrowed.low <= narrowed.high { narrowed } else { self }
    }

    /// The outcome of comparing any value of this range with any of `other`, if it is always the same.
    pub fn compare(self, cond: Cond, other: Self) -> Option<bool> {
        let less = |a: Self, b: Self| if a.high < b.low { Some(true) } else { (a.low >= b.high).then_some(false) };
        let below = |a: Self, b: Self| less(a.as_unsigned(), b.as_unsigned());
        let not = |outcome: Option<bool>| outcome.map(|holds| !holds);
        match cond {
            Cond::Eq | Cond::Ne if self.high < other.low || other.high < self.low => Some(cond == Cond::Ne),
            Cond::Eq | Cond::Ne => (self == other && self.low == self.high).then_some(cond == Cond::Eq),
            Cond::Lt => less(self, other),
            Cond::Gt => less(other, self),
            Cond::Ge => not(less(self, other)),
            Cond::Le => not(less(other, self)),
            Cond::ULt => below(self, other),
            Cond::UGt => below(other, self),
            Cond::UGe => not(below(self, other)),
            Cond::ULe => not(below(other, self)),
        }
    }

    /// A range whose signed order is this one's unsigned order.
    fn as_unsigned(self) -> Self {
        let one_sign = (self.low < 0) == (self.high < 0);
        if one_sign { Self::new(self.low ^ i64::MIN, self.high ^ i64::MIN) } else { Self::of_type(Type::I64) }
    }
}
