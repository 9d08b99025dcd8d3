//! Writing a collection, front to back.

use std::collections::hash_map::Entry;
use std::io::Write;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, Result};
use crate::format::entries::{Entries, hash_of};
use crate::format::frames::{FrameWriter, Kind};
use crate::format::*;
use crate::{NewContext, Origin, Process, Summary};

/// A larger block repeats fewer answers, but takes longer to open for one context.
const BLOCK_SIZE: usize = 384 << 10;
const BLOCK_CONTEXTS: usize = 128;
/// The pool is read for one answer at a time, so its frames are small.
const POOL_FRAME_SIZE: usize = 24 << 10;
const INDEX_PAGE_ENTRIES: usize = 1024;

/// An origin that a [`Writer`] has written.
#[derive(Clone, Copy)]
pub struct OriginId(u32);

/// A process that a [`Writer`] has written.
#[derive(Clone, Copy)]
pub struct ProcessId(u32);

/// Writes a collection. Contexts are numbered in the order in which they are added, whatever their processes.
pub struct Writer<W> {
    frames: FrameWriter<W>,
    directory: Directory,
    context_count: usize,
    block: OpenBlock,
    /// The process that a walk over the frames would give the next pool to.
    pool_owner: u32,
}

#[derive(Default)]
struct OpenBlock {
    block: Block,
    summaries: Vec<Summary>,
    runs: Vec<Run>,
    /// The entries by the hash of key and answer.
    known: FxHashMap<u64, u32>,
    other_bytes: usize,
}

/// Writes the pool of one process.
#[must_use = "a pool has no index until it is finished"]
pub struct PoolWriter<'w, W> {
    frames: &'w mut FrameWriter<W>,
    layout: &'w mut ProcessFrames,
    entries: Entries,
    /// The frame of each question, by its hash.
    frame_of: FxHashMap<u64, u32>,
}

impl OpenBlock {
    fn intern(&mut self, key: &[u8], answer: &[u8]) -> u32 {
        let entries = &mut self.block.entries;
        let known =
            self.known.entry(xxh3_64_with_seed(answer, hash_of(key))).or_insert_with(|| entries.push(key, answer));
        if entries.key(*known) == key && entries.answer(*known) == answer { *known } else { entries.push(key, answer) }
    }

    fn add(&mut self, ProcessId(process): ProcessId, context: NewContext) {
        match self.runs.last_mut() {
            Some(run) if run.process == process => run.count += 1,
            _ => self.runs.push(Run { process, count: 1 }),
        }
        let mut first_answers = Vec::with_capacity(context.answers.len());
        let mut changes = Vec::new();
        let changing = context.answers.iter().filter(|own| own.asked_before > 0);
        let mut firsts: FxHashMap<&[u8], u32> = changing.map(|own| (own.key, 0)).collect();
        let mut previous = 0;
        for own in context.answers.iter().filter(|own| own.asked_before == 0) {
            let entry = self.intern(own.key, own.answer);
            first_answers.push(entry.wrapping_sub(previous).cast_signed());
            previous = entry;
            if let Some(first) = firsts.get_mut(own.key) {
                *first = entry;
            }
        }
        for own in context.answers.iter().filter(|own| own.asked_before > 0) {
            let entry = self.intern(own.key, own.answer);
            changes.push(Change { first: firsts[own.key], asked_before: own.asked_before, entry });
        }
        changes.sort_unstable();
        self.other_bytes += context.request.len() + context.recorded.len() + first_answers.len();
        self.block.contexts.push(StoredContext {
            request: context.request.to_vec(),
            recorded: context.recorded.to_vec(),
            first_answers,
            changes,
        });
        self.summaries.push(context.summary);
    }

    fn is_full(&self) -> bool {
        self.summaries.len() >= BLOCK_CONTEXTS || self.block.entries.byte_size() + self.other_bytes >= BLOCK_SIZE
    }
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        let header = [&MAGIC[..], &VERSION.to_le_bytes(), &jit_ee::INTERFACE_GUID].concat();
        let frames = FrameWriter::new(out, &header)?;
        Ok(Self {
            frames,
            directory: Directory::default(),
            context_count: 0,
            block: OpenBlock::default(),
            pool_owner: 0,
        })
    }

    /// For a collection that is read once and not kept. It takes less time, and more room.
    pub fn hasty(out: W) -> Result<Self> {
        let mut writer = Self::new(out)?;
        writer.frames.hurry()?;
        Ok(writer)
    }

    pub fn context_count(&self) -> usize {
        self.context_count
    }

    pub fn add_origin(&mut self, origin: &Origin) -> Result<OriginId> {
        self.directory.origins.push(self.frames.write(Kind::Origin, origin)?);
        Ok(OriginId(self.directory.origins.len() as u32 - 1))
    }

    pub fn add_process(&mut self, process: &Process, origin: Option<OriginId>) -> Result<ProcessId> {
        self.end_block()?;
        let stored = StoredProcess { process: process.clone(), origin: origin.map(|OriginId(number)| number) };
        let offset = self.frames.write(Kind::Process, &stored)?;
        self.directory.processes.push(ProcessFrames { offset, stored, ..Default::default() });
        self.pool_owner = self.directory.processes.len() as u32 - 1;
        Ok(ProcessId(self.pool_owner))
    }

    pub fn add_context(&mut self, process: ProcessId, context: NewContext) -> Result<()> {
        if self.context_count == MAX_CONTEXTS {
            return Err(Error::Limit(CONTEXTS_LIMIT));
        }
        self.context_count += 1;
        self.block.add(process, context);
        if self.block.is_full() { self.end_block() } else { Ok(()) }
    }

    /// Starts the pool of `process`, which may be done once.
    pub fn pool(&mut self, ProcessId(process): ProcessId) -> Result<PoolWriter<'_, W>> {
        self.end_block()?;
        if self.pool_owner != process {
            self.pool_owner = process;
            self.frames.write(Kind::PoolOwner, &process)?;
        }
        let layout = &mut self.directory.processes[process as usize];
        assert!(layout.pool.is_empty(), "a process has one pool");
        Ok(PoolWriter { frames: &mut self.frames, layout, entries: Entries::default(), frame_of: FxHashMap::default() })
    }

    pub fn finish(mut self) -> Result<W> {
        self.end_block()?;
        self.directory.content_hash = self.frames.content_hash;
        let offset = self.frames.write(Kind::Directory, &self.directory)?;
        self.frames.out.write_all(&[offset.to_le_bytes(), MAGIC].concat())?;
        self.frames.out.flush()?;
        Ok(self.frames.out)
    }

    fn end_block(&mut self) -> Result<()> {
        let OpenBlock { block, summaries, runs, .. } = std::mem::take(&mut self.block);
        if summaries.is_empty() {
            return Ok(());
        }
        if runs.iter().any(|run| run.process as usize + 1 != self.directory.processes.len()) {
            self.frames.write(Kind::Runs, &runs)?;
        }
        self.directory.blocks.push(BlockFrames {
            runs,
            summaries: self.frames.write(Kind::Summaries, &summaries)?,
            contexts: self.frames.write(Kind::Contexts, &block)?,
        });
        Ok(())
    }
}

impl<W: Write> PoolWriter<'_, W> {
    /// Adds an answer, unless the pool has one to the same question.
    pub fn add(&mut self, key: &[u8], answer: &[u8]) -> Result<()> {
        if let Entry::Vacant(vacant) = self.frame_of.entry(hash_of(key)) {
            vacant.insert(self.layout.pool.len() as u32);
            self.entries.push(key, answer);
        }
        if self.entries.byte_size() >= POOL_FRAME_SIZE { self.end_frame() } else { Ok(()) }
    }

    /// Writes the index.
    pub fn finish(mut self) -> Result<()> {
        self.end_frame()?;
        let page_count = self.frame_of.len().div_ceil(INDEX_PAGE_ENTRIES);
        let mut pages = vec![Vec::new(); page_count];
        for (hash, frame) in self.frame_of {
            pages[page_of(hash, page_count)].push((hash as u32, frame));
        }
        for mut page in pages {
            page.sort_unstable();
            let (fingerprints, frames) = page.into_iter().unzip();
            self.layout.pool_index.push(self.frames.write(Kind::PoolIndex, &IndexPage { fingerprints, frames })?);
        }
        Ok(())
    }

    fn end_frame(&mut self) -> Result<()> {
        if self.entries.len() > 0 {
            self.layout.pool.push(self.frames.write(Kind::Pool, &std::mem::take(&mut self.entries))?);
        }
        Ok(())
    }
}
