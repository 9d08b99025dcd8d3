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
    /// Takes over once a JIT turns out to report no stages.
    without_stages: Sides<Side>,
    least: Insight,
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
            without_stages: sides(Insight::Sources)?,
            least,
            lacks_stages: AtomicBool::new(false),
        })
    }

    /// Gives their accounts to those of the pairs, `compiled` for `batch`, whose code differs.
    pub fn add_accounts(&self, batch: Batch, compiled: &mut [Sides<Compilation>]) -> Result<()> {
        let sides = if self.lacks_stages.load(Ordering::Relaxed) {
            Some(&self.without_stages).filter(|_| self.least != Insight::Nothing)
        } else {
            Some(&self.with_stages)
        };
        let Some(sides) = sides else { return Ok(()) };
        let differing = batch.indices.iter().zip(compiled).filter(|(_, pair)| pair::code_differs(pair));
        let (indices, differing): (Vec<u32>, Vec<_>) = differing.unzip();
        for (first, second) in
            differing.into_iter().zip(pair::compile_in_turn(sides, Batch { indices: &indices, ..batch }, 0)?)
        {
            Self::adopt_account(&mut first.base, second.base);
            Self::adopt_account(&mut first.diff, second.diff);
            if first.named().iter().any(|(_, side)| side.account.as_ref().is_some_and(|it| it.stages.is_empty())) {
                self.lacks_stages.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    /// The same for one pair that needs its accounts in any case. `batch` has only its context.
    pub fn ensure_accounts(&self, batch: Batch, pair: &mut Sides<Compilation>) -> Result<()> {
        if pair.base.account.is_none() || pair.diff.account.is_none() {
            for second in pair::compile_in_turn(&self.without_stages, batch, 0)? {
                Self::adopt_account(&mut pair.base, second.base);
                Self::adopt_account(&mut pair.diff, second.diff);
            }
        }
        Ok(())
    }

    /// An account of other code would mislead.
    fn adopt_account(first: &mut Compilation, second: Compilation) {
        if first.result.as_ref().ok() == second.result.as_ref().ok() {
            first.account = second.account;
        }
    }

    pub fn finish(&self) {
        for sides in [&self.without_stages, &self.with_stages] {
            sides.map(Side::finish);
        }
    }
}
