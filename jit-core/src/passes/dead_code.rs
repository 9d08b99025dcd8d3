//! Removes what no effect depends on: instructions, block parameters, and stores to locals that nothing reads.
//! Then lets accesses do the work of the null checks just before them.

use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{Block, CallFlags, Flags, Function, Inst, Local, LocalFlags, Op, RetainCopied, Table, Type, Value};
use crate::session::Session;

/// Dead code elimination. Every block in `order` counts as reachable.
pub fn run(function: &mut Function, _: &mut Session) {
    let Marker { states, unswept, passed_params, .. } = Marker::mark(function);
    unswept.into_iter().for_each(|block| sweep(function, block, &states));
    if passed_params.iter().any(|&param| states[param] != State::Live) {
        sweep_params(function, &states);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unused,
    /// The walk found it unused, so a later use has to go back to it.
    Passed,
    Live,
}

type States = Table<Value, State>;

/// An entry in a linked list of what becomes live together: the arguments for a parameter, or the stores to a local.
#[derive(Clone, Copy)]
struct Waiter {
    value: Value,
    next: u32,
}

const END: u32 = u32::MAX;

/// Walks backwards, so that it meets most uses before their definitions. The rest are followed one by one afterwards.
struct Marker<'f> {
    function: &'f Function,
    states: States,
    /// The values that became live after the walk had passed them.
    late: Vec<Value>,
    waiting: Vec<Waiter>,
    /// Where the lists in `waiting` start. The first table stays empty until it is needed.
    arguments: Table<Value, u32>,
    stores: Table<Local, u32>,
    passed_params: Vec<Value>,
    /// The blocks with unused instructions or null checks.
    unswept: Vec<Block>,
    has_stores: bool,
}

impl<'f> Marker<'f> {
    fn mark(function: &'f Function) -> Self {
        let blocks = function.order.len();
        let mut marker = Self {
            function,
            states: Table::filled(State::Unused, function.insts.len()),
            late: Vec::with_capacity(blocks),
            waiting: Vec::with_capacity(blocks + function.locals.len()),
            arguments: Table::default(),
            stores: Table::filled(END, function.locals.len()),
            passed_params: Vec::with_capacity(blocks),
            unswept: Vec::with_capacity(blocks),
            has_stores: false,
        };
        function.order.iter().rev().for_each(|&block| marker.visit(block));
        if marker.has_stores || !marker.late.is_empty() {
            marker.catch_up();
        }
        marker
    }

    #[inline(always)]
    fn visit(&mut self, block: Block) {
        let function = self.function;
        let data = &self.function.blocks[block];
        data.operands.iter().for_each(|&operand| self.need(operand));
        for edge in data.edges.iter().filter(|edge| !edge.args.is_empty()) {
            for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                if self.states[param] == State::Live {
                    self.need(arg);
                } else {
                    self.pass_argument(param, arg);
                }
            }
        }
        let mut needs_sweep = false;
        for &value in data.insts.iter().rev() {
            let inst = &function[value];
            if self.states[value] == State::Live || self.is_needed_anyway(value, inst, &mut needs_sweep) {
                self.states[value] = State::Live;
                self.need_args(inst);
            } else {
                self.states[value] = State::Passed;
                needs_sweep = true;
            }
        }
        if needs_sweep {
            self.unswept.push(block);
        }
    }

    fn pass_argument(&mut self, param: Value, arg: Value) {
        if self.arguments.is_empty() {
            self.arguments = Table::filled(END, self.states.len());
        }
        if std::mem::replace(&mut self.states[param], State::Passed) == State::Unused {
            self.passed_params.push(param);
        }
        link(&mut self.waiting, &mut self.arguments[param], arg);
    }

    /// Whether an instruction must stay although its first result has no use so far.
    #[inline(always)]
    fn is_needed_anyway(&mut self, value: Value, inst: &Inst, checks_null: &mut bool) -> bool {
        let function = self.function;
        if let Some(local) = written_local(function, inst) {
            link(&mut self.waiting, &mut self.stores[local], value);
            self.has_stores = true;
            return false;
        }
        match inst.op {
            Op::Call(call) if !function.calls[call].flags.contains(CallFlags::REMOVABLE) => true,
            Op::Call(_) => self.uses_further_result(value),
            Op::Intrinsic(_) => inst.has_effect() || self.uses_further_result(value),
            Op::Binary(_) => inst.has_effect() && function.as_int(inst.arg(1)).is_none_or(|divisor| divisor <= 0),
            // If the value is unused, a null check will do.
            Op::Load { .. } if is_null_check_too(inst) => {
                self.need(inst.arg(0));
                false
            }
            Op::NullCheck => {
                *checks_null = true;
                true
            }
            _ => inst.has_effect(),
        }
    }

    fn uses_further_result(&mut self, value: Value) -> bool {
        let mut any = false;
        for result in self.function.results_of(value).skip(1) {
            match &mut self.states[result] {
                State::Live => any = true,
                state => *state = State::Passed,
            }
        }
        any
    }

    #[inline(always)]
    fn need(&mut self, value: Value) {
        if std::mem::replace(&mut self.states[value], State::Live) == State::Passed {
            self.late.push(value);
        }
    }

    #[inline(always)]
    fn need_args(&mut self, inst: &Inst) {
        let function = self.function;
        function.for_each_arg(inst, |operand, _| self.need(operand));
    }

    #[inline(never)]
    fn catch_up(&mut self) {
        let function = self.function;
        if self.has_stores {
            self.find_reads();
        }
        while let Some(value) = self.late.pop() {
            let inst = &function[value];
            match inst.op {
                Op::BlockParam => self.wake(self.arguments[value]),
                Op::Result(_) => self.need(function.definition(value)),
                Op::LoadLocal { local, .. } | Op::LocalAddress { local, .. } => {
                    let stores = std::mem::replace(&mut self.stores[local], END);
                    self.wake(stores);
                }
                _ => self.need_args(inst),
            }
        }
    }

    /// Queues the live reads of locals, so that the stores to those become live. An address that is not used yet is
    /// marked so that it will be queued if it is.
    fn find_reads(&mut self) {
        for ((value, inst), state) in self.function.insts.entries().zip(self.states.iter_mut()) {
            if matches!(inst.op, Op::LoadLocal { .. } | Op::LocalAddress { .. }) {
                match state {
                    State::Live => self.late.push(value),
                    _ => *state = State::Passed,
                }
            }
        }
    }

    fn wake(&mut self, mut list: u32) {
        while let Some(&Waiter { value, next }) = self.waiting.get(list as usize) {
            self.need(value);
            list = next;
        }
    }
}

#[inline]
fn link(waiting: &mut Vec<Waiter>, list: &mut u32, value: Value) {
    let next = std::mem::replace(list, waiting.len() as u32);
    waiting.push(Waiter { value, next });
}

/// The local that an instruction writes, if that is all it does and only the method's own code can notice.
#[inline]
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

fn sweep(function: &mut Function, block: Block, states: &States) {
    let mut insts = std::mem::take(&mut function.blocks[block].insts);
    let mut checks_null = false;
    insts.retain_copied(|value| {
        let inst = &mut function.insts[value];
        if states[value] != State::Live {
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

fn sweep_params(function: &mut Function, states: &States) {
    let is_live = |param: Value| states[param] == State::Live;
    for &block in &function.order {
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if edge.args.is_empty() {
                continue;
            }
            let params = &function.blocks[edge.target].params;
            if !params.iter().all(|&param| is_live(param)) {
                let mut args = edge.args.clone();
                let mut params = params.iter();
                args.retain_copied(|_| params.next().is_some_and(|&param| is_live(param)));
                function.blocks[block].edges[index].args = args;
            }
        }
    }
    for &block in &function.order {
        function.blocks[block].params.retain_copied(is_live);
    }
}

/// Drops each null check that is followed, with no effect between, by an access that would fault in its place.
fn fold_null_checks(function: &mut Function, insts: &mut Vec<Value>) {
    let mut waiting: Option<Value> = None;
    for &value in insts.iter() {
        let inst = &function[value];
        match (inst.op, waiting) {
            (Op::NullCheck, _) => waiting = Some(value),
            (_, None) | (Op::LoadLocal { .. }, _) => {}
            (Op::Load { offset, .. } | Op::Store { offset, .. }, Some(check))
                if function[check].arg(0) == inst.arg(0) && (0..NULL_PAGE_BYTES).contains(&offset) =>
            {
                function.insts[check].op = Op::Nop;
                function.insts[value].flags |= Flags::MAY_FAULT;
                function.move_position(check, value);
                waiting = None;
            }
            (Op::Copy { source_offset, layout, .. }, Some(check))
                if function[check].arg(0) == inst.arg(1)
                    && matches!(function[inst.arg(0)].op, Op::LocalAddress { .. })
                    && (0..NULL_PAGE_BYTES).contains(&source_offset)
                    && function.layouts[layout].size < (NULL_PAGE_BYTES - source_offset) as u32 =>
            {
                function.insts[check].op = Op::Nop;
                function.insts[value].flags |= Flags::SOURCE_MAY_FAULT;
                function.move_position(check, value);
                waiting = None;
            }
            _ if inst.is_pure() && !inst.may_throw() => {}
            _ => waiting = None,
        }
    }
    insts.retain_copied(|value| !matches!(function[value].op, Op::Nop));
}
