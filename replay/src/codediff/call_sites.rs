//! Finds the call that each inlinee replaced, where the JIT does not say. The line of an inlinee's code may be that call's.

use std::collections::{BTreeMap, BTreeSet};

use jit_reports::listing::{Listing, Position};

use super::facts::Facts;
use super::names::{member, own_name};

/// Sets the offsets of the calls that the assemblies' own methods make, unless the IL bears out those that are there.
pub fn find(listing: &mut Listing, facts: &Facts) {
    let mut siblings: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (node, inlinee) in (0..).zip(&listing.inlines.nodes) {
        if let Some(call) = inlinee.call {
            siblings.entry((call.inlinee, member(&inlinee.name))).or_default().push(node);
        }
    }
    for ((caller, callee), nodes) in siblings {
        let Some(body) = facts.body_at(listing, Position { inlinee: caller, il_offset: 0 }) else { continue };
        let calls = || facts.method(body).mentions.iter().filter(|mention| mention.kind.calls());
        let mut offsets: Vec<_> =
            calls().filter(|call| member(&call.name) == callee).map(|call| call.il_offset).collect();
        if offsets.is_empty() {
            // The IL names the virtual method, and the JIT its override.
            offsets.extend(calls().filter(|call| own_name(&call.name) == own_name(&callee)).map(|call| call.il_offset));
        }
        let given: BTreeSet<_> =
            nodes.iter().filter_map(|&node| Some(listing.inlines.nodes[node as usize].call?.il_offset)).collect();
        if given.len() == nodes.len() && given.iter().all(|offset| offsets.contains(offset)) {
            continue;
        }
        // A JIT inlines in the order of the IL. If it passed over some of the calls, the code before the inlinee's tells.
        for (rank, &node) in nodes.iter().enumerate() {
            let possible = offsets.get(rank..=rank + offsets.len().saturating_sub(nodes.len())).unwrap_or(&offsets);
            let start = if possible.len() > 1 { statement_before(listing, node, caller) } else { 0 };
            if let Some(&il_offset) = possible.iter().find(|&&offset| offset >= start).or(possible.last()) {
                listing.inlines.nodes[node as usize].call = Some(Position { inlinee: caller, il_offset });
            }
        }
    }
}

/// The offset of the last statement of `caller` that has code before any of the inlinee `node`.
fn statement_before(listing: &Listing, node: u32, caller: u32) -> u32 {
    let positions = listing.instructions.iter().filter_map(|instruction| instruction.position);
    let before = positions.take_while(|&position| listing.inlines.stack(position).all(|at| at.inlinee != node));
    before.filter(|position| position.inlinee == caller).last().map_or(0, |position| position.il_offset)
}
