//! The linear scan itself: the walk over the blocks, and what the registers hold along it.

use std::cell::Cell;

use super::loops::Loops;
use super::{Allocation, Boundary, Location, Move, Place, Step, Variable};
use crate::backend::code::{Code, Node, NodeData, Operand, Span, Terminator, Traits, VReg};
use crate::backend::registers::{Class, GcRegs, Reg, RegSet, RegisterFile};
use crate::session::Session;

/// A value moves to a callee-saved register ahead of need if calls cross it this often for each run of its block.
const WORTH_MOVING: f32 = 0.1;

/// Cells, so that the scan can look ahead while it fills in an instruction.
pub type Operands<'a> = &'a [Cell<Operand>];

/// What the registers hold.
pub struct State {
    /// The first block of the current run of fall-through blocks. Changing it invalidates every [`Variable::reg`].
    pub run: Node,
    pub occupied: RegSet,
    /// What each register holds, or last held.
    pub holders: [Place; Reg::LIMIT],
    pub kinds: GcRegs,
}

impl State {
    /// The register of a live value, or `Reg::NONE`. The answer for a dead value may be stale, which saves clearing it.
    #[inline(always)]
    pub fn register(&self, variable: &Variable) -> Reg {
        if variable.placed_in == self.run { variable.reg } else { Reg::NONE }
    }

    #[inline(always)]
    pub fn hold(&mut self, variable: &mut Variable, place: Place) {
        variable.reg = place.reg();
        variable.placed_in = self.run;
        self.holders[place.reg().index()] = place;
        self.kinds.set(place.reg(), variable.ty);
        self.occupied.insert(place.reg());
    }

    /// Takes a live value out of its register, if it has one.
    #[inline]
    pub fn release_register(&mut self, variable: &mut Variable) {
        self.occupied.remove(self.register(variable));
        variable.placed_in = Node::NONE;
    }

    #[inline(always)]
    pub fn reported(&self) -> GcRegs {
        self.kinds.among(self.occupied.of(Class::General))
    }
}

pub struct Scan<'a, 's> {
    /// The code, whose operands have been moved out to the next field.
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
    /// The end and the weight of the current block.
    pub block_end: usize,
    pub weight: f32,
    /// The caller-saved registers of each class, which the fast path takes without weighing anything.
    pub volatile: [RegSet; Class::ALL.len()],
    /// The registers that were given a value by a fixed result in this block.
    pub fixed_results: RegSet,
}

#[inline]
pub fn run(code: &mut Code, file: &RegisterFile, out: Allocation, session: &mut Session) -> Allocation {
    let mut operands = std::mem::take(&mut code.operands);
    let shuffles = session.options.stress.shuffle.is_some();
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

    /// The entry that a value shares with those that it is coalesced with.
    #[inline]
    pub fn shared(&self, vreg: VReg) -> &Variable {
        &self.out.variables[self.owner(vreg)]
    }

    /// The shared entry of the value that a register holds.
    #[inline]
    pub fn holder(&self, reg: Reg) -> &Variable {
        self.shared(self.state.holders[reg.index()].vreg())
    }

    #[inline]
    pub fn register(&self, vreg: VReg) -> Reg {
        self.state.register(&self.out.variables[vreg])
    }

    #[inline(always)]
    pub fn occupy(&mut self, place: Place) {
        self.state.hold(&mut self.out.variables[place.vreg()], place);
        self.out.used.insert(place.reg());
    }

    /// Empties a register, storing its value unless the slot is up to date.
    pub fn evict(&mut self, reg: Reg) {
        let place = self.state.holders[reg.index()];
        let variable = &mut self.out.variables[place.vreg()];
        self.state.release_register(variable);
        if !variable.constant && !place.in_slot() {
            let owner = variable.owner;
            self.out.moves.push(Move::new(Location::memory(owner), Location::reg(reg), variable.ty));
            self.out.variables[owner].eviction_weight += self.weight;
            self.out.spill(owner);
        }
    }

    /// Copies a value into a register, and returns the register that it came from, if any.
    #[inline(always)]
    pub fn fetch(&mut self, vreg: VReg, to: Reg) -> Reg {
        let variable = &self.out.variables[vreg];
        let from = self.state.register(variable);
        self.out.moves.push(Move::new(Location::reg(to), variable.location(from), variable.ty));
        from
    }

    /// Moves a value to a register that is free.
    #[inline(always)]
    pub fn relocate(&mut self, vreg: VReg, to: Reg) {
        let from = self.fetch(vreg, to);
        let in_slot = !from.is_some() || self.state.holders[from.index()].in_slot();
        self.state.occupied.remove(from);
        self.occupy(Place::new(vreg, to).also_in_slot_if(in_slot));
    }

    #[inline(always)]
    pub fn note_holders(&mut self, registers: RegSet) -> Span {
        let start = self.out.places.len();
        registers.into_iter().for_each(|reg| self.out.places.push(self.state.holders[reg.index()]));
        Span::new(start, self.out.places.len())
    }
}

/// Blocks.
impl Scan<'_, '_> {
    #[inline(never)]
    fn blocks(&mut self) {
        for (node, data) in self.code.nodes.entries() {
            self.block_end = data.insts.end() as usize;
            self.weight = data.weight;
            self.fixed_results = RegSet::EMPTY;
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
        let last_chance = match (data.terminator, insts) {
            (Terminator::Branch, [.., comparison, branch]) if branch.traits.contains(Traits::READS_FLAGS) => comparison,
            (Terminator::Branch | Terminator::Jump | Terminator::Switch, [.., last]) => last,
            _ => std::ptr::null(),
        };
        for inst in insts {
            if std::ptr::eq(inst, last_chance) && !(self.fixed_results & self.state.occupied).is_empty() {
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
            if self.holder(reg).calls_crossed < WORTH_MOVING * self.weight {
                exposed.remove(reg);
            }
        }
        while let Some(reg) = self.most_deserving(exposed) {
            exposed.remove(reg);
            let variable = self.holder(reg);
            if let Some(to) = self.preserved_for(variable, variable.calls_crossed, self.free(Class::General)) {
                self.relocate(self.state.holders[reg.index()].vreg(), to);
            }
        }
    }
}
