//! Findings at their lines, which lead a report on the user's own code.

use std::collections::{BTreeSet, HashMap};

use super::blocks::row;
use super::{Block, Cell, Places, Room, Section, Table, Tone, overview, verdict};
use crate::numbers::{count, counted};
use crate::{Comparison, Finding, FindingKind, Inspection, Site};

/// The findings that one line has in several methods: its instantiations, its targets, or the callers that inline it.
pub struct Group<'a> {
    pub members: Vec<&'a Finding>,
}

/// In the order of their first members.
pub fn grouped<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    let mut known = HashMap::new();
    for finding in findings {
        let Site { kind, place, subject, .. } = &finding.site;
        let owner = place.line.is_none().then_some(&finding.method);
        let subject = subject.split(['[', '(']).next();
        let index = *known.entry((kind, place, subject, owner)).or_insert(groups.len());
        match groups.get_mut(index) {
            Some(group) => group.members.push(finding),
            None => groups.push(Group { members: vec![finding] }),
        }
    }
    groups
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &'a Finding {
        self.members[0]
    }

    /// Its targets are named unless it has all of them, of which there are `all_targets`.
    pub fn message(&self, all_targets: usize) -> String {
        let first = self.first();
        let methods: BTreeSet<_> = self.members.iter().map(|finding| &finding.method).collect();
        let targets: BTreeSet<_> = self.members.iter().filter_map(|finding| finding.target.as_deref()).collect();
        let times = self.members.iter().filter(|finding| finding.owner() == first.owner()).count() as u64;
        let mut remarks = Vec::new();
        remarks.extend((times > 1).then(|| counted(times, "time")));
        remarks.extend(
            (methods.len() > 1).then(|| format!("also in {}", counted(methods.len() as u64 - 1, "other method"))),
        );
        remarks.extend(
            (1..all_targets).contains(&targets.len()).then(|| format!("on {}", Vec::from_iter(targets).join(", "))),
        );
        if remarks.is_empty() { first.message.clone() } else { format!("{} ({})", first.message, remarks.join("; ")) }
    }
}

/// A row for each group, of which there is room for `limit`.
pub(super) fn table<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    targets: usize,
    limit: usize,
    tone: Tone,
) -> Option<Block> {
    let groups = grouped(findings);
    let has_lines = groups.iter().take(limit).any(|group| group.first().site.place.file.is_some());
    Table::top(&[], limit, groups, |group| {
        let Site { kind, place, .. } = &group.first().site;
        let tone = if *kind == FindingKind::Constant { Tone::Plain } else { tone };
        row![has_lines.then(|| Cell::code(place.to_string()).toned(tone)), Cell::text(group.message(targets))]
    })
}

fn open_section(title: &str, blocks: impl IntoIterator<Item = Block>) -> Option<Block> {
    let Block::Section(section) = Block::section(title, blocks)? else { return None };
    Some(Block::Section(Section { open: true, ..section }))
}

/// What is new in the diff, and what is gone from it.
pub fn of_comparison(comparison: &Comparison, room: Room) -> Vec<Block> {
    let targets = comparison.inventories.len();
    let new = open_section("Findings", table(&comparison.findings, targets, room.names.max(2 * room.rows), Tone::Bad));
    let gone = Block::section("No longer there", table(&comparison.resolved, targets, room.rows, Tone::Good));
    new.into_iter().chain(gone).collect()
}

/// The report of `check`.
pub fn inspection(inspection: &Inspection, room: Room) -> Vec<Block> {
    let Inspection { build, target, selection, compiled, findings, not_compiled, unread_files, .. } = inspection;
    let mut rows = vec![overview::subject("Build", build)];
    rows.extend(overview::settings(target.as_deref(), selection.as_deref()));
    let mut blocks = Vec::from_iter(Table::of(&[], rows));
    blocks.extend(inspection.notes.iter().map(Block::aside));
    blocks.push(Block::text(format!(
        "{} in {}.",
        counted(findings.len() as u64, "finding"),
        counted(*compiled, "method")
    )));
    let targets = inspection.inventories.len();
    blocks.extend(open_section("Findings", table(findings, targets, room.names, Tone::Warning)));
    blocks.extend(Block::section("Findings by kind", by_kind(findings)));

    let lacking = not_compiled.iter().map(|method| (&method.name, &method.reason));
    let unread = unread_files.iter().map(|file| (&file.path, &file.reason));
    let gaps = Table::top(&["Name", "Reason"], room.names, lacking.chain(unread), |(name, reason)| {
        row![Cell::code(name), Cell::text(reason)]
    });
    let title = format!("Not compiled, and so unknown: {}", count((not_compiled.len() + unread_files.len()) as u64));
    blocks.extend(open_section(&title, gaps));
    blocks.extend(inspection.gate.as_ref().map(|gate| verdict::of(gate, Places::among(targets), targets, room)));
    blocks
}

fn by_kind(findings: &[Finding]) -> Option<Block> {
    let rows = FindingKind::ALL.into_iter().filter_map(|kind| {
        let own = findings.iter().filter(|finding| finding.site.kind == kind);
        let counts = [own.clone().count(), own.filter(|finding| finding.site.in_loop).count()];
        (counts[0] > 0).then(|| row![Cell::code(kind.key()), counts.map(|count| Cell::count(count as u64))])
    });
    Table::of(&["Kind", "Findings", "In loops"], rows)
}
