//! Addressing modes, loads, stores and atomic operations.

use super::integers::alu_of;
use super::{Source, X64};
use crate::backend::code::{Address, Base, Constant, Constraints, Operand, StackAlloc, Traits, VReg};
use crate::backend::select::Selector;
use crate::ir::{self, AtomicOp, BinaryOp, Conversion, Flags, Inst, Type, Value};
use crate::isa::x64::op::{Op, field};
use crate::isa::x64::opcodes::{self, Alu, Encoding, Opcode, Short};
use crate::isa::x64::registers::{RAX, RCX, RDI, RSI};

/// Folded offsets stay below this, which leaves room to add a frame offset or a field's.
const LARGEST_OFFSET: i64 = 1 << 29;
const NATURAL_SCALES: [u32; 4] = [1, 2, 4, 8];

fn add_offset(offset: i32, amount: i64, scale: u32) -> Option<i32> {
    let sum = amount.checked_mul(scale.into())?.checked_add(offset.into())?;
    (-LARGEST_OFFSET..LARGEST_OFFSET).contains(&sum).then_some(sum as i32)
}

impl<'a> Selector<'a, X64> {
    /// The two operands of a 64-bit addition that nothing later needs in a register.
    #[inline]
    fn addends(&self, value: Value) -> Option<(Value, Value)> {
        let inst = &self.function[value];
        let foldable =
            matches!(inst.op, ir::Op::Binary(BinaryOp::Add)) && inst.ty.is_pointer_sized() && !self.is_wanted(value);
        foldable.then(|| (inst.arg(0), inst.arg(1)))
    }

    #[inline(always)]
    pub fn address(&mut self, pointer: Value, offset: i32) -> Address {
        match self.function[pointer].op {
            ir::Op::Binary(_) | ir::Op::Index { .. } | ir::Op::LocalAddress { .. } | ir::Op::Address(_) => {
                self.folded_address(pointer, offset)
            }
            _ => Address::new(Base::Reg(self.reg(pointer)), offset),
        }
    }

    #[inline(never)]
    fn folded_address(&mut self, mut pointer: Value, mut offset: i32) -> Address {
        while let Some((a, b)) = self.addends(pointer) {
            match self.function.as_int(b).and_then(|amount| add_offset(offset, amount, 1)) {
                Some(sum) => (pointer, offset) = (a, sum),
                None if self.is_here(pointer) => return self.sum(a, b, offset),
                None => break,
            }
        }
        let inst = &self.function[pointer];
        if let ir::Op::Index { scale, offset: start } = inst.op
            && !self.is_wanted(pointer)
            && self.is_here(pointer)
            && (NATURAL_SCALES.contains(&scale) || self.has_one_use(pointer))
            && let Some(offset) = add_offset(offset, start.into(), 1)
        {
            return self.indexed(inst.arg(0), inst.arg(1), scale, offset);
        }
        self.based(pointer, offset)
    }

    #[inline]
    fn based(&mut self, pointer: Value, offset: i32) -> Address {
        if !matches!(self.function[pointer].op, ir::Op::Address(_)) {
            return self.indexable(pointer, offset);
        }
        let vreg = self.reg(pointer);
        let near = matches!(self.code.constant(vreg), Some(Constant::Near(_)));
        Address::new(if near { Base::Near(vreg) } else { Base::Reg(vreg) }, offset)
    }

    /// An address to which an index can be added, which rules out one that is relative to the code.
    #[inline]
    fn indexable(&mut self, pointer: Value, offset: i32) -> Address {
        match self.function[pointer].op {
            ir::Op::LocalAddress { local, offset: start } => self.local(local, start.wrapping_add(offset)),
            _ => Address::new(Base::Reg(self.reg(pointer)), offset),
        }
    }

    /// The operand and factor of a multiplication that an address can do.
    pub(super) fn scaled(&self, value: Value) -> Option<(Value, u32)> {
        let inst = self.single_use(value)?;
        let ir::Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Mul)) = inst.op else { return None };
        match (op, self.function.as_int(inst.arg(1))?) {
            (BinaryOp::Shl, shift @ 1..=3) => Some((inst.arg(0), 1 << shift)),
            (BinaryOp::Mul, factor @ (2 | 4 | 8)) => Some((inst.arg(0), factor as u32)),
            _ => None,
        }
    }

    /// `a + b + offset`, in the width of the operands.
    pub(super) fn sum(&mut self, a: Value, b: Value, offset: i32) -> Address {
        match (self.scaled(a), self.scaled(b)) {
            (_, Some((index, scale))) => self.indexed(a, index, scale, offset),
            (Some((index, scale)), _) => self.indexed(b, index, scale, offset),
            _ => self.indexed(a, b, 1, offset),
        }
    }

    fn indexed(&mut self, base: Value, mut index: Value, scale: u32, mut offset: i32) -> Address {
        if let Some(offset) = self.function.as_int(index).and_then(|amount| add_offset(offset, amount, scale)) {
            return self.based(base, offset);
        }
        if let Some((a, b)) = self.addends(index)
            && let Some(sum) = self.function.as_int(b).and_then(|amount| add_offset(offset, amount, scale))
        {
            index = a;
            offset = sum;
        }
        let inst = &self.function[index];
        if matches!(inst.op, ir::Op::Convert(Conversion::ZeroExtend))
            && self.is_zero_extended(inst.arg(0))
            && !self.is_wanted(index)
        {
            index = inst.arg(0);
        }
        let mut index = self.reg(index);
        let natural = 1 << scale.trailing_zeros().min(3);
        // A shift by the whole scale is as good as one by part of it.
        let natural = if scale.is_power_of_two() && scale > natural { 1 } else { natural };
        if scale != natural {
            index = self.computed(Type::I64, |selector, product| {
                selector.multiply(Type::I64, product, Source::Register(index), (scale / natural) as i32);
            });
        }
        Address { index, scale: natural as u8, ..self.indexable(base, offset) }
    }

    #[inline(never)]
    pub(super) fn select_index(&mut self, value: Value, inst: &Inst, scale: u32, offset: i32) {
        let address = self.indexed(inst.arg(0), inst.arg(1), scale, offset);
        let result = self.reg(value);
        self.lea(Type::I64, result, address);
    }

    pub fn lea(&mut self, ty: Type, to: VReg, address: Address) {
        match address.base {
            Base::Reg(base) if address.index == VReg::NONE => {
                self.emit_whole(
                    Op::Add(ty, Some(address.offset)),
                    Traits::empty(),
                    &[Operand::read(base), Operand::write(to)],
                );
            }
            Base::Local(local) if address.index == VReg::NONE => {
                self.emit_whole(
                    Op::Local(opcodes::LEA.short(ty), local, address.offset),
                    Traits::empty(),
                    &[Operand::write(to)],
                );
            }
            _ => self.draft(opcodes::LEA.wide(ty)).memory(address).write(field::REG, to).done(),
        }
    }

    /// Writes a move in one of the quick forms, if one suits it.
    #[inline(always)]
    fn short_move(&mut self, opcode: Opcode, ty: Type, value: Operand, address: Address) -> bool {
        match address.base {
            _ if !Short::suits(ty) || address.index != VReg::NONE => return false,
            Base::Reg(base) => self.emit_whole(
                Op::Based(opcode.short(ty), address.offset),
                Traits::empty(),
                &[Operand::read(base), value],
            ),
            Base::Local(local) => {
                self.emit_whole(Op::Local(opcode.short(ty), local, address.offset), Traits::empty(), &[value])
            }
            _ => return false,
        }
        true
    }

    #[inline(always)]
    pub fn load(&mut self, ty: Type, to: VReg, address: Address) {
        if !self.short_move(opcodes::MOV_LOAD, ty, Operand::write(to), address) {
            self.any_load(ty, to, address);
        }
    }

    #[inline(never)]
    fn any_load(&mut self, ty: Type, to: VReg, address: Address) {
        self.draft(opcodes::load(ty)).memory(address).write(field::REG, to).done();
    }

    #[inline(always)]
    pub fn store(&mut self, mut ty: Type, mut from: VReg, address: Address) {
        if let Some(Constant::Bits(bits)) = self.code.constant(from)
            && (ty.size() <= 4 || (ty.size() == 8 && i32::try_from(bits as i64).is_ok()))
        {
            let Some(integer) = Type::integer_of_size(ty.size()).filter(|_| bits == 0 && ty.size() > 1) else {
                return self.store_immediate(ty, bits as i32, address);
            };
            // Clearing a register and storing that is shorter.
            ty = integer;
            from = self.zero();
        }
        if !self.short_move(opcodes::MOV_STORE, ty, Operand::read(from), address) {
            self.any_store(ty, from, address);
        }
    }

    #[inline(never)]
    fn store_immediate(&mut self, ty: Type, immediate: i32, address: Address) {
        self.draft(opcodes::MOV_IMMEDIATE.sized(ty)).memory(address).immediate(immediate).done();
    }

    #[inline(never)]
    fn any_store(&mut self, ty: Type, from: VReg, address: Address) {
        self.draft(opcodes::store(ty)).read(field::REG, from).memory(address).done();
    }

    pub fn probe(&mut self, address: Address) {
        self.draft(Alu::Compare.store(Type::U8)).memory(address).done();
    }

    #[inline(always)]
    pub(super) fn select_store(&mut self, store: &Inst, ty: Type, stored: Value) {
        let inst = &self.function[stored];
        if !Short::suits(ty) || inst.is_floating() || matches!(inst.op, ir::Op::Binary(_) | ir::Op::Convert(_)) {
            return self.select_folding_store(store, ty, stored);
        }
        let address = self.address_of_access(store);
        let from = self.reg(stored);
        if !self.short_move(opcodes::MOV_STORE, ty, Operand::read(from), address) {
            self.any_store(ty, from, address);
        }
    }

    /// Selects a store, folding a constant, a narrowing or a read-modify-write operation that gives the value.
    #[inline(never)]
    fn select_folding_store(&mut self, store: &Inst, ty: Type, mut stored: Value) {
        while let ir::Op::Convert(Conversion::Normalize(narrow)) = self.function[stored].op
            && ty.size() <= narrow.size()
            && self.has_one_use(stored)
        {
            stored = self.function[stored].arg(0);
        }
        let address = self.address_of_access(store);
        let is_computed = matches!(self.function[stored].op, ir::Op::Binary(_));
        if !(is_computed && ty.is_integer() && self.update_in_place(store, ty, stored, address)) {
            let from = self.reg(stored);
            self.store(ty, from, address);
        }
    }

    /// Writes `place op= x`, if that is what the store does.
    #[inline(never)]
    fn update_in_place(&mut self, store: &Inst, ty: Type, stored: Value, address: Address) -> bool {
        let Some(inst) = self.single_use(stored) else { return false };
        let ir::Op::Binary(op) = inst.op else { return false };
        let Some(alu) = alu_of(op).filter(|_| !store.flags.contains(Flags::VOLATILE)) else { return false };
        let reloads = |value: Value| {
            self.foldable_load(value).is_some_and(|loaded| loaded.size() == ty.size())
                && self.same_place(&self.function[value], store)
        };
        let (old, operand) = match (inst.arg(0), inst.arg(1)) {
            (a, b) if reloads(a) => (a, b),
            (a, b) if op.is_commutative() && reloads(b) => (b, a),
            _ => return false,
        };
        self.absorb(old);
        match (alu, self.immediate(operand)) {
            (Alu::Add, Some(1)) | (Alu::Sub, Some(-1)) => self.draft(opcodes::INC.sized(ty)).memory(address).done(),
            (Alu::Add, Some(-1)) | (Alu::Sub, Some(1)) => self.draft(opcodes::DEC.sized(ty)).memory(address).done(),
            (_, Some(immediate)) => {
                self.draft(alu.immediate(ty, immediate)).memory(address).immediate(immediate).done()
            }
            (_, None) => {
                let operand = self.reg(operand);
                self.draft(alu.store(ty)).read(field::REG, operand).memory(address).done();
            }
        }
        true
    }

    fn same_place(&self, load: &Inst, store: &Inst) -> bool {
        match (load.op, store.op) {
            (ir::Op::LoadLocal { local, offset, .. }, ir::Op::StoreLocal { local: other, offset: at, .. }) => {
                local == other && offset == at
            }
            (ir::Op::Load { offset, .. }, ir::Op::Store { offset: at, .. }) => {
                let from = &self.function[load.arg(0)];
                let to = &self.function[store.arg(0)];
                offset == at && (load.arg(0) == store.arg(0) || (from.is_floating() && from == to))
            }
            _ => false,
        }
    }

    #[inline(never)]
    pub(super) fn atomic(&mut self, value: Value, inst: &Inst, op: AtomicOp, ty: Type) {
        let address = self.address(inst.arg(0), 0);
        let operand = self.reg(inst.arg(1));
        if op == AtomicOp::Add && !self.is_wanted(value) {
            return self
                .draft(Alu::Add.store(ty).with(Encoding::LOCK))
                .read(field::REG, operand)
                .memory(address)
                .done();
        }
        let result = self.reg(value);
        let old = if ty.is_small() { self.temp(Type::I32) } else { result };
        if op == AtomicOp::CompareExchange {
            let comparand = self.reg(inst.arg(2));
            let draft = self.draft(opcodes::LOCK_CMPXCHG.sized(ty)).read(field::REG, operand).memory(address);
            draft.reads_fixed(comparand, RAX).writes_fixed(old, RAX).done();
        } else {
            let opcode = if op == AtomicOp::Add { opcodes::LOCK_XADD } else { opcodes::XCHG };
            self.draft(opcode.sized(ty)).tied(operand).memory(address).write(field::REG, old).done();
        }
        if ty.is_small() {
            self.draft(opcodes::load(ty)).read(field::RM, old).write(field::REG, result).done();
        }
    }

    /// A locked instruction orders everything, and is quicker than `mfence`.
    #[inline(never)]
    pub(super) fn full_fence(&mut self) {
        self.draft(Alu::Or.immediate(Type::I32, 0).with(Encoding::LOCK)).memory(Address::new(Base::Outgoing, 0)).done();
    }

    #[inline(never)]
    pub(super) fn stack_alloc(&mut self, value: Value, inst: &Inst, allocation: StackAlloc) {
        let operands = [Operand::read(self.reg(inst.arg(0))).with(Constraints::TIED), Operand::write(self.reg(value))];
        self.code.needs.dynamic = true;
        self.with(Traits::COMPOUND).emit(Op::StackAlloc(allocation), &operands);
    }

    pub fn copy_words(&mut self, destination: VReg, source: Option<VReg>, count: u32) {
        let count = self.int(Type::I32, count.into());
        let (opcode, input, reg) = match source {
            Some(source) => (opcodes::REP_MOVSQ, source, RSI),
            None => (opcodes::REP_STOSQ, self.int(Type::I64, 0), RAX),
        };
        let spent = [RDI, RCX, reg].map(|reg| (self.temp(Type::I64), reg));
        let draft = self.draft(opcode).reads_fixed(destination, RDI).reads_fixed(count, RCX).reads_fixed(input, reg);
        spent.into_iter().fold(draft, |draft, (vreg, reg)| draft.writes_fixed(vreg, reg)).done();
    }
}
