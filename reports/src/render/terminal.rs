//! Plain text with aligned columns, coloured on request.

use tabled::builder::Builder;
use tabled::settings::object::{Columns, Rows};
use tabled::settings::{Alignment, Color, Padding, Style};

use super::TerminalOptions;
use super::text::{self, printable};
use crate::view::{Block, Cell, Table, Tone};

pub fn render(blocks: &[Block], options: TerminalOptions) -> String {
    let mut terminal = Terminal { text: String::new(), color: options.color };
    terminal.blocks(blocks, 0);
    terminal.text
}

struct Terminal {
    text: String,
    color: bool,
}

pub(super) fn color_of(tone: Tone) -> Option<Color> {
    match tone {
        Tone::Plain => None,
        Tone::Good => Some(Color::FG_GREEN),
        Tone::Bad => Some(Color::FG_RED),
        Tone::Warning => Some(Color::FG_YELLOW),
        Tone::Muted => Some(Color::new("\u{1b}[2m", "\u{1b}[22m")),
    }
}

impl Terminal {
    fn paint(&self, text: &str, color: Option<Color>) -> String {
        color.filter(|_| self.color).map_or_else(|| text.into(), |color| color.colorize(text))
    }

    fn cell(&self, cell: &Cell) -> String {
        self.paint(&printable(&cell.text), color_of(cell.tone))
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.text.extend(["  ".repeat(depth).as_str(), line.trim_end(), "\n"]);
    }

    fn blocks(&mut self, blocks: &[Block], depth: usize) {
        for (index, block) in blocks.iter().enumerate() {
            let runs_on = match (blocks[..index].last(), block) {
                (Some(Block::Text(before)), Block::Text(cell)) => before.tone == cell.tone || depth > 0,
                (Some(Block::Table(_)), Block::Text(cell)) => cell.tone == Tone::Muted,
                (None, _) | (_, Block::Diff(_)) => true,
                _ => false,
            };
            if !runs_on {
                self.text.push('\n');
            }
            self.block(block, depth);
        }
    }

    fn block(&mut self, block: &Block, depth: usize) {
        match block {
            Block::Text(cell) => self.line(depth, &self.cell(cell)),
            Block::Table(table) => self.table(table, depth),
            Block::Diff(lines) => {
                for line in lines {
                    let tone = match line.as_bytes().first() {
                        Some(b'-') => Tone::Bad,
                        Some(b'+') => Tone::Good,
                        _ => Tone::Plain,
                    };
                    self.line(depth, &self.cell(&Cell::text(line).toned(tone)));
                }
            }
            Block::Plot(plot) => {
                for line in text::plot(plot, |mark, tone| self.paint(mark, color_of(tone))) {
                    self.line(depth, &line);
                }
            }
            Block::Section(section) => {
                self.line(depth, &self.paint(&self.cell(&section.title), Some(Color::BOLD)));
                self.blocks(&section.blocks, depth + 1);
            }
        }
    }

    fn table(&mut self, table: &Table, depth: usize) {
        let mut builder = Builder::new();
        let header_rows = usize::from(!table.header.is_empty());
        if header_rows > 0 {
            builder.push_record(&table.header);
        }
        for row in &table.rows {
            builder.push_record(row.iter().map(|cell| printable(&cell.text)));
        }
        let mut grid = builder.build();
        grid.with(Style::empty()).with(Padding::new(0, 2, 0, 0));
        for column in (0..table.columns()).filter(|&column| table.is_numeric(column)) {
            grid.modify(Columns::one(column), Alignment::right());
        }
        if self.color {
            grid.modify(Rows::new(..header_rows), color_of(Tone::Muted).unwrap_or_default());
            for (row, cells) in table.rows.iter().enumerate() {
                for (column, color) in cells.iter().enumerate().filter_map(|(i, cell)| Some((i, color_of(cell.tone)?)))
                {
                    grid.modify((row + header_rows, column), color);
                }
            }
        }
        grid.to_string().lines().for_each(|line| self.line(depth, line));
        if let Some(note) = table.omitted_note() {
            self.block(&Block::aside(note), depth);
        }
    }
}
