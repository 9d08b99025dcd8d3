//! The heuristics: which register to take, and which variable to evict.

use super::Variable;
use super::scan::Scan;
use crate::backend::code::{Demands, MachineInst, Operand, Traits, VReg};
use crate::backend::registers::{Class, Clobbers, Reg, RegSet};

/// Calls of this total weight justify saving and restoring another callee-saved register.
const WORTH_SAVING: f32 = 0.04;
/// A variable takes another's callee-saved register if its uses weigh this many times as much.
const WORTH_TAKING: f32 = 3.0;
/// How many instructions are searched for the next use of a variable.
const LOOKAHEAD: usize = 32;
const SHORT_LOOKAHEAD: usize = 6;

#[inline]
fn lowest(class: Class, bits: u32) -> Option<Reg> {
    Reg::each(class, bits).next()
}

impl Scan<'_, '_> {
    #[inline]
    pub fn free(&self, class: Class) -> u32 {
        self.file.allocatable.of(class) & !self.occupied.of(class)
    }

    /// The register that a variable, or what is computed from it in place, would like.
    #[inline]
    pub fn hint(&self, owner: VReg) -> Reg {
        let variable = &self.variables[owner];
        if variable.hint.is_some() { variable.hint } else { self.variables[self.owner(variable.heir)].hint }
    }

    /// A callee-saved register among `free`, if crossing calls of this weight makes one worth it.
    pub fn preserved_for(&self, variable: &Variable, crossing: f32, free: u32) -> Option<Reg> {
        let class = variable.class;
        let candidates = free & self.file.preserved.of(class);
        if crossing == 0.0
            || candidates == 0
            || (class == Class::Vector && variable.ty.size() > self.file.preserved_vector_bytes)
        {
            return None;
        }
        let among = |bits: u32| move |reg: &Reg| reg.is(class) && bits & reg.bit() != 0;
        let already_saved = candidates & self.used.of(class);
        let choices = if already_saved != 0 || crossing < WORTH_SAVING { already_saved } else { candidates };
        let hint = Some(self.hint(variable.owner)).filter(among(already_saved));
        hint.or_else(|| self.file.preserved_order.iter().copied().find(among(choices)))
    }

    #[inline]
    fn allowed(&self, class: Class, operand: Operand, barred: RegSet) -> u32 {
        let allowed = self.file.allocatable.of(class) & !barred.of(class);
        if operand.has(Demands::LOW) { allowed & self.file.low.of(class) } else { allowed }
    }

    /// An empty register for a new value. `related` is a register that would make the instruction shorter.
    #[inline]
    pub fn choose_for_result(&mut self, owner: VReg, operand: Operand, barred: RegSet, related: Reg) -> Reg {
        let variable = &self.variables[owner];
        let crossing = variable.crossing.max(self.variables[self.owner(variable.heir)].crossing);
        let reg = self.choose(owner, self.allowed(variable.class, operand, barred), crossing, related);
        // The variable's other definitions should agree with this one.
        self.variables[owner].hint = reg;
        reg
    }

    /// An empty register for a value that is in its slot, is a constant, or is in a register that will not do.
    pub fn choose_for_reload(&mut self, owner: VReg, operand: Operand) -> Reg {
        let variable = &self.variables[owner];
        let crossing = if operand.has(Demands::LAST) { 0.0 } else { variable.crossing.min(WORTH_SAVING / 2.0) };
        self.choose(owner, self.allowed(variable.class, operand, self.pinned), crossing, Reg::NONE)
    }

    #[inline]
    fn choose(&mut self, owner: VReg, allowed: u32, crossing: f32, related: Reg) -> Reg {
        let class = self.variables[owner].class;
        let free = allowed & !self.occupied.of(class);
        let reg = self.shuffled(class, allowed).or_else(|| self.choose_free(owner, free, crossing, related));
        let reg = reg.unwrap_or_else(|| self.choose_victim(class, allowed));
        if self.occupied.contains(reg) {
            self.evict(reg);
        }
        reg
    }

    #[inline]
    pub fn choose_free(&self, owner: VReg, free: u32, crossing: f32, related: Reg) -> Option<Reg> {
        let variable = &self.variables[owner];
        let class = variable.class;
        if crossing > 0.0
            && let Some(reg) = self.preserved_for(variable, crossing, free)
        {
            return Some(reg);
        }
        let volatile = free & !self.file.preserved.of(class);
        let among = |reg: Reg, bits: u32| (reg.is(class) && bits & reg.bit() != 0).then_some(reg);
        among(self.hint(owner), free)
            .or_else(|| among(related, volatile))
            .or_else(|| lowest(class, volatile))
            .or_else(|| lowest(class, free & self.used.of(class)))
            .or_else(|| self.file.preserved_order.iter().find_map(|&reg| among(reg, free)))
    }

    #[inline]
    fn shuffled(&mut self, class: Class, allowed: u32) -> Option<Reg> {
        let number = self.session.shuffled()?;
        Reg::each(class, allowed).nth((number % (2 * allowed.count_ones()).max(1)) as usize)
    }

    /// The register whose variable is needed last, or if several are not needed soon, least.
    #[cold]
    fn choose_victim(&self, class: Class, mut candidates: u32) -> Reg {
        for operand in self.operands_ahead(0, LOOKAHEAD).filter(|operand| !operand.has(Demands::DEF)) {
            let variable = &self.variables[self.owner(operand.vreg)];
            let reg = variable.place.reg;
            if reg.is(class) && self.holders[reg.index()] == variable.owner && candidates != reg.bit() {
                candidates &= !reg.bit();
            }
        }
        let cheapest = Reg::each(class, candidates).min_by_key(|&reg| self.eviction_cost(reg).to_bits());
        cheapest.expect("an instruction needs more registers than there are")
    }

    fn eviction_cost(&self, reg: Reg) -> f32 {
        match self.holder(reg) {
            variable if variable.constant => 0.0,
            variable if variable.place.in_slot => variable.use_weight,
            variable => variable.use_weight + variable.definition_weight.clamp(0.0, self.weight),
        }
    }

    /// The operands of some instructions of this block, up to the first call.
    fn operands_ahead(&self, skip: usize, count: usize) -> impl Iterator<Item = &Operand> {
        let insts = self.code.insts[self.position + skip..self.block_end].iter().take(count);
        let mut past_call = false;
        let before_call =
            insts.take_while(move |inst| !std::mem::replace(&mut past_call, inst.clobbers == Clobbers::Call));
        before_call.flat_map(|inst| &self.operands[inst.operands()])
    }

    /// Whether a value that could be read from its slot is better loaded.
    pub fn is_used_again_soon(&self, operand: Operand) -> bool {
        !operand.has(Demands::LAST)
            && self.free(self.variables[operand.vreg].class) != 0
            && self.operands_ahead(1, SHORT_LOOKAHEAD).any(|next| next.vreg == operand.vreg)
    }

    /// An empty register in which the variable that `reg` holds survives an instruction, unless it should be evicted.
    pub fn choose_refuge(&mut self, reg: Reg, inst: MachineInst) -> Option<Reg> {
        let variable = *self.holder(reg);
        let class = variable.class;
        if variable.constant || (inst.traits.contains(Traits::UNMANAGED) && variable.ty.is_gc()) {
            return None;
        }
        let allowed = self.file.allocatable.of(class) & !self.pinned.of(class);
        let free = allowed & !self.occupied.of(class);
        if !matches!(inst.clobbers, Clobbers::Call | Clobbers::Barrier) {
            return self.choose_free(variable.owner, free, variable.crossing, Reg::NONE);
        }
        let crossing = if variable.place.in_slot { self.weight.min(WORTH_SAVING / 2.0) } else { variable.crossing };
        if let Some(refuge) = self.preserved_for(&variable, crossing, free) {
            self.variables[variable.owner].hint = refuge;
            return Some(refuge);
        }
        let taken = allowed & self.occupied.of(class) & self.file.preserved.of(class);
        let weakest = Reg::each(class, taken).min_by_key(|&other| self.eviction_cost(other).to_bits())?;
        let fits = class == Class::General || variable.ty.size() <= self.file.preserved_vector_bytes;
        (fits && variable.gain() > WORTH_TAKING * self.eviction_cost(weakest)).then(|| {
            self.evict(weakest);
            weakest
        })
    }
}
