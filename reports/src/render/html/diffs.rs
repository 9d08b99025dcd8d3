//! The side-by-side diffs of the page. A line of code is stored once, however many diffs hold it.

use std::collections::HashMap;

use serde::Serialize;

use super::budget::{Budget, size};
use crate::Method;
use crate::diff::{Alignment, Row};
use crate::listing::Line;

/// The most that one diff may take, so that a few huge methods do not crowd out all the others.
pub const DIFF_BYTES: usize = 150_000;

/// Unchanged lines kept around a change.
const CONTEXT_LINES: usize = 8;

/// The method that the diff was taken from, and the rows.
pub type Diff = (String, Vec<DiffRow>);

/// Lines are numbered from 1 in `LineStore::lines`; 0 stands for no line.
#[derive(Serialize)]
#[serde(untagged)]
pub enum DiffRow {
    Same(usize),
    Changed(usize, usize),
    /// Lines that differ only in the number of a label.
    Renamed(usize, usize, bool),
    Skipped {
        skipped: usize,
    },
}

#[derive(Default)]
pub struct LineStore {
    lines: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl LineStore {
    /// Stores a method's diff, or leaves the store as it was if the diff is too large.
    pub fn diff(&mut self, method: &Method, room: &mut Budget) -> Option<Diff> {
        let listings = method.listings.as_ref()?.read();
        let alignment = Alignment::new(&listings);
        let known = self.lines.len();
        let mut rows = Vec::new();
        let mut shown = 0;
        let skip = |skipped| (skipped > 0).then_some(DiffRow::Skipped { skipped });
        for hunk in alignment.hunks(CONTEXT_LINES) {
            rows.extend(skip(hunk.start - shown));
            shown = hunk.end;
            rows.extend(alignment.rows[hunk].iter().map(|row| self.row(row)));
        }
        rows.extend(skip(alignment.rows.len() - shown).filter(|_| shown > 0));
        let diff = (method.id.name.clone(), rows);
        let bytes = size(&diff) + size(&self.lines[known..]);
        if bytes <= DIFF_BYTES && room.spend(bytes) {
            return Some(diff);
        }
        for line in self.lines.drain(known..) {
            self.numbers.remove(&line);
        }
        None
    }

    pub fn into_lines(self) -> Vec<String> {
        self.lines
    }

    fn row(&mut self, row: &Row<'_>) -> DiffRow {
        match (self.number(row.base), self.number(row.diff)) {
            (base, diff) if row.changed => DiffRow::Changed(base, diff),
            (base, diff) if base != diff => DiffRow::Renamed(base, diff, true),
            (line, _) => DiffRow::Same(line),
        }
    }

    fn number(&mut self, line: Option<Line>) -> usize {
        let Some(line) = line.map(|line| line.to_string()) else { return 0 };
        if let Some(&number) = self.numbers.get(&line) {
            return number;
        }
        self.lines.push(line.clone());
        self.numbers.insert(line, self.lines.len());
        self.lines.len()
    }
}
