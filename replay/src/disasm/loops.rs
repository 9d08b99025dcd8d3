//! How deep in loops each instruction lies, from the control flow graph of the machine code.
//!
//! A backward branch alone does not make a loop, since compilers move cold blocks to the end and jump back from
//! them. A loop is an edge to a block that a depth-first search has not yet left.

use super::{Flow, Instruction};

const UNVISITED: usize = usize::MAX;

/// The loop depth of each instruction, or nothing if no branch goes backwards. `entries` are the offsets at which
/// the method and its funclets start.
pub fn depths(instructions: &[Instruction], entries: &[u32]) -> Option<Vec<u32>> {
    let goes_back = |i: &Instruction| i.flow.target().is_some_and(|target| target <= i.offset);
    if !instructions.iter().any(goes_back) {
        return None;
    }
    let graph = Graph::new(instructions, entries);
    let depths = graph.loop_depths();
    Some(graph.block_of.iter().map(|&block| depths[block]).collect())
}

struct Graph {
    /// For each instruction.
    block_of: Vec<usize>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

/// The result of a depth-first search.
struct Search {
    /// When each block was first reached.
    entered: Vec<usize>,
    /// The next `entered` number at the time each block was left.
    left: Vec<usize>,
}

impl Search {
    fn is_ancestor(&self, ancestor: usize, block: usize) -> bool {
        (self.entered[ancestor]..self.left[ancestor]).contains(&self.entered[block])
    }
}

impl Graph {
    fn new(instructions: &[Instruction], entries: &[u32]) -> Self {
        let index_at = |offset: u32| instructions.binary_search_by_key(&offset, |i| i.offset).ok();
        let mut starts = vec![false; instructions.len() + 1];
        for (index, instruction) in instructions.iter().enumerate() {
            starts[index + 1] |= instruction.flow != Flow::Next;
            if let Some(target) = instruction.flow.target().and_then(index_at) {
                starts[target] = true;
            }
        }
        let mut block_of = vec![0; instructions.len()];
        for index in 1..instructions.len() {
            block_of[index] = block_of[index - 1] + usize::from(starts[index]);
        }
        let blocks = block_of.last().map_or(0, |last| last + 1);
        let mut graph = Self { block_of, successors: vec![Vec::new(); blocks], predecessors: vec![Vec::new(); blocks] };
        for (index, instruction) in instructions.iter().enumerate() {
            if let Some(target) = instruction.flow.target().and_then(index_at) {
                graph.link(index, target);
            }
            if instruction.flow.falls_through() && index + 1 < instructions.len() && starts[index + 1] {
                graph.link(index, index + 1);
            }
        }
        graph.link_switch_cases(instructions, entries);
        graph
    }

    fn link(&mut self, from_instruction: usize, to_instruction: usize) {
        let (from, to) = (self.block_of[from_instruction], self.block_of[to_instruction]);
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    /// Jump tables have no common format, so a block that nothing leads to is taken for a case of the nearest
    /// indirect jump before it.
    fn link_switch_cases(&mut self, instructions: &[Instruction], entries: &[u32]) {
        let mut switch = None;
        for (index, instruction) in instructions.iter().enumerate() {
            if entries.binary_search(&instruction.offset).is_ok() {
                switch = None;
            }
            if let Some(switch) = switch.filter(|_| self.predecessors[self.block_of[index]].is_empty()) {
                self.link(switch, index);
            }
            if instruction.flow == Flow::Indirect {
                switch = Some(index);
            }
        }
    }

    fn search(&self) -> Search {
        let blocks = self.successors.len();
        let mut search = Search { entered: vec![UNVISITED; blocks], left: vec![0; blocks] };
        let mut clock = 0;
        let mut path = Vec::new();
        for root in 0..blocks {
            let mut next = Some(root);
            loop {
                if let Some(block) = next.filter(|&block| search.entered[block] == UNVISITED) {
                    search.entered[block] = clock;
                    clock += 1;
                    path.push((block, self.successors[block].iter()));
                }
                let Some((block, rest)) = path.last_mut() else { break };
                next = rest.next().copied();
                if next.is_none() {
                    search.left[*block] = clock;
                    path.pop();
                }
            }
        }
        search
    }

    /// A header's loop is the blocks below it in the search from which it can be reached again.
    fn loop_depths(&self) -> Vec<u32> {
        let search = self.search();
        let blocks = self.successors.len();
        let mut depths = vec![0; blocks];
        let mut last_header = vec![UNVISITED; blocks];
        let mut pending = Vec::new();
        for header in 0..blocks {
            pending.extend(&self.predecessors[header]);
            while let Some(block) = pending.pop() {
                if search.is_ancestor(header, block) && last_header[block] != header {
                    last_header[block] = header;
                    depths[block] += 1;
                    pending.extend(&self.predecessors[block]);
                }
            }
        }
        depths
    }
}
