//! The lines of a listing, which are what a diff compares: labels, instructions, and the entries of tables.

use super::{Instruction, Operand};

/// The name of a block, as in `G_M000_IG07`. Labels are numbered in the order of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub u32);

impl Label {
    pub(super) const PREFIX: &str = "G_M000_IG";

    /// The label that `text` starts with, and the text after it.
    pub(super) fn split_off(text: &str) -> Option<(Self, &str)> {
        let rest = text.strip_prefix(Self::PREFIX)?;
        let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        Some((Self(digits.parse().ok()?), rest))
    }
}

/// One line of the tables that follow the code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// Constants. The offset in the read-only data is left out of a line that continues another.
    Data {
        offset: Option<u32>,
    },
    /// One case of a jump table.
    Case {
        offset: Option<u32>,
        target: Label,
    },
    /// An exception clause.
    Clause,
    Unwind,
    GcInfo,
    /// Something that the IL names, and that the code shows only as an address.
    Mention,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    Label(Label),
    Instruction(&'a Instruction),
    Entry(&'a Entry),
}

/// A part of a line. Labels stand apart, because a new block renumbers those after it without changing the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Label(Label),
}

impl Entry {
    pub(super) const MENTION: &str = "Uses";

    pub fn mention(name: &str) -> Self {
        Self { kind: EntryKind::Mention, text: format!("{:6} {}", Self::MENTION, name.replace(char::is_control, " ")) }
    }
}

impl<'a> Line<'a> {
    /// Calls `visit` with each piece, in order.
    pub fn for_each_piece(self, mut visit: impl FnMut(Piece<'a>)) {
        match self {
            Self::Label(label) => visit(Piece::Label(label)),
            Self::Entry(entry) => split_at_labels(&entry.text, &mut visit),
            Self::Instruction(Instruction { mnemonic, operands, remark, .. }) => {
                visit(Piece::Text(mnemonic));
                for operand @ Operand { text, .. } in operands {
                    if operand.label().is_some() { split_at_labels(text, &mut visit) } else { visit(Piece::Text(text)) }
                }
                visit(Piece::Text(remark));
            }
        }
    }

    pub fn instruction(self) -> Option<&'a Instruction> {
        if let Self::Instruction(instruction) = self { Some(instruction) } else { None }
    }
}

fn split_at_labels<'a>(mut text: &'a str, visit: &mut impl FnMut(Piece<'a>)) {
    while let Some(at) = text.find(Label::PREFIX)
        && let Some((label, rest)) = Label::split_off(&text[at..])
    {
        visit(Piece::Text(&text[..at]));
        visit(Piece::Label(label));
        text = rest;
    }
    visit(Piece::Text(text));
}
