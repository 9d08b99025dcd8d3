//! arm64 Linux with 128-bit SVE, which qemu runs.

use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind};

use super::{
    Access, Base, Convention, Effect, Fixup, Machine, Piece, Platform, Registers, SavedRegisters, Use, VECTOR_REGISTERS,
};
use crate::verify::gc::GcFormat;
use crate::verify::recording::shapes::Layout;
use crate::verify::sandbox::Memory;

const LARGEST_IN_GENERAL_REGISTERS: usize = 16;
const MOST_AGGREGATE_MEMBERS: usize = 4;

const LOAD: u32 = 0xF940_0000;
const LOAD_X16_FROM_X16: u32 = LOAD | 16 << 5 | 16;
const CALL_X16: u32 = 0xD63F_0200;
const BREAKPOINT: u32 = 0xD420_0000;
/// The register number that stands for the stack pointer or for zero.
const SP_OR_ZERO: usize = 31;

/// The masks and bits of the loads and stores that leave their base register as it is.
const PLAIN_ACCESSES: [(u32, u32); 6] = [
    (0x3B00_0000, 0x3900_0000), // scaled offset
    (0x3B00_0400, 0x3800_0000), // unscaled or register offset, and atomic operations
    (0x3A80_0000, 0x2800_0000), // pairs
    (0x3F00_0000, 0x0800_0000), // exclusive and ordered
    (0x3F20_0C00, 0x1900_0000), // ordered, with an offset
    (0xBE80_0000, 0x0C00_0000), // vector structures
];

/// Where `ucontext_t` has a list of further records, each of which starts with its tag and size.
const RECORDS: u64 = 464;
/// The records that hold the vector registers. Both have them at this offset, since SVE runs at 128 bits.
const NEON_RECORD: u32 = 0x4650_8001;
const SVE_RECORD: u32 = 0x5356_4501;
const RECORD_VECTORS: u64 = 16;

pub struct Arm64;

fn emit(code: &mut Vec<u8>, instruction: u32) {
    code.extend(instruction.to_le_bytes());
}

fn instruction_at(memory: &Memory, pc: Address) -> Option<u32> {
    memory.read(pc, 4)?.try_into().ok().map(u32::from_le_bytes)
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
            barrier: [14, 15],
            copying_barrier: [14, 13],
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

    fn gc_format(&self) -> &'static GcFormat {
        &GcFormat {
            code_shift: 2,
            frame_register: 29,
            frame_register_base: 2,
            register_count_base: 3,
            safepoint_count_base: 3,
            edit_and_continue_fields: 2,
        }
    }

    /// An arm64 host uses qemu too: its own vectors may be longer, and its instruction cache would miss new code.
    fn platform(&self) -> &'static Platform {
        &Platform {
            elf_machine: object::elf::EM_AARCH64,
            emulator: &["qemu-aarch64", "-cpu", "max,sve-default-vector-length=16"],
            system_calls: [63, 64, 57, 222, 134, 132, 139, 167],
            system_call_registers: [8, 0, 1, 2, 3, 4, 5],
            system_call_instruction: &[0x01, 0, 0, 0xD4],
            illegal_instruction: &[0; 4],
            saved: SavedRegisters {
                general: 184,
                order: &[
                    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
                    27, 28, 29, 30,
                ],
                sp: 432,
                pc: 440,
            },
        }
    }

    fn emit_constant(&self, code: &mut Vec<u8>, register: usize, value: u64) {
        for part in 0..4 {
            let opcode = if part == 0 { 0xD280_0000 } else { 0xF280_0000 }; // movz, movk
            emit(code, opcode | part << 21 | u32::from((value >> (16 * part)) as u16) << 5 | register as u32);
        }
    }

    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address) {
        self.emit_constant(code, 0, mailbox);
        emit(code, 0xA900_0801); // stp x1, x2, [x0]
    }

    fn jump_through(&self, _: Address, cell: Address) -> Vec<u8> {
        let mut code = Vec::new();
        self.emit_constant(&mut code, 16, cell);
        emit(&mut code, LOAD_X16_FROM_X16);
        emit(&mut code, 0xD61F_0200); // br x16
        code
    }

    fn read_vectors(&self, memory: &Memory, context: Address) -> Option<[u128; VECTOR_REGISTERS]> {
        memory.vectors(saved_vectors(memory, context, NEON_RECORD)?)
    }

    fn write_vectors(&self, memory: &mut Memory, context: Address, vectors: &[u8]) -> Option<()> {
        let records = [NEON_RECORD, SVE_RECORD].map(|tag| saved_vectors(memory, context, tag));
        records.into_iter().flatten().try_for_each(|record| memory.write(record, vectors))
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

    fn access(&self, memory: &Memory, pc: Address) -> Option<Access> {
        let instruction = instruction_at(memory, pc)?;
        let data = instruction as usize % 32;
        let base = (instruction as usize >> 5) % 32;
        let is_word_load = instruction & 0xFFC0_0000 == LOAD && data != SP_OR_ZERO;
        let effect = if is_word_load { Effect::Load { register: data, size: 8 } } else { Effect::Other };
        let is_plain = PLAIN_ACCESSES.iter().any(|&(mask, bits)| instruction & mask == bits);
        (is_plain && base != SP_OR_ZERO).then_some(Access { length: 4, base: Base::Register(base), effect })
    }

    fn is_breakpoint(&self, memory: &Memory, pc: Address) -> bool {
        instruction_at(memory, pc).is_some_and(|instruction| instruction & 0xFFE0_001F == BREAKPOINT)
    }

    /// Divisions never trap here.
    fn divided_by_zero(&self, _: &Memory, _: &Registers) -> Option<bool> {
        None
    }
}
