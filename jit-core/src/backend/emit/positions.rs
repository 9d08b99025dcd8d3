//! Notes the IL position of the code as it is written.
//!
//! To find a frame's line, the runtime looks up the byte before the frame's address. That is right for a return
//! address, but it does the same for the address of an instruction that faults. So in the map for stack traces, such an
//! instruction also takes over the code just before it, unless that is a call. The exact map is left as it is.

use crate::backend::output::{CodePosition, CodePositions};
use crate::ir::Position;
use crate::options::Options;

pub struct Positions {
    /// Neither map has the current entry yet.
    maps: CodePositions,
    /// The position of the code that is being written, and where that code started.
    current: CodePosition,
    /// Where the current entry starts in the map for stack traces.
    current_for_traces: u32,
    /// The code before this offset has bytes that the runtime may look up, and cannot be taken over.
    settled: u32,
}

impl Positions {
    #[inline]
    pub fn new(expected: usize, options: &Options) -> Self {
        Self {
            maps: CodePositions {
                for_traces: Vec::with_capacity(expected),
                exact: options.rich_debug_info.then(Vec::new),
            },
            current: CodePosition { offset: 0, position: Position::PROLOG },
            current_for_traces: 0,
            settled: 0,
        }
    }

    /// Says that the code from `offset` on comes from `position`.
    #[inline(always)]
    pub fn note(&mut self, offset: u32, position: Position) {
        if position != self.current.position {
            self.close(offset);
            self.current = CodePosition { offset, position };
            self.current_for_traces = offset;
        }
    }

    #[inline(always)]
    fn close(&mut self, end: u32) {
        if end != self.current_for_traces {
            self.maps.for_traces.push(CodePosition { offset: self.current_for_traces, ..self.current });
            if let Some(exact) = &mut self.maps.exact {
                exact.extend((end != self.current.offset).then_some(self.current));
            }
        }
    }

    /// Says that the instruction at `offset`, which has the current position, may fault.
    #[inline]
    pub fn note_fault(&mut self, offset: u32) {
        if self.current_for_traces == offset
            && let Some(previous) = self.maps.for_traces.last()
        {
            if previous.offset >= self.settled {
                self.current_for_traces = previous.offset;
                self.maps.for_traces.pop();
            } else {
                self.current_for_traces = self.settled;
            }
        }
        self.settled = offset;
    }

    /// Says that the code up to `end` must keep its position: it is a prolog, or it ends in a call.
    #[inline]
    pub fn settle(&mut self, end: u32) {
        self.settled = end;
    }

    /// `end` is the size of the code.
    #[inline]
    pub fn finish(&mut self, end: u32) -> CodePositions {
        self.close(end);
        std::mem::take(&mut self.maps)
    }
}
