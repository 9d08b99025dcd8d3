//! Works out how often each block runs from the likelihoods of the edges, and which blocks are side paths.
//!
//! Passes keep likelihoods but only approximate weights, so the weights are derived anew, by the method of Wu and Larus
//! (Static Branch Frequency and Program Profile Analysis, 1994): a loop repeats by the inverse of the chance to leave it.

use super::weights::guess_odds;
use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::{Block, Exit, Function, Table};

/// Keep weights apart from zero, which means rare, and finite.
const LIGHTEST: f32 = 1e-6;
const HEAVIEST: f32 = 1e9;
const MOST_ITERATIONS: f32 = 1e6;
/// Out of line, a block costs two jumps when it runs and saves one when it does not.
const SIDE_PATH: f32 = 0.2;
/// Each case of a switch is reached by a jump anyway.
const SIDE_CASE: f32 = 0.005;

/// How far a block is off the main path: each unlikely turn on the way to it adds one.
pub type Remoteness = Table<Block, u8>;

/// The graph must be reducible.
pub fn weigh(function: &mut Function, cfg: &Cfg) -> Remoteness {
    let loops = cfg.loops(function);
    cfg.graph.order.iter().for_each(|&block| complete_likelihoods(function, loops, block));
    let blocks = function.blocks.len();
    let mut flow = Flow { loops, inflow: Table::filled(0.0, blocks), repeats: Table::filled(1.0, blocks) };
    if let Some(loops) = loops {
        for id in loops.all() {
            let leaving = flow.spread(function, loops.blocks(id), Some(id));
            flow.repeats[loops.header(id)] = 1.0 / leaving.max(1.0 / MOST_ITERATIONS);
        }
    }
    flow.spread(function, &cfg.graph.order, None);
    for &block in &cfg.graph.order {
        let weight = &mut function.blocks[block].weight;
        if *weight > 0.0 {
            *weight = (flow.inflow[block] * flow.repeats[block]).clamp(LIGHTEST, HEAVIEST);
        }
    }
    flow.remoteness(function, cfg)
}

/// Gives every edge of a block a likelihood, so that they add up to one.
fn complete_likelihoods(function: &mut Function, loops: Option<&Loops>, block: Block) {
    let data = &function.blocks[block];
    if data.edges.len() < 2 || data.weight == 0.0 {
        function.blocks[block].edges.iter_mut().for_each(|edge| edge.likelihood = 0.0);
        return;
    }
    let measured: f32 = data.edges.iter().map(|edge| edge.likelihood).sum();
    let mut total = 0.0;
    for index in 0..data.edges.len() {
        let edge = &function.blocks[block].edges[index];
        let odds = match edge.likelihood {
            _ if measured == 0.0 => guess_odds(function, loops, block, edge.target),
            0.0 => 1.0 - measured,
            likelihood => likelihood,
        };
        let odds = odds.max(f32::MIN_POSITIVE);
        function.blocks[block].edges[index].likelihood = odds;
        total += odds;
    }
    function.blocks[block].edges.iter_mut().for_each(|edge| edge.likelihood /= total);
}

struct Flow<'a> {
    loops: Option<&'a Loops>,
    /// How often each block is entered, other than by a back edge.
    inflow: Table<Block, f32>,
    /// How often each block runs for one such entry.
    repeats: Table<Block, f32>,
}

impl Flow<'_> {
    /// Enters the first of `blocks` once, and follows the forward edges. Returns how much of that leaves the loop.
    fn spread(&mut self, function: &Function, blocks: &[Block], within: Option<Loop>) -> f32 {
        blocks.iter().for_each(|&block| self.inflow[block] = 0.0);
        self.inflow[blocks[0]] = 1.0;
        let mut leaving = 0.0;
        for &block in blocks {
            let runs = (self.inflow[block] * self.repeats[block]).min(HEAVIEST);
            let edges = &function.blocks[block].edges;
            for edge in edges {
                let flow = if edges.len() == 1 { runs } else { runs * edge.likelihood };
                match self.loops {
                    Some(loops) if within.is_some_and(|id| !loops.contains(id, edge.target)) => leaving += flow,
                    Some(loops) if loops.headed_by(edge.target).is_some_and(|id| loops.contains(id, block)) => {}
                    _ => self.inflow[edge.target] += flow,
                }
            }
        }
        leaving
    }

    fn remoteness(&self, function: &Function, cfg: &Cfg) -> Remoteness {
        let dominators = cfg.dominators(function);
        let mut remoteness = Remoteness::filled(0, function.blocks.len());
        for &block in &cfg.graph.order {
            let Some(fork) = dominators.parent(block) else { continue };
            // A way out of a loop competes with the other ways out, and not with going round again.
            let left = self.loops.and_then(|loops| {
                let outermost = loops.enclosing(fork).take_while(|&id| !loops.contains(id, block)).last()?;
                Some(loops.header(outermost))
            });
            let runs = left.map_or(function.blocks[fork].weight, |header| self.inflow[header]);
            let limit = if function.blocks[fork].exit == Exit::Switch { SIDE_CASE } else { SIDE_PATH };
            let is_aside = self.inflow[block] < limit * runs;
            remoteness[block] = remoteness[left.unwrap_or(fork)].saturating_add(is_aside.into());
        }
        remoteness
    }
}
