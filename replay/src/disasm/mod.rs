//! Reading machine code: the metrics that come from the code itself, and listings with names in place of addresses.
//!
//! A cheap scan gives each instruction's extent and control flow, which is all that metrics need. Text is produced
//! only for the methods that somebody will read.

mod arm64;
mod elf;
mod il;
mod listing;
mod loops;
mod printed;
mod switches;
mod x64;

use jit_ee::server::{Code, Relocation, Section, Target as Destination};
use jit_reports::Metrics;

pub use elf::ObjectFile;
pub use il::il_listing;
pub use listing::{ADDRESSES, Addresses, Detail, Listing, Names, differing_texts};
pub use printed::measure_printed;

use crate::target::Target;

/// How many times an instruction is assumed to run for each loop around it.
const LOOP_WEIGHT: u64 = 8;
/// Deeper loops weigh no more than this depth, so that one method cannot drown a whole collection.
const MAX_WEIGHED_DEPTH: u32 = 4;

/// The counter that shows when the other metrics rest on code that could not all be decoded.
const UNREADABLE_COUNTER: &str = "unreadable_bytes";

/// One instruction set.
trait Decoder {
    /// Splits `bytes` into instructions. Bytes that are none become instructions of [`Class::Unreadable`].
    fn scan(&self, bytes: &[u8]) -> Vec<Instruction>;

    /// The text of each of the scanned `instructions`.
    fn print(&self, bytes: &[u8], instructions: &[Instruction], symbols: &listing::Symbols) -> Vec<Text>;
}

fn decoder(target: Target) -> &'static dyn Decoder {
    match target {
        Target::X64 | Target::X64Avx512 | Target::X64Apx => &x64::X64,
        Target::Arm64 | Target::Arm64Sve => &arm64::Arm64,
    }
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    offset: u32,
    length: u32,
    flow: Flow,
    class: Class,
    /// Reads or writes the frame through a memory operand.
    accesses_frame: bool,
}

impl Instruction {
    fn range(&self) -> std::ops::Range<usize> {
        self.offset as usize..(self.offset + self.length) as usize
    }
}

/// Where control goes after an instruction. Targets are offsets in the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Next,
    /// On to the next, after taking the address of other code or calling it as a funclet.
    Address(u32),
    Branch(u32),
    Jump(u32),
    /// A jump through a register: a switch, or a tail call.
    Indirect,
    Stop,
}

impl Flow {
    fn target(self) -> Option<u32> {
        match self {
            Self::Address(target) | Self::Branch(target) | Self::Jump(target) => Some(target),
            Self::Next | Self::Indirect | Self::Stop => None,
        }
    }

    fn branch_target(self) -> Option<u32> {
        self.target().filter(|_| !matches!(self, Self::Address(_)))
    }

    fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Address(_) | Self::Branch(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Plain,
    Memory,
    Call,
    /// A division or a square root.
    Slow,
    /// No-ops that align a loop. They are not counted as instructions.
    Padding,
    Unreadable,
}

impl Class {
    /// Rough cycles on a current out-of-order core. Only the ratios matter.
    fn cost(self) -> u64 {
        match self {
            Self::Padding => 0,
            Self::Plain | Self::Unreadable => 1,
            Self::Memory => 2,
            Self::Call => 4,
            Self::Slow => 16,
        }
    }
}

/// A printed instruction.
struct Text {
    mnemonic: String,
    operands: String,
    /// Whether a name stands for some of its bytes.
    symbolic: bool,
}

impl Text {
    fn unreadable(bytes: &[u8]) -> Self {
        Self { mnemonic: listing::UNREADABLE.into(), operands: listing::hex(bytes), symbolic: false }
    }
}

/// The metrics that come from the code alone.
pub fn measure(code: &Code, target: Target) -> Metrics {
    metrics(code, &scan(code, target))
}

fn scan(code: &Code, target: Target) -> Vec<Instruction> {
    let mut instructions = decoder(target).scan(&code.bytes);
    for instruction in &mut instructions {
        let Some(encoded) = instruction.flow.target() else { continue };
        let inside = match relocation_in(code, instruction).map(|relocation| relocation.target) {
            Some(Destination::Own(Section::Code, offset)) => Some(offset),
            Some(_) => None,
            None => Some(encoded).filter(|&offset| (offset as usize) < code.bytes.len()),
        };
        instruction.flow = match (instruction.flow, inside) {
            (Flow::Address(_), Some(offset)) => Flow::Address(offset),
            (Flow::Branch(_), Some(offset)) => Flow::Branch(offset),
            (Flow::Jump(_), Some(offset)) => Flow::Jump(offset),
            (Flow::Jump(_), None) => Flow::Stop,
            _ => Flow::Next,
        };
    }
    instructions
}

fn metrics(code: &Code, instructions: &[Instruction]) -> Metrics {
    Metrics {
        code_bytes: code.bytes.len() as u64,
        ..instruction_metrics(instructions, &switches::find(code, instructions))
    }
}

fn instruction_metrics(instructions: &[Instruction], switches: &[switches::Switch]) -> Metrics {
    let mut metrics = Metrics::default();
    let depths = loops::depths(instructions, switches, MAX_WEIGHED_DEPTH);
    for (index, instruction) in instructions.iter().enumerate() {
        let depth = depths.as_ref().map_or(0, |depths| depths[index]);
        metrics.instructions += u64::from(instruction.class != Class::Padding);
        if instruction.class == Class::Unreadable {
            *metrics.counters.entry(UNREADABLE_COUNTER.into()).or_default() += u64::from(instruction.length);
        }
        metrics.stack_accesses += u64::from(instruction.accesses_frame);
        metrics.weighted_cost += instruction.class.cost() * LOOP_WEIGHT.pow(depth);
    }
    metrics
}

fn relocation_in<'a>(code: &'a Code, instruction: &Instruction) -> Option<&'a Relocation> {
    let first = code.relocations.partition_point(|r| (r.section, r.offset) < (Section::Code, instruction.offset));
    code.relocations.get(first).filter(|r| r.section == Section::Code && instruction.range().contains(&(r.offset as _)))
}

#[cfg(test)]
mod tests;
