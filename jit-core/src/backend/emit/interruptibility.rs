//! Chooses between partially and fully interruptible code.

use crate::backend::code::{Code, EdgeData, Node, NodeData, Terminator};
use crate::ir::{Function, Table};

/// Where a thread can be stopped for a collection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interruptibility {
    /// Only at safepoints, which are the return addresses of calls.
    Partial,
    /// At nearly every instruction.
    Full,
}

#[inline]
pub fn required(function: &Function, code: &Code) -> Interruptibility {
    if needs_interruptible_code(function, code) { Interruptibility::Full } else { Interruptibility::Partial }
}

/// A frame that faults is reported only within an interruptible range, which matters if a handler then uses its
/// locals. And a thread must not be able to go round a loop, or a ring of tail calls, without being stoppable.
#[inline]
fn needs_interruptible_code(function: &Function, code: &Code) -> bool {
    if function.has_handlers() {
        return true;
    }
    let is_ring = |node: &NodeData| node.terminator == Terminator::TailCall && !node.polls;
    if !code.nodes[Node(0)].polls && code.nodes.iter().any(is_ring) {
        return true;
    }
    code.edges.iter().any(|edge| edge.to <= edge.from && may_close_cycle(code, edge)) && has_cycle(code)
}

/// A quick filter for edges that go backwards in the layout. Most only return from a rare block, and close no cycle.
fn may_close_cycle(code: &Code, edge: &EdgeData) -> bool {
    let from = &code.nodes[edge.from];
    !from.polls && !code.nodes[edge.to].polls && code.edges_into(from).any(|incoming| incoming.from >= edge.to)
}

/// Whether some cycle has no GC poll. A topological sort removes the blocks that poll and those that no remaining block
/// leads to, so that only such cycles remain.
fn has_cycle(code: &Code) -> bool {
    let mut predecessors = Table::<Node, u32>::with_capacity(code.nodes.len());
    let mut removed = Vec::with_capacity(code.nodes.len());
    for (node, data) in code.nodes.entries() {
        predecessors.push(if data.polls { 0 } else { data.predecessors });
        if data.polls || data.predecessors == 0 {
            removed.push(node);
        }
    }
    let mut count = 0;
    while let Some(&node) = removed.get(count) {
        count += 1;
        for edge in &code.edges[code.nodes[node].edges.range()] {
            let ways = &mut predecessors[edge.to];
            if std::mem::replace(ways, ways.saturating_sub(1)) == 1 {
                removed.push(edge.to);
            }
        }
    }
    count < code.nodes.len()
}
