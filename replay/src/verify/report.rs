//! The result of `verify`, as JSON and as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::Reason;
use super::search::{Mismatch, Verdict};
use crate::engine::corpus::Member;
use crate::engine::jits::Jit;

const SCHEMA: u32 = 1;
/// How many mismatches the text shows. The JSON has all.
const LISTED: usize = 20;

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
    #[serde(skip)]
    is_emulated: bool,
}

/// Each context is identical, executed or skipped. Those that mismatch or are unspecified are among the executed.
#[derive(Default, Serialize)]
struct Summary {
    contexts: usize,
    identical: usize,
    executed: usize,
    skipped: usize,
    mismatched: usize,
    unspecified: usize,
    /// The inputs on which both sides ran to an end and agreed, over the methods in which they always did.
    inputs: usize,
    skipped_by_reason: BTreeMap<&'static str, usize>,
}

#[derive(Serialize)]
struct Method {
    collection: String,
    context: u32,
    name: String,
    input: String,
    base: String,
    diff: String,
    repro: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    operation: Option<String>,
}

impl Report {
    pub(super) fn new(jits: [&Jit; 2], contexts: usize, is_emulated: bool) -> Self {
        let [base, diff] =
            jits.map(|jit| jit.options.iter().fold(jit.name.to_string(), |label, option| format!("{label} {option}")));
        let summary = Summary { contexts, identical: contexts, ..Summary::default() };
        Self { schema: SCHEMA, base, diff, summary, methods: Vec::new(), unspecified: Vec::new(), is_emulated }
    }

    pub(super) fn add(
        &mut self,
        member: &Member,
        index: u32,
        verdict: Verdict,
        repro: &dyn Fn(&Member, u32) -> String,
    ) -> Result<()> {
        let summary = &mut self.summary;
        summary.identical -= 1;
        let method = |Mismatch { input, base, diff, .. }, operation| -> Result<Method> {
            let (name, context) = (member.collection.summary(index as usize)?.name, index + 1);
            let (collection, repro) = (member.name.clone(), repro(member, context));
            Ok(Method { collection, context, name, input, base, diff, repro, operation })
        };
        match verdict {
            Verdict::Skipped(reason) => {
                summary.skipped += 1;
                *summary.skipped_by_reason.entry(reason.text()).or_default() += 1;
            }
            Verdict::Agrees(inputs) => {
                summary.executed += 1;
                summary.inputs += inputs;
            }
            Verdict::Mismatch(mismatch) => {
                summary.executed += 1;
                summary.mismatched += 1;
                self.methods.push(method(mismatch, None)?);
            }
            Verdict::Unspecified(operation, mismatch) => {
                summary.executed += 1;
                summary.unspecified += 1;
                self.unspecified.push(method(mismatch, Some(operation))?);
            }
        }
        Ok(())
    }

    /// A JIT that fails on a method has not passed either.
    pub fn has_passed(&self) -> bool {
        self.methods.is_empty() && !self.summary.skipped_by_reason.contains_key(Reason::Failed.text())
    }

    fn unspecified_lines(&self) -> Vec<String> {
        let count = self.unspecified.len();
        let heading = format!(
            "\nNot mismatches: {count} differ only where .NET leaves an operation's result open (--json has the inputs)"
        );
        let line = |Method { collection, context, name, operation, .. }: &Method| {
            let operation = operation.as_deref().unwrap_or_default().escape_debug();
            format!("  {operation} in {} ({collection}, context {context})", name.escape_debug())
        };
        let more = (count > LISTED).then(|| format!("  ... and {} more", count - LISTED));
        (count > 0)
            .then_some(heading)
            .into_iter()
            .chain(self.unspecified.iter().take(LISTED).map(line))
            .chain(more)
            .collect()
    }

    pub fn text(&self) -> String {
        let Summary { contexts, identical, executed, skipped, mismatched, inputs, skipped_by_reason, .. } =
            &self.summary;
        let mut lines = vec![format!("Base: {}", self.base), format!("Diff: {}", self.diff)];
        for Method { collection, context, name, input, base, diff, repro, .. } in self.methods.iter().take(LISTED) {
            lines.push(format!("\nMismatch in {} ({collection}, context {context})", name.escape_debug()));
            lines.push(format!("  input   {}", if input.is_empty() { "all zero" } else { input }));
            lines.extend([format!("  base    {base}"), format!("  diff    {diff}"), format!("  repeat  {repro}")]);
        }
        if *mismatched > LISTED {
            lines.push(format!("\n... and {} more mismatches, which --json lists", mismatched - LISTED));
        }
        lines.extend(self.unspecified_lines());
        lines.push(format!(
            "\n{contexts} contexts: {identical} with identical code, {executed} executed, {skipped} skipped"
        ));
        let mut reasons: Vec<_> = skipped_by_reason.iter().collect();
        reasons.sort_by_key(|&(_, count)| Reverse(count));
        lines.extend(reasons.into_iter().map(|(reason, count)| format!("{count:>8}  {reason}")));
        if self.is_emulated {
            lines.push(
                "The code ran in qemu, under time and memory limits but with no filter on system calls.".to_owned(),
            );
        }
        lines.push(match (mismatched, executed) {
            (0, 0) => "Nothing was executed, so nothing has been verified.".to_owned(),
            (0, _) => format!("No mismatch in {inputs} inputs."),
            _ => format!("{mismatched} of the executed methods mismatched."),
        });
        lines.join("\n") + "\n"
    }
}
