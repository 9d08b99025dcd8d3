//! Version 0.1 told of cut-off files, missing dependencies and cached times only in a result's notes.
//!
//! Reading them into their fields gives such a result the verdict that a new one would get.

use crate::{Affected, Comparison, NotCompiled, Timing};

const CUT_OFF: &str = " is cut off: only its first ";
const CACHED_TIME: &str = "so their compile time is an earlier run's";
const MISSING_DEPENDENCY: (&str, &str) = ("cannot find ", "; name its folder with --reference");
const FAILED_METHODS: &str = " methods or types did not load or compile";

pub fn take_facts(comparison: &mut Comparison) {
    // Every later version writes this figure.
    if comparison.summary.not_compiled.is_some() {
        return;
    }
    for note in &comparison.notes {
        let (side, text) = side_of(note);
        if text.contains(CACHED_TIME) {
            comparison.timing = Timing::default();
        }
        if let Some((name, _)) = text.split_once(CUT_OFF) {
            // `codediff` may name a collection differently from its file, and then any of them may be the one.
            let is_named = comparison.collections.iter().any(|totals| totals.source.name == name);
            for totals in comparison.collections.iter_mut().filter(|totals| !is_named || totals.source.name == name) {
                totals.source.cut_off = true;
            }
        }
        let dependency = text.strip_prefix(MISSING_DEPENDENCY.0).and_then(|t| t.strip_suffix(MISSING_DEPENDENCY.1));
        if dependency.is_some() || text.contains(FAILED_METHODS) {
            comparison.not_compiled.push(NotCompiled {
                name: "(methods that the result does not name)".into(),
                reason: text.into(),
                side,
                changed: true,
                missing_dependency: dependency.map(str::to_owned),
                ..NotCompiled::default()
            });
        }
    }
}

/// `codediff` starts a note with the side that it concerns.
fn side_of(note: &str) -> (Affected, &str) {
    let sides = [("Base: ", Affected::Base), ("Diff: ", Affected::Diff), ("Both: ", Affected::Both)];
    let found = sides.into_iter().find_map(|(prefix, side)| Some((side, note.strip_prefix(prefix)?)));
    found.unwrap_or((Affected::Both, note))
}
