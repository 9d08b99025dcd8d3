//! Measures a series of builds on the same contexts, for `history`.

use std::sync::Mutex;

use anyhow::Result;
use jit_reports::{BuildId, RecordWriter, Records, Sample, Sides};

use super::{Side, pair};
use crate::engine::corpus::Corpus;
use crate::engine::jits::Jit;
use crate::engine::workers::{Batch, Counterpart, WorkerArgs, lock};
use crate::meters::Metering;

pub struct Series<'a> {
    corpus: &'a Corpus,
    workers: &'a WorkerArgs,
    metering: Metering,
    samples: Mutex<RecordWriter<Sample>>,
    /// How many builds have been tried.
    builds: usize,
    /// The first build that could be measured. Every build is timed in turn with it.
    baseline: Option<Jit>,
    /// The digest of the latest build that could be measured.
    latest: Option<(String, BuildId)>,
}

impl<'a> Series<'a> {
    pub fn new(corpus: &'a Corpus, workers: &'a WorkerArgs, metering: Metering) -> Self {
        Self { corpus, workers, metering, samples: Mutex::default(), builds: 0, baseline: None, latest: None }
    }

    /// A library that is the same as the one before it is not measured again.
    pub fn measure(&mut self, jit: Jit) -> Result<BuildId> {
        if let Some((_, build)) = self.latest.as_ref().filter(|(digest, _)| *digest == jit.digest) {
            return Ok(*build);
        }
        let build = BuildId(self.builds);
        self.builds += 1;
        let side = |jit: &Jit| {
            Side::new(jit.clone(), self.metering, self.workers).map(|side| side.against(Counterpart::SameContext))
        };
        // The baseline's workers start only if there is something to time.
        let baseline = side(self.baseline.as_ref().unwrap_or(&jit))?;
        let sides = Sides::new(baseline, side(&jit)?.cached(self.corpus, self.workers)?);
        self.workers.map_batches(self.corpus, |batch| self.measure_batch(&sides, build, batch))?;
        sides.diff.finish();
        self.latest = Some((jit.digest.clone(), build));
        self.baseline.get_or_insert(jit);
        Ok(build)
    }

    pub fn finish(self) -> Result<Records<Sample>> {
        Ok(self.samples.into_inner()?.finish()?)
    }

    fn measure_batch(&self, sides: &Sides<Side>, build: BuildId, batch: Batch) -> Result<()> {
        let (compilations, times) = match self.metering.rounds {
            1 => (sides.diff.compile(batch)?, Vec::new()),
            rounds => {
                let both = pair::compile_in_turn(sides, batch, 0)?;
                let times = pair::times(sides, batch, &both, rounds)?;
                (both.into_iter().map(|both| both.diff).collect(), times)
            }
        };
        let shortest = |times: &Sides<Vec<u64>>| Some(Sides::new(*times.base.iter().min()?, *times.diff.iter().min()?));
        let described = batch.member.describe(batch.indices)?;
        for (position, ((id, recorded_bytes), compilation)) in described.into_iter().zip(compilations).enumerate() {
            let outcome = sides.diff.outcome(&compilation, batch.member, id.context);
            let nanoseconds = times.get(position).and_then(shortest);
            lock(&self.samples).push(&Sample { id, build, outcome, nanoseconds, recorded_bytes })?;
        }
        Ok(())
    }
}
