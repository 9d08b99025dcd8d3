//! A comparison in the layout of SuperPMI's `diff_summary.md` and `tpdiff_summary.md`, which reviewers know.

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, causes, changes, left_out, overview, throughput, unknown, verdict};
use crate::accumulate::{Highlights, Moves, Tallies};
use crate::numbers::{count, counted, percent, rate, share, signed};
use crate::{CollectionTotals, Comparison, Metric, Sides, Totals};

/// The three ways in which SuperPMI slices a collection.
#[derive(Clone, Copy, Debug)]
enum Tier {
    Overall,
    MinOpts,
    FullOpts,
}

const TIERS: [Tier; 3] = [Tier::Overall, Tier::MinOpts, Tier::FullOpts];

impl Tier {
    fn totals(self, collection: &CollectionTotals) -> Totals {
        match self {
            Self::Overall => collection.overall(),
            Self::MinOpts => collection.min_opts.clone(),
            Self::FullOpts => collection.full_opts.clone(),
        }
    }
}

pub fn layout(comparison: &Comparison, highlights: &Highlights, room: Room) -> Vec<Block> {
    let mut blocks = Vec::from_iter(verdict::section(comparison, room));
    blocks.splice(..0, super::findings::of_comparison(comparison, room));
    blocks.extend(verdict::diffs(&highlights.failed, room));
    blocks.extend(super::verification::section(comparison, room));
    blocks.extend(opening(comparison));
    let mut details = Vec::from_iter(overview::totals(comparison));
    if !comparison.is_about_throughput() {
        blocks.extend(overview::findings(comparison, highlights));
        blocks.extend(super::profile::section(comparison, room));
        blocks.extend(causes::overview(comparison, highlights, room));
        blocks.extend(size_sections(comparison));
        blocks.extend(causes::examples(comparison, highlights, room));
        blocks.extend(changes::examples(&highlights.examples, comparison.places(), room));
        blocks.extend(changes::unmatched(highlights, room));
        if comparison.summary.totals.sizes.differing > 0 {
            details.extend(size_details(comparison, &highlights.tallies));
            details.extend(cost_details(comparison, &highlights.tallies));
        }
        details.extend(changes::largest(&highlights.largest, comparison.places(), room));
        details.extend(overview::counters(comparison, room));
    }
    if comparison.summary.meter.counts_instructions() {
        blocks.extend(throughput_sections(comparison));
        details.extend(throughput_details(comparison));
    }
    blocks.extend(throughput::details(comparison, &highlights.work, room));
    details.extend(context_information(comparison));
    details.extend(left_out::of_comparison(comparison, &highlights.left_out, room));
    blocks.extend(Block::section("Details", details));
    blocks
}

fn opening(comparison: &Comparison) -> Vec<Block> {
    let totals = &comparison.summary.totals;
    let compared = counted(totals.compared, comparison.noun());
    let mut blocks = vec![Block::text(format!("Diffs are based on {compared} {}.", overview::tiers(comparison)))];
    let part = |&contexts: &u64| format!("{} ({})", count(contexts), share(rate(contexts, totals.contexts)));
    for (label, tone, contexts) in [
        ("MISSED", Tone::Warning, totals.left_out.map(|side| side.missing)),
        ("DECLINED", Tone::Plain, totals.left_out.map(|side| side.declined)),
        ("FAILED", Tone::Bad, totals.left_out.map(|side| side.failed)),
    ] {
        if contexts != Sides::default() {
            let Sides { base, diff } = contexts.map(part);
            blocks.push(Block::Text(Cell::text(format!("{label} contexts: base: {base}, diff: {diff}")).toned(tone)));
        }
    }
    blocks.extend(unknown::of_comparison(comparison));
    blocks.extend(overview::preamble(comparison));
    blocks
}

fn name(collection: &CollectionTotals) -> Cell {
    Cell::text(&collection.source.name)
}

/// The change in the summed cost, as in every other format.
fn cost_change(totals: &Totals) -> Cell {
    Cell::percent(totals.metrics.map(|metrics| metrics.weighted_cost).percent())
}

fn size_sections(comparison: &Comparison) -> impl Iterator<Item = Block> {
    TIERS.into_iter().filter_map(|tier| {
        let mut sum = Sides::default();
        let mut rows = Vec::new();
        for collection in comparison.collections.iter().filter(|collection| tier.totals(collection).sizes.differing > 0)
        {
            let totals = tier.totals(collection);
            let bytes = totals.metrics.code_bytes();
            sum += bytes;
            rows.push(row![
                name(collection),
                Cell::count(bytes.base),
                Cell::delta(bytes.delta()),
                cost_change(&totals)
            ]);
        }
        let header = ["Collection", "Base size (bytes)", "Diff size (bytes)", Metric::WeightedCost.label()];
        Block::section(format!("{tier:?} ({} bytes)", signed(sum.delta())), Table::of(&header, rows))
    })
}

/// A row for each collection, then an unnamed total if there are several.
fn with_total(comparison: &Comparison, cells: impl Fn(Option<&CollectionTotals>) -> Vec<Cell>) -> Vec<Vec<Cell>> {
    let mut rows: Vec<_> = comparison.collections.iter().map(|c| row![name(c), cells(Some(c))]).collect();
    if rows.len() > 1 {
        rows.push(row![Cell::default(), cells(None)]);
    }
    rows
}

fn moves_cells(Moves { tally, saved, spent }: Moves) -> Vec<Cell> {
    let counts = [tally.smaller, tally.larger, tally.same_size()].map(Cell::count);
    row![counts, Cell::delta(saved), Cell::delta(spent)]
}

fn size_details(comparison: &Comparison, tallies: &Tallies) -> Option<Block> {
    let rows = with_total(comparison, |collection| {
        let size = tallies.of(collection.map(|totals| totals.source.name.as_str())).size;
        row![Cell::count(size.tally.differing), moves_cells(size)]
    });
    let header = [
        "Collection",
        "Contexts with diffs",
        "Improvements",
        "Regressions",
        "Same size",
        "Improvements (bytes)",
        "Regressions (bytes)",
    ];
    Block::section("Size improvements/regressions per collection", Table::of(&header, rows))
}

fn cost_details(comparison: &Comparison, tallies: &Tallies) -> Option<Block> {
    let rows = with_total(comparison, |collection| {
        let changes = tallies.of(collection.map(|totals| totals.source.name.as_str()));
        let overall = cost_change(&collection.map_or_else(|| comparison.summary.totals.clone(), |c| c.overall()));
        let differing = Cell::count(changes.size.tally.differing);
        row![differing, moves_cells(changes.cost), Cell::count(changes.cost_unjudged), overall]
    });
    let header = [
        "Collection",
        "Contexts with diffs",
        "Improvements",
        "Regressions",
        "Same cost",
        "Improvements (cost)",
        "Regressions (cost)",
        "Cannot be judged",
        "Cost overall",
    ];
    Block::section("Loop-weighted cost improvements/regressions per collection", Table::of(&header, rows))
}

fn context_information(comparison: &Comparison) -> Option<Block> {
    let rows = with_total(comparison, |collection| {
        let mut min_opts = Totals::default();
        let mut all = Totals::default();
        for totals in collection.map_or(&comparison.collections[..], std::slice::from_ref) {
            min_opts += &totals.min_opts;
            all += &totals.overall();
        }
        let compared = [all.compared, min_opts.compared, all.compared.saturating_sub(min_opts.compared)];
        row![compared.map(Cell::count), [all.left_out.base.missing, all.left_out.diff.missing].map(Cell::count)]
    });
    let header = ["Collection", "Diffed contexts", "MinOpts", "FullOpts", "Missed, base", "Missed, diff"];
    Block::section("Context information", Table::of(&header, rows))
}

/// Each collection's count of JIT instructions in one tier.
fn instruction_counts(comparison: &Comparison, tier: Tier) -> Vec<(Cell, Sides<u64>)> {
    let counts = |collection| Some((name(collection), tier.totals(collection).metrics.get(Metric::JitInstructions)?));
    comparison.collections.iter().filter_map(counts).collect()
}

/// A change is significant if it does not round to 0.00%.
const SIGNIFICANT_PERCENT: f64 = 0.005;

fn throughput_sections(comparison: &Comparison) -> Vec<Block> {
    let section = |tier| {
        let mut counts = instruction_counts(comparison, tier);
        counts.retain(|(_, values)| values.percent().abs() >= SIGNIFICANT_PERCENT);
        let changes = || counts.iter().map(|(_, values)| values.percent());
        let low = changes().reduce(f64::min)?;
        let high = changes().reduce(f64::max)?;
        let range = if low == high { percent(low) } else { format!("{} to {}", percent(low), percent(high)) };
        let rows = counts.into_iter().map(|(name, values)| row![name, Cell::percent(values.percent())]);
        Block::section(format!("{tier:?} ({range})"), Table::of(&["Collection", "PDIFF"], rows))
    };
    let sections: Vec<_> = TIERS.into_iter().filter_map(section).collect();
    let summary = &comparison.summary;
    let opening = match sections.is_empty() {
        false => Block::text("Throughput:"),
        true if summary.totals.compared == 0 => Block::warning("No throughput was compared."),
        true if summary.unknown.is_empty() => Block::text("No significant throughput differences found"),
        true => Block::warning("Throughput is about the same in the contexts compared, and the rest is unknown."),
    };
    std::iter::once(opening).chain(sections).collect()
}

fn throughput_details(comparison: &Comparison) -> impl Iterator<Item = Block> {
    TIERS.into_iter().filter_map(|tier| {
        let rows = instruction_counts(comparison, tier).into_iter().map(|(name, values)| {
            row![name, Cell::count(values.base), Cell::count(values.diff), Cell::percent(values.percent())]
        });
        let header = ["Collection", "Base # instructions", "Diff # instructions", "PDIFF"];
        Block::section(format!("JIT instructions, {tier:?}"), Table::of(&header, rows))
    })
}
