//! The walk that gives every operand its register, and the moves that this takes within blocks.

use smallvec::SmallVec;

use super::entry::Loops;
use super::{Allocation, Location, Move, Place, Step, Variable, parallel};
use crate::backend::code::{Code, Demands, Ending, MachineInst, Node, Operand, Span, Traits, VReg};
use crate::backend::registers::{Class, Clobbers, GcRegs, Reg, RegSet, RegisterFile};
use crate::ir::Table;
use crate::session::Session;

/// A value moves to a callee-saved register ahead of need if calls cross it this often for each run of its block.
const WORTH_MOVING: f32 = 0.1;

/// For each edge, where the variables that are live into its target are as it leaves its source.
/// A parameter's entry is for its argument.
pub struct Exits {
    starts: Vec<u32>,
    places: Vec<Place>,
}

impl Exits {
    #[inline]
    pub fn along(&self, edge: usize, count: usize) -> &[Place] {
        &self.places[self.starts[edge] as usize..][..count]
    }
}

pub struct Scan<'a, 's> {
    /// Without its operands. What the scan changes it owns, which spares an indirection at every access.
    pub code: &'a Code,
    pub operands: Vec<Operand>,
    pub file: &'a RegisterFile,
    pub session: &'a mut Session<'s>,
    /// What can be chosen without weighing anything.
    pub volatile: RegSet,
    pub variables: Table<VReg, Variable>,
    pub live_in: &'a Table<Node, Span>,
    pub live: &'a [VReg],
    pub entry_places: Vec<Place>,
    pub exits: Exits,
    pub loops: Loops,
    pub holders: [VReg; Reg::LIMIT],
    pub occupied: RegSet,
    pub used: RegSet,
    /// The registers that the current instruction relies on.
    pub pinned: RegSet,
    /// The current instruction, and the end and weight of its block.
    pub position: usize,
    pub block_end: usize,
    pub weight: f32,
    /// What each general register last held.
    kinds: GcRegs,
    /// The general registers that were given a value by a fixed result in this block.
    fixed_results: u32,
    steps: Vec<Step>,
    moves: Vec<Move>,
    pending: Vec<Move>,
}

pub fn run(code: &mut Code, file: &RegisterFile, allocation: &mut Allocation, session: &mut Session) -> Exits {
    let (operands, code_size, live) = (std::mem::take(&mut code.operands), code.insts.len(), &allocation.live);
    let mut scan = Scan {
        exits: Exits { starts: Vec::with_capacity(code.edges.len()), places: Vec::with_capacity(2 * live.len()) },
        loops: Loops::new(code),
        code,
        operands,
        file,
        volatile: if session.options.stress.shuffle.is_some() {
            RegSet::EMPTY
        } else {
            file.allocatable - file.preserved
        },
        session,
        variables: std::mem::take(&mut allocation.variables),
        live_in: &allocation.live_in,
        live,
        entry_places: vec![Place::NOWHERE; live.len()],
        holders: [VReg(0); Reg::LIMIT],
        occupied: RegSet::EMPTY,
        used: RegSet::EMPTY,
        pinned: RegSet::EMPTY,
        position: 0,
        block_end: 0,
        weight: 0.0,
        kinds: GcRegs::default(),
        fixed_results: 0,
        steps: Vec::with_capacity(code_size),
        moves: Vec::with_capacity(code_size),
        pending: Vec::with_capacity(16),
    };
    for node in scan.code.nodes.keys() {
        scan.block(node);
    }
    let Scan { operands, variables, entry_places, steps, moves, used, exits, .. } = scan;
    (code.operands, allocation.variables, allocation.entry_places) = (operands, variables, entry_places);
    (allocation.steps, allocation.moves, allocation.used) = (steps, moves, used);
    exits
}

/// The state of the registers.
impl Scan<'_, '_> {
    #[inline]
    pub fn owner(&self, vreg: VReg) -> VReg {
        self.variables[vreg].owner
    }

    #[inline]
    pub fn holder(&self, reg: Reg) -> &Variable {
        &self.variables[self.holders[reg.index()]]
    }

    #[inline(always)]
    pub fn occupy(&mut self, owner: VReg, reg: Reg) {
        let variable = &mut self.variables[owner];
        variable.place.reg = reg;
        if reg.is(Class::General) {
            self.kinds.clear(reg.bit());
            self.kinds.add(reg, variable.ty);
        }
        self.holders[reg.index()] = owner;
        self.occupied.insert(reg);
        self.used.insert(reg);
    }

    #[inline(always)]
    fn reported(&self) -> GcRegs {
        let occupied = self.occupied.of(Class::General);
        GcRegs { refs: self.kinds.refs & occupied, byrefs: self.kinds.byrefs & occupied }
    }

    #[inline(always)]
    fn vacate(&mut self, reg: Reg) {
        self.occupied.remove(reg);
    }

    /// Forgets a variable that is no longer live.
    #[inline]
    fn release(&mut self, vreg: VReg) {
        let owner = self.owner(vreg);
        let reg = std::mem::replace(&mut self.variables[owner].place, Place::NOWHERE).reg;
        self.vacate(reg);
    }

    /// Empties a register, storing its variable unless the slot is up to date.
    pub fn evict(&mut self, reg: Reg) {
        let variable = &mut self.variables[self.holders[reg.index()]];
        if !variable.constant && !variable.place.in_slot {
            self.moves.push(Move::new(Location::Slot(variable.owner), Location::Reg(reg), variable.ty));
            variable.eviction_weight += self.weight;
            variable.spilled = true;
        }
        variable.place = if variable.constant { Place::NOWHERE } else { Place::SLOT };
        self.vacate(reg);
    }

    /// The move that copies a variable from where it is into a register.
    #[inline]
    fn fetch(&self, owner: VReg, to: Reg) -> Move {
        let variable = &self.variables[owner];
        Move::new(Location::Reg(to), variable.location(variable.place), variable.ty)
    }

    /// Makes `to`, which is free, the register of a variable, and returns the move that does it.
    #[inline]
    fn relocate(&mut self, owner: VReg, to: Reg) -> Move {
        let fetch = self.fetch(owner, to);
        self.vacate(self.variables[owner].place.reg);
        self.occupy(owner, to);
        fetch
    }
}

/// Blocks and instructions.
impl Scan<'_, '_> {
    fn block(&mut self, node: Node) {
        let data = self.code.nodes[node];
        (self.position, self.block_end, self.weight) =
            (data.insts.start as usize, data.insts.end as usize, data.weight);
        (self.occupied, self.fixed_results) = (RegSet::EMPTY, 0);
        if !self.live_in[node].is_empty() {
            self.enter(node);
        }
        // A move between a comparison and its branch would keep the processor from fusing them.
        let last_chance = match data.ending {
            Ending::Branch if self.code.insts[self.block_end - 1].traits.contains(Traits::READS_FLAGS) => {
                self.block_end - 2
            }
            Ending::Branch | Ending::Jump | Ending::Switch => self.block_end - 1,
            _ => usize::MAX,
        };
        for (index, &inst) in data.insts.range().zip(&self.code.insts[data.insts.range()]) {
            self.position = index;
            if index == last_chance && self.fixed_results != 0 {
                self.preserve_fixed_results();
            }
            if inst.traits.contains(Traits::CONSTRAINED) {
                self.constrained(inst);
            } else {
                self.unconstrained(inst);
            }
            self.steps.push(Step { moves_end: self.moves.len() as u32, gc_after: self.reported() });
        }
        self.leave(node);
    }

    /// Moves parameters and call results that later blocks keep across calls to where calls leave them alone.
    fn preserve_fixed_results(&mut self) {
        let exposed = self.fixed_results & self.occupied.of(Class::General) & !self.file.preserved.of(Class::General);
        for reg in self.by_merit(RegSet::new(exposed, 0, 0)) {
            let variable = self.holder(reg);
            if variable.end as usize >= 2 * self.block_end
                && variable.crossing >= WORTH_MOVING * self.weight
                && let Some(to) = self.preserved_for(variable, variable.crossing, self.free(Class::General))
            {
                let relocation = self.relocate(variable.owner, to);
                self.moves.push(relocation);
            }
        }
    }

    fn leave(&mut self, node: Node) {
        let edges = self.code.nodes[node].edges.range();
        for edge in &self.code.edges[edges.clone()] {
            self.exits.starts.push(self.exits.places.len() as u32);
            let args = self.code.list(edge.args).iter().map(|&arg| self.variables[arg].owner);
            let through = &self.live[self.live_in[edge.to].range()][edge.args.len()..];
            self.exits.places.extend(args.map(|owner| self.variables[owner].place));
            self.exits.places.extend(through.iter().map(|&owner| self.variables[owner].place));
        }
    }

    /// Usually every use is in a register that will do, and the one result can have any free register.
    #[inline(always)]
    fn unconstrained(&mut self, inst: MachineInst) {
        const PARTICULAR: Demands = Demands::TIED.union(Demands::LOW).union(Demands::EARLY);
        let (uses, results) = self.operands[inst.operands()].split_at_mut(inst.uses.into());
        let (mut ready, mut dying) =
            (results.len() <= 1 && !results.first().is_some_and(|result| result.has(PARTICULAR)), false);
        for operand in &*uses {
            ready &= !operand.has(PARTICULAR) && self.variables[self.variables[operand.vreg].owner].place.reg.is_some();
        }
        if !ready {
            return self.demanding(inst);
        }
        for operand in uses.iter_mut() {
            operand.reg = self.variables[self.variables[operand.vreg].owner].place.reg;
            dying |= operand.has(Demands::LAST);
        }
        if dying {
            uses.iter()
                .filter(|operand| operand.has(Demands::LAST))
                .for_each(|operand| self.occupied.remove(operand.reg));
        }
        let Some(result) = results.first_mut() else { return };
        let owner = self.variables[result.vreg].owner;
        let variable = &mut self.variables[owner];
        let free = self.volatile.of(variable.class) & !self.occupied.of(variable.class);
        let wanted =
            if variable.hint.is_some() { variable.hint } else { uses.first().map_or(Reg::NONE, |first| first.reg) };
        let is_free = wanted.is(variable.class) && free & wanted.bit() != 0;
        if free == 0
            || variable.crossing > 0.0
            || variable.heir != owner
            || (variable.hint.is_some() && !is_free)
            || result.has(Demands::LAST | Demands::SLOT_OK)
        {
            return self.results(inst);
        }
        let reg = if is_free { wanted } else { Reg::new(variable.class, free.trailing_zeros() as u8) };
        (result.reg, variable.hint, variable.place.in_slot) = (reg, reg, false);
        self.occupy(owner, reg);
    }

    #[inline(never)]
    fn demanding(&mut self, inst: MachineInst) {
        self.pinned = RegSet::EMPTY;
        self.flexible_uses(inst);
        self.release_uses(inst);
        self.results(inst);
    }

    /// Gives a register, or leave to use the slot, to each use that does not name one.
    #[inline]
    fn flexible_uses(&mut self, inst: MachineInst) {
        let (uses, mut tied) = (inst.use_operands(), false);
        let barred = self.pinned;
        for at in uses.clone() {
            let operand = self.operands[at];
            if operand.has(Demands::TIED) {
                tied = true;
                self.prepare_tie(inst);
            } else if !operand.has(Demands::FIXED) {
                self.flexible_use(at, operand, &barred);
            }
        }
        if tied {
            self.tie(inst, &barred);
        }
    }

    #[inline]
    fn fits(&self, reg: Reg, operand: Operand, barred: &RegSet) -> bool {
        reg.is_some() && !barred.contains(reg) && (!operand.has(Demands::LOW) || self.file.low.contains(reg))
    }

    #[inline]
    fn flexible_use(&mut self, at: usize, operand: Operand, barred: &RegSet) {
        let owner = self.owner(operand.vreg);
        let Variable { place, constant, .. } = self.variables[owner];
        let mut reg = place.reg;
        if !self.fits(reg, operand, barred) {
            if !reg.is_some() && !constant && operand.has(Demands::SLOT_OK) && !self.is_used_again_soon(operand) {
                self.operands[at].reg = Reg::NONE;
                return;
            }
            reg = self.choose_for_reload(owner, operand);
            let relocation = self.relocate(owner, reg);
            self.moves.push(relocation);
        }
        self.pinned.insert(reg);
        self.operands[at].reg = reg;
    }

    /// Exchanges the operands of a commutative instruction if the second is the better one to overwrite.
    fn prepare_tie(&mut self, inst: MachineInst) {
        let at = inst.first as usize;
        if !self.operands[at].has(Demands::COMMUTES) {
            return;
        }
        let hint = self.hint(self.owner(self.operands[inst.def_operands().start].vreg));
        let merit = |operand: Operand| match self.variables[self.owner(operand.vreg)].place.reg {
            reg if !reg.is_some() || !operand.has(Demands::LAST) => 0,
            reg => 1 + u8::from(reg == hint),
        };
        let (first, second) = (self.operands[at], self.operands[at + 1]);
        if merit(second) > merit(first) {
            let adopt = |to: Operand, from: Operand| Operand {
                vreg: from.vreg,
                demands: (to.demands - Demands::LAST) | (from.demands & Demands::LAST),
                ..to
            };
            (self.operands[at], self.operands[at + 1]) = (adopt(first, second), adopt(second, first));
        }
    }

    /// Puts the first use into a register that the result may overwrite.
    fn tie(&mut self, inst: MachineInst, barred: &RegSet) {
        let (at, result_at) = (inst.first as usize, inst.def_operands().start);
        let (operand, result) = (self.operands[at], self.operands[result_at]);
        let owner = self.owner(operand.vreg);
        let mut reg = self.variables[owner].place.reg;
        if !operand.has(Demands::LAST) || !self.fits(reg, operand, barred) {
            self.pinned.insert(reg);
            reg = self.choose_for_result(self.owner(result.vreg), operand, self.pinned, Reg::NONE);
            self.moves.push(self.fetch(owner, reg));
        }
        self.pinned.insert(reg);
        (self.operands[at].reg, self.operands[result_at].reg) = (reg, reg);
    }

    #[inline]
    fn release_uses(&mut self, inst: MachineInst) {
        for at in inst.use_operands() {
            let operand = self.operands[at];
            if operand.has(Demands::LAST) {
                self.release(operand.vreg);
            }
        }
    }

    /// Results that already have a register, being fixed or tied, must come first.
    #[inline]
    fn results(&mut self, inst: MachineInst) {
        let (mut written, mut any_dead) = (RegSet::EMPTY, false);
        for at in inst.def_operands() {
            let operand = self.operands[at];
            let (owner, mut reg) = (self.owner(operand.vreg), operand.reg);
            any_dead |= operand.has(Demands::LAST);
            if operand.has(Demands::SLOT_OK) {
                (self.variables[owner].place, self.variables[owner].spilled) = (Place::SLOT, true);
                self.variables[owner].definition_weight -= self.weight;
                continue;
            }
            if !reg.is_some() {
                let barred = if operand.has(Demands::EARLY) { written | self.pinned } else { written };
                let first_use = if inst.uses > 0 { self.operands[inst.first as usize].reg } else { Reg::NONE };
                reg = self.choose_for_result(owner, operand, barred, first_use);
                self.operands[at].reg = reg;
            }
            written.insert(reg);
            self.variables[owner].place.in_slot = false;
            self.occupy(owner, reg);
        }
        if any_dead {
            for at in inst.def_operands() {
                if self.operands[at].has(Demands::LAST) {
                    self.release(self.operands[at].vreg);
                }
            }
        }
    }

    /// An instruction that names or destroys registers. Its arguments move in while what is in their way moves out.
    #[inline(never)]
    fn constrained(&mut self, inst: MachineInst) {
        let (mut targets, mut written, mut flexible) =
            (RegSet::EMPTY, self.file.clobbers[inst.clobbers as usize], false);
        for operand in &self.operands[inst.operands()] {
            match (operand.has(Demands::FIXED), operand.has(Demands::DEF)) {
                (true, true) => {
                    written.insert(operand.reg);
                    self.fixed_results |= u32::from(operand.reg.is(Class::General)) << operand.reg.number();
                }
                (true, false) => targets.insert(operand.reg),
                (false, is_result) => flexible |= !is_result,
            }
        }
        self.pinned = targets;
        if flexible {
            self.flexible_uses(inst);
        }
        for at in inst.use_operands() {
            let operand = self.operands[at];
            let owner = self.owner(operand.vreg);
            if operand.has(Demands::FIXED) && self.variables[owner].place.reg != operand.reg {
                self.pending.push(self.fetch(owner, operand.reg));
                written.insert(operand.reg);
            }
        }
        self.release_uses(inst);
        self.pinned = self.pinned | written;
        let displaced = self.occupied & (written | self.unsafe_across(inst));
        if !displaced.is_empty() {
            self.displace(displaced, inst);
        }
        if self.pending.len() == 1 {
            self.moves.extend(self.pending.pop());
        } else if !self.pending.is_empty() {
            parallel::order(&mut self.pending, &mut self.moves, |_| unreachable!("only registers are written"));
        }
        self.results(inst);
    }

    /// Callee-saved registers that a call does not keep well enough for what they hold.
    #[inline]
    fn unsafe_across(&self, inst: MachineInst) -> RegSet {
        let references = if inst.traits.contains(Traits::UNMANAGED) { self.reported().all() } else { 0 };
        let mut unsafe_registers = RegSet::new(references, 0, 0);
        if inst.clobbers == Clobbers::Call && self.file.preserved_vector_bytes > 0 {
            let vectors = self.occupied.of(Class::Vector) & self.file.preserved.of(Class::Vector);
            Reg::each(Class::Vector, vectors)
                .filter(|&reg| self.holder(reg).ty.size() > self.file.preserved_vector_bytes)
                .for_each(|reg| unsafe_registers.insert(reg));
        }
        unsafe_registers
    }

    /// The registers, starting with the one whose variable gains most from staying in a register across calls.
    fn by_merit(&self, registers: RegSet) -> SmallVec<[Reg; 16]> {
        let mut order: SmallVec<_> = registers.iter().collect();
        order.sort_unstable_by_key(|&reg| u64::from(!self.holder(reg).gain().to_bits()) << 32 | reg.index() as u64);
        order
    }

    fn displace(&mut self, displaced: RegSet, inst: MachineInst) {
        self.pinned = self.pinned | displaced;
        for reg in self.by_merit(displaced) {
            match self.choose_refuge(reg, inst) {
                Some(refuge) => {
                    let relocation = self.relocate(self.holders[reg.index()], refuge);
                    self.pending.push(relocation);
                    self.pinned.insert(refuge);
                }
                None => self.evict(reg),
            }
        }
    }
}
