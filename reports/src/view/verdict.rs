//! The gate's rules, each with its measured value and verdict.

use super::blocks::row;
use super::{Block, Cell, Places, Room, Section, Table, Tone, findings, listings};
use crate::accumulate::Failed;
use crate::numbers::{change, counted};
use crate::{Check, Comparison, Judgement, Verdict};

pub fn section(comparison: &Comparison, room: Room) -> Option<Block> {
    Some(of(comparison.gate.as_ref()?, comparison.places(), comparison.inventories.len(), room))
}

/// The diff of each method that failed.
pub fn diffs(failed: &Failed, room: Room) -> Option<Block> {
    let shown = failed.methods.iter().take(room.names).filter_map(|method| {
        let title =
            format!("{} ({}), bytes {}", method.id.name, method.id.collection, change(method.metrics.code_bytes()));
        Block::section(title, [listings::diff(method.listings.as_ref()?, room)])
    });
    let omitted = failed.omitted + failed.methods.len().saturating_sub(room.names) as u64;
    let rest = (omitted > 0).then(|| Block::aside(format!("and {}", counted(omitted, "more method"))));
    Block::section("Diffs of the methods that failed", shown.chain(rest))
}

pub(super) fn of(verdict: &Verdict, places: Places, targets: usize, room: Room) -> Block {
    let rows = verdict.checks.iter().map(|check| {
        let texts = [&check.scope, &check.limit, &check.measured].map(Cell::text);
        row![judgement(check.verdict), Cell::code(&check.rule), texts]
    });
    let mut blocks = Vec::from_iter(Table::of(&["Verdict", "Rule", "Scope", "Limit", "Measured"], rows));
    for check in &verdict.checks {
        let accepted = |reason| format!("Accepted for {} ({}): {reason}", check.rule, check.scope);
        blocks.extend(check.reasons.iter().map(accepted).map(Block::warning));
    }
    blocks.extend(verdict.unused_acceptances.iter().map(|reason| match verdict.vague_acceptances.contains(reason) {
        true => {
            Block::warning(format!("This acceptance names no metric, so it excuses nothing; write METRIC={reason}"))
        }
        false => Block::aside(format!("This acceptance excused nothing: {reason}")),
    }));
    if verdict.checks.iter().any(|check| check.verdict == Judgement::Inconclusive) {
        blocks.push(Block::aside(
            "An interval that straddles its limit does not pass. More --rounds narrow a time's, and -m may narrow a count's.",
        ));
    }
    blocks.extend(verdict.checks.iter().filter_map(|check| offenders(check, places, targets, room)));
    Block::Section(Section { title: headline(verdict), blocks, open: true })
}

fn headline(verdict: &Verdict) -> Cell {
    let with = |judgement| verdict.checks.iter().filter(|check| check.verdict == judgement).count() as u64;
    let all = counted(verdict.checks.len() as u64, "check");
    let failed = with(Judgement::Fail) + with(Judgement::Inconclusive);
    match (verdict.passed, with(Judgement::Accepted)) {
        (false, _) => Cell::text(format!("Gate failed: {failed} of {all}")).toned(Tone::Bad),
        (true, 0) => Cell::text(format!("Gate passed: {all}")).toned(Tone::Good),
        (true, accepted) => Cell::text(format!("Gate passed: {all}, {accepted} by acceptance")).toned(Tone::Good),
    }
}

fn judgement(judgement: Judgement) -> Cell {
    match judgement {
        Judgement::Pass => Cell::text("pass").toned(Tone::Good),
        Judgement::Accepted => Cell::text("accepted").toned(Tone::Warning),
        Judgement::Inconclusive => Cell::text("INCONCLUSIVE").toned(Tone::Bad),
        Judgement::Fail => Cell::text("FAIL").toned(Tone::Bad),
    }
}

fn offenders(check: &Check, places: Places, targets: usize, room: Room) -> Option<Block> {
    let mut offenders: Vec<_> = check.offenders.iter().collect();
    offenders.sort_by_key(|offender| offender.accepted);
    let rows = offenders.iter().take(2 * room.rows).map(|offender| {
        let verdict = if offender.accepted { Judgement::Accepted } else { check.verdict };
        row![judgement(verdict), Cell::text(&offender.measured), Cell::context(&offender.id, places)]
    });
    let omitted = check.more_offenders.saturating_add(offenders.len().saturating_sub(2 * room.rows) as u64);
    let table = Table::part(&["Verdict", "Measured", "Context", "Method"], rows.collect(), omitted);
    let sites = offenders.iter().filter(|offender| !offender.accepted).flat_map(|offender| &offender.findings);
    let sites = findings::table(sites, targets, 2 * room.rows, Tone::Bad);
    Block::section(format!("Over the limit on {} ({})", check.rule, check.scope), table.into_iter().chain(sites))
}
