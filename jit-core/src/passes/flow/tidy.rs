//! Skips empty blocks and joins chains of blocks, in two sweeps that keep the order of the blocks valid.

use crate::analysis::{FlowGraph, Shape};
use crate::ir::{Block, BlockData, Edge, Exit, Function, Sift, Table, Value};

/// Which empty blocks are skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    All,
    /// Not those where several edges meet to pass a constant: each edge would need code to load it.
    IfSmaller,
}

/// Gives the shape of the result.
pub fn tidy(function: &mut Function, shape: Box<Shape>, skip: Skip) -> Box<Shape> {
    let graph = &shape.graph;
    if graph.order.len() == 1 {
        return shape;
    }
    let mut incoming = Table::filled(0, function.blocks.len());
    graph.order.iter().for_each(|&block| incoming[block] = graph.incoming(block));
    let mut tidier = Tidier { function, incoming, changed: false, aliased: false };
    tidier.skip_empty_blocks(graph, skip);
    tidier.join_chains(graph);
    let Tidier { incoming, changed, aliased, .. } = tidier;
    if changed {
        function.order.sift(|block| incoming[block] != GONE);
    }
    if aliased {
        function.resolve_aliases();
    }
    match changed {
        false => shape,
        // A try may have lost its last block, and so its handlers.
        true if function.has_handlers() => Shape::of(function),
        true => Shape::of_ordered(function),
    }
}

const GONE: u32 = u32::MAX;

struct Tidier<'f> {
    function: &'f mut Function,
    /// The number of edges into each block, or `GONE`.
    incoming: Table<Block, u32>,
    changed: bool,
    aliased: bool,
}

impl Tidier<'_> {
    fn skip_empty_blocks(&mut self, graph: &FlowGraph, skip: Skip) {
        for &block in graph.order.iter().rev() {
            let mut data = &self.function.blocks[block];
            // A block that dominates no other has no use of its parameters but its own edge.
            let is_empty =
                data.insts.is_empty() && (data.params.is_empty() || !dominates_successor(data, block, graph));
            if self.changed && data.successors().any(|next| self.incoming[next] == GONE) {
                self.redirect(block);
                data = &self.function.blocks[block];
            }
            if is_empty && data.exit == Exit::Jump && self.incoming[block] > 0 && !graph.heads_cycle(block) {
                let loads_constant = || data.edges[0].args.iter().any(|&arg| self.function[arg].is_floating());
                if skip == Skip::All || self.incoming[block] == 1 || !loads_constant() {
                    self.incoming[data.edges[0].target] -= 1;
                    (self.incoming[block], self.changed) = (GONE, true);
                }
            }
        }
    }

    /// Points a block's edges past the skipped blocks. A branch whose edges become equal turns into a jump.
    fn redirect(&mut self, block: Block) {
        let function = &mut *self.function;
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if self.incoming[edge.target] == GONE {
                let empty = &function.blocks[edge.target];
                let args = empty.edges[0].args.iter().map(|&arg| passed_for(&empty.params, &edge.args, arg)).collect();
                let onward = Edge { target: empty.edges[0].target, args };
                self.incoming[onward.target] += 1;
                function.blocks[block].edges[index] = onward;
            }
        }
        if let [first, others @ ..] = &function.blocks[block].edges[..]
            && others.iter().all(|other| function.same_edge(first, other))
        {
            self.incoming[first.target] -= others.len() as u32;
            function.blocks[block].keep_edge(0);
        }
    }

    fn join_chains(&mut self, graph: &FlowGraph) {
        for &block in &graph.order {
            if self.incoming[block] == GONE {
                continue;
            }
            loop {
                let data = &self.function.blocks[block];
                let takes_arguments = |edge: &Edge| !edge.args.is_empty() && self.incoming[edge.target] == 1;
                match &data.edges[..] {
                    [edge] if self.incoming[edge.target] > 1 => break,
                    edges if edges.iter().any(takes_arguments) => self.inline_arguments(block),
                    [edge] if self.function.blocks[edge.target].region == data.region => {
                        self.absorb(block, edge.target)
                    }
                    _ => break,
                }
            }
        }
    }

    /// Replaces the parameters of the successors that only this block reaches.
    fn inline_arguments(&mut self, block: Block) {
        for index in 0..self.function.blocks[block].edges.len() {
            let edge = &mut self.function.blocks[block].edges[index];
            if self.incoming[edge.target] == 1 {
                let (target, args) = (edge.target, std::mem::take(&mut edge.args));
                for (param, arg) in std::mem::take(&mut self.function.blocks[target].params).into_iter().zip(args) {
                    self.function.alias(param, arg);
                }
            }
        }
        self.aliased = true;
    }

    fn absorb(&mut self, block: Block, next: Block) {
        let [data, tail] =
            self.function.blocks.get_disjoint_mut([block.0 as usize, next.0 as usize]).expect("two blocks");
        data.insts.append(&mut tail.insts);
        data.exit = std::mem::replace(&mut tail.exit, Exit::Unreachable);
        (data.operands, data.edges) = (std::mem::take(&mut tail.operands), std::mem::take(&mut tail.edges));
        if tail.weight == 0.0 && block != Block::ENTRY {
            data.weight = 0.0;
        }
        (self.incoming[next], self.changed) = (GONE, true);
    }
}

/// May err towards yes.
fn dominates_successor(data: &BlockData, block: Block, graph: &FlowGraph) -> bool {
    let [edge] = &data.edges[..] else { return true };
    graph
        .predecessors(edge.target)
        .iter()
        .all(|source| source.block == block || graph.retreats(source.block, edge.target))
}

/// The argument for `value` if it is one of `params`, else itself.
fn passed_for(params: &[Value], args: &[Value], value: Value) -> Value {
    params.iter().position(|&param| param == value).map_or(value, |index| args[index])
}
