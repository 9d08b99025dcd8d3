//! Gives a loop further counters that spare it work on its own: strength reduction and widening.
//!
//! - A product of the counter and an invariant becomes a counter that steps by that invariant.
//! - The offset of an element whose size no addressing mode can scale by becomes a counter of bytes. It is a plain number,
//!   so the collector never sees a pointer past the end of an array.
//! - A counter whose first value may have junk in the upper half of its register is extended once, before the loop. Every
//!   operation of 32 bits keeps that half zero, so the counter then serves as an index of 64 bits as it is.

use rustc_hash::FxHashSet;

use super::copier::definitions;
use super::counter::{Counter, Timing};
use crate::analysis::{Cfg, Loop, Loops, Predecessor};
use crate::decisions::Decisions;
use crate::ir::{BinaryOp, Block, Builder, Conversion, Function, Inst, Op, RetainCopied, Type, Value};
use crate::session::Session;

/// Each new counter holds a register, so a larger loop gets none.
const LARGEST_LOOP: usize = 48;
const MOST_NEW_COUNTERS: usize = 2;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let cfg = session.take_cfg(function);
    if let Some(loops) = cfg.loops(function) {
        let reducers: Vec<_> = loops.all().filter_map(|id| Reducer::of(function, &cfg, loops, id)).collect();
        let changed =
            reducers.into_iter().filter_map(|mut it| it.reduce(function, &mut session.decisions).then_some(()));
        if changed.count() > 0 {
            function.resolve_aliases();
        }
    }
    session.cfg = Some(cfg);
}

struct Reducer<'a> {
    blocks: &'a [Block],
    entry: Predecessor,
    back_edge: Predecessor,
    counter: Counter,
    defined: FxHashSet<Value>,
    /// Each new counter, after the factor by which it differs from the old one.
    derived: Vec<(Value, Value)>,
}

impl<'a> Reducer<'a> {
    fn of(function: &Function, cfg: &Cfg, loops: &'a Loops, id: Loop) -> Option<Self> {
        let blocks = loops.blocks(id);
        let &[entry, back_edge] = cfg.graph.predecessors(blocks[0]) else { return None };
        let size = blocks.iter().try_fold(0, |size, &block| {
            let data = &function.blocks[block];
            let calls = data.weight > 0.0 && data.insts.iter().any(|&value| matches!(function[value].op, Op::Call(_)));
            (!calls && loops.innermost(block) == Some(id)).then_some(size + data.insts.len())
        })?;
        if size > LARGEST_LOOP || function.blocks[blocks[0]].weight == 0.0 || loops.contains(id, entry.block) {
            return None;
        }
        let defined: FxHashSet<_> = blocks.iter().flat_map(|&block| definitions(function, block)).collect();
        let counter = Counter::of(function, cfg, loops, id, |value| !defined.contains(&value))?;
        Some(Self { blocks, entry, back_edge, counter, defined, derived: Vec::new() })
    }

    /// Returns whether it left aliases.
    fn reduce(&mut self, function: &mut Function, decisions: &mut Decisions) -> bool {
        let insts: Vec<_> =
            self.blocks.iter().flat_map(|&block| function.blocks[block].insts.iter().copied()).collect();
        let counter = self.counter.value;
        let is_index = |inst: &Inst| inst.op == Op::Convert(Conversion::ZeroExtend) && inst.arg(0) == counter;
        let mut aliased = false;
        for &value in &insts {
            let inst = function[value];
            let mut may =
                |function: &Function| decisions.allow(|| format!("strength reduction of {}", function.describe(value)));
            match inst.op {
                Op::Binary(BinaryOp::Mul)
                    if let Some(factor) = self.factor(function, &inst)
                        && may(function) =>
                {
                    if let Some(product) = self.derive(function, factor) {
                        function.alias(value, product);
                        aliased = true;
                    }
                }
                Op::Index { scale, offset }
                    if !matches!(scale, 1 | 2 | 4 | 8)
                        && is_index(&function[inst.arg(1)])
                        && self.never_wraps(function)
                        && may(function) =>
                {
                    let factor = function.int(Type::I64, scale.into());
                    if let Some(bytes) = self.derive(function, factor) {
                        function.insts[value] =
                            Inst::new(Op::Index { scale: 1, offset }, inst.ty, [inst.arg(0), bytes]).with(inst.flags);
                    }
                }
                _ => {}
            }
        }
        let first = self.first(function);
        let is_dirty = matches!(function[first].op, Op::Param(_) | Op::Call(_) | Op::Convert(Conversion::Truncate));
        if is_dirty
            && insts.iter().any(|&value| is_index(&function[value]))
            && decisions.allow(|| format!("widening of {counter:?}"))
        {
            self.clean_first_value(function, first);
        }
        aliased
    }

    /// The invariant by which an instruction multiplies the counter.
    fn factor(&self, function: &Function, product: &Inst) -> Option<Value> {
        let side = (0..2).find(|&side| product.arg(side) == self.counter.value)?;
        Some(product.arg(1 - side))
            .filter(|&factor| !self.defined.contains(&factor) && !matches!(function[factor].op, Op::Compare(_)))
    }

    /// If it did, a counter of 64 bits would part from it. A valid index is never negative, so its sign does not matter.
    fn never_wraps(&self, function: &Function) -> bool {
        let starts_far_from_ends =
            function.as_int(self.first(function)).is_some_and(|first| first.abs() < i32::MAX.into());
        self.counter.step.abs() == 1
            && self.counter.last_from_limit() != 0
            && (self.counter.timing == Timing::BeforeStep || starts_far_from_ends)
    }

    fn first(&self, function: &Function) -> Value {
        function.blocks[self.entry.block].edges[self.entry.edge as usize].args[self.counter.index]
    }

    /// A counter that is always the old one times `factor`, in the type of that.
    fn derive(&mut self, function: &mut Function, factor: Value) -> Option<Value> {
        let ty = function[factor].ty;
        let is_known = |&&(known, _): &&(Value, Value)| function.same_value(known, factor) && function[known].ty == ty;
        if let Some(&(_, derived)) = self.derived.iter().find(is_known) {
            return Some(derived);
        } else if self.derived.len() == MOST_NEW_COUNTERS {
            return None;
        }
        let first = self.first(function);
        let step = function.int(ty, self.counter.step);
        let derived = function.new_block_param(self.blocks[0], ty);
        let [start, stride] = before_exit(function, self.entry.block, |builder| {
            let first = if ty == Type::I64 { builder.convert(Conversion::SignExtend, ty, first) } else { first };
            [first, step].map(|value| builder.binary(BinaryOp::Mul, ty, value, factor))
        });
        let next =
            before_exit(function, self.back_edge.block, |builder| builder.binary(BinaryOp::Add, ty, derived, stride));
        for (Predecessor { block, edge }, value) in [(self.entry, start), (self.back_edge, next)] {
            function.blocks[block].edges[edge as usize].args.push(value);
        }
        self.derived.push((factor, derived));
        Some(derived)
    }

    /// Adds zero, which nothing folds any more.
    fn clean_first_value(&self, function: &mut Function, first: Value) {
        let sum = Inst::new(Op::Binary(BinaryOp::Add), Type::I32, [first, function.int(Type::I32, 0)]);
        let clean = before_exit(function, self.entry.block, |builder| builder.push(sum));
        function.blocks[self.entry.block].edges[self.entry.edge as usize].args[self.counter.index] = clean;
    }
}

/// Adds instructions at the end of a block, but before the comparison on which it branches.
fn before_exit<T>(function: &mut Function, block: Block, add: impl FnOnce(&mut Builder) -> T) -> T {
    let data = &function.blocks[block];
    let is_test = |&last: &Value| data.operands.first() == Some(&last) && matches!(function[last].op, Op::Compare(_));
    let comparison =
        data.insts.last().copied().filter(is_test).filter(|it| !data.edges.iter().any(|edge| edge.args.contains(it)));
    function.blocks[block].insts.retain_copied(|value| Some(value) != comparison);
    let result = add(&mut Builder { function, block });
    function.blocks[block].insts.extend(comparison);
    result
}
