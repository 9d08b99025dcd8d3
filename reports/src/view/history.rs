//! The report of a run of commits: a plot of each metric, and a table that marks the commits that moved them.

use super::blocks::row;
use super::{Block, Cell, Places, Plot, PlotPoint, Room, Section, Table, Tone, left_out, overview, unknown};
use crate::accumulate::LeftOutReasons;
use crate::numbers::{count, counted, percent, share};
use crate::{History, HistoryPoint, Metric, Sides};

/// How many characters of a commit's hash are shown.
const SHORT_HASH: usize = 9;

/// A time is plotted as this many parts of the first commit's.
const TIME_SCALE: f64 = 1e6;

/// One value for each commit.
struct Series {
    label: &'static str,
    /// The name under which a commit lists this series as moved. Time has none: its steps may be noise.
    key: Option<&'static str>,
    values: Vec<Option<u64>>,
    spell: fn(u64) -> String,
}

pub fn layout(history: &History, reasons: &LeftOutReasons, room: Room) -> Vec<Block> {
    let summary = &history.summary;
    let mut blocks = Vec::from_iter(Table::of(&[], overview::meter(summary.meter)));
    blocks.extend(overview::remarks(&history.collections, &history.notes));
    blocks.push(Block::text(format!(
        "{}. Totals cover the {} of {} that every commit compiled.",
        counted(summary.commits as u64, "commit"),
        count(summary.compared),
        counted(summary.contexts, "context"),
    )));
    let first = history.commits.iter().find_map(|point| point.metrics.as_ref());
    blocks.extend(unknown::contexts(&summary.unknown, first.map_or(0, |metrics| metrics.code_bytes), "context"));
    blocks.extend(unknown::not_compiled_count(&history.not_compiled));
    blocks.extend(unknown::repair(history.repair.as_deref()));
    let series = series(history);
    blocks.extend(series.iter().filter_map(|series| series.plot(&history.commits)));
    blocks.extend(table(history, &series));
    let places = Places::among(history.collections.len());
    blocks.extend(left_out::sections(" by the first commit", &reasons.sides.base, places, room));
    if !reasons.are_alike {
        blocks.extend(left_out::sections(" by a later commit", &reasons.sides.diff, places, room));
    }
    blocks.extend(unknown::not_compiled(&history.not_compiled, room));
    blocks
}

fn series(history: &History) -> Vec<Series> {
    let points = || history.commits.iter();
    let of_metric = |metric: Metric| Series {
        label: metric.label(),
        key: Some(metric.key()),
        values: points().map(|point| metric.of(point.metrics.as_ref()?)).collect(),
        spell: count,
    };
    let relative_time = |point: &HistoryPoint| {
        Some((point.compile_nanoseconds? as f64 * TIME_SCALE / point.baseline_nanoseconds?.max(1) as f64) as u64)
    };
    let time = Series {
        label: "Compile time, of the first commit's",
        key: None,
        values: points().map(relative_time).collect(),
        spell: |parts| share(parts as f64 * 100.0 / TIME_SCALE),
    };
    let all = [Metric::CodeBytes, Metric::Instructions, Metric::JitInstructions].map(of_metric).into_iter();
    all.chain([time]).filter(|series| series.values.iter().any(Option::is_some)).collect()
}

fn short_hash(point: &HistoryPoint) -> String {
    point.commit.hash.chars().take(SHORT_HASH).collect()
}

impl Series {
    /// The change that the commit at `index` made, in percent, if it moved this series.
    fn step(&self, index: usize, point: &HistoryPoint) -> Option<f64> {
        self.key.filter(|key| point.moved.contains(key))?;
        let before = self.values[..index].iter().rev().find_map(|&value| value)?;
        Some(Sides::new(before, self.values[index]?).percent())
    }

    fn plot(&self, commits: &[HistoryPoint]) -> Option<Block> {
        let known = || self.values.iter().flatten().copied();
        let low = known().min()?;
        let high = known().max()?;
        let point = |(index, commit): (usize, &HistoryPoint)| PlotPoint {
            height: self.values[index].map(|v| if low == high { 0.5 } else { (v - low) as f64 / (high - low) as f64 }),
            tone: self.step(index, commit).map_or(Tone::Plain, Tone::of_change),
            label: format!(
                "{} {}: {}",
                short_hash(commit),
                commit.commit.subject,
                self.values[index].map_or_else(|| "not built".into(), self.spell)
            ),
        };
        let points = commits.iter().enumerate().map(point).collect();
        let plot = Plot { points, top: (self.spell)(high), bottom: (self.spell)(low) };
        let overall = Sides::new(known().next()?, known().next_back()?).percent();
        let title = Cell::text(format!("{} ({} overall)", self.label, percent(overall)));
        Some(Block::Section(Section { title, blocks: vec![Block::Plot(plot)], open: true }))
    }
}

fn table(history: &History, series: &[Series]) -> Option<Block> {
    let mut header = vec!["", "Commit", "Compiled"];
    header.extend(series.iter().flat_map(|series| [series.label, ""]));
    header.push("Subject");
    let rows = history.commits.iter().enumerate().map(|(index, point)| {
        let values = series.iter().flat_map(|series| {
            let value = Cell::number(series.values[index].map(series.spell).unwrap_or_default());
            [value, series.step(index, point).map(Cell::percent).unwrap_or_default()]
        });
        let subject = match &point.error {
            Some(error) => Cell::text(format!("{} (not built: {error})", point.commit.subject)).toned(Tone::Warning),
            None => Cell::text(&point.commit.subject),
        };
        let mark = Cell::text(if point.moved.is_empty() { "" } else { "*" });
        row![mark, Cell::code(short_hash(point)), Cell::count(point.compiled), values, subject]
    });
    let blocks = vec![Table::of(&header, rows)?, Block::aside("* marks a commit that moved a metric.")];
    Some(Block::Section(Section { title: Cell::text("Commits, oldest first"), blocks, open: true }))
}
