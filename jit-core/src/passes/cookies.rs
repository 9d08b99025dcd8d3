//! Stack cookies: stops the process when a buffer in the frame has been overrun.
//!
//! A cookie is a word of the frame that the prolog sets to the runtime's secret number. It lies just above the buffers,
//! so an overrun reaches it before it reaches a saved register or the return address. This pass checks it before every
//! return and tail call. The runtime checks it when an exception or the collector walks the frame.

use crate::ir::{
    Block, Builder, CallFlags, Cond, Exit, Function, Inst, Local, LocalFlags, Op, Place, Position, Throw, Type, Value,
};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    let Some(secret) = function.cookies.secret else { return };
    // The optimiser knows that all the accesses to a local that is not exposed are within its bounds.
    let may_overrun = |local: Local| {
        let data = &function.locals[local];
        function.is_unsafe_buffer(data) && (!session.optimize || data.flags.contains(LocalFlags::EXPOSED))
    };
    let is_buffer_address =
        |value: Value| matches!(function[value].op, Op::LocalAddress { local, .. } if may_overrun(local));
    let mut has_buffers = false;
    let mut grows_frame = false;
    for data in function.order.iter().map(|&block| &function.blocks[block]) {
        has_buffers |= data.exit_uses().any(is_buffer_address);
        for &value in &data.insts {
            match function[value].op {
                Op::StackAlloc { .. } => grows_frame = true,
                Op::StoreLocal { local, .. } => has_buffers |= may_overrun(local),
                _ => {}
            }
            has_buffers |= function.args(value).iter().copied().any(is_buffer_address);
        }
    }

    let mut new_cookie = || function.new_local(Type::I64, LocalFlags::RESIDENT | LocalFlags::TEMPORARY);
    let above_buffers = has_buffers.then(&mut new_cookie);
    let above_stack_allocs = grows_frame.then(new_cookie);
    function.cookies.above_buffers = above_buffers;
    function.cookies.above_stack_allocs = above_stack_allocs;
    for block in function.order.clone() {
        if function.blocks[block].exit == Exit::Return {
            function.cookies.locals().for_each(|cookie| check_before_exit(function, block, cookie, secret));
        }
    }
}

fn check_before_exit(function: &mut Function, block: Block, cookie: Local, secret: u64) {
    let is_tail_call =
        |op: Op| matches!(op, Op::Call(call) if function.calls[call].flags.contains(CallFlags::MUST_TAIL));
    let tail_call = function.blocks[block].insts.pop_if(|&mut last| is_tail_call(function.insts[last].op));
    let expected = function.int(Type::I64, secret as i64);
    let mut builder = Builder { function, block };
    let actual = builder.load(Place::local(cookie), Type::I64);
    let check = Op::Check { cond: Cond::Eq, throw: Throw::FailFast };
    let check = builder.push(Inst::new(check, Type::Void, [actual, expected]));
    if function.source.is_present() {
        function.source.set(check, Position::EPILOG);
    }
    function.blocks[block].insts.extend(tail_call);
}
