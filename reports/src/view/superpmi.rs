//! A comparison in the layout of SuperPMI's `diff_summary.md` and `tpdiff_summary.md`, which reviewers know.

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, changes, left_out, overview, throughput, verdict};
use crate::numbers::{count, counted, percent, rate, share, signed};
use crate::{CollectionTotals, Comparison, Method, Metric, Sides, Tally, Totals};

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

    fn holds(self, method: &Method) -> bool {
        match self {
            Self::Overall => true,
            Self::MinOpts => method.id.min_opts,
            Self::FullOpts => !method.id.min_opts,
        }
    }
}

pub fn layout(comparison: &Comparison, room: Room) -> Vec<Block> {
    let mut blocks = Vec::from_iter(verdict::section(comparison, room));
    blocks.extend(opening(comparison));
    let mut details = Vec::from_iter(overview::totals(comparison));
    if !comparison.is_about_throughput() {
        blocks.push(overview::differing(&comparison.summary.totals));
        blocks.extend(size_sections(comparison));
        blocks.extend(changes::examples(comparison, room));
        blocks.extend(changes::unmatched(comparison, room));
        details.extend(size_details(comparison));
        details.extend(cost_details(comparison));
        details.extend(changes::largest(comparison, room));
        details.extend(overview::counters(comparison, room));
    }
    if comparison.summary.meter.counts_instructions() {
        blocks.extend(throughput_sections(comparison));
        details.extend(throughput_details(comparison));
    }
    blocks.extend(throughput::details(comparison, room));
    details.extend(context_information(comparison));
    details.extend(left_out::of_comparison(comparison, room));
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
    blocks.extend(overview::preamble(comparison));
    blocks
}

fn name(collection: &CollectionTotals) -> Cell {
    Cell::text(&collection.source.name)
}

/// The methods of one tier of a collection whose code differs.
fn differing<'a>(comparison: &'a Comparison, collection: &CollectionTotals, tier: Tier) -> Vec<&'a Method> {
    comparison
        .differing()
        .filter(|method| method.id.collection == collection.source.name && tier.holds(method))
        .collect()
}

fn cost(method: &Method) -> Sides<u64> {
    method.metrics.map(|metrics| metrics.weighted_cost)
}

/// The geometric mean of the change in cost over `population` methods, of which `methods` changed.
fn mean_cost_change<'a>(methods: impl IntoIterator<Item = &'a &'a Method>, population: u64) -> Cell {
    let log_ratio = |cost: Sides<u64>| (cost.diff.max(1) as f64 / cost.base.max(1) as f64).ln();
    let sum = methods.into_iter().fold(0.0, |sum, method| sum + log_ratio(cost(method)));
    Cell::percent((sum / population.max(1) as f64).exp_m1() * 100.0)
}

fn size_sections(comparison: &Comparison) -> impl Iterator<Item = Block> {
    TIERS.into_iter().filter_map(|tier| {
        let mut sum = Sides::default();
        let mut rows = Vec::new();
        for collection in comparison.collections.iter().filter(|collection| tier.totals(collection).sizes.differing > 0)
        {
            let bytes = tier.totals(collection).metrics.code_bytes();
            let methods = differing(comparison, collection, tier);
            let cost = mean_cost_change(&methods, methods.len() as u64);
            sum += bytes;
            rows.push(row![name(collection), Cell::count(bytes.base), Cell::delta(bytes.delta()), cost]);
        }
        let header = ["Collection", "Base size (bytes)", "Diff size (bytes)", "Weighted cost in Diffs"];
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

fn tally_cells(tally: Tally) -> [Cell; 4] {
    [tally.differing, tally.smaller, tally.larger, tally.same_size()].map(Cell::count)
}

fn size_details(comparison: &Comparison) -> Option<Block> {
    comparison.differing().next()?;
    let rows = with_total(comparison, |collection| {
        let (mut tally, mut saved, mut spent) = (Tally::default(), 0_i64, 0_i64);
        for method in comparison.differing().filter(|m| collection.is_none_or(|c| c.source.name == m.id.collection)) {
            let bytes = method.metrics.code_bytes();
            tally.count(bytes);
            saved = saved.saturating_add(bytes.delta().min(0));
            spent = spent.saturating_add(bytes.delta().max(0));
        }
        row![tally_cells(tally), Cell::delta(saved), Cell::delta(spent)]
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

fn cost_details(comparison: &Comparison) -> Option<Block> {
    comparison.differing().next()?;
    let rows = comparison.collections.iter().map(|collection| {
        let methods = differing(comparison, collection, Tier::Overall);
        let mut tally = Tally::default();
        methods.iter().for_each(|method| tally.count(cost(method)));
        let better = mean_cost_change(methods.iter().filter(|method| cost(method).delta() < 0), tally.smaller);
        let worse = mean_cost_change(methods.iter().filter(|method| cost(method).delta() > 0), tally.larger);
        let overall =
            mean_cost_change(&differing(comparison, collection, Tier::FullOpts), collection.full_opts.compared);
        row![name(collection), tally_cells(tally), better, worse, overall]
    });
    let header = [
        "Collection",
        "Contexts with diffs",
        "Improvements",
        "Regressions",
        "Same cost",
        "Improvements (cost)",
        "Regressions (cost)",
        "Cost overall in FullOpts",
    ];
    Block::section("Loop-weighted cost improvements/regressions per collection", Table::of(&header, rows))
}

fn context_information(comparison: &Comparison) -> Option<Block> {
    let rows = with_total(comparison, |collection| {
        let (mut min_opts, mut all) = (Totals::default(), Totals::default());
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
        let (low, high) = (changes().reduce(f64::min)?, changes().reduce(f64::max)?);
        let range = if low == high { percent(low) } else { format!("{} to {}", percent(low), percent(high)) };
        let rows = counts.into_iter().map(|(name, values)| row![name, Cell::percent(values.percent())]);
        Block::section(format!("{tier:?} ({range})"), Table::of(&["Collection", "PDIFF"], rows))
    };
    let sections: Vec<_> = TIERS.into_iter().filter_map(section).collect();
    let opening = if sections.is_empty() { "No significant throughput differences found" } else { "Throughput:" };
    std::iter::once(Block::text(opening)).chain(sections).collect()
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
