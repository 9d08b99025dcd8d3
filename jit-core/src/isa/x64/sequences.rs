//! The code for each [`Op`].

use super::encoder::{self, Fields, REX, Rm};
use super::frame::PAGE_BYTES;
use super::op::{Cc, Instruction, Op, field};
use super::opcodes::{self, Alu, Encoding, Map, Opcode, Prefix, Short};
use super::registers::{R11, RAX, RBP, RCX, RSP, SCRATCH_VECTOR};
use super::writer::{REX_REGISTERS, Writer, register};
use crate::backend::code::{Address, Base, Label, Operand, ReturnLabel, StackAlloc, Unmanaged, VReg};
use crate::backend::frame::STACK_ALIGNMENT;
use crate::backend::isa::CpuFlags;
use crate::backend::registers::{Class, Reg};
use crate::backend::runtime::EntryPoint;
use crate::ir::{Cond, Type};

/// A switch with no more cases than this that differ from the default is a chain of comparisons.
const LONGEST_CHAIN: usize = 3;
/// A thread's GC modes. The collector waits only for threads that are in cooperative mode.
const PREEMPTIVE: i32 = 0;
const COOPERATIVE: i32 = 1;
const TWO_BYTE_NOP: [u8; 2] = [0x66, 0x90];

#[inline(always)]
fn has_accumulator_form(opcode: &Opcode, rm: u8) -> bool {
    matches!(opcode.byte, 0x80 | 0x81) && rm == RAX.number()
}

impl Writer<'_, '_> {
    #[inline(always)]
    pub fn encode(&mut self, op: &Op, operands: &[Operand]) {
        match (op, operands) {
            (&Op::Based(opcode, offset), [base, value]) => self.based(opcode, value.reg, (base.reg, offset)),
            (&Op::Local(opcode, local, offset), [value]) => self.based(opcode, value.reg, self.in_local(local, offset)),
            (Op::Plain(instruction), _) => self.plain(instruction, operands),
            (&Op::Call(entry), _) => {
                self.call(entry);
                self.0.returned();
            }
            (&Op::Barrier(entry), _) => self.call(entry),
            (&Op::TestZero { ty, cond }, [operand]) => self.test_zero(ty, cond, operand),
            (&Op::Add(ty, Some(immediate)), [a, sum]) => self.add_immediate(ty, sum.reg, a.reg, immediate),
            _ => self.sequence(op, operands),
        }
    }

    #[inline(always)]
    fn test_zero(&mut self, ty: Type, cond: Cond, &Operand { vreg, reg, .. }: &Operand) {
        match reg {
            Reg::NONE => self.alu(Alu::Compare, ty, self.frame(self.0.slot(vreg)), 0),
            _ if matches!(cond, Cond::Eq | Cond::Ne) && self.0.flags_from == (self.0.offset(), reg, ty.size()) => {}
            _ if Short::suits(ty) => self.between(opcodes::TEST.short(ty), reg, reg),
            _ => self.op(opcodes::TEST.sized(ty), reg, register(reg)),
        }
    }

    #[inline(never)]
    fn sequence(&mut self, op: &Op, operands: &[Operand]) {
        let reg = |index: usize| operands[index].reg;
        match *op {
            Op::Partial(ref instruction) => self.partial(instruction, operands),
            Op::Gather(ref instruction, ty) => self.gather(instruction, ty, operands),
            Op::Add(ty, None) => self.add(ty, reg(2), reg(0), reg(1)),
            Op::ByteSwap(ty) => self.with_register(opcodes::BSWAP.wide(ty), reg(0)),
            Op::Set(cc) => self.set(cc, reg(0)),
            Op::MoveIf(cc, ty) => self.unless(cc.negated(), |writer| writer.move_register(ty, reg(0), reg(1))),
            Op::SaturatingConvert { float, integer } => self.saturating_convert(float, integer, reg(1), reg(0)),
            Op::StackAlloc(allocation) => self.stack_alloc(reg(0), allocation),
            Op::ThrowIf(cc, label) => self.jump_if(cc, label),
            Op::CallIndirect(ref instruction) => {
                self.plain(instruction, operands);
                self.0.returned();
            }
            Op::CallCell(cell) => {
                // The runtime blames a stub's null check on the byte five before the return address.
                match cell.map(|cell| self.0.constant(cell)) {
                    Some((ty, address)) => self.constant(ty, R11, address, CpuFlags::Live),
                    None => self.0.bytes.extend_from_slice(&TWO_BYTE_NOP),
                }
                self.unary(opcodes::CALL, Rm::at(R11.number(), 0), 0);
                self.0.returned();
            }
            Op::Unmanaged(index) => self.unmanaged(&self.0.code().unmanaged[index as usize]),
            Op::TailJump(entry) => self.tail_jump(entry),
            Op::ReturnLabel(ReturnLabel::Load) => {
                let label = self.0.return_label();
                self.label_address(reg(0), label);
            }
            Op::ReturnLabel(ReturnLabel::BindAfterNextCall) => self.0.awaits_return = true,
            _ => unreachable!("{op:?} is no sequence"),
        }
    }

    /// Writes one instruction. This is the fast path, for one opcode byte with no prefix but REX, and no index.
    #[inline(never)]
    fn plain(&mut self, instruction: &Instruction, operands: &[Operand]) {
        const SHORT_ENCODINGS: Encoding = Encoding::W.union(Encoding::BYTE_REG).union(Encoding::BYTE_RM);
        let opcode = &instruction.opcode;
        let mut codes = [0; field::COUNT];
        // Further operands of such an instruction are implicit.
        for operand in operands.iter().take(3) {
            codes[usize::from(operand.field) % field::COUNT] = operand.reg.code() as u8;
        }
        let reg = Reg::from_code(opcode.digit.unwrap_or(codes[usize::from(field::REG)]).into());
        let (rm, offset) = match instruction.memory {
            None => (Reg::from_code(codes[usize::from(field::RM)].into()), None),
            Some(Address { base: Base::Reg(_), index: VReg::NONE, offset, .. }) => {
                (Reg::from_code(codes[usize::from(field::BASE)].into()), Some(offset))
            }
            Some(Address { base: Base::Local(local), index: VReg::NONE, offset, .. }) => {
                let (base, offset) = self.in_local(local, offset);
                (base, Some(offset))
            }
            Some(_) => (Reg::NONE, None),
        };
        if reg.code() | rm.code() >= REX_REGISTERS
            || !SHORT_ENCODINGS.contains(opcode.encoding)
            || (opcode.map, opcode.prefix) != (Map::One, Prefix::None)
            || (offset.is_none() && has_accumulator_form(opcode, rm.number()))
        {
            return self.any_plain(instruction, operands);
        }
        debug_assert!(operands.iter().skip(3).all(|operand| operand.field == field::IMPLICIT));
        let mut short = opcode.short(if opcode.encoding.contains(Encoding::W) { Type::I64 } else { Type::I32 });
        if opcode.names_low_byte(reg.number(), offset.is_none().then_some(rm.number())) {
            short.0 |= u32::from(REX);
        }
        match offset {
            Some(offset) => self.based(short, reg, (rm, offset)),
            None => self.between(short, reg, rm),
        }
        encoder::encode_immediate(&mut self.0.bytes, instruction.immediate, opcode.immediate_bytes);
        self.note_arithmetic(opcode, reg.number(), offset.is_none().then_some(rm.number()));
    }

    #[inline(never)]
    fn any_plain(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let fields = self.resolve(instruction, operands);
        self.arithmetic(instruction.opcode, fields);
    }

    /// Takes the short forms that the accumulator has, and notes which register the flags describe.
    #[inline(always)]
    fn arithmetic(&mut self, opcode: Opcode, fields: Fields) {
        if opcode.map != Map::One || opcode.encoding.intersects(Encoding::WORD | Encoding::LOCK) {
            return self.fields(opcode, fields);
        }
        let rm = if let Rm::Reg(number) = fields.rm { Some(number) } else { None };
        if rm.is_some_and(|rm| has_accumulator_form(&opcode, rm)) {
            let byte = opcode.digit.unwrap_or(0) * 8 + 4 + (opcode.byte & 1);
            self.fields(Opcode { byte, ..opcode.with(Encoding::BARE) }, fields);
        } else {
            self.fields(opcode, fields);
        }
        self.note_arithmetic(&opcode, fields.reg, rm);
    }

    /// Notes which register the flags describe, if the one-byte opcode is that of an [`Alu`] operation on one.
    #[inline(always)]
    fn note_arithmetic(&mut self, opcode: &Opcode, reg: u8, rm: Option<u8>) {
        let (operation, written) = match (opcode.byte, opcode.digit, rm) {
            (0x81 | 0x83, Some(digit), Some(rm)) => (digit, rm),
            (..0x40, None, _) if opcode.byte & 7 == 3 => (opcode.byte >> 3, reg),
            _ => return,
        };
        if operation != Alu::Compare as u8 {
            self.note_flags(
                Reg::new(Class::General, written),
                if opcode.encoding.contains(Encoding::W) { 8 } else { 4 },
            );
        }
    }

    #[inline]
    fn note_flags(&mut self, reg: Reg, size: u32) {
        self.0.flags_from = (self.0.offset(), reg, size);
    }

    #[inline(never)]
    fn partial(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let mut fields = self.resolve(instruction, operands);
        let result = operands[operands.len() - 1].reg;
        fields.vvvv = fields.reg;
        match fields.rm {
            Rm::Reg(source) if instruction.opcode.byte != opcodes::CVTSI2SS.byte => fields.vvvv = source,
            _ => self.zero_vector(result),
        }
        self.fields(instruction.opcode, fields);
    }

    /// A gather merges into its result and destroys its mask, so both are set up first.
    fn gather(&mut self, instruction: &Instruction, ty: Type, operands: &[Operand]) {
        let result = operands[operands.len() - 1].reg;
        let mask = SCRATCH_VECTOR.number();
        if let [kept, wanted, _, _, _] = operands {
            self.move_register(ty, result, kept.reg);
            self.move_register(ty, SCRATCH_VECTOR, wanted.reg);
        } else {
            self.zero_vector(result);
            self.fields(opcodes::PCMPEQD.over(ty), Fields { vvvv: mask, ..Fields::new(mask, Rm::Reg(mask)) });
        }
        let fields = self.resolve(instruction, operands);
        self.fields(instruction.opcode, Fields { vvvv: mask, ..fields });
    }

    #[inline(always)]
    fn add_immediate(&mut self, ty: Type, to: Reg, from: Reg, immediate: i32) {
        if to == from {
            self.add_in_place(ty, to, immediate)
        } else {
            self.based(opcodes::LEA.short(ty), to, (from, immediate))
        }
    }

    #[inline(never)]
    fn add_in_place(&mut self, ty: Type, to: Reg, immediate: i32) {
        match immediate {
            1 | -1 => {
                let opcode = if immediate == 1 { opcodes::INC } else { opcodes::DEC };
                self.between(opcode.short(ty), Reg::from_code(opcode.digit.unwrap_or(0).into()), to);
            }
            _ if to != RAX => self.alu_register(Alu::Add, ty, to, immediate),
            _ => {
                self.arithmetic(Alu::Add.immediate(ty, immediate), Fields { immediate, ..Fields::new(0, register(to)) })
            }
        }
        self.note_flags(to, ty.size());
    }

    fn add(&mut self, ty: Type, to: Reg, a: Reg, b: Reg) {
        if to == a || to == b {
            self.between(Alu::Add.load(Type::I32).short(ty), to, if to == a { b } else { a });
            return self.note_flags(to, ty.size());
        }
        // As a base, rbp and r13 need an offset byte.
        let (base, index) = if a.number() & 7 == RBP.number() { (b, a) } else { (a, b) };
        self.op(
            opcodes::LEA.wide(ty),
            to,
            Rm::Memory { base: base.number(), index: index.number(), scale: 1, offset: 0 },
        );
    }

    fn set(&mut self, cc: Cc, to: Reg) {
        if cc.is_hardware() {
            self.unary(opcodes::SET.plus(cc.0), register(to), 0);
        } else {
            let equal = cc == Cc::ORDERED_EQUAL;
            self.unary(opcodes::SET.plus(Cc::PARITY.0 + u8::from(equal)), register(to), 0);
            let other = if equal { Cc::EQUAL } else { Cc::NOT_EQUAL };
            self.unless(Cc::PARITY, |writer| writer.unary(opcodes::SET.plus(other.0), register(to), 0));
        }
        self.op(opcodes::load(Type::U8), to, register(to));
    }

    /// The hardware gives the least integer for whatever it cannot convert. Then NaN becomes zero, and a positive
    /// number one less, which is the greatest.
    #[cold]
    fn saturating_convert(&mut self, float: Type, integer: Type, to: Reg, from: Reg) {
        self.op(opcodes::truncate_to_integer(float, integer), to, register(from));
        self.alu(Alu::Compare, integer, register(to), 1);
        self.unless(Cc::OVERFLOW.negated(), |writer| {
            writer.zero_vector(SCRATCH_VECTOR);
            writer.op(opcodes::ucomis(float), from, register(SCRATCH_VECTOR));
            writer.unless(Cc::PARITY.negated(), |writer| writer.integer(to, 0, CpuFlags::Live));
            writer.alu(Alu::AddWithCarry, integer, register(to), -1);
        });
    }

    /// The outgoing arguments stay at the bottom of the frame. Every page is touched, in order.
    #[cold]
    fn stack_alloc(&mut self, size: Reg, StackAlloc { zeroed }: StackAlloc) {
        const PUSH_ZERO: [u8; 2] = [0x6A, 0];
        let outgoing = self.0.frame.needs.outgoing_bytes.next_multiple_of(STACK_ALIGNMENT) as i32;
        let stack = register(RSP);
        let count = register(size);
        let alignment = STACK_ALIGNMENT as i32;
        self.op(opcodes::TEST.wide(Type::I64), size, count);
        self.unless(Cc::EQUAL, |writer| {
            if outgoing > 0 {
                writer.alu(Alu::Add, Type::I64, stack, outgoing);
            }
            if zeroed {
                writer.repeat_while(Cc::of(Cond::UGt), |writer| {
                    writer.0.bytes.extend_from_slice([PUSH_ZERO; 2].as_flattened());
                    writer.alu(Alu::Sub, Type::I64, count, alignment);
                });
            } else {
                writer.unary(opcodes::NEG.wide(Type::I64), count, 0);
                writer.op(Alu::Add.load(Type::I64), size, stack);
                writer.unless(Cc::BELOW, |writer| writer.integer(size, 0, CpuFlags::Dead));
                writer.alu(Alu::And, Type::I64, count, -alignment);
                writer.repeat_while(Cc::of(Cond::UGe), |writer| {
                    writer.op(opcodes::TEST, RAX, Rm::at(RSP.number(), 0));
                    writer.alu(Alu::Sub, Type::I64, stack, PAGE_BYTES as i32);
                    writer.op(Alu::Compare.load(Type::I64), RSP, count);
                });
                writer.move_register(Type::I64, RSP, size);
            }
            writer.move_register(Type::I64, size, RSP);
            if outgoing > 0 {
                writer.alu(Alu::Sub, Type::I64, stack, outgoing);
            }
        });
    }

    #[cold]
    fn unmanaged(&mut self, Unmanaged { entry, transition, stop_for_gc }: &Unmanaged) {
        let record = |writer: &Self, offset: u32| writer.frame(writer.0.frame.locals[transition.frame] + offset as i32);
        let set_mode = |writer: &mut Self, scratch: Reg, gc_mode: i32| {
            writer.op(opcodes::load(Type::I64), scratch, writer.frame(writer.0.frame.locals[transition.thread]));
            let mode = Rm::at(scratch.number(), transition.mode_offset as i32);
            writer.unary(opcodes::MOV_IMMEDIATE.sized(Type::U8), mode, gc_mode);
        };
        let store = opcodes::store(Type::I64);
        let return_address = self.0.new_label();
        self.op(store, RSP, record(self, transition.stack_pointer_offset));
        self.op(store, RBP, record(self, transition.frame_pointer_offset));
        self.label_address(R11, return_address);
        self.op(store, R11, record(self, transition.return_address_offset));
        set_mode(self, R11, PREEMPTIVE);
        if self.has_avx() {
            self.bare(opcodes::VZEROUPPER);
        }
        match *entry {
            Some(entry) => self.call(entry),
            None => self.unary(opcodes::CALL, register(RAX), 0),
        }
        self.0.bind(return_address);
        self.0.returned();
        set_mode(self, RCX, COOPERATIVE);
        self.integer(RCX, transition.trap, CpuFlags::Dead);
        self.alu(Alu::Compare, Type::I32, Rm::at(RCX.number(), 0), 0);
        self.unless(Cc::EQUAL, |writer| {
            // The result may be in `rax`.
            if let EntryPoint::FarCell(cell) = *stop_for_gc {
                writer.integer(RCX, cell, CpuFlags::Dead);
                writer.unary(opcodes::CALL, Rm::at(RCX.number(), 0), 0);
            } else {
                writer.call(*stop_for_gc);
            }
            writer.0.returned();
        });
    }

    pub fn switch(&mut self, operands: &[Operand], labels: &[Label]) {
        let [index, target, base] = [0, 1, 2].map(|at| operands[at].reg);
        let (&default, cases) = labels.split_last().expect("a switch has a default");
        let distinct = (0..).zip(cases).filter(|&(_, &label)| label != default);
        if distinct.clone().count() <= LONGEST_CHAIN {
            for (case, &label) in distinct {
                if case == 0 {
                    self.op(opcodes::TEST, index, register(index));
                } else {
                    self.alu(Alu::Compare, Type::I32, register(index), case);
                }
                self.jump_if(Cc::EQUAL, label);
            }
            return self.jump(default);
        }
        self.alu(Alu::Compare, Type::I32, register(index), cases.len() as i32);
        self.jump_if(Cc::of(Cond::UGe), default);
        let table = Rm::Relative(self.0.jump_table(cases));
        self.move_register(Type::I32, target, index);
        self.op(opcodes::LEA.wide(Type::I64), base, table);
        self.op(
            opcodes::MOV_LOAD,
            target,
            Rm::Memory { base: base.number(), index: target.number(), scale: 4, offset: 0 },
        );
        self.label_address(base, self.0.start);
        self.op(Alu::Add.load(Type::I64), target, register(base));
        self.unary(opcodes::JMP, register(target), 0);
    }
}
