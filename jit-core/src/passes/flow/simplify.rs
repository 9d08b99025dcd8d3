//! CFG simplification: skips empty blocks and joins chains of blocks, in two sweeps that keep the reverse postorder.

use crate::analysis::{Cfg, FlowGraph};
use crate::ir::{Block, BlockData, Edge, Exit, Function, RetainCopied, Table, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() > 1 {
        let cfg = session.take_cfg(function);
        session.cfg = Some(simplify(function, cfg, Skip::All));
    }
}

/// Runs just before layout, when code size is all that is left to gain.
pub fn run_last(function: &mut Function, session: &mut Session) {
    if function.order.len() > 1 {
        let cfg = session.take_cfg(function);
        session.cfg = Some(simplify(function, cfg, Skip::IfSmaller));
    }
}

/// Which empty blocks are skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Skip {
    All,
    /// Not those where several edges meet to pass a constant: each edge would need code to load it.
    IfSmaller,
}

/// Returns the analyses of the new graph.
fn simplify(function: &mut Function, cfg: Box<Cfg>, skip: Skip) -> Box<Cfg> {
    let graph = &cfg.graph;
    if graph.order.len() == 1 {
        return cfg;
    }
    let mut incoming = Table::filled(0, function.blocks.len());
    graph.order.iter().for_each(|&block| incoming[block] = graph.incoming(block));
    let mut simplifier = Simplifier { function, incoming, changed: false, aliased: false };
    simplifier.skip_empty_blocks(graph, skip);
    simplifier.join_chains(graph);
    let Simplifier { incoming, changed, aliased, .. } = simplifier;
    if changed {
        function.order.retain_copied(|block| incoming[block] != GONE);
    }
    if aliased {
        function.resolve_aliases();
    }
    match changed {
        false => cfg,
        // A try may have lost its last block, and so its handlers.
        true if function.has_handlers() => Cfg::of(function),
        true => Cfg::of_ordered(function),
    }
}

const GONE: u32 = u32::MAX;

struct Simplifier<'f> {
    function: &'f mut Function,
    /// The number of edges into each block, or `GONE`.
    incoming: Table<Block, u32>,
    changed: bool,
    aliased: bool,
}

impl Simplifier<'_> {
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
                    self.incoming[block] = GONE;
                    self.changed = true;
                }
            }
        }
    }

    /// Redirects a block's edges around the skipped blocks. A branch whose edges become equal turns into a jump.
    fn redirect(&mut self, block: Block) {
        let function = &mut *self.function;
        for index in 0..function.blocks[block].edges.len() {
            let edge = &function.blocks[block].edges[index];
            if self.incoming[edge.target] == GONE {
                let empty = &function.blocks[edge.target];
                let args = empty.edges[0].args.iter().map(|&arg| passed_for(&empty.params, &edge.args, arg)).collect();
                let onward = Edge::passing(empty.edges[0].target, args);
                self.incoming[onward.target] += 1;
                function.blocks[block].edges[index].redirect(onward);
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
                let target = edge.target;
                let args = std::mem::take(&mut edge.args);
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
        data.operands = std::mem::take(&mut tail.operands);
        data.edges = std::mem::take(&mut tail.edges);
        if tail.weight == 0.0 && block != Block::ENTRY {
            data.weight = 0.0;
        }
        self.incoming[next] = GONE;
        self.changed = true;
    }
}

/// Whether a block may be the only way into its successor. When in doubt, it says yes.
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
