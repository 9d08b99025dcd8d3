//! Gives switches and returns their final form.
//!
//! A switch that has few cases or few targets becomes tests, which need no table and predict better. Returns jump to
//! one shared epilog. Where the profile shows that one case dominates a switch, a test for it goes in front.

use smallvec::SmallVec;

use super::bit_test::{leave_if, test_bits};
use crate::ir::{BinaryOp, Block, Builder, CallFlags, Cond, Edge, Exit, Function, Op, Region, Type, Value};
use crate::session::Session;

/// A run of cases takes one test. More than this take less room in a table.
const MOST_TESTS: usize = 3;
/// A case this likely is tested for before the jump through a table.
const DOMINANT: f32 = 0.55;

/// Consecutive cases that go the same way.
struct Run {
    first: usize,
    count: usize,
    /// Its likelihood is that of all the cases.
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
            Some(run) if run.first + run.count == case && function.same_edge(&run.edge, edge) => {
                run.count += 1;
                run.edge.likelihood += edge.likelihood;
            }
            _ => runs.push(Run { first: case, count: 1, edge: edge.clone() }),
        }
    }
    let Some(last) = runs.last() else { return false };
    let index = data.operands[0];
    let hit = Edge { likelihood: 0.0, ..last.edge.clone() };
    let default = Edge { likelihood: 0.0, ..default.clone() };
    let fits_word = last.first + last.count <= u64::BITS as usize;
    let has_one_target = runs.iter().all(|run| function.same_edge(&run.edge, &hit));
    let mut chain = Builder { function, block };
    if has_one_target && runs.len() > 2 && fits_word {
        let cases = runs.iter().flat_map(|run| run.first..run.first + run.count).fold(0, |bits, case| bits | 1 << case);
        test_bits(&mut chain, index, cases, hit, default);
    } else if runs.len() <= MOST_TESTS {
        runs.sort_by(|a, b| b.edge.likelihood.total_cmp(&a.edge.likelihood));
        let mut left = 1.0;
        for mut run in runs {
            let likelihood = run.edge.likelihood;
            run.edge.likelihood /= likelihood.max(left).max(f32::MIN_POSITIVE);
            left -= likelihood;
            test_run(&mut chain, index, run);
        }
        chain.jump(default);
    } else if let Some(run) = runs.into_iter().find(|run| run.edge.likelihood >= DOMINANT) {
        peel(&mut chain, index, run);
    } else {
        return false;
    }
    true
}

/// Tests for one run, and leaves the switch for the rest.
fn peel(chain: &mut Builder, index: Value, run: Run) {
    let mut edges = std::mem::take(&mut chain.function.blocks[chain.block].edges);
    edges[run.first..run.first + run.count].iter_mut().for_each(|edge| edge.likelihood = f32::MIN_POSITIVE);
    test_run(chain, index, run);
    let rest = &mut chain.function.blocks[chain.block];
    rest.set_exit(Exit::Switch, &[index], &[]);
    rest.edges = edges;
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
        data.edges.push(Edge::passing(shared, std::mem::take(&mut data.operands)));
        data.exit = Exit::Jump;
    }
    true
}
