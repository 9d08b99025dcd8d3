//! The ends of blocks: branches and the moves on their edges, epilogs, and the blocks that throw.

use smallvec::SmallVec;

use super::tracker::Snapshot;
use super::{Emitter, Method};
use crate::backend::allocate::Move;
use crate::backend::checker::Event;
use crate::backend::code::{EdgeData, Label, Node, NodeData, Terminator, Traits};
use crate::backend::isa::{CpuFlags, Isa, Sense};
use crate::ir::{Position, Region, RegionKind, Table};

/// The moves of a branch that is taken less often than this go out of line.
const RARELY_TAKEN: f32 = 0.2;

/// A split critical edge: its moves, written away from its branch.
struct EdgeStub {
    label: Label,
    edge: usize,
    state: Snapshot,
}

/// Out-of-line code, which is written once a place comes that nothing falls into.
pub struct Pending {
    edge_stubs: Vec<EdgeStub>,
    /// For each try with blocks that throw, the block that they follow.
    throws_after: Table<Region, Node>,
}

impl Pending {
    #[inline]
    pub fn new(method @ Method { function, code, .. }: Method) -> Self {
        let mut throws_after = Table::default();
        if function.has_handlers() && !code.throws.is_empty() {
            throws_after.resize(function.regions.len(), Node::NONE);
            let mut needs_jump = Table::<Region, bool>::filled(true, function.regions.len());
            let order: Vec<_> = method.layout().collect();
            for (position, &node) in order.iter().enumerate() {
                let data = &code.nodes[node];
                let falls = code.edges[data.edges.range()].iter().any(|edge| order.get(position + 1) == Some(&edge.to));
                if !falls || needs_jump[data.region] {
                    throws_after[data.region] = node;
                    needs_jump[data.region] = falls;
                }
            }
            for (region, data) in function.regions.entries() {
                if !matches!(data.kind, RegionKind::Try(_)) || code.throws.iter().all(|site| site.region != region) {
                    throws_after[region] = Node::NONE;
                }
            }
        }
        Self { edge_stubs: Vec::new(), throws_after }
    }
}

impl<'a, T: Isa> Emitter<'a, T> {
    /// Writes a block's last instruction, but for the moves before it. `next` is the block that is written after it.
    #[inline(always)]
    pub(super) fn exit(&mut self, node: Node, data: &NodeData, next: Node) {
        let index = data.insts.end() as usize - 1;
        let first_edge = data.edges.start as usize;
        let throws_follow = self.pending.throws_after.get(data.region) == Some(&node);
        let next = if throws_follow { Node::NONE } else { next };
        let start = self.assembler.offset();
        self.trace(|| Event::Inst { index, start, end: start + u32::from(data.terminator != Terminator::Jump) });
        match data.terminator {
            Terminator::Unreachable => T::trap(&mut self.assembler),
            Terminator::Jump => self.follow(first_edge, next),
            Terminator::Branch => self.branch(index, first_edge, next),
            Terminator::Switch => self.switch(index, data.edges.range()),
            Terminator::Return | Terminator::CatchReturn(_) | Terminator::TailCall => {
                self.leave(index, data.terminator)
            }
        }
        if throws_follow {
            self.throws(data.region);
        }
    }

    #[inline(never)]
    fn leave(&mut self, index: usize, terminator: Terminator) {
        let start = self.assembler.offset();
        self.assembler.gc.suspend_after(start);
        match terminator {
            Terminator::CatchReturn(resume) => T::funclet_epilog(&mut self.assembler, Some(resume.label())),
            _ if self.assembler.in_funclet => T::funclet_epilog(&mut self.assembler, None),
            _ => T::epilog(&mut self.assembler, terminator),
        }
        let inst = &self.method.code.insts[index];
        if let Some(op) = self.ops.get(inst.op as usize) {
            T::encode(&mut self.assembler, op, &self.method.code.operands[inst.operands()]);
        }
    }

    fn moves_on(&self, edge: usize) -> &'a [Move] {
        &self.method.allocation.moves[self.method.code.edges[edge].moves.range()]
    }

    /// Writes an edge's moves, and a jump unless its target is `next`.
    #[inline(always)]
    fn follow(&mut self, edge: usize, next: Node) {
        self.trace(|| Event::Edge(edge));
        let EdgeData { to, moves, .. } = self.method.code.edges[edge];
        if !moves.is_empty() {
            self.edge_moves(edge);
        }
        if to != next {
            T::jump(&mut self.assembler, to.label());
        }
    }

    #[inline(never)]
    fn edge_moves(&mut self, edge: usize) {
        self.moves_on(edge).iter().for_each(|step| self.any_transfer(step, CpuFlags::Dead));
    }

    /// The label of the target of an edge that has no moves.
    fn direct(&mut self, edge: usize) -> Label {
        self.trace(|| Event::Edge(edge));
        self.method.code.edges[edge].to.label()
    }

    #[inline(always)]
    fn branch(&mut self, index: usize, if_true: usize, next: Node) {
        let code = self.method.code;
        let [on_true, on_false] = code.edges[if_true..].first_chunk().expect("a branch has two edges");
        // The branch takes one edge, and the code after it the other.
        let rank = |edge: &EdgeData| (edge.to != next, edge.moves.is_empty(), edge.weight.to_bits());
        let (sense, taken, edge) = if rank(on_true) >= rank(on_false) {
            (Sense::IfTrue, if_true, on_true)
        } else {
            (Sense::IfFalse, if_true + 1, on_false)
        };
        let other = 2 * if_true + 1 - taken;
        if !edge.moves.is_empty() {
            return self.branch_with_moves(index, sense, taken, other, next);
        }
        self.trace(|| Event::Edge(taken));
        let inst = &code.insts[index];
        T::branch(
            &mut self.assembler,
            &self.ops[inst.op as usize],
            &code.operands[inst.operands()],
            sense,
            edge.to.label(),
        );
        self.follow(other, next);
    }

    #[inline(never)]
    fn branch_with_moves(&mut self, index: usize, sense: Sense, taken: usize, other: usize, next: Node) {
        let code = self.method.code;
        let state = self.assembler.gc.save();
        let inst = &code.insts[index];
        let op = &self.ops[inst.op as usize];
        let operands = &code.operands[inst.operands()];
        if code.edges[taken].weight < RARELY_TAKEN * code.edges[other].weight {
            let label = self.assembler.new_label();
            self.pending.edge_stubs.push(EdgeStub { label, edge: taken, state });
            T::branch(&mut self.assembler, op, operands, sense, label);
            return self.follow(other, next);
        }
        let skip = self.assembler.new_label();
        T::branch(&mut self.assembler, op, operands, sense.opposite(), skip);
        self.follow(taken, Node::NONE);
        self.edge_stub(&EdgeStub { label: skip, edge: other, state }, next);
    }

    #[inline(never)]
    fn switch(&mut self, index: usize, edges: std::ops::Range<usize>) {
        let code = self.method.code;
        let inst = &code.insts[index];
        let operands = &code.operands[inst.operands()];
        if inst.traits.contains(Traits::COMPOUND) && self.assembler.gc.interruptible {
            self.guard(inst, operands);
        }
        let mut labels = SmallVec::<[Label; 16]>::new();
        let mut edge_stubs = Vec::<EdgeStub>::new();
        let mut shared = rustc_hash::FxHashMap::<Node, usize>::default();
        for edge in edges {
            let same = |edge_stub: &&EdgeStub| self.moves_on(edge_stub.edge) == self.moves_on(edge);
            let earlier = shared.get(&code.edges[edge].to).map(|&index| &edge_stubs[index]).filter(same);
            labels.push(match earlier {
                _ if self.moves_on(edge).is_empty() => self.direct(edge),
                Some(edge_stub) => edge_stub.label,
                None => {
                    shared.insert(code.edges[edge].to, edge_stubs.len());
                    edge_stubs.push(EdgeStub {
                        label: self.assembler.new_label(),
                        edge,
                        state: self.assembler.gc.save(),
                    });
                    edge_stubs[edge_stubs.len() - 1].label
                }
            });
        }
        T::switch(&mut self.assembler, &self.ops[inst.op as usize], operands, &labels);
        edge_stubs.iter().for_each(|edge_stub| self.edge_stub(edge_stub, Node::NONE));
    }

    #[inline(never)]
    fn edge_stub(&mut self, edge_stub: &EdgeStub, next: Node) {
        let offset = self.assembler.offset();
        self.assembler.bind(edge_stub.label);
        self.assembler.gc.restore(&edge_stub.state);
        self.assembler.gc.note_label(offset);
        self.follow(edge_stub.edge, next);
    }

    /// Writes the pending edge stubs. They cannot fault, so it does not matter which try they lie in.
    #[inline]
    pub(super) fn edge_stubs(&mut self) {
        for edge_stub in std::mem::take(&mut self.pending.edge_stubs) {
            self.positions.note_exactly(self.assembler.offset(), Position::UNKNOWN);
            self.edge_stub(&edge_stub, Node::NONE);
        }
    }

    #[inline]
    pub(super) fn throws(&mut self, region: Region) {
        let code = self.method.code;
        for (index, site) in code.throws.iter().enumerate().filter(|(_, site)| site.region == region) {
            let offset = self.assembler.offset();
            self.positions.note_exactly(offset, site.source);
            self.assembler.bind(code.throw_label(index));
            self.assembler.gc.clear();
            self.assembler.gc.note_label(offset);
            T::throw(&mut self.assembler, site.entry);
            self.positions.settle(self.assembler.offset(), site.source);
            T::trap(&mut self.assembler);
        }
    }
}
