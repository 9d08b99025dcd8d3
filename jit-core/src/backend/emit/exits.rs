//! The ends of blocks: branches and the moves on their edges, epilogs, and the blocks that throw.

use smallvec::SmallVec;

use super::tracker::Snapshot;
use super::{Emitter, Method};
use crate::backend::allocate::Move;
use crate::backend::checker::Event;
use crate::backend::code::{EdgeData, Ending, Label, Node, NodeData, Traits};
use crate::backend::isa::Isa;
use crate::ir::{Region, RegionKind, Table};

/// The moves of a branch that is taken less often than this go out of line.
const RARELY_TAKEN: f32 = 0.2;

/// The moves of an edge, written away from its branch.
struct Detour {
    label: Label,
    edge: usize,
    state: Snapshot,
}

/// Code that waits for a place where nothing falls into it.
pub struct Pending {
    detours: Vec<Detour>,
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
                    (throws_after[data.region], needs_jump[data.region]) = (node, falls);
                }
            }
            for (region, data) in function.regions.entries() {
                if !matches!(data.kind, RegionKind::Try(_)) || code.throws.iter().all(|site| site.region != region) {
                    throws_after[region] = Node::NONE;
                }
            }
        }
        Self { detours: Vec::new(), throws_after }
    }
}

impl<'a, T: Isa> Emitter<'a, T> {
    /// Writes a block's last instruction, but for the moves before it. `next` is the block that is written after it.
    #[inline(always)]
    pub(super) fn exit(&mut self, node: Node, data: &NodeData, next: Node) {
        let (index, first_edge) = (data.insts.end() as usize - 1, data.edges.start as usize);
        let throws_follow = self.pending.throws_after.get(data.region) == Some(&node);
        let next = if throws_follow { Node::NONE } else { next };
        let start = self.assembler.offset();
        self.trace(|| Event::Inst { index, start, end: start + u32::from(data.ending != Ending::Jump) });
        match data.ending {
            Ending::Unreachable => T::trap(&mut self.assembler),
            Ending::Jump => self.follow(first_edge, next),
            Ending::Branch => self.branch(index, first_edge, next),
            Ending::Switch => self.switch(index, data.edges.range()),
            Ending::Return | Ending::CatchReturn(_) | Ending::TailCall => self.leave(index, data.ending),
        }
        if throws_follow {
            self.throws(data.region);
        }
    }

    #[inline(never)]
    fn leave(&mut self, index: usize, ending: Ending) {
        let start = self.assembler.offset();
        self.assembler.gc.suspend_after(start);
        match ending {
            Ending::CatchReturn(resume) => T::funclet_epilog(&mut self.assembler, Some(resume.label())),
            _ if self.assembler.in_funclet => T::funclet_epilog(&mut self.assembler, None),
            _ => T::epilog(&mut self.assembler, ending == Ending::TailCall),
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
        self.moves_on(edge).iter().for_each(|step| self.any_transfer(step, false));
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
        let when = rank(on_true) >= rank(on_false);
        let (taken, edge) = if when { (if_true, on_true) } else { (if_true + 1, on_false) };
        let other = 2 * if_true + 1 - taken;
        if !edge.moves.is_empty() {
            return self.branch_with_moves(index, when, taken, other, next);
        }
        self.trace(|| Event::Edge(taken));
        let inst = &code.insts[index];
        T::branch(
            &mut self.assembler,
            &self.ops[inst.op as usize],
            &code.operands[inst.operands()],
            when,
            edge.to.label(),
        );
        self.follow(other, next);
    }

    #[inline(never)]
    fn branch_with_moves(&mut self, index: usize, when: bool, taken: usize, other: usize, next: Node) {
        let (code, state) = (self.method.code, self.assembler.gc.save());
        let inst = &code.insts[index];
        let (op, operands) = (&self.ops[inst.op as usize], &code.operands[inst.operands()]);
        if code.edges[taken].weight < RARELY_TAKEN * code.edges[other].weight {
            let label = self.assembler.new_label();
            self.pending.detours.push(Detour { label, edge: taken, state });
            T::branch(&mut self.assembler, op, operands, when, label);
            return self.follow(other, next);
        }
        let skip = self.assembler.new_label();
        T::branch(&mut self.assembler, op, operands, !when, skip);
        self.follow(taken, Node::NONE);
        self.detour(&Detour { label: skip, edge: other, state }, next);
    }

    #[inline(never)]
    fn switch(&mut self, index: usize, edges: std::ops::Range<usize>) {
        let code = self.method.code;
        let inst = &code.insts[index];
        let operands = &code.operands[inst.operands()];
        if inst.traits.contains(Traits::COMPOUND) && self.assembler.gc.interruptible {
            self.guard(inst, operands);
        }
        let (mut labels, mut detours) = (SmallVec::<[Label; 16]>::new(), Vec::<Detour>::new());
        let mut shared = rustc_hash::FxHashMap::<Node, usize>::default();
        for edge in edges {
            let same = |detour: &&Detour| self.moves_on(detour.edge) == self.moves_on(edge);
            let earlier = shared.get(&code.edges[edge].to).map(|&index| &detours[index]).filter(same);
            labels.push(match earlier {
                _ if self.moves_on(edge).is_empty() => self.direct(edge),
                Some(detour) => detour.label,
                None => {
                    shared.insert(code.edges[edge].to, detours.len());
                    detours.push(Detour { label: self.assembler.new_label(), edge, state: self.assembler.gc.save() });
                    detours[detours.len() - 1].label
                }
            });
        }
        T::switch(&mut self.assembler, &self.ops[inst.op as usize], operands, &labels);
        detours.iter().for_each(|detour| self.detour(detour, Node::NONE));
    }

    #[inline(never)]
    fn detour(&mut self, detour: &Detour, next: Node) {
        let offset = self.assembler.offset();
        self.assembler.bind(detour.label);
        self.assembler.gc.restore(&detour.state);
        self.assembler.gc.note_label(offset);
        self.follow(detour.edge, next);
    }

    /// Writes the detours so far. They cannot fault, so it does not matter which try they lie in.
    #[inline]
    pub(super) fn detours(&mut self) {
        std::mem::take(&mut self.pending.detours).iter().for_each(|detour| self.detour(detour, Node::NONE));
    }

    #[inline]
    pub(super) fn throws(&mut self, region: Region) {
        let code = self.method.code;
        for (index, site) in code.throws.iter().enumerate().filter(|(_, site)| site.region == region) {
            let offset = self.assembler.offset();
            self.assembler.bind(code.throw_label(index));
            self.assembler.gc.clear();
            self.assembler.gc.note_label(offset);
            T::throw(&mut self.assembler, site.entry);
            T::trap(&mut self.assembler);
        }
    }
}
