//! The side-by-side diffs of the page. A line of code is stored once, however many diffs hold it.

use std::collections::HashMap;

use serde::Serialize;

use super::budget::{Budget, size};
use crate::diff::{Alignment, Row};
use crate::listing::{Listing, Mark};
use crate::{Method, Sides, short_name};

/// The most that one diff may take, so that a few huge methods do not crowd out all the others.
pub const DIFF_BYTES: usize = 150_000;

/// Unchanged lines kept around a change.
const CONTEXT_LINES: usize = 5;

/// The method that the diff was taken from, and the rows.
pub type Diff = (String, Vec<DiffRow>);

/// Texts are numbered from 1 in `LineStore::lines`; 0 stands for none.
#[derive(Serialize)]
#[serde(untagged)]
pub enum DiffRow {
    /// The same line on both sides, with no new mark.
    Same(usize),
    /// The two lines, how they differ as a [`Change`], and the mark of each side if it has a new one.
    Pair(Vec<usize>),
    Skipped {
        skipped: usize,
    },
}

enum Change {
    /// At most in the number of a label.
    None = 0,
    Real = 1,
    /// Only in registers or frame offsets.
    Rename = 2,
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
        let marks = alignment.marks(&listings);
        let known = self.lines.len();
        let mut rows = Vec::new();
        let mut shown = 0;
        let skip = |skipped| (skipped > 0).then_some(DiffRow::Skipped { skipped });
        for hunk in alignment.hunks(CONTEXT_LINES) {
            rows.extend(skip(hunk.start - shown));
            shown = hunk.end;
            let mut current = Sides::new(None, None);
            for index in hunk {
                let base = self.mark(marks[index].base, &mut current.base, &listings.base);
                let diff = self.mark(marks[index].diff, &mut current.diff, &listings.diff);
                rows.push(self.row(&alignment.rows[index], Sides::new(base, diff)));
            }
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

    fn row(&mut self, row: &Row<'_>, marks: Sides<usize>) -> DiffRow {
        let [base, diff] = [row.base, row.diff].map(|line| line.map_or(0, |line| self.number(line.to_string())));
        let change = match row.changed {
            true if row.is_rename() => Change::Rename,
            true => Change::Real,
            false if base == diff && marks == Sides::default() => return DiffRow::Same(base),
            false => Change::None,
        };
        let marks = (marks != Sides::default()).then_some([marks.base, marks.diff]).into_iter().flatten();
        DiffRow::Pair([base, diff, change as usize].into_iter().chain(marks).collect())
    }

    /// The number of the text of `mark`, unless it is the `current` one. The text is the loop depth, a space, and the
    /// place in the IL.
    fn mark(&mut self, mark: Option<Mark>, current: &mut Option<Mark>, listing: &Listing) -> usize {
        let is_new = |&mark: &Mark| current.replace(mark).unwrap_or_default() != mark;
        let Some(Mark { position, loop_depth }) = mark.filter(is_new) else { return 0 };
        let place = position.map(|position| {
            let inlinee = listing.inlines.method_at(position).filter(|_| position.inlinee != 0);
            let name = inlinee.map(|inlinee| format!(" {}", short_name(&inlinee.name)));
            format!("IL_{:04x}{}", position.il_offset, name.unwrap_or_default())
        });
        self.number(format!("{loop_depth} {}", place.unwrap_or_default()))
    }

    fn number(&mut self, text: String) -> usize {
        if let Some(&number) = self.numbers.get(&text) {
            return number;
        }
        self.lines.push(text.clone());
        self.numbers.insert(text, self.lines.len());
        self.lines.len()
    }
}
