//! Traces what is wrong with jit-core's code for one method to one of its optional decisions.
//!
//! Under `JitDecisionLimit=N`, jit-core takes its first N decisions and refuses the rest. A fault that is absent at one
//! limit and present at the next comes from the decision between them.

mod fault;
mod regression;
mod search;

use anyhow::{Result, ensure};
use jit_reports::{Metric, Metrics, Outcome, Sides};

pub use self::search::Probe;
use crate::engine::compare::Side;
use crate::engine::corpus::Member;
use crate::engine::jits::Jit;
use crate::engine::workers::{Asked, Compilation, Counterpart, Insight, NoCode, WorkerArgs};
use crate::meters::Metering;
use crate::verify::OwnCallees;

const LIMIT_OPTION: &str = "JitDecisionLimit";
const NO_LIMIT: usize = u32::MAX as usize;

/// The metrics in which a rise is looked for, the most telling first.
pub const METRICS: [Metric; 8] = [
    Metric::Allocations,
    Metric::CodeBytes,
    Metric::Instructions,
    Metric::StackAccesses,
    Metric::RangeChecks,
    Metric::IndirectCalls,
    Metric::Calls,
    Metric::WeightedCost,
];

/// One context, and the JITs that disagree about it.
pub struct Case<'a> {
    pub member: &'a Member,
    pub index: u32,
    pub jits: &'a Sides<Jit>,
    pub workers: &'a WorkerArgs,
    /// Executes the code that these JITs make of the context.
    pub verify: &'a dyn Fn(&Sides<Jit>, OwnCallees) -> Result<Execution>,
}

pub struct Execution {
    pub probe: Probe,
    /// The indices of the callees for which both sides ran the base's code.
    pub borrowed: Vec<u32>,
}

/// What is wrong with the diff.
#[derive(Clone)]
pub enum Symptom {
    Failure(String),
    Mismatch,
    Rise(Metric, Sides<u64>),
    /// Nothing is wrong, but the code differs.
    Difference,
}

pub enum Culprit {
    /// What each side decided where they part. A side may have no such decision.
    Decision {
        taken: Sides<Option<Decision>>,
        /// Two JITs whose code differs by it.
        witnesses: Box<Sides<Jit>>,
    },
    /// One of these of the diff's decisions. No limit between them can be tested.
    Among(Vec<Decision>),
    /// It is there with every decision refused. `cures` are the passes without which it is gone.
    NoDecision { cures: Vec<String> },
    /// The method's own code is right. This is the index of a callee whose code is not, if one alone shows the fault.
    Callee(Option<u32>),
}

pub struct Decision {
    /// From 1.
    pub number: usize,
    pub text: String,
}

/// A JIT, and what it made of the context.
pub struct Run {
    pub side: Side,
    pub compilation: Compilation,
}

impl Case<'_> {
    /// What is wrong: a rise in `metric` if that is given, and otherwise the worst that can be found.
    pub fn symptom(&self, metric: Option<Metric>) -> Result<Result<Symptom, String>> {
        let runs = self.run_both(self.jits)?;
        let has_stages = runs.diff.compilation.result.is_err() || !runs.diff.compilation.stages().is_empty();
        ensure!(has_stages, "the JIT {} does not number its decisions: give jit-core as --diff", self.jits.diff.name);
        let outcomes = runs.map(|run| self.outcome(run));
        let metrics = match outcomes {
            Sides { diff: Outcome::Failed { reason, .. }, .. } => return Ok(Ok(Symptom::Failure(reason))),
            Sides { base: Outcome::Compiled(base), diff: Outcome::Compiled(diff) } => Sides::new(base, diff),
            Sides { base, diff } => {
                return Ok(Err(format!("a side has no code: {}", base.reason().or(diff.reason()).unwrap_or_default())));
            }
        };
        let rise = |metric| {
            metrics.get(metric).filter(|values| values.delta() > 0).map(|values| Symptom::Rise(metric, values))
        };
        Ok(match metric {
            _ if have_same_code(&runs) => Err("the code is the same on both sides".into()),
            Some(metric) => rise(metric).ok_or_else(|| format!("{} did not rise", metric.key())),
            None if (self.verify)(self.jits, OwnCallees::All)?.probe == Probe::Bad => Ok(Symptom::Mismatch),
            None => Ok(METRICS.into_iter().find_map(rise).unwrap_or(Symptom::Difference)),
        })
    }

    pub fn culprit(&self, symptom: &Symptom) -> Result<Culprit> {
        match *symptom {
            Symptom::Failure(_) => fault::culprit(self, |diff| {
                Ok(match self.run(diff)?.compilation.result {
                    Ok(_) => Probe::Good,
                    Err(NoCode::Failed(_)) => Probe::Bad,
                    Err(_) => Probe::Unknown,
                })
            }),
            Symptom::Mismatch => self.culprit_of_mismatch(),
            Symptom::Rise(metric, values) => regression::culprit(self, Some((metric, values.delta()))),
            Symptom::Difference => regression::culprit(self, None),
        }
    }

    /// A limit holds back every method that a JIT compiles, each by its own numbers. So the diff compiles no callee while
    /// the method's decisions are searched.
    fn culprit_of_mismatch(&self) -> Result<Culprit> {
        let alone = (self.verify)(self.jits, OwnCallees::None)?;
        if alone.probe == Probe::Bad {
            return fault::culprit(self, |diff| self.mismatches(diff));
        }
        for callee in alone.borrowed {
            if (self.verify)(self.jits, OwnCallees::One(callee))?.probe == Probe::Bad {
                return Ok(Culprit::Callee(Some(callee)));
            }
        }
        Ok(Culprit::Callee(None))
    }

    /// A diff that is held back calls what the base inlines, which cannot always be followed, so the sides may
    /// agree only on the inputs that never get that far. A base that is held back as far inlines the same.
    fn mismatches(&self, diff: &Jit) -> Result<Probe> {
        let base = &self.jits.base;
        let against = |base: Jit| anyhow::Ok((self.verify)(&Sides::new(base, diff.clone()), OwnCallees::None)?.probe);
        let limit = diff.options.last().filter(|option| option.name == LIMIT_OPTION);
        match (against(base.clone())?, limit) {
            (first, Some(limit)) if first != Probe::Bad && !self.run(base)?.compilation.stages().is_empty() => {
                let second = against(base.with_option(LIMIT_OPTION, &limit.value))?;
                Ok(if second == Probe::Unknown { first } else { second })
            }
            (probe, _) => Ok(probe),
        }
    }

    pub fn run_both(&self, jits: &Sides<Jit>) -> Result<Sides<Run>> {
        Ok(Sides::new(self.run(&jits.base)?, self.run(&jits.diff)?))
    }

    fn run(&self, jit: &Jit) -> Result<Run> {
        let side = Side::new(jit.clone(), Metering::PLAIN, self.workers)?
            .against(Counterpart::SameContext)
            .with(Insight::Stages);
        Ok(Run { compilation: side.compile_one(self.member, self.index)?, side })
    }

    fn outcome(&self, run: &Run) -> Outcome {
        run.side.outcome(&run.compilation, self.member, self.index + 1)
    }

    fn metrics(&self, run: &Run) -> Option<Metrics> {
        self.outcome(run).metrics().cloned()
    }

    /// All the decisions that come up under `limit`. There are none if the JIT's process dies.
    fn decisions(&self, jit: &Jit, limit: usize) -> Result<Vec<Asked>> {
        Ok(self.run(&limited(jit, limit))?.compilation.account.map(|account| account.decisions).unwrap_or_default())
    }
}

fn limited(jit: &Jit, limit: usize) -> Jit {
    jit.with_option(LIMIT_OPTION, &format!("{limit:#x}"))
}

fn have_same_code(runs: &Sides<Run>) -> bool {
    runs.base.compilation.result.as_ref().ok() == runs.diff.compilation.result.as_ref().ok()
}
