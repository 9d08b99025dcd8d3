//! Notes the IL position of the code as it is written.
//!
//! A stack trace sees a frame only at a call or at an instruction that faults, so the map for traces has an entry for each
//! of those, which also covers the code that leads up to it. A thread can stay long in a loop, so there the rest of each
//! block has an entry too. The exact map has the position of every instruction.
//!
//! To find a frame's line, the runtime looks up the byte before the frame's address. That is right for a return
//! address, but it does the same for the address of an instruction that faults. So such an instruction takes over the
//! code just before it, unless that is a call.

use std::ops::Range;

use crate::backend::output::{CodePosition, CodePositions};
use crate::ir::Position;
use crate::options::Options;

pub struct Positions {
    maps: CodePositions,
    /// Where the last entry of the map for traces ends.
    covered: u32,
    /// The code before this offset has bytes that the runtime may look up, and cannot be taken over.
    settled: u32,
}

impl Positions {
    #[inline]
    pub fn new(expected: usize, options: &Options) -> Self {
        let exact = options.rich_debug_info.then(Vec::new);
        Self { maps: CodePositions { for_traces: Vec::with_capacity(expected), exact }, covered: 0, settled: 0 }
    }

    /// Says, for the exact map, that the code from `offset` on comes from `position`.
    #[inline(always)]
    pub fn note_exactly(&mut self, offset: u32, position: Position) {
        if let Some(exact) = &mut self.maps.exact {
            append(exact, CodePosition { offset, position });
        }
    }

    /// Gives a position to the code before `end` that has none yet.
    #[inline(always)]
    pub fn cover(&mut self, end: u32, position: Position) {
        let offset = std::mem::replace(&mut self.covered, end);
        if offset != end {
            self.maps.for_traces.push(CodePosition { offset, position });
        }
    }

    /// The same for code that must keep its position: it is a prolog, or it ends in a call.
    #[inline(always)]
    pub fn settle(&mut self, end: u32, position: Position) {
        self.cover(end, position);
        self.settled = end;
    }

    /// The same for code that ends in an instruction that may fault.
    #[inline]
    pub fn note_fault(&mut self, instruction: Range<u32>, position: Position) {
        if self.covered == instruction.start {
            let taken_over = self.maps.for_traces.pop_if(|last| last.offset >= self.settled);
            self.covered = taken_over.map_or(self.settled, |last| last.offset);
        }
        self.cover(instruction.end, position);
        self.settled = instruction.start;
    }

    /// `end` is the size of the code.
    #[inline]
    pub fn finish(&mut self, end: u32) -> CodePositions {
        self.cover(end, Position::EPILOG);
        std::mem::take(&mut self.maps)
    }
}

#[cold]
fn append(map: &mut Vec<CodePosition>, entry: CodePosition) {
    map.pop_if(|last| last.offset == entry.offset);
    if map.last().is_none_or(|last| last.position != entry.position) {
        map.push(entry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_owns_the_byte_before_it_unless_a_call_does() {
        let mut positions = Positions::new(0, &Options::default());
        positions.settle(4, Position::PROLOG);
        positions.note_fault(7..10, Position(1));
        positions.note_fault(10..13, Position(2));
        positions.settle(20, Position(3));
        positions.note_fault(20..23, Position(4));
        positions.cover(30, Position(5));
        positions.note_fault(30..33, Position(6));
        let map: Vec<_> = positions.finish(33).for_traces.iter().map(|it| (it.offset, it.position.0)).collect();
        assert_eq!(map, [(0, Position::PROLOG.0), (4, 1), (7, 2), (13, 3), (20, 4), (23, 6)]);
    }
}
