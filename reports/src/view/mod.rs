//! What the reports say, as sections and tables that no format has shaped yet.

mod blocks;
pub mod causes;
pub mod changes;
pub mod execution;
pub mod findings;
mod groups;
pub mod history;
pub mod left_out;
pub mod listings;
pub mod overview;
pub mod profile;
pub mod replay;
pub mod superpmi;
pub mod throughput;
pub mod unknown;
pub mod verdict;
pub mod verification;
pub mod wording;

pub use blocks::{Block, Cell, Kind, Places, Plot, PlotPoint, Section, Table, Tone};

use crate::Comparison;
use crate::accumulate::Highlights;
pub use crate::accumulate::Room;

impl Comparison {
    pub(crate) fn places(&self) -> Places {
        Places::among(self.collections.len())
    }

    /// Whether the reader asked about compile cost more than about code.
    pub(crate) fn is_about_throughput(&self) -> bool {
        self.setup.command == "tpdiff"
    }

    /// What is being counted. Those who compare two builds of their own code have methods, not contexts.
    pub(crate) fn noun(&self) -> &'static str {
        if self.setup.compares_builds() { "method" } else { "context" }
    }
}

/// What fits on one screen: how much changed, why, what is unknown, and the verdicts.
pub fn brief(comparison: &Comparison, highlights: &Highlights, room: Room) -> Vec<Block> {
    let mut blocks = overview::preamble(comparison);
    blocks.extend(findings::of_comparison(comparison, room));
    blocks.extend(overview::counts(comparison, highlights));
    blocks.extend(overview::moved_totals(comparison));
    blocks.extend(profile::section(comparison, room));
    blocks.extend(causes::overview(comparison, highlights, room));
    blocks.extend(verification::section(comparison, room));
    blocks.extend(verdict::section(comparison, room));
    blocks
}

/// The terminal report. A gate's verdict comes last, where a log is read first.
pub fn comparison(comparison: &Comparison, highlights: &Highlights, room: Room) -> Vec<Block> {
    let mut blocks = overview::preamble(comparison);
    blocks.extend(findings::of_comparison(comparison, room));
    blocks.extend(overview::counts(comparison, highlights));
    blocks.extend(profile::section(comparison, room));
    if !comparison.is_about_throughput() {
        blocks.extend(causes::overview(comparison, highlights, room));
    }
    blocks.extend(overview::totals(comparison));
    if comparison.is_about_throughput() {
        blocks.extend(throughput::sections(comparison, &highlights.work, room));
    } else {
        blocks.extend(overview::by_collection(comparison));
        blocks.extend(overview::counters(comparison, room));
        blocks.extend(changes::largest(&highlights.largest, comparison.places(), room));
        blocks.extend(causes::examples(comparison, highlights, room));
        blocks.extend(changes::examples(&highlights.examples, comparison.places(), room));
        blocks.extend(changes::unmatched(highlights, room));
        if comparison.summary.meter.counts_instructions() {
            blocks.extend(throughput::sections(comparison, &highlights.work, room));
        }
    }
    blocks.extend(left_out::of_comparison(comparison, &highlights.left_out, room));
    blocks.extend(verification::section(comparison, room));
    blocks.extend(verdict::diffs(&highlights.failed, room));
    blocks.extend(verdict::section(comparison, room));
    blocks
}
