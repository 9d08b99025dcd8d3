//! Jump threading: where the way into a join settles the branch at its end, goes straight to the outcome.
//!
//! Such joins come from inlined methods that return a `bool` or an enum, from `&&` and `||` used as values, and from the
//! selector after a `finally`.

use crate::analysis::Predecessor;
use crate::ir::fold::{self, Folded};
use crate::ir::{Block, Exit, Function, Op, Value};
use crate::passes::duplicate::Duplicator;
use crate::session::{Events, Session};

/// The largest join that is looked at.
const MOST_INSTRUCTIONS: usize = 6;
const MOST_PARAMETERS: usize = 24;
/// The most instructions that a copy may keep.
const MOST_COPIED: usize = 1;

/// Runs before SSA construction, which turns the demoted values into values again.
pub fn run(function: &mut Function, session: &mut Session) {
    if let Some(duplicator) = thread(function, session, "threading") {
        duplicator.demote_shared_values(function);
    }
}

/// Runs after GVN, which shows the flags that were held in locals.
pub fn run_again(function: &mut Function, session: &mut Session) {
    let old_blocks = function.blocks.len();
    let Some(duplicator) = thread(function, session, "rethreading") else { return };
    let is_in_loop = function.blocks.iter().skip(old_blocks).any(|copy| copy.weight > 1.0);
    if duplicator.demote_shared_values(function) {
        session.events |= Events::RETHREADING_LEFT_LOCALS;
    }
    // The straighter paths show GVN more facts, but only in a loop do those repay the time of a second run.
    if (is_in_loop || function.is_profiled) && session.cfg_of(function).graph.has_cycles {
        session.events |= Events::STRAIGHTENED_LOOPS;
    }
}

/// Returns `None` if no edge was threaded. The decisions name `pass`, or `bisect` would pair those of different passes.
fn thread(function: &mut Function, session: &mut Session, pass: &str) -> Option<Duplicator> {
    if function.order.len() == 1 {
        return None;
    }
    let cfg = session.take_cfg(function);
    let graph = &cfg.graph;
    let mut duplicator = None;
    // Later blocks go first, so that a copy inherits the edges that were already threaded from its original.
    for &block in graph.order.iter().rev() {
        if graph.incoming(block) < 2 || !is_small_test(function, block) || graph.heads_cycle(block) {
            continue;
        }
        for &source in graph.predecessors(block) {
            if !may_settle(function, block, source) {
                continue;
            }
            let Some(gain) = foresee(function, block, source) else { continue };
            if !session.decisions.allow(|| format!("{pass} of the edge from {:?} to {block:?}", source.block)) {
                continue;
            }
            let copy = duplicator.get_or_insert_with(Duplicator::default).copy_onto(function, source);
            if let Gain::Takes(edge) = gain {
                function.blocks[copy].keep_edge(edge);
            }
        }
    }
    session.cfg = duplicator.is_none().then_some(cfg);
    duplicator
}

fn is_small_test(function: &Function, block: Block) -> bool {
    let data = &function.blocks[block];
    matches!(data.exit, Exit::Branch | Exit::Switch)
        && data.insts.len() <= MOST_INSTRUCTIONS
        && data.params.len() <= MOST_PARAMETERS
        && data.insts.iter().all(|&value| Duplicator::can_copy(function, value))
}

/// A quick test for most of the edges that [`foresee`] would refuse.
fn may_settle(function: &Function, block: Block, source: Predecessor) -> bool {
    let is_telling =
        |&arg: &Value| matches!(function[arg].op, Op::Int(_) | Op::Compare(_)) || function.is_non_null(arg);
    let args = &function.blocks[source.block].edges[source.edge as usize].args;
    let tested = |block: Block| function.branch_condition(block).map(|(_, a, _)| a);
    args.iter().any(is_telling) || tested(source.block).is_some_and(|a| args.contains(&a) || tested(block) == Some(a))
}

enum Gain {
    Takes(usize),
    /// The copy branches on a comparison that would else have been turned into a number and tested again.
    FusesComparison,
}

/// Folds the block for the arguments of one edge, and returns what a copy of it on that edge would gain.
fn foresee(function: &mut Function, block: Block, source: Predecessor) -> Option<Gain> {
    let args = &function.blocks[source.block].edges[source.edge as usize].args;
    let mut known = Vec::with_capacity(args.len() + MOST_INSTRUCTIONS);
    known.extend(function.blocks[block].params.iter().copied().zip(args.iter().copied()));
    let translate =
        |known: &[(Value, Value)], value: Value| known.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
    let condition = function.blocks[block].operands[0];
    let mut test = None;
    let mut copied = 0;
    for position in 0..function.blocks[block].insts.len() {
        let value = function.blocks[block].insts[position];
        let args: Vec<_> = function.args(value).iter().map(|&arg| translate(&known, arg)).collect();
        let unchanged = args[..] == *function.args(value);
        let inst = function.make(function[value].op, function[value].ty, &args).with(function[value].flags);
        match if unchanged { Folded::Inst(inst) } else { fold::simplify(function, inst) } {
            Folded::Value(result) => known.push((value, result)),
            Folded::Inst(inst) if value == condition => test = Some(inst),
            Folded::Inst(inst) => {
                copied += usize::from(!matches!(inst.op, Op::LoadLocal { .. } | Op::StoreLocal { .. }))
            }
            Folded::Nothing => {}
        }
    }
    if copied > MOST_COPIED {
        return None;
    }
    let data = &function.blocks[block];
    let outcome = translate(&known, condition);
    if let Some(operand) = function.as_int(outcome) {
        return Some(Gain::Takes(data.edge_for(operand)));
    }
    let test = test.unwrap_or(function[outcome]);
    let (Op::Compare(cond), Exit::Branch) = (test.op, data.exit) else { return None };
    if let Some((earlier, a, b)) = function.edge_condition(source.block, source.edge) {
        let same = function.same_value(a, test.arg(0)) && function.same_value(b, test.arg(1));
        let opposite = earlier == cond.negated(function[a].ty);
        return (same && (earlier == cond || opposite)).then_some(Gain::Takes(usize::from(opposite)));
    }
    let from = &function.blocks[source.block];
    let passes_comparison = from.exit == Exit::Jump
        && from.insts.last().is_some_and(|&last| {
            let is_tested = |operand: usize| function[last].arg(operand) == test.arg(operand);
            matches!(function[last].op, Op::Compare(_))
                && from.edges[0].args.contains(&last)
                && is_tested(0)
                && is_tested(1)
        });
    (passes_comparison && copied == 0).then_some(Gain::FusesComparison)
}
