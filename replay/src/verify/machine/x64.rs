//! x64 Linux, which the host runs directly.

use iced_x86::{Decoder, DecoderOptions, OpKind, Register};
use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind, SysVClass};

use super::{Convention, Fixup, Machine, Piece, Registers, SystemCall, Use};
use crate::verify::sandbox::Memory;
use crate::verify::shapes::Layout;

const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
const RBX: usize = 3;
const RSP: usize = 4;
const RBP: usize = 5;
const RSI: usize = 6;
const RDI: usize = 7;

const SYSTEM_CALL_ARGUMENTS: [usize; 6] = [RDI, RSI, RDX, 10, 8, 9];
const LONGEST_INSTRUCTION: usize = 15;
const LEA: u8 = 0x8D;
const LOAD: u8 = 0x8B;

/// Where `ucontext_t` has the general registers, and their order there.
const SAVED_REGISTERS: u64 = 40;
const SAVED_ORDER: [usize; 16] = [8, 9, 10, 11, 12, 13, 14, 15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP];
const SAVED_PC: u64 = 168;
/// Where it points to the XSAVE area, and where that has xmm0 and the bits that say which parts are in use.
const XSAVE_POINTER: u64 = 224;
const XSAVE_VECTORS: u64 = 160;
const XSAVE_IN_USE: u64 = 512;
const XMM_IN_USE: u64 = 2;

pub struct X64;

fn emit_constant(code: &mut Vec<u8>, register: usize, value: u64) {
    code.extend([0x48 | register as u8 >> 3, 0xB8 | register as u8 & 7]);
    code.extend(value.to_le_bytes());
}

impl Machine for X64 {
    fn convention(&self) -> &'static Convention {
        &Convention {
            arguments: &[RDI, RSI, RDX, RCX, 8, 9],
            results: [RAX, RDX],
            preserved: &[RBX, RBP, 12, 13, 14, 15],
            preserved_vectors: 0..0,
            return_buffer: None,
            link: None,
            copies_large_structs: false,
            fills_gaps: true,
            barrier: [RDI, RSI, RDI, RSI],
        }
    }

    fn pieces(&self, layout: &Layout) -> Vec<Piece> {
        let Some(passing) = layout.system_v.filter(|passing| passing.passed_in_registers.get()) else {
            return Vec::new();
        };
        let eightbytes = passing.offsets.into_iter().zip(passing.sizes).zip(passing.classes);
        let piece = |((offset, size), class): ((u8, u8), _)| Piece {
            offset: offset.into(),
            size: size.into(),
            is_vector: class == SysVClass::SSE,
        };
        eightbytes.take(passing.count.into()).map(piece).collect()
    }

    fn elf_machine(&self) -> u16 {
        object::elf::EM_X86_64
    }

    fn emulator(&self) -> &'static [&'static str] {
        &[]
    }

    fn emit_system_call(&self, code: &mut Vec<u8>, call: SystemCall, arguments: &[u64]) {
        let number = match call {
            SystemCall::Read => libc::SYS_read,
            SystemCall::Write => libc::SYS_write,
            SystemCall::Close => libc::SYS_close,
            SystemCall::Map => libc::SYS_mmap,
            SystemCall::SignalAction => libc::SYS_rt_sigaction,
            SystemCall::SignalStack => libc::SYS_sigaltstack,
            SystemCall::SignalReturn => libc::SYS_rt_sigreturn,
            SystemCall::ProcessControl => libc::SYS_prctl,
        };
        emit_constant(code, RAX, number.cast_unsigned());
        SYSTEM_CALL_ARGUMENTS
            .iter()
            .zip(arguments)
            .for_each(|(&register, &value)| emit_constant(code, register, value));
        code.extend([0x0F, 0x05]); // syscall
    }

    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address) {
        code.push(0x58); // pop rax
        emit_constant(code, RAX, mailbox);
        code.extend([0x48, 0x89, 0x30]); // mov [rax], rsi
        code.extend([0x48, 0x89, 0x50, 0x08]); // mov [rax+8], rdx
    }

    fn jump_through(&self, at: Address, cell: Address) -> Vec<u8> {
        [&[0xFF, 0x25][..], &(cell.wrapping_sub(at + 6) as u32).to_le_bytes()].concat()
    }

    fn read_context(&self, memory: &Memory, context: Address) -> Option<Registers> {
        let mut registers = Registers { pc: memory.word(context + SAVED_PC)?, ..Registers::default() };
        for (slot, register) in (0..).zip(SAVED_ORDER) {
            registers.general[register] = memory.word(context + SAVED_REGISTERS + 8 * slot)?;
        }
        registers.sp = registers.general[RSP];
        let xsave = memory.word(context + XSAVE_POINTER)?;
        if memory.word(xsave.wrapping_add(XSAVE_IN_USE))? & XMM_IN_USE != 0 {
            registers.vectors = memory.vectors(xsave + XSAVE_VECTORS)?;
        }
        Some(registers)
    }

    fn write_context(&self, memory: &mut Memory, context: Address, registers: &Registers) -> Option<()> {
        for (slot, register) in (0..).zip(SAVED_ORDER) {
            let value = if register == RSP { registers.sp } else { registers.general[register] };
            memory.set_word(context + SAVED_REGISTERS + 8 * slot, value)?;
        }
        memory.set_word(context + SAVED_PC, registers.pc)?;
        let xsave = memory.word(context + XSAVE_POINTER)?;
        memory.set_word(xsave + XSAVE_IN_USE, memory.word(xsave + XSAVE_IN_USE)? | XMM_IN_USE)?;
        memory.write(xsave + XSAVE_VECTORS, registers.vectors.map(u128::to_le_bytes).as_flattened())
    }

    fn use_of(&self, code: &[u8], relocation: &Relocation) -> Use {
        match code.get(..relocation.offset as usize).unwrap_or_default() {
            [.., 0xE8 | 0xE9] | [.., 0x0F, 0x80..=0x8F] => Use::Call,
            [.., 0xFF, 0x15 | 0x25] => Use::CallThroughCell,
            [.., 0x48 | 0x4C, LEA, _] => Use::TakeAddress,
            _ => Use::Other,
        }
    }

    fn relocate(&self, section: &mut [u8], fixup: Fixup) -> Option<()> {
        let Fixup { kind, offset, address, target, as_load } = fixup;
        let value = match kind {
            RelocKind::DIR64 => target,
            RelocKind::REL32 => target.wrapping_sub(address + 4),
            _ => return None,
        };
        let size = kind.field_size();
        section.get_mut(offset..offset + size)?.copy_from_slice(&value.to_le_bytes()[..size]);
        if as_load {
            section[offset - 2] = LOAD;
        }
        Some(())
    }

    fn divided_by_zero(&self, memory: &Memory, registers: &Registers) -> Option<bool> {
        let bytes = memory.read(registers.pc, LONGEST_INSTRUCTION)?;
        let division = Decoder::with_ip(64, bytes, registers.pc, DecoderOptions::NONE).decode();
        let value_of = |register: Register| match register.is_gpr() {
            true => Some(registers.general[register.full_register().number()] & u64::MAX >> (64 - 8 * register.size())),
            false => register.is_segment_register().then_some(0),
        };
        if division.op0_kind() == OpKind::Register {
            return Some(value_of(division.op0_register())? == 0);
        }
        let address = division.virtual_address(0, 0, |register, _, _| value_of(register))?;
        Some(memory.read(address, division.memory_size().size())?.iter().all(|&byte| byte == 0))
    }
}
