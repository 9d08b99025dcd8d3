//! Copying contexts from collections into a new one: a choice of them, or all with some replaced.

use std::collections::BTreeMap;
use std::io::Write;

use jit_ee::server::inlinee_body;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;
use crate::format::entries::Entries;
use crate::pool::Pool;
use crate::survey::{Findings, Memory, Optimization, Survey};
use crate::writer::{OriginId, ProcessId};
use crate::{Collection, Context, Origin, Process, Reader, Summary, Writer};

/// What becomes of a context in a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Kept,
    /// The copy has its like, so what it shares with other contexts may stay.
    Duplicate,
    /// Nothing that is only about this context may reach the copy.
    Dropped,
}

/// How much of a process's pool goes with its contexts, once some of them are [dropped](Fate::Dropped).
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoolCopy {
    Whole,
    /// What a survey of the copied contexts asks for. The rest is about other methods.
    Surveyed,
}

/// Whether a copy stands for the assemblies that were recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// It does, so it lists their methods that were not compiled.
    Assemblies,
    /// It stands for its own contexts alone, and names no other method.
    Contexts,
}

/// Which side of a copy failed.
#[derive(Debug)]
pub enum CopyError {
    Reading(Error),
    Writing(Error),
}

use CopyError::{Reading, Writing};

impl Collection {
    /// Adds contexts to `writer` in their order. `fate` is given each one's number, summary and process.
    pub fn copy_to(
        &self,
        writer: &mut Writer<impl Write>,
        pool: PoolCopy,
        coverage: Coverage,
        mut fate: impl FnMut(usize, &Summary, &Process) -> Fate,
    ) -> Result<(), CopyError> {
        let mut copier = Copier::new(self);
        let mut kept = Vec::new();
        // For each assembly that has contexts, whether all of them are dropped.
        let mut is_gone = FxHashMap::<String, bool>::default();
        for (number, summary) in self.summaries().enumerate() {
            let summary = summary.map_err(Reading)?;
            let process = self.process_of(number).map_err(Reading)?;
            let recorded = &self.directory.processes[process].stored.process;
            let fate = fate(number, &summary, recorded);
            match fate {
                Fate::Kept => {
                    kept.push(number);
                    copier.processes[process].last = number;
                }
                Fate::Dropped if pool == PoolCopy::Surveyed => {
                    let unused = || (Memory::new(recorded.interface()), Entries::default());
                    copier.processes[process].survey.get_or_insert_with(unused);
                }
                Fate::Dropped | Fate::Duplicate => {}
            }
            *is_gone.entry(summary.assembly).or_insert(true) &= fate == Fate::Dropped;
        }
        let mut origins = Origins::new(self.origins().map_err(Reading)?);
        for origin in &mut origins.all {
            origin.forget_assemblies(|name| is_gone.get(name).copied().unwrap_or(coverage == Coverage::Contexts));
            if let (Some(assemblies), Coverage::Contexts) = (&mut origin.assemblies, coverage) {
                assemblies.not_compiled.clear();
            }
        }
        kept.into_iter().try_for_each(|number| {
            let origin = self.origin_of(self.process_of(number).map_err(Reading)?);
            let origin = origins.written(origin, writer)?;
            copier.copy(number, origin, writer)
        })
    }

    /// Adds every context to `writer` under its own number, except that `replacements` gives some numbers to contexts
    /// of `recordings`. The origins are replaced by `origins`, one for one.
    pub fn copy_replacing(
        &self,
        writer: &mut Writer<impl Write>,
        origins: Vec<Origin>,
        recordings: &[Collection],
        replacements: &BTreeMap<usize, Replacement>,
    ) -> Result<(), CopyError> {
        let mut origins = Origins::new(origins);
        let mut copiers: Vec<_> = recordings.iter().chain([self]).map(Copier::new).collect();
        let source_of = |number| match replacements.get(&number) {
            Some(replacement) => (replacement.recording, replacement.context),
            None => (recordings.len(), number),
        };
        for (source, context) in (0..self.len()).map(source_of) {
            let process = copiers[source].collection.process_of(context).map_err(Reading)?;
            copiers[source].processes[process].last = context;
        }
        let distinct: FxHashSet<_> = replacements.values().collect();
        assert_eq!(distinct.len(), replacements.len(), "a context replaces at most one other");
        for number in 0..self.len() {
            let origin = origins.written(self.origin_of(self.process_of(number).map_err(Reading)?), writer)?;
            let (source, context) = source_of(number);
            copiers[source].copy(context, origin, writer)?;
        }
        Ok(())
    }
}

/// A context of one of several recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Replacement {
    pub recording: usize,
    pub context: usize,
}

/// The origins of a copy, each of which is written when a context first needs it.
struct Origins {
    all: Vec<Origin>,
    written: FxHashMap<usize, OriginId>,
}

impl Origins {
    fn new(all: Vec<Origin>) -> Self {
        Self { all, written: FxHashMap::default() }
    }

    fn written(
        &mut self,
        number: Option<usize>,
        writer: &mut Writer<impl Write>,
    ) -> Result<Option<OriginId>, CopyError> {
        let Some(number) = number else { return Ok(None) };
        if !self.written.contains_key(&number) {
            self.written.insert(number, writer.add_origin(&self.all[number]).map_err(Writing)?);
        }
        Ok(Some(self.written[&number]))
    }
}

/// Copies contexts of one collection, each process before its first context and its pool after its last.
struct Copier<'c> {
    collection: &'c Collection,
    reader: Reader<'c>,
    processes: Vec<ProcessCopy>,
}

#[derive(Default)]
struct ProcessCopy {
    id: Option<ProcessId>,
    /// The last of its contexts to be copied.
    last: usize,
    /// If only the surveyed part of the pool is copied: what has been looked at, and the answers that this took.
    survey: Option<(Memory, Entries)>,
}

impl<'c> Copier<'c> {
    fn new(collection: &'c Collection) -> Self {
        let processes = collection.processes().map(|_| ProcessCopy::default()).collect();
        Self { collection, reader: collection.reader(), processes }
    }

    fn copy(
        &mut self,
        number: usize,
        origin: Option<OriginId>,
        writer: &mut Writer<impl Write>,
    ) -> Result<(), CopyError> {
        let context = self.reader.context(number).map_err(Reading)?;
        let process = &mut self.processes[context.process_number()];
        let id = match process.id {
            Some(id) => id,
            None => *process.id.insert(writer.add_process(context.process(), origin).map_err(Writing)?),
        };
        let copy = context.to_new().map_err(Reading)?;
        if let Some((memory, used)) = &mut process.survey {
            survey_again(&context, copy.summary.tier.into(), memory, used);
        }
        writer.add_context(id, copy).map_err(Writing)?;
        if number != process.last {
            return Ok(());
        }
        let mut pool = writer.pool(id).map_err(Writing)?;
        let mut share = |entries: &Entries| entries.iter().try_for_each(|(key, answer)| pool.add(key, answer));
        if let Some((_, used)) = process.survey.take() {
            share(&used).map_err(Writing)?;
        } else {
            let frames = &self.collection.directory.processes[context.process_number()];
            let source = Pool::new(&self.collection.source, frames);
            for frame in 0..frames.pool.len() {
                share(&source.read_frame(frame).map_err(Reading)?).map_err(Writing)?;
            }
        }
        pool.finish().map_err(Writing)
    }
}

/// Repeats the survey of `context` on the recording, and adds the shareable answers that it uses to `used`.
fn survey_again(context: &Context, optimization: Optimization, memory: &Memory, used: &mut Entries) {
    let symbols = context.symbols();
    let mut findings = Findings::default();
    let answers = context.inspect_pool(|info, method| {
        let mut survey = Survey::new(info, memory, &mut findings);
        symbols.iter().for_each(|(address, symbol)| survey.symbol(address, symbol));
        for own in context.own_answers() {
            inlinee_body(own.key, own.answer, |body| survey.literals(body));
        }
        survey.method(method, optimization);
    });
    answers.into_iter().for_each(|(key, answer)| _ = used.push(key, answer));
    memory.remember(findings);
}
