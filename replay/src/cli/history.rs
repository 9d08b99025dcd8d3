//! `history`: the metrics of each commit of a range.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use jit_reports::{Commit, Metrics, Outcome};

use crate::cli::report_args::ReportArgs;
use crate::engine::compare::Side;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{Jit, JitArgs, JitName};
use crate::engine::workers::{Batch, Counterpart, WorkerArgs};
use crate::host::output;
use crate::meters::{MeterArgs, Metering};

/// Plot code size, instructions and throughput for each commit of jit-core, and mark those that moved them
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay history main~10..main app.jrc --html history.html")]
pub struct History {
    /// The commits after A up to B, along first parents, with A as the baseline
    #[arg(value_name = "A..B")]
    range: String,

    #[command(flatten)]
    corpus: CorpusArgs,

    #[command(flatten)]
    jits: JitArgs,

    #[command(flatten)]
    meter: MeterArgs,

    #[command(flatten)]
    workers: WorkerArgs,

    #[command(flatten)]
    report: ReportArgs,
}

/// For each context that a build compiled, its metrics and its shortest time.
type Measured = Vec<Option<(Metrics, Option<u64>)>>;

impl History {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let corpus = Corpus::open(&self.corpus)?;
        let commits = self.jits.repository()?.commits(&self.range)?;
        let (metering, note) = self.meter.choose(false)?;
        let results = self.measure_commits(&commits, &corpus, metering);
        if let Some(Err(error)) = results.last().filter(|_| results.iter().all(Result::is_err)) {
            bail!("no commit of {} could be measured: {error}", self.range);
        }
        let ids = corpus.members.iter().map(|member| member.ids(&member.chosen)).collect::<Result<Vec<_>>>()?.concat();
        let metrics =
            |measured: Measured| measured.into_iter().map(|found| found.map(|(metrics, _)| metrics)).collect();
        let rows: Vec<_> = commits.into_iter().zip(results.iter().cloned().map(|result| result.map(metrics))).collect();
        let mut history = jit_reports::History::new(metering.meter, &ids, &rows);
        for (point, result) in history.commits.iter_mut().zip(&results) {
            point.compile_nanoseconds = result.as_ref().ok().and_then(|measured| common_time(measured, &results));
        }
        let target_note = self.jits.target.and_then(|target| target.note());
        history.notes.extend(note.into_iter().chain(corpus.notes()).chain(target_note));
        self.report.emit(&history)?;
        Ok(ExitCode::SUCCESS)
    }

    /// A commit that cannot be built or started is a gap in the plot. One that leaves the library as it was is not
    /// measured again.
    fn measure_commits(
        &self,
        commits: &[Commit],
        corpus: &Corpus,
        metering: Metering,
    ) -> Vec<Result<Measured, String>> {
        let mut latest: Option<(String, Measured)> = None;
        let mut measure = |commit: &Commit| {
            let jit = self.jits.resolve(&JitName::Commit(commit.hash.clone()), &[])?;
            let (_, measured) = match latest.take().filter(|(digest, _)| *digest == jit.digest) {
                Some(same) => latest.insert(same),
                None => latest.insert((jit.digest.clone(), self.measure(jit, corpus, metering)?)),
            };
            Ok(measured.clone())
        };
        commits.iter().map(|commit| measure(commit).map_err(|error| output::one_line(&error))).collect()
    }

    fn measure(&self, jit: Jit, corpus: &Corpus, metering: Metering) -> Result<Measured> {
        let side =
            Side::new(jit, metering, &self.workers)?.against(Counterpart::SameContext).cached(corpus, &self.workers)?;
        let batches = self.workers.map_batches(corpus, |batch| measure_batch(&side, batch, metering.rounds))?;
        side.finish();
        Ok(batches.concat())
    }
}

fn measure_batch(side: &Side, batch: Batch, rounds: u32) -> Result<Measured> {
    let mut measured = Measured::new();
    for (index, compilation) in batch.indices.iter().zip(side.compile(batch)?) {
        measured.push(match side.outcome(&compilation, batch.member, index + 1) {
            Outcome::Compiled(metrics) => Some((metrics, compilation.cost.nanoseconds)),
            _ => None,
        });
    }
    let indices: Vec<u32> = batch.indices.iter().zip(&measured).filter(|(_, m)| m.is_some()).map(|(&i, _)| i).collect();
    for _ in 1..rounds {
        for ((_, time), again) in measured.iter_mut().flatten().zip(side.compile(Batch { indices: &indices, ..batch })?)
        {
            *time = again.cost.nanoseconds.min(*time).or(*time);
        }
    }
    Ok(measured)
}

/// One commit's time for the contexts that every commit compiled, if time was measured.
fn common_time(measured: &Measured, all: &[Result<Measured, String>]) -> Option<u64> {
    let is_common = |position: &usize| all.iter().flatten().all(|other| other[*position].is_some());
    (0..measured.len()).filter(is_common).map(|position| measured[position].as_ref()?.1).sum()
}
