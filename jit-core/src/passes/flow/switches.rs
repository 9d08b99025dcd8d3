//! Replaces switches that have few cases or few targets with tests, which need no table and predict better.

use smallvec::SmallVec;

use crate::ir::{BinaryOp, Block, Builder, Cond, Edge, Exit, Function, Type, Value};

/// A run of cases takes one test. More than this take less room in a table.
const MOST_TESTS: usize = 3;

/// Consecutive cases that go the same way.
struct Run {
    first: usize,
    count: usize,
    edge: Edge,
}

/// Says whether any switch went.
pub fn simplify(function: &mut Function) -> bool {
    let mut any = false;
    for position in 0..function.order.len() {
        let block = function.order[position];
        any |= function.blocks[block].exit == Exit::Switch && replace(function, block);
    }
    any
}

fn replace(function: &mut Function, block: Block) -> bool {
    let data = &function.blocks[block];
    let Some((default, cases)) = data.edges.split_last() else { return false };
    let mut runs = SmallVec::<[Run; MOST_TESTS]>::new();
    for (case, edge) in cases.iter().enumerate().filter(|(_, edge)| !function.same_edge(edge, default)) {
        match runs.last_mut() {
            Some(run) if run.first + run.count == case && function.same_edge(&run.edge, edge) => run.count += 1,
            _ => runs.push(Run { first: case, count: 1, edge: edge.clone() }),
        }
    }
    let Some(last) = runs.last() else { return false };
    let (index, default, hit) = (data.operands[0], default.clone(), last.edge.clone());
    let fits_word = last.first + last.count <= u64::BITS as usize;
    let has_one_target = runs.iter().all(|run| function.same_edge(&run.edge, &hit));
    let mut chain = Builder { function, block };
    if has_one_target && runs.len() > 2 && fits_word {
        let cases = runs.iter().flat_map(|run| run.first..run.first + run.count).fold(0, |bits, case| bits | 1 << case);
        test_bits(&mut chain, index, cases, hit, default);
    } else if runs.len() <= MOST_TESTS {
        runs.into_iter().for_each(|run| test_run(&mut chain, index, run));
        chain.jump(default);
    } else {
        return false;
    }
    true
}

fn test_run(chain: &mut Builder, index: Value, Run { first, count, edge }: Run) {
    let (first, count) = (chain.function.int(Type::I32, first as i64), count as i64);
    let condition = if count == 1 {
        chain.compare(Cond::Eq, index, first)
    } else {
        let (distance, count) =
            (chain.binary(BinaryOp::Sub, Type::I32, index, first), chain.function.int(Type::I32, count));
        chain.compare(Cond::ULt, distance, count)
    };
    leave_if(chain, condition, edge);
}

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
fn leave_if(chain: &mut Builder, condition: Value, taken: Edge) {
    let data = &chain.function.blocks[chain.block];
    let next = chain.function.new_block(data.region, data.weight);
    chain.branch(condition, taken, next);
    chain.block = next;
}
