//! Phi coalescing: joins block parameters with the arguments that they do not interfere with, which removes the moves.
//!
//! First all are joined optimistically, into *webs*. Few webs have members that interfere, that is, are live together.
//! Such a web is taken apart and joined again as far as possible, heaviest edges first.

use super::liveness::{Global, Liveness};
use super::{Variable, Variables, members};
use crate::backend::code::{Code, Origin, VReg};
use crate::ir::Table;

/// For each instruction of the method, this many pairs of values may be compared or instructions be searched.
/// After that, no more webs are joined.
const STEPS_PER_INSTRUCTION: usize = 100;
const NONE: u32 = u32::MAX;

/// A parameter, and an argument that an edge of this weight passes to it.
#[derive(Clone, Copy)]
struct Pair {
    weight: f32,
    param: VReg,
    arg: VReg,
}

struct Coalescer<'a> {
    code: &'a Code,
    liveness: &'a Liveness,
    variables: &'a mut Variables,
    budget: usize,
    /// The members of the current web, sorted. Each key has the position of the definition in its upper half.
    web: Vec<u64>,
    /// For each group of globals, the members of that web that have been looked at.
    earlier: Vec<u64>,
    /// For each member of a web that was taken apart, the start of a list in `conflicts`. Empty until there is one.
    first_conflict: Table<VReg, Option<u32>>,
    /// A value, and the next entry of the list.
    conflicts: Vec<(VReg, u32)>,
}

#[inline(never)]
pub fn run(code: &Code, liveness: &Liveness, variables: &mut Variables) {
    let mut pairs = Vec::with_capacity(code.lists.len());
    let mut owners = Vec::with_capacity(code.lists.len());
    for edge in code.edges.iter().filter(|edge| !edge.args.is_empty()) {
        for (&param, &arg) in code.list(code.nodes[edge.to].params).iter().zip(code.list(edge.args)) {
            let a = &variables[param];
            let b = &variables[arg];
            if b.constant || a.ty != b.ty || a.use_weight == 0.0 {
                continue;
            }
            pairs.push(Pair { weight: edge.weight, param, arg });
            if a.owner != b.owner {
                let (owner, other) = rank(code, variables, a.owner, b.owner);
                if variables[owner].next_member == VReg::NONE {
                    owners.push(owner);
                }
                link(variables, owner, other);
            }
        }
    }
    let mut coalescer = Coalescer {
        code,
        liveness,
        variables,
        budget: STEPS_PER_INSTRUCTION * code.insts.len(),
        web: Vec::with_capacity(2 * pairs.len()),
        earlier: vec![0; liveness.groups.len()],
        first_conflict: Table::default(),
        conflicts: Vec::new(),
    };
    owners.retain(|&owner| coalescer.variables[owner].owner == owner);
    owners.iter().for_each(|&owner| coalescer.settle(owner));
    if !coalescer.conflicts.is_empty() {
        coalescer.join_again(pairs);
    }
}

impl Coalescer<'_> {
    /// Makes a web one variable, or takes it apart.
    #[inline]
    fn settle(&mut self, owner: VReg) {
        self.web.clear();
        for (vreg, member) in members(self.variables, owner) {
            self.web.push(u64::from(member.start) << 32 | u64::from(vreg.0));
        }
        self.web.sort_unstable();
        let known = self.conflicts.len();
        (0..self.web.len()).for_each(|index| self.find_conflicts(index));
        let is_sound = self.conflicts.len() == known && self.budget > 0;
        for vreg in self.web.iter().map(|&key| VReg(key as u32)) {
            let member = &mut self.variables[vreg];
            if let Some(earlier) = self.earlier.get_mut(member.global.group() as usize) {
                *earlier = 0;
            }
            if is_sound {
                if vreg != owner {
                    add_weights(self.variables, owner, vreg);
                }
                continue;
            }
            member.owner = vreg;
            member.next_member = VReg::NONE;
            if let Some(first) = self.first_conflict.get_mut(vreg.0 as usize) {
                *first = first.or(Some(NONE)).filter(|_| self.budget > 0);
            }
        }
    }

    /// In SSA form two values are live together only if the one defined first is live where the other is defined.
    #[inline]
    fn find_conflicts(&mut self, index: usize) {
        let vreg = VReg(self.web[index] as u32);
        let liveness = self.liveness;
        let Variable { home, global, .. } = self.variables[vreg];
        if self.budget == 0 {
            return;
        }
        for word in liveness.words(home) {
            let live_in = word.live_in & self.earlier[word.group as usize];
            liveness.each(word.group, live_in).for_each(|earlier| self.compare(earlier, vreg));
        }
        for before in (0..index).rev() {
            let earlier = VReg(self.web[before] as u32);
            if self.variables[earlier].home != home {
                break;
            }
            self.compare(earlier, vreg);
        }
        if global != Global::NONE {
            self.earlier[global.group() as usize] |= global.bit();
        }
    }

    /// Records whether two values interfere. `earlier` is live into the block that defines `later`, or is defined
    /// before it in that block.
    #[inline(never)]
    fn compare(&mut self, earlier: VReg, later: VReg) {
        let code = self.code;
        let first = &self.variables[earlier];
        let second = &self.variables[later];
        let data = &code.nodes[second.home];
        let mut steps = 1;
        let mut is_used_later = || {
            let rest = &code.insts[second.start.div_ceil(2) as usize..data.insts.end() as usize];
            steps += rest.len() + data.args().len();
            code.list(data.args()).contains(&earlier)
                || rest.iter().any(|inst| code.operands[inst.operands()].iter().any(|operand| operand.vreg == earlier))
        };
        let conflicts = first.end >= second.start
            && (first.end < 2 * data.insts.end()
                || self.liveness.is_live_out(second.home, first.global)
                || is_used_later());
        self.budget = self.budget.saturating_sub(steps);
        if conflicts {
            self.first_conflict.resize(self.variables.len(), None);
            for (vreg, other) in [(earlier, later), (later, earlier)] {
                let next = self.first_conflict[vreg].replace(self.conflicts.len() as u32);
                self.conflicts.push((other, next.unwrap_or(NONE)));
            }
        }
    }

    #[inline(never)]
    fn join_again(&mut self, mut pairs: Vec<Pair>) {
        pairs.retain(|pair| self.first_conflict[pair.param].is_some());
        pairs.sort_by_key(|pair| !pair.weight.to_bits());
        for Pair { param, arg, .. } in pairs {
            let a = self.variables[param].owner;
            let b = self.variables[arg].owner;
            if a == b {
                continue;
            }
            let (owner, other) = rank(self.code, self.variables, a, b);
            if !self.may_conflict(owner, other) {
                link(self.variables, owner, other);
                add_weights(self.variables, owner, other);
            }
        }
    }

    fn may_conflict(&mut self, owner: VReg, other: VReg) -> bool {
        members(self.variables, other).any(|(member, _)| {
            let mut next = self.first_conflict[member].unwrap_or(NONE);
            self.budget = self.budget.saturating_sub(1);
            while let Some(&(rival, after)) = self.conflicts.get(next as usize) {
                if self.variables[rival].owner == owner {
                    return true;
                }
                next = after;
                self.budget = self.budget.saturating_sub(1);
            }
            self.budget == 0
        })
    }
}

/// Orders two owners for a union. The first remains the owner: it is a stack parameter, whose origin says where the
/// slot is, or else the one with more members.
#[inline(always)]
fn rank(code: &Code, variables: &Variables, a: VReg, b: VReg) -> (VReg, VReg) {
    let is_incoming = |vreg: VReg| matches!(code.vregs[vreg].origin, Origin::Incoming(_));
    let is_smaller = || {
        let mut others = members(variables, b);
        members(variables, a).all(|_| others.next().is_some()) && others.next().is_some()
    };
    let is_alone = variables[b].next_member == VReg::NONE;
    if is_incoming(b) || (!is_alone && !is_incoming(a) && is_smaller()) { (b, a) } else { (a, b) }
}

#[inline(always)]
fn link(variables: &mut Variables, owner: VReg, other: VReg) {
    let rest = std::mem::replace(&mut variables[owner].next_member, other);
    let mut member = &mut variables[other];
    while member.next_member != VReg::NONE {
        let next = member.next_member;
        member.owner = owner;
        member = &mut variables[next];
    }
    member.owner = owner;
    member.next_member = rest;
}

#[inline(always)]
fn add_weights(variables: &mut Variables, owner: VReg, other: VReg) {
    let Variable { calls_crossed, use_weight, definition_weight, hint, .. } = variables[other];
    let owner = &mut variables[owner];
    owner.calls_crossed += calls_crossed;
    owner.use_weight += use_weight;
    owner.definition_weight += definition_weight;
    if !owner.hint.is_some() {
        owner.hint = hint;
    }
}
