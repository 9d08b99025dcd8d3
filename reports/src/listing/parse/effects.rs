//! What instructions do, told from their mnemonics and operands by the rules that a disassembler applies to their bytes.

use std::collections::HashMap;

use crate::listing::{
    Case, Class, Effect, Entry, EntryKind, Flow, Instruction, Label, Outline, Register, Symbol, calls,
};

// The mnemonics of x64 and arm64.
const TRAPS: [&str; 4] = ["int3", "brk", "bkpt", "udf"];
const JUMPS: [&str; 5] = ["jmp", "tail.jmp", "rex.jmp", "b", "br"];
const CALLS: [&str; 3] = ["call", "bl", "blr"];
/// These take an address without going there.
const ADDRESS_LOADS: [&str; 3] = ["lea", "adr", "mov"];

/// The index of the instruction at each label.
type Places = HashMap<Label, u32>;

/// `has_frame_pointer` is what the listing's comments say of `rbp`, if anything.
pub fn outline(
    instructions: &mut [Instruction],
    labels: &[(usize, Label)],
    entries: &[Entry],
    has_frame_pointer: Option<bool>,
) -> Outline {
    let count = instructions.len();
    let labels = labels.iter().filter(|&&(index, _)| index < count);
    let places: Places = labels.clone().map(|&(index, label)| (label, index as u32)).collect();
    let mut is_frame_set_up = false;
    let effect = |instruction: &Instruction| {
        is_frame_set_up |= sets_frame_pointer(instruction);
        let is_frame = |register: Register| {
            register.is_frame_base()
                || (register.overlaps(Register::RBP) && has_frame_pointer.unwrap_or(is_frame_set_up))
        };
        let memory = instruction.operands.iter().find_map(|operand| operand.memory());
        let memory = memory.filter(|_| !matches!(instruction.mnemonic.as_str(), "lea" | "nop" | "adr"));
        Effect {
            flow: flow(instruction, &places),
            class: class(instruction).unwrap_or(if memory.is_some() { Class::Memory } else { Class::Plain }),
            call: None,
            accesses_frame: memory.is_some_and(|memory| memory.base.into_iter().chain(memory.index).any(is_frame)),
        }
    };
    let mut effects: Vec<Effect> = instructions.iter().map(effect).collect();
    let cases = cases(instructions, &effects, entries, &places);
    cases.iter().for_each(|case| effects[case.jump as usize].flow = Flow::Switch);
    // Tracing a call takes the effects of the instructions before it.
    for (index, effect) in effects.iter_mut().enumerate() {
        instructions[index].effect = *effect;
        if effect.class == Class::Call || effect.flow == Flow::TailCall {
            (_, effect.call) = calls::trace(instructions, index);
        }
    }
    // JitDisasm does not list the handlers, so any label that the method's own code does not reach is taken for one.
    // No handler starts with a no-op, and a single byte of dead padding is printed as one.
    let entries = labels.filter(|&&(index, _)| instructions[index].mnemonic != "nop");
    Outline { effects, cases, entry_points: entries.map(|&(index, _)| index as u32).collect() }
}

/// The first thing done to `rbp` after saving it is to derive it from `rsp`.
fn sets_frame_pointer(instruction: &Instruction) -> bool {
    let [destination, source] = &instruction.operands[..] else { return false };
    let origin = match instruction.mnemonic.as_str() {
        "mov" => source.register(),
        "lea" => source.memory().and_then(|memory| memory.base),
        _ => None,
    };
    destination.register() == Some(Register::RBP) && origin == Some(Register::RSP)
}

fn flow(instruction: &Instruction, places: &Places) -> Flow {
    let mnemonic = instruction.mnemonic.as_str();
    match instruction.label().and_then(|label| places.get(&label).copied()) {
        Some(target) if JUMPS.contains(&mnemonic) => Flow::Jump(target),
        Some(target) if CALLS.contains(&mnemonic) || ADDRESS_LOADS.contains(&mnemonic) => Flow::Address(target),
        Some(target) => Flow::Branch(target),
        None if JUMPS.contains(&mnemonic) => Flow::TailCall,
        None if TRAPS.contains(&mnemonic) => Flow::Trap,
        None if mnemonic == "ret" => Flow::Return,
        None => Flow::Next,
    }
}

/// Nothing if the class depends on the operands.
fn class(instruction: &Instruction) -> Option<Class> {
    match instruction.mnemonic.as_str() {
        Instruction::PADDING => Some(Class::Padding),
        Instruction::UNREADABLE => {
            let digits = instruction.operands.first().map_or(0, |operand| operand.text.len());
            Some(Class::Unreadable { bytes: u8::try_from(digits / 2).unwrap_or(u8::MAX) })
        }
        mnemonic if CALLS.contains(&mnemonic) => Some(Class::Call),
        // JitDisasm leaves out the operands of string instructions.
        mnemonic if instruction.operands.is_empty() && (mnemonic.contains("movs") || mnemonic.contains("stos")) => {
            Some(Class::Memory)
        }
        mnemonic if mnemonic.contains("div") || (mnemonic.contains("sqrt") && !mnemonic.contains("rsqrt")) => {
            Some(Class::Slow)
        }
        _ => None,
    }
}

/// An indirect jump uses the table that its block last referred to, as `@RWD00`.
fn cases(instructions: &[Instruction], effects: &[Effect], entries: &[Entry], places: &Places) -> Vec<Case> {
    let mut jumps: HashMap<u32, u32> = HashMap::new();
    let mut table = None;
    for (index, (instruction, effect)) in (0..).zip(instructions.iter().zip(effects)) {
        table = instruction.symbol().and_then(Symbol::data_offset).or(table);
        if effect.flow.ends_block() {
            jumps.extend(table.take().filter(|_| effect.flow == Flow::TailCall).map(|table| (table, index)));
        }
    }
    let mut cases = Vec::new();
    let mut jump = None;
    for entry in entries {
        let EntryKind::Case { offset, target } = entry.kind else { continue };
        jump = offset.and_then(|offset| jumps.get(&offset).copied()).or(jump);
        cases.extend(jump.zip(places.get(&target)).map(|(jump, &target)| Case { jump, target }));
    }
    cases.sort_by_key(|case| case.jump);
    cases
}
