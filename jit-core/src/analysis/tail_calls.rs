//! Which calls can become jumps.

use crate::ir::{Block, CallFlags, Exit, Function, LocalFlags, Op, Region, Value};

/// The block's last instruction, if it is a call whose results the method returns as they are.
#[inline(always)]
pub fn tail_call(function: &Function, block: Block) -> Option<Value> {
    let data = &function.blocks[block];
    if !matches!(data.exit, Exit::Jump | Exit::Return) {
        return None;
    }
    let value = *data.insts.last()?;
    let Op::Call(call) = function[value].op else { return None };
    let call = Some(&function.calls[call]).filter(|call| call.flags.contains(CallFlags::MAY_TAIL))?;
    let (exit, args) = match data.exit {
        Exit::Jump => (&function.blocks[data.edges[0].target], &data.edges[0].args[..]),
        _ => (data, &[][..]),
    };
    let returned = |operand: Value| {
        exit.params.iter().zip(args).find(|(param, _)| **param == operand).map_or(operand, |(_, &arg)| arg)
    };
    let returns_results = exit.exit == Exit::Return
        && (data.exit == Exit::Return || exit.insts.is_empty())
        && call.results.starts_with(&function.results)
        && exit.operands.iter().enumerate().all(|(index, &operand)| returned(operand) == value.result(index));
    let eligible = call.stack_bytes == 0 && call.transition.is_none() && data.region == Region::BODY;
    let passes_local = || function.args(value).iter().any(|&arg| matches!(function[arg].op, Op::LocalAddress { .. }));
    (eligible && returns_results && !passes_local()).then_some(value)
}

pub fn frame_is_needed(function: &Function) -> bool {
    let held = LocalFlags::EXPOSED | LocalFlags::PINNED | LocalFlags::RESIDENT;
    function.reverse_pinvoke_frame.is_some()
        || function.locals.iter().any(|local| local.flags.intersects(held))
        || function.insts.iter().any(|inst| matches!(inst.op, Op::StackAlloc { .. }))
}
