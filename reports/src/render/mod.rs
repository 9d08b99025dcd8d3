//! The formats, one file each.

mod csv;
mod html;
mod json;
mod markdown;
mod terminal;
mod text;

use crate::view::{self, Room};
use crate::{Comparison, History, Replay};

/// The formats that go to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    /// Short enough for a pull-request comment.
    Markdown,
    /// One file that needs no other.
    Html,
    /// One row per context, with the columns of SuperPMI's details file.
    Csv,
}

#[derive(Clone, Copy, Debug)]
pub struct TerminalOptions {
    pub color: bool,
    /// How many methods each list of the largest changes holds.
    pub top: usize,
    /// How many improvements, and how many regressions, are shown as diffs.
    pub examples: usize,
}

impl TerminalOptions {
    fn room(self) -> Room {
        Room {
            rows: self.top.min(usize::from(u16::MAX)),
            examples: self.examples.min(usize::from(u16::MAX)),
            diff_lines: 40,
        }
    }
}

/// A result that can be written in every format.
pub trait Report {
    fn terminal(&self, options: TerminalOptions) -> String;
    fn render(&self, format: Format) -> String;
}

impl Report for Comparison {
    fn terminal(&self, options: TerminalOptions) -> String {
        terminal::render(&view::comparison(self, options.room()), options.color)
    }

    fn render(&self, format: Format) -> String {
        match format {
            Format::Json => json::render(self),
            Format::Markdown => markdown::render(|room| view::superpmi::layout(self, room)),
            Format::Html => html::comparison(self),
            Format::Csv => csv::comparison(self),
        }
    }
}

impl Report for Replay {
    fn terminal(&self, options: TerminalOptions) -> String {
        terminal::render(&view::replay::layout(self, options.room()), options.color)
    }

    fn render(&self, format: Format) -> String {
        match format {
            Format::Json => json::render(self),
            Format::Markdown => markdown::render(|room| view::replay::layout(self, room)),
            Format::Html => html::page("replay", &view::replay::layout(self, html::ROOM)),
            Format::Csv => csv::replay(self),
        }
    }
}

impl Report for History {
    fn terminal(&self, options: TerminalOptions) -> String {
        terminal::render(&view::history::layout(self), options.color)
    }

    fn render(&self, format: Format) -> String {
        match format {
            Format::Json => json::render(self),
            Format::Markdown => markdown::render(|_| view::history::layout(self)),
            Format::Html => html::page("history", &view::history::layout(self)),
            Format::Csv => csv::history(self),
        }
    }
}
