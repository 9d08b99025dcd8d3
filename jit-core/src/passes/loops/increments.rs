//! Moves the step of a counter below the last use of its old value, as in `array[index++]`. The two can then share a
//! register, and the back edges need no moves.

use crate::decisions::Decisions;
use crate::ir::{BinaryOp, Block, Conversion, Function, Inst, Op, Value};
use crate::session::Session;

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let cfg = session.take_cfg(function);
    if let Some(loops) = cfg.loops(function) {
        for &block in loops.order.iter().filter(|&&block| loops.innermost(block).is_some()) {
            sink_steps(function, block, &mut session.decisions);
        }
    }
    session.cfg = Some(cfg);
}

fn sink_steps(function: &mut Function, block: Block, decisions: &mut Decisions) {
    for position in (0..function.blocks[block].insts.len()).rev() {
        if let Some(target) = better_place(function, block, position)
            && decisions.allow(|| format!("sinking of {}", function.describe(function.blocks[block].insts[position])))
        {
            function.blocks[block].insts[position..=target].rotate_left(1);
        }
    }
}

/// The last place for the instruction at `position`, if it is a step whose old value is still used before there.
#[inline]
fn better_place(function: &Function, block: Block, position: usize) -> Option<usize> {
    /// Keeps the pass linear.
    const FURTHEST: usize = 48;
    let data = &function.blocks[block];
    let step = data.insts[position];
    let (old, _) = function.with_constant(step, BinaryOp::Add)?;
    if function[old].op != Op::BlockParam || function[step].ty.is_gc() {
        return None;
    }
    let uses = |user: Value, value: Value| function.any_arg(&function[user], |arg, _| arg == value);
    // An address or a comparison may be folded into a later instruction, which is then the real use. So the step goes as
    // far as it can, short of the comparison that ends the block.
    let can_pass = |&&other: &&Value| !uses(other, step) && data.operands.first() != Some(&other);
    let later = &data.insts[position + 1..];
    let passed = later.iter().take(FURTHEST).take_while(can_pass).count();
    later[..passed].iter().any(|&other| needs(function, other, old)).then_some(position + passed)
}

/// Whether an instruction uses a value, itself or through an address that will be folded into it.
fn needs(function: &Function, user: Value, value: Value) -> bool {
    let is_folded = |inst: &Inst| matches!(inst.op, Op::Index { .. } | Op::Convert(Conversion::ZeroExtend));
    function.any_arg(&function[user], |arg, inst| arg == value || is_folded(inst) && needs(function, arg, value))
}
