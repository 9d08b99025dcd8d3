//! Compiles the contexts that differ once more, and this time asks the JITs how they got there.
//!
//! Hashing the IR after every stage makes a compile take half as long again. So the compile that is measured never
//! does it, and the many methods that are the same never pay for it.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jit_reports::Sides;

use super::{Side, pair};
use crate::engine::corpus::Corpus;
use crate::engine::jits::Jit;
use crate::engine::workers::{Batch, Compilation, Counterpart, Insight, WorkerArgs};
use crate::meters::Metering;

/// How the names start of the options that make a JIT print, which it has done once already.
const PRINTING_OPTIONS: [&str; 3] = ["JitDisasm", "JitStdOutFile", "JitDump"];

pub struct SecondLook {
    with_stages: Sides<Side>,
    /// Takes over once a JIT turns out to report no stages. Nothing if there is then nothing to ask for.
    without_stages: Option<Sides<Side>>,
    lacks_stages: AtomicBool,
}

impl SecondLook {
    /// `least` is what to ask for even of JITs that report no stages.
    pub fn new(jits: &Sides<Jit>, least: Insight, corpus: &Corpus, workers: &WorkerArgs) -> Result<Self> {
        let side = |jit: &Jit, insight| {
            let mut jit = jit.clone();
            jit.options.retain(|option| !PRINTING_OPTIONS.iter().any(|start| option.name.starts_with(start)));
            Side::new(jit, Metering::PLAIN, workers)?
                .against(Counterpart::SameContext)
                .with(insight)
                .cached(corpus, workers)
        };
        let sides = |insight| anyhow::Ok(Sides::new(side(&jits.base, insight)?, side(&jits.diff, insight)?));
        Ok(Self {
            with_stages: sides(Insight::Stages)?,
            without_stages: (least != Insight::Nothing).then(|| sides(least)).transpose()?,
            lacks_stages: AtomicBool::new(false),
        })
    }

    /// Gives their accounts to those of the pairs, `compiled` for `batch`, whose code differs.
    pub fn add_accounts(&self, batch: Batch, compiled: &mut [Sides<Compilation>]) -> Result<()> {
        let sides = if self.lacks_stages.load(Ordering::Relaxed) {
            self.without_stages.as_ref()
        } else {
            Some(&self.with_stages)
        };
        let Some(sides) = sides else { return Ok(()) };
        let differing = batch.indices.iter().zip(compiled).filter(|(_, pair)| pair::code_differs(pair));
        let (indices, differing): (Vec<u32>, Vec<_>) = differing.unzip();
        for (first, second) in
            differing.into_iter().zip(pair::compile_in_turn(sides, Batch { indices: &indices, ..batch }, 0)?)
        {
            self.adopt_account(&mut first.base, second.base);
            self.adopt_account(&mut first.diff, second.diff);
        }
        Ok(())
    }

    /// An account of other code would mislead.
    fn adopt_account(&self, first: &mut Compilation, second: Compilation) {
        if first.result.as_ref().ok() == second.result.as_ref().ok() {
            first.account = second.account;
        }
        if first.account.as_ref().is_some_and(|account| account.stages.is_empty()) {
            self.lacks_stages.store(true, Ordering::Relaxed);
        }
    }

    pub fn finish(&self) {
        for sides in self.without_stages.iter().chain([&self.with_stages]) {
            sides.map(Side::finish);
        }
    }
}
