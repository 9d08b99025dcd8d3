//! Loop cloning: tests once, before a loop, what its range checks would test on every round.
//!
//! If these *guards* hold, the loop runs without the checks. If any fails, an unchanged copy runs, so every exception
//! still comes at its own time. A guard never throws, and never forms a pointer outside an object.
//!
//! ```text
//! if a != null && 0 <= first && limit <= a.Length:   for (i = first; i < limit; i++) a[i]    // unchecked
//! else:                                              for (i = first; i < limit; i++) a[i]    // checked
//! ```
//!
//! A branch on an invariant condition that the profile shows to go nearly always one way becomes a guard too.

mod guards;
mod plan;

use self::plan::Plan;
use super::copier::Copier;
use crate::ir::Function;
use crate::session::{Events, Session};

pub fn run(function: &mut Function, session: &mut Session) {
    clone_loops(function, session, |_, _| true, Events::CLONED_LOOPS);
}

/// Clones the loops that lose a branch by it, and with that often their only calls. It runs early, so that GVN and LICM
/// see what is left.
pub fn unswitch(function: &mut Function, session: &mut Session) {
    clone_loops(function, session, Plan::unswitches, Events::UNSWITCHED_LOOPS | Events::STRAIGHTENED_LOOPS);
}

fn clone_loops(
    function: &mut Function,
    session: &mut Session,
    is_wanted: fn(&Plan, &Function) -> bool,
    events: Events,
) {
    if function.order.len() == 1 || !session.cfg_of(function).graph.has_cycles {
        return;
    }
    let cfg = session.take_cfg(function);
    let Some(loops) = cfg.loops(function) else { return };
    let mut plans: Vec<_> = loops.all().filter_map(|id| Plan::of(function, &cfg, loops, id)).collect();
    plans.retain(|plan| is_wanted(plan, function));
    plans.retain(|plan| session.decisions.allow(|| format!("cloning of the loop at {:?}", loops.header(plan.id))));
    // Every preheader comes first, since one loop may lead straight into another, and so will its copy.
    let preheaders: Vec<_> = plans.iter().map(|plan| guards::preheader(function, &cfg, loops, plan.id)).collect();
    let mut copier = Copier::new();
    for (plan, preheader) in plans.iter().zip(preheaders) {
        guards::clone_loop(function, loops, plan, preheader, &mut copier);
    }
    if copier.finish(function) {
        session.events |= events;
    } else {
        session.cfg = Some(cfg);
    }
}
