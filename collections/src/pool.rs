//! Looking a question up in a process's pool, of which only the parts in use are in memory.

use std::cell::{Cell, OnceCell};

use crate::error::{Error, Result};
use crate::format::entries::{Entries, Table, hash_of};
use crate::format::frames::{Kind, Source};
use crate::format::{IndexPage, ProcessFrames, page_of};

pub(crate) struct Pool<'c> {
    source: &'c Source,
    layout: &'c ProcessFrames,
    pages: Vec<OnceCell<Box<IndexPage>>>,
    frames: Vec<OnceCell<Box<(Entries, Table)>>>,
    loaded_bytes: Cell<usize>,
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

    /// The stored copy of `key`, whose hash is `hash`, and its answer.
    pub(crate) fn find(&self, key: &[u8], hash: u64) -> Result<Option<(&[u8], &[u8])>> {
        if self.pages.is_empty() {
            return Ok(None);
        }
        let page = self.page(page_of(hash, self.pages.len()))?;
        let first = page.fingerprints.partition_point(|fingerprint| *fingerprint < hash as u32);
        for (_, frame) in
            page.fingerprints.iter().zip(&page.frames).skip(first).take_while(|pair| *pair.0 == hash as u32)
        {
            let (entries, table) = self.frame(*frame as usize)?;
            if let Some((_, entry)) = table.find(entries, key, hash) {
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
        let page: IndexPage = self.source.frame(offset, Kind::PoolIndex)?;
        if page.frames.iter().all(|frame| (*frame as usize) < self.frames.len()) {
            Ok(page)
        } else {
            Err(Error::Damaged(offset))
        }
    }

    fn frame(&self, number: usize) -> Result<&(Entries, Table)> {
        get_or_load(&self.frames[number], || {
            let offset = self.layout.pool[number];
            let entries: Entries = self.source.frame(offset, Kind::Pool)?;
            let members = (0..entries.len() as u32).map(|entry| (entry, hash_of(entries.key(entry))));
            let table = Table::new(members).ok_or(Error::Damaged(offset))?;
            self.loaded_bytes
                .update(|bytes| bytes + entries.byte_size() + 4 * (3 * entries.len() + table.slot_count()));
            Ok((entries, table))
        })
    }
}
