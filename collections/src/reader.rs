//! Reading contexts, with the latest blocks and the busiest parts of the pools kept in memory.

use std::cell::OnceCell;
use std::collections::{BTreeMap, VecDeque};

use jit_ee::server::Place;

use crate::error::{Error, Result};
use crate::format::entries::Entries;
use crate::format::frames::Kind;
use crate::format::{Block, ReadContext};
use crate::pool::Pool;
use crate::{Collection, Context, Summary};

/// Past this, the pools are dropped between two contexts, and read again as needed.
const POOL_BUDGET: usize = 16 << 20;
const BLOCKS_FOR_JUMPING: usize = 48;

pub struct Reader<'c> {
    collection: &'c Collection,
    /// The one used last comes first.
    blocks: VecDeque<LoadedBlock>,
    most_blocks: usize,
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
        Self { collection, blocks: VecDeque::new(), most_blocks: 1, pools: BTreeMap::new() }
    }

    /// Keeps many blocks, for a user that goes back and forth between methods and their callees.
    pub fn for_jumping(self) -> Self {
        self.keeping(BLOCKS_FOR_JUMPING)
    }

    /// Keeps the latest `blocks`, and at least one.
    pub fn keeping(self, blocks: usize) -> Self {
        Self { most_blocks: blocks.max(1), ..self }
    }

    /// The context with this number, counted from 0.
    pub fn context(&mut self, context: usize) -> Result<Context<'_>> {
        let Collection { source, directory, .. } = self.collection;
        let (number, index) = self.collection.locate(context)?;
        let frames = &directory.blocks[number];
        let kept = self.blocks.iter().position(|block| block.number == number);
        let block = match kept.and_then(|position| self.blocks.remove(position)) {
            Some(block) => block,
            None => {
                self.blocks.truncate(self.most_blocks - 1);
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
        self.blocks.push_front(block);
        Context::new(self.collection, &self.blocks[0], index, pool)
    }
}
