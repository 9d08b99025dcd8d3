//! Finds where locals need block parameters: at the iterated dominance frontier of their stores, if they are live there.
//!
//! Locals are taken 64 at a time, so that a set of them is one word and memory stays linear.

use crate::analysis::{Dominators, FlowGraph, members};
use crate::ir::{Block, Function, Local, Table};

/// A block's first store to a local, or a load that comes before it.
pub struct Access {
    pub local: Local,
    pub block: Block,
    pub writes: bool,
}

#[derive(Default)]
pub struct Placement {
    /// For each block, one more than the number of its list; zero for none.
    numbers: Table<Block, u32>,
    lists: Vec<Vec<Local>>,
}

const BATCH: usize = u64::BITS as usize;
const USUAL_MERGES: usize = 8;
const UNNUMBERED: usize = usize::MAX;

/// One bit for each local of a batch.
#[derive(Clone, Copy, Default)]
struct Sets {
    live_in: u64,
    written: u64,
    merged: u64,
}

impl Placement {
    /// Also takes the locals that are live into a root out of `chosen`.
    pub fn new(
        function: &Function,
        graph: &FlowGraph,
        dominators: &Dominators,
        accesses: &[Access],
        chosen: &mut Table<Local, bool>,
    ) -> Self {
        let mut numbers = Table::<Local, usize>::filled(UNNUMBERED, function.locals.len());
        let mut shared = Vec::with_capacity(function.locals.len());
        for &Access { local, block, writes } in accesses {
            if !writes && block != Block::ENTRY && chosen[local] && numbers[local] == UNNUMBERED {
                numbers[local] = shared.len();
                shared.push(local);
            }
        }
        if shared.is_empty() {
            return Self::default();
        }
        let mut batches: Vec<_> =
            shared.chunks(BATCH).map(|_| Vec::with_capacity(accesses.len().min(16 * BATCH))).collect();
        for access in accesses.iter().filter(|access| numbers[access.local] != UNNUMBERED) {
            batches[numbers[access.local] / BATCH].push(access);
        }

        let frontiers = frontiers(function, graph, dominators);
        let mut this =
            Self { numbers: Table::filled(0, function.blocks.len()), lists: Vec::with_capacity(graph.order.len()) };
        let mut sets = Table::<Block, Sets>::filled(Sets::default(), function.blocks.len());
        for (locals, accesses) in shared.chunks(BATCH).zip(batches) {
            for access in accesses {
                let sets = &mut sets[access.block];
                *(if access.writes { &mut sets.written } else { &mut sets.live_in }) |=
                    1 << (numbers[access.local] % BATCH);
            }
            spread_liveness(function, graph, &mut sets);
            spread_merges(graph, &frontiers, &mut sets);
            let others = if function.has_handlers() { &graph.order[1..] } else { &[] };
            let roots = others.iter().filter(|&&block| graph.predecessors(block).is_empty());
            let in_frame = roots.fold(0, |all, &root| all | sets[root].live_in);
            members(in_frame).for_each(|bit| chosen[locals[bit]] = false);
            for &block in &graph.order {
                let wanted = std::mem::take(&mut sets[block]).merged & !in_frame;
                members(wanted).for_each(|bit| this.add(block, locals[bit]));
            }
        }
        this
    }

    fn add(&mut self, block: Block, local: Local) {
        if self.numbers[block] == 0 {
            self.lists.push(Vec::with_capacity(USUAL_MERGES));
            self.numbers[block] = self.lists.len() as u32;
        }
        self.lists[self.numbers[block] as usize - 1].push(local);
    }

    pub fn merges_any(&self) -> bool {
        !self.lists.is_empty()
    }

    /// The locals that become parameters of the block.
    #[inline]
    pub fn merged_in(&self, block: Block) -> &[Local] {
        match self.numbers.get(block) {
            None | Some(0) => &[],
            Some(&number) => &self.lists[number as usize - 1],
        }
    }
}

/// Pairs of a block and a join in its dominance frontier, in the order of the joins.
fn frontiers(function: &Function, graph: &FlowGraph, dominators: &Dominators) -> Vec<(Block, Block)> {
    let mut pairs = Vec::with_capacity(graph.order.len() * 2);
    let mut last_join = Table::filled(Block::ENTRY, function.blocks.len());
    for &join in graph.order.iter().filter(|&&block| graph.incoming(block) > 1) {
        for source in graph.predecessors(join) {
            for block in dominators.ancestors(source.block) {
                if Some(block) == dominators.parent(join) || std::mem::replace(&mut last_join[block], join) == join {
                    break;
                }
                pairs.push((block, join));
            }
        }
    }
    pairs
}

fn spread_liveness(function: &Function, graph: &FlowGraph, sets: &mut Table<Block, Sets>) {
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in graph.order.iter().rev() {
            let live_out = function.blocks[block].successors().fold(0, |all, next| all | sets[next].live_in);
            let new = live_out & !sets[block].written & !sets[block].live_in;
            sets[block].live_in |= new;
            again |= new != 0 && graph.has_cycles && graph.heads_cycle(block);
        }
    }
}

fn spread_merges(graph: &FlowGraph, frontiers: &[(Block, Block)], sets: &mut Table<Block, Sets>) {
    let mut again = true;
    while std::mem::take(&mut again) {
        for &(block, join) in frontiers {
            let new = (sets[block].written | sets[block].merged) & sets[join].live_in & !sets[join].merged;
            sets[join].merged |= new;
            again |= new != 0 && graph.has_cycles;
        }
    }
}
