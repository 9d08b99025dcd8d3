//! One JIT at work on a corpus: its workers, its cached results, and what reports make of its compiles.

use anyhow::{Result, ensure};
use jit_collections::Context;
use jit_reports::listing::Listing;
use jit_reports::{ContextId, Metrics, Outcome};

use super::cache::ResultCache;
use super::sources;
use crate::disasm::{self, Addresses, ContextNames, Detail, Disassembler};
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::Jit;
use crate::engine::workers::{Batch, Compilation, Counterpart, Insight, NoCode, Pool, WorkerArgs};
use crate::meters::{FunctionTable, Metering};

/// How the names start of the options that make a JIT print.
const PRINTING_OPTIONS: [&str; 3] = ["JitDisasm", "JitStdOutFile", "JitDump"];

pub struct Side {
    pool: Pool,
    metering: Metering,
    pub(super) functions: FunctionTable,
    pub(super) cache: Option<ResultCache>,
}

impl Side {
    pub fn new(jit: Jit, metering: Metering, workers: &WorkerArgs) -> Result<Self> {
        let is_one_build = jit.builds().count() == 1;
        ensure!(
            is_one_build || !metering.explain,
            "--explain needs the contexts of one version of .NET; choose with -c"
        );
        let functions = if metering.explain { FunctionTable::read(&jit.library)? } else { FunctionTable::default() };
        let pool = Pool::new(jit, metering.meter, &functions.functions, workers);
        Ok(Self { pool, metering, functions, cache: None })
    }

    /// Takes results from the cache where it has them. Repeated timings are always taken afresh.
    pub fn cached(mut self, corpus: &Corpus, workers: &WorkerArgs) -> Result<Self> {
        if !workers.no_cache && self.metering.rounds == 1 {
            self.cache = ResultCache::open(self.jit(), self.metering, self.insight(), corpus)?;
        }
        Ok(self)
    }

    pub fn against(self, counterpart: Counterpart) -> Self {
        Self { pool: self.pool.against(counterpart), ..self }
    }

    /// Asks the JIT for more than its code, which slows it down.
    pub fn with(self, insight: Insight) -> Self {
        Self { pool: self.pool.with(insight), ..self }
    }

    /// The same JIT without a meter that slows it down, and without the options that make it print what it has printed
    /// already. It has the same workers if it can, since they hold the contexts that they have just compiled.
    pub(super) fn again(&self, workers: &WorkerArgs) -> Result<Self> {
        let mut jit = self.jit().clone();
        jit.options.retain(|option| !PRINTING_OPTIONS.iter().any(|start| option.name.starts_with(start)));
        if jit.options != self.jit().options || self.metering.meter != Metering::PLAIN.meter {
            return Ok(Self::new(jit, Metering::PLAIN, workers)?.against(Counterpart::SameContext));
        }
        Ok(Self {
            pool: self.pool.clone(),
            metering: Metering::PLAIN,
            functions: FunctionTable::default(),
            cache: None,
        })
    }

    pub(super) fn insight(&self) -> Insight {
        self.pool.insight()
    }

    pub fn jit(&self) -> &Jit {
        &self.pool.jit
    }

    /// One result for each context of `batch`, in order.
    pub fn compile(&self, batch: Batch) -> Result<Vec<Compilation>> {
        let compile = |indices: &[u32]| self.pool.compile(batch.member, indices);
        let mut compilations = match &self.cache {
            Some(cache) => cache.get_or_compile(batch, compile)?,
            None => compile(batch.indices)?,
        };
        compilations.iter_mut().for_each(|compilation| self.hide_untrue_cost(compilation));
        Ok(compilations)
    }

    pub fn compile_one(&self, member: &Member, index: u32) -> Result<Compilation> {
        Ok(self.compile(Batch { member, indices: &[index] })?.remove(0))
    }

    /// Compiles one context in this process, for a debugger.
    pub fn compile_here(&self, member: &Member, index: u32) -> Result<Compilation> {
        let mut compilation = self.pool.compile_here(member, index)?;
        self.hide_untrue_cost(&mut compilation);
        Ok(compilation)
    }

    fn hide_untrue_cost(&self, compilation: &mut Compilation) {
        if !self.jit().shows_its_cost() {
            compilation.cost.nanoseconds = None;
            compilation.allocated_bytes = None;
        }
    }

    /// Stores the new results in the cache, if there is one.
    pub fn finish(&self) {
        self.cache.iter().for_each(ResultCache::save);
    }

    /// The listing of `compilation` of `context`, if it has code.
    pub fn listing<'a>(
        &self,
        context: &'a Context<'a>,
        id: &ContextId,
        compilation: &Compilation,
        detail: Detail,
    ) -> Option<String> {
        self.typed_listing(context, id, compilation, detail).as_ref().map(Listing::to_string)
    }

    /// It has the inline tree and the instructions' positions if this side was asked for them.
    pub fn typed_listing<'a>(
        &self,
        context: &'a Context<'a>,
        id: &ContextId,
        compilation: &Compilation,
        detail: Detail,
    ) -> Option<Listing> {
        let names = namer(context, &[compilation]);
        let mut listing = self.disassembler(compilation, &names)?.listing(id, detail);
        listing.header.jit = self.jit().name.to_string();
        sources::mark(&mut listing, context, compilation);
        Some(listing)
    }

    /// Nothing if `compilation` has no code. Addresses that have no name are shown as they are.
    pub fn disassembler<'a>(&self, compilation: &'a Compilation, names: &'a ContextNames) -> Option<Disassembler<'a>> {
        Some(Disassembler {
            code: compilation.result.as_ref().ok()?,
            target: self.jit().machine(),
            helpers: &compilation.helpers,
            names,
            addresses: Addresses::Exact,
        })
    }

    /// What reports say of `compilation`, which is of the context `number` of `member`.
    pub fn outcome(&self, compilation: &Compilation, member: &Member, number: u32) -> Outcome {
        match &compilation.result {
            Ok(code) => Outcome::Compiled(with_cost(
                disasm::measure(code, self.jit().machine(), &compilation.helpers),
                compilation,
            )),
            Err(NoCode::Declined(reason)) => Outcome::Declined { reason: reason.clone() },
            Err(NoCode::Missing(reason)) => Outcome::Missing { reason: reason.clone() },
            Err(NoCode::Failed(reason)) => {
                Outcome::Failed { reason: reason.clone(), repro: self.jit().repro(member.path.as_deref(), number) }
            }
        }
    }
}

/// The metrics of some code, with those of the compile that made it.
pub(super) fn with_cost(code: Metrics, compilation: &Compilation) -> Metrics {
    Metrics {
        jit_instructions: compilation.cost.instructions,
        jit_allocated_bytes: compilation.allocated_bytes,
        counters: code.counters.into_iter().chain(compilation.counters.iter().cloned()).collect(),
        ..code
    }
}

/// Names the addresses and handles in the code of `compilations` of `context`, for a listing.
pub fn namer<'a>(context: &'a Context<'a>, compilations: &[&Compilation]) -> ContextNames<'a> {
    ContextNames::new(context, compilations.iter().flat_map(|compilation| &compilation.pooled))
}
