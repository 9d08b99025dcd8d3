//! A listing as text, in JitDisasm's layout.

use std::fmt::{self, Display, Formatter};

use super::marks::SOURCE;
use super::parse::{FOOTER, HEADER};
use super::{Header, Instruction, Label, Line, Listing, Value};
use crate::Metrics;

const COST: &str = "weighted cost ";

/// The `text` of a listing with the footer that jit-analyze reads, which must call the cost `PerfScore`.
pub fn for_jit_analyze(text: &str) -> String {
    let renamed = || {
        let (code, footer) = text.rsplit_once(&format!("\n{FOOTER}"))?;
        let (sizes, rest) = footer.split_once(COST)?;
        let (cost, rest) = rest.split_once(',')?;
        Some(format!("{code}\n{FOOTER}{sizes}PerfScore {cost}.00,{rest}"))
    };
    renamed().unwrap_or_else(|| text.into())
}

impl Listing {
    /// The text without the header, the footer and the [marks](super::marks). It is equal for equal code.
    pub fn code(&self) -> impl Display {
        fmt::from_fn(|f| {
            for block in &self.blocks {
                block.label.iter().try_for_each(|label| writeln!(f, "\n{label}:"))?;
                self.instructions_of(block).iter().try_for_each(|it| writeln!(f, "{}", Line::Instruction(it)))?;
            }
            self.write_tables(f)
        })
    }

    /// The whole text, with what `margin` gives for each instruction and its index in front of that instruction.
    pub fn annotated<T: Display>(&self, margin: impl Fn(usize, &Instruction) -> T) -> impl Display {
        fmt::from_fn(move |f| {
            let Header { name, tier, machine, jit, prolog_bytes, .. } = &self.header;
            let Metrics { code_bytes, instructions, stack_accesses, weighted_cost, .. } = self.metrics();
            let method = format!("{} ({tier})", name.replace(char::is_control, " "));
            let by = if jit.is_empty() { String::new() } else { format!(" by {}", jit.replace(char::is_control, " ")) };
            write!(f, "{HEADER}{method}\n; {machine} code{by}, {stack_accesses} stack accesses\n{}", self.inlines)?;
            self.write_marked_code(f, &margin)?;
            self.write_tables(f)?;
            writeln!(
                f,
                "\n{FOOTER}{code_bytes}, prolog size {prolog_bytes}, {COST}{weighted_cost}, instruction count \
                 {instructions}, allocated bytes for code {code_bytes} for method {method}"
            )
        })
    }

    /// A mark holds until the next of its kind.
    fn write_marked_code<T: Display>(
        &self,
        f: &mut Formatter<'_>,
        margin: impl Fn(usize, &Instruction) -> T,
    ) -> fmt::Result {
        let mut position = None;
        let mut source = &None;
        let mut loop_depth = 0;
        for block in &self.blocks {
            block.label.iter().try_for_each(|label| writeln!(f, "\n{label}:"))?;
            if let Some(depth) = block.standing.loop_depth.filter(|&depth| depth != loop_depth) {
                loop_depth = depth;
                writeln!(f, "; loop depth {depth}")?;
            }
            for (index, instruction) in block.instructions.clone().zip(self.instructions_of(block)) {
                if std::mem::replace(&mut source, &instruction.source) != source {
                    source.iter().try_for_each(|text| writeln!(f, "; {SOURCE}{text}"))?;
                }
                if std::mem::replace(&mut position, instruction.position) != position {
                    writeln!(f, "; {}", self.inlines.describe(position))?;
                }
                writeln!(f, "{}{}", margin(index, instruction), Line::Instruction(instruction))?;
            }
        }
        Ok(())
    }

    fn write_tables(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(if self.entries.is_empty() { "" } else { "\n" })?;
        self.entries.iter().try_for_each(|entry| writeln!(f, "{}", entry.text))
    }
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.annotated(|_, _| "").fmt(f)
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
