//! Skips empty blocks and joins chains of blocks, in two sweeps that keep the order of the blocks valid.

use crate::analysis::{BitSet, FlowGraph, Shape};
use crate::ir::{Block, BlockData, Exit, Function, Table, Value};

/// Which empty blocks are skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    All,
    /// Not those where several edges meet to pass a constant: each edge would need code to load it.
    IfSmaller,
}

/// Gives the shape of the result.
pub fn tidy(function: &mut Function, shape: Shape, skip: Skip) -> Shape {
    let graph = &shape.graph;
    if graph.order.len() == 1 {
        return shape;
    }
    let mut incoming = Table::filled(0, function.blocks.len());
    graph.order.iter().for_each(|&block| incoming[block] = graph.predecessors(block).len() as u32);
    let mut tidier =
        Tidier { gone: BitSet::new(function.blocks.len()), function, incoming, changed: false, aliased: false };
    tidier.skip_empty_blocks(graph, skip);
    tidier.join_chains(graph);
    let Tidier { gone, changed, aliased, .. } = tidier;
    if changed {
        function.order.retain(|&block| !gone.contains(block));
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

struct Tidier<'f> {
    function: &'f mut Function,
    /// The number of edges into each block.
    incoming: Table<Block, u32>,
    gone: BitSet<Block>,
    changed: bool,
    aliased: bool,
}

impl Tidier<'_> {
    fn skip_empty_blocks(&mut self, graph: &FlowGraph, skip: Skip) {
        for &block in graph.order.iter().rev() {
            let data = &self.function.blocks[block];
            // A block that dominates no other has no use of its parameters but its own edge.
            let is_empty =
                data.insts.is_empty() && (data.params.is_empty() || !dominates_successor(data, block, graph));
            if self.changed && data.successors().any(|next| self.gone.contains(next)) {
                self.redirect(block);
            }
            let data = &self.function.blocks[block];
            if is_empty && data.exit == Exit::Jump && self.incoming[block] > 0 && !graph.heads_cycle(block) {
                let loads_constant = || data.edges[0].args.iter().any(|&arg| self.function[arg].is_floating());
                if skip == Skip::All || self.incoming[block] == 1 || !loads_constant() {
                    self.incoming[data.edges[0].target] -= 1;
                    self.changed |= self.gone.insert(block);
                }
            }
        }
    }

    /// Points a block's edges past the skipped blocks. A branch whose edges become equal turns into a jump.
    fn redirect(&mut self, block: Block) {
        let function = &mut *self.function;
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if self.gone.contains(edge.target) {
                let empty = &function.blocks[edge.target];
                let mut onward = empty.edges[0].clone();
                onward.args.iter_mut().for_each(|arg| *arg = passed_for(&empty.params, &edge.args, *arg));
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
            while !self.gone.contains(block) {
                let data = &self.function.blocks[block];
                if data.edges.iter().any(|edge| !edge.args.is_empty() && self.incoming[edge.target] == 1) {
                    self.inline_arguments(block);
                }
                let data = &self.function.blocks[block];
                let [edge] = &data.edges[..] else { break };
                if self.incoming[edge.target] > 1 || self.function.blocks[edge.target].region != data.region {
                    break;
                }
                self.absorb(block, edge.target);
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
        self.changed |= self.gone.insert(next);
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
