//! The instruction that makes a call.

use jit_ee::Helper;

use super::super::Arm64;
use super::super::op::{Call, Callee, Op};
use super::super::registers::{CALL_TARGET, DISPATCH_CELL};
use crate::backend::code::{Address, Base, Constant, Operand, VReg};
use crate::backend::isa::{CallSite, CallTarget};
use crate::backend::runtime::EntryPoint;
use crate::backend::select::Selector;
use crate::error::Result;
use crate::ir::Type;

impl Selector<'_, Arm64> {
    pub(in super::super) fn call(&mut self, call: &CallSite) -> Result<()> {
        let mut transition = None;
        if let Some(&record) = call.transition {
            self.mention(record.frame);
            self.mention(record.thread);
            transition = Some(Box::new((record, self.runtime.helper(Helper::STOP_FOR_GC)?)));
        }
        let callee = self.callee(call);
        self.operation(Op::Call(Call { callee, transition, tail: call.tail }));
        Ok(())
    }

    /// Adds the operands that name the target. A tail call is one instruction after the epilog, so it cannot read a cell.
    fn callee(&mut self, &CallSite { target, tail, .. }: &CallSite) -> Callee {
        let code = match target {
            CallTarget::Entry(EntryPoint::NearCell(cell)) if tail => self.contents(Constant::Near(cell)),
            CallTarget::Entry(EntryPoint::FarCell(cell)) if tail => self.contents(Constant::Bits(cell)),
            CallTarget::Entry(entry) => return Callee::Entry(entry),
            CallTarget::Computed { address, .. } => self.reg(address),
            CallTarget::Cell(cell) => {
                let cell = self.reg(cell);
                let code = tail.then(|| self.load_code_address(cell));
                self.operand(Operand::read(cell).fixed(DISPATCH_CELL));
                let Some(code) = code else { return Callee::Cell };
                code
            }
        };
        self.operand(Operand::read(code).fixed(CALL_TARGET));
        Callee::Register
    }

    fn contents(&mut self, cell: Constant) -> VReg {
        let cell = self.constant(Type::I64, cell);
        self.load_code_address(cell)
    }

    fn load_code_address(&mut self, cell: VReg) -> VReg {
        let code = self.temp(Type::I64);
        self.load_from(Type::I64, code, Address::new(Base::Reg(cell), 0));
        code
    }
}
