//! Loop-invariant code motion (LICM), and loop inversion.
//!
//! A loop that tests at its top may never run its body, so a load there cannot move out. Where one could, the loop is
//! inverted: a copy of the test goes in front, and the body becomes the first thing that the loop does.

pub mod cloning;
mod copier;
mod counter;
pub mod increments;
mod licm;
pub mod strength;
pub mod unrolling;
mod writes;

use self::licm::Hoister;
use super::duplicate::Duplicator;
use crate::analysis::{Cfg, FlowGraph, Loop, Loops, Predecessor};
use crate::decisions::Decisions;
use crate::ir::{Exit, Function};
use crate::session::{Events, Session};

/// The most instructions that inversion copies.
const LARGEST_TEST: usize = 6;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 || !session.cfg_of(function).graph.has_cycles {
        return;
    }
    let entries = hoist_all(function, session);
    if entries.is_empty() {
        return;
    }
    session.cfg = None;
    let mut duplicator = Duplicator::default();
    for entry in entries {
        duplicator.copy_onto(function, entry);
    }
    duplicator.demote_shared_values(function);
    session.events |= Events::INVERTED_LOOPS;
}

/// Hoists what inversion has freed, once the function is in SSA form again.
pub fn hoist_again(function: &mut Function, session: &mut Session) {
    hoist_all(function, session);
}

/// Returns the edge into each loop that would gain from inversion.
fn hoist_all(function: &mut Function, session: &mut Session) -> Vec<Predecessor> {
    let cfg = session.take_cfg(function);
    let blocks = function.blocks.len();
    let entries =
        cfg.loops(function).map_or_else(Vec::new, |loops| hoist_each(function, &cfg, loops, &mut session.decisions));
    session.cfg = (function.blocks.len() == blocks).then_some(cfg);
    entries
}

fn hoist_each(function: &mut Function, cfg: &Cfg, loops: &Loops, decisions: &mut Decisions) -> Vec<Predecessor> {
    let graph = &cfg.graph;
    let mut hoister = Hoister::new(function, graph, cfg.dominators(function), loops);
    let mut entries = Vec::new();
    for id in loops.all().rev() {
        if function.blocks[loops.header(id)].weight == 0.0 {
            continue;
        }
        hoister.hoist(function, id, decisions);
        if can_invert(function, graph, loops, id)
            && hoister.would_gain_from_inversion(function, id)
            && decisions.allow(|| format!("inversion of the loop at {:?}", loops.header(id)))
        {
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
