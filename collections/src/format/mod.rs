//! The layout of a `.jrc` file.
//!
//! ```text
//! header     magic, format version, the GUID of .NET 10, in whose terms every version's answers are stored
//! Origin                   how the processes that name it were recorded
//! for each recorded process:
//!   Process
//!   Summaries, Contexts    one pair for each block of contexts
//!   Pool...                the shared answers, in the order in which they were first given
//!   PoolIndex...           which Pool frame holds a question, paged by the question's hash
//! Directory  where all of these are
//! trailer    where the directory is, magic
//! ```
//!
//! Every part between header and trailer is a [frame](frames). So one context is read without the rest, and a file that
//! has lost its end is read by walking the frames.
//!
//! A healed context keeps its number but comes from another process, so the contexts of processes can alternate. A
//! block that is not wholly of the latest process follows a `Runs` frame, and a pool that is not the latest process's
//! follows a `PoolOwner` frame.

mod cursor;
pub(crate) mod directory;
pub(crate) mod entries;
pub(crate) mod frames;
mod version_1;

use std::ops::Range;

use bincode::{Decode, Encode};

use self::cursor::Cursor;
use self::entries::Entries;
use crate::Process;

pub(crate) const MAGIC: [u8; 8] = *b"\x89JRC\r\n\x1a\n";
pub(crate) const VERSION: u32 = 2;
pub(crate) const HEADER_SIZE: usize = 28;
pub(crate) const TRAILER_SIZE: usize = 16;

pub(crate) const MAX_CONTEXTS: usize = 100_000_000;
pub(crate) const CONTEXTS_LIMIT: &str = "100 million contexts";

#[derive(Default, Encode, Decode)]
pub(crate) struct Directory {
    pub(crate) origins: Vec<u64>,
    pub(crate) processes: Vec<ProcessFrames>,
    pub(crate) blocks: Vec<BlockFrames>,
    /// A hash of every frame's checksum.
    pub(crate) content_hash: u64,
}

#[derive(Default, Encode, Decode)]
pub(crate) struct ProcessFrames {
    pub(crate) offset: u64,
    pub(crate) stored: StoredProcess,
    pub(crate) pool: Vec<u64>,
    pub(crate) pool_index: Vec<u64>,
}

/// What a `Process` frame holds.
#[derive(Default, Encode, Decode)]
pub(crate) struct StoredProcess {
    pub(crate) process: Process,
    /// The number of its origin among the file's.
    pub(crate) origin: Option<u32>,
}

#[derive(Encode, Decode)]
pub(crate) struct BlockFrames {
    pub(crate) runs: Vec<Run>,
    pub(crate) summaries: u64,
    pub(crate) contexts: u64,
}

/// Consecutive contexts of a block that one process compiled.
#[derive(Clone, Copy, Encode, Decode)]
pub(crate) struct Run {
    pub(crate) process: u32,
    pub(crate) count: u32,
}

impl BlockFrames {
    pub(crate) fn count(&self) -> usize {
        self.runs.iter().map(|run| run.count as usize).sum()
    }

    /// The process of the context at `index`, which must be in the block.
    pub(crate) fn process_at(&self, index: usize) -> usize {
        let mut end = 0;
        let run = self.runs.iter().find(|run| {
            end += run.count as usize;
            index < end
        });
        run.expect("the context is in the block").process as usize
    }
}

/// Neighbouring contexts, and their answers. Most answers recur, and each is stored once.
#[derive(Default, Encode)]
pub(crate) struct Block {
    pub(crate) entries: Entries,
    pub(crate) contexts: Vec<StoredContext>,
}

#[derive(Encode)]
pub(crate) struct StoredContext {
    pub(crate) request: Vec<u8>,
    pub(crate) recorded: Vec<u8>,
    /// The entry with each question's first answer, as the distance from the one before.
    pub(crate) first_answers: Vec<i32>,
    /// The later answers that differ, sorted.
    pub(crate) changes: Vec<Change>,
}

/// A [`StoredContext`] that has been read. Its bytes stay in the frame, and its entries are known to exist.
pub(crate) struct ReadContext {
    pub(crate) request: Range<usize>,
    pub(crate) recorded: Range<usize>,
    /// The entry with each question's first answer.
    pub(crate) firsts: Vec<u32>,
    pub(crate) changes: Vec<Change>,
}

impl ReadContext {
    fn read(cursor: &mut Cursor, entry_count: usize) -> Option<Self> {
        let exists = |entry: &u32| (*entry as usize) < entry_count;
        let request = cursor.bytes()?;
        let recorded = cursor.bytes()?;
        let mut latest = 0u32;
        let firsts = cursor.list(|cursor| {
            latest = latest.wrapping_add_signed(cursor.signed()?);
            Some(latest).filter(exists)
        })?;
        let changes = cursor.list(|cursor| {
            let first = cursor.unsigned().filter(exists)?;
            Some(Change { first, asked_before: cursor.unsigned()?, entry: cursor.unsigned().filter(exists)? })
        })?;
        Some(Self { request, recorded, firsts, changes })
    }
}

impl Block {
    pub(crate) fn read(frame: Vec<u8>) -> Option<(Entries, Vec<ReadContext>)> {
        Entries::read(frame, |cursor, entry_count| cursor.list(|cursor| ReadContext::read(cursor, entry_count)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode)]
pub(crate) struct Change {
    /// The entry with the question's first answer.
    pub(crate) first: u32,
    pub(crate) asked_before: u32,
    pub(crate) entry: u32,
}

/// One page of a pool's index.
#[derive(Default, Encode)]
pub(crate) struct IndexPage {
    /// The low half of each question's hash, sorted.
    pub(crate) fingerprints: Vec<u32>,
    /// For each of those, the number of its frame in the pool.
    pub(crate) frames: Vec<u32>,
}

impl IndexPage {
    pub(crate) fn read(frame: Vec<u8>) -> Option<Self> {
        let mut cursor = Cursor::new(&frame);
        Some(Self { fingerprints: cursor.list(Cursor::unsigned)?, frames: cursor.list(Cursor::unsigned)? })
    }
}

/// Which of `pages` lists the question with this hash.
pub(crate) fn page_of(hash: u64, pages: usize) -> usize {
    (((hash >> 32) * pages as u64) >> 32) as usize
}
