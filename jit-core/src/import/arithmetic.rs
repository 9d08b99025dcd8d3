//! Arithmetic, comparisons and conversions, with the implicit widening that IL allows.

use jit_ee::Helper;

use super::Importer;
use super::stack::{Item, Known, WRONG_TYPE};
use crate::error::Result;
use crate::ir::{BinaryOp, CallFlags, Cond, Conversion, Inst, Op, Throw, Type, UnaryOp, Value};

/// How an integer is read, and so how an `I32` widens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// The target of a conversion.
#[derive(Clone, Copy)]
pub struct Integer {
    pub ty: Type,
    pub sign: Sign,
}

impl Integer {
    pub const I8: Self = Self { ty: Type::I8, sign: Sign::Signed };
    pub const U8: Self = Self { ty: Type::U8, sign: Sign::Unsigned };
    pub const I16: Self = Self { ty: Type::I16, sign: Sign::Signed };
    pub const U16: Self = Self { ty: Type::U16, sign: Sign::Unsigned };
    pub const I32: Self = Self { ty: Type::I32, sign: Sign::Signed };
    pub const U32: Self = Self { ty: Type::I32, sign: Sign::Unsigned };
    pub const I64: Self = Self { ty: Type::I64, sign: Sign::Signed };
    pub const U64: Self = Self { ty: Type::I64, sign: Sign::Unsigned };

    fn range(self) -> (i128, i128) {
        let bits = self.ty.size() * 8;
        if self.sign == Sign::Signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }
}

impl Importer<'_, '_, '_> {
    /// An integer or pointer as an `I64`.
    pub(super) fn widen(&mut self, value: Value, sign: Sign) -> Result<Value> {
        if self.type_of(value) == Type::I32 && sign == Sign::Unsigned {
            return Ok(self.emit().convert(Conversion::ZeroExtend, Type::I64, value));
        }
        self.coerce(value, Type::I64)
    }

    /// Pops two operands and brings them to one size. Pointers keep their types.
    fn pop_pair(&mut self, sign: Sign) -> Result<(Value, Value)> {
        let b = self.pop_value()?;
        let a = self.pop_value()?;
        match (self.type_of(a), self.type_of(b)) {
            (Type::I32, Type::I32) | (Type::F32, Type::F32) | (Type::F64, Type::F64) => Ok((a, b)),
            (x, y) if x.is_pointer_sized() && y.is_pointer_sized() => Ok((a, b)),
            (Type::I32, y) if y.is_pointer_sized() => Ok((self.widen(a, sign)?, b)),
            (x, Type::I32) if x.is_pointer_sized() => Ok((a, self.widen(b, sign)?)),
            _ => Ok((self.coerce(a, Type::F64)?, self.coerce(b, Type::F64)?)),
        }
    }

    /// Pops the operands of `op`, and works out the type of its result.
    fn pop_operands(&mut self, op: BinaryOp, sign: Sign) -> Result<(Value, Value, Type)> {
        let (a, b) = self.pop_pair(sign)?;
        Ok(match (op, self.type_of(a).is_gc(), self.type_of(b).is_gc()) {
            (_, false, false) => (a, b, self.type_of(a)),
            (BinaryOp::Add | BinaryOp::Sub, true, false) => (a, b, Type::ByRef),
            (BinaryOp::Add, false, true) => (b, a, Type::ByRef),
            // Both must be read at one instant, since their object may move.
            (BinaryOp::Sub, true, true) => (a, b, Type::I64),
            _ => (self.coerce(a, Type::I64)?, self.coerce(b, Type::I64)?, Type::I64),
        })
    }

    pub(super) fn binary(&mut self, op: BinaryOp) -> Result<()> {
        let (a, b, ty) = self.pop_operands(op, Sign::Signed)?;
        let result = match op {
            BinaryOp::Rem if ty.is_float() => {
                let helper = if ty == Type::F32 { Helper::FLTREM } else { Helper::DBLREM };
                self.call_helper(helper, &[a, b], ty, CallFlags::PURE)
            }
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div => self.emit().binary(op, ty, a, b),
            _ if ty.is_float() => return Err(WRONG_TYPE),
            _ => self.emit().binary(op, ty, a, b),
        };
        self.push(result);
        Ok(())
    }

    pub(super) fn checked_binary(&mut self, op: BinaryOp, sign: Sign) -> Result<()> {
        let (a, b, ty) = self.pop_operands(op, sign)?;
        if ty.is_float() {
            return Err(WRONG_TYPE);
        }
        let result = self.emit().fold(Inst::new(Op::Checked { op, signed: sign == Sign::Signed }, ty, [a, b]));
        self.push(result);
        Ok(())
    }

    pub(super) fn shift(&mut self, op: BinaryOp) -> Result<()> {
        let count = self.pop_as(Type::I32)?;
        let value = self.pop_integer()?;
        let ty = self.type_of(value);
        let result = self.emit().binary(op, ty, value, count);
        self.push(result);
        Ok(())
    }

    /// Pops an `I32` or an `I64`.
    pub(super) fn pop_integer(&mut self) -> Result<Value> {
        let value = self.pop_value()?;
        if self.type_of(value) == Type::I32 { Ok(value) } else { self.coerce(value, Type::I64) }
    }

    fn pop_number(&mut self) -> Result<Value> {
        match self.peek(0)? {
            Item::Value(value, _) if self.type_of(value).is_float() => self.pop_value(),
            _ => self.pop_integer(),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp) -> Result<()> {
        let value = if op == UnaryOp::Not { self.pop_integer()? } else { self.pop_number()? };
        let result = self.emit().unary(op, value);
        self.push(result);
        Ok(())
    }

    /// Pops two operands and compares them. `sign` says how an `I32` widens to meet an `I64`.
    pub(super) fn pop_comparison(&mut self, cond: Cond, sign: Sign) -> Result<Value> {
        if let (Item::Boxed(_), Item::Value(other, _)) = (self.peek(1)?, self.peek(0)?)
            && self.function.as_int(other) == Some(0)
            && matches!(cond, Cond::Eq | Cond::Ne | Cond::UGt)
        {
            self.pop()?;
            return self.pop_test(if cond == Cond::Eq { Cond::Eq } else { Cond::Ne });
        }
        let (a, b) = self.pop_pair(sign)?;
        Ok(self.emit().compare(cond, a, b))
    }

    pub(super) fn compare(&mut self, cond: Cond) -> Result<()> {
        let result = self.pop_comparison(cond, Sign::Signed)?;
        self.push_bool(result);
        Ok(())
    }

    pub(super) fn push_bool(&mut self, value: Value) {
        self.push(Item::Value(value, Known::Small(Type::U8)));
    }

    /// Pops an operand and compares it with zero or null.
    pub(super) fn pop_test(&mut self, cond: Cond) -> Result<Value> {
        let value = match self.pop()? {
            Item::Boxed(boxed) => self.box_is_present(boxed),
            item => self.value_of(item)?,
        };
        if !self.type_of(value).is_integer() {
            return Err(WRONG_TYPE);
        }
        let zero = self.function.zero(self.type_of(value));
        Ok(self.emit().compare(cond, value, zero))
    }

    /// Throws unless `cond` holds.
    pub(super) fn check(&mut self, cond: Cond, a: Value, b: Value, throw: Throw) {
        self.emit().fold(Inst::new(Op::Check { cond, throw }, Type::Void, [a, b]));
    }

    pub(super) fn convert_to_integer(&mut self, to: Integer) -> Result<()> {
        let mut value = self.pop_number()?;
        if self.type_of(value).is_float() {
            // A small result is the saturated `int`, cut down.
            let conversion = if to.sign == Sign::Signed || to.ty.is_small() {
                Conversion::FloatToInt
            } else {
                Conversion::FloatToUint
            };
            value = self.emit().convert(conversion, to.ty.widened(), value);
        }
        self.push_resized(value, to, to.sign)
    }

    fn push_resized(&mut self, value: Value, to: Integer, source: Sign) -> Result<()> {
        let value = if to.ty == Type::I64 { self.widen(value, source)? } else { value };
        let item = self.conform(value.into(), to.ty.into())?;
        self.push(item);
        Ok(())
    }

    pub(super) fn convert_checked(&mut self, to: Integer, source: Sign) -> Result<()> {
        let mut value = self.pop_number()?;
        let mut from = Integer { ty: self.type_of(value), sign: source };
        if from.ty.is_float() {
            from = if to.ty.is_small() { Integer::I32 } else { to };
            let helper = match (from.ty, from.sign) {
                (Type::I32, Sign::Signed) => Helper::DBL2INT_OVF,
                (Type::I32, Sign::Unsigned) => Helper::DBL2UINT_OVF,
                (_, Sign::Signed) => Helper::DBL2LNG_OVF,
                (_, Sign::Unsigned) => Helper::DBL2ULNG_OVF,
            };
            let double = self.coerce(value, Type::F64)?;
            value = self.call_helper(helper, &[double], from.ty, CallFlags::NO_WRITES | CallFlags::IDEMPOTENT);
        }
        self.check_fits(value, from, to);
        self.push_resized(value, to, from.sign)
    }

    fn check_fits(&mut self, value: Value, from: Integer, to: Integer) {
        let (from_low, from_high) = from.range();
        let (to_low, to_high) = to.range();
        let low = from_low.max(to_low);
        let high = from_high.min(to_high);
        if (low, high) == (from_low, from_high) {
            return;
        }
        let (cond, subject, bound) = if low == 0 && high == (Integer { sign: Sign::Signed, ..from }).range().1 {
            (Cond::Ge, value, self.function.int(from.ty, 0))
        } else if low == 0 {
            (Cond::ULe, value, self.function.int(from.ty, high as i64))
        } else {
            // A signed value fits if cutting it down loses nothing.
            let mut emit = self.emit();
            let narrow =
                if from.ty == Type::I64 { emit.convert(Conversion::Truncate, Type::I32, value) } else { value };
            let narrow = emit.normalize(to.ty, narrow);
            let again =
                if from.ty == Type::I64 { emit.convert(Conversion::SignExtend, Type::I64, narrow) } else { narrow };
            (Cond::Eq, again, value)
        };
        self.check(cond, subject, bound, Throw::Overflow);
    }

    pub(super) fn convert_to_float(&mut self, to: Type, source: Sign) -> Result<()> {
        let value = self.pop_number()?;
        let result = match self.type_of(value) {
            Type::F32 | Type::F64 => self.coerce(value, to)?,
            _ if source == Sign::Signed => self.emit().convert(Conversion::IntToFloat, to, value),
            Type::I64 => self.emit().convert(Conversion::UintToFloat, to, value),
            _ => {
                let wide = self.widen(value, Sign::Unsigned)?;
                self.emit().convert(Conversion::IntToFloat, to, wide)
            }
        };
        self.push(result);
        Ok(())
    }

    pub(super) fn check_finite(&mut self) -> Result<()> {
        let value = self.pop_value()?;
        let (ty, exponent) = match self.type_of(value) {
            Type::F32 => (Type::I32, f32::INFINITY.to_bits().into()),
            Type::F64 => (Type::I64, f64::INFINITY.to_bits() as i64),
            _ => return Err(WRONG_TYPE),
        };
        let bits = self.emit().convert(Conversion::Bits, ty, value);
        let mask = self.function.int(ty, exponent);
        let masked = self.emit().binary(BinaryOp::And, ty, bits, mask);
        self.check(Cond::Ne, masked, mask, Throw::Overflow);
        self.push(value);
        Ok(())
    }
}
