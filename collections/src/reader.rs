//! Reading contexts, with the latest block and the busiest parts of the pools kept in memory.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use jit_ee::server::Place;

use crate::error::{Error, Result};
use crate::format::entries::Entries;
use crate::format::frames::Kind;
use crate::format::{Block, ReadContext};
use crate::pool::Pool;
use crate::{Collection, Context, Summary};

/// Past this, the pools are dropped between two contexts, and read again as needed.
const POOL_BUDGET: usize = 16 << 20;

pub struct Reader<'c> {
    collection: &'c Collection,
    block: Option<LoadedBlock>,
    /// Those of the latest block's processes, by their numbers.
    pools: BTreeMap<usize, Pool<'c>>,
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
        Self { collection, block: None, pools: BTreeMap::new() }
    }

    /// The context with this number, counted from 0.
    pub fn context(&mut self, context: usize) -> Result<Context<'_>> {
        let Collection { source, directory, .. } = self.collection;
        let (number, index) = self.collection.locate(context)?;
        let frames = &directory.blocks[number];
        let block = match self.block.take().filter(|block| block.number == number) {
            Some(block) => block,
            None => {
                let offset = frames.contexts;
                let (entries, contexts) = source.unpack(offset, Kind::Contexts, Block::read)?;
                if contexts.len() != frames.count() {
                    return Err(Error::Damaged(offset));
                }
                self.pools.retain(|process, _| frames.runs.iter().any(|run| run.process as usize == *process));
                let places = entries.places();
                LoadedBlock { number, offset, entries, places, contexts, summaries: OnceCell::new() }
            }
        };
        if self.pools.values().map(Pool::loaded_bytes).sum::<usize>() > POOL_BUDGET {
            self.pools.clear();
        }
        let process = frames.process_at(index);
        let pool = self.pools.entry(process).or_insert_with(|| Pool::new(source, &directory.processes[process]));
        Context::new(self.collection, self.block.insert(block), index, pool)
    }
}
