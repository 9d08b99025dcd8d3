//! `measure`: what a program's generated code executes, on two sides.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jit_reports::Execution;

use crate::cli::limits::LimitArgs;
use crate::cli::report_args::ReportArgs;
use crate::measure::{self, MeasureArgs};

/// Count the instructions that a program's generated code executes, under two JITs or in two builds
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay measure --base-in old/bin --diff-in new/bin -m 'Parser:Parse' -- dotnet Bench.dll
  jit-replay measure --base-in old/bin --diff-in new/bin --max executed_instructions=+1% -- dotnet Bench.dll
  jit-replay measure --base ryujit --diff core --json profile.json -- dotnet App.dll")]
pub struct Measure {
    #[command(flatten)]
    sides: MeasureArgs,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten)]
    report: ReportArgs,
}

impl Measure {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        let rules = self.limits.read_if_given()?;
        let mut comparison = measure::run(&self.sides)?;
        let status = match rules {
            Some(rules) => rules.judge(&mut comparison)?,
            None if comparison.execution.as_ref().is_some_and(Execution::is_sound) => ExitCode::SUCCESS,
            None => ExitCode::FAILURE,
        };
        self.report.emit(&comparison)?;
        Ok(status)
    }
}
