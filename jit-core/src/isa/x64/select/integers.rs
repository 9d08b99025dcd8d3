//! Integer arithmetic and conversions.

use super::{Order, Source, X64};
use crate::backend::code::{Address, Base, Constraints, Operand, Traits, VReg};
use crate::backend::select::Selector;
use crate::error::{Error, Result};
use crate::ir::{self, BinaryOp, Conversion, Inst, Throw, Type, UnaryOp, Value};
use crate::isa::Features;
use crate::isa::x64::op::{Cc, Op, field};
use crate::isa::x64::opcodes::{self, Alu, Encoding, Opcode};
use crate::isa::x64::registers::{RAX, RCX, RDX};

pub fn alu_of(op: BinaryOp) -> Option<Alu> {
    match op {
        BinaryOp::Add => Some(Alu::Add),
        BinaryOp::Sub => Some(Alu::Sub),
        BinaryOp::And => Some(Alu::And),
        BinaryOp::Or => Some(Alu::Or),
        BinaryOp::Xor => Some(Alu::Xor),
        _ => None,
    }
}

/// The digit of a shift or rotation, and its form that takes the count in any register.
fn shift_of(op: BinaryOp) -> (u8, Option<Opcode>) {
    match op {
        BinaryOp::RotateLeft => (0, None),
        BinaryOp::RotateRight => (1, None),
        BinaryOp::Shl => (4, Some(opcodes::SHLX)),
        BinaryOp::UShr => (5, Some(opcodes::SHRX)),
        _ => (7, Some(opcodes::SARX)),
    }
}

impl Selector<'_, X64> {
    /// The operands, with the one that can be an immediate or memory second if they commute.
    #[inline]
    pub(super) fn ordered(&self, inst: &Inst, order: Order) -> (Value, Value) {
        let a = inst.arg(0);
        let b = inst.arg(1);
        let merit = |value| if self.immediate(value).is_some() { 2 } else { u8::from(self.is_in_memory(value)) };
        if order == Order::Any && merit(a) > merit(b) { (b, a) } else { (a, b) }
    }

    #[inline(never)]
    pub(super) fn integer_binary(&mut self, value: Value, inst: &Inst, op: BinaryOp) {
        let (a, b) = self.ordered(inst, Order::of(op));
        let ty = inst.ty;
        let result = self.reg(value);
        let immediate = self.immediate(b);
        match (op, immediate) {
            (BinaryOp::Add, Some(amount)) => self.add_immediate(ty, result, a, amount),
            (BinaryOp::Sub, Some(amount)) if amount != i32::MIN => self.add_immediate(ty, result, a, -amount),
            (BinaryOp::Add, None) if !self.is_in_memory(b) => self.add(ty, result, a, b),
            (BinaryOp::And, _) => self.and(ty, result, a, b),
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or | BinaryOp::Xor, _) => self.arithmetic(op, ty, result, a, b),
            (BinaryOp::Mul, Some(factor)) => {
                let a = if matches!(factor, 2..=6 | 8..=10 | 18) || factor.count_ones() == 1 {
                    Source::Register(self.reg(a))
                } else {
                    self.source(a)
                };
                self.multiply(ty, result, a, factor);
            }
            (BinaryOp::Mul, None) => self.in_place(opcodes::IMUL.wide(ty), result, a, b, Order::Any),
            (BinaryOp::MulHigh | BinaryOp::UMulHigh, _) => {
                let low = self.temp(ty);
                self.multiply_wide(
                    if op == BinaryOp::MulHigh { opcodes::IMUL_WIDE } else { opcodes::MUL }.wide(ty),
                    [low, result],
                    a,
                    b,
                );
            }
            (BinaryOp::Div | BinaryOp::UDiv | BinaryOp::Rem | BinaryOp::URem, _) => self.divide(op, ty, result, a, b),
            (_, Some(count)) => {
                let a = self.reg(a);
                self.shift(op, ty, result, a, count);
            }
            (_, None) => self.variable_shift(op, ty, result, a, b),
        }
    }

    fn add_immediate(&mut self, ty: Type, result: VReg, a: Value, amount: i32) {
        let inner = self
            .single_use(a)
            .filter(|inner| matches!(inner.op, ir::Op::Binary(BinaryOp::Add)) && inner.ty.size() == ty.size());
        let address = match inner {
            Some(inner) if !self.is_in_memory(inner.arg(0)) && !self.is_in_memory(inner.arg(1)) => {
                self.sum(inner.arg(0), inner.arg(1), amount)
            }
            _ => Address::new(Base::Reg(self.reg(a)), amount),
        };
        self.lea(ty, result, address);
    }

    fn add(&mut self, ty: Type, result: VReg, a: Value, b: Value) {
        let is_local = matches!(self.function[a].op, ir::Op::LocalAddress { .. });
        if is_local || self.scaled(a).is_some() || self.scaled(b).is_some() {
            let address = self.sum(a, b, 0);
            return self.lea(ty, result, address);
        }
        let operands = [Operand::read(self.reg(a)), Operand::read(self.reg(b)), Operand::write(result)];
        self.emit(Op::Add(ty, None), &operands);
    }

    fn and(&mut self, ty: Type, result: VReg, a: Value, b: Value) {
        let narrow = match self.function.as_int(b) {
            Some(0xFF) => Some(Type::U8),
            Some(0xFFFF) => Some(Type::U16),
            Some(0xFFFF_FFFF) => Some(Type::I32),
            _ => None,
        };
        if let Some(narrow) = narrow {
            return self.extend(opcodes::load(narrow), narrow, result, a);
        }
        let complemented = |value| {
            self.single_use(value).filter(|inst| inst.op == ir::Op::Unary(UnaryOp::Not)).map(|inst| inst.arg(0))
        };
        let pair = complemented(a).map(|inner| (inner, b)).or_else(|| Some((complemented(b)?, a)));
        if let Some((inverted, other)) = pair.filter(|_| self.target.has(Features::AVX2) && self.immediate(b).is_none())
        {
            let inverted = self.reg(inverted);
            let other = self.source(other);
            return self
                .draft(opcodes::ANDN.wide(ty))
                .read(field::VVVV, inverted)
                .rm(other)
                .write(field::REG, result)
                .done();
        }
        // The shorter operation clears the upper half too.
        let ty = if self.immediate(b).is_some_and(|mask| mask >= 0) { Type::I32 } else { ty };
        self.arithmetic(BinaryOp::And, ty, result, a, b);
    }

    /// Sets the flags as the operation does.
    fn arithmetic(&mut self, op: BinaryOp, ty: Type, result: VReg, a: Value, b: Value) {
        let alu = alu_of(op).expect("the operation is one of the five");
        let Some(immediate) = self.immediate(b) else {
            return self.in_place(alu.load(ty), result, a, b, Order::of(op));
        };
        let a = self.reg(a);
        self.draft(alu.immediate(ty, immediate)).tied(a).write(field::RM, result).immediate(immediate).done();
    }

    fn in_place(&mut self, opcode: Opcode, result: VReg, a: Value, b: Value, order: Order) {
        let a = self.reg(a);
        let b = self.source(b);
        self.combine(opcode, result, a, b, order);
    }

    pub(super) fn combine(&mut self, opcode: Opcode, result: VReg, a: VReg, b: Source, order: Order) {
        let order = if b.is_memory() { Order::Fixed } else { order };
        self.draft(opcode).tied_in_order(a, order).rm(b).write(field::REG, result).done();
    }

    pub(super) fn multiply(&mut self, ty: Type, result: VReg, a: Source, factor: i32) {
        match (a, factor) {
            (Source::Register(a), 2) => {
                self.emit(Op::Add(ty, None), &[Operand::read(a), Operand::read(a), Operand::write(result)])
            }
            (Source::Register(a), 3 | 5 | 9) => {
                self.lea(ty, result, Address { base: Base::Reg(a), index: a, scale: factor as u8 - 1, offset: 0 });
            }
            (Source::Register(a), 4..) if factor.count_ones() == 1 => {
                self.shift(BinaryOp::Shl, ty, result, a, factor.ilog2() as i32)
            }
            // Two cycles in place of three, which counts in a loop that accumulates digits.
            (Source::Register(_), 6 | 10 | 18) => {
                let half = self.computed(ty, |selector, half| selector.multiply(ty, half, a, factor / 2));
                self.multiply(ty, result, Source::Register(half), 2);
            }
            _ => self.multiply_immediate(ty, result, a, factor),
        }
    }

    fn multiply_immediate(&mut self, ty: Type, result: VReg, a: Source, factor: i32) {
        let opcode = if i8::try_from(factor).is_ok() { opcodes::IMUL_BYTE } else { opcodes::IMUL_IMMEDIATE };
        self.draft(opcode.wide(ty)).rm(a).write(field::REG, result).immediate(factor).done();
    }

    fn multiply_wide(&mut self, opcode: Opcode, [low, high]: [VReg; 2], a: Value, b: Value) {
        let (a, b) = if self.function[b].is_floating() { (b, a) } else { (a, b) };
        let a = self.reg(a);
        let b = self.source(b);
        self.draft(opcode).rm(b).reads_fixed(a, RAX).writes_fixed(low, RAX).writes_fixed(high, RDX).done();
    }

    fn divide(&mut self, op: BinaryOp, ty: Type, result: VReg, a: Value, b: Value) {
        let signed = matches!(op, BinaryOp::Div | BinaryOp::Rem);
        // The runtime decodes a faulting division to tell overflow from a zero divisor, and knows no REX2.
        let dividend = self.reg(a);
        let divisor = self.reg(b);
        let unused = self.temp(ty);
        let upper = if signed { self.temp(ty) } else { self.int(Type::I32, 0) };
        if signed {
            self.draft(opcodes::CDQ.wide(ty)).reads_fixed(dividend, RAX).writes_fixed(upper, RDX).done();
        }
        let (quotient, remainder) =
            if matches!(op, BinaryOp::Div | BinaryOp::UDiv) { (result, unused) } else { (unused, result) };
        self.ambient |= Traits::MAY_FAULT;
        let draft = self.draft(if signed { opcodes::IDIV } else { opcodes::DIV }.wide(ty));
        let draft = draft.operand(Operand::read(divisor).with(Constraints::LOW), field::RM);
        draft
            .reads_fixed(dividend, RAX)
            .reads_fixed(upper, RDX)
            .writes_fixed(quotient, RAX)
            .writes_fixed(remainder, RDX)
            .done();
    }

    pub(super) fn shift(&mut self, op: BinaryOp, ty: Type, result: VReg, a: VReg, count: i32) {
        let count = count & (8 * ty.size() as i32 - 1);
        if op == BinaryOp::Shl && count == 1 {
            return self.multiply(ty, result, Source::Register(a), 2);
        }
        let opcode = if count == 1 { opcodes::SHIFT_ONCE } else { opcodes::SHIFT_IMMEDIATE };
        self.draft(opcode.digit(shift_of(op).0).wide(ty)).tied(a).write(field::RM, result).immediate(count).done();
    }

    fn variable_shift(&mut self, op: BinaryOp, ty: Type, result: VReg, a: Value, count: Value) {
        let (digit, flagless) = shift_of(op);
        let count = self.reg(count);
        if let Some(opcode) = flagless.filter(|_| self.target.has(Features::AVX2)) {
            let a = self.source(a);
            return self.draft(opcode.wide(ty)).rm(a).read(field::VVVV, count).write(field::REG, result).done();
        }
        let a = self.reg(a);
        self.draft(opcodes::SHIFT_BY_CL.digit(digit).wide(ty))
            .tied(a)
            .reads_fixed(count, RCX)
            .write(field::RM, result)
            .done();
    }

    #[inline(never)]
    pub(super) fn checked(&mut self, value: Value, inst: &Inst) -> Result<()> {
        let ir::Op::Checked { op, signed } = inst.op else { unreachable!("{inst:?} is not checked") };
        let (a, b) = self.ordered(inst, Order::of(op));
        let ty = inst.ty;
        let result = self.reg(value);
        match (op, self.immediate(b)) {
            (BinaryOp::Mul, _) if !signed => {
                let high = self.temp(ty);
                self.multiply_wide(opcodes::MUL.wide(ty), [result, high], a, b);
            }
            (BinaryOp::Mul, Some(factor)) => {
                let a = self.source(a);
                self.multiply_immediate(ty, result, a, factor);
            }
            (BinaryOp::Mul, None) => self.in_place(opcodes::IMUL.wide(ty), result, a, b, Order::Any),
            _ => self.arithmetic(op, ty, result, a, b),
        }
        self.throw_if(if signed { Cc::OVERFLOW } else { Cc::BELOW }, Throw::Overflow)
    }

    #[inline(never)]
    pub(super) fn integer_unary(&mut self, value: Value, inst: &Inst, op: UnaryOp) -> Result<()> {
        let a = inst.arg(0);
        let result = self.reg(value);
        let ty = self.function[a].ty;
        let (counter, feature) = match op {
            UnaryOp::PopCount => (opcodes::POPCNT, Features::SSE42),
            UnaryOp::LeadingZeros => (opcodes::LZCNT, Features::AVX2),
            UnaryOp::TrailingZeros => (opcodes::TZCNT, Features::AVX2),
            _ => {
                let a = self.reg(a);
                self.unary_in_place(op, ty, result, a);
                return Ok(());
            }
        };
        if self.target.has(feature) {
            let a = self.source(a);
            self.draft(counter.wide(ty)).rm(a).write(field::REG, result).done();
        } else if op == UnaryOp::PopCount {
            return Err(Error::Declined("population count without POPCNT"));
        } else {
            self.count_by_scanning(op, ty, result, a);
        }
        Ok(())
    }

    fn unary_in_place(&mut self, op: UnaryOp, ty: Type, result: VReg, a: VReg) {
        match op {
            UnaryOp::ByteSwap => {
                self.emit(Op::ByteSwap(ty), &[Operand::read(a).with(Constraints::TIED), Operand::write(result)])
            }
            UnaryOp::Abs => {
                let negated =
                    self.computed(ty, |selector, negated| selector.unary_in_place(UnaryOp::Neg, ty, negated, a));
                self.move_if(Cc::SIGN, ty, result, negated, a);
            }
            _ => {
                let opcode = if op == UnaryOp::Neg { opcodes::NEG } else { opcodes::NOT };
                self.draft(opcode.wide(ty)).tied(a).write(field::RM, result).done();
            }
        }
    }

    /// A scan gives a bit's position, or sets the zero flag if there is none.
    fn count_by_scanning(&mut self, op: UnaryOp, ty: Type, result: VReg, a: Value) {
        let leading = op == UnaryOp::LeadingZeros;
        let a = self.reg(a);
        let bits = 8 * ty.size() as i32;
        let position = self.temp(ty);
        self.draft(if leading { opcodes::BSR } else { opcodes::BSF }.wide(ty))
            .read(field::RM, a)
            .write(field::REG, position)
            .done();
        let if_zero = self.int(ty, if leading { 2 * bits - 1 } else { bits }.into());
        let found = if leading { self.temp(ty) } else { result };
        self.move_if(Cc::EQUAL, ty, found, position, if_zero);
        if leading {
            self.draft(Alu::Xor.immediate(ty, bits - 1))
                .tied(found)
                .write(field::RM, result)
                .immediate(bits - 1)
                .done();
        }
    }

    /// An instruction that reads only the low bytes of its operand, as many as `narrow` has.
    fn extend(&mut self, opcode: Opcode, narrow: Type, result: VReg, a: Value) {
        let source = match self.foldable_load(a) {
            Some(loaded) if loaded.size() >= narrow.size() => Source::Memory(self.fold_load(a)),
            _ => Source::Value(self.reg(a)),
        };
        self.draft(opcode).rm(source).write(field::REG, result).done();
    }

    #[inline(never)]
    pub(super) fn convert(&mut self, value: Value, inst: &Inst, conversion: Conversion) {
        let a = inst.arg(0);
        let result = self.reg(value);
        match conversion {
            Conversion::Normalize(ty) => self.extend(opcodes::load(ty), ty, result, a),
            Conversion::ZeroExtend => self.extend(opcodes::MOV_LOAD, Type::I32, result, a),
            Conversion::SignExtend => match self.foldable_load(a) {
                Some(ty @ (Type::I8 | Type::I16)) => self.extend(opcodes::load(ty).with(Encoding::W), ty, result, a),
                _ => self.extend(opcodes::MOVSXD, Type::I32, result, a),
            },
            _ => self.convert_float(result, inst, conversion),
        }
    }

    pub(super) fn throw_if(&mut self, cc: Cc, throw: Throw) -> Result<()> {
        let label = self.throw_label(throw)?;
        self.with(Traits::READS_FLAGS).emit(Op::ThrowIf(cc, label), &[]);
        Ok(())
    }
}
