//! Tail merging: makes one block of those that do the same thing, such as returns of one value or equal ends of
//! `case`s, and makes equal edges share the moves that the back end will put on them.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use crate::analysis::{FlowGraph, Predecessor};
use crate::ir::{Block, BlockData, Edge, Exit, Function, Inst, Op, RetainCopied, Value};
use crate::session::Session;

/// Longer blocks are hardly ever equal.
const LONGEST: usize = 16;
/// How many earlier blocks of the same hash, or edges into the same block, each further one is compared with.
const MOST_TRIES: usize = 4;

/// Leaves the blocks that became unreachable in the order, for a later pass to drop.
pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let cfg = session.take_cfg(function);
    let changed = merge_blocks(function, &cfg.graph) | share_edges(function, &cfg.graph);
    session.cfg = (!changed).then_some(cfg);
}

/// Returns whether any block was replaced.
fn merge_blocks(function: &mut Function, graph: &FlowGraph) -> bool {
    let mut candidates = graph.order.clone();
    candidates.retain_copied(|block| is_candidate(function, graph, block));
    if candidates.len() < 2 {
        return false;
    }
    // The sort key is one word, with the fingerprint in its upper half and the block's index in the lower.
    let key = |&block: &Block| u64::from(fingerprint(function, block)) << u32::BITS | u64::from(graph.rank(block) - 1);
    let mut keyed: Vec<_> = candidates.iter().map(key).collect();
    keyed.sort_unstable();
    let mut any = false;
    for group in keyed.chunk_by(|a, b| a >> u32::BITS == b >> u32::BITS).filter(|group| group.len() > 1) {
        let mut survivors = Vec::with_capacity(group.len());
        // The last one survives, so that edges still lead forwards.
        for block in group.iter().rev().map(|&key| graph.order[key as u32 as usize]) {
            let mut recent = survivors.iter().copied().rev().take(MOST_TRIES);
            let Some(survivor) = recent.find(|&other| are_equal(function, block, other)) else {
                survivors.push(block);
                continue;
            };
            function.blocks[survivor].weight += function.blocks[block].weight;
            for source in graph.predecessors(block) {
                function.blocks[source.block].edges[source.edge as usize].target = survivor;
            }
            any = true;
        }
    }
    any
}

/// Whether a block may be merged. It must dominate no other, so that its values have no use outside it.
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
    data.exit_uses().for_each(|value| add(&mut hasher, &function[value]));
    hasher.finish() as u32
}

fn are_equal(function: &Function, a: Block, b: Block) -> bool {
    let left = &function.blocks[a];
    let right = &function.blocks[b];
    let outline = |data: &BlockData| (data.exit, data.region, data.insts.len(), data.successors().next());
    let corresponds = |x: Value, y: Value| {
        let definition = function.definition(x);
        let result = x.0 - function.definition(x).0;
        match left.insts.iter().position(|&own| own == definition) {
            Some(position) => right.insts[position].result(result as usize) == y,
            None => function.same_value(x, y),
        }
    };
    // One instruction can stand for only one line in a stack trace.
    let shown_at = |value: Value| function.source.outermost(function.source.of(value));
    let same_inst = |(&x, &y): (&Value, &Value)| {
        let xs = function.args(x);
        let ys = function.args(y);
        function.same_operation(x, y)
            && function[x].flags == function[y].flags
            && (!function[x].may_throw() || shown_at(x) == shown_at(y))
            && xs.len() == ys.len()
            && xs.iter().zip(ys).all(|(&x, &y)| corresponds(x, y))
    };
    outline(left) == outline(right)
        && left.insts.iter().zip(&right.insts).all(same_inst)
        && left.exit_uses().zip(right.exit_uses()).all(|(x, y)| corresponds(x, y))
}

/// Sends the branches that pass the same constants to a block through one new block, which loads them.
/// Returns whether there were any.
fn share_edges(function: &mut Function, graph: &FlowGraph) -> bool {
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
                function.blocks[block].edges.push(Edge::new(edge.target, &edge.args));
                function.blocks[first.block].edges[first.edge as usize].redirect(block);
                block
            });
            function.blocks[shared].weight += weight;
            function.blocks[source.block].edges[source.edge as usize].redirect(shared);
        }
    }
    function.blocks.len() > blocks
}
