//! Where variables are on entry to a block.
//!
//! A block starts from what its heaviest visited predecessor left. The head of a loop also looks ahead, so that what
//! the loop uses is loaded before it, and what it has no room for is stored before it.

use smallvec::SmallVec;

use super::Place;
use super::scan::Scan;
use crate::backend::code::{Code, Demands, Node, VReg};
use crate::backend::registers::{Class, Clobbers, Reg};
use crate::ir::Table;

/// Looking into loops may visit each instruction this many times on average.
const LOOP_VISITS: usize = 8;
/// The calls in a loop decide its allocation if they run at least this often for each round.
const FREQUENT_CALLS: f32 = 0.4;
/// Blocks that run less often than this for each round do not count towards a loop's pressure.
const FREQUENT_BLOCK: f32 = 0.1;

/// Scratch space for looking into loops.
pub struct Loops {
    budget: usize,
    /// The head of the loop that each block was last found in.
    heads: Table<Node, Node>,
    body: Vec<Node>,
    /// The weight of each variable's uses in the loop that has this head.
    uses: Table<VReg, (Node, f32)>,
}

struct LoopProfile {
    call_weight: f32,
    /// For each class, the most variables that are live at once, and the most that are live across a call.
    pressure: [i32; 3],
    call_pressure: [i32; 3],
}

impl Loops {
    pub fn new(code: &Code) -> Self {
        Self {
            budget: LOOP_VISITS * code.insts.len(),
            heads: Table::default(),
            body: Vec::new(),
            uses: Table::default(),
        }
    }

    /// Collects the blocks that reach `head` without passing it or any earlier block. Returns whether they are a loop.
    fn find_body(&mut self, code: &Code, head: Node) -> bool {
        self.heads.resize(code.nodes.len(), Node::NONE);
        self.heads[head] = head;
        self.body.clear();
        self.body.push(head);
        for latch in code.edges_into(head).map(|edge| code.edges[edge].from).filter(|&from| from > head) {
            let (start, mut next, mut escapes) = (self.body.len(), self.body.len(), false);
            self.visit(latch, head);
            while let Some(&node) = self.body.get(next).filter(|_| !escapes) {
                self.budget = self.budget.saturating_sub(code.nodes[node].insts.len());
                for from in code.edges_into(node).map(|edge| code.edges[edge].from) {
                    escapes |= from < head || self.budget == 0;
                    self.visit(from, head);
                }
                next += 1;
            }
            if escapes {
                self.body.drain(start..).for_each(|node| self.heads[node] = Node::NONE);
            }
        }
        self.body.len() > 1 || code.edges_into(head).any(|edge| code.edges[edge].from == head)
    }

    fn visit(&mut self, node: Node, head: Node) {
        if std::mem::replace(&mut self.heads[node], head) != head {
            self.body.push(node);
        }
    }

    fn weight(&self, head: Node, owner: VReg) -> f32 {
        if self.uses[owner].0 == head { self.uses[owner].1 } else { 0.0 }
    }
}

impl Scan<'_, '_> {
    pub fn enter(&mut self, node: Node) {
        let (span, data) = (self.live_in[node], self.code.nodes[node]);
        let visited = self.code.edges_into(node).filter(|&edge| self.code.edges[edge].from < node);
        let best = visited.clone().max_by_key(|&edge| self.code.edge_weight(edge).to_bits());
        let best = best.expect("a value is live into a block that nothing jumps to");
        let places = &mut self.entry_places[span.range()];
        places.copy_from_slice(self.exits.along(best, span.len()));
        let mut all_visited = true;
        if data.incoming.len() > 1 {
            all_visited = visited.clone().count() == data.incoming.len();
            let best_weight = self.code.edge_weight(best);
            for edge in visited.clone().filter(|&edge| edge != best) {
                // In a loop, a reload on the lighter edge is cheaper than one on both. Elsewhere size counts for more.
                let share = self.code.edge_weight(edge) / best_weight;
                let share = if data.weight > 1.0 && share < 1.0 { 0.0 } else { share };
                meet(places, self.exits.along(edge, span.len()), data.params.len(), share);
            }
        }
        drop(visited);
        if !data.params.is_empty() {
            self.place_params(node, best);
        }
        if !all_visited && self.session.optimize && self.loops.find_body(self.code, node) {
            self.prepare_loop(node);
        }
        for index in span.range() {
            let (owner, place) = (self.live[index], self.entry_places[index]);
            self.variables[owner].place = place;
            self.variables[owner].spilled |= place.in_slot;
            if place.reg.is_some() {
                self.occupy(owner, place.reg);
            }
        }
    }

    /// Each parameter takes over its argument's register if nothing else needs that.
    fn place_params(&mut self, node: Node, edge: usize) {
        let (span, params, args) =
            (self.live_in[node].range(), self.code.nodes[node].params, self.code.edges[edge].args);
        let first_other = span.start + params.len();
        self.entry_places[first_other..span.end].iter().for_each(|place| self.occupied.insert(place.reg));
        let mut homeless = SmallVec::<[usize; 8]>::new();
        // Those that are one variable with their argument choose first.
        for coalesced in [true, false] {
            for (index, &arg) in (span.start..).zip(self.code.list(args)) {
                let (variable, place) = (&self.variables[self.live[index]], &mut self.entry_places[index]);
                if (self.variables[arg].owner == variable.owner) != coalesced {
                    continue;
                }
                if variable.use_weight == 0.0 {
                    *place = Place::NOWHERE;
                } else if place.reg.is_some() && !self.occupied.contains(place.reg) {
                    self.occupied.insert(place.reg);
                    place.in_slot = false;
                } else if !coalesced || place.reg.is_some() {
                    homeless.push(index);
                }
            }
        }
        for index in homeless {
            let variable = &self.variables[self.live[index]];
            let reg = self.choose_free(variable.owner, self.free(variable.class), variable.crossing, Reg::NONE);
            self.entry_places[index] = reg.map_or(Place::SLOT, |reg| Place { reg, in_slot: false });
            self.occupied.insert(reg.unwrap_or(Reg::NONE));
        }
        for index in span.start..first_other {
            if self.entry_places[index].reg.is_some() {
                self.variables[self.live[index]].hint = self.entry_places[index].reg;
            }
        }
        self.occupied = Default::default();
    }

    fn profile_loop(&mut self, head: Node) -> LoopProfile {
        let mut profile = LoopProfile { call_weight: 0.0, pressure: [0; 3], call_pressure: [0; 3] };
        self.loops.uses.resize(self.variables.len(), (Node::NONE, 0.0));
        for &node in &self.loops.body {
            let (data, mut live) = (&self.code.nodes[node], [0; 3]);
            let frequent = data.weight >= FREQUENT_BLOCK * self.weight;
            self.live[self.live_in[node].range()]
                .iter()
                .for_each(|&owner| live[self.variables[owner].class as usize] += 1);
            for inst in &self.code.insts[data.insts.range()] {
                let mut results = [0; 3];
                for operand in &self.operands[inst.operands()] {
                    let variable = &self.variables[operand.vreg];
                    let uses = &mut self.loops.uses[variable.owner];
                    *uses = (head, data.weight + if uses.0 == head { uses.1 } else { 0.0 });
                    match (operand.has(Demands::DEF), operand.has(Demands::LAST) && !variable.constant) {
                        (true, false) => results[variable.class as usize] += 1,
                        (false, true) => live[variable.class as usize] -= 1,
                        _ => {}
                    }
                }
                let is_call = matches!(inst.clobbers, Clobbers::Call | Clobbers::Barrier);
                profile.call_weight += if is_call { data.weight } else { 0.0 };
                for class in 0..live.len() {
                    if frequent && is_call {
                        profile.call_pressure[class] = profile.call_pressure[class].max(live[class]);
                    }
                    live[class] += results[class];
                    if frequent {
                        profile.pressure[class] = profile.pressure[class].max(live[class]);
                    }
                }
            }
        }
        profile
    }

    fn prepare_loop(&mut self, head: Node) {
        let profile = self.profile_loop(head);
        for class in Class::ALL.into_iter().filter(|&class| profile.pressure[class as usize] > 0) {
            self.prepare_class(head, class, &profile);
        }
    }

    /// Gives the registers that the loop can spare to the variables that it uses most.
    fn prepare_class(&mut self, head: Node, class: Class, profile: &LoopProfile) {
        let calls = profile.call_weight >= FREQUENT_CALLS * self.weight;
        let (mut usable, mut demand) = (self.file.allocatable.of(class), profile.pressure[class as usize] + 1);
        if calls {
            (usable, demand) = (usable & self.file.preserved.of(class), profile.call_pressure[class as usize]);
        }
        let (mut ranked, mut free) = (SmallVec::<[(f32, usize); 16]>::new(), usable);
        for index in self.live_in[head].range() {
            let (variable, place) = (&self.variables[self.live[index]], self.entry_places[index]);
            if variable.class != class || place == Place::NOWHERE {
                continue;
            }
            if !calls || variable.crossing > 0.0 {
                ranked.push((self.loops.weight(head, variable.owner), index));
            } else if place.reg.is_some() {
                free &= !place.reg.bit();
            }
        }
        ranked.sort_unstable_by_key(|&(weight, index)| {
            (!weight.to_bits(), !self.entry_places[index].reg.is_some(), index)
        });
        // What the loop uses on every round is not given up for the sake of its temporaries.
        let busy = ranked.iter().filter(|(weight, _)| *weight >= self.weight).count();
        let spare = if calls { 0 } else { 3 };
        let excess = (demand - usable.count_ones() as i32).max(0) as usize;
        let kept =
            ranked.len().saturating_sub(excess).max(busy.min((usable.count_ones() as usize).saturating_sub(spare)));
        let mut unplaced = SmallVec::<[usize; 16]>::new();
        for (rank, &(weight, index)) in ranked.iter().enumerate() {
            let place = &mut self.entry_places[index];
            if rank < kept && place.reg.is_some() && usable & place.reg.bit() != 0 {
                free &= !place.reg.bit();
            } else if rank < kept && (weight >= FREQUENT_BLOCK * self.weight || place.reg.is_some()) {
                unplaced.push(index);
            } else {
                *place = Place::SLOT;
            }
        }
        let first_other = self.live_in[head].start as usize + self.code.nodes[head].params.len();
        for index in unplaced {
            let variable = &self.variables[self.live[index]];
            let fits = !calls || class == Class::General || variable.ty.size() <= self.file.preserved_vector_bytes;
            let reg = self.choose_free(variable.owner, free, variable.crossing, Reg::NONE).filter(|_| fits);
            let in_slot = self.entry_places[index].in_slot && index >= first_other;
            self.entry_places[index] = reg.map_or(Place::SLOT, |reg| Place { reg, in_slot });
            if let Some(reg) = reg {
                free &= !reg.bit();
                self.variables[self.live[index]].hint = reg;
            }
        }
    }
}

/// Weakens `places` to what another edge, which runs `share` times as often, can provide cheaply.
fn meet(places: &mut [Place], other: &[Place], params: usize, share: f32) {
    const COMPARABLE: f32 = 0.25;
    for (index, (place, other)) in places.iter_mut().zip(other).enumerate() {
        if !place.reg.is_some() {
            continue;
        }
        let drop = other.in_slot && !other.reg.is_some() && share >= if place.in_slot { COMPARABLE } else { 1.0 };
        *place = if drop && index >= params {
            Place::SLOT
        } else {
            Place { in_slot: place.in_slot && other.in_slot, ..*place }
        };
    }
}
