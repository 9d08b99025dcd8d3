//! `codediff`: how the machine code of two builds of the user's own code differs, under one JIT.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::limits::LimitArgs;
use crate::cli::profile::ProfileArgs;
use crate::cli::report_args::ReportArgs;
use crate::codediff::{self, CodediffArgs};
use crate::engine::compare;

/// Compare the machine code of two builds of your own code, and with limits, pass or fail the change
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay codediff old/MyLibrary.dll new/MyLibrary.dll --html codegen.html
  jit-replay codediff git:main worktree --project src/MyLibrary --rules codegen.toml --sarif codegen.sarif
  jit-replay codediff old/bin new/bin --target x64-sse,x64,x64-avx512
  jit-replay codediff MyLibrary.dll MyLibrary.dll --base-dotnet /opt/dotnet8 --diff-dotnet /opt/dotnet10
  jit-replay codediff before.asm after.asm")]
pub struct Codediff {
    #[command(flatten)]
    builds: CodediffArgs,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten)]
    profile: ProfileArgs,

    #[command(flatten)]
    report: ReportArgs,
}

impl Codediff {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let rules = self.limits.read_if_given()?;
        let scales = self.profile.read()?;
        let mut comparison = codediff::run(&self.builds)?;
        scales.weigh(&mut comparison)?;
        let verdict = rules.map(|rules| rules.judge(&mut comparison)).transpose()?;
        self.report.emit(&comparison)?;
        Ok(verdict.unwrap_or_else(|| compare::exit_status(&comparison)))
    }
}
