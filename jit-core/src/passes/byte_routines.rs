//! Does the work of the framework's routines that move, clear or compare bytes, where inlining and folding have shown their
//! number to be a small constant.

use crate::ir::fold::{self, Folded};
use crate::ir::{BinaryOp, Builder, CallFlags, Cond, Flags, Function, Inst, Layout, Op, Type, Value};
use crate::session::Session;

/// A copy of so many vectors still reads all before it writes, so its two ends may overlap.
const MOST_MOVED_VECTORS: u32 = 6;
const MOST_CLEARED_VECTORS: u32 = 8;
const MOST_COMPARED: u32 = 32;

const ROUTINES: CallFlags = CallFlags::MOVES_BYTES.union(CallFlags::CLEARS_BYTES).union(CallFlags::COMPARES_BYTES);

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.calls.iter().any(|call| call.flags.intersects(ROUTINES)) {
        return;
    }
    let widest = if session.target.accelerates(Type::V256) { Type::V256 } else { Type::V128 };
    let mut expanded = false;
    for block in function.order.clone() {
        let data = &function.blocks[block];
        if data.weight == 0.0 || data.insts.iter().all(|&value| small_routine(function, value, widest).is_none()) {
            continue;
        }
        expanded = true;
        for value in std::mem::take(&mut function.blocks[block].insts) {
            function.resolve_args(value);
            let routine = small_routine(function, value, widest);
            match routine.filter(|_| session.decisions.allow(|| format!("expansion of {}", function.describe(value)))) {
                Some((routine, size)) => expand(&mut Builder { function, block }, value, routine, size),
                None => keep(&mut Builder { function, block }, value),
            }
        }
    }
    if expanded {
        function.resolve_aliases();
    }
}

/// A test of a routine's result has become a test of a comparison, which folds.
fn keep(builder: &mut Builder, value: Value) {
    let function = &mut *builder.function;
    let inst = function[value];
    match matches!(inst.op, Op::Compare(_)).then(|| fold::simplify(function, inst)) {
        Some(Folded::Value(simpler)) => function.alias(value, simpler),
        Some(Folded::Inst(simpler)) => function.insts[value] = simpler,
        _ => {}
    }
    function.blocks[builder.block].insts.push(value);
}

/// The routine that an instruction calls and its number of bytes, if that is small.
fn small_routine(function: &Function, value: Value, widest: Type) -> Option<(CallFlags, u32)> {
    let Op::Call(call) = function[value].op else { return None };
    let routine = Some(function.calls[call].flags & ROUTINES).filter(|routine| !routine.is_empty())?;
    let most = match routine {
        CallFlags::MOVES_BYTES => MOST_MOVED_VECTORS * widest.size(),
        CallFlags::CLEARS_BYTES => MOST_CLEARED_VECTORS * widest.size(),
        _ => MOST_COMPARED,
    };
    let size = function.as_int(*function.args(value).last()?).filter(|size| (1..=most.into()).contains(size))?;
    let is_barred =
        |&arg: &Value| matches!(function[arg].op, Op::LocalAddress { local, .. } if function.has_references(local));
    (!function.args(value).iter().any(is_barred)).then_some((routine, size as u32))
}

fn expand(builder: &mut Builder, call: Value, routine: CallFlags, size: u32) {
    let function = &mut *builder.function;
    let inst = function[call];
    let first_new = function.insts.next_key();
    let place = |function: &Function, operand: usize| function.place(inst.arg(operand), 0, Flags::MAY_FAULT);
    let layout = function.layouts.push(Layout::opaque(size));
    match routine {
        CallFlags::MOVES_BYTES => builder.copy(place(builder.function, 0), place(builder.function, 1), layout),
        CallFlags::CLEARS_BYTES => builder.zero(place(builder.function, 0), layout),
        _ => {
            let same = compare(builder, &inst, size);
            builder.function.alias(call, same);
        }
    }
    builder.function.inherit_position(first_new, call);
}

/// Compares by the widest words that fit, of which the last may overlap the one before.
fn compare(builder: &mut Builder, call: &Inst, size: u32) -> Value {
    let ty = [Type::I64, Type::I32, Type::U16].into_iter().find(|ty| ty.size() <= size).unwrap_or(Type::U8);
    let zero = builder.function.zero(ty);
    let difference = (0..size).step_by(ty.size() as usize).fold(zero, |difference, start| {
        let offset = start.min(size - ty.size()) as i32;
        let [a, b] =
            [0, 1].map(|side| builder.load(builder.function.place(call.arg(side), offset, Flags::MAY_FAULT), ty));
        let differing = builder.binary(BinaryOp::Xor, ty.widened(), a, b);
        builder.binary(BinaryOp::Or, ty.widened(), difference, differing)
    });
    builder.compare(Cond::Eq, difference, zero)
}
