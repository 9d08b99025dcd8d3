//! The flags that state the gate's rules, which `gate` and `codediff` share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use jit_reports::gate::{self, Acceptance, Bound, Scope};
use jit_reports::{Comparison, Inspection, Verdict};

use crate::engine::select::MethodPatterns;
use crate::host::input::{self, MIB};

const MAX_RULES_BYTES: u64 = 4 * MIB;

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct LimitArgs {
    /// A limit on the totals
    #[arg(long, value_name = "METRIC=LIMIT")]
    max: Vec<Bound>,

    /// A limit on each collection
    #[arg(long, value_name = "METRIC=LIMIT")]
    max_per_collection: Vec<Bound>,

    /// A limit on each method
    #[arg(long, value_name = "METRIC=LIMIT")]
    max_per_method: Vec<Bound>,

    /// Limits and accepted changes from a file; the flags above replace those on the same metric
    #[arg(long, value_name = "F.toml")]
    rules: Option<PathBuf>,

    /// Let an intended change in one metric pass, for a reason that the report shows
    #[arg(long, value_name = "METRIC=REASON")]
    accept: Vec<Acceptance>,
}

/// Rules, with their method patterns read.
pub struct Rules {
    pub gate: gate::Gate,
    patterns: HashMap<String, MethodPatterns>,
}

impl LimitArgs {
    pub fn read(&self) -> Result<Rules> {
        let mut gate = self.rules.as_deref().map(read_file).transpose()?.unwrap_or_default();
        let mut flags = gate::Gate::default();
        for (scope, bounds) in [
            (Scope::Total, &self.max),
            (Scope::EachCollection, &self.max_per_collection),
            (Scope::EachMethod, &self.max_per_method),
        ] {
            bounds.iter().try_for_each(|bound| flags.limit(scope.clone(), bound.clone()))?;
        }
        self.accept.iter().for_each(|acceptance| flags.accept(acceptance.clone()));
        gate.override_with(flags);
        ensure!(
            !gate.is_empty(),
            "there is no limit to hold to: give --max METRIC=+N%, or a --rules file that has one"
        );
        Rules::new(gate)
    }

    /// Nothing if none of the flags is given.
    pub fn read_if_given(&self) -> Result<Option<Rules>> {
        let Self { max, max_per_collection, max_per_method, rules, accept } = self;
        let has_limits = [max, max_per_collection, max_per_method].iter().any(|bounds| !bounds.is_empty());
        (has_limits || rules.is_some() || !accept.is_empty()).then(|| self.read()).transpose()
    }
}

fn read_file(path: &Path) -> Result<gate::Gate> {
    gate::Gate::from_toml(&input::read_text(path, MAX_RULES_BYTES)?).with_context(|| path.display().to_string())
}

impl Rules {
    fn new(gate: gate::Gate) -> Result<Self> {
        let parse = |text: &str| text.parse().map_err(|why| anyhow!("the method pattern {text:?}: {why}"));
        let patterns = gate.patterns().map(|text| Ok((text.to_owned(), parse(text)?))).collect::<Result<_>>()?;
        Ok(Self { gate, patterns })
    }

    /// The rules of a file that has contracts.
    pub fn contracts(path: &Path) -> Result<Self> {
        let gate = read_file(path)?;
        ensure!(
            gate.has_contracts(),
            "{} has no [require.\"PATTERN\"] table, and its other rules need a base",
            path.display()
        );
        Self::new(gate)
    }

    /// Adds the verdict to `comparison`, and gives the exit status that goes with it.
    pub fn judge(&self, comparison: &mut Comparison) -> Result<ExitCode> {
        // An iterator or an `async` method does its work in its state machine, which is not among its callees.
        let matches: fn(&MethodPatterns, &str) -> bool = match comparison.execution {
            Some(_) => MethodPatterns::matches_with_parts,
            None => MethodPatterns::matches,
        };
        let verdict = self.gate.judge(comparison, &|pattern, name| matches(&self.patterns[pattern], name))?;
        Ok(status(comparison.gate.insert(verdict)))
    }

    pub fn judge_build(&self, inspection: &mut Inspection) -> ExitCode {
        let verdict = self.gate.judge_build(inspection, &|pattern, name| self.patterns[pattern].matches(name));
        status(inspection.gate.insert(verdict))
    }
}

fn status(verdict: &Verdict) -> ExitCode {
    if verdict.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
