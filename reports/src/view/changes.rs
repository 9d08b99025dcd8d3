//! The methods whose code changed: the largest changes, example diffs, and methods that only one build has.

use std::cmp::Reverse;

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone, listings};
use crate::diff::{Group, group};
use crate::numbers::{change, count, counted, percent};
use crate::{Comparison, Method, Metric, Unmatched};

/// As in SuperPMI, a change of fewer bytes than this makes the better example: it shows one thing.
const READABLE_CHANGE: u64 = 50;

fn size_delta(method: &Method) -> i64 {
    method.metrics.code_bytes().delta()
}

fn cost_percent(method: &Method) -> f64 {
    method.metrics.map(|metrics| metrics.weighted_cost).percent()
}

/// A size change in millionths of a percent, which can be sorted by.
fn relative_change(method: &Method) -> u64 {
    (method.metrics.code_bytes().percent().abs() * 1e6) as u64
}

/// The improvements and regressions that are largest in bytes and in percent.
pub fn largest(comparison: &Comparison, room: Room) -> Vec<Block> {
    let several = comparison.collections.len() > 1;
    let table = |methods: &[&Method]| {
        let header = ["Base", "Diff", "Delta", "Change", "Cost", "Context", "Method"];
        Table::top(&header, room.rows, methods.iter().take(room.rows), |method| {
            let size = Cell::comparison(method.metrics.code_bytes());
            row![size, Cell::percent(cost_percent(method)), Cell::context(&method.id, several)]
        })
    };
    let mut blocks = Vec::new();
    for (kind, sign) in [("improvements", -1), ("regressions", 1)] {
        let mut methods: Vec<_> = comparison.differing().filter(|method| size_delta(method).signum() == sign).collect();
        methods.sort_by_key(|method| Reverse(size_delta(method).unsigned_abs()));
        blocks.extend(Block::section(format!("Largest {kind} in bytes"), table(&methods)));
        // A list that is shown whole need not be shown again in another order.
        if methods.len() > room.rows {
            methods.sort_by_key(|method| Reverse(relative_change(method)));
            blocks.extend(Block::section(format!("Largest {kind} in percent"), table(&methods)));
        }
    }
    let mut same_size: Vec<_> = comparison.differing().filter(|method| size_delta(method) == 0).collect();
    same_size.sort_by(|a, b| cost_percent(b).abs().total_cmp(&cost_percent(a).abs()));
    blocks.extend(Block::section("Different code of the same size", table(&same_size)));
    blocks
}

/// The clearest improvements and regressions, each kind of diff once.
pub fn examples(comparison: &Comparison, room: Room) -> Option<Block> {
    if room.examples == 0 {
        return None;
    }
    let mut groups = group(comparison.differing());
    groups.sort_by_key(|group| {
        let method = group.example();
        let sprawling = size_delta(method).unsigned_abs() >= READABLE_CHANGE;
        (sprawling, Reverse(relative_change(method)), method.metrics.base.code_bytes)
    });
    let of_sign = |sign| groups.iter().filter(move |group| size_delta(group.example()).signum() == sign);
    let chosen = [-1, 1, 0].into_iter().flat_map(|sign| of_sign(sign).take(room.examples));
    let several = comparison.collections.len() > 1;
    Block::section("Example diffs", chosen.take(2 * room.examples).filter_map(|group| example(group, several, room)))
}

fn example(group: &Group<'_>, several: bool, room: Room) -> Option<Block> {
    let method = group.example();
    let id = &method.id;
    let folder = if several { format!("{}/", id.collection) } else { String::new() };
    let title =
        format!("{} : {folder}{}.dasm - {} ({})", change(method.metrics.code_bytes()), id.context, id.name, id.tier);
    let blocks = vec![Block::aside(describe(group)), listings::diff(method.listings.as_ref()?, room)];
    let title = Cell::text(title).toned(Tone::of_change(size_delta(method) as f64));
    Some(Block::Section(Section { title, blocks, open: false }))
}

fn describe(group: &Group<'_>) -> String {
    let method = group.example();
    let moved = |metric: Metric| {
        let values = method.metrics.get(metric)?;
        Some(format!("{} {} to {}", metric.label(), count(values.base), count(values.diff)))
    };
    let parts: Vec<_> = [Metric::Instructions, Metric::StackAccesses].into_iter().filter_map(moved).collect();
    let text = format!("{}. Loop-weighted cost {}.", parts.join(". "), percent(cost_percent(method)));
    match group.methods.len() {
        1 => text,
        all => format!("{text} The same diff occurs in {}.", counted(all as u64, "method")),
    }
}

/// The methods that only one of two builds has, largest first.
pub fn unmatched(comparison: &Comparison, room: Room) -> Vec<Block> {
    let section = |title: &str, methods: &[Unmatched]| {
        let size = |method: &Unmatched| method.outcome.metrics().map(|metrics| metrics.code_bytes);
        let mut methods: Vec<_> = methods.iter().collect();
        methods.sort_by_key(|method| Reverse(size(method)));
        let table = Table::top(&["Bytes", "Method"], 4 * room.rows, methods, |method| {
            let size = size(method).map_or_else(|| Cell::number(method.outcome.status().to_string()), Cell::count);
            row![size, Cell::code(&method.id.name)]
        });
        Block::section(title, table)
    };
    let sections = [section("Added methods", &comparison.added), section("Removed methods", &comparison.removed)];
    sections.into_iter().flatten().collect()
}
