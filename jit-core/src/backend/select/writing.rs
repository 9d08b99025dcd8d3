//! Writing machine instructions and their operands.

use super::Selector;
use crate::backend::code::{Constraints, MachineInst, Operand, Traits, VReg};
use crate::backend::isa::Isa;
use crate::backend::registers::Clobbers;
use crate::ir::Value;

/// The instruction whose operands are being written.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pending {
    pub op: u32,
    pub uses: u16,
    pub results: u16,
    pub traits: Traits,
    pub clobbers: Clobbers,
}

impl Pending {
    pub const BLANK: Self =
        Self { op: MachineInst::MARKER, uses: 0, results: 0, traits: Traits::empty(), clobbers: Clobbers::None };

    #[inline(always)]
    fn count(&mut self, operand: Operand) {
        match (operand.has(Constraints::DEF), operand.has(Constraints::FIXED)) {
            (true, false) => self.results += 1,
            (true, true) => (self.results, self.traits) = (self.results + 1, self.traits | Traits::CONSTRAINED),
            (false, true) => (self.uses, self.traits) = (self.uses + 1, self.traits | Traits::CONSTRAINED),
            (false, false) => (self.uses, self.traits) = (self.uses + 1, self.traits | Traits::FLEXIBLE),
        }
    }
}

impl<T: Isa> Selector<'_, T> {
    /// Adds an operand to the next instruction. Uses come before results.
    #[inline(always)]
    pub fn operand(&mut self, operand: Operand) {
        self.limited_operand(operand, Constraints::empty());
    }

    /// Adds an operand with further constraints. They are apart so that the operand itself can be a compile-time
    /// constant.
    #[inline(always)]
    pub fn limited_operand(&mut self, operand: Operand, limits: Constraints) {
        self.code.operands.push(operand.with(limits));
        self.pending.count(operand);
    }

    /// Writes an instruction that has the operands added so far, and these.
    #[inline(always)]
    pub fn emit(&mut self, op: T::Op, operands: &[Operand]) {
        self.operation(op);
        self.marker(operands);
    }

    /// A quicker [`Self::emit`] for when no operand or trait is pending.
    #[inline(always)]
    pub fn emit_whole(&mut self, op: T::Op, traits: Traits, operands: &[Operand]) {
        self.write_whole(op, Pending { traits, ..Pending::BLANK }, operands);
    }

    /// Says what the next instruction does.
    #[inline(always)]
    pub fn operation(&mut self, op: T::Op) {
        self.pending.op = self.ops.len() as u32;
        self.ops.push(op);
    }

    /// Gives the next instruction some traits.
    #[inline]
    pub fn with(&mut self, traits: Traits) -> &mut Self {
        self.pending.traits |= traits;
        self
    }

    #[inline(always)]
    pub(super) fn clobbering(&mut self, clobbers: Clobbers) -> &mut Self {
        self.pending.clobbers = clobbers;
        self.calls += u32::from(clobbers.is_call());
        self.with(if clobbers.is_call() { Traits::CONSTRAINED | Traits::CALLS } else { Traits::CONSTRAINED })
    }

    /// Writes the pending instruction, which is a marker unless it was given an operation.
    #[inline(always)]
    pub(super) fn marker(&mut self, operands: &[Operand]) {
        self.code.operands.extend_from_slice(operands);
        let mut pending = std::mem::replace(&mut self.pending, Pending::BLANK);
        operands.iter().for_each(|&operand| pending.count(operand));
        self.write(pending);
    }

    #[inline(always)]
    pub(super) fn write_whole(&mut self, op: T::Op, mut inst: Pending, operands: &[Operand]) {
        debug_assert!(self.pending.traits.is_empty() && self.pending.results == 0);
        inst.op = self.ops.len() as u32;
        self.ops.push(op);
        self.code.operands.extend_from_slice(operands);
        operands.iter().for_each(|&operand| inst.count(operand));
        self.write(inst);
    }

    #[inline(always)]
    pub(super) fn write(&mut self, Pending { op, uses, results, traits, clobbers }: Pending) {
        let count = uses + results;
        let traits = traits | self.ambient;
        let first = self.code.operands.len() as u32 - u32::from(count);
        self.code.insts.push(MachineInst { op, first, uses, count, traits, clobbers, source: self.source });
    }

    /// A move within one class, which is free if the source is not needed afterwards.
    pub fn copy(&mut self, to: VReg, from: VReg) {
        self.marker(&[Operand::read(from).with(Constraints::TIED), Operand::write(to)]);
    }

    pub fn copy_value(&mut self, to: Value, from: Value) {
        let to = self.reg(to);
        let from = self.reg(from);
        self.copy(to, from);
    }
}
