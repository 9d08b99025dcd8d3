//! Which bytes of each candidate are live at each of its uses.
//!
//! It runs before any field is chosen, so that dead accesses sway no choice. A copy between candidates reads only the
//! bytes that are live in its destination. Whatever a handler needs is live throughout the blocks that it protects.

use smallvec::SmallVec;

use super::uses::{BlockUses, CandidateId, UseId, Uses};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::ByteSet;
use crate::ir::{Block, Exit, Function, HandlerKind, Index, Region, RetainCopied, Table};

pub struct Liveness {
    live_in: Table<Block, Sets>,
    pool: Vec<(CandidateId, ByteSet)>,
}

/// A part of the pool. Blocks that change nothing share their successor's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Sets {
    start: u32,
    len: u32,
}

impl Liveness {
    /// Computes liveness, and fills in what `uses` records about it. `order` is a reverse postorder.
    pub fn compute(function: &Function, order: &[Block], uses: &mut Uses) -> Self {
        for it in uses.all.iter_mut() {
            let candidate = &uses.candidates[it.candidate];
            it.needed &= candidate.data & candidate.grid.touching(it.range());
        }
        let mut solver = Solver {
            function,
            result: Self {
                live_in: Table::filled(Sets::default(), function.blocks.len()),
                pool: Vec::with_capacity(2 * uses.all.len()),
            },
            handlers: handlers_by_region(function),
            live: SparseSets::new(uses.candidates.len()),
            protected: SparseSets::new(uses.candidates.len()),
            consulted: Table::filled(false, function.blocks.len()),
        };
        while order.iter().rev().fold(false, |again, &block| solver.visit(block, uses) | again) {}

        let result = solver.result;
        for &(id, bytes) in result.live_in(Block::ENTRY) {
            uses.candidates[id].live_on_entry = bytes;
        }
        if function.has_handlers() {
            let resumes = order.iter().filter_map(|&block| resume_block(function, block));
            for &(id, bytes) in all_handlers(function).chain(resumes).flat_map(|root| result.live_in(root)) {
                uses.candidates[id].live_in_handlers |= bytes;
            }
        }
        result
    }

    #[inline]
    pub fn live_in(&self, block: Block) -> &[(CandidateId, ByteSet)] {
        self.sets(self.live_in[block])
    }

    #[inline]
    fn sets(&self, Sets { start, len }: Sets) -> &[(CandidateId, ByteSet)] {
        &self.pool[start as usize..start as usize + len as usize]
    }
}

/// A set of bytes for each candidate, few of them non-empty.
struct SparseSets {
    sets: Table<CandidateId, ByteSet>,
    /// Every candidate with a non-empty set, and perhaps others, perhaps twice.
    touched: Vec<CandidateId>,
}

impl SparseSets {
    fn new(candidates: usize) -> Self {
        Self { sets: Table::filled(0, candidates), touched: Vec::with_capacity(2 * candidates) }
    }

    #[inline]
    fn add(&mut self, id: CandidateId, bytes: ByteSet) {
        if self.sets[id] == 0 && bytes != 0 {
            self.touched.push(id);
        }
        self.sets[id] |= bytes;
    }

    #[inline]
    fn drain(&mut self, mut take: impl FnMut(CandidateId, ByteSet)) {
        for &id in &self.touched {
            match std::mem::take(&mut self.sets[id]) {
                0 => {}
                bytes => take(id, bytes),
            }
        }
        self.touched.clear();
    }
}

struct Solver<'a> {
    function: &'a Function,
    result: Liveness,
    handlers: Table<Region, SmallVec<[Block; 4]>>,
    live: SparseSets,
    /// What the handlers of the current block need.
    protected: SparseSets,
    /// Whether another block has relied on this one's live-in set.
    consulted: Table<Block, bool>,
}

impl Solver<'_> {
    /// Returns whether another sweep is needed.
    #[inline]
    fn visit(&mut self, block: Block, uses: &mut Uses) -> bool {
        let pooled = self.result.pool.len();
        let fresh = match self.passed_through(block, uses) {
            Some(sets) => sets,
            None => self.walk(block, uses),
        };
        let known = self.result.live_in[block];
        // Sets only grow, so any change raises their sum.
        let sum = |sets: Sets| self.result.sets(sets).iter().map(|entry| u128::from(entry.1)).sum::<u128>();
        if fresh == known || fresh.len == known.len && sum(fresh) == sum(known) {
            self.result.pool.truncate(pooled);
            return false;
        }
        self.result.live_in[block] = fresh;
        self.consulted[block]
    }

    /// What is live in a block that has no uses and no handlers, and whose successors need nothing or the same.
    #[inline]
    fn passed_through(&mut self, block: Block, uses: &mut Uses) -> Option<Sets> {
        let data = &self.function.blocks[block];
        let own = &uses.by_block[block];
        if !own.range.is_empty() || data.region != Region::BODY {
            return None;
        }
        let mut shared = Sets::default();
        for successor in data.successors() {
            self.consulted[successor] = true;
            match self.result.live_in[successor] {
                sets if sets.len == 0 => {}
                sets if shared.len == 0 || sets == shared => shared = sets,
                _ => return None,
            }
        }
        if own.calls > 0 {
            self.result.sets(shared).iter().for_each(|&(id, bytes)| uses.candidates[id].cross_call(bytes, data.weight));
        }
        Some(shared)
    }

    fn walk(&mut self, block: Block, uses: &mut Uses) -> Sets {
        let data = &self.function.blocks[block];
        data.successors().for_each(|successor| self.consult(successor));
        if data.region != Region::BODY {
            resume_block(self.function, block).into_iter().for_each(|resume| self.consult(resume));
            for index in 0..self.handlers.get(data.region).map_or(0, |handlers| handlers.len()) {
                let handler = self.handlers[data.region][index];
                self.consult(handler);
                self.result.live_in(handler).iter().for_each(|&(id, bytes)| self.protected.add(id, bytes));
            }
        }
        let BlockUses { range, mut calls } = uses.by_block[block].clone();
        for id in range.rev().map(UseId::new) {
            if std::mem::replace(&mut calls, uses.all[id].calls_before) != calls {
                self.cross_call(data.weight, uses);
            }
            self.step(id, uses);
        }
        if calls > 0 {
            self.cross_call(data.weight, uses);
        }
        self.protected.drain(|_, _| {});
        let start = self.result.pool.len();
        self.live.drain(|id, bytes| self.result.pool.push((id, bytes)));
        Sets { start: start as u32, len: (self.result.pool.len() - start) as u32 }
    }

    #[inline]
    fn consult(&mut self, block: Block) {
        self.consulted[block] = true;
        self.result.live_in(block).iter().for_each(|&(id, bytes)| self.live.add(id, bytes));
    }

    fn cross_call(&mut self, weight: f32, uses: &mut Uses) {
        let SparseSets { sets, touched } = &mut self.live;
        touched.retain_copied(|id| sets[id] != 0);
        touched.iter().for_each(|&id| uses.candidates[id].cross_call(sets[id], weight));
    }

    #[inline]
    fn step(&mut self, id: UseId, uses: &mut Uses) {
        let it = &uses.all[id];
        let owner = it.candidate;
        let range = it.range();
        let candidate = &uses.candidates[owner];
        if it.access.kind.defines() {
            let live = if candidate.refusal.is_some() { ByteSet::MAX } else { self.live.sets[owner] };
            uses.all[id].live = live;
            uses.all[id].needed = live & candidate.grid.touching(range.clone());
            self.live.sets[owner] &= !candidate.grid.within(range) | self.protected.sets[owner];
            return;
        }
        if let (AccessKind::CopyFrom(_), Some(partner)) = (it.access.kind, it.partner) {
            let write = &uses.all[partner];
            uses.all[id].needed = if write.needed == 0 {
                0
            } else if candidate.grid.is_exact() && uses.candidates[write.candidate].grid.is_exact() {
                write.needed >> write.access.offset << range.start
            } else {
                candidate.grid.touching(range)
            };
        }
        self.live.add(owner, uses.all[id].needed);
    }
}

fn resume_block(function: &Function, block: Block) -> Option<Block> {
    match function.blocks[block].exit {
        Exit::CatchReturn(resume) => Some(resume),
        _ => None,
    }
}

fn all_handlers(function: &Function) -> impl Iterator<Item = Block> + '_ {
    function.regions.iter().flat_map(|region| region.handlers()).flat_map(|handler| handler.entries())
}

/// The handlers and filters that may run next from anywhere in each region. Empty if the method has none.
fn handlers_by_region(function: &Function) -> Table<Region, SmallVec<[Block; 4]>> {
    if !function.has_handlers() {
        return Table::default();
    }
    let mut next: Table<Region, SmallVec<[Block; 4]>> = Table::filled(SmallVec::new(), function.regions.len());
    for (region, data) in function.regions.entries() {
        let own = || data.handlers().iter().flat_map(|handler| handler.entries());
        next[region].extend(own());
        for handler in data.handlers() {
            match handler.kind {
                // A filter runs before the faults of inner tries, and before whichever handler is chosen.
                HandlerKind::Filter { region, .. } => next[region].extend(all_handlers(function)),
                HandlerKind::Fault => next[handler.region].extend(own().filter(|&entry| entry != handler.entry)),
                HandlerKind::Catch { .. } => {}
            }
        }
    }
    for (region, data) in function.regions.entries() {
        if let Some(parent) = data.parent {
            let outer = next[parent].clone();
            next[region].extend(outer);
        }
    }
    next
}
