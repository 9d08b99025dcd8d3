//! `verify`: executing both sides' code, and comparing what it does.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jit_reports::{Comparison, Sides};

use crate::cli::report_args::STANDARD_OUTPUT;
use crate::engine::compare::CompareArgs;
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::{Build, Jit};
use crate::engine::workers::{Counterpart, Pool};
use crate::host::output;
use crate::meters::Metering;
use crate::record::HealArgs;
use crate::verify::{self, Compilers, Effort, OwnCallees};

const DEFAULT_EFFORT: Effort = Effort { seed: 0, inputs: 64 };

/// Execute the code of both JITs on the same inputs, and compare what it does
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay verify
  jit-replay verify app.jrc --base ryujit --diff ryujit --base-option JitEnablePhysicalPromotion=0
  jit-replay verify app.jrc --base git:main --diff worktree --target arm64")]
pub struct Verify {
    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    heal: HealArgs,

    #[command(flatten)]
    inputs: EffortArgs,

    /// Write the counts and every mismatch (a file named - is standard output)
    #[arg(long, value_name = "F", help_heading = "Output")]
    json: Option<PathBuf>,
}

#[derive(Args)]
pub struct EffortArgs {
    /// How many inputs to try on each method
    #[arg(long, value_name = "N", default_value_t = DEFAULT_EFFORT.inputs, value_parser = clap::value_parser!(u32).range(1..), help_heading = "Inputs")]
    inputs: u32,

    /// Another seed gives other inputs
    #[arg(long, value_name = "N", default_value_t = DEFAULT_EFFORT.seed, help_heading = "Inputs")]
    seed: u64,
}

impl EffortArgs {
    pub fn effort(&self) -> Effort {
        Effort { seed: self.seed, inputs: self.inputs }
    }
}

impl Verify {
    pub fn run(mut self) -> Result<ExitCode> {
        self.compare.jits.build = Build::Quick;
        let json_file = self.json.as_deref().filter(|path| *path != STANDARD_OUTPUT);
        self.heal.run(&self.compare)?;
        let corpus = Corpus::open(&self.compare.corpus)?;
        verify::ensure_supported(&corpus)?;
        let (jits, note) = self.compare.resolve(&corpus)?;
        let report =
            execute(&self.compare, &corpus, &compilers(&self.compare, &jits, OwnCallees::All), self.inputs.effort())?;

        note.into_iter().chain(corpus.notes()).for_each(|note| output::note(&note));
        let json = serde_json::to_string_pretty(&report)? + "\n";
        output::print(&if self.json.is_some() && json_file.is_none() { json.clone() } else { report.text() })?;
        json_file.map(|path| output::write_file(path, json)).transpose()?;
        Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// Makes verification a part of a comparison.
#[derive(Args)]
pub struct VerifyFlag {
    /// Also execute the code that differs, as `verify` does, and fail on a mismatch
    #[arg(long, help_heading = "Executing")]
    verify: bool,
}

impl VerifyFlag {
    pub fn add_to(&self, comparison: &mut Comparison, compare: &CompareArgs) -> Result<()> {
        if self.verify {
            let corpus = Corpus::open(&compare.corpus)?;
            let compilers = compilers(compare, &compare.resolve(&corpus)?.0, OwnCallees::All);
            let report = execute(compare, &corpus, &compilers, DEFAULT_EFFORT)?;
            comparison.verification = Some(report.verification());
        }
        Ok(())
    }
}

pub fn compilers(compare: &CompareArgs, jits: &Sides<Jit>, own_callees: OwnCallees) -> Compilers {
    let pool = |jit: &Jit| {
        Pool::new(jit.clone(), Metering::PLAIN.meter, &[], &compare.workers).against(Counterpart::Execution)
    };
    Compilers::new([&jits.base, &jits.diff].map(pool), own_callees)
}

pub fn execute(
    compare: &CompareArgs,
    corpus: &Corpus,
    compilers: &Compilers,
    effort: Effort,
) -> Result<verify::Report> {
    let [base, diff] = compilers.pools.each_ref().map(|pool| pool.jit.clone());
    let jits = &Sides::new(base, diff);
    let repro = |member: &Member, number| {
        let mut command = compare.command_for_one("verify", jits, member, number);
        command.extend((effort.seed != DEFAULT_EFFORT.seed).then(|| format!(" --seed {}", effort.seed)));
        command.extend((effort.inputs != DEFAULT_EFFORT.inputs).then(|| format!(" --inputs {}", effort.inputs)));
        command
    };
    verify::run(corpus, compilers, &compare.workers, effort, &repro)
}
