//! Moves invariant work out of loops.
//!
//! A loop that tests at its top may never run its body, so a load there cannot move out. Where one could, the loop is
//! inverted: a copy of the test goes in front, and the body becomes the first thing that the loop does.

mod hoist;

use self::hoist::Hoister;
use super::flow::tidy;
use super::ssa::Duplicator;
use crate::analysis::{Dominators, FlowGraph, Loop, Loops, Predecessor};
use crate::ir::{Exit, Function};
use crate::session::Session;

/// The most instructions that inversion copies.
const LARGEST_TEST: usize = 6;

pub fn run(function: &mut Function, _: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let graph = tidy(function);
    if !graph.has_cycles {
        return;
    }
    let entries = hoist_all(function, &graph);
    if entries.is_empty() {
        return;
    }
    let mut duplicator = Duplicator::default();
    for entry in entries {
        duplicator.copy_onto(function, entry);
    }
    duplicator.restore_ssa(function);
    let graph = tidy(function);
    hoist_all(function, &graph);
    super::dead_code::eliminate(function);
}

/// Gives the edge into each loop that would gain from inversion.
fn hoist_all(function: &mut Function, graph: &FlowGraph) -> Vec<Predecessor> {
    let dominators = Dominators::new(function, graph);
    let loops = Loops::new(function, graph, &dominators);
    let mut hoister = Hoister::new(function, graph, &dominators, &loops);
    let mut entries = Vec::new();
    for id in loops.all().rev() {
        if function.blocks[loops.header(id)].weight == 0.0 {
            continue;
        }
        hoister.hoist(function, id);
        if can_invert(function, graph, &loops, id) && hoister.would_gain_from_inversion(function, id) {
            entries.push(Predecessor { block: hoister.preheader(function, id), edge: 0 });
        }
    }
    entries
}

fn can_invert(function: &Function, graph: &FlowGraph, loops: &Loops, id: Loop) -> bool {
    let header = &function.blocks[loops.header(id)];
    header.exit == Exit::Branch
        && header.successors().any(|next| !loops.contains(id, next))
        && loops.blocks(id).get(1).is_some_and(|&body| graph.predecessors(body).len() == 1)
        && header.insts.len() <= LARGEST_TEST
        && header.insts.iter().all(|&value| Duplicator::can_copy(function, value))
}
