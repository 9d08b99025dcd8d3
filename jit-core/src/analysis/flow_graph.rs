//! The reachable blocks in reverse postorder, and their predecessors.

use super::BitSet;
use crate::ir::{Block, Exit, Function, Region, Table};

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predecessor {
    pub block: Block,
    /// The edge's number among those of `block`.
    pub edge: u32,
}

pub struct FlowGraph {
    /// The entry first, and every block before its successors but for those of retreating edges.
    pub order: Vec<Block>,
    /// Whether there is any retreating edge: one that leads to a block that is no later in `order`.
    pub has_cycles: bool,
    nodes: Table<Block, Node>,
    edges: Vec<Predecessor>,
}

/// What is known of one block. It is all zero for an unreachable block.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The block's index in `order`, plus one.
    rank: u32,
    /// Where its predecessors start in `edges`, and how many there are.
    start: u32,
    count: u32,
    heads_cycle: bool,
}

impl FlowGraph {
    pub fn new(function: &Function) -> Self {
        Self::with_order(function, reverse_postorder(function))
    }

    pub(super) fn with_order(function: &Function, order: Vec<Block>) -> Self {
        let mut nodes = Table::filled(Node::default(), function.blocks.len());
        let mut has_cycles = false;
        let mut total = 0;
        for (rank, &block) in (1..).zip(&order) {
            nodes[block].rank = rank;
            for edge in &function.blocks[block].edges {
                let target = &mut nodes[edge.target];
                target.count += 1;
                if target.rank != 0 {
                    target.heads_cycle = true;
                    has_cycles = true;
                }
            }
        }
        for node in nodes.iter_mut() {
            total += node.count;
            node.start = total;
        }
        let mut edges = vec![Predecessor { block: Block::ENTRY, edge: 0 }; total as usize];
        for &block in order.iter().rev() {
            for (index, edge) in function.blocks[block].edges.iter().enumerate().rev() {
                let start = &mut nodes[edge.target].start;
                *start -= 1;
                edges[*start as usize] = Predecessor { block, edge: index as u32 };
            }
        }
        Self { order, has_cycles, nodes, edges }
    }

    /// The edges from reachable blocks, by the position of their sources. The entry and the roots have none.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        let &Node { start, count, .. } = &self.nodes[block];
        &self.edges[start as usize..start as usize + count as usize]
    }

    /// The number of edges into a block.
    #[inline]
    pub fn incoming(&self, block: Block) -> u32 {
        self.nodes[block].count
    }

    /// The block's place in `order`, counted from 1.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    pub(super) fn block_count(&self) -> usize {
        self.nodes.len()
    }

    /// Whether an edge between these blocks closes a cycle.
    #[inline]
    pub fn retreats(&self, from: Block, to: Block) -> bool {
        self.rank(to) <= self.rank(from)
    }

    /// Whether a retreating edge leads to the block.
    #[inline]
    pub fn heads_cycle(&self, block: Block) -> bool {
        self.nodes[block].heads_cycle
    }
}

/// The blocks that the entry reaches, by edges or by exceptions. Where there is a choice, a branch's second target
/// comes before its first and a switch's targets come in their own order, as they do in IL.
pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    let count = function.blocks.len();
    if count == 1 {
        return vec![Block::ENTRY];
    }
    let mut search = Search {
        function,
        seen: Table::filled(false, count),
        path: Vec::with_capacity(count),
        finished: Vec::with_capacity(count),
    };
    search.run(Block::ENTRY);
    if function.has_handlers() {
        search.add_roots();
    }
    search.finished.reverse();
    search.finished
}

struct Search<'f> {
    function: &'f Function,
    seen: Table<Block, bool>,
    /// The blocks above the current one, each with the number of edges that it has followed.
    path: Vec<(Block, u32)>,
    finished: Vec<Block>,
}

impl Search<'_> {
    #[inline(always)]
    fn run(&mut self, root: Block) {
        let mut block = root;
        let mut followed = 0;
        if std::mem::replace(&mut self.seen[root], true) {
            return;
        }
        'blocks: loop {
            let data = &self.function.blocks[block];
            while (followed as usize) < data.edges.len() {
                let edge = if data.exit == Exit::Switch {
                    data.edges.len() - 1 - followed as usize
                } else {
                    followed as usize
                };
                let next = data.edges[edge].target;
                followed += 1;
                if !std::mem::replace(&mut self.seen[next], true) {
                    self.path.push((block, followed));
                    block = next;
                    followed = 0;
                    continue 'blocks;
                }
            }
            self.finished.push(block);
            let Some(above) = self.path.pop() else { return };
            (block, followed) = above;
        }
    }

    /// Searches from the handlers of what was reached, and from where they resume.
    #[inline(never)]
    fn add_roots(&mut self) {
        let function = self.function;
        let entry = self.finished.len() - 1;
        let mut entered = BitSet::<Region>::new(function.regions.len());
        let mut next = 0;
        let mut roots = Vec::new();
        while let Some(&block) = self.finished.get(next) {
            next += 1;
            let data = &function.blocks[block];
            if let Exit::CatchReturn(resume) = data.exit {
                roots.push(resume);
            }
            for region in function.enclosing(data.region).take_while(|&region| entered.insert(region)) {
                roots.extend(function.regions[region].handlers().iter().flat_map(|handler| handler.entries()));
            }
            roots.iter().for_each(|&root| self.run(root));
            roots.clear();
        }
        self.finished[entry..].rotate_left(1);
    }
}
