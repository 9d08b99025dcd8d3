//! Pads small loops so that they span as few of the processor's fetch lines as they can.
//!
//! A block that may be a loop header is preceded by an empty fixup. If a back edge then closes a small loop, that fixup
//! counts at its largest during branch relaxation, and is afterwards cut to what the loop needs.

use jit_ee::AllocFlags;

use super::Emitter;
use super::assembler::{Assembler, UNBOUND};
use super::relax::Binding;
use crate::backend::code::{Node, NodeData};
use crate::backend::isa::Isa;

const LINE_BYTES: u32 = 32;
const LARGEST_LOOP: u32 = 2 * LINE_BYTES;
/// The least weight of a loop header, and of its back edge, that is worth aligning.
pub const LEAST_WEIGHT: f32 = 4.0;

pub struct SmallLoop {
    /// The index of the padding fixup before it.
    padding: usize,
    end: Binding,
}

/// What a loop of this size needs before it, if it would otherwise start there.
fn padding(start: u32, size: u32) -> u32 {
    let is_worth_it = size <= LARGEST_LOOP && start % LINE_BYTES + size > size.next_multiple_of(LINE_BYTES);
    if is_worth_it { LINE_BYTES - start % LINE_BYTES } else { 0 }
}

impl<T: Isa> Emitter<'_, T> {
    /// Leaves room for padding if the block may be a loop header. The block has at least [`LEAST_WEIGHT`], makes no
    /// call, and its label is not bound yet.
    #[inline(never)]
    pub(super) fn open_loop(&mut self, node: Node, data: &NodeData, kind: u32) {
        let is_ahead = |from: Node| self.assembler.labels[from.label()].offset == UNBOUND;
        if self.method.code.edges_into(data).any(|edge| edge.weight >= LEAST_WEIGHT && is_ahead(edge.from)) {
            self.assembler.fixup(kind, node.label(), 0);
        }
    }

    /// Notes a small loop if the block just written ends one. Only an innermost loop with no call counts.
    #[inline(never)]
    pub(super) fn close_loop(&mut self, data: &NodeData, kind: u32) {
        let assembler = &mut self.assembler;
        let end = Binding { offset: assembler.offset(), fixups_before: assembler.fixups.len() as u32 };
        for edge in self.method.code.edges[data.edges.range()].iter().filter(|edge| edge.weight >= LEAST_WEIGHT) {
            let head = assembler.labels[edge.to.label()];
            let padding = (head.fixups_before as usize).wrapping_sub(1);
            if assembler
                .fixups
                .get(padding)
                .is_some_and(|before| before.kind == kind && before.label == edge.to.label())
                && head.offset >= self.first_in_small_loop
                && end.offset - head.offset <= LARGEST_LOOP
            {
                assembler.loops.push(SmallLoop { padding, end });
                assembler.alignment |= AllocFlags::CODE_ALIGN_32;
                self.first_in_small_loop = end.offset;
            }
        }
    }
}

impl Assembler<'_> {
    pub(super) fn pad_loops_fully(&mut self) {
        self.loops.iter().for_each(|small| self.fixups[small.padding].size = (LINE_BYTES - 1) as u8);
    }

    /// Cuts each padding to what its loop needs, which makes no jump longer. `shifts` is the growth before each fixup,
    /// with full padding.
    pub(super) fn trim_padding(&mut self, shifts: &[u32]) {
        let mut trimmed = 0;
        for &SmallLoop { padding: index, end } in &self.loops {
            let fixup = &mut self.fixups[index];
            let size = end.offset + shifts[end.fixups_before as usize] - (fixup.at + shifts[index + 1]);
            let needed = padding(fixup.at + shifts[index] - trimmed, size) as u8;
            trimmed += u32::from(std::mem::replace(&mut fixup.size, needed) - needed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_padded_only_if_that_saves_it_a_line() {
        let cases = [(0, 32), (10, 22), (10, 23), (95, 2), (20, 44), (20, 45), (1, 64), (20, 80)];
        assert_eq!(cases.map(|(start, size)| padding(start, size)), [0, 0, 22, 1, 0, 12, 31, 0]);
    }
}
