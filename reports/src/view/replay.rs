//! The report of one JIT's run over collections.

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, left_out, overview};
use crate::numbers::{count, counted, duration, rate, share};
use crate::{Metric, Replay, ReplaySummary};

pub fn layout(replay: &Replay, room: Room) -> Vec<Block> {
    let mut settings = vec![overview::subject("JIT", &replay.jit)];
    settings.extend(overview::settings(replay.target.as_deref(), replay.selection.as_deref()));
    let mut blocks = Vec::from_iter(Table::of(&[], settings));
    blocks.extend(overview::remarks(&replay.collections, &replay.notes));
    blocks.push(headline(&replay.summary));
    blocks.extend(by_collection(replay));
    blocks.extend(totals(replay));
    let outcomes = replay.methods.iter().map(|method| (&method.id, &method.outcome)).collect();
    blocks.extend(left_out::sections("", outcomes, replay.collections.len() > 1, room));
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

fn by_collection(replay: &Replay) -> Option<Block> {
    let mut rows = Vec::new();
    for methods in replay.methods.chunk_by(|a, b| a.id.collection == b.id.collection) {
        for (tier, min_opts) in [("MinOpts", true), ("FullOpts", false)] {
            let ReplaySummary { contexts, compiled, omitted, same_as_recorded, metrics } =
                ReplaySummary::of(methods.iter().filter(|method| method.id.min_opts == min_opts));
            if contexts > 0 {
                let counts = [contexts, compiled, omitted.declined, omitted.missing, omitted.failed, same_as_recorded];
                let names = [methods[0].id.collection.as_str(), tier].map(Cell::text);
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
    rows.extend(metrics.counters.iter().map(|(name, &value)| row![Cell::code(name), Cell::count(value)]));
    Block::section("Totals", Table::of(&[], rows))
}
