//! Merges blocks that do the same thing: calls of one throw helper, returns of one value, equal ends of `case`s.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::analysis::FlowGraph;
use crate::ir::{Block, BlockData, Exit, Function, Inst, Op, Sift, Value};

/// Longer blocks are hardly ever equal.
const LONGEST: usize = 16;
/// How many blocks of the same hash one is compared with.
const MOST_TRIES: usize = 4;

/// Says whether any block went.
pub fn merge(function: &mut Function, graph: &FlowGraph) -> bool {
    let mut candidates = graph.order.clone();
    candidates.sift(|block| is_candidate(function, graph, block));
    if candidates.len() < 2 {
        return false;
    }
    // One word sorts fastest: the fingerprint above the position.
    let key = |&block: &Block| u64::from(fingerprint(function, block)) << u32::BITS | u64::from(graph.rank(block) - 1);
    let mut keyed: Vec<_> = candidates.iter().map(key).collect();
    keyed.sort_unstable();
    let mut any = false;
    for group in keyed.chunk_by(|a, b| a >> u32::BITS == b >> u32::BITS).filter(|group| group.len() > 1) {
        let mut survivors = Vec::with_capacity(group.len());
        // The last one survives, so that edges still lead forwards.
        for block in group.iter().rev().map(|&key| graph.order[key as u32 as usize]) {
            let mut recent = survivors.iter().copied().rev().take(MOST_TRIES);
            let Some(twin) = recent.find(|&other| are_twins(function, block, other)) else {
                survivors.push(block);
                continue;
            };
            function.blocks[twin].weight += function.blocks[block].weight;
            for source in graph.predecessors(block) {
                function.blocks[source.block].edges[source.edge as usize].target = twin;
            }
            any = true;
        }
    }
    any
}

/// Such a block dominates no other, so its values have no use outside it.
fn is_candidate(function: &Function, graph: &FlowGraph, block: Block) -> bool {
    let data = &function.blocks[block];
    let ends_alone = match data.exit {
        Exit::Unreachable | Exit::Return => true,
        Exit::Jump => {
            let target = data.edges[0].target;
            let sources = graph.predecessors(target);
            graph.retreats(block, target) || sources.get(1).is_some_and(|second| !graph.retreats(second.block, target))
        }
        _ => false,
    };
    ends_alone
        && data.params.is_empty()
        && data.insts.len() <= LONGEST
        && graph.incoming(block) > 0
        && !graph.heads_cycle(block)
}

#[inline]
fn fingerprint(function: &Function, block: Block) -> u32 {
    let data = &function.blocks[block];
    let mut hasher = FxHasher::default();
    (data.insts.len() as u32 ^ data.edges.first().map_or(0, |edge| edge.target.0 << 8)).hash(&mut hasher);
    let add = |hasher: &mut FxHasher, operand: &Inst| match operand.op {
        Op::Int(number) => number.hash(hasher),
        Op::Address(address) => address.hash(hasher),
        _ => {}
    };
    for &value in &data.insts {
        let inst = &function[value];
        if let Op::Call(call) = inst.op {
            function.calls[call].callee.hash(&mut hasher);
        }
        function.for_each_arg(inst, |_, operand| add(&mut hasher, operand));
    }
    data.for_each_exit_use(|value| add(&mut hasher, &function[value]));
    hasher.finish() as u32
}

fn are_twins(function: &Function, a: Block, b: Block) -> bool {
    let (left, right) = (&function.blocks[a], &function.blocks[b]);
    let shape = |data: &BlockData| (data.exit, data.region, data.insts.len(), data.successors().next());
    let corresponds = |x: Value, y: Value| {
        let (definition, result) = (function.definition(x), x.0 - function.definition(x).0);
        match left.insts.iter().position(|&own| own == definition) {
            Some(position) => right.insts[position].result(result as usize) == y,
            None => function.same_value(x, y),
        }
    };
    // One instruction can stand for only one line in a stack trace.
    let shown_at = |value: Value| function.source.outermost(function.source.of(value));
    let same_inst = |(&x, &y): (&Value, &Value)| {
        let (xs, ys) = (function.args(x), function.args(y));
        function.same_operation(x, y)
            && function[x].flags == function[y].flags
            && (!function[x].may_throw() || shown_at(x) == shown_at(y))
            && xs.len() == ys.len()
            && xs.iter().zip(ys).all(|(&x, &y)| corresponds(x, y))
    };
    shape(left) == shape(right)
        && left.insts.iter().zip(&right.insts).all(same_inst)
        && left.exit_uses().zip(right.exit_uses()).all(|(x, y)| corresponds(x, y))
}
