//! Lines up two listings.
//!
//! Equal lines are matched first. What lies between them is then matched by opcode, so that an instruction whose
//! register changed still stands beside its counterpart. Labels are numbered in order, so one new block renames all
//! that follow; a line that differs only by such a renaming counts as unchanged. The fallbacks among a loop's
//! [`clones`] are matched with nothing.
//!
//! The matching is Myers's algorithm with the cut-offs that Git uses. They bound its work by the length of the input,
//! so the result never depends on the machine or its load.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::clones;
use crate::Sides;
use crate::listing::{Block, Label, Line, Listing, Mark, Piece};

/// One row of a side-by-side diff. At least one side is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    pub base: Option<Line<'a>>,
    pub diff: Option<Line<'a>>,
    pub changed: bool,
}

pub struct Alignment<'a> {
    pub rows: Vec<Row<'a>>,
}

/// A stretch of both sides that either matches line for line, or not at all.
struct Run<'l, 'a> {
    lines: Sides<&'l [Line<'a>]>,
    matches: bool,
}

/// One side's lines.
#[derive(Default)]
struct Parts<'a> {
    compared: Vec<Line<'a>>,
    /// Those that have no counterpart whatever they read like, each with the number of compared lines before it.
    set_aside: Vec<(usize, Line<'a>)>,
}

impl<'a> Parts<'a> {
    fn of(own: &'a Listing, other: &Listing) -> Self {
        let line_count = |block: &Block| usize::from(block.label.is_some()) + block.instructions.len();
        let blocks = own.blocks.iter().zip(clones::fallback_blocks(own, other));
        let mut is_aside = blocks.flat_map(|(block, is_fallback)| std::iter::repeat_n(is_fallback, line_count(block)));
        let mut parts = Self::default();
        for line in own.lines() {
            match is_aside.next() {
                Some(true) => parts.set_aside.push((parts.compared.len(), line)),
                _ => parts.compared.push(line),
            }
        }
        parts
    }

    /// Gives each line that was set aside a row of its own, on its `side`.
    fn put_back(
        &self,
        rows: Vec<Row<'a>>,
        side: impl for<'r> Fn(&'r mut Row<'a>) -> &'r mut Option<Line<'a>>,
    ) -> Vec<Row<'a>> {
        let alone = |&(_, line): &(usize, Line<'a>)| {
            let mut row = Row { base: None, diff: None, changed: true };
            *side(&mut row) = Some(line);
            row
        };
        let mut aside = self.set_aside.iter().peekable();
        let mut all = Vec::with_capacity(rows.len() + aside.len());
        let mut passed = 0;
        for mut row in rows {
            all.extend(std::iter::from_fn(|| aside.next_if(|&&(before, _)| before == passed)).map(alone));
            passed += usize::from(side(&mut row).is_some());
            all.push(row);
        }
        all.extend(aside.map(alone));
        all
    }
}

impl<'a> Alignment<'a> {
    pub fn new(listings: &'a Sides<Listing>) -> Self {
        let Sides { base, diff } = listings;
        let parts = Sides::new(Parts::of(base, diff), Parts::of(diff, base));
        let lines = parts.map(|parts| parts.compared.as_slice());
        let mut rows = Vec::new();
        for run in runs(lines, line_key) {
            if run.matches {
                rows.extend(side_by_side(run.lines));
            } else {
                rows.extend(runs(run.lines, opcode_key).into_iter().flat_map(|run| side_by_side(run.lines)));
            }
        }
        rows = parts.base.put_back(rows, |row| &mut row.base);
        rows = parts.diff.put_back(rows, |row| &mut row.diff);
        forgive_renamed_labels(&mut rows);
        Self { rows }
    }

    /// For each row, the marks of its lines. `listings` are those that were aligned.
    pub fn marks(&self, listings: &Sides<Listing>) -> Vec<Sides<Option<Mark>>> {
        let Sides { mut base, mut diff } = listings.map(Listing::marks);
        let marks = |row: &Row| Sides::new(row.base.and_then(|_| base.next()), row.diff.and_then(|_| diff.next()));
        self.rows.iter().map(marks).collect()
    }

    /// The runs of rows that lie within `context` rows of a change.
    pub fn hunks(&self, context: usize) -> Vec<Range<usize>> {
        hunks(self.rows.iter().map(|row| row.changed), context)
    }

    /// The changes as the lines of a unified diff, with `...` between hunks, and the diff's source where it is known.
    pub fn unified(&self, context: usize) -> Vec<String> {
        let hunk_lines = |hunk: Range<usize>| {
            let mut lines = Vec::new();
            let mut shown = None;
            for run in self.rows[hunk].chunk_by(|a, b| a.changed == b.changed) {
                let changed = run[0].changed;
                lines.extend(run.iter().filter(|_| changed).filter_map(|row| row.base).map(|line| format!("-{line}")));
                let mark = if changed { '+' } else { ' ' };
                for line in run.iter().filter_map(|row| row.diff) {
                    let source = line.instruction().and_then(|instruction| instruction.source.as_deref());
                    lines.extend(
                        source.filter(|&text| shown.replace(text) != Some(text)).map(|text| format!(" ; {text}")),
                    );
                    lines.push(format!("{mark}{line}"));
                }
            }
            lines
        };
        self.hunks(context).into_iter().map(hunk_lines).collect::<Vec<_>>().join(&" ...".to_owned())
    }
}

/// The runs of rows that lie within `context` rows of one that has changed.
pub(super) fn hunks(changed: impl ExactSizeIterator<Item = bool>, context: usize) -> Vec<Range<usize>> {
    let rows = changed.len();
    let mut hunks: Vec<Range<usize>> = Vec::new();
    for (index, _) in changed.enumerate().filter(|&(_, changed)| changed) {
        let around = index.saturating_sub(context)..rows.min(index + context + 1);
        match hunks.last_mut() {
            Some(last) if around.start <= last.end + 1 => last.end = around.end,
            _ => hunks.push(around),
        }
    }
    hunks
}

/// Feeds `hasher` all of `line` but the numbers of its labels.
pub fn hash_line(line: Line, hasher: &mut impl Hasher) {
    line.for_each_piece(|piece| match piece {
        Piece::Text(text) => text.hash(hasher),
        Piece::Label(_) => hasher.write_u8(0),
    });
}

/// Two lines that share a key by accident are only lined up. They still show as changed.
pub fn line_key(line: Line) -> u64 {
    let mut hasher = FxHasher::default();
    hash_line(line, &mut hasher);
    hasher.finish()
}

fn opcode_key(line: Line<'_>) -> &str {
    match line {
        Line::Label(_) => ":",
        Line::Instruction(instruction) => &instruction.mnemonic,
        Line::Entry(entry) => entry.text.split(' ').next().unwrap_or_default(),
    }
}

/// Splits both sides into runs that are equal, or not, under `key`.
fn runs<'l, 'a, K: Hash + Eq>(lines: Sides<&'l [Line<'a>]>, key: impl Fn(Line<'a>) -> K) -> Vec<Run<'l, 'a>> {
    let Sides { base, diff } = lines;
    if base.is_empty() || diff.is_empty() {
        return vec![Run { lines, matches: false }];
    }
    let mut input =
        InternedInput { before: Vec::new(), after: Vec::new(), interner: imara_diff::Interner::new(base.len()) };
    input.update_before(base.iter().copied().map(&key));
    input.update_after(diff.iter().copied().map(&key));
    let mut edits = Diff::compute(Algorithm::Myers, &input);
    edits.postprocess_no_heuristic(&input);

    let mut runs = Vec::new();
    let mut done = Sides::new(0, 0);
    let mut cut_at = |end: Sides<usize>| {
        let start = std::mem::replace(&mut done, end);
        Sides::new(&base[start.base..end.base], &diff[start.diff..end.diff])
    };
    for hunk in edits.hunks() {
        let ranges = Sides::new(hunk.before, hunk.after);
        runs.push(Run { lines: cut_at(ranges.map(|range| range.start as usize)), matches: true });
        runs.push(Run { lines: cut_at(ranges.map(|range| range.end as usize)), matches: false });
    }
    runs.push(Run { lines: cut_at(Sides::new(base.len(), diff.len())), matches: true });
    runs
}

fn side_by_side<'a>(lines: Sides<&[Line<'a>]>) -> impl Iterator<Item = Row<'a>> {
    (0..lines.base.len().max(lines.diff.len())).map(move |index| {
        let Sides { base, diff } = lines.map(|side| side.get(index).copied());
        Row { base, diff, changed: base != diff }
    })
}

fn forgive_renamed_labels(rows: &mut [Row<'_>]) {
    let definition = |row: &Row| match (row.base, row.diff) {
        (Some(Line::Label(base)), Some(Line::Label(diff))) => Some((base, diff)),
        _ => None,
    };
    let renamed: HashMap<Label, Label> = rows.iter().filter_map(definition).collect();
    for row in rows.iter_mut().filter(|row| row.changed) {
        let (Some(base), Some(diff)) = (row.base, row.diff) else { continue };
        let after_renaming = pieces(base).into_iter().map(|piece| match piece {
            Piece::Label(label) => renamed.get(&label).copied().map(Piece::Label),
            Piece::Text(_) => Some(piece),
        });
        row.changed = !after_renaming.eq(pieces(diff).into_iter().map(Some));
    }
}

fn pieces(line: Line<'_>) -> SmallVec<[Piece<'_>; 6]> {
    let mut pieces = SmallVec::new();
    line.for_each_piece(|piece| pieces.push(piece));
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn listings(base: &[&str], diff: &[&str]) -> Sides<Listing> {
        Sides::new(base.join("\n"), diff.join("\n")).read()
    }

    /// The changed lines, with single spaces.
    fn changes(base: &[&str], diff: &[&str]) -> Vec<String> {
        let lines = Alignment::new(&listings(base, diff)).unified(0);
        lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn an_instruction_stays_beside_its_counterpart_when_its_register_changes() {
        let listings = listings(&["push rbx", "add ebx, 1", "ret"], &["; comment", "add eax, 1", "ret"]);
        let rows = Alignment::new(&listings).rows;
        let opcodes: Vec<_> = rows.iter().map(|row| (row.base.map(opcode_key), row.diff.map(opcode_key))).collect();
        assert_eq!(opcodes, [(Some("push"), None), (Some("add"), Some("add")), (Some("ret"), Some("ret"))]);
    }

    #[test]
    fn a_loop_stands_beside_the_clone_that_runs_in_its_place() {
        let listing = |code: &str| code.replace(';', "\n").replace("@L", "G_M000_IG0");
        let body = |x: &str| format!("mov {x}, dword ptr [rdi];imul {x}, esi;shl {x}, 2;add eax, {x};dec edx");
        let [slow, fast] = ["ecx", "ebx"].map(body);
        let beside_the_original = |diff: String| {
            let listings = Sides::new(listing(&format!("@L1:;{slow};jne @L1;ret")), listing(&diff)).read();
            let rows = Alignment::new(&listings).rows;
            assert!(rows.iter().filter_map(|row| row.diff).eq(listings.diff.lines()));
            let row = rows.iter().find(|row| row.base.map(opcode_key) == Some("imul")).unwrap();
            row.diff.unwrap().instruction().unwrap().operands[0].text.clone()
        };
        assert_eq!(beside_the_original(format!("jl @L2;@L1:;{fast};jne @L1;ret;@L2:;{slow};jne @L2;ret")), "ebx");
        // A loop that runs after another is no clone of it.
        assert_eq!(beside_the_original(format!("@L1:;{fast};jne @L1;nop;@L2:;{slow};jne @L2;ret")), "ecx");
    }

    #[test]
    fn renumbered_labels_are_no_change() {
        let base = ["je G_M000_IG02", "nop", "G_M000_IG02:", "ret", "G_M000_IG03:", "EH try G_M000_IG02..G_M000_IG03"];
        let mut diff = base.map(|line| line.replace("03", "04").replace("02", "03")).to_vec();
        diff.insert(0, "G_M000_IG02:".into());
        assert_eq!(changes(&base, &Vec::from_iter(diff.iter().map(String::as_str))), ["+G_M000_IG02:"]);
    }

    #[test]
    fn a_jump_to_another_block_is_a_change() {
        let jump = |line| ["G_M000_IG01:", "nop", "G_M000_IG02:", line];
        assert_eq!(
            changes(&jump("jmp G_M000_IG01"), &jump("jmp G_M000_IG02")),
            ["- jmp G_M000_IG01", "+ jmp G_M000_IG02"]
        );
    }

    #[test]
    fn a_literal_is_compared_whatever_it_holds() {
        for [old, new] in
            [["a ;; b", "a ;; c"], ["G_M000_IG02", "G_M000_IG03"], ["a  b", "a b"], ["\\\", 1", "\\\", 2"]]
        {
            let base = ["G_M000_IG02:", &format!("mov rdi, \"{old}\"")];
            let diff = ["G_M000_IG03:", &format!("mov rdi, \"{new}\"")];
            assert_eq!(changes(&base, &diff).len(), 2, "{old}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_line_appears_once_and_in_order(base in "([a-c] [x-z]\n){0,20}", diff in "([a-c] [x-z]\n){0,20}") {
            let texts = Sides::new(base, diff);
            let listings = texts.read();
            let rows = Alignment::new(&listings).rows;
            prop_assert!(rows.iter().filter_map(|row| row.base).eq(listings.base.lines()));
            prop_assert!(rows.iter().filter_map(|row| row.diff).eq(listings.diff.lines()));
            prop_assert_eq!(rows.iter().any(|row| row.changed), texts.base != texts.diff);
        }
    }
}
