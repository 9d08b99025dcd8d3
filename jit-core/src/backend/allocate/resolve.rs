//! Edge resolution and spill placement: adds the moves that reconcile the two ends of each edge, and decides where
//! spilled variables are stored.

use super::{Allocation, Location, Move, Place, Variable, parallel};
use crate::backend::code::{Code, Node, Origin, Span, VReg, VRegData};
use crate::session::Session;

/// A value that an edge hands to a parameter of another variable, or that is not where the edge's target wants it.
struct Transfer {
    edge: usize,
    from: Place,
    to: Place,
}

#[inline(never)]
pub fn run(code: &mut Code, allocation: &mut Allocation, session: &mut Session) {
    let mut transfers = Vec::with_capacity(2 * code.edges.len());
    // A block with one way in and no parameters starts exactly as that edge leaves things.
    for (node, data) in code.nodes.entries().filter(|(_, data)| data.predecessors > 1 || !data.params.is_empty()) {
        let (params, others) = allocation.entry(node).split_at(data.params.len());
        let mut index = data.first_incoming as usize;
        while let Some(edge) = code.edges.get(index) {
            let exit = &allocation.places[allocation.boundaries[edge.from].exit.range()];
            let mut ends = Ends { allocation, edge: index, to: node, exit, others, transfers: &mut transfers };
            if !params.is_empty() {
                ends.compare_params(params, code.list(edge.args));
            }
            ends.compare_others();
            index = edge.next_incoming as usize;
        }
    }
    if !allocation.spilled.is_empty() {
        choose_stores(code, &transfers, allocation, session);
    }
    for transfers in transfers.chunk_by(|a, b| a.edge == b.edge) {
        move_on_edge(code, transfers, allocation);
    }
}

/// What the registers hold at the two ends of an edge, in their order.
struct Ends<'a> {
    allocation: &'a Allocation,
    edge: usize,
    to: Node,
    exit: &'a [Place],
    /// What the registers hold on entry to the target, apart from its parameters.
    others: &'a [Place],
    transfers: &'a mut Vec<Transfer>,
}

impl Ends<'_> {
    #[inline(always)]
    fn compare_params(&mut self, params: &[Place], args: &[VReg]) {
        let variables = &self.allocation.variables;
        for (&to, &arg) in params.iter().zip(args).filter(|(to, _)| to.reg().is_some() || to.in_slot()) {
            let from = Place::find(self.exit, arg);
            if !from.provides(to) || variables[arg].owner != variables[to.vreg()].owner {
                self.transfers.push(Transfer { edge: self.edge, from, to });
            }
        }
    }

    #[inline(always)]
    fn compare_others(&mut self) {
        let mut exit = self.exit.iter();
        let may_store = !self.allocation.spilled.is_empty();
        'entry: for &to in self.others {
            // The register is in the highest bits.
            while let Some(&from) = exit.as_slice().first().filter(|from| from.0 <= to.0 | Place::IN_SLOT) {
                exit.next();
                if from == to {
                    continue 'entry;
                }
                if may_store && !from.in_slot() {
                    self.store_if_wanted(from);
                }
            }
            self.fetch(to);
        }
        if may_store {
            exit.filter(|from| !from.in_slot()).for_each(|&from| self.store_if_wanted(from));
        }
    }

    #[inline(always)]
    fn fetch(&mut self, to: Place) {
        let from = Place::find(self.exit, to.vreg());
        if !from.provides(to) {
            self.transfers.push(Transfer { edge: self.edge, from, to });
        }
    }

    /// Adds a store for a value that the target expects in its spill slot only.
    #[inline(always)]
    fn store_if_wanted(&mut self, from: Place) {
        let Allocation { variables, liveness, .. } = self.allocation;
        let variable = &variables[from.vreg()];
        if variables[variable.owner].spilled && liveness.is_live_in(self.to, variable.global) {
            let to = Place::find(self.others, from.vreg());
            if !to.reg().is_some() {
                self.transfers.push(Transfer { edge: self.edge, from, to });
            }
        }
    }
}

fn edge_position(code: &Code, edge: usize) -> u32 {
    2 * code.nodes[code.edges[edge].from].insts.end() - 1
}

#[inline(never)]
fn choose_stores(code: &Code, transfers: &[Transfer], allocation: &mut Allocation, session: &mut Session) {
    let variables = &mut allocation.variables;
    for &Transfer { edge, from, to } in transfers {
        let source = variables[from.vreg()].owner;
        let destination = variables[to.vreg()].owner;
        let variable = &mut variables[destination];
        let weight = code.edges[edge].weight;
        if source != destination {
            let position = edge_position(code, edge);
            variable.definition_weight += if to.in_slot() { 0.0 } else { weight };
            variable.start = variable.start.min(position);
            variable.end = variable.end.max(position);
        } else if to.in_slot() && !from.in_slot() {
            variable.eviction_weight += weight;
        }
    }
    for &owner in &allocation.spilled {
        let variable = &mut variables[owner];
        let cheaper = variable.definition_weight <= variable.eviction_weight;
        variable.stored_at_definition = session.shuffled().map_or(cheaper, |number| number % 2 == 0);
    }
}

#[inline(never)]
fn move_on_edge(code: &mut Code, transfers: &[Transfer], allocation: &mut Allocation) {
    let Allocation { variables, moves, spilled, .. } = allocation;
    let edge = transfers[0].edge;
    let start = moves.len();
    for &Transfer { from, to, .. } in transfers {
        let source = &variables[from.vreg()];
        let destination = variables[to.vreg()].owner;
        let Variable { ty, stored_at_definition, .. } = variables[destination];
        let origin = source.location(from.reg());
        let already_stored = source.owner == destination && (from.in_slot() || stored_at_definition);
        if (to.in_slot() || stored_at_definition) && !already_stored {
            moves.push(Move::new(Location::memory(destination), origin, ty));
        }
        if to.reg().is_some() && to.reg() != from.reg() {
            moves.push(Move::new(Location::reg(to.reg()), origin, ty));
        }
    }
    let temporary = |ty| {
        let vreg = variables.next_key();
        let position = edge_position(code, edge);
        let temporary = Variable::new(vreg, &VRegData { ty, home: code.edges[edge].from, origin: Origin::Defined });
        spilled.push(vreg);
        Location::memory(variables.push(Variable { spilled: true, start: position, end: position, ..temporary }))
    };
    if moves.len() > start + 1 {
        parallel::order(moves, start, temporary);
    }
    code.edges[edge].moves = Span::new(start, moves.len());
}
