//! Escape analysis: an object that only this method can see becomes a struct local, which promotion then splits.
//!
//! [`trace`] follows one allocation through values and variables, [`shape`] works out its layout from its accesses, and
//! [`rewrite`] replaces it. No reference to it is left, so the collector never meets an object in the frame. An object
//! that is kept in a field of another is found in a second round, once that one has been split.

mod rewrite;
mod shape;
mod trace;

use crate::analysis::BitSet;
use crate::ir::{Block, Call, CallFlags, Exit, Function, LayoutId, Op, Value};
use crate::session::{Counter, Events, Session};

/// Each takes a few walks over the method, and may take room in the frame.
const MOST_CANDIDATES: usize = 12;

/// An allocation of a class that is known, and that has no finalizer.
#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    block: Block,
    class: u64,
    /// For an array, its layout and its length.
    array: Option<(LayoutId, i64)>,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.calls.iter().any(may_be_candidate) {
        return;
    }
    let (candidates, allocations) = find_candidates(function);
    let mut moved = 0;
    for candidate in candidates {
        let cfg = session.take_cfg(function);
        let outcome = trace::trace(function, &cfg, candidate);
        session.cfg = Some(cfg);
        let name = |function: &Function| function.describe(candidate.value);
        match outcome {
            Err(reason) => session.explain(|| format!("{}: stays on the heap: {reason}", name(function))),
            Ok(plan) if session.decisions.allow(|| format!("move to the frame of {}", name(function))) => {
                rewrite::rewrite(function, candidate, plan);
                // This also drops the blocks that only a real object could reach.
                session.cfg = None;
                session.cfg_of(function);
                moved += 1;
            }
            Ok(_) => {}
        }
    }
    if moved > 0 {
        session.count(Counter::FrameObjects, moved);
        let is_first = !session.events.contains(Events::MOVED_OBJECTS);
        session.events |= if is_first { Events::MOVED_OBJECTS } else { Events::MOVED_INNER_OBJECTS };
        session.events.set(Events::MOVED_SOME_OBJECTS, moved < allocations);
    }
}

fn may_be_candidate(call: &Call) -> bool {
    call.flags.contains(CallFlags::ALLOCATES | CallFlags::REMOVABLE) || call.array.is_some()
}

/// The allocations that are not handed straight to a call, the heap or the caller, the most frequent first. Also
/// returns how many there are with those.
fn find_candidates(function: &Function) -> (Vec<Candidate>, usize) {
    let mut candidates = Vec::new();
    let mut escaped = BitSet::new(function.insts.len());
    for &block in &function.order {
        let data = &function.blocks[block];
        for &value in &data.insts {
            let inst = &function[value];
            match inst.op {
                Op::Store { .. } => _ = escaped.insert(inst.arg(1)),
                Op::Call(call) if may_be_candidate(&function.calls[call]) => {
                    candidates.extend(candidate(function, block, value, &function.calls[call]));
                }
                // A rare call may be behind a test of the object's class, which the trace decides.
                Op::Call(_) if data.weight > 0.0 => function.for_each_arg(inst, |arg, _| _ = escaped.insert(arg)),
                _ => {}
            }
        }
        if data.exit == Exit::Return {
            data.operands.iter().for_each(|&result| _ = escaped.insert(result));
        }
    }
    let allocations = candidates.len();
    candidates.retain(|candidate| !escaped.contains(candidate.value));
    candidates.sort_by_key(|candidate| !function.blocks[candidate.block].weight.to_bits());
    candidates.truncate(MOST_CANDIDATES);
    (candidates, allocations)
}

fn candidate(function: &Function, block: Block, value: Value, call: &Call) -> Option<Candidate> {
    let args = function.args(value);
    let Op::Address(class) = function[*args.first()?].op else { return None };
    let array = match (call.array, args.get(1)) {
        (None, None) => None,
        (layout, length) => Some((layout?, function.as_int(*length?)?)),
    };
    (function.blocks[block].weight > 0.0).then_some(Candidate { value, block, class, array })
}
