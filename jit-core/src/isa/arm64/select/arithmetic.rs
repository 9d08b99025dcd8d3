//! Binary operations, with the checks that the hardware leaves out.

use super::super::Arm64;
use super::super::op::Condition;
use super::super::registers::ZERO;
use super::conditions::Test;
use super::{Number, Read, shape_of};
use crate::backend::code::{Traits, VReg};
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{BinaryOp, Conversion, Inst, Op, Throw, Type, UnaryOp, Value};
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Form, Shape};

/// The forms of an operation whose second operand can be more than a register.
struct Family {
    plain: Form,
    immediate: Form,
    /// The form that takes the negated immediate.
    opposite: Option<Form>,
    /// The form that complements its second operand.
    inverted: Option<Form>,
    /// With the second operand shifted left, right, and right with its sign.
    shifted: [Form; 3],
}

fn family(op: BinaryOp) -> Option<Family> {
    let (plain, immediate, opposite, inverted, shifted) = match op {
        BinaryOp::Add => (ADD, ADD_IMM, Some(SUB_IMM), None, [ADD_LSL, ADD_LSR, ADD_ASR]),
        BinaryOp::Sub => (SUB, SUB_IMM, Some(ADD_IMM), None, [SUB_LSL, SUB_LSR, SUB_ASR]),
        BinaryOp::And => (AND, AND_IMM, None, Some(BIC), [AND_LSL, AND_LSR, AND_ASR]),
        BinaryOp::Or => (ORR, ORR_IMM, None, Some(ORN), [ORR_LSL, ORR_LSR, ORR_ASR]),
        BinaryOp::Xor => (EOR, EOR_IMM, None, Some(EON), [EOR_LSL, EOR_LSR, EOR_ASR]),
        _ => return None,
    };
    Some(Family { plain, immediate, opposite, inverted, shifted })
}

/// The one of two forms that holds the constant or its negation, and what it holds.
pub fn with_immediate(form: Form, opposite: Option<Form>, shape: Shape, constant: i64) -> Option<(Form, i64)> {
    let candidates = [Some((form, constant)), opposite.map(|form| (form, constant.wrapping_neg()))];
    candidates.into_iter().flatten().find(|(form, constant)| form.accepts_at(2, shape, *constant))
}

impl Selector<'_, Arm64> {
    pub(super) fn binary(&mut self, value: Value, op: BinaryOp, inst: &Inst) -> Result<()> {
        let result = self.reg(value);
        let shape = shape_of(inst.ty);
        let a = inst.arg(0);
        let b = inst.arg(1);
        let form = match op {
            BinaryOp::Add if inst.ty.is_float() => FADD,
            BinaryOp::Sub if inst.ty.is_float() => FSUB,
            BinaryOp::Mul if inst.ty.is_float() => FMUL,
            BinaryOp::Div if inst.ty.is_float() => FDIV,
            _ if op.is_division() => return self.divide(result, op, inst),
            _ => {
                self.integer_binary(result, op, shape, a, b);
                return Ok(());
            }
        };
        let sources = [self.read(a), self.read(b)];
        self.define(result, form, shape, &sources);
        Ok(())
    }

    fn integer_binary(&mut self, result: VReg, op: BinaryOp, shape: Shape, a: Value, b: Value) {
        if let Some(family) = family(op) {
            let fused = self.fuse(result, op, &family, shape, a, b)
                || op.is_commutative() && self.fuse(result, op, &family, shape, b, a);
            if !fused {
                let sources = [self.read_or_zero(a), self.read(b)];
                self.define(result, family.plain, shape, &sources);
            }
            return;
        }
        match op {
            BinaryOp::Mul => self.multiply(result, shape, a, b),
            BinaryOp::MulHigh | BinaryOp::UMulHigh => {
                let signed = op == BinaryOp::MulHigh;
                let sources = [self.read(a), self.read(b)];
                if shape == Shape::X {
                    return self.define(result, if signed { SMULH } else { UMULH }, shape, &sources);
                }
                let product = self.compute(Type::I64, if signed { SMULL } else { UMULL }, Shape::X, &sources);
                self.define(result, UBFM, Shape::X, &[Read(product), Number(32), Number(63)]);
            }
            _ => self.shift(result, op, shape, a, b),
        }
    }

    /// Writes `a op b` as one instruction that also does the work of `b`, if there is one.
    fn fuse(&mut self, result: VReg, op: BinaryOp, family: &Family, shape: Shape, a: Value, b: Value) -> bool {
        let immediate = |constant| with_immediate(family.immediate, family.opposite, shape, constant);
        if let Some((form, constant)) = self.function.as_int(b).and_then(immediate) {
            if op != BinaryOp::And || !self.extract_field(result, shape, a, constant) {
                let sources = [self.read(a), Number(constant)];
                self.define(result, form, shape, &sources);
            }
            return true;
        }
        let Some(inner) = self.single_use(b).filter(|inner| shape_of(inner.ty) == shape) else { return false };
        let (form, sources) = match (inner.op, op) {
            (Op::Unary(UnaryOp::Not), _) if let Some(form) = family.inverted => {
                (form, &[self.read(a), self.read(inner.arg(0))][..])
            }
            (Op::Binary(BinaryOp::Mul), BinaryOp::Add | BinaryOp::Sub) => {
                let form = if op == BinaryOp::Add { MADD } else { MSUB };
                (form, &[self.read(inner.arg(0)), self.read(inner.arg(1)), self.read(a)][..])
            }
            (Op::Convert(extension @ (Conversion::ZeroExtend | Conversion::SignExtend)), BinaryOp::Add) => {
                let form = if extension == Conversion::ZeroExtend { ADD_UXTW } else { ADD_SXTW };
                (form, &[self.read(a), self.read(inner.arg(0)), Number(0)][..])
            }
            _ if let Some((kind, count)) = self.constant_shift(inner) => {
                (family.shifted[kind], &[self.read_or_zero(a), self.read(inner.arg(0)), Number(count)][..])
            }
            _ => return false,
        };
        self.define(result, form, shape, sources);
        true
    }

    /// The index into [`Family::shifted`] and the count of a shift by a constant.
    fn constant_shift(&self, inst: &Inst) -> Option<(usize, i64)> {
        let kind = [BinaryOp::Shl, BinaryOp::UShr, BinaryOp::Shr].iter().position(|&op| inst.op == Op::Binary(op))?;
        Some((kind, self.function.as_int(inst.arg(1))? & (shape_of(inst.ty).lane_bits() - 1)))
    }

    /// Writes `shifted & mask` as one instruction, if it takes the low bits of a shift to the right.
    fn extract_field(&mut self, result: VReg, shape: Shape, shifted: Value, mask: i64) -> bool {
        let width = i64::from(mask.trailing_ones());
        if let Some(inner) = self.single_use(shifted)
            && let Some((1.., count)) = self.constant_shift(inner)
            && mask & mask.wrapping_add(1) == 0
            && count + width <= shape.lane_bits()
        {
            let sources = [self.read(inner.arg(0)), Number(count), Number(count + width - 1)];
            self.define(result, UBFM, shape, &sources);
            return true;
        }
        false
    }

    fn multiply(&mut self, result: VReg, shape: Shape, a: Value, b: Value) {
        let less_one = self.function.as_int(b).and_then(|factor| u64::try_from(factor).ok()?.checked_sub(1));
        if let Some(power) = less_one.filter(|power| power.is_power_of_two()) {
            let source = self.read(a);
            return self.define(result, ADD_LSL, shape, &[source, source, Number(power.trailing_zeros().into())]);
        }
        let x = self.function[a];
        let y = self.function[b];
        let (form, a, b) = match (x.op, x.op == y.op) {
            (Op::Convert(Conversion::SignExtend), true) => (SMULL, x.arg(0), y.arg(0)),
            (Op::Convert(Conversion::ZeroExtend), true) => (UMULL, x.arg(0), y.arg(0)),
            _ => (MUL, a, b),
        };
        let sources = [self.read(a), self.read(b)];
        self.define(result, form, shape, &sources);
    }

    fn shift(&mut self, result: VReg, op: BinaryOp, shape: Shape, a: Value, count: Value) {
        let source = self.read(a);
        let top = shape.lane_bits() - 1;
        if let Some(count) = self.function.as_int(count) {
            let (count, complement) = (count & top, count.wrapping_neg() & top);
            let (form, sources) = match op {
                BinaryOp::Shl => (UBFM, [source, Number(complement), Number(top - count)]),
                BinaryOp::UShr => (UBFM, [source, Number(count), Number(top)]),
                BinaryOp::Shr => (SBFM, [source, Number(count), Number(top)]),
                BinaryOp::RotateLeft => (EXTR, [source, source, Number(complement)]),
                _ => (EXTR, [source, source, Number(count)]),
            };
            return self.define(result, form, shape, &sources);
        }
        let count = self.read(count);
        let (form, count) = match op {
            BinaryOp::Shl => (LSLV, count),
            BinaryOp::UShr => (LSRV, count),
            BinaryOp::Shr => (ASRV, count),
            BinaryOp::RotateLeft => (RORV, Read(self.compute(Type::I32, SUB, Shape::W, &[Number(ZERO), count]))),
            _ => (RORV, count),
        };
        self.define(result, form, shape, &[source, count]);
    }

    /// Division never faults, so both of its exceptions take a check.
    fn divide(&mut self, result: VReg, op: BinaryOp, inst: &Inst) -> Result<()> {
        let shape = shape_of(inst.ty);
        let dividend = self.reg(inst.arg(0));
        let divisor = self.reg(inst.arg(1));
        let known = self.function.as_int(inst.arg(1));
        let signed = matches!(op, BinaryOp::Div | BinaryOp::Rem);
        if matches!(known, None | Some(0)) {
            self.guard(Test::Zero { vreg: divisor, shape, holds: true }, Throw::DivideByZero)?;
        }
        let least = -1 << (shape.lane_bits() - 1);
        if signed && matches!(known, None | Some(-1)) && self.function.as_int(inst.arg(0)).is_none_or(|a| a == least) {
            // If the divisor is -1, subtract 1 from the dividend: only the least integer overflows.
            self.put(ADDS_IMM, shape, &[Number(ZERO), Read(divisor), Number(1)]);
            let compare = [Read(dividend), Number(1), Number(0), Number(Condition::EQ.0)];
            self.with(Traits::READS_FLAGS).put(CCMP_IMM, shape, &compare);
            self.guard(Test::Flags(Condition::VS), Throw::Overflow)?;
        }
        let form = if signed { SDIV } else { UDIV };
        let sources = [Read(dividend), Read(divisor)];
        if matches!(op, BinaryOp::Div | BinaryOp::UDiv) {
            self.define(result, form, shape, &sources);
        } else {
            let quotient = self.compute(inst.ty, form, shape, &sources);
            self.define(result, MSUB, shape, &[Read(quotient), Read(divisor), Read(dividend)]);
        }
        Ok(())
    }

    pub(super) fn checked(&mut self, value: Value, inst: &Inst) -> Result<()> {
        let Op::Checked { op, signed } = inst.op else { unreachable!("{inst:?} is not checked") };
        let result = self.reg(value);
        let shape = shape_of(inst.ty);
        let a = self.read(inst.arg(0));
        let (plain, immediate, carried) = match op {
            BinaryOp::Add => (ADDS, ADDS_IMM, Condition::HS),
            BinaryOp::Sub => (SUBS, SUBS_IMM, Condition::LO),
            _ => {
                let factors = [a, self.read(inst.arg(1))];
                let overflow = self.product_overflows(result, inst, &factors);
                return self.guard(overflow, Throw::Overflow);
            }
        };
        let (form, b) = match self.function.as_int(inst.arg(1)) {
            Some(constant) if immediate.accepts_at(2, shape, constant) => (immediate, Number(constant)),
            _ => (plain, self.read(inst.arg(1))),
        };
        self.define(result, form, shape, &[a, b]);
        self.guard(Test::Flags(if signed { Condition::VS } else { carried }), Throw::Overflow)
    }

    fn product_overflows(&mut self, result: VReg, product: &Inst, factors: &[super::Arg]) -> Test {
        let signed = matches!(product.op, Op::Checked { signed: true, .. });
        let shape = shape_of(product.ty);
        let wide = [[UMULL, SMULL], [UMULH, SMULH]][usize::from(shape == Shape::X)][usize::from(signed)];
        let wide = self.compute(Type::I64, wide, Shape::X, factors);
        self.define(result, MUL, shape, factors);
        match (shape == Shape::X, signed) {
            (true, true) => self.put(SUBS_ASR, Shape::X, &[Number(ZERO), Read(wide), Read(result), Number(63)]),
            (true, false) => return Test::Zero { vreg: wide, shape, holds: false },
            (false, true) => self.put(SUBS_SXTW, Shape::X, &[Number(ZERO), Read(wide), Read(wide)]),
            (false, false) => self.put(ANDS_IMM, Shape::X, &[Number(ZERO), Read(wide), Number(-1 << 32)]),
        }
        Test::Flags(Condition::NE)
    }
}
