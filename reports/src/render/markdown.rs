//! GitHub's Markdown, cut down until it fits a pull-request comment.

use askama::filters::{Escaper, Html};

use super::text::{self, printable};
use crate::view::{Block, Cell, Kind, Room, Section, Table, Tone};

/// GitHub refuses a longer comment. It counts characters, of which there are never more than bytes.
const MAX_BYTES: usize = 65_536;

/// Longer names are cut, so that one of them cannot crowd out the rest of the report.
const MAX_TEXT_CHARS: usize = 1000;

pub const MOST_ROOM: Room = Room { rows: 10, names: 40, examples: 3, diff_lines: 250 };

/// The amounts of detail that are tried in turn, each with the most rows that any table may have.
const ATTEMPTS: [(Room, usize); 4] = [
    (MOST_ROOM, usize::MAX),
    (Room { rows: 5, names: 20, examples: 3, diff_lines: 60 }, 200),
    (Room { rows: 3, names: 12, examples: 1, diff_lines: 30 }, 50),
    (Room { rows: 1, names: 4, examples: 0, diff_lines: 0 }, 10),
];

const CUT_NOTICE: &str = "The rest is cut to fit a comment. The HTML and JSON reports have it.\n";

pub fn render(layout: impl Fn(Room) -> Vec<Block>) -> String {
    let mut parts = Vec::new();
    for (room, max_rows) in ATTEMPTS {
        parts = layout(room).iter().map(|part| block(part, max_rows)).collect();
        if parts.iter().map(String::len).sum::<usize>() <= MAX_BYTES {
            return parts.concat();
        }
    }
    let mut text = String::new();
    for part in parts {
        if text.len() + part.len() + CUT_NOTICE.len() <= MAX_BYTES {
            text += &part;
        }
    }
    text + CUT_NOTICE
}

fn block(block: &Block, max_rows: usize) -> String {
    match block {
        Block::Text(text) => format!("{}\n\n", cell(text)),
        Block::Table(rows) if rows.header.is_empty() => list(rows, max_rows),
        Block::Table(rows) => table(rows, max_rows),
        Block::Diff(lines) => fenced("diff", lines),
        Block::Plot(plot) => fenced("text", &text::plot(plot, |mark, _| mark.into())),
        Block::Section(part) => section(part, max_rows),
    }
}

fn section(section: &Section, max_rows: usize) -> String {
    // Inside an HTML tag, Markdown's escapes do not apply.
    let mut title = String::new();
    Html.write_escaped_str(&mut title, &shortened(&section.title.text)).expect("a string takes any write");
    let body: String = section.blocks.iter().map(|part| block(part, max_rows)).collect();
    let open = if section.open { " open" } else { "" };
    format!("<details{open}>\n<summary>{}</summary>\n\n{body}</details>\n\n", colored(title, section.title.tone))
}

fn list(table: &Table, max_rows: usize) -> String {
    let item = |row: &Vec<Cell>| format!("- {}\n", row.iter().map(cell).collect::<Vec<_>>().join(": "));
    table.rows.iter().take(max_rows).map(item).collect::<String>() + &ending(table, max_rows)
}

fn table(table: &Table, max_rows: usize) -> String {
    let line = |cells: Vec<String>| format!("|{}|\n", cells.join("|"));
    let rule = |column| if table.is_numeric(column) { "--:" } else { "---" }.to_owned();
    let mut text = line(table.header.clone()) + &line((0..table.columns()).map(rule).collect());
    for row in table.rows.iter().take(max_rows) {
        // A table is split at its pipes before anything else is read, even those in a code span.
        text += &line(row.iter().map(|value| cell(value).replace('|', "\\|")).collect());
    }
    text + &ending(table, max_rows)
}

fn ending(table: &Table, max_rows: usize) -> String {
    let omitted = table.omitted + table.rows.len().saturating_sub(max_rows);
    let rest = Table { header: Vec::new(), rows: Vec::new(), omitted };
    rest.omitted_note().map_or_else(|| "\n".into(), |note| format!("\n{note}\n\n"))
}

fn fenced(language: &str, lines: &[String]) -> String {
    let body: String = lines.iter().map(|line| shortened(line) + "\n").collect();
    let fence = backticks_around(&body, 3);
    format!("{fence}{language}\n{body}{fence}\n\n")
}

fn cell(cell: &Cell) -> String {
    let text = shortened(&cell.text);
    let text = match cell.kind {
        Kind::Code if !text.is_empty() => {
            let fence = backticks_around(&text, 1);
            let space = if text.contains('`') { " " } else { "" };
            format!("{fence}{space}{text}{space}{fence}")
        }
        _ => escaped(&text),
    };
    colored(text, cell.tone)
}

/// A run of backticks that `text` cannot close.
fn backticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

/// Turns each character that could start markup, a mention or a link to an issue into an entity.
fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped += &format!("&#{};", u32::from(character)),
            '@' | '#' => escaped += &format!("&#{};<!---->", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

fn colored(text: String, tone: Tone) -> String {
    let color = match tone {
        Tone::Good => "green",
        Tone::Bad => "red",
        Tone::Warning => "#d35400",
        Tone::Plain | Tone::Muted => return text,
    };
    format!("<span style=\"color:{color}\">{text}</span>")
}
