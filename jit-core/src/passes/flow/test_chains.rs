//! Joins consecutive tests of one integer against constants, as in `c >= '0' && c <= '9'` or `c is ' ' or '\t' or '\n'`.

use smallvec::SmallVec;

use super::bit_test::test_bits;
use crate::analysis::FlowGraph;
use crate::ir::fold::Range;
use crate::ir::{BinaryOp, Block, Builder, Cond, Edge, Exit, Function, Type, Value};
use crate::session::{Events, Session};

/// Fewer equalities than this are cheaper than a test of a bit.
const FEWEST_EQUALITIES: usize = 4;

/// A branch that leaves by `edge` if `subject cond bound`.
#[derive(Clone, Copy)]
struct Test {
    subject: Value,
    cond: Cond,
    bound: i64,
    edge: usize,
}

impl Test {
    fn of(function: &Function, block: Block, edge: usize) -> Option<Self> {
        let (cond, subject, bound) = function.edge_condition(block, edge as u32)?;
        let bound = function.as_int(bound).filter(|_| function[subject].ty == Type::I32)?;
        Some(Self { subject, cond, bound, edge })
    }
}

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let cfg = session.take_cfg(function);
    if join(function, &cfg.graph) {
        session.events |= Events::JOINED_TESTS;
    } else {
        session.cfg = Some(cfg);
    }
}

/// Returns whether any tests were joined.
fn join(function: &mut Function, graph: &FlowGraph) -> bool {
    let mut any = false;
    for &block in &graph.order {
        // Nearly every branch is followed by no block that only tests.
        let only_tests =
            |next: Block| function.blocks[next].exit == Exit::Branch && function.blocks[next].insts.len() == 1;
        if function.blocks[block].exit != Exit::Branch || !function.blocks[block].successors().any(only_tests) {
            continue;
        }
        for edge in 0..2 {
            let Some(first) = Test::of(function, block, edge) else { break };
            any |= match first.cond {
                Cond::Eq => join_equalities(function, graph, block, first),
                _ => join_bounds(function, graph, block, first),
            }
            .is_some();
        }
    }
    any
}

/// The block after a failed test, if it does nothing but test the same value and leave the same way.
fn next_test(function: &Function, graph: &FlowGraph, block: Block, test: Test) -> Option<(Block, Test)> {
    let edges = &function.blocks[block].edges;
    let next = edges[1 - test.edge].target;
    let data = &function.blocks[next];
    if data.exit != Exit::Branch || data.insts[..] != data.operands[..] || graph.incoming(next) > 1 {
        return None;
    }
    let edge = data.edges.iter().position(|edge| function.same_edge(edge, &edges[test.edge]))?;
    let is_plain = data.params.is_empty() && data.region == function.blocks[block].region;
    Test::of(function, next, edge).filter(|it| it.subject == test.subject && is_plain).map(|it| (next, it))
}

/// Takes the branch out of a block whose test is made earlier now. Later blocks may still use its comparison.
fn retire(function: &mut Function, block: Block, test: Test) {
    function.blocks[block].keep_edge(1 - test.edge);
}

fn join_bounds(function: &mut Function, graph: &FlowGraph, block: Block, first: Test) -> Option<()> {
    let (next, second) = next_test(function, graph, block, first)?;
    let whole = Range::of_type(Type::I32);
    let passing =
        |range: Range, test: Test| range.such_that(test.cond.negated(Type::I32), Range::new(test.bound, test.bound));
    let is_signed = |test: Test| matches!(test.cond, Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge);
    let one = passing(whole, first);
    let other = passing(whole, second);
    let low = one.low.max(other.low);
    let high = one.high.min(other.high);
    if !is_signed(first) || !is_signed(second) || low == whole.low || high == whole.high || low > high {
        return None;
    }
    retire(function, next, second);
    let [low, span] = [low, high - low].map(|number| function.int(Type::I32, number));
    let mut builder = Builder { function, block };
    let distance = builder.binary(BinaryOp::Sub, Type::I32, first.subject, low);
    let condition = builder.compare(if first.edge == 0 { Cond::UGt } else { Cond::ULe }, distance, span);
    function.blocks[block].operands[0] = condition;
    Some(())
}

fn join_equalities(function: &mut Function, graph: &FlowGraph, block: Block, first: Test) -> Option<()> {
    let mut span = Range::new(first.bound, first.bound);
    let followers = std::iter::successors(next_test(function, graph, block, first), |&(at, test)| {
        next_test(function, graph, at, test)
    });
    let fits = |(_, test): &(Block, Test)| {
        let wider = span.union(Range::new(test.bound, test.bound));
        let fits = test.cond == Cond::Eq && wider.high - wider.low < u64::BITS.into();
        span = if fits { wider } else { span };
        fits
    };
    let followers: SmallVec<[_; 8]> = followers.take(u64::BITS as usize).take_while(fits).collect();
    if followers.len() + 1 < FEWEST_EQUALITIES {
        return None;
    }
    followers.iter().for_each(|&(at, test)| retire(function, at, test));
    let origin = if span.within(Range::new(0, (u64::BITS - 1).into())) { 0 } else { span.low };
    let bounds = followers.iter().map(|(_, test)| test.bound).chain([first.bound]);
    let cases = bounds.fold(0, |cases, bound| cases | 1 << (bound - origin));
    let [hit, miss]: [Edge; 2] = [first.edge, 1 - first.edge].map(|edge| function.blocks[block].edges[edge].clone());
    let origin = function.int(Type::I32, origin);
    let mut builder = Builder { function, block };
    let index = builder.binary(BinaryOp::Sub, Type::I32, first.subject, origin);
    test_bits(&mut builder, index, cases, hit, miss);
    Some(())
}
