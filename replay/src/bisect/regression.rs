//! Bisects what is wrong only beside the base: code that is worse, or merely other.
//!
//! Fewer decisions make worse code on either side, so both sides are held back together. Their decisions are lined up
//! like the lines of a diff, and each step lets them take one more row of it.

use anyhow::Result;
use jit_reports::ir::{self, Pair};
use jit_reports::{Metric, Sides};

use super::search::{Edge, Probe};
use super::{Case, Culprit, Decision, NO_LIMIT, have_same_code, limited};
use crate::engine::jits::Jit;
use crate::engine::workers::Asked;

/// How those decisions start that mostly follow from another: an inlinee brings its folds with it.
const CONSEQUENCES: [&str; 2] = ["fold", "removal"];

struct Walk<'a> {
    case: &'a Case<'a>,
    /// Nothing for a base that numbers none.
    decisions: Sides<Option<Vec<Asked>>>,
    rows: Vec<Pair>,
}

/// `rise` is a metric and how far it rose. Without one, the culprit is where the code starts to differ.
pub(super) fn culprit(case: &Case, rise: Option<(Metric, i64)>) -> Result<Culprit> {
    let walk = Walk::new(case)?;
    let differs = |step| walk.differs(step);
    let is_worse = |step| rise.map_or_else(|| differs(step), |(metric, whole)| walk.is_worse(step, metric, whole));
    if walk.rows.is_empty() || is_worse(0)? == Probe::Bad {
        return Ok(Culprit::NoDecision { cures: Vec::new() });
    }
    let mut edge = Edge { good: 0, bad: walk.rows.len() }.narrowed(is_worse)?;
    // A rise may show only once later decisions have cleaned up after the one that is to blame.
    if !walk.is_disputed_choice(edge.bad) && differs(edge.good)? == Probe::Bad && differs(0)? != Probe::Bad {
        edge = Edge { good: 0, bad: edge.good }.narrowed(differs)?;
    }
    Ok(match edge.is_sharp() {
        true => Culprit::Decision { taken: walk.taken(edge.bad), witnesses: Box::new(walk.jits(edge.bad)) },
        false => Culprit::Among((edge.good + 1..=edge.bad).filter_map(|step| walk.taken(step).diff).collect()),
    })
}

fn is_choice(decision: &str) -> bool {
    !CONSEQUENCES.iter().any(|start| decision.starts_with(start))
}

/// Where the sides differ, a row has a decision of each only if both are about one thing, such as one local. Of the
/// others, that of the earlier stage goes first, and a choice goes before what may be the other side's consequence of
/// not making it.
fn rows(decisions: Sides<&[Asked]>) -> Vec<Pair> {
    let subject = |decision: &Asked| decision.text.split(':').next().map(str::to_owned);
    let turn = |decision: &Asked| (decision.stages_done, !is_choice(&decision.text));
    let texts = decisions.map(|side| Vec::from_iter(side.iter().map(|decision| decision.text.as_str())));
    let mut rows = Vec::new();
    for run in ir::align(texts.map(Vec::as_slice)).chunk_by(|a, b| a.are_alike == b.are_alike) {
        let mut base = run.iter().filter_map(|row| row.lines.base).peekable();
        let mut diff = run.iter().filter_map(|row| row.lines.diff).peekable();
        let are_alike = run[0].are_alike;
        loop {
            let next = (base.peek().map(|&at| &decisions.base[at]), diff.peek().map(|&at| &decisions.diff[at]));
            let lines = match next {
                (None, None) => break,
                (Some(old), Some(new)) if are_alike || subject(old) == subject(new) => {
                    Sides::new(base.next(), diff.next())
                }
                (Some(old), new) if new.is_none_or(|new| turn(old) < turn(new)) => Sides::new(base.next(), None),
                _ => Sides::new(None, diff.next()),
            };
            rows.push(Pair { lines, are_alike });
        }
    }
    rows
}

impl<'a> Walk<'a> {
    fn new(case: &'a Case) -> Result<Self> {
        let is_numbered = !case.run(&case.jits.base)?.compilation.stages().is_empty();
        let base = is_numbered.then(|| case.decisions(&case.jits.base, NO_LIMIT)).transpose()?;
        let decisions = Sides::new(base, Some(case.decisions(&case.jits.diff, NO_LIMIT)?));
        Ok(Self { case, rows: rows(decisions.map(|side| side.as_deref().unwrap_or_default())), decisions })
    }

    /// The JITs, held to the decisions of the first `step` rows.
    fn jits(&self, step: usize) -> Sides<Jit> {
        let Sides { base, diff } = self.case.jits;
        let rows = || self.rows[..step].iter().map(|row| row.lines);
        let base = match self.decisions.base {
            Some(_) => limited(base, rows().filter_map(|lines| lines.base).count()),
            None => base.clone(),
        };
        Sides::new(base, limited(diff, rows().filter_map(|lines| lines.diff).count()))
    }

    /// The decisions that `step` adds.
    fn taken(&self, step: usize) -> Sides<Option<Decision>> {
        let decision = |index: Option<usize>, all: &Option<Vec<Asked>>| {
            Some(Decision { number: index? + 1, text: all.as_ref()?[index?].text.clone() })
        };
        let lines = self.rows[step - 1].lines;
        Sides::new(decision(lines.base, &self.decisions.base), decision(lines.diff, &self.decisions.diff))
    }

    fn is_disputed_choice(&self, step: usize) -> bool {
        let Sides { base, diff } = self.taken(step);
        !self.rows[step - 1].are_alike && base.into_iter().chain(diff).any(|decision| is_choice(&decision.text))
    }

    fn differs(&self, step: usize) -> Result<Probe> {
        let runs = self.case.run_both(&self.jits(step))?;
        Ok(match () {
            () if runs.base.compilation.result.is_err() || runs.diff.compilation.result.is_err() => Probe::Unknown,
            () if have_same_code(&runs) => Probe::Good,
            () => Probe::Bad,
        })
    }

    /// Bad once at least half of the `whole` rise is there, so that a small one on the way is not blamed.
    fn is_worse(&self, step: usize, metric: Metric, whole: i64) -> Result<Probe> {
        let values = self.case.run_both(&self.jits(step))?.map(|run| metric.of(&self.case.metrics(run)?));
        Ok(match values.base.zip(values.diff) {
            None => Probe::Unknown,
            Some((base, diff)) if 2 * Sides::new(base, diff).delta() >= whole => Probe::Bad,
            Some(_) => Probe::Good,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_choices_that_of_the_earlier_stage_goes_first() {
        let asked = |text: &str, stages_done| Asked { text: text.into(), stages_done };
        let (early, late) = ([asked("threading of an edge", 2)], [asked("if-conversion of a block", 9)]);
        let starts_with_base = |base, diff| rows(Sides::new(base, diff))[0].lines.base.is_some();
        assert!(starts_with_base(&early[..], &late[..]) && !starts_with_base(&late[..], &early[..]));
    }
}
