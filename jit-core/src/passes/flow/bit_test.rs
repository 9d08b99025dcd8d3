//! Builds the tests that replace a switch or a chain of comparisons.

use crate::ir::{BinaryOp, Builder, Cond, Edge, Type, Value};

/// Ends the block: by `hit` if bit number `index` of `cases` is set, else by `miss`.
pub fn test_bits(chain: &mut Builder, index: Value, cases: u64, hit: Edge, miss: Edge) {
    let end = u64::BITS - cases.leading_zeros();
    let ty = if end <= u32::BITS { Type::I32 } else { Type::I64 };
    let [cases, one, zero] = [cases as i64, 1, 0].map(|number| chain.function.int(ty, number));
    let end = chain.function.int(Type::I32, end.into());
    let outside = chain.compare(Cond::UGe, index, end);
    leave_if(chain, outside, miss.clone());
    let shifted = chain.binary(BinaryOp::UShr, ty, cases, index);
    let bit = chain.binary(BinaryOp::And, ty, shifted, one);
    let set = chain.compare(Cond::Ne, bit, zero);
    leave_if(chain, set, hit);
    chain.jump(miss);
}

/// Ends the block with a branch, and goes on in a new one where the condition fails.
pub fn leave_if(chain: &mut Builder, condition: Value, taken: Edge) {
    let data = &chain.function.blocks[chain.block];
    let next = chain.function.new_block(data.region, data.weight);
    chain.branch(condition, taken, next);
    chain.block = next;
}
