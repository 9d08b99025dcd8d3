//! The head of a comparison's report: what was run, how many contexts differ, and the totals.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, throughput};
use crate::numbers::{count, counted, rate, share};
use crate::{Comparison, Meter, Metric, Sides, Source, Subject, Totals};

/// The two sides, the settings and the notes.
pub fn preamble(comparison: &Comparison) -> Vec<Block> {
    let setup = &comparison.setup;
    let mut rows = vec![subject("Base", &setup.sides.base), subject("Diff", &setup.sides.diff)];
    rows.extend(settings(setup.target.as_deref(), setup.selection.as_deref()));
    rows.extend(meter(comparison.summary.meter));
    let sources = comparison.collections.iter().map(|collection| &collection.source);
    Table::of(&[], rows).into_iter().chain(remarks(sources, &comparison.notes)).collect()
}

fn labelled(label: &str, value: Cell) -> Vec<Cell> {
    vec![Cell::text(label).toned(Tone::Muted), value]
}

pub(super) fn subject(label: &str, subject: &Subject) -> Vec<Cell> {
    let build = if subject.build.is_empty() { String::new() } else { format!("  ({})", subject.build) };
    labelled(label, Cell::code(format!("{subject}{build}")))
}

pub(super) fn settings<'a>(target: Option<&'a str>, selection: Option<&'a str>) -> impl Iterator<Item = Vec<Cell>> {
    let settings = [("Target", target), ("Only", selection)].into_iter();
    settings.filter_map(|(label, value)| Some(labelled(label, Cell::code(value?))))
}

pub(super) fn meter(meter: Meter) -> Option<Vec<Cell>> {
    let meaning = match meter {
        Meter::None => return None,
        Meter::Time => "CPU time, which varies from run to run",
        Meter::Counters => "instructions, from hardware counters",
        Meter::Valgrind => "instructions, counted exactly",
    };
    Some(labelled("Meter", Cell::text(format!("{meter} ({meaning})"))))
}

/// The notes, after a warning for each collection that the result covers only in part.
pub(super) fn remarks<'a>(sources: impl IntoIterator<Item = &'a Source>, notes: &[String]) -> Vec<Block> {
    let partial = |source: &Source| {
        let text = format!("This covers part of {}: {}.", source.name, source.shards.as_ref()?.absence());
        Some(Block::Text(Cell::text(text).toned(Tone::Warning)))
    };
    sources.into_iter().filter_map(partial).chain(notes.iter().map(Block::aside)).collect()
}

/// How many contexts were compared, left out and found to differ.
pub fn counts(comparison: &Comparison) -> Vec<Block> {
    let totals = &comparison.summary.totals;
    let noun = comparison.noun();
    let Sides { base, diff } = totals.left_out.map(|omissions| count(omissions.total()));
    let left_out = match totals.omitted.total() {
        0 => "none left out".into(),
        omitted => format!("{} left out (base {base}, diff {diff})", count(omitted)),
    };
    let contexts = counted(totals.contexts, noun);
    let compared = format!("{contexts}: {} compared {}, {left_out}.", count(totals.compared), tiers(comparison));
    let mut blocks = vec![Block::text(compared), differing(totals)];
    blocks.extend(trade_offs(comparison));
    if !comparison.added.is_empty() || !comparison.removed.is_empty() {
        let [added, removed] = [&comparison.added, &comparison.removed].map(|methods| methods.len() as u64);
        blocks.push(Block::text(format!("{} added, {} removed.", counted(added, noun), count(removed))));
    }
    blocks
}

/// `(12 MinOpts, 34 FullOpts)`
pub(super) fn tiers(comparison: &Comparison) -> String {
    let collections = || comparison.collections.iter();
    let min_opts = collections().map(|collection| collection.min_opts.compared).fold(0, u64::saturating_add);
    let full_opts = collections().map(|collection| collection.full_opts.compared).fold(0, u64::saturating_add);
    format!("({} MinOpts, {} FullOpts)", count(min_opts), count(full_opts))
}

pub(super) fn differing(totals: &Totals) -> Block {
    let sizes = totals.sizes;
    match (totals.compared, sizes.differing) {
        (0, _) => Block::Text(Cell::text("Nothing was compared.").toned(Tone::Warning)),
        (_, 0) => Block::text("No diffs found."),
        _ => Block::text(format!(
            "Code differs in {} ({}): {} smaller, {} larger, {} the same size.",
            count(sizes.differing),
            share(rate(sizes.differing, totals.compared)),
            count(sizes.smaller),
            count(sizes.larger),
            count(sizes.same_size())
        )),
    }
}

/// Tells the methods that bought speed with size from plain regressions.
fn trade_offs(comparison: &Comparison) -> Option<Block> {
    let larger = comparison.differing().filter(|method| method.metrics.code_bytes().delta() > 0);
    let cheaper = larger.filter(|method| method.metrics.diff.weighted_cost < method.metrics.base.weighted_cost).count();
    let text = format!("The loop-weighted cost fell in {} of the larger ones.", count(cheaper as u64));
    (cheaper > 0).then(|| Block::text(text))
}

/// Every metric, summed over the compared contexts.
pub fn totals(comparison: &Comparison) -> Option<Block> {
    let totals = Some(&comparison.summary.totals).filter(|totals| totals.compared > 0)?;
    let row = |metric: Metric| Some(row![Cell::text(metric.label()), Cell::comparison(totals.metrics.get(metric)?)]);
    let mut rows: Vec<_> = Metric::ALL.into_iter().filter_map(row).collect();
    let time = throughput::time_total(comparison);
    rows.extend(time.as_ref().map(|(row, _)| row.clone()));
    let table = Table::of(&["Metric", "Base", "Diff", "Delta", "Change"], rows);
    Block::section("Totals", table.into_iter().chain(time.map(|(_, caveat)| caveat)))
}

/// Each collection's tiers that have compared contexts, and their sum if there are several.
pub(super) fn by_tier(comparison: &Comparison, cells: impl Fn(&Totals) -> Option<Vec<Cell>>) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    for collection in &comparison.collections {
        for (tier, totals) in [("MinOpts", &collection.min_opts), ("FullOpts", &collection.full_opts)] {
            let cells = cells(totals).filter(|_| totals.compared > 0);
            rows.extend(cells.map(|cells| row![Cell::text(&collection.source.name), Cell::text(tier), cells]));
        }
    }
    if rows.len() > 1 {
        rows.extend(cells(&comparison.summary.totals).map(|cells| row![Cell::text("Total"), Cell::default(), cells]));
    }
    rows
}

pub fn by_collection(comparison: &Comparison) -> Option<Block> {
    let rows = by_tier(comparison, |totals| {
        let tally = [totals.sizes.smaller, totals.sizes.larger, totals.sizes.same_size()].map(Cell::count);
        Some(row![Cell::count(totals.compared), Cell::comparison(totals.metrics.code_bytes()), tally])
    });
    let header =
        ["Collection", "Tier", "Compared", "Base", "Diff", "Delta", "Change", "Smaller", "Larger", "Same size"];
    Block::section("Code bytes by collection", Table::of(&header, rows))
}

/// The JIT's own counters that moved. Two unlike JITs share none, and then there is nothing to compare.
pub fn counters(comparison: &Comparison, room: Room) -> Option<Block> {
    let counters = comparison.summary.totals.metrics.map(|metrics| &metrics.counters);
    if counters.base.is_empty() || counters.diff.is_empty() {
        return None;
    }
    let names: BTreeSet<_> = counters.base.keys().chain(counters.diff.keys()).collect();
    let values = names.into_iter().map(|name| (name, counters.map(|side| side.get(name).copied().unwrap_or(0))));
    let mut moved: Vec<_> = values.filter(|(_, values)| values.delta() != 0).collect();
    moved.sort_by_key(|(_, values)| Reverse(values.delta().unsigned_abs()));
    let table = Table::top(&["Counter", "Base", "Diff", "Delta", "Change"], 2 * room.rows, moved, |(name, values)| {
        // More of a counter is neither good nor bad.
        row![Cell::code(name), Cell::comparison(values).map(|cell| cell.toned(Tone::Plain))]
    });
    Block::section("JIT counters that moved", table)
}
