//! Opening a collection, and reading its index.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use crate::error::{Error, Result};
use crate::format::frames::{Kind, Source, chain};
use crate::format::*;
use crate::{Process, Reader, Summary};

/// The most that is read from a pipe, which has to be held in memory.
const MAX_STREAM_SIZE: u64 = 2 << 30;

/// An open collection. Contexts are numbered from 0 here, and from 1 wherever users see them.
pub struct Collection {
    pub(crate) source: Source,
    pub(crate) directory: Directory,
    /// The number of each block's first context, and then the number of contexts.
    starts: Vec<usize>,
    is_cut_off: bool,
}

impl Collection {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return Self::new(Source::File(file, metadata.len()));
        }
        let mut bytes = Vec::new();
        file.by_ref().take(HEADER_SIZE as u64).read_to_end(&mut bytes)?;
        check_header(&bytes)?;
        if file.take(MAX_STREAM_SIZE).read_to_end(&mut bytes)? as u64 == MAX_STREAM_SIZE {
            return Err(Error::Limit("2 GiB for a collection that comes through a pipe"));
        }
        Self::from_bytes(bytes)
    }

    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        Self::new(Source::Memory(bytes.into()))
    }

    fn new(source: Source) -> Result<Self> {
        check_header(&source.read(0, source.len().min(HEADER_SIZE as u64) as usize)?.unwrap_or_default())?;
        let directory_offset = directory_offset(&source)?;
        let directory = match directory_offset {
            Some(offset) => source.frame(offset, Kind::Directory)?,
            None => rebuild_directory(&source)?,
        };
        let mut starts = vec![0];
        for block in &directory.blocks {
            if block.process as usize >= directory.processes.len() {
                return Err(Error::Damaged(block.contexts));
            }
            let end = starts[starts.len() - 1] + block.count as usize;
            if end > MAX_CONTEXTS {
                return Err(Error::Limit(CONTEXTS_LIMIT));
            }
            starts.push(end);
        }
        Ok(Self { source, directory, starts, is_cut_off: directory_offset.is_none() })
    }

    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn file_size(&self) -> u64 {
        self.source.len()
    }

    /// Whether the file has lost its end, and with it later contexts and perhaps a pool.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }

    /// Equal for equal collections, and known without reading them.
    pub fn content_hash(&self) -> u64 {
        self.directory.content_hash
    }

    pub fn processes(&self) -> impl ExactSizeIterator<Item = &Process> {
        self.directory.processes.iter().map(|frames| &frames.process)
    }

    /// The contexts that are stored together. Reading costs least if one reader takes all of a block.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self)
    }

    pub fn summary(&self, context: usize) -> Result<Summary> {
        let (block, index) = self.locate(context)?;
        Ok(self.block_summaries(block)?.swap_remove(index))
    }

    /// Every context's summary, in order. The contexts themselves are not read.
    pub fn summaries(&self) -> impl Iterator<Item = Result<Summary>> {
        (0..self.directory.blocks.len()).flat_map(|block| {
            let (summaries, error) =
                self.block_summaries(block).map_or_else(|error| (vec![], Some(error)), |all| (all, None));
            summaries.into_iter().map(Ok).chain(error.map(Err))
        })
    }

    /// The summaries of `contexts`. Each block's are read once if the numbers rise.
    pub fn summaries_of(&self, contexts: impl Iterator<Item = usize>) -> impl Iterator<Item = Result<Summary>> {
        let mut loaded = (usize::MAX, Vec::new());
        contexts.map(move |context| {
            let (block, index) = self.locate(context)?;
            if loaded.0 != block {
                loaded = (block, self.block_summaries(block)?);
            }
            Ok(loaded.1[index].clone())
        })
    }

    /// A context's block, and its place in it.
    pub(crate) fn locate(&self, context: usize) -> Result<(usize, usize)> {
        if context >= self.len() {
            return Err(Error::NoSuchContext(context));
        }
        let block = self.starts.partition_point(|start| *start <= context) - 1;
        Ok((block, context - self.starts[block]))
    }

    pub(crate) fn block_summaries(&self, block: usize) -> Result<Vec<Summary>> {
        let frames = self.directory.blocks[block];
        let summaries: Vec<Summary> = self.source.frame(frames.summaries, Kind::Summaries)?;
        if summaries.len() == frames.count as usize { Ok(summaries) } else { Err(Error::Damaged(frames.summaries)) }
    }
}

fn check_header(header: &[u8]) -> Result<()> {
    let Some(rest) = header.strip_prefix(&MAGIC) else {
        return Err(match header {
            [] => Error::Empty,
            [b'm', b'c', _, _, _, 0, ..] => Error::SuperPmi,
            _ if MAGIC.starts_with(header) => Error::CutOff,
            _ => Error::Foreign,
        });
    };
    let (version, guid) = rest.split_first_chunk().ok_or(Error::CutOff)?;
    match (u32::from_le_bytes(*version), guid.try_into().map_err(|_| Error::CutOff)?) {
        (VERSION, jit_ee::INTERFACE_GUID) => Ok(()),
        (VERSION, other) => Err(Error::OtherInterface(other)),
        (other, _) => Err(Error::OtherVersion(other)),
    }
}

fn directory_offset(source: &Source) -> Result<Option<u64>> {
    let trailer = source.read(source.len() - TRAILER_SIZE as u64, TRAILER_SIZE)?.unwrap_or_default();
    Ok(trailer.strip_suffix(&MAGIC).and_then(|offset| offset.try_into().ok()).map(u64::from_le_bytes))
}

/// Walks the whole frames of a file that has lost its end.
fn rebuild_directory(source: &Source) -> Result<Directory> {
    let mut directory = Directory::default();
    let (mut offset, mut summaries) = (HEADER_SIZE as u64, None);
    while let Some(header) = source.frame_header(offset)? {
        let process_count = directory.processes.len() as u32;
        match (header.kind, directory.processes.last_mut(), summaries.take()) {
            (Kind::Process, ..) => {
                let process = source.frame(offset, Kind::Process)?;
                directory.processes.push(ProcessFrames { offset, process, ..Default::default() });
            }
            (Kind::Summaries, ..) => summaries = Some(offset),
            (Kind::Contexts, Some(_), Some(summaries)) => {
                let count = source.frame::<Vec<Summary>>(summaries, Kind::Summaries)?.len() as u32;
                directory.blocks.push(BlockFrames { process: process_count - 1, count, summaries, contexts: offset });
            }
            (Kind::Pool, Some(process), _) => process.pool.push(offset),
            (Kind::PoolIndex, Some(process), _) => process.pool_index.push(offset),
            (Kind::Directory, ..) if source.len() < offset + header.frame_size() + TRAILER_SIZE as u64 => {
                return Ok(directory);
            }
            _ => return Err(Error::Damaged(offset)),
        }
        directory.content_hash = chain(directory.content_hash, header.checksum);
        offset += header.frame_size();
    }
    // Part of an index is of no use, because a question's page depends on the number of pages.
    if let Some(last) = directory.processes.last_mut() {
        last.pool_index.clear();
    }
    if directory.blocks.is_empty() { Err(Error::CutOff) } else { Ok(directory) }
}
