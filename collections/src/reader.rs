//! Reading contexts, with the latest block and the busiest parts of its pool kept in memory.

use std::cell::OnceCell;

use jit_ee::server::Place;

use crate::error::{Error, Result};
use crate::format::entries::Entries;
use crate::format::frames::Kind;
use crate::format::{Block, ReadContext};
use crate::pool::Pool;
use crate::{Collection, Context, Summary};

/// Past this, the pool is dropped between two contexts, and read again as needed.
const POOL_BUDGET: usize = 16 << 20;

pub struct Reader<'c> {
    collection: &'c Collection,
    block: Option<LoadedBlock>,
    /// With the number of its process.
    pool: Option<(u32, Pool<'c>)>,
}

pub(crate) struct LoadedBlock {
    pub(crate) number: usize,
    pub(crate) offset: u64,
    pub(crate) entries: Entries,
    pub(crate) places: Vec<Place>,
    pub(crate) contexts: Vec<ReadContext>,
    pub(crate) summaries: OnceCell<Vec<Summary>>,
}

impl<'c> Reader<'c> {
    pub(crate) fn new(collection: &'c Collection) -> Self {
        Self { collection, block: None, pool: None }
    }

    /// The context with this number, counted from 0.
    pub fn context(&mut self, context: usize) -> Result<Context<'_>> {
        let Collection { source, directory, .. } = self.collection;
        let (number, index) = self.collection.locate(context)?;
        let frames = directory.blocks[number];
        let block = match self.block.take().filter(|block| block.number == number) {
            Some(block) => block,
            None => {
                let offset = frames.contexts;
                let (entries, contexts) = source.unpack(offset, Kind::Contexts, Block::read)?;
                if contexts.len() != frames.count as usize {
                    return Err(Error::Damaged(offset));
                }
                let places = entries.places();
                LoadedBlock { number, offset, entries, places, contexts, summaries: OnceCell::new() }
            }
        };
        self.pool.take_if(|(process, pool)| *process != frames.process || pool.loaded_bytes() > POOL_BUDGET);
        let layout = &directory.processes[frames.process as usize];
        let (_, pool) = self.pool.get_or_insert_with(|| (frames.process, Pool::new(source, layout)));
        Context::new(self.collection, self.block.insert(block), index, pool)
    }
}
