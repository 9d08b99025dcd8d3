//! `asmdiffs`: how two JITs' code differs.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::profile::ProfileArgs;
use crate::cli::report_args::ComparisonOutput;
use crate::cli::verify::VerifyFlag;
use crate::engine::compare::{self, CompareArgs};
use crate::engine::jits::Build;
use crate::meters::Metering;
use crate::record::HealArgs;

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
    heal: HealArgs,

    #[command(flatten)]
    profile: ProfileArgs,

    #[command(flatten)]
    verify: VerifyFlag,

    #[command(flatten)]
    output: ComparisonOutput,
}

impl Asmdiffs {
    pub fn run(mut self) -> Result<ExitCode> {
        self.compare.jits.build = Build::Quick;
        self.output.check(&self.compare.corpus)?;
        let scales = self.profile.read()?;
        self.heal.run(&self.compare)?;
        let mut comparison = compare::run(&self.compare, "asmdiffs", Metering::PLAIN, self.output.insight())?;
        self.verify.add_to(&mut comparison, &self.compare)?;
        scales.weigh(&mut comparison)?;
        self.output.emit(&comparison)?;
        Ok(compare::exit_status(&comparison))
    }
}
