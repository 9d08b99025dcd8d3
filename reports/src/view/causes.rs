//! Why the code changed: the causes, the callees whose inlining changed, and an example of each cause.

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone, groups, listings};
use crate::accumulate::{Groups, Highlights, Purpose, Way};
use crate::causes::Detail;
use crate::numbers::{change, count, counted};
use crate::{CauseTotals, Comparison, Method};

/// The length at which a cause's example is cut. There may be twenty of them.
const EXAMPLE_LINES: usize = 16;

/// Nothing for a result in which some changed method has no cause, as in one that an earlier version saved.
fn causes(comparison: &Comparison) -> impl Iterator<Item = &CauseTotals> {
    let explained = comparison.causes.iter().fold(0, |sum: u64, totals| sum.saturating_add(totals.methods));
    comparison.causes.iter().filter(move |_| explained == comparison.summary.totals.sizes.differing)
}

/// The tables of causes, of first passes and of callees.
pub fn overview(comparison: &Comparison, highlights: &Highlights, room: Room) -> Vec<Block> {
    let tables = [&highlights.causes, &highlights.first_passes].into_iter();
    let sections =
        tables.filter_map(|groups| open(groups.grouping.names()[0], grouped(comparison, groups, usize::MAX)));
    sections.chain(callees(highlights, room)).collect()
}

/// The tables of `groups`, which say so if they leave out some of the changed methods.
pub fn grouped(comparison: &Comparison, groups: &Groups, limit: usize) -> Vec<Block> {
    let mut blocks = groups::tables(groups, comparison.places(), limit);
    let absent = comparison.summary.totals.sizes.differing.saturating_sub(groups.methods());
    let is_partial = absent > 0 && !blocks.is_empty();
    blocks.extend(is_partial.then(|| Block::aside(format!("It is not known for {}.", counted(absent, "more method")))));
    blocks
}

pub fn callees(highlights: &Highlights, room: Room) -> Option<Block> {
    let header = ["Change", "Sites", "Bytes", "Callee", "Refused because"];
    let mut blocks = Vec::new();
    for purpose in Purpose::ALL {
        let table = Table::top(&header, room.rows, highlights.callees.sorted(purpose), |(name, callee)| {
            row![
                Cell::text(if callee.sites > 0 { "Newly inlined" } else { "No longer inlined" }),
                Cell::number(count(callee.sites.unsigned_abs())),
                Cell::delta(callee.code_bytes.round() as i64),
                Cell::code(name).linked(&[("callee", name), ("code", purpose.key())]),
                Cell::text(callee.reason.clone().unwrap_or_default()),
            ]
        });
        blocks.extend(groups::headed(purpose, table));
    }
    open("Inlining by callee", blocks)
}

fn open(title: &str, blocks: Vec<Block>) -> Option<Block> {
    (!blocks.is_empty()).then(|| Block::Section(Section { title: Cell::text(title), blocks, open: true }))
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
    sentences(&method.cause_details, method.first_pass.as_deref())
}

pub fn sentences(details: &[Detail], first_pass: Option<&str>) -> Option<String> {
    let causes = details.iter().map(|detail| format!("{}: {}.", detail.cause.label(), detail.text));
    let first_pass = first_pass.map(|pass| format!("First pass that differs: {pass}."));
    Some(Vec::from_iter(causes.chain(first_pass)).join(" ")).filter(|text| !text.is_empty())
}
