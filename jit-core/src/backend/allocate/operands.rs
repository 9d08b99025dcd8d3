//! Gives the operands of one instruction their registers, with the moves that this takes.

use std::cell::Cell;

use super::scan::{Operands, Scan};
use super::{Location, Move, Place, parallel};
use crate::backend::code::{Constraints, MachineInst, Operand, Traits};
use crate::backend::registers::{Class, Clobbers, Reg, RegSet};

#[inline(always)]
fn assign(operand: &Cell<Operand>, reg: Reg) {
    operand.set(Operand { reg, ..operand.get() });
}

/// The registers of the operands that have these constraints.
#[inline]
fn registers_of(operands: Operands, constraints: Constraints) -> RegSet {
    let mut registers = RegSet::EMPTY;
    let chosen = operands.iter().map(Cell::get).filter(|operand| operand.constraints.contains(constraints));
    chosen.for_each(|operand| registers.insert(operand.reg));
    registers
}

impl Scan<'_, '_> {
    /// Usually every use is in a register that will do, and the one result can have any free register.
    #[inline(always)]
    pub fn unconstrained(&mut self, inst: &MachineInst) {
        const PARTICULAR: Constraints = Constraints::TIED.union(Constraints::LOW).union(Constraints::EARLY_CLOBBER);
        let (uses, results) = self.operands[inst.operands()].split_at(inst.uses.into());
        let mut occupied = self.state.occupied;
        for cell in uses {
            let operand = cell.get();
            let variable = &self.out.variables[cell.get().vreg];
            if operand.has(PARTICULAR) || variable.placed_in != self.state.run {
                return self.general_operands(uses, results);
            }
            assign(cell, variable.reg);
            if operand.has(Constraints::LAST_USE) {
                occupied.remove(variable.reg);
            }
        }
        match results {
            [] => self.state.occupied = occupied,
            [result] if !result.get().has(PARTICULAR.union(Constraints::LAST_USE).union(Constraints::SLOT_OK)) => {
                self.state.occupied = occupied;
                self.plain_result(result, uses.first().map_or(Reg::NONE, |first| first.get().reg));
            }
            _ => self.general_operands(uses, results),
        }
    }

    #[inline(always)]
    fn plain_result(&mut self, result: &Cell<Operand>, related: Reg) {
        let vreg = result.get().vreg;
        let variable = &mut self.out.variables[vreg];
        let free = self.volatile[variable.class as usize] - self.state.occupied;
        let choice = match variable.hint {
            _ if variable.calls_crossed > 0.0 || variable.owner != vreg || variable.tied_result != vreg => None,
            Reg::NONE if related.is_some() && free.contains(related) => Some(related),
            Reg::NONE => free.first(),
            hint => Some(hint).filter(|&hint| free.contains(hint)),
        };
        let Some(reg) = choice else {
            let reg = self.choose_for_result(vreg, result.get(), RegSet::EMPTY, related);
            assign(result, reg);
            return self.occupy(Place::new(vreg, reg));
        };
        assign(result, reg);
        variable.hint = reg;
        self.state.hold(variable, Place::new(vreg, reg));
        self.out.used.insert(reg);
    }

    #[inline(never)]
    fn general_operands(&mut self, uses: Operands, results: Operands) {
        self.pinned = RegSet::EMPTY;
        self.flexible_uses(uses, results);
        for operand in uses.iter().map(Cell::get).filter(|operand| operand.has(Constraints::LAST_USE)) {
            self.state.occupied.remove(self.register(operand.vreg));
        }
        self.results(uses, results);
    }

    /// Gives each use that has no fixed register a register, or lets it read its spill slot.
    #[inline(always)]
    fn flexible_uses(&mut self, uses: Operands, results: Operands) {
        let barred = self.pinned;
        let mut tied = false;
        for operand in uses {
            if operand.get().has(Constraints::TIED) {
                tied = true;
                self.prepare_tie(uses, results[0].get());
            } else if !operand.get().has(Constraints::FIXED) {
                self.flexible_use(operand, barred);
            }
        }
        if tied {
            self.tie(&uses[0], &results[0], barred);
        }
    }

    #[inline]
    fn fits(&self, reg: Reg, operand: Operand, barred: RegSet) -> bool {
        reg.is_some() && !barred.contains(reg) && (!operand.has(Constraints::LOW) || self.file.low.contains(reg))
    }

    #[inline(always)]
    fn flexible_use(&mut self, cell: &Cell<Operand>, barred: RegSet) {
        let operand = cell.get();
        let variable = &self.out.variables[cell.get().vreg];
        let mut reg = self.state.register(variable);
        if !self.fits(reg, operand, barred) {
            let in_slot = !reg.is_some() && !variable.constant;
            if in_slot && operand.has(Constraints::SLOT_OK) && !self.is_used_again_soon(operand) {
                return assign(cell, Reg::NONE);
            }
            reg = self.reload(operand);
        }
        self.pinned.insert(reg);
        assign(cell, reg);
    }

    #[inline(never)]
    fn reload(&mut self, operand: Operand) -> Reg {
        let reg = self.choose_for_reload(operand);
        self.relocate(operand.vreg, reg);
        reg
    }

    /// Exchanges the operands of a commutative instruction if the second is the better one to overwrite.
    #[inline(always)]
    fn prepare_tie(&mut self, uses: Operands, result: Operand) {
        if !uses[0].get().has(Constraints::COMMUTES) {
            return;
        }
        let hint = self.hint(self.shared(result.vreg));
        let merit = |operand: Operand| match self.register(operand.vreg) {
            reg if !reg.is_some() || !operand.has(Constraints::LAST_USE) => 0,
            reg => 1 + u8::from(reg == hint),
        };
        let first = uses[0].get();
        let second = uses[1].get();
        if merit(second) > merit(first) {
            let adopt = |to: Operand, from: Operand| Operand {
                vreg: from.vreg,
                constraints: (to.constraints - Constraints::LAST_USE) | (from.constraints & Constraints::LAST_USE),
                ..to
            };
            uses[0].set(adopt(first, second));
            uses[1].set(adopt(second, first));
        }
    }

    /// Puts the first use into a register that the result may overwrite.
    #[inline(always)]
    fn tie(&mut self, first: &Cell<Operand>, result: &Cell<Operand>, barred: RegSet) {
        let operand = first.get();
        let mut reg = self.register(operand.vreg);
        if !operand.has(Constraints::LAST_USE) || !self.fits(reg, operand, barred) {
            self.pinned.insert(reg);
            reg = self.choose_for_result(result.get().vreg, operand, self.pinned, Reg::NONE);
            self.fetch(operand.vreg, reg);
        }
        self.pinned.insert(reg);
        assign(first, reg);
        assign(result, reg);
    }

    /// Results that already have a register, being fixed or tied, must come first.
    #[inline(always)]
    fn results(&mut self, uses: Operands, results: Operands) {
        match results {
            [] => {}
            [result] if result.get().reg.is_some() && !result.get().has(Constraints::LAST_USE) => {
                self.occupy(Place::new(result.get().vreg, result.get().reg));
            }
            _ => self.any_results(uses, results),
        }
    }

    #[inline(never)]
    fn any_results(&mut self, uses: Operands, results: Operands) {
        let mut written = RegSet::EMPTY;
        let mut dead = RegSet::EMPTY;
        for result in results {
            let operand @ Operand { vreg, mut reg, .. } = result.get();
            if operand.has(Constraints::SLOT_OK) {
                let owner = self.owner(vreg);
                self.out.variables[owner].definition_weight -= self.weight;
                self.out.spill(owner);
                continue;
            }
            if !reg.is_some() {
                let barred = if operand.has(Constraints::EARLY_CLOBBER) {
                    written | registers_of(uses, Constraints::empty())
                } else {
                    written
                };
                reg = self.choose_for_result(
                    vreg,
                    operand,
                    barred,
                    uses.first().map_or(Reg::NONE, |first| first.get().reg),
                );
                assign(result, reg);
            }
            written.insert(reg);
            if operand.has(Constraints::LAST_USE) {
                dead.insert(reg);
            }
            self.occupy(Place::new(vreg, reg));
        }
        self.state.occupied = self.state.occupied - dead;
    }

    /// An instruction that names or destroys registers. Its arguments move in while what is in their way moves out.
    #[inline(never)]
    pub fn constrained(&mut self, inst: &MachineInst) {
        let (uses, results) = self.operands[inst.operands()].split_at(inst.uses.into());
        if inst.traits.contains(Traits::FLEXIBLE) {
            self.flexible_uses_among_fixed(uses, results);
        }
        let start = self.out.moves.len();
        let mut written = RegSet::EMPTY;
        let mut in_order = true;
        for operand in uses.iter().map(Cell::get) {
            let variable = &self.out.variables[operand.vreg];
            let from = self.state.register(variable);
            if from != operand.reg && operand.has(Constraints::FIXED) {
                self.out.moves.push(Move::new(Location::reg(operand.reg), variable.location(from), variable.ty));
                in_order &= !(from.is_some() && written.contains(from));
                written.insert(operand.reg);
            }
            if from.is_some() && operand.has(Constraints::LAST_USE) {
                self.state.occupied.remove(from);
            }
        }
        for result in results.iter().map(Cell::get).filter(|result| result.has(Constraints::FIXED)) {
            written.insert(result.reg);
            self.fixed_results.insert(result.reg);
        }
        let written = written | self.file.clobbers[inst.clobbers as usize];
        let mut displaced = self.state.occupied & written;
        if inst.traits.contains(Traits::UNMANAGED) || self.file.preserved_vector_bytes > 0 {
            displaced = displaced | self.unsafe_across(inst);
        }
        if !displaced.is_empty() {
            self.displace(displaced, written, inst, uses);
            in_order = false;
        }
        if !in_order && self.out.moves.len() > start + 1 {
            parallel::order(&mut self.out.moves, start, |_| unreachable!("no slot is both read and written"));
        }
        self.results(uses, results);
    }

    #[inline(never)]
    fn flexible_uses_among_fixed(&mut self, uses: Operands, results: Operands) {
        self.pinned = registers_of(uses, Constraints::FIXED);
        self.flexible_uses(uses, results);
    }

    /// The callee-saved registers that must be emptied all the same: those with references across an unmanaged call,
    /// and those with a vector that is only partly preserved.
    #[inline(never)]
    fn unsafe_across(&self, inst: &MachineInst) -> RegSet {
        let references = if inst.traits.contains(Traits::UNMANAGED) { self.state.reported().all() } else { 0 };
        let mut unsafe_registers = RegSet::new(references, 0, 0);
        if self.file.preserved_vector_bytes > 0 && inst.clobbers == Clobbers::Call {
            let vectors = self.state.occupied & self.file.preserved & Class::Vector.all();
            let cut = vectors.into_iter().filter(|&reg| !self.survives_calls(self.holder(reg)));
            cut.for_each(|reg| unsafe_registers.insert(reg));
        }
        unsafe_registers
    }

    #[inline(never)]
    fn displace(&mut self, mut displaced: RegSet, written: RegSet, inst: &MachineInst, uses: Operands) {
        // A refuge from a call is callee-saved, and so holds no argument, but it may hold the target.
        let may_meet_uses = !inst.is_call() || inst.traits.contains(Traits::FLEXIBLE);
        self.pinned =
            written | displaced | if may_meet_uses { registers_of(uses, Constraints::empty()) } else { RegSet::EMPTY };
        while let Some(reg) = self.most_deserving(displaced) {
            displaced.remove(reg);
            match self.choose_refuge(reg, inst) {
                Some(refuge) => {
                    self.relocate(self.state.holders[reg.index()].vreg(), refuge);
                    self.pinned.insert(refuge);
                }
                None => self.evict(reg),
            }
        }
    }
}
