//! What `measure` knows of a program's runs, beyond the counts of each method.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Gap, Method, Metric, Sides};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    /// As a shell would read it.
    pub command: String,
    /// How often each side ran. Its figures are those of the run with the median total.
    pub runs: u32,
    /// Each run's `executed_instructions`, in order.
    pub totals: Sides<Vec<u64>>,
    /// The main assemblies of the processes that were counted.
    pub programs: Sides<Vec<String>>,
    /// Each run's exit status, as a shell gives it.
    pub statuses: Sides<Vec<i32>>,
    /// The last line of a failed run's output.
    pub complaints: Sides<Option<String>>,
    /// The first line that the sides print differently.
    pub changed_output: Option<ChangedOutput>,
    /// How many lines differ from run to run on one side, and so were not compared.
    pub varying_lines: u64,
    pub noise: Noise,
    /// With `-m`: what other threads executed in generated code while a matching method ran, and what the `async`
    /// methods that it called executed outside it.
    pub other_threads: Sides<u64>,
    pub fallbacks: Sides<Vec<Fallback>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedOutput {
    /// `standard output` or `standard error`.
    pub stream: String,
    /// Nothing for a side whose output has ended.
    #[serde(flatten)]
    pub lines: Sides<Option<String>>,
}

/// A method that ran, and that the side's JIT left to the stock one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    pub name: String,
    pub reason: String,
    /// Whether the JIT hit a bug, and did not merely decline.
    pub failed: bool,
    pub executed_instructions: u64,
}

/// By the name of a metric: the range of the base's runs plus that of the diff's, and under tiering a margin.
/// What is absent repeated exactly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Noise(BTreeMap<String, u64>);

impl Noise {
    /// `runs` gives a metric's value in each run of both sides, and `margin` how far it may vary unseen.
    pub fn among(runs: impl Fn(Metric) -> Sides<Vec<u64>>, margin: impl Fn(Metric) -> u64) -> Self {
        let range = |values: &Vec<u64>| values.iter().max().unwrap_or(&0) - values.iter().min().unwrap_or(&0);
        let ranges = Metric::EXECUTED.into_iter().map(|metric| (metric, runs(metric).map(range)));
        let sums = ranges.map(|(metric, ranges)| (metric.key().to_owned(), ranges.base + ranges.diff + margin(metric)));
        Self(sums.filter(|&(_, noise)| noise > 0).collect())
    }

    pub fn of(&self, metric: Metric) -> u64 {
        self.0.get(metric.key()).copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What `measure` knows of one method, beyond its metrics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executed {
    #[serde(default, skip_serializing_if = "Noise::is_empty")]
    pub noise: Noise,
    /// The part of its `executed_instructions` that came from each method that was inlined into it.
    pub inlinees: Sides<BTreeMap<String, u64>>,
    /// How often each instruction of its listings ran. Empty if the result has no listings of it.
    pub counts: Sides<Vec<u64>>,
}

impl Method {
    pub(crate) fn noise(&self, metric: Metric) -> u64 {
        self.executed.as_ref().map_or(0, |executed| executed.noise.of(metric))
    }

    /// The instructions of its own code, and of its copies in the methods that it was inlined into.
    pub(crate) fn executed_with_copies(&self) -> Option<Sides<u64>> {
        let inlinees =
            self.executed.as_ref()?.inlinees.map(|parts| parts.values().copied().fold(0, u64::saturating_add));
        let mut all = self.metrics.get(Metric::AttributedInstructions)?;
        all += inlinees;
        Some(all)
    }
}

impl Execution {
    /// The growth of the work that may be the chosen methods', and is not in their counts.
    pub(crate) fn handed_over(&self) -> u64 {
        self.other_threads.diff.saturating_sub(self.other_threads.base)
    }

    /// The status of the first run of each side that failed.
    pub(crate) fn failures(&self) -> Sides<Option<i32>> {
        self.statuses.map(|statuses| statuses.iter().copied().find(|&status| status != 0))
    }

    pub(crate) fn statuses_differ(&self) -> bool {
        let mut statuses = self.statuses.base.iter().chain(&self.statuses.diff);
        statuses.next().is_some_and(|first| statuses.any(|other| other != first))
    }

    /// Shows `visit` each thing that keeps the counts from being those of the same work on the two JITs, with its name
    /// and the reason.
    pub(super) fn for_each_gap(&self, mut visit: impl FnMut(Gap, &str, &str)) {
        for (side, status) in self.failures().named() {
            status.iter().for_each(|status| visit(Gap::FailedRun, side, &format!("exit status {status}")));
        }
        if self.statuses_differ() {
            visit(Gap::ChangedOutput, "exit status", "differs");
        }
        self.changed_output.iter().for_each(|changed| visit(Gap::ChangedOutput, &changed.stream, "differs"));
        let Sides { base, diff } = &self.fallbacks;
        base.iter()
            .filter(|method| method.failed)
            .for_each(|method| visit(Gap::BaseFailed, &method.name, &method.reason));
        let in_base: BTreeSet<_> = base.iter().map(|method| (&method.name, method.failed)).collect();
        for Fallback { name, reason, failed, .. } in
            diff.iter().filter(|method| !in_base.contains(&(&method.name, method.failed)))
        {
            visit(if *failed { Gap::NewlyFailed } else { Gap::NewlyDeclined }, name, reason);
        }
    }

    /// Whether every run succeeded, the sides printed the same, and no JIT failed.
    pub fn is_sound(&self) -> bool {
        let jit_failed = self.fallbacks.base.iter().chain(&self.fallbacks.diff).any(|method| method.failed);
        self.failures() == Sides::default() && self.changed_output.is_none() && !jit_failed
    }
}
