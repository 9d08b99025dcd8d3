//! How often each block and edge of a method ran, from the counters of some of the edges.

use std::ops::Range;

use super::graph::{IlGraph, Role};
use super::section::Section;
use crate::import::scan::{IlBlock, Scan};
use crate::ir::Table;

/// What never ran counts as having run this often, since it still may.
const UNSEEN: f32 = 0.01;
/// A loop that has gone round this often has shown which of its blocks are rare.
const TELLING_ROUNDS: u64 = 30;

pub struct Counts {
    graph: IlGraph,
    edges: Vec<u64>,
    blocks: Table<IlBlock, u64>,
    calls: f32,
    /// If no call was seen to return, as when each was replaced on the stack, the loops that were seen to run.
    /// That other code did not run then says nothing about it.
    seen_only: Option<Vec<Range<IlBlock>>>,
}

impl Counts {
    /// `None` if nothing ran, or if the counters are not those of this graph.
    pub fn solve(graph: IlGraph, scan: &Scan, section: &Section) -> Option<Self> {
        let mut edges = vec![0u64; graph.edges.len()];
        let mut entering = Table::<IlBlock, u64>::filled(0, scan.blocks.len());
        let mut blocks = entering.clone();
        let mut calls = 0u64;
        let block_at = |offset: i32| {
            let found = scan.blocks.binary_search_by_key(&offset, |block| block.start as i32);
            found.ok().map(|index| IlBlock(index as u32))
        };
        for (source, target, count) in section.edge_counts().filter(|&(_, _, count)| count > 0) {
            let from = block_at(source)?;
            // RyuJIT puts blocks of its own in front of some tries, so an only edge is known by its source.
            let index = match graph.edges_of(from) {
                only if only.len() == 1 => only.start,
                _ => graph.edge(from, block_at(target)?)?,
            };
            let edge = graph.edges[index];
            (edge.role == Role::Counted).then_some(())?;
            edges[index] = count;
            entering[edge.to] += count;
            blocks[from] += count;
            calls += if edge.is_closing && edge.to == IlBlock(0) { count } else { 0 };
        }
        // The counters are read while they run, so the flow need not add up exactly.
        for &index in graph.tree.iter().rev() {
            let edge = graph.edges[index as usize];
            edges[index as usize] = blocks[edge.to].saturating_sub(entering[edge.to]);
            blocks[edge.from] += edges[index as usize];
        }
        let seen = scan.loops.iter().filter(|span| blocks[span.start] >= TELLING_ROUNDS);
        let seen_only = (calls == 0).then(|| seen.cloned().collect());
        let calls = calls.max(1) as f32;
        blocks.iter().any(|&count| count > 0).then_some(Self { graph, edges, blocks, calls, seen_only })
    }

    /// Runs per call of the method, if that is known. It is never zero.
    #[inline]
    pub fn weight(&self, block: IlBlock) -> Option<f32> {
        let count = self.blocks[block];
        let was_seen = |loops: &Vec<Range<_>>| count > 0 || loops.iter().any(|span| span.contains(&block));
        self.seen_only.as_ref().is_none_or(was_seen).then(|| (count as f32 + UNSEEN) / (self.calls + UNSEEN))
    }

    /// The likelihood of each way out of a block, unless that never ran. Ways to one target share its count.
    pub fn likelihoods(&self, from: IlBlock, targets: &[IlBlock]) -> Option<Vec<f32>> {
        let total = Some(self.blocks[from]).filter(|&total| total > 0)? as f32 + UNSEEN * targets.len() as f32;
        let own = self.graph.edges_of(from);
        let mut ways: Vec<_> = own.map(|edge| (self.graph.edges[edge].to, self.edges[edge], 0u32)).collect();
        ways.sort_unstable_by_key(|way| way.0);
        let find = |ways: &[(IlBlock, u64, u32)], target: &IlBlock| ways.binary_search_by_key(target, |way| way.0).ok();
        for target in targets {
            let way = find(&ways, target)?;
            ways[way].2 += 1;
        }
        let likelihood = |way: usize| (ways[way].1 as f32 / ways[way].2 as f32 + UNSEEN) / total;
        targets.iter().map(|target| find(&ways, target).map(likelihood)).collect()
    }
}

#[cfg(test)]
mod tests {
    use jit_ee::{PgoKind, PgoSchema};

    use super::*;
    use crate::import::profile::section::Key;

    // 0: br.s 7;  2: ldarg.0; brfalse.s 7;  5: nop; nop;  7: ldarg.0; brtrue.s 2;  10: ret
    const LOOP: [u8; 11] = [0x2B, 5, 0x02, 0x2C, 2, 0x00, 0x00, 0x02, 0x2D, 0xF8, 0x2A];

    fn solve(counters: &[(i32, i32, u32)]) -> Option<Counts> {
        let scan = Scan::new(&LOOP, 1, 0, &[], &[]).unwrap();
        let entry = |(offset, &(il_offset, other, _)): (u64, &(i32, i32, u32))| PgoSchema {
            offset: 4 * offset,
            kind: PgoKind::EDGE_COUNT32,
            il_offset,
            count: 1,
            other,
        };
        let schema: Vec<_> = (0..).zip(counters).map(entry).collect();
        let data: Vec<_> = counters.iter().flat_map(|counter| counter.2.to_le_bytes()).collect();
        let section = Section { schema: &schema, data: &data, key: Key::OWN };
        Counts::solve(IlGraph::new(&LOOP, &scan, &[]).unwrap(), &scan, &section)
    }

    #[test]
    fn three_counters_give_every_block_of_a_loop() {
        let counts = solve(&[(2, 7, 900), (5, 7, 100), (10, 0, 10)]).unwrap();
        assert_eq!(*counts.blocks, [10, 1000, 100, 1010, 10]);
        let likelihoods = counts.likelihoods(IlBlock(1), &[IlBlock(3), IlBlock(2)]).unwrap();
        assert!((likelihoods[0] - 0.9).abs() < 1e-3 && (likelihoods[1] - 0.1).abs() < 1e-3);
    }

    #[test]
    fn counters_of_another_graph_or_of_no_run_are_no_profile() {
        assert!(solve(&[(7, 2, 5)]).is_none());
        assert!(solve(&[(3, 7, 5)]).is_none());
        assert!(solve(&[(2, 7, 0), (10, 0, 0)]).is_none());
    }
}
