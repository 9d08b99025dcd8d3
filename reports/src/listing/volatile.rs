//! Hides the numbers that differ between two runs or two builds of the same code.
//!
//! A listing does not say which numbers are addresses, so they are told by where the system maps memory. A constant
//! that falls there and is neither a mask nor a round number is hidden too.

use std::collections::HashSet;
use std::ops::Range;

use super::line::replace_words;
use super::{Instruction, Line};

/// What `JitDisasmDiffable` prints, so that listings made with and without it agree.
const HIDDEN: &str = "0xD1FFAB1E";
const DIFFABLE: u64 = 0xD1FF_AB1E;

/// Part of the name of the helpers that find a thread static by its slot.
pub const THREAD_STATIC_HELPER: &str = "THREADSTATIC_BASE_NOCTOR_OPTIMIZED";

/// Helpers that are passed a metadata token or an index handed out in load order.
const HELPERS_WITH_TOKENS: [&str; 4] =
    ["HELP_STRCNS", "HELP_GETSHARED_", "HELP_CLASSINIT_SHARED", THREAD_STATIC_HELPER];

/// Called when the stack guard, a random number, has been overwritten.
const GUARD_HELPER: &str = "CORINFO_HELP_FAIL_FAST";

/// How many instructions before a call may be setting up its arguments or its condition.
const SETUP_INSTRUCTIONS: usize = 8;

/// The values that an address can have.
pub struct AddressSpace(Range<u64>);

impl Default for AddressSpace {
    fn default() -> Self {
        Self(1 << 32..1 << 48)
    }
}

impl AddressSpace {
    /// `machine` is a header's description, such as `BLENDED_CODE for generic X64 + VEX on Unix`.
    pub fn of(machine: &str) -> Self {
        let machine = machine.to_lowercase();
        let says = |word| machine.contains(word);
        match () {
            () if !says("64") && (says("x86") || says("arm") || says("pentium")) => Self(1 << 20..1 << 32),
            () if says("windows") => Self(1 << 39..1 << 47),
            () if says("unix") && says("x64") => Self(1 << 44..1 << 47),
            () => Self::default(),
        }
    }

    fn holds(&self, value: u64) -> bool {
        const ROUND: u64 = 100_000_000;
        let is_mask = || (value >> value.trailing_zeros()).wrapping_add(1).is_power_of_two();
        self.0.contains(&value) && !is_mask() && !value.is_multiple_of(ROUND)
    }
}

pub fn instructions(lines: &mut [Line]) -> Vec<&mut Instruction> {
    let instructions = lines.iter_mut().filter_map(|line| match line {
        Line::Instruction(instruction) => Some(instruction),
        _ => None,
    });
    instructions.collect()
}

pub fn hide(lines: &mut [Line], addresses: &AddressSpace) {
    let mut code = instructions(lines);
    hide_by_use(&mut code);
    hide_built_addresses(&mut code, addresses);
    for instruction in code {
        hide_where(instruction, |word| {
            hexadecimal(word).is_some_and(|value| value == DIFFABLE || addresses.holds(value))
        });
    }
}

/// Hides the small numbers, which only their use gives away.
pub fn hide_by_use(code: &mut [&mut Instruction]) {
    let guard = stack_guard(code);
    for instruction in code.iter_mut().filter(|_| !guard.is_empty()) {
        hide_where(instruction, |word| hexadecimal(word).is_some_and(|value| guard.contains(&value)));
    }
    hide_tokens(code);
    if code.iter().any(|instruction| instruction.operands.contains(THREAD_STATIC_HELPER)) {
        hide_thread_static_slots(code);
    }
    hide_thread_static_offsets(code);
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

fn number(word: &str) -> Option<u64> {
    hexadecimal(word).or_else(|| word.parse().ok())
}

fn hide_where(instruction: &mut Instruction, is_volatile: impl Fn(&str) -> bool) {
    instruction.operands = replace_words(&instruction.operands, |_, word| is_volatile(word).then(|| HIDDEN.into()));
}

impl Instruction {
    fn is_call(&self) -> bool {
        matches!(self.mnemonic.as_str(), "call" | "bl" | "blr")
    }

    /// The first operand, and the second if it is a plain number.
    fn immediate(&self) -> Option<(&str, &str)> {
        let (target, source) = self.operands.split_once(", ")?;
        let source = source.trim_start_matches(['#', '-']).split([' ', ',']).next()?;
        number(source).map(|_| (target, source))
    }

    fn hide_immediate(&mut self) {
        if let Some((target, source)) = self.immediate() {
            let (target, rest) = self.operands.split_at(target.len());
            self.operands = target.to_owned() + &rest.replacen(source, HIDDEN, 1);
        }
    }
}

/// The instructions that lead up to the one at `index`, back to the call before it.
fn setup(code: &[&mut Instruction], index: usize) -> Range<usize> {
    let window = index.saturating_sub(SETUP_INSTRUCTIONS)..index;
    window.clone().rfind(|&at| code[at].is_call()).map_or(window.start, |call| call + 1)..index
}

fn hide_tokens(code: &mut [&mut Instruction]) {
    for index in 0..code.len() {
        if HELPERS_WITH_TOKENS.iter().any(|helper| code[index].operands.contains(helper)) {
            let is_token = |instruction: &Instruction| {
                let is_argument = |register| matches!(register, "edi" | "esi" | "ecx" | "edx" | "w0" | "w1");
                instruction.mnemonic.starts_with("mov") && instruction.immediate().is_some_and(|(r, _)| is_argument(r))
            };
            if let Some(at) = setup(code, index).rfind(|&at| is_token(code[at])) {
                code[at].hide_immediate();
            }
        }
    }
}

/// The helper's inline fast path checks the slot against the length of a table of pointers, then indexes the table.
fn hide_thread_static_slots(code: &mut [&mut Instruction]) {
    const LOOKUP_INSTRUCTIONS: usize = 4;
    for index in 0..code.len() {
        let [check, branch, rest @ ..] = &mut code[index..] else { break };
        let slot = check.immediate().filter(|_| check.mnemonic == "cmp" && branch.mnemonic == "jle");
        let Some(offset) = slot.and_then(|(_, slot)| number(slot)?.checked_mul(8)) else { continue };
        let indexes = |load: &&mut &mut Instruction| {
            load.operands.strip_suffix(']').and_then(|text| number(text.rsplit('+').next()?)) == Some(offset)
        };
        if let Some(load) = rest.iter_mut().take(LOOKUP_INSTRUCTIONS).filter(indexes).last() {
            hide_where(load, |word| number(word) == Some(offset));
            check.hide_immediate();
        }
    }
}

/// A primitive thread static lies directly in the thread's block, which on Linux a call through `rax` finds.
fn hide_thread_static_offsets(code: &mut [&mut Instruction]) {
    for index in 0..code.len() {
        let [module, function, call, add, ..] = &mut code[index..] else { break };
        let expected =
            [(&module, "mov", "rdi, "), (&function, "mov", "rax, "), (&call, "call", "rax"), (&add, "add", "rax, ")];
        if expected
            .iter()
            .all(|(found, mnemonic, start)| found.mnemonic == *mnemonic && found.operands.starts_with(start))
            && !module.operands.contains('[')
            && !function.operands.contains('[')
        {
            add.hide_immediate();
        }
    }
}

/// The guard's value, or on arm64 its 16-bit parts: what the last comparison before the helper is made with.
fn stack_guard(code: &[&mut Instruction]) -> HashSet<u64> {
    let mut values = HashSet::new();
    for index in (0..code.len()).filter(|&index| code[index].operands.contains(GUARD_HELPER)) {
        let loads = setup(code, index).rev().skip_while(|&at| code[at].mnemonic != "cmp");
        for at in loads {
            let Some((_, source)) = code[at].immediate() else { continue };
            values.extend(hexadecimal(source));
            if code[at].mnemonic != "movk" {
                break;
            }
        }
    }
    values
}

/// arm64 builds an address in a register 16 bits at a time, with a `movz` and then `movk`s.
fn hide_built_addresses(code: &mut [&mut Instruction], addresses: &AddressSpace) {
    for chain in code.chunk_by_mut(|_, next| next.mnemonic == "movk").filter(|chain| chain.len() > 1) {
        let part = |instruction: &Instruction| {
            let shift = instruction
                .operands
                .to_lowercase()
                .split_once("lsl #")
                .map_or(Some(0), |(_, shift)| shift.split(' ').next().and_then(|shift| shift.parse().ok()));
            number(instruction.immediate()?.1)?.checked_shl(shift?)
        };
        let value = chain.iter().try_fold(0, |value, instruction| Some(value | part(instruction)?));
        if value.is_some_and(|value| addresses.holds(value)) {
            chain.iter_mut().for_each(|instruction| instruction.hide_immediate());
        }
    }
}
