//! The gate's rules, each with its measured value and verdict.

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone};
use crate::numbers::counted;
use crate::{Check, Comparison, Judgement, Verdict};

pub fn section(comparison: &Comparison, room: Room) -> Option<Block> {
    let verdict = comparison.gate.as_ref()?;
    let rows = verdict.checks.iter().map(|check| {
        let texts = [&check.scope, &check.limit, &check.measured].map(Cell::text);
        row![judgement(check.verdict), Cell::code(&check.rule), texts]
    });
    let mut blocks = Vec::from_iter(Table::of(&["Verdict", "Rule", "Scope", "Limit", "Measured"], rows));
    for check in &verdict.checks {
        let accepted = |reason| format!("Accepted for {} ({}): {reason}", check.rule, check.scope);
        blocks
            .extend(check.reasons.iter().map(|reason| Block::Text(Cell::text(accepted(reason)).toned(Tone::Warning))));
    }
    let unused = verdict.unused_acceptances.iter();
    blocks.extend(unused.map(|reason| Block::aside(format!("This acceptance excused nothing: {reason}"))));
    let several = comparison.collections.len() > 1;
    blocks.extend(verdict.checks.iter().filter_map(|check| offenders(check, several, room)));
    Some(Block::Section(Section { title: headline(verdict), blocks, open: true }))
}

fn headline(verdict: &Verdict) -> Cell {
    let with = |judgement| verdict.checks.iter().filter(|check| check.verdict == judgement).count() as u64;
    let all = counted(verdict.checks.len() as u64, "check");
    match (verdict.passed, with(Judgement::Accepted)) {
        (false, _) => Cell::text(format!("Gate failed: {} of {all}", with(Judgement::Fail))).toned(Tone::Bad),
        (true, 0) => Cell::text(format!("Gate passed: {all}")).toned(Tone::Good),
        (true, accepted) => Cell::text(format!("Gate passed: {all}, {accepted} by acceptance")).toned(Tone::Good),
    }
}

fn judgement(judgement: Judgement) -> Cell {
    match judgement {
        Judgement::Pass => Cell::text("pass").toned(Tone::Good),
        Judgement::Accepted => Cell::text("accepted").toned(Tone::Warning),
        Judgement::Fail => Cell::text("FAIL").toned(Tone::Bad),
    }
}

fn offenders(check: &Check, several: bool, room: Room) -> Option<Block> {
    let mut offenders: Vec<_> = check.offenders.iter().collect();
    offenders.sort_by_key(|offender| offender.accepted);
    let table = Table::top(&["Verdict", "Measured", "Context", "Method"], 2 * room.rows, offenders, |offender| {
        let verdict = if offender.accepted { Judgement::Accepted } else { Judgement::Fail };
        row![judgement(verdict), Cell::text(&offender.measured), Cell::context(&offender.id, several)]
    });
    Block::section(format!("Over the limit on {} ({})", check.rule, check.scope), table)
}
