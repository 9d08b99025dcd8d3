//! LICM: decides which instructions may leave a loop, and moves them to its preheader.

use smallvec::SmallVec;

use super::copier::new_preheader;
use super::writes::is_steady;
use crate::analysis::{Areas, Dominators, FlowGraph, Loop, Loops};
use crate::decisions::Decisions;
use crate::ir::{Block, Call, CallFlags, Cond, Exit, Flags, Function, Op, RetainCopied, Table, Value};

/// Each hoisted value holds a register through the whole loop.
const MOST_HOISTED: usize = 12;
const MOST_SEARCHED_BLOCKS: usize = 8;
const LOOKUP: CallFlags = CallFlags::IDEMPOTENT.union(CallFlags::NO_WRITES);
/// By the profile, a block that runs in no more than this share of the iterations does not count as part of them.
const SELDOM: f32 = 0.05;

/// How surely an instruction runs once the loop is entered.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reach {
    /// Some branch may bypass it.
    Maybe,
    /// Only stores, and checks that lead to a throw, come before it.
    AfterChecks,
    /// Nothing observable comes before it.
    First,
}

pub struct Hoister<'a> {
    graph: &'a FlowGraph,
    dominators: &'a Dominators,
    loops: &'a Loops,
    written: Table<Loop, Areas>,
    /// The last loop that each value was found to vary in.
    varies_in: Table<Value, Option<Loop>>,
    preheaders: Table<Loop, Option<Block>>,
}

/// The state of the walk through one loop.
struct Scan {
    id: Loop,
    reach: Reach,
    makes_calls: bool,
    /// Addresses whose null check stayed in the loop.
    unchecked: SmallVec<[Value; 8]>,
}

impl<'a> Hoister<'a> {
    pub fn new(function: &Function, graph: &'a FlowGraph, dominators: &'a Dominators, loops: &'a Loops) -> Self {
        let written = loops.written_areas(function);
        let varies_in = Table::filled(None, function.insts.len());
        let preheaders = Table::filled(None, written.len());
        Self { graph, dominators, loops, written, varies_in, preheaders }
    }

    /// Moves the invariant instructions of one loop to its preheader. Outer loops must be done first.
    pub fn hoist(&mut self, function: &mut Function, id: Loop, decisions: &mut Decisions) {
        let header = self.loops.header(id);
        let mut scan = self.scan(function, id);
        let latch = self.graph.predecessors(header).last().map_or(header, |source| source.block);
        let mut hoisted = Vec::new();
        let mut sure_next = Some((header, Reach::First));
        for &block in self.loops.blocks(id) {
            scan.reach = sure_next.filter(|next| next.0 == block).map_or(Reach::Maybe, |next| next.1);
            let is_frequent = scan.reach > Reach::Maybe || self.dominators.dominates(block, latch);
            function.blocks[block].params.iter().for_each(|&param| self.varies_in[param] = Some(id));
            // The block keeps its instructions meanwhile, since a load is judged against its stores too.
            let mut insts = function.blocks[block].insts.clone();
            insts.retain_copied(|value| {
                let moves = is_frequent
                    && hoisted.len() < MOST_HOISTED
                    && self.can_move(function, value, &scan)
                    && decisions.allow(|| format!("hoist of {}", function.describe(value)));
                if moves {
                    hoisted.push(value);
                } else {
                    self.varies_in[value] = Some(id);
                    if matches!(function[value].op, Op::Call(_) | Op::Intrinsic(_)) {
                        function.results_of(value).for_each(|result| self.varies_in[result] = Some(id));
                    }
                    scan.pass(function, value);
                }
                !moves
            });
            function.blocks[block].insts = insts;
            if scan.reach > Reach::Maybe {
                sure_next = self.past_check(function, block, id).map(|next| (next, Reach::AfterChecks));
            }
        }
        if !hoisted.is_empty() {
            let preheader = self.preheader(function, id);
            function.blocks[preheader].insts.extend(hoisted);
        }
    }

    fn scan(&self, function: &Function, id: Loop) -> Scan {
        // A call that only looks something up may leave the loop itself, once its operands have.
        let is_lookup = |call: &Call| call.shortcut.is_some() || call.flags.contains(LOOKUP);
        let calls = |value: &Value| matches!(function[*value].op, Op::Call(call) if !is_lookup(&function.calls[call]));
        let blocks = self.loops.blocks(id).iter().map(|&block| &function.blocks[block]);
        let seldom = if function.is_profiled { SELDOM * function.blocks[self.loops.header(id)].weight } else { 0.0 };
        let makes_calls = blocks.filter(|data| data.weight > seldom).any(|data| data.insts.iter().any(calls));
        Scan { id, reach: Reach::First, makes_calls, unchecked: SmallVec::new() }
    }

    /// The block that follows, if this one ends in a hand-written range check.
    fn past_check(&self, function: &Function, block: Block, id: Loop) -> Option<Block> {
        let (cond, ..) = function.branch_condition(block)?;
        let data = &function.blocks[block];
        let next = data.successors().find(|&next| self.loops.contains(id, next))?;
        let throws = data.successors().any(|other| function.blocks[other].exit == Exit::Unreachable);
        let is_range_check = matches!(cond, Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe);
        (throws && is_range_check && self.graph.incoming(next) == 1).then_some(next)
    }

    fn can_move(&self, function: &Function, value: Value, scan: &Scan) -> bool {
        let inst = &function[value];
        if function.any_arg(inst, |arg, _| self.varies_in[arg] == Some(scan.id)) {
            return false;
        }
        let is_steady = || is_steady(function, value, self.loops.blocks(scan.id), self.written[scan.id]);
        let first = scan.reach == Reach::First;
        match inst.op {
            Op::Call(call) => first && function.calls[call].flags.contains(LOOKUP),
            Op::NullCheck | Op::Check { .. } => first,
            // Across the loop's calls, the hoisted value would be spilled and loaded again.
            _ if scan.makes_calls && !inst.flags.contains(Flags::INVARIANT) => false,
            Op::LoadLocal { .. } => is_steady(),
            Op::Load { .. } => {
                let is_in_object = inst.flags.intersects(Flags::FIELD | Flags::LENGTH)
                    && function[inst.arg(0)].ty == crate::ir::Type::Ref;
                let needs_no_check = is_in_object && !inst.may_throw() && !scan.unchecked.contains(&inst.arg(0));
                (first || (scan.reach == Reach::AfterChecks && needs_no_check)) && is_steady()
            }
            // The back end joins a comparison to its branch.
            Op::Compare(_) => {
                self.loops.blocks(scan.id).len() <= MOST_SEARCHED_BLOCKS
                    && !self.loops.blocks(scan.id).iter().any(|&block| function.blocks[block].operands.contains(&value))
            }
            // A pointer that is formed too early may lie outside its object.
            _ => inst.is_pure() && (first || !(inst.may_throw() || inst.ty.is_gc())),
        }
    }

    /// Whether something in the block after the header could move if that block came first. Call it after `hoist`.
    pub fn would_gain_from_inversion(&self, function: &Function, id: Loop) -> bool {
        let mut scan = self.scan(function, id);
        function.blocks[self.loops.blocks(id)[1]].insts.iter().any(|&value| {
            let moves = self.can_move(function, value, &scan);
            scan.pass(function, value);
            moves
        })
    }

    /// The only block that leads into the loop, in the header's region. It is made if need be.
    pub fn preheader(&mut self, function: &mut Function, id: Loop) -> Block {
        *self.preheaders[id].get_or_insert_with(|| {
            let header = self.loops.header(id);
            let sources = self.graph.predecessors(header).iter();
            let entries: SmallVec<[_; 2]> =
                sources.copied().filter(|source| !self.loops.contains(id, source.block)).collect();
            let region = function.blocks[header].region;
            let first = &function.blocks[entries[0].block];
            if entries.len() == 1 && first.exit == Exit::Jump && first.region == region {
                return entries[0].block;
            }
            let preheader = new_preheader(function, header, &entries);
            self.varies_in.resize(function.insts.len(), None);
            preheader
        })
    }
}

impl Scan {
    /// Goes past an instruction that stays.
    fn pass(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        if self.reach == Reach::Maybe || !inst.has_effect() {
            return;
        }
        self.reach = match inst.op {
            _ if inst.flags.contains(Flags::VOLATILE) => Reach::Maybe,
            Op::Load { .. } | Op::Store { .. } | Op::NullCheck => {
                self.unchecked.extend(inst.may_throw().then(|| inst.arg(0)));
                Reach::AfterChecks
            }
            Op::StoreLocal { .. } | Op::Check { .. } | Op::Checked { .. } | Op::Binary(_) => Reach::AfterChecks,
            _ => Reach::Maybe,
        };
    }
}
