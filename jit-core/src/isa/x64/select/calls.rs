//! The instruction that makes a call.

use jit_ee::Helper;

use super::X64;
use crate::backend::code::{Address, Base, Constant, Operand, Unmanaged, VReg};
use crate::backend::isa::{CallSite, CallTarget, Folding};
use crate::backend::registers::Reg;
use crate::backend::runtime::EntryPoint;
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::{self, Transition, Type, Value};
use crate::isa::x64::op::{Instruction, Op, field};
use crate::isa::x64::opcodes;
use crate::isa::x64::registers::{R11, RAX};

impl Selector<'_, X64> {
    /// Each way of naming the target adds its own operands.
    #[inline(always)]
    pub fn call(&mut self, call: &CallSite) -> Result<()> {
        match call.target {
            CallTarget::Entry(entry) if call.transition.is_none() && !call.tail => self.operation(Op::Call(entry)),
            _ => return self.any_call(call),
        }
        Ok(())
    }

    #[inline(never)]
    fn any_call(&mut self, &CallSite { target, transition, tail }: &CallSite) -> Result<()> {
        let op = match (target, transition) {
            (target, Some(transition)) => self.unmanaged(target, transition)?,
            (target, None) if tail => self.tail_jump(target),
            (CallTarget::Entry(entry), None) => Op::Call(entry),
            (CallTarget::Cell(cell), None) => {
                let cell = self.reg(cell);
                let constant = self.code.constant(cell).map(|_| cell);
                if constant.is_none() {
                    self.operand(Operand::read(cell).fixed(R11));
                }
                Op::CallCell(constant)
            }
            (CallTarget::Computed { address, folding }, None) => {
                let source = self.source_if(folding, address);
                let first = self.code.operands.len();
                let instruction = self.draft(opcodes::CALL).rm(source).instruction;
                // No argument goes there.
                self.code.operands[first..].iter_mut().take(1).for_each(|operand| operand.reg = RAX);
                Op::CallIndirect(instruction)
            }
        };
        self.operation(op);
        Ok(())
    }

    fn unmanaged(&mut self, target: CallTarget, transition: &Transition) -> Result<Op> {
        let entry = match target {
            CallTarget::Entry(entry) => Some(entry),
            CallTarget::Computed { address, .. } | CallTarget::Cell(address) => {
                let address = self.reg(address);
                self.operand(Operand::read(address).fixed(RAX));
                None
            }
        };
        self.mention(transition.frame);
        self.mention(transition.thread);
        let stop_for_gc = self.runtime.helper(Helper::STOP_FOR_GC)?;
        self.code.unmanaged.push(Unmanaged { entry, transition: *transition, stop_for_gc });
        Ok(Op::Unmanaged(self.code.unmanaged.len() as u32 - 1))
    }

    /// The jump comes after the epilog, so it must be one instruction that needs neither the frame nor a saved register.
    fn tail_jump(&mut self, target: CallTarget) -> Op {
        let (vreg, reg, offset) = match target {
            CallTarget::Entry(EntryPoint::FarCell(cell)) => {
                (self.constant(Type::I64, Constant::Bits(cell)), RAX, Some(0))
            }
            CallTarget::Entry(entry) => return Op::TailJump(entry),
            CallTarget::Cell(cell) => (self.reg(cell), R11, Some(0)),
            CallTarget::Computed { address, folding } => self.tail_target(address, folding),
        };
        self.operand(Operand::read(vreg).fixed(reg).field(if offset.is_some() { field::BASE } else { field::RM }));
        let memory = offset.map(|offset| Address::new(Base::Reg(vreg), offset));
        Op::Plain(Instruction { opcode: opcodes::TAIL_JMP, memory, immediate: 0 })
    }

    /// A value for a register, and the offset from it at which the code address is, unless it is that address.
    fn tail_target(&mut self, address: Value, folding: Folding) -> (VReg, Reg, Option<i32>) {
        let inst = &self.function[address];
        match inst.op {
            ir::Op::Load { offset, .. } if folding == Folding::Allowed && self.foldable_load(address).is_some() => {
                self.absorb(address);
                (self.reg(inst.arg(0)), RAX, Some(offset))
            }
            _ => (self.reg(address), RAX, None),
        }
    }
}
