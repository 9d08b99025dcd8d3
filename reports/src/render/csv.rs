//! The details file: one row per context, under the column names that SuperPMI's tools look for.

use std::io::{self, Write};

use csv::{ErrorKind, QuoteStyle, WriterBuilder};

use crate::causes::Cause;
use crate::{
    Comparison, ContextId, Finding, History, Metric, Metrics, NotCompiled, Outcome, Paired, Replay, Replayed, Sides,
    Site, Status, Unmatched,
};

/// The metrics after the first. To SuperPMI, plain "instructions" are those that the JIT executed.
const METRICS: [(&str, Metric); 5] = [
    ("ActualCodeBytes", Metric::CodeBytes),
    ("InstructionCount", Metric::Instructions),
    ("StackAccesses", Metric::StackAccesses),
    ("WeightedCost", Metric::WeightedCost),
    ("BytesAllocated", Metric::JitAllocatedBytes),
];

/// These come last, so that the earlier columns keep their places.
const SITES: [(&str, Metric); 4] = [
    ("Allocations", Metric::Allocations),
    ("RangeChecks", Metric::RangeChecks),
    ("Calls", Metric::Calls),
    ("IndirectCalls", Metric::IndirectCalls),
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

/// A row of a comparison.
struct Row<'a> {
    id: &'a ContextId,
    sides: Sides<Side<'a>>,
    has_diff: bool,
    cost_unjudged: &'a str,
    cause: &'a str,
}

impl<'a> Row<'a> {
    fn metrics() -> impl Iterator<Item = (&'static str, Metric)> {
        [("instructions", Metric::JitInstructions)].into_iter().chain(METRICS)
    }

    fn header() -> Vec<String> {
        let mut header = names(&ID_COLUMNS);
        header.extend(names(&["Base result", "Diff result", "MinOpts", "Has diff"]));
        header.extend(Self::metrics().flat_map(|(name, _)| [format!("Base {name}"), format!("Diff {name}")]));
        header.extend(names(&["Base reason", "Diff reason", "Collection", "Cost unjudged", "Cause"]));
        header.extend(SITES.iter().flat_map(|(name, _)| [format!("Base {name}"), format!("Diff {name}")]));
        header
    }

    fn uncompared(id: &'a ContextId, sides: Sides<Side<'a>>) -> Self {
        Self { id, sides, has_diff: false, cost_unjudged: "", cause: "" }
    }

    fn of(context: &'a Paired) -> Self {
        match context {
            Paired::LeftOut(context) => Self::uncompared(&context.id, context.outcomes.map(Side::of)),
            Paired::Compared(method) => Self {
                id: &method.id,
                sides: method.metrics.map(Side::compiled),
                has_diff: method.code_differs,
                cost_unjudged: method.cost_unjudged.as_deref().unwrap_or_default(),
                cause: method.cause.map_or("", Cause::label),
            },
        }
    }

    fn fields(self) -> Vec<String> {
        let Self { id, sides: Sides { base, diff }, has_diff, cost_unjudged, cause } = self;
        let mut row = id_fields(id);
        row.extend([base.result, diff.result].map(String::from));
        row.extend([id.min_opts, has_diff].map(boolean));
        row.extend(Self::metrics().flat_map(|(_, metric)| [base.value(metric), diff.value(metric)]));
        row.extend([base.reason, diff.reason, &id.collection, cost_unjudged, cause].map(text));
        row.extend(SITES.iter().flat_map(|&(_, metric)| [base.value(metric), diff.value(metric)]));
        row
    }
}

pub fn comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let added = |Unmatched { id, outcome }| Row::uncompared(&id, Sides::new(Side::ABSENT, Side::of(&outcome))).fields();
    let removed =
        |Unmatched { id, outcome }| Row::uncompared(&id, Sides::new(Side::of(&outcome), Side::ABSENT)).fields();
    // A method that could hide a change must not be absent from a table in which nothing has a diff.
    let not_compiled = |NotCompiled { collection, name, reason, .. }: &NotCompiled| {
        let id = ContextId { collection: collection.clone(), name: name.clone(), ..ContextId::default() };
        let side = Side { result: "NotCompiled", metrics: None, reason };
        Ok(Row::uncompared(&id, Sides::new(side, side)).fields())
    };
    let rows = (comparison.contexts().map(|context| Ok(Row::of(&context?).fields())))
        .chain(comparison.added.iter().map(|method| method.map(added)))
        .chain(comparison.removed.iter().map(|method| method.map(removed)))
        .chain(comparison.not_compiled.iter().filter(|method| method.is_unknown()).map(not_compiled));
    write(&Row::header(), rows, out)
}

pub fn replay(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    let metrics = || [("Instructions", Metric::JitInstructions)].into_iter().chain(METRICS);
    let mut header = names(&ID_COLUMNS);
    header.extend(names(&["Result", "MinOpts"]));
    header.extend(metrics().map(|(name, _)| name.into()));
    header.extend(names(&["Same as recorded", "Reason", "Collection"]));
    header.extend(SITES.map(|(name, _)| name.into()));
    let row = |method: Replayed| {
        let side = Side::of(&method.outcome);
        let mut row = id_fields(&method.id);
        row.extend([side.result.into(), boolean(method.id.min_opts)]);
        row.extend(metrics().map(|(_, metric)| side.value(metric)));
        row.extend([boolean(method.same_as_recorded), text(side.reason), text(&method.id.collection)]);
        row.extend(SITES.map(|(_, metric)| side.value(metric)));
        row
    };
    write(&header, replay.methods.iter().map(|method| method.map(row)), out)
}

/// One row per method that ran, under the names that the JSON uses.
pub fn execution(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let mut header = names(&["name", "tier", "code_differs"]);
    header.extend(
        Metric::EXECUTED.iter().flat_map(|metric| ["base", "diff"].map(|side| format!("{side}_{}", metric.key()))),
    );
    let rows = comparison.methods.iter().chain(comparison.unchanged.iter()).map(|method| {
        let method = method?;
        let mut row = vec![text(&method.id.name), text(&method.id.tier), boolean(method.code_differs)];
        let Sides { base, diff } = &method.metrics;
        row.extend(Metric::EXECUTED.iter().flat_map(|metric| [base, diff].map(|side| number(metric.of(side)))));
        Ok(row)
    });
    write(&header, rows, out)
}

/// One row per commit, under the names that the JSON uses.
pub fn history(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let mut header = names(&["hash", "subject", "compiled"]);
    header.extend(Metric::ALL.map(|metric| metric.key().into()));
    header.extend(names(&["compile_nanoseconds", "moved", "error", "baseline_nanoseconds", "missing"]));
    let rows = history.commits.iter().map(|point| {
        let mut row = vec![text(&point.commit.hash), text(&point.commit.subject), point.compiled.to_string()];
        row.extend(Metric::ALL.map(|metric| number(point.metrics.as_ref().and_then(|metrics| metric.of(metrics)))));
        let error = text(point.error.as_deref().unwrap_or_default());
        row.extend([number(point.compile_nanoseconds), point.moved.join(" "), error]);
        row.extend([number(point.baseline_nanoseconds), point.missing.to_string()]);
        Ok(row)
    });
    write(&header, rows, out)
}

pub fn findings(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    let header = names(&["Context", "Method full name", "Kind", "In loop", "File", "Line", "Message", "Collection"]);
    let row = |finding: &Finding| {
        let Site { kind, in_loop, place, .. } = &finding.site;
        let mut row = vec![finding.context.to_string(), text(&finding.method), kind.key().into(), boolean(*in_loop)];
        row.extend([text(place.file.as_deref().unwrap_or_default()), number(place.line.map(u64::from))]);
        row.extend([text(&finding.message), text(&finding.collection)]);
        Ok(row)
    };
    write(&header, findings.iter().map(row), out)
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

/// Keeps text on its line, and puts an apostrophe before text that a spreadsheet would run as a formula.
fn text(text: &str) -> String {
    let text = super::printable(text);
    if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

fn write(
    header: &[String],
    rows: impl Iterator<Item = io::Result<Vec<String>>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{}", header.join(","))?;
    // All text is quoted, or a spreadsheet that splits at semicolons could find a formula inside a name.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out);
    for row in rows {
        writer.write_record(row?).map_err(|error| match error.into_kind() {
            ErrorKind::Io(error) => error,
            other => unreachable!("rows have one length: {other:?}"),
        })?;
    }
    writer.flush()
}
