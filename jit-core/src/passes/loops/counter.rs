//! Recognises a loop's counter: a parameter of its header that moves by a constant step towards an invariant limit.

use crate::analysis::{Cfg, Loop, Loops, Predecessor};
use crate::ir::{BinaryOp, Block, Cond, Function, Type, Value};

pub struct Counter {
    pub value: Value,
    /// Its place among the header's parameters.
    pub index: usize,
    pub step: i64,
    /// The loop goes on while `tested cond limit`. The comparison is signed, and agrees with the sign of the step.
    pub cond: Cond,
    pub limit: Value,
    /// The edge that stays in the loop.
    pub test: Predecessor,
    pub timing: Timing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    /// The test is of the counter itself.
    BeforeStep,
    /// The test is of its next value, so the first round runs whatever the limit is.
    AfterStep,
}

impl Counter {
    /// Every round that goes on to another has passed the counter's test.
    pub fn of(
        function: &Function,
        cfg: &Cfg,
        loops: &Loops,
        id: Loop,
        is_invariant: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let header = loops.header(id);
        let back_edges = || cfg.graph.predecessors(header).iter().filter(|source| loops.contains(id, source.block));
        let dominators = cfg.dominators(function);
        let step_of = |index: usize, value: Value| {
            let next = |source: &Predecessor| function.blocks[source.block].edges[source.edge as usize].args[index];
            let mut steps = back_edges().map(|source| function.with_constant(next(source), BinaryOp::Add));
            let first = steps.next()??;
            (first.0 == value && steps.all(|other| other == Some(first))).then_some(first.1)
        };
        let tests = loops.blocks(id).iter().filter_map(|&block| staying_edge(function, loops, id, block));
        tests.filter(|test| back_edges().all(|source| dominators.dominates(test.block, source.block))).find_map(
            |test| {
                let (cond, a, b) = function.edge_condition(test.block, test.edge)?;
                let (cond, tested, limit) = if is_invariant(b) { (cond, a, b) } else { (cond.swapped(), b, a) };
                let (value, added) = function.with_constant(tested, BinaryOp::Add).unwrap_or((tested, 0));
                let index = function.blocks[header].params.iter().position(|&param| param == value)?;
                let step = step_of(index, value).filter(|_| function[value].ty == Type::I32 && is_invariant(limit))?;
                let approaches = match cond {
                    Cond::Lt | Cond::Le => step > 0,
                    Cond::Gt | Cond::Ge => step < 0,
                    _ => false,
                };
                let timing = if added == 0 { Timing::BeforeStep } else { Timing::AfterStep };
                (approaches && (added == 0 || added == step)).then_some(Self {
                    value,
                    index,
                    step,
                    cond,
                    limit,
                    test,
                    timing,
                })
            },
        )
    }

    /// How far the last value that passes the test lies from the limit.
    pub fn last_from_limit(&self) -> i64 {
        if matches!(self.cond, Cond::Le | Cond::Ge) { 0 } else { -self.step.signum() }
    }
}

/// The edge that stays in the loop, of a branch whose other edge leaves it.
fn staying_edge(function: &Function, loops: &Loops, id: Loop, block: Block) -> Option<Predecessor> {
    let [first, second] = &function.blocks[block].edges[..] else { return None };
    let stays = loops.contains(id, first.target);
    (stays != loops.contains(id, second.target)).then_some(Predecessor { block, edge: u32::from(!stays) })
}
