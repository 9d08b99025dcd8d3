//! The code for each [`Op`].

use super::frame::{PAGE_BYTES, outgoing_bytes};
use super::op::{Access, Anchor, Call, Callee, Condition, Op, with_registers};
use super::registers::{CALL_TARGET, DISPATCH_CELL, FP, SCRATCH, SECOND_SCRATCH, SP, ZERO};
use super::writer::Writer;
use crate::backend::code::{Label, Operand, ReturnLabel, StackAlloc};
use crate::backend::frame::STACK_ALIGNMENT;
use crate::backend::runtime::EntryPoint;
use crate::ir::{Transition, Type};
use crate::isa::arm64::opcodes::Shape;
use crate::isa::arm64::opcodes::scalar::*;

/// A switch with no more cases than this that differ from the default is a chain of comparisons.
const LONGEST_CHAIN: usize = 3;
/// x0 and x1, then q0 to q3.
const RESULT_REGISTERS: [(Type, i64); 2] = [(Type::I64, 2), (Type::V128, 4)];
const RESULT_BYTES: i64 = 2 * 8 + 4 * 16;

impl Writer<'_, '_> {
    #[inline]
    pub fn encode(&mut self, op: &Op, operands: &[Operand]) {
        let reg = |index: usize| i64::from(operands[index].reg.number());
        match *op {
            Op::Word(word) => self.word(with_registers(word, operands)),
            Op::Access { access, anchor, offset } => {
                let (place, first) = match anchor {
                    Anchor::Register => ((reg(0), offset.into()), 1),
                    Anchor::Local(local) => (self.in_frame(self.0.frame.locals[local] + offset), 0),
                    Anchor::Outgoing => ((SP, offset.into()), 0),
                };
                self.access(access, if operands.len() > first { reg(first) } else { ZERO }, place);
            }
            Op::OutgoingAddress(offset) => self.add_offset(reg(0), SP, offset.into()),
            Op::Guard(word, label) => self.refer(with_registers(word, operands), label),
            Op::Call(Call { callee: Callee::Entry(EntryPoint::Direct(code)), tail: true, .. }) => {
                self.go_directly(B, code)
            }
            Op::Call(Call { tail: true, .. }) => self.put(BR, Shape::X, &[CALL_TARGET.number().into()]),
            Op::Call(Call { callee, transition: Some(ref transition), .. }) => {
                self.unmanaged(callee, &transition.0, transition.1);
            }
            Op::Call(Call { callee, .. }) => {
                self.invoke(callee);
                self.0.returned();
            }
            Op::Barrier(entry) => self.call(entry),
            Op::ReturnLabel(ReturnLabel::Load) => {
                let label = self.0.return_label();
                self.label_address(reg(0), label);
            }
            Op::ReturnLabel(ReturnLabel::BindAfterNextCall) => self.0.awaits_return = true,
            Op::StackAlloc(allocation) => self.stack_alloc(reg(1), reg(0), allocation),
            Op::CopyWords(count) => self.copy_words(reg(0), (operands.len() > 1).then(|| reg(1)), count),
            Op::Branch(_) | Op::Switch => unreachable!("{op:?} ends a block"),
        }
    }

    fn invoke(&mut self, callee: Callee) {
        match callee {
            Callee::Entry(entry) => self.call(entry),
            Callee::Register => self.put(BLR, Shape::X, &[CALL_TARGET.number().into()]),
            Callee::Cell => self.call_through(DISPATCH_CELL.number().into()),
        }
    }

    fn unmanaged(&mut self, callee: Callee, transition: &Transition, stop_for_gc: EntryPoint) {
        let record = |writer: &mut Self, register, offset: u32| {
            let place = writer.in_frame(writer.0.frame.locals[transition.frame] + offset as i32);
            writer.access(Access::store(Type::I64), register, place);
        };
        let returned = self.0.new_label();
        let running = self.0.new_label();
        self.add_offset(SECOND_SCRATCH, SP, 0);
        record(self, SECOND_SCRATCH, transition.stack_pointer_offset);
        record(self, FP, transition.frame_pointer_offset);
        self.label_address(SECOND_SCRATCH, returned);
        record(self, SECOND_SCRATCH, transition.return_address_offset);
        self.mode_address(transition);
        self.put(STLR, Shape::scalar(1), &[ZERO, SECOND_SCRATCH]);
        self.invoke(callee);
        self.0.bind(returned);
        self.0.returned();
        self.mode_address(transition);
        self.integer(SCRATCH, 1, Shape::W);
        self.put(STR, Shape::scalar(1), &[SCRATCH, SECOND_SCRATCH, 0]);
        self.integer(SCRATCH, transition.trap as i64, Shape::X);
        self.put(LDR, Shape::W, &[SCRATCH, SCRATCH, 0]);
        self.refer(CBZ.encode(Shape::W, &[SCRATCH, 0]), running);
        // Unlike on x64, the helper is an ordinary function, which destroys the native call's result.
        self.move_stack_pointer(-RESULT_BYTES);
        self.access_results(Access::store);
        self.call(stop_for_gc);
        self.0.returned();
        self.access_results(Access::load);
        self.move_stack_pointer(RESULT_BYTES);
        self.0.bind(running);
        // The same references are live at both calls and here, where the checker looks.
        self.0.returned();
    }

    /// Saves or restores, at the stack pointer, every register that a result can be in.
    fn access_results(&mut self, access: fn(Type) -> Access) {
        let mut offset = 0;
        for (ty, count) in RESULT_REGISTERS {
            for register in 0..count {
                self.access(access(ty), register, (SP, offset));
                offset += i64::from(ty.size());
            }
        }
    }

    fn mode_address(&mut self, transition: &Transition) {
        self.access(Access::load(Type::I64), SECOND_SCRATCH, self.in_frame(self.0.frame.locals[transition.thread]));
        self.add_offset(SECOND_SCRATCH, SECOND_SCRATCH, transition.mode_offset.into());
    }

    /// The outgoing arguments stay at the bottom of the frame. Every page is touched, in order.
    fn stack_alloc(&mut self, result: i64, size: i64, StackAlloc { zeroed }: StackAlloc) {
        let outgoing = i64::from(outgoing_bytes(self.0.frame));
        let alignment = i64::from(STACK_ALIGNMENT);
        let done = self.0.new_label();
        self.move_register(Type::I64, result, size);
        self.refer(CBZ.encode(Shape::X, &[result, 0]), done);
        if outgoing > 0 {
            self.move_stack_pointer(outgoing);
        }
        if zeroed {
            self.repeat_while(Condition::HI, |writer| {
                writer.put(STP_PRE, Shape::X, &[ZERO, ZERO, SP, -alignment]);
                writer.put(SUBS_IMM, Shape::X, &[result, result, alignment]);
            });
        } else {
            // A size beyond the address space goes on to the end of the stack, like any other that is too large.
            self.put(SUBS_SP, Shape::X, &[result, SP, result]);
            self.put(CSEL, Shape::X, &[result, result, ZERO, Condition::HS.0]);
            self.put(AND_IMM, Shape::X, &[result, result, -alignment]);
            self.repeat_while(Condition::HS, |writer| {
                writer.put(LDR, Shape::W, &[ZERO, SP, 0]);
                writer.move_stack_pointer(-PAGE_BYTES);
                writer.put(SUBS_SP, Shape::X, &[ZERO, SP, result]);
            });
            self.add_offset(SP, result, 0);
        }
        self.add_offset(result, SP, 0);
        if outgoing > 0 {
            self.move_stack_pointer(-outgoing);
        }
        self.0.bind(done);
    }

    fn copy_words(&mut self, destination: i64, source: Option<i64>, count: u32) {
        let word = i64::from(Type::POINTER_SIZE);
        self.integer(SCRATCH, i64::from(count) * word, Shape::X);
        self.repeat_while(Condition::NE, |writer| {
            writer.put(SUBS_IMM, Shape::X, &[SCRATCH, SCRATCH, word]);
            if let Some(source) = source {
                writer.put(LDR_INDEX, Shape::X, &[SECOND_SCRATCH, source, SCRATCH, 0]);
            }
            writer.put(STR_INDEX, Shape::X, &[source.map_or(ZERO, |_| SECOND_SCRATCH), destination, SCRATCH, 0]);
        });
    }

    pub fn switch(&mut self, index: i64, labels: &[Label]) {
        let (&default, cases) = labels.split_last().expect("a switch has a default");
        let distinct = (0..).zip(cases).filter(|&(_, &label)| label != default);
        if distinct.clone().count() <= LONGEST_CHAIN {
            distinct.for_each(|(case, &label)| self.jump_if(index, Condition::EQ, case, label));
            return self.jump(default);
        }
        self.jump_if(index, Condition::HS, cases.len() as i64, default);
        let table = self.0.jump_table(cases);
        self.relative_address(SCRATCH, table);
        self.put(LDR_UXTW, Shape::W, &[SCRATCH, SCRATCH, index, Shape::W.lane.into()]);
        self.label_address(SECOND_SCRATCH, self.0.start);
        self.put(ADD, Shape::X, &[SCRATCH, SCRATCH, SECOND_SCRATCH]);
        self.put(BR, Shape::X, &[SCRATCH]);
    }

    fn jump_if(&mut self, index: i64, condition: Condition, case: i64, label: Label) {
        if (condition, case) == (Condition::EQ, 0) {
            return self.refer(CBZ.encode(Shape::W, &[index, 0]), label);
        }
        if SUBS_IMM.accepts_at(2, Shape::W, case) {
            self.put(SUBS_IMM, Shape::W, &[ZERO, index, case]);
        } else {
            self.integer(SCRATCH, case, Shape::W);
            self.put(SUBS, Shape::W, &[ZERO, index, SCRATCH]);
        }
        self.refer(condition.branch(0), label);
    }
}
