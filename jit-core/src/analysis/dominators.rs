//! The dominator forest, by the iteration of Cooper, Harvey and Kennedy.
//!
//! The entry and the exception roots hang under one imaginary block, so a block that two of them reach has no dominator.

use super::{FlowGraph, Predecessor};
use crate::ir::{Block, Function, Table};

#[derive(Clone, Copy, Default)]
struct Node {
    parent: Option<Block>,
    /// The block's place in the preorder, and the number of blocks that it dominates.
    start: u32,
    size: u32,
}

pub struct Dominators {
    /// Every block after its dominators, and after its predecessors but for those of retreating edges.
    /// The blocks that one block dominates follow it without a gap.
    pub preorder: Vec<Block>,
    nodes: Table<Block, Node>,
}

/// Ranks count from 1 in reverse postorder; this is the imaginary block's.
const TOP: u32 = 0;
const UNKNOWN: u32 = u32::MAX;

impl Dominators {
    pub fn new(function: &Function, graph: &FlowGraph) -> Self {
        let parents = parent_ranks(graph);
        let mut sizes = vec![1; parents.len()];
        for rank in (1..parents.len()).rev() {
            sizes[parents[rank] as usize] += sizes[rank];
        }
        let mut nodes = Table::filled(Node::default(), function.blocks.len());
        let mut preorder = vec![Block::ENTRY; graph.order.len()];
        let mut next_free = vec![0; parents.len()];
        for (rank, &block) in (1..).zip(&graph.order) {
            let parent = parents[rank] as usize;
            let start = next_free[parent];
            next_free[parent] += sizes[rank];
            next_free[rank] = start + 1;
            preorder[start as usize] = block;
            let parent = parent.checked_sub(1).map(|position| graph.order[position]);
            nodes[block] = Node { parent, start, size: sizes[rank] };
        }
        Self { preorder, nodes }
    }

    /// The immediate dominator.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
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

/// For each rank, that of the immediate dominator.
fn parent_ranks(graph: &FlowGraph) -> Vec<u32> {
    let mut parents = vec![UNKNOWN; graph.order.len() + 1];
    parents[TOP as usize] = TOP;
    loop {
        let mut changed = false;
        for (rank, &block) in (1..).zip(&graph.order) {
            let rank_of = |source: &Predecessor| graph.position(source.block) + 1;
            let parent = match graph.predecessors(block) {
                [only] => rank_of(only),
                // Latest first: a ladder of branches to one block is then climbed once.
                sources => {
                    let known = sources.iter().rev().map(rank_of).filter(|&source| parents[source as usize] != UNKNOWN);
                    known.reduce(|a, b| common_ancestor(&parents, a, b)).unwrap_or(TOP)
                }
            };
            changed |= std::mem::replace(&mut parents[rank], parent) != parent;
        }
        if !changed || !graph.has_cycles {
            return parents;
        }
    }
}

fn common_ancestor(parents: &[u32], mut a: u32, mut b: u32) -> u32 {
    while a != b {
        if a > b {
            a = parents[a as usize];
        } else {
            b = parents[b as usize];
        }
    }
    a
}
