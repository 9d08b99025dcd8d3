//! What the terminal and Markdown share: keeping text on its line, and plots drawn in characters.

use crate::view::{Plot, Tone};

/// The rows of a plot.
const PLOT_HEIGHT: usize = 7;

/// The columns that a plot tries to stay within.
const PLOT_WIDTH: usize = 90;

/// Spells out each character with which a name could stop being text in a terminal or a log.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for (offset, character) in text.char_indices() {
        let (before, rest) = text.split_at(offset);
        // GitHub Actions obeys a line that starts with `::`.
        let starts_command = rest.starts_with("::") && before.trim_start_matches(' ').is_empty();
        if character.is_control() {
            printable.extend(character.escape_default());
        } else if starts_command || is_hazard(before, character) {
            printable.extend(character.escape_unicode());
        } else {
            printable.push(character);
        }
    }
    printable
}

/// Whether `character` could break or reorder a line, command a terminal, or complete a CI server's command such as
/// `##[error]` or `##vso[task.complete]`.
pub(super) fn is_hazard(before: &str, character: char) -> bool {
    match character {
        '[' => before.trim_end_matches(|letter: char| letter.is_ascii_alphabetic()).ends_with("##"),
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    }
}

/// The lines of a plot. A commit that moved the value is an arrowhead, any other a dot.
pub fn plot(plot: &Plot, paint: impl Fn(&str, Tone) -> String) -> Vec<String> {
    let rows = if plot.top == plot.bottom { 1 } else { PLOT_HEIGHT };
    let margin = plot.top.chars().count().max(plot.bottom.chars().count());
    let gap = " ".repeat((PLOT_WIDTH / plot.points.len().max(1)).clamp(1, 4) - 1);
    let line = |row: usize| {
        let label = [(rows - 1, &plot.top), (0, &plot.bottom)].into_iter().find(|&(at, _)| at == row);
        let mut line = format!("{:>margin$} │", label.map_or("", |(_, label)| label));
        for point in &plot.points {
            let here = point.height.is_some_and(|height| (height * (rows - 1) as f64).round() as usize == row);
            line += &gap;
            line += &match point.tone {
                _ if !here => " ".into(),
                Tone::Good => paint("▼", Tone::Good),
                Tone::Bad => paint("▲", Tone::Bad),
                _ => "·".into(),
            };
        }
        line.trim_end().to_owned()
    };
    let axis = format!("{:margin$} └{}", "", "─".repeat(plot.points.len() * (gap.len() + 1)));
    (0..rows).rev().map(line).chain([axis]).collect()
}
