//! Removes what no effect depends on: instructions, block parameters, and stores to locals that nothing reads.
//! Then lets accesses do the work of the null checks just before them.

use crate::analysis::BitSet;
use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{Block, CallFlags, Flags, Function, Inst, Local, LocalFlags, Op, Table, Type, Value};
use crate::session::Session;

/// Every block in `order` counts as reachable.
pub fn run(function: &mut Function, _: &mut Session) {
    let live = Marker::mark(function);
    for position in 0..function.order.len() {
        sweep(function, function.order[position], &live);
    }
    if function.order.iter().any(|&block| function.blocks[block].params.iter().any(|&param| !live.contains(param))) {
        sweep_params(function, &live);
    }
}

const END: u32 = u32::MAX;

struct Marker<'f> {
    function: &'f Function,
    live: BitSet<Value>,
    pending: Vec<Value>,
    read: BitSet<Local>,
    /// Lists of what becomes live with a block parameter (its arguments) or with a local (its stores), linked
    /// through `dependents`.
    arguments: Table<Value, u32>,
    stores: Table<Local, u32>,
    dependents: Vec<(Value, u32)>,
}

impl<'f> Marker<'f> {
    fn mark(function: &'f Function) -> BitSet<Value> {
        let mut marker = Self {
            function,
            live: BitSet::new(function.insts.len()),
            pending: Vec::with_capacity(function.insts.len()),
            read: BitSet::new(function.locals.len()),
            arguments: Table::filled(END, if function.order.len() > 1 { function.insts.len() } else { 0 }),
            stores: Table::filled(END, function.locals.len()),
            dependents: Vec::with_capacity(function.order.len()),
        };
        function.order.iter().for_each(|&block| marker.find_effects(block));
        while let Some(value) = marker.pending.pop() {
            marker.follow(value);
        }
        marker.live
    }

    fn find_effects(&mut self, block: Block) {
        let (function, data) = (self.function, &self.function.blocks[block]);
        for &value in data.insts.iter().filter(|&&value| function[value].has_effect()) {
            let inst = &function[value];
            match (inst.op, written_local(function, inst)) {
                (_, Some(local)) => link(&mut self.dependents, &mut self.stores[local], value),
                (Op::Call(call), _) if function.calls[call].flags.contains(CallFlags::REMOVABLE) => {}
                (Op::Binary(_), _) if function.as_int(inst.arg(1)).is_some_and(|divisor| divisor > 0) => {}
                // If the value is unused, a null check will do.
                (Op::Load { .. }, _) if is_null_check_too(inst) => self.need(inst.arg(0)),
                _ => self.need(value),
            }
        }
        data.operands.iter().for_each(|&operand| self.need(operand));
        for edge in data.edges.iter().filter(|edge| !edge.args.is_empty()) {
            for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                link(&mut self.dependents, &mut self.arguments[param], arg);
            }
        }
    }

    #[inline]
    fn need(&mut self, value: Value) {
        if self.live.insert(value) && !matches!(self.function[value].op, Op::Int(_) | Op::Address(_) | Op::Param(_)) {
            self.pending.push(value);
        }
    }

    fn need_list(&mut self, mut next: u32) {
        while let Some(&(value, rest)) = self.dependents.get(next as usize) {
            self.need(value);
            next = rest;
        }
    }

    fn follow(&mut self, value: Value) {
        let function = self.function;
        match function[value].op {
            Op::BlockParam => self.need_list(self.arguments.get(value).copied().unwrap_or(END)),
            Op::Result(_) => self.need(function.definition(value)),
            Op::LoadLocal { local, .. } | Op::LocalAddress { local, .. } => {
                if self.read.insert(local) {
                    self.need_list(self.stores[local]);
                }
            }
            _ => function.args(value).iter().for_each(|&operand| self.need(operand)),
        }
    }
}

fn link(dependents: &mut Vec<(Value, u32)>, head: &mut u32, value: Value) {
    let rest = std::mem::replace(head, dependents.len() as u32);
    dependents.push((value, rest));
}

/// The local that an instruction writes, if that is all it does and only the method's own code can notice.
fn written_local(function: &Function, inst: &Inst) -> Option<Local> {
    let local = match inst.op {
        Op::StoreLocal { local, .. } => local,
        Op::Copy { .. } | Op::Zero { .. } if let Op::LocalAddress { local, .. } = function[inst.arg(0)].op => local,
        _ => return None,
    };
    let observed = function.locals[local].flags.intersects(LocalFlags::PINNED | LocalFlags::RESIDENT);
    (!observed && !inst.flags.intersects(Flags::VOLATILE | Flags::SOURCE_MAY_FAULT)).then_some(local)
}

fn is_null_check_too(load: &Inst) -> bool {
    load.flags & (Flags::MAY_FAULT | Flags::VOLATILE) == Flags::MAY_FAULT
}

fn sweep(function: &mut Function, block: Block, live: &BitSet<Value>) {
    let mut insts = std::mem::take(&mut function.blocks[block].insts);
    let mut checks_null = false;
    insts.retain(|&value| {
        let inst = &mut function.insts[value];
        if !live.contains(value) {
            if !matches!(inst.op, Op::Load { .. }) || !is_null_check_too(inst) {
                return false;
            }
            *inst = Inst::new(Op::NullCheck, Type::Void, [inst.arg(0)]);
        }
        checks_null |= matches!(inst.op, Op::NullCheck);
        true
    });
    if checks_null {
        fold_null_checks(function, &mut insts);
    }
    function.blocks[block].insts = insts;
}

fn sweep_params(function: &mut Function, live: &BitSet<Value>) {
    for &block in &function.order {
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            let params = &function.blocks[edge.target].params;
            if !params.iter().all(|&param| live.contains(param)) {
                let kept = edge.args.iter().zip(params).filter(|&(_, &param)| live.contains(param));
                function.blocks[block].edges[index].args = kept.map(|(&arg, _)| arg).collect();
            }
        }
    }
    for &block in &function.order {
        function.blocks[block].params.retain(|&param| live.contains(param));
    }
}

/// Drops each null check that is followed, with no effect between, by an access that would fault in its place.
fn fold_null_checks(function: &mut Function, insts: &mut Vec<Value>) {
    let mut waiting: Option<Value> = None;
    for &value in insts.iter() {
        let inst = function[value];
        match (inst.op, waiting) {
            (Op::NullCheck, _) => waiting = Some(value),
            (_, None) | (Op::LoadLocal { .. }, _) => {}
            (Op::Load { offset, .. } | Op::Store { offset, .. }, Some(check))
                if function[check].arg(0) == inst.arg(0) && (0..NULL_PAGE_BYTES).contains(&offset) =>
            {
                function.insts[check].op = Op::Nop;
                function.insts[value].flags |= Flags::MAY_FAULT;
                waiting = None;
            }
            _ if inst.is_pure() && !inst.may_throw() => {}
            _ => waiting = None,
        }
    }
    insts.retain(|&value| !matches!(function[value].op, Op::Nop));
}
