//! Instruction selection: the walk, and what every target needs for it.
//!
//! The walk goes backwards, so an instruction is reached after all its users. One that has no effect, and whose result
//! nobody asked to have in a register, is skipped: it was dead, or its users folded it.

mod blocks;
mod calls;
mod graph;
mod values;

use smallvec::SmallVec;

pub use graph::choose_tail_calls;

use super::code::{Code, Demands, Ending, Label, MachineInst, Node, Operand, Origin, Span, Traits, VReg};
use super::isa::Isa;
use super::registers::Clobbers;
use super::runtime::Runtime;
use crate::error::Result;
use crate::ir::fold::NULL_PAGE_BYTES;
use crate::ir::{Block, BlockData, Conversion, Exit, Flags, Function, Inst, Location, Op, Region, Table, Type, Value};
use crate::session::Session;
use crate::target::Target;
use values::THROW_HELPERS;

#[derive(Clone, Copy)]
struct ValueInfo {
    vreg: VReg,
    /// How many blocks, and instructions that no load may pass, come before it.
    /// For a constant, the number of its latest virtual register instead.
    epoch: u32,
    /// Saturates.
    uses: u8,
    /// A user does its work, effects and all.
    absorbed: bool,
    /// An `I32` block parameter whose register's upper half may not be zero.
    dirty: bool,
}

pub struct Selector<'a, T: Isa> {
    pub function: &'a Function,
    pub target: Target,
    pub optimize: bool,
    pub runtime: &'a dyn Runtime,
    pub code: Code,
    /// Added to every instruction written while it is set.
    pub ambient: Traits,
    ops: Vec<T::Op>,
    values: Table<Value, ValueInfo>,
    /// The first epoch of each block, and one past the last.
    epochs: Vec<u32>,
    node: Node,
    /// The first that was made for this block.
    first_vreg: VReg,
    /// That of the instruction being selected.
    epoch: u32,
    /// The instruction whose operands are being written.
    pending: MachineInst,
    throw_labels: Table<Region, [Option<Label>; THROW_HELPERS.len()]>,
    local_accesses: u32,
    /// The block that last needed a mask with every lane set, and that constant.
    all_lanes: (Node, VReg),
    /// The block that last stored a zero, and the constant that its stores share.
    zero: (Node, VReg),
}

pub fn run<T: Isa>(function: &Function, session: &Session, runtime: &dyn Runtime) -> Result<(Code, Vec<T::Op>)> {
    let unknown = ValueInfo { vreg: VReg::NONE, epoch: u32::MAX, uses: 0, absorbed: false, dirty: false };
    let mut selector = Selector::<T> {
        function,
        target: session.target,
        optimize: session.optimize,
        runtime,
        code: Code { local_uses: Table::filled(0, function.locals.len()), ..Code::default() },
        ambient: Traits::empty(),
        ops: Vec::new(),
        values: Table::filled(unknown, function.insts.len()),
        epochs: Vec::with_capacity(function.order.len() + 1),
        node: Node::NONE,
        first_vreg: VReg::NONE,
        epoch: 0,
        pending: blank_inst(0),
        throw_labels: Table::default(),
        local_accesses: 0,
        all_lanes: (Node::NONE, VReg::NONE),
        zero: (Node::NONE, VReg::NONE),
    };
    let order = graph::build(function, &mut selector.code);
    selector.survey(&order);
    for node in selector.code.nodes.keys().rev() {
        selector.select_block(node, &function.blocks[order[node.0 as usize]])?;
    }
    Ok(selector.finish())
}

fn blank_inst(first: usize) -> MachineInst {
    let (op, first) = (MachineInst::MARKER, first as u32);
    MachineInst { op, first, uses: 0, count: 0, traits: Traits::empty(), clobbers: Clobbers::None }
}

/// The walk.
impl<T: Isa> Selector<'_, T> {
    /// Counts uses and numbers the epochs.
    fn survey(&mut self, order: &[Block]) {
        let (function, mut epoch, mut size, mut passed) = (self.function, 0, 0, 0);
        for &block in order {
            let data = &function.blocks[block];
            self.epochs.push(epoch);
            size += data.insts.len() + 2;
            for &value in &data.insts {
                self.values[value].epoch = epoch;
                epoch += u32::from(self.stops_loads(&function[value]));
                function.args(value).iter().for_each(|&arg| self.count_use(arg));
            }
            data.operands.iter().for_each(|&arg| self.count_use(arg));
            for &arg in data.edges.iter().flat_map(|edge| &edge.args) {
                self.count_use(arg);
                passed += 1;
            }
            epoch += 1;
        }
        self.epochs.push(epoch);
        self.code.insts = Vec::with_capacity(size + size / 2);
        self.ops = Vec::with_capacity(size + size / 2);
        self.code.operands = Vec::with_capacity(size * 3);
        self.code.vregs = Table::with_capacity(2 * size);
        self.code.lists = Vec::with_capacity(2 * passed);
        while passed > 0 && self.mark_dirty_params(order) {}
    }

    #[inline]
    fn count_use(&mut self, value: Value) {
        let uses = &mut self.values[value].uses;
        *uses = uses.saturating_add(1);
    }

    /// Whether an earlier load must not be done after this instruction.
    #[inline]
    fn stops_loads(&self, inst: &Inst) -> bool {
        match inst.op {
            // It may rely on the earlier load's null check, and would not fault the same way in its place.
            Op::Load { offset, .. } => {
                let computed = || matches!(self.function[inst.arg(0)].op, Op::Index { .. } | Op::Binary(_));
                inst.flags.contains(Flags::VOLATILE) || offset >= NULL_PAGE_BYTES || computed()
            }
            _ => inst.has_effect(),
        }
    }

    /// Returns whether it must be repeated, because a parameter was found dirty after its block was visited.
    fn mark_dirty_params(&mut self, order: &[Block]) -> bool {
        let (function, mut repeat) = (self.function, false);
        for &block in order {
            for edge in function.blocks[block].edges.iter().filter(|edge| !edge.args.is_empty()) {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    if function[param].ty == Type::I32 && !self.values[param].dirty && !self.is_zero_extended(arg) {
                        self.values[param].dirty = true;
                        repeat |= self.code.node_of[edge.target] <= self.code.node_of[block];
                    }
                }
            }
        }
        repeat
    }

    /// Writes a block's instructions, last first.
    fn select_block(&mut self, node: Node, data: &BlockData) -> Result<()> {
        let (function, start) = (self.function, self.code.insts.len());
        (self.node, self.epoch) = (node, self.epochs[node.0 as usize + 1] - 1);
        self.first_vreg = self.code.vregs.next_key();
        let ending = self.select_exit(data)?;
        self.code.insts[start..].reverse();
        let mut parameters = SmallVec::<[Operand; 8]>::new();
        let homing = if node == Node(0) { self.homing_stores(data) } else { 0 };
        for (index, &value) in data.insts.iter().enumerate().rev() {
            let (inst, info) = (&function[value], self.values[value]);
            if info.absorbed || (info.vreg == VReg::NONE && !inst.has_effect() && !self.is_wanted_in_part(value)) {
                continue;
            }
            let first = self.code.insts.len();
            self.epoch = info.epoch;
            self.ambient = if index + 1 < homing { Traits::HIDES } else { Traits::empty() };
            match inst.op {
                Op::Param(location) => parameters.push(self.parameter(info.vreg, location)),
                Op::Exception => parameters.push(self.parameter(info.vreg, Location::Integer(0))),
                _ => self.select_inst(value, inst)?,
            }
            if self.code.insts.len() > first + 1 {
                self.code.insts[first..].reverse();
            }
        }
        if !parameters.is_empty() {
            self.marker(&parameters);
        }
        self.ambient = Traits::empty();
        let params = self.list(&data.params);
        let node = &mut self.code.nodes[node];
        (node.insts, node.params, node.ending) = (Span::new(start, self.code.insts.len()), params, ending);
        Ok(())
    }

    /// How many instructions at the start of the method only put parameters in their locals, up to the last that stores
    /// a reference. They count as part of the prolog.
    fn homing_stores(&mut self, entry: &BlockData) -> usize {
        let (function, mut count) = (self.function, 0);
        let is_param = |value: Value| matches!(function[value].op, Op::Param(_));
        for (index, &value) in entry.insts.iter().enumerate() {
            match function[value].op {
                Op::Param(_) | Op::Convert(Conversion::Normalize(_)) => {}
                Op::StoreLocal { ty, .. } if !ty.is_gc() => {}
                Op::StoreLocal { local, offset, .. } if is_param(function[value].arg(0)) => {
                    self.code.initialized.push((local, offset));
                    count = index + 1;
                }
                _ => break,
            }
        }
        count
    }

    /// Whether a result other than the first is needed.
    #[inline]
    fn is_wanted_in_part(&self, value: Value) -> bool {
        self.function.results_of(value).skip(1).any(|result| self.is_wanted(result))
    }

    fn parameter(&mut self, vreg: VReg, location: Location) -> Operand {
        let Location::Stack(offset) = location else {
            return Operand::write(vreg).fixed(T::argument_register(location));
        };
        self.code.vregs[vreg].origin = Origin::Incoming(offset);
        Operand::write(vreg).with(Demands::SLOT_OK)
    }

    fn select_inst(&mut self, value: Value, inst: &Inst) -> Result<()> {
        self.code.needs.wide_vectors |= matches!(inst.ty, Type::V256 | Type::V512);
        match inst.op {
            Op::Call(call) => return self.select_call(value, &self.function.calls[call], false),
            Op::Load { .. } if T::WEAKLY_ORDERED && inst.flags.contains(Flags::VOLATILE) => {
                return T::select(self, value, inst);
            }
            Op::Load { ty, .. } | Op::LoadLocal { ty, .. } => {
                let address = self.address_of_access(inst);
                match self.values[value].vreg {
                    VReg::NONE => T::probe(self, address),
                    to => T::load(self, ty, to, address),
                }
            }
            Op::Store { ty: Type::Ref, offset } if self.needs_barrier(inst) => {
                let (address, stored) = (T::address(self, inst.arg(0), offset), self.reg(inst.arg(1)));
                return self.store_with_barrier(stored, address, inst.flags);
            }
            Op::Copy { layout, destination_offset, source_offset } => {
                return self.select_copy(inst, &self.function.layouts[layout], destination_offset, source_offset);
            }
            Op::Zero { layout, offset } => return self.select_zero(inst, &self.function.layouts[layout], offset),
            Op::NullCheck => {
                let address = T::address(self, inst.arg(0), 0);
                T::probe(self, address);
            }
            Op::KeepAlive => {
                let kept = self.reg(inst.arg(0));
                self.marker(&[Operand::read(kept).with(Demands::SLOT_OK)]);
            }
            Op::Convert(Conversion::Retype | Conversion::Truncate) => self.copy_value(value, inst.arg(0)),
            Op::Convert(Conversion::ZeroExtend) if self.is_zero_extended(inst.arg(0)) => {
                self.copy_value(value, inst.arg(0))
            }
            _ => return T::select(self, value, inst),
        }
        Ok(())
    }

    fn select_exit(&mut self, data: &BlockData) -> Result<Ending> {
        for (index, edge) in self.code.nodes[self.node].edges.range().zip(&data.edges) {
            self.code.edges[index].args = self.list(&edge.args);
        }
        let (ending, results) = match data.exit {
            Exit::Branch => {
                T::select_branch(self, data.operands[0]);
                return Ok(Ending::Branch);
            }
            Exit::Switch if data.edges.len() > 1 => {
                T::select_switch(self, data.operands[0], data.edges.len() as u32 - 1);
                return Ok(Ending::Switch);
            }
            Exit::Return if self.select_tail_call(data)? => return Ok(Ending::TailCall),
            Exit::Return => (Ending::Return, &self.function.results[..]),
            Exit::FilterReturn => (Ending::Return, &[Location::Integer(0)][..]),
            Exit::FaultReturn => (Ending::Return, &[][..]),
            Exit::CatchReturn(resume) => (Ending::CatchReturn(self.code.node_of[resume]), &[][..]),
            Exit::Jump | Exit::Switch => (Ending::Jump, &[][..]),
            Exit::Unreachable => (Ending::Unreachable, &[][..]),
        };
        for (&value, &location) in data.operands.iter().zip(results) {
            let result = self.reg(value);
            self.operand(Operand::read(result).fixed(T::result_register(location)));
        }
        self.marker(&[]);
        Ok(ending)
    }

    #[inline]
    fn list(&mut self, values: &[Value]) -> Span {
        let start = self.code.lists.len();
        for &value in values {
            let vreg = self.reg(value);
            self.code.lists.push(vreg);
        }
        Span::new(start, self.code.lists.len())
    }

    fn finish(mut self) -> (Code, Vec<T::Op>) {
        let code = &mut self.code;
        code.insts.reverse();
        let total = code.insts.len() as u32;
        for node in code.nodes.iter_mut() {
            node.insts = Span { start: total - node.insts.end, end: total - node.insts.start };
        }
        if let Some(record) = self.function.reverse_pinvoke_frame {
            code.local_uses[record] += 1;
        }
        code.needs.frame_pointer = code.needs.dynamic
            || code.needs.unmanaged_calls
            || self.function.has_handlers()
            || T::wants_frame_pointer(self.optimize, self.local_accesses);
        (self.code, self.ops)
    }
}

/// Writing instructions.
impl<T: Isa> Selector<'_, T> {
    /// Adds an operand to the next instruction. Uses come before results.
    #[inline(always)]
    pub fn operand(&mut self, operand: Operand) {
        self.limited_operand(operand, Demands::empty());
    }

    /// The same, with further demands that are not known when jit-core is compiled.
    #[inline(always)]
    pub fn limited_operand(&mut self, operand: Operand, limits: Demands) {
        self.code.operands.push(operand.with(limits));
        if !operand.has(Demands::DEF) {
            self.pending.uses += 1;
        }
        if operand.has(Demands::FIXED) {
            self.pending.traits |= Traits::CONSTRAINED;
        }
    }

    /// Writes an instruction that has the operands added so far, and these.
    #[inline(always)]
    pub fn emit(&mut self, op: T::Op, operands: &[Operand]) {
        self.pending.op = self.ops.len() as u32;
        self.ops.push(op);
        self.marker(operands);
    }

    /// Gives the next instruction some traits.
    #[inline]
    pub fn with(&mut self, traits: Traits) -> &mut Self {
        self.pending.traits |= traits;
        self
    }

    #[inline]
    pub fn clobbering(&mut self, clobbers: Clobbers) -> &mut Self {
        self.pending.clobbers = clobbers;
        self.with(Traits::CONSTRAINED)
    }

    #[inline(always)]
    fn marker(&mut self, operands: &[Operand]) {
        operands.iter().for_each(|&operand| self.operand(operand));
        let end = self.code.operands.len();
        let inst = std::mem::replace(&mut self.pending, blank_inst(end));
        self.code.insts.push(MachineInst {
            count: (end - inst.first as usize) as u16,
            traits: inst.traits | self.ambient,
            ..inst
        });
    }

    /// A move within one class, which is free if the source is not needed afterwards.
    pub fn copy(&mut self, to: VReg, from: VReg) {
        self.marker(&[Operand::read(from).with(Demands::TIED), Operand::write(to)]);
    }

    pub fn copy_value(&mut self, to: Value, from: Value) {
        let (to, from) = (self.reg(to), self.reg(from));
        self.copy(to, from);
    }
}
