//! The ends of blocks: branches and the moves on their edges, epilogs, and the blocks that throw.

use smallvec::SmallVec;

use super::{Emitter, Method};
use crate::backend::allocate::Move;
use crate::backend::checker::Event;
use crate::backend::code::{Ending, Label, Node, Traits};
use crate::backend::isa::Isa;
use crate::backend::registers::GcRegs;
use crate::ir::{Region, RegionKind, Table};

/// The moves of a branch that is taken less often than this go out of line.
const RARELY_TAKEN: f32 = 0.2;

/// The moves of an edge, written away from its branch.
struct Detour {
    label: Label,
    edge: usize,
    state: (GcRegs, Vec<u64>),
}

/// Code that waits for a place where nothing falls into it.
pub struct Pending {
    detours: Vec<Detour>,
    /// For each try with blocks that throw, the block that they follow.
    throws_after: Table<Region, Node>,
}

impl Pending {
    pub fn new(Method { function, code, .. }: Method) -> Self {
        let mut throws_after = Table::default();
        if function.has_handlers() && !code.throws.is_empty() {
            throws_after.resize(function.regions.len(), Node::NONE);
            let mut needs_jump = Table::<Region, bool>::filled(true, function.regions.len());
            let order: Vec<_> =
                function.order.iter().map(|&block| code.node_of[block]).filter(|&node| node != Node::NONE).collect();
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
    /// Writes a block's last instruction. `next` is the block that is written after it.
    pub(super) fn exit(&mut self, node: Node, next: Option<Node>) {
        let data = &self.method.code.nodes[node];
        let (index, first_edge) = (data.insts.end as usize - 1, data.edges.start as usize);
        let throws_follow = self.pending.throws_after.get(data.region) == Some(&node);
        let next = next.filter(|_| !throws_follow);
        self.prepare(index);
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
        let allocation = self.method.allocation;
        &allocation.moves[allocation.edge_moves[edge].range()]
    }

    /// Writes an edge's moves, and a jump unless its target is `next`.
    fn follow(&mut self, edge: usize, next: Option<Node>) {
        self.trace(|| Event::Edge(edge));
        self.moves_on(edge).iter().for_each(|step| self.transfer(step, false));
        let target = self.method.code.edges[edge].to;
        if next != Some(target) {
            T::jump(&mut self.assembler, target.label());
        }
    }

    /// The label of the target of an edge that has no moves.
    fn direct(&mut self, edge: usize) -> Label {
        self.trace(|| Event::Edge(edge));
        self.method.code.edges[edge].to.label()
    }

    fn branch(&mut self, index: usize, if_true: usize, next: Option<Node>) {
        let code = self.method.code;
        let inst = &code.insts[index];
        let (op, operands) = (&self.ops[inst.op as usize], &code.operands[inst.operands()]);
        let falls = |edge: usize| Some(code.edges[edge].to) == next;
        let is_plain = |edge: usize| self.moves_on(edge).is_empty();
        // The branch takes one edge, and the code after it the other.
        let rank = |edge: usize| (!falls(edge), is_plain(edge), code.edge_weight(edge).to_bits());
        let when = rank(if_true) >= rank(if_true + 1);
        let (taken, other) = if when { (if_true, if_true + 1) } else { (if_true + 1, if_true) };
        let state = (!is_plain(taken)).then(|| self.assembler.gc.save());
        let Some(state) = state else {
            let label = self.direct(taken);
            T::branch(&mut self.assembler, op, operands, when, label);
            return self.follow(other, next);
        };
        let rare = code.edge_weight(taken) < RARELY_TAKEN * code.edge_weight(other);
        if rare {
            let label = self.assembler.new_label();
            self.pending.detours.push(Detour { label, edge: taken, state });
            T::branch(&mut self.assembler, op, operands, when, label);
            return self.follow(other, next);
        }
        let skip = self.assembler.new_label();
        T::branch(&mut self.assembler, op, operands, !when, skip);
        self.follow(taken, None);
        self.detour(&Detour { label: skip, edge: other, state }, next);
    }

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
        detours.iter().for_each(|detour| self.detour(detour, None));
    }

    fn detour(&mut self, detour: &Detour, next: Option<Node>) {
        let offset = self.assembler.offset();
        self.assembler.bind(detour.label);
        self.assembler.gc.restore(&detour.state);
        self.assembler.gc.note_label(offset);
        self.follow(detour.edge, next);
    }

    /// Writes the detours so far. They cannot fault, so it does not matter which try they lie in.
    pub(super) fn detours(&mut self) {
        std::mem::take(&mut self.pending.detours).iter().for_each(|detour| self.detour(detour, None));
    }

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
