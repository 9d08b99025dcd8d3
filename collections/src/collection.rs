//! Opening a collection, and reading its index.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use crate::error::{Error, Result};
use crate::format::directory::Version;
use crate::format::frames::{Kind, Source};
use crate::format::*;
use crate::pool::Pool;
use crate::{NotCompiled, Origin, Process, Reader, Summary};

/// The most that is read from a pipe, which has to be held in memory.
const MAX_STREAM_SIZE: u64 = 2 << 30;

/// An open collection. Contexts are numbered from 0 here, and from 1 wherever users see them.
pub struct Collection {
    pub(crate) source: Source,
    pub(crate) directory: Directory,
    /// The number of each block's first context, and then the number of contexts.
    starts: Vec<usize>,
    version: Version,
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
        Version::of(&bytes)?;
        if file.take(MAX_STREAM_SIZE).read_to_end(&mut bytes)? as u64 == MAX_STREAM_SIZE {
            return Err(Error::Limit("2 GiB for a collection that comes through a pipe"));
        }
        Self::from_bytes(bytes)
    }

    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        Self::new(Source::Memory(bytes.into()))
    }

    fn new(source: Source) -> Result<Self> {
        let version = Version::of(&source.read(0, source.len().min(HEADER_SIZE as u64) as usize)?.unwrap_or_default())?;
        let directory = Directory::read(&source, version)?;
        let is_cut_off = directory.is_none();
        let directory = directory.map_or_else(|| Directory::rebuild(&source, version), Ok)?;
        directory.validate()?;
        let mut starts = vec![0];
        for block in &directory.blocks {
            let end = starts[starts.len() - 1] + block.count();
            if end > MAX_CONTEXTS {
                return Err(Error::Limit(CONTEXTS_LIMIT));
            }
            starts.push(end);
        }
        Ok(Self { source, directory, starts, version, is_cut_off })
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
        self.directory.processes.iter().map(|frames| &frames.stored.process)
    }

    /// The number of the process that compiled `context`, among [`Self::processes`].
    pub fn process_of(&self, context: usize) -> Result<usize> {
        let (block, index) = self.locate(context)?;
        Ok(self.directory.blocks[block].process_at(index))
    }

    /// How the contexts were recorded. Format version 1 does not say.
    pub fn origins(&self) -> Result<Vec<Origin>> {
        self.directory.origins.iter().map(|offset| self.source.frame(*offset, Kind::Origin)).collect()
    }

    /// The number of the origin of the process with this number, among [`Self::origins`].
    pub fn origin_of(&self, process: usize) -> Option<usize> {
        self.directory.processes[process].stored.origin.map(|origin| origin as usize)
    }

    /// The methods of the recorded assemblies that have IL and got no context, sorted.
    pub fn not_compiled(&self) -> Result<Vec<NotCompiled>> {
        let mut methods = Vec::new();
        let mut seen = Vec::new();
        for assemblies in self.origins()?.into_iter().filter_map(|origin| origin.assemblies) {
            // A merged collection may hold several recordings of one assembly, and the first speaks for it.
            let (repeated, new): (Vec<_>, Vec<_>) = assemblies.files.into_iter().partition(|file| seen.contains(file));
            let is_new = |method: &NotCompiled| repeated.iter().all(|file| file.name != method.assembly);
            methods.extend(assemblies.not_compiled.into_iter().filter(is_new));
            seen.extend(new);
        }
        methods.sort();
        Ok(methods)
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

    /// Reads everything, and fails at the first thing that is damaged.
    pub fn check(&self) -> Result<()> {
        self.origins()?;
        let mut reader = self.reader();
        for number in 0..self.len() {
            let context = reader.context(number)?;
            context.summary()?;
            context.recorded()?;
        }
        for frames in &self.directory.processes {
            self.version.read_process(&self.source, frames.offset)?;
            let pool = Pool::new(&self.source, frames);
            (0..frames.pool_index.len()).try_for_each(|page| pool.read_page(page).map(drop))?;
            (0..frames.pool.len()).try_for_each(|number| pool.read_frame(number).map(drop))?;
        }
        // Some frames are needed only once the file has lost its end, and only a walk reads them.
        let mut offset = HEADER_SIZE as u64;
        while let Some(header) = self.source.frame_header(offset)? {
            if matches!(header.kind, Kind::Runs | Kind::PoolOwner) {
                self.source.unpack(offset, header.kind, Some)?;
            }
            offset += header.frame_size();
        }
        Ok(())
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
        let frames = &self.directory.blocks[block];
        let summaries = self.version.read_summaries(&self.source, frames.summaries)?;
        if summaries.len() == frames.count() { Ok(summaries) } else { Err(Error::Damaged(frames.summaries)) }
    }
}
