//! Exact liveness, in time proportional to its size.
//!
//! One backward walk finds each value's last use in each block. Then, from every block that uses a value it does not
//! define, the paths back to the definition are followed; a last use on such a path turns out not to be one.

use super::Allocation;
use crate::backend::code::{Code, Demands, Node, Span, VReg};
use crate::backend::registers::Clobbers;
use crate::ir::{Index, Table};

const NONE: u32 = u32::MAX;

/// A value's life within one block.
#[derive(Clone, Copy)]
struct Segment {
    node: Node,
    /// The position just after the last at which it is live.
    until: u32,
    /// The operand that is marked as the last, if any.
    last_operand: u32,
    /// The calls in the block that come after `until`.
    calls_after: u32,
    /// The value's next segment in [`Liveness::entered`].
    next: u32,
}

pub struct Liveness {
    /// The segment in the block being walked, and in the end that of the defining block.
    own: Table<VReg, Segment>,
    /// The segments that start at the top of a block.
    entered: Vec<(VReg, Segment)>,
}

#[derive(Clone, Copy)]
struct NodeMarks {
    calls: u32,
    /// The value most recently found to be live on entry, with its segment, and on exit.
    live_in: VReg,
    segment: u32,
    live_out: VReg,
}

impl Liveness {
    /// The ranges of positions in which a value that starts at `start` is live, in no order.
    pub fn ranges<'a>(&'a self, code: &'a Code, vreg: VReg, start: u32) -> impl Iterator<Item = (u32, u32)> + 'a {
        let follow = |segment: &Segment| self.entered.get(segment.next as usize).map(|(_, next)| next);
        let entered = std::iter::successors(follow(&self.own[vreg]), move |segment| follow(segment));
        let entered = entered.map(|segment| (2 * code.nodes[segment.node].insts.start, segment.until));
        entered.chain([(start, self.own[vreg].until)])
    }

    /// Starts a value's segment in this block unless it has one, and returns whether it did.
    #[inline]
    fn open(&mut self, vreg: VReg, node: Node, until: u32, last_operand: u32, calls_after: u32) -> bool {
        let own = &mut self.own[vreg];
        let first = own.node != node;
        if first {
            *own = Segment { node, until, last_operand, calls_after, next: own.next };
        }
        first
    }
}

pub fn analyse(code: &mut Code, allocation: &mut Allocation) -> Liveness {
    let unseen = Segment { node: Node::NONE, until: 0, last_operand: NONE, calls_after: 0, next: NONE };
    let mut walk = Walk {
        liveness: Liveness { own: Table::filled(unseen, code.vregs.len()), entered: Vec::new() },
        marks: Table::filled(
            NodeMarks { calls: 0, live_in: VReg::NONE, segment: NONE, live_out: VReg::NONE },
            code.nodes.len(),
        ),
        opened: Vec::with_capacity(64),
        globals: Vec::new(),
        code,
        allocation,
    };
    for node in walk.code.nodes.keys().rev() {
        walk.walk_block(node);
    }
    let mut stack = Vec::new();
    for vreg in std::mem::take(&mut walk.globals) {
        walk.follow_paths(vreg, &mut stack);
    }
    walk.list_live_ins();
    walk.liveness
}

struct Walk<'a> {
    code: &'a mut Code,
    allocation: &'a mut Allocation,
    liveness: Liveness,
    marks: Table<Node, NodeMarks>,
    /// The values used in the current block.
    opened: Vec<VReg>,
    /// The values used outside their defining block.
    globals: Vec<VReg>,
}

impl Walk<'_> {
    fn walk_block(&mut self, node: Node) {
        let data = self.code.nodes[node];
        let (weight, top, mut calls) = (data.weight, 2 * data.insts.start, 0);
        for edge in data.edges.range() {
            for index in self.code.edges[edge].args.range() {
                let arg = self.code.lists[index];
                self.allocation.variables[arg].use_weight += weight;
                if self.liveness.open(arg, node, 2 * data.insts.end, NONE, 0) {
                    self.opened.push(arg);
                }
            }
        }
        for index in data.insts.range().rev() {
            let (inst, position) = (self.code.insts[index], 2 * index as u32);
            for at in inst.def_operands() {
                let operand = &mut self.code.operands[at];
                if self.liveness.open(operand.vreg, node, position + 2, at as u32, calls) {
                    operand.demands |= Demands::LAST;
                }
                let vreg = operand.vreg;
                self.define(vreg, position + 1, calls, weight).definition_weight = weight;
            }
            calls += u32::from(matches!(inst.clobbers, Clobbers::Call | Clobbers::Barrier));
            for at in inst.use_operands() {
                let operand = &mut self.code.operands[at];
                let variable = &mut self.allocation.variables[operand.vreg];
                variable.use_weight += weight;
                if operand.has(Demands::FIXED) {
                    variable.hint = operand.reg;
                }
                if self.liveness.open(operand.vreg, node, position + 1, at as u32, calls) {
                    operand.demands |= Demands::LAST;
                    self.opened.push(operand.vreg);
                    if operand.has(Demands::TIED) {
                        let (vreg, result) = (operand.vreg, self.code.operands[inst.def_operands().start].vreg);
                        self.allocation.variables[vreg].heir = self.allocation.variables[result].heir;
                    }
                }
            }
        }
        for index in data.params.range() {
            let param = self.code.lists[index];
            self.liveness.open(param, node, top + 1, NONE, calls);
            self.define(param, top, calls, weight);
        }
        self.marks[node].calls = calls;
        self.close_block(calls, weight);
    }

    #[inline]
    fn define(&mut self, vreg: VReg, position: u32, calls: u32, weight: f32) -> &mut super::Variable {
        let (own, variable) = (&self.liveness.own[vreg], &mut self.allocation.variables[vreg]);
        variable.crossing += (calls - own.calls_after) as f32 * weight;
        (variable.start, variable.end) = (position, own.until - 1);
        variable
    }

    /// Keeps the segments of the values that the block uses and does not define.
    fn close_block(&mut self, calls: u32, weight: f32) {
        for vreg in self.opened.drain(..) {
            let variable = &mut self.allocation.variables[vreg];
            if variable.constant || variable.end != 0 {
                continue;
            }
            let own = &mut self.liveness.own[vreg];
            if own.next == NONE {
                self.globals.push(vreg);
            }
            variable.crossing += (calls - own.calls_after) as f32 * weight;
            self.liveness.entered.push((vreg, *own));
            own.next = self.liveness.entered.len() as u32 - 1;
        }
    }

    fn follow_paths(&mut self, vreg: VReg, stack: &mut Vec<Node>) {
        let Self { code, allocation, liveness: Liveness { own, entered }, marks, .. } = self;
        let (variable, own) = (&mut allocation.variables[vreg], &mut own[vreg]);
        assert!(variable.end != 0, "{vreg:?} is used and never defined");
        let mut next = own.next;
        while let Some((_, segment)) = entered.get(next as usize) {
            (marks[segment.node].live_in, marks[segment.node].segment) = (vreg, next);
            variable.end = variable.end.max(segment.until - 1);
            stack.push(segment.node);
            next = segment.next;
        }
        while let Some(node) = stack.pop() {
            for index in code.nodes[node].incoming.range() {
                let from = code.edges[code.incoming[index] as usize].from;
                let (mark, data) = (&mut marks[from], &code.nodes[from]);
                if std::mem::replace(&mut mark.live_out, vreg) == vreg {
                    continue;
                }
                let until = 2 * data.insts.end;
                variable.end = variable.end.max(until - 1);
                let segment = if from == own.node {
                    &mut *own
                } else if mark.live_in == vreg {
                    &mut entered[mark.segment as usize].1
                } else {
                    mark.live_in = vreg;
                    variable.crossing += mark.calls as f32 * data.weight;
                    entered.push((
                        vreg,
                        Segment { node: from, until, last_operand: NONE, calls_after: 0, next: own.next },
                    ));
                    own.next = entered.len() as u32 - 1;
                    stack.push(from);
                    continue;
                };
                variable.crossing += segment.calls_after as f32 * data.weight;
                segment.until = until;
                if let Some(operand) = code.operands.get_mut(segment.last_operand as usize) {
                    operand.demands -= Demands::LAST;
                }
            }
        }
    }

    fn list_live_ins(&mut self) {
        let Allocation { live_in, live, .. } = &mut *self.allocation;
        *live_in = Table::filled(Span::default(), self.code.nodes.len());
        for (_, segment) in &self.liveness.entered {
            live_in[segment.node].end += 1;
        }
        live.reserve(self.liveness.entered.len() + self.code.lists.len());
        for (index, span) in live_in.iter_mut().enumerate() {
            let (start, entering) = (live.len(), span.end as usize);
            live.extend_from_slice(self.code.list(self.code.nodes[Node::new(index)].params));
            *span = Span::new(start, live.len());
            live.resize(live.len() + entering, VReg::NONE);
        }
        for &(vreg, segment) in &self.liveness.entered {
            let span = &mut live_in[segment.node];
            live[span.end as usize] = vreg;
            span.end += 1;
        }
    }
}
