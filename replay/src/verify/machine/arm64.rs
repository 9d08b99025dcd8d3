//! arm64 Linux with 128-bit SVE, which qemu runs.

use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind};

use super::{Convention, Fixup, Machine, Piece, Registers, SystemCall, Use};
use crate::verify::sandbox::Memory;
use crate::verify::shapes::Layout;

const SYSTEM_CALL_NUMBER: u32 = 8;
const LARGEST_IN_GENERAL_REGISTERS: usize = 16;
const MOST_AGGREGATE_MEMBERS: usize = 4;

const LOAD: u32 = 0xF940_0000;
const LOAD_X16_FROM_X16: u32 = LOAD | 16 << 5 | 16;
const CALL_X16: u32 = 0xD63F_0200;

/// Where `ucontext_t` has x0, sp, pc and a list of further records, each of which starts with its tag and size.
const SAVED_REGISTERS: u64 = 184;
const SAVED_SP: u64 = 432;
const SAVED_PC: u64 = 440;
const RECORDS: u64 = 464;
/// The records that hold the vector registers. Both have them at this offset, since SVE runs at 128 bits.
const NEON_RECORD: u32 = 0x4650_8001;
const SVE_RECORD: u32 = 0x5356_4501;
const RECORD_VECTORS: u64 = 16;

pub struct Arm64;

fn emit(code: &mut Vec<u8>, instruction: u32) {
    code.extend(instruction.to_le_bytes());
}

fn emit_constant(code: &mut Vec<u8>, register: u32, value: u64) {
    for part in 0..4 {
        let opcode = if part == 0 { 0xD280_0000 } else { 0xF280_0000 }; // movz, movk
        emit(code, opcode | part << 21 | u32::from((value >> (16 * part)) as u16) << 5 | register);
    }
}

/// The address of the vector registers in the record with this tag.
fn saved_vectors(memory: &Memory, context: Address, tag: u32) -> Option<Address> {
    let mut record = context + RECORDS;
    loop {
        let header = memory.word(record).filter(|header| header >> 32 != 0)?;
        if header as u32 == tag {
            return (header >> 32 > RECORD_VECTORS).then_some(record + RECORD_VECTORS);
        }
        record += header >> 32;
    }
}

impl Machine for Arm64 {
    fn convention(&self) -> &'static Convention {
        &Convention {
            arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
            results: [0, 1],
            preserved: &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
            preserved_vectors: 8..16,
            return_buffer: Some(8),
            link: Some(30),
            copies_large_structs: true,
            fills_gaps: false,
            barrier: [14, 15, 14, 13],
        }
    }

    fn pieces(&self, layout: &Layout) -> Vec<Piece> {
        let (step, is_vector) = match layout.uniform_member {
            Some(member) if layout.size / member <= MOST_AGGREGATE_MEMBERS => (member, true),
            _ if layout.size <= LARGEST_IN_GENERAL_REGISTERS => (8, false),
            _ => return Vec::new(),
        };
        (0..layout.size)
            .step_by(step)
            .map(|offset| Piece { offset, size: step.min(layout.size - offset), is_vector })
            .collect()
    }

    fn elf_machine(&self) -> u16 {
        object::elf::EM_AARCH64
    }

    fn emulator(&self) -> &'static [&'static str] {
        &["qemu-aarch64", "-cpu", "max,sve-default-vector-length=16"]
    }

    fn emit_system_call(&self, code: &mut Vec<u8>, call: SystemCall, arguments: &[u64]) {
        let number = match call {
            SystemCall::Read => 63,
            SystemCall::Write => 64,
            SystemCall::Close => 57,
            SystemCall::Map => 222,
            SystemCall::SignalAction => 134,
            SystemCall::SignalStack => 132,
            SystemCall::SignalReturn => 139,
            SystemCall::ProcessControl => 167,
        };
        emit_constant(code, SYSTEM_CALL_NUMBER, number);
        (0..).zip(arguments).for_each(|(register, &value)| emit_constant(code, register, value));
        emit(code, 0xD400_0001); // svc #0
    }

    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address) {
        emit_constant(code, 0, mailbox);
        emit(code, 0xA900_0801); // stp x1, x2, [x0]
    }

    fn jump_through(&self, _: Address, cell: Address) -> Vec<u8> {
        let mut code = Vec::new();
        emit_constant(&mut code, 16, cell);
        emit(&mut code, LOAD_X16_FROM_X16);
        emit(&mut code, 0xD61F_0200); // br x16
        code
    }

    fn read_context(&self, memory: &Memory, context: Address) -> Option<Registers> {
        let vectors = memory.vectors(saved_vectors(memory, context, NEON_RECORD)?)?;
        let (sp, pc) = (memory.word(context + SAVED_SP)?, memory.word(context + SAVED_PC)?);
        let mut registers = Registers { vectors, sp, pc, ..Registers::default() };
        for (slot, register) in (0..).zip(&mut registers.general) {
            *register = memory.word(context + SAVED_REGISTERS + 8 * slot)?;
        }
        Some(registers)
    }

    fn write_context(&self, memory: &mut Memory, context: Address, registers: &Registers) -> Option<()> {
        memory.write(context + SAVED_REGISTERS, registers.general.map(u64::to_le_bytes).as_flattened())?;
        memory.set_word(context + SAVED_SP, registers.sp)?;
        memory.set_word(context + SAVED_PC, registers.pc)?;
        for tag in [NEON_RECORD, SVE_RECORD] {
            if let Some(vectors) = saved_vectors(memory, context, tag) {
                memory.write(vectors, registers.vectors.map(u128::to_le_bytes).as_flattened())?;
            }
        }
        Some(())
    }

    /// An address is an `adrp` and an `add`. A load and a call through x16 after them make it that of a cell.
    fn use_of(&self, code: &[u8], relocation: &Relocation) -> Use {
        let rest = match relocation.kind {
            RelocKind::ARM64_BRANCH26 => return Use::Call,
            RelocKind::ARM64_PAGEBASE_REL21 => relocation.offset + 8,
            RelocKind::ARM64_PAGEOFFSET_12A => relocation.offset + 4,
            _ => return Use::Other,
        };
        let call = [LOAD_X16_FROM_X16, CALL_X16].map(u32::to_le_bytes);
        let is_called = code.get(rest as usize..).is_some_and(|rest| rest.starts_with(call.as_flattened()));
        if is_called { Use::CallThroughCell } else { Use::TakeAddress }
    }

    fn relocate(&self, section: &mut [u8], fixup: Fixup) -> Option<()> {
        let Fixup { kind, offset, address: at, target, as_load } = fixup;
        let field = section.get_mut(offset..)?;
        let pages = (target >> 12).wrapping_sub(at >> 12) as u32;
        let (mask, bits) = match kind {
            RelocKind::DIR64 => return field.first_chunk_mut().map(|field| *field = target.to_le_bytes()),
            RelocKind::ARM64_BRANCH26 => (0x03FF_FFFF, (target.wrapping_sub(at) >> 2) as u32),
            RelocKind::ARM64_PAGEBASE_REL21 => (0x60FF_FFE0, (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5),
            RelocKind::ARM64_PAGEOFFSET_12A if as_load => (0xFFFF_FC00, LOAD | (target as u32 & 0xFF8) << 7),
            RelocKind::ARM64_PAGEOFFSET_12A => (0x003F_FC00, (target as u32) << 10),
            _ => return None,
        };
        let instruction = field.first_chunk_mut()?;
        *instruction = (u32::from_le_bytes(*instruction) & !mask | bits & mask).to_le_bytes();
        Some(())
    }

    /// Divisions never trap here.
    fn divided_by_zero(&self, _: &Memory, _: &Registers) -> Option<bool> {
        None
    }
}
