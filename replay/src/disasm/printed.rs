//! The metrics of code that exists only as a JitDisasm listing, by the same rules as for its bytes.

use std::collections::HashMap;

use jit_reports::Metrics;
use jit_reports::listing::{self, Line, Listing};

use super::switches::Switch;
use super::{Class, Flow, Instruction};

/// The mnemonics of x64 and arm64 after which control does not go on, unless they name a label.
const STOPS: [&str; 6] = ["ret", "int3", "brk", "bkpt", "udf", "tail.jmp"];
const JUMPS: [&str; 3] = ["jmp", "b", "br"];
const CALLS: [&str; 3] = ["call", "bl", "blr"];
/// These take a label's address without going there.
const ADDRESS_LOADS: [&str; 3] = ["lea", "adr", "mov"];

/// All but `code_bytes`, which the listing's footer states. Positions in the listing stand in for offsets.
pub fn measure_printed(listing: &Listing) -> Metrics {
    let mut labels = HashMap::new();
    let mut position = 0;
    for line in &listing.lines {
        match line {
            Line::Label(label) => _ = labels.insert(label.as_str(), position),
            Line::Instruction(_) => position += 1,
            Line::Directive(_) => {}
        }
    }
    let scan = |(printed, offset)| Instruction {
        offset,
        length: 1,
        flow: flow(printed, &labels),
        class: class(printed),
        accesses_frame: listing.accesses_frame(printed),
    };
    let instructions = Vec::from_iter(listing.instructions().zip(0..).map(scan));
    super::instruction_metrics(&instructions, &switches(listing, &instructions, &labels))
}

/// An indirect jump uses the table that was last referred to, as `@RWD00`. A table's rows read `dd CASE - BASE`.
fn switches(listing: &Listing, instructions: &[Instruction], labels: &HashMap<&str, u32>) -> Vec<Switch> {
    let mut jumps = HashMap::new();
    let mut table = None;
    for (index, printed) in listing.instructions().enumerate() {
        table = printed.operands.split_once('@').map(|(_, name)| name.trim_end_matches(']')).or(table);
        if instructions[index].flow != Flow::Next {
            jumps.extend(table.take().filter(|_| instructions[index].flow == Flow::Indirect).map(|name| (name, index)));
        }
    }
    let mut switches: Vec<Switch> = Vec::new();
    for line in &listing.lines {
        let Line::Directive(row) = line else { continue };
        if let Some(&jump) = row.split_whitespace().next().and_then(|name| jumps.get(name)) {
            switches.push(Switch { jump, ..Switch::default() });
        }
        if let Some(switch) = switches.last_mut().filter(|_| row.contains(" - ")) {
            switch.cases.extend(row.split_whitespace().find_map(|word| labels.get(word)));
        }
    }
    switches
}

fn flow(printed: &listing::Instruction, labels: &HashMap<&str, u32>) -> Flow {
    let mnemonic = printed.mnemonic.as_str();
    let target = printed.operands.rsplit(' ').next().and_then(|last| labels.get(last)).copied();
    match target {
        Some(target) if JUMPS.contains(&mnemonic) => Flow::Jump(target),
        Some(target) if CALLS.contains(&mnemonic) => Flow::Address(target),
        Some(target) if !ADDRESS_LOADS.contains(&mnemonic) => Flow::Branch(target),
        None if JUMPS.contains(&mnemonic) => Flow::Indirect,
        None if STOPS.contains(&mnemonic) => Flow::Stop,
        _ => Flow::Next,
    }
}

fn class(printed: &listing::Instruction) -> Class {
    match printed.mnemonic.as_str() {
        mnemonic if CALLS.contains(&mnemonic) => Class::Call,
        mnemonic if mnemonic.contains("div") || mnemonic.contains("sqrt") => Class::Slow,
        "lea" => Class::Plain,
        _ if printed.operands.contains('[') => Class::Memory,
        _ => Class::Plain,
    }
}
