//! The allocator's moves, and what they change for the collector.

use super::{Emitter, Method};
use crate::backend::allocate::{Location, Move};
use crate::backend::checker::Event;
use crate::backend::code::{Demands, Operand, Origin, VReg, VRegData};
use crate::backend::isa::{Isa, Spot};
use crate::backend::registers::Reg;
use crate::ir::Type;

impl<T: Isa> Emitter<'_, T> {
    #[inline(never)]
    pub(super) fn store_results(&mut self, results: &[Operand]) {
        for result in results {
            let variable = &self.method.allocation.variables[result.vreg];
            if variable.stored_at_definition && result.reg.is_some() && !result.has(Demands::LAST) {
                self.any_transfer(
                    &Move::new(Location::memory(variable.owner), Location::reg(result.reg), variable.ty),
                    true,
                );
            }
        }
    }

    #[inline(never)]
    pub(super) fn any_transfer(&mut self, step: &Move, keep_flags: bool) {
        let Method { frame, allocation, .. } = self.method;
        if step.to.as_reg().is_none() {
            self.assembler.gc.set_slot(frame.tracked_index[allocation.variables[step.to.owner()].slot], true);
        }
        self.transfer(step, keep_flags);
    }

    /// Writes a move, once any slot that it writes has been noted. A source stays reported until the next instruction
    /// is done, which is safe because it stays up to date.
    #[inline(always)]
    pub(super) fn transfer(&mut self, step: &Move, keep_flags: bool) {
        let start = self.assembler.offset();
        if self.assembler.gc.interruptible {
            let reopen = self.track_move(step);
            self.write_move(step, keep_flags);
            self.assembler.gc.note(self.assembler.offset());
            if reopen {
                self.assembler.gc.resume(self.assembler.offset());
            }
        } else {
            self.write_move(step, keep_flags);
        }
        if self.verifies {
            self.add_to_trace(Event::Move { step: *step, start, end: self.assembler.offset() });
        }
    }

    /// Updates the reported registers. Returns whether it closed the range, for a move that may be several instructions.
    #[inline(always)]
    fn track_move(&mut self, step: &Move) -> bool {
        let (offset, gc) = (self.assembler.offset(), &mut self.assembler.gc);
        let is_exposed = match (step.to.as_reg(), step.from.as_reg()) {
            (Some(a), Some(b)) if step.swap => {
                let types = (gc.live.regs.type_of(a), gc.live.regs.type_of(b));
                gc.live.regs.set(a, types.1);
                gc.live.regs.set(b, types.0);
                types.0.is_gc() || types.1.is_gc()
            }
            (Some(to), from) => {
                let before = gc.live.regs;
                gc.live.regs.set(to, step.ty);
                from.is_none()
                    && before.type_of(to).is_gc()
                    && self.method.allocation.variables[step.from.owner()].constant
            }
            (None, from) => step.ty.is_gc() && from.is_none(),
        };
        is_exposed && gc.suspend_after(offset)
    }

    #[inline(always)]
    pub(super) fn write_move(&mut self, step: &Move, keep_flags: bool) {
        match (step.to.as_reg(), step.from.as_reg()) {
            (Some(to), Some(from)) if !step.swap => {
                T::copy(&mut self.assembler, step.ty, Spot::Reg(to), Spot::Reg(from), keep_flags)
            }
            (Some(to), None) => self.fill(step.ty, to, step.from.owner(), keep_flags),
            _ => self.write_other_move(step),
        }
    }

    #[inline(always)]
    fn spot(&self, owner: VReg) -> Spot {
        match self.method.code.vregs.get(owner) {
            Some(&VRegData { origin: Origin::Constant(constant), .. }) => Spot::Constant(constant),
            _ => Spot::Frame(self.assembler.slot(owner)),
        }
    }

    #[inline(never)]
    fn fill(&mut self, ty: Type, to: Reg, from: VReg, keep_flags: bool) {
        let from = self.spot(from);
        T::copy(&mut self.assembler, ty, Spot::Reg(to), from, keep_flags);
    }

    /// Only edges have moves from memory to memory, and no flags are live on them.
    #[inline(never)]
    fn write_other_move(&mut self, &Move { to, from, ty, .. }: &Move) {
        if let (Some(a), Some(b)) = (to.as_reg(), from.as_reg()) {
            return T::swap(&mut self.assembler, ty, a, b);
        }
        let to = Spot::Frame(self.assembler.slot(to.owner()));
        let from = from.as_reg().map_or_else(|| self.spot(from.owner()), Spot::Reg);
        T::copy(&mut self.assembler, ty, to, from, false);
    }
}
