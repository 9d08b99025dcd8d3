//! What the reports say, as sections and tables that no format has shaped yet.

mod blocks;
pub mod changes;
pub mod history;
pub mod left_out;
pub mod listings;
pub mod overview;
pub mod replay;
pub mod superpmi;
pub mod throughput;
pub mod verdict;

pub use blocks::{Block, Cell, Kind, Plot, PlotPoint, Section, Table, Tone};

use crate::Comparison;

/// How much of each list a report has room for.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// The length of a list of methods, functions or reasons.
    pub rows: usize,
    /// How many improvements, and how many regressions, are shown as diffs.
    pub examples: usize,
    /// The length at which an example is cut.
    pub diff_lines: usize,
}

impl Comparison {
    /// Whether the reader asked about compile cost more than about code.
    pub(crate) fn is_about_throughput(&self) -> bool {
        self.setup.command == "tpdiff"
    }

    /// What is being counted. Those who compare two builds of their own code have methods, not contexts.
    pub(crate) fn noun(&self) -> &'static str {
        if self.setup.command == "codediff" { "method" } else { "context" }
    }
}

/// The terminal report. A gate's verdict comes last, where a log is read first.
pub fn comparison(comparison: &Comparison, room: Room) -> Vec<Block> {
    let mut blocks = overview::preamble(comparison);
    blocks.extend(overview::counts(comparison));
    blocks.extend(overview::totals(comparison));
    if comparison.is_about_throughput() {
        blocks.extend(throughput::sections(comparison, room));
    } else {
        blocks.extend(overview::by_collection(comparison));
        blocks.extend(overview::counters(comparison, room));
        blocks.extend(changes::largest(comparison, room));
        blocks.extend(changes::examples(comparison, room));
        blocks.extend(changes::unmatched(comparison, room));
        if comparison.summary.meter.counts_instructions() {
            blocks.extend(throughput::sections(comparison, room));
        }
    }
    blocks.extend(left_out::of_comparison(comparison, room));
    blocks.extend(verdict::section(comparison, room));
    blocks
}
