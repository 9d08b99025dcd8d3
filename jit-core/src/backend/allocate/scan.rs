//! The walk that gives every operand its register, and the moves that this takes within blocks.

use std::cell::Cell;

use super::loops::Loops;
use super::{Allocation, Boundary, Location, Move, Place, Step, Variable, parallel};
use crate::backend::code::{Code, Demands, Ending, MachineInst, Node, NodeData, Operand, Span, Traits, VReg};
use crate::backend::registers::{Class, Clobbers, GcRegs, Reg, RegSet, RegisterFile};
use crate::session::Session;

/// A value moves to a callee-saved register ahead of need if calls cross it this often for each run of its block.
const WORTH_MOVING: f32 = 0.1;

/// Cells, so that the scan can look ahead while it fills in an instruction.
type Operands<'a> = &'a [Cell<Operand>];

/// What the registers hold.
pub struct State {
    /// The first of the latest blocks, each of which went on from the one before.
    pub run: Node,
    pub occupied: RegSet,
    /// What each register holds, or last held.
    pub holders: [Place; Reg::LIMIT],
    pub kinds: GcRegs,
}

impl State {
    /// Of a live value. A dead one's is never taken back, so it costs nothing to forget all at once.
    #[inline(always)]
    pub fn register(&self, variable: &Variable) -> Reg {
        if variable.placed_in == self.run { variable.reg } else { Reg::NONE }
    }

    #[inline(always)]
    pub fn hold(&mut self, variable: &mut Variable, place: Place) {
        (variable.reg, variable.placed_in) = (place.reg(), self.run);
        self.holders[place.reg().index()] = place;
        self.kinds.set(place.reg(), variable.ty);
        self.occupied.insert(place.reg());
    }

    /// Takes a live value out of its register, if it has one.
    #[inline]
    pub fn dislodge(&mut self, variable: &mut Variable) {
        self.occupied.remove(self.register(variable));
        variable.placed_in = Node::NONE;
    }

    #[inline(always)]
    fn reported(&self) -> GcRegs {
        self.kinds.among(self.occupied.of(Class::General))
    }
}

pub struct Scan<'a, 's> {
    /// Without its operands.
    pub code: &'a Code,
    pub operands: Operands<'a>,
    pub file: &'a RegisterFile,
    pub session: &'a mut Session<'s>,
    pub shuffles: bool,
    /// The current instruction is the one whose step comes next.
    pub out: Allocation,
    pub state: State,
    pub loops: Loops,
    /// The registers that the current instruction relies on.
    pub pinned: RegSet,
    /// Of the current block.
    pub block_end: usize,
    pub weight: f32,
    /// For each class, what can be chosen without weighing anything.
    volatile: [RegSet; Class::ALL.len()],
    /// The registers that were given a value by a fixed result in this block.
    fixed_results: RegSet,
}

#[inline]
pub fn run(code: &mut Code, file: &RegisterFile, out: Allocation, session: &mut Session) -> Allocation {
    let (mut operands, shuffles) = (std::mem::take(&mut code.operands), session.options.stress.shuffle.is_some());
    let volatile = if shuffles { RegSet::EMPTY } else { file.allocatable - file.preserved };
    let mut scan = Scan {
        code,
        operands: Cell::from_mut(&mut operands[..]).as_slice_of_cells(),
        file,
        session,
        shuffles,
        out,
        state: State { run: Node(0), occupied: RegSet::EMPTY, holders: [Place(0); _], kinds: GcRegs::default() },
        loops: Loops::new(code),
        pinned: RegSet::EMPTY,
        block_end: 0,
        weight: 0.0,
        volatile: Class::ALL.map(|class| volatile & class.all()),
        fixed_results: RegSet::EMPTY,
    };
    scan.blocks();
    let Scan { out, .. } = scan;
    code.operands = operands;
    out
}

/// Values and registers.
impl Scan<'_, '_> {
    #[inline]
    pub fn owner(&self, vreg: VReg) -> VReg {
        self.out.variables[vreg].owner
    }

    /// The entry of a value's owner.
    #[inline]
    pub fn shared(&self, vreg: VReg) -> &Variable {
        &self.out.variables[self.owner(vreg)]
    }

    /// The entry of the owner of what a register holds.
    #[inline]
    pub fn holder(&self, reg: Reg) -> &Variable {
        self.shared(self.state.holders[reg.index()].vreg())
    }

    #[inline]
    pub fn register(&self, vreg: VReg) -> Reg {
        self.state.register(&self.out.variables[vreg])
    }

    #[inline(always)]
    fn occupy(&mut self, place: Place) {
        self.state.hold(&mut self.out.variables[place.vreg()], place);
        self.out.used.insert(place.reg());
    }

    /// Empties a register, storing its value unless the slot is up to date.
    pub fn evict(&mut self, reg: Reg) {
        let place = self.state.holders[reg.index()];
        let variable = &mut self.out.variables[place.vreg()];
        self.state.dislodge(variable);
        if !variable.constant && !place.in_slot() {
            let owner = variable.owner;
            self.out.moves.push(Move::new(Location::memory(owner), Location::reg(reg), variable.ty));
            self.out.variables[owner].eviction_weight += self.weight;
            self.out.spill(owner);
        }
    }

    /// Copies a value into a register, and returns the register that it came from, if any.
    #[inline(always)]
    fn fetch(&mut self, vreg: VReg, to: Reg) -> Reg {
        let variable = &self.out.variables[vreg];
        let from = self.state.register(variable);
        self.out.moves.push(Move::new(Location::reg(to), variable.location(from), variable.ty));
        from
    }

    /// Moves a value to a register that is free.
    #[inline(always)]
    fn relocate(&mut self, vreg: VReg, to: Reg) {
        let from = self.fetch(vreg, to);
        let in_slot = !from.is_some() || self.state.holders[from.index()].in_slot();
        self.state.occupied.remove(from);
        self.occupy(Place::new(vreg, to, in_slot));
    }

    #[inline(always)]
    pub fn note_holders(&mut self, registers: RegSet) -> Span {
        let start = self.out.places.len();
        registers.into_iter().for_each(|reg| self.out.places.push(self.state.holders[reg.index()]));
        Span::new(start, self.out.places.len())
    }
}

#[inline(always)]
fn assign(operand: &Cell<Operand>, reg: Reg) {
    operand.set(Operand { reg, ..operand.get() });
}

/// Of the operands that have these demands.
#[inline]
fn registers_of(operands: Operands, demands: Demands) -> RegSet {
    let mut registers = RegSet::EMPTY;
    let chosen = operands.iter().map(Cell::get).filter(|operand| operand.demands.contains(demands));
    chosen.for_each(|operand| registers.insert(operand.reg));
    registers
}

/// Blocks and instructions.
impl Scan<'_, '_> {
    #[inline(never)]
    fn blocks(&mut self) {
        for (node, data) in self.code.nodes.entries() {
            (self.block_end, self.weight, self.fixed_results) = (data.insts.end() as usize, data.weight, RegSet::EMPTY);
            let entry = self.enter(node, data);
            let gc_on_entry = self.state.reported();
            self.instructions(data);
            let exit = if data.edges.is_empty() { Span::default() } else { self.note_holders(self.state.occupied) };
            self.out.boundaries.push(Boundary { entry, exit, gc_on_entry, gc_on_exit: self.state.kinds });
        }
    }

    #[inline(always)]
    fn instructions(&mut self, data: &NodeData) {
        let insts = &self.code.insts[data.insts.range()];
        // A move between a comparison and its branch would keep the processor from fusing them.
        let last_chance = match (data.ending, insts) {
            (Ending::Branch, [.., comparison, branch]) if branch.traits.contains(Traits::READS_FLAGS) => comparison,
            (Ending::Branch | Ending::Jump | Ending::Switch, [.., last]) => last,
            _ => std::ptr::null(),
        };
        for inst in insts {
            if std::ptr::eq(inst, last_chance) && !self.fixed_results.is_empty() {
                self.preserve_fixed_results();
            }
            if inst.traits.contains(Traits::CONSTRAINED) {
                self.constrained(inst);
            } else if inst.count > 0 {
                self.unconstrained(inst);
            }
            self.out.steps.push(Step { moves_end: self.out.moves.len() as u32, gc_after: self.state.reported() });
        }
    }

    /// Moves parameters and call results that later blocks keep across calls to where calls leave them alone.
    #[inline(never)]
    fn preserve_fixed_results(&mut self) {
        let mut exposed = (self.fixed_results & self.state.occupied & Class::General.all()) - self.file.preserved;
        for reg in exposed {
            if self.holder(reg).crossing < WORTH_MOVING * self.weight {
                exposed.remove(reg);
            }
        }
        while let Some(reg) = self.most_deserving(exposed) {
            exposed.remove(reg);
            let variable = self.holder(reg);
            if let Some(to) = self.preserved_for(variable, variable.crossing, self.free(Class::General)) {
                self.relocate(self.state.holders[reg.index()].vreg(), to);
            }
        }
    }

    /// Usually every use is in a register that will do, and the one result can have any free register.
    #[inline(always)]
    fn unconstrained(&mut self, inst: &MachineInst) {
        const PARTICULAR: Demands = Demands::TIED.union(Demands::LOW).union(Demands::EARLY);
        let (uses, results) = self.operands[inst.operands()].split_at(inst.uses.into());
        let mut occupied = self.state.occupied;
        for cell in uses {
            let (operand, variable) = (cell.get(), &self.out.variables[cell.get().vreg]);
            if operand.has(PARTICULAR) || variable.placed_in != self.state.run {
                return self.demanding(uses, results);
            }
            assign(cell, variable.reg);
            if operand.has(Demands::LAST) {
                occupied.remove(variable.reg);
            }
        }
        match results {
            [] => self.state.occupied = occupied,
            [result] if !result.get().has(PARTICULAR.union(Demands::LAST).union(Demands::SLOT_OK)) => {
                self.state.occupied = occupied;
                self.plain_result(result, uses.first().map_or(Reg::NONE, |first| first.get().reg));
            }
            _ => self.demanding(uses, results),
        }
    }

    #[inline(always)]
    fn plain_result(&mut self, result: &Cell<Operand>, related: Reg) {
        let vreg = result.get().vreg;
        let variable = &mut self.out.variables[vreg];
        let free = self.volatile[variable.class as usize] - self.state.occupied;
        let choice = match variable.hint {
            _ if variable.crossing > 0.0 || variable.owner != vreg || variable.heir != vreg => None,
            Reg::NONE if related.is_some() && free.contains(related) => Some(related),
            Reg::NONE => free.first(),
            hint => Some(hint).filter(|&hint| free.contains(hint)),
        };
        let Some(reg) = choice else {
            let reg = self.choose_for_result(vreg, result.get(), RegSet::EMPTY, related);
            assign(result, reg);
            return self.occupy(Place::new(vreg, reg, false));
        };
        assign(result, reg);
        variable.hint = reg;
        self.state.hold(variable, Place::new(vreg, reg, false));
        self.out.used.insert(reg);
    }

    #[inline(never)]
    fn demanding(&mut self, uses: Operands, results: Operands) {
        self.pinned = RegSet::EMPTY;
        self.flexible_uses(uses, results);
        for operand in uses.iter().map(Cell::get).filter(|operand| operand.has(Demands::LAST)) {
            self.state.occupied.remove(self.register(operand.vreg));
        }
        self.results(uses, results);
    }

    /// Gives a register, or leave to use the slot, to each use that does not name one.
    #[inline(always)]
    fn flexible_uses(&mut self, uses: Operands, results: Operands) {
        let (barred, mut tied) = (self.pinned, false);
        for operand in uses {
            if operand.get().has(Demands::TIED) {
                tied = true;
                self.prepare_tie(uses, results[0].get());
            } else if !operand.get().has(Demands::FIXED) {
                self.flexible_use(operand, barred);
            }
        }
        if tied {
            self.tie(&uses[0], &results[0], barred);
        }
    }

    #[inline]
    fn fits(&self, reg: Reg, operand: Operand, barred: RegSet) -> bool {
        reg.is_some() && !barred.contains(reg) && (!operand.has(Demands::LOW) || self.file.low.contains(reg))
    }

    #[inline(always)]
    fn flexible_use(&mut self, cell: &Cell<Operand>, barred: RegSet) {
        let (operand, variable) = (cell.get(), &self.out.variables[cell.get().vreg]);
        let mut reg = self.state.register(variable);
        if !self.fits(reg, operand, barred) {
            let in_slot = !reg.is_some() && !variable.constant;
            if in_slot && operand.has(Demands::SLOT_OK) && !self.is_used_again_soon(operand) {
                return assign(cell, Reg::NONE);
            }
            reg = self.reload(operand);
        }
        self.pinned.insert(reg);
        assign(cell, reg);
    }

    #[inline(never)]
    fn reload(&mut self, operand: Operand) -> Reg {
        let reg = self.choose_for_reload(operand);
        self.relocate(operand.vreg, reg);
        reg
    }

    /// Exchanges the operands of a commutative instruction if the second is the better one to overwrite.
    #[inline(always)]
    fn prepare_tie(&mut self, uses: Operands, result: Operand) {
        if !uses[0].get().has(Demands::COMMUTES) {
            return;
        }
        let hint = self.hint(self.shared(result.vreg));
        let merit = |operand: Operand| match self.register(operand.vreg) {
            reg if !reg.is_some() || !operand.has(Demands::LAST) => 0,
            reg => 1 + u8::from(reg == hint),
        };
        let (first, second) = (uses[0].get(), uses[1].get());
        if merit(second) > merit(first) {
            let adopt = |to: Operand, from: Operand| Operand {
                vreg: from.vreg,
                demands: (to.demands - Demands::LAST) | (from.demands & Demands::LAST),
                ..to
            };
            uses[0].set(adopt(first, second));
            uses[1].set(adopt(second, first));
        }
    }

    /// Puts the first use into a register that the result may overwrite.
    #[inline(always)]
    fn tie(&mut self, first: &Cell<Operand>, result: &Cell<Operand>, barred: RegSet) {
        let operand = first.get();
        let mut reg = self.register(operand.vreg);
        if !operand.has(Demands::LAST) || !self.fits(reg, operand, barred) {
            self.pinned.insert(reg);
            reg = self.choose_for_result(result.get().vreg, operand, self.pinned, Reg::NONE);
            self.fetch(operand.vreg, reg);
        }
        self.pinned.insert(reg);
        assign(first, reg);
        assign(result, reg);
    }

    /// Results that already have a register, being fixed or tied, must come first.
    #[inline(always)]
    fn results(&mut self, uses: Operands, results: Operands) {
        match results {
            [] => {}
            [result] if result.get().reg.is_some() && !result.get().has(Demands::LAST) => {
                self.occupy(Place::new(result.get().vreg, result.get().reg, false));
            }
            _ => self.any_results(uses, results),
        }
    }

    #[inline(never)]
    fn any_results(&mut self, uses: Operands, results: Operands) {
        let (mut written, mut dead) = (RegSet::EMPTY, RegSet::EMPTY);
        for result in results {
            let operand @ Operand { vreg, mut reg, .. } = result.get();
            if operand.has(Demands::SLOT_OK) {
                let owner = self.owner(vreg);
                self.out.variables[owner].definition_weight -= self.weight;
                self.out.spill(owner);
                continue;
            }
            if !reg.is_some() {
                let barred =
                    if operand.has(Demands::EARLY) { written | registers_of(uses, Demands::empty()) } else { written };
                reg = self.choose_for_result(
                    vreg,
                    operand,
                    barred,
                    uses.first().map_or(Reg::NONE, |first| first.get().reg),
                );
                assign(result, reg);
            }
            written.insert(reg);
            if operand.has(Demands::LAST) {
                dead.insert(reg);
            }
            self.occupy(Place::new(vreg, reg, false));
        }
        self.state.occupied = self.state.occupied - dead;
    }

    /// An instruction that names or destroys registers. Its arguments move in while what is in their way moves out.
    #[inline(never)]
    fn constrained(&mut self, inst: &MachineInst) {
        let (uses, results) = self.operands[inst.operands()].split_at(inst.uses.into());
        if inst.traits.contains(Traits::FLEXIBLE) {
            self.flexible_uses_among_fixed(uses, results);
        }
        let start = self.out.moves.len();
        let (mut written, mut in_order) = (RegSet::EMPTY, true);
        for operand in uses.iter().map(Cell::get) {
            let variable = &self.out.variables[operand.vreg];
            let from = self.state.register(variable);
            if from != operand.reg && operand.has(Demands::FIXED) {
                self.out.moves.push(Move::new(Location::reg(operand.reg), variable.location(from), variable.ty));
                in_order &= !(from.is_some() && written.contains(from));
                written.insert(operand.reg);
            }
            if from.is_some() && operand.has(Demands::LAST) {
                self.state.occupied.remove(from);
            }
        }
        for result in results.iter().map(Cell::get).filter(|result| result.has(Demands::FIXED)) {
            written.insert(result.reg);
            self.fixed_results.insert(result.reg);
        }
        let written = written | self.file.clobbers[inst.clobbers as usize];
        let mut displaced = self.state.occupied & written;
        if inst.traits.contains(Traits::UNMANAGED) || self.file.preserved_vector_bytes > 0 {
            displaced = displaced | self.unsafe_across(inst);
        }
        if !displaced.is_empty() {
            self.pinned = written | displaced | registers_of(uses, Demands::empty());
            self.displace(displaced, inst);
            in_order = false;
        }
        if !in_order {
            parallel::order(&mut self.out.moves, start, |_| unreachable!("no slot is both read and written"));
        }
        self.results(uses, results);
    }

    #[inline(never)]
    fn flexible_uses_among_fixed(&mut self, uses: Operands, results: Operands) {
        self.pinned = registers_of(uses, Demands::FIXED);
        self.flexible_uses(uses, results);
    }

    /// Callee-saved registers that a call does not keep well enough for what they hold.
    #[inline(never)]
    fn unsafe_across(&self, inst: &MachineInst) -> RegSet {
        let references = if inst.traits.contains(Traits::UNMANAGED) { self.state.reported().all() } else { 0 };
        let mut unsafe_registers = RegSet::new(references, 0, 0);
        if self.file.preserved_vector_bytes > 0 && inst.clobbers == Clobbers::Call {
            let vectors = self.state.occupied & self.file.preserved & Class::Vector.all();
            let cut = vectors.into_iter().filter(|&reg| !self.survives_calls(self.holder(reg)));
            cut.for_each(|reg| unsafe_registers.insert(reg));
        }
        unsafe_registers
    }

    #[inline(never)]
    fn displace(&mut self, mut displaced: RegSet, inst: &MachineInst) {
        while let Some(reg) = self.most_deserving(displaced) {
            displaced.remove(reg);
            match self.choose_refuge(reg, inst) {
                Some(refuge) => {
                    self.relocate(self.state.holders[reg.index()].vreg(), refuge);
                    self.pinned.insert(refuge);
                }
                None => self.evict(reg),
            }
        }
    }
}
