//! Replaces an object by a local, as its trace has planned.
//!
//! A reference to the object becomes null. A holder that may also have another object gets a *flag* beside it, which is
//! 1 while it stands for this one. Pointers into the object become pointers into the local.

use rustc_hash::FxHashMap;

use super::Candidate;
use super::trace::{Change, Holds, Plan, Turn};
use crate::ir::{
    BinaryOp, Block, Builder, Cond, Flags, Function, Inst, LayoutId, Local, LocalFlags, Op, Place, Type, Value,
};

struct Rewriter<'f> {
    function: &'f mut Function,
    local: Local,
    layout: LayoutId,
    value_flags: FxHashMap<Value, Value>,
    local_flags: FxHashMap<Local, Local>,
}

pub fn rewrite(function: &mut Function, candidate: Candidate, plan: Plan) {
    let layout = function.layouts.push(plan.shape.layout());
    let local = function.new_struct_local(layout, LocalFlags::TEMPORARY);
    let mut rewriter =
        Rewriter { function, local, layout, value_flags: FxHashMap::default(), local_flags: FxHashMap::default() };
    for &(block, position, holds) in &plan.params {
        rewriter.flag_param(block, position, holds);
    }
    for &(_, _, change) in &plan.changes {
        if let Change::Loads(variable, Holds::Maybe) = change {
            let new_flag = || rewriter.function.new_local(Type::I32, LocalFlags::TEMPORARY | LocalFlags::ZEROED);
            rewriter.local_flags.entry(variable).or_insert_with(new_flag);
        }
    }
    for changes in plan.changes.chunk_by(|a, b| a.0 == b.0) {
        rewriter.rewrite_block(changes);
    }
    rewriter.pass_flags(&plan);
    for &(block, turn) in &plan.turns {
        rewriter.turn(block, turn);
    }
    function.insts[candidate.value] = Inst::new(Op::Int(0), Type::Ref, []);
}

impl Rewriter<'_> {
    fn flag_param(&mut self, block: Block, position: usize, holds: Holds) {
        let param = self.function.blocks[block].params[position];
        self.function.insts[param].flags -= Flags::NON_NULL;
        if holds == Holds::Maybe {
            self.value_flags.insert(param, self.function.new_block_param(block, Type::I32));
        }
    }

    fn flag(&mut self, value: Value, holds: Holds) -> Value {
        match holds {
            Holds::Maybe => self.value_flags[&value],
            _ => self.function.int(Type::I32, (holds == Holds::Yes).into()),
        }
    }

    fn rewrite_block(&mut self, changes: &[(Block, Value, Change)]) {
        let block = changes[0].0;
        let mut changes = changes.iter().peekable();
        for value in std::mem::take(&mut self.function.blocks[block].insts) {
            let mut stays = true;
            while let Some(&(_, _, change)) = changes.next_if(|change| change.1 == value) {
                let first_new = self.function.insts.next_key();
                self.apply(block, value, change);
                self.function.inherit_position(first_new, value);
                stays &= !matches!(change, Change::Allocates | Change::Becomes(_));
            }
            if stays {
                self.function.blocks[block].insts.push(value);
            }
        }
    }

    /// What it adds to the block comes before the instruction.
    fn apply(&mut self, block: Block, value: Value, change: Change) {
        let inst = self.function[value];
        match change {
            Change::Allocates => Builder { function: self.function, block }.zero(Place::local(self.local), self.layout),
            Change::Addresses(operand) => {
                self.function.args_mut(value)[operand] = self.function.local_address(self.local, 0);
            }
            Change::LeavesHeap => self.function.insts[value].flags -= Flags::HEAP | Flags::FIELD | Flags::INVARIANT,
            Change::Becomes(op) => self.function.insts[value] = Inst::new(op, inst.ty, []),
            Change::Loads(variable, holds) => {
                self.function.insts[value].flags -= Flags::NON_NULL;
                if holds == Holds::Maybe {
                    let place = Place::local(self.local_flags[&variable]);
                    self.value_flags.insert(value, Builder { function: self.function, block }.load(place, Type::I32));
                }
            }
            Change::Stores(variable, holds) => {
                if let Some(&local) = self.local_flags.get(&variable) {
                    let flag = self.flag(inst.arg(0), holds);
                    Builder { function: self.function, block }.store(Place::local(local), Type::I32, flag);
                }
            }
            Change::TestsForNull => {
                let flag = self.value_flags[&inst.arg(0)];
                let zero = self.function.int(Type::I32, 0);
                let mut builder = Builder { function: self.function, block };
                let is_other = builder.compare(Cond::Ne, inst.arg(0), inst.arg(1));
                let is_any = builder.binary(BinaryOp::Or, Type::I32, is_other, flag);
                self.function.insts[value] = Inst::new(inst.op, Type::I32, [is_any, zero]);
            }
        }
    }

    /// Gives every edge an argument for each flag that its target has gained.
    fn pass_flags(&mut self, plan: &Plan) {
        for &(target, position, _) in plan.params.iter().filter(|param| param.2 == Holds::Maybe) {
            for index in 0..self.function.order.len() {
                let block = self.function.order[index];
                for edge in 0..self.function.blocks[block].edges.len() {
                    let data = &self.function.blocks[block].edges[edge];
                    if data.target == target {
                        let holds = plan.arguments.get(&(block, edge, position)).copied().unwrap_or(Holds::No);
                        let flag = self.flag(data.args[position], holds);
                        self.function.blocks[block].edges[edge].args.push(flag);
                    }
                }
            }
        }
    }

    fn turn(&mut self, block: Block, turn: Turn) {
        match turn {
            Turn::Always(edge) => self.function.blocks[block].keep_edge(edge),
            Turn::IfObject(value) => {
                let zero = self.function.int(Type::I32, 0);
                let is_object =
                    Builder { function: self.function, block }.compare(Cond::Ne, self.value_flags[&value], zero);
                self.function.blocks[block].operands[0] = is_object;
            }
        }
    }
}
