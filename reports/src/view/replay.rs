//! The report of one JIT's run over collections.

use super::blocks::row;
use super::{Block, Cell, Places, Room, Table, Tone, left_out, overview, unknown};
use crate::accumulate::{Reasons, ReplayTotals};
use crate::numbers::{count, counted, duration, rate, share};
use crate::{Metric, Replay, ReplaySummary};

pub fn layout(replay: &Replay, by_tier: &ReplayTotals, reasons: &Reasons, room: Room) -> Vec<Block> {
    let mut settings = vec![overview::subject("JIT", &replay.jit)];
    settings.extend(overview::settings(replay.target.as_deref(), replay.selection.as_deref()));
    let mut blocks = Vec::from_iter(Table::of(&[], settings));
    blocks.extend(overview::remarks(&replay.collections, &replay.notes));
    blocks.push(headline(&replay.summary));
    blocks.extend(unknown::not_compiled_count(&replay.not_compiled));
    blocks.extend(by_collection(by_tier));
    blocks.extend(totals(replay));
    blocks.extend(left_out::sections("", reasons, Places::among(replay.collections.len()), room));
    blocks.extend(unknown::not_compiled(&replay.not_compiled, room));
    blocks
}

fn headline(summary: &ReplaySummary) -> Block {
    let text = format!(
        "{}: {} compiled ({}), {} declined, {} missing, {} failed; {} the same as recorded.",
        counted(summary.contexts, "context"),
        count(summary.compiled),
        share(rate(summary.compiled, summary.contexts)),
        count(summary.omitted.declined),
        count(summary.omitted.missing),
        count(summary.omitted.failed),
        count(summary.same_as_recorded),
    );
    Block::Text(Cell::text(text).toned(if summary.omitted.failed > 0 { Tone::Bad } else { Tone::Plain }))
}

fn by_collection(by_tier: &ReplayTotals) -> Option<Block> {
    let mut rows = Vec::new();
    for (collection, tiers) in &by_tier.0 {
        for (tier, summary) in [("MinOpts", &tiers.min_opts), ("FullOpts", &tiers.full_opts)] {
            let &ReplaySummary { contexts, compiled, omitted, same_as_recorded, ref metrics } = summary;
            if contexts > 0 {
                let counts = [contexts, compiled, omitted.declined, omitted.missing, omitted.failed, same_as_recorded];
                let names = [collection.as_str(), tier].map(Cell::text);
                rows.push(row![names, counts.map(Cell::count), Cell::count(metrics.code_bytes)]);
            }
        }
    }
    let header =
        ["Collection", "Tier", "Contexts", "Compiled", "Declined", "Missing", "Failed", "As recorded", "Code bytes"];
    Block::section("By collection", Table::of(&header, rows))
}

fn totals(replay: &Replay) -> Option<Block> {
    let metrics = &Some(&replay.summary).filter(|summary| summary.compiled > 0)?.metrics;
    let row = |metric: Metric| Some(row![Cell::text(metric.label()), Cell::count(metric.of(metrics)?)]);
    let mut rows: Vec<_> = Metric::ALL.into_iter().filter_map(row).collect();
    if replay.compile_nanoseconds > 0 {
        rows.push(row![Cell::text("Compile time (CPU)"), Cell::number(duration(replay.compile_nanoseconds))]);
    }
    rows.extend(metrics.counters.iter().map(|(name, &value)| row![Cell::code(name.as_str()), Cell::count(value)]));
    Block::section("Totals", Table::of(&[], rows))
}
