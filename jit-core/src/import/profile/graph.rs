//! The flow graph of the IL, and which of its edges have counters.
//!
//! Only the edges outside a spanning tree are counted; the rest follow from the conservation of flow (Ball and Larus,
//! Optimally Profiling and Tracing Programs, 1992). A profile does not say which tree it was made for, so the choice of
//! the tree is part of the format: this is the one that RyuJIT expects.

use std::ops::Range;

use jit_ee::il::{self, Instruction, Opcode};
use jit_ee::{EhClause, EhFlags};

use crate::import::scan::{IlBlock, Scan};
use crate::ir::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Unreached,
    Tree,
    Counted,
}

#[derive(Clone, Copy)]
pub struct IlEdge {
    pub from: IlBlock,
    pub to: IlBlock,
    pub role: Role,
    /// It closes the flow from an end of the method or of a handler to its start, and control never takes it.
    pub is_closing: bool,
}

pub struct IlGraph {
    /// Those of one block are together, and have different targets.
    pub edges: Vec<IlEdge>,
    /// Where each block's edges start, and where the last one's end.
    starts: Vec<u32>,
    /// The edges of the tree, each after the one that leads to its source.
    pub tree: Vec<u32>,
}

impl IlGraph {
    /// `None` for IL that does not decode block by block.
    pub fn new(il: &[u8], scan: &Scan, clauses: &[EhClause]) -> Option<Self> {
        let blocks = scan.blocks.len();
        let mut graph = Self {
            edges: Vec::with_capacity(2 * blocks),
            starts: Vec::with_capacity(blocks + 1),
            tree: Vec::with_capacity(blocks),
        };
        let mut last_source = Table::filled(None, blocks);
        for (from, info) in scan.blocks.entries() {
            graph.starts.push(graph.edges.len() as u32);
            let mut last = il::decode(il, info.start).ok()?;
            while last.next < info.end {
                last = il::decode(il, last.next).ok()?;
            }
            (last.next == info.end).then_some(())?;
            for_each_target(il, scan, clauses, &last, |offset, is_closing| {
                let to = scan.block_at(offset);
                if last_source.get(to).is_some_and(|&source| source != Some(from)) {
                    last_source[to] = Some(from);
                    graph.edges.push(IlEdge { from, to, role: Role::Unreached, is_closing });
                }
            });
        }
        graph.starts.push(graph.edges.len() as u32);
        graph.span(scan, clauses);
        Some(graph)
    }

    #[inline]
    pub fn edges_of(&self, block: IlBlock) -> Range<usize> {
        self.starts[block.0 as usize] as usize..self.starts[block.0 as usize + 1] as usize
    }

    #[inline]
    pub fn edge(&self, from: IlBlock, to: IlBlock) -> Option<usize> {
        self.edges_of(from).find(|&edge| self.edges[edge].to == to)
    }

    /// Grows the tree from the entry and the handlers, always from the block that was reached last.
    fn span(&mut self, scan: &Scan, clauses: &[EhClause]) {
        let filter =
            |clause: &EhClause| clause.flags.contains(EhFlags::FILTER).then_some(clause.class_token_or_filter_offset);
        let handlers = clauses.iter().flat_map(|clause| [Some(clause.handler_offset), filter(clause)]).flatten();
        let mut pending = Vec::with_capacity(scan.blocks.len());
        pending.extend(handlers.chain([0]).map(|offset| scan.block_at(offset)));
        let mut reached = Table::filled(false, scan.blocks.len());
        pending.iter().for_each(|&root| reached[root] = true);
        while let Some(block) = pending.pop() {
            // The edges that would be costly to count come last, so that the search follows them first.
            for is_critical in [false, true] {
                for index in self.edges_of(block).rev() {
                    let edge = &mut self.edges[index];
                    if (scan.blocks[edge.to].predecessors != 1) != is_critical {
                        continue;
                    }
                    edge.role = Role::Counted;
                    if !std::mem::replace(&mut reached[edge.to], true) {
                        edge.role = Role::Tree;
                        self.tree.push(index as u32);
                        pending.push(edge.to);
                    }
                }
            }
        }
    }
}

/// The start of the innermost region around an offset, if that is a handler. Inner clauses come first.
fn handler_around(clauses: &[EhClause], offset: u32) -> Option<u32> {
    let is_handled = |clause: &EhClause| offset.wrapping_sub(clause.handler_offset) < clause.handler_length;
    let is_tried = |clause: &EhClause| offset.wrapping_sub(clause.try_offset) < clause.try_length;
    let innermost = clauses.iter().find(|clause| is_handled(clause) || is_tried(clause))?;
    is_handled(innermost).then_some(innermost.handler_offset)
}

/// Visits where a block that ends in `last` leads, and whether that edge is a closing one.
fn for_each_target(il: &[u8], scan: &Scan, clauses: &[EhClause], last: &Instruction, mut visit: impl FnMut(u32, bool)) {
    use Opcode::*;
    match last.opcode {
        // Throwing counts as a way out only if there is no other.
        Throw | Rethrow if scan.returns => {}
        Ret | Jmp | Throw | Rethrow => visit(0, true),
        Endfinally | Endfilter => {
            let ends = |clause: &&EhClause| match last.opcode {
                Endfilter => clause.handler_offset == last.next,
                _ => last.offset.wrapping_sub(clause.handler_offset) < clause.handler_length,
            };
            clauses.iter().find(ends).into_iter().for_each(|clause| visit(clause.handler_offset, true));
        }
        Leave | LeaveS if let Some(start) = handler_around(clauses, last.offset) => visit(start, true),
        Br | BrS | Leave | LeaveS => visit(last.target(), false),
        Switch => last.switch_targets(il).chain([last.next]).for_each(|target| visit(target, false)),
        opcode if (BrfalseS..=BltUn).contains(&opcode) => {
            visit(last.next, false);
            visit(last.target(), false);
        }
        _ => visit(last.next, false),
    }
}
