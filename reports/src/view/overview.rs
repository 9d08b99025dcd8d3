//! The head of a comparison's report: what was run, how many contexts differ, and the totals.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, throughput, unknown};
use crate::accumulate::{Highlights, Tallies};
use crate::numbers::{count, counted, percent, rate, share};
use crate::{Comparison, Meter, Metric, Sides, Source, Subject, Totals};

/// The two sides, the settings and the notes.
pub fn preamble(comparison: &Comparison) -> Vec<Block> {
    let setup = &comparison.setup;
    let mut rows = vec![subject("Base", &setup.sides.base), subject("Diff", &setup.sides.diff)];
    rows.extend(settings(setup.target.as_deref(), setup.selection.as_deref()));
    rows.extend(meter(comparison.summary.meter));
    Table::of(&[], rows).into_iter().chain(remarks(comparison.sources(), &comparison.notes)).collect()
}

pub(super) fn labelled(label: &str, value: Cell) -> Vec<Cell> {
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
    let warnings = |Source { name, shards, cut_off, .. }: &Source| {
        let absent = shards.as_ref().map(|shards| format!("This covers part of {name}: {}.", shards.absence()));
        let lost = cut_off.then(|| format!("{name} is cut off, and the contexts after the cut are unknown."));
        absent.into_iter().chain(lost).map(Block::warning)
    };
    sources.into_iter().flat_map(warnings).chain(notes.iter().map(Block::aside)).collect()
}

/// How many contexts were compared, left out and found to differ.
pub fn counts(comparison: &Comparison, highlights: &Highlights) -> Vec<Block> {
    let totals = &comparison.summary.totals;
    let noun = comparison.noun();
    let Sides { base, diff } = totals.left_out.map(|omissions| count(omissions.total()));
    let left_out = match totals.omitted.total() {
        0 => "none left out".into(),
        omitted => format!("{} left out (base {base}, diff {diff})", count(omitted)),
    };
    let contexts = counted(totals.contexts, noun);
    let compared = format!("{contexts}: {} compared {}, {left_out}.", count(totals.compared), tiers(comparison));
    let mut blocks = vec![Block::text(compared)];
    blocks.extend(findings(comparison, highlights));
    blocks.extend(unknown::of_comparison(comparison));
    blocks
}

/// The headline, and what else changed in the code.
pub(super) fn findings(comparison: &Comparison, highlights: &Highlights) -> Vec<Block> {
    let mut blocks = vec![headline(comparison)];
    blocks.extend(costs(&highlights.tallies));
    if has_unmatched(comparison) {
        blocks.push(Block::text(format!(
            "{} added, {} removed. That adds {} of code and removes {}.",
            counted(comparison.added.len(), comparison.noun()),
            count(comparison.removed.len()),
            counted(highlights.added.code_bytes, "byte"),
            count(highlights.removed.code_bytes),
        )));
    }
    blocks
}

fn has_unmatched(comparison: &Comparison) -> bool {
    !comparison.added.is_empty() || !comparison.removed.is_empty()
}

/// `(12 MinOpts, 34 FullOpts)`
pub(super) fn tiers(comparison: &Comparison) -> String {
    let collections = || comparison.collections.iter();
    let min_opts = collections().map(|collection| collection.min_opts.compared).fold(0, u64::saturating_add);
    let full_opts = collections().map(|collection| collection.full_opts.compared).fold(0, u64::saturating_add);
    format!("({} MinOpts, {} FullOpts)", count(min_opts), count(full_opts))
}

fn headline(comparison: &Comparison) -> Block {
    let totals = &comparison.summary.totals;
    let sizes = totals.sizes;
    let same = format!("The code is the same in the {} compared", counted(totals.compared, comparison.noun()));
    match (totals.compared, sizes.differing) {
        (0, _) => Block::warning("Nothing was compared."),
        (_, 0) if !comparison.summary.unknown.is_empty() => Block::warning(format!("{same}, and the rest is unknown.")),
        (_, 0) if has_unmatched(comparison) => Block::text(format!("{same}.")),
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

/// Tells the methods that bought speed with size from plain regressions, and from those whose cost is unknown.
fn costs(tallies: &Tallies) -> Vec<Block> {
    let cheaper = tallies.overall.larger_and_cheaper;
    let cheaper =
        (cheaper > 0).then(|| format!("The loop-weighted cost fell in {} of the larger ones.", count(cheaper)));
    let unjudged = tallies.unjudged_reason.as_ref().map(|why| {
        let methods = counted(tallies.overall.cost_unjudged, "method");
        format!("The cost of {methods} cannot be judged, and does not count as improved (the first because {why}).")
    });
    cheaper.into_iter().chain(unjudged).map(Block::text).collect()
}

/// The totals that moved, in one sentence.
pub fn moved_totals(comparison: &Comparison) -> Option<Block> {
    let moved = |metric: Metric| {
        let values = comparison.summary.totals.metrics.get(metric).filter(|values| values.delta() != 0)?;
        Some(format!("{} {}.", metric.label(), percent(values.percent())))
    };
    let metrics = Metric::ALL.into_iter().filter(|&metric| metric != Metric::JitAllocatedBytes);
    Some(Vec::from_iter(metrics.filter_map(moved)).join(" ")).filter(|text| !text.is_empty()).map(Block::text)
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
        row![Cell::code(name.as_str()), Cell::comparison(values).map(|cell| cell.toned(Tone::Plain))]
    });
    Block::section("JIT counters that moved", table)
}
