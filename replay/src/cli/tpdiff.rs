//! `tpdiff`: how much work two JITs do to compile the same methods.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::report_args::ComparisonOutput;
use crate::cli::verify::VerifyFlag;
use crate::engine::compare::{self, CompareArgs};
use crate::meters::ExplainedMeterArgs;
use crate::record::HealArgs;

/// Compare the instructions that two JITs execute while compiling, and find where a change comes from
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay tpdiff app.jrc --base git:HEAD~1 --diff git:HEAD --explain
  jit-replay tpdiff app.jrc --base ryujit --diff core --meter time")]
pub struct Tpdiff {
    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    heal: HealArgs,

    #[command(flatten)]
    measuring: ExplainedMeterArgs,

    #[command(flatten)]
    verify: VerifyFlag,

    #[command(flatten)]
    output: ComparisonOutput,
}

impl Tpdiff {
    pub fn run(self) -> Result<ExitCode> {
        self.output.check(&self.compare.corpus)?;
        self.heal.run(&self.compare)?;
        let (metering, note) = self.measuring.choose()?;
        let mut comparison = compare::run(&self.compare, "tpdiff", metering, self.output.insight())?;
        self.verify.add_to(&mut comparison, &self.compare)?;
        comparison.notes.extend(note);
        self.output.emit(&comparison)?;
        Ok(compare::exit_status(&comparison))
    }
}
