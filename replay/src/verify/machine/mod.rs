//! What `verify` must know of a processor. The calling conventions are written out here rather than borrowed from
//! jit-core, so that a mistake there cannot hide itself.

mod arm64;
mod x64;

use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind};

use super::sandbox::Memory;
use super::shapes::Layout;
use crate::target::Target;

/// The low 16 bytes of as many vector registers as a calling convention mentions.
pub const VECTOR_REGISTERS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// By hardware number.
    pub general: [u64; 31],
    pub vectors: [u128; VECTOR_REGISTERS],
    pub sp: Address,
    pub pc: Address,
}

/// The part of a value that one register carries.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: usize,
    pub size: usize,
    pub is_vector: bool,
}

/// Registers by their role in the managed calling convention.
pub struct Convention {
    pub arguments: &'static [usize],
    pub results: [usize; 2],
    pub preserved: &'static [usize],
    /// The vector registers whose low eight bytes a callee preserves.
    pub preserved_vectors: std::ops::Range<usize>,
    /// A register of its own for the return buffer, which otherwise is an argument after `this`.
    pub return_buffer: Option<usize>,
    /// Where a call leaves the return address, if not on the stack.
    pub link: Option<usize>,
    /// Whether a struct too large for registers goes as the address of a copy, rather than on the stack.
    pub copies_large_structs: bool,
    /// Whether later arguments may still use the registers that were too few for a struct.
    pub fills_gaps: bool,
    /// The destination and the value of the write barrier, then the destination and the source of the copying one.
    pub barrier: [usize; 4],
}

#[derive(Clone, Copy)]
pub enum SystemCall {
    Read,
    Write,
    Close,
    Map,
    SignalAction,
    SignalStack,
    SignalReturn,
    ProcessControl,
}

/// How an instruction uses the outside address that a relocation gives it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Call,
    CallThroughCell,
    TakeAddress,
    Other,
}

/// A relocation, and where it is to point.
pub struct Fixup {
    pub kind: RelocKind,
    /// Where the field is in its section, and where it will be in the sandbox.
    pub offset: usize,
    pub address: Address,
    pub target: Address,
    /// Whether an instruction that would take the target's address must load from it instead.
    pub as_load: bool,
}

pub trait Machine: Sync {
    fn convention(&self) -> &'static Convention;
    /// How a struct travels in registers. Empty if it never does.
    fn pieces(&self, layout: &Layout) -> Vec<Piece>;

    fn elf_machine(&self) -> u16;
    /// The command that runs a program for this machine, if the host cannot.
    fn emulator(&self) -> &'static [&'static str];
    fn emit_system_call(&self, code: &mut Vec<u8>, call: SystemCall, arguments: &[u64]);
    /// The start of a signal handler: stores the addresses of its `siginfo_t` and `ucontext_t` at `mailbox`, and
    /// leaves the stack as `rt_sigreturn` needs it.
    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address);
    /// Code for the address `at` that jumps to the address in `cell`.
    fn jump_through(&self, at: Address, cell: Address) -> Vec<u8>;

    fn read_context(&self, memory: &Memory, context: Address) -> Option<Registers>;
    fn write_context(&self, memory: &mut Memory, context: Address, registers: &Registers) -> Option<()>;

    fn use_of(&self, code: &[u8], relocation: &Relocation) -> Use;
    fn relocate(&self, section: &mut [u8], fixup: Fixup) -> Option<()>;
    /// Whether the division that trapped had a zero divisor, as opposed to a quotient that overflows.
    fn divided_by_zero(&self, memory: &Memory, registers: &Registers) -> Option<bool>;
}

pub fn machine(target: Target) -> &'static dyn Machine {
    match target {
        Target::X64 | Target::X64Avx512 | Target::X64Apx => &x64::X64,
        Target::Arm64 | Target::Arm64Sve => &arm64::Arm64,
    }
}
