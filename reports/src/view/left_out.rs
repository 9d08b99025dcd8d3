//! The contexts without code: how many for each reason, and how to see each failure again.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone};
use crate::numbers::{count, counted};
use crate::{Comparison, ContextId, Outcome, Status};

pub fn of_comparison(comparison: &Comparison, room: Room) -> Vec<Block> {
    let several = comparison.collections.len() > 1;
    let contexts = || comparison.left_out.iter();
    let base = || contexts().map(|context| (&context.id, &context.outcomes.base));
    let diff = || contexts().map(|context| (&context.id, &context.outcomes.diff));
    let sections = if base().eq(diff()) {
        vec![sections(" on both sides", base().collect(), several, room)]
    } else {
        vec![
            sections(" on the base side", base().collect(), several, room),
            sections(" on the diff side", diff().collect(), several, room),
        ]
    };
    sections.concat()
}

/// The reasons and the failures of one JIT. `side` ends the titles.
pub(super) fn sections(side: &str, outcomes: Vec<(&ContextId, &Outcome)>, several: bool, room: Room) -> Vec<Block> {
    let mut reasons: BTreeMap<(Reverse<Status>, &str), (u64, &ContextId)> = BTreeMap::new();
    for &(id, outcome) in &outcomes {
        if let Some(reason) = outcome.reason() {
            reasons.entry((Reverse(outcome.status()), reason)).or_insert((0, id)).0 += 1;
        }
    }
    let all = reasons.values().map(|&(contexts, _)| contexts).sum();
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|&((status, _), (contexts, _))| (status, Reverse(contexts)));
    let header = ["Count", "Status", "First context", "Reason"];
    let table = Table::top(&header, 4 * room.rows, reasons, |((Reverse(status), reason), (contexts, first))| {
        let [place, _] = Cell::context(first, several);
        row![Cell::count(contexts), status_cell(status), place, Cell::text(reason)]
    });
    let reasons = Block::section(format!("Left out{side}: {}", count(all)), table);
    reasons.into_iter().chain(failures(side, &outcomes, several, room)).collect()
}

fn status_cell(status: Status) -> Cell {
    Cell::text(status.to_string()).toned(match status {
        Status::Failed => Tone::Bad,
        Status::Missing => Tone::Warning,
        Status::Compiled | Status::Declined => Tone::Plain,
    })
}

fn failures(side: &str, outcomes: &[(&ContextId, &Outcome)], several: bool, room: Room) -> Option<Block> {
    let failed = outcomes.iter().filter_map(|&(id, outcome)| match outcome {
        Outcome::Failed { reason, repro } => Some((id, reason, repro)),
        _ => None,
    });
    let failed: Vec<_> = failed.collect();
    let describe = |&(id, reason, repro): &(&ContextId, &String, &String)| {
        let [place, method] = Cell::context(id, several);
        let rows = [
            (format!("Context {}", place.text), method),
            ("Cause".into(), Cell::text(reason).toned(Tone::Bad)),
            ("Repro".into(), Cell::code(repro)),
        ];
        Table::of(&[], rows.map(|(label, value)| row![Cell::text(label).toned(Tone::Muted), value]))
    };
    let shown = failed.len().min(2 * room.rows);
    let more = (failed.len() > shown).then(|| counted((failed.len() - shown) as u64, "more failure"));
    let more = more.map(|more| Block::aside(format!("The JSON report has {more}.")));
    Block::section(format!("Failures{side}"), failed[..shown].iter().filter_map(describe).chain(more))
}
