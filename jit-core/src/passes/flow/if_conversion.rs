//! If-conversion: a branch that only chooses between two cheap integers becomes a `Select`.

use crate::analysis::FlowGraph;
use crate::decisions::Decisions;
use crate::ir::{BinaryOp, Block, Builder, Conversion, Edge, Exit, Function, Inst, Op, Type, UnaryOp, Value};
use crate::session::Session;

/// The most instructions that run for nothing.
const MOST_SPECULATED: usize = 2;
/// Outside loops, so many if they are themselves a converted branch, as the second test of `&&` or `||` is.
const MOST_IN_CHAIN: usize = 9;
/// A branch that goes one way this often stays: the processor predicts it, and need not wait for the condition.
const PREDICTABLE: f32 = 0.98;

/// Where one edge of a branch leads, past a block of cheap instructions that only it reaches.
struct Arm<'f> {
    own_block: Option<Block>,
    /// The block that the arm leads to, or `None` if it returns.
    target: Option<Block>,
    args: &'f [Value],
}

pub fn run(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let cfg = session.take_cfg(function);
    let mut changed = false;
    for &block in cfg.graph.order.iter().rev() {
        changed |= convert_branch(function, &cfg.graph, block, &mut session.decisions).is_some();
    }
    session.cfg = (!changed).then_some(cfg);
}

#[inline]
fn arm<'f>(function: &'f Function, graph: &FlowGraph, block: Block, edge: usize) -> Option<Arm<'f>> {
    let edge = &function.blocks[block].edges[edge];
    let data = &function.blocks[edge.target];
    if graph.incoming(edge.target) > 1 {
        return Some(Arm { own_block: None, target: Some(edge.target), args: &edge.args });
    }
    let is_small = data.insts.len() <= MOST_SPECULATED || data.insts.len() <= allowance(function, edge.target);
    let is_cheap = || data.insts.iter().all(|&value| is_cheap(function, &function[value]));
    if data.exit == Exit::Branch
        || !is_small
        || !is_cheap()
        || data.weight == 0.0
        || !data.params.is_empty()
        || data.region != function.blocks[block].region
    {
        return None;
    }
    let own_block = Some(edge.target);
    match data.exit {
        Exit::Jump => Some(Arm { own_block, target: Some(data.edges[0].target), args: &data.edges[0].args }),
        Exit::Return => Some(Arm { own_block, target: None, args: &data.operands }),
        _ => None,
    }
}

#[inline(always)]
fn allowance(function: &Function, arm: Block) -> usize {
    let data = &function.blocks[arm];
    let is_chain = data.weight <= 1.0 && data.insts.last().is_some_and(|&last| function[last].op == Op::Select);
    if is_chain { MOST_IN_CHAIN } else { MOST_SPECULATED }
}

fn is_cheap(function: &Function, inst: &Inst) -> bool {
    use BinaryOp::{Add, And, Or, Shl, Shr, Sub, UShr, Xor};
    use Conversion::{Normalize, SignExtend, Truncate, ZeroExtend};
    if let Op::Compare(_) = inst.op {
        return function[inst.arg(0)].ty.is_integer();
    }
    matches!(inst.ty, Type::I32 | Type::I64)
        && matches!(
            inst.op,
            Op::Binary(Add | Sub | And | Or | Xor | Shl | Shr | UShr)
                | Op::Select
                | Op::Unary(UnaryOp::Neg | UnaryOp::Not)
                | Op::Convert(Normalize(_) | SignExtend | ZeroExtend | Truncate)
        )
}

fn convert_branch(function: &mut Function, graph: &FlowGraph, block: Block, decisions: &mut Decisions) -> Option<()> {
    let data = &function.blocks[block];
    if data.exit != Exit::Branch || data.edges.iter().any(|edge| edge.likelihood > PREDICTABLE) {
        return None;
    }
    let yes = arm(function, graph, block, 0)?;
    let no = arm(function, graph, block, 1)?;
    let own = [yes.own_block, no.own_block];
    let target = yes.target;
    let own_blocks = || own.into_iter().flatten();
    let speculated: usize = own_blocks().map(|own| function.blocks[own].insts.len()).sum();
    if target != no.target || speculated > own_blocks().map(|own| allowance(function, own)).max().unwrap_or(0) {
        return None;
    }
    let mut differing = (0..yes.args.len()).filter(|&index| !function.same_value(yes.args[index], no.args[index]));
    let index = differing.next().filter(|_| differing.next().is_none())?;
    let a = yes.args[index];
    let b = no.args[index];
    let ty = function[a].ty;
    let condition = function.blocks[block].operands[0];
    let compares_floats = function.branch_condition(block).is_some_and(|(_, left, _)| function[left].ty.is_float());
    let is_flag = matches!((function.as_int(a), function.as_int(b)), (Some(0), Some(1)) | (Some(1), Some(0)));
    if !ty.is_integer() || function[b].ty != ty || (compares_floats && !is_flag) {
        return None;
    }
    decisions.allow(|| format!("if-conversion of the branch on {}", function.describe(condition))).then_some(())?;

    let mut args = yes.args.to_vec();
    // The comparison stays next to its use.
    let comparison =
        function.blocks[block].insts.pop_if(|&mut last| last == condition && function.insts[last].is_pure());
    let moved: Vec<_> = own_blocks().flat_map(|own| std::mem::take(&mut function.blocks[own].insts)).collect();
    let needs_comparison = moved.iter().any(|&value| function.args(value).contains(&condition));
    let (before, after) = if needs_comparison { (comparison, None) } else { (None, comparison) };
    function.blocks[block].insts.extend(before.into_iter().chain(moved).chain(after));
    args[index] = Builder { function, block }.fold(Inst::new(Op::Select, ty, [condition, a, b]));
    match target {
        Some(target) => Builder { function, block }.jump(Edge::passing(target, args)),
        None => function.blocks[block].set_exit(Exit::Return, &args, &[]),
    }
    Some(())
}
