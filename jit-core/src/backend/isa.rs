//! What an architecture supplies to the target-neutral stages.

use smallvec::SmallVec;

use super::code::{Address, Constant, Label, Operand, ReturnLabel, Terminator, VReg};
use super::emit::{Assembler, GcFormat};
use super::frame::{Frame, FrameLayout, FrameRequest};
use super::output::Output;
use super::registers::{Reg, RegisterFile};
use super::runtime::EntryPoint;
use super::select::Selector;
use crate::error::Result;
use crate::ir::{Inst, Location, Transition, Type, Value};
use crate::isa::Target;

/// Where a move reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Reg(Reg),
    /// Bytes above the stack pointer as the prolog leaves it.
    Frame(i32),
    Constant(Constant),
}

/// Whether an instruction may take over the work of its operands, such as a load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    Allowed,
    Forbidden,
}

/// Whether a later instruction reads the condition flags as they are. If so, a move must not change them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuFlags {
    Live,
    Dead,
}

/// Which outcome of its condition makes a branch jump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense {
    IfTrue,
    IfFalse,
}

impl Sense {
    #[must_use]
    pub fn opposite(self) -> Self {
        if self == Self::IfTrue { Self::IfFalse } else { Self::IfTrue }
    }
}

/// What decides the registers that a method may use.
#[derive(Clone, Copy)]
pub struct RegisterRequest {
    pub target: Target,
    pub frame_pointer: bool,
    /// For stress testing: offer as few registers as every instruction can still be allocated with.
    pub few: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum CallTarget {
    Entry(EntryPoint),
    /// The code address, and whether the call may do the load that gives it.
    Computed {
        address: Value,
        folding: Folding,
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
    /// The address that the copying barrier (`ASSIGN_BYREF`) reads from.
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
    /// If small loops are to be aligned, the kind of fixup that needs no bytes and fills any that it gets with no-ops.
    const PADDING: Option<u32> = None;

    // Registers.

    fn registers(request: RegisterRequest) -> RegisterFile;
    fn argument_register(location: Location) -> Reg;
    fn result_register(location: Location) -> Reg;
    /// Whether a method with this many accesses to locals is better off with a frame pointer.
    fn wants_frame_pointer(selector: &Selector<Self>, local_accesses: u32) -> bool;
    /// The widest type that an operation on a block of `size` bytes moves at once.
    fn widest_move(target: Target, size: u32) -> Type;

    // Selection. Blocks and instructions are visited last to first, but each one's sequence is written in order.

    /// Selects any instruction but parameters, calls, plain loads, block operations and stores of references to the
    /// heap.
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
    /// Stores without a write barrier.
    fn store(selector: &mut Selector<Self>, ty: Type, from: VReg, address: Address);
    fn load_address(selector: &mut Selector<Self>, to: VReg, address: Address);
    /// Reads a byte, to fault if the address is in the null page.
    fn probe(selector: &mut Selector<Self>, address: Address);
    /// Copies, or with no source clears, `count` aligned words, each at once, with no call.
    fn copy_words(selector: &mut Selector<Self>, destination: VReg, source: Option<VReg>, count: u32);
    /// Keeps all earlier accesses before all later ones. It is asked for only if the target is [`Self::WEAKLY_ORDERED`].
    fn fence(_selector: &mut Selector<Self>) {}
    /// The call to a write barrier, which is no safepoint.
    fn barrier_call(entry: EntryPoint) -> Self::Op;
    fn return_label(step: ReturnLabel) -> Self::Op;

    // The frame.

    fn lay_out_frame(request: &FrameRequest) -> FrameLayout;
    /// Saves registers, makes the frame, zeroes what the frame says, and stores the generic context.
    fn prolog(assembler: &mut Assembler) -> Result<UnwindInfo>;
    fn funclet_prolog(assembler: &mut Assembler) -> UnwindInfo;
    /// Undoes the prolog, and returns unless the block ends in a tail call.
    fn epilog(assembler: &mut Assembler, terminator: Terminator);
    /// Returns from a funclet; from a catch, with the address at which to resume.
    fn funclet_epilog(assembler: &mut Assembler, resume: Option<Label>);
    /// Completes unwind info that depends on final offsets. `epilogs` are those of [`Assembler::epilogs`].
    fn finish_unwind_info(_output: &mut Output, _frame: &Frame, _epilogs: &[u32]) {}

    // Encoding.

    /// A call must be followed at once by [`Assembler::returned`], unless it is a barrier.
    fn encode(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand]);
    /// Moves from any source to a register or the frame, using no allocatable register.
    fn copy(assembler: &mut Assembler, ty: Type, to: Storage, from: Storage, flags: CpuFlags);
    fn swap(assembler: &mut Assembler, ty: Type, a: Reg, b: Reg);
    fn jump(assembler: &mut Assembler, label: Label);
    /// Jumps to the label if the instruction's condition comes out as `sense` says.
    fn branch(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand], sense: Sense, label: Label);
    /// Jumps to the label that the index picks. The last label is the default.
    fn switch(assembler: &mut Assembler, op: &Self::Op, operands: &[Operand], labels: &[Label]);
    /// Calls a helper that throws.
    fn throw(assembler: &mut Assembler, entry: EntryPoint);
    fn trap(assembler: &mut Assembler);
    fn nop(assembler: &mut Assembler);
    /// The size of a fixup: an instruction that refers to a label `distance` bytes after its own start. The size never
    /// shrinks as the distance grows. Each target numbers its own kinds.
    fn fixup_size(kind: u32, distance: i32) -> u8;
    fn write_fixup(kind: u32, distance: i32, bytes: &mut [u8]);
}
