//! Copies a block onto one of its incoming edges, and keeps the IR valid afterwards.
//!
//! A copy gives the block's values second definitions. The few that other blocks use go back into locals, and SSA
//! construction then merges them where needed.

use crate::analysis::{BitSet, Predecessor};
use crate::ir::{Block, Builder, Function, Inst, Local, LocalFlags, Op, Place, Table, Value};

const USUAL_DEFINITIONS: usize = 16;

#[derive(Default)]
pub struct Duplicator {
    definitions: Vec<Definition>,
}

/// In `block`, a copy of `home`, `value` takes the place of `original`.
struct Definition {
    original: Value,
    home: Block,
    value: Value,
    block: Block,
}

impl Duplicator {
    /// Whether an instruction may be copied.
    pub fn can_copy(function: &Function, value: Value) -> bool {
        !matches!(function[value].op, Op::Call(_)) && function.results_of(value).count() <= 1
    }

    /// Gives `source` a copy of its target to itself, folded for its arguments. The target must not dominate it.
    pub fn copy_onto(&mut self, function: &mut Function, source: Predecessor) -> Block {
        let edge = function.blocks[source.block].edges[source.edge as usize].clone();
        let home = edge.target;
        let mut original = function.blocks[edge.target].clone();
        let block = function.new_block(original.region, original.weight.min(function.blocks[source.block].weight));
        function.blocks[source.block].edges[source.edge as usize].redirect(block);

        let first = self.definitions.len();
        self.definitions.reserve(USUAL_DEFINITIONS);
        let define = |original: Value, value: Value| Definition { original, home, value, block };
        self.definitions.extend(original.params.iter().zip(edge.args).map(|(&param, arg)| define(param, arg)));
        let translate = |definitions: &[Definition], value: Value| {
            definitions[first..].iter().find(|known| known.original == value).map_or(value, |known| known.value)
        };
        for &value in &original.insts {
            let Inst { op, ty, flags, .. } = function[value];
            let args: Vec<_> = function.args(value).iter().map(|&arg| translate(&self.definitions, arg)).collect();
            let inst = function.make(op, ty, &args).with(flags);
            let first_new = function.insts.next_key();
            self.definitions.push(define(value, Builder { function, block }.fold(inst)));
            function.inherit_position(first_new, value);
        }
        original.exit_uses_mut().for_each(|value| *value = translate(&self.definitions, *value));
        let copy = &mut function.blocks[block];
        copy.exit = original.exit;
        copy.operands = original.operands;
        copy.edges = original.edges;
        block
    }

    /// Stores every definition that another block uses in a local, and reads that there. Returns whether there were any.
    pub fn demote_shared_values(self, function: &mut Function) -> bool {
        let mut shared = Table::<Value, Option<Shared>>::filled(None, function.insts.len());
        let mut homes = BitSet::new(function.blocks.len());
        for &Definition { original, home, .. } in &self.definitions {
            shared[original] = Some(Shared { home, local: None });
            homes.insert(home);
        }
        let old_locals = function.locals.len();
        // A value's uses come after its home in the order, and the copies are last.
        let is_home = |block: &Block| homes.contains(*block);
        for position in function.order.iter().position(is_home).unwrap_or(0)..function.order.len() {
            load_foreign_values(function, function.order[position], &mut shared);
        }
        if function.locals.len() == old_locals {
            return false;
        }
        // A copy may pass on a value of a block that was copied too, and whose local nothing else needs.
        let mut pending = self.definitions;
        loop {
            let needed: Vec<_> =
                pending.extract_if(.., |known| shared[known.original].is_some_and(|it| it.local.is_some())).collect();
            if needed.is_empty() {
                return true;
            }
            for Definition { original, home, value, block } in needed {
                let Some(Shared { local: Some(local), .. }) = shared[original] else { continue };
                let place = Place::local(local);
                let ty = function[original].ty;
                let load = load_if_foreign(function, block, value, &mut shared);
                function.blocks[block].insts.splice(..0, load);
                Builder { function, block }.store(place, ty, load.unwrap_or(value));
                Builder { function, block: home }.store(place, ty, original);
            }
        }
    }
}

/// A value with several definitions.
#[derive(Clone, Copy)]
struct Shared {
    home: Block,
    local: Option<Local>,
}

type SharedValues = Table<Value, Option<Shared>>;

/// A load, not yet placed, of a value that has several definitions in other blocks.
#[inline]
fn load_if_foreign(function: &mut Function, block: Block, value: Value, shared: &mut SharedValues) -> Option<Value> {
    let shared = shared[value].as_mut().filter(|shared| shared.home != block)?;
    let ty = function[value].ty;
    let local = *shared.local.get_or_insert_with(|| function.new_local(ty, LocalFlags::TEMPORARY));
    Some(function.insts.push(Inst::new(Op::LoadLocal { local, offset: 0, ty }, ty, [])))
}

fn load_foreign_values(function: &mut Function, block: Block, shared: &mut SharedValues) {
    let data = &function.blocks[block];
    let is_foreign = |value: Value| shared[value].is_some_and(|it| it.home != block);
    let mut in_exit = false;
    data.exit_uses().for_each(|value| in_exit |= is_foreign(value));
    if !in_exit && !data.insts.iter().any(|&value| function.any_arg(&function[value], |arg, _| is_foreign(arg))) {
        return;
    }
    let mut loads = Vec::new();
    function.map_uses(block, |function, value| {
        let load = load_if_foreign(function, block, value, shared);
        loads.extend(load);
        load.unwrap_or(value)
    });
    function.blocks[block].insts.splice(..0, loads);
}
