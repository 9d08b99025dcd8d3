//! What an architecture supplies to the target-neutral stages.

use smallvec::SmallVec;

use super::code::{Address, Constant, Label, Operand, VReg};
use super::emit::{Assembler, GcFormat};
use super::frame::{Frame, FrameRequest, FrameShape};
use super::output::Output;
use super::registers::{Reg, RegisterFile};
use super::runtime::EntryPoint;
use super::select::Selector;
use crate::error::Result;
use crate::ir::{Inst, Location, Transition, Type, Value};
use crate::isa::Target;

/// Where a move reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Reg(Reg),
    /// Bytes above the stack pointer as the prolog leaves it.
    Frame(i32),
    Constant(Constant),
}

#[derive(Clone, Copy, Debug)]
pub enum CallTarget {
    Entry(EntryPoint),
    /// The code address. The load that gives it may be folded only if `may_fold`.
    Computed {
        address: Value,
        may_fold: bool,
    },
    /// The address of an interface dispatch cell.
    Cell(Value),
}

/// A call whose stack arguments are in place.
pub struct CallSite<'c> {
    pub target: CallTarget,
    pub transition: Option<&'c Transition>,
    /// It is a jump that ends the block.
    pub tail: bool,
}

/// The registers of the write barriers, and of [`Isa::copy_words`].
pub struct BarrierRegisters {
    pub destination: Reg,
    pub value: Reg,
    /// Of the barrier that copies.
    pub source: Reg,
}

pub type UnwindInfo = SmallVec<[u8; 32]>;

pub trait Isa: Sized {
    /// What a machine instruction does.
    type Op: std::fmt::Debug;

    const BARRIER: BarrierRegisters;
    const GC_FORMAT: GcFormat;
    /// What the target keeps between the outgoing arguments and the locals, with the frame pointer at its start.
    const LINK_BYTES: u32 = 0;
    /// Whether a volatile load needs more than a plain one. If so, [`Self::select`] is given it.
    const WEAKLY_ORDERED: bool = false;
    /// If small loops are to be aligned, the kind of a reference that needs no bytes, and fills any with no-ops.
    const PADDING: Option<u32> = None;

    // Registers.

    /// With `few`, as few as any instruction can be allocated with.
    fn registers(target: Target, frame_pointer: bool, few: bool) -> RegisterFile;
    fn argument_register(location: Location) -> Reg;
    fn result_register(location: Location) -> Reg;
    /// Whether an unoptimised or optimised method with this many accesses to locals is better off with a frame pointer.
    fn wants_frame_pointer(optimize: bool, local_accesses: u32) -> bool;
    /// The widest type that block operations move at once.
    fn widest_move(target: Target) -> Type;

    // Selection. Blocks and instructions are visited last to first, but each one's sequence is written in order.

    /// Any instruction but parameters, calls, plain loads, block operations and stores of references to the heap.
    fn select(selector: &mut Selector<Self>, value: Value, inst: &Inst) -> Result<()>;
    /// Ends a block. The last instruction is what [`Self::branch`] will be given.
    fn select_branch(selector: &mut Selector<Self>, condition: Value);
    /// Ends a block. The last instruction is what [`Self::switch`] will be given.
    fn select_switch(selector: &mut Selector<Self>, index: Value, cases: u32);
    /// Adds the operands that name a call's target, and its [`Selector::operation`]. The arguments come after.
    fn select_call(selector: &mut Selector<Self>, call: &CallSite) -> Result<()>;
    /// The best addressing mode for `pointer + offset`. The methods that take one accept it with any small offset added.
    fn address(selector: &mut Selector<Self>, pointer: Value, offset: i32) -> Address;
    fn load(selector: &mut Selector<Self>, ty: Type, to: VReg, address: Address);
    /// With no barrier.
    fn store(selector: &mut Selector<Self>, ty: Type, from: VReg, address: Address);
    fn load_address(selector: &mut Selector<Self>, to: VReg, address: Address);
    /// Reads a byte, to fault if the address is in the null page.
    fn probe(selector: &mut Selector<Self>, address: Address);
    /// Copies, or with no source clears, `count` aligned words, each at once, with no call.
    fn copy_words(selector: &mut Selector<Self>, destination: VReg, source: Option<VReg>, count: u32);
    /// The call to a write barrier, which is no safepoint.
    fn barrier_call(entry: EntryPoint) -> Self::Op;

    // The frame.

    fn shape_frame(request: &FrameRequest) -> FrameShape;
    /// Saves registers, makes the frame, zeroes what the frame says, and stores the generic context.
    fn prolog(assembler: &mut Assembler) -> Result<UnwindInfo>;
    fn funclet_prolog(assembler: &mut Assembler) -> UnwindInfo;
    /// Undoes the prolog. It returns, unless a tail call follows.
    fn epilog(assembler: &mut Assembler, tail: bool);
    /// Returns from a funclet; from a catch, with the address at which to resume.
    fn funclet_epilog(assembler: &mut Assembler, resume: Option<Label>);
    /// Completes unwind info that depends on final offsets. `epilogs` are those of [`Assembler::epilogs`].
    fn finish_unwind_info(_output: &mut Output, _frame: &Frame, _epilogs: &[u32]) {}

    // Encoding.

    /// A call must be followed at once by [`Assembler::returned`], unless it is a barrier.
    fn encode(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand]);
    /// Any source to a register or the frame, using no allocatable register.
    fn copy(assembler: &mut Assembler, ty: Type, to: Spot, from: Spot, keep_flags: bool);
    fn swap(assembler: &mut Assembler, ty: Type, a: Reg, b: Reg);
    fn jump(assembler: &mut Assembler, label: Label);
    /// Goes to the label if the instruction's condition is `when`.
    fn branch(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand], when: bool, label: Label);
    /// The last label is the default.
    fn switch(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand], labels: &[Label]);
    /// Calls a routine that throws.
    fn throw(assembler: &mut Assembler, entry: EntryPoint);
    fn trap(assembler: &mut Assembler);
    fn nop(assembler: &mut Assembler);
    /// The size of a reference to a label that lies `distance` bytes after the reference's start. It never shrinks as
    /// the distance grows. `kind` is the target's own.
    fn reference_size(kind: u32, distance: i32) -> u8;
    fn write_reference(kind: u32, distance: i32, bytes: &mut [u8]);
}
