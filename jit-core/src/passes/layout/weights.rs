//! Estimates how often each block runs, from the final CFG alone.

use crate::analysis::{FlowGraph, Loops};
use crate::ir::{Block, Cond, Function, Table, Type, Value};

/// How many times a loop is guessed to run.
const ITERATIONS: f32 = 8.0;
/// Keeps weights apart from zero, which means rare, and finite.
const LIGHTEST: f32 = 1.0 / 1024.0;
const HEAVIEST: f32 = 1e9;
/// A successor that was made this much lighter than its source is unlikely, and keeps its share.
const UNLIKELY: f32 = 0.125;
/// How often a span is guessed to be made of null.
const NULL_SPAN: f32 = 0.1;

pub fn estimate(function: &mut Function, graph: &FlowGraph, loops: Option<&Loops>) {
    let mut inflow = Table::<Block, f32>::filled(0.0, function.blocks.len());
    inflow[Block::ENTRY] = 1.0;
    for &block in &graph.order {
        let data = &function.blocks[block];
        if data.weight == 0.0 {
            continue;
        }
        let repeats = if graph.heads_cycle(block) { ITERATIONS } else { 1.0 };
        let weight = (inflow[block] * repeats).clamp(LIGHTEST, HEAVIEST);
        let odds = |target: Block| guess_odds(function, loops, block, target);
        // The flow along a back edge is added too, but is never read, since the header already has its weight.
        match &data.edges[..] {
            [only] => inflow[only.target] += weight,
            edges => {
                let total: f32 = edges.iter().map(|edge| odds(edge.target)).sum();
                for edge in edges.iter().filter(|_| total > 0.0) {
                    inflow[edge.target] += weight * odds(edge.target) / total;
                }
            }
        }
        function.blocks[block].weight = weight;
        if let Some(edge) = edge_for_null_span(function, block) {
            function.blocks[block].set_likelihood(if edge == 0 { NULL_SPAN } else { 1.0 - NULL_SPAN });
        }
    }
}

/// The edge that passes nothing but zeros if a reference is null, as when a span is made of an array or a string.
#[inline]
fn edge_for_null_span(function: &Function, block: Block) -> Option<usize> {
    let edges = &function.blocks[block].edges;
    let [first, second] = &edges[..] else { return None };
    let edge = if first.args.len() > 1 { 0 } else { (second.args.len() > 1).then_some(1)? };
    let (cond, object, null) = function.branch_condition(block)?;
    let is_zero = |&value: &Value| function.as_int(value) == Some(0);
    let is_for_null = function[object].ty == Type::Ref && is_zero(&null) && cond == [Cond::Eq, Cond::Ne][edge];
    (is_for_null && edges[edge].args.iter().all(is_zero)).then_some(edge)
}

/// How likely an edge is guessed to be, against an ordinary edge of the same block.
#[inline]
pub fn guess_odds(function: &Function, loops: Option<&Loops>, block: Block, target: Block) -> f32 {
    let leaves = |loops: &Loops| loops.innermost(block).is_some_and(|id| !loops.contains(id, target));
    match function.blocks[target].weight / function.blocks[block].weight {
        0.0 => 0.0,
        _ if loops.is_some_and(leaves) => 1.0 / (ITERATIONS - 1.0),
        share if share < UNLIKELY => share,
        _ => 1.0,
    }
}

/// A block is rare if it leads only to rare blocks, or if only rare blocks lead to it.
pub fn spread_rarity(function: &mut Function, graph: &FlowGraph) {
    let is_rare = |function: &Function, block: Block| function.blocks[block].weight == 0.0;
    for &block in graph.order[1..].iter().rev() {
        let data = &function.blocks[block];
        if !data.edges.is_empty() && data.successors().all(|next| is_rare(function, next)) {
            function.blocks[block].weight = 0.0;
        }
    }
    for &block in &graph.order[1..] {
        let mut sources = graph.predecessors(block).iter().map(|source| source.block);
        if sources.all(|source| is_rare(function, source) || graph.retreats(source, block)) {
            function.blocks[block].weight = 0.0;
        }
    }
}
