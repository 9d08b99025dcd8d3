//! One context, ready to answer a JIT.

use std::cell::{Cell, OnceCell, RefCell};

use jit_ee::server::{Answers, Outcome, Replay, Symbol};
use jit_ee::{Address, Compiler, JitInfo, MethodInfo};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::format::StoredContext;
use crate::format::entries::{Table, hash_of};
use crate::format::frames::ENCODING;
use crate::pool::Pool;
use crate::reader::LoadedBlock;
use crate::{Collection, NewContext, OwnAnswer, Process, Summary, names};

pub struct Context<'r> {
    collection: &'r Collection,
    block: &'r LoadedBlock,
    index: usize,
    stored: &'r StoredContext,
    /// The entry with each question's first answer.
    firsts: Vec<u32>,
    table: Table,
    pool: &'r Pool<'r>,
    /// The questions and answers that the pool has served.
    pooled: RefCell<FxHashMap<&'r [u8], &'r [u8]>>,
}

impl<'r> Context<'r> {
    pub(crate) fn new(
        collection: &'r Collection,
        block: &'r LoadedBlock,
        index: usize,
        pool: &'r Pool<'r>,
    ) -> Result<Self> {
        let stored = &block.content.contexts[index];
        let mut entry = 0u32;
        let next_entry = |distance: &i32| {
            entry = entry.wrapping_add_signed(*distance);
            entry
        };
        let firsts: Vec<u32> = stored.first_answers.iter().map(next_entry).collect();
        let mut used = firsts.iter().chain(stored.changes.iter().map(|change| &change.entry));
        let table = used
            .all(|entry| (*entry as usize) < block.hashes.len())
            .then(|| Table::new(firsts.iter().map(|entry| (*entry, block.hashes[*entry as usize]))))
            .flatten()
            .ok_or(Error::Damaged(block.offset))?;
        Ok(Self { collection, block, index, stored, firsts, table, pool, pooled: RefCell::default() })
    }

    /// The number of the process that this context was recorded in, among [`Collection::processes`].
    pub fn process_number(&self) -> usize {
        self.collection.directory.blocks[self.block.number].process as usize
    }

    pub fn process(&self) -> &'r Process {
        &self.collection.directory.processes[self.process_number()].process
    }

    pub fn summary(&self) -> Result<&'r Summary> {
        let summaries = match self.block.summaries.get() {
            Some(summaries) => summaries,
            None => self
                .collection
                .block_summaries(self.block.number)
                .map(|read| self.block.summaries.get_or_init(|| read))?,
        };
        Ok(&summaries[self.index])
    }

    /// What the stock JIT made of the method when it was recorded.
    pub fn recorded(&self) -> Result<Outcome> {
        let decoded = bincode::serde::decode_from_slice(&self.stored.recorded, ENCODING);
        decoded.map(|(outcome, _)| outcome).map_err(|_| Error::Damaged(self.block.offset))
    }

    /// Compiles the method. It is an error, not a miss, if the part of the file with an answer is damaged.
    pub fn replay(&self, replay: &mut Replay, compiler: Compiler) -> Result<Outcome> {
        let run = Run::new(self);
        let outcome = replay.compile(compiler, &self.stored.request, &run);
        run.error.into_inner().map_or(Ok(outcome), Err)
    }

    /// Lets `look` read the method's IL and ask anything that a JIT can. See [`Replay::inspect`] for misses.
    pub fn inspect<T>(&self, look: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>) -> T) -> Option<T> {
        Replay::inspect(&self.stored.request, &Run::new(self), look)
    }

    /// Lets `look` ask the pool before the context's own answers, and returns what the pool has served.
    pub(crate) fn inspect_pool(
        &self,
        look: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>),
    ) -> Vec<(&'r [u8], &'r [u8])> {
        Replay::inspect(&self.stored.request, &PoolFirst(Run::new(self)), look);
        self.pooled_answers()
    }

    /// What the addresses in the recorded code, and in that of the replays so far, stand for.
    pub fn symbols(&self) -> Symbols<'_, 'r> {
        let mut by_address = FxHashMap::default();
        let own = self.own_answers().map(|own| (own.key, own.answer));
        for (key, answer) in own.chain(self.pooled_answers()) {
            Symbol::find_all(key, answer, |address, symbol| _ = by_address.entry(address).or_insert(symbol));
        }
        Symbols { context: self, by_address }
    }

    /// The context as a [`Writer`](crate::Writer) takes it.
    pub fn to_new(&self) -> Result<NewContext<'r>> {
        let StoredContext { request, recorded, .. } = self.stored;
        Ok(NewContext { summary: self.summary()?.clone(), request, recorded, answers: self.own_answers().collect() })
    }

    /// The questions and answers that the pool has served this context so far, sorted.
    pub fn pooled_answers(&self) -> Vec<(&'r [u8], &'r [u8])> {
        let mut answers: Vec<_> = self.pooled.borrow().iter().map(|(key, answer)| (*key, *answer)).collect();
        answers.sort_unstable();
        answers
    }

    /// The answers that this context's own JITs got, without those of the pool.
    pub fn own_answers(&self) -> impl Iterator<Item = OwnAnswer<'r>> {
        let entries = &self.block.content.entries;
        let later = self.stored.changes.iter().map(|change| (change.entry, change.asked_before));
        let all = self.firsts.iter().map(|entry| (*entry, 0)).chain(later);
        all.map(|(entry, asked_before)| OwnAnswer {
            key: entries.key(entry),
            answer: entries.answer(entry),
            asked_before,
        })
    }
}

/// One compile's way through a context's answers.
struct Run<'c, 'r> {
    context: &'c Context<'r>,
    /// How often each slot of the table has been asked. Empty if no answer ever changes.
    asked: Vec<Cell<u32>>,
    error: OnceCell<Error>,
}

impl<'c, 'r> Run<'c, 'r> {
    fn new(context: &'c Context<'r>) -> Self {
        let slots = if context.stored.changes.is_empty() { 0 } else { context.table.slot_count() };
        Self { context, asked: vec![Cell::new(0); slots], error: OnceCell::new() }
    }

    /// The entry whose turn it is, for the question in `slot` whose first answer is the entry `first`.
    #[inline]
    fn current(&self, slot: usize, first: u32) -> u32 {
        let asked = self.asked.get(slot).map_or(0, |asked| asked.replace(asked.get() + 1));
        if asked == 0 {
            return first;
        }
        let changes = &self.context.stored.changes;
        let due = changes.partition_point(|change| (change.first, change.asked_before) <= (first, asked));
        changes[..due].last().filter(|change| change.first == first).map_or(first, |change| change.entry)
    }

    fn find_shared(&self, key: &[u8], hash: u64) -> Option<&'r [u8]> {
        let (key, answer) = self.context.pool.find(key, hash).map_err(|error| self.error.set(error)).ok()??;
        self.context.pooled.borrow_mut().insert(key, answer);
        Some(answer)
    }
}

impl Answers for Run<'_, '_> {
    fn find(&self, key: &[u8], is_shareable: bool) -> Option<&[u8]> {
        let (entries, hash) = (&self.context.block.content.entries, hash_of(key));
        match self.context.table.find(entries, key, hash) {
            Some((slot, first)) => Some(entries.answer(self.current(slot, first))),
            None if is_shareable => self.find_shared(key, hash),
            None => None,
        }
    }
}

struct PoolFirst<'c, 'r>(Run<'c, 'r>);

impl Answers for PoolFirst<'_, '_> {
    fn find(&self, key: &[u8], is_shareable: bool) -> Option<&[u8]> {
        self.0.find_shared(key, hash_of(key)).or_else(|| self.0.find(key, is_shareable))
    }
}

/// The addresses and handles that a context's code may hold.
pub struct Symbols<'c, 'r> {
    context: &'c Context<'r>,
    by_address: FxHashMap<Address, Symbol>,
}

impl Symbols<'_, '_> {
    pub fn get(&self, address: Address) -> Option<Symbol> {
        self.by_address.get(&address).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Address, Symbol)> {
        self.by_address.iter().map(|(address, symbol)| (*address, *symbol))
    }

    /// A name for a listing, in which no address or token appears.
    pub fn name(&self, address: Address) -> Option<String> {
        let symbol = self.get(address)?;
        self.context.inspect(|info, _| names::symbol(info, symbol))
    }
}
