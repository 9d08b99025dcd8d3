//! Divides IL into blocks, and finds its loops.

use super::{BlockInfo, IlBlock, Scan};
use crate::analysis::BitSet;
use crate::ir::{Index, Table, define_index};

define_index!(Offset, "IL_");

/// How the instruction before a border leaves its block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    MayContinue,
    Stops,
    Throws,
}

/// The places where blocks start.
pub struct Borders {
    starts: BitSet<Offset>,
    /// For each offset, the flags below, and above them the number of branches to it.
    marks: Vec<u32>,
    count: usize,
    /// The source and the target of each backward branch.
    backward: Vec<(u32, u32)>,
}

const AFTER_STOP: u32 = 1;
const AFTER_THROW: u32 = 2;
const ONE_BRANCH: u32 = 4;

impl Borders {
    pub fn new(il_bytes: usize) -> Self {
        Self { starts: BitSet::new(il_bytes + 1), marks: vec![0; il_bytes + 1], count: 0, backward: Vec::new() }
    }

    #[inline]
    fn mark(&mut self, offset: u32, mark: u32) {
        self.count += usize::from(self.starts.insert(Offset(offset)));
        self.marks[offset as usize] += mark;
    }

    /// Of an exception region.
    pub fn add_boundary(&mut self, offset: u32) {
        self.mark(offset, 0);
    }

    pub fn add_entry(&mut self, offset: u32) {
        self.mark(offset, ONE_BRANCH);
    }

    #[inline]
    pub fn add_branch(&mut self, source: u32, target: u32) {
        self.mark(target, ONE_BRANCH);
        if target <= source {
            self.backward.push((source, target));
        }
    }

    #[inline]
    pub fn add_end(&mut self, next: u32, end: End) {
        self.mark(next, [0, AFTER_STOP, AFTER_STOP | AFTER_THROW][end as usize]);
    }

    pub fn divide(mut self, scan: &mut Scan) {
        self.add_boundary(self.marks.len() as u32 - 1);
        let mut blocks = Table::with_capacity(self.count);
        let mut start = 0;
        let mut mark = std::mem::take(&mut self.marks[0]);
        self.starts.for_each(|Offset(end)| {
            if end != 0 {
                let predecessors = mark / ONE_BRANCH + u32::from(mark & AFTER_STOP == 0);
                mark = std::mem::replace(&mut self.marks[end as usize], blocks.len() as u32 + 1);
                blocks.push(BlockInfo { start, end, predecessors, loop_depth: 0, throws: mark & AFTER_THROW != 0 });
                start = end;
            }
        });
        scan.blocks = blocks;
        scan.numbers = self.marks;
        scan.has_loops = !self.backward.is_empty();
        if scan.has_loops {
            find_loops(scan, &self.backward);
        }
    }
}

fn find_loops(scan: &mut Scan, backward: &[(u32, u32)]) {
    // For each loop head, one past the last block that branches back to it.
    let mut loop_ends = Table::<IlBlock, usize>::filled(0, scan.blocks.len());
    for &(source, target) in backward {
        loop_ends[scan.block_at(target)] = scan.blocks.partition_point(|block| block.start <= source);
    }
    let mut ending = vec![0u32; scan.blocks.len() + 1];
    let mut depth = 0u32;
    for (head, &end) in loop_ends.entries() {
        depth -= ending[head.index()];
        if end > 0 {
            depth += 1;
            ending[end] += 1;
            scan.loops.push(head..IlBlock::new(end));
        }
        scan.blocks[head].loop_depth = depth.min(u8::MAX.into()) as u8;
    }
}
