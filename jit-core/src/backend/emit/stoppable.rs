//! Whether stopping a thread at calls alone is enough for a method.

use crate::backend::code::{Code, Ending, Node, Traits};
use crate::ir::{Function, Table};

/// A frame that faults is reported only within an interruptible range, which matters if a handler then uses its
/// locals. And a thread must not be able to go round a loop, or a ring of tail calls, without being stoppable.
pub fn needs_interruptible_code(function: &Function, code: &Code) -> bool {
    if function.has_handlers() {
        return true;
    }
    let polls = |node: Node| {
        let data = &code.nodes[node];
        let insts = &code.insts[data.insts.range()];
        insts[..insts.len() - 1].iter().any(|inst| inst.traits.contains(Traits::POLLS))
    };
    let mut tail_calls = code.nodes.entries().filter(|(_, data)| data.ending == Ending::TailCall);
    if tail_calls.any(|(node, _)| !polls(node) && !polls(Node(0))) {
        return true;
    }
    code.edges.iter().any(|edge| edge.to <= edge.from && !polls(edge.from)) && has_cycle(code, polls)
}

/// Takes away blocks that poll, and blocks that no remaining block leads to. Only cycles remain.
fn has_cycle(code: &Code, polls: impl Fn(Node) -> bool) -> bool {
    let ways_in = code.nodes.entries().map(|(node, data)| if polls(node) { 0 } else { data.incoming.len() });
    let mut ways_in: Table<Node, usize> = ways_in.collect::<Vec<_>>().into();
    let mut removed: Vec<_> = ways_in.keys().filter(|&node| ways_in[node] == 0).collect();
    while let Some(node) = removed.pop() {
        for edge in &code.edges[code.nodes[node].edges.range()] {
            if ways_in[edge.to] == 1 {
                removed.push(edge.to);
            }
            ways_in[edge.to] = ways_in[edge.to].saturating_sub(1);
        }
    }
    ways_in.iter().any(|&ways| ways > 0)
}
