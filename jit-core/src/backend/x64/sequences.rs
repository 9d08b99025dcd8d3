//! The code for each [`Op`].

use super::encoder::{Fields, Rm};
use super::frame::PAGE_BYTES;
use super::op::{Cc, Instruction, Op, Unmanaged};
use super::opcodes::{self, Alu, Form, Map, Opcode, scalar};
use super::registers::{R11, RAX, RBP, RCX, RSP, SCRATCH_VECTOR};
use super::writer::{Writer, register};
use crate::backend::code::{Label, Operand};
use crate::backend::frame::STACK_ALIGNMENT;
use crate::backend::registers::{Class, Reg};
use crate::backend::runtime::EntryPoint;
use crate::ir::{Cond, Type};

/// A switch with no more cases than this that differ from the default is a chain of comparisons.
const LONGEST_CHAIN: usize = 3;
const TWO_BYTE_NOP: [u8; 2] = [0x66, 0x90];

impl Writer<'_, '_> {
    #[inline(always)]
    pub fn encode(&mut self, op: &Op, operands: &[Operand]) {
        match op {
            Op::Plain(instruction) => self.plain(instruction, operands),
            _ => self.sequence(op, operands),
        }
    }

    #[inline(never)]
    fn sequence(&mut self, op: &Op, operands: &[Operand]) {
        let reg = |index: usize| operands[index].reg;
        match *op {
            Op::Plain(ref instruction) => self.plain(instruction, operands),
            Op::Partial(ref instruction) => self.partial(instruction, operands),
            Op::Add(ty, Some(immediate)) => self.add_immediate(ty, reg(1), reg(0), immediate),
            Op::Add(ty, None) => self.add(ty, reg(2), reg(0), reg(1)),
            Op::TestZero { ty, .. } if !reg(0).is_some() => {
                self.alu(Alu::Compare, ty, self.frame(self.0.slot(operands[0].vreg)), 0)
            }
            Op::TestZero { ty, equality } => {
                if !equality || self.0.flags_from != (self.0.offset(), reg(0), ty.size()) {
                    self.op(opcodes::TEST.sized(ty), reg(0), register(reg(0)));
                }
            }
            Op::ByteSwap(ty) => self.with_register(opcodes::BSWAP.wide(ty), reg(0)),
            Op::Set(cc) => self.set(cc, reg(0)),
            Op::MoveIf(cc, ty) => self.unless(cc.negated(), |writer| writer.move_register(ty, reg(0), reg(1))),
            Op::SaturatingConvert { float, integer } => self.saturating_convert(float, integer, reg(1), reg(0)),
            Op::StackAlloc { zeroed } => self.stack_alloc(reg(0), zeroed),
            Op::ThrowIf(cc, label) => self.jump_if(cc, label),
            Op::Call(entry) => {
                self.call(entry);
                self.0.returned();
            }
            Op::CallIndirect(ref instruction) => {
                self.plain(instruction, operands);
                self.0.returned();
            }
            Op::CallCell(cell) => {
                // The runtime blames a stub's null check on the byte five before the return address.
                match cell.map(|cell| self.0.constant(cell)) {
                    Some((ty, address)) => self.constant(ty, R11, address, true),
                    None => self.0.bytes.extend_from_slice(&TWO_BYTE_NOP),
                }
                self.unary(opcodes::CALL, Rm::at(R11.number(), 0), 0);
                self.0.returned();
            }
            Op::Unmanaged(ref call) => self.unmanaged(call),
            Op::Barrier(entry) => self.call(entry),
            Op::TailJump(entry) => self.tail_jump(entry),
            Op::Branch(_) | Op::Switch => unreachable!("{op:?} ends a block"),
        }
    }

    #[inline(never)]
    fn plain(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let (opcode, fields) = (instruction.opcode, self.resolve(instruction, operands));
        if opcode.map == Map::One && opcode.byte < 0x84 && !opcode.form.intersects(Form::WORD | Form::LOCK) {
            return self.arithmetic(opcode, fields);
        }
        self.fields_inline(opcode, fields);
    }

    /// Takes the short forms that the accumulator has, and notes which register the flags describe.
    fn arithmetic(&mut self, opcode: Opcode, fields: Fields) {
        let (operation, written) = match (opcode.byte, opcode.digit, fields.rm) {
            (0x80.., Some(digit), Rm::Reg(number)) => (digit, number),
            (..0x40, None, _) if opcode.byte & 7 == 3 => (opcode.byte >> 3, fields.reg),
            _ => return self.fields(opcode, fields),
        };
        if matches!(opcode.byte, 0x80 | 0x81) && written == RAX.number() {
            self.fields(Opcode { byte: operation * 8 + 4 + (opcode.byte & 1), ..opcode.with(Form::BARE) }, fields);
        } else {
            self.fields(opcode, fields);
        }
        if operation != Alu::Compare as u8 && opcode.byte & 1 == 1 {
            self.note_flags(Reg::new(Class::General, written), if opcode.form.contains(Form::W) { 8 } else { 4 });
        }
    }

    #[inline]
    fn note_flags(&mut self, reg: Reg, size: u32) {
        self.0.flags_from = (self.0.offset(), reg, size);
    }

    #[inline(never)]
    fn partial(&mut self, instruction: &Instruction, operands: &[Operand]) {
        let (mut fields, result) = (self.resolve(instruction, operands), operands[operands.len() - 1].reg);
        fields.vvvv = fields.reg;
        match fields.rm {
            Rm::Reg(source) if instruction.opcode.byte != scalar::FROM_INTEGER => fields.vvvv = source,
            _ => self.zero_vector(result),
        }
        self.fields(instruction.opcode, fields);
    }

    fn add_immediate(&mut self, ty: Type, to: Reg, from: Reg, immediate: i32) {
        match immediate {
            _ if to != from => return self.op(opcodes::LEA.wide(ty), to, Rm::at(from.number(), immediate)),
            1 => self.unary(opcodes::INC.wide(ty), register(to), 0),
            -1 => self.unary(opcodes::DEC.wide(ty), register(to), 0),
            _ => {
                self.arithmetic(Alu::Add.immediate(ty, immediate), Fields { immediate, ..Fields::new(0, register(to)) })
            }
        }
        self.note_flags(to, ty.size());
    }

    fn add(&mut self, ty: Type, to: Reg, a: Reg, b: Reg) {
        if to == a || to == b {
            self.op(Alu::Add.load(ty), to, register(if to == a { b } else { a }));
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
        self.op(opcodes::convert(scalar::TRUNCATE_TO_INTEGER, float, integer), to, register(from));
        self.alu(Alu::Compare, integer, register(to), 1);
        self.unless(Cc::OVERFLOW.negated(), |writer| {
            writer.zero_vector(SCRATCH_VECTOR);
            writer.op(opcodes::ucomis(float), from, register(SCRATCH_VECTOR));
            writer.unless(Cc::PARITY.negated(), |writer| writer.integer(to, 0, true));
            writer.alu(Alu::AddWithCarry, integer, register(to), -1);
        });
    }

    /// The outgoing arguments stay at the bottom of the frame. Every page is touched, in order.
    #[cold]
    fn stack_alloc(&mut self, size: Reg, zeroed: bool) {
        const PUSH_ZERO: [u8; 2] = [0x6A, 0];
        let outgoing = self.0.frame.needs.outgoing_bytes.next_multiple_of(STACK_ALIGNMENT) as i32;
        let (stack, count, alignment) = (register(RSP), register(size), STACK_ALIGNMENT as i32);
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
                writer.unless(Cc::BELOW, |writer| writer.integer(size, 0, false));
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
        let set_mode = |writer: &mut Self, scratch: Reg, cooperative: bool| {
            writer.op(opcodes::load(Type::I64), scratch, writer.frame(writer.0.frame.locals[transition.thread]));
            let mode = Rm::at(scratch.number(), transition.mode_offset as i32);
            writer.unary(opcodes::MOV_IMMEDIATE.sized(Type::U8), mode, cooperative.into());
        };
        let (store, return_address) = (opcodes::store(Type::I64), self.0.new_label());
        self.op(store, RSP, record(self, transition.stack_pointer_offset));
        self.op(store, RBP, record(self, transition.frame_pointer_offset));
        self.label_address(R11, return_address);
        self.op(store, R11, record(self, transition.return_address_offset));
        set_mode(self, R11, false);
        if self.has_avx() {
            self.bare(opcodes::VZEROUPPER);
        }
        match *entry {
            Some(entry) => self.call(entry),
            None => self.unary(opcodes::CALL, register(RAX), 0),
        }
        self.0.bind(return_address);
        self.0.returned();
        set_mode(self, RCX, true);
        self.integer(RCX, transition.trap, false);
        self.alu(Alu::Compare, Type::I32, Rm::at(RCX.number(), 0), 0);
        self.unless(Cc::EQUAL, |writer| {
            // The result may be in `rax`.
            if let EntryPoint::FarCell(cell) = *stop_for_gc {
                writer.integer(RCX, cell, false);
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
