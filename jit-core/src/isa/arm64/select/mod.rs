//! Instruction selection for arm64.

mod arithmetic;
mod calls;
mod conditions;
mod intrinsics;
mod memory;

use super::Arm64;
use super::op::{Access, Condition, Op};
use super::registers::ZERO;
use crate::backend::code::{Constant, Constraints, Operand, StackAlloc, Traits, VReg};
use crate::backend::select::Selector;
use crate::error::{Error, Result};
use crate::ir::{self, Conversion, Flags, Inst, Type, UnaryOp, Value};
use crate::isa::arm64::opcodes::scalar::*;
use crate::isa::arm64::opcodes::{Form, Shape, advsimd};

/// An operand of a form.
#[derive(Clone, Copy, Debug)]
enum Arg {
    Read(VReg),
    Write(VReg),
    /// The register that holds the first before and the second after.
    Update(VReg, VReg),
    /// An immediate, or a register that is not allocated.
    Number(i64),
}
use Arg::{Number, Read, Update, Write};

fn shape_of(ty: Type) -> Shape {
    Shape::scalar(ty.widened().size())
}

/// Makes an operand that of a form at `index`.
#[inline]
fn placed(operand: Operand, form: Form, shape: Shape, index: usize) -> Operand {
    let constraints = if form.needs_low_register(index, shape) { Constraints::LOW } else { Constraints::empty() };
    operand.with(constraints).field(form.register_position(index))
}

/// Writing instructions.
impl Selector<'_, Arm64> {
    /// Adds the operands of the next instruction, and gives its word without them.
    #[inline]
    fn word(&mut self, form: Form, shape: Shape, args: &[Arg]) -> u32 {
        self.uses(form, shape, args);
        self.results(form, shape, args)
    }

    /// The first half of [`Self::word`]. The allocator wants a tied use before the others.
    #[inline]
    fn uses(&mut self, form: Form, shape: Shape, args: &[Arg]) {
        for (index, arg) in args.iter().enumerate() {
            if let Update(before, _) = *arg {
                self.operand(placed(Operand::read(before).with(Constraints::TIED), form, shape, index));
            }
        }
        for (index, arg) in args.iter().enumerate() {
            if let Read(vreg) = *arg {
                self.operand(placed(Operand::read(vreg), form, shape, index));
            }
        }
    }

    #[inline]
    fn results(&mut self, form: Form, shape: Shape, args: &[Arg]) -> u32 {
        let mut numbers = [0; Form::MOST_OPERANDS];
        for (index, arg) in args.iter().enumerate() {
            match *arg {
                Write(vreg) | Update(_, vreg) => self.operand(placed(Operand::write(vreg), form, shape, index)),
                Number(number) => numbers[index] = number,
                Read(_) => {}
            }
        }
        form.encode(shape, &numbers[..args.len()])
    }

    fn put(&mut self, form: Form, shape: Shape, args: &[Arg]) {
        let word = self.word(form, shape, args);
        self.emit(Op::Word(word), &[]);
    }

    /// Writes an instruction whose first operand is a new register.
    fn compute(&mut self, ty: Type, form: Form, shape: Shape, sources: &[Arg]) -> VReg {
        let result = self.temp(ty);
        self.define(result, form, shape, sources);
        result
    }

    fn define(&mut self, result: VReg, form: Form, shape: Shape, sources: &[Arg]) {
        let mut args = [Write(result); Form::MOST_OPERANDS];
        args[1..=sources.len()].copy_from_slice(sources);
        self.put(form, shape, &args[..=sources.len()]);
    }

    fn read(&mut self, value: Value) -> Arg {
        Read(self.reg(value))
    }

    /// Reads an integer in an operand position where register 31 is the zero register.
    fn read_or_zero(&mut self, value: Value) -> Arg {
        if self.function.as_int(value) == Some(0) { Number(ZERO) } else { self.read(value) }
    }

    fn is_zero(&self, vreg: VReg) -> bool {
        self.code.constant(vreg) == Some(Constant::Bits(0))
    }

    /// Sets `result` to whether the condition holds.
    fn set(&mut self, result: VReg, condition: Condition) {
        let sources = [Number(ZERO), Number(ZERO), Number(condition.negated().0)];
        self.with(Traits::READS_FLAGS).define(result, CSINC, Shape::W, &sources);
    }
}

impl Selector<'_, Arm64> {
    pub(super) fn select(&mut self, value: Value, inst: &Inst) -> Result<()> {
        match inst.op {
            ir::Op::Binary(op) => return self.binary(value, op, inst),
            ir::Op::Checked { .. } => return self.checked(value, inst),
            ir::Op::Check { cond, throw } => return self.check(cond, inst.arg(0), inst.arg(1), throw),
            ir::Op::Intrinsic(intrinsic) => return self.intrinsic(value, intrinsic),
            ir::Op::Unary(op) => self.unary(value, op, inst.arg(0)),
            ir::Op::Convert(conversion) => self.convert(value, conversion, inst.arg(0)),
            ir::Op::Compare(cond) => {
                let condition = self.compare(cond, inst.arg(0), inst.arg(1));
                let result = self.reg(value);
                self.set(result, condition);
            }
            ir::Op::Select => self.choose(value, inst),
            ir::Op::Index { scale, offset } => {
                let result = self.reg(value);
                self.element_address(result, inst, scale, offset);
            }
            ir::Op::Load { ty, .. } => self.load_acquire(value, ty, inst),
            ir::Op::Store { ty, .. } if inst.flags.contains(Flags::VOLATILE) => self.store_release(ty, inst),
            ir::Op::Store { ty, .. } | ir::Op::StoreLocal { ty, .. } => {
                let stored = inst.arg(usize::from(matches!(inst.op, ir::Op::Store { .. })));
                let address = self.address_of_access(inst);
                let stored = self.stored(stored, ty);
                self.store_at(ty, stored, address);
            }
            ir::Op::Atomic { op, ty } => self.atomic(value, op, ty, inst),
            ir::Op::Fence { .. } => self.fence(),
            ir::Op::StackAlloc { zeroed } => self.stack_alloc(value, inst.arg(0), StackAlloc { zeroed }),
            _ => return Err(Error::Internal(format!("arm64 has no selection for {:?}", inst.op))),
        }
        Ok(())
    }

    fn unary(&mut self, value: Value, op: UnaryOp, operand: Value) {
        let ty = self.function[operand].ty;
        let result = self.reg(value);
        let source = self.read(operand);
        let shape = shape_of(ty);
        let (form, source) = match op {
            UnaryOp::Neg if ty.is_float() => (FNEG, source),
            UnaryOp::Neg => return self.define(result, SUB, shape, &[Number(ZERO), source]),
            UnaryOp::Not => return self.define(result, ORN, shape, &[Number(ZERO), source]),
            UnaryOp::ByteSwap => (REV, source),
            UnaryOp::LeadingZeros => (CLZ, source),
            UnaryOp::TrailingZeros => (CLZ, Read(self.compute(ty, RBIT, shape, &[source]))),
            UnaryOp::PopCount => {
                let bytes = Shape::vector(1, 8);
                let bits = self.compute(Type::V64, FMOV_FROM_GENERAL, shape, &[source]);
                let counts = self.compute(Type::V64, advsimd::CNT, bytes, &[Read(bits)]);
                (FMOV_TO_GENERAL, Read(self.compute(Type::V64, advsimd::ADDV, bytes, &[Read(counts)])))
            }
            UnaryOp::Abs => (FABS, source),
            UnaryOp::Sqrt => (FSQRT, source),
            UnaryOp::Floor => (FRINTM, source),
            UnaryOp::Ceiling => (FRINTP, source),
            UnaryOp::Round => (FRINTN, source),
            UnaryOp::Truncate => (FRINTZ, source),
        };
        self.define(result, form, shape, &[source]);
    }

    fn convert(&mut self, value: Value, conversion: Conversion, operand: Value) {
        let to = self.function[value].ty;
        let from = self.function[operand].ty;
        let result = self.reg(value);
        let source = self.reg(operand);
        let by_width = |ty: Type, narrow, wide| if ty.size() == 8 { wide } else { narrow };
        let (form, sized_by) = match conversion {
            Conversion::Normalize(small) => return self.normalize(result, source, small),
            Conversion::SignExtend => {
                return self.define(result, SBFM, Shape::X, &[Read(source), Number(0), Number(31)]);
            }
            Conversion::ZeroExtend => return self.define(result, ORR, Shape::W, &[Number(ZERO), Read(source)]),
            Conversion::Bits if from.is_integer() && !to.is_integer() => (FMOV_FROM_GENERAL, from),
            Conversion::Bits if to.is_integer() && !from.is_integer() => (FMOV_TO_GENERAL, to),
            Conversion::Bits | Conversion::Truncate | Conversion::Retype => return self.copy(result, source),
            Conversion::IntToFloat => (by_width(from, SCVTF_W, SCVTF_X), to),
            Conversion::UintToFloat => (UCVTF_X, to),
            Conversion::FloatToInt | Conversion::FloatToIntNative => (by_width(to, FCVTZS_W, FCVTZS_X), from),
            Conversion::FloatToUint => (by_width(to, FCVTZU_W, FCVTZU_X), from),
            Conversion::FloatToFloat => (by_width(to, FCVT_NARROW, FCVT_WIDEN), to),
        };
        self.define(result, form, shape_of(sized_by), &[Read(source)]);
    }

    fn normalize(&mut self, result: VReg, source: VReg, small: Type) {
        let form = if matches!(small, Type::I8 | Type::I16) { SBFM } else { UBFM };
        let top_bit = Access::load(small).shape().lane_bits() - 1;
        self.define(result, form, Shape::W, &[Read(source), Number(0), Number(top_bit)]);
    }
}
