//! The heuristics: which register to take, and which variable to evict.

use super::Variable;
use super::scan::Scan;
use crate::backend::code::{Constraints, MachineInst, Operand, Traits, VReg};
use crate::backend::registers::{Class, Clobbers, Reg, RegSet};

/// Calls of this total weight justify saving and restoring another callee-saved register.
const WORTH_SAVING: f32 = 0.04;
/// The same for measured weights. A push and a pop cost about what a store and a reload do, but take less code.
const WORTH_SAVING_MEASURED: f32 = 0.5;
/// A variable takes another's callee-saved register if its uses weigh this many times as much.
const WORTH_TAKING: f32 = 3.0;
/// How many instructions are searched for the next use of a variable.
const LOOKAHEAD: usize = 32;
const SHORT_LOOKAHEAD: usize = 6;

#[inline(always)]
fn among(reg: Reg, set: RegSet) -> Option<Reg> {
    (reg.is_some() && set.contains(reg)).then_some(reg)
}

/// In these methods, `variable` is the entry of the owner of a coalesced set.
impl Scan<'_, '_> {
    #[inline]
    pub fn free(&self, class: Class) -> RegSet {
        (self.file.allocatable & class.all()) - self.state.occupied
    }

    /// The register that a variable, or what is computed from it in place, would like.
    #[inline]
    pub fn hint(&self, variable: &Variable) -> Reg {
        if variable.hint.is_some() || variable.tied_result == variable.owner {
            variable.hint
        } else {
            self.shared(variable.tied_result).hint
        }
    }

    /// Sets the register hint of a value's variable, so that its other definitions choose the same register.
    #[inline]
    pub fn prefer(&mut self, vreg: VReg, reg: Reg) {
        let owner = self.owner(vreg);
        self.out.variables[owner].hint = reg;
    }

    /// Whether a callee-saved register preserves the whole value. Some preserve only the lower part of a vector.
    #[inline]
    pub fn survives_calls(&self, variable: &Variable) -> bool {
        variable.class != Class::Vector || variable.ty.size() <= self.file.preserved_vector_bytes
    }

    /// A callee-saved register among `free`, if crossing calls of this weight makes one worth it.
    #[inline(always)]
    pub fn preserved_for(&self, variable: &Variable, calls_crossed: f32, free: RegSet) -> Option<Reg> {
        if calls_crossed <= 0.0 {
            return None;
        }
        let candidates = free & self.file.preserved;
        if candidates.is_empty() || !self.survives_calls(variable) {
            return None;
        }
        let already_saved = candidates & self.out.used;
        if !already_saved.is_empty() {
            return among(self.hint(variable), already_saved).or_else(|| self.first_preserved(already_saved));
        }
        if calls_crossed < self.worth_saving() { None } else { self.first_preserved(candidates) }
    }

    #[inline]
    pub fn worth_saving(&self) -> f32 {
        if self.code.is_profiled { WORTH_SAVING_MEASURED } else { WORTH_SAVING }
    }

    #[inline]
    fn first_preserved(&self, choices: RegSet) -> Option<Reg> {
        self.file.preserved_order.iter().copied().find(|&reg| choices.contains(reg))
    }

    #[inline]
    fn allowed(&self, class: Class, operand: Operand, barred: RegSet) -> RegSet {
        let allowed = (self.file.allocatable & class.all()) - barred;
        if operand.has(Constraints::LOW) { allowed & self.file.low } else { allowed }
    }

    /// An empty register for a new value. `related` is a register that would make the instruction shorter.
    pub fn choose_for_result(&mut self, vreg: VReg, operand: Operand, barred: RegSet, related: Reg) -> Reg {
        let variable = self.shared(vreg);
        let owner = variable.owner;
        let mut calls_crossed = variable.calls_crossed;
        if variable.tied_result != owner {
            calls_crossed = calls_crossed.max(self.shared(variable.tied_result).calls_crossed);
        }
        let reg = self.choose(owner, self.allowed(variable.class, operand, barred), calls_crossed, related);
        self.out.variables[owner].hint = reg;
        reg
    }

    /// An empty register for a value that is in its slot, is a constant, or is in a register that will not do.
    #[inline]
    pub fn choose_for_reload(&mut self, operand: Operand) -> Reg {
        let variable = self.shared(operand.vreg);
        let calls_crossed =
            if operand.has(Constraints::LAST_USE) { 0.0 } else { variable.calls_crossed.min(WORTH_SAVING / 2.0) };
        self.choose(variable.owner, self.allowed(variable.class, operand, self.pinned), calls_crossed, Reg::NONE)
    }

    #[inline(always)]
    fn choose(&mut self, owner: VReg, allowed: RegSet, calls_crossed: f32, related: Reg) -> Reg {
        let free = self.choose_free(&self.out.variables[owner], allowed - self.state.occupied, calls_crossed, related);
        match free {
            Some(reg) if !self.shuffles => reg,
            _ => self.choose_by_force(allowed, free),
        }
    }

    #[cold]
    fn choose_by_force(&mut self, allowed: RegSet, free: Option<Reg>) -> Reg {
        let shuffled = self.session.shuffled().map(|number| (number % (2 * allowed.len()).max(1)) as usize);
        let reg = shuffled.and_then(|index| allowed.into_iter().nth(index)).or(free);
        let reg = reg.unwrap_or_else(|| self.choose_victim(allowed));
        if self.state.occupied.contains(reg) {
            self.evict(reg);
        }
        reg
    }

    /// Picks one of `free`, which must all be of the variable's register class.
    #[inline(always)]
    pub fn choose_free(&self, variable: &Variable, free: RegSet, calls_crossed: f32, related: Reg) -> Option<Reg> {
        let volatile = free - self.file.preserved;
        self.preserved_for(variable, calls_crossed, free)
            .or_else(|| among(self.hint(variable), free))
            .or_else(|| among(related, volatile))
            .or_else(|| volatile.first())
            .or_else(|| (free & self.out.used).first())
            .or_else(|| self.first_preserved(free))
    }

    /// The register to spill: the one whose next use is furthest away (Belady's rule). Among those that are not used
    /// within the lookahead, it is the one with the lowest spill weight.
    fn choose_victim(&self, mut candidates: RegSet) -> Reg {
        for operand in self.operands_ahead(0, LOOKAHEAD).filter(|operand| !operand.has(Constraints::DEF)) {
            let mut others = candidates;
            others.remove(self.register(operand.vreg));
            if !others.is_empty() {
                candidates = others;
            }
        }
        self.cheapest(candidates).expect("an instruction needs more registers than there are").0
    }

    /// The register whose eviction costs least, and that cost.
    fn cheapest(&self, candidates: RegSet) -> Option<(Reg, f32)> {
        let mut least = (candidates.first()?, f32::INFINITY);
        for reg in candidates {
            let cost = self.eviction_cost(reg);
            if cost < least.1 {
                least = (reg, cost);
            }
        }
        Some(least)
    }

    #[inline]
    fn eviction_cost(&self, reg: Reg) -> f32 {
        match self.holder(reg) {
            variable if variable.constant => 0.0,
            variable if self.state.holders[reg.index()].in_slot() => variable.use_weight,
            variable if variable.definition_weight > self.weight => variable.use_weight + self.weight,
            variable => variable.use_weight + variable.definition_weight,
        }
    }

    /// The register whose variable gains most from staying in a register across calls.
    #[inline(always)]
    pub fn most_deserving(&self, registers: RegSet) -> Option<Reg> {
        let mut others = registers.into_iter();
        let mut best = others.next()?;
        for reg in others {
            if self.holder(reg).gain() > self.holder(best).gain() {
                best = reg;
            }
        }
        Some(best)
    }

    /// The operands of some instructions of this block, up to the first call.
    fn operands_ahead(&self, skip: usize, count: usize) -> impl Iterator<Item = Operand> {
        let insts = self.code.insts[self.out.steps.len() + skip..self.block_end].iter().take(count);
        let mut past_call = false;
        let before_call =
            insts.take_while(move |inst| !std::mem::replace(&mut past_call, inst.clobbers == Clobbers::Call));
        before_call.flat_map(|inst| &self.operands[inst.operands()]).map(|operand| operand.get())
    }

    /// Whether a value that could be read from its slot is better loaded.
    pub fn is_used_again_soon(&self, operand: Operand) -> bool {
        !operand.has(Constraints::LAST_USE)
            && !self.free(self.out.variables[operand.vreg].class).is_empty()
            && self.operands_ahead(1, SHORT_LOOKAHEAD).any(|next| next.vreg == operand.vreg)
    }

    /// An empty register in which the variable that `reg` holds survives an instruction, unless it should be evicted.
    #[inline]
    pub fn choose_refuge(&mut self, reg: Reg, inst: &MachineInst) -> Option<Reg> {
        let variable = self.holder(reg);
        if variable.constant || (inst.traits.contains(Traits::UNMANAGED) && variable.ty.is_gc()) {
            return None;
        }
        let allowed = (self.file.allocatable & variable.class.all()) - self.pinned;
        let free = allowed - self.state.occupied;
        if !inst.is_call() {
            return self.choose_free(variable, free, variable.calls_crossed, Reg::NONE);
        }
        let in_slot = self.state.holders[reg.index()].in_slot();
        let calls_crossed = if in_slot { self.weight.min(WORTH_SAVING / 2.0) } else { variable.calls_crossed };
        if let Some(refuge) = self.preserved_for(variable, calls_crossed, free) {
            self.prefer(variable.owner, refuge);
            return Some(refuge);
        }
        let (weakest, cost) = self.cheapest(allowed & self.state.occupied & self.file.preserved)?;
        (self.survives_calls(variable) && variable.gain() > WORTH_TAKING * cost).then(|| {
            self.evict(weakest);
            weakest
        })
    }
}
