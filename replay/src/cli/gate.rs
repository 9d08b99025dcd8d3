//! `gate`: holds a comparison to limits, for CI.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Args;
use jit_reports::{Comparison, Meter, Saved, gate};

use crate::cli::limits::LimitArgs;
use crate::cli::profile::ProfileArgs;
use crate::cli::report_args::ComparisonOutput;
use crate::cli::saved;
use crate::cli::verify::VerifyFlag;
use crate::engine::compare::{self, CompareArgs};
use crate::engine::jits::JitName;
use crate::meters::{ExplainedMeterArgs, Metering};
use crate::record::HealArgs;

/// The arguments that say what to measure. A saved result has settled that.
const MEASURING: [&str; 16] = [
    "collections",
    "filter",
    "methods",
    "contexts",
    "shard",
    "base",
    "diff",
    "base_option",
    "diff_option",
    "options",
    "target",
    "meter",
    "explain",
    "mcl",
    "heal",
    "verify",
];

/// Pass or fail a comparison by limits on its metrics
#[derive(Args)]
#[command(after_help = "METRIC is code_bytes, instructions, stack_accesses, weighted_cost, allocations,
range_checks, calls, indirect_calls, jit_instructions, jit_allocated_bytes, counters.NAME or compile_time.
A result of `measure` has executed_instructions, inclusive_instructions, attributed_instructions,
executed_calls, allocated_bytes, runtime_instructions, collector_instructions and native_instructions.
What was not measured fails the gate unless you limit it:
miss_rate, newly_declined, newly_compiled, newly_failed, base_failed, other_version, not_compiled,
unread_files, failed_runs, changed_output.
LIMIT is a percentage (+0.5%), an amount (+64), or both (\"+10% or +64\").

Examples:
  jit-replay gate --base git:main --diff worktree --max instructions=+0% --max jit_instructions=+0.1%
  jit-replay gate --base git:main --diff git:HEAD --rules gate.toml --explain --verify --markdown page.md
  jit-replay gate --report shard-*.json --rules gate.toml --markdown summary.md")]
pub struct Gate {
    #[command(flatten)]
    compare: CompareArgs,

    #[command(flatten)]
    heal: HealArgs,

    #[command(flatten)]
    limits: LimitArgs,

    /// Judge these results, written with --json, and compile nothing
    #[arg(long = "report", value_name = "F.json", num_args = 1.., conflicts_with_all = MEASURING)]
    results: Vec<PathBuf>,

    #[command(flatten)]
    measuring: ExplainedMeterArgs,

    #[command(flatten)]
    profile: ProfileArgs,

    #[command(flatten)]
    verify: VerifyFlag,

    #[command(flatten)]
    output: ComparisonOutput,
}

impl Gate {
    pub fn run(self) -> Result<ExitCode> {
        let rules = self.limits.read()?;
        self.check_sides()?;
        self.output.check(&self.compare.corpus)?;
        if let Some(metric) = rules.gate.executed_metric().filter(|_| self.results.is_empty()) {
            bail!(
                "{} comes from running a program: give the limits to `measure`, or its --json to --report",
                metric.key()
            );
        }
        let scales = self.profile.read()?;
        self.heal.run(&self.compare)?;
        let mut comparison = if self.results.is_empty() { self.measure(&rules.gate)? } else { self.load()? };
        scales.weigh(&mut comparison)?;
        let status = rules.judge(&mut comparison)?;
        self.output.emit(&comparison)?;
        Ok(status)
    }

    /// With only a base, the gate would judge the built-in JIT, which is not the one that the user is changing.
    fn check_sides(&self) -> Result<()> {
        let CompareArgs { base, diff, base_option, diff_option, .. } = &self.compare;
        let (Some(base), None) = (base, diff) else { return Ok(()) };
        let compares_settings = *base == JitName::Core && !(base_option.is_empty() && diff_option.is_empty());
        ensure!(
            compares_settings,
            "--base {base} needs the JIT to judge: add --diff worktree, --diff git:REV, --diff LIBRARY or --diff core"
        );
        Ok(())
    }

    /// Meters are slow, so one runs only if a rule or the user asks for it.
    fn measure(&self, gate: &gate::Gate) -> Result<Comparison> {
        let (mut metering, note) = match () {
            () if self.measuring.are_given() || gate.needs_instruction_counts() => self.measuring.choose()?,
            () if gate.needs_time() => (self.measuring.meter.repeated_time(), None),
            () => (Metering::PLAIN, None),
        };
        // Whoever breaks a limit on throughput will ask which pass did it, and Valgrind can tell in the same run.
        let is_core = |name: &Option<JitName>| !matches!(name, Some(JitName::RyuJit | JitName::Library(_)));
        metering.explain |=
            metering.meter == Meter::Valgrind && is_core(&self.compare.base) && is_core(&self.compare.diff);
        let mut comparison = compare::run(&self.compare, "gate", metering, self.output.insight())?;
        self.verify.add_to(&mut comparison, &self.compare)?;
        comparison.notes.extend(note);
        Ok(comparison)
    }

    fn load(&self) -> Result<Comparison> {
        match saved::read_and_join(&self.results)? {
            Saved::Comparison(comparison) => Ok(*comparison),
            Saved::Replay(_) => bail!("a result of `replay` has one side only, so there is nothing to judge"),
        }
    }
}
