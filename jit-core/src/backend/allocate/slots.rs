//! Spill slots. Variables of one type share a slot if one is dead before the other starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Allocation, Slot, SlotData};
use crate::backend::code::{Code, Node, Origin};
use crate::ir::{Index, Region, Type};

/// The slots of one type in one region, by the position after which each is free. A filter runs while the frame below
/// it is still reported, so regions do not share.
struct Pool {
    ty: Type,
    region: Region,
    slots: BinaryHeap<Reverse<(u32, Slot)>>,
}

pub fn assign(code: &Code, allocation: &mut Allocation) {
    let Allocation { variables, slots, .. } = allocation;
    let mut spilled: Vec<_> = variables.iter_mut().filter(|variable| variable.spilled).collect();
    spilled.sort_unstable_by_key(|variable| (variable.start, variable.owner));
    let mut pools = Vec::<Pool>::new();
    for variable in spilled {
        let ty = variable.ty;
        if let Some(Origin::Incoming(offset)) = code.vregs.get(variable.owner).map(|data| data.origin) {
            variable.slot = slots.push(SlotData { ty, incoming: Some(offset) });
            continue;
        }
        let region =
            code.nodes[Node::new(code.nodes.partition_point(|node| 2 * node.insts.end <= variable.start))].region;
        let index = pools.iter().rposition(|pool| pool.ty == ty && pool.region == region).unwrap_or_else(|| {
            pools.push(Pool { ty, region, slots: BinaryHeap::new() });
            pools.len() - 1
        });
        let pool = &mut pools[index].slots;
        variable.slot = match pool.peek() {
            Some(&Reverse((end, slot))) if end < variable.start => {
                pool.pop();
                slot
            }
            _ => slots.push(SlotData { ty, incoming: None }),
        };
        pool.push(Reverse((variable.end, variable.slot)));
    }
}
