//! Scalar floating-point arithmetic and conversions.

use super::{Order, Source, X64};
use crate::backend::code::{Address, Base, Constant, Constraints, Operand, Traits, VReg};
use crate::backend::registers::Class;
use crate::backend::select::Selector;
use crate::error::{Error, Result};
use crate::ir::{BinaryOp, Cond, Conversion, Inst, Type, UnaryOp, Value};
use crate::isa::Features;
use crate::isa::x64::op::{Cc, Op, field};
use crate::isa::x64::opcodes::{self, Alu, Opcode, scalar};

const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;
/// In the immediate of a rounding: raise no exception for an inexact result.
const QUIETLY: i32 = 8;

impl Selector<'_, X64> {
    #[inline(never)]
    pub(super) fn float_binary(&mut self, value: Value, inst: &Inst, op: BinaryOp) {
        let opcode = match op {
            BinaryOp::Add => scalar(inst.ty, opcodes::ADDSS, opcodes::ADDSD),
            BinaryOp::Sub => scalar(inst.ty, opcodes::SUBSS, opcodes::SUBSD),
            BinaryOp::Mul => scalar(inst.ty, opcodes::MULSS, opcodes::MULSD),
            BinaryOp::Div => scalar(inst.ty, opcodes::DIVSS, opcodes::DIVSD),
            _ => unreachable!("{op:?} takes no floats"),
        };
        let (a, b) = self.ordered(inst, Order::of(op));
        let a = self.reg(a);
        let b = self.source(b);
        let result = self.reg(value);
        self.vector_binary(opcode, result, a, b);
    }

    fn literal(&mut self, ty: Type, bits: u64) -> Source {
        Source::Memory(Address::new(Base::Literal(self.constant(ty, Constant::Bits(bits))), 0))
    }

    #[inline(never)]
    pub(super) fn float_unary(&mut self, value: Value, inst: &Inst, op: UnaryOp) -> Result<()> {
        let ty = inst.ty;
        let result = self.reg(value);
        let sign = 1 << (8 * ty.size() - 1);
        let (opcode, mode) = match op {
            UnaryOp::Neg | UnaryOp::Abs => {
                let (opcode, mask) = if op == UnaryOp::Neg { (opcodes::XORPS, sign) } else { (opcodes::ANDPS, !sign) };
                let a = self.reg(inst.arg(0));
                let mask = self.literal(Type::V128, mask);
                self.vector_binary(opcode, result, a, mask);
                return Ok(());
            }
            UnaryOp::Sqrt => (scalar(ty, opcodes::SQRTSS, opcodes::SQRTSD), 0),
            _ if !self.target.has(Features::SSE42) => return Err(Error::Declined("rounding without SSE4.1")),
            UnaryOp::Round => (opcodes::round(ty), 0),
            UnaryOp::Floor => (opcodes::round(ty), QUIETLY | 1),
            UnaryOp::Ceiling => (opcodes::round(ty), QUIETLY | 2),
            UnaryOp::Truncate => (opcodes::round(ty), QUIETLY | 3),
            _ => unreachable!("{op:?} takes no float"),
        };
        let a = self.source(inst.arg(0));
        self.draft(opcode).rm(a).write(field::REG, result).immediate(mode).done_as(Op::Partial);
        Ok(())
    }

    fn partial(&mut self, opcode: Opcode, result: VReg, a: Source) {
        self.draft(opcode).rm(a).write(field::REG, result).done_as(Op::Partial);
    }

    fn truncate(&mut self, from: Type, to: Type, result: VReg, a: Source) {
        self.draft(opcodes::truncate_to_integer(from, to)).rm(a).write(field::REG, result).done();
    }

    pub(super) fn convert_float(&mut self, result: VReg, inst: &Inst, conversion: Conversion) {
        let a = inst.arg(0);
        let to = inst.ty;
        let from = self.function[a].ty;
        match conversion {
            Conversion::IntToFloat | Conversion::FloatToFloat | Conversion::FloatToIntNative if from != to => {
                let a = self.source(a);
                match conversion {
                    Conversion::IntToFloat => self.partial(opcodes::from_integer(to, from), result, a),
                    Conversion::FloatToFloat => {
                        self.partial(scalar(from, opcodes::CVTSS2SD, opcodes::CVTSD2SS), result, a)
                    }
                    _ => self.truncate(from, to, result, a),
                }
            }
            Conversion::FloatToInt => {
                let operands = [Operand::read(self.reg(a)), Operand::write(result).with(Constraints::LOW)];
                self.with(Traits::COMPOUND).emit(Op::SaturatingConvert { float: from, integer: to }, &operands);
            }
            Conversion::FloatToUint => self.float_to_unsigned(from, to, result, a),
            Conversion::UintToFloat => self.unsigned_to_float(to, result, a),
            _ => self.reinterpret(from, to, result, a),
        }
    }

    fn reinterpret(&mut self, from: Type, to: Type, result: VReg, a: Value) {
        if self.foldable_load(a).is_some_and(|loaded| loaded.size() == to.size()) {
            let address = self.fold_load(a);
            return self.load(to, result, address);
        }
        let a = self.reg(a);
        match (Class::of(from), Class::of(to)) {
            (Class::General, Class::Vector) => {
                self.draft(opcodes::MOVD.wide(from)).read(field::RM, a).write(field::REG, result).done()
            }
            (Class::Vector, Class::General) => {
                self.draft(opcodes::MOVD_TO.wide(to)).read(field::REG, a).write(field::RM, result).done()
            }
            _ => self.copy(result, a),
        }
    }

    fn double_op(&mut self, opcode: Opcode, a: VReg, b: f64) -> VReg {
        let b = self.literal(Type::F64, b.to_bits());
        self.computed(Type::F64, |selector, result| selector.vector_binary(opcode, result, a, b))
    }

    fn truncated(&mut self, a: VReg) -> VReg {
        self.computed(Type::I64, |selector, result| {
            selector.truncate(Type::F64, Type::I64, result, Source::Register(a))
        })
    }

    fn combined(&mut self, alu: Alu, a: VReg, b: VReg) -> VReg {
        self.computed(Type::I64, |selector, result| {
            selector.combine(alu.load(Type::I64), result, a, Source::Value(b), Order::Any)
        })
    }

    fn float_to_unsigned(&mut self, from: Type, to: Type, result: VReg, a: Value) {
        let mut a = self.reg(a);
        if from == Type::F32 {
            a = self.computed(Type::F64, |selector, wide| selector.partial(opcodes::CVTSS2SD, wide, Source::Value(a)));
        }
        // The maximum is its second operand if the first is NaN.
        let positive = self.double_op(opcodes::MAXSD, a, 0.0);
        if self.target.has(Features::AVX512) {
            // It gives the highest integer for all that is out of range.
            return self.draft(opcodes::CVTTSD2USI.wide(to)).read(field::RM, positive).write(field::REG, result).done();
        }
        if to == Type::I32 {
            let clamped = self.double_op(opcodes::MINSD, positive, u32::MAX.into());
            return self.truncate(Type::F64, Type::I64, result, Source::Register(clamped));
        }
        // From 2^63 on the first conversion gives just the top bit, and the second the rest.
        let direct = self.truncated(positive);
        let reduced = self.double_op(opcodes::SUBSD, positive, TWO_TO_THE_63);
        let rest = self.truncated(reduced);
        let is_large =
            self.computed(Type::I64, |selector, mask| selector.shift(BinaryOp::Shr, Type::I64, mask, direct, 63));
        let rest = self.combined(Alu::And, rest, is_large);
        let in_range = self.combined(Alu::Or, direct, rest);
        let limit = self.literal(Type::F64, (2.0 * TWO_TO_THE_63).to_bits());
        let greatest = self.int(Type::I64, -1);
        self.draft(opcodes::ucomis(Type::F64)).read(field::REG, positive).rm(limit).done();
        self.move_if(Cc::of(Cond::UGe), Type::I64, result, in_range, greatest);
    }

    /// Without AVX-512, a number with its top bit set is halved, keeping its lowest bit for the rounding, and doubled afterwards.
    fn unsigned_to_float(&mut self, to: Type, result: VReg, a: Value) {
        let a = self.reg(a);
        if self.target.has(Features::AVX512) {
            let opcode = scalar(to, opcodes::CVTUSI2SS, opcodes::CVTUSI2SD);
            return self.partial(opcode.wide(Type::I64), result, Source::Register(a));
        }
        let one = self.int(Type::I64, 1);
        let half = self.computed(Type::I64, |selector, half| selector.shift(BinaryOp::UShr, Type::I64, half, a, 1));
        let lowest = self.combined(Alu::And, one, a);
        let half = self.combined(Alu::Or, half, lowest);
        self.test_zero(Type::I64, a, Cond::Lt);
        let signed =
            self.computed(Type::I64, |selector, signed| selector.move_if(Cc::SIGN, Type::I64, signed, a, half));
        let convert = opcodes::from_integer(to, Type::I64);
        let float = self.computed(to, |selector, float| selector.partial(convert, float, Source::Register(signed)));
        let add = scalar(to, opcodes::ADDSS, opcodes::ADDSD);
        let doubled =
            self.computed(to, |selector, sum| selector.vector_binary(add, sum, float, Source::Register(float)));
        self.test_zero(Type::I64, a, Cond::Lt);
        self.move_if(Cc::SIGN, to, result, float, doubled);
    }
}
