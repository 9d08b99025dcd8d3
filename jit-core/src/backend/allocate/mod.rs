//! Register allocation: linear scan (LSRA) over SSA code, with live-range splitting and second-chance binpacking.
//!
//! 1. [`liveness`] marks last uses, finds what is live into and out of each block, and weighs each value.
//! 2. [`coalesce`] joins block parameters with their arguments into *variables*, which share a register and a slot.
//! 3. [`scan`] walks the blocks, keeping each live value in one register or in its slot. [`operands`] splits a variable
//!    wherever it has to move. A block starts from what its heaviest predecessor left ([`entry`], [`loops`]), so what a
//!    rare block spills is reloaded on its way back and costs the common path nothing.
//! 4. [`resolve`] decides for each spilled variable whether to store it where it is defined or where it is evicted,
//!    whichever weighs less, and adds the moves on edges.
//! 5. [`slots`] lets spilled variables that are never live together share a slot.
//!
//! The state between blocks is only what the registers hold: any other live value is in its slot.
//!
//! A position is twice an instruction's index where it reads, and one more where it writes.

mod choice;
mod coalesce;
mod entry;
mod liveness;
mod loops;
mod operands;
mod parallel;
mod resolve;
mod scan;
mod slots;

use super::code::{Code, Node, Origin, Span, VReg, VRegData};
use super::registers::{Class, GcRegs, Reg, RegSet, RegisterFile};
use crate::ir::{Table, Type, define_index};
use crate::session::Session;
use liveness::{Global, Liveness};

define_index!(Slot, "slot");

impl Slot {
    pub const NONE: Self = Self(u32::MAX);
}

/// What the allocator knows of one virtual register: its live interval, spill weights and register hint. Coalesced
/// registers form one variable, whose hint and weights are kept in the entry of its owner.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Variable {
    /// The representative of the coalesced set that this register belongs to.
    pub owner: VReg,
    /// The result of the two-address instruction that overwrites it, or itself. It shares the hint of that result.
    tied_result: VReg,
    home: Node,
    /// The next member of the coalesced set. The list starts at the owner.
    next_member: VReg,
    pub slot: Slot,
    global: Global,
    /// The block in which the backward walk last met it.
    seen_in: Node,
    /// `reg` is valid only while this equals [`scan::State::run`].
    placed_in: Node,
    /// The summed weight of the calls that it is live across. Never above zero for a constant.
    calls_crossed: f32,
    use_weight: f32,
    definition_weight: f32,
    /// The summed weight of the stores that spilling it at each eviction would take.
    eviction_weight: f32,
    /// The live interval: the first and last position at which it is live. For a spilled owner it covers all members.
    start: u32,
    end: u32,
    /// Every definition stores it, so that it is in its slot wherever it is live.
    pub stored_at_definition: bool,
    /// Something reads or writes its slot.
    spilled: bool,
    reg: Reg,
    hint: Reg,
    pub ty: Type,
    pub constant: bool,
    class: Class,
}

type Variables = Table<VReg, Variable>;

/// Where a live value is. With no register, it is in its slot, is a constant, or is an unused parameter.
/// It is one word, since the scan copies and compares so many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u64);

impl Place {
    const IN_SLOT: u64 = 1 << 32;
    const REG_SHIFT: u32 = 56;

    #[inline]
    fn new(vreg: VReg, reg: Reg) -> Self {
        Self(u64::from(reg.code()) << Self::REG_SHIFT | u64::from(vreg.0))
    }

    #[inline]
    fn also_in_slot_if(self, condition: bool) -> Self {
        Self(self.0 | (u64::from(condition) * Self::IN_SLOT))
    }

    #[inline]
    pub fn vreg(self) -> VReg {
        VReg(self.0 as u32)
    }

    #[inline]
    pub fn reg(self) -> Reg {
        Reg::from_code((self.0 >> Self::REG_SHIFT) as u32)
    }

    #[inline]
    pub fn in_slot(self) -> bool {
        self.0 & Self::IN_SLOT != 0
    }

    /// Whether it takes no move to get from here to there.
    #[inline]
    fn provides(self, to: Self) -> bool {
        (to.reg() == self.reg() || !to.reg().is_some()) && self.in_slot() >= to.in_slot()
    }

    /// Where a live value is, given all that the registers hold.
    #[inline]
    fn find(held: &[Self], vreg: VReg) -> Self {
        held.iter()
            .copied()
            .find(|place| place.vreg() == vreg)
            .unwrap_or(Self(Self::new(vreg, Reg::NONE).0 | Self::IN_SLOT))
    }
}

/// A register, or what stands in for one: the slot of a variable, or the value of a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location(u32);

impl Location {
    #[inline]
    pub fn reg(reg: Reg) -> Self {
        Self(reg.code())
    }

    #[inline]
    pub fn memory(owner: VReg) -> Self {
        Self(owner.0 + Reg::LIMIT as u32)
    }

    #[inline]
    pub fn as_reg(self) -> Option<Reg> {
        (self.0 < Reg::LIMIT as u32).then_some(Reg::from_code(self.0))
    }

    /// The variable of a location that is not a register.
    #[inline]
    pub fn owner(self) -> VReg {
        VReg(self.0 - Reg::LIMIT as u32)
    }
}

impl std::fmt::Debug for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.as_reg() {
            Some(reg) => reg.fmt(out),
            None => self.owner().fmt(out),
        }
    }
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

/// The state at the two ends of a block. The spans are in [`Allocation::places`].
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    /// Each parameter in turn, then what else the registers hold. With one way in, some of that may be dead.
    entry: Span,
    /// What the registers hold.
    exit: Span,
    pub gc_on_entry: GcRegs,
    gc_on_exit: GcRegs,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub ty: Type,
    /// Its offset among the stack arguments, if it is there.
    pub incoming: Option<u32>,
}

/// The result of allocation. In addition, each operand has been given its register and each edge its moves.
pub struct Allocation {
    pub variables: Variables,
    /// One for each instruction.
    pub steps: Vec<Step>,
    pub moves: Vec<Move>,
    pub boundaries: Table<Node, Boundary>,
    pub slots: Table<Slot, SlotData>,
    /// Every register that is written.
    pub used: RegSet,
    places: Vec<Place>,
    liveness: Liveness,
    /// The owners that need a slot.
    spilled: Vec<VReg>,
}

impl Allocation {
    #[inline]
    pub fn moves_start(&self, inst: usize) -> usize {
        self.steps.get(inst.wrapping_sub(1)).map_or(0, |previous| previous.moves_end as usize)
    }

    /// See [`Boundary::entry`].
    #[inline]
    pub fn entry(&self, node: Node) -> &[Place] {
        &self.places[self.boundaries[node].entry.range()]
    }

    /// Notes that something reads or writes the slot of this owner.
    #[inline]
    fn spill(&mut self, owner: VReg) {
        const USUALLY_SPILLED: usize = 16;
        if !std::mem::replace(&mut self.variables[owner].spilled, true) {
            self.spilled.reserve(USUALLY_SPILLED);
            self.spilled.push(owner);
        }
    }
}

impl Variable {
    #[inline]
    fn new(vreg: VReg, data: &VRegData) -> Self {
        Self {
            owner: vreg,
            slot: Slot::NONE,
            ty: data.ty,
            stored_at_definition: false,
            constant: matches!(data.origin, Origin::Constant(_)),
            class: Class::of(data.ty),
            spilled: false,
            hint: Reg::NONE,
            reg: Reg::NONE,
            placed_in: Node::NONE,
            next_member: VReg::NONE,
            tied_result: vreg,
            home: data.home,
            global: Global::NONE,
            seen_in: Node::NONE,
            calls_crossed: 0.0,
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
        if self.calls_crossed < self.use_weight { self.calls_crossed } else { self.use_weight }
    }

    /// Where to read it, if it is in `reg` or in none.
    #[inline]
    fn location(&self, reg: Reg) -> Location {
        if reg.is_some() { Location::reg(reg) } else { Location::memory(self.owner) }
    }
}

/// The members of the coalesced set that this owner represents.
#[inline]
fn members(variables: &Variables, owner: VReg) -> impl Iterator<Item = (VReg, &Variable)> {
    let mut next = owner;
    std::iter::from_fn(move || {
        variables.get(next).map(|member| (std::mem::replace(&mut next, member.next_member), member))
    })
}

#[inline]
pub fn run(code: &mut Code, registers: &RegisterFile, session: &mut Session) -> Allocation {
    let variables: Vec<_> = code.vregs.entries().map(|(vreg, data)| Variable::new(vreg, data)).collect();
    let mut variables = variables.into();
    let liveness = liveness::analyse(code, &mut variables);
    if session.optimize && !code.lists.is_empty() {
        coalesce::run(code, &liveness, &mut variables);
    }
    let mut allocation = Allocation {
        variables,
        steps: Vec::with_capacity(code.insts.len()),
        moves: Vec::with_capacity(2 * code.insts.len() + 8),
        boundaries: Table::with_capacity(code.nodes.len()),
        slots: Table::default(),
        used: RegSet::EMPTY,
        places: Vec::with_capacity(12 * code.edges.len()),
        liveness,
        spilled: Vec::new(),
    };
    allocation = scan::run(code, registers, allocation, session);
    if !code.edges.is_empty() || !allocation.spilled.is_empty() {
        resolve::run(code, &mut allocation, session);
    }
    if !allocation.spilled.is_empty() {
        slots::assign(code, &mut allocation);
    }
    allocation
}
