//! Where spilled variables are stored, and the moves that reconcile the two ends of each edge.

use super::scan::Exits;
use super::{Allocation, Location, Move, Place, Variable, parallel};
use crate::backend::code::{Code, EdgeData, Origin, Span, VReg};
use crate::session::Session;

pub fn move_on_edges(code: &Code, exits: &Exits, allocation: &mut Allocation) {
    let mut pending = Vec::new();
    allocation.edge_moves = Vec::with_capacity(code.edges.len());
    for (index, edge) in code.edges.iter().enumerate() {
        let start = allocation.moves.len();
        if needs_resolving(code, edge) {
            collect_moves(code, index, exits, allocation, &mut pending);
        }
        if !pending.is_empty() {
            let (variables, position) = (&mut allocation.variables, edge_position(code, edge));
            parallel::order(&mut pending, &mut allocation.moves, |ty| {
                let temporary = Variable::new(variables.next_key(), ty, Origin::Defined);
                Location::Slot(variables.push(Variable { spilled: true, start: position, end: position, ..temporary }))
            });
        }
        allocation.edge_moves.push(Span::new(start, allocation.moves.len()));
    }
}

/// A block with one way in and no parameters starts exactly as that edge leaves things.
#[inline]
fn needs_resolving(code: &Code, edge: &EdgeData) -> bool {
    code.nodes[edge.to].incoming.len() > 1 || !edge.args.is_empty()
}

fn edge_position(code: &Code, edge: &EdgeData) -> u32 {
    2 * code.nodes[edge.from].insts.end - 1
}

/// How many of the first transfers of an edge may need anything done.
#[inline]
fn differing(code: &Code, edge: usize, exits: &Exits, allocation: &Allocation) -> usize {
    let EdgeData { to, args, .. } = code.edges[edge];
    let entry = &allocation.entry_places[allocation.live_in[to].range()];
    let last = entry.iter().zip(exits.along(edge, entry.len())).rposition(|(to, from)| to != from);
    last.map_or(0, |last| last + 1).max(args.len())
}

/// A variable that an edge hands to another, or to itself.
struct Transfer {
    source: VReg,
    from: Place,
    destination: VReg,
    to: Place,
}

#[inline]
fn transfer(code: &Code, edge: usize, exits: &Exits, allocation: &Allocation, index: usize) -> Transfer {
    let EdgeData { to, args, .. } = code.edges[edge];
    let span = allocation.live_in[to];
    let destination = allocation.live[span.start as usize + index];
    let source = code.list(args).get(index).map_or(destination, |&arg| allocation.variables[arg].owner);
    let (from, to) = (exits.along(edge, span.len())[index], allocation.entry_places[span.start as usize + index]);
    Transfer { source, from, destination, to }
}

pub fn choose_stores(code: &Code, exits: &Exits, allocation: &mut Allocation, session: &mut Session) {
    for (edge, data) in code.edges.iter().enumerate().filter(|(_, edge)| needs_resolving(code, edge)) {
        let (weight, position) = (code.edge_weight(edge), edge_position(code, data));
        for index in 0..differing(code, edge, exits, allocation) {
            let Transfer { source, from, destination, to } = transfer(code, edge, exits, allocation, index);
            let variable = &mut allocation.variables[destination];
            if source != destination {
                variable.definition_weight += if to.in_slot { 0.0 } else { weight };
                (variable.start, variable.end) = (variable.start.min(position), variable.end.max(position));
            } else if to.in_slot && !from.in_slot {
                variable.eviction_weight += weight;
            }
        }
    }
    for variable in allocation.variables.iter_mut().filter(|variable| variable.spilled) {
        let cheaper = variable.definition_weight <= variable.eviction_weight;
        variable.stored_at_definition = session.shuffled().map_or(cheaper, |number| number % 2 == 0);
    }
}

fn collect_moves(code: &Code, edge: usize, exits: &Exits, allocation: &Allocation, pending: &mut Vec<Move>) {
    for index in 0..differing(code, edge, exits, allocation) {
        let Transfer { source, from, destination, to } = transfer(code, edge, exits, allocation, index);
        if to == Place::NOWHERE || (from == to && source == destination) {
            continue;
        }
        let Variable { ty, stored_at_definition, .. } = allocation.variables[destination];
        let origin = allocation.variables[source].location(from);
        let already_stored = source == destination && (from.in_slot || stored_at_definition);
        if (to.in_slot || stored_at_definition) && !already_stored {
            pending.push(Move::new(Location::Slot(destination), origin, ty));
        }
        if to.reg.is_some() && to.reg != from.reg {
            pending.push(Move::new(Location::Reg(to.reg), origin, ty));
        }
    }
}
