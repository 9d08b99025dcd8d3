//! Writes single instructions, moves and jumps to the assembler.

use jit_ee::RelocKind;

use super::encoder::{self, ABSENT, Fields, OFFSET_ONLY, Rm, VectorStyle};
use super::op::{Cc, Instruction, field};
use super::opcodes::{self, Alu, Opcode, Short};
use super::registers::{RAX, RBP, RSP, SCRATCH_VECTOR};
use crate::backend::code::{Address, Base, Constant, Label, Operand};
use crate::backend::emit::Assembler;
use crate::backend::isa::{CpuFlags, Storage};
use crate::backend::output::RelocationTarget;
use crate::backend::registers::{Class, Reg};
use crate::backend::runtime::EntryPoint;
use crate::ir::{Local, Type};
use crate::isa::Features;

/// The kinds of fixup. Those below `JUMP` are conditional jumps, by their condition codes.
const JUMP: u32 = 16;
/// `lea`, plus the register's number.
const ADDRESS: u32 = 32;
pub const PADDING: u32 = 64;
const SHORT_JUMP_BYTES: u8 = 2;

/// How many registers an instruction can name with no more than a REX prefix.
pub const REX_REGISTERS: u32 = 16;
const CALL_RELATIVE: u8 = 0xE8;
const JUMP_RELATIVE: u8 = 0xE9;

#[inline]
pub fn fixup_size(kind: u32, distance: i32) -> u8 {
    match kind {
        PADDING.. => 0,
        ADDRESS.. => 7,
        _ if i8::try_from(distance - i32::from(SHORT_JUMP_BYTES)).is_ok() => SHORT_JUMP_BYTES,
        JUMP => 5,
        _ => 6,
    }
}

#[inline]
pub fn write_fixup(kind: u32, distance: i32, bytes: &mut [u8]) {
    if kind == PADDING {
        return pad(bytes);
    }
    let code = kind as u8 & 15;
    let displacement = distance - bytes.len() as i32;
    if let [opcode, short] = bytes {
        *opcode = if kind == JUMP { 0xEB } else { 0x70 + code };
        *short = displacement as u8;
        return;
    }
    let (head, field) = bytes.split_at_mut(bytes.len() - 4);
    match kind {
        ADDRESS.. => head.copy_from_slice(&[0x48 | code >> 3 << 2, opcodes::LEA.byte, (code & 7) << 3 | OFFSET_ONLY]),
        JUMP => head[0] = JUMP_RELATIVE,
        _ => head.copy_from_slice(&[0x0F, 0x80 + code]),
    }
    field.copy_from_slice(&displacement.to_le_bytes());
}

/// Fills the bytes with as few no-ops as the recommended forms allow.
fn pad(bytes: &mut [u8]) {
    const NO_OPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0],
        &[0x0F, 0x1F, 0x40, 0],
        &[0x0F, 0x1F, 0x44, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
        &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
        &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
    ];
    bytes.chunks_mut(NO_OPS.len()).for_each(|no_op| no_op.copy_from_slice(NO_OPS[no_op.len() - 1]));
}

pub struct Writer<'w, 'a>(pub &'w mut Assembler<'a>);

#[inline]
pub fn register(reg: Reg) -> Rm {
    Rm::Reg(reg.number())
}

impl Writer<'_, '_> {
    #[inline]
    pub fn has_avx(&self) -> bool {
        self.0.target.has(Features::AVX)
    }

    #[inline(never)]
    pub fn fields(&mut self, opcode: Opcode, fields: Fields) {
        let style = if self.has_avx() { VectorStyle::Avx } else { VectorStyle::Sse };
        encoder::encode(&mut self.0.bytes, style, opcode, &fields);
        if let Rm::Relative(target) = fields.rm {
            self.relocate(target, opcode.immediate_bytes);
        }
    }

    /// An instruction on two general registers.
    #[inline(never)]
    pub fn between(&mut self, opcode: Short, reg: Reg, rm: Reg) {
        if reg.code() >= REX_REGISTERS || rm.code() >= REX_REGISTERS {
            return self.extended(opcode, reg, rm, None);
        }
        encoder::encode_between(&mut self.0.bytes, opcode, reg.code(), rm.code());
    }

    /// An instruction on a general register and the memory at an offset from another.
    #[inline(never)]
    pub fn based(&mut self, opcode: Short, reg: Reg, (base, offset): (Reg, i32)) {
        if reg.code() >= REX_REGISTERS || base.code() >= REX_REGISTERS {
            return self.extended(opcode, reg, base, Some(offset));
        }
        encoder::encode_based(&mut self.0.bytes, opcode, reg.code(), base.code(), offset);
    }

    /// Puts an address that a relocation reaches in a general register.
    #[inline(never)]
    fn near_address(&mut self, to: Reg, address: u64) {
        let lea = opcodes::LEA.short(Type::I64);
        let target = RelocationTarget::Absolute(address);
        if to.code() >= REX_REGISTERS {
            return self.op(lea.opcode(), to, Rm::Relative(target));
        }
        encoder::encode_relative(&mut self.0.bytes, lea, to.code());
        self.relocate(target, 0);
    }

    #[cold]
    #[inline(never)]
    fn extended(&mut self, opcode: Short, reg: Reg, rm: Reg, offset: Option<i32>) {
        self.op(opcode.opcode(), reg, offset.map_or(register(rm), |offset| Rm::at(rm.number(), offset)));
    }

    /// Records a relocation for the four bytes that come before the last `trailing` ones.
    #[inline]
    fn relocate(&mut self, target: RelocationTarget, trailing: u8) {
        self.0.relocate(self.0.offset() - 4 - u32::from(trailing), target, RelocKind::REL32, -(trailing as i8));
    }

    #[inline]
    pub fn op(&mut self, opcode: Opcode, reg: Reg, rm: Rm) {
        self.fields(opcode, Fields::new(reg.number(), rm));
    }

    /// An instruction with a digit in place of a register.
    #[inline]
    pub fn unary(&mut self, opcode: Opcode, rm: Rm, immediate: i32) {
        self.fields(opcode, Fields { immediate, ..Fields::new(0, rm) });
    }

    pub fn bare(&mut self, opcode: Opcode) {
        self.unary(opcode, Rm::Reg(0), 0);
    }

    #[inline(always)]
    pub fn with_register(&mut self, opcode: Opcode, reg: Reg) {
        encoder::encode_with_register(&mut self.0.bytes, opcode, reg.number());
    }

    /// `reg op= immediate`, for a type that [`Short::suits`].
    #[inline]
    pub fn alu_register(&mut self, alu: Alu, ty: Type, reg: Reg, immediate: i32) {
        let opcode = alu.immediate(Type::I32, immediate);
        self.between(opcode.short(ty), Reg::from_code(alu as u32), reg);
        encoder::encode_immediate(&mut self.0.bytes, immediate, opcode.immediate_bytes);
    }

    pub fn alu(&mut self, alu: Alu, ty: Type, rm: Rm, immediate: i32) {
        self.unary(alu.immediate(ty, immediate), rm, immediate);
    }

    /// `to = to op from`, for a vector operation.
    pub fn accumulate(&mut self, opcode: Opcode, to: Reg, from: Reg) {
        self.fields(opcode, Fields { vvvv: to.number(), ..Fields::new(to.number(), register(from)) });
    }

    pub fn zero_vector(&mut self, reg: Reg) {
        // With VEX any register can be the source twice, and a low one makes the shortest instruction.
        let source = if self.has_avx() { reg.number() & 7 } else { reg.number() };
        self.fields(opcodes::XORPS, Fields { vvvv: source, ..Fields::new(reg.number(), Rm::Reg(source)) });
    }

    /// A place in the frame, from whichever base register gives the shorter instruction.
    #[inline(always)]
    pub fn in_frame(&self, offset: i32) -> (Reg, i32) {
        let (limit, frame_pointer) = self.0.bases;
        if offset < limit { (RSP, offset) } else { (RBP, offset.wrapping_sub(frame_pointer)) }
    }

    #[inline(always)]
    pub fn in_local(&self, local: Local, offset: i32) -> (Reg, i32) {
        self.in_frame(self.0.frame.locals[local].wrapping_add(offset))
    }

    #[inline(always)]
    pub fn frame(&self, offset: i32) -> Rm {
        let (base, offset) = self.in_frame(offset);
        Rm::at(base.number(), offset)
    }

    #[inline(always)]
    fn memory(&mut self, address: &Address, base: u8, index: u8) -> Rm {
        let Address { scale, offset, .. } = *address;
        let (base, offset) = match address.base {
            Base::Reg(_) => (base, offset),
            Base::Outgoing => (RSP.number(), offset),
            Base::Local(local) => {
                let (base, offset) = self.in_local(local, offset);
                (base.number(), offset)
            }
            Base::Near(vreg) | Base::Literal(vreg) => {
                return Rm::Relative(match (address.base, self.0.constant(vreg)) {
                    (Base::Near(_), (_, Constant::Near(near))) => {
                        RelocationTarget::Absolute(near.wrapping_add_signed(offset.into()))
                    }
                    (_, (ty, constant)) => self.0.literal(ty, constant),
                });
            }
        };
        Rm::Memory { base, index, scale, offset }
    }

    /// Puts each operand in its field.
    #[inline(always)]
    pub fn resolve(&mut self, instruction: &Instruction, operands: &[Operand]) -> Fields {
        let mut numbers = [0; field::COUNT];
        let mut slot = None;
        numbers[usize::from(field::INDEX)] = ABSENT;
        for operand in operands {
            numbers[usize::from(operand.field) % field::COUNT] = operand.reg.number();
            if !operand.reg.is_some() {
                slot = Some(operand.vreg);
            }
        }
        let number = |field: u8| numbers[usize::from(field)];
        let rm = match (&instruction.memory, slot) {
            (Some(address), _) => self.memory(address, number(field::BASE), number(field::INDEX)),
            (None, Some(vreg)) => self.frame(self.0.slot(vreg)),
            (None, None) => Rm::Reg(number(field::RM)),
        };
        let immediate = instruction.immediate | i32::from(number(field::IS4)) << 4;
        Fields { reg: number(field::REG), rm, vvvv: number(field::VVVV), mask: number(field::MASK), immediate }
    }

    pub fn jump(&mut self, label: Label) {
        self.short_jump(JUMP, label);
    }

    #[inline(always)]
    pub fn jump_if(&mut self, cc: Cc, label: Label) {
        if cc.is_hardware() { self.short_jump(cc.0.into(), label) } else { self.jump_if_ordered(cc, label) }
    }

    #[inline(never)]
    fn short_jump(&mut self, kind: u32, label: Label) {
        self.0.fixup(kind, label, SHORT_JUMP_BYTES);
    }

    #[cold]
    fn jump_if_ordered(&mut self, cc: Cc, label: Label) {
        let unordered = if cc == Cc::ORDERED_EQUAL { self.0.new_label() } else { label };
        self.jump_if(Cc::PARITY, unordered);
        self.jump_if(if cc == Cc::ORDERED_EQUAL { Cc::EQUAL } else { Cc::NOT_EQUAL }, label);
        if cc == Cc::ORDERED_EQUAL {
            self.0.bind(unordered);
        }
    }

    /// Writes code that is jumped over if the condition holds.
    pub fn unless(&mut self, cc: Cc, write: impl FnOnce(&mut Self)) {
        let after = self.0.new_label();
        self.jump_if(cc, after);
        write(self);
        self.0.bind(after);
    }

    /// Writes code that is repeated while the condition holds after it.
    pub fn repeat_while(&mut self, cc: Cc, write: impl FnOnce(&mut Self)) {
        let top = self.0.new_label();
        self.0.bind(top);
        write(self);
        self.jump_if(cc, top);
    }

    /// Puts a label's address in one of the first sixteen registers.
    pub fn label_address(&mut self, to: Reg, label: Label) {
        let kind = ADDRESS + u32::from(to.number());
        self.0.fixup(kind, label, fixup_size(kind, 0));
    }

    /// Writes a call, which may destroy `rax` on the way.
    #[inline(never)]
    pub fn call(&mut self, entry: EntryPoint) {
        self.transfer(entry, CALL_RELATIVE, opcodes::CALL);
    }

    pub fn tail_jump(&mut self, entry: EntryPoint) {
        self.transfer(entry, JUMP_RELATIVE, opcodes::JMP);
    }

    #[inline(always)]
    fn transfer(&mut self, entry: EntryPoint, relative: u8, indirect: Opcode) {
        match entry {
            EntryPoint::Direct(address) => {
                self.0.bytes.extend_from_slice(&[relative, 0, 0, 0, 0]);
                self.relocate(RelocationTarget::Absolute(address), 0);
            }
            EntryPoint::NearCell(cell) => {
                self.0.bytes.extend_from_slice(&[
                    indirect.byte,
                    indirect.digit.unwrap_or(0) << 3 | OFFSET_ONLY,
                    0,
                    0,
                    0,
                    0,
                ]);
                self.relocate(RelocationTarget::Absolute(cell), 0);
            }
            EntryPoint::FarCell(cell) => {
                self.integer(RAX, cell, CpuFlags::Live);
                self.unary(indirect, Rm::at(RAX.number(), 0), 0);
            }
        }
    }

    #[inline(never)]
    pub fn integer(&mut self, to: Reg, bits: u64, flags: CpuFlags) {
        if bits == 0 && flags == CpuFlags::Dead {
            self.between(Alu::Xor.load(Type::I32).short(Type::I32), to, to);
        } else if let Ok(bits) = u32::try_from(bits) {
            self.with_register(opcodes::MOV_CONSTANT, to);
            self.0.bytes.extend_from_slice(&bits.to_le_bytes());
        } else if let Ok(value) = i32::try_from(bits as i64) {
            self.unary(opcodes::MOV_IMMEDIATE.wide(Type::I64), register(to), value);
        } else {
            self.with_register(opcodes::MOV_CONSTANT.wide(Type::I64), to);
            self.0.bytes.extend_from_slice(&bits.to_le_bytes());
        }
    }

    #[inline(always)]
    pub fn constant(&mut self, ty: Type, to: Reg, constant: Constant, flags: CpuFlags) {
        match constant {
            Constant::Bits(bits) if to.is(Class::General) => {
                self.integer(to, if ty == Type::I32 { (bits as u32).into() } else { bits }, flags)
            }
            Constant::Local(local, offset) => {
                self.based(opcodes::LEA.short(Type::I64), to, self.in_local(local, offset))
            }
            Constant::Near(address) => self.near_address(to, address),
            _ => self.other_constant(ty, to, constant),
        }
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: Type, to: Reg, constant: Constant) {
        match (Class::of(ty), constant) {
            (Class::Vector, Constant::Bits(0)) => self.zero_vector(to),
            (Class::Vector, Constant::Bits(u64::MAX)) if to.number() < 16 && self.compares_integers(ty) => {
                self.accumulate(opcodes::PCMPEQD.over(ty), to, to);
            }
            _ => {
                let literal = Rm::Relative(self.0.literal(ty, constant));
                self.op(opcodes::load(ty), to, literal);
            }
        }
    }

    /// Whether an integer comparison of this size gives a vector.
    fn compares_integers(&self, ty: Type) -> bool {
        ty.size() <= if self.0.target.has(Features::AVX2) { 32 } else { 16 }
    }

    #[inline(always)]
    pub fn move_register(&mut self, ty: Type, to: Reg, from: Reg) {
        if Short::suits(ty) {
            self.between(opcodes::MOV_LOAD.short(ty), to, from)
        } else {
            self.move_other(ty, to, from)
        }
    }

    #[inline(never)]
    fn move_other(&mut self, ty: Type, to: Reg, from: Reg) {
        match Class::of(ty) {
            // The short VEX prefix extends only the `reg` field.
            Class::Vector if to.number() < 8 => self.op(opcodes::MOVAPS_STORE.over(ty), from, register(to)),
            Class::Vector => self.op(opcodes::MOVAPS.over(ty), to, register(from)),
            Class::General | Class::Mask => self.op(opcodes::load(ty), to, register(from)),
        }
    }

    #[inline(always)]
    pub fn copy(&mut self, ty: Type, to: Storage, from: Storage, flags: CpuFlags) {
        match (to, from) {
            (Storage::Reg(to), Storage::Reg(from)) => self.move_register(ty, to, from),
            (Storage::Reg(to), Storage::Frame(from)) if Short::suits(ty) => {
                self.based(opcodes::MOV_LOAD.short(ty), to, self.in_frame(from))
            }
            (Storage::Frame(to), Storage::Reg(from)) if Short::suits(ty) => {
                self.based(opcodes::MOV_STORE.short(ty), from, self.in_frame(to))
            }
            (Storage::Reg(to), Storage::Frame(from)) => self.op(opcodes::load(ty), to, self.frame(from)),
            (Storage::Reg(to), Storage::Constant(constant)) => self.constant(ty, to, constant, flags),
            (Storage::Frame(to), Storage::Reg(from)) => self.op(opcodes::store(ty), from, self.frame(to)),
            (Storage::Frame(to), _) => self.copy_to_frame(ty, to, from),
            (Storage::Constant(_), _) => unreachable!("a constant is no destination"),
        }
    }

    /// Only edges have such moves, and no flags are live on them.
    fn copy_to_frame(&mut self, ty: Type, to: i32, from: Storage) {
        let slot = self.frame(to);
        match from {
            Storage::Constant(Constant::Local(local, offset)) => {
                let (base, offset) = self.in_local(local, offset);
                self.op(opcodes::store(Type::I64), base, slot);
                self.alu(Alu::Add, Type::I64, slot, offset);
            }
            Storage::Constant(Constant::Bits(bits) | Constant::Near(bits)) if ty.size() <= 8 => {
                if ty.size() == 4 || i32::try_from(bits as i64).is_ok() {
                    return self.unary(opcodes::MOV_IMMEDIATE.wide(ty), slot, bits as i32);
                }
                self.unary(opcodes::MOV_IMMEDIATE, slot, bits as i32);
                self.unary(opcodes::MOV_IMMEDIATE, self.frame(to + 4), (bits >> 32) as i32);
            }
            _ => {
                let carrier = match ty.size() {
                    4 => Type::F32,
                    8 => Type::F64,
                    _ => ty,
                };
                self.copy(carrier, Storage::Reg(SCRATCH_VECTOR), from, CpuFlags::Dead);
                self.op(opcodes::store(carrier), SCRATCH_VECTOR, slot);
            }
        }
    }

    pub fn swap(&mut self, ty: Type, a: Reg, b: Reg) {
        match Class::of(ty) {
            Class::General => self.op(opcodes::XCHG.wide(Type::I64), a, register(b)),
            class => {
                let scratch = if class == Class::Vector { SCRATCH_VECTOR } else { Reg::new(Class::Mask, 0) };
                [(scratch, a), (a, b), (b, scratch)]
                    .into_iter()
                    .for_each(|(to, from)| self.move_register(ty, to, from));
            }
        }
    }
}
