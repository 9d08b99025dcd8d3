//! The details file: one row per context, under the column names that SuperPMI's tools look for.

use csv::{QuoteStyle, WriterBuilder};

use crate::{Comparison, ContextId, History, Metric, Metrics, Outcome, Replay, Sides, Status};

/// The metrics after the first. To SuperPMI, plain "instructions" are those that the JIT executed.
const METRICS: [(&str, Metric); 5] = [
    ("ActualCodeBytes", Metric::CodeBytes),
    ("InstructionCount", Metric::Instructions),
    ("StackAccesses", Metric::StackAccesses),
    ("WeightedCost", Metric::WeightedCost),
    ("BytesAllocated", Metric::JitAllocatedBytes),
];

const ID_COLUMNS: [&str; 4] = ["Context", "Context size", "Method full name", "Tier name"];

/// One side's part of a row.
#[derive(Clone, Copy)]
struct Side<'a> {
    result: &'static str,
    metrics: Option<&'a Metrics>,
    reason: &'a str,
}

impl<'a> Side<'a> {
    /// A method that this build does not have.
    const ABSENT: Self = Self { result: "Absent", metrics: None, reason: "" };

    fn compiled(metrics: &'a Metrics) -> Self {
        Self { result: "Success", metrics: Some(metrics), reason: "" }
    }

    fn of(outcome: &'a Outcome) -> Self {
        let result = match outcome.status() {
            Status::Compiled => "Success",
            Status::Declined => "Declined",
            Status::Missing => "Miss",
            Status::Failed => "Error",
        };
        Self { result, metrics: outcome.metrics(), reason: outcome.reason().unwrap_or_default() }
    }

    fn value(self, metric: Metric) -> String {
        number(self.metrics.and_then(|metrics| metric.of(metrics)))
    }
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut contexts: Vec<(&ContextId, Sides<Side<'_>>, bool)> = Vec::new();
    contexts.extend(comparison.compared().map(|m| (&m.id, m.metrics.map(Side::compiled), m.code_differs)));
    contexts.extend(comparison.left_out.iter().map(|m| (&m.id, m.outcomes.map(Side::of), false)));
    contexts.sort_by_key(|&(id, ..)| id);
    contexts.extend(comparison.added.iter().map(|m| (&m.id, Sides::new(Side::ABSENT, Side::of(&m.outcome)), false)));
    contexts.extend(comparison.removed.iter().map(|m| (&m.id, Sides::new(Side::of(&m.outcome), Side::ABSENT), false)));

    let metrics = || [("instructions", Metric::JitInstructions)].into_iter().chain(METRICS);
    let mut header = names(&ID_COLUMNS);
    header.extend(names(&["Base result", "Diff result", "MinOpts", "Has diff"]));
    header.extend(metrics().flat_map(|(name, _)| [format!("Base {name}"), format!("Diff {name}")]));
    header.extend(names(&["Base reason", "Diff reason", "Collection"]));
    let rows = contexts.into_iter().map(|(id, Sides { base, diff }, has_diff)| {
        let mut row = id_fields(id);
        row.extend([base.result.into(), diff.result.into(), boolean(id.min_opts), boolean(has_diff)]);
        row.extend(metrics().flat_map(|(_, metric)| [base.value(metric), diff.value(metric)]));
        row.extend([base.reason, diff.reason, &id.collection].map(text));
        row
    });
    write(header, rows)
}

pub fn replay(replay: &Replay) -> String {
    let metrics = || [("Instructions", Metric::JitInstructions)].into_iter().chain(METRICS);
    let mut header = names(&ID_COLUMNS);
    header.extend(names(&["Result", "MinOpts"]));
    header.extend(metrics().map(|(name, _)| name.into()));
    header.extend(names(&["Same as recorded", "Reason", "Collection"]));
    let rows = replay.methods.iter().map(|method| {
        let side = Side::of(&method.outcome);
        let mut row = id_fields(&method.id);
        row.extend([side.result.into(), boolean(method.id.min_opts)]);
        row.extend(metrics().map(|(_, metric)| side.value(metric)));
        row.extend([boolean(method.same_as_recorded), text(side.reason), text(&method.id.collection)]);
        row
    });
    write(header, rows)
}

/// One row per commit, under the names that the JSON uses.
pub fn history(history: &History) -> String {
    let mut header = names(&["hash", "subject", "compiled"]);
    header.extend(Metric::ALL.map(|metric| metric.key().into()));
    header.extend(names(&["compile_nanoseconds", "moved", "error"]));
    let rows = history.commits.iter().map(|point| {
        let mut row = vec![text(&point.commit.hash), text(&point.commit.subject), point.compiled.to_string()];
        row.extend(Metric::ALL.map(|metric| number(point.metrics.as_ref().and_then(|metrics| metric.of(metrics)))));
        let error = text(point.error.as_deref().unwrap_or_default());
        row.extend([number(point.compile_nanoseconds), point.moved.join(" "), error]);
        row
    });
    write(header, rows)
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn id_fields(id: &ContextId) -> Vec<String> {
    vec![id.context.to_string(), id.context_bytes.to_string(), text(&id.name), text(&id.tier)]
}

fn number(value: Option<u64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn boolean(value: bool) -> String {
    if value { "True" } else { "False" }.into()
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn text(text: &str) -> String {
    let is_formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula { format!("'{text}") } else { text.into() }
}

fn write(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    // All text is quoted, or a spreadsheet that splits at semicolons could find a formula inside a name.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("rows have one length, and a vector takes any write");
    }
    let rows = writer.into_inner().expect("a vector takes any write");
    format!("{}\n{}", header.join(","), String::from_utf8_lossy(&rows))
}
