//! Reads the listings that `DOTNET_JitDisasm` prints, from any version of .NET and any system.
//!
//! Each method is brought to one spelling, without what changes from run to run or with a display setting: addresses,
//! tokens, code bytes, offsets, label hashes and commentary. Two runs of the same code then read the same.

mod line;
mod parse;
mod volatile;

use std::fmt;

pub use parse::{ListingError, parse};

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

    /// How many instructions read or write the frame through a memory operand.
    pub fn stack_accesses(&self) -> usize {
        let is_frame = |register: &str| match register {
            "rsp" | "esp" | "sp" | "fp" => true,
            "rbp" | "ebp" => self.has_frame_pointer,
            _ => false,
        };
        let touches_frame = |instruction: &&Instruction| {
            let mut addresses = instruction.operands.split('[').skip(1);
            addresses.any(|address| address.split(['+', '-', ',', ']']).next().is_some_and(is_frame))
        };
        self.instructions().filter(|instruction| instruction.mnemonic != "lea").filter(touches_frame).count()
    }
}

/// The listing in JitDisasm's layout, which reads back as itself.
impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{} ({})", parse::HEADER, self.name, self.tier)?;
        if self.has_frame_pointer {
            writeln!(f, "; rbp based frame")?;
        }
        for line in &self.lines {
            match line {
                Line::Label(label) => writeln!(f, "\n{label}:")?,
                Line::Instruction(Instruction { mnemonic, operands }) if operands.is_empty() => {
                    writeln!(f, "       {mnemonic}")?;
                }
                Line::Instruction(Instruction { mnemonic, operands }) => writeln!(f, "       {mnemonic:8} {operands}")?,
                Line::Directive(text) => writeln!(f, "       {text}")?,
            }
        }
        self.code_bytes.map_or(Ok(()), |bytes| writeln!(f, "\n{}{bytes}", parse::FOOTER))
    }
}
