//! Turns a method's tail calls of itself into a loop, which spares the epilog and the prolog and lets LICM work on it.

use crate::analysis::tail_calls::{frame_is_needed, tail_call};
use crate::ir::{Block, BlockData, Builder, CallFlags, Edge, Function, Inst, LocalFlags, Op, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.calls.iter().any(|call| call.flags.contains(CallFlags::RECURSIVE)) || !can_start_again(function) {
        return;
    }
    let mut sites = function.order.clone();
    sites.retain(|&block| {
        tail_call(function, block).is_some_and(|value| passes_every_parameter(function, value))
            && session.decisions.allow(|| format!("loop for the tail recursion in {block:?}"))
    });
    if sites.is_empty() {
        return;
    }
    session.cfg = None;
    let (header, parameters) = split_entry(function);
    for block in sites.into_iter().map(|block| if block == Block::ENTRY { header } else { block }) {
        let call = function.blocks[block].insts.pop().expect("the block ends in a call");
        let args = parameters.iter().filter_map(|&parameter| argument_for(function, call, parameter)).collect();
        Builder { function, block }.jump(Edge::passing(header, args));
    }
}

/// Whether the prolog does nothing that a second round would need again.
fn can_start_again(function: &Function) -> bool {
    let is_zeroed = |value: Value| match function[value].op {
        Op::LoadLocal { local, .. } | Op::LocalAddress { local, .. } => {
            let data = &function.locals[local];
            // The prolog zeroes references even without the flag, and `zeroing` drops the stores that repeat that.
            data.flags.contains(LocalFlags::ZEROED) || function.has_references(local) || data.incoming.is_some()
        }
        _ => false,
    };
    let relies_on_prolog = |&value: &Value| is_zeroed(value) || function.args(value).iter().any(|&arg| is_zeroed(arg));
    !function.has_handlers()
        && function.generic_context.is_none()
        && !frame_is_needed(function)
        && !function.order.iter().any(|&block| function.blocks[block].insts.iter().any(relies_on_prolog))
}

fn passes_every_parameter(function: &Function, call: Value) -> bool {
    let is_recursive =
        matches!(function[call].op, Op::Call(id) if function.calls[id].flags.contains(CallFlags::RECURSIVE));
    let mut parameters =
        function.blocks[Block::ENTRY].insts.iter().filter(|&&it| matches!(function[it].op, Op::Param(_)));
    is_recursive && parameters.all(|&parameter| argument_for(function, call, parameter).is_some())
}

fn argument_for(function: &Function, call: Value, parameter: Value) -> Option<Value> {
    let (Op::Call(id), Op::Param(location)) = (function[call].op, function[parameter].op) else { return None };
    let index = function.calls[id].arguments.iter().position(|argument| argument.location == location)?;
    let argument = function.args(call)[index];
    (function[argument].ty == function[parameter].ty).then_some(argument)
}

/// Moves all but the parameters into a new block, which takes them. Returns that block and the parameters.
fn split_entry(function: &mut Function) -> (Block, Vec<Value>) {
    let entry = &function.blocks[Block::ENTRY];
    let empty = BlockData::new(entry.region, entry.weight);
    let header = function.new_block(empty.region, empty.weight);
    let mut body = std::mem::replace(&mut function.blocks[Block::ENTRY], empty);
    let count = body.insts.partition_point(|&value| matches!(function[value].op, Op::Param(_)));
    // The header's parameters take the numbers of the method's, so that no use has to change.
    body.params = body.insts.drain(..count).collect();
    let mut builder = Builder { function, block: Block::ENTRY };
    let replace = |&old: &Value| {
        let inst = builder.function[old];
        builder.function.insts[old] = Inst::new(Op::BlockParam, inst.ty, []);
        builder.push(inst)
    };
    let parameters: Vec<_> = body.params.iter().map(replace).collect();
    builder.jump(Edge::new(header, &parameters));
    function.blocks[header] = body;
    (header, parameters)
}
