//! The reachable blocks in reverse postorder, and their predecessors.

use super::BitSet;
use crate::ir::{Block, Exit, Function, Index, Region, Table};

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
    /// Whether any edge retreats.
    pub has_cycles: bool,
    positions: Table<Block, u32>,
    /// Where each block's predecessors begin in `edges`, and one more for the end.
    starts: Vec<u32>,
    edges: Vec<Predecessor>,
}

const UNREACHABLE: u32 = u32::MAX;

impl FlowGraph {
    pub fn new(function: &Function) -> Self {
        Self::with_order(function, reverse_postorder(function))
    }

    pub(super) fn with_order(function: &Function, order: Vec<Block>) -> Self {
        let mut positions = Table::filled(UNREACHABLE, function.blocks.len());
        let mut starts = vec![0; function.blocks.len() + 1];
        let mut has_cycles = false;
        for (position, &block) in order.iter().enumerate() {
            positions[block] = position as u32;
            for successor in function.blocks[block].successors() {
                starts[successor.index()] += 1;
                has_cycles |= positions[successor] != UNREACHABLE;
            }
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut edges = vec![Predecessor { block: Block::ENTRY, edge: 0 }; total as usize];
        for &block in order.iter().rev() {
            for (index, edge) in function.blocks[block].edges.iter().enumerate().rev() {
                let start = &mut starts[edge.target.index()];
                *start -= 1;
                edges[*start as usize] = Predecessor { block, edge: index as u32 };
            }
        }
        Self { order, has_cycles, positions, starts, edges }
    }

    /// The edges from reachable blocks, by the position of their sources. The entry and the roots have none.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.edges[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// The block's place in `order`.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block]
    }

    pub(super) fn block_count(&self) -> usize {
        self.positions.len()
    }

    /// Whether an edge between these blocks closes a cycle.
    #[inline]
    pub fn retreats(&self, from: Block, to: Block) -> bool {
        self.positions[to] <= self.positions[from]
    }

    /// Whether a retreating edge leads to the block.
    #[inline]
    pub fn heads_cycle(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|last| self.retreats(last.block, block))
    }
}

/// The blocks that the entry reaches, by edges or by exceptions. Where there is a choice, a branch's second target
/// comes before its first and a switch's targets come in their own order, as they do in IL.
pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    if function.blocks.len() == 1 {
        return vec![Block::ENTRY];
    }
    let mut order = Vec::with_capacity(function.order.len());
    let mut seen = BitSet::new(function.blocks.len());
    // A block is pushed twice: to be entered, and beneath its successors to be finished.
    let mut stack = Vec::with_capacity(function.order.len() * 2);
    let mut search = |root: Block, order: &mut Vec<Block>| {
        stack.push((root, false));
        while let Some((block, finished)) = stack.pop() {
            if finished {
                order.push(block);
            } else if seen.insert(block) {
                let data = &function.blocks[block];
                match data.edges[..] {
                    [] => order.push(block),
                    [ref only] => stack.extend([(block, true), (only.target, false)]),
                    [ref first, ref second] if data.exit == Exit::Branch => {
                        stack.extend([(block, true), (second.target, false), (first.target, false)]);
                    }
                    _ => stack.extend([(block, true)].into_iter().chain(data.successors().map(|next| (next, false)))),
                }
            }
        }
    };
    search(Block::ENTRY, &mut order);
    if function.has_handlers() {
        let entry = order.len() - 1;
        let mut entered = BitSet::<Region>::new(function.regions.len());
        let mut next = 0;
        while let Some(&block) = order.get(next) {
            next += 1;
            let data = &function.blocks[block];
            if let Exit::CatchReturn(resume) = data.exit {
                search(resume, &mut order);
            }
            for region in function.enclosing(data.region).take_while(|&region| entered.insert(region)) {
                for root in function.regions[region].handlers().iter().flat_map(|handler| handler.entries()) {
                    search(root, &mut order);
                }
            }
        }
        order[entry..].rotate_left(1);
    }
    order.reverse();
    order
}
