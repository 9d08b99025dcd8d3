//! Hides the numbers that differ between two runs or two builds of the same code.
//!
//! JitDisasm's text does not say which numbers are addresses, so they are told by where the system maps memory. A
//! constant that falls there and is neither a mask nor a round number is hidden too. Tokens, slots and the stack guard
//! are told by the instructions around them.

use std::collections::HashSet;
use std::ops::Range;

use super::{Instruction, Operand, OperandKind, Register, Symbol, Value};

/// Part of the name of the helpers that find a thread static by its slot.
pub const THREAD_STATIC_HELPER: &str = "THREADSTATIC_BASE_NOCTOR_OPTIMIZED";

/// Helpers that are passed a metadata token or an index handed out in load order.
const HELPERS_WITH_TOKENS: [&str; 4] =
    ["HELP_STRCNS", "HELP_GETSHARED_", "HELP_CLASSINIT_SHARED", THREAD_STATIC_HELPER];

/// The registers of the first two arguments on Unix, Windows and arm64.
const ARGUMENT_REGISTERS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RCX, Register::RDX, Register::X0, Register::X1];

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
        if !says("64") && (says("x86") || says("arm") || says("pentium")) {
            Self(1 << 20..1 << 32)
        } else if says("windows") {
            Self(1 << 39..1 << 47)
        } else if says("unix") && says("x64") {
            Self(1 << 44..1 << 47)
        } else {
            Self::default()
        }
    }

    fn holds(&self, value: i64) -> bool {
        const ROUND: u64 = 100_000_000;
        let value = value.cast_unsigned();
        let is_mask = || (value >> value.trailing_zeros()).wrapping_add(1).is_power_of_two();
        self.0.contains(&value) && !is_mask() && !value.is_multiple_of(ROUND)
    }
}

/// Hides all that is volatile in code that was read from JitDisasm's text.
pub fn hide(code: &mut [Instruction], addresses: &AddressSpace) {
    hide_by_use(code);
    hide_built_addresses(code, addresses);
    // JitDisasm writes addresses in hexadecimal, and marks those that it relocates.
    hide_numbers(code, |operand, number| {
        operand.text.contains("(reloc ") || (operand.text.contains("0x") && addresses.holds(number))
    });
}

/// Hides the numbers that only their use gives away.
pub fn hide_by_use(code: &mut [Instruction]) {
    let guard = stack_guard(code);
    hide_numbers(code, |operand, number| guard.contains(&number) && operand.constant().is_some());
    hide_tokens(code);
    if code.iter().any(|instruction| instruction.uses_helper(THREAD_STATIC_HELPER)) {
        hide_thread_static_slots(code);
    }
    for start in 0..code.len() {
        if let Some(add) = thread_block_offset_at(code, start) {
            hide_immediate(&mut code[add]);
        }
    }
}

fn hide_numbers(code: &mut [Instruction], is_volatile: impl Fn(&Operand, i64) -> bool) {
    for operand in code.iter_mut().flat_map(|instruction| &mut instruction.operands) {
        if matches!(operand.value(), Some(&Value::Constant(number)) if is_volatile(operand, number)) {
            operand.set_symbol(Symbol::new(Symbol::HIDDEN));
        }
    }
}

fn hide_immediate(instruction: &mut Instruction) {
    if instruction.immediate().is_some() {
        instruction.operands[1].set_symbol(Symbol::new(Symbol::HIDDEN));
    }
}

/// The instructions that lead up to the one at `index`, back to the call before it.
fn setup(code: &[Instruction], index: usize) -> Range<usize> {
    let window = index.saturating_sub(SETUP_INSTRUCTIONS)..index;
    window.clone().rfind(|&at| code[at].is_call()).map_or(window.start, |call| call + 1)..index
}

/// Puts a name in place of each number by which `code` finds a class's thread statics, where `name` has one.
pub fn name_thread_statics(code: &mut [Instruction], name: impl Fn(i64) -> Option<String>) {
    for index in 0..code.len() {
        let argument = code[index].uses_helper(THREAD_STATIC_HELPER).then(|| token_load(code, index)).flatten();
        if let Some(at) = argument.or_else(|| thread_block_offset_at(code, index))
            && let Some(name) = code[at].immediate().and_then(&name)
        {
            code[at].operands[1].set_symbol(Symbol::new(&name));
        }
    }
}

/// The token for the call at `index` is the last 32-bit argument to be loaded with a number.
fn token_load(code: &[Instruction], index: usize) -> Option<usize> {
    let is_argument =
        |register: Register| register.bytes == 4 && ARGUMENT_REGISTERS.iter().any(|r| r.overlaps(register));
    let loads_token = |instruction: &Instruction| {
        let loads_value = instruction.operands.get(1).is_some_and(is_value);
        instruction.mnemonic.starts_with("mov") && loads_value && instruction.first_register().is_some_and(is_argument)
    };
    setup(code, index).rfind(|&at| loads_token(&code[at]))
}

fn hide_tokens(code: &mut [Instruction]) {
    for index in 0..code.len() {
        if HELPERS_WITH_TOKENS.iter().any(|helper| code[index].uses_helper(helper))
            && let Some(load) = token_load(code, index)
        {
            hide_immediate(&mut code[load]);
        }
    }
}

/// The helper's inline fast path checks the slot against the length of a table of pointers, then indexes the table.
fn hide_thread_static_slots(code: &mut [Instruction]) {
    const LOOKUP_INSTRUCTIONS: usize = 4;
    const POINTER_BYTES: i64 = 8;
    for index in 0..code.len() {
        let [check, branch, rest @ ..] = &mut code[index..] else { break };
        let slot = check.immediate().filter(|_| check.mnemonic == "cmp" && branch.mnemonic == "jle");
        let Some(offset) = slot.and_then(|slot| slot.checked_mul(POINTER_BYTES)) else { continue };
        let sources = rest.iter_mut().take(LOOKUP_INSTRUCTIONS).filter_map(|load| load.operands.get_mut(1));
        let is_at_offset =
            |source: &&mut Operand| source.memory().is_some() && source.value() == Some(&Value::Constant(offset));
        if let Some(source) = sources.filter(is_at_offset).last() {
            source.set_symbol(Symbol::new(Symbol::HIDDEN));
            hide_immediate(check);
        }
    }
}

/// A class's primitive thread statics may lie directly in the thread's block, which on Linux a call through `rax` finds.
/// If that sequence starts at `start`, gives the index of the instruction that adds the class's offset in the block.
pub fn thread_block_offset_at(code: &[Instruction], start: usize) -> Option<usize> {
    let [module, function, call, add, ..] = &code[start..] else { return None };
    let takes_value = |instruction: &Instruction, mnemonic: &str, register| {
        let has_value = instruction.operands.get(1).is_some_and(is_value);
        instruction.mnemonic == mnemonic && instruction.first_register() == Some(register) && has_value
    };
    let is_found = call.is_call()
        && call.first_register() == Some(Register::RAX)
        && takes_value(module, "mov", Register::RDI)
        && takes_value(function, "mov", Register::RAX)
        && takes_value(add, "add", Register::RAX);
    is_found.then_some(start + 3)
}

/// The guard's value, or on arm64 its 16-bit parts: what the last comparison before the helper is made with.
fn stack_guard(code: &[Instruction]) -> HashSet<i64> {
    /// A smaller number is not random: the guard was loaded from memory, and this constant serves something else.
    const LEAST: u64 = 0x100;
    let mut values = HashSet::new();
    for index in (0..code.len()).filter(|&index| code[index].uses_helper(GUARD_HELPER)) {
        let before_comparison = code[setup(code, index)].iter().rev().skip_while(|other| other.mnemonic != "cmp");
        for load in before_comparison.filter(|load| load.operands.get(1).is_some_and(is_value)) {
            let is_part = matches!(load.mnemonic.as_str(), "movk" | "movz");
            values.extend(load.immediate().filter(|value| is_part || value.unsigned_abs() >= LEAST));
            if load.mnemonic != "movk" {
                break;
            }
        }
    }
    values
}

fn is_value(operand: &Operand) -> bool {
    matches!(operand.kind, OperandKind::Value(_))
}

/// arm64 builds an address in a register 16 bits at a time, with a `movz` and then `movk`s.
fn hide_built_addresses(code: &mut [Instruction], addresses: &AddressSpace) {
    for chain in code.chunk_by_mut(|_, next| next.mnemonic == "movk").filter(|chain| chain.len() > 1) {
        let value = chain.iter().try_fold(0, |value, part| Some(value | part.immediate()?));
        if value.is_some_and(|value| addresses.holds(value)) {
            chain.iter_mut().for_each(hide_immediate);
        }
    }
}
