//! Which instructions control can reach, and how deep in loops each lies.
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

use super::{Flow, Outline};

/// Deeper loops count as this deep, so that one method cannot drown a whole collection.
const MAX_DEPTH: u8 = 4;
/// How many levels of nesting are looked at. Each takes one pass over the CFG, and some add no depth.
const MAX_LEVELS: usize = 2 * MAX_DEPTH as usize;

/// The loop depth of each instruction, or nothing for one that control cannot reach.
pub fn depths(outline: &Outline) -> Vec<Option<u8>> {
    let entered_at = reach(outline);
    let goes_back = |index: usize| outline.jump_targets(index).any(|target| target <= index);
    let mut jumps = (0..entered_at.len()).filter(|&index| outline.effects[index].flow.ends_block());
    if !jumps.any(goes_back) {
        return entered_at.iter().map(|entry| entry.map(|_| 0)).collect();
    }
    let graph = Graph::new(outline, &entered_at);
    let depths = graph.loop_depths();
    entered_at.iter().zip(&graph.block_of).map(|(entry, &block)| entry.map(|_| depths[block])).collect()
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
    /// The blocks from which the method can return. The others lead only to a throw.
    returns: Vec<bool>,
}

/// Few blocks have more than two.
type Neighbours = Vec<SmallVec<[usize; 2]>>;

/// For each block, the loop that it lies in at one level of nesting. A loop is named by one of its blocks.
type Loops = Vec<Option<usize>>;

impl Graph {
    fn new(outline: &Outline, entered_at: &[Option<u32>]) -> Self {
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
        let ends = (0..count).filter(|&index| matches!(flow(index), Flow::Return | Flow::TailCall));
        let returns = leading_to(ends.map(|index| block_of[index]).collect(), &predecessors);
        Self { block_of, successors, predecessors, is_entry, returns }
    }

    fn loop_depths(&self) -> Vec<u8> {
        let blocks = self.successors.len();
        let mut depths = vec![0; blocks];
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
                    depths[block] = MAX_DEPTH.min(depths[block] + 1);
                    is_exit[block] = self.successors[block].iter().any(|next| is_outside(next) && self.returns[*next]);
                }
            }
            if !remaining.contains(&true) {
                break;
            }
            outer = loops;
        }
        depths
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

/// Which blocks have a path to one of `ends`.
fn leading_to(mut ends: Vec<usize>, predecessors: &Neighbours) -> Vec<bool> {
    let mut leads_there = vec![false; predecessors.len()];
    while let Some(block) = ends.pop() {
        if !std::mem::replace(&mut leads_there[block], true) {
            ends.extend(&predecessors[block]);
        }
    }
    leads_there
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
