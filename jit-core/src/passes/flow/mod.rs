//! Simplifies the graph of blocks.

pub mod handlers;
mod joins;
mod selects;
mod switches;
pub mod threading;
mod twins;

use crate::analysis::{BitSet, FlowGraph};
use crate::ir::{Block, BlockData, Exit, Function, Table, Value};
use crate::session::Session;

/// The changes that only make code smaller or faster, and would hide facts from the passes before.
pub fn polish(function: &mut Function, _: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let mut graph = tidy(function);
    if selects::convert(function, &graph) {
        graph = tidy(function);
    }
    if twins::merge(function, &graph) | switches::simplify(function) | joins::share_returns(function) {
        graph = tidy(function);
    }
    joins::share_edges(function, &graph);
}

/// Decides branches on constants, skips empty blocks, joins chains, and drops unreachable blocks.
/// Gives the graph of the result.
pub fn tidy(function: &mut Function) -> FlowGraph {
    for position in 0..function.order.len() {
        settle_exit(function, function.order[position]);
    }
    let graph = FlowGraph::new(function);
    function.order.clone_from(&graph.order);
    if graph.order.len() > 1 && skip_empty_blocks(function, &graph) | join_chains(function, &graph) {
        FlowGraph::new(function)
    } else {
        graph
    }
}

/// Turns a branch or switch that can go only one way into a jump. Says whether it did.
pub fn settle_exit(function: &mut Function, block: Block) -> bool {
    let data = &function.blocks[block];
    if !matches!(data.exit, Exit::Branch | Exit::Switch) {
        return false;
    }
    let edge = match function.as_int(data.operands[0]) {
        Some(operand) => data.edge_for(operand),
        None if data.edges[1..].iter().all(|edge| function.same_edge(edge, &data.edges[0])) => 0,
        None => return false,
    };
    function.blocks[block].keep_edge(edge);
    true
}

fn skip_empty_blocks(function: &mut Function, graph: &FlowGraph) -> bool {
    let mut skipped = BitSet::new(function.blocks.len());
    let mut changed = false;
    for &block in graph.order.iter().rev() {
        if can_skip(&function.blocks[block], block, graph) {
            skipped.insert(block);
        }
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if skipped.contains(edge.target) {
                let empty = &function.blocks[edge.target];
                let mut onward = empty.edges[0].clone();
                for arg in &mut onward.args {
                    *arg = passed_for(&empty.params, &edge.args, *arg);
                }
                function.blocks[block].edges[index] = onward;
                changed = true;
            }
        }
    }
    changed
}

/// A block that dominates no other has no use of its parameters but its own edge.
fn can_skip(data: &BlockData, block: Block, graph: &FlowGraph) -> bool {
    let has_other_way_in = |target: Block| {
        graph.predecessors(target).iter().any(|source| source.block != block && !graph.retreats(source.block, target))
    };
    data.insts.is_empty()
        && data.exit == Exit::Jump
        && !graph.heads_cycle(block)
        && (data.params.is_empty() || has_other_way_in(data.edges[0].target))
}

/// The argument for `value` if it is one of `params`, else itself.
pub fn passed_for(params: &[Value], args: &[Value], value: Value) -> Value {
    params.iter().position(|&param| param == value).map_or(value, |index| args[index])
}

/// `graph` may be outdated by skipped blocks, which leave its order valid.
fn join_chains(function: &mut Function, graph: &FlowGraph) -> bool {
    let mut incoming = Table::<Block, u32>::filled(0, function.blocks.len());
    let mut order = std::mem::take(&mut function.order);
    let mut changed = false;
    order.retain(|&block| {
        let reached = incoming[block] > 0 || graph.predecessors(block).is_empty();
        if reached {
            changed |= settle_exit(function, block);
            function.blocks[block].successors().for_each(|next| incoming[next] += 1);
        }
        reached
    });
    let (mut absorbed, mut aliased) = (BitSet::new(function.blocks.len()), false);
    order.retain(|&block| {
        if absorbed.contains(block) {
            return false;
        }
        aliased |= inline_arguments(function, block, &incoming);
        while let [edge] = &function.blocks[block].edges[..]
            && incoming[edge.target] == 1
            && edge.target != block
            && function.blocks[edge.target].region == function.blocks[block].region
        {
            let next = edge.target;
            absorb(function, block, next);
            changed |= absorbed.insert(next);
            aliased |= inline_arguments(function, block, &incoming);
        }
        true
    });
    function.order = order;
    if aliased {
        function.resolve_aliases();
    }
    changed
}

/// Replaces the parameters of the successors that only this block reaches. Says whether there were any.
fn inline_arguments(function: &mut Function, block: Block, incoming: &Table<Block, u32>) -> bool {
    let mut any = false;
    for index in 0..function.blocks[block].edges.len() {
        let edge = &mut function.blocks[block].edges[index];
        if !edge.args.is_empty() && incoming[edge.target] == 1 {
            let (target, args) = (edge.target, std::mem::take(&mut edge.args));
            for (param, arg) in std::mem::take(&mut function.blocks[target].params).into_iter().zip(args) {
                function.alias(param, arg);
            }
            any = true;
        }
    }
    any
}

fn absorb(function: &mut Function, block: Block, next: Block) {
    let empty = BlockData::new(function.blocks[next].region, 0.0);
    let tail = std::mem::replace(&mut function.blocks[next], empty);
    let data = &mut function.blocks[block];
    data.insts.extend_from_slice(&tail.insts);
    (data.exit, data.operands, data.edges) = (tail.exit, tail.operands, tail.edges);
    if tail.weight == 0.0 && block != Block::ENTRY {
        data.weight = 0.0;
    }
}
