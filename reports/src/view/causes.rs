//! Why the code changed: the causes, the callees whose inlining changed, and an example of each cause.

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone, listings};
use crate::accumulate::{Highlights, Way};
use crate::numbers::{change, count};
use crate::{CauseTotals, Comparison, Method, Share};

/// The length at which a cause's example is cut. There may be twenty of them.
const EXAMPLE_LINES: usize = 16;

/// Nothing for a result in which some changed method has no cause, as in one that an earlier version saved.
fn causes(comparison: &Comparison) -> impl Iterator<Item = &CauseTotals> {
    let explained = comparison.causes.iter().fold(0, |sum: u64, totals| sum.saturating_add(totals.methods));
    comparison.causes.iter().filter(move |_| explained == comparison.summary.totals.sizes.differing)
}

/// The table of causes, and that of callees.
pub fn overview(comparison: &Comparison, highlights: &Highlights, room: Room) -> Vec<Block> {
    let share = |share: Share| [Cell::count(share.methods), Cell::delta(share.code_bytes)];
    let rows = causes(comparison).map(|totals| {
        let sums = [Cell::count(totals.methods), Cell::delta(totals.code_bytes)];
        row![Cell::text(totals.cause.label()), sums, share(totals.smaller), share(totals.larger)]
    });
    let table = Table::of(&["Cause", "Methods", "Bytes", "Smaller", "Saved", "Larger", "Added"], rows);
    let callees = Table::top(
        &["Change", "Sites", "Bytes", "Callee", "Refused because"],
        room.rows,
        highlights.callees.sorted(),
        |(name, callee)| {
            row![
                Cell::text(if callee.sites > 0 { "Newly inlined" } else { "No longer inlined" }),
                Cell::number(count(callee.sites.unsigned_abs())),
                Cell::delta(callee.code_bytes.round() as i64),
                Cell::code(name),
                Cell::text(callee.reason.clone().unwrap_or_default()),
            ]
        },
    );
    let open =
        |title: &str, table| Block::Section(Section { title: Cell::text(title), blocks: vec![table], open: true });
    table
        .map(|table| open("Causes", table))
        .into_iter()
        .chain(callees.map(|table| open("Inlining by callee", table)))
        .collect()
}

/// For each cause, the clearest method among those that went the way of its total.
pub fn examples(comparison: &Comparison, highlights: &Highlights, room: Room) -> Option<Block> {
    let room = Room { diff_lines: room.diff_lines.min(EXAMPLE_LINES), ..room };
    let example = |totals: &CauseTotals| {
        let way = if totals.code_bytes > 0 { Way::Larger } else { Way::NoLarger };
        let method = highlights.cause_examples.get(totals.cause, way)?;
        let bytes = method.metrics.code_bytes();
        let title = format!("{}: {} in {}", totals.cause.label(), change(bytes), method.id.name);
        let mut blocks = Vec::from_iter(describe(method).map(Block::aside));
        blocks.push(listings::diff(method.listings.as_ref()?, room));
        let title = Cell::text(title).toned(Tone::of_change(bytes.delta() as f64));
        Some(Block::Section(Section { title, blocks, open: false }))
    };
    Block::section("An example of each cause", causes(comparison).filter(|_| room.examples > 0).filter_map(example))
}

/// All of a method's causes, as sentences.
pub fn describe(method: &Method) -> Option<String> {
    let sentences = method.cause_details.iter().map(|detail| format!("{}: {}.", detail.cause.label(), detail.text));
    Some(Vec::from_iter(sentences).join(" ")).filter(|text| !text.is_empty())
}
