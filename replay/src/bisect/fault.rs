//! Bisects what is wrong in itself: a failed compile, or code that does not do what the base's does.

use std::collections::BTreeSet;

use anyhow::Result;
use jit_reports::Sides;

use super::search::{Edge, Probe};
use super::{Case, Culprit, Decision, NO_LIMIT, limited};
use crate::engine::jits::Jit;

/// More decisions than any method has. The count is unknown if a JIT dies before it can tell.
const MOST_DECISIONS: usize = 1 << 20;

/// `probe` tells whether a variant of the diff JIT has the fault.
pub(super) fn culprit(case: &Case, probe: impl Fn(&Jit) -> Result<Probe>) -> Result<Culprit> {
    let diff = &case.jits.diff;
    let at_limit = |limit| probe(&limited(diff, limit));
    let start = at_limit(0)?;
    if start == Probe::Bad {
        return Ok(Culprit::NoDecision { cures: cures(case, probe)? });
    }
    let count = Some(case.decisions(diff, NO_LIMIT)?.len()).filter(|&count| count > 0).unwrap_or(MOST_DECISIONS);
    let edge = Edge { good: 0, bad: count }.narrowed(at_limit)?;
    // The run that does not fail still tells of the first decision that it refuses.
    let asked = case.decisions(diff, edge.bad - 1)?.into_iter().map(|asked| asked.text);
    let mut suspects =
        Vec::from_iter((1..=edge.bad).zip(asked).skip(edge.good).map(|(number, text)| Decision { number, text }));
    let is_proven = edge.is_sharp() && (edge.good > 0 || start == Probe::Good);
    Ok(match suspects.pop_if(|_| is_proven) {
        Some(decision) => Culprit::Decision {
            taken: Sides::new(None, Some(decision)),
            witnesses: Box::new(Sides::new(limited(diff, edge.good), limited(diff, edge.bad))),
        },
        None => Culprit::Among(suspects),
    })
}

/// The optional passes without which the fault is gone.
fn cures(case: &Case, probe: impl Fn(&Jit) -> Result<Probe>) -> Result<Vec<String>> {
    const SKIP_OPTION: &str = "JitSkipPasses";
    let diff = &case.jits.diff;
    let skipped = diff.options.iter().rfind(|option| option.name == SKIP_OPTION).map_or("", |option| &option.value);
    // A compile that fails does not get to all its stages, and the base may know the rest.
    let runs = case.run_both(case.jits)?;
    let stages = runs.base.compilation.stages().iter().chain(runs.diff.compilation.stages());
    let passes: BTreeSet<_> = stages.map(|(name, _)| name.as_str()).collect();
    // The JIT refuses to skip a pass that is required.
    let cures =
        |pass: &&str| probe(&diff.with_option(SKIP_OPTION, &format!("{skipped},{pass}"))).ok() == Some(Probe::Good);
    Ok(passes.into_iter().filter(cures).map(String::from).collect())
}
