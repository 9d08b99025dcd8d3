//! Exact liveness, in time proportional to its size.
//!
//! One backward walk finds each value's last use in each block. Then, from every block that uses a value it does not
//! define, the paths back to the definition are followed; a last use on such a path turns out not to be one.

use super::{Allocation, Variable};
use crate::backend::code::{Code, Demands, MachineInst, Node, Operand, Span, VReg};
use crate::backend::registers::{Clobbers, Reg};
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
}

pub fn analyse(code: &mut Code, allocation: &mut Allocation) -> Liveness {
    let unseen = Segment { node: Node::NONE, until: 0, last_operand: NONE, calls_after: 0, next: NONE };
    let mut walk = Walk {
        liveness: Liveness {
            own: Table::filled(unseen, code.vregs.len()),
            entered: Vec::with_capacity(4 * (code.nodes.len() - 1)),
        },
        marks: Table::filled(
            NodeMarks { calls: 0, live_in: VReg::NONE, segment: NONE, live_out: VReg::NONE },
            code.nodes.len(),
        ),
        opened: Vec::with_capacity(code.vregs.len()),
        globals: Vec::with_capacity(code.nodes.len() - 1),
        code,
        allocation,
    };
    for node in walk.code.nodes.keys().rev() {
        walk.walk_block(node);
    }
    let mut stack = Vec::with_capacity(walk.globals.len());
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

/// The backward walk over one block.
struct BlockWalk<'a> {
    node: Node,
    weight: f32,
    /// Those passed so far.
    calls: u32,
    /// How many of the opened values have not met their definition.
    undefined: usize,
    own: &'a mut [Segment],
    variables: &'a mut [Variable],
    opened: &'a mut Vec<VReg>,
}

impl BlockWalk<'_> {
    #[inline(always)]
    fn instruction(&mut self, inst: &MachineInst, position: u32, operands: &mut [Operand]) {
        let (uses, results) = operands.split_at_mut(inst.uses.into());
        for (at, result) in (inst.first + u32::from(inst.uses)..).zip(results.iter_mut()) {
            if self.define(result.vreg, position + 1, at) {
                result.demands |= Demands::LAST;
            }
            self.variables[result.vreg.index()].definition_weight = self.weight;
        }
        self.calls += u32::from(matches!(inst.clobbers, Clobbers::Call | Clobbers::Barrier));
        for (at, operand) in (inst.first..).zip(uses) {
            if self.read(operand.vreg, position + 1, at, operand.reg) {
                operand.demands |= Demands::LAST;
                if operand.has(Demands::TIED) {
                    self.variables[operand.vreg.index()].heir = self.variables[results[0].vreg.index()].heir;
                }
            }
        }
    }

    /// Returns whether it is the last use in the block.
    #[inline(always)]
    fn read(&mut self, vreg: VReg, until: u32, last_operand: u32, fixed: Reg) -> bool {
        let (variable, own) = (&mut self.variables[vreg.index()], &mut self.own[vreg.index()]);
        variable.use_weight += self.weight;
        if fixed.is_some() {
            variable.hint = fixed;
        }
        let is_last = own.node != self.node;
        if is_last {
            *own = Segment { node: self.node, until, last_operand, calls_after: self.calls, next: own.next };
            if !variable.constant {
                self.opened.push(vreg);
                self.undefined += 1;
            }
        }
        is_last
    }

    /// Returns whether the block has no use for the value.
    #[inline(always)]
    fn define(&mut self, vreg: VReg, position: u32, last_operand: u32) -> bool {
        let (variable, own) = (&mut self.variables[vreg.index()], &mut self.own[vreg.index()]);
        let is_unused = own.node != self.node;
        if is_unused {
            *own =
                Segment { node: self.node, until: position + 1, last_operand, calls_after: self.calls, next: own.next };
        } else {
            self.undefined -= 1;
            if self.calls != own.calls_after {
                variable.crossing += (self.calls - own.calls_after) as f32 * self.weight;
            }
        }
        (variable.start, variable.end) = (position, own.until - 1);
        is_unused
    }
}

impl Walk<'_> {
    fn walk_block(&mut self, node: Node) {
        let Code { nodes, edges, lists, insts, operands, .. } = &mut *self.code;
        let data = &nodes[node];
        let mut block = BlockWalk {
            node,
            weight: data.weight,
            calls: 0,
            undefined: 0,
            own: &mut self.liveness.own,
            variables: &mut self.allocation.variables,
            opened: &mut self.opened,
        };
        for edge in &edges[data.edges.range()] {
            lists[edge.args.range()].iter().for_each(|&arg| _ = block.read(arg, 2 * data.insts.end, NONE, Reg::NONE));
        }
        for (index, inst) in data.insts.range().zip(&insts[data.insts.range()]).rev() {
            block.instruction(inst, 2 * index as u32, &mut operands[inst.operands()]);
        }
        let top = 2 * data.insts.start;
        lists[data.params.range()].iter().for_each(|&param| _ = block.define(param, top, NONE));
        let BlockWalk { calls, weight, undefined, .. } = block;
        self.marks[node].calls = calls;
        if undefined > 0 {
            self.close_block(calls, weight);
        }
        self.opened.clear();
    }

    /// Keeps the segments of the values that the block uses and does not define.
    fn close_block(&mut self, calls: u32, weight: f32) {
        for &vreg in &self.opened {
            let variable = &mut self.allocation.variables[vreg];
            if variable.end != 0 {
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
        if self.liveness.entered.is_empty() && self.code.lists.is_empty() {
            return;
        }
        *live = Vec::with_capacity(self.liveness.entered.len() + self.code.lists.len());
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
