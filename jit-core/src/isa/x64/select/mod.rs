//! Instruction selection for x64: the dispatch, and the writing of one instruction.

mod calls;
mod conditions;
mod floats;
mod integers;
pub(super) mod intrinsics;
mod memory;

use super::X64;
use super::op::{Instruction, Op, field};
use super::opcodes::{Encoding, Map, Opcode};
use crate::backend::code::{Address, Base, Constraints, Operand, StackAlloc, VReg};
use crate::backend::registers::{Class, Reg};
use crate::backend::select::Selector;
use crate::error::{Error, Result};
use crate::ir::{self, Inst, Type, Value};
use crate::isa::Features;

/// What can be the `rm` operand.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// In a register or in its spill slot.
    Value(VReg),
    Register(VReg),
    Memory(Address),
}

/// Whether the two operands of an instruction may change places.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Fixed,
    Any,
}

impl Order {
    fn of(op: ir::BinaryOp) -> Self {
        if op.is_commutative() { Self::Any } else { Self::Fixed }
    }
}

/// An instruction whose operands are being added: uses first, and a tied use before any other.
#[must_use]
pub struct Draft<'d, 'a> {
    selector: &'d mut Selector<'a, X64>,
    instruction: Instruction,
    /// For each class, what the opcode constraints of its registers.
    limits: [Constraints; 3],
}

impl Draft<'_, '_> {
    #[inline(always)]
    pub fn operand(self, operand: Operand, field: u8) -> Self {
        let limit = match self.limits {
            [general, vector, _] if general == vector => general,
            limits => limits[Class::of(self.selector.code.vregs[operand.vreg].ty) as usize],
        };
        self.selector.limited_operand(operand.field(field), limit);
        self
    }

    #[inline(always)]
    pub fn read(self, field: u8, vreg: VReg) -> Self {
        self.operand(Operand::read(vreg), field)
    }

    #[inline(always)]
    pub fn write(self, field: u8, vreg: VReg) -> Self {
        self.operand(Operand::write(vreg), field)
    }

    /// The use that the result overwrites, as in any two-address instruction.
    #[inline(always)]
    pub fn tied(self, vreg: VReg) -> Self {
        self.tied_in_order(vreg, Order::Fixed)
    }

    /// The use that the result overwrites, unless `order` lets the allocator exchange it with the next operand.
    #[inline(always)]
    pub fn tied_in_order(self, vreg: VReg, order: Order) -> Self {
        let constraints =
            if order == Order::Any { Constraints::TIED | Constraints::COMMUTES } else { Constraints::TIED };
        self.operand(Operand::read(vreg).with(constraints), field::IMPLICIT)
    }

    #[inline(always)]
    pub fn reads_fixed(self, vreg: VReg, reg: Reg) -> Self {
        self.operand(Operand::read(vreg).fixed(reg), field::IMPLICIT)
    }

    #[inline(always)]
    pub fn writes_fixed(self, vreg: VReg, reg: Reg) -> Self {
        self.operand(Operand::write(vreg).fixed(reg), field::IMPLICIT)
    }

    #[inline(always)]
    pub fn rm(self, source: Source) -> Self {
        match source {
            Source::Value(vreg) => self.operand(Operand::read(vreg).with(Constraints::SLOT_OK), field::RM),
            Source::Register(vreg) => self.read(field::RM, vreg),
            Source::Memory(address) => self.memory(address),
        }
    }

    #[inline(always)]
    pub fn memory(mut self, address: Address) -> Self {
        self.instruction.memory = Some(address);
        if let Base::Reg(base) = address.base {
            self = self.read(field::BASE, base);
        }
        if address.index == VReg::NONE { self } else { self.read(field::INDEX, address.index) }
    }

    #[inline(always)]
    pub fn immediate(mut self, immediate: i32) -> Self {
        self.instruction.immediate = immediate;
        self
    }

    #[inline(always)]
    pub fn done(self) {
        self.done_as(Op::Plain);
    }

    #[inline(always)]
    pub fn done_as(self, op: impl FnOnce(Instruction) -> Op) {
        self.selector.emit(op(self.instruction), &[]);
    }
}

impl Source {
    fn is_memory(self) -> bool {
        matches!(self, Self::Memory(_))
    }
}

impl<'a> Selector<'a, X64> {
    /// Starts an instruction. Its inputs must be ready: nothing else may be written until it is done.
    #[inline(always)]
    pub fn draft(&mut self, opcode: Opcode) -> Draft<'_, 'a> {
        let limit = |restricted: bool| if restricted { Constraints::LOW } else { Constraints::empty() };
        let modern = opcode.encoding.intersects(Encoding::VECTOR | Encoding::NEEDS_VEX | Encoding::NEEDS_EVEX);
        let general = limit(modern || !matches!(opcode.map, Map::One | Map::M0F));
        let limits = [general, limit(opcode.encoding.contains(Encoding::NO_EVEX)), Constraints::empty()];
        Draft { selector: self, instruction: Instruction { opcode, memory: None, immediate: 0 }, limits }
    }

    #[inline(always)]
    pub fn select(&mut self, value: Value, inst: &Inst) -> Result<()> {
        match inst.op {
            ir::Op::Store { ty, .. } => self.select_store(inst, ty, inst.arg(1)),
            ir::Op::StoreLocal { ty, .. } => self.select_store(inst, ty, inst.arg(0)),
            ir::Op::Binary(op) if inst.ty.is_float() => self.float_binary(value, inst, op),
            ir::Op::Binary(op) => self.integer_binary(value, inst, op),
            ir::Op::Unary(op) if inst.ty.is_float() => return self.float_unary(value, inst, op),
            ir::Op::Unary(op) => return self.integer_unary(value, inst, op),
            ir::Op::Checked { .. } => return self.checked(value, inst),
            ir::Op::Convert(conversion) => self.convert(value, inst, conversion),
            ir::Op::Compare(_) => self.materialize_comparison(value, inst),
            ir::Op::Select => self.select_choice(value, inst),
            ir::Op::Check { cond, throw } => return self.check(inst, cond, throw),
            ir::Op::Index { scale, offset } => self.select_index(value, inst, scale, offset),
            ir::Op::Atomic { op, ty } => self.atomic(value, inst, op, ty),
            ir::Op::Fence { full: true } => self.full_fence(),
            // Plain accesses are already ordered, but for a store before a load.
            ir::Op::Fence { full: false } => {}
            ir::Op::StackAlloc { zeroed } => self.stack_alloc(value, inst, StackAlloc { zeroed }),
            ir::Op::Intrinsic(intrinsic) => self.select_intrinsic(value, intrinsic),
            op => return Err(Error::Internal(format!("{op:?} reached instruction selection"))),
        }
        Ok(())
    }

    /// A constant that fits an immediate of an operation on its type.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        self.function.as_int(value)?.try_into().ok()
    }

    /// Whether [`Self::source`] would give memory.
    #[inline(always)]
    pub fn is_in_memory(&self, value: Value) -> bool {
        match self.function[value].op {
            ir::Op::Float(bits) => bits != 0,
            ir::Op::Load { ty, .. } | ir::Op::LoadLocal { ty, .. } => {
                !ty.is_small() && self.foldable_load(value).is_some()
            }
            _ => false,
        }
    }

    /// A scalar as the `rm` operand of an instruction that reads all of it.
    #[inline]
    pub fn source(&mut self, value: Value) -> Source {
        match self.function[value].op {
            _ if !self.is_in_memory(value) => Source::Value(self.reg(value)),
            ir::Op::Float(_) => Source::Memory(Address::new(Base::Literal(self.reg(value)), 0)),
            _ => Source::Memory(self.fold_load(value)),
        }
    }

    /// `result = a op b` for an instruction that SSE does in place.
    pub fn vector_binary(&mut self, opcode: Opcode, result: VReg, a: VReg, b: Source) {
        let avx = self.target.has(Features::AVX);
        let draft = self.draft(opcode);
        let draft = if avx { draft.read(field::VVVV, a) } else { draft.tied(a) };
        draft.rm(b).write(field::REG, result).done();
    }

    /// A new virtual register, which `write` defines.
    #[inline]
    pub fn computed(&mut self, ty: Type, write: impl FnOnce(&mut Self, VReg)) -> VReg {
        let result = self.temp(ty);
        write(self, result);
        result
    }
}
