//! Writes allocated code in layout order, with everything that describes it to the runtime.

mod assembler;
mod exits;
mod gc_info;
mod interruptibility;
mod loops;
mod moves;
mod positions;
mod regions;
mod relax;
mod tracker;

use jit_ee::{AllocFlags, FuncKind};
use smallvec::SmallVec;

pub use assembler::Assembler;
pub use gc_info::{ExtraFlag, GcFormat};
pub use tracker::Tracker;

use super::allocate::{Allocation, Slot};
use super::checker::{self, Event};
use super::code::{Code, Constraints, MachineInst, Node, NodeData, Operand, Traits};
use super::frame::Frame;
use super::isa::{CpuFlags, Isa, UnwindInfo};
use super::output::{FunctionPart, Output};
use super::registers::{Class, Clobbers, GcRegs, RegisterFile};
use super::runtime::Runtime;
use crate::error::{Error, Result};
use crate::ir::{Function, Position, Region};
use crate::session::Session;
use positions::Positions;
use regions::Regions;

/// What the earlier stages made.
#[derive(Clone, Copy)]
pub struct Method<'a> {
    pub function: &'a Function,
    pub code: &'a Code,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub registers: &'a RegisterFile,
}

impl<'a> Method<'a> {
    /// The blocks in the order of the code.
    #[inline]
    fn layout(self) -> impl Iterator<Item = Node> + 'a {
        let nodes = self.function.order.iter().map(move |&block| self.code.node_of[block]);
        nodes.filter(move |&node| self.code.nodes.get(node).is_some())
    }
}

struct Emitter<'a, T: Isa> {
    method: Method<'a>,
    ops: &'a [T::Op],
    assembler: Assembler<'a>,
    regions: Regions,
    positions: Positions,
    /// Whether the end of each block in a loop gets a position too.
    locates_blocks: bool,
    parts: SmallVec<[FunctionPart; 1]>,
    /// The body or funclet being written.
    part: Region,
    /// Whether GC liveness must be tracked at each instruction: for spill slots, fully interruptible code or the
    /// checker. Exact positions are noted on the same path.
    tracks_liveness: bool,
    pending: exits::Pending,
    /// The kind of fixup that pads loops, if any does, and the first offset at which a padded loop may start.
    padding: Option<u32>,
    first_in_small_loop: u32,
    /// Whether the checker runs, and the trace of what was written that it reads.
    verifies: bool,
    trace: Vec<Event>,
    /// For each group of values, those whose slots hold a reference on entry to the latest block, and those slots.
    entry_slots: Vec<(u64, u64)>,
}

#[inline]
pub fn run<T: Isa>(method: Method, ops: &[T::Op], session: &Session, runtime: &dyn Runtime) -> Result<Output> {
    let Method { function, code, frame, allocation, .. } = method;
    let tracker = Tracker::new(interruptibility::required(function, code), frame.tracked.len(), code.insts.len());
    let is_watched = session.options.verify || session.options.rich_debug_info;
    let tracks_liveness = tracker.interruptible || !allocation.slots.is_empty() || is_watched;
    let mut emitter = Emitter::<T> {
        method,
        ops,
        regions: Regions::new(function),
        positions: Positions::new(code.insts.len() + 2, session.options),
        locates_blocks: session.optimize,
        parts: SmallVec::new(),
        part: Region::BODY,
        tracks_liveness,
        pending: exits::Pending::new(method),
        padding: T::PADDING.filter(|_| session.optimize && session.options.enable.loop_alignment),
        first_in_small_loop: 0,
        verifies: session.options.verify,
        trace: Vec::new(),
        entry_slots: vec![(0, 0); if frame.tracked.is_empty() { 0 } else { allocation.groups() }],
        assembler: Assembler::new(method, session.target, runtime, tracker),
    };
    let unwind = T::prolog(&mut emitter.assembler)?;
    let prolog_size = emitter.assembler.offset();
    emitter.positions.note_exactly(0, Position::PROLOG);
    emitter.positions.settle(prolog_size, Position::PROLOG);
    emitter.start_part(Region::BODY, FuncKind::ROOT, 0, unwind);
    emitter.blocks()?;
    if emitter.verifies {
        checker::check(method, &emitter.trace, &emitter.assembler.gc).map_err(Error::Internal)?;
    }
    Ok(emitter.finish(prolog_size, session))
}

impl<T: Isa> Emitter<'_, T> {
    /// Settles the offsets, and writes the tables.
    #[inline(always)]
    fn finish(&mut self, prolog_size: u32, session: &Session) -> Output {
        let Method { function, frame, .. } = self.method;
        let assembler = &mut self.assembler;
        let mut positions = self.positions.finish(assembler.offset());
        let map = assembler.relax::<T>();
        map.apply_to_all(positions.for_traces.iter_mut().map(|entry| &mut entry.offset));
        if let Some(exact) = &mut positions.exact {
            map.apply_to_all(exact.iter_mut().map(|entry| &mut entry.offset));
        }
        map.apply_to_all(assembler.gc.snapshots.iter_mut().map(|snapshot| &mut snapshot.offset));
        map.apply_to_all(assembler.gc.ranges.iter_mut().flat_map(|(start, end)| [start, end]));
        map.apply_to_all(assembler.relocations.iter_mut().map(|relocation| &mut relocation.offset));
        map.apply_to_all(assembler.epilogs.iter_mut());
        map.apply_to_all(self.parts.iter_mut().flat_map(|part| [&mut part.start, &mut part.end]));
        let format = &T::GC_FORMAT;
        let tracker = &assembler.gc;
        let code_size = assembler.offset();
        let needs_prolog_size = function.generic_context.is_some() || function.cookies.secret.is_some();
        let prolog_size = if needs_prolog_size { map.apply(prolog_size) } else { 0 };
        let mut output = Output {
            gc_info: gc_info::Encoder { format, function, frame, tracker, code_size, prolog_size }.encode(),
            clauses: if function.has_handlers() { self.regions.clauses(function, &map) } else { Vec::new() },
            code: std::mem::take(&mut assembler.bytes),
            data: std::mem::take(&mut assembler.data),
            relocations: std::mem::take(&mut assembler.relocations),
            parts: std::mem::take(&mut self.parts),
            alignment: assembler.alignment,
            positions,
            replaceable: function.replacement.as_ref().and_then(|it| frame.describe(function, it)),
        };
        output.alignment.set(AllocFlags::CODE_ALIGN_16, session.optimize && assembler.loops.is_empty());
        T::finish_unwind_info(&mut output, frame, &assembler.epilogs);
        output
    }

    #[inline(never)]
    fn blocks(&mut self) -> Result<()> {
        let Method { function, code, .. } = self.method;
        let mut layout = self.method.layout();
        let has_handlers = function.has_handlers();
        let mut node = layout.next().unwrap_or(Node::NONE);
        while let Some(data) = code.nodes.get(node) {
            if has_handlers {
                self.enter_region(data)?;
            }
            let padding = if data.weight >= loops::LEAST_WEIGHT && data.calls == 0 { self.padding } else { None };
            if let Some(kind) = padding {
                self.open_loop(node, data, kind);
            }
            self.enter(node, data);
            if self.tracks_liveness {
                self.instructions::<true>(data)
            } else {
                self.instructions::<false>(data)
            }
            let next = layout.next().unwrap_or(Node::NONE);
            if self.locates_blocks && data.weight > 1.0 {
                self.positions.cover(self.assembler.offset(), code.insts[data.insts.end() as usize - 1].source);
            }
            self.exit(node, data, next);
            if let Some(kind) = padding {
                self.close_loop(data, kind);
            } else if data.calls > 0 {
                self.first_in_small_loop = self.assembler.offset();
            }
            node = next;
        }
        self.end_part()
    }

    #[inline(never)]
    fn enter_region(&mut self, data: &NodeData) -> Result<()> {
        if let Some((region, kind)) = self.regions.funclet_entered_at(data.block) {
            self.end_part()?;
            let start = self.assembler.offset();
            self.assembler.in_funclet = true;
            self.positions.note_exactly(start, Position::PROLOG);
            let unwind = T::funclet_prolog(&mut self.assembler);
            self.positions.settle(self.assembler.offset(), Position::PROLOG);
            self.start_part(region, kind, start, unwind);
        }
        self.regions.enter::<T>(&mut self.assembler, data.region)
    }

    #[inline]
    fn start_part(&mut self, region: Region, kind: FuncKind, start: u32, unwind: UnwindInfo) {
        self.part = region;
        self.parts.push(FunctionPart { kind, start, end: start, unwind });
    }

    fn end_part(&mut self) -> Result<()> {
        if self.method.function.has_handlers() {
            self.regions.enter::<T>(&mut self.assembler, self.part)?;
        }
        self.edge_stubs();
        self.throws(self.part);
        let end = self.assembler.offset();
        let part = self.parts.last_mut().expect("a part is open");
        part.end = end;
        self.assembler.gc.close(end);
        self.regions.set_funclet_extent(self.part, part.start, end);
        Ok(())
    }

    #[inline(always)]
    fn trace(&mut self, event: impl FnOnce() -> Event) {
        if self.verifies {
            self.add_to_trace(event());
        }
    }

    #[cold]
    #[inline(never)]
    fn add_to_trace(&mut self, event: Event) {
        self.trace.push(event);
    }

    #[inline(always)]
    fn enter(&mut self, node: Node, data: &NodeData) {
        self.trace(|| Event::Block(node));
        self.assembler.bind(node.label());
        if !self.method.frame.tracked.is_empty() {
            self.enter_slots(node, data);
        }
        let offset = self.assembler.offset();
        let gc = &mut self.assembler.gc;
        gc.live.regs = self.method.allocation.boundaries[node].gc_on_entry;
        gc.note_label(offset);
        if node == Node(0) && self.method.code.insts[0].traits.contains(Traits::NO_GC) {
            gc.close(offset);
        }
    }

    #[inline(never)]
    fn enter_slots(&mut self, node: Node, data: &NodeData) {
        let Method { allocation, frame, .. } = self.method;
        let gc = &mut self.assembler.gc;
        gc.clear();
        for (group, members) in allocation.stored_references(node).filter(|&(_, members)| members != 0) {
            let tracked = |members| allocation.slots_of((group, members)).map(|slot| frame.tracked_index[slot]);
            if gc.has_further_slots() {
                tracked(members).for_each(|index| gc.set_live(index));
                continue;
            }
            // Values that are live together have different slots, so only those that come or go need looking at.
            let (known, slots) = &mut self.entry_slots[group as usize];
            tracked(std::mem::replace(known, members) ^ members).flatten().for_each(|index| *slots ^= 1 << index);
            gc.live.slots |= *slots;
        }
        if !data.params.is_empty() {
            allocation.stored_params(node, data.params.len()).for_each(|slot| gc.set_live(frame.tracked_index[slot]));
        }
    }

    /// Writes a block up to its last instruction. `TRACKS` is [`Self::tracks_liveness`].
    #[inline(always)]
    fn instructions<const TRACKS: bool>(&mut self, data: &NodeData) {
        let Method { code, allocation, .. } = self.method;
        let range = data.insts.range();
        let mut next_move = allocation.moves_start(range.start);
        let mut rest = code.insts[range.clone()].iter();
        for step in &allocation.steps[range] {
            let Some(inst) = rest.next() else { break };
            if TRACKS && inst.source != Position::UNKNOWN {
                self.positions.note_exactly(self.assembler.offset(), inst.source);
            }
            while next_move < step.moves_end as usize {
                let step = &allocation.moves[next_move];
                let flags = if inst.traits.contains(Traits::READS_FLAGS) { CpuFlags::Live } else { CpuFlags::Dead };
                if !TRACKS {
                    self.write_move(step, flags);
                } else if step.to.as_reg().is_some() {
                    self.transfer(step, flags);
                } else if !allocation.variables[step.to.owner()].stored_at_definition {
                    self.any_transfer(step, flags);
                }
                next_move += 1;
            }
            if rest.len() == 0 {
                break;
            }
            let operands = &code.operands[inst.operands()];
            if TRACKS {
                let start = self.assembler.offset();
                let must_store = self.tracked_instruction(inst, step.gc_after, operands);
                if self.verifies {
                    let index = data.insts.end() as usize - rest.len() - 1;
                    self.add_to_trace(Event::Inst { index, start, end: self.assembler.offset() });
                }
                if must_store {
                    self.store_results(&operands[usize::from(inst.uses)..]);
                }
            } else {
                self.assembler.gc.live.regs = step.gc_after;
                self.encode(inst, operands);
            }
        }
    }

    #[inline(always)]
    fn encode(&mut self, inst: &MachineInst, operands: &[Operand]) {
        match self.ops.get(inst.op as usize) {
            Some(op) => {
                let start = self.assembler.offset();
                T::encode(&mut self.assembler, op, operands);
                if inst.traits.intersects(Traits::MAY_FAULT | Traits::COMPOUND) {
                    let end = self.assembler.offset();
                    if inst.traits.contains(Traits::MAY_FAULT) {
                        self.positions.note_fault(start..end, inst.source);
                    }
                    if inst.traits.contains(Traits::COMPOUND) {
                        self.positions.settle(end, inst.source);
                    }
                }
            }
            None if inst.uses > 0 => self.marker(operands),
            None => {}
        }
    }

    /// Writes an instruction and tracks GC liveness across it. Returns whether a result may have to be spilled.
    #[inline(always)]
    fn tracked_instruction(&mut self, inst: &MachineInst, gc_after: GcRegs, operands: &[Operand]) -> bool {
        if inst.traits.intersects(Traits::COMPOUND | Traits::NO_GC) && self.assembler.gc.interruptible {
            self.guard(inst, operands);
        }
        self.assembler.gc.live.regs = gc_after;
        let must_store = !self.method.allocation.slots.is_empty() && self.advance_slots(operands);
        self.encode(inst, operands);
        if self.assembler.gc.interruptible {
            let end = self.assembler.offset();
            self.assembler.gc.note(end);
            if !inst.traits.contains(Traits::NO_GC) {
                self.assembler.gc.resume(end);
            }
        }
        must_store
    }

    /// Sets the collector's view of the slots to what it is after an instruction. Returns whether a result has one.
    #[inline(always)]
    fn advance_slots(&mut self, operands: &[Operand]) -> bool {
        let Method { frame, allocation, .. } = self.method;
        let mut must_store = false;
        for operand in operands {
            let slot = allocation.variables[operand.vreg].slot;
            if slot == Slot::NONE {
                continue;
            }
            if operand.has(Constraints::LAST_USE) {
                self.assembler.gc.set_dead(frame.tracked_index[slot]);
            } else if !operand.reg.is_some() {
                self.assembler.gc.set_live(frame.tracked_index[slot]);
            } else {
                must_store |= operand.has(Constraints::DEF);
            }
        }
        must_store
    }

    /// Keeps the collector from seeing the inside of an instruction where its view would be wrong.
    #[inline(never)]
    fn guard(&mut self, inst: &MachineInst, operands: &[Operand]) {
        let mut read = 0;
        let mut written = 0;
        for operand in operands.iter().filter(|operand| operand.reg.is(Class::General)) {
            *(if operand.has(Constraints::DEF) { &mut written } else { &mut read }) |= operand.reg.bit();
        }
        let clobbered = self.method.registers.clobbers[inst.clobbers as usize].of(Class::General);
        let offset = self.assembler.offset();
        let gc = &mut self.assembler.gc;
        gc.live.regs = gc.live.regs.among(read | !(written | clobbered));
        gc.note(offset);
        let overwrites_reference = inst.clobbers == Clobbers::None && written & gc.live.regs.all() != 0;
        if (overwrites_reference || inst.traits.contains(Traits::NO_GC)) && gc.suspend_after(offset) {
            self.assembler.joinable = assembler::UNBOUND;
        }
    }

    /// What a marker does to a reference must not be taken to have happened during the call before it.
    #[inline(never)]
    fn marker(&mut self, operands: &[Operand]) {
        let is_gc = |operand: &Operand| self.method.code.vregs[operand.vreg].ty.is_gc();
        if self.assembler.gc.last_return == self.assembler.offset() && operands.iter().any(is_gc) {
            T::nop(&mut self.assembler);
        }
    }
}
