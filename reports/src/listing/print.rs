//! A listing as text, in JitDisasm's layout and with the footer that jit-analyze reads.

use std::fmt::{self, Display, Formatter};

use super::parse::{FOOTER, HEADER};
use super::{Header, Instruction, Label, Line, Listing, Value};
use crate::Metrics;

impl Listing {
    /// The text without the header and the footer.
    pub fn code(&self) -> impl Display {
        fmt::from_fn(|f| {
            let mut is_in_tables = false;
            for line in self.lines() {
                let starts_tables = matches!(line, Line::Entry(_)) && !std::mem::replace(&mut is_in_tables, true);
                if starts_tables || matches!(line, Line::Label(_)) {
                    f.write_str("\n")?;
                }
                line.fmt(f)?;
                f.write_str("\n")?;
            }
            Ok(())
        })
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Header { name, tier, machine, prolog_bytes, .. } = &self.header;
        let Metrics { code_bytes, instructions, stack_accesses, weighted_cost, .. } = self.metrics();
        let method = format!("{} ({tier})", name.replace(char::is_control, " "));
        writeln!(f, "{HEADER}{method}\n; {machine} code, {stack_accesses} stack accesses\n{}", self.code())?;
        writeln!(
            f,
            "{FOOTER}{code_bytes}, prolog size {prolog_bytes}, PerfScore {weighted_cost}.00, instruction count \
             {instructions}, allocated bytes for code {code_bytes} for method {method}"
        )
    }
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label) => write!(f, "{label}:"),
            Self::Instruction(instruction) => f.write_str("       ").and_then(|()| instruction.fmt(f)),
            Self::Entry(entry) => f.write_str(&entry.text),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        /// Fills the mnemonic's column.
        const SPACES: &str = "         ";
        f.write_str(&self.mnemonic)?;
        let mut separator = &SPACES[self.mnemonic.len().min(SPACES.len() - 1)..];
        for operand in &self.operands {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            f.write_str(&operand.text)?;
        }
        if self.remark.is_empty() { Ok(()) } else { write!(f, "  {}", self.remark) }
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:02}", Self::PREFIX, self.0)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(number) => write!(f, "0x{number:X}"),
            Self::Symbol(symbol) => f.write_str(&symbol.name),
            Self::Label(label) => label.fmt(f),
        }
    }
}
