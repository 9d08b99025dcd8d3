//! What executing both sides found.

use super::{Block, Cell, Room, Section, Table, Tone};
use crate::numbers::count;
use crate::{Comparison, Mismatch};

pub fn section(comparison: &Comparison, room: Room) -> Option<Block> {
    let verification = comparison.verification.as_ref()?;
    let mut blocks = Vec::from_iter(verification.mismatches.iter().take(room.failures()).filter_map(mismatch));
    let omitted = (verification.mismatches.len() - blocks.len()) as u64;
    blocks.extend((omitted > 0).then(|| Block::aside(format!("and {} more, which --json lists", count(omitted)))));
    let title = Cell::text(format!("Verify: {}", verification.summary()));
    let title = title.toned(if verification.has_passed() { Tone::Good } else { Tone::Bad });
    Some(match blocks.is_empty() {
        true => Block::Text(title),
        false => Block::Section(Section { title, blocks, open: true }),
    })
}

fn mismatch(Mismatch { name, input, base, diff, repro, .. }: &Mismatch) -> Option<Block> {
    let input = if input.is_empty() { "all zero" } else { input };
    let rows = [("Method", name.as_str()), ("Input", input), ("Base", base), ("Diff", diff), ("Repeat", repro)];
    Table::of(&[], rows.map(|(label, text)| vec![Cell::text(label).toned(Tone::Muted), Cell::code(text)]))
}
