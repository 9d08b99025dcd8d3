//! What a result did not measure: how much it is, and how to mend it.

use super::blocks::row;
use super::{Block, Cell, Room, Table, Tone};
use crate::numbers::{count, counted, rate, share};
use crate::{Comparison, NotCompiled, Outcome, Unknown, UnreadFile};

/// The sentences that stand beside a comparison's headline.
pub fn of_comparison(comparison: &Comparison) -> Vec<Block> {
    let summary = &comparison.summary;
    let compared_bytes = summary.totals.metrics.base.code_bytes;
    let mut blocks = Vec::from_iter(contexts(&summary.unknown, compared_bytes, comparison.noun()));
    blocks.extend(not_compiled_count(&comparison.not_compiled));
    let unread = comparison.unread_files.iter().filter(|file| file.changed).count() as u64;
    if unread > 0 {
        blocks.push(Block::warning(format!("Unknown: {} that may differ could not be read.", counted(unread, "file"))));
    }
    let left_out = summary.totals.left_out;
    if left_out.base.missing + left_out.diff.missing > 0 {
        blocks.extend(repair(comparison.repair.as_deref()));
        if comparison.repair.is_none() && !comparison.setup.compares_builds() {
            blocks.push(Block::text("To record what is missing, run the command again with --heal."));
        }
    }
    blocks
}

/// `compared_bytes` is the size of the base's code in the contexts that were compared.
pub fn contexts(unknown: &Unknown, compared_bytes: u64, noun: &str) -> Option<Block> {
    let part = share(rate(unknown.base_bytes, compared_bytes.saturating_add(unknown.base_bytes)));
    let size = match (unknown.base_bytes, unknown.estimated) {
        (0, _) => String::new(),
        (_, 0) => format!(", with {part} of the base's code bytes"),
        _ => format!(", with about {part} of the base's code bytes"),
    };
    let text = format!("Unknown: {} could not be compared{size}.", counted(unknown.contexts, noun));
    (unknown.contexts > 0).then(|| Block::warning(text))
}

pub fn not_compiled_count(methods: &[NotCompiled]) -> Option<Block> {
    let all = format!("Not compiled: {} with IL", counted(methods.len() as u64, "method"));
    match methods.iter().filter(|method| method.is_unknown()).count() {
        _ if methods.is_empty() => None,
        0 => Some(Block::text(format!("{all}."))),
        unknown => Some(Block::warning(format!("{all}, of which {} could hide a change.", count(unknown as u64)))),
    }
}

pub fn repair(command: Option<&str>) -> Vec<Block> {
    let blocks = |command| [Block::text("This records what is missing:"), Block::Text(Cell::code(command))];
    command.into_iter().flat_map(blocks).collect()
}

/// The methods that got no context. Those that could hide a change come first.
pub fn not_compiled(methods: &[NotCompiled], room: Room) -> Option<Block> {
    let mut sorted: Vec<_> = methods.iter().collect();
    sorted.sort_by_key(|method| !method.is_unknown());
    let table = Table::top(&["", "Side", "Method", "Reason"], 2 * room.rows, sorted, |method| {
        let mark = method.is_unknown().then(unknown_mark).unwrap_or_default();
        row![mark, Cell::text(method.side.to_string()), Cell::code(&method.name), Cell::text(&method.reason)]
    });
    Block::section(format!("Not compiled: {}", count(methods.len() as u64)), table)
}

pub fn unread_files(files: &[UnreadFile], room: Room) -> Option<Block> {
    let mut sorted: Vec<_> = files.iter().collect();
    sorted.sort_by_key(|file| !file.changed);
    let table = Table::top(&["", "Side", "File", "Reason"], room.names, sorted, |file| {
        let mark = file.changed.then(unknown_mark).unwrap_or_default();
        row![mark, Cell::text(file.side.to_string()), Cell::code(&file.path), Cell::text(&file.reason)]
    });
    Block::section(format!("Files not read: {}", count(files.len() as u64)), table)
}

/// A method's size, or why it has none.
pub fn size_cell(outcome: &Outcome) -> Cell {
    match outcome.metrics() {
        Some(metrics) => Cell::count(metrics.code_bytes),
        None => Cell::number(outcome.status().to_string()).toned(Tone::Warning),
    }
}

fn unknown_mark() -> Cell {
    Cell::text("unknown").toned(Tone::Warning)
}
