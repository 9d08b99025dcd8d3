//! Checks the hints by which passes skip work. A hint may promise more work than there is, but never less.

use super::Verdict;
use crate::analysis::accesses::{AccessKind, for_each_access, for_each_escape};
use crate::ir::{Block, Flags, Function, Local, LocalFlags, Op, Role, Type, Value};

#[derive(Clone, Copy, Debug)]
pub enum Hint {
    /// [`Function::has_divisions`]
    HasDivisions,
    /// [`Function::has_masks`]
    HasMasks,
    /// [`Flags::PASSES_STRUCTS`]
    PassesStructs,
    /// [`LocalFlags::EXPOSED`]
    Exposed,
    /// [`LocalFlags::SLICED`]
    Sliced,
    /// [`crate::ir::BlockData::touches_frame`]
    TouchesFrame,
}

pub fn verify_hint(function: &Function, hint: Hint) -> Verdict {
    for &block in &function.order {
        let data = &function.blocks[block];
        for &value in data.params.iter().chain(&data.insts) {
            require!(!contradicts(function, hint, block, value), "{value:?} in {block:?} contradicts {hint:?}");
        }
        for value in data.exit_uses() {
            let Op::LocalAddress { local, .. } = function[value].op else { continue };
            require!(!escape_contradicts(function, hint, block, local), "the exit of {block:?} contradicts {hint:?}");
        }
    }
    Ok(())
}

fn contradicts(function: &Function, hint: Hint, block: Block, value: Value) -> bool {
    let inst = &function[value];
    match (hint, inst.op) {
        (Hint::HasDivisions, Op::Binary(op)) => op.is_division() && !inst.ty.is_float() && !function.has_divisions,
        (Hint::HasMasks, _) => inst.ty == Type::Mask && !function.has_masks,
        (Hint::PassesStructs, Op::Call(call)) => {
            let passes_structs = function.calls[call].arguments.iter().any(|argument| argument.role != Role::Value);
            passes_structs && !inst.flags.contains(Flags::PASSES_STRUCTS)
        }
        (Hint::HasDivisions | Hint::PassesStructs, _) => false,
        (Hint::Exposed | Hint::Sliced | Hint::TouchesFrame, _) => {
            use_of_local_contradicts(function, hint, block, value)
        }
    }
}

fn use_of_local_contradicts(function: &Function, hint: Hint, block: Block, value: Value) -> bool {
    let mut found = false;
    for_each_escape(function, value, |local| found |= escape_contradicts(function, hint, block, local));
    for_each_access(function, value, |access| {
        let data = &function.locals[access.local];
        let is_in_frame = data.flags.intersects(LocalFlags::EXPOSED | LocalFlags::SLICED);
        let is_scalar = matches!(access.kind, AccessKind::Load(_) | AccessKind::Store(_));
        let is_whole = is_scalar && access.offset == 0 && access.size == data.size;
        found |= match hint {
            Hint::Sliced => !is_whole && !is_in_frame,
            Hint::TouchesFrame => is_in_frame && !function.blocks[block].touches_frame,
            _ => false,
        };
    });
    found
}

/// Whether the hint denies that `block` lets the address of `local` escape.
fn escape_contradicts(function: &Function, hint: Hint, block: Block, local: Local) -> bool {
    match hint {
        Hint::Exposed => !function.locals[local].flags.contains(LocalFlags::EXPOSED),
        Hint::TouchesFrame => !function.blocks[block].touches_frame,
        _ => false,
    }
}
