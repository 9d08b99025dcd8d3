//! `summarize`: joins saved results and renders them.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jit_reports::{Report, Saved};

use crate::cli::report_args::ReportArgs;
use crate::cli::saved;
use crate::host::output;

/// Join the JSON results of shards, or render one again in another format
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay summarize shard-*.json --json all.json --html report.html")]
pub struct Summarize {
    /// Results written with --json
    #[arg(value_name = "F.json", required = true)]
    results: Vec<PathBuf>,

    #[command(flatten)]
    report: ReportArgs,
}

impl Summarize {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let joined = saved::read_and_join(&self.results)?;
        let report: &dyn Report = match &joined {
            Saved::Comparison(comparison) => comparison.as_ref(),
            Saved::Replay(replay) => replay.as_ref(),
        };
        self.report.emit(report)?;
        let Some((collection, shards)) = joined.incomplete() else { return Ok(ExitCode::SUCCESS) };
        output::note(&format!("error: {collection} is incomplete: {}", shards.absence()));
        Ok(ExitCode::FAILURE)
    }
}
