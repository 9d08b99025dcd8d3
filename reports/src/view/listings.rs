//! One method's two listings as a unified diff.

use super::{Block, Room};
use crate::Listings;
use crate::diff::Alignment;
use crate::numbers::counted;

/// Unchanged lines shown around a change.
const CONTEXT_LINES: usize = 3;

/// What is said of a diff in which no line changed.
pub const SAME_TEXT: &str = "The instructions read the same. The difference is in their encoding or in the metadata.";

pub fn diff(listings: &Listings, room: Room) -> Block {
    let mut lines = Alignment::new(&listings.read()).unified(CONTEXT_LINES);
    if lines.len() > room.diff_lines {
        let cut = lines.split_off(room.diff_lines).len();
        lines.push(format!(" ... and {}", counted(cut as u64, "more line")));
    }
    if lines.is_empty() { Block::text(SAME_TEXT) } else { Block::Diff(lines) }
}
