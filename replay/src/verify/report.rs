//! The result of `verify`, as JSON and as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jit_reports::{NotCompiled, printable};
use serde::Serialize;

use super::Reason;
use super::search::{Mismatch, Verdict};
use crate::engine::corpus::Member;
use crate::engine::jits::Jit;

const SCHEMA: u32 = 1;
/// How many mismatches the text shows. The JSON has all.
const LISTED: usize = 20;

/// What became of one context whose code is not known to be identical.
pub struct Finding {
    pub index: u32,
    /// Needed only if the sides do not agree.
    pub name: String,
    pub verdict: Verdict,
}

#[derive(Serialize)]
pub struct Report {
    schema: u32,
    base: String,
    diff: String,
    summary: Summary,
    /// Those that mismatch.
    methods: Vec<Method>,
    /// Those that differ only where .NET allows it.
    unspecified: Vec<Method>,
    /// Those about which nothing is known.
    skipped: Vec<Skipped>,
    /// The methods of the recorded assemblies that have no context, and so are in none of the counts.
    pub(super) not_compiled: Vec<NotCompiled>,
    #[serde(skip)]
    pub(super) is_emulated: bool,
}

/// Each context is identical, executed or skipped. Those that mismatch or are unspecified are among the executed.
#[derive(Default, Serialize)]
struct Summary {
    /// Of the executed and the skipped together. Nothing if all code is identical.
    executed_percent: Option<f64>,
    contexts: usize,
    identical: usize,
    executed: usize,
    /// Those of the executed that agree, but on some inputs could not be followed to the end.
    partly_executed: usize,
    skipped: usize,
    mismatched: usize,
    unspecified: usize,
    /// The inputs on which both sides ran to an end and agreed, over the methods in which they always did.
    inputs: usize,
    skipped_by_reason: BTreeMap<&'static str, usize>,
}

#[derive(Serialize)]
struct Place {
    collection: String,
    context: u32,
    name: String,
}

impl Place {
    fn text(&self) -> String {
        format!("{} ({}, context {})", printable(&self.name), printable(&self.collection), self.context)
    }
}

#[derive(Serialize)]
struct Method {
    #[serde(flatten)]
    place: Place,
    input: String,
    base: String,
    diff: String,
    needs_collection: bool,
    repro: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
}

#[derive(Serialize)]
struct Skipped {
    #[serde(flatten)]
    place: Place,
    reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
}

impl Report {
    pub(super) fn new(jits: [&Jit; 2], contexts: usize) -> Self {
        let [base, diff] =
            jits.map(|jit| jit.options.iter().fold(jit.name.to_string(), |label, option| format!("{label} {option}")));
        Self {
            schema: SCHEMA,
            base,
            diff,
            summary: Summary { contexts, identical: contexts, ..Summary::default() },
            methods: Vec::new(),
            unspecified: Vec::new(),
            skipped: Vec::new(),
            not_compiled: Vec::new(),
            is_emulated: false,
        }
    }

    pub(super) fn add(&mut self, member: &Member, finding: Finding, repro: &dyn Fn(&Member, u32) -> String) {
        let Finding { index, name, verdict } = finding;
        let place = Place { collection: member.name.clone(), context: index + 1, name };
        let method = |place, Mismatch { input, base, diff, needs_collection, .. }, operation| Method {
            place,
            input,
            base,
            diff,
            needs_collection,
            repro: repro(member, index + 1),
            operation,
        };
        match verdict {
            Verdict::Skipped(reason) => self.skip(place, reason, reason.detail()),
            Verdict::Doubtful(reason, difference) => self.skip(place, reason, Some(difference)),
            Verdict::Agrees { inputs, is_partial } => {
                self.summary.inputs += inputs;
                self.summary.partly_executed += usize::from(is_partial);
            }
            Verdict::Mismatch(mismatch) => self.methods.push(method(place, mismatch, None)),
            Verdict::Unspecified(operation, mismatch) => {
                self.unspecified.push(method(place, mismatch, Some(operation)))
            }
        }
        let summary = &mut self.summary;
        summary.identical -= 1;
        summary.skipped = self.skipped.len();
        summary.mismatched = self.methods.len();
        summary.unspecified = self.unspecified.len();
        let differing = summary.contexts - summary.identical;
        summary.executed = differing - summary.skipped;
        // Rounded down, so that only all is 100%.
        summary.executed_percent = Some((1000 * summary.executed / differing) as f64 / 10.0);
    }

    fn skip(&mut self, place: Place, reason: Reason, detail: Option<String>) {
        *self.summary.skipped_by_reason.entry(reason.text()).or_default() += 1;
        self.skipped.push(Skipped { place, reason: reason.text(), detail });
    }

    /// A JIT that fails on a method has not passed either, and nor have differences of which none was executed.
    pub fn has_passed(&self) -> bool {
        let is_all_unknown = self.summary.executed == 0 && self.summary.skipped > 0;
        self.methods.is_empty()
            && !is_all_unknown
            && !self.summary.skipped_by_reason.contains_key(Reason::Failed.text())
    }

    /// Whether every input of every method was followed to its end.
    pub fn is_complete(&self) -> bool {
        self.summary.skipped == 0 && self.summary.partly_executed == 0
    }

    /// What a comparison's report says of it.
    pub fn verification(&self) -> jit_reports::Verification {
        let mismatch = |method: &Method| jit_reports::Mismatch {
            collection: method.place.collection.clone(),
            context: method.place.context,
            name: method.place.name.clone(),
            input: method.input.clone(),
            base: method.base.clone(),
            diff: method.diff.clone(),
            repro: method.repro.clone(),
        };
        let Summary { executed, skipped, .. } = self.summary;
        let mismatches = self.methods.iter().map(mismatch).collect();
        jit_reports::Verification { executed: executed as u64, skipped: skipped as u64, mismatches }
    }

    fn mismatch_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for Method { place, input, base, diff, needs_collection, repro, .. } in self.methods.iter().take(LISTED) {
            lines.push(format!("\nMismatch in {}", place.text()));
            lines.push(format!("  input   {}", printable(if input.is_empty() { "all zero" } else { input })));
            lines.push(format!("  base    {}", printable(base)));
            lines.push(format!("  diff    {}", printable(diff)));
            if *needs_collection {
                lines.push("  cause   the GC info: the sides agree if no object moves".to_owned());
            }
            lines.push(format!("  repeat  {repro}"));
        }
        if self.methods.len() > LISTED {
            lines.push(format!("\n... and {} more mismatches, which --json lists", self.methods.len() - LISTED));
        }
        lines
    }

    fn unspecified_lines(&self) -> Vec<String> {
        let count = self.unspecified.len();
        let heading = format!(
            "\nNot mismatches: {count} differ only where .NET leaves an operation's result open (--json has the inputs)"
        );
        let line = |Method { place, operation, .. }: &Method| {
            format!("  {} in {}", printable(operation.as_deref().unwrap_or_default()), place.text())
        };
        let more = (count > LISTED).then(|| format!("  ... and {} more", count - LISTED));
        (count > 0)
            .then_some(heading)
            .into_iter()
            .chain(self.unspecified.iter().take(LISTED).map(line))
            .chain(more)
            .collect()
    }

    fn summary_lines(&self) -> Vec<String> {
        let Summary { contexts, identical, executed, skipped, mismatched, inputs, .. } = self.summary;
        let Some(percent) = self.summary.executed_percent else {
            return vec![format!("\nAll {contexts} contexts have identical code, so there was nothing to execute.")];
        };
        let differing = executed + skipped;
        let mut lines = vec![
            format!(
                "\nExecuted {percent}% of the methods whose code differs or is missing: {executed} of {differing}."
            ),
            format!("{contexts} contexts: {identical} with identical code, {executed} executed, {skipped} skipped"),
        ];
        let mut reasons: Vec<_> = self.summary.skipped_by_reason.iter().collect();
        reasons.sort_by_key(|&(_, count)| Reverse(count));
        lines.extend(reasons.into_iter().map(|(reason, count)| format!("{count:>8}  {reason}")));
        if let count @ 1.. = self.summary.partly_executed {
            lines.push(format!("Of those executed, {count} could be followed to the end on only some inputs."));
        }
        if self.is_emulated {
            lines.push(
                "The code ran in qemu, under time and memory limits but with no filter on system calls.".to_owned(),
            );
        }
        let unknown = if skipped == 0 { String::new() } else { format!(" The {skipped} skipped are unknown.") };
        lines.push(match (mismatched, executed) {
            (0, 0) => "Nothing was executed, so nothing has been verified.".to_owned(),
            (0, _) => format!("No mismatch in the {percent}% that were executed, on {inputs} inputs.{unknown}"),
            _ => format!("{mismatched} mismatched, among the {percent}% that were executed.{unknown}"),
        });
        lines
    }

    pub fn text(&self) -> String {
        let sides = vec![format!("Base: {}", self.base), format!("Diff: {}", self.diff)];
        let mut lines = [sides, self.mismatch_lines(), self.unspecified_lines(), self.summary_lines()].concat();
        if let count @ 1.. = self.not_compiled.len() {
            lines.push(format!("Also unknown: {count} with IL but no context in the collection (--json lists them)."));
        }
        lines.join("\n") + "\n"
    }
}
