//! Whether a loop may change what a load reads.

use crate::analysis::{Access, Areas};
use crate::ir::{Base, Block, Flags, Function, Op, Type, Value};

/// A loop of more instructions than this is judged only by the areas that it writes.
const MOST_SEARCHED: usize = 128;

/// Whether a load with invariant operands gives the same on every round. `written` is all that the `blocks` write.
pub fn is_steady(function: &Function, load: Value, blocks: &[Block], written: Areas) -> bool {
    let Some(read) = Access::of(function, load).filter(|_| !function[load].flags.contains(Flags::VOLATILE)) else {
        return false;
    };
    let spares = |value: Value| {
        !Areas::written_by(function, value).overlaps(read.areas)
            || !function[value].flags.contains(Flags::VOLATILE)
                && Access::of(function, value).is_some_and(|write| {
                    write.is_apart(function, &read)
                        || function[load].ty == Type::Ref && stores_number(function, value, &write)
                })
    };
    let mut insts = blocks.iter().flat_map(|&block| &function.blocks[block].insts).enumerate();
    !read.areas.overlaps(written) || insts.all(|(count, &value)| count < MOST_SEARCHED && spares(value))
}

/// Whether it stores something other than a reference in an array element. A zero may stand for null.
fn stores_number(function: &Function, store: Value, write: &Access) -> bool {
    let (Op::Store { ty, .. }, Base::Address(address)) = (function[store].op, write.base) else { return false };
    let is_element =
        matches!(function[address].op, Op::Index { .. }) && function[function[address].arg(0)].ty == Type::Ref;
    let may_be_null =
        !ty.is_float() && ty.size() >= Type::POINTER_SIZE && function[function[store].arg(1)].is_floating();
    is_element && !ty.is_gc() && !ty.is_vector() && !may_be_null
}
