//! What the registers hold on entry to a block: what its heaviest visited predecessor left, as far as that is live and
//! the other predecessors can provide it cheaply.

use super::scan::Scan;
use super::{Allocation, Boundary, Place};
use crate::backend::code::{EdgeData, Node, NodeData, Span, VReg};
use crate::backend::registers::{Reg, RegSet};

/// A value that has an up-to-date slot gives up its register if an edge with this share of the weight has it in none.
const COMPARABLE: f32 = 0.25;

impl Scan<'_, '_> {
    /// Returns the block's [`Boundary::entry`].
    #[inline(always)]
    pub fn enter(&mut self, node: Node, data: &NodeData) -> Span {
        match self.code.edges.get(data.first_incoming as usize) {
            Some(edge) if data.predecessors == 1 && data.params.is_empty() && edge.from < node => {
                if edge.from.0 + 1 == node.0 {
                    self.fall_through(node, edge.from)
                } else {
                    self.inherit(node, edge.from)
                }
            }
            Some(_) => self.join(node, data),
            None => self.start_empty(node),
        }
    }

    #[inline]
    fn start_empty(&mut self, node: Node) -> Span {
        self.state.run = node;
        self.state.occupied = RegSet::EMPTY;
        Span::default()
    }

    /// Keeps the state of the previous block, less what died on the edge. Returns that block's [`Boundary::exit`].
    #[inline(always)]
    fn fall_through(&mut self, node: Node, from: Node) -> Span {
        let exit = self.out.boundaries[from].exit;
        if self.code.nodes[from].passed == 0 && self.out.liveness.keeps_all(from, node) {
            return exit;
        }
        for place in &self.out.places[exit.range()] {
            if !self.out.liveness.is_live_in(node, self.out.variables[place.vreg()].global) {
                self.state.occupied.remove(place.reg());
            }
        }
        exit
    }

    /// Starts from the live part of an earlier block's final state. Returns that block's [`Boundary::exit`].
    #[inline(never)]
    fn inherit(&mut self, node: Node, from: Node) -> Span {
        let Allocation { variables, liveness, places, boundaries, .. } = &mut self.out;
        let state = &mut self.state;
        let Boundary { exit, gc_on_exit, .. } = boundaries[from];
        let mut occupied = RegSet::EMPTY;
        for &place in &places[exit.range()] {
            let variable = &mut variables[place.vreg()];
            if liveness.is_live_in(node, variable.global) {
                variable.reg = place.reg();
                variable.placed_in = node;
                state.holders[place.reg().index()] = place;
                occupied.insert(place.reg());
            }
        }
        state.run = node;
        state.occupied = occupied;
        state.kinds = gc_on_exit;
        exit
    }

    #[inline(never)]
    fn join(&mut self, node: Node, data: &NodeData) -> Span {
        let code = self.code;
        let mut best = None::<&EdgeData>;
        let mut all_visited = true;
        for edge in code.edges_into(data) {
            if edge.from >= node {
                all_visited = false;
            } else if best.is_none_or(|best| edge.weight >= best.weight) {
                best = Some(edge);
            }
        }
        let Some(best) = best else { return self.start_empty(node) };
        self.inherit(node, best.from);
        if !self.out.spilled.is_empty() {
            for edge in code.edges_into(data).filter(|edge| edge.from < node && edge.from != best.from) {
                // In a loop, a reload on the lighter edge is cheaper than one on both. Elsewhere size counts for more.
                let share = edge.weight / best.weight;
                self.meet(edge.from, if data.weight > 1.0 && share < 1.0 { 0.0 } else { share });
            }
        }
        let params = code.list(data.params);
        if !params.is_empty() {
            self.place_params(params, best);
        }
        if !all_visited && self.session.optimize {
            self.prepare_loop(node);
        }
        self.out.used = self.out.used | self.state.occupied;
        self.note_entry(params)
    }

    /// Weakens the state to what another block, whose edge runs `share` times as often, can provide cheaply.
    fn meet(&mut self, other: Node, share: f32) {
        let mut only_in_slot = self.state.occupied;
        for place in &self.out.places[self.out.boundaries[other].exit.range()] {
            let reg = self.state.register(&self.out.variables[place.vreg()]);
            if reg.is_some() {
                only_in_slot.remove(reg);
                let held = &mut self.state.holders[reg.index()];
                *held = Place::new(place.vreg(), reg).also_in_slot_if(held.in_slot() && place.in_slot());
            }
        }
        for reg in only_in_slot {
            let place = self.state.holders[reg.index()];
            if share >= if place.in_slot() { COMPARABLE } else { 1.0 } {
                self.leave_in_slot(place.vreg());
            }
        }
    }

    /// Makes a value start the block in its spill slot only. Edge resolution adds the stores.
    pub fn leave_in_slot(&mut self, vreg: VReg) {
        self.state.release_register(&mut self.out.variables[vreg]);
        self.out.spill(self.owner(vreg));
    }

    /// Each parameter takes over its argument's register if nothing else needs that.
    fn place_params(&mut self, params: &[VReg], edge: &EdgeData) {
        let exit = self.out.boundaries[edge.from].exit;
        let mut separate = Vec::with_capacity(params.len());
        let mut unplaced = Vec::with_capacity(params.len());
        // Those that are one variable with their argument choose first.
        for (&param, &arg) in params.iter().zip(self.code.list(edge.args)) {
            let reg = Place::find(&self.out.places[exit.range()], arg).reg();
            if self.owner(arg) != self.owner(param) {
                separate.push((param, reg));
            } else if reg.is_some() && !self.try_place_param(param, reg) {
                unplaced.push(param);
            }
        }
        for &(param, reg) in &separate {
            if self.out.variables[param].use_weight != 0.0 && !self.try_place_param(param, reg) {
                unplaced.push(param);
            }
        }
        for &param in &unplaced {
            let variable = self.shared(param);
            let reg = self.choose_free(variable, self.free(variable.class), variable.calls_crossed, Reg::NONE);
            self.try_place_param(param, reg.unwrap_or(Reg::NONE));
        }
    }

    #[inline]
    fn try_place_param(&mut self, vreg: VReg, reg: Reg) -> bool {
        let is_free = reg.is_some() && !self.state.occupied.contains(reg);
        if is_free {
            self.prefer(vreg, reg);
            self.state.hold(&mut self.out.variables[vreg], Place::new(vreg, reg));
        }
        is_free
    }

    #[inline]
    fn note_entry(&mut self, params: &[VReg]) -> Span {
        let start = self.out.places.len();
        let mut others = self.state.occupied;
        for &vreg in params {
            let variable = &self.out.variables[vreg];
            let reg = self.state.register(variable);
            let in_slot = !reg.is_some() && variable.use_weight != 0.0;
            if in_slot {
                self.out.spill(variable.owner);
            }
            others.remove(reg);
            self.out.places.push(Place::new(vreg, reg).also_in_slot_if(in_slot));
        }
        Span::new(start, self.note_holders(others).end() as usize)
    }
}
