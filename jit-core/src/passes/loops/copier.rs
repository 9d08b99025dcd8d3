//! Copies whole loops.
//!
//! A copy gives the loop's values second definitions. Those that are used after the loop go into locals, and SSA
//! construction then merges them.

use rustc_hash::FxHashMap;

use crate::analysis::{Loop, Loops};
use crate::ir::{
    Block, BlockData, Builder, CallFlags, Edge, Function, Inst, Local, LocalFlags, Op, Place, Table, Value,
};

pub struct Copier {
    /// The loop that each block is, or was made for, a part of.
    owners: Table<Block, Option<Loop>>,
    /// The loop that defines each value, if that has been copied.
    copied: Table<Value, Option<Loop>>,
    /// Each value that was copied, and what takes its place in one copy.
    twins: Vec<(Value, Value)>,
}

/// The number of instructions in an innermost loop that lies in one region, if all of them may be copied.
pub fn copyable_size(function: &Function, loops: &Loops, id: Loop) -> Option<usize> {
    let region = function.blocks[loops.header(id)].region;
    let can_copy = |&value: &Value| match function[value].op {
        Op::Call(call) => !function.calls[call].flags.contains(CallFlags::RETURN_LABEL),
        Op::StackAlloc { .. } | Op::ReturnLabel => false,
        _ => true,
    };
    loops.blocks(id).iter().try_fold(0, |size, &block| {
        let data = &function.blocks[block];
        let is_plain = loops.innermost(block) == Some(id) && data.region == region && data.insts.iter().all(can_copy);
        is_plain.then_some(size + data.insts.len())
    })
}

/// The parameters of a block, and the results of its instructions.
pub fn definitions<'f>(function: &'f Function, block: Block) -> impl Iterator<Item = Value> + 'f {
    let data = &function.blocks[block];
    data.params.iter().copied().chain(data.insts.iter().flat_map(|&value| function.results_of(value)))
}

/// Makes a block that all the edges into a loop go through, and that jumps to its header with its own parameters.
pub fn new_preheader(function: &mut Function, header: Block, entries: &[crate::analysis::Predecessor]) -> Block {
    let weight = entries.iter().map(|source| function.blocks[source.block].weight).fold(0.0, f32::max);
    let preheader = function.new_block(function.blocks[header].region, weight);
    let params = function.blocks[header].params.clone();
    let args = params.into_iter().map(|param| function.new_block_param(preheader, function[param].ty)).collect();
    Builder { function, block: preheader }.jump(Edge::passing(header, args));
    for source in entries {
        function.blocks[source.block].edges[source.edge as usize].target = preheader;
    }
    preheader
}

impl Copier {
    pub fn new() -> Self {
        Self { owners: Table::default(), copied: Table::default(), twins: Vec::new() }
    }

    /// Says that a block may use the values of a loop as they are.
    pub fn adopt(&mut self, function: &Function, id: Loop, block: Block) {
        self.owners.resize(function.blocks.len(), None);
        self.owners[block] = Some(id);
    }

    /// Makes a copy that nothing leads to yet, and returns its blocks in the order of the loop's.
    pub fn copy(&mut self, function: &mut Function, loops: &Loops, id: Loop) -> Vec<Block> {
        let originals = loops.blocks(id);
        let first_twin = self.twins.len();
        let mut values = FxHashMap::default();
        let new_block =
            |&block: &Block| function.new_block(function.blocks[block].region, function.blocks[block].weight);
        let copies: Vec<_> = originals.iter().map(new_block).collect();
        for (&original, &block) in originals.iter().zip(&copies) {
            let BlockData { params, insts, exit, mut operands, mut edges, .. } = function.blocks[original].clone();
            values.extend(params.into_iter().map(|param| (param, function.new_block_param(block, function[param].ty))));
            for value in insts {
                let twin = copy_instruction(function, value, block, &values);
                values.extend(function.results_of(value).zip(function.results_of(twin)));
            }
            for value in operands.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.args)) {
                *value = values.get(value).copied().unwrap_or(*value);
            }
            for edge in &mut edges {
                edge.target = originals.iter().position(|&it| it == edge.target).map_or(edge.target, |at| copies[at]);
            }
            let data = &mut function.blocks[block];
            data.exit = exit;
            data.operands = operands;
            data.edges = edges;
            self.twins.extend(definitions(function, original).map(|value| (value, values[&value])));
            self.adopt(function, id, original);
            self.adopt(function, id, block);
        }
        self.copied.resize(function.insts.len(), None);
        self.twins[first_twin..].iter().for_each(|&(original, _)| self.copied[original] = Some(id));
        copies
    }

    /// Makes the blocks outside each copied loop read its values from locals. Returns whether any loop was copied.
    pub fn finish(mut self, function: &mut Function) -> bool {
        if self.owners.is_empty() {
            return false;
        }
        self.owners.resize(function.blocks.len(), None);
        let mut homes = Table::<Value, Option<Local>>::filled(None, function.insts.len());
        for block in function.order.clone() {
            self.load_foreign_values(function, block, &mut homes);
        }
        self.twins.iter().for_each(|&(original, twin)| homes[twin] = homes[original]);
        for (block, _) in self.owners.entries().filter(|(_, owner)| owner.is_some()) {
            let homed = |value: Value| Some((value, (*homes.get(value)?)?));
            for (value, local) in definitions(function, block).filter_map(homed).collect::<Vec<_>>() {
                let ty = function[value].ty;
                Builder { function, block }.store(Place::local(local), ty, value);
            }
        }
        true
    }

    fn load_foreign_values(&self, function: &mut Function, block: Block, homes: &mut Table<Value, Option<Local>>) {
        let is_foreign =
            |value: Value| self.copied.get(value).is_some_and(|&id| id.is_some() && id != self.owners[block]);
        let data = &function.blocks[block];
        let uses_foreign = |&value: &Value| function.any_arg(&function[value], |arg, _| is_foreign(arg));
        if !data.exit_uses().any(is_foreign) && !data.insts.iter().any(uses_foreign) {
            return;
        }
        let mut loads = Vec::new();
        function.map_uses(block, |function, value| {
            if !is_foreign(value) {
                return value;
            }
            let ty = function[value].ty;
            let local = *homes[value].get_or_insert_with(|| function.new_local(ty, LocalFlags::TEMPORARY));
            loads.push(function.insts.push(Inst::new(Op::LoadLocal { local, offset: 0, ty }, ty, [])));
            loads[loads.len() - 1]
        });
        function.blocks[block].insts.splice(..0, loads);
    }
}

fn copy_instruction(function: &mut Function, value: Value, block: Block, values: &FxHashMap<Value, Value>) -> Value {
    let Inst { mut op, ty, flags, .. } = function[value];
    if let Op::Call(call) = &mut op {
        *call = function.calls.push(function.calls[*call].clone());
    }
    let args: Vec<_> = function.args(value).iter().map(|arg| *values.get(arg).unwrap_or(arg)).collect();
    let further = function.results_of(value).skip(1).map(|result| function[result].ty);
    let results: Vec<_> = [ty].into_iter().chain(further).collect();
    let twin = Builder { function, block }.push_with_results(op, &args, &results);
    function.insts[twin].flags = flags;
    function.inherit_position(twin, value);
    twin
}
