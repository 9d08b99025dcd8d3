//! Machine code to the typed listing, with names in place of addresses.
//!
//! A cheap scan gives each instruction's extent and effect, which is all that metrics need. Operands are decoded only
//! for the methods that somebody will read.

mod arm64;
mod calls;
mod elf;
mod il;
mod listing;
mod names;
mod scan;
mod switches;
mod symbols;
mod tables;
mod x64;

use jit_ee::server::Code;
use jit_reports::Metrics;
use jit_reports::listing::{Instruction, Operand};

pub use calls::Helpers;
pub use elf::ObjectFile;
pub use il::il_listing;
pub use listing::{Detail, Disassembler};
pub use names::{ContextNames, KnownNames, Names};
pub use symbols::Addresses;

use self::calls::Link;
use self::scan::{Scan, Scanned};
use self::symbols::Symbols;
use crate::target::Target;

/// One instruction set.
trait Decoder {
    /// Splits `bytes` into instructions. Bytes that are none become instructions of the class `Unreadable`.
    fn scan(&self, bytes: &[u8]) -> Vec<Scanned>;

    /// What the last of the instructions that were `scanned` contributes to the target of a call.
    fn link(&self, bytes: &[u8], scanned: &[Scanned]) -> Link;

    /// The mnemonic and the operands of each instruction that was `scanned`.
    fn decode(&self, bytes: &[u8], scanned: &[Scanned], symbols: &Symbols) -> Vec<Instruction>;
}

fn decoder(target: Target) -> &'static dyn Decoder {
    match target {
        Target::X64Sse | Target::X64 | Target::X64Avx512 | Target::X64Apx => &x64::X64,
        Target::Arm64 | Target::Arm64Sve => &arm64::Arm64,
    }
}

/// The metrics that come from the code alone.
pub fn measure(code: &Code, target: Target, helpers: &Helpers) -> Metrics {
    Metrics { code_bytes: code.bytes.len() as u64, ..Scan::new(code, target, helpers).outline().metrics() }
}

/// The offset of each instruction, no-ops included.
pub fn instruction_starts(code: &Code, target: Target) -> Vec<u32> {
    decoder(target).scan(&code.bytes).iter().map(|instruction| instruction.offset).collect()
}

fn unreadable(bytes: &[u8]) -> Instruction {
    Instruction::new(Instruction::UNREADABLE, vec![Operand::modifier(&hex(bytes))])
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

#[cfg(test)]
mod tests;
