//! x64 Linux, which an x64 host runs directly.

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use jit_ee::server::Relocation;
use jit_ee::{Address, RelocKind, SysVClass};

use super::{
    Access, Base, Convention, Effect, Fixup, Machine, Piece, Platform, Registers, SavedRegisters, Use, VECTOR_REGISTERS,
};
use crate::verify::gc::GcFormat;
use crate::verify::recording::shapes::Layout;
use crate::verify::sandbox::Memory;

const RAX: usize = 0;
const RCX: usize = 1;
const RDX: usize = 2;
const RBX: usize = 3;
const RBP: usize = 5;
const RSI: usize = 6;
const RDI: usize = 7;

const BREAKPOINT: u8 = 0xCC;
const LONGEST_INSTRUCTION: usize = 15;
const LEA: u8 = 0x8D;
const LOAD: u8 = 0x8B;

/// Where `ucontext_t` points to the XSAVE area, and where that has xmm0 and the bits that say which parts are in use.
const XSAVE_POINTER: u64 = 224;
const XSAVE_VECTORS: u64 = 160;
const XSAVE_IN_USE: u64 = 512;
const XMM_IN_USE: u64 = 2;

pub struct X64;

/// The instruction at `pc`, and the offset of its displacement.
fn decode(memory: &Memory, pc: Address) -> Option<(Instruction, usize)> {
    let mut decoder = Decoder::with_ip(64, memory.read(pc, LONGEST_INSTRUCTION)?, pc, DecoderOptions::NONE);
    let instruction = decoder.decode();
    Some((instruction, decoder.get_constant_offsets(&instruction).displacement_offset()))
}

/// Whether the instruction's result depends on the value of `base`, apart from its address.
fn uses_as_value(instruction: &Instruction, base: Register) -> bool {
    use Mnemonic::*;
    let is_base = |operand| instruction.op_register(operand).full_register() == base;
    let uses_accumulator = matches!(instruction.mnemonic(), Div | Idiv | Mul | Imul | Cmpxchg);
    let first_input = match instruction.mnemonic() {
        Mov | Movzx | Movsx | Movsxd => 1,
        // `cmp [rax], al` is a null check, whose flags nothing reads.
        Cmp if instruction.op1_register().is_gpr8() => return false,
        _ => 0,
    };
    (first_input..instruction.op_count()).any(is_base)
        || instruction.memory_index().full_register() == base
        || uses_accumulator && matches!(base, Register::RAX | Register::RDX)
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
            barrier: [RDI, RSI],
            copying_barrier: [RDI, RSI],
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

    fn gc_format(&self) -> &'static GcFormat {
        &GcFormat {
            code_shift: 0,
            frame_register: RBP,
            frame_register_base: 3,
            register_count_base: 2,
            safepoint_count_base: 2,
            edit_and_continue_fields: 1,
        }
    }

    fn platform(&self) -> &'static Platform {
        &const {
            Platform {
                elf_machine: object::elf::EM_X86_64,
                emulator: if cfg!(target_arch = "x86_64") { &[] } else { &["qemu-x86_64", "-cpu", "max"] },
                system_calls: [0, 1, 3, 9, 13, 131, 15, 157],
                system_call_registers: [RAX, RDI, RSI, RDX, 10, 8, 9],
                system_call_instruction: &[0x0F, 0x05],
                illegal_instruction: &[0x0F, 0x0B],
                saved: SavedRegisters {
                    general: 40,
                    order: &[8, 9, 10, 11, 12, 13, 14, 15, RDI, RSI, RBP, RBX, RDX, RAX, RCX],
                    sp: 160,
                    pc: 168,
                },
            }
        }
    }

    fn emit_constant(&self, code: &mut Vec<u8>, register: usize, value: u64) {
        code.extend([0x48 | register as u8 >> 3, 0xB8 | register as u8 & 7]);
        code.extend(value.to_le_bytes());
    }

    fn emit_handler_entry(&self, code: &mut Vec<u8>, mailbox: Address) {
        code.push(0x58); // pop rax
        self.emit_constant(code, RAX, mailbox);
        code.extend([0x48, 0x89, 0x30]); // mov [rax], rsi
        code.extend([0x48, 0x89, 0x50, 0x08]); // mov [rax+8], rdx
    }

    fn jump_through(&self, at: Address, cell: Address) -> Vec<u8> {
        [&[0xFF, 0x25][..], &(cell.wrapping_sub(at + 6) as u32).to_le_bytes()].concat()
    }

    fn read_vectors(&self, memory: &Memory, context: Address) -> Option<[u128; VECTOR_REGISTERS]> {
        let xsave = memory.word(context + XSAVE_POINTER)?;
        let are_in_use = memory.word(xsave.wrapping_add(XSAVE_IN_USE))? & XMM_IN_USE != 0;
        if are_in_use { memory.vectors(xsave + XSAVE_VECTORS) } else { Some([0; VECTOR_REGISTERS]) }
    }

    fn write_vectors(&self, memory: &mut Memory, context: Address, vectors: &[u8]) -> Option<()> {
        let xsave = memory.word(context + XSAVE_POINTER)?;
        memory.set_word(xsave + XSAVE_IN_USE, memory.word(xsave + XSAVE_IN_USE)? | XMM_IN_USE)?;
        memory.write(xsave + XSAVE_VECTORS, vectors)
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

    fn access(&self, memory: &Memory, pc: Address) -> Option<Access> {
        let (instruction, displacement) = decode(memory, pc)?;
        let effect = match instruction.code() {
            Code::Mov_r64_rm64 | Code::Mov_r32_rm32 | Code::Movzx_r32_rm8 | Code::Movzx_r32_rm16 => {
                Effect::Load { register: instruction.op0_register().number(), size: instruction.memory_size().size() }
            }
            Code::Call_rm64 => Effect::Call,
            Code::Jmp_rm64 => Effect::Jump,
            _ if matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test) => Effect::Read,
            _ => Effect::Other,
        };
        let base = match instruction.memory_base() {
            Register::RIP => Base::Code(displacement),
            base if !base.is_gpr64() || base == Register::RSP => return None,
            base if matches!(effect, Effect::Read | Effect::Other) && uses_as_value(&instruction, base) => return None,
            base => Base::Register(base.number()),
        };
        Some(Access { length: instruction.len(), base, effect })
    }

    fn is_breakpoint(&self, memory: &Memory, pc: Address) -> bool {
        memory.read(pc, 1) == Some(&[BREAKPOINT])
    }

    fn divided_by_zero(&self, memory: &Memory, registers: &Registers) -> Option<bool> {
        let (division, _) = decode(memory, registers.pc)?;
        let value_of = |register: Register| match register {
            Register::RSP => Some(registers.sp),
            _ if register.is_gpr() => {
                Some(registers.general[register.full_register().number()] & u64::MAX >> (64 - 8 * register.size()))
            }
            _ => register.is_segment_register().then_some(0),
        };
        if division.op0_kind() == OpKind::Register {
            return Some(value_of(division.op0_register())? == 0);
        }
        let address = division.virtual_address(0, 0, |register, _, _| value_of(register))?;
        Some(memory.read(address, division.memory_size().size())?.iter().all(|&byte| byte == 0))
    }
}
