//! Appends instructions to a block, folding what is already known.

use super::fold::{self, Folded};
use super::{
    BinaryOp, Block, Call, Cond, Conversion, Edge, Exit, Flags, Function, Inst, LayoutId, Local, Op, Role, Type,
    UnaryOp, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Local(Local),
    Address(Value),
}

/// Somewhere in memory, and what is known about accesses to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub offset: i32,
    pub flags: Flags,
}

impl Place {
    pub fn local(local: Local) -> Self {
        Self { base: Base::Local(local), offset: 0, flags: Flags::empty() }
    }

    #[must_use]
    pub fn at(self, offset: i32) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    #[must_use]
    pub fn with(self, flags: Flags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// The same place, once it is known not to be null.
    #[must_use]
    pub fn checked(self) -> Self {
        Self { flags: self.flags - Flags::MAY_FAULT, ..self }
    }
}

impl Function {
    /// The place `offset` bytes from `address`, seen through the address of a local.
    #[inline]
    pub fn place(&self, address: Value, offset: i32, flags: Flags) -> Place {
        match self[address].op {
            Op::LocalAddress { local, offset: start } => {
                let flags = flags & (Flags::VOLATILE | Flags::PIECE);
                Place { base: Base::Local(local), offset: start.wrapping_add(offset), flags }
            }
            _ => Place { base: Base::Address(address), offset, flags },
        }
    }

    /// The destination and the source of a `Copy`.
    pub fn copy_places(&self, copy: &Inst, destination_offset: i32, source_offset: i32) -> (Place, Place) {
        let mut source_flags = copy.flags & Flags::VOLATILE;
        source_flags.set(Flags::MAY_FAULT, copy.flags.contains(Flags::SOURCE_MAY_FAULT));
        let destination = self.place(copy.arg(0), destination_offset, copy.flags - Flags::SOURCE_MAY_FAULT);
        (destination, self.place(copy.arg(1), source_offset, source_flags))
    }
}

pub struct Builder<'f> {
    pub function: &'f mut Function,
    pub block: Block,
}

impl Builder<'_> {
    /// Appends an instruction as it is.
    #[inline(always)]
    pub fn push(&mut self, inst: Inst) -> Value {
        let value = self.function.insts.push(inst);
        self.function.blocks[self.block].insts.push(value);
        value
    }

    /// Appends an instruction, unless an existing value or a constant does its job. One with no result may vanish.
    pub fn fold(&mut self, inst: Inst) -> Value {
        match fold::simplify(self.function, inst) {
            Folded::Value(value) => value,
            Folded::Inst(inst) => self.push(inst),
            Folded::Nothing => Value::NONE,
        }
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.fold(Inst::new(Op::Unary(op), self.function[a].ty, [a]))
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        self.function.has_divisions |= op.is_division();
        self.fold(Inst::new(Op::Binary(op), ty, [a, b]))
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.fold(Inst::new(Op::Compare(cond), Type::I32, [a, b]))
    }

    pub fn convert(&mut self, conversion: Conversion, ty: Type, a: Value) -> Value {
        self.fold(Inst::new(Op::Convert(conversion), ty, [a]))
    }

    /// What storing `value` as `ty` and loading it again would give.
    #[inline]
    pub fn normalize(&mut self, ty: Type, value: Value) -> Value {
        if ty.is_small() { self.convert(Conversion::Normalize(ty), Type::I32, value) } else { value }
    }

    /// The address of a place. It checks for no null.
    pub fn address_of(&mut self, place: Place) -> Value {
        match place.base {
            Base::Local(local) => self.function.local_address(local, place.offset),
            Base::Address(address) if place.offset == 0 => address,
            Base::Address(address) => {
                let ty = if self.function[address].ty.is_gc() { Type::ByRef } else { Type::I64 };
                let offset = self.function.int(Type::I64, place.offset.into());
                self.binary(BinaryOp::Add, ty, address, offset)
            }
        }
    }

    #[inline]
    pub fn load(&mut self, place: Place, ty: Type) -> Value {
        let Place { base, offset, flags } = place;
        let inst = match base {
            Base::Local(local) => Inst::new(Op::LoadLocal { local, offset, ty }, ty.widened(), []),
            Base::Address(address) => Inst::new(Op::Load { offset, ty }, ty.widened(), [address]),
        };
        self.push(inst.with(flags - Flags::HEAP - Flags::NOT_HEAP))
    }

    #[inline]
    pub fn store(&mut self, place: Place, ty: Type, value: Value) {
        let Place { base, offset, flags } = place;
        let inst = match base {
            Base::Local(local) => Inst::new(Op::StoreLocal { local, offset, ty }, Type::Void, [value]),
            Base::Address(address) => Inst::new(Op::Store { offset, ty }, Type::Void, [address, value]),
        };
        self.push(inst.with(flags));
    }

    pub fn copy(&mut self, destination: Place, source: Place, layout: LayoutId) {
        let mut flags = destination.flags | (source.flags & Flags::VOLATILE);
        flags.set(Flags::SOURCE_MAY_FAULT, source.flags.contains(Flags::MAY_FAULT));
        let (to, destination_offset) = self.operand(destination);
        let (from, source_offset) = self.operand(source);
        self.push(
            Inst::new(Op::Copy { layout, destination_offset, source_offset }, Type::Void, [to, from]).with(flags),
        );
    }

    pub fn zero(&mut self, destination: Place, layout: LayoutId) {
        let (to, offset) = self.operand(destination);
        self.push(Inst::new(Op::Zero { layout, offset }, Type::Void, [to]).with(destination.flags));
    }

    fn operand(&mut self, place: Place) -> (Value, i32) {
        match place.base {
            Base::Local(local) => (self.function.local_address(local, place.offset), 0),
            Base::Address(address) => (address, place.offset),
        }
    }

    /// Ends the block.
    pub fn jump(&mut self, edge: impl Into<Edge>) {
        let data = &mut self.function.blocks[self.block];
        data.exit = Exit::Jump;
        data.operands = Vec::new();
        data.edges = vec![edge.into()];
    }

    /// Ends the block.
    pub fn branch(&mut self, condition: Value, taken: impl Into<Edge>, otherwise: impl Into<Edge>) {
        let data = &mut self.function.blocks[self.block];
        data.exit = Exit::Branch;
        data.operands = vec![condition];
        data.edges = vec![taken.into(), otherwise.into()];
    }

    /// Appends an instruction with one result for each of `results`.
    #[inline]
    pub fn push_with_results(&mut self, op: Op, args: &[Value], results: &[Type]) -> Value {
        let inst = self.function.make(op, results.first().copied().unwrap_or(Type::Void), args);
        let value = self.push(inst);
        for (index, &ty) in results.iter().enumerate().skip(1) {
            self.function.insts.push(Inst::new(Op::Result(index as u8), ty, []));
        }
        value
    }

    #[inline]
    pub fn call(&mut self, call: Call, args: &[Value], results: &[Type]) -> Value {
        let passes_structs = call.arguments.iter().any(|argument| !matches!(argument.role, Role::Value));
        let call = self.function.calls.push(call);
        let value = self.push_with_results(Op::Call(call), args, results);
        if passes_structs {
            self.function.insts[value].flags |= Flags::PASSES_STRUCTS;
        }
        value
    }
}
