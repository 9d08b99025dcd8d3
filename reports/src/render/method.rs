//! One method's two listings side by side, for a terminal.

use std::fmt::Write;

use super::printable;
use super::terminal::color_of;
use crate::Sides;
use crate::causes::Detail;
use crate::diff::{Alignment, Row, ir};
use crate::listing::{Line, Listing, Mark};
use crate::numbers::change;
use crate::view::{Tone, causes};

/// Unchanged lines shown around a change.
const CONTEXT_LINES: usize = 3;
/// A longer line goes on in the next row.
const WIDEST_CODE: usize = 56;
const LEGEND: &str = "Between the sides, * is a change and ~ only another register or frame offset. Each | is a loop, \
                      and #N is inlinee N.";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Changes,
}

pub struct MethodDiff<'a> {
    pub listings: &'a Sides<Listing>,
    pub details: &'a [Detail],
    pub first_pass: Option<&'a str>,
    /// Each side's IR after that pass.
    pub dumps: Option<Sides<&'a str>>,
    pub extent: Extent,
    pub color: bool,
}

/// One side of a row.
struct Half {
    margin: String,
    code: String,
}

impl MethodDiff<'_> {
    pub fn text(&self) -> String {
        let mut lines = Vec::from_iter(causes::sentences(self.details, self.first_pass).map(|text| printable(&text)));
        if let (Some(pass), Some(dumps)) = (self.first_pass, self.dumps) {
            lines.push(format!("\nThe IR after {}, without mere changes of numbering:", printable(pass)));
            let tone = |line: &str| match line.as_bytes().first() {
                Some(b'-') => Tone::Bad,
                Some(b'+') => Tone::Good,
                _ => Tone::Plain,
            };
            lines.extend(ir::unified(dumps, CONTEXT_LINES).iter().map(|line| self.paint(&printable(line), tone(line))));
        }
        if self.extent == Extent::Whole {
            for (side, listing) in
                self.listings.named().into_iter().filter(|(_, own)| !own.inlines.to_string().is_empty())
            {
                lines.push(format!("\nInlining in the {side}:"));
                lines.extend(listing.inlines.to_string().lines().map(printable));
            }
        }
        let jits = self.listings.map(|listing| printable(&listing.header.jit));
        if self.extent == Extent::Whole && !jits.base.is_empty() {
            lines.push(format!(
                "\nOn the left is the base, by {}. On the right is the diff, by {}.",
                jits.base, jits.diff
            ));
        }
        let bytes = self.listings.map(|listing| listing.header.code_bytes.unwrap_or(0));
        lines.push(format!("\nFrom {} bytes to {}: {}", bytes.base, bytes.diff, change(bytes)));
        lines.extend((self.extent == Extent::Whole).then(|| self.paint(LEGEND, Tone::Muted)));
        lines.extend(self.rows());
        lines.join("\n") + "\n"
    }

    fn paint(&self, text: &str, tone: Tone) -> String {
        color_of(tone).filter(|_| self.color).map_or_else(|| text.into(), |color| color.colorize(text))
    }

    fn rows(&self) -> Vec<String> {
        let alignment = Alignment::new(self.listings);
        let marks = alignment.marks(self.listings);
        let hunks = match self.extent {
            Extent::Whole => Vec::from_iter(std::iter::once(0..alignment.rows.len())),
            Extent::Changes => alignment.hunks(CONTEXT_LINES),
        };
        let hunks = Vec::from_iter(hunks.into_iter().map(|hunk| halves(&alignment.rows[hunk.clone()], &marks[hunk])));
        let all = || hunks.iter().flatten().flat_map(|(_, halves)| [&halves.base, &halves.diff]);
        let margin_width = all().map(|half| half.margin.len()).max().unwrap_or(0);
        let code_width = all().map(|half| half.code.chars().count()).max().unwrap_or(0).clamp(1, WIDEST_CODE);
        let rows = |hunk: &Vec<(Row, Sides<Half>)>| {
            Vec::from_iter(hunk.iter().flat_map(|(row, halves)| self.row(row, halves, margin_width, code_width)))
        };
        Vec::from_iter(hunks.iter().map(rows)).join(&"...".to_owned())
    }

    fn row(&self, row: &Row, halves: &Sides<Half>, margin_width: usize, code_width: usize) -> Vec<String> {
        let (sign, tones) = match (row.base, row.diff) {
            _ if !row.changed => (' ', Sides::new(Tone::Plain, Tone::Plain)),
            _ if row.is_rename() => ('~', Sides::new(Tone::Warning, Tone::Warning)),
            (Some(_), None) => ('-', Sides::new(Tone::Bad, Tone::Plain)),
            (None, Some(_)) => ('+', Sides::new(Tone::Plain, Tone::Good)),
            _ => ('*', Sides::new(Tone::Bad, Tone::Good)),
        };
        let codes = halves.map(|half| Vec::from_iter(half.code.chars()));
        let height = codes.base.len().max(codes.diff.len()).div_ceil(code_width);
        let cell = |half: &Half, code: &[char], tone, part: usize| {
            let margin = if part == 0 { half.margin.as_str() } else { "" };
            let code = String::from_iter(code.chunks(code_width).nth(part).unwrap_or_default());
            let padding = " ".repeat(code_width - code.chars().count());
            let margin = self.paint(&format!("{margin:margin_width$}"), Tone::Muted);
            format!("{margin} {}{padding}", self.paint(&code, tone))
        };
        let line = |part| {
            let base = cell(&halves.base, &codes.base, tones.base, part);
            format!("{base} {sign} {}", cell(&halves.diff, &codes.diff, tones.diff, part)).trim_end().to_owned()
        };
        (0..height).map(line).collect()
    }
}

/// A margin gives the IL offset only where that changes.
fn halves<'a>(rows: &[Row<'a>], marks: &[Sides<Option<Mark>>]) -> Vec<(Row<'a>, Sides<Half>)> {
    let half = |line: Option<Line>, mark: Option<Mark>, shown: &mut Option<_>| {
        let Mark { position, loop_depth } = mark.unwrap_or_default();
        let mut margin = "|".repeat(loop_depth.into());
        if let Some(position) = position.filter(|&position| shown.replace(position) != Some(position)) {
            _ = write!(margin, "IL_{:04x}", position.il_offset);
            margin.extend((position.inlinee != 0).then(|| format!(" #{}", position.inlinee)));
        }
        let code = match line {
            Some(Line::Instruction(instruction)) => format!("  {instruction}"),
            line => line.map(|line| line.to_string()).unwrap_or_default(),
        };
        Half { margin, code: printable(&code) }
    };
    let mut shown = Sides::new(None, None);
    let both = |(row, marks): (&Row<'a>, &Sides<Option<Mark>>)| {
        (*row, Sides::new(half(row.base, marks.base, &mut shown.base), half(row.diff, marks.diff, &mut shown.diff)))
    };
    rows.iter().zip(marks).map(both).collect()
}
