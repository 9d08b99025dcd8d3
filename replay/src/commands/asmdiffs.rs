//! `asmdiffs`: how two JITs' code differs.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::compare::{self, CompareArgs};
use crate::extracts::ExtractArgs;
use crate::meters::Metering;
use crate::report_args::ReportArgs;

/// Compare the code that two JITs, or two settings of one, generate
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay asmdiffs
  jit-replay asmdiffs app.jrc --base ryujit --diff ryujit --base-option JitEnablePhysicalPromotion=0
  jit-replay asmdiffs app.jrc --base git:main --diff worktree --html diffs.html")]
pub struct Asmdiffs {
    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    extracts: ExtractArgs,
}

impl Asmdiffs {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        self.extracts.check(&self.compare.corpus)?;
        let comparison = compare::run(&self.compare, "asmdiffs", Metering::PLAIN)?;
        self.report.emit(&comparison).and(self.extracts.write_comparison(&comparison))?;
        Ok(compare::exit_status(&comparison))
    }
}
