//! Comparisons, and the branches, checks and selections that use them.

use super::super::Arm64;
use super::super::op::{Condition, Op};
use super::super::registers::ZERO;
use super::arithmetic::with_immediate;
use super::{Number, Read, Update, shape_of};
use crate::backend::code::{Traits, VReg};
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{self, BinaryOp, Cond, Inst, Throw, Type, Value};
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Shape, advsimd};

/// What one conditional branch can test.
#[derive(Clone, Copy)]
pub enum Test {
    Flags(Condition),
    /// Whether the register's being zero is `holds`.
    Zero {
        vreg: VReg,
        shape: Shape,
        holds: bool,
    },
    Bit {
        vreg: VReg,
        bit: i64,
        set: bool,
    },
}

impl Selector<'_, Arm64> {
    /// Sets the flags, and says how they show that `a cond b`.
    pub(super) fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Condition {
        let ty = self.function[a].ty;
        if self.function[a].is_floating() && !self.function[b].is_floating() {
            return self.compare(cond.swapped(), b, a);
        }
        let shape = shape_of(ty);
        let constant = self.function.as_int(b);
        let (form, args) = match self.masked(a).filter(|_| constant == Some(0) && matches!(cond, Cond::Eq | Cond::Ne)) {
            _ if self.function[b].op == ir::Op::Float(0) => (FCMP_ZERO, &[self.read(a)][..]),
            _ if ty.is_float() => (FCMP, &[self.read(a), self.read(b)][..]),
            Some((value, mask)) => match self.function.as_int(mask).filter(|&mask| ANDS_IMM.accepts_at(2, shape, mask))
            {
                Some(mask) => (ANDS_IMM, &[Number(ZERO), self.read(value), Number(mask)][..]),
                None => (ANDS, &[Number(ZERO), self.read(value), self.read(mask)][..]),
            },
            None => match constant.and_then(|constant| with_immediate(SUBS_IMM, Some(ADDS_IMM), shape, constant)) {
                Some((form, constant)) => (form, &[Number(ZERO), self.read(a), Number(constant)][..]),
                None => (SUBS, &[Number(ZERO), self.read(a), self.read(b)][..]),
            },
        };
        self.put(form, shape, args);
        Condition::after(cond, ty)
    }

    /// The operands of an `And` whose only user can do its work.
    fn masked(&self, value: Value) -> Option<(Value, Value)> {
        self.single_use(value)
            .filter(|inst| inst.op == ir::Op::Binary(BinaryOp::And))
            .map(|inst| (inst.arg(0), inst.arg(1)))
    }

    /// Sets the flags, and says how they show that an `I32` is not zero.
    fn flags(&mut self, condition: Value) -> Condition {
        if let Some(inst) = self.single_use(condition)
            && let ir::Op::Compare(cond) = inst.op
        {
            return self.compare(cond, inst.arg(0), inst.arg(1));
        }
        if let Some(flags) = self.single_use(condition).and_then(|_| self.test_by_intrinsic(condition)) {
            return flags;
        }
        let source = self.read(condition);
        self.put(SUBS_IMM, Shape::W, &[Number(ZERO), source, Number(0)]);
        Condition::NE
    }

    fn test(&mut self, cond: Cond, a: Value, b: Value) -> Test {
        if self.function.as_int(a) == Some(0) && !self.function[b].is_floating() {
            return self.test(cond.swapped(), b, a);
        }
        let sign = shape_of(self.function[a].ty).lane_bits() - 1;
        match (cond, self.function.as_int(b)) {
            (Cond::Eq | Cond::ULe, Some(0)) => self.test_zero(a, Cond::Eq),
            (Cond::Ne | Cond::UGt, Some(0)) => self.test_zero(a, Cond::Ne),
            (Cond::Lt, Some(0)) | (Cond::Le, Some(-1)) => Test::Bit { vreg: self.reg(a), bit: sign, set: true },
            (Cond::Ge, Some(0)) | (Cond::Gt, Some(-1)) => Test::Bit { vreg: self.reg(a), bit: sign, set: false },
            _ => Test::Flags(self.compare(cond, a, b)),
        }
    }

    /// Compares a value with zero by `cond`, which is `Eq` or `Ne`.
    fn test_zero(&mut self, value: Value, cond: Cond) -> Test {
        let holds = cond == Cond::Eq;
        if let Some(nonzero) = self.single_use(value).and_then(|_| self.test_by_intrinsic(value)) {
            return Test::Flags(if holds { nonzero.negated() } else { nonzero });
        }
        let shape = shape_of(self.function[value].ty);
        if let Some((masked, mask)) = self.masked(value)
            && let Some(mask) = self.function.as_int(mask)
            && (mask << (64 - shape.lane_bits())).count_ones() == 1
        {
            return Test::Bit { vreg: self.reg(masked), bit: mask.trailing_zeros().into(), set: !holds };
        }
        Test::Zero { vreg: self.reg(value), shape, holds }
    }

    /// Adds the operands of a branch that is taken if the test holds, and gives its word.
    fn branch_word(&mut self, test: Test) -> u32 {
        match test {
            Test::Flags(condition) => {
                self.with(Traits::READS_FLAGS);
                condition.branch(0)
            }
            Test::Zero { vreg, shape, holds } => {
                self.word(if holds { CBZ } else { CBNZ }, shape, &[Read(vreg), Number(0)])
            }
            Test::Bit { vreg, bit, set } => {
                self.word(if set { TBNZ } else { TBZ }, Shape::X, &[Read(vreg), Number(bit), Number(0)])
            }
        }
    }

    pub(in super::super) fn branch_on(&mut self, condition: Value) {
        let test = match self.single_use(condition) {
            Some(inst) if let ir::Op::Compare(cond) = inst.op => self.test(cond, inst.arg(0), inst.arg(1)),
            _ => self.test_zero(condition, Cond::Ne),
        };
        let word = self.branch_word(test);
        self.emit(Op::Branch(word), &[]);
    }

    /// Throws if the test holds.
    pub(super) fn guard(&mut self, test: Test, throw: Throw) -> Result<()> {
        let label = self.throw_label(throw)?;
        let word = self.branch_word(test);
        self.emit(Op::Guard(word, label), &[]);
        Ok(())
    }

    pub(super) fn check(&mut self, cond: Cond, a: Value, b: Value, throw: Throw) -> Result<()> {
        let failure = self.test(cond.negated(self.function[a].ty), a, b);
        self.guard(failure, throw)
    }

    pub(super) fn choose(&mut self, value: Value, inst: &Inst) {
        let result = self.reg(value);
        let condition = self.flags(inst.arg(0));
        let yes = inst.arg(1);
        let no = inst.arg(2);
        self.with(Traits::READS_FLAGS);
        if inst.ty == Type::V128 {
            let ones = self.int(Type::I64, -1);
            let mask = self.compute(Type::I64, CSEL, Shape::X, &[Read(ones), Number(ZERO), Number(condition.0)]);
            let mask = self.compute(Type::V128, advsimd::DUP, Shape::BYTES, &[Read(mask)]);
            let args = [Update(mask, result), self.read(yes), self.read(no)];
            return self.put(advsimd::BSL, Shape::BYTES, &args);
        }
        let (form, sources) = match (self.function.as_int(yes), self.function.as_int(no)) {
            _ if !inst.ty.is_integer() => (FCSEL, [self.read(yes), self.read(no), Number(condition.0)]),
            (_, Some(1)) => (CSINC, [self.read_or_zero(yes), Number(ZERO), Number(condition.0)]),
            (Some(1), _) => (CSINC, [self.read_or_zero(no), Number(ZERO), Number(condition.negated().0)]),
            _ => (CSEL, [self.read_or_zero(yes), self.read_or_zero(no), Number(condition.0)]),
        };
        self.define(result, form, shape_of(inst.ty), &sources);
    }
}
