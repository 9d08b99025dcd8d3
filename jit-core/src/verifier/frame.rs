//! Checks that no address into the frame outlives it by the compiler's doing.
//!
//! What the IL does with the addresses of its own variables is its own business. The compiler answers for three things:
//! a box that it keeps in the frame, the temporaries that it passes to a call, and a call that it makes a jump unasked.

use super::Verdict;
use crate::analysis::BitSet;
use crate::analysis::accesses::for_each_escape;
use crate::ir::{
    BinaryOp, Call, CallFlags, Conversion, Exit, Function, LayoutId, Local, LocalFlags, Op, Role, Type, Value,
};

pub fn verify_frame_addresses(function: &Function) -> Verdict {
    for value in instructions(function) {
        if let Op::Call(call) = function[value].op
            && function.calls[call].flags.contains(CallFlags::MUST_TAIL)
        {
            check_jump(function, value, &function.calls[call])?;
        }
    }
    if function.locals.iter().any(|local| local.flags.contains(LocalFlags::REMOVED_BOX)) {
        BoxAddresses::find(function).check()?;
    }
    Ok(())
}

fn instructions(function: &Function) -> impl Iterator<Item = Value> {
    function.order.iter().flat_map(|&block| &function.blocks[block].insts).copied()
}

fn addressed_local(function: &Function, value: Value) -> Option<Local> {
    match function[value].op {
        Op::LocalAddress { local, .. } => Some(local),
        _ => None,
    }
}

fn check_jump(function: &Function, jump: Value, call: &Call) -> Verdict {
    for (argument, &operand) in call.arguments.iter().zip(function.args(jump)) {
        let is_temporary = argument.role != Role::Value && addressed_local(function, operand).is_some();
        require!(!is_temporary, "the tail call {jump:?} passes a struct in the frame that it ends");
    }
    // With both flags, it is a jump that the back end chose. Its callee may use any address that has got out.
    if call.flags.contains(CallFlags::MAY_TAIL) {
        for value in instructions(function) {
            let mut escapes = matches!(function[value].op, Op::StackAlloc { .. });
            for_each_escape(function, value, |_| escapes = true);
            require!(!escapes, "the tail call {jump:?} ends the frame, though {value:?} lets an address into it out");
        }
    }
    Ok(())
}

/// The values and locals that may hold an address within a removed box, at any point of the method.
struct BoxAddresses<'f> {
    function: &'f Function,
    values: BitSet<Value>,
    locals: BitSet<Local>,
    /// The values that point to a caller's memory: parameters, and offsets from them.
    outer: BitSet<Value>,
    outer_locals: BitSet<Local>,
    has_grown: bool,
}

impl<'f> BoxAddresses<'f> {
    fn find(function: &'f Function) -> Self {
        let values = || BitSet::new(function.insts.len());
        let locals = || BitSet::new(function.locals.len());
        let mut found = Self {
            function,
            values: values(),
            locals: locals(),
            outer: values(),
            outer_locals: locals(),
            has_grown: true,
        };
        while std::mem::take(&mut found.has_grown) {
            for &block in &function.order {
                let data = &function.blocks[block];
                data.insts.iter().for_each(|&value| found.step(value));
                for edge in &data.edges {
                    for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                        found.derive(param, arg);
                    }
                }
            }
        }
        found
    }

    fn is_in_box(&self, value: Value) -> bool {
        let is_box = |local: Local| self.function.locals[local].flags.contains(LocalFlags::REMOVED_BOX);
        self.values.contains(value) || addressed_local(self.function, value).is_some_and(is_box)
    }

    /// Whether `address` is that of a struct in the frame that may hold an address within a box.
    fn leads_to_box(&self, address: Value) -> bool {
        addressed_local(self.function, address).is_some_and(|local| self.locals.contains(local))
    }

    fn holds_byrefs(&self, layout: LayoutId) -> bool {
        self.function.layouts[layout].gc_slots.iter().any(|&(_, ty)| ty == Type::ByRef)
    }

    fn derive(&mut self, value: Value, source: Value) {
        self.has_grown |= self.is_in_box(source) && self.values.insert(value);
        self.has_grown |= self.outer.contains(source) && self.outer.insert(value);
    }

    fn step(&mut self, value: Value) {
        let function = self.function;
        let args = function.args(value);
        match function[value].op {
            Op::Param(_) => self.has_grown |= self.outer.insert(value),
            Op::Binary(BinaryOp::Add) | Op::Select => args.iter().for_each(|&arg| self.derive(value, arg)),
            // The difference of two addresses is a number.
            Op::Binary(BinaryOp::Sub) if function[args[1]].ty.is_gc() || self.is_in_box(args[1]) => {}
            Op::Binary(BinaryOp::Sub) | Op::Index { .. } | Op::Convert(Conversion::Retype) => {
                self.derive(value, args[0]);
            }
            Op::StoreLocal { local, .. } => {
                self.has_grown |= self.is_in_box(args[0]) && self.locals.insert(local);
                self.has_grown |= self.outer.contains(args[0]) && self.outer_locals.insert(local);
            }
            Op::LoadLocal { local, ty, .. } if ty == Type::ByRef || ty == function.locals[local].ty => {
                self.has_grown |= self.locals.contains(local) && self.values.insert(value);
                self.has_grown |= self.outer_locals.contains(local) && self.outer.insert(value);
            }
            Op::Copy { layout, .. } if self.holds_byrefs(layout) && self.leads_to_box(args[1]) => self.fill(args[0]),
            Op::Call(call) if args.iter().any(|&arg| self.is_in_box(arg)) => self.pass_to(value, &function.calls[call]),
            _ => {}
        }
    }

    /// Notes that an address within a box may be written to `address`.
    fn fill(&mut self, address: Value) {
        if let Some(local) = addressed_local(self.function, address) {
            self.has_grown |= self.locals.insert(local);
        }
    }

    /// A callee may hand the address back in any byref that it returns, or in any ref struct whose address it has.
    fn pass_to(&mut self, value: Value, call: &Call) {
        let function = self.function;
        for result in function.results_of(value).filter(|&result| function[result].ty == Type::ByRef) {
            self.has_grown |= self.values.insert(result);
        }
        for (argument, &address) in call.arguments.iter().zip(function.args(value)) {
            let layout = addressed_local(function, address).and_then(|local| function.locals[local].layout);
            let is_output = matches!(argument.role, Role::Value | Role::ReturnBuffer(_));
            if is_output && layout.is_some_and(|layout| self.holds_byrefs(layout)) {
                self.fill(address);
            }
        }
    }

    fn check(&self) -> Verdict {
        let function = self.function;
        for value in instructions(function) {
            require!(!self.leaks(value), "{value:?} lets the address of a removed box outlive the frame");
        }
        for &block in function.order.iter().filter(|&&block| function.blocks[block].exit == Exit::Return) {
            let leaks = function.blocks[block].operands.iter().any(|&result| self.is_in_box(result));
            require!(!leaks, "{block:?} returns the address of a removed box");
        }
        Ok(())
    }

    fn leaks(&self, value: Value) -> bool {
        let args = self.function.args(value);
        match self.function[value].op {
            Op::Store { ty: Type::ByRef, .. } => self.outer.contains(args[0]) && self.is_in_box(args[1]),
            Op::Copy { layout, .. } => {
                self.outer.contains(args[0]) && self.holds_byrefs(layout) && self.leads_to_box(args[1])
            }
            Op::Call(call) if args.iter().any(|&arg| self.is_in_box(arg)) => {
                let call = &self.function.calls[call];
                let fills_own_result = call.arguments.iter().zip(args).any(|(argument, &address)| {
                    matches!(argument.role, Role::ReturnBuffer(layout) if self.holds_byrefs(layout))
                        && self.outer.contains(address)
                });
                call.flags.contains(CallFlags::MUST_TAIL) || fills_own_result
            }
            _ => false,
        }
    }
}
