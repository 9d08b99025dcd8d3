//! Bounds the parameters of a loop's header before the walk has seen the loop.

use smallvec::SmallVec;

use crate::analysis::{Dominators, FlowGraph, Predecessor};
use crate::ir::fold::Range;
use crate::ir::{BinaryOp, Block, Cond, Function, Value};

const MOST_BACK_EDGES: usize = 8;
const MOST_GUARDS: usize = 32;

/// An edge back to the header, with the comparisons that hold whenever it is taken.
struct BackEdge {
    source: Predecessor,
    guards: SmallVec<[(Cond, Value, Value); 4]>,
}

pub struct Induction {
    back_edges: SmallVec<[BackEdge; 2]>,
}

pub struct Bounds {
    pub range: Range,
    /// The parameter never exceeds its first value.
    pub falls: bool,
}

impl Induction {
    pub fn of(function: &Function, graph: &FlowGraph, dominators: &Dominators, header: Block) -> Option<Self> {
        let mut back_edges = SmallVec::new();
        for &source in graph.predecessors(header).iter().filter(|source| graph.retreats(source.block, header)) {
            if !dominators.dominates(header, source.block) || back_edges.len() == MOST_BACK_EDGES {
                return None;
            }
            let inside = dominators.ancestors(source.block).take_while(|&block| block != header);
            let only_ways =
                inside.filter_map(|block| <&[_; 1]>::try_from(graph.predecessors(block)).ok().map(|only| only[0]));
            let conditions = only_ways.chain([source]).filter_map(|way| function.edge_condition(way.block, way.edge));
            let mut guards: SmallVec<_> = conditions.collect();
            // The guards nearest to the header and the one on the back edge are kept, since the loop's test is among them.
            guards.drain(..guards.len().saturating_sub(MOST_GUARDS));
            back_edges.push(BackEdge { source, guards });
        }
        Some(Self { back_edges })
    }

    /// The bounds of parameter number `index`, an integer whose first value lies in `first`.
    pub fn bounds(&self, function: &Function, param: Value, index: usize, first: Range) -> Bounds {
        let next = |edge: &BackEdge| function.blocks[edge.source.block].edges[edge.source.edge as usize].args[index];
        let guarded = |edge: &BackEdge| edge.narrow(function, next(edge), Range::of(function, next(edge)));
        let mut range = self.back_edges.iter().map(guarded).fold(first, Range::union);

        let whole = Range::of_type(function[param].ty);
        let mut rises = true;
        let mut falls = true;
        for edge in &self.back_edges {
            let step = match function.with_constant(next(edge), BinaryOp::Add) {
                Some((from, step)) if from == param => step,
                _ if next(edge) == param => 0,
                _ => return Bounds { range, falls: false },
            };
            let before = edge.narrow(function, param, range);
            rises &= step >= 0 && before.high <= whole.high - step;
            falls &= step <= 0 && before.low >= whole.low - step;
        }
        if rises {
            range.low = first.low;
        }
        if falls {
            range.high = first.high;
        }
        Bounds { range, falls }
    }
}

impl BackEdge {
    fn narrow(&self, function: &Function, value: Value, range: Range) -> Range {
        self.guards.iter().fold(range, |range, &(cond, a, b)| match (a == value, b == value) {
            (true, _) => range.such_that(cond, Range::of(function, function.resolve(b))),
            (_, true) => range.such_that(cond.swapped(), Range::of(function, function.resolve(a))),
            _ => range,
        })
    }
}
