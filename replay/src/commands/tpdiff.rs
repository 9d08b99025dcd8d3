//! `tpdiff`: how much work two JITs do to compile the same methods.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::compare::{self, CompareArgs};
use crate::extracts::ExtractArgs;
use crate::meters::MeterArgs;
use crate::report_args::ReportArgs;

/// Compare the instructions that two JITs execute while compiling, and find where a change comes from
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay tpdiff app.jrc --base git:HEAD~1 --diff git:HEAD --explain
  jit-replay tpdiff app.jrc --base ryujit --diff core --meter time")]
pub struct Tpdiff {
    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    meter: MeterArgs,

    /// Attribute the change to the JIT's functions and, for jit-core, its passes (needs Valgrind)
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    extracts: ExtractArgs,
}

impl Tpdiff {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        self.extracts.check(&self.compare.corpus)?;
        let (metering, note) = self.meter.choose(self.explain)?;
        let mut comparison = compare::run(&self.compare, "tpdiff", metering)?;
        comparison.notes.extend(note);
        self.report.emit(&comparison).and(self.extracts.write_comparison(&comparison))?;
        Ok(compare::exit_status(&comparison))
    }
}
