//! The calls in a listing, and what they call.

use super::{CallKind, Flow, Instruction, Listing, Memory, OperandKind, Register, Standing, SymbolKind, Value};

/// How many instructions before a call may be loading its target.
const TARGET_SETUP_INSTRUCTIONS: usize = 16;

/// A call or a tail call that control can reach.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The index of the instruction.
    pub index: usize,
    pub callee: Callee<'a>,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee<'a> {
    /// A method, or the cell through which an interface method is called.
    Method(&'a str),
    Helper(&'a str),
    /// One of the method's own `finally` handlers.
    Funclet,
    /// A target that the listing does not name. `slot` is the offset that it was loaded from, as in a vtable.
    Unknown {
        slot: i64,
    },
}

impl Listing {
    pub fn calls(&self) -> impl Iterator<Item = Call<'_>> {
        self.blocks.iter().filter(|block| block.standing.loop_depth.is_some()).flat_map(move |block| {
            let is_call = |&index: &usize| {
                self.instructions[index].is_call() || self.instructions[index].effect.flow == Flow::TailCall
            };
            let call = |index| Call { index, callee: trace(&self.instructions, index).0, standing: block.standing };
            block.instructions.clone().filter(is_call).map(call)
        })
    }
}

/// Follows the target of the call at `index` back through the instructions before it, as far as a name or a load from a
/// table. A call of a funclet is of no kind.
pub(super) fn trace(code: &[Instruction], index: usize) -> (Callee<'_>, Option<CallKind>) {
    let setup = code[index.saturating_sub(TARGET_SETUP_INSTRUCTIONS)..index].iter().rev();
    let mut earlier = setup.take_while(|other| !other.is_call() && other.effect.flow.falls_through());
    let mut source = code[index].operands.last();
    let mut kind = CallKind::Direct;
    while let Some(operand) = source {
        let register = match (&operand.kind, operand.value()) {
            (_, Some(Value::Label(_))) => return (Callee::Funclet, None),
            (_, Some(Value::Symbol(symbol))) => {
                return match symbol.helper() {
                    Some(helper) => (Callee::Helper(&symbol.name), Some(CallKind::of_helper(helper))),
                    None if symbol.kind() == SymbolKind::Member => (Callee::Method(&symbol.name), Some(kind)),
                    None => (Callee::Unknown { slot: 0 }, Some(kind)),
                };
            }
            (OperandKind::Register(register), _) => *register,
            (OperandKind::Memory(Memory { base: Some(base), index: None, .. }), Some(&Value::Constant(0))) => {
                if Register::DISPATCH_CELLS.contains(base) {
                    kind = CallKind::Indirect;
                }
                *base
            }
            (OperandKind::Value(_) | OperandKind::Memory(Memory { base: None, index: None, .. }), _) => {
                return (Callee::Unknown { slot: 0 }, Some(kind));
            }
            (_, Some(&Value::Constant(slot))) => return (Callee::Unknown { slot }, Some(CallKind::Indirect)),
            _ => break,
        };
        let writer = earlier.find(|other| other.first_register().is_some_and(|first| first.overlaps(register)));
        source = writer.filter(|writer| is_load(writer)).and_then(|writer| writer.operands.last());
    }
    (Callee::Unknown { slot: 0 }, Some(CallKind::Indirect))
}

/// Whether `instruction` takes its value from its last operand. arm64 adds the low part of an address to its page.
fn is_load(instruction: &Instruction) -> bool {
    ["mov", "lea", "ld", "adr"].iter().any(|start| instruction.mnemonic.starts_with(start))
        || instruction.symbol().is_some()
}
