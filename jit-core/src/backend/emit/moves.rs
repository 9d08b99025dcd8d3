//! The allocator's moves, and what they change for the collector.

use super::{Emitter, Method};
use crate::backend::allocate::{Location, Move};
use crate::backend::checker::Event;
use crate::backend::code::{Constraints, Operand, Origin, VReg, VRegData};
use crate::backend::isa::{CpuFlags, Isa, Storage};
use crate::backend::registers::Reg;
use crate::ir::Type;

impl<T: Isa> Emitter<'_, T> {
    #[inline(never)]
    pub(super) fn store_results(&mut self, results: &[Operand]) {
        for result in results {
            let variable = &self.method.allocation.variables[result.vreg];
            if variable.stored_at_definition && result.reg.is_some() && !result.has(Constraints::LAST_USE) {
                self.any_transfer(
                    &Move::new(Location::memory(variable.owner), Location::reg(result.reg), variable.ty),
                    CpuFlags::Live,
                );
            }
        }
    }

    #[inline(never)]
    pub(super) fn any_transfer(&mut self, step: &Move, flags: CpuFlags) {
        let Method { frame, allocation, .. } = self.method;
        if step.to.as_reg().is_none() {
            self.assembler.gc.set_live(frame.tracked_index[allocation.variables[step.to.owner()].slot]);
        }
        self.transfer(step, flags);
    }

    /// Writes a move, once any slot that it writes has been noted. A source stays reported until the next instruction
    /// is done, which is safe because it stays up to date.
    #[inline(always)]
    pub(super) fn transfer(&mut self, step: &Move, flags: CpuFlags) {
        let start = self.assembler.offset();
        if self.assembler.gc.interruptible {
            let reopen = self.track_move(step);
            self.write_move(step, flags);
            self.assembler.gc.note(self.assembler.offset());
            if reopen {
                self.assembler.gc.resume(self.assembler.offset());
            }
        } else {
            self.write_move(step, flags);
        }
        if self.verifies {
            self.add_to_trace(Event::Move { step: *step, start, end: self.assembler.offset() });
        }
    }

    /// Updates the reported registers. Returns whether it closed the range, for a move that may be several instructions.
    #[inline(always)]
    fn track_move(&mut self, step: &Move) -> bool {
        let offset = self.assembler.offset();
        let gc = &mut self.assembler.gc;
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
    pub(super) fn write_move(&mut self, step: &Move, flags: CpuFlags) {
        match (step.to.as_reg(), step.from.as_reg()) {
            (Some(to), Some(from)) if !step.swap => {
                T::copy(&mut self.assembler, step.ty, Storage::Reg(to), Storage::Reg(from), flags)
            }
            (Some(to), None) => self.reload(step.ty, to, step.from.owner(), flags),
            _ => self.write_other_move(step),
        }
    }

    #[inline(always)]
    fn storage(&self, owner: VReg) -> Storage {
        match self.method.code.vregs.get(owner) {
            Some(&VRegData { origin: Origin::Constant(constant), .. }) => Storage::Constant(constant),
            _ => Storage::Frame(self.assembler.slot(owner)),
        }
    }

    #[inline(never)]
    fn reload(&mut self, ty: Type, to: Reg, from: VReg, flags: CpuFlags) {
        let from = self.storage(from);
        T::copy(&mut self.assembler, ty, Storage::Reg(to), from, flags);
    }

    /// Only edges have moves from memory to memory, and no flags are live on them.
    #[inline(never)]
    fn write_other_move(&mut self, &Move { to, from, ty, .. }: &Move) {
        if let (Some(a), Some(b)) = (to.as_reg(), from.as_reg()) {
            return T::swap(&mut self.assembler, ty, a, b);
        }
        let to = Storage::Frame(self.assembler.slot(to.owner()));
        let from = from.as_reg().map_or_else(|| self.storage(from.owner()), Storage::Reg);
        T::copy(&mut self.assembler, ty, to, from, CpuFlags::Dead);
    }
}
