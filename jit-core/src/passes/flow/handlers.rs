//! Removes handlers that do nothing or that nothing can reach, and the tries that are left without any.

use crate::ir::{Exit, Function, Handler, HandlerKind, Region, RegionKind, Table};
use crate::session::{Events, Session};

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.has_handlers() {
        return;
    }
    session.cfg = None;
    let mut throws = Table::<Region, bool>::filled(false, function.regions.len());
    for &block in &function.order {
        let data = &function.blocks[block];
        throws[data.region] |= data.insts.iter().any(|&value| function[value].may_throw());
    }
    let mut has_removed = false;
    for region in function.regions.keys().rev() {
        let Some(parent) = function.regions[region].parent else { continue };
        throws[parent] |= throws[region];
        let useful = function.regions[region].handlers().iter().filter(|it| throws[region] && !is_idle(function, it));
        let useful: Vec<_> = useful.copied().collect();
        if let RegionKind::Try(handlers) = &mut function.regions[region].kind {
            has_removed |= useful.len() < handlers.len();
            *handlers = useful;
        }
    }
    dissolve_bare_tries(function);
    session.events.set(Events::REMOVED_HANDLERS, has_removed && session.events.contains(Events::PROFILED));
}

/// Whether it is a fault handler that only ends.
fn is_idle(function: &Function, handler: &Handler) -> bool {
    /// Enough for the jumps that inlining an empty `Dispose` leaves.
    const LONGEST_CHAIN: usize = 8;
    let chain = std::iter::successors(Some(&function.blocks[handler.entry]), |data| {
        (data.exit == Exit::Jump).then(|| &function.blocks[data.edges[0].target])
    });
    let mut idle =
        chain.take(LONGEST_CHAIN).take_while(|data| data.insts.iter().all(|&value| !function[value].has_effect()));
    handler.kind == HandlerKind::Fault && idle.any(|data| data.exit == Exit::FaultReturn)
}

/// Gives the contents of each try without handlers to the region around it.
fn dissolve_bare_tries(function: &mut Function) {
    let mut replacements = Table::<Region, Region>::with_capacity(function.regions.len());
    for region in function.regions.keys() {
        let data = &mut function.regions[region];
        data.parent = data.parent.map(|parent| replacements[parent]);
        let is_bare = matches!(&data.kind, RegionKind::Try(handlers) if handlers.is_empty());
        replacements.push(data.parent.filter(|_| is_bare).unwrap_or(region));
    }
    for data in function.blocks.iter_mut() {
        data.region = replacements[data.region];
    }
    if function.regions.iter().all(|data| data.handlers().is_empty()) {
        function.order.retain(|&block| function.blocks[block].region == Region::BODY);
        function.regions.truncate(1);
    }
}
