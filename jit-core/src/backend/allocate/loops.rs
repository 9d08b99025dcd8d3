//! The head of a loop looks ahead, so that what the loop uses is loaded before it, and what it has no room for is
//! stored before it.

use super::Place;
use super::scan::Scan;
use crate::backend::code::{Code, Constraints, Node, NodeData, VReg};
use crate::backend::registers::{Class, Reg};
use crate::ir::{Index, Table};

/// Looking into loops may visit each instruction this many times on average.
const LOOP_VISITS: usize = 8;
/// The calls in a loop decide its allocation if they run at least this often for each round.
const FREQUENT_CALLS: f32 = 0.4;
/// Blocks that run less often than this for each round do not count towards a loop's pressure.
const FREQUENT_BLOCK: f32 = 0.1;

/// A number of values for each class.
type Counts = [i32; Class::ALL.len()];

/// Scratch space for looking into loops.
pub struct Loops {
    budget: usize,
    /// The head of the loop that each block was last found in.
    heads: Table<Node, Node>,
    body: Vec<Node>,
    /// The weight of each variable's uses in the loop that has this head.
    uses: Vec<(Node, f32)>,
}

#[derive(Default)]
struct LoopProfile {
    call_weight: f32,
    /// The most values that are live at once, and the most that are live across a call.
    pressure: Counts,
    call_pressure: Counts,
}

fn raise(most: &mut Counts, live: Counts) {
    *most = std::array::from_fn(|class| most[class].max(live[class]));
}

impl Loops {
    #[inline]
    pub fn new(code: &Code) -> Self {
        Self { budget: LOOP_VISITS * code.insts.len(), heads: Table::default(), body: Vec::new(), uses: Vec::new() }
    }

    /// Collects the blocks that reach `head` without passing it or any earlier block. Returns whether they are a loop.
    fn find_body(&mut self, code: &Code, head: Node) -> bool {
        let mut is_loop = false;
        self.body.clear();
        for latch in code.edges_into(&code.nodes[head]).map(|edge| edge.from).filter(|&from| from >= head) {
            // Most jumps backwards are a rare block's way back.
            if latch != head && code.edges_into(&code.nodes[latch]).any(|edge| edge.from < head) {
                continue;
            }
            if self.heads.is_empty() {
                self.heads = Table::filled(Node::NONE, code.nodes.len());
                self.body = Vec::with_capacity(code.nodes.len());
            }
            self.visit(head, head);
            is_loop |= self.add_paths(code, head, latch);
        }
        is_loop
    }

    /// Adds the blocks that lead to a latch, and returns true, unless some come before the head.
    fn add_paths(&mut self, code: &Code, head: Node, latch: Node) -> bool {
        let start = self.body.len();
        let mut next = self.body.len();
        let mut escapes = false;
        self.visit(latch, head);
        while let Some(&node) = self.body.get(next).filter(|_| !escapes) {
            self.budget = self.budget.saturating_sub(code.nodes[node].insts.len());
            for edge in code.edges_into(&code.nodes[node]) {
                escapes |= edge.from < head || self.budget == 0;
                self.visit(edge.from, head);
            }
            next += 1;
        }
        if escapes {
            self.body.drain(start..).for_each(|node| self.heads[node] = Node::NONE);
        }
        !escapes
    }

    #[inline]
    fn visit(&mut self, node: Node, head: Node) {
        if std::mem::replace(&mut self.heads[node], head) != head {
            self.body.push(node);
        }
    }

    fn weight(&self, head: Node, owner: VReg) -> f32 {
        let (loop_head, weight) = self.uses[owner.index()];
        if loop_head == head { weight } else { 0.0 }
    }
}

impl Scan<'_, '_> {
    #[inline(never)]
    pub fn prepare_loop(&mut self, head: Node) {
        if !self.loops.find_body(self.code, head) {
            return;
        }
        let mut profile = LoopProfile::default();
        if self.loops.uses.is_empty() {
            self.loops.uses = vec![(Node(0), 0.0); self.out.variables.len()];
        }
        for index in 0..self.loops.body.len() {
            self.profile_block(head, self.loops.body[index], &mut profile);
        }
        for class in Class::ALL.into_iter().filter(|&class| profile.pressure[class as usize] > 0) {
            self.prepare_class(head, class, &profile);
        }
    }

    #[inline]
    fn live_on_entry(&self, node: Node, data: &NodeData) -> Counts {
        let mut live = Counts::default();
        let liveness = &self.out.liveness;
        self.code.list(data.params).iter().for_each(|&param| live[self.out.variables[param].class as usize] += 1);
        for word in liveness.words(node) {
            for (live, members) in live.iter_mut().zip(liveness.groups[word.group as usize].classes) {
                if members != 0 {
                    *live += (word.live_in & members).count_ones() as i32;
                }
            }
        }
        live
    }

    #[inline(never)]
    fn profile_block(&mut self, head: Node, node: Node, profile: &mut LoopProfile) {
        let data = &self.code.nodes[node];
        let variables = &*self.out.variables;
        let is_frequent = data.weight >= FREQUENT_BLOCK * self.weight;
        let mut live = if is_frequent { self.live_on_entry(node, data) } else { Counts::default() };
        let mut pressure = live;
        let weights = &mut self.loops.uses[..variables.len()];
        let mut weigh = |vreg: VReg| {
            let variable = &variables[vreg.index()];
            let (loop_head, weight) = &mut weights[variable.owner.index()];
            *weight = if std::mem::replace(loop_head, head) == head { *weight + data.weight } else { data.weight };
            variable
        };
        for inst in &self.code.insts[data.insts.range()] {
            let first_result = inst.first as usize + usize::from(inst.uses);
            for operand in (inst.first as usize..first_result).map(|at| self.operands[at].get()) {
                let variable = weigh(operand.vreg);
                if operand.has(Constraints::LAST_USE) && !variable.constant {
                    live[variable.class as usize] -= 1;
                }
            }
            if inst.is_call() && is_frequent {
                raise(&mut profile.call_pressure, live);
            }
            for result in (first_result..inst.operands().end).map(|at| self.operands[at].get()) {
                let class = weigh(result.vreg).class as usize;
                live[class] += i32::from(!result.has(Constraints::LAST_USE));
                pressure[class] = pressure[class].max(live[class]);
            }
        }
        profile.call_weight += data.calls as f32 * data.weight;
        if is_frequent {
            raise(&mut profile.pressure, pressure);
        }
    }

    /// The values of a class that are live at the head, the parameters first.
    fn live_at_head(&self, head: Node, class: Class) -> impl Iterator<Item = VReg> {
        let variables = &self.out.variables;
        let liveness = &self.out.liveness;
        let params = self.code.list(self.code.nodes[head].params).iter().copied();
        let others = liveness.words(head).flat_map(move |word| {
            liveness.each(word.group, word.live_in & liveness.groups[word.group as usize].classes[class as usize])
        });
        params.filter(move |&param| variables[param].class == class && variables[param].use_weight != 0.0).chain(others)
    }

    /// Gives the registers that the loop can spare to the values that it uses most.
    fn prepare_class(&mut self, head: Node, class: Class, profile: &LoopProfile) {
        let calls = profile.call_weight >= FREQUENT_CALLS * self.weight;
        let mut usable = self.file.allocatable & class.all();
        let mut demand = profile.pressure[class as usize] + 1;
        if calls {
            usable = usable & self.file.preserved;
            if profile.call_weight < self.worth_saving() {
                usable = usable & self.out.used;
            }
            demand = profile.call_pressure[class as usize];
        }
        let mut ranked = Vec::with_capacity(profile.pressure[class as usize] as usize);
        self.live_at_head(head, class).for_each(|vreg| {
            let reg = self.register(vreg);
            let variable = self.shared(vreg);
            if !calls || variable.calls_crossed > 0.0 {
                ranked.push((self.loops.weight(head, variable.owner), vreg, reg));
            }
        });
        ranked.sort_by_key(|&(weight, _, reg)| u64::from(!weight.to_bits()) << 1 | u64::from(!reg.is_some()));
        // What the loop uses on every round is not given up for the sake of its temporaries.
        let busy = ranked.iter().filter(|(weight, ..)| *weight >= self.weight).count();
        let available = usable.len() as usize;
        let spare = if calls { 0 } else { 3 };
        let excess = (demand.max(0) as usize).saturating_sub(available);
        let kept = ranked.len().saturating_sub(excess).max(busy.min(available.saturating_sub(spare)));
        let mut unplaced = Vec::with_capacity(ranked.len());
        for (rank, &(weight, vreg, reg)) in ranked.iter().enumerate() {
            if rank >= kept || (weight < FREQUENT_BLOCK * self.weight && !reg.is_some()) {
                self.leave_in_slot(vreg);
            } else if !usable.contains(reg) {
                let is_param = self.out.variables[vreg].home == head;
                unplaced.push((vreg, !is_param && (!reg.is_some() || self.state.holders[reg.index()].in_slot())));
                self.state.release_register(&mut self.out.variables[vreg]);
            }
        }
        for (vreg, in_slot) in unplaced {
            let variable = self.shared(vreg);
            let fits = !calls || self.survives_calls(variable);
            match self.choose_free(variable, usable - self.state.occupied, variable.calls_crossed, Reg::NONE) {
                Some(reg) if fits => {
                    self.prefer(vreg, reg);
                    self.state.hold(&mut self.out.variables[vreg], Place::new(vreg, reg).also_in_slot_if(in_slot));
                }
                _ => self.leave_in_slot(vreg),
            }
        }
    }
}
