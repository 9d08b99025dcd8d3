//! The formats, one file each.

mod csv;
mod html;
mod json;
mod markdown;
mod method;
mod sarif;
mod terminal;
mod text;

use std::io::{self, Write};

pub use self::method::{Extent, MethodDiff};
pub use self::text::printable;
use crate::accumulate::{Highlights, LeftOutReasons, Reasons, ReplayTotals, feed};
use crate::view::{self, Block, Room};
use crate::{Comparison, Execution, History, Inspection, Replay};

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
    /// Findings and broken rules, at their source lines.
    Sarif,
}

#[derive(Clone, Copy, Debug)]
pub struct TerminalOptions {
    pub color: bool,
    /// How many methods each list of the largest changes holds.
    pub top: usize,
    /// How many improvements, and how many regressions, are shown as diffs.
    pub examples: usize,
    /// Whether a comparison stops after its causes.
    pub brief: bool,
}

impl TerminalOptions {
    fn room(self) -> Room {
        let rows = self.top.min(usize::from(u16::MAX));
        Room { rows, names: 4 * rows, examples: self.examples.min(usize::from(u16::MAX)), diff_lines: 40 }
    }
}

/// A result that can be written in every format.
pub trait Report {
    fn terminal(&self, options: TerminalOptions) -> io::Result<String>;
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()>;
}

impl Report for Comparison {
    fn terminal(&self, options: TerminalOptions) -> io::Result<String> {
        if let Some(execution) = &self.execution {
            return Ok(terminal::render(&execution_layout(self, execution, options.room())?(options.room()), options));
        }
        let highlights = Highlights::of(self, options.room())?;
        let layout = if options.brief { view::brief } else { view::comparison };
        Ok(terminal::render(&layout(self, &highlights, options.room()), options))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Json => json::write(self, out),
            Format::Markdown if let Some(execution) = &self.execution => {
                out.write_all(markdown::render(execution_layout(self, execution, markdown::MOST_ROOM)?).as_bytes())
            }
            Format::Html if let Some(execution) = &self.execution => html::execution::write(self, execution, out),
            Format::Csv if self.execution.is_some() => csv::execution(self, out),
            Format::Markdown => {
                let highlights = Highlights::of(self, markdown::MOST_ROOM)?;
                out.write_all(markdown::render(|room| view::superpmi::layout(self, &highlights, room)).as_bytes())
            }
            Format::Html => html::comparison(self, out),
            Format::Csv => csv::comparison(self, out),
            Format::Sarif => {
                let Self { findings, gate, inventories, setup, .. } = self;
                sarif::Log { subject: &setup.sides.diff.name, findings, verdict: gate.as_ref(), inventories }.write(out)
            }
        }
    }
}

impl Report for Inspection {
    fn terminal(&self, options: TerminalOptions) -> io::Result<String> {
        Ok(terminal::render(&view::findings::inspection(self, options.room()), options))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let Self { build, findings, gate, inventories, .. } = self;
        let layout = |room| view::findings::inspection(self, room);
        match format {
            Format::Json => json::write(self, out),
            Format::Markdown => out.write_all(markdown::render(layout).as_bytes()),
            Format::Html => html::page("check", &layout(html::ROOM), out),
            Format::Csv => csv::findings(findings, out),
            Format::Sarif => {
                sarif::Log { subject: &build.name, findings, verdict: gate.as_ref(), inventories }.write(out)
            }
        }
    }
}

fn no_sarif() -> io::Error {
    io::Error::other("only a comparison or a check has findings and rules to write as SARIF")
}

impl Report for Replay {
    fn terminal(&self, options: TerminalOptions) -> io::Result<String> {
        Ok(terminal::render(&replay_layout(self, options.room())?(options.room()), options))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Json => json::write(self, out),
            Format::Markdown => out.write_all(markdown::render(replay_layout(self, markdown::MOST_ROOM)?).as_bytes()),
            Format::Html => html::page("replay", &replay_layout(self, html::ROOM)?(html::ROOM), out),
            Format::Csv => csv::replay(self, out),
            Format::Sarif => Err(no_sarif()),
        }
    }
}

impl Report for History {
    fn terminal(&self, options: TerminalOptions) -> io::Result<String> {
        Ok(terminal::render(&history_layout(self, options.room())?(options.room()), options))
    }

    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Json => json::write(self, out),
            Format::Markdown => out.write_all(markdown::render(history_layout(self, markdown::MOST_ROOM)?).as_bytes()),
            Format::Html => html::page("history", &history_layout(self, html::ROOM)?(html::ROOM), out),
            Format::Csv => csv::history(self, out),
            Format::Sarif => Err(no_sarif()),
        }
    }
}

/// Reads the contexts once. The result lays the report out in any room up to `most`.
fn replay_layout(replay: &Replay, most: Room) -> io::Result<impl Fn(Room) -> Vec<Block>> {
    let mut by_tier = ReplayTotals::default();
    let mut reasons = Reasons::new(most.failures());
    feed(&replay.methods, &mut [&mut by_tier, &mut reasons])?;
    Ok(move |room| view::replay::layout(replay, &by_tier, &reasons, room))
}

fn execution_layout(
    comparison: &Comparison,
    execution: &Execution,
    most: Room,
) -> io::Result<impl Fn(Room) -> Vec<Block>> {
    let rankings = view::execution::Rankings::of(comparison, most)?;
    Ok(move |room| view::execution::layout(comparison, execution, &rankings, room))
}

fn history_layout(history: &History, most: Room) -> io::Result<impl Fn(Room) -> Vec<Block>> {
    let mut reasons = LeftOutReasons::new(most.failures());
    feed(&history.left_out, &mut [&mut reasons])?;
    Ok(move |room| view::history::layout(history, &reasons, room))
}
