//! What is measured of a compiled method, and the pair of values that a comparison is made of.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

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
    /// An estimate of the cost of running the code, in which an instruction inside a loop counts many times.
    pub weighted_cost: u64,
    /// Instructions that the JIT executed while compiling. Never derived from time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jit_instructions: Option<u64>,
    /// Bytes that the JIT allocated while compiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub jit_allocated_bytes: Option<u64>,
    /// What the JIT counted itself and passed to `reportMetadata`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, u64>,
}

impl AddAssign<&Metrics> for Metrics {
    fn add_assign(&mut self, other: &Metrics) {
        let add = |sum: &mut u64, value: u64| *sum = sum.saturating_add(value);
        add(&mut self.code_bytes, other.code_bytes);
        add(&mut self.instructions, other.instructions);
        add(&mut self.stack_accesses, other.stack_accesses);
        add(&mut self.weighted_cost, other.weighted_cost);
        if let Some(value) = other.jit_instructions {
            add(self.jit_instructions.get_or_insert(0), value);
        }
        if let Some(value) = other.jit_allocated_bytes {
            add(self.jit_allocated_bytes.get_or_insert(0), value);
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
}

impl Metric {
    pub const ALL: [Self; 6] = [
        Self::CodeBytes,
        Self::Instructions,
        Self::StackAccesses,
        Self::WeightedCost,
        Self::JitInstructions,
        Self::JitAllocatedBytes,
    ];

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
        }
    }
}
