//! A method's listing, in JitDisasm's layout and with the footer that jit-analyze reads.

use std::collections::BTreeMap;
use std::fmt::Write;

use jit_ee::server::{Code, Section, Target as Destination};
use jit_ee::{EhClause, EhFlags};
use jit_reports::{ContextId, Metrics, Sides};

use super::switches::{self, ENTRY_BYTES, Switch};
use super::{Class, Instruction, Text};
use crate::target::Target;

/// The mnemonic of bytes that are no instruction.
pub(super) const UNREADABLE: &str = "(bad)";
/// What JitDisasm prints for an address when it is to be diffed.
const ANY_ADDRESS: &str = "0xD1FFAB1E";
/// Where Linux puts a process's libraries and heaps.
pub const ADDRESSES: std::ops::Range<u64> = 0x5500_0000_0000..0x7FFF_FFFF_F000;
const DATA_BYTES_PER_LINE: usize = 16;

/// What an address or a handle stands for.
pub type Names<'a> = &'a dyn Fn(u64) -> Option<String>;

/// What to print for an address that has no name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addresses {
    Exact,
    /// A placeholder, so that listings from two recordings can be compared.
    Hidden,
}

/// How much a listing says. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Instructions, read-only data and exception clauses.
    Instructions,
    /// GC info and unwind info.
    Tables,
    /// Each instruction's bytes.
    Encodings,
}

pub struct Listing<'a> {
    code: &'a Code,
    target: Target,
    instructions: Vec<Instruction>,
    texts: Vec<Text>,
    switches: Vec<Switch>,
    symbols: Symbols<'a>,
}

/// The listings of two compiles of one method, with no more detail than it takes to show how they differ. Nothing if
/// they differ only in which of several addresses of one thing they use.
pub fn differing_texts(listings: &Sides<Listing>, id: &ContextId) -> Option<Sides<String>> {
    let differ_in = |detail| listings.base.body(detail) != listings.diff.body(detail);
    let detail = [Detail::Instructions, Detail::Tables, Detail::Encodings].into_iter().find(|&d| differ_in(d))?;
    Some(listings.map(|listing| listing.text(id, detail)))
}

impl<'a> Listing<'a> {
    pub fn new(code: &'a Code, target: Target, names: Names<'a>, addresses: Addresses) -> Self {
        let instructions = super::scan(code, target);
        let switches = switches::find(code, &instructions);
        let symbols = Symbols { code, labels: labels(code, &instructions, &switches), names, addresses };
        let texts = super::decoder(target).print(&code.bytes, &instructions, &symbols);
        Self { code, target, instructions, texts, switches, symbols }
    }

    pub fn text(&self, id: &ContextId, detail: Detail) -> String {
        let Metrics { code_bytes, instructions, stack_accesses, weighted_cost, .. } =
            super::metrics(self.code, &self.instructions);
        let method = format!("{} ({})", id.name.replace(char::is_control, " "), id.tier);
        format!(
            "; Assembly listing for method {method}\n; {target} code, {stack_accesses} stack accesses\n{body}\n\
             ; Total bytes of code {code_bytes}, prolog size {prolog}, PerfScore {weighted_cost}.00, instruction count \
             {instructions}, allocated bytes for code {code_bytes} for method {method}\n",
            target = self.target,
            body = self.body(detail),
            prolog = self.prolog_size(),
        )
    }

    /// Only x64's unwind info states it.
    fn prolog_size(&self) -> u8 {
        let unwind = self.code.unwind.first().filter(|_| !self.target.is_arm64());
        unwind.and_then(|unwind| unwind.bytes.get(1).copied()).unwrap_or(0)
    }

    fn body(&self, detail: Detail) -> String {
        let mut out = String::new();
        self.write_instructions(&mut out, detail);
        let mut lines = self.data_lines();
        lines.extend(self.code.eh_clauses.iter().map(|clause| self.clause_line(clause)));
        if detail >= Detail::Tables {
            let unwinds = self.code.unwind.iter();
            lines.extend(unwinds.map(|u| format!("Unwind {}: {}", self.symbols.span(u.start, u.end), hex(&u.bytes))));
            lines.extend(self.code.gc_info.chunks(2 * DATA_BYTES_PER_LINE).map(|part| format!("GCInfo {}", hex(part))));
        }
        if !lines.is_empty() {
            let _ = writeln!(out, "\n{}", lines.join("\n"));
        }
        out
    }

    fn write_instructions(&self, out: &mut String, detail: Detail) {
        let mut labels = self.symbols.labels.iter().peekable();
        for (instruction, text) in self.instructions.iter().zip(&self.texts) {
            if labels.next_if_eq(&&instruction.offset).is_some() {
                let _ = writeln!(out, "\n{}:", self.symbols.label(instruction.offset));
            }
            let _ = match instruction.class {
                Class::Padding => {
                    write!(out, "       align    [{} bytes]", instruction.length)
                }
                _ if text.operands.is_empty() => write!(out, "       {}", text.mnemonic),
                _ => write!(out, "       {:<8} {}", text.mnemonic, text.operands),
            };
            let _ = match detail {
                Detail::Encodings if text.symbolic => writeln!(out, "  ({} bytes)", instruction.length),
                Detail::Encodings => writeln!(out, "  ({})", hex(&self.code.bytes[instruction.range()])),
                _ => writeln!(out),
            };
        }
    }

    /// A line for each case of a jump table, and a few words a line for the rest of the data.
    fn data_lines(&self) -> Vec<String> {
        let mut lines = BTreeMap::new();
        for Switch { table, base, cases, .. } in &self.switches {
            let line = |&case| format!("{} - {}", self.symbols.label(case), self.symbols.label(*base));
            lines.extend((*table..).step_by(ENTRY_BYTES).zip(cases.iter().map(line)));
        }
        let words = (0..).step_by(ENTRY_BYTES).zip(self.code.data.chunks(ENTRY_BYTES));
        let words: Vec<(usize, &[u8])> = words.filter(|(offset, _)| !lines.contains_key(offset)).collect();
        for run in words.chunk_by(|(last, _), (next, _)| last + ENTRY_BYTES == *next && next % DATA_BYTES_PER_LINE != 0)
        {
            let value = |(_, bytes): &(usize, &[u8])| hex(&Vec::from_iter(bytes.iter().rev().copied())) + "h";
            lines.insert(run[0].0, run.iter().map(value).collect::<Vec<_>>().join(", "));
        }
        let relocated = self.code.relocations.iter().filter(|relocation| relocation.section == Section::Data);
        let relocated = relocated.map(|r| format!("RWD{:02}  reloc    {}", r.offset, self.symbols.name(r.target)));
        lines.iter().map(|(offset, values)| format!("RWD{offset:02}  dd       {values}")).chain(relocated).collect()
    }

    /// In a clause that a JIT hands over, both lengths hold end offsets.
    fn clause_line(&self, clause: &EhClause) -> String {
        let kind = match (clause.flags, clause.class_token_or_filter_offset) {
            (flags, start) if flags.contains(EhFlags::FILTER) => format!("filter {}", self.symbols.label(start)),
            (flags, _) if flags.contains(EhFlags::FINALLY) => "finally".into(),
            (flags, _) if flags.contains(EhFlags::FAULT) => "fault".into(),
            _ if self.symbols.addresses == Addresses::Hidden => "catch".into(),
            (_, token) => format!("catch 0x{token:08X}"),
        };
        let same_try = if clause.flags.contains(EhFlags::SAME_TRY) { "same " } else { "" };
        let protected = self.symbols.span(clause.try_offset, clause.try_length);
        format!(
            "EH     {same_try}try {protected} {kind} {}",
            self.symbols.span(clause.handler_offset, clause.handler_length)
        )
    }
}

/// The offsets that get a label, rising: every instruction that control can reach other than from the one before.
fn labels(code: &Code, instructions: &[Instruction], switches: &[Switch]) -> Vec<u32> {
    let mut labels: Vec<u32> = code.unwind.iter().map(|unwind| unwind.start).chain([0]).collect();
    labels.extend(switches.iter().flat_map(|switch| &switch.cases));
    for instruction in instructions {
        labels.extend(instruction.flow.target());
        labels.extend((!instruction.flow.falls_through()).then_some(instruction.offset + instruction.length));
    }
    for clause in &code.eh_clauses {
        labels.extend([clause.try_offset, clause.try_length, clause.handler_offset, clause.handler_length]);
    }
    labels.retain(|offset| instructions.binary_search_by_key(offset, |instruction| instruction.offset).is_ok());
    labels.sort_unstable();
    labels.dedup();
    labels
}

/// Names what instructions refer to.
pub(super) struct Symbols<'a> {
    code: &'a Code,
    labels: Vec<u32>,
    names: Names<'a>,
    addresses: Addresses,
}

impl Symbols<'_> {
    /// What the relocation in `instruction` refers to, if it has one.
    pub fn relocated(&self, instruction: &Instruction) -> Option<String> {
        super::relocation_in(self.code, instruction).map(|relocation| self.name(relocation.target))
    }

    /// What an operand refers to that reads as the offset `target`, and whether that comes from a relocation.
    pub fn relative(&self, instruction: &Instruction, target: u64) -> (String, bool) {
        match self.relocated(instruction) {
            Some(name) => (name, true),
            None => (self.label(target as u32), false),
        }
    }

    /// What a 64-bit constant stands for, if it is more than a number.
    pub fn absolute(&self, instruction: &Instruction, value: u64) -> Option<String> {
        let hidden = || (self.addresses == Addresses::Hidden && ADDRESSES.contains(&value)).then(|| ANY_ADDRESS.into());
        self.relocated(instruction).or_else(|| (self.names)(value)).or_else(hidden)
    }

    fn name(&self, destination: Destination) -> String {
        match destination {
            Destination::Own(Section::Code, offset) => self.label(offset),
            Destination::Own(Section::Data, offset) => format!("@RWD{offset:02}"),
            Destination::External(address) => (self.names)(address).unwrap_or_else(|| match self.addresses {
                Addresses::Exact => format!("0x{address:X}"),
                Addresses::Hidden => ANY_ADDRESS.into(),
            }),
        }
    }

    fn label(&self, offset: u32) -> String {
        match self.labels.binary_search(&offset) {
            Ok(index) => format!("G_M000_IG{:02}", index + 1),
            Err(_) if offset as usize == self.code.bytes.len() => "END".into(),
            Err(0) => format!("{offset:+}"),
            Err(after) => format!("G_M000_IG{after:02}{:+}", offset.wrapping_sub(self.labels[after - 1]).cast_signed()),
        }
    }

    fn span(&self, start: u32, end: u32) -> String {
        format!("{}..{}", self.label(start), self.label(end))
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}
