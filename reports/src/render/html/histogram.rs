//! Counts the changed methods by how much they changed.

use crate::view::Tone;
use crate::{Comparison, Method, Metric, numbers};

/// Where one bar ends and the next begins, in percent either way. Throughput moves in far smaller steps than size.
const SIZE_EDGES: [f64; 6] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0];
const THROUGHPUT_EDGES: [f64; 6] = [0.01, 0.1, 0.5, 1.0, 5.0, 20.0];

/// The index of the bar for no change.
const MIDDLE: usize = SIZE_EDGES.len() + 1;

pub struct Histogram {
    pub metric: Metric,
    edges: [f64; 6],
    counts: [u64; 2 * MIDDLE + 1],
}

pub struct Bar {
    pub label: String,
    pub count: String,
    /// As a percentage of the tallest bar.
    pub height: u64,
    pub tone: Tone,
}

impl Histogram {
    /// A histogram with no method yet, of the metric that matters most in `comparison`.
    pub fn new(comparison: &Comparison) -> Self {
        let by_work = comparison.summary.meter.counts_instructions()
            && (comparison.is_about_throughput() || comparison.summary.totals.sizes.differing == 0);
        let (metric, edges) =
            if by_work { (Metric::JitInstructions, THROUGHPUT_EDGES) } else { (Metric::CodeBytes, SIZE_EDGES) };
        Self { metric, edges, counts: Default::default() }
    }

    /// Whether the histogram and the table beneath it are about this method.
    pub fn covers(&self, method: &Method) -> bool {
        self.metric == Metric::JitInstructions || method.code_differs
    }

    pub fn add(&mut self, method: &Method) {
        self.counts[self.bar_of(method)] += 1;
    }

    pub fn bars(&self) -> Vec<Bar> {
        let tallest = self.counts.into_iter().max().unwrap_or(0).max(1);
        let bar = |(index, count): (usize, u64)| Bar {
            label: self.label(index),
            count: numbers::count(count),
            height: (count * 100).div_ceil(tallest),
            tone: Tone::of_change(index as f64 - MIDDLE as f64),
        };
        self.counts.into_iter().enumerate().map(bar).collect()
    }

    pub fn bar_of(&self, method: &Method) -> usize {
        let percent = method.metrics.get(self.metric).map_or(0.0, |values| values.percent());
        let distance = 1 + self.edges.partition_point(|&edge| edge < percent.abs());
        match percent {
            0.0 => MIDDLE,
            ..0.0 => MIDDLE - distance,
            _ => MIDDLE + distance,
        }
    }

    /// Reads from left to right, as the axis does.
    fn label(&self, index: usize) -> String {
        let Some(step) = index.abs_diff(MIDDLE).checked_sub(1) else { return "0".into() };
        let near = step.checked_sub(1).map_or(0.0, |before| self.edges[before]);
        match (index < MIDDLE, self.edges.get(step)) {
            (true, None) => format!("< −{near}%"),
            (true, Some(far)) => format!("−{far}…{near}%"),
            (false, Some(far)) => format!("+{near}…{far}%"),
            (false, None) => format!("> +{near}%"),
        }
    }
}
