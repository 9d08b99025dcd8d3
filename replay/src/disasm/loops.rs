//! How deep in loops each instruction lies, from the control flow graph of the machine code.
//!
//! A backward branch alone does not make a loop, since compilers move cold blocks to the end and jump back from
//! them. A loop is a set of blocks that can all reach each other. The loops inside it are those that remain without the
//! blocks at which it is entered, so a loop with several entries counts once and the layout of the code plays no part.

use smallvec::SmallVec;

use super::Instruction;
use super::switches::Switch;

/// The loop depth of each instruction, up to `most`, or nothing if control never goes backwards.
pub fn depths(instructions: &[Instruction], switches: &[Switch], most: u32) -> Option<Vec<u32>> {
    let goes_back = |i: &Instruction| i.flow.branch_target().is_some_and(|target| target <= i.offset);
    if switches.is_empty() && !instructions.iter().any(goes_back) {
        return None;
    }
    let graph = Graph::new(instructions, switches);
    let depths = graph.loop_depths(most);
    Some(graph.block_of.iter().map(|&block| depths[block]).collect())
}

struct Graph {
    /// For each instruction.
    block_of: Vec<usize>,
    successors: Neighbours,
    predecessors: Neighbours,
}

/// Few blocks have more.
type Neighbours = Vec<SmallVec<[usize; 2]>>;

impl Graph {
    fn new(instructions: &[Instruction], switches: &[Switch]) -> Self {
        let index_at = |offset: u32| instructions.binary_search_by_key(&offset, |i| i.offset).ok();
        let branches = instructions.iter().enumerate().filter_map(|(index, i)| Some((index, i.flow.branch_target()?)));
        let cases = switches.iter().flat_map(|switch| switch.cases.iter().map(|&case| (switch.jump, case)));
        let mut edges: Vec<_> = branches.chain(cases).filter_map(|(from, to)| Some((from, index_at(to)?))).collect();

        let mut starts = vec![false; instructions.len() + 1];
        for &(from, to) in &edges {
            (starts[from + 1], starts[to]) = (true, true);
        }
        let mut block_of = vec![0; instructions.len()];
        for index in 1..instructions.len() {
            let falls_in = instructions[index - 1].flow.falls_through();
            block_of[index] = block_of[index - 1] + usize::from(starts[index] || !falls_in);
            edges.extend((starts[index] && falls_in).then_some((index - 1, index)));
        }
        let blocks = block_of.last().map_or(0, |last| last + 1);
        let (mut successors, mut predecessors) = (vec![SmallVec::new(); blocks], vec![SmallVec::new(); blocks]);
        for (from, to) in edges {
            successors[block_of[from]].push(block_of[to]);
            predecessors[block_of[to]].push(block_of[from]);
        }
        Self { block_of, successors, predecessors }
    }

    fn loop_depths(&self, most: u32) -> Vec<u32> {
        let mut depths = vec![0; self.successors.len()];
        let mut remaining = vec![true; depths.len()];
        for _ in 0..most {
            let components = self.components(&remaining);
            for (block, component) in components.iter().enumerate() {
                let is_inside = |&predecessor: &usize| components[predecessor] == *component;
                let in_loop = component.is_some() && self.predecessors[block].iter().any(is_inside);
                depths[block] += u32::from(in_loop);
                remaining[block] = in_loop && block != 0 && self.predecessors[block].iter().all(is_inside);
            }
            if !remaining.contains(&true) {
                break;
            }
        }
        depths
    }

    /// For each `remaining` block, one block that stands for all those that it can reach and be reached from
    /// (Kosaraju's algorithm).
    fn components(&self, remaining: &[bool]) -> Vec<Option<usize>> {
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
        components
    }

    fn postorder(&self, remaining: &[bool]) -> Vec<usize> {
        let mut unvisited = remaining.to_vec();
        let (mut order, mut path) = (Vec::new(), Vec::new());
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
