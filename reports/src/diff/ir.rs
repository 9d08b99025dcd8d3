//! Lines up two texts about jit-core's IR, such as dumps.
//!
//! Values, blocks and locals are numbered as they are made, so one new instruction renames all that follow. Lines are
//! therefore matched without those numbers, and without the IL offsets at their ends.

use std::collections::HashMap;

use imara_diff::{Algorithm, Diff, InternedInput, Interner};

use super::align::hunks;
use crate::Sides;

/// What stands before the number of a value, a block, a local, a layout, a virtual register and a node.
const PREFIXES: [&str; 6] = ["v", "b", "l", "layout", "%", "n"];

/// The indices of two lines that stand side by side. At least one is present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub lines: Sides<Option<usize>>,
    /// Whether they read the same, but for their numbers.
    pub are_alike: bool,
}

pub fn align(lines: Sides<&[&str]>) -> Vec<Pair> {
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(lines.base.len()) };
    input.update_before(lines.base.iter().map(|line| unnumbered(line)));
    input.update_after(lines.diff.iter().map(|line| unnumbered(line)));
    let edits = Diff::compute(Algorithm::Myers, &input);
    let mut pairs = Vec::new();
    let mut done = Sides::new(0, 0);
    let mut advance = |end: Sides<usize>, are_alike| {
        while done != end {
            let next = |done: &mut usize, end| (*done < end).then(|| std::mem::replace(done, *done + 1));
            pairs.push(Pair {
                lines: Sides::new(next(&mut done.base, end.base), next(&mut done.diff, end.diff)),
                are_alike,
            });
        }
    };
    for hunk in edits.hunks() {
        let ranges = Sides::new(hunk.before, hunk.after);
        advance(ranges.map(|range| range.start as usize), true);
        advance(ranges.map(|range| range.end as usize), false);
    }
    advance(lines.map(|side| side.len()), true);
    pairs
}

/// The lines of a unified diff, with `...` between hunks. A line whose names all stand for what they stood for on the
/// other side is unchanged.
pub(crate) fn unified(texts: Sides<&str>, context: usize) -> Vec<String> {
    let lines = texts.map(|text| Vec::from_iter(text.lines()));
    let mut renamed = HashMap::new();
    let mut pairs = align(lines.map(Vec::as_slice));
    for pair in pairs.iter_mut().filter(|pair| pair.are_alike) {
        let Sides { base: Some(base), diff: Some(diff) } = pair.lines else { continue };
        let names = words(lines.base[base]).zip(words(lines.diff[diff])).filter(|(old, _)| is_name(old));
        pair.are_alike = names.filter(|&(old, new)| *renamed.entry(old).or_insert(new) != new).count() == 0;
    }
    let hunk_lines = |hunk: std::ops::Range<usize>| {
        let mut shown = Vec::new();
        for run in pairs[hunk].chunk_by(|a, b| a.are_alike == b.are_alike) {
            let lost = run.iter().filter(|pair| !pair.are_alike).filter_map(|pair| pair.lines.base);
            shown.extend(lost.map(|index| format!("-{}", lines.base[index])));
            let mark = if run[0].are_alike { ' ' } else { '+' };
            shown.extend(run.iter().filter_map(|pair| pair.lines.diff).map(|at| format!("{mark}{}", lines.diff[at])));
        }
        shown
    };
    let hunks = hunks(pairs.iter().map(|pair| !pair.are_alike), context);
    Vec::from_iter(hunks.into_iter().map(hunk_lines)).join(&" ...".to_owned())
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '%' | '_')
}

/// Each word with the character after it.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let line = line.rsplit_once(" at IL_").map_or(line, |(before, _)| before);
    line.split_inclusive(|character| !is_in_word(character))
}

fn word_of(piece: &str) -> &str {
    piece.trim_end_matches(|character| !is_in_word(character))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    pieces(line).map(word_of)
}

fn prefix(word: &str) -> &str {
    word.trim_end_matches(|character: char| character.is_ascii_digit())
}

fn is_name(word: &str) -> bool {
    prefix(word) != word && PREFIXES.contains(&prefix(word))
}

fn unnumbered(line: &str) -> String {
    let parts = pieces(line).map(|piece| (word_of(piece), piece));
    parts.flat_map(|(word, piece)| [if is_name(word) { prefix(word) } else { word }, &piece[word.len()..]]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_numbers_are_no_change_but_swapped_operands_are() {
        let base = "v1 = Param(0)\nv2 = Param(1)\nv3 = Neg v1 at IL_0002\nv4 = Sub v1, v2";
        let diff = "v1 = Param(0)\nv2 = Fence\nv3 = Param(1)\nv4 = Neg v1 at IL_0003\nv5 = Sub v3, v1";
        assert_eq!(unified(Sides::new(base, diff), 0), ["+v2 = Fence", " ...", "-v4 = Sub v1, v2", "+v5 = Sub v3, v1"]);
    }
}
