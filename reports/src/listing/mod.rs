//! Reads the listings that `DOTNET_JitDisasm` prints, from any version of .NET and any system.
//!
//! Each method is brought to one spelling, without what changes from run to run or with a display setting: addresses,
//! tokens, code bytes, offsets, label hashes and commentary. Two runs of the same code then read the same.

mod line;
mod parse;
mod volatile;

use std::fmt;

pub use parse::{ListingError, parse};
pub use volatile::THREAD_STATIC_HELPER;

/// One compilation of one method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub name: String,
    /// As recent runtimes spell it: `FullOpts`, `Tier0`, `Tier1-OSR` and so on.
    pub tier: String,
    pub min_opts: bool,
    /// Whether `rbp` points to the frame, and is not just another register.
    pub has_frame_pointer: bool,
    /// The size from the footer. Nothing if the listing is cut off or mixed up with another, so that its lines cannot
    /// be trusted.
    pub code_bytes: Option<u64>,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Label(String),
    Instruction(Instruction),
    /// Padding before a loop, or a row of the constants that follow the code.
    Directive(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub mnemonic: String,
    pub operands: String,
}

impl Listing {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.lines.iter().filter_map(|line| match line {
            Line::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }

    /// Whether `instruction` reads or writes the frame through a memory operand.
    pub fn accesses_frame(&self, instruction: &Instruction) -> bool {
        let is_frame = |register: &str| match register {
            "rsp" | "esp" | "sp" | "fp" => true,
            "rbp" | "ebp" => self.has_frame_pointer,
            _ => false,
        };
        let mut bases =
            instruction.operands.split('[').skip(1).filter_map(|text| text.split(['+', '-', ',', ']']).next());
        instruction.mnemonic != "lea" && bases.any(is_frame)
    }
}

/// Hides the tokens, thread-static slots and stack guard in a listing that has names in place of its addresses already.
pub fn without_tokens(listing: &str) -> String {
    let read = |text| line::read(text).filter(|line| matches!(line, Line::Instruction(_)));
    let before: Vec<_> = listing.lines().filter_map(read).collect();
    let mut after = before.clone();
    volatile::hide_by_use(&mut volatile::instructions(&mut after));
    let mut versions = before.iter().zip(&after);
    let rewritten = listing.lines().map(|text| match read(text).and_then(|_| versions.next()) {
        Some((before, after)) if before != after => format!("{after}\n"),
        _ => format!("{text}\n"),
    });
    rewritten.collect()
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label) => write!(f, "\n{label}:"),
            Self::Instruction(Instruction { mnemonic, operands }) if operands.is_empty() => {
                write!(f, "       {mnemonic}")
            }
            Self::Instruction(Instruction { mnemonic, operands }) => write!(f, "       {mnemonic:8} {operands}"),
            Self::Directive(text) => write!(f, "       {text}"),
        }
    }
}

/// The listing in JitDisasm's layout, which reads back as itself.
impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{} ({})", parse::HEADER, self.name, self.tier)?;
        if self.has_frame_pointer {
            writeln!(f, "; rbp based frame")?;
        }
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        self.code_bytes.map_or(Ok(()), |bytes| writeln!(f, "\n{}{bytes}", parse::FOOTER))
    }
}
