//! What compiling cost: instruction counts or time, the contexts that changed most, and where the change comes from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone, overview};
use crate::accumulate::{Direction, Work};
use crate::numbers::{counted, duration, percent, rate, share};
use crate::{Comparison, Interval, Metric, Rounds, Sides};

pub fn sections(comparison: &Comparison, work: &Work, room: Room) -> Vec<Block> {
    let mut blocks = Vec::from_iter(by_collection(comparison));
    blocks.extend(details(comparison, work, room));
    blocks
}

/// All but the totals by collection, for which Markdown has a layout of its own.
pub(super) fn details(comparison: &Comparison, work: &Work, room: Room) -> Vec<Block> {
    let mut blocks = if comparison.summary.meter.counts_instructions() {
        counted_contexts(comparison, work, room)
    } else {
        time_by_tier(comparison).into_iter().chain(timed_contexts(comparison, room)).collect()
    };
    blocks.extend(attribution("Pass", &comparison.attribution.passes, room));
    blocks.extend(attribution("Function", &comparison.attribution.functions, room));
    blocks
}

fn by_collection(comparison: &Comparison) -> Option<Block> {
    let rows = overview::by_tier(comparison, |totals| {
        Some(row![Cell::count(totals.compared), Cell::comparison(totals.metrics.get(Metric::JitInstructions)?)])
    });
    let header = ["Collection", "Tier", "Compared", "Base", "Diff", "Delta", "Change"];
    Block::section("JIT instructions by collection", Table::of(&header, rows))
}

fn counted_contexts(comparison: &Comparison, work: &Work, room: Room) -> Vec<Block> {
    let section = |(title, direction): (&str, Direction)| {
        let header = ["Base", "Diff", "Delta", "Change", "Context", "Method"];
        let table = Table::ranked(&header, room.rows, work.largest(direction), |method| {
            row![Cell::comparison(method.values), Cell::context(&method.id, comparison.places())]
        });
        Block::section(title, table)
    };
    [("JIT instructions rose most in", Direction::Rose), ("JIT instructions fell most in", Direction::Fell)]
        .into_iter()
        .filter_map(section)
        .collect()
}

/// The columns Base, Diff, Delta and Change. Only a change that the interval confirms is coloured.
fn time_cells(time: Sides<u64>, interval: Option<Interval>) -> [Cell; 4] {
    let certain = interval.is_some_and(|interval| interval.low > 0.0 || interval.high < 0.0);
    let tone = if certain { Tone::of_change(time.percent()) } else { Tone::Plain };
    let delta = format!("{}{}", if time.delta() < 0 { '-' } else { '+' }, duration(time.delta().unsigned_abs()));
    [
        Cell::number(duration(time.base)),
        Cell::number(duration(time.diff)),
        Cell::number(delta).toned(tone),
        Cell::percent(time.percent()).toned(tone),
    ]
}

fn spell(interval: Interval) -> String {
    format!("{} to {}", percent(interval.low), percent(interval.high))
}

/// The row for compile time among the totals, and how far it can be trusted.
pub(super) fn time_total(comparison: &Comparison) -> Option<(Vec<Cell>, Block)> {
    let rounds = comparison.timing.overall();
    let row = row![Cell::text("Compile time"), time_cells(rounds.mean()?, rounds.interval())];
    let caveat = match rounds.interval() {
        Some(interval) => {
            let runs = counted(rounds.0.len() as u64, "run");
            format!("Compile time is the mean CPU time of {runs}; its change is {} (95% interval).", spell(interval))
        }
        None => "Compile time is the CPU time of one run, and noisy; tpdiff measures it with care.".into(),
    };
    Some((row, Block::aside(caveat)))
}

fn time_by_tier(comparison: &Comparison) -> Option<Block> {
    let timing = &comparison.timing;
    let row = |(tier, rounds): (&str, &Rounds)| {
        let interval = rounds.interval()?;
        Some(row![Cell::text(tier), time_cells(rounds.mean()?, Some(interval)), Cell::number(spell(interval))])
    };
    let overall = timing.overall();
    let tiers = [("MinOpts", &timing.min_opts), ("FullOpts", &timing.full_opts), ("Overall", &overall)];
    let header = ["Tier", "Base", "Diff", "Delta", "Change", "95% interval"];
    Block::section("Compile time by tier", Table::of(&header, tiers.into_iter().filter_map(row)))
}

fn timed_contexts(comparison: &Comparison, room: Room) -> Option<Block> {
    let changes = comparison.timing.largest_changes.iter().take(room.rows);
    let places = comparison.places();
    let rows = changes.map(|change| row![time_cells(change.nanoseconds, None), Cell::context(&change.id, places)]);
    let table = Table::of(&["Base", "Diff", "Delta", "Change", "Context", "Method"], rows);
    Block::section("Compile time changed most in (shortest run of each side)", table)
}

/// The columns are those of jit-tp-analyze. The order is by size of change, so that the cause comes first whether the
/// total rose or fell.
fn attribution(unit: &str, counts: &BTreeMap<String, Sides<u64>>, room: Room) -> Option<Block> {
    let mut moved: Vec<_> = counts.iter().filter(|(_, values)| values.delta() != 0).collect();
    moved.sort_by_key(|(_, values)| Reverse(values.delta().unsigned_abs()));
    let all_change = moved.iter().map(|(_, values)| values.delta().unsigned_abs()).fold(0, u64::saturating_add);
    let base_total = counts.values().map(|values| values.base).fold(0, u64::saturating_add);
    let header = ["Delta", "Own change", "Share of change", "Of base total", unit];
    let table = Table::top(&header, 2 * room.rows, moved, |(name, values)| {
        vec![
            Cell::delta(values.delta()),
            Cell::percent(values.percent()),
            Cell::number(share(rate(values.delta().unsigned_abs(), all_change))),
            Cell::percent(values.delta() as f64 * 100.0 / base_total.max(1) as f64),
            Cell::code(name),
        ]
    });
    let unit = unit.to_lowercase();
    let unmoved = (!counts.is_empty()).then(|| Block::text(format!("No {unit} changed.")));
    Block::section(format!("JIT instructions by {unit}"), table.or(unmoved))
}
