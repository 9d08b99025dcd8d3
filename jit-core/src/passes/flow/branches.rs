//! Gives switches and returns their final form.
//!
//! A switch that has few cases or few targets becomes tests, which need no table and predict better. Returns jump to
//! one shared epilog.

use smallvec::SmallVec;

use super::bit_test::{leave_if, test_bits};
use crate::ir::{BinaryOp, Block, Builder, CallFlags, Cond, Edge, Exit, Function, Op, Region, Type, Value};
use crate::session::Session;

/// A run of cases takes one test. More than this take less room in a table.
const MOST_TESTS: usize = 3;

/// Consecutive cases that go the same way.
struct Run {
    first: usize,
    count: usize,
    edge: Edge,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() > 1 && (replace_switches(function) | share_returns(function)) {
        session.cfg = None;
    }
}

/// Returns whether any switch was replaced.
fn replace_switches(function: &mut Function) -> bool {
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
    let index = data.operands[0];
    let default = default.clone();
    let hit = last.edge.clone();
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
    let first = chain.function.int(Type::I32, first as i64);
    let count = count as i64;
    let condition = if count == 1 {
        chain.compare(Cond::Eq, index, first)
    } else {
        let distance = chain.binary(BinaryOp::Sub, Type::I32, index, first);
        let count = chain.function.int(Type::I32, count);
        chain.compare(Cond::ULt, distance, count)
    };
    leave_if(chain, condition, edge);
}

/// Makes all returns jump to one, if the method probably has registers to restore. Returns whether it did.
fn share_returns(function: &mut Function) -> bool {
    let call_flags = |value: &Value| match function[*value].op {
        Op::Call(call) => Some(function.calls[call].flags),
        _ => None,
    };
    if function.calls.is_empty() {
        return false;
    }
    let mut returns = Vec::with_capacity(function.order.len());
    let mut calls = false;
    for &block in &function.order {
        let data = &function.blocks[block];
        let last = data.insts.last().and_then(call_flags).unwrap_or_default();
        let may_jump = data.exit == Exit::Return && last.intersects(CallFlags::MAY_TAIL | CallFlags::MUST_TAIL);
        let before_end = &data.insts[..data.insts.len() - usize::from(may_jump)];
        calls = calls || (data.exit != Exit::Unreachable && before_end.iter().any(|value| call_flags(value).is_some()));
        if data.exit == Exit::Return && !last.contains(CallFlags::MUST_TAIL) {
            returns.push(block);
        }
    }
    if !calls || returns.len() < 2 {
        return false;
    }
    let weight = returns.iter().map(|&block| function.blocks[block].weight).sum();
    let shared = function.new_block(Region::BODY, weight);
    for index in 0..function.results.len() {
        let ty = returns.iter().map(|&block| function[function.blocks[block].operands[index]].ty).max();
        let param = function.new_block_param(shared, ty.expect("there are returns"));
        function.blocks[shared].operands.push(param);
    }
    function.blocks[shared].exit = Exit::Return;
    for block in returns {
        let data = &mut function.blocks[block];
        data.edges.push(Edge { target: shared, args: std::mem::take(&mut data.operands) });
        data.exit = Exit::Jump;
    }
    true
}
