//! Bounds the parameters of a loop's header before the walk has seen the loop.

use smallvec::SmallVec;

use crate::analysis::{Dominators, FlowGraph, Predecessor};
use crate::ir::fold::Range;
use crate::ir::{BinaryOp, Block, Cond, Function, Op, Value};

const MOST_BACK_EDGES: usize = 8;
const MOST_GUARDS: usize = 32;

/// An edge back to the header, or to a join within the loop, with the comparisons that hold whenever it is taken.
struct BackEdge {
    source: Predecessor,
    guards: SmallVec<[(Cond, Value, Value); 4]>,
}

/// How many parameters of other blocks a counter is followed through.
const MOST_JOINS: usize = 4;

pub struct Induction<'a> {
    graph: &'a FlowGraph,
    dominators: &'a Dominators,
    header: Block,
    back_edges: SmallVec<[BackEdge; 2]>,
}

pub struct Bounds {
    pub range: Range,
    /// The parameter never exceeds its first value.
    pub falls: bool,
}

impl<'a> Induction<'a> {
    pub fn of(function: &Function, graph: &'a FlowGraph, dominators: &'a Dominators, header: Block) -> Option<Self> {
        let mut back_edges = SmallVec::new();
        for &source in graph.predecessors(header).iter().filter(|source| graph.retreats(source.block, header)) {
            if !dominators.dominates(header, source.block) || back_edges.len() == MOST_BACK_EDGES {
                return None;
            }
            back_edges.push(BackEdge::new(function, graph, dominators, header, source));
        }
        Some(Self { graph, dominators, header, back_edges })
    }

    /// Whether what an edge passes is never negative, provided that the parameters in `assumed` are not. It follows the value
    /// back through the joins and inner loops of the loop, and adds their parameters.
    fn stays_natural(
        &self,
        function: &Function,
        edge: &BackEdge,
        value: Value,
        assumed: &mut SmallVec<[Value; MOST_JOINS]>,
    ) -> bool {
        let range = |value: Value| edge.narrow(function, value, Range::of(function, value));
        if assumed.contains(&value) || range(value).low >= 0 {
            return true;
        }
        if let Some((from, step @ 0..)) = function.with_constant(value, BinaryOp::Add) {
            return range(from).high <= Range::of_type(function[value].ty).high - step
                && self.stays_natural(function, edge, from, assumed);
        }
        let mut inside =
            self.dominators.ancestors(edge.source.block).take_while(|&block| block != self.header).take(MOST_GUARDS);
        let place = |block: Block| Some((block, function.blocks[block].params.iter().position(|&it| it == value)?));
        let is_followed = function[value].op == Op::BlockParam && assumed.len() < MOST_JOINS;
        let Some((join, index)) = is_followed.then(|| inside.find_map(place)).flatten() else { return false };
        assumed.push(value);
        let sources = self.graph.predecessors(join);
        sources.len() <= MOST_BACK_EDGES
            && sources.iter().all(|&source| {
                let edge = BackEdge::new(function, self.graph, self.dominators, self.header, source);
                self.stays_natural(function, &edge, edge.argument(function, index), assumed)
            })
    }

    /// The bounds of parameter number `index`, an integer whose first value lies in `first`.
    pub fn bounds(&self, function: &Function, param: Value, index: usize, first: Range) -> Bounds {
        let next = |edge: &BackEdge| edge.argument(function, index);
        let guarded = |edge: &BackEdge| edge.narrow(function, next(edge), Range::of(function, next(edge)));
        let mut range = self.back_edges.iter().map(guarded).fold(first, Range::union);

        let whole = Range::of_type(function[param].ty);
        let mut rises = true;
        let mut falls = true;
        for edge in &self.back_edges {
            let step = match function.with_constant(next(edge), BinaryOp::Add) {
                Some((from, step)) if from == param => step,
                _ if next(edge) == param => 0,
                _ => {
                    let mut assumed = SmallVec::from_slice(&[param]);
                    let is_natural = |edge: &BackEdge| self.stays_natural(function, edge, next(edge), &mut assumed);
                    if range.low < 0 && first.low >= 0 && self.back_edges.iter().all(is_natural) {
                        range.low = 0;
                    }
                    return Bounds { range, falls: false };
                }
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
    fn new(
        function: &Function,
        graph: &FlowGraph,
        dominators: &Dominators,
        header: Block,
        source: Predecessor,
    ) -> Self {
        let inside = dominators.ancestors(source.block).take_while(|&block| block != header);
        let only_ways =
            inside.filter_map(|block| <&[_; 1]>::try_from(graph.predecessors(block)).ok().map(|only| only[0]));
        let conditions = only_ways.chain([source]).filter_map(|way| function.edge_condition(way.block, way.edge));
        let mut guards: SmallVec<_> = conditions.collect();
        // The guards nearest to the header and the one on the back edge are kept, since the loop's test is among them.
        guards.drain(..guards.len().saturating_sub(MOST_GUARDS));
        Self { source, guards }
    }

    fn argument(&self, function: &Function, index: usize) -> Value {
        function.blocks[self.source.block].edges[self.source.edge as usize].args[index]
    }
    fn narrow(&self, function: &Function, value: Value, range: Range) -> Range {
        self.guards.iter().fold(range, |range, &(cond, a, b)| match (a == value, b == value) {
            (true, _) => range.such_that(cond, Range::of(function, function.resolve(b))),
            (_, true) => range.such_that(cond.swapped(), Range::of(function, function.resolve(a))),
            _ => range,
        })
    }
}
