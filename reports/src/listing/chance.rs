//! Tells when two listings are the same code, compiled in two processes whose memory lay differently.
//!
//! A JIT reaches an address that is near the code with a 32-bit displacement, and loads one that is far into a register
//! first. It calls a method that has been compiled directly, and any other through a cell. A thread static's slot is
//! handed out in load order, and a late one takes a longer encoding. None of that is a change to the method.
//!
//! The listings are compared as a pair, so only what one side has near and the other far is forgiven.

use super::volatile::{THREAD_STATIC_HELPER, thread_block_offset_at};
use super::{Flow, Instruction, Line, Listing, Memory, Operand, OperandKind, Register, Symbol, SymbolKind, Value};
use crate::Sides;

/// Whether chance alone explains how the two differ, in their lines and in their sizes.
pub fn differ_by_chance(listings: &Sides<Listing>) -> bool {
    let mut walk = Walk::default();
    let mut base = listings.base.lines().peekable();
    let mut diff = listings.diff.lines().peekable();
    loop {
        match (base.peek().copied(), diff.peek().copied()) {
            (None, None) => break,
            (Some(old), Some(new)) if walk.matches(Sides::new(old, new)) => _ = (base.next(), diff.next()),
            (Some(old), _) if walk.loaded.base.take_far_load(old) => _ = base.next(),
            (_, Some(new)) if walk.loaded.diff.take_far_load(new) => _ = diff.next(),
            _ => return false,
        }
    }
    let all_used = walk.loaded.base.unused + walk.loaded.diff.unused == 0;
    all_used && (walk.saw_chance || has_thread_statics(&listings.base.instructions))
}

fn has_thread_statics(code: &[Instruction]) -> bool {
    (0..code.len()).any(|at| code[at].uses_helper(THREAD_STATIC_HELPER) || thread_block_offset_at(code, at).is_some())
}

/// The state of a walk down both listings.
#[derive(Default)]
struct Walk<'a> {
    loaded: Sides<FarLoads<'a>>,
    saw_chance: bool,
}

/// The addresses that one side has loaded into registers, and the other has not.
#[derive(Default)]
struct FarLoads<'a> {
    live: Vec<FarLoad<'a>>,
    /// How many loads no instruction has gone through. Such a load is a difference of its own.
    unused: usize,
}

struct FarLoad<'a> {
    register: Register,
    address: &'a Symbol,
    is_used: bool,
}

impl<'a> Walk<'a> {
    fn matches(&mut self, lines: Sides<Line<'a>>) -> bool {
        let (Line::Instruction(base), Line::Instruction(diff)) = (lines.base, lines.diff) else {
            return lines.base == lines.diff;
        };
        if let Some(address) = loaded_address(base).filter(|_| loaded_address(base) == loaded_address(diff)) {
            self.saw_chance |= base != diff;
            self.forget(address.0);
            return true;
        }
        let is_same_operation = base.mnemonic == diff.mnemonic && base.operands.len() == diff.operands.len();
        let overwritten = overwritten_register(base);
        let operands = || base.operands.iter().zip(&diff.operands).enumerate();
        let agree = |(index, (old, new)): (usize, (&Operand, &Operand))| match index == 0 && overwritten.is_some() {
            true => old == new,
            false => self.agree(Sides::new(old, new), base),
        };
        if !is_same_operation || !operands().all(agree) {
            return false;
        }
        for (_, (old, new)) in operands() {
            self.loaded.base.note_use(old);
            self.loaded.diff.note_use(new);
            self.saw_chance |= old != new && old.label().is_none();
        }
        overwritten.into_iter().for_each(|register| self.forget(register));
        true
    }

    /// Whether two operands of `instruction` and its counterpart mean the same.
    fn agree(&self, operands: Sides<&Operand>, instruction: &Instruction) -> bool {
        let Sides { base, diff } = operands;
        if let (Some(old), Some(new)) = (self.loaded.base.address_of(base), self.loaded.diff.address_of(diff)) {
            let is_one_near = near_address(base).or(near_address(diff)).is_some();
            return is_one_near && old == new && (width(base) == width(diff) || is_transfer(instruction));
        }
        // Any other use of a register that only one side has loaded reads two different values.
        let is_loaded = |loads: &FarLoads| loads.live.iter().any(|load| base.mentions(load.register));
        if is_loaded(&self.loaded.base) || is_loaded(&self.loaded.diff) {
            return false;
        }
        // A few more bytes can put a target out of a short jump's reach, or a callee may have been compiled already.
        let is_same_target =
            base.label().is_some() && base.label() == diff.label() && instruction.effect.flow.ends_block();
        let is_same_callee = is_transfer(instruction) && callee(base).is_some() && callee(base) == callee(diff);
        base == diff || is_same_target || is_same_callee
    }

    fn forget(&mut self, register: Register) {
        for loads in [&mut self.loaded.base, &mut self.loaded.diff] {
            loads.live.retain(|load| !load.register.overlaps(register));
        }
    }
}

impl<'a> FarLoads<'a> {
    /// Notes `line` if it does nothing but load an address.
    fn take_far_load(&mut self, line: Line<'a>) -> bool {
        let Some((register, address)) = line.instruction().and_then(loaded_address) else { return false };
        self.live.retain(|load| !load.register.overlaps(register));
        self.live.push(FarLoad { register, address, is_used: false });
        self.unused += 1;
        true
    }

    /// The index of the load that `operand` goes through.
    fn load_behind(&self, operand: &Operand) -> Option<usize> {
        let Memory { base: Some(base), index: None, displacement: Value::Constant(0) } = operand.memory()? else {
            return None;
        };
        self.live.iter().position(|load| load.register == *base)
    }

    /// The fixed address of a memory operand, whether it is near or far.
    fn address_of<'b>(&'b self, operand: &'b Operand) -> Option<&'b Symbol> {
        near_address(operand).or_else(|| Some(self.live[self.load_behind(operand)?].address))
    }

    fn note_use(&mut self, operand: &Operand) {
        if let Some(index) = self.load_behind(operand) {
            self.unused -= usize::from(!std::mem::replace(&mut self.live[index].is_used, true));
        }
    }
}

fn near_address(operand: &Operand) -> Option<&Symbol> {
    operand.memory().filter(|memory| memory.base.is_none() && memory.index.is_none()).and(operand.symbol())
}

/// The register and the address of `mov REGISTER, ADDRESS` or `lea REGISTER, [ADDRESS]`.
fn loaded_address(instruction: &Instruction) -> Option<(Register, &Symbol)> {
    let [destination, source] = &instruction.operands[..] else { return None };
    let address = match (instruction.mnemonic.as_str(), &source.kind) {
        ("mov", OperandKind::Value(Value::Symbol(symbol))) => symbol,
        ("lea", _) => near_address(source)?,
        _ => return None,
    };
    Some((destination.register()?, address))
}

/// The register that `instruction` sets without reading it as its first operand.
fn overwritten_register(instruction: &Instruction) -> Option<Register> {
    const OVERWRITING: [&str; 7] = ["mov", "lea", "pop", "vmov", "set", "cvt", "vcvt"];
    let is_overwriting = OVERWRITING.iter().any(|start| instruction.mnemonic.starts_with(start));
    instruction.first_register().filter(|_| is_overwriting)
}

fn is_transfer(instruction: &Instruction) -> bool {
    instruction.is_call() || instruction.effect.flow == Flow::TailCall
}

/// The method that a call names, directly or by its cell.
fn callee(operand: &Operand) -> Option<&Symbol> {
    let named = if operand.memory().is_some() { near_address(operand) } else { operand.symbol() };
    named.filter(|symbol| matches!(symbol.kind(), SymbolKind::Helper | SymbolKind::Member))
}

/// What stands before and after the brackets of a memory operand: its size, and any broadcast or mask.
fn width(operand: &Operand) -> Option<(&str, &str)> {
    Some((operand.text.split_once('[')?.0, operand.text.rsplit_once(']')?.1))
}
