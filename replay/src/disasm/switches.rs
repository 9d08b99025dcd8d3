//! Jump tables. RyuJIT and jit-core both keep 32-bit distances from a label in the read-only data, and take the
//! addresses of the table and of that label just before the jump.

use jit_ee::server::{Code, Section, Target as Destination};
use jit_reports::listing::Flow;

use super::scan::{Scanned, index_at};

pub const ENTRY_BYTES: usize = 4;

pub struct Switch {
    /// The index of the jump among the instructions.
    pub jump: usize,
    /// Where the table is in the data.
    pub table: usize,
    /// The offset that entries count from.
    pub base: u32,
    /// The offset that each entry leads to.
    pub cases: Vec<u32>,
}

pub fn find(code: &Code, instructions: &[Scanned]) -> Vec<Switch> {
    if code.data.is_empty() {
        return Vec::new();
    }
    let mut data_starts: Vec<usize> = code.relocations.iter().filter_map(|r| data_offset(r.target)).collect();
    data_starts.sort_unstable();
    let switch = |jump: usize| {
        let lead_up = || instructions[..jump].iter().rev().take_while(|i| !i.effect.flow.ends_block());
        let table = lead_up().find_map(|instruction| data_offset(instruction.relocation(code)?.target))?;
        let base = lead_up().find_map(|instruction| instruction.effect.flow.target())?;
        let end = data_starts.get(data_starts.partition_point(|&start| start <= table)).copied();
        let (entries, _) = code.data.get(table..end.unwrap_or(code.data.len()))?.as_chunks::<ENTRY_BYTES>();
        let cases = entries.iter().map(|&entry| base.wrapping_add(u32::from_le_bytes(entry)));
        // Zeros may follow the table, to align what comes next.
        let is_case = |&case: &u32| case != base && index_at(instructions, case).is_some();
        Some(Switch { jump, table, base, cases: cases.take_while(is_case).collect() })
    };
    (0..instructions.len())
        .filter(|&index| instructions[index].effect.flow == Flow::TailCall)
        .filter_map(switch)
        .collect()
}

fn data_offset(destination: Destination) -> Option<usize> {
    if let Destination::Own(Section::Data, offset) = destination { Some(offset as usize) } else { None }
}
