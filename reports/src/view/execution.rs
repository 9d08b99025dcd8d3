//! The report of `measure`: what a program executed on each side.

use std::cmp::Reverse;
use std::io;

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone, overview, verdict};
use crate::accumulate::Top;
use crate::diff::{Alignment, Row};
use crate::listing::{Line, Listing};
use crate::numbers::{change, count, counted, percent, rate, share};
use crate::{ChangedOutput, Comparison, Execution, Fallback, Method, Metric, Sides};

/// The work that generated code has others do.
const DELEGATED: [Metric; 3] = [Metric::RuntimeInstructions, Metric::CollectorInstructions, Metric::NativeInstructions];
/// Unchanged lines shown around a line whose text or count changed.
const CONTEXT_LINES: usize = 3;

/// The methods that a report names.
pub struct Rankings {
    by_code: Top<Reverse<u64>, Method>,
    by_source: Top<Reverse<u64>, Method>,
    allocating: Top<Reverse<u64>, Method>,
    hottest: Top<Reverse<u64>, Method>,
}

impl Rankings {
    pub fn of(comparison: &Comparison, room: Room) -> io::Result<Self> {
        let [mut by_code, mut by_source, mut allocating, mut hottest] = [(); 4].map(|()| Top::new(2 * room.rows));
        for method in comparison.methods.iter().chain(comparison.unchanged.iter()) {
            let method = method?;
            let change = |metric| values(&method, metric).delta().unsigned_abs();
            for (ranking, size) in [
                (&mut by_code, change(Metric::ExecutedInstructions)),
                (&mut by_source, change(Metric::AttributedInstructions)),
                (&mut allocating, change(Metric::AllocatedBytes)),
                (&mut hottest, values(&method, Metric::ExecutedInstructions).diff),
            ] {
                if size > 0 {
                    ranking.offer(Reverse(size), || method.clone());
                }
            }
        }
        Ok(Self { by_code, by_source, allocating, hottest })
    }
}

pub fn values(method: &Method, metric: Metric) -> Sides<u64> {
    method.metrics.get(metric).unwrap_or_default()
}

/// The terminal's and Markdown's report. A gate's verdict comes last, where a log is read first.
pub fn layout(comparison: &Comparison, execution: &Execution, rankings: &Rankings, room: Room) -> Vec<Block> {
    let mut blocks = head(comparison, execution);
    blocks.extend(changes(rankings, room));
    let examples = rankings.by_code.iter().filter_map(|method| example(method, room));
    blocks.extend(Block::section("Listings, with how often each instruction ran", examples.take(room.examples)));
    blocks.extend(tail(comparison, execution, room));
    blocks.extend(verdict::section(comparison, room));
    blocks
}

/// What was run, whether the sides behaved alike, and the totals.
pub fn head(comparison: &Comparison, execution: &Execution) -> Vec<Block> {
    let setup = &comparison.setup;
    let mut rows = vec![overview::subject("Base", &setup.sides.base), overview::subject("Diff", &setup.sides.diff)];
    rows.push(overview::labelled("Command", Cell::code(&execution.command)));
    rows.extend(overview::settings(None, setup.selection.as_deref()));
    let mut blocks = behaviour(execution);
    blocks.extend(Table::of(&[], rows));
    blocks.extend(headline(comparison, execution));
    blocks.extend(totals(comparison, execution));
    blocks
}

fn behaviour(execution: &Execution) -> Vec<Block> {
    let alarm = |text: String| Block::Text(Cell::text(text).toned(Tone::Bad));
    let mut blocks = Vec::new();
    if execution.statuses_differ() {
        blocks.push(alarm("The exit statuses differ, so the counts are not of the same work.".into()));
    }
    for ((side, status), (_, complaint)) in execution.failures().named().into_iter().zip(execution.complaints.named()) {
        let complaint = complaint.as_ref().map_or(".".into(), |line| format!(": {line}"));
        blocks.extend(status.map(|status| alarm(format!("The {side} failed with exit status {status}{complaint}"))));
    }
    if let Some(ChangedOutput { stream, lines }) = &execution.changed_output {
        blocks.push(alarm(format!("The sides' {stream} differs, so the counts may not be of the same work.")));
        let lines = [('-', &lines.base), ('+', &lines.diff)].into_iter();
        blocks.push(Block::Diff(lines.filter_map(|(mark, line)| Some(format!("{mark}{}", line.as_ref()?))).collect()));
    }
    blocks
}

fn headline(comparison: &Comparison, execution: &Execution) -> Vec<Block> {
    let total = |metric| comparison.summary.totals.metrics.get(metric).unwrap_or_default();
    let executed = total(Metric::ExecutedInstructions);
    let noise = execution.noise.of(Metric::ExecutedInstructions);
    let amount = count(executed.delta().unsigned_abs());
    let verdict = |judgement, direction| {
        let percent = percent(executed.percent());
        let text = format!("{judgement}: the diff executes {amount} {direction} instructions ({percent}).");
        Block::Text(Cell::text(text).toned(Tone::of_change(executed.percent())))
    };
    let mut blocks = vec![match executed.delta() {
        0 if noise == 0 => Block::text(format!("Both sides execute {}.", counted(executed.base, "instruction"))),
        delta if delta.unsigned_abs() <= noise => Block::warning(format!(
            "Inconclusive: the change of {} is within the {} by which the runs may vary.",
            change(executed),
            counted(noise, "instruction")
        )),
        1.. => verdict("Worse", "more"),
        _ => verdict("Better", "fewer"),
    }];

    let mut all = executed;
    DELEGATED.into_iter().for_each(|metric| all += total(metric));
    let all_noise = noise + DELEGATED.into_iter().map(|metric| execution.noise.of(metric)).sum::<u64>();
    // Loading a type or two more is no news.
    let is_notable = all.delta().unsigned_abs() > all_noise && all.percent().abs() >= 1.0;
    if is_notable && all.delta().signum() != executed.delta().signum() {
        let text = format!("But with the runtime, the collector and native code, the change is {}.", change(all));
        blocks.push(Block::warning(text));
    }
    if execution.other_threads != Sides::default() {
        let Sides { base, diff } = execution.other_threads.map(|&instructions| count(instructions));
        blocks.push(Block::warning(format!(
            "Outside the chosen methods, other threads and resumed async callees executed {base} instructions in \
             the base and {diff} in the diff. Those are not counted."
        )));
    }
    blocks
}

fn totals(comparison: &Comparison, execution: &Execution) -> Option<Block> {
    let metrics =
        [Metric::ExecutedInstructions, Metric::ExecutedCalls, Metric::AllocatedBytes].into_iter().chain(DELEGATED);
    let rows = metrics.filter_map(|metric| {
        let noise = execution.noise.of(metric);
        let values = comparison.summary.totals.metrics.get(metric)?;
        let noise_cell = if execution.runs > 1 { Cell::count(noise) } else { Cell::number("unknown") };
        Some(row![Cell::text(metric.label()), compared(values, noise), noise_cell])
    });
    let table = Table::of(&["Metric", "Base", "Diff", "Delta", "Change", "Noise"], rows)?;
    let title = Cell::text(format!("Totals, from {} of each side", counted(execution.runs.into(), "run")));
    Some(Block::Section(Section { title, blocks: vec![table], open: true }))
}

/// The columns Base, Diff, Delta and Change. A change within the noise is neither good nor bad.
pub fn compared(values: Sides<u64>, noise: u64) -> [Cell; 4] {
    let is_clear = values.delta().unsigned_abs() > noise;
    Cell::comparison(values)
        .map(|cell| if is_clear || cell.tone == Tone::Plain { cell } else { cell.toned(Tone::Muted) })
}

pub fn method_cells(method: &Method, metric: Metric) -> [Cell; 4] {
    // A method that has only handed its work to a callee, or taken it over from one, is no better or worse for that.
    let [own, inclusive] =
        [metric, Metric::InclusiveInstructions].map(|metric| values(method, metric).delta().signum());
    let is_moved = metric == Metric::ExecutedInstructions && own != inclusive;
    compared(values(method, metric), if is_moved { u64::MAX } else { method.noise(metric) })
}

/// `300,000`, or `0 → 300,000`.
pub fn calls(method: &Method) -> Cell {
    match method.metrics.get(Metric::ExecutedCalls).map(|calls| calls.map(|&calls| count(calls))) {
        None => Cell::number("inlined").toned(Tone::Muted),
        Some(Sides { base, diff }) if base == diff => Cell::number(base),
        Some(Sides { base, diff }) => Cell::number(format!("{base} → {diff}")),
    }
}

fn changes(rankings: &Rankings, room: Room) -> Vec<Block> {
    let section = |title: &str, methods: &Top<_, Method>, metric| {
        let is_own_code = metric == Metric::ExecutedInstructions;
        let mut header = vec!["Base", "Diff", "Delta", "Change"];
        header.extend(is_own_code.then_some("With callees").into_iter().chain(["Calls", "Method"]));
        let table = Table::ranked(&header, 2 * room.rows, methods, |method| {
            let [.., inclusive, _] = method_cells(method, Metric::InclusiveInstructions);
            row![
                method_cells(method, metric),
                is_own_code.then_some(inclusive),
                calls(method),
                Cell::code(&method.id.name)
            ]
        });
        Block::section(title, table)
    };
    let own = |method| values(method, Metric::ExecutedInstructions).delta();
    let attributed = |method| values(method, Metric::AttributedInstructions).delta();
    let inlining_matters = rankings.by_code.iter().chain(rankings.by_source.iter()).any(|it| own(it) != attributed(it));
    let mut blocks = Vec::new();
    blocks.extend(section("Largest changes in each method's code", &rankings.by_code, Metric::ExecutedInstructions));
    if inlining_matters {
        let title = "Largest changes with inlined code given back to its method (approximate)";
        blocks.extend(section(title, &rankings.by_source, Metric::AttributedInstructions));
    }
    blocks.extend(section("Largest changes in allocated bytes", &rankings.allocating, Metric::AllocatedBytes));
    if rankings.by_code.offered() == 0 {
        blocks.extend(section("Hottest methods", &rankings.hottest, Metric::ExecutedInstructions));
    }
    blocks
}

/// One row of two aligned listings.
pub struct CountedRow {
    /// Empty for a side that has no line here.
    pub lines: Sides<String>,
    /// Nothing beside what is no instruction.
    pub counts: Sides<Option<u64>>,
    pub changed: bool,
}

impl CountedRow {
    pub fn margins(&self) -> Sides<String> {
        self.counts.map(|runs| runs.map(count).unwrap_or_default())
    }
}

/// Nothing if the result has no listings of the method.
pub fn counted_rows(method: &Method) -> Option<Vec<CountedRow>> {
    let listings: Sides<Listing> = method.listings.as_ref()?.read();
    let mut counts = method.executed.as_ref()?.counts.map(|counts| counts.iter().copied());
    let is_instruction = |line: Option<Line>| line.and_then(Line::instruction).is_some();
    let counted = |Row { base, diff, changed }| CountedRow {
        lines: Sides::new(base, diff).map(|line| line.map(|line| line.to_string()).unwrap_or_default()),
        counts: Sides {
            base: is_instruction(base).then(|| counts.base.next()).flatten(),
            diff: is_instruction(diff).then(|| counts.diff.next()).flatten(),
        },
        changed,
    };
    Some(Alignment::new(&listings).rows.into_iter().map(counted).collect())
}

/// The lines that ran and changed, as a unified diff with the base's and the diff's count in the margin.
fn example(method: &Method, room: Room) -> Option<Block> {
    let rows = counted_rows(method)?;
    let matters = |row: &CountedRow| {
        let counts = row.counts.map(|count| count.unwrap_or(0));
        counts.base != counts.diff || row.changed && counts.base > 0
    };
    let width = rows
        .iter()
        .flat_map(|row| [row.counts.base, row.counts.diff])
        .flatten()
        .max()
        .map_or(0, |most| count(most).len());
    let print = |mark, base: &str, diff: &str, line: &str| format!("{mark}{base:>width$} {diff:>width$} {line}");
    let mut lines = Vec::new();
    let mut next = 0;
    for (index, row) in rows.iter().enumerate() {
        if !rows[index.saturating_sub(CONTEXT_LINES)..rows.len().min(index + CONTEXT_LINES + 1)].iter().any(matters) {
            continue;
        }
        lines.extend((std::mem::replace(&mut next, index + 1) < index && !lines.is_empty()).then(|| " ...".to_owned()));
        let Sides { base, diff } = row.margins();
        if row.changed {
            lines.extend((!row.lines.base.is_empty()).then(|| print('-', &base, "", &row.lines.base)));
            lines.extend((!row.lines.diff.is_empty()).then(|| print('+', "", &diff, &row.lines.diff)));
        } else {
            lines.push(print(' ', &base, &diff, &row.lines.diff));
        }
    }
    if lines.len() > room.diff_lines {
        let cut = lines.split_off(room.diff_lines).len();
        lines.push(format!(" ... and {}", counted(cut as u64, "more line")));
    }
    let executed = values(method, Metric::ExecutedInstructions);
    let title = Cell::text(format!("{} : {}", change(executed), method.id.name));
    let title = title.toned(Tone::of_change(executed.percent()));
    (!lines.is_empty()).then(|| Block::Section(Section { title, blocks: vec![Block::Diff(lines)], open: false }))
}

/// The methods that were not the JIT's own, and what to keep in mind.
pub fn tail(comparison: &Comparison, execution: &Execution, room: Room) -> Vec<Block> {
    let totals = comparison.summary.totals.metrics.get(Metric::ExecutedInstructions).unwrap_or_default();
    let mut blocks = Vec::new();
    for ((side, methods), (_, &total)) in execution.fallbacks.named().into_iter().zip(totals.named()) {
        let theirs = methods.iter().map(|method| method.executed_instructions).fold(0, u64::saturating_add);
        let title = format!(
            "The {side} left {} to the stock JIT, with {} of its instructions",
            counted(methods.len() as u64, "method"),
            share(rate(theirs, total))
        );
        let table = Table::top(&["Instructions", "Reason", "Method"], room.rows, methods, |method| {
            let Fallback { name, reason, failed, executed_instructions } = method;
            let reason =
                if *failed { Cell::text(format!("FAILED: {reason}")).toned(Tone::Bad) } else { Cell::text(reason) };
            row![Cell::count(*executed_instructions), reason, Cell::code(name)]
        });
        blocks.extend(Block::section(title, table));
    }
    let Sides { base, diff } = execution.programs.map(|programs| programs.join(", "));
    if base != diff {
        blocks.push(Block::warning(format!("The base ran {base}, and the diff ran {diff}.")));
    } else if execution.programs.base.len() > 1 {
        blocks.push(Block::aside(format!("The counts are the sums over these processes: {base}.")));
    }
    if execution.varying_lines > 0 {
        let lines = counted(execution.varying_lines, "line");
        blocks.push(Block::aside(format!(
            "The output varies from run to run in {lines}, which the sides may differ in."
        )));
    }
    blocks.extend(comparison.notes.iter().map(Block::aside));
    blocks
}
