//! Comparisons, and what reads their flags: branches, checks and conditional moves.

use super::{Order, Source, X64};
use crate::backend::code::{Constraints, Operand, Traits, VReg};
use crate::backend::isa::Folding;
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{self, BinaryOp, Cond, Conversion, Inst, Throw, Type, Value};
use crate::isa::x64::op::{Cc, Op, field};
use crate::isa::x64::opcodes::{self, Alu};

/// Whether a small type has this value.
fn holds(ty: Type, value: i32) -> bool {
    match ty {
        Type::I8 => i8::try_from(value).is_ok(),
        Type::U8 => u8::try_from(value).is_ok(),
        // A 16-bit immediate stalls the decoder.
        Type::I16 => i8::try_from(value).is_ok(),
        Type::U16 => (0..=i8::MAX.into()).contains(&value),
        _ => true,
    }
}

impl Selector<'_, X64> {
    /// Sets the flags, and returns the code that holds if `condition` is not zero.
    #[inline(always)]
    fn condition(&mut self, condition: Value) -> Cc {
        let inst = &self.function[condition];
        match inst.op {
            ir::Op::Compare(cond) if self.is_here(condition) => {
                // A comparison that is done elsewhere too cannot take over its operands' work.
                self.compare(
                    cond,
                    inst,
                    if self.has_one_use(condition) { Folding::Allowed } else { Folding::Forbidden },
                )
            }
            _ => self.compare_immediate(Cond::Ne, condition, 0, Folding::Allowed),
        }
    }

    #[inline(always)]
    fn compare(&mut self, cond: Cond, inst: &Inst, folding: Folding) -> Cc {
        match self.immediate(inst.arg(1)) {
            Some(immediate) => self.compare_immediate(cond, inst.arg(0), immediate, folding),
            None => self.compare_values(cond, inst.arg(0), inst.arg(1), folding),
        }
    }

    #[inline(never)]
    fn compare_values(&mut self, cond: Cond, a: Value, b: Value, folding: Folding) -> Cc {
        let ty = self.function[a].ty;
        if ty.is_float() {
            return self.compare_floats(cond, ty, a, b, folding);
        }
        if let Some(immediate) = self.immediate(a) {
            return self.compare_immediate(cond.swapped(), b, immediate, folding);
        }
        let (cond, a, b) = if folding == Folding::Allowed && self.is_in_memory(a) && !self.is_in_memory(b) {
            (cond.swapped(), b, a)
        } else {
            (cond, a, b)
        };
        let a = self.reg(a);
        let b = self.source_if(folding, b);
        self.draft(Alu::Compare.load(ty)).read(field::REG, a).rm(b).done();
        Cc::of(cond)
    }

    pub(super) fn source_if(&mut self, folding: Folding, value: Value) -> Source {
        if folding == Folding::Allowed { self.source(value) } else { Source::Value(self.reg(value)) }
    }

    #[inline(never)]
    fn compare_immediate(&mut self, cond: Cond, a: Value, immediate: i32, folding: Folding) -> Cc {
        let inst = &self.function[a];
        if immediate == 0 && (!self.has_one_use(a) || matches!(inst.op, ir::Op::Call(_) | ir::Op::Param(_))) {
            let vreg = self.reg(a);
            self.test_zero(inst.ty, vreg, cond);
            return Cc::of(cond);
        }
        self.compare_folding(cond, a, immediate, folding)
    }

    /// Compares with an immediate, folding a load, a narrowing or a bit test that gives the operand.
    #[inline(never)]
    fn compare_folding(&mut self, cond: Cond, a: Value, immediate: i32, folding: Folding) -> Cc {
        let equality = matches!(cond, Cond::Eq | Cond::Ne);
        let may_fold = folding == Folding::Allowed;
        let is_intrinsic = matches!(self.function[a].op, ir::Op::Intrinsic(_));
        if let Some(cc) =
            (is_intrinsic && may_fold && equality && immediate == 0).then(|| self.fused_vector_test(a)).flatten()
        {
            return if cond == Cond::Ne { cc } else { cc.negated() };
        }
        let mut ty = self.function[a].ty;
        let mut operand = a;
        if let Some(inst) = self.single_use(a).filter(|_| may_fold) {
            match inst.op {
                ir::Op::Binary(BinaryOp::And) if equality && immediate == 0 => return self.test_bits(cond, inst),
                ir::Op::Convert(Conversion::Normalize(narrow)) if holds(narrow, immediate) => {
                    (ty, operand) = (narrow, inst.arg(0))
                }
                _ => {}
            }
        }
        let fits = |loaded: &Type| {
            may_fold && if ty.is_small() { loaded.size() >= ty.size() } else { holds(*loaded, immediate) }
        };
        let source = match self.foldable_load(operand).filter(fits) {
            Some(loaded) => {
                ty = if ty.is_small() { ty } else { loaded };
                Source::Memory(self.fold_load(operand))
            }
            None => Source::Value(self.reg(operand)),
        };
        match source {
            Source::Value(vreg) if immediate == 0 => self.test_zero(ty, vreg, cond),
            _ => self.draft(Alu::Compare.immediate(ty, immediate)).rm(source).immediate(immediate).done(),
        }
        Cc::of(if matches!(ty, Type::U8 | Type::U16) { cond.unsigned() } else { cond })
    }

    #[inline(always)]
    pub(super) fn test_zero(&mut self, ty: Type, vreg: VReg, cond: Cond) {
        self.emit_whole(Op::TestZero { ty, cond }, Traits::empty(), &[Operand::read(vreg).with(Constraints::SLOT_OK)]);
    }

    /// Compares the result of an `And` with zero.
    #[inline(never)]
    fn test_bits(&mut self, cond: Cond, and: &Inst) -> Cc {
        let (a, b) = self.ordered(and, Order::Any);
        if let Some(mask) = self.immediate(b) {
            let ty = match mask {
                0..=0xFF => Type::U8,
                0x100.. => Type::I32,
                _ => and.ty,
            };
            let foldable = self.foldable_load(a).is_some_and(|loaded| loaded.size() >= ty.size());
            let source = if foldable { Source::Memory(self.fold_load(a)) } else { Source::Value(self.reg(a)) };
            self.draft(opcodes::TEST_IMMEDIATE.sized(ty)).rm(source).immediate(mask).done();
        } else if let Some((bits, position)) =
            self.single_bit(b).map(|at| (a, at)).or_else(|| Some((b, self.single_bit(a)?)))
        {
            let bits = self.reg(bits);
            let position = self.reg(position);
            self.draft(opcodes::BT.wide(and.ty)).read(field::RM, bits).read(field::REG, position).done();
            return if cond == Cond::Ne { Cc::BELOW } else { Cc::BELOW.negated() };
        } else {
            let a = self.reg(a);
            let b = self.source(b);
            self.draft(opcodes::TEST.wide(and.ty)).read(field::REG, a).rm(b).done();
        }
        Cc::of(cond)
    }

    /// The `n` of `1 << n`.
    fn single_bit(&self, value: Value) -> Option<Value> {
        let inst = self.single_use(value).filter(|inst| inst.op == ir::Op::Binary(BinaryOp::Shl))?;
        (self.function.as_int(inst.arg(0)) == Some(1)).then(|| inst.arg(1))
    }

    /// Unordered operands set the flags as "below" and "equal" do.
    #[inline(never)]
    fn compare_floats(&mut self, cond: Cond, ty: Type, a: Value, b: Value, folding: Folding) -> Cc {
        let (cond, a, b) = match cond {
            Cond::Lt | Cond::Le | Cond::UGt | Cond::UGe => (cond.swapped(), b, a),
            _ => (cond, a, b),
        };
        let first = self.reg(a);
        let second = self.source_if(folding, b);
        self.draft(opcodes::ucomis(ty)).read(field::REG, first).rm(second).done();
        let equal = if a == b { Cc::PARITY.negated() } else { Cc::ORDERED_EQUAL };
        match cond {
            Cond::Eq => equal,
            Cond::Ne => equal.negated(),
            _ => Cc::of(cond.unsigned()),
        }
    }

    #[inline(never)]
    pub(super) fn materialize_comparison(&mut self, value: Value, inst: &Inst) {
        let ir::Op::Compare(cond) = inst.op else { unreachable!("{inst:?} is no comparison") };
        let cc = self.compare(cond, inst, Folding::Allowed);
        let result = self.reg(value);
        self.with(Traits::READS_FLAGS | Traits::COMPOUND).emit(Op::Set(cc), &[Operand::write(result)]);
    }

    pub fn select_branch(&mut self, condition: Value) {
        let cc = self.condition(condition);
        self.emit_whole(Op::Branch(cc), Traits::READS_FLAGS, &[]);
    }

    pub fn select_switch(&mut self, index: Value) {
        let [target, base] =
            [(); 2].map(|()| Operand::write(self.temp(Type::I64)).with(Constraints::EARLY_CLOBBER | Constraints::LOW));
        let index = Operand::read(self.reg(index));
        self.with(Traits::COMPOUND).emit(Op::Switch, &[index, target, base]);
    }

    #[inline(never)]
    pub(super) fn check(&mut self, inst: &Inst, cond: Cond, throw: Throw) -> Result<()> {
        let cc = self.compare(cond, inst, Folding::Allowed);
        self.throw_if(cc.negated(), throw)
    }

    #[inline(never)]
    pub(super) fn select_choice(&mut self, value: Value, inst: &Inst) {
        let result = self.reg(value);
        let mut chosen = self.reg(inst.arg(1));
        let mut otherwise = self.reg(inst.arg(2));
        let mut cc = self.condition(inst.arg(0));
        // A constant, or a value with no other use, is the cheaper one to overwrite.
        let is_spare = |value| self.function[value].is_floating() || self.has_one_use(value);
        if is_spare(inst.arg(1)) && !is_spare(inst.arg(2)) {
            (cc, chosen, otherwise) = (cc.negated(), otherwise, chosen);
        }
        self.move_if(cc, inst.ty, result, otherwise, chosen);
    }

    pub(super) fn move_if(&mut self, cc: Cc, ty: Type, result: VReg, otherwise: VReg, chosen: VReg) {
        self.with(Traits::READS_FLAGS);
        if ty.is_integer() && cc.is_hardware() {
            return self.combine(
                opcodes::CMOV.plus(cc.0).wide(ty),
                result,
                otherwise,
                Source::Value(chosen),
                Order::Fixed,
            );
        }
        // Either way the result is written by a move of its own width, which keeps the upper half of an `I32` clear.
        let otherwise = if ty == Type::I32 {
            self.computed(ty, |selector, clean| {
                selector.draft(opcodes::MOV_LOAD).rm(Source::Value(otherwise)).write(field::REG, clean).done();
            })
        } else {
            otherwise
        };
        let operands =
            [Operand::read(otherwise).with(Constraints::TIED), Operand::read(chosen), Operand::write(result)];
        self.with(Traits::READS_FLAGS).emit(Op::MoveIf(cc, ty), &operands);
    }
}
