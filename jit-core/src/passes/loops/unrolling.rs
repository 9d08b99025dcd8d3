//! Unrolls a small loop that runs a few times, known in advance. GVN then sees a constant for its counter in each round.

use super::copier::{Copier, copyable_size};
use super::counter::{Counter, Timing};
use crate::analysis::{Cfg, Loop, Loops, Predecessor};
use crate::ir::fold::Range;
use crate::ir::{Function, Type};
use crate::session::{Events, Session};

const MOST_ROUNDS: usize = 4;
/// The most instructions that all the rounds may have.
const MOST_INSTRUCTIONS: usize = 96;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 || !session.cfg_of(function).graph.has_cycles {
        return;
    }
    let cfg = session.take_cfg(function);
    let Some(loops) = cfg.loops(function) else { return };
    let plans: Vec<_> = loops.all().filter_map(|id| Plan::of(function, &cfg, loops, id)).collect();
    let mut copier = Copier::new();
    // An unrolled loop has new edges out, which the plan of a loop that follows it at once does not know.
    let is_followed = |plan: &Plan| plans.iter().any(|other| loops.contains(other.id, plan.entry.block));
    for plan in plans.iter().filter(|plan| !is_followed(plan)) {
        if session.decisions.allow(|| format!("unrolling of the loop at {:?}", loops.header(plan.id))) {
            plan.unroll(function, loops, &mut copier);
        }
    }
    if copier.finish(function) {
        session.events |= Events::UNROLLED_LOOPS;
    } else {
        session.cfg = Some(cfg);
    }
}

struct Plan {
    id: Loop,
    entry: Predecessor,
    counter: Counter,
    /// How many times the test passes.
    rounds: usize,
}

impl Plan {
    fn of(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Option<Self> {
        let header = loops.header(id);
        let mut entries = cfg.graph.predecessors(header).iter().filter(|source| !loops.contains(id, source.block));
        let entry = *entries.next().filter(|_| entries.next().is_none() && function.blocks[header].weight > 0.0)?;
        let counter = Counter::of(function, cfg, loops, id, |value| function.as_int(value).is_some())?;
        let first = function.as_int(function.blocks[entry.block].edges[entry.edge as usize].args[counter.index])?;
        let first_tested = first + if counter.timing == Timing::AfterStep { counter.step } else { 0 };
        let limit = Range::of(function, counter.limit);
        let tested = (0..=MOST_ROUNDS as i64).map(|round| first_tested + round * counter.step);
        let mut tested = tested.map(|it| Range::new(it, it)).take_while(|it| it.within(Range::of_type(Type::I32)));
        let rounds = tested.position(|it| it.compare(counter.cond, limit) == Some(false))?;
        let size = copyable_size(function, loops, id)?;
        (size * rounds <= MOST_INSTRUCTIONS).then_some(Self { id, entry, counter, rounds })
    }

    /// Puts a copy in front of the loop for each round. What is left of the loop itself fails its test.
    fn unroll(&self, function: &mut Function, loops: &Loops, copier: &mut Copier) {
        let blocks = loops.blocks(self.id);
        let test = self.counter.test;
        let test_position = blocks.iter().position(|&block| block == test.block).expect("the test is in the loop");
        let share = (function.blocks[self.entry.block].weight / function.blocks[blocks[0]].weight).min(1.0);
        for &block in blocks {
            function.blocks[block].weight *= if share > 0.0 { share } else { 1.0 };
            copier.adopt(function, self.id, block);
        }
        let mut next = blocks[0];
        for _ in 0..self.rounds {
            let copies = copier.copy(function, loops, self.id);
            function.blocks[copies[test_position]].keep_edge(test.edge as usize);
            for &block in &copies {
                let back_edges = function.blocks[block].edges.iter_mut().filter(|edge| edge.target == copies[0]);
                back_edges.for_each(|edge| edge.target = next);
            }
            next = copies[0];
        }
        function.blocks[self.entry.block].edges[self.entry.edge as usize].target = next;
        function.blocks[test.block].keep_edge(1 - test.edge as usize);
    }
}
