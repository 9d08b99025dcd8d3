//! Lines up two listings.
//!
//! Equal lines are matched first. What lies between them is then matched by opcode, so that an instruction whose
//! register changed still stands beside its counterpart. Labels are numbered in order, so one new block renames all
//! that follow; a line that differs only by such a renaming counts as unchanged.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::Sides;

/// Diffing is quadratic at worst. Past this time the alignment gets coarser, and stays correct.
const PATIENCE: Duration = Duration::from_secs(1);

/// How a block's label starts, as in `G_M000_IG01`.
const LABEL_PREFIX: &str = "G_M";

/// One row of a side-by-side diff. At least one side is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub base: Option<&'a str>,
    pub diff: Option<&'a str>,
    pub changed: bool,
}

pub struct Alignment<'a> {
    pub rows: Vec<Row<'a>>,
}

impl<'a> Alignment<'a> {
    pub fn new(listings: &'a Sides<String>) -> Self {
        let lines = listings.map(|listing| code_lines(listing).collect::<Vec<_>>());
        let deadline = Instant::now() + PATIENCE;
        let mut rows = Vec::new();
        for (equal, base, diff) in runs(&lines.base, &lines.diff, without_label_number, deadline) {
            let (base, diff) = (&lines.base[base], &lines.diff[diff]);
            if equal {
                rows.extend(side_by_side(base, diff));
            } else {
                for (_, left, right) in runs(base, diff, opcode, deadline) {
                    rows.extend(side_by_side(&base[left], &diff[right]));
                }
            }
        }
        forgive_renamed_labels(&mut rows);
        Self { rows }
    }

    /// The runs of rows that lie within `context` rows of a change.
    pub fn hunks(&self, context: usize) -> Vec<Range<usize>> {
        let mut hunks: Vec<Range<usize>> = Vec::new();
        for index in (0..self.rows.len()).filter(|&index| self.rows[index].changed) {
            let around = index.saturating_sub(context)..self.rows.len().min(index + context + 1);
            match hunks.last_mut() {
                Some(last) if around.start <= last.end + 1 => last.end = around.end,
                _ => hunks.push(around),
            }
        }
        hunks
    }

    /// The changes as the lines of a unified diff, with `...` between hunks.
    pub fn unified(&self, context: usize) -> Vec<String> {
        let hunk_lines = |hunk: Range<usize>| {
            let mut lines = Vec::new();
            for run in self.rows[hunk].chunk_by(|a, b| a.changed == b.changed) {
                let changed = run[0].changed;
                lines.extend(run.iter().filter(|_| changed).filter_map(|row| row.base).map(|line| format!("-{line}")));
                let mark = if changed { '+' } else { ' ' };
                lines.extend(run.iter().filter_map(|row| row.diff).map(|line| format!("{mark}{line}")));
            }
            lines
        };
        self.hunks(context).into_iter().map(hunk_lines).collect::<Vec<_>>().join(&" ...".to_owned())
    }
}

/// The lines of a listing that say what the code is: no commentary, no offsets, no blank lines.
pub fn code_lines(listing: &str) -> impl Iterator<Item = &str> {
    let lines = listing.lines().map(|line| line.split_once(";;").map_or(line, |(code, _)| code).trim_end());
    lines.filter(|line| !line.is_empty() && !line.trim_start().starts_with(';'))
}

/// The text before a line's label, the label, and the text after it.
fn split_label(line: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = line.split_at(line.find(LABEL_PREFIX)?);
    let (label, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    label.contains("_IG").then_some((before, label, after))
}

pub fn without_label_number(line: &str) -> Cow<'_, str> {
    split_label(line).map_or(line.into(), |(before, _, after)| format!("{before}{LABEL_PREFIX}{after}").into())
}

fn opcode(line: &str) -> Cow<'_, str> {
    without_label_number(line.split_whitespace().next().unwrap_or_default())
}

/// Splits both sides into runs that are equal, or not, under `key`.
fn runs<'a, K: Hash + Ord>(
    base: &[&'a str],
    diff: &[&'a str],
    key: impl Fn(&'a str) -> K,
    deadline: Instant,
) -> Vec<(bool, Range<usize>, Range<usize>)> {
    let [base, diff] = [base, diff].map(|lines| lines.iter().map(|line| key(line)).collect::<Vec<_>>());
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &base, &diff, Some(deadline));
    let mut runs: Vec<(bool, Range<usize>, Range<usize>)> = Vec::new();
    let (mut base_at, mut diff_at) = (0, 0);
    for operation in operations {
        let equal = operation.tag() == DiffTag::Equal;
        let (base_end, diff_end) = (base_at + operation.old_range().len(), diff_at + operation.new_range().len());
        runs.push((equal, base_at..base_end, diff_at..diff_end));
        (base_at, diff_at) = (base_end, diff_end);
    }
    runs
}

fn side_by_side<'a>(base: &[&'a str], diff: &[&'a str]) -> impl Iterator<Item = Row<'a>> {
    (0..base.len().max(diff.len())).map(move |index| {
        let (base, diff) = (base.get(index).copied(), diff.get(index).copied());
        Row { base, diff, changed: base != diff }
    })
}

fn forgive_renamed_labels(rows: &mut [Row<'_>]) {
    fn labels<'a>(row: &Row<'a>) -> Option<(&'a str, &'a str, bool)> {
        let (base, diff) = (split_label(row.base?)?, split_label(row.diff?)?);
        ((base.0, base.2) == (diff.0, diff.2)).then_some((base.1, diff.1, base.0.is_empty()))
    }
    let definitions = rows.iter().filter_map(labels).filter(|&(_, _, is_definition)| is_definition);
    let renamed: HashMap<&str, &str> = definitions.map(|(base, diff, _)| (base, diff)).collect();
    for row in rows.iter_mut().filter(|row| row.changed) {
        row.changed = labels(row).is_none_or(|(base, diff, _)| renamed.get(base) != Some(&diff));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn listings(base: &[&str], diff: &[&str]) -> Sides<String> {
        Sides::new(base.join("\n"), diff.join("\n"))
    }

    #[test]
    fn an_instruction_stays_beside_its_counterpart_when_its_register_changes() {
        let listings = listings(&["push rbx", "add ebx, 1", "ret"], &["; comment", "add eax, 1", "ret"]);
        let rows: Vec<_> = Alignment::new(&listings).rows.iter().map(|row| (row.base, row.diff)).collect();
        assert_eq!(
            rows,
            [(Some("push rbx"), None), (Some("add ebx, 1"), Some("add eax, 1")), (Some("ret"), Some("ret"))]
        );
    }

    #[test]
    fn renumbered_labels_are_no_change() {
        let listings = listings(
            &[" je G_M000_IG02", " nop", "G_M000_IG02:  ;; offset=0x0004", " ret"],
            &["G_M000_IG02:", " je G_M000_IG03", " nop", "G_M000_IG03:  ;; offset=0x0008", " ret"],
        );
        assert_eq!(Alignment::new(&listings).unified(0), ["+G_M000_IG02:"]);
    }

    #[test]
    fn a_jump_to_another_block_is_a_change() {
        let listings = listings(
            &["G_M000_IG01:", " nop", "G_M000_IG02:", " jmp G_M000_IG01"],
            &["G_M000_IG01:", " nop", "G_M000_IG02:", " jmp G_M000_IG02"],
        );
        assert_eq!(Alignment::new(&listings).unified(0), ["- jmp G_M000_IG01", "+ jmp G_M000_IG02"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_line_appears_once_and_in_order(base in "([a-c] [x-z]\n){0,20}", diff in "([a-c] [x-z]\n){0,20}") {
            let listings = Sides::new(base, diff);
            let rows = Alignment::new(&listings).rows;
            prop_assert!(rows.iter().filter_map(|row| row.base).eq(listings.base.lines()));
            prop_assert!(rows.iter().filter_map(|row| row.diff).eq(listings.diff.lines()));
            prop_assert_eq!(rows.iter().any(|row| row.changed), listings.base != listings.diff);
        }
    }
}
