//! `history`: the metrics of each commit of a range.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use jit_reports::HistoryPoint;

use crate::cli::report_args::ReportArgs;
use crate::engine::compare::{CompareArgs, Series};
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{JitArgs, JitName};
use crate::engine::workers::WorkerArgs;
use crate::host::output;
use crate::meters::MeterArgs;

/// Plot code size, instructions and throughput for each commit of jit-core, and mark those that moved them
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay history main~10..main app.jrc --html history.html")]
#[command(mut_arg("sarif", |flag| flag.hide(true)))]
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

impl History {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let corpus = Corpus::open(&self.corpus)?;
        let commits = self.jits.repository()?.commits(&self.range)?;
        let (metering, note) = self.meter.choose()?;
        let mut series = Series::new(&corpus, &self.workers, metering);
        let mut builds = Vec::new();
        for commit in commits {
            let jit = self.jits.resolve_for_replay(&JitName::Commit(commit.hash.clone()), &[]);
            let jit = jit.and_then(|jit| jit.fitted(&corpus));
            // A commit that cannot be built or started is a gap in the plot.
            builds.push((commit, jit.and_then(|jit| series.measure(jit)).map_err(|error| output::one_line(&error))));
        }
        if let Some((_, Err(error))) = builds.last().filter(|_| builds.iter().all(|(_, build)| build.is_err())) {
            bail!("no commit of {} could be measured: {error}", self.range);
        }
        let samples = series.finish()?;
        let mut history =
            jit_reports::History::new(metering.meter, corpus.sources(), corpus.not_compiled()?, builds, &samples)?;
        history.notes.extend(note.into_iter().chain(self.jits.target.and_then(|target| target.note())));
        history.repair = self.repair_command(&history.commits, &corpus)?;
        self.report.emit(&history)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Heals the recording for the first and the last commit that missed.
    fn repair_command(&self, points: &[HistoryPoint], corpus: &Corpus) -> Result<Option<String>> {
        let missed = || points.iter().filter(|point| point.missing > 0).map(|p| JitName::Commit(p.commit.hash.clone()));
        let sides = CompareArgs {
            corpus: self.corpus.clone(),
            base: missed().next(),
            diff: missed().next_back(),
            base_option: Vec::new(),
            diff_option: Vec::new(),
            jits: self.jits.clone(),
            workers: self.workers.clone(),
        };
        sides.base.is_some().then(|| sides.repair_command(corpus)).transpose()
    }
}
