//! What `verify` must know of a processor. The calling conventions are written out here rather than borrowed from
//! jit-core, so that a mistake there cannot hide itself.

mod arm64;
mod x64;

use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind};

use super::gc::GcFormat;
use super::recording::shapes::Layout;
use super::sandbox::Memory;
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

impl Registers {
    /// Reads the registers that a signal saved in the `ucontext_t` at `context`.
    pub fn load(machine: &dyn Machine, memory: &Memory, context: Address) -> Option<Self> {
        let saved = &machine.platform().saved;
        let mut registers = Self { vectors: machine.read_vectors(memory, context)?, ..Self::default() };
        let (words, _) = memory.read(context + saved.general, 8 * saved.order.len())?.as_chunks();
        for (&register, word) in saved.order.iter().zip(words) {
            registers.general[register] = u64::from_le_bytes(*word);
        }
        registers.sp = memory.word(context + saved.sp)?;
        registers.pc = memory.word(context + saved.pc)?;
        Some(registers)
    }

    /// Makes these the registers that the return from the signal restores.
    pub fn save(&self, machine: &dyn Machine, memory: &mut Memory, context: Address) -> Option<()> {
        let saved = &machine.platform().saved;
        let (words, _) = memory.writable(context + saved.general, 8 * saved.order.len())?.as_chunks_mut();
        for (&register, word) in saved.order.iter().zip(words) {
            *word = self.general[register].to_le_bytes();
        }
        memory.set_word(context + saved.sp, self.sp)?;
        memory.set_word(context + saved.pc, self.pc)?;
        machine.write_vectors(memory, context, self.vectors.map(u128::to_le_bytes).as_flattened())
    }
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
    /// The destination and the value of the write barrier.
    pub barrier: [usize; 2],
    /// The destination and the source of the barrier that copies a reference and advances both.
    pub copying_barrier: [usize; 2],
}

/// What it takes to run a Linux program on a processor.
pub struct Platform {
    pub elf_machine: u16,
    /// The command that runs the program, or nothing if the host does.
    pub emulator: &'static [&'static str],
    /// The number of each [`SystemCall`], in order.
    system_calls: [u64; 8],
    /// The register for a system call's number, and then those for its arguments.
    system_call_registers: [usize; 7],
    system_call_instruction: &'static [u8],
    /// An instruction that raises `SIGILL`.
    pub illegal_instruction: &'static [u8],
    saved: SavedRegisters,
}

/// Where `ucontext_t` has the registers.
struct SavedRegisters {
    general: u64,
    order: &'static [usize],
    sp: u64,
    pc: u64,
}

/// An instruction that accesses memory.
pub struct Access {
    pub length: usize,
    pub base: Base,
    pub effect: Effect,
}

impl Access {
    /// Whether nothing is to be put back or written back, after the instruction has run on a copy of its memory.
    pub fn needs_no_repair(&self) -> bool {
        matches!((self.base, self.effect), (Base::Code(_), Effect::Read))
    }
}

/// What an instruction's address is relative to.
#[derive(Clone, Copy)]
pub enum Base {
    Register(usize),
    /// The next instruction, by a 32-bit displacement at this offset into the instruction.
    Code(usize),
}

/// What an instruction does with the word that it accesses.
#[derive(Clone, Copy)]
pub enum Effect {
    /// Of this many bytes, extended with zeros.
    Load {
        register: usize,
        size: usize,
    },
    Call,
    Jump,
    /// Any other use that does not write it, and cannot trap.
    Read,
    Other,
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

    fn gc_format(&self) -> &'static GcFormat;

    fn platform(&self) -> &'static Platform;
    fn emit_constant(&self, code: &mut Vec<u8>, register: usize, value: u64);
    fn emit_system_call(&self, code: &mut Vec<u8>, call: SystemCall, arguments: &[u64]) {
        let platform = self.platform();
        let values = std::iter::once(&platform.system_calls[call as usize]).chain(arguments);
        for (&register, &value) in platform.system_call_registers.iter().zip(values) {
            self.emit_constant(code, register, value);
        }
        code.extend(platform.system_call_instruction);
    }
    /// The start of a signal handler: stores the addresses of its `siginfo_t` and `ucontext_t` at `mailbox`, and
    /// leaves the stack as `rt_sigreturn` needs it.
    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address);
    /// Code for the address `at` that jumps to the address in `cell`.
    fn jump_through(&self, at: Address, cell: Address) -> Vec<u8>;

    /// The vector registers in the `ucontext_t` at `context`.
    fn read_vectors(&self, memory: &Memory, context: Address) -> Option<[u128; VECTOR_REGISTERS]>;
    fn write_vectors(&self, memory: &mut Memory, context: Address, vectors: &[u8]) -> Option<()>;

    fn use_of(&self, code: &[u8], relocation: &Relocation) -> Use;
    fn relocate(&self, section: &mut [u8], fixup: Fixup) -> Option<()>;
    /// The instruction at `pc`, if it can be made to access other memory by changing its base alone.
    fn access(&self, memory: &Memory, pc: Address) -> Option<Access>;
    /// Whether the instruction at `pc` is the breakpoint that compilers put after a call that never returns.
    fn is_breakpoint(&self, memory: &Memory, pc: Address) -> bool;
    /// Whether the division that trapped had a zero divisor, as opposed to a quotient that overflows.
    fn divided_by_zero(&self, memory: &Memory, registers: &Registers) -> Option<bool>;
}

pub fn machine(target: Target) -> &'static dyn Machine {
    match target {
        Target::X64Sse | Target::X64 | Target::X64Avx512 | Target::X64Apx => &x64::X64,
        Target::Arm64 | Target::Arm64Sve => &arm64::Arm64,
    }
}
