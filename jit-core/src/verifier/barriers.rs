//! Says which stores need a write barrier, apart from the back end's own reasoning, and checks the flags that excuse one.

use rustc_hash::FxHashMap;

use super::Verdict;
use crate::ir::{BinaryOp, Block, Flags, Function, Op, Type, Value};

/// Checks the code of `blocks`. `barriers` lists each barrier that was written: for which instruction, and how many
/// references it stores.
pub fn verify_barriers(
    function: &Function,
    blocks: impl Iterator<Item = Block>,
    barriers: &[(Value, usize)],
) -> Verdict {
    let mut covered = FxHashMap::<Value, usize>::default();
    barriers.iter().for_each(|&(value, references)| *covered.entry(value).or_default() += references);
    for &value in blocks.flat_map(|block| &function.blocks[block].insts) {
        require!(
            covered.get(&value).copied().unwrap_or(0) >= references_written(function, value),
            "{value:?} stores a reference to the heap without a write barrier"
        );
    }
    Ok(())
}

/// How many references an instruction may write into the heap, of objects that may be younger than their holder.
fn references_written(function: &Function, value: Value) -> usize {
    let inst = &function[value];
    let references = match inst.op {
        // A constant is null, or an object that the collector neither moves nor frees.
        Op::Store { ty: Type::Ref, .. } => usize::from(!function[inst.arg(1)].is_floating()),
        Op::Copy { layout, .. } if !function.layouts[layout].byref_like => function.layouts[layout].gc_slots.len(),
        _ => return 0,
    };
    let is_in_frame = matches!(function[inst.arg(0)].op, Op::LocalAddress { .. });
    if is_in_frame || inst.flags.contains(Flags::NOT_HEAP) { 0 } else { references }
}

/// Checks that no write into an object hides a reference from the barrier.
pub fn verify_heap_writes(function: &Function) -> Verdict {
    for &value in function.order.iter().flat_map(|&block| &function.blocks[block].insts) {
        let inst = &function[value];
        let (writes_reference, is_excused) = match inst.op {
            Op::Store { ty, .. } => {
                let stored = &function[inst.arg(1)];
                (
                    stored.ty == Type::Ref && !stored.is_floating(),
                    ty == Type::I64 || inst.flags.contains(Flags::NOT_HEAP),
                )
            }
            Op::Copy { layout, .. } => {
                let layout = &function.layouts[layout];
                (!layout.gc_slots.is_empty() && !layout.byref_like, inst.flags.contains(Flags::NOT_HEAP))
            }
            Op::Atomic { ty, .. } => (ty == Type::Ref, true),
            _ => continue,
        };
        require!(
            !(writes_reference && is_excused && points_into_object(function, inst.arg(0))),
            "{value:?} writes a reference into an object without a write barrier"
        );
    }
    Ok(())
}

fn points_into_object(function: &Function, mut address: Value) -> bool {
    while matches!(function[address].op, Op::Binary(BinaryOp::Add) | Op::Index { .. }) {
        address = function[address].arg(0);
    }
    function[address].ty == Type::Ref
}
