//! The dominator forest, by the iteration of Cooper, Harvey and Kennedy.
//!
//! The entry and the exception roots hang under one imaginary block, so a block that two of them reach has no dominator.

use super::FlowGraph;
use crate::ir::{Block, Function, Index, Table};

#[derive(Clone, Copy)]
struct Node {
    /// The immediate dominator, or `TOP` if there is none.
    parent: Block,
    /// The block's place in the preorder, and the number of blocks that it dominates.
    start: u32,
    size: u32,
    /// Where its next child goes in the preorder.
    next_child: u32,
}

pub struct Dominators {
    /// Every block after its dominators, and after its predecessors but for those of retreating edges.
    /// The blocks that one block dominates follow it without a gap.
    pub preorder: Vec<Block>,
    nodes: Table<Block, Node>,
}

/// Which edges a round of the iteration looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edges {
    Forward,
    All,
}

/// The imaginary block that dominates the entry and the roots.
const TOP: Block = Block(u32::MAX);

impl Dominators {
    pub fn new(function: &Function, graph: &FlowGraph) -> Self {
        let nodes = Table::filled(Node { parent: TOP, start: 0, size: 0, next_child: 0 }, function.blocks.len());
        let mut this = Self { preorder: vec![Block::ENTRY; graph.order.len()], nodes };
        this.find_parents(graph, Edges::Forward);
        this.number(graph);
        // Edges to a dominator change nothing, and nearly every retreating edge is one.
        let is_settled = |&header: &Block| {
            let sources = graph.predecessors(header).iter().map(|source| source.block);
            sources.filter(|&source| graph.retreats(source, header)).all(|source| this.dominates(header, source))
        };
        if graph.has_cycles && !graph.order.iter().filter(|&&block| graph.heads_cycle(block)).all(is_settled) {
            while this.find_parents(graph, Edges::All) {}
            this.nodes.iter_mut().for_each(|node| node.size = 0);
            this.number(graph);
        }
        this
    }

    /// Computes each block's immediate dominator from those of its predecessors. Returns whether any changed.
    #[inline(always)]
    fn find_parents(&mut self, graph: &FlowGraph, edges: Edges) -> bool {
        let with_retreating = edges == Edges::All;
        let mut changed = false;
        for &block in &graph.order {
            let parent = match graph.predecessors(block) {
                [only] => only.block,
                // Latest first: a ladder of branches to one block is then climbed once.
                sources => {
                    let mut common = None;
                    for source in sources.iter().rev().map(|source| source.block) {
                        if with_retreating || !graph.retreats(source, block) {
                            common = Some(common.map_or(source, |other| self.common_ancestor(graph, other, source)));
                        }
                    }
                    common.unwrap_or(TOP)
                }
            };
            changed |= std::mem::replace(&mut self.nodes[block].parent, parent) != parent;
        }
        changed
    }

    #[inline]
    fn common_ancestor(&self, graph: &FlowGraph, mut a: Block, mut b: Block) -> Block {
        while a != b {
            if a == TOP || b == TOP {
                return TOP;
            } else if graph.rank(a) > graph.rank(b) {
                a = self.nodes[a].parent;
            } else {
                b = self.nodes[b].parent;
            }
        }
        a
    }

    #[inline(always)]
    fn number(&mut self, graph: &FlowGraph) {
        for &block in graph.order.iter().rev() {
            let node = &mut self.nodes[block];
            node.size += 1;
            let Node { parent, size, .. } = *node;
            if let Some(parent) = self.nodes.get_mut(parent.index()) {
                parent.size += size;
            }
        }
        let mut next_root = 0;
        for &block in &graph.order {
            let Node { parent, size, .. } = self.nodes[block];
            let next = self.nodes.get_mut(parent.index()).map_or(&mut next_root, |parent| &mut parent.next_child);
            let start = std::mem::replace(next, *next + size);
            self.nodes[block].start = start;
            self.nodes[block].next_child = start + 1;
            self.preorder[start as usize] = block;
        }
    }

    /// The immediate dominator.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        Some(self.nodes[block].parent).filter(|&parent| parent != TOP)
    }

    /// A block and its dominators, nearest first.
    #[inline]
    pub fn ancestors(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(Some(block), |&inner| self.parent(inner))
    }

    /// Every block dominates itself. `block` must be reachable.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let dominator = &self.nodes[dominator];
        self.nodes[block].start.wrapping_sub(dominator.start) < dominator.size
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Exit, Region};

    const BLOCKS: u32 = 9;

    /// Many of these have cycles with several ways in.
    fn random_graph(mut seed: u64) -> Function {
        let mut function = Function::new(0);
        (1..BLOCKS).for_each(|_| _ = function.new_block(Region::BODY, 1.0));
        let mut target = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            Block(1 + (seed >> 33) as u32 % (BLOCKS - 1))
        };
        function.blocks.iter_mut().for_each(|data| data.set_exit(Exit::Branch, &[], &[target(), target()]));
        function
    }

    fn is_reached_without(function: &Function, avoided: Block, goal: Block) -> bool {
        let mut pending = vec![Block::ENTRY];
        let mut seen = vec![avoided];
        while let Some(block) = pending.pop() {
            if !seen.contains(&block) {
                seen.push(block);
                pending.extend(function.blocks[block].successors());
            }
        }
        seen[1..].contains(&goal)
    }

    #[test]
    fn a_dominator_is_a_block_that_no_path_can_avoid() {
        for seed in 0..500 {
            let function = random_graph(seed);
            let graph = FlowGraph::new(&function);
            let dominators = Dominators::new(&function, &graph);
            for (&a, &b) in graph.order.iter().flat_map(|a| graph.order.iter().map(move |b| (a, b))) {
                assert_eq!(
                    dominators.dominates(a, b),
                    !is_reached_without(&function, a, b),
                    "seed {seed}: {a:?}, {b:?}"
                );
            }
        }
    }
}
