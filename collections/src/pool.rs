//! Looking a question up in a process's pool, of which only the parts in use are in memory.

use std::cell::{Cell, OnceCell};

use crate::error::{Error, Result};
use crate::format::entries::{Entries, hash_of};
use crate::format::frames::{Kind, Source};
use crate::format::{IndexPage, ProcessFrames, page_of};

pub(crate) struct Pool<'c> {
    source: &'c Source,
    layout: &'c ProcessFrames,
    pages: Vec<OnceCell<Box<IndexPage>>>,
    frames: Vec<OnceCell<Box<Frame>>>,
    loaded_bytes: Cell<usize>,
}

struct Frame {
    entries: Entries,
    /// The hash of each entry's key, and its number; sorted.
    by_hash: Vec<(u64, u32)>,
}

fn get_or_load<T>(cell: &OnceCell<Box<T>>, load: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => load().map(|value| &**cell.get_or_init(|| Box::new(value))),
    }
}

impl<'c> Pool<'c> {
    pub(crate) fn new(source: &'c Source, layout: &'c ProcessFrames) -> Self {
        let pages = layout.pool_index.iter().map(|_| OnceCell::new()).collect();
        let frames = layout.pool.iter().map(|_| OnceCell::new()).collect();
        Self { source, layout, pages, frames, loaded_bytes: Cell::new(0) }
    }

    pub(crate) fn loaded_bytes(&self) -> usize {
        self.loaded_bytes.get()
    }

    /// The stored copy of `key`, and its answer.
    pub(crate) fn find(&self, key: &[u8]) -> Result<Option<(&[u8], &[u8])>> {
        if self.pages.is_empty() {
            return Ok(None);
        }
        let hash = hash_of(key);
        let page = self.page(page_of(hash, self.pages.len()))?;
        let first = page.fingerprints.partition_point(|fingerprint| *fingerprint < hash as u32);
        for (_, frame) in
            page.fingerprints.iter().zip(&page.frames).skip(first).take_while(|pair| *pair.0 == hash as u32)
        {
            let Frame { entries, by_hash } = self.frame(*frame as usize)?;
            if let Some(&(_, entry)) = by_hash.get(by_hash.partition_point(|&(other, _)| other < hash))
                && entries.key(entry) == key
            {
                return Ok(Some((entries.key(entry), entries.answer(entry))));
            }
        }
        Ok(None)
    }

    fn page(&self, number: usize) -> Result<&IndexPage> {
        get_or_load(&self.pages[number], || {
            let page = self.read_page(number)?;
            self.loaded_bytes.update(|bytes| bytes + size_of_val(&*page.frames) + size_of_val(&*page.fingerprints));
            Ok(page)
        })
    }

    pub(crate) fn read_page(&self, number: usize) -> Result<IndexPage> {
        let offset = self.layout.pool_index[number];
        let page = self.source.unpack(offset, Kind::PoolIndex, IndexPage::read)?;
        if page.frames.iter().all(|frame| (*frame as usize) < self.frames.len()) {
            Ok(page)
        } else {
            Err(Error::Damaged(offset))
        }
    }

    pub(crate) fn read_frame(&self, number: usize) -> Result<Entries> {
        self.source.unpack(self.layout.pool[number], Kind::Pool, |frame| Some(Entries::read(frame, |_, _| Some(()))?.0))
    }

    fn frame(&self, number: usize) -> Result<&Frame> {
        get_or_load(&self.frames[number], || {
            let entries = self.read_frame(number)?;
            let mut by_hash: Vec<_> = entries.iter().map(|(key, _)| hash_of(key)).zip(0..).collect();
            by_hash.sort_unstable();
            // The entries' bounds take about as much as their hashes.
            self.loaded_bytes.update(|bytes| bytes + entries.byte_size() + 2 * size_of_val(&*by_hash));
            Ok(Frame { entries, by_hash })
        })
    }
}
