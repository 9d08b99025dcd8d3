//! `verify`: executing both sides' code, and comparing what it does.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::report_args::STANDARD_OUTPUT;
use crate::engine::compare::CompareArgs;
use crate::engine::corpus::{Corpus, Member};
use crate::engine::jits::{Jit, JitOption, shell_word};
use crate::engine::workers::{Counterpart, Pool};
use crate::host::output;
use crate::meters::Metering;
use crate::record::HealArgs;
use crate::verify::{self, Effort};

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

    /// How many inputs to try on each method
    #[arg(long, value_name = "N", default_value_t = DEFAULT_EFFORT.inputs, value_parser = clap::value_parser!(u32).range(1..), help_heading = "Inputs")]
    inputs: u32,

    /// Another seed gives other inputs
    #[arg(long, value_name = "N", default_value_t = DEFAULT_EFFORT.seed, help_heading = "Inputs")]
    seed: u64,

    /// Write the counts and every mismatch (a file named - is standard output)
    #[arg(long, value_name = "F", help_heading = "Output")]
    json: Option<PathBuf>,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let json_file = self.json.as_deref().filter(|path| *path != STANDARD_OUTPUT);
        self.heal.run(&self.compare)?;
        let CompareArgs { corpus, workers, .. } = &self.compare;
        let corpus = Corpus::open(corpus)?;
        let (jits, note) = self.compare.resolve()?;
        let pools = [jits.base, jits.diff]
            .map(|jit| Pool::new(jit, Metering::PLAIN.meter, &[], workers).against(Counterpart::Execution));
        let repro = |member: &Member, number| self.repro(pools.each_ref().map(|pool| &pool.jit), member, number);
        let report = verify::run(&corpus, &pools, workers, Effort { seed: self.seed, inputs: self.inputs }, &repro)?;

        note.into_iter().chain(corpus.notes()).for_each(|note| output::note(&note));
        let json = serde_json::to_string_pretty(&report)? + "\n";
        output::print(&if self.json.is_some() && json_file.is_none() { json.clone() } else { report.text() })?;
        json_file.map(|path| output::write_file(path, json)).transpose()?;
        Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The command that verifies one context, with the same inputs.
    fn repro(&self, jits: [&Jit; 2], member: &Member, number: u32) -> String {
        let mut words = vec!["jit-replay".to_owned(), "verify".to_owned()];
        words.extend(member.path.iter().map(|path| path.display().to_string()));
        let mut add = |flag: &str, value: Option<String>| {
            words.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value]))
        };
        add("-c", Some(number.to_string()));
        for (side, jit) in ["--base", "--diff"].into_iter().zip(jits) {
            add(side, Some(jit.name.to_string()));
            jit.options
                .iter()
                .map(JitOption::to_string)
                .for_each(|option| add(&format!("{side}-option"), Some(option)));
        }
        let shared = &self.compare.jits;
        add("--target", shared.target.map(|target| target.to_string()));
        add("--repo", shared.repo.as_ref().map(|path| path.display().to_string()));
        add("--dotnet", shared.dotnet.as_ref().map(|path| path.display().to_string()));
        add("--seed", (self.seed != DEFAULT_EFFORT.seed).then(|| self.seed.to_string()));
        add("--inputs", (self.inputs != DEFAULT_EFFORT.inputs).then(|| self.inputs.to_string()));
        words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
    }
}
