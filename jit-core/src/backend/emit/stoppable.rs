//! Whether stopping a thread at calls alone is enough for a method.

use crate::backend::code::{Code, EdgeData, Ending, Node, NodeData};
use crate::ir::{Function, Table};

/// A frame that faults is reported only within an interruptible range, which matters if a handler then uses its
/// locals. And a thread must not be able to go round a loop, or a ring of tail calls, without being stoppable.
#[inline]
pub fn needs_interruptible_code(function: &Function, code: &Code) -> bool {
    if function.has_handlers() {
        return true;
    }
    let is_ring = |node: &NodeData| node.ending == Ending::TailCall && !node.polls;
    if !code.nodes[Node(0)].polls && code.nodes.iter().any(is_ring) {
        return true;
    }
    code.edges.iter().any(|edge| edge.to <= edge.from && may_close_cycle(code, edge)) && has_cycle(code)
}

/// Of an edge that goes backwards. Most are the way back from a rare block, which amounts to going forwards.
fn may_close_cycle(code: &Code, edge: &EdgeData) -> bool {
    let from = &code.nodes[edge.from];
    !from.polls && !code.nodes[edge.to].polls && code.edges_into(from).any(|way_in| way_in.from >= edge.to)
}

/// Takes away blocks that poll, and blocks that no remaining block leads to. Only cycles remain.
fn has_cycle(code: &Code) -> bool {
    let (mut ways_in, mut removed) =
        (Table::<Node, u32>::with_capacity(code.nodes.len()), Vec::with_capacity(code.nodes.len()));
    for (node, data) in code.nodes.entries() {
        ways_in.push(if data.polls { 0 } else { data.ways_in });
        if data.polls || data.ways_in == 0 {
            removed.push(node);
        }
    }
    let mut count = 0;
    while let Some(&node) = removed.get(count) {
        count += 1;
        for edge in &code.edges[code.nodes[node].edges.range()] {
            let ways = &mut ways_in[edge.to];
            if std::mem::replace(ways, ways.saturating_sub(1)) == 1 {
                removed.push(edge.to);
            }
        }
    }
    count < code.nodes.len()
}
