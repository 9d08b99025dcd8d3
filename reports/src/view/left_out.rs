//! The contexts without code: how many for each reason, and how to see each failure again.

use super::blocks::row;
use super::{Block, Cell, Places, Room, Table, Tone, unknown};
use crate::accumulate::{LeftOutReasons, Reasons};
use crate::numbers::{count, counted};
use crate::{Comparison, Status};

/// Everything of a comparison that was not compared, with its reason.
pub fn of_comparison(comparison: &Comparison, reasons: &LeftOutReasons, room: Room) -> Vec<Block> {
    let mut blocks = match reasons.are_alike {
        true => sections(" on both sides", &reasons.sides.base, comparison.places(), room),
        false => {
            let side = |(name, reasons)| sections(&format!(" on the {name} side"), reasons, comparison.places(), room);
            reasons.sides.named().map(side).concat()
        }
    };
    blocks.extend(unknown::not_compiled(&comparison.not_compiled, room));
    blocks.extend(unknown::unread_files(&comparison.unread_files, room));
    blocks
}

/// The reasons and the failures of one JIT. `side` ends the titles.
pub(super) fn sections(side: &str, reasons: &Reasons, places: Places, room: Room) -> Vec<Block> {
    let sorted = reasons.sorted();
    let all = sorted.iter().map(|reason| reason.contexts).sum();
    let header = ["Count", "Status", "First context", "Reason"];
    let table = Table::top(&header, 4 * room.rows, sorted, |reason| {
        let [place, _] = Cell::context(&reason.first, places);
        row![Cell::count(reason.contexts), status_cell(reason.status), place, Cell::text(&reason.text)]
    });
    let section = Block::section(format!("Left out{side}: {}", count(all)), table);
    section.into_iter().chain(failures(side, reasons, places, room)).collect()
}

fn status_cell(status: Status) -> Cell {
    Cell::text(status.to_string()).toned(match status {
        Status::Failed => Tone::Bad,
        Status::Missing => Tone::Warning,
        Status::Compiled | Status::Declined => Tone::Plain,
    })
}

fn failures(side: &str, reasons: &Reasons, places: Places, room: Room) -> Option<Block> {
    let shown = &reasons.failures[..reasons.failures.len().min(room.failures())];
    let tables = shown.iter().filter_map(|failure| {
        let [place, method] = Cell::context(&failure.id, places);
        let rows = [
            (format!("Context {}", place.text), method),
            ("Cause".into(), Cell::text(&failure.reason).toned(Tone::Bad)),
            ("Repro".into(), Cell::code(&failure.repro)),
        ];
        Table::of(&[], rows.map(|(label, value)| row![Cell::text(label).toned(Tone::Muted), value]))
    });
    let failed = reasons.sorted().into_iter().filter(|reason| reason.status == Status::Failed);
    let more = failed.map(|reason| reason.contexts).sum::<u64>() - shown.len() as u64;
    let more = (more > 0).then(|| Block::aside(format!("The JSON report has {}.", counted(more, "more failure"))));
    Block::section(format!("Failures{side}"), tables.chain(more))
}
