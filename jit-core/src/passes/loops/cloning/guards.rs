//! Carries out a plan: copies the loop, writes the guards, and takes the tests out of the original.

use super::plan::{Plan, Step, Subscript, Test};
use crate::analysis::{Cfg, Loop, Loops};
use crate::ir::fold::Range;
use crate::ir::{BinaryOp, Block, Builder, Cond, Conversion, Edge, Flags, Function, Inst, Op, Type, Value};
use crate::passes::loops::copier::{Copier, new_preheader};
use crate::passes::loops::counter::Counter;

const GUARD_HOLDS: f32 = 0.999;

pub fn preheader(function: &mut Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Block {
    let header = loops.header(id);
    let entries = cfg.graph.predecessors(header).iter().copied().filter(|source| !loops.contains(id, source.block));
    let entries: Vec<_> = entries.collect();
    let preheader = new_preheader(function, header, &entries);
    // Guards never throw, so they can stay outside a try that starts with the loop. There threading can reach them.
    let region = function.blocks[entries[0].block].region;
    let is_outer = function.enclosing(function.blocks[header].region).any(|outer| outer == region);
    if is_outer && entries.iter().all(|source| function.blocks[source.block].region == region) {
        function.blocks[preheader].region = region;
    }
    // Guards on a constant first value fold away, if they can see it.
    for index in 0..function.blocks[header].params.len() {
        let mut passed =
            entries.iter().map(|source| function.blocks[source.block].edges[source.edge as usize].args[index]);
        let first = passed.next().filter(|&first| function.as_int(first).is_some());
        if let Some(first) = first.filter(|&first| passed.all(|other| function.same_value(first, other))) {
            function.blocks[preheader].edges[0].args[index] = first;
        }
    }
    preheader
}

pub fn clone_loop(function: &mut Function, loops: &Loops, plan: &Plan, preheader: Block, copier: &mut Copier) {
    let copies = copier.copy(function, loops, plan.id);
    copies.iter().for_each(|&block| function.blocks[block].weight = 0.0);
    let entry = function.blocks[preheader].edges[0].clone();
    let slow = function.new_block(function.blocks[preheader].region, 0.0);
    Builder { function, block: slow }.jump(Edge::new(copies[0], &entry.args));
    let first_block = function.blocks.next_key();
    let mut guards = Guards { builder: Builder { function, block: preheader }, slow, made: Vec::new(), extremes: None };
    let counter = || plan.counter.as_ref().map(|it| (it, entry.args[it.index])).expect("the plan has a counter");
    for &step in &plan.steps {
        match step {
            Step::Enters => {
                let (counter, first) = counter();
                guards.require(counter.cond, first, counter.limit);
            }
            Step::Present(object) => guards.require_present(object),
            Step::Doubt(load) => guards.builder.function.insts[load].flags -= Flags::LENGTH,
            Step::Hoist(block, value) => guards.hoist(block, value),
            Step::Holds(_, cond, a, b) => guards.require(cond, a, b),
            Step::InRange(_, subscript, length) => {
                let (counter, first) = counter();
                guards.require_in_range(counter, first, subscript, length);
            }
        }
    }
    guards.builder.jump(entry);
    for block in function.blocks.keys().skip_while(|&block| block != first_block).chain([preheader]) {
        copier.adopt(function, plan.id, block);
    }
    for step in &plan.steps {
        match *step {
            Step::Holds(Test::Check(check), ..) | Step::InRange(Test::Check(check), ..) => {
                function.insts[check] = Inst::new(Op::Nop, Type::Void, []);
            }
            Step::Holds(Test::Branch(way), ..) | Step::InRange(Test::Branch(way), ..) => {
                function.blocks[way.block].keep_edge(way.edge as usize);
            }
            Step::Enters | Step::Present(_) | Step::Doubt(_) | Step::Hoist(..) => {}
        }
    }
    loops.blocks(plan.id).iter().for_each(|&block| function.drop_removed(block));
}

/// `value + offset`, in 64 bits, where nothing wraps round.
#[derive(Clone, Copy)]
struct Bound {
    value: Value,
    offset: i64,
}

struct Guards<'f> {
    builder: Builder<'f>,
    slow: Block,
    made: Vec<(Cond, Value, Value)>,
    /// The least and the greatest value that the counter can have.
    extremes: Option<[Bound; 2]>,
}

impl Guards<'_> {
    fn require(&mut self, cond: Cond, a: Value, b: Value) {
        let function = &*self.builder.function;
        if self
            .made
            .iter()
            .any(|&(known, x, y)| known == cond && function.same_value(x, a) && function.same_value(y, b))
        {
            return;
        }
        self.made.push((cond, a, b));
        let holds = self.builder.compare(cond, a, b);
        if self.builder.function.as_int(holds) == Some(1) {
            return;
        }
        let block = self.builder.block;
        let data = &self.builder.function.blocks[block];
        let next = self.builder.function.new_block(data.region, data.weight);
        self.builder.branch(holds, next, self.slow);
        if self.builder.function.is_profiled {
            self.builder.function.blocks[block].set_likelihood(GUARD_HOLDS);
        }
        self.builder.block = next;
    }

    fn require_present(&mut self, object: Value) {
        let null = self.builder.function.zero(Type::Ref);
        self.require(Cond::Ne, object, null);
    }

    fn hoist(&mut self, from: Block, value: Value) {
        let function = &mut *self.builder.function;
        function.blocks[from].insts.retain(|&other| other != value);
        function.insts[value].flags -= Flags::MAY_FAULT;
        function.blocks[self.builder.block].insts.push(value);
    }

    fn require_in_range(&mut self, counter: &Counter, first: Value, subscript: Subscript, length: Value) {
        let extremes = self.extremes.unwrap_or_else(|| self.bound_counter(counter, first));
        self.extremes = Some(extremes);
        let [least, greatest] = extremes.map(|Bound { value, offset }| {
            let value = subscript.term.map_or(value, |(op, term)| {
                let term = self.widen(term);
                self.builder.binary(op, Type::I64, value, term)
            });
            Bound { value, offset: offset + subscript.constant }
        });
        let zero = self.builder.function.int(Type::I64, 0);
        self.require_at_most(Bound { value: zero, offset: 0 }, least);
        // A length that looks negative fails this too.
        let length = self.widen(length);
        self.require_at_most(greatest, Bound { value: length, offset: -1 });
    }

    /// Guards that the counter never wraps round, and returns its extremes.
    fn bound_counter(&mut self, counter: &Counter, first: Value) -> [Bound; 2] {
        let first = Bound { value: self.widen(first), offset: 0 };
        let last = Bound { value: self.widen(counter.limit), offset: counter.last_from_limit() };
        let beyond = Bound { offset: last.offset + counter.step, ..last };
        let zero = self.builder.function.int(Type::I64, 0);
        let whole = Range::of_type(Type::I32);
        if counter.step > 0 {
            self.require_at_most(beyond, Bound { value: zero, offset: whole.high });
            [first, last]
        } else {
            self.require_at_most(Bound { value: zero, offset: whole.low }, beyond);
            [last, first]
        }
    }

    fn require_at_most(&mut self, low: Bound, high: Bound) {
        let gap = low.offset - high.offset;
        let function = &mut *self.builder.function;
        match (function.as_int(low.value), function.as_int(high.value)) {
            (_, Some(limit)) => {
                let limit = function.int(Type::I64, limit - gap);
                self.require(Cond::Le, low.value, limit);
            }
            (Some(limit), _) => {
                let limit = function.int(Type::I64, limit + gap);
                self.require(Cond::Ge, high.value, limit);
            }
            _ if gap == 1 => self.require(Cond::Lt, low.value, high.value),
            _ => {
                let gap = function.int(Type::I64, gap);
                let raised = self.builder.binary(BinaryOp::Add, Type::I64, low.value, gap);
                self.require(Cond::Le, raised, high.value);
            }
        }
    }

    /// It is not folded into a zero extension, so that comparisons of two such values narrow to 32 bits again.
    fn widen(&mut self, value: Value) -> Value {
        let extension = Inst::new(Op::Convert(Conversion::SignExtend), Type::I64, [value]);
        match self.builder.function.as_int(value) {
            Some(constant) => self.builder.function.int(Type::I64, constant),
            None => self.builder.push(extension),
        }
    }
}
