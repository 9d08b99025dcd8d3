//! Register allocation: one forward scan over SSA code.
//!
//! 1. [`liveness`] marks last uses, lists what is live into each block, and weighs each value.
//! 2. [`coalesce`] joins block parameters with their arguments into *variables*, which share a register and a slot.
//! 3. [`scan`] walks the blocks, keeping each live variable in one register or in its slot. It splits a variable
//!    wherever it has to move. A block starts from what its heaviest predecessor left ([`entry`]), so what a rare
//!    block spills is reloaded on its way back and costs the common path nothing.
//! 4. [`resolve`] decides for each spilled variable whether to store it where it is defined or where it is evicted,
//!    whichever weighs less, and adds the moves on edges.
//! 5. [`slots`] lets spilled variables that are never live together share a slot.
//!
//! A position is twice an instruction's index where it reads, and one more where it writes.

mod choice;
mod coalesce;
mod entry;
mod liveness;
mod parallel;
mod resolve;
mod scan;
mod slots;

use super::code::{Code, Node, Origin, Span, VReg};
use super::registers::{Class, GcRegs, Reg, RegSet, RegisterFile};
use crate::ir::{Index, Table, Type, define_index};
use crate::session::Session;

define_index!(Slot, "slot");

impl Slot {
    pub const NONE: Self = Self(u32::MAX);
}

/// One for each virtual register; the entry of a variable is that of its first.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The variable that this virtual register belongs to.
    pub owner: VReg,
    pub slot: Slot,
    pub ty: Type,
    /// Every definition stores it, so that it is in its slot wherever it is live.
    pub stored_at_definition: bool,
    class: Class,
    constant: bool,
    /// Something reads or writes its slot.
    spilled: bool,
    hint: Reg,
    /// Where it is, at the scan's position.
    place: Place,
    /// The result that takes over its register, and whose wishes it therefore shares.
    heir: VReg,
    /// The summed weight of the calls that it is live across.
    crossing: f32,
    use_weight: f32,
    definition_weight: f32,
    /// Of storing it wherever it is evicted.
    eviction_weight: f32,
    /// The first and last position at which it is live.
    start: u32,
    end: u32,
}

/// Where a live variable is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub reg: Reg,
    pub in_slot: bool,
}

impl Place {
    const NOWHERE: Self = Self { reg: Reg::NONE, in_slot: false };
    const SLOT: Self = Self { reg: Reg::NONE, in_slot: true };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// The slot of this variable.
    Slot(VReg),
    Constant(VReg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub ty: Type,
    /// Two registers exchange their contents.
    pub swap: bool,
}

impl Move {
    #[inline]
    pub fn new(to: Location, from: Location, ty: Type) -> Self {
        Self { to, from, ty, swap: false }
    }
}

/// What the allocator found out about one instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// The moves before it end here in [`Allocation::moves`], and start where those of the previous instruction end.
    pub moves_end: u32,
    pub gc_after: GcRegs,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub ty: Type,
    /// Its offset among the stack arguments, if it is there.
    pub incoming: Option<u32>,
}

/// The result, besides the registers written into the operands.
#[derive(Default)]
pub struct Allocation {
    pub variables: Table<VReg, Variable>,
    /// One for each instruction.
    pub steps: Vec<Step>,
    pub moves: Vec<Move>,
    /// For each edge, its stretch of `moves`.
    pub edge_moves: Vec<Span>,
    /// For each block, its stretch of `live` and `entry_places`: its parameters, then what else is live on entry.
    pub live_in: Table<Node, Span>,
    pub live: Vec<VReg>,
    pub entry_places: Vec<Place>,
    pub slots: Table<Slot, SlotData>,
    /// Every register that is written.
    pub used: RegSet,
}

impl Allocation {
    #[inline]
    pub fn variable(&self, vreg: VReg) -> &Variable {
        &self.variables[self.variables[vreg].owner]
    }

    #[inline]
    pub fn moves_start(&self, inst: usize) -> usize {
        self.steps.get(inst.wrapping_sub(1)).map_or(0, |previous| previous.moves_end as usize)
    }

    #[inline]
    pub fn moves_before(&self, inst: usize) -> &[Move] {
        &self.moves[self.moves_start(inst)..self.steps[inst].moves_end as usize]
    }

    /// The variables that are live on entry to a block, and where they are. An unused parameter is nowhere.
    #[inline]
    pub fn entry(&self, node: Node) -> impl Iterator<Item = (&Variable, Place)> {
        let range = self.live_in[node].range();
        self.live[range.clone()]
            .iter()
            .map(|&owner| &self.variables[owner])
            .zip(self.entry_places[range].iter().copied())
    }
}

impl Variable {
    #[inline]
    fn new(vreg: VReg, ty: Type, origin: Origin) -> Self {
        Self {
            owner: vreg,
            slot: Slot::NONE,
            ty,
            stored_at_definition: false,
            class: Class::of(ty),
            constant: matches!(origin, Origin::Constant(_)),
            spilled: false,
            hint: Reg::NONE,
            place: Place::NOWHERE,
            heir: vreg,
            crossing: 0.0,
            use_weight: 0.0,
            definition_weight: 0.0,
            eviction_weight: 0.0,
            start: 0,
            end: 0,
        }
    }

    /// The weight of the reloads that a callee-saved register would spare it.
    #[inline]
    fn gain(&self) -> f32 {
        self.use_weight.min(self.crossing)
    }

    /// Where to read it, if it is at `place`.
    #[inline]
    fn location(&self, place: Place) -> Location {
        match place.reg {
            Reg::NONE if self.constant => Location::Constant(self.owner),
            Reg::NONE => Location::Slot(self.owner),
            reg => Location::Reg(reg),
        }
    }
}

pub fn run(code: &mut Code, registers: &RegisterFile, session: &mut Session) -> Allocation {
    let new = |(index, data): (usize, &super::code::VRegData)| Variable::new(VReg::new(index), data.ty, data.origin);
    let variables = code.vregs.iter().enumerate().map(new).collect::<Vec<_>>().into();
    let mut allocation = Allocation { variables, ..Allocation::default() };
    let liveness = liveness::analyse(code, &mut allocation);
    if session.optimize && !code.lists.is_empty() {
        coalesce::run(code, &liveness, &mut allocation);
    }
    let exits = scan::run(code, registers, &mut allocation, session);
    let spills = allocation.variables.iter().any(|variable| variable.spilled);
    if spills {
        resolve::choose_stores(code, &exits, &mut allocation, session);
    }
    resolve::move_on_edges(code, &exits, &mut allocation);
    if spills {
        slots::assign(code, &mut allocation);
    }
    allocation
}
