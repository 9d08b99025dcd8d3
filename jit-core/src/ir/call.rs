//! Calls, with the calling convention already applied.

use jit_ee::{Helper, MethodHandle};

use super::{LayoutId, Local};

/// Where an argument or result travels. Each target maps these to its own registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// The n-th general argument or result register.
    Integer(u8),
    /// The n-th floating-point argument or result register.
    Float(u8),
    /// Bytes from the start of the stack arguments.
    Stack(u32),
    /// The return buffer's own register, on targets that have one.
    ReturnBuffer,
    /// The hidden argument of an IL stub.
    StubContext,
    /// The code address that the unmanaged `calli` routine takes.
    PInvokeTarget,
    /// The signature cookie that the unmanaged `calli` routine takes.
    PInvokeCookie,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The operand is the argument.
    Value,
    /// The operand is the address of a struct, never null, that the call copies to the stack. Exposes nothing.
    StackStruct(LayoutId),
    /// The operand is the address of a copy that the callee may overwrite. Exposes nothing.
    StructCopy(LayoutId),
    /// The operand is the address, outside the heap, where the callee writes its result. Exposes nothing.
    ReturnBuffer(LayoutId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    pub location: Location,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Method(MethodHandle),
    Helper(Helper),
    /// The operand after the arguments is the code address.
    Indirect,
    /// The operand after the arguments is a dispatch cell: its address goes in the cell register, and the call goes through it.
    DispatchCell,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallFlags: u16 {
        /// Its block ends right after it, in `Exit::Unreachable`.
        const NO_RETURN = 1;
        /// It changes no memory that the method could have read before.
        const NO_WRITES = 1 << 1;
        /// A second call with the same operands gives the same result and does nothing more.
        const IDEMPOTENT = 1 << 2;
        /// It can go if its result is unused.
        const REMOVABLE = 1 << 3;
        /// It may become a jump if the method returns just its results and no local is exposed.
        const MAY_TAIL = 1 << 4;
        /// It must become a jump. It has no stack arguments, and `Exit::Return` of its results follows.
        const MUST_TAIL = 1 << 5;
        /// It gives a new object, all zero past its header. A second operand is the length of an array.
        const ALLOCATES = 1 << 6;
        /// It returns to the address that [`super::Op::ReturnLabel`] gives. A method has at most one such call.
        const RETURN_LABEL = 1 << 7;
        /// The callee is the method being compiled.
        const RECURSIVE = 1 << 8;
        /// `[destination, source, size]` The callee is the framework's `memmove`.
        const MOVES_BYTES = 1 << 9;
        /// `[destination, size]`
        const CLEARS_BYTES = 1 << 10;
        /// `[first, second, size]` Gives whether they are equal.
        const COMPARES_BYTES = 1 << 11;
        const PURE = Self::NO_WRITES.bits() | Self::IDEMPOTENT.bits() | Self::REMOVABLE.bits();
    }
}

/// The switch to preemptive mode around an unmanaged call.
///
/// The back end emits it as one sequence, with no reference held in a register: store the stack pointer, the frame
/// pointer and the call's return address in the frame record; clear the thread's mode byte; call; set the byte; and
/// call `STOP_FOR_GC`, which keeps the result registers, if the trap word is set. The importer links and unlinks the record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transition {
    /// The frame record.
    pub frame: Local,
    /// A local in memory that holds the thread's address.
    pub thread: Local,
    pub stack_pointer_offset: u32,
    pub frame_pointer_offset: u32,
    pub return_address_offset: u32,
    /// Of the mode byte, in the thread.
    pub mode_offset: u32,
    /// The address of the 32-bit trap word.
    pub trap: u64,
}

/// Inline code that usually makes a call to a runtime routine needless. It is added late, so that until then the call
/// can be merged, hoisted or removed as one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shortcut {
    /// `[context, signature]` The result is the word at the end of a chain of loads from the context, unless that is zero.
    /// With `size_offset`, the last table may be too short, and holds its size there.
    Dictionary { offsets: [u32; 4], count: u8, size_offset: Option<u16> },
    /// The call, whose result is unused, is needless if the lowest bit at this address is set.
    Initialized { flag: u64 },
    /// `[class, object]` The result is the object if that is null or has exactly that class.
    SameClass,
    /// A poll for a collection is needless while the 32-bit word at this address is zero.
    NotSuspending { trap: u64 },
    /// `[index, record]` The result is the word at that index of an array, unless it is zero or beyond the array's end.
    /// The thread's record holds the array's length and the array at these offsets.
    ThreadBlock { count: u32, blocks: u32 },
    /// `[array, index, object]` The object needs no check if it is null or came from that array, or if the array has exactly this class.
    StoreElement { array_class: Option<u64> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: Callee,
    /// One for each operand, but for the operand that names the callee.
    pub arguments: Vec<Argument>,
    /// One for each result.
    pub results: Vec<Location>,
    pub stack_bytes: u32,
    pub flags: CallFlags,
    pub transition: Option<Box<Transition>>,
    pub shortcut: Option<Shortcut>,
    /// If it allocates a small array of a constant length, the layout of that, header included.
    pub array: Option<LayoutId>,
}

impl Call {
    /// A call with no arguments and no results.
    pub fn new(callee: Callee, flags: CallFlags) -> Self {
        let arguments = Vec::new();
        let results = Vec::new();
        Self { callee, arguments, results, stack_bytes: 0, flags, transition: None, shortcut: None, array: None }
    }
}
