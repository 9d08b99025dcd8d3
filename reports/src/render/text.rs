//! What the terminal and Markdown share: keeping text on its line, and plots drawn in characters.

use crate::view::{Plot, Tone};

/// The rows of a plot.
const PLOT_HEIGHT: usize = 7;

/// The columns that a plot tries to stay within.
const PLOT_WIDTH: usize = 90;

/// Spells out control characters, with which a name could break a line or command a terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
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
