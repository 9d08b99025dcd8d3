//! Finds what guards could take out of a loop. It changes nothing.

use rustc_hash::FxHashSet;

use crate::analysis::{Areas, Cfg, Loop, Loops, Predecessor};
use crate::ir::{BinaryOp, Block, Cond, Conversion, Exit, Flags, Function, Op, Type, Value};
use crate::passes::loops::copier::{copyable_size, definitions};
use crate::passes::loops::counter::{Counter, Timing};
use crate::passes::loops::writes::is_steady;

const LARGEST_LOOP: usize = 160;
/// Each guard costs a test on every entry, and most hold a register.
const MOST_STEPS: usize = 32;
/// A block that runs in fewer of the rounds than this may make calls.
const SELDOM: f32 = 0.1;
/// A branch that goes one way this often is worth a guard.
const NEARLY_ALWAYS: f32 = 0.95;
/// Every object has a class and eight more bytes, so these can be read whatever it is.
const HEADER_OFFSETS: [i32; 2] = [0, 8];

/// An instruction or a branch that guards can make needless.
#[derive(Clone, Copy)]
pub enum Test {
    Check(Value),
    /// The edge that is then always taken.
    Branch(Predecessor),
}

/// `counter + constant + sign * invariant`
#[derive(Clone, Copy)]
pub struct Subscript {
    pub constant: i64,
    pub term: Option<(BinaryOp, Value)>,
}

/// What happens before the loop, in order.
#[derive(Clone, Copy)]
pub enum Step {
    /// A guard that the counter's first value passes the loop's test.
    Enters,
    /// A guard that an object is not null.
    Present(Value),
    /// This load of a length is about to pass what may be a test of its object's class, so it may give any number.
    Doubt(Value),
    /// An invariant instruction moves out of the loop.
    Hoist(Block, Value),
    /// A guard that makes the test itself, whose operands are invariant.
    Holds(Test, Cond, Value, Value),
    /// Guards that the subscript lies below this length on every round.
    InRange(Test, Subscript, Value),
}

pub struct Plan {
    pub id: Loop,
    pub counter: Option<Counter>,
    pub steps: Vec<Step>,
}

struct Planner<'a> {
    function: &'a Function,
    blocks: &'a [Block],
    /// What the loop defines, less what has been hoisted.
    varying: FxHashSet<Value>,
    steps: Vec<Step>,
    /// Whether only the counter's test and range checks lie between the header and here. A load can then rely on no other
    /// branch, such as a test of an object's class.
    is_on_spine: bool,
}

impl Plan {
    pub fn of(function: &Function, cfg: &Cfg, loops: &Loops, id: Loop) -> Option<Self> {
        let blocks = loops.blocks(id);
        let weight = function.blocks[blocks[0]].weight;
        let has_candidate = |&block: &Block| {
            let is_check = |&value: &Value| matches!(function[value].op, Op::Check { cond: Cond::ULt, .. });
            loops.innermost(block) == Some(id)
                && (function.blocks[block].insts.iter().any(is_check)
                    || expected_edge(function, loops, id, block).is_some())
        };
        if weight == 0.0 || !blocks.iter().any(has_candidate) || copyable_size(function, loops, id)? > LARGEST_LOOP {
            return None;
        }
        // Beside a call, a range check costs nothing.
        let is_call =
            |&value: &Value| matches!(function[value].op, Op::Call(call) if function.calls[call].shortcut.is_none());
        let mut frequent =
            blocks.iter().map(|&block| &function.blocks[block]).filter(|data| data.weight > SELDOM * weight);
        if frequent.any(|data| data.insts.iter().any(is_call)) {
            return None;
        }
        let varying = blocks.iter().flat_map(|&block| definitions(function, block)).collect();
        let mut planner = Planner { function, blocks, varying, steps: Vec::new(), is_on_spine: false };
        // The limit may be a length that has yet to be hoisted, which the guards then do first.
        let counter =
            Counter::of(function, cfg, loops, id, |value| !planner.varies(value) || planner.is_header_load(value));
        if let Some(counter) = &counter {
            planner.obtain(counter.limit);
            planner.steps.push(Step::Enters);
        }
        let dominators = cfg.dominators(function);
        let latches = || cfg.graph.predecessors(blocks[0]).iter().filter(|source| loops.contains(id, source.block));
        let mut spine = Some(blocks[0]);
        for &block in blocks {
            planner.is_on_spine = spine == Some(block);
            let always_runs = latches().all(|latch| dominators.dominates(block, latch.block));
            let bounded = counter.as_ref().filter(|counter| {
                let passed = function.blocks[counter.test.block].edges[counter.test.edge as usize].target;
                counter.timing == Timing::AfterStep
                    || cfg.graph.incoming(passed) == 1 && dominators.dominates(passed, block)
            });
            let place = Place { block, always_runs, counter: bounded };
            let expected = expected_edge(function, loops, id, block);
            if function.blocks[block].weight > SELDOM * weight {
                planner.visit(&place, expected);
            }
            if planner.is_on_spine {
                let checks_range = expected.filter(|edge| leads_to_throw(function, *edge));
                let tests_first =
                    counter.as_ref().filter(|it| it.test.block == block && it.timing == Timing::BeforeStep);
                let way = tests_first.map(|it| it.test).or(checks_range);
                let next = way.map(|way| function.blocks[block].edges[way.edge as usize].target);
                spine = next.filter(|&next| cfg.graph.incoming(next) == 1);
            }
        }
        let gains =
            planner.steps.iter().any(|step| matches!(step, Step::InRange(..) | Step::Holds(Test::Branch(_), ..)));
        gains.then_some(Self { id, counter, steps: planner.steps })
    }

    /// Whether it removes a branch that is no range check.
    pub fn unswitches(&self, function: &Function) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(*step, Step::Holds(Test::Branch(way), ..) if !leads_to_throw(function, way)))
    }
}

struct Place<'c> {
    block: Block,
    /// Whether every round that goes on to another comes here.
    always_runs: bool,
    /// The counter, if it is known to lie between its first value and the limit here.
    counter: Option<&'c Counter>,
}

/// The edge of a hand-written range check that does not throw, or one that the profile shows to be nearly always taken.
fn expected_edge(function: &Function, loops: &Loops, id: Loop, block: Block) -> Option<Predecessor> {
    function.branch_condition(block)?;
    let edges = &function.blocks[block].edges;
    let stays = |edge: usize| loops.contains(id, edges[edge].target);
    (0..2).map(|edge| Predecessor { block, edge }).find(|way| {
        let edge = way.edge as usize;
        stays(edge) && (leads_to_throw(function, *way) || edges[edge].likelihood >= NEARLY_ALWAYS && stays(1 - edge))
    })
}

/// Whether the edge is that of an unsigned comparison whose other edge only throws.
fn leads_to_throw(function: &Function, Predecessor { block, edge }: Predecessor) -> bool {
    function.blocks[function.blocks[block].edges[1 - edge as usize].target].exit == Exit::Unreachable
        && function.edge_condition(block, edge).is_some_and(|(cond, ..)| matches!(cond, Cond::ULt | Cond::UGt))
}

impl Planner<'_> {
    fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    fn visit(&mut self, place: &Place, expected: Option<Predecessor>) {
        let function = self.function;
        for &value in &function.blocks[place.block].insts {
            let inst = &function[value];
            match inst.op {
                Op::Check { cond: Cond::ULt, .. } => {
                    self.guard(place, Test::Check(value), Cond::ULt, inst.arg(0), inst.arg(1))
                }
                Op::Load { .. } if self.is_on_spine && self.varies(value) => _ = self.hoist_load(place.block, value),
                _ if matches!(inst.op, Op::Call(_)) || inst.flags.contains(Flags::VOLATILE) => {
                    self.is_on_spine = false;
                }
                _ => {}
            }
        }
        if let Some(way) = expected
            && let Some((cond, a, b)) = function.edge_condition(way.block, way.edge)
        {
            let (cond, a, b) = if cond == Cond::UGt { (cond.swapped(), b, a) } else { (cond, a, b) };
            self.guard(place, Test::Branch(way), cond, a, b);
        }
    }

    /// Plans the guards for a test that `a cond b`, if there are any.
    fn guard(&mut self, place: &Place, test: Test, cond: Cond, a: Value, b: Value) {
        let is_obtainable = |value: Value| self.is_obtainable(value, 2);
        if self.steps.len() >= MOST_STEPS || !self.function[a].ty.is_integer() || !is_obtainable(b) {
            return;
        }
        // A test that some rounds skip may be skipped just because it would fail, and the guard would then fail every time.
        let is_likely =
            |subscript: &Subscript| place.always_runs || (subscript.constant == 0 && subscript.term.is_none());
        if is_obtainable(a) && place.always_runs {
            self.obtain(a);
            self.obtain(b);
            // A guard that needs no other step goes first, where threading may settle it.
            let is_needed = |step: &Step| matches!(*step, Step::Hoist(_, value) if value == a || value == b);
            let position = if self.steps.iter().any(is_needed) { self.steps.len() } else { 0 };
            self.steps.insert(position, Step::Holds(test, cond, a, b));
        } else if let Some(counter) = place.counter.filter(|_| cond == Cond::ULt && self.function[a].ty == Type::I32)
            && let Some(subscript) = self.subscript(counter, a).filter(is_likely)
        {
            subscript.term.into_iter().for_each(|(_, term)| self.obtain(term));
            self.obtain(b);
            self.steps.push(Step::InRange(test, subscript, b));
        }
    }

    fn subscript(&self, counter: &Counter, index: Value) -> Option<Subscript> {
        let function = self.function;
        let without_constant = |value: Value| function.with_constant(value, BinaryOp::Add).unwrap_or((value, 0));
        let (sum, outer) = without_constant(index);
        let inst = &function[sum];
        let (moving, term) = match inst.op {
            _ if sum == counter.value => (sum, None),
            Op::Binary(BinaryOp::Add) if self.is_obtainable(inst.arg(0), 2) => {
                (inst.arg(1), Some((BinaryOp::Add, inst.arg(0))))
            }
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) if self.is_obtainable(inst.arg(1), 2) => {
                (inst.arg(0), Some((op, inst.arg(1))))
            }
            _ => return None,
        };
        let (base, inner) = without_constant(moving);
        (base == counter.value).then_some(Subscript { constant: outer + inner, term })
    }

    /// Whether it loads the class or the length of an invariant object.
    fn is_header_load(&self, value: Value) -> bool {
        let inst = &self.function[value];
        matches!(inst.op, Op::Load { offset, ty: Type::I32 | Type::I64 } if HEADER_OFFSETS.contains(&offset))
            && inst.flags & (Flags::INVARIANT | Flags::VOLATILE) == Flags::INVARIANT
            && self.function[inst.arg(0)].ty == Type::Ref
            && !self.varies(inst.arg(0))
    }

    /// Whether the guards can have the value: it is invariant, or safe to compute from what is.
    fn is_obtainable(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let is_arithmetic =
            matches!(inst.op, Op::Binary(_) | Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend));
        !self.varies(value)
            || self.is_header_load(value)
            || (depth > 0 && is_arithmetic && !inst.may_throw() && !inst.ty.is_gc())
                && self.function.args(value).iter().all(|&arg| self.is_obtainable(arg, depth - 1))
    }

    /// Hoists what an obtainable value needs.
    fn obtain(&mut self, value: Value) {
        if !self.varies(value) {
            return;
        }
        let function = self.function;
        match function[value].op {
            Op::Load { .. } => self.require_present(function[value].arg(0)),
            _ => function.args(value).iter().for_each(|&arg| self.obtain(arg)),
        }
        let home = self.blocks.iter().find(|&&block| function.blocks[block].insts.contains(&value));
        let home = *home.expect("a value that varies is in the loop");
        if function[value].flags.contains(Flags::LENGTH) && !self.is_on_spine && home != self.blocks[0] {
            self.steps.push(Step::Doubt(value));
        }
        self.hoist(home, value);
    }

    fn hoist(&mut self, block: Block, value: Value) {
        self.varying.remove(&value);
        self.steps.push(Step::Hoist(block, value));
    }

    fn require_present(&mut self, object: Value) {
        let is_known = self.steps.iter().any(|step| matches!(*step, Step::Present(it) if it == object));
        if !is_known && !self.function.is_non_null(object) {
            self.steps.push(Step::Present(object));
        }
    }

    /// Hoists a load of a field of an invariant object, or of an element whose range the guards have checked.
    fn hoist_load(&mut self, block: Block, load: Value) -> Option<()> {
        let function = self.function;
        let address = function[load].arg(0);
        let is_in_object = function[load].flags.intersects(Flags::FIELD | Flags::INVARIANT);
        let is_field = is_in_object && function[address].ty == Type::Ref && !self.varies(address);
        let is_wanted = matches!(function[load].ty, Type::Ref | Type::I32) && self.steps.len() < MOST_STEPS;
        if !is_wanted
            || !(is_field || self.is_checked_element(address))
            || !is_steady(function, load, self.blocks, Areas::ALL)
        {
            return None;
        }
        if is_field {
            self.require_present(address);
        } else {
            self.obtain(function[address].arg(1));
            if self.varies(address) {
                let home = self.blocks.iter().find(|&&block| function.blocks[block].insts.contains(&address))?;
                self.hoist(*home, address);
            }
        }
        self.hoist(block, load);
        Some(())
    }

    fn is_checked_element(&self, address: Value) -> bool {
        let function = self.function;
        let element = &function[address];
        if !matches!(element.op, Op::Index { .. }) || function[element.arg(1)].op != Op::Convert(Conversion::ZeroExtend)
        {
            return false;
        }
        let array = element.arg(0);
        let index = function[element.arg(1)].arg(0);
        let is_length = |length: Value| {
            function[length].op == Op::Load { offset: HEADER_OFFSETS[1], ty: Type::I32 }
                && function[length].arg(0) == array
        };
        function[array].ty == Type::Ref
            && self
                .steps
                .iter()
                .any(|step| matches!(*step, Step::Holds(_, Cond::ULt, a, b) if a == index && is_length(b)))
    }
}
