//! Dealing the chosen contexts to threads in batches, with a progress bar on a terminal.

use std::num::NonZero;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::Limits;
use crate::engine::corpus::{Corpus, Member};

/// A batch costs a switch to each worker and back, so batches should be long; but the last ones should end together.
const LONGEST_BATCH: usize = 256;
/// The workers of a comparison keep this many, so as not to read them again for the methods that differ.
pub(super) const BLOCKS_PER_BATCH: usize = 6;
const BATCHES_PER_THREAD: usize = 4;
const SHORTEST_BATCH: usize = 8;

#[derive(Args, Clone)]
#[command(next_help_heading = "Workers")]
pub struct WorkerArgs {
    /// How many contexts to compile at once [default: the number of processors]
    #[arg(short = 'j', long, alias = "parallelism", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// The same as -j 1
    #[arg(long, hide = true, conflicts_with = "jobs")]
    sequential: bool,

    /// Fail a context that takes longer than this (15 times as long under Valgrind)
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// Fail a context for which a worker needs more memory than this
    #[arg(long, value_name = "MIB", default_value_t = 4096, value_parser = clap::value_parser!(u64).range(64..))]
    memory_limit: u64,

    /// Neither read nor store results in the cache
    #[arg(long)]
    pub no_cache: bool,
}

/// Some chosen contexts of one collection.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub member: &'a Member,
    pub indices: &'a [u32],
}

impl WorkerArgs {
    pub(super) fn limits(&self) -> Limits {
        Limits { timeout: Duration::from_secs(self.timeout.into()), memory_mib: self.memory_limit }
    }

    fn threads(&self) -> usize {
        let processors = || std::thread::available_parallelism().map_or(1, NonZero::get);
        if self.sequential { 1 } else { self.jobs.map_or_else(processors, usize::from) }
    }

    /// Runs `work` on every batch, and gives what it returned in the order of the corpus.
    pub fn map_batches<T: Send>(&self, corpus: &Corpus, work: impl Fn(Batch) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.map_batches_with(corpus, |(), batch| work(batch))
    }

    /// The same, with a state that lasts from one batch of a thread to its next.
    pub fn map_batches_with<'a, S: Default, T: Send>(
        &self,
        corpus: &'a Corpus,
        work: impl Fn(&mut S, Batch<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        // A worker dies with the thread that started it, and only the global pool's threads last as long as the
        // command. From the second run on, that pool is already there.
        let _ = rayon::ThreadPoolBuilder::new().num_threads(self.threads()).build_global();
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} contexts, {eta} left")?;
        let progress =
            ProgressBar::new(corpus.chosen_count() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let run = |state: &mut S, (position, batch): (usize, Batch<'a>)| {
            let result = work(state, batch)?;
            progress.inc(batch.indices.len() as u64);
            Ok((position, result))
        };
        let batches = batches(corpus, self.threads()).into_iter().enumerate();
        let mut results: Vec<(usize, T)> = batches.par_bridge().map_init(S::default, run).collect::<Result<_>>()?;
        results.sort_by_key(|&(position, _)| position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// Batches shrink towards the end of the run.
fn batches(corpus: &Corpus, threads: usize) -> Vec<Batch<'_>> {
    let mut remaining = corpus.chosen_count();
    let mut batches = Vec::new();
    for member in &corpus.members {
        let block_starts: Vec<u32> = member.collection.blocks().map(|block| block.start as u32).collect();
        let mut rest = &member.chosen[..];
        while !rest.is_empty() {
            let length = (remaining / (threads * BATCHES_PER_THREAD)).clamp(SHORTEST_BATCH, LONGEST_BATCH);
            let length = length.min(in_first_blocks(rest, &block_starts));
            let indices;
            (indices, rest) = rest.split_at(whole_blocks(rest, length, &block_starts));
            remaining -= indices.len();
            batches.push(Batch { member, indices });
        }
    }
    batches
}

/// How many of `indices` lie in the first [`BLOCKS_PER_BATCH`] of their blocks.
fn in_first_blocks(indices: &[u32], block_starts: &[u32]) -> usize {
    let block_of = |index: &u32| block_starts.partition_point(|start| start <= index);
    indices.chunk_by(|a, b| block_of(a) == block_of(b)).take(BLOCKS_PER_BATCH).map(<[u32]>::len).sum()
}

/// How many of `indices` to take: at most `length`, and if possible so that no block is read for two batches.
fn whole_blocks(indices: &[u32], length: usize, block_starts: &[u32]) -> usize {
    let Some(first_left) = indices.get(length) else { return indices.len() };
    let its_block = block_starts[block_starts.partition_point(|start| start <= first_left) - 1];
    Some(indices.partition_point(|&index| index < its_block)).filter(|&before| before > 0).unwrap_or(length)
}
