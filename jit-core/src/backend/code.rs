//! Machine instructions over virtual registers, in SSA form.
//!
//! What an instruction does is the target's business, and is kept in a list of its own. Here is only what the
//! target-neutral stages need: operands with their constraints, and the flow of control.

use std::ops::Range;

use super::registers::{Clobbers, Reg};
use super::runtime::EntryPoint;
use crate::ir::{Block, Index, Local, Position, Region, Table, Transition, Type, define_index};

define_index!(VReg, "%");
define_index!(
    /// A basic block of machine code: a node of its CFG. Each is numbered after one of its predecessors, and so after
    /// its dominators.
    Node, "n"
);
define_index!(Label, "L");

impl VReg {
    pub const NONE: Self = Self(u32::MAX);
}

impl Node {
    pub const NONE: Self = Self(u32::MAX);

    /// The first labels are those of the blocks.
    pub fn label(self) -> Label {
        Label(self.0)
    }
}

/// A value that is rematerialised wherever it is needed, and never spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    /// The bits of a scalar, or those that a vector repeats. An `I32` is sign-extended.
    Bits(u64),
    /// An address that a relocation reaches.
    Near(u64),
    /// An index into [`Code::vectors`].
    Vector(u32),
    Local(Local, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An instruction or a block defines it.
    Defined,
    /// It has no definition, and all its uses are in one block.
    Constant(Constant),
    /// A parameter at this offset among the stack arguments, which serves as its spill slot.
    Incoming(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    pub ty: Type,
    /// The block that defines it, or that uses it if it is a constant.
    pub home: Node,
    pub origin: Origin,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Constraints: u16 {
        const DEF = 1;
        /// The operand must be in the register that it names.
        const FIXED = 1 << 1;
        /// A use that may be read from its spill slot, or the definition of an incoming stack parameter.
        const SLOT_OK = 1 << 2;
        /// A first use whose register becomes that of the first result.
        const TIED = 1 << 3;
        /// A tied use that may change places with the second.
        const COMMUTES = 1 << 4;
        /// A result that is written before all uses are read.
        const EARLY_CLOBBER = 1 << 5;
        /// The operand must be in one of [`super::registers::RegisterFile::low`].
        const LOW = 1 << 6;
        /// Nothing reads the value afterwards. Set by the allocator.
        const LAST_USE = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: VReg,
    pub constraints: Constraints,
    /// Before allocation, the fixed register, or for a use of a constrained instruction a hint.
    /// After it, where it is; `NONE` if in its spill slot.
    pub reg: Reg,
    /// The target's note of which part of the instruction it fills.
    pub field: u8,
}

impl Operand {
    #[inline]
    pub const fn read(vreg: VReg) -> Self {
        Self { vreg, constraints: Constraints::empty(), reg: Reg::NONE, field: 0 }
    }

    #[inline]
    pub const fn write(vreg: VReg) -> Self {
        Self::read(vreg).with(Constraints::DEF)
    }

    #[inline]
    #[must_use]
    pub const fn with(self, constraints: Constraints) -> Self {
        Self { constraints: self.constraints.union(constraints), ..self }
    }

    #[inline]
    #[must_use]
    pub const fn fixed(self, reg: Reg) -> Self {
        Self { reg, ..self.with(Constraints::FIXED) }
    }

    #[inline]
    #[must_use]
    pub const fn field(self, field: u8) -> Self {
        Self { field, ..self }
    }

    #[inline]
    pub const fn has(self, constraints: Constraints) -> bool {
        self.constraints.intersects(constraints)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// It has fixed operands or clobbers. Set by the selector.
const CONSTRAINED = 1;
        /// The moves before it must keep the condition flags.
        const READS_FLAGS = 1 << 1;
        /// It is several hardware instructions.
        const COMPOUND = 1 << 2;
        /// It leaves a reference where the collector cannot see it: the thread must not stop before the next
        /// instruction without this trait is done. A fault in between would go unreported too.
        const NO_GC = 1 << 3;
        /// The collector may run during it while no register is saved, so none may hold a reference.
        const UNMANAGED = 1 << 4;
        /// The allocator treats it as a call, across which values prefer callee-saved registers. Set by the selector.
        const CALLS = 1 << 5;
        /// Some use is not fixed. Set by the selector.
        const FLEXIBLE = 1 << 6;
        /// It divides, or belongs to an access that may be the first through a null reference. Set by the selector.
        const MAY_FAULT = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MachineInst {
    /// An index into the target's operations, or [`Self::MARKER`].
    pub op: u32,
    /// Its uses, then its results, start here in [`Code::operands`].
    pub first: u32,
    pub uses: u16,
    pub count: u16,
    pub traits: Traits,
    pub clobbers: Clobbers,
    pub source: Position,
}

impl MachineInst {
    /// A pseudo-instruction, which has operands but no code. With a tied operand it is a copy.
    pub const MARKER: u32 = u32::MAX;

    #[inline]
    pub fn is_call(&self) -> bool {
        self.traits.contains(Traits::CALLS)
    }

    #[inline]
    pub fn operands(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.count)
    }
}

/// A range of indices into one of the shared lists.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn end(self) -> u32 {
        self.start + self.len
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// The kind of a block's last instruction. Those that need no operation of the target are markers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    /// A marker, for which a trap is written.
    Unreachable,
    /// A marker, for which a jump is written unless the target comes next.
    Jump,
    /// A conditional branch along the first edge.
    Branch,
    /// An indexed jump.
    Switch,
    /// A marker that puts the results of the method or funclet in place.
    Return,
    /// A jump that follows an epilog.
    TailCall,
    /// A marker. The catch resumes at this block.
    CatchReturn(Node),
}

/// The fields that start out as zero are together at the end, so that one wide store clears them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct NodeData {
    pub block: Block,
    pub region: Region,
    /// Never zero: even code that never runs has a size.
    pub weight: f32,
    /// The block parameters, in [`Code::lists`].
    pub params: Span,
    /// The edges to the successors, in [`Code::edges`].
    pub edges: Span,
    /// How many arguments its edges have in all.
    pub passed: u32,
    /// The first of the edges that lead here, and their number.
    pub first_incoming: u32,
    pub predecessors: u32,
    /// The instructions, of which there is at least the terminator.
    pub insts: Span,
    /// How many of its instructions are calls, write barriers included.
    pub calls: u32,
    pub terminator: Terminator,
    /// It has a call that serves as a GC poll: the call returns, and a thread is sure to be stoppable in it.
    pub polls: bool,
}

impl NodeData {
    /// The arguments of all its edges, which follow its parameters in [`Code::lists`].
    #[inline]
    pub fn args(&self) -> Span {
        Span { start: self.params.end(), len: self.passed }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct EdgeData {
    pub from: Node,
    pub to: Node,
    /// The next edge with the same target, or [`Self::NONE`].
    pub next_incoming: u32,
    /// An upper bound on how often it is taken: by the profile, or else the weight of the lighter of its two blocks.
    pub weight: f32,
    /// The arguments for the target's parameters, in [`Code::lists`].
    pub args: Span,
    /// The moves that edge resolution put on it, in the allocator's list.
    pub moves: Span,
}

impl EdgeData {
    pub const NONE: u32 = u32::MAX;
}

/// The call that a failed check jumps to. In optimised code, the checks of one kind in one region share it.
#[derive(Clone, Copy, Debug)]
pub struct ThrowSite {
    pub region: Region,
    pub entry: EntryPoint,
    /// Unknown if its checks come from different IL instructions.
    pub source: Position,
}

/// A call that leaves managed code.
#[derive(Clone, Copy, Debug)]
pub struct Unmanaged {
    /// The callee, or `None` if its address is in a register.
    pub entry: Option<EntryPoint>,
    pub transition: Transition,
    pub stop_for_gc: EntryPoint,
}

/// What an instruction does with the label of [`crate::ir::Op::ReturnLabel`].
#[derive(Clone, Copy, Debug)]
pub enum ReturnLabel {
    /// `-> address`
    Load,
    /// It has no code.
    BindAfterNextCall,
}

/// A `localloc`.
#[derive(Clone, Copy, Debug)]
pub struct StackAlloc {
    pub zeroed: bool,
}

/// What the instructions require of the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    pub frame_pointer: bool,
    /// The stack pointer moves in the body.
    pub dynamic: bool,
    pub calls: bool,
    pub tail_calls: bool,
    /// The runtime unwinds from a frame record, which holds no callee-saved register.
    pub unmanaged_calls: bool,
    /// It computes with vectors of more than 128 bits.
    pub wide_vectors: bool,
    /// It may be replaced on the stack, and the replacement needs room for every callee-saved register.
    pub patchpoints: bool,
    pub outgoing_bytes: u32,
    /// In a replacement, how far below the frame pointer the stack pointer is on entry. Otherwise zero.
    pub inherited_bytes: u32,
}

#[derive(Default)]
pub struct Code {
    /// Whether the weights were measured.
    pub is_profiled: bool,
    pub vregs: Table<VReg, VRegData>,
    pub insts: Vec<MachineInst>,
    pub operands: Vec<Operand>,
    pub nodes: Table<Node, NodeData>,
    /// The node of each IR block. For an unreachable block it is out of range.
    pub node_of: Table<Block, Node>,
    pub edges: Vec<EdgeData>,
    pub lists: Vec<VReg>,
    pub vectors: Vec<[u8; 64]>,
    /// The unmanaged calls of a target that keeps them out of its operations, so that those stay small and `Copy`.
    pub unmanaged: Vec<Unmanaged>,
    /// The shared throw blocks, whose labels follow those of the other blocks.
    pub throws: Vec<ThrowSite>,
    /// Whether any instruction names each local. Empty if none does.
    pub used_locals: Table<Local, bool>,
    /// The references in locals that are stored before the thread can first be stopped, and so need no zeroing.
    pub initialized: Vec<(Local, i32)>,
    pub needs: FrameNeeds,
}

impl Code {
    #[inline]
    pub fn constant(&self, vreg: VReg) -> Option<Constant> {
        match self.vregs[vreg].origin {
            Origin::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    #[inline]
    pub fn list(&self, span: Span) -> &[VReg] {
        &self.lists[span.range()]
    }

    #[inline]
    pub fn edges_into(&self, node: &NodeData) -> impl Iterator<Item = &EdgeData> {
        let mut next = node.first_incoming;
        std::iter::from_fn(move || self.edges.get(next as usize).inspect(|edge| next = edge.next_incoming))
    }

    pub fn throw_label(&self, index: usize) -> Label {
        Label::new(self.nodes.len() + index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Reg(VReg),
    Local(Local),
    /// The start of the stack arguments of the next call.
    Outgoing,
    /// The address that this [`Constant::Near`] is.
    Near(VReg),
    /// Read-only data that holds this constant.
    Literal(VReg),
}

/// `base + index * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub index: VReg,
    pub scale: u8,
    pub offset: i32,
}

impl Address {
    #[inline]
    pub fn new(base: Base, offset: i32) -> Self {
        Self { base, index: VReg::NONE, scale: 1, offset }
    }

    #[inline]
    #[must_use]
    pub fn at(self, offset: u32) -> Self {
        Self { offset: self.offset.wrapping_add_unsigned(offset), ..self }
    }

    /// The register that is the whole address, if there is one.
    pub fn plain(self) -> Option<VReg> {
        match self.base {
            Base::Reg(base) if self.index == VReg::NONE && self.offset == 0 => Some(base),
            _ => None,
        }
    }
}
