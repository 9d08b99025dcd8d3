//! Compiles the contexts that differ once more, and this time asks the JITs how they got there.
//!
//! Hashing the IR after every stage makes a compile take half as long again. So the compile that is measured never
//! does it, and the many methods that are the same never pay for it.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use jit_reports::{ContextId, Sides};

use super::{Side, cost, pair};
use crate::engine::corpus::Corpus;
use crate::engine::workers::{Batch, Compilation, Insight, NoCode, WorkerArgs};

pub struct SecondLook {
    sources: Sides<Side>,
    stages: Sides<Side>,
    only_stages: Sides<Side>,
    least: Insight,
    /// Set once a JIT turns out to report no stages.
    lacks_stages: AtomicBool,
}

impl SecondLook {
    /// `least` is what to ask for even of JITs that report no stages.
    pub fn new(first: &Sides<Side>, least: Insight, corpus: &Corpus, workers: &WorkerArgs) -> Result<Self> {
        let plain = Sides::new(first.base.again(workers)?, first.diff.again(workers)?);
        let side = |side: &Side, insight| side.again(workers)?.with(insight).cached(corpus, workers);
        let sides = |insight| anyhow::Ok(Sides::new(side(&plain.base, insight)?, side(&plain.diff, insight)?));
        Ok(Self {
            sources: sides(Insight::Sources)?,
            stages: sides(Insight::Stages)?,
            only_stages: sides(Insight::OnlyStages)?,
            least,
            lacks_stages: AtomicBool::new(false),
        })
    }

    /// Gives their accounts to those of the pairs, `compiled` for `batch`, whose code differs.
    pub fn add_accounts<'a>(
        &self,
        batch: Batch,
        ids: impl Iterator<Item = &'a ContextId>,
        compiled: &mut [Sides<Compilation>],
    ) -> Result<()> {
        let differing = ids.zip(compiled).filter(|(_, pair)| pair::code_differs(pair));
        let (with_sources, others): (Vec<_>, Vec<_>) =
            differing.partition(|(id, pair)| self.least != Insight::Nothing || cost::may_need_sources(pair, id));
        if !self.lacks_stages.load(Ordering::Relaxed) {
            self.look(&self.only_stages, batch, others)?;
            self.look(&self.stages, batch, with_sources)
        } else if self.least != Insight::Nothing {
            self.look(&self.sources, batch, with_sources)
        } else {
            Ok(())
        }
    }

    /// The same for one pair of `batch` that needs its sources in any case.
    pub fn ensure_sources(&self, batch: Batch, id: &ContextId, pair: &mut Sides<Compilation>) -> Result<()> {
        let has_them = pair.base.sources().is_some() && pair.diff.sources().is_some();
        if has_them { Ok(()) } else { self.look(&self.sources, batch, vec![(id, pair)]) }
    }

    fn look(&self, sides: &Sides<Side>, batch: Batch, pairs: Vec<(&ContextId, &mut Sides<Compilation>)>) -> Result<()> {
        let indices = Vec::from_iter(pairs.iter().map(|(id, _)| id.context - 1));
        let again = pair::compile_in_turn(sides, Batch { indices: &indices, ..batch }, 0)?;
        for ((_, first), second) in pairs.into_iter().zip(again) {
            self.adopt_account(&mut first.base, second.base, sides.base.insight());
            self.adopt_account(&mut first.diff, second.diff, sides.diff.insight());
        }
        Ok(())
    }

    /// An account of other code would mislead.
    fn adopt_account(&self, first: &mut Compilation, second: Compilation, asked: Insight) {
        if asked != Insight::Sources && second.result.is_ok() && second.stages().is_empty() {
            self.lacks_stages.store(true, Ordering::Relaxed);
        }
        let has_stopped = asked == Insight::OnlyStages && matches!(second.result, Err(NoCode::Declined(_)));
        if has_stopped || first.result.as_ref().ok() == second.result.as_ref().ok() {
            first.account = second.account;
        }
    }

    pub fn finish(&self) {
        for sides in [&self.sources, &self.stages, &self.only_stages] {
            sides.map(Side::finish);
        }
    }
}
