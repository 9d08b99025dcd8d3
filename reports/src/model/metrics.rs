//! What is measured of a compiled method, and the pair of values that a comparison is made of.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// One value for each side of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sides<T> {
    pub base: T,
    pub diff: T,
}

impl<T> Sides<T> {
    pub fn new(base: T, diff: T) -> Self {
        Self { base, diff }
    }

    pub fn map<'a, U>(&'a self, mut f: impl FnMut(&'a T) -> U) -> Sides<U> {
        Sides::new(f(&self.base), f(&self.diff))
    }

    /// Both values, each with the name of its side.
    pub fn named(&self) -> [(&'static str, &T); 2] {
        [("base", &self.base), ("diff", &self.diff)]
    }
}

impl Sides<u64> {
    pub fn delta(self) -> i64 {
        self.diff.wrapping_sub(self.base).cast_signed()
    }

    /// The change as a percentage of the base. Growth from nothing is infinite.
    pub fn percent(self) -> f64 {
        if self.base == self.diff { 0.0 } else { self.delta() as f64 * 100.0 / self.base as f64 }
    }
}

impl AddAssign for Sides<u64> {
    fn add_assign(&mut self, other: Self) {
        self.base = self.base.saturating_add(other.base);
        self.diff = self.diff.saturating_add(other.diff);
    }
}

/// The measurements of one compiled method, or their sum over many. All are repeatable: time is kept in `Timing`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metrics {
    pub code_bytes: u64,
    /// Instructions emitted.
    pub instructions: u64,
    /// Instructions that read or write the frame through a memory operand.
    pub stack_accesses: u64,
    /// An estimate of the cost of one call, in which each instruction counts as often as it is likely to run.
    pub weighted_cost: u64,
    /// Calls that make an object, an array or a box. Results of the first release lack this and the next three.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocations: Option<u64>,
    /// Branches that throw for an index out of range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range_checks: Option<u64>,
    /// Calls and tail calls of every kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
    /// Those whose target is found at run time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indirect_calls: Option<u64>,
    /// Instructions that the JIT executed while compiling. Never derived from time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jit_instructions: Option<u64>,
    /// Bytes that the JIT allocated while compiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jit_allocated_bytes: Option<u64>,
    /// Instructions that a run executed in the method's code. Only `measure` has this and the next seven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executed_instructions: Option<u64>,
    /// The same with all that it called. These overlap, so their sum is that of the executed instructions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inclusive_instructions: Option<u64>,
    /// The executed instructions that came from the method's own IL, wherever it was inlined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributed_instructions: Option<u64>,
    /// How often its code was entered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executed_calls: Option<u64>,
    /// Of the managed heap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocated_bytes: Option<u64>,
    /// What the runtime's helpers and stubs executed for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime_instructions: Option<u64>,
    /// What the garbage collector executed for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collector_instructions: Option<u64>,
    /// What other native code executed for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_instructions: Option<u64>,
    /// What the JIT counted itself and passed to `reportMetadata`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<SmolStr, u64>,
}

impl AddAssign<&Metrics> for Metrics {
    fn add_assign(&mut self, other: &Metrics) {
        let add = |sum: &mut u64, value: u64| *sum = sum.saturating_add(value);
        add(&mut self.code_bytes, other.code_bytes);
        add(&mut self.instructions, other.instructions);
        add(&mut self.stack_accesses, other.stack_accesses);
        add(&mut self.weighted_cost, other.weighted_cost);
        for (sum, value) in [
            (&mut self.allocations, other.allocations),
            (&mut self.range_checks, other.range_checks),
            (&mut self.calls, other.calls),
            (&mut self.indirect_calls, other.indirect_calls),
            (&mut self.jit_instructions, other.jit_instructions),
            (&mut self.jit_allocated_bytes, other.jit_allocated_bytes),
            (&mut self.executed_instructions, other.executed_instructions),
            (&mut self.inclusive_instructions, other.executed_instructions),
            (&mut self.attributed_instructions, other.attributed_instructions),
            (&mut self.executed_calls, other.executed_calls),
            (&mut self.allocated_bytes, other.allocated_bytes),
            (&mut self.runtime_instructions, other.runtime_instructions),
            (&mut self.collector_instructions, other.collector_instructions),
            (&mut self.native_instructions, other.native_instructions),
        ] {
            if let Some(value) = value {
                add(sum.get_or_insert(0), value);
            }
        }
        for (name, &value) in &other.counters {
            add(self.counters.entry(name.clone()).or_default(), value);
        }
    }
}

impl AddAssign<&Sides<Metrics>> for Sides<Metrics> {
    fn add_assign(&mut self, other: &Sides<Metrics>) {
        self.base += &other.base;
        self.diff += &other.diff;
    }
}

impl Sides<Metrics> {
    /// Both values of a metric, if it was measured on both sides.
    pub fn get(&self, metric: Metric) -> Option<Sides<u64>> {
        Some(Sides::new(metric.of(&self.base)?, metric.of(&self.diff)?))
    }

    /// The same, unless the metric counts sites and has not changed.
    pub(crate) fn notable(&self, metric: Metric) -> Option<Sides<u64>> {
        self.get(metric).filter(|values| !metric.counts_sites() || values.delta() != 0)
    }

    pub fn code_bytes(&self) -> Sides<u64> {
        self.map(|metrics| metrics.code_bytes)
    }
}

/// Names one of the fixed fields of [`Metrics`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    CodeBytes,
    Instructions,
    StackAccesses,
    WeightedCost,
    JitInstructions,
    JitAllocatedBytes,
    Allocations,
    RangeChecks,
    Calls,
    IndirectCalls,
    ExecutedInstructions,
    InclusiveInstructions,
    AttributedInstructions,
    ExecutedCalls,
    AllocatedBytes,
    RuntimeInstructions,
    CollectorInstructions,
    NativeInstructions,
}

impl Metric {
    /// Those that a run of the code gives.
    pub const EXECUTED: [Self; 8] = [
        Self::ExecutedInstructions,
        Self::InclusiveInstructions,
        Self::AttributedInstructions,
        Self::ExecutedCalls,
        Self::AllocatedBytes,
        Self::RuntimeInstructions,
        Self::CollectorInstructions,
        Self::NativeInstructions,
    ];

    /// Those that a compile gives.
    pub const ALL: [Self; 10] = [
        Self::CodeBytes,
        Self::Instructions,
        Self::StackAccesses,
        Self::WeightedCost,
        Self::JitInstructions,
        Self::JitAllocatedBytes,
        Self::Allocations,
        Self::RangeChecks,
        Self::Calls,
        Self::IndirectCalls,
    ];

    /// Whether it counts one kind of site in the code, which most changes leave alone.
    pub(crate) fn counts_sites(self) -> bool {
        matches!(self, Self::Allocations | Self::RangeChecks | Self::Calls | Self::IndirectCalls)
    }

    /// The name in JSON and in gate rules.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// The name in reports.
    pub fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::CodeBytes => ("code_bytes", "Code bytes"),
            Self::Instructions => ("instructions", "Instructions"),
            Self::StackAccesses => ("stack_accesses", "Stack accesses"),
            Self::WeightedCost => ("weighted_cost", "Loop-weighted cost"),
            Self::JitInstructions => ("jit_instructions", "JIT instructions"),
            Self::JitAllocatedBytes => ("jit_allocated_bytes", "JIT allocated bytes"),
            Self::Allocations => ("allocations", "Allocations"),
            Self::RangeChecks => ("range_checks", "Range checks"),
            Self::Calls => ("calls", "Calls"),
            Self::IndirectCalls => ("indirect_calls", "Indirect calls"),
            Self::ExecutedInstructions => ("executed_instructions", "Executed instructions"),
            Self::InclusiveInstructions => ("inclusive_instructions", "Instructions with callees"),
            Self::AttributedInstructions => ("attributed_instructions", "Attributed instructions"),
            Self::ExecutedCalls => ("executed_calls", "Calls"),
            Self::AllocatedBytes => ("allocated_bytes", "Allocated bytes"),
            Self::RuntimeInstructions => ("runtime_instructions", "Instructions in the runtime"),
            Self::CollectorInstructions => ("collector_instructions", "Instructions in the collector"),
            Self::NativeInstructions => ("native_instructions", "Instructions in native code"),
        }
    }

    pub fn of(self, metrics: &Metrics) -> Option<u64> {
        match self {
            Self::CodeBytes => Some(metrics.code_bytes),
            Self::Instructions => Some(metrics.instructions),
            Self::StackAccesses => Some(metrics.stack_accesses),
            Self::WeightedCost => Some(metrics.weighted_cost),
            Self::JitInstructions => metrics.jit_instructions,
            Self::JitAllocatedBytes => metrics.jit_allocated_bytes,
            Self::Allocations => metrics.allocations,
            Self::RangeChecks => metrics.range_checks,
            Self::Calls => metrics.calls,
            Self::IndirectCalls => metrics.indirect_calls,
            Self::ExecutedInstructions => metrics.executed_instructions,
            Self::InclusiveInstructions => metrics.inclusive_instructions,
            Self::AttributedInstructions => metrics.attributed_instructions,
            Self::ExecutedCalls => metrics.executed_calls,
            Self::AllocatedBytes => metrics.allocated_bytes,
            Self::RuntimeInstructions => metrics.runtime_instructions,
            Self::CollectorInstructions => metrics.collector_instructions,
            Self::NativeInstructions => metrics.native_instructions,
        }
    }
}
