//! Addresses, loads and stores.
//!
//! An instruction adds either an offset or an index to its base. Where an address has both, the sum of base and index is
//! a pointer of its own, which the collector can follow only if it lies in the object.

use super::super::Arm64;
use super::super::op::{Access, Anchor, Op};
use super::super::registers::ZERO;
use super::arithmetic::with_immediate;
use super::{Number, Read, Update, Write};
use crate::backend::code::{Address, Base, Constant, Constraints, Operand, StackAlloc, Traits, VReg};
use crate::backend::select::Selector;
use crate::ir::{self, AtomicOp, BinaryOp, Conversion, Inst, Type, Value};
use crate::isa::arm64::opcodes::Shape;
use crate::isa::arm64::opcodes::scalar::*;

/// An array's or string's first element lies no further into it than this.
const LARGEST_HEADER: i32 = 16;
/// The largest shift of a 32-bit index in an addition.
const MOST_EXTENDED_SHIFT: u32 = 3;

fn is_indexable(access: Access, address: Address) -> bool {
    address.offset == 0 && access.ty != Type::Mask && [1, access.ty.size()].contains(&address.scale.into())
}

/// Addresses.
impl Selector<'_, Arm64> {
    pub(in super::super) fn address_of(&mut self, pointer: Value, offset: i32) -> Address {
        let inst = &self.function[pointer];
        match inst.op {
            ir::Op::LocalAddress { local, offset: start } if let Some(offset) = start.checked_add(offset) => {
                return self.local(local, offset);
            }
            ir::Op::Binary(BinaryOp::Add) if offset == 0 && self.single_use(pointer).is_some() => {
                let base = inst.arg(0);
                let index = inst.arg(1);
                if !self.function[index].is_floating() && !self.function[index].ty.is_gc() {
                    return self.indexed(base, index, 1);
                }
            }
            ir::Op::Index { scale, offset: start } if self.single_use(pointer).is_some() && scale.is_power_of_two() => {
                if scale <= 16 && (start, offset) == (0, 0) {
                    return self.indexed(inst.arg(0), inst.arg(1), scale as u8);
                }
                if let Some(offset) = start.checked_add(offset).filter(|_| self.stays_inside(inst, start)) {
                    let sum = self.temp(self.function[pointer].ty);
                    self.element_address(sum, inst, scale, 0);
                    return Address::new(Base::Reg(sum), offset);
                }
            }
            _ => {}
        }
        Address::new(Base::Reg(self.reg(pointer)), offset)
    }

    fn indexed(&mut self, base: Value, index: Value, scale: u8) -> Address {
        Address { base: Base::Reg(self.reg(base)), index: self.index(index), scale, offset: 0 }
    }

    /// The register of an `I64` index. If it is an `I32`, its user extends it with zeros.
    fn index(&mut self, index: Value) -> VReg {
        let inst = &self.function[index];
        let is_narrow = |value: Value| self.function[value].op != ir::Op::Convert(Conversion::Truncate);
        let extends = inst.op == ir::Op::Convert(Conversion::ZeroExtend) && is_narrow(inst.arg(0));
        self.reg(if extends { inst.arg(0) } else { index })
    }

    /// Whether an `Index` without its offset is still a pointer that the collector can take.
    fn stays_inside(&self, inst: &Inst, offset: i32) -> bool {
        let is_positive = self.function[inst.arg(1)].op == ir::Op::Convert(Conversion::ZeroExtend);
        let is_element = self.function[inst.arg(0)].ty == Type::Ref && offset <= LARGEST_HEADER;
        !inst.ty.is_gc() || offset == 0 || offset > 0 && (is_positive || is_element)
    }

    pub(super) fn element_address(&mut self, result: VReg, inst: &Inst, scale: u32, offset: i32) {
        if offset == 0 {
            let base = self.reg(inst.arg(0));
            let index = self.index(inst.arg(1));
            return self.add_scaled(result, base, index, scale);
        }
        if self.stays_inside(inst, offset) {
            let sum = self.temp(inst.ty);
            self.element_address(sum, inst, scale, 0);
            return self.add_offset(result, sum, offset);
        }
        let distance = self.temp(Type::I64);
        let start = self.int(Type::I64, offset.into());
        let index = self.index(inst.arg(1));
        self.add_scaled(distance, start, index, scale);
        let base = self.read(inst.arg(0));
        self.define(result, ADD, Shape::X, &[base, Read(distance)]);
    }

    fn add_scaled(&mut self, result: VReg, base: VReg, mut index: VReg, scale: u32) {
        let shift = scale.trailing_zeros();
        let is_shift = scale.is_power_of_two();
        if self.code.vregs[index].ty == Type::I32 {
            if is_shift && shift <= MOST_EXTENDED_SHIFT {
                return self.define(result, ADD_UXTW, Shape::X, &[Read(base), Read(index), Number(shift.into())]);
            }
            if !is_shift {
                let factor = self.int(Type::I64, scale.into());
                return self.define(result, UMADDL, Shape::X, &[Read(index), Read(factor), Read(base)]);
            }
            index = self.compute(Type::I64, ORR, Shape::W, &[Number(ZERO), Read(index)]);
        }
        if is_shift {
            return self.define(result, ADD_LSL, Shape::X, &[Read(base), Read(index), Number(shift.into())]);
        }
        let factor = self.int(Type::I64, scale.into());
        self.define(result, MADD, Shape::X, &[Read(index), Read(factor), Read(base)]);
    }

    fn add_offset(&mut self, result: VReg, base: VReg, offset: i32) {
        let (form, amount) = match with_immediate(ADD_IMM, Some(SUB_IMM), Shape::X, offset.into()) {
            Some((form, amount)) => (form, Number(amount)),
            None => (ADD, Read(self.int(Type::I64, offset.into()))),
        };
        self.define(result, form, Shape::X, &[Read(base), amount]);
    }

    pub(in super::super) fn compute_address(&mut self, result: VReg, address: Address) {
        match address.base {
            Base::Reg(base) if address.index == VReg::NONE => self.add_offset(result, base, address.offset),
            Base::Reg(base) if address.offset == 0 => {
                self.add_scaled(result, base, address.index, address.scale.into())
            }
            Base::Reg(_) => {
                let sum = self.pointer(Address { offset: 0, ..address });
                self.add_offset(result, sum, address.offset);
            }
            Base::Local(local) => {
                let constant = self.constant(Type::I64, Constant::Local(local, address.offset));
                self.copy(result, constant);
            }
            Base::Outgoing => self.emit(Op::OutgoingAddress(address.offset), &[Operand::write(result)]),
            Base::Near(_) | Base::Literal(_) => unreachable!("arm64 makes no {address:?}"),
        }
    }
}

/// Accesses.
impl Selector<'_, Arm64> {
    /// Writes a load or store. With no `value`, it uses the zero register.
    fn access(&mut self, access: Access, value: Option<VReg>, address: Address) {
        let anchor = match address.base {
            Base::Local(local) => Anchor::Local(local),
            Base::Outgoing => Anchor::Outgoing,
            Base::Reg(base) if address.index != VReg::NONE && is_indexable(access, address) => {
                let is_narrow = self.code.vregs[address.index].ty == Type::I32;
                let form = if is_narrow { access.modes().extended } else { access.modes().indexed };
                let value = value.map_or(Number(ZERO), if access.store { Read } else { Write });
                let shift = Number(address.scale.trailing_zeros().into());
                return self.put(form, access.shape(), &[value, Read(base), Read(address.index), shift]);
            }
            _ => {
                let base = self.pointer(Address { offset: 0, ..address });
                self.operand(Operand::read(base));
                Anchor::Register
            }
        };
        let value = value.map(if access.store { Operand::read } else { Operand::write });
        self.emit(Op::Access { access, anchor, offset: address.offset }, value.as_slice());
    }

    pub(in super::super) fn load_from(&mut self, ty: Type, to: VReg, address: Address) {
        self.access(Access::load(ty), Some(to), address);
    }

    pub(in super::super) fn store_at(&mut self, ty: Type, from: VReg, address: Address) {
        match Type::integer_of_size(ty.size()).filter(|_| self.is_zero(from) && ty != Type::Mask) {
            Some(plain) => self.access(Access::store(plain), None, address),
            None => self.access(Access::store(ty), Some(from), address),
        }
    }

    pub(in super::super) fn touch(&mut self, address: Address) {
        self.access(Access::load(Type::U8), None, address);
    }

    /// The register to store for a value, which need not be narrowed further than the store does.
    pub(super) fn stored(&mut self, value: Value, ty: Type) -> VReg {
        let inst = &self.function[value];
        let is_narrowed = matches!(inst.op, ir::Op::Convert(Conversion::Normalize(to)) if to.size() >= ty.size());
        self.reg(if is_narrowed { inst.arg(0) } else { value })
    }

    pub(in super::super) fn fence(&mut self) {
        self.put(DMB_ISH, Shape::X, &[]);
    }

    /// Only general registers have ordered accesses: the others take a barrier.
    pub(super) fn load_acquire(&mut self, value: Value, ty: Type, inst: &Inst) {
        let result = self.reg(value);
        let address = self.address_of_access(inst);
        if !ty.is_integer() {
            self.load_from(ty, result, address);
            return self.put(DMB_ISHLD, Shape::X, &[]);
        }
        let pointer = self.pointer(address);
        self.extending(result, ty, |selector, loaded| {
            selector.define(loaded, LDAR, Shape::scalar(ty.size()), &[Read(pointer)]);
        });
    }

    pub(super) fn store_release(&mut self, ty: Type, inst: &Inst) {
        let address = self.address_of_access(inst);
        if !ty.is_integer() {
            let stored = self.reg(inst.arg(1));
            self.fence();
            return self.store_at(ty, stored, address);
        }
        let args = [self.read_or_zero(inst.arg(1)), Read(self.pointer(address))];
        self.put(STLR, Shape::scalar(ty.size()), &args);
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, ty: Type, inst: &Inst) {
        let result = self.reg(value);
        let pointer = self.read(inst.arg(0));
        let new = self.read_or_zero(inst.arg(1));
        self.extending(result, ty, |selector, old| {
            let (form, args) = match op {
                AtomicOp::Exchange => (SWPAL, [new, Write(old), pointer]),
                AtomicOp::Add => (LDADDAL, [new, Write(old), pointer]),
                AtomicOp::CompareExchange => (CASAL, [Update(selector.reg(inst.arg(2)), old), new, pointer]),
            };
            selector.put(form, Shape::scalar(ty.size()), &args);
        });
    }

    /// Gives `result` what an instruction that knows no signs loads as `ty`.
    fn extending(&mut self, result: VReg, ty: Type, load: impl FnOnce(&mut Self, VReg)) {
        if !matches!(ty, Type::I8 | Type::I16) {
            return load(self, result);
        }
        let loaded = self.temp(Type::I32);
        load(self, loaded);
        self.normalize(result, loaded, ty);
    }

    pub(super) fn stack_alloc(&mut self, value: Value, size: Value, allocation: StackAlloc) {
        self.code.needs.dynamic = true;
        let mut bytes = self.reg(size);
        if self.function[size].ty == Type::I32 {
            bytes = self.compute(Type::I64, ORR, Shape::W, &[Number(ZERO), Read(bytes)]);
        }
        let operands = [Operand::read(bytes), Operand::write(self.reg(value)).with(Constraints::EARLY_CLOBBER)];
        self.with(Traits::COMPOUND).emit(Op::StackAlloc(allocation), &operands);
    }

    pub(in super::super) fn move_words(&mut self, destination: VReg, source: Option<VReg>, count: u32) {
        [Some(destination), source].into_iter().flatten().for_each(|pointer| self.operand(Operand::read(pointer)));
        self.with(Traits::COMPOUND).emit(Op::CopyWords(count), &[]);
    }
}
