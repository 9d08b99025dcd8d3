//! Global value numbering (GVN), in one walk down the dominator tree.
//!
//! Each instruction is folded, then simplified by the [`facts`] of the branches and checks above it, then looked up
//! among the earlier instructions and the known contents of [`memory`]. This removes repeated computations, loads,
//! null checks, range checks and branches. Blocks that turn out to be unreachable are not visited.

mod facts;
mod induction;
mod instructions;
mod memory;
mod table;

use self::facts::{Facts, Summary};
use self::induction::Induction;
use self::instructions::Available;
use self::memory::Memory;
use self::table::ScopedTable;
use crate::analysis::{Cfg, Dominators, FlowGraph, Predecessor};
use crate::decisions::Decisions;
use crate::ir::fold::Range;
use crate::ir::{Block, Cond, Exit, Function, Op, RetainCopied, Table, Type, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    let cfg = session.take_cfg(function);
    let expected = function.insts.len() / 4;
    let mut walk = Walk {
        zero: function.int(Type::I32, 0),
        facts: Facts::new(function),
        memory: Memory::new(function, cfg.loops(function), expected),
        available: ScopedTable::new(expected),
        progress: Table::filled(Progress::default(), function.blocks.len()),
        arriving: Vec::with_capacity(expected),
        decided: Vec::new(),
        calls: 0,
        decisions: &mut session.decisions,
        graph: &cfg.graph,
        dominators: cfg.dominators(function),
        function,
    };
    walk.run();
    let Walk { progress, decided, .. } = walk;
    if decided.is_empty() {
        session.cfg = Some(cfg);
        return;
    }
    decided.into_iter().for_each(|Predecessor { block, edge }| function.blocks[block].keep_edge(edge as usize));
    function.order.retain_copied(|block| progress[block].visited);
    // Otherwise the walk had to take some blocks as reachable without knowing.
    if !function.has_handlers() && cfg.loops(function).is_none_or(|loops| !loops.irregular) {
        session.cfg = Some(Cfg::of_ordered(function));
    }
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// An edge that may be taken leads here from a visited block.
    reached: bool,
    visited: bool,
    /// Where the block's parameters begin in `Walk::arriving`.
    first_arriving: Option<u32>,
}

/// What the edges visited so far pass for one parameter.
#[derive(Clone, Copy)]
struct Arriving {
    /// The value that all of them pass, or `None` if they differ.
    value: Option<Value>,
    summary: Summary,
}

struct Walk<'a> {
    function: &'a mut Function,
    decisions: &'a mut Decisions,
    graph: &'a FlowGraph,
    dominators: &'a Dominators,
    facts: Facts,
    memory: Memory<'a>,
    available: ScopedTable<Available>,
    progress: Table<Block, Progress>,
    arriving: Vec<Arriving>,
    /// The edges that branches and switches turned out to take always.
    decided: Vec<Predecessor>,
    /// How many calls lie on the way down the tree.
    calls: u32,
    zero: Value,
}

/// The state at the start of a block.
struct Scope {
    block: Block,
    facts: usize,
    memory: (usize, usize),
    available: usize,
    calls: u32,
}

impl Walk<'_> {
    fn run(&mut self) {
        let mut scopes = Vec::<Scope>::with_capacity(self.dominators.preorder.len());
        for &block in &self.dominators.preorder {
            if !self.is_reached(block) {
                continue;
            }
            let parent = self.dominators.parent(block);
            let kept = scopes.iter().rposition(|scope| Some(scope.block) == parent).map_or(0, |index| index + 1);
            if let Some(scope) = scopes.get(kept) {
                self.facts.forget_since(scope.facts);
                self.memory.forget_since(scope.memory);
                self.available.forget_since(scope.available);
                self.calls = scope.calls;
                scopes.truncate(kept);
            }
            let facts = self.facts.mark();
            let memory = self.memory.mark();
            let available = self.available.mark();
            scopes.push(Scope { block, facts, memory, available, calls: self.calls });
            self.visit(block);
        }
    }

    /// Whether an edge that the walk has yet to see may enter the block from elsewhere.
    fn is_side_entry(&self, block: Block, source: Predecessor) -> bool {
        self.graph.retreats(source.block, block) && !self.dominators.dominates(block, source.block)
    }

    fn is_reached(&self, block: Block) -> bool {
        let is_entered = |sources: &[Predecessor]| {
            sources.is_empty() || sources.iter().any(|&source| self.is_side_entry(block, source))
        };
        self.progress[block].reached
            || (self.dominators.parent(block).is_none_or(|parent| self.progress[parent].visited)
                && is_entered(self.graph.predecessors(block)))
    }

    fn visit(&mut self, block: Block) {
        self.memory.enter(self.graph, self.dominators, block);
        if let [only] = *self.graph.predecessors(block)
            && self.may_use_facts(block)
        {
            self.assume_taken(only);
        }
        if !self.function.blocks[block].params.is_empty() {
            self.visit_params(block);
        }
        self.progress[block].visited = true;
        let mut insts = std::mem::take(&mut self.function.blocks[block].insts);
        insts.retain_copied(|value| self.visit_inst(value));
        self.function.blocks[block].insts = insts;
        self.visit_exit(block, self.function.blocks[block].insts.last().copied());
    }

    /// Many blocks only return, or only call a routine that throws.
    fn may_use_facts(&self, block: Block) -> bool {
        let data = &self.function.blocks[block];
        !data.edges.is_empty() || data.insts.iter().any(|&value| !matches!(self.function[value].op, Op::Call(_)))
    }

    #[inline]
    fn assume_taken(&mut self, Predecessor { block, edge }: Predecessor) {
        let data = &self.function.blocks[block];
        if let Some((cond, a, b)) = self.function.edge_condition(block, edge) {
            self.facts.assume(self.function, cond, a, b);
        } else if data.exit == Exit::Branch {
            self.facts.assume(self.function, if edge == 0 { Cond::Ne } else { Cond::Eq }, data.operands[0], self.zero);
        }
    }

    fn visit_params(&mut self, block: Block) {
        let Some(first) = self.progress[block].first_arriving else { return };
        let in_cycle = self.graph.heads_cycle(block);
        let induction = in_cycle.then(|| Induction::of(self.function, self.graph, self.dominators, block));
        if let Some(None) = induction {
            return;
        }
        for index in (0..self.function.blocks[block].params.len()).rev() {
            let Arriving { value, summary } = self.arriving[first as usize + index];
            let param = self.function.blocks[block].params[index];
            let ty = self.function[param].ty;
            let argument =
                |source: &Predecessor| self.function.blocks[source.block].edges[source.edge as usize].args[index];
            let mut back_edges =
                self.graph.predecessors(block).iter().filter(|it| self.graph.retreats(it.block, block));
            let is_steady = !in_cycle || back_edges.all(|source| argument(source) == param);
            match (value, &induction) {
                (Some(value), _) if is_steady => self.replace_param(block, index, value),
                (_, Some(Some(induction))) if matches!(ty, Type::I32 | Type::I64) => {
                    let bounds = induction.bounds(self.function, param, index, summary.range);
                    let relation = value.filter(|_| bounds.falls).map(|first| (Cond::Le, first));
                    self.facts.record(self.function, param, Summary { range: bounds.range, non_zero: false }, relation);
                }
                (_, None) if summary.non_zero || summary.range != Range::of_type(ty) => {
                    self.facts.record(self.function, param, summary, None);
                }
                _ => {}
            }
        }
    }

    fn replace_param(&mut self, block: Block, index: usize, value: Value) {
        let param = self.function.blocks[block].params.remove(index);
        self.function.alias(param, value);
        for source in self.graph.predecessors(block) {
            self.function.blocks[source.block].edges[source.edge as usize].args.remove(index);
        }
    }

    fn visit_exit(&mut self, block: Block, last: Option<Value>) {
        self.function.resolve_exit(block);
        let data = &self.function.blocks[block];
        let mut taken = 0..data.edges.len();
        // A comparison that ends the block has just been looked at.
        if matches!(data.exit, Exit::Branch | Exit::Switch)
            && let operand = data.operands[0]
            && (Some(operand) != last || !matches!(self.function[operand].op, Op::Compare(_)))
            && let Some(known) = self.known_operand(block, operand)
            && self.decisions.allow(|| format!("removal of the branch on {}", self.function.describe(operand)))
        {
            let edge = data.edge_for(known);
            self.decided.push(Predecessor { block, edge: edge as u32 });
            taken = edge..edge + 1;
        }
        for edge in taken {
            let data = &self.function.blocks[block].edges[edge];
            self.progress[data.target].reached = true;
            if !data.args.is_empty() && !self.graph.retreats(block, data.target) {
                let mark = self.facts.mark();
                if data.args.iter().any(|&arg| !self.function[arg].is_floating()) {
                    self.assume_taken(Predecessor { block, edge: edge as u32 });
                }
                self.pass_arguments(block, edge);
                self.facts.forget_since(mark);
            }
        }
    }

    /// A constant that sends a branch or switch the way that it must go.
    fn known_operand(&self, block: Block, operand: Value) -> Option<i64> {
        if self.function.blocks[block].exit == Exit::Switch {
            let range = self.facts.range(self.function, operand);
            return (range.low == range.high).then_some(range.low);
        }
        let (cond, a, b) = self.function.branch_condition(block).unwrap_or((Cond::Ne, operand, self.zero));
        self.facts.decide(self.function, cond, a, b).map(i64::from)
    }

    fn pass_arguments(&mut self, block: Block, edge: usize) {
        let edge = &self.function.blocks[block].edges[edge];
        let first = *self.progress[edge.target].first_arriving.get_or_insert(self.arriving.len() as u32) as usize;
        for (index, &value) in edge.args.iter().enumerate() {
            let summary = self.facts.summary(self.function, value);
            match self.arriving.get_mut(first + index) {
                Some(earlier) => {
                    earlier.value = earlier.value.filter(|&earlier| self.function.same_value(earlier, value));
                    earlier.summary = earlier.summary.union(summary);
                }
                None => self.arriving.push(Arriving { value: Some(value), summary }),
            }
        }
    }
}
