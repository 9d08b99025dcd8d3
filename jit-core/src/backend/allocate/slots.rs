//! Spill slots. Variables of one type share a slot if one is dead before the other starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::liveness::Global;
use super::{Allocation, Slot, SlotData, Variable, members};
use crate::backend::code::{Code, Node, Origin, VReg};
use crate::ir::{Region, Table, Type};

/// The slots of one type in one region, by the position after which each is free. A filter runs while the frame below
/// it is still reported, so regions do not share.
struct Pool {
    ty: Type,
    region: Region,
    slots: BinaryHeap<Reverse<(u32, Slot)>>,
}

#[inline(never)]
pub fn assign(code: &Code, allocation: &mut Allocation) {
    let lives = lives(allocation);
    let Allocation { variables, slots, liveness, .. } = allocation;
    *slots = Table::with_capacity(lives.len());
    let mut pools = Vec::<Pool>::with_capacity(8);
    for owner in lives.into_iter().map(|key| VReg(key as u32)) {
        let Variable { ty, home, start, end, stored_at_definition, .. } = variables[owner];
        let slot = if let Some(Origin::Incoming(offset)) = code.vregs.get(owner).map(|data| data.origin) {
            slots.push(SlotData { ty, incoming: Some(offset) })
        } else {
            let region = code.nodes[home].region;
            let index = pools.iter().rposition(|pool| pool.ty == ty && pool.region == region).unwrap_or_else(|| {
                pools.push(Pool { ty, region, slots: BinaryHeap::with_capacity(16) });
                pools.len() - 1
            });
            let pool = &mut pools[index].slots;
            let is_free = pool.peek().is_some_and(|&Reverse((free_after, _))| free_after < start);
            let reused = if is_free { pool.pop().map(|Reverse((_, slot))| slot) } else { None };
            let slot = reused.unwrap_or_else(|| slots.push(SlotData { ty, incoming: None }));
            pool.push(Reverse((end, slot)));
            slot
        };
        let mut next = owner;
        while next != VReg::NONE {
            let member = &mut variables[next];
            if ty.is_gc() && member.global != Global::NONE {
                let group = &mut liveness.groups[member.global.group() as usize];
                group.references_with_slots |= member.global.bit();
                group.stored_at_definition |= if stored_at_definition { member.global.bit() } else { 0 };
            }
            member.slot = slot;
            member.stored_at_definition = stored_at_definition;
            next = member.next_member;
        }
    }
}

/// Widens each spilled owner's interval to cover its members. Returns sorted keys, each with the start of an interval
/// in the upper half and the owner in the lower.
fn lives(allocation: &mut Allocation) -> Vec<u64> {
    let Allocation { variables, spilled, .. } = allocation;
    let widen = |&owner: &VReg| {
        let widened =
            |(start, end): (u32, u32), (_, member): (_, &Variable)| (start.min(member.start), end.max(member.end));
        let (start, end) = members(variables, owner).fold((u32::MAX, 0), widened);
        variables[owner].start = start;
        variables[owner].end = end;
        u64::from(start) << 32 | u64::from(owner.0)
    };
    let mut lives: Vec<_> = spilled.iter().map(widen).collect();
    lives.sort_unstable();
    lives
}

impl Allocation {
    /// Gives the slots of the parameters that hold a reference on entry to a block.
    #[inline]
    pub fn stored_params(&self, node: Node, params: usize) -> impl Iterator<Item = Slot> {
        self.entry(node)[..params].iter().filter_map(|place| {
            let variable = &self.variables[place.vreg()];
            (variable.ty.is_gc() && (place.in_slot() || variable.stored_at_definition)).then_some(variable.slot)
        })
    }

    /// Gives the other live references that are in their slots on entry to a block, as groups and member sets for
    /// [`Self::slots_of`].
    #[inline]
    pub fn stored_references(&self, node: Node) -> impl Iterator<Item = (u32, u64)> {
        self.liveness.words(node).map(move |word| {
            let group = &self.liveness.groups[word.group as usize];
            let mut stored = word.live_in & group.references_with_slots;
            if stored & !group.stored_at_definition != 0 {
                for place in self.entry(node).iter().filter(|place| !place.in_slot()) {
                    let global = self.variables[place.vreg()].global;
                    if global.group() == word.group {
                        stored &= group.stored_at_definition | !global.bit();
                    }
                }
            }
            (word.group, stored)
        })
    }

    #[inline]
    pub fn groups(&self) -> usize {
        self.liveness.groups.len()
    }

    #[inline]
    pub fn slots_of(&self, (group, members): (u32, u64)) -> impl Iterator<Item = Slot> {
        self.liveness.each(group, members).map(|vreg| self.variables[vreg].slot)
    }
}
