//! One context, ready to answer a JIT.

use std::cell::{Cell, OnceCell, RefCell};

use jit_ee::server::{Answers, DictionarySlots, Key, Nearby, Outcome, Reach, Replay, Status, SteadyAnswers, Symbol};
use jit_ee::{Address, Compiler, JitInfo, MethodInfo};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::format::frames::ENCODING;
use crate::format::{Change, ReadContext};
use crate::pool::Pool;
use crate::reader::LoadedBlock;
use crate::{Collection, NewContext, OwnAnswer, Process, Summary, names};

pub struct Context<'r> {
    collection: &'r Collection,
    block: &'r LoadedBlock,
    index: usize,
    stored: &'r ReadContext,
    steady: SteadyAnswers<'r>,
    /// The later answers of each question whose answer changes, sorted by the question's hash.
    changing: Vec<(u64, &'r [Change])>,
    pool: &'r Pool<'r>,
    /// The questions and answers that the pool has served.
    pooled: RefCell<FxHashMap<&'r [u8], &'r [u8]>>,
    /// If there are any, the only addresses that may be within reach of the code.
    reachable: Option<Nearby>,
}

impl<'r> Context<'r> {
    pub(crate) fn new(
        collection: &'r Collection,
        block: &'r LoadedBlock,
        index: usize,
        pool: &'r Pool<'r>,
    ) -> Result<Self> {
        let stored = &block.contexts[index];
        let is_steady = |entry: &&u32| stored.changes.binary_search_by_key(*entry, |change| change.first).is_err();
        let places = stored.firsts.iter().filter(is_steady).map(|entry| block.places[*entry as usize]);
        let steady = SteadyAnswers::new(block.entries.frame(), stored.firsts.len(), places);
        let steady = steady.ok_or(Error::Damaged(block.offset))?;
        let questions = stored.changes.chunk_by(|one, next| one.first == next.first);
        let mut changing: Vec<_> =
            questions.map(|changes| (Key::hash_of(block.entries.key(changes[0].first)), changes)).collect();
        changing.sort_unstable_by_key(|&(hash, _)| hash);
        Ok(Self {
            collection,
            block,
            index,
            stored,
            steady,
            changing,
            pool,
            pooled: RefCell::default(),
            reachable: None,
        })
    }

    /// Makes the code the same whatever happened to be [`Nearby`] in the recorded process, and
    /// [whichever slots](DictionarySlots) of generic dictionaries other methods had taken.
    pub fn regardless_of_addresses(mut self) -> Self {
        let mut nearby = Nearby::default();
        self.own_answers().for_each(|own| nearby.note(own.key, own.answer));
        self.reachable = Some(nearby);
        self
    }

    /// Whether the recorded process has the last word on whether code can reach `address` with a short displacement.
    pub fn may_reach(&self, address: Address) -> bool {
        self.reachable.as_ref().is_none_or(|reachable| reachable.contains(address))
    }

    fn request(&self) -> &'r [u8] {
        &self.block.entries.frame()[self.stored.request.clone()]
    }

    fn encoded_outcome(&self) -> &'r [u8] {
        &self.block.entries.frame()[self.stored.recorded.clone()]
    }

    /// The number of the process that this context was recorded in, among [`Collection::processes`].
    pub fn process_number(&self) -> usize {
        self.collection.directory.blocks[self.block.number].process_at(self.index)
    }

    pub fn process(&self) -> &'r Process {
        &self.collection.directory.processes[self.process_number()].stored.process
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
        self.start_of_outcome()
    }

    /// The same without the code, which takes longer to read.
    pub fn recorded_status(&self) -> Result<Status> {
        self.start_of_outcome()
    }

    fn start_of_outcome<T: DeserializeOwned>(&self) -> Result<T> {
        let decoded = bincode::serde::decode_from_slice(self.encoded_outcome(), ENCODING);
        decoded.map(|(start, _)| start).map_err(|_| Error::Damaged(self.block.offset))
    }

    /// Compiles the method. It is an error, not a miss, if the part of the file with an answer is damaged.
    pub fn replay(&self, replay: &mut Replay, compiler: Compiler) -> Result<Outcome> {
        let run = Run::new(self);
        let outcome = replay.compile(compiler, self.request(), &run);
        run.error.into_inner().map_or(Ok(outcome), Err)
    }

    /// Lets `look` read the method's IL and ask anything that a JIT can. See [`Replay::inspect`] for misses.
    pub fn inspect<T>(&self, look: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>) -> T) -> Option<T> {
        Replay::inspect(self.request(), &Run::new(self), look)
    }

    /// Whether the runtime gave the stock JIT profile data for the method, from its instrumented code.
    pub fn has_profile(&self) -> bool {
        let profile = self.inspect(|info, method| {
            info.get_pgo_instrumentation_results(method.method)
                .map(|found| found.is_dynamic && !found.schema.is_empty())
        });
        profile.flatten().unwrap_or(false)
    }

    /// Lets `look` ask the pool before the context's own answers, and returns what the pool has served.
    pub(crate) fn inspect_pool(
        &self,
        look: impl for<'a> FnOnce(JitInfo<'a>, &MethodInfo<'a>),
    ) -> Vec<(&'r [u8], &'r [u8])> {
        Replay::inspect(self.request(), &PoolFirst(Run::new(self)), look);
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
        Ok(NewContext {
            summary: self.summary()?.clone(),
            request: self.request(),
            recorded: self.encoded_outcome(),
            answers: self.own_answers().collect(),
        })
    }

    /// The questions and answers that the pool has served this context so far, sorted.
    pub fn pooled_answers(&self) -> Vec<(&'r [u8], &'r [u8])> {
        let mut answers: Vec<_> = self.pooled.borrow().iter().map(|(key, answer)| (*key, *answer)).collect();
        answers.sort_unstable();
        answers
    }

    /// The answers that this context's own JITs got, without those of the pool.
    pub fn own_answers(&self) -> impl Iterator<Item = OwnAnswer<'r>> {
        let entries = &self.block.entries;
        let later = self.stored.changes.iter().map(|change| (change.entry, change.asked_before));
        let all = self.stored.firsts.iter().map(|entry| (*entry, 0)).chain(later);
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
    /// How often each question whose answer changes has been asked.
    asked: Vec<Cell<u32>>,
    /// Only for a context that is taken [regardless of addresses](Context::regardless_of_addresses).
    slots: Option<DictionarySlots>,
    error: OnceCell<Error>,
}

impl<'c, 'r> Run<'c, 'r> {
    fn new(context: &'c Context<'r>) -> Self {
        let slots = context.reachable.is_some().then(DictionarySlots::default);
        Self { context, asked: vec![Cell::new(0); context.changing.len()], slots, error: OnceCell::new() }
    }

    /// The answer whose turn it is.
    fn find_changing(&self, key: &Key) -> Option<&'r [u8]> {
        let position = self.context.changing.binary_search_by_key(&key.hash(), |&(hash, _)| hash).ok()?;
        let (_, changes) = self.context.changing[position];
        let asked = self.asked[position].replace(self.asked[position].get() + 1);
        let due = &changes[..changes.partition_point(|change| change.asked_before <= asked)];
        Some(self.context.block.entries.answer(due.last().map_or(changes[0].first, |change| change.entry)))
    }

    fn find_shared(&self, key: &Key) -> Option<&'r [u8]> {
        let (key, answer) = self.context.pool.find(key.bytes()).map_err(|error| self.error.set(error)).ok()??;
        self.context.pooled.borrow_mut().insert(key, answer);
        Some(answer)
    }
}

impl Answers for Run<'_, '_> {
    fn steady(&self) -> Option<&SteadyAnswers<'_>> {
        Some(&self.context.steady).filter(|_| self.context.reachable.is_none())
    }

    fn find(&self, key: &Key) -> Option<&[u8]> {
        if Reach::find(key.bytes()).is_some_and(|Reach(address)| !self.context.may_reach(address)) {
            return Some(Reach::TOO_FAR);
        }
        let own = self.context.steady.get(key.hash()).or_else(|| self.find_changing(key));
        let answer = own.or_else(|| key.is_shareable().then(|| self.find_shared(key))?)?;
        self.slots.as_ref().and_then(|slots| slots.renumber(key.bytes(), answer)).or(Some(answer))
    }
}

struct PoolFirst<'c, 'r>(Run<'c, 'r>);

impl Answers for PoolFirst<'_, '_> {
    fn steady(&self) -> Option<&SteadyAnswers<'_>> {
        None
    }

    fn find(&self, key: &Key) -> Option<&[u8]> {
        self.0.find_shared(key).or_else(|| self.0.find(key))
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
