//! Writes allocated code in layout order, with everything that describes it to the runtime.

mod assembler;
mod exits;
mod gc_info;
mod regions;
mod stoppable;
mod tracker;

use jit_ee::{AllocFlags, FuncKind};

pub use assembler::Assembler;
pub use gc_info::GcFormat;
pub use tracker::Tracker;

use super::allocate::{Allocation, Location, Move};
use super::checker::{self, Event};
use super::code::{Code, Demands, MachineInst, Node, Operand, Traits};
use super::frame::Frame;
use super::isa::{Isa, Spot, UnwindInfo};
use super::output::{FunctionPart, Output};
use super::registers::{Class, Clobbers, RegisterFile};
use super::runtime::Runtime;
use crate::error::{Error, Result};
use crate::ir::{Function, Region};
use crate::session::Session;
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

struct Emitter<'a, T: Isa> {
    method: Method<'a>,
    ops: &'a [T::Op],
    assembler: Assembler<'a>,
    regions: Regions,
    output: Output,
    /// The body or funclet being written.
    part: Region,
    has_slots: bool,
    pending: exits::Pending,
    /// What was written, for the checker.
    trace: Option<Vec<Event>>,
}

pub fn run<T: Isa>(method: Method, ops: &[T::Op], session: &Session, runtime: &dyn Runtime) -> Result<Output> {
    let Method { function, code, frame, allocation, .. } = method;
    let tracker =
        Tracker::new(stoppable::needs_interruptible_code(function, code), frame.tracked.len(), code.insts.len());
    let mut emitter = Emitter::<T> {
        method,
        ops,
        assembler: Assembler::new(method, session.target, runtime, tracker),
        regions: Regions::new(function),
        output: Output::default(),
        part: Region::BODY,
        has_slots: !allocation.slots.is_empty(),
        pending: exits::Pending::new(method),
        trace: session.options.verify.then(Vec::new),
    };
    let unwind = T::prolog(&mut emitter.assembler)?;
    let prolog_size = emitter.assembler.offset();
    emitter.start_part(Region::BODY, FuncKind::ROOT, 0, unwind);
    emitter.blocks()?;
    if let Some(trace) = &emitter.trace {
        checker::check(method, trace, &emitter.assembler.gc).map_err(Error::Internal)?;
    }
    let Emitter { mut assembler, regions, mut output, .. } = emitter;
    let map = assembler.relax::<T>();
    let (format, tracker, code_size) = (T::GC_FORMAT, &assembler.gc, assembler.offset());
    output.gc_info = gc_info::Encoder { format, function, frame, tracker, map: &map, code_size, prolog_size }.encode();
    output.clauses = regions.clauses(function, &map);
    output.parts.iter_mut().for_each(|part| (part.start, part.end) = (map.apply(part.start), map.apply(part.end)));
    assembler.relocations.iter_mut().for_each(|relocation| relocation.offset = map.apply(relocation.offset));
    assembler.epilogs.iter_mut().for_each(|epilog| *epilog = map.apply(*epilog));
    T::finish_unwind_info(&mut output, frame, &assembler.epilogs);
    let Assembler { bytes, data, relocations, mut alignment, .. } = assembler;
    alignment.set(AllocFlags::CODE_ALIGN_16, session.optimize);
    Ok(Output { code: bytes, data, relocations, alignment, ..output })
}

impl<T: Isa> Emitter<'_, T> {
    fn blocks(&mut self) -> Result<()> {
        let Method { function, code, .. } = self.method;
        let mut order = function.order.iter().filter(|&&block| code.node_of[block] != Node::NONE).peekable();
        while let Some(&block) = order.next() {
            let node = code.node_of[block];
            if function.has_handlers() {
                if let Some((region, kind)) = self.regions.funclet_entered_at(block) {
                    self.end_part()?;
                    let start = self.assembler.offset();
                    self.assembler.in_funclet = true;
                    let unwind = T::funclet_prolog(&mut self.assembler);
                    self.start_part(region, kind, start, unwind);
                }
                self.regions.enter::<T>(&mut self.assembler, code.nodes[node].region)?;
            }
            self.enter(node);
            let insts = code.nodes[node].insts.range();
            if self.assembler.gc.interruptible || self.has_slots || self.trace.is_some() {
                (insts.start..insts.end - 1).for_each(|index| self.instruction(index));
            } else {
                self.simple_instructions(insts.start..insts.end - 1);
            }
            self.exit(node, order.peek().map(|&&next| code.node_of[next]));
        }
        self.end_part()
    }

    fn start_part(&mut self, region: Region, kind: FuncKind, start: u32, unwind: UnwindInfo) {
        self.part = region;
        self.output.parts.push(FunctionPart { kind, start, end: start, unwind });
    }

    fn end_part(&mut self) -> Result<()> {
        self.regions.enter::<T>(&mut self.assembler, self.part)?;
        self.detours();
        self.throws(self.part);
        let (end, part) = (self.assembler.offset(), self.output.parts.last_mut().expect("a part is open"));
        part.end = end;
        self.assembler.gc.close(end);
        self.regions.set_funclet_extent(self.part, part.start, end);
        Ok(())
    }

    #[inline]
    fn trace(&mut self, event: impl FnOnce() -> Event) {
        if let Some(trace) = &mut self.trace {
            trace.push(event());
        }
    }

    fn enter(&mut self, node: Node) {
        self.trace(|| Event::Block(node));
        self.assembler.bind(node.label());
        let (offset, gc) = (self.assembler.offset(), &mut self.assembler.gc);
        gc.clear();
        for (variable, place) in self.method.allocation.entry(node).filter(|(variable, _)| variable.ty.is_gc()) {
            if place.reg.is_some() {
                gc.regs.add(place.reg, variable.ty);
            }
            if place.in_slot || variable.stored_at_definition {
                gc.set_slot(self.method.frame.tracked_index[variable.slot], true);
            }
        }
        gc.note_label(offset);
        if node == Node(0) && self.method.code.insts[0].traits.contains(Traits::HIDES) {
            gc.close(offset);
        }
    }

    #[inline]
    fn instruction(&mut self, index: usize) {
        let inst = &self.method.code.insts[index];
        let operands = &self.method.code.operands[inst.operands()];
        self.prepare(index);
        let start = self.assembler.offset();
        let tracks_state = self.assembler.gc.interruptible;
        if tracks_state && inst.traits.intersects(Traits::COMPOUND | Traits::HIDES) {
            self.guard(inst, operands);
        }
        self.advance(index, operands);
        match self.ops.get(inst.op as usize) {
            Some(op) => T::encode(&mut self.assembler, op, operands),
            None => self.marker(inst, operands),
        }
        let end = self.assembler.offset();
        if tracks_state {
            self.assembler.gc.note(end);
            if !inst.traits.contains(Traits::HIDES) {
                self.assembler.gc.resume(end);
            }
        }
        self.trace(|| Event::Inst { index, start, end });
        if self.has_slots {
            self.store_results(&operands[usize::from(inst.uses)..]);
        }
    }

    /// What [`Self::instruction`] comes to where only the registers at calls are reported.
    #[inline(never)]
    fn simple_instructions(&mut self, range: std::ops::Range<usize>) {
        let (Method { code, allocation, .. }, ops) = (self.method, self.ops);
        let (all_operands, mut next_move) = (&code.operands[..], allocation.moves_start(range.start));
        for (inst, step) in code.insts[range.clone()].iter().zip(&allocation.steps[range]) {
            while next_move < step.moves_end as usize {
                self.write_move(&allocation.moves[next_move], inst.traits.contains(Traits::READS_FLAGS));
                next_move += 1;
            }
            self.assembler.gc.regs = step.gc_after;
            match ops.get(inst.op as usize) {
                Some(op) => T::encode(&mut self.assembler, op, &all_operands[inst.operands()]),
                None => self.marker(inst, &all_operands[inst.operands()]),
            }
        }
    }

    /// Writes the moves that come before an instruction.
    #[inline]
    fn prepare(&mut self, index: usize) {
        let Method { code, allocation, .. } = self.method;
        for step in allocation.moves_before(index) {
            if !matches!(step.to, Location::Slot(owner) if allocation.variables[owner].stored_at_definition) {
                self.transfer(step, code.insts[index].traits.contains(Traits::READS_FLAGS));
            }
        }
    }

    /// Sets the collector's view to what it is after an instruction.
    #[inline]
    fn advance(&mut self, index: usize, operands: &[Operand]) {
        let Method { frame, allocation, .. } = self.method;
        self.assembler.gc.regs = allocation.steps[index].gc_after;
        if frame.tracked.is_empty() {
            return;
        }
        for operand in operands.iter().filter(|operand| operand.has(Demands::LAST) || !operand.reg.is_some()) {
            if let Some(&tracked) = frame.tracked_index.get(allocation.variable(operand.vreg).slot) {
                self.assembler.gc.set_slot(tracked, !operand.has(Demands::LAST));
            }
        }
    }

    /// Keeps the collector from seeing the inside of an instruction where its view would be wrong.
    fn guard(&mut self, inst: &MachineInst, operands: &[Operand]) {
        let general = |operands: &[Operand]| {
            operands
                .iter()
                .filter(|operand| operand.reg.is(Class::General))
                .fold(0, |bits, operand| bits | operand.reg.bit())
        };
        let (uses, results) = operands.split_at(inst.uses.into());
        let (read, written) = (general(uses), general(results));
        let clobbered = self.method.registers.clobbers[inst.clobbers as usize].of(Class::General);
        let (offset, gc) = (self.assembler.offset(), &mut self.assembler.gc);
        gc.regs.clear((written | clobbered) & !read);
        gc.note(offset);
        let overwrites_reference = inst.clobbers == Clobbers::None && written & gc.regs.all() != 0;
        if (overwrites_reference || inst.traits.contains(Traits::HIDES)) && gc.suspend_after(offset) {
            self.assembler.joinable = assembler::UNBOUND;
        }
    }

    /// What a marker does to a reference must not be taken to have happened during the call before it.
    fn marker(&mut self, inst: &MachineInst, operands: &[Operand]) {
        let is_gc = |operand: &Operand| self.method.code.vregs[operand.vreg].ty.is_gc();
        if self.assembler.gc.last_return == self.assembler.offset() && inst.uses > 0 && operands.iter().any(is_gc) {
            T::nop(&mut self.assembler);
        }
    }

    fn store_results(&mut self, results: &[Operand]) {
        for result in results {
            let variable = self.method.allocation.variable(result.vreg);
            if variable.stored_at_definition && result.reg.is_some() && !result.has(Demands::LAST) {
                self.transfer(&Move::new(Location::Slot(variable.owner), Location::Reg(result.reg), variable.ty), true);
            }
        }
    }

    #[inline(always)]
    fn spot(&self, location: Location) -> Spot {
        match location {
            Location::Reg(reg) => Spot::Reg(reg),
            Location::Slot(owner) => Spot::Frame(self.assembler.slot(owner)),
            Location::Constant(vreg) => Spot::Constant(self.assembler.constant(vreg).1),
        }
    }

    /// A source stays reported until the next instruction is done, which is safe because it stays up to date.
    fn transfer(&mut self, step: &Move, keep_flags: bool) {
        let start = self.assembler.offset();
        if let Location::Slot(owner) = step.to {
            self.assembler
                .gc
                .set_slot(self.method.frame.tracked_index[self.method.allocation.variables[owner].slot], true);
        }
        let reopen = self.assembler.gc.interruptible && self.track_move(step);
        self.write_move(step, keep_flags);
        let end = self.assembler.offset();
        self.assembler.gc.note(end);
        if reopen {
            self.assembler.gc.resume(end);
        }
        self.trace(|| Event::Move { step: *step, start, end });
    }

    /// Updates the reported registers. Returns whether it closed the range, for a move that may be several instructions.
    fn track_move(&mut self, step: &Move) -> bool {
        let (offset, gc) = (self.assembler.offset(), &mut self.assembler.gc);
        let is_exposed = match (step.to, step.from) {
            (Location::Reg(a), Location::Reg(b)) if step.swap => {
                let types = (gc.regs.type_of(a), gc.regs.type_of(b));
                gc.regs.replace(a, types.1);
                gc.regs.replace(b, types.0);
                types.0.is_gc() || types.1.is_gc()
            }
            (Location::Reg(to), from) => {
                let was_reported = gc.regs.type_of(to).is_gc();
                gc.regs.replace(to, step.ty);
                was_reported && matches!(from, Location::Constant(_))
            }
            (_, from) => step.ty.is_gc() && !matches!(from, Location::Reg(_)),
        };
        is_exposed && gc.suspend_after(offset)
    }

    #[inline(always)]
    fn write_move(&mut self, step: &Move, keep_flags: bool) {
        match (self.spot(step.to), self.spot(step.from)) {
            (Spot::Reg(a), Spot::Reg(b)) if step.swap => T::swap(&mut self.assembler, step.ty, a, b),
            (to, from) => T::copy(&mut self.assembler, step.ty, to, from, keep_flags),
        }
    }
}
