//! Moves invariant work out of loops.
//!
//! A loop that tests at its top may never run its body, so a load there cannot move out. Where one could, the loop is
//! inverted: a copy of the test goes in front, and the body becomes the first thing that the loop does.

mod hoist;

use self::hoist::Hoister;
use super::dead_code;
use super::flow::{Skip, tidy};
use super::ssa::{self, Duplicator};
use crate::analysis::{FlowGraph, Loop, Loops, Predecessor, Shape};
use crate::ir::{Exit, Function};
use crate::session::Session;

/// The most instructions that inversion copies.
const LARGEST_TEST: usize = 6;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 || !session.shape_of(function).graph.has_cycles {
        return;
    }
    let entries = hoist_all(function, session);
    if entries.is_empty() {
        return;
    }
    session.shape = None;
    let mut duplicator = Duplicator::default();
    for entry in entries {
        duplicator.copy_onto(function, entry);
    }
    duplicator.demote_shared_values(function);
    ssa::run(function, session);
    let shape = session.take_shape(function);
    session.shape = Some(tidy(function, shape, Skip::All));
    hoist_all(function, session);
    dead_code::run(function, session);
}

/// Gives the edge into each loop that would gain from inversion.
fn hoist_all(function: &mut Function, session: &mut Session) -> Vec<Predecessor> {
    let (shape, blocks) = (session.take_shape(function), function.blocks.len());
    let entries = shape.loops(function).map_or_else(Vec::new, |loops| hoist_each(function, &shape, loops));
    session.shape = (function.blocks.len() == blocks).then_some(shape);
    entries
}

fn hoist_each(function: &mut Function, shape: &Shape, loops: &Loops) -> Vec<Predecessor> {
    let graph = &shape.graph;
    let mut hoister = Hoister::new(function, graph, shape.dominators(function), loops);
    let mut entries = Vec::new();
    for id in loops.all().rev() {
        if function.blocks[loops.header(id)].weight == 0.0 {
            continue;
        }
        hoister.hoist(function, id);
        if can_invert(function, graph, loops, id) && hoister.would_gain_from_inversion(function, id) {
            entries.push(Predecessor { block: hoister.preheader(function, id), edge: 0 });
        }
    }
    entries
}

fn can_invert(function: &Function, graph: &FlowGraph, loops: &Loops, id: Loop) -> bool {
    let header = &function.blocks[loops.header(id)];
    header.exit == Exit::Branch
        && header.successors().any(|next| !loops.contains(id, next))
        && loops.blocks(id).get(1).is_some_and(|&body| graph.incoming(body) == 1)
        && header.insts.len() <= LARGEST_TEST
        && header.insts.iter().all(|&value| Duplicator::can_copy(function, value))
}
