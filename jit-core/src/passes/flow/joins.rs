//! Makes paths share the code that the back end adds to them: epilogs, and the moves on edges.

use smallvec::SmallVec;

use crate::analysis::{FlowGraph, Predecessor};
use crate::ir::{Block, CallFlags, Edge, Exit, Function, Op, Region, Value};

/// How many different edges into a block each further one is compared with.
const MOST_TRIES: usize = 4;

/// Makes all returns jump to one, if the method probably has registers to restore. Says whether it did.
pub fn share_returns(function: &mut Function) -> bool {
    let call_flags = |value: &Value| match function[*value].op {
        Op::Call(call) => Some(function.calls[call].flags),
        _ => None,
    };
    if function.calls.is_empty() {
        return false;
    }
    let (mut returns, mut calls) = (Vec::with_capacity(function.order.len()), false);
    for &block in &function.order {
        let data = &function.blocks[block];
        let last = data.insts.last().and_then(call_flags).unwrap_or_default();
        let may_jump = data.exit == Exit::Return && last.intersects(CallFlags::MAY_TAIL | CallFlags::MUST_TAIL);
        let before_end = &data.insts[..data.insts.len() - usize::from(may_jump)];
        calls = calls || (data.exit != Exit::Unreachable && before_end.iter().any(|value| call_flags(value).is_some()));
        if data.exit == Exit::Return && !last.contains(CallFlags::MUST_TAIL) {
            returns.push(block);
        }
    }
    if !calls || returns.len() < 2 {
        return false;
    }
    let weight = returns.iter().map(|&block| function.blocks[block].weight).sum();
    let shared = function.new_block(Region::BODY, weight);
    for index in 0..function.results.len() {
        let ty = returns.iter().map(|&block| function[function.blocks[block].operands[index]].ty).max();
        let param = function.new_block_param(shared, ty.expect("there are returns"));
        function.blocks[shared].operands.push(param);
    }
    function.blocks[shared].exit = Exit::Return;
    for block in returns {
        let data = &mut function.blocks[block];
        data.edges.push(Edge { target: shared, args: std::mem::take(&mut data.operands) });
        data.exit = Exit::Jump;
    }
    true
}

/// Sends the branches that pass the same constants to a block through one new block, which loads them.
/// Says whether there were any.
pub fn share_edges(function: &mut Function, graph: &FlowGraph) -> bool {
    let blocks = function.blocks.len();
    for &target in &graph.order {
        if function.blocks[target].params.is_empty() || graph.incoming(target) < 3 {
            continue;
        }
        let mut groups = SmallVec::<[(Predecessor, Edge, Option<Block>); MOST_TRIES]>::new();
        for &source in graph.predecessors(target) {
            let from = &function.blocks[source.block];
            let edge = &from.edges[source.edge as usize];
            if graph.retreats(source.block, target) || !edge.args.iter().any(|&arg| function[arg].is_floating()) {
                continue;
            }
            let weight = from.weight / from.edges.len() as f32;
            let mut recent = groups.iter_mut().rev().take(MOST_TRIES);
            let Some((first, edge, shared)) = recent.find(|group| function.same_edge(&group.1, edge)) else {
                groups.push((source, edge.clone(), None));
                continue;
            };
            let shared = *shared.get_or_insert_with(|| {
                let block = function.new_block(function.blocks[target].region, function.blocks[first.block].weight);
                function.blocks[block].exit = Exit::Jump;
                function.blocks[block].edges.push(edge.clone());
                function.blocks[first.block].edges[first.edge as usize] = block.into();
                block
            });
            function.blocks[shared].weight += weight;
            function.blocks[source.block].edges[source.edge as usize] = shared.into();
        }
    }
    function.blocks.len() > blocks
}
