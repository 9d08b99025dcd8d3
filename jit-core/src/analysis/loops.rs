//! Natural loops and their nesting. A cycle with several ways in is no loop; nor is one in which a catch resumes.

use std::ops::Range;

use super::{Areas, Dominators, FlowGraph};
use crate::ir::{Block, Function, Table, define_index};

define_index!(
    /// Inner loops are numbered lower than the loops around them.
    Loop, "loop"
);

struct LoopData {
    header: Block,
    parent: Option<Loop>,
    start: u32,
    size: u32,
}

pub struct Loops {
    /// A reverse postorder in which each loop's blocks are contiguous.
    pub order: Vec<Block>,
    /// Whether the graph is irreducible: some cycle has several ways in, and so is no natural loop.
    pub irregular: bool,
    loops: Table<Loop, LoopData>,
    innermost: Table<Block, Option<Loop>>,
    positions: Table<Block, u32>,
}

impl Loops {
    pub fn new(function: &Function, graph: &FlowGraph, dominators: &Dominators) -> Self {
        let mut this = Self {
            order: vec![Block::ENTRY; graph.order.len()],
            irregular: false,
            loops: Table::default(),
            innermost: Table::filled(None, function.blocks.len()),
            positions: Table::filled(u32::MAX, function.blocks.len()),
        };
        let mut pending = Vec::with_capacity(graph.order.len());
        for &header in graph.order.iter().rev().filter(|&&block| graph.heads_cycle(block)) {
            for source in graph.predecessors(header).iter().filter(|source| graph.retreats(source.block, header)) {
                if dominators.dominates(header, source.block) {
                    pending.push(source.block);
                } else {
                    this.irregular = true;
                }
            }
            if !pending.is_empty() {
                this.collect(graph, header, &mut pending);
            }
        }
        this.arrange(graph);
        this
    }

    /// Makes a loop of the blocks that lead to `pending` from `header`.
    fn collect(&mut self, graph: &FlowGraph, header: Block, pending: &mut Vec<Block>) {
        let id = self.loops.push(LoopData { header, parent: None, start: 0, size: 1 });
        self.innermost[header] = Some(id);
        while let Some(block) = pending.pop() {
            let (entry, size) = match self.enclosing(block).last() {
                Some(outermost) if outermost == id => continue,
                Some(inner) => {
                    self.loops[inner].parent = Some(id);
                    (self.loops[inner].header, self.loops[inner].size)
                }
                None => {
                    self.innermost[block] = Some(id);
                    (block, 1)
                }
            };
            self.loops[id].size += size;
            graph.predecessors(entry).iter().for_each(|source| pending.push(source.block));
        }
    }

    fn arrange(&mut self, graph: &FlowGraph) {
        let mut next_outside = 0;
        let mut next_inside = Table::<Loop, u32>::filled(0, self.loops.len());
        for &block in &graph.order {
            let headed = self.headed_by(block);
            let (around, size) = headed.map_or((self.innermost[block], 1), |id| (self.parent(id), self.loops[id].size));
            let next = around.map_or(&mut next_outside, |id| &mut next_inside[id]);
            let position = std::mem::replace(next, *next + size);
            self.order[position as usize] = block;
            self.positions[block] = position;
            if let Some(id) = headed {
                self.loops[id].start = position;
                next_inside[id] = position + 1;
            }
        }
    }

    /// Every loop, with inner loops before the loops around them.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent
    }

    /// Where the loop's blocks are in `order`.
    pub fn span(&self, id: Loop) -> Range<usize> {
        let LoopData { start, size, .. } = self.loops[id];
        start as usize..(start + size) as usize
    }

    /// The header first; with the blocks of inner loops.
    pub fn blocks(&self, id: Loop) -> &[Block] {
        &self.order[self.span(id)]
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost.get(block).copied().flatten()
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    /// The loops around a block, innermost first.
    pub fn enclosing(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost(block), |&id| self.parent(id))
    }

    /// What each loop may write.
    pub fn written_areas(&self, function: &Function) -> Table<Loop, Areas> {
        let mut written = Table::filled(Areas::NONE, self.loops.len());
        for (block, id) in self.order.iter().filter_map(|&block| Some((block, self.innermost(block)?))) {
            function.blocks[block].insts.iter().for_each(|&value| written[id] |= Areas::written_by(function, value));
        }
        for (id, parent) in self.all().filter_map(|id| Some((id, self.parent(id)?))) {
            written[parent] = written[parent] | written[id];
        }
        written
    }

    /// Whether a block is in a loop. A block that was made after the analysis is in none.
    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        let data = &self.loops[id];
        self.positions.get(block).is_some_and(|position| position.wrapping_sub(data.start) < data.size)
    }
}
