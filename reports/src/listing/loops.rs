//! Which instructions control can reach, how deep in loops each lies, and which lead only to a throw.
//!
//! A backward branch alone does not make a loop, since compilers move cold blocks to the end and jump back from them.
//! A loop is a strongly connected component of the control flow graph (CFG), and the loops inside it are those that
//! remain without its headers. These are the natural loops that dominators give, with all the back edges to one header
//! in one loop. Unlike dominators, the method also finds a loop that has several entries.
//!
//! A loop that can be left only from within one inner loop has no trip count of its own. Its back edge is one more back
//! edge of that inner loop, as when a compiler has moved a load off the path of one `continue`. The two count as one.
//!
//! Handlers run rarely. The runtime's jumps to them and back are therefore part of no loop.

use smallvec::SmallVec;

use super::frequency::{self, Odds, Paths};
use super::{Flow, Outline, Standing};

/// Deeper loops count as this deep, so that one method cannot drown a whole collection.
const MAX_DEPTH: u8 = 4;
/// How many levels of nesting are looked at. Each takes one pass over the CFG, and some add no depth.
const MAX_LEVELS: usize = 2 * MAX_DEPTH as usize;

pub struct Analysis {
    /// One for each instruction.
    pub standings: Vec<Standing>,
    pub loops: u32,
}

pub fn analyse(outline: &Outline, odds: Odds) -> Analysis {
    let entered_at = reach(outline);
    let standing = |(entry, only_throws): (&Option<u32>, bool)| Standing {
        loop_depth: entry.map(|_| 0),
        only_throws,
        ..Standing::default()
    };
    let mut standings: Vec<Standing> = entered_at.iter().zip(only_throwing(outline)).map(standing).collect();
    let goes_back = |index: usize| outline.jump_targets(index).any(|target| target <= index);
    let mut jumps = (0..entered_at.len()).filter(|&index| outline.effects[index].flow.ends_block());
    let mut innermost = Vec::new();
    let mut loops = 0;
    if jumps.any(goes_back) {
        let graph = Graph::new(outline, &entered_at, &standings);
        let nesting = graph.nesting();
        for (standing, &block) in standings.iter_mut().zip(&graph.block_of) {
            standing.loop_depth = standing.loop_depth.map(|_| nesting.depths[block]);
            standing.innermost_loop = nesting.innermost[block].map(|name| name as u32);
        }
        innermost = graph.block_of.iter().map(|&block| nesting.innermost[block]).collect();
        loops = nesting.loops;
    }
    let runs = frequency::estimate(Paths {
        outline,
        entered_at: &entered_at,
        standings: &standings,
        innermost: &innermost,
        odds,
    });
    standings.iter_mut().zip(runs).for_each(|(standing, runs)| standing.runs = runs);
    Analysis { standings, loops }
}

/// For each instruction, whether all its paths end in a trap. A loop, even an endless one, is no such path.
fn only_throwing(outline: &Outline) -> Vec<bool> {
    /// A pass from the end settles every forward jump. Each further one settles one more backward jump on a path.
    const MAX_PASSES: usize = 3;
    let mut throws = vec![false; outline.effects.len()];
    for _ in 0..MAX_PASSES {
        let mut is_settled = true;
        for (index, effect) in outline.effects.iter().enumerate().rev() {
            let next_throws = throws.get(index + 1) == Some(&true);
            let now = match effect.flow {
                Flow::Next | Flow::Address(_) => next_throws,
                Flow::Branch(target) => next_throws && throws[target as usize],
                Flow::Jump(_) | Flow::Switch => outline.jump_targets(index).all(|target| throws[target]),
                Flow::TailCall | Flow::Return => false,
                Flow::Trap => true,
            };
            is_settled &= std::mem::replace(&mut throws[index], now) == now;
        }
        if is_settled {
            break;
        }
    }
    throws
}

/// For each instruction, the first entry point from which control reaches it. The method's start comes first.
fn reach(outline: &Outline) -> Vec<Option<u32>> {
    let mut entered_at = vec![None; outline.effects.len()];
    let mut pending = SmallVec::<[usize; 16]>::new();
    for &entry in std::iter::once(&0).chain(&outline.entry_points) {
        pending.push(entry as usize);
        while let Some(mut index) = pending.pop() {
            while let Some(slot @ None) = entered_at.get_mut(index) {
                *slot = Some(entry);
                let flow = outline.effects[index].flow;
                if flow.ends_block() {
                    pending.extend(outline.jump_targets(index));
                }
                index += usize::from(flow.falls_through());
            }
        }
    }
    entered_at
}

/// The CFG of the reachable code.
struct Graph {
    /// For each instruction.
    block_of: Vec<usize>,
    successors: Neighbours,
    predecessors: Neighbours,
    /// The blocks at which the runtime enters the code.
    is_entry: Vec<bool>,
    only_throws: Vec<bool>,
}

struct Nesting {
    /// For each block.
    depths: Vec<u8>,
    /// The innermost of the loops that add to its depth.
    innermost: Loops,
    loops: u32,
}

/// Few blocks have more than two.
type Neighbours = Vec<SmallVec<[usize; 2]>>;

/// For each block, the loop that it lies in at one level of nesting. A loop is named by one of its blocks.
type Loops = Vec<Option<usize>>;

impl Graph {
    fn new(outline: &Outline, entered_at: &[Option<u32>], standings: &[Standing]) -> Self {
        let count = outline.effects.len();
        let flow = |index: usize| outline.effects[index].flow;
        let jumps = (0..count).filter(|&index| flow(index).ends_block());
        let mut edges: Vec<_> = jumps.flat_map(|from| outline.jump_targets(from).map(move |to| (from, to))).collect();
        let mut is_leader = vec![false; count];
        edges.iter().for_each(|&(_, to)| is_leader[to] = true);

        let mut block_of = vec![0; count];
        for index in 1..count {
            let before = index - 1;
            let is_leader = is_leader[index] || flow(before).ends_block() || entered_at[before] != entered_at[index];
            block_of[index] = block_of[before] + usize::from(is_leader);
            edges.extend((is_leader && flow(before).falls_through()).then_some((before, index)));
        }

        let blocks = block_of.last().map_or(0, |last| last + 1);
        let mut successors = vec![SmallVec::new(); blocks];
        let mut predecessors = vec![SmallVec::new(); blocks];
        for (from, to) in edges {
            if entered_at[from].is_some() && entered_at[from] == entered_at[to] {
                successors[block_of[from]].push(block_of[to]);
                predecessors[block_of[to]].push(block_of[from]);
            }
        }
        let mut is_entry = vec![false; blocks];
        entered_at.iter().flatten().for_each(|&entry| is_entry[block_of[entry as usize]] = true);
        let mut only_throws = vec![false; blocks];
        standings.iter().zip(&block_of).for_each(|(standing, &block)| only_throws[block] = standing.only_throws);
        Self { block_of, successors, predecessors, is_entry, only_throws }
    }

    fn nesting(&self) -> Nesting {
        let mut count = 0;
        let blocks = self.successors.len();
        let mut depths = vec![0; blocks];
        let mut innermost = vec![None; blocks];
        let mut remaining = vec![true; blocks];
        let mut outer: Loops = vec![None; blocks];
        // The blocks from which control leaves the loop in `outer`, other than to throw.
        let mut is_exit = vec![false; blocks];
        for _ in 0..MAX_LEVELS {
            let loops = self.loops_among(&remaining);
            let continued = loops_with_all_exits(&outer, &loops, &is_exit);
            for (block, &own) in loops.iter().enumerate() {
                let is_outside = |&other: &usize| loops[other] != own;
                let is_header = self.is_entry[block] || self.predecessors[block].iter().any(is_outside);
                remaining[block] = own.is_some() && !is_header;
                if own.is_some() && outer[block].and_then(|outer| continued[outer]) != own {
                    if depths[block] < MAX_DEPTH {
                        innermost[block] = own;
                    }
                    depths[block] = MAX_DEPTH.min(depths[block] + 1);
                    is_exit[block] =
                        self.successors[block].iter().any(|next| is_outside(next) && !self.only_throws[*next]);
                    count += u32::from(own == Some(block));
                }
            }
            if !remaining.contains(&true) {
                break;
            }
            outer = loops;
        }
        Nesting { depths, innermost, loops: count }
    }

    /// The strongly connected components of the `remaining` blocks that hold a cycle (Kosaraju's algorithm).
    fn loops_among(&self, remaining: &[bool]) -> Loops {
        let mut components = vec![None; remaining.len()];
        let mut pending = Vec::new();
        for root in self.postorder(remaining).into_iter().rev() {
            pending.push(root);
            while let Some(block) = pending.pop() {
                if remaining[block] && components[block].is_none() {
                    components[block] = Some(root);
                    pending.extend(&self.predecessors[block]);
                }
            }
        }
        let is_cyclic =
            |block: usize| self.predecessors[block].iter().any(|&other| components[other] == components[block]);
        (0..remaining.len()).map(|block| components[block].filter(|_| is_cyclic(block))).collect()
    }

    fn postorder(&self, remaining: &[bool]) -> Vec<usize> {
        let mut unvisited = remaining.to_vec();
        let mut order = Vec::new();
        let mut path = Vec::new();
        for root in 0..remaining.len() {
            let mut next = Some(root);
            loop {
                if let Some(block) = next.filter(|&block| std::mem::take(&mut unvisited[block])) {
                    path.push((block, self.successors[block].iter()));
                }
                let Some((block, rest)) = path.last_mut() else { break };
                next = rest.next().copied();
                if next.is_none() {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order
    }
}

/// For each of the `outer` loops, by its name, the one of the `inner` loops that holds all its exits, if one does.
fn loops_with_all_exits(outer: &Loops, inner: &Loops, is_exit: &[bool]) -> Loops {
    let mut holders = vec![None; outer.len()];
    let mut has_exit = vec![false; outer.len()];
    for block in (0..outer.len()).filter(|&block| is_exit[block]) {
        let Some(name) = outer[block] else { continue };
        let is_first = !std::mem::replace(&mut has_exit[name], true);
        holders[name] = inner[block].filter(|_| is_first || holders[name] == inner[block]);
    }
    holders
}
