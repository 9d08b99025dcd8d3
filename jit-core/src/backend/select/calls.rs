//! Calls and write barriers.

use jit_ee::Helper;

use super::{Pending, Selector};
use crate::backend::code::{Address, Base, Operand, ReturnLabel, Traits, VReg};
use crate::backend::isa::{CallSite, CallTarget, Folding, Isa};
use crate::backend::registers::Clobbers;
use crate::backend::runtime::EntryPoint;
use crate::error::Result;
use crate::ir::{Argument, BlockData, Call, CallFlags, Callee, Flags, Inst, Location, Op, Role, Type, Value};

/// Where a call stands in its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Inner,
    /// It ends the block, as a jump after the epilog.
    Tail,
}

impl<T: Isa> Selector<'_, T> {
    /// Ends the block with its last instruction, if that is a tail call.
    #[inline(always)]
    pub(super) fn select_tail_call(&mut self, data: &BlockData) -> Result<bool> {
        if let Some(&value) = data.insts.last()
            && let Op::Call(call) = self.function[value].op
            && self.function.calls[call].flags.contains(CallFlags::MUST_TAIL)
        {
            self.position -= 1;
            self.absorb(value);
            self.select_call(value, &self.function.calls[call], Position::Tail)?;
            return Ok(true);
        }
        Ok(false)
    }

    #[inline(never)]
    pub(super) fn select_call(&mut self, value: Value, call: &Call, position: Position) -> Result<()> {
        let tail = position == Position::Tail;
        let args = self.function.args(value);
        if call.flags.contains(CallFlags::RETURN_LABEL) {
            self.emit(T::return_label(ReturnLabel::BindAfterNextCall), &[]);
        }
        let hides = call.stack_bytes > 0 && self.pass_on_stack(call, args);
        let target = match call.callee {
            Callee::Method(method) => CallTarget::Entry(self.runtime.method(method)?),
            Callee::Helper(helper) => CallTarget::Entry(self.runtime.helper(helper)?),
            Callee::DispatchCell => CallTarget::Cell(args[call.arguments.len()]),
            Callee::Indirect => {
                let address = args[call.arguments.len()];
                let may_fault = self.function[address].flags.contains(Flags::MAY_FAULT);
                let folding = if may_fault && (tail || hides) { Folding::Forbidden } else { Folding::Allowed };
                CallTarget::Computed { address, folding }
            }
        };
        let transition = call.transition.as_deref();
        T::select_call(self, &CallSite { target, transition, tail })?;
        for (argument, &arg) in call.arguments.iter().zip(args) {
            if !matches!(argument.location, Location::Stack(_)) {
                let vreg = self.reg(arg);
                self.operand(Operand::read(vreg).fixed(T::argument_register(argument.location)));
            }
        }
        if transition.is_some() {
            self.code.needs.unmanaged_calls = true;
            self.with(Traits::UNMANAGED);
        }
        if tail {
            self.code.needs.tail_calls = true;
            self.marker(&[]);
            return Ok(());
        }
        for (index, &location) in call.results.iter().enumerate() {
            let vreg = self.values[value.result(index)].vreg;
            if vreg != VReg::NONE {
                self.operand(Operand::write(vreg).fixed(T::result_register(location)));
            }
        }
        // Runtime helpers and pure functions are often native code, where a thread cannot be stopped.
        self.polls |= !matches!(call.callee, Callee::Helper(_)) && !call.flags.contains(CallFlags::NO_WRITES);
        self.finish_call();
        Ok(())
    }

    #[inline(always)]
    fn finish_call(&mut self) {
        self.code.needs.calls = true;
        self.clobbering(Clobbers::Call).with(Traits::COMPOUND).marker(&[]);
    }

    /// Stores the stack arguments, and returns whether any holds a reference. Only the callee reports those.
    #[inline(never)]
    fn pass_on_stack(&mut self, call: &Call, args: &[Value]) -> bool {
        let function = self.function;
        self.code.needs.outgoing_bytes = self.code.needs.outgoing_bytes.max(call.stack_bytes);
        let on_stack =
            call.arguments.iter().zip(args).filter_map(|(&Argument { location, role }, &arg)| match location {
                Location::Stack(offset) => Some((Address::new(Base::Outgoing, offset as i32), role, arg)),
                _ => None,
            });
        let holds_reference = |role, arg: Value| match role {
            Role::StackStruct(layout) => !function.layouts[layout].gc_slots.is_empty(),
            _ => function[arg].ty.is_gc() && !function[arg].is_floating(),
        };
        let hides = on_stack.clone().any(|(_, role, arg)| holds_reference(role, arg));
        // A dispatch stub's null check is blamed on the call, where the frame would then go unreported.
        if hides && call.callee == Callee::DispatchCell && function.has_handlers() {
            let this = T::address(self, args[0], 0);
            T::probe(self, this);
        }
        for (slot, role, arg) in on_stack {
            if holds_reference(role, arg) {
                self.ambient |= Traits::NO_GC;
            }
            if let Role::StackStruct(layout) = role {
                let source = T::address(self, arg, 0);
                self.copy_argument(slot, source, function.layouts[layout].size);
            } else {
                let stored = self.reg(arg);
                T::store(self, function[arg].ty, stored, slot);
            }
        }
        self.ambient -= Traits::NO_GC;
        hides
    }

    pub(super) fn call_helper(&mut self, helper: Helper, args: &[VReg]) -> Result<()> {
        let target = CallTarget::Entry(self.runtime.helper(helper)?);
        T::select_call(self, &CallSite { target, transition: None, tail: false })?;
        for (index, &arg) in (0..).zip(args) {
            self.operand(Operand::read(arg).fixed(T::argument_register(Location::Integer(index))));
        }
        self.finish_call();
        Ok(())
    }

    /// Whether a store needs a write barrier. Storing null or a frozen object needs none, and nor does storing to the
    /// stack.
    pub(super) fn needs_barrier(&self, store: &Inst) -> bool {
        !self.function[store.arg(1)].is_floating() && self.may_be_in_heap(store)
    }

    pub(super) fn may_be_in_heap(&self, store: &Inst) -> bool {
        let is_in_frame = || matches!(self.function[store.arg(0)].op, Op::LocalAddress { .. });
        !store.flags.contains(Flags::NOT_HEAP) && !is_in_frame() && !self.omits_barriers
    }

    pub(super) fn store_with_barrier(&mut self, stored: VReg, address: Address, flags: Flags) -> Result<()> {
        let in_heap = flags.contains(Flags::HEAP);
        let entry = match &mut self.barriers[usize::from(in_heap)] {
            Some(entry) => *entry,
            unknown => *unknown.insert(self.runtime.helper(if in_heap {
                Helper::ASSIGN_REF
            } else {
                Helper::CHECKED_ASSIGN_REF
            })?),
        };
        let destination = Operand::read(self.pointer(address)).fixed(T::BARRIER.destination);
        let operands = [destination, Operand::read(stored).fixed(T::BARRIER.value)];
        self.barrier(entry, Clobbers::Barrier, &operands);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn barrier(&mut self, entry: EntryPoint, clobbers: Clobbers, operands: &[Operand]) {
        let traits = if clobbers.is_call() { Traits::COMPOUND | Traits::CALLS } else { Traits::COMPOUND };
        self.calls += u32::from(clobbers.is_call());
        self.write_whole(T::barrier_call(entry), Pending { traits, clobbers, ..Pending::BLANK }, operands);
        self.note_barrier(1);
    }

    /// Tells the verifier of a barrier that stores this many references for the current instruction.
    #[inline]
    pub(super) fn note_barrier(&mut self, references: usize) {
        if let Some(barriers) = &mut self.written_barriers {
            barriers.push((self.insts[self.position], references));
        }
    }

    /// Computes an address into a register.
    pub fn pointer(&mut self, address: Address) -> VReg {
        address.plain().unwrap_or_else(|| {
            let is_gc = |vreg| self.code.vregs.get(vreg).is_some_and(|data| data.ty.is_gc());
            let movable = matches!(address.base, Base::Reg(base) if is_gc(base)) || is_gc(address.index);
            let pointer = self.temp(if movable { Type::ByRef } else { Type::I64 });
            T::load_address(self, pointer, address);
            pointer
        })
    }
}
