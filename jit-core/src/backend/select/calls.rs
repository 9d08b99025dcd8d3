//! Calls and write barriers.

use jit_ee::Helper;
use smallvec::SmallVec;

use super::Selector;
use crate::backend::code::{Address, Base, Operand, Traits, VReg};
use crate::backend::isa::{CallSite, CallTarget, Isa};
use crate::backend::registers::Clobbers;
use crate::backend::runtime::EntryPoint;
use crate::error::Result;
use crate::ir::{Argument, BlockData, Call, CallFlags, Callee, Flags, Inst, Location, Op, Role, Type, Value};

impl<T: Isa> Selector<'_, T> {
    /// Ends the block with its last instruction, if that is a tail call.
    pub(super) fn select_tail_call(&mut self, data: &BlockData) -> Result<bool> {
        if let Some(&value) = data.insts.last()
            && let Op::Call(call) = self.function[value].op
            && self.function.calls[call].flags.contains(CallFlags::MUST_TAIL)
        {
            self.epoch = self.values[value].epoch;
            self.absorb(value);
            self.select_call(value, &self.function.calls[call], true)?;
            return Ok(true);
        }
        Ok(false)
    }

    pub(super) fn select_call(&mut self, value: Value, call: &Call, tail: bool) -> Result<()> {
        let args = self.function.args(value);
        let hides = call.stack_bytes > 0 && self.pass_on_stack(call, args);
        let mut arguments = SmallVec::<[Operand; 8]>::new();
        for (argument, &arg) in call.arguments.iter().zip(args) {
            if !matches!(argument.location, Location::Stack(_)) {
                arguments.push(Operand::read(self.reg(arg)).fixed(T::argument_register(argument.location)));
            }
        }
        let mut results = SmallVec::<[Operand; 4]>::new();
        for (index, &location) in call.results.iter().enumerate() {
            if !tail && self.is_wanted(value.result(index)) {
                results.push(Operand::write(self.reg(value.result(index))).fixed(T::result_register(location)));
            }
        }
        let target = match call.callee {
            Callee::Method(method) => CallTarget::Entry(self.runtime.method(method)?),
            Callee::Helper(helper) => CallTarget::Entry(self.runtime.helper(helper)?),
            Callee::DispatchCell => CallTarget::Cell(args[call.arguments.len()]),
            Callee::Indirect => {
                let address = args[call.arguments.len()];
                let may_fault = self.function[address].flags.contains(Flags::MAY_FAULT);
                CallTarget::Computed { address, may_fold: !(may_fault && (tail || hides)) }
            }
        };
        // Runtime routines and pure functions are often native code, where a thread cannot be stopped.
        let mut traits = Traits::empty();
        traits.set(
            Traits::POLLS,
            !matches!(call.callee, Callee::Helper(_)) && !call.flags.contains(CallFlags::NO_WRITES),
        );
        traits.set(Traits::UNMANAGED, call.transition.is_some());
        self.code.needs.calls |= !tail;
        self.code.needs.unmanaged_calls |= call.transition.is_some();
        let transition = call.transition.as_deref();
        T::select_call(self, &CallSite { target, arguments: &arguments, results: &results, transition, tail, traits })
    }

    /// Stores the stack arguments, and returns whether any holds a reference. Only the callee reports those.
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
                self.ambient = Traits::HIDES;
            }
            if let Role::StackStruct(layout) = role {
                let source = T::address(self, arg, 0);
                self.copy_argument(slot, source, function.layouts[layout].size);
            } else {
                let stored = self.reg(arg);
                T::store(self, function[arg].ty, stored, slot);
            }
        }
        self.ambient = Traits::empty();
        hides
    }

    pub(super) fn call_helper(&mut self, helper: Helper, args: &[VReg]) -> Result<()> {
        let fixed = |(index, &arg)| Operand::read(arg).fixed(T::argument_register(Location::Integer(index)));
        let arguments: SmallVec<[Operand; 4]> = (0..).zip(args).map(fixed).collect();
        let target = CallTarget::Entry(self.runtime.helper(helper)?);
        self.code.needs.calls = true;
        let traits = Traits::empty();
        T::select_call(
            self,
            &CallSite { target, arguments: &arguments, results: &[], transition: None, tail: false, traits },
        )
    }

    /// Null and objects that never move need none, and neither does the stack.
    pub(super) fn needs_barrier(&self, store: &Inst) -> bool {
        !self.function[store.arg(1)].is_floating() && self.may_be_in_heap(store)
    }

    pub(super) fn may_be_in_heap(&self, store: &Inst) -> bool {
        !store.flags.contains(Flags::NOT_HEAP) && !matches!(self.function[store.arg(0)].op, Op::LocalAddress { .. })
    }

    pub(super) fn store_with_barrier(&mut self, stored: VReg, address: Address, flags: Flags) -> Result<()> {
        let helper = if flags.contains(Flags::HEAP) { Helper::ASSIGN_REF } else { Helper::CHECKED_ASSIGN_REF };
        let destination = Operand::read(self.pointer(address)).fixed(T::BARRIER.destination);
        let operands = [destination, Operand::read(stored).fixed(T::BARRIER.value)];
        self.barrier(self.runtime.helper(helper)?, Clobbers::Barrier, &operands);
        Ok(())
    }

    pub(super) fn barrier(&mut self, entry: EntryPoint, clobbers: Clobbers, operands: &[Operand]) {
        self.clobbering(clobbers).with(Traits::COMPOUND).emit(T::barrier_call(entry), operands);
    }

    /// An address, in a register.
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
