//! Follows one new object through the method, and plans its replacement unless it escapes.
//!
//! A *holder* is a value or variable that may refer to the object or point into it. A forward analysis finds at each
//! point which holders must, which may, and which may hold an earlier object of the same allocation. The last kind must
//! be dead, since all those objects share one local.
//!
//! Fields are reached only through a reference that must be the object. One that only may be can still be copied,
//! compared with null and guarded: the guard's first edge is then taken for just this object, and its second for all
//! others. That is how an enumerator that is only usually new stays in the frame, with no copy of the loop.

use rustc_hash::FxHashMap;

use super::Candidate;
use super::shape::{HEADER_BYTES, Shape};
use crate::analysis::Cfg;
use crate::analysis::accesses::is_private;
use crate::ir::{
    BinaryOp, Block, Cond, Flags, Function, Inst, LayoutId, Local, LocalFlags, Op, RegionKind, Table, Type, Value,
};

const MOST_SWEEPS: usize = 8;
/// A guard sends other objects the slow way, so the new one must be in at least this share of the runs that get there.
const LEAST_SHARE: f32 = 0.4;

/// Why the object stays on the heap.
type Verdict<T> = Result<T, &'static str>;

/// One bit for each holder.
type Holders = u128;

/// Whether a holder has the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    No,
    Maybe,
    Yes,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    must: Holders,
    may: Holders,
    outdated: Holders,
}

impl State {
    fn meet(self, other: Self) -> Self {
        Self { must: self.must & other.must, may: self.may | other.may, outdated: self.outdated | other.outdated }
    }

    fn holds(&self, holder: Holders) -> Verdict<Holds> {
        match holder {
            _ if self.outdated & holder != 0 => Err("it is still used when the next one is made"),
            _ if self.must & holder != 0 => Ok(Holds::Yes),
            _ if self.may & holder != 0 => Ok(Holds::Maybe),
            _ => Ok(Holds::No),
        }
    }

    fn set(&mut self, holder: Holders, holds: Holds) {
        self.must = self.must & !holder | if holds == Holds::Yes { holder } else { 0 };
        self.may = self.may & !holder | if holds == Holds::No { 0 } else { holder };
        self.outdated &= !holder;
    }
}

/// What becomes of an instruction.
#[derive(Clone, Copy)]
pub enum Change {
    Allocates,
    /// This operand becomes the address of the local.
    Addresses(usize),
    /// It writes through a pointer that may now lead into the frame.
    LeavesHeap,
    Becomes(Op),
    Loads(Local, Holds),
    Stores(Local, Holds),
    /// It compares with null what may be the object.
    TestsForNull,
}

/// What becomes of a branch on a class.
#[derive(Clone, Copy)]
pub enum Turn {
    Always(usize),
    /// The first edge, if this value is the object.
    IfObject(Value),
}

/// The lists are in the order of the blocks, and of the instructions within each.
pub struct Plan {
    pub shape: Shape,
    pub changes: Vec<(Block, Value, Change)>,
    pub turns: Vec<(Block, Turn)>,
    /// The block parameters that hold a reference to the object: their blocks and positions.
    pub params: Vec<(Block, usize, Holds)>,
    /// What each edge passes to those: by its block, its number and the position.
    pub arguments: FxHashMap<(Block, usize, usize), Holds>,
}

struct Trace<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    candidate: Candidate,
    /// The number of each holder, counted from 1.
    values: Table<Value, u8>,
    locals: Table<Local, u8>,
    holders: u32,
    /// The pointers into the object whose offset is constant.
    offsets: FxHashMap<Value, i32>,
    on_entry: Table<Block, Option<State>>,
    is_settled: bool,
    block: Block,
    state: State,
    plan: Plan,
}

pub fn trace(function: &Function, cfg: &Cfg, candidate: Candidate) -> Verdict<Plan> {
    let shape = match candidate.array {
        Some((layout, _)) => Shape::of_array(&function.layouts[layout]).ok_or("it is too large")?,
        None => Shape::of_object(),
    };
    let mut trace = Trace {
        function,
        cfg,
        candidate,
        values: Table::filled(0, function.insts.len()),
        locals: Table::filled(0, function.locals.len()),
        holders: 0,
        offsets: FxHashMap::from_iter([(candidate.value, 0)]),
        on_entry: Table::filled(None, function.blocks.len()),
        is_settled: false,
        block: Block::ENTRY,
        state: State::default(),
        plan: Plan { shape, changes: Vec::new(), turns: Vec::new(), params: Vec::new(), arguments: Default::default() },
    };
    trace.on_entry[Block::ENTRY] = Some(State::default());
    for _ in 0..MOST_SWEEPS {
        trace.sweep()?;
        if trace.is_settled {
            return if trace.plan.changes.is_empty() { Err("it is never made") } else { Ok(trace.plan) };
        }
    }
    Err("the analysis does not settle")
}

fn bit(number: u8) -> Holders {
    number.checked_sub(1).map_or(0, |index| 1 << index)
}

/// Gives a holder its number, if it has none yet.
fn enlist(number: &mut u8, holders: &mut u32) -> Verdict<Holders> {
    if *number == 0 {
        *holders += 1;
        *number = Some(*holders as u8).filter(|_| *holders <= Holders::BITS).ok_or("it has too many holders")?;
    }
    Ok(bit(*number))
}

impl Trace<'_> {
    /// Every reason to give up that one sweep finds would hold in the later ones too.
    fn sweep(&mut self) -> Verdict<()> {
        let plan = &mut self.plan;
        plan.changes.clear();
        plan.turns.clear();
        plan.params.clear();
        plan.arguments.clear();
        self.is_settled = true;
        let holders = self.holders;
        for &block in &self.cfg.graph.order {
            if let Some(state) = self.on_entry[block] {
                self.block = block;
                self.state = state;
                self.visit()?;
            }
        }
        // A store to a variable may have been passed before that was known for a holder.
        self.is_settled &= self.holders == holders || self.locals.iter().all(|&number| u32::from(number) <= holders);
        Ok(())
    }

    fn visit(&mut self) -> Verdict<()> {
        let function = self.function;
        let block = self.block;
        let data = &function.blocks[block];
        let mut anywhere = self.state;
        let mut turn = None;
        if self.state != State::default() || block == self.candidate.block {
            for (position, &param) in data.params.iter().enumerate().filter(|it| function[*it.1].ty == Type::Ref) {
                let holds = self.holds(param)?;
                self.plan.params.extend((holds != Holds::No).then_some((block, position, holds)));
            }
            for &value in &data.insts {
                self.step(value)?;
                anywhere = anywhere.meet(self.state);
            }
            data.operands.iter().try_for_each(|&operand| self.refuse(operand, "it is returned"))?;
            turn = self.turn()?;
            self.plan.turns.extend(turn.map(|turn| (block, turn)));
        }
        if function.has_handlers() {
            function.exceptional_successors(block).for_each(|root| self.enter(root, anywhere));
        }
        (0..data.edges.len()).try_for_each(|edge| self.follow(edge, turn))
    }

    fn follow(&mut self, index: usize, turn: Option<Turn>) -> Verdict<()> {
        let function = self.function;
        let edge = &function.blocks[self.block].edges[index];
        let mut before = self.state;
        match turn {
            Some(Turn::Always(taken)) if taken != index => return Ok(()),
            Some(Turn::IfObject(value)) => {
                before.set(bit(self.values[value]), if index == 0 { Holds::Yes } else { Holds::No });
            }
            _ => {}
        }
        let mut after = before;
        for (position, (&param, &arg)) in function.blocks[edge.target].params.iter().zip(&edge.args).enumerate() {
            let holds = before.holds(bit(self.values[arg]))?;
            if holds != Holds::No {
                (function[param].ty == function[arg].ty).then_some(()).ok_or("it changes its type")?;
                enlist(&mut self.values[param], &mut self.holders)?;
                self.plan.arguments.insert((self.block, index, position), holds);
            }
            after.set(bit(self.values[param]), holds);
        }
        self.enter(edge.target, after);
        Ok(())
    }

    fn enter(&mut self, target: Block, state: State) {
        let met = Some(self.on_entry[target].map_or(state, |earlier| earlier.meet(state)));
        let has_changed = std::mem::replace(&mut self.on_entry[target], met) != met;
        self.is_settled &= !(has_changed && self.cfg.graph.retreats(self.block, target));
    }

    fn holds(&self, value: Value) -> Verdict<Holds> {
        self.state.holds(bit(self.values[value]))
    }

    fn refuse(&self, value: Value, reason: &'static str) -> Verdict<()> {
        if self.holds(value)? == Holds::No { Ok(()) } else { Err(reason) }
    }

    fn define(&mut self, value: Value, holds: Holds) -> Verdict<()> {
        if holds != Holds::No {
            enlist(&mut self.values[value], &mut self.holders)?;
        }
        self.state.set(bit(self.values[value]), holds);
        Ok(())
    }

    fn change(&mut self, value: Value, change: Change) -> Verdict<()> {
        self.plan.changes.push((self.block, value, change));
        Ok(())
    }

    #[inline]
    fn step(&mut self, value: Value) -> Verdict<()> {
        let function = self.function;
        let inst = &function[value];
        match inst.op {
            _ if value == self.candidate.value => {
                self.state = State { must: 0, may: 0, outdated: self.state.outdated | self.state.may };
                self.define(value, Holds::Yes)?;
                self.change(value, Change::Allocates)
            }
            Op::LoadLocal { local, .. } if self.locals[local] != 0 => self.load_variable(value, local),
            Op::StoreLocal { local, .. } if self.locals[local] != 0 || self.values[inst.arg(0)] != 0 => {
                self.store_variable(value, local)
            }
            _ if function.any_arg(inst, |arg, _| self.values[arg] != 0) => self.use_holder(value, inst),
            _ => Ok(()),
        }
    }

    fn load_variable(&mut self, load: Value, local: Local) -> Verdict<()> {
        let holds = self.state.holds(bit(self.locals[local]))?;
        self.define(load, holds)?;
        match self.function[load].ty {
            _ if holds == Holds::No => Ok(()),
            ty if ty != self.function.locals[local].ty => Err("it changes its type"),
            Type::Ref => self.change(load, Change::Loads(local, holds)),
            _ => Ok(()),
        }
    }

    fn store_variable(&mut self, store: Value, local: Local) -> Verdict<()> {
        let function = self.function;
        let data = &function.locals[local];
        let stored = function[store].arg(0);
        let holds = self.holds(stored)?;
        if holds != Holds::No {
            let is_variable = is_private(data.flags) && !data.flags.contains(LocalFlags::SLICED);
            (is_variable && data.ty == function[stored].ty).then_some(()).ok_or("it is stored in the frame")?;
            enlist(&mut self.locals[local], &mut self.holders)?;
        }
        if self.locals[local] == 0 {
            return Ok(());
        }
        // No edge leads from a filter or a fault handler to the handlers that run after it.
        let mut regions = function.enclosing(function.blocks[self.block].region);
        if regions.any(|region| function.regions[region].kind == RegionKind::Funclet) {
            return Err("a handler changes a variable that holds it");
        }
        self.state.set(bit(self.locals[local]), holds);
        if data.ty == Type::Ref { self.change(store, Change::Stores(local, holds)) } else { Ok(()) }
    }

    fn use_holder(&mut self, value: Value, inst: &Inst) -> Verdict<()> {
        let function = self.function;
        let is_reference = || function[inst.arg(0)].ty == Type::Ref;
        match inst.op {
            Op::Load { offset, ty } if is_reference() && offset < self.plan.shape.start => {
                self.header(value, offset, ty)
            }
            Op::Load { offset, ty } => self.access_scalar(value, offset, ty),
            Op::Store { offset, ty } => {
                self.refuse(inst.arg(1), "it is stored in the heap")?;
                self.access_scalar(value, offset, ty)
            }
            Op::Zero { layout, offset } => self.access_block(value, 0, offset, layout),
            Op::Copy { layout, destination_offset, source_offset } => {
                self.access_block(value, 0, destination_offset, layout)?;
                self.access_block(value, 1, source_offset, layout)
            }
            Op::Binary(BinaryOp::Add) | Op::Index { .. } if inst.ty == Type::ByRef => self.point_into(value, inst),
            Op::NullCheck if is_reference() => match self.holds(inst.arg(0))? {
                Holds::No => Ok(()),
                Holds::Maybe => Err("it is used where another object may be"),
                Holds::Yes => self.change(value, Change::Becomes(Op::Nop)),
            },
            Op::NullCheck => self.holds(inst.arg(0)).map(drop),
            Op::Compare(cond) => self.compare(value, inst, cond),
            _ => function.args(value).iter().try_for_each(|&arg| self.refuse(arg, "it is passed on")),
        }
    }

    fn header(&mut self, load: Value, offset: i32, ty: Type) -> Verdict<()> {
        let inst = &self.function[load];
        let constant = match (offset, ty, self.candidate.array) {
            (0, Type::I64, _) => Some(Op::Address(self.candidate.class)),
            (HEADER_BYTES, Type::I32, Some((_, length))) => Some(Op::Int(length)),
            _ => None,
        };
        let is_guard = inst.flags.contains(Flags::GUARD) && self.class_test().is_some_and(|test| test.0 == load);
        match self.holds(inst.arg(0))? {
            Holds::No => Ok(()),
            Holds::Maybe if !is_guard => Err("it is used where another object may be"),
            _ => self.change(load, Change::Becomes(constant.ok_or("its header is read")?)),
        }
    }

    /// Notes that an operand is dereferenced or displaced, and gives its offset if that is constant.
    /// `None` if it has nothing to do with the object.
    fn base(&mut self, user: Value, operand: usize) -> Verdict<Option<Option<i32>>> {
        let base = self.function[user].arg(operand);
        match (self.holds(base)?, self.function[base].ty) {
            (Holds::No, _) => Ok(None),
            (Holds::Yes, Type::Ref) => self.change(user, Change::Addresses(operand)).map(|()| Some(Some(0))),
            (_, Type::Ref) => Err("it is used where another object may be"),
            _ => Ok(Some(self.offsets.get(&base).copied())),
        }
    }

    fn access_scalar(&mut self, access: Value, offset: i32, ty: Type) -> Verdict<()> {
        self.access(access, 0, offset, ty.size(), &[(0, ty)][..usize::from(ty.is_gc())])
    }

    fn access_block(&mut self, access: Value, operand: usize, offset: i32, layout: LayoutId) -> Verdict<()> {
        let layout = &self.function.layouts[layout];
        self.access(access, operand, offset, layout.size, &layout.gc_slots)
    }

    fn access(&mut self, access: Value, operand: usize, offset: i32, size: u32, slots: &[(u32, Type)]) -> Verdict<()> {
        let fits = match self.base(access, operand)? {
            None => return Ok(()),
            Some(Some(start)) => self.plan.shape.access(start.saturating_add(offset), size, slots),
            Some(None) => self.candidate.array.is_some(),
        };
        fits.then_some(()).ok_or("its layout is unclear")?;
        if operand == 0 { self.change(access, Change::LeavesHeap) } else { Ok(()) }
    }

    fn point_into(&mut self, pointer: Value, inst: &Inst) -> Verdict<()> {
        self.refuse(inst.arg(1), "it is passed on")?;
        let Some(start) = self.base(pointer, 0)? else { return self.define(pointer, Holds::No) };
        let (least, is_constant) = match (inst.op, self.function.as_int(inst.arg(1))) {
            (Op::Index { offset, .. }, _) => (offset, false),
            (_, Some(distance)) => (i32::try_from(distance).map_err(|_| "its layout is unclear")?, true),
            _ => (0, false),
        };
        if let Some(offset) = start.map(|start| start.saturating_add(least)) {
            (offset >= self.plan.shape.start).then_some(()).ok_or("its header is read")?;
            self.offsets.extend(is_constant.then_some((pointer, offset)));
        }
        self.define(pointer, Holds::Maybe)
    }

    fn compare(&mut self, comparison: Value, inst: &Inst, cond: Cond) -> Verdict<()> {
        let function = self.function;
        let holds_reference = |operand: usize| {
            let value = inst.arg(operand);
            self.holds(value).map(|holds| if function[value].ty == Type::Ref { holds } else { Holds::No })
        };
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne) && function[inst.arg(0)].ty == function[inst.arg(1)].ty;
        let answer = |is_same: bool| Change::Becomes(Op::Int((is_same == (cond == Cond::Eq)).into()));
        match (holds_reference(0)?, holds_reference(1)?) {
            (Holds::No, Holds::No) => Ok(()),
            (Holds::Yes, Holds::Yes) if is_equality => self.change(comparison, answer(true)),
            (Holds::Yes, Holds::No) | (Holds::No, Holds::Yes) if is_equality => self.change(comparison, answer(false)),
            (Holds::Maybe, _) if is_equality && function.as_int(inst.arg(1)) == Some(0) => {
                self.change(comparison, Change::TestsForNull)
            }
            _ => Err("it is compared with another object"),
        }
    }

    /// If the block branches on the class of an object: the load of that, the class that it is compared with, and the
    /// edge for that class.
    fn class_test(&self) -> Option<(Value, u64, usize)> {
        let function = self.function;
        let (cond @ (Cond::Eq | Cond::Ne), load, class) = function.branch_condition(self.block)? else { return None };
        let (Op::Load { offset: 0, ty: Type::I64 }, Op::Address(class)) = (function[load].op, function[class].op)
        else {
            return None;
        };
        (function[function[load].arg(0)].ty == Type::Ref).then_some((load, class, usize::from(cond == Cond::Ne)))
    }

    fn turn(&self) -> Verdict<Option<Turn>> {
        let Some((load, class, edge)) = self.class_test() else { return Ok(None) };
        let object = self.function[load].arg(0);
        let is_own = class == self.candidate.class;
        match self.holds(object)? {
            Holds::No => Ok(None),
            Holds::Yes => Ok(Some(Turn::Always(if is_own { edge } else { 1 - edge }))),
            Holds::Maybe if edge != 0 || !self.function[load].flags.contains(Flags::GUARD) => {
                Err("it is used where another object may be")
            }
            Holds::Maybe if !self.is_usual() => Err("another object is more usual in its place"),
            Holds::Maybe => Ok(Some(if is_own { Turn::IfObject(object) } else { Turn::Always(1) })),
        }
    }

    /// Whether the paths to the current block usually make the object.
    fn is_usual(&self) -> bool {
        let dominators = self.cfg.dominators(self.function);
        let weight = |block: Block| self.function.blocks[block].weight;
        let fork = dominators.ancestors(self.candidate.block).find(|&block| dominators.dominates(block, self.block));
        fork.is_none_or(|fork| weight(self.candidate.block) >= LEAST_SHARE * weight(fork))
    }
}
