//! The comments that say where a listing's code comes from. They are no part of the code, so no diff sees them.
//!
//! ```text
//! ; inlinee 1 at IL_0003: Span`1[int]:get_Item(int):byref:this
//! ; not inlined in inlinee 1 (does not return): ThrowHelper:ThrowIndexOutOfRangeException()
//! ; loop depth 1
//! ; > Parser.cs:41: sum += digits[i];
//! ; IL_000e of inlinee 1, Span`1:get_Item
//! ```

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use super::{InlineTree, Inlinee, Listing, Position, Refusal};
use crate::names::short_name;

const INLINEE: &str = "inlinee ";
const REFUSAL: &str = "not inlined";
pub(super) const SOURCE: &str = "> ";
const UNKNOWN_OFFSET: &str = "IL_????";
const NO_POSITION: &str = "no IL";

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.il_offset {
            Self::UNKNOWN_OFFSET => f.write_str(UNKNOWN_OFFSET)?,
            offset => write!(f, "IL_{offset:04x}")?,
        }
        if self.inlinee == 0 { Ok(()) } else { write!(f, " of {INLINEE}{}", self.inlinee) }
    }
}

impl Position {
    fn read(text: &str) -> Option<Self> {
        let (offset, inlinee) = text.split_once(" of inlinee ").unwrap_or((text, "0"));
        let il_offset = match offset {
            UNKNOWN_OFFSET => Self::UNKNOWN_OFFSET,
            _ => u32::from_str_radix(offset.strip_prefix("IL_")?, 16).ok()?,
        };
        Some(Self { inlinee: inlinee.parse().ok()?, il_offset })
    }
}

impl Display for InlineTree {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, Inlinee { name, call, .. }) in self.nodes.iter().enumerate() {
            let Some(call) = call else { continue };
            writeln!(f, "; {INLINEE}{number} at {call}: {}", on_one_line(name))?;
        }
        for Refusal { caller, callee, reason } in &self.refusals {
            let place = fmt::from_fn(|f| if *caller == 0 { Ok(()) } else { write!(f, " in {INLINEE}{caller}") });
            writeln!(f, "; {REFUSAL}{place} ({}): {}", on_one_line(reason), on_one_line(callee))?;
        }
        Ok(())
    }
}

fn on_one_line(text: &str) -> impl Display {
    fmt::from_fn(move |f| match text.bytes().any(|byte| byte.is_ascii_control()) {
        true => f.write_str(&text.replace(char::is_control, " ")),
        false => f.write_str(text),
    })
}

impl InlineTree {
    /// The comment that stands before the code of `position`, without its semicolon.
    pub fn describe(&self, position: Option<Position>) -> impl Display {
        fmt::from_fn(move |f| {
            let Some(position) = position else { return f.write_str(NO_POSITION) };
            position.fmt(f)?;
            let inlinee = self.method_at(position).filter(|_| position.inlinee != 0);
            inlinee.map_or(Ok(()), |inlinee| write!(f, ", {}", on_one_line(&short_name(&inlinee.name))))
        })
    }
}

/// Where one line of a listing stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub position: Option<Position>,
    pub loop_depth: u8,
}

impl Listing {
    /// One for each of the [lines](Self::lines).
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        let code = self.blocks.iter().flat_map(|block| {
            let positions = self.instructions_of(block).iter().map(|instruction| instruction.position);
            let loop_depth = block.standing.loop_depth.unwrap_or(0);
            block.label.map(|_| None).into_iter().chain(positions).map(move |position| Mark { position, loop_depth })
        });
        code.chain(self.entries.iter().map(|_| Mark::default()))
    }
}

/// The marks of a listing that is being read.
#[derive(Default)]
pub(super) struct Marks {
    pub tree: InlineTree,
    /// That of the next instruction.
    pub position: Option<Position>,
    pub source: Option<Arc<str>>,
}

impl Marks {
    /// Nothing if `comment`, in the listing of `method`, is no mark.
    pub fn read(&mut self, comment: &str, method: &str) -> Option<()> {
        if comment == NO_POSITION {
            self.position = None;
            self.source = None;
        } else if let Some(source) = comment.strip_prefix(SOURCE) {
            self.source = Some(source.into());
        } else if let Some(rest) = comment.strip_prefix(INLINEE) {
            let (call, name) = rest.split_once(" at ")?.1.split_once(": ")?;
            let inlinee = Inlinee { name: name.into(), definition: None, call: Some(Position::read(call)?) };
            self.tree_of(method).nodes.push(inlinee);
        } else if let Some(rest) = comment.strip_prefix(REFUSAL) {
            let (place, rest) = rest.split_once(" (")?;
            let (reason, callee) = rest.rsplit_once("): ")?;
            let caller = place.strip_prefix(" in inlinee ").unwrap_or("0").parse().ok()?;
            self.tree_of(method).refusals.push(Refusal { caller, callee: callee.into(), reason: reason.into() });
        } else {
            self.position = Some(Position::read(comment.split(',').next()?)?);
            self.tree_of(method);
        }
        Some(())
    }

    fn tree_of(&mut self, method: &str) -> &mut InlineTree {
        if self.tree.nodes.is_empty() {
            self.tree.nodes.push(Inlinee { name: method.into(), ..Inlinee::default() });
        }
        &mut self.tree
    }
}
