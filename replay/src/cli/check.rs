//! `check`: the findings of one build of the user's code, and its contracts.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::limits::Rules;
use crate::cli::report_args::ReportArgs;
use crate::codediff::{self, BuildArgs};

/// Find the allocations, range checks and calls in one build of your code, and hold it to contracts
#[derive(Args)]
#[command(after_help = "A contract is a table of the rules file, and covers all that its methods call:
  [require.\"Parser:Scan*\"]
  allocations = 0

Examples:
  jit-replay check MyLibrary.dll -m 'Parser:*'
  jit-replay check src/MyLibrary --rules codegen.toml --sarif codegen.sarif")]
pub struct Check {
    /// An assembly, a folder of them, a project, a .nupkg, git:REV or worktree
    #[arg(value_name = "ASSEMBLY", required = true)]
    assemblies: Vec<PathBuf>,

    /// A file with [require."PATTERN"] tables
    #[arg(long, value_name = "F.toml")]
    rules: Option<PathBuf>,

    #[command(flatten)]
    build: BuildArgs,

    #[command(flatten)]
    report: ReportArgs,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let rules = self.rules.as_deref().map(Rules::contracts).transpose()?;
        let mut inspection = codediff::check::run(&self.assemblies, &self.build)?;
        let status = rules.map_or(ExitCode::SUCCESS, |rules| rules.judge_build(&mut inspection));
        self.report.emit(&inspection)?;
        Ok(status)
    }
}
