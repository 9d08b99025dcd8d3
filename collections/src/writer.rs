//! Writing a collection, front to back.

use std::collections::hash_map::Entry;
use std::io::Write;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{Error, Result};
use crate::format::entries::{Entries, hash_of};
use crate::format::frames::{FrameWriter, Kind};
use crate::format::*;
use crate::{NewContext, Process, Summary};

/// A larger block repeats fewer answers, but takes longer to open for one context.
const BLOCK_SIZE: usize = 384 << 10;
const BLOCK_CONTEXTS: usize = 128;
/// The pool is read for one answer at a time, so its frames are small.
const POOL_FRAME_SIZE: usize = 24 << 10;
const INDEX_PAGE_ENTRIES: usize = 1024;

/// Writes processes one after another: for each, its contexts and then its pool.
pub struct Writer<W> {
    frames: FrameWriter<W>,
    directory: Directory,
    context_count: usize,
    block: OpenBlock,
    pool: OpenPool,
}

#[derive(Default)]
struct OpenBlock {
    block: Block,
    summaries: Vec<Summary>,
    /// The entries by the hash of key and answer.
    known: FxHashMap<u64, u32>,
    other_bytes: usize,
}

#[derive(Default)]
struct OpenPool {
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

    fn add(&mut self, context: NewContext) {
        let (mut first_answers, mut changes) = (Vec::with_capacity(context.answers.len()), Vec::new());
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
        let (request, recorded) = (context.request.to_vec(), context.recorded.to_vec());
        self.block.contexts.push(StoredContext { request, recorded, first_answers, changes });
        self.summaries.push(context.summary);
    }

    fn is_full(&self) -> bool {
        self.summaries.len() >= BLOCK_CONTEXTS || self.block.entries.byte_size() + self.other_bytes >= BLOCK_SIZE
    }
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Result<Self> {
        let header = [&MAGIC[..], &VERSION.to_le_bytes(), &jit_ee::INTERFACE_GUID].concat();
        let (directory, context_count, block, pool) = Default::default();
        Ok(Self { frames: FrameWriter::new(out, &header)?, directory, context_count, block, pool })
    }

    pub fn context_count(&self) -> usize {
        self.context_count
    }

    pub fn begin_process(&mut self, process: &Process) -> Result<()> {
        self.end_process()?;
        let offset = self.frames.write(Kind::Process, process)?;
        self.directory.processes.push(ProcessFrames { offset, process: process.clone(), ..Default::default() });
        Ok(())
    }

    pub fn add_context(&mut self, context: NewContext) -> Result<()> {
        if self.context_count == MAX_CONTEXTS {
            return Err(Error::Limit(CONTEXTS_LIMIT));
        }
        self.context_count += 1;
        self.block.add(context);
        if self.block.is_full() { self.end_block() } else { Ok(()) }
    }

    /// Adds an answer to the pool, unless that has one to the same question.
    pub fn add_shared(&mut self, key: &[u8], answer: &[u8]) -> Result<()> {
        self.end_block()?;
        let frame = self.process().pool.len() as u32;
        if let Entry::Vacant(vacant) = self.pool.frame_of.entry(hash_of(key)) {
            vacant.insert(frame);
            self.pool.entries.push(key, answer);
        }
        if self.pool.entries.byte_size() >= POOL_FRAME_SIZE { self.end_pool_frame() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<W> {
        self.end_process()?;
        self.directory.content_hash = self.frames.content_hash;
        let offset = self.frames.write(Kind::Directory, &self.directory)?;
        self.frames.out.write_all(&[offset.to_le_bytes(), MAGIC].concat())?;
        self.frames.out.flush()?;
        Ok(self.frames.out)
    }

    fn process(&mut self) -> &mut ProcessFrames {
        self.directory.processes.last_mut().expect("a process has begun")
    }

    fn end_block(&mut self) -> Result<()> {
        if !self.block.summaries.is_empty() {
            let OpenBlock { block, summaries, .. } = std::mem::take(&mut self.block);
            self.directory.blocks.push(BlockFrames {
                process: self.directory.processes.len() as u32 - 1,
                count: summaries.len() as u32,
                summaries: self.frames.write(Kind::Summaries, &summaries)?,
                contexts: self.frames.write(Kind::Contexts, &block)?,
            });
        }
        Ok(())
    }

    fn end_pool_frame(&mut self) -> Result<()> {
        if self.pool.entries.len() > 0 {
            let offset = self.frames.write(Kind::Pool, &std::mem::take(&mut self.pool.entries))?;
            self.process().pool.push(offset);
        }
        Ok(())
    }

    fn end_process(&mut self) -> Result<()> {
        self.end_block()?;
        self.end_pool_frame()?;
        let frame_of = std::mem::take(&mut self.pool.frame_of);
        let page_count = frame_of.len().div_ceil(INDEX_PAGE_ENTRIES);
        let mut pages = vec![Vec::new(); page_count];
        for (hash, frame) in frame_of {
            pages[page_of(hash, page_count)].push((hash as u32, frame));
        }
        for mut page in pages {
            page.sort_unstable();
            let (fingerprints, frames) = page.into_iter().unzip();
            let offset = self.frames.write(Kind::PoolIndex, &IndexPage { fingerprints, frames })?;
            self.process().pool_index.push(offset);
        }
        Ok(())
    }
}
