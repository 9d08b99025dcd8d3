//! Instruction selection: the walk, and what every target needs for it.
//!
//! The walk goes backwards, so an instruction is reached after all its users. One that has no effect, and whose result
//! nobody asked to have in a register, is skipped: it was dead, or its users folded it.

mod blocks;
mod calls;
mod graph;
mod values;
mod writing;

pub use graph::choose_tail_calls;

use super::code::{Code, Constraints, Node, NodeData, Operand, Origin, ReturnLabel, Span, Terminator, Traits, VReg};
use super::isa::Isa;
use super::runtime::{EntryPoint, Runtime};
use crate::analysis::BitSet;
use crate::error::Result;
use crate::ir::{
    self, BlockData, Conversion, Exit, Flags, Function, Index, Inst, Location, Op, Region, Replacement, Table, Type,
    Value,
};
use crate::isa::Target;
use crate::session::Session;
use calls::Position;
use values::THROW_HELPERS;
use writing::Pending;

#[derive(Clone, Copy)]
struct ValueInfo {
    vreg: VReg,
    /// The block that defines it, and its index there. A constant has no block, and `position` holds the virtual
    /// register that it was last given.
    home: Node,
    position: u32,
    /// The number of uses, or [`Self::ABSORBED`].
    uses: u32,
}

impl ValueInfo {
    const UNKNOWN: Self = Self { vreg: VReg::NONE, home: Node::NONE, position: VReg::NONE.0, uses: 0 };
    /// Marks an instruction that was folded into its user, with its effects.
    const ABSORBED: u32 = u32::MAX;
}

pub struct Selector<'a, T: Isa> {
    pub function: &'a Function,
    pub target: Target,
    pub optimize: bool,
    pub runtime: &'a dyn Runtime,
    pub code: Code,
    /// Added to every instruction written while it is set.
    pub ambient: Traits,
    /// What the instructions do.
    pub ops: Vec<T::Op>,
    values: Table<Value, ValueInfo>,
    /// What each entry of [`Code::lists`] stands for.
    listed: Vec<Value>,
    /// The `I32` block parameters whose registers' upper halves may not be zero, once that has been asked.
    dirty: Option<BitSet<Value>>,
    /// The current block, its instructions, and the index of the one being selected.
    node: Node,
    insts: &'a [Value],
    position: usize,
    /// The first virtual register that was made for this block.
    first_vreg: VReg,
    /// The block's [`NodeData::calls`] and [`NodeData::polls`] so far.
    calls: u32,
    polls: bool,
    pending: Pending,
    /// The IL position of the instructions being written.
    source: ir::Position,

    /// For each kind of check, the index of the region's latest entry in [`Code::throws`].
    throw_sites: Table<Region, [Option<u32>; THROW_HELPERS.len()]>,
    /// The barriers that do and do not check for the heap, once the runtime has been asked.
    barriers: [Option<EntryPoint>; 2],
    /// Under `JitVerify`, each barrier so far: the instruction that it serves, and how many references it stores.
    written_barriers: Option<Vec<(Value, usize)>>,
    omits_barriers: bool,
    local_accesses: u32,
    /// The block that last needed a mask with every lane set, and that constant.
    all_lanes: (Node, VReg),
    /// The block that last stored a zero, and the constant that its stores share.
    zero: (Node, VReg),
}

/// Counts the uses of each value and notes where it is defined. Returns the number of instructions.
#[inline(never)]
fn count_uses(function: &Function, code: &Code, listed: &[Value], values: &mut [ValueInfo]) -> usize {
    let insts = &*function.insts;
    let values = &mut values[..insts.len()];
    let mut size = 0;
    for (home, node) in code.nodes.entries() {
        let data = &function.blocks[node.block];
        size += data.insts.len();
        for (position, value) in data.insts.iter().enumerate() {
            let inst = &insts[value.index()];
            let info = &mut values[value.index()];
            info.home = home;
            info.position = position as u32;
            match inst.few_args() {
                Some(args) => {
                    _ = args.iter().try_for_each(|arg| values.get_mut(arg.index()).map(|info| info.uses += 1))
                }
                None => function.args(*value).iter().for_each(|arg| values[arg.index()].uses += 1),
            }
        }
        data.operands.iter().for_each(|arg| values[arg.index()].uses += 1);
        if node.params.len | node.passed != 0 {
            listed[node.params.range()].iter().for_each(|param| values[param.index()].home = home);
            listed[node.args().range()].iter().for_each(|arg| values[arg.index()].uses += 1);
        }
    }
    size
}

/// The walk.
impl<'a, T: Isa> Selector<'a, T> {
    #[inline(always)]
    pub fn new(function: &'a Function, session: &Session, runtime: &'a dyn Runtime) -> Self {
        Self {
            function,
            target: session.target,
            optimize: session.optimize,
            runtime,
            code: Code::default(),
            ambient: Traits::empty(),
            ops: Vec::new(),
            values: Table::filled(ValueInfo::UNKNOWN, function.insts.len()),
            listed: Vec::new(),
            dirty: None,
            node: Node::NONE,
            insts: &[],
            position: 0,
            first_vreg: VReg::NONE,
            calls: 0,
            polls: false,
            pending: Pending::BLANK,
            source: ir::Position::UNKNOWN,

            throw_sites: Table::default(),
            barriers: [None; _],
            written_barriers: session.options.verify.then(Vec::new),
            omits_barriers: session.options.verify && session.options.omit_barriers,
            local_accesses: 0,
            all_lanes: (Node::NONE, VReg::NONE),
            zero: (Node::NONE, VReg::NONE),
        }
    }

    /// Leaves the result in [`Self::code`] and [`Self::ops`].
    #[inline(always)]
    pub fn run(&mut self) -> Result<()> {
        self.survey();
        self.select_blocks()?;
        self.finish();
        Ok(())
    }

    /// Checks what the back end has decided so far: which calls became jumps, and which stores got a write barrier.
    #[cold]
    pub fn verify(&self) -> std::result::Result<(), String> {
        crate::verifier::verify_frame_addresses(self.function)?;
        let blocks = self.code.nodes.iter().map(|node| node.block);
        crate::verifier::verify_barriers(self.function, blocks, self.written_barriers.as_deref().unwrap_or_default())
    }

    /// Builds the graph, and makes room for the code.
    #[inline(always)]
    fn survey(&mut self) {
        self.listed = graph::build(self.function, &mut self.code);
        let size = count_uses(self.function, &self.code, &self.listed, &mut self.values) + 2 * self.code.nodes.len();
        let code = &mut self.code;
        code.insts = Vec::with_capacity(2 * size);
        self.ops = Vec::with_capacity(2 * size);
        code.operands = Vec::with_capacity(4 * size);
        code.vregs = Table::with_capacity(2 * size);
        code.lists = vec![VReg::NONE; self.listed.len()];
    }

    #[inline(never)]
    fn select_blocks(&mut self) -> Result<()> {
        for node in self.code.nodes.keys().rev() {
            self.select_block(node)?;
        }
        Ok(())
    }

    /// Writes a block's instructions, last first.
    #[inline(always)]
    fn select_block(&mut self, node: Node) -> Result<()> {
        let function = self.function;
        let start = self.code.insts.len();
        let NodeData { block, params, .. } = self.code.nodes[node];
        let args = self.code.nodes[node].args();
        let data = &function.blocks[block];
        self.node = node;
        self.insts = &data.insts;
        self.position = data.insts.len();
        self.first_vreg = self.code.vregs.next_key();
        self.fill_list(args);

        self.source = match data.exit {
            Exit::Return => ir::Position::EPILOG,
            _ => data.insts.last().map_or(ir::Position::UNKNOWN, |&last| function.source.of(last)),
        };
        let terminator = self.select_exit(data)?;
        self.reverse_from(start);
        let homing = if node == Node(0) { self.homing_stores(data).saturating_sub(1) } else { 0 };
        for position in (0..data.insts.len()).rev() {
            let value = data.insts[position];
            let inst = &function[value];
            let info = &self.values[value];
            if info.uses == ValueInfo::ABSORBED
                || (info.vreg == VReg::NONE && !inst.has_effect() && !self.is_wanted_in_part(value, inst))
            {
                continue;
            }
            let first = self.code.insts.len();
            let vreg = info.vreg;
            self.position = position;
            self.ambient = Traits::empty();
            self.take_source(value, inst);
            if position < homing {
                self.ambient |= Traits::NO_GC;
            }
            self.select_inst(value, inst, vreg)?;
            self.reverse_from(first);
        }
        // Parameters come first, and are the results of one marker.
        if self.pending.results > 0 {
            self.marker(&[]);
        }
        self.ambient = Traits::empty();
        self.fill_list(params);
        let node = &mut self.code.nodes[node];
        node.insts = Span::new(start, self.code.insts.len());
        node.terminator = terminator;
        (node.calls, node.polls) = (std::mem::take(&mut self.calls), std::mem::take(&mut self.polls));
        Ok(())
    }

    /// Gives the instructions that are written from now on the IL position of `value`, and its right to fault.
    #[inline(always)]
    fn take_source(&mut self, value: Value, inst: &Inst) {
        self.source = self.function.source.of(value);
        if inst.flags.intersects(Flags::MAY_FAULT | Flags::SOURCE_MAY_FAULT) {
            self.ambient |= Traits::MAY_FAULT;
        }
    }

    /// Reverses the instructions from `first` on. A sequence is written forwards, while the whole list is built
    /// backwards.
    #[inline(always)]
    fn reverse_from(&mut self, first: usize) {
        if self.code.insts.len() > first + 1 {
            match &mut self.code.insts[first..] {
                [a, b] => std::mem::swap(a, b),
                several => several.reverse(),
            }
        }
    }

    /// How many instructions at the start of the method only put parameters in their locals, up to the last that stores
    /// a reference. They count as part of the prolog.
    #[inline(never)]
    fn homing_stores(&mut self, entry: &BlockData) -> usize {
        let function = self.function;
        let mut count = 0;
        let is_param = |value: Value| matches!(function[value].op, Op::Param(_));
        for (index, &value) in entry.insts.iter().enumerate() {
            match function[value].op {
                Op::Param(_) | Op::Convert(Conversion::Normalize(_)) => {}
                Op::StoreLocal { ty, .. } if !ty.is_gc() => {}
                Op::StoreLocal { local, offset, .. } if is_param(function[value].arg(0)) => {
                    if count == 0 {
                        self.code.initialized = Vec::with_capacity(entry.insts.len() - index);
                    }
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
    fn is_wanted_in_part(&self, value: Value, inst: &Inst) -> bool {
        matches!(inst.op, Op::Intrinsic(_))
            && self.function.results_of(value).skip(1).any(|result| self.is_wanted(result))
    }

    #[inline]
    fn parameter(&mut self, vreg: VReg, location: Location) {
        let Location::Stack(offset) = location else {
            return self.operand(Operand::write(vreg).fixed(T::argument_register(location)));
        };
        self.code.vregs[vreg].origin = Origin::Incoming(offset);
        self.operand(Operand::write(vreg).with(Constraints::SLOT_OK));
    }

    /// `vreg` is that of the first result, if it is wanted.
    #[inline(always)]
    fn select_inst(&mut self, value: Value, inst: &Inst, vreg: VReg) -> Result<()> {
        if inst.ty >= Type::V256 {
            std::hint::cold_path();
            self.code.needs.wide_vectors |= inst.ty.is_vector();
        }
        match inst.op {
            Op::Param(location) => self.parameter(vreg, location),
            Op::Exception => self.parameter(vreg, Location::Integer(0)),
            Op::Call(call) => return self.select_call(value, &self.function.calls[call], Position::Inner),
            Op::Load { .. } if T::WEAKLY_ORDERED && inst.flags.contains(Flags::VOLATILE) => {
                return T::select(self, value, inst);
            }
            Op::Copy { .. } | Op::Zero { .. } if T::WEAKLY_ORDERED && inst.flags.contains(Flags::VOLATILE) => {
                return self.select_volatile_block(inst);
            }
            Op::Load { offset, .. } if vreg == VReg::NONE => self.probe_at(inst.arg(0), offset),
            Op::Load { ty, offset } => {
                let address = T::address(self, inst.arg(0), offset);
                T::load(self, ty, vreg, address);
            }
            Op::LoadLocal { local, offset, ty } => {
                let address = self.local(local, offset);
                let to = if vreg == VReg::NONE { self.reg(value) } else { vreg };
                T::load(self, ty, to, address);
            }
            Op::Store { ty: Type::Ref, offset } if self.needs_barrier(inst) => {
                let address = T::address(self, inst.arg(0), offset);
                let stored = self.reg(inst.arg(1));
                return self.store_with_barrier(stored, address, inst.flags);
            }
            Op::Copy { layout, destination_offset, source_offset } => {
                return self.select_copy(inst, &self.function.layouts[layout], destination_offset, source_offset);
            }
            Op::Zero { layout, offset } => return self.select_zero(inst, &self.function.layouts[layout], offset),
            Op::NullCheck => {
                self.ambient |= Traits::MAY_FAULT;
                self.probe_at(inst.arg(0), 0);
            }
            Op::ReturnLabel => {
                self.emit(T::return_label(ReturnLabel::Load), &[Operand::write(vreg).with(Constraints::LOW)])
            }
            Op::KeepAlive => {
                let kept = self.reg(inst.arg(0));
                self.marker(&[Operand::read(kept).with(Constraints::SLOT_OK)]);
            }
            Op::Convert(Conversion::Retype | Conversion::Truncate) => self.copy_value(value, inst.arg(0)),
            Op::Convert(Conversion::ZeroExtend) if self.is_zero_extended(inst.arg(0)) => {
                self.copy_value(value, inst.arg(0))
            }
            _ => return T::select(self, value, inst),
        }
        Ok(())
    }

    #[inline(never)]
    fn probe_at(&mut self, pointer: Value, offset: i32) {
        let address = T::address(self, pointer, offset);
        T::probe(self, address);
    }

    #[inline(always)]
    fn select_exit(&mut self, data: &BlockData) -> Result<Terminator> {
        let (terminator, results) = match data.exit {
            Exit::Branch => {
                T::select_branch(self, data.operands[0]);
                return Ok(Terminator::Branch);
            }
            Exit::Switch if data.edges.len() > 1 => {
                T::select_switch(self, data.operands[0], data.edges.len() as u32 - 1);
                return Ok(Terminator::Switch);
            }
            Exit::Return if self.select_tail_call(data)? => return Ok(Terminator::TailCall),
            Exit::Return => (Terminator::Return, &self.function.results[..]),
            Exit::FilterReturn => (Terminator::Return, &[Location::Integer(0)][..]),
            Exit::FaultReturn => (Terminator::Return, &[][..]),
            Exit::CatchReturn(resume) => (Terminator::CatchReturn(self.code.node_of[resume]), &[][..]),
            Exit::Jump | Exit::Switch => {
                self.write(Pending::BLANK);
                return Ok(Terminator::Jump);
            }
            Exit::Unreachable => (Terminator::Unreachable, &[][..]),
        };
        for (&value, &location) in data.operands.iter().zip(results) {
            let result = self.reg(value);
            self.operand(Operand::read(result).fixed(T::result_register(location)));
        }
        self.marker(&[]);
        Ok(terminator)
    }

    #[inline(always)]
    fn fill_list(&mut self, span: Span) {
        for index in span.range() {
            self.code.lists[index] = self.reg(self.listed[index]);
        }
    }

    #[inline(always)]
    fn finish(&mut self) {
        let wants_frame_pointer = T::wants_frame_pointer(self, self.local_accesses);
        if let Some(record) = self.function.reverse_pinvoke_frame {
            self.mention(record);
        }
        if self.function.cookies.secret.is_some() {
            self.function.cookies.locals().for_each(|cookie| self.mention(cookie));
        }
        if let Some(replacement) = &self.function.replacement {
            self.prepare_frame(replacement);
        }
        let code = &mut self.code;
        code.insts.reverse();
        let total = code.insts.len() as u32;
        for node in code.nodes.iter_mut() {
            node.insts.start = total - node.insts.end();
        }
        code.needs.frame_pointer |=
            code.needs.dynamic || code.needs.unmanaged_calls || self.function.has_handlers() || wants_frame_pointer;
    }

    #[cold]
    fn prepare_frame(&mut self, replacement: &Replacement) {
        self.code.needs.frame_pointer = true;
        match replacement {
            Replacement::Awaited { homes } => {
                self.code.needs.patchpoints = true;
                homes.iter().for_each(|&(home, _)| self.mention(home));
            }
            Replacement::TakesOver { frame_bytes, kept } => {
                self.code.needs.inherited_bytes = *frame_bytes;
                kept.iter().for_each(|&local| self.mention(local));
            }
        }
    }
}
