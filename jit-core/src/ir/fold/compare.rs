//! Rules for comparisons, checks and selections.

use super::{Folded, Range, constant, forward, instead};
use crate::ir::{BinaryOp, Cond, Conversion, Flags, Function, Inst, Op, Throw, Type, Value};

/// The outcome of a comparison, if the definitions of its operands settle it.
pub fn decide(function: &Function, cond: Cond, a: Value, b: Value) -> Option<bool> {
    let left = &function[a];
    let right = &function[b];
    let point = |number: i64| Range::new(number, number);
    match (left.op, right.op) {
        _ if left.ty.is_float() => {
            Some(constant::float_compare(cond, constant::as_float(function, a)?, constant::as_float(function, b)?))
        }
        (Op::Address(x), Op::Address(y)) => point(x as i64).compare(cond, point(y as i64)),
        (Op::LocalAddress { local, offset: x }, Op::LocalAddress { local: other, offset: y }) if local == other => {
            point(x.wrapping_sub(y).into()).compare(cond, point(0)).filter(|_| matches!(cond, Cond::Eq | Cond::Ne))
        }
        (_, Op::Int(0)) if matches!(cond, Cond::Eq | Cond::Ne) && function.is_non_null(a) => Some(cond == Cond::Ne),
        (_, Op::Int(y)) => Range::of(function, a).compare(cond, point(y)),
        (Op::Int(x), _) => point(x).compare(cond, Range::of(function, b)),
        _ if a == b => point(0).compare(cond, point(0)),
        _ => None,
    }
}

/// The same comparison in a plainer form, if it has one.
fn restate(function: &mut Function, cond: Cond, a: Value, b: Value) -> Option<(Cond, Value, Value)> {
    let left = function[a];
    let right = function[b];
    let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
    match (left.op, right.op) {
        _ if left.is_floating() && !right.is_floating() => Some((cond.swapped(), b, a)),
        (_, Op::Int(0)) if cond == Cond::UGt => Some((Cond::Ne, a, b)),
        (_, Op::Int(0)) if cond == Cond::ULe => Some((Cond::Eq, a, b)),
        (Op::Binary(BinaryOp::Xor | BinaryOp::Sub), Op::Int(0)) if is_equality => {
            Some((cond, left.arg(0), left.arg(1)))
        }
        // Whether one bit is set.
        (Op::Binary(BinaryOp::And), Op::Int(bit @ 1..))
            if is_equality && bit.count_ones() == 1 && function.as_int(left.arg(1)) == Some(bit) =>
        {
            Some((cond.negated(left.ty), a, function.int(left.ty, 0)))
        }
        (Op::Convert(extension @ (Conversion::SignExtend | Conversion::ZeroExtend)), _) => {
            let signed = extension == Conversion::SignExtend;
            let narrow = match right.op {
                Op::Int(y) if if signed { i32::try_from(y).is_ok() } else { u32::try_from(y).is_ok() } => {
                    function.int(Type::I32, y)
                }
                op if op == left.op => right.arg(0),
                _ => return None,
            };
            Some((if signed { cond } else { cond.unsigned() }, left.arg(0), narrow))
        }
        _ => None,
    }
}

/// The comparison that gives the opposite of `value`, if that is one.
pub fn negation(function: &Function, value: Value) -> Option<Inst> {
    let inst = &function[value];
    let Op::Compare(cond) = inst.op else { return None };
    Some(Inst::new(Op::Compare(cond.negated(function[inst.arg(0)].ty)), Type::I32, [inst.arg(0), inst.arg(1)]))
}

/// Whether it compares what could be anything, in a way that no rule below looks into. Most comparisons do.
#[inline]
fn is_plain(left: &Inst, cond: Cond, right: &Inst) -> bool {
    let is_unknown = |inst: &Inst| {
        matches!(inst.op, Op::Param(_) | Op::BlockParam | Op::Call(_) | Op::Load { .. } | Op::LoadLocal { .. })
    };
    let is_whole_range = || match left.op {
        Op::Load { ty, .. } | Op::LoadLocal { ty, .. } => !ty.is_small(),
        _ => true,
    };
    is_unknown(left)
        && match right.op {
            Op::Int(_) => {
                matches!(cond, Cond::Eq | Cond::Ne)
                    && !left.flags.intersects(Flags::NON_NULL | Flags::LENGTH)
                    && is_whole_range()
            }
            _ => true,
        }
}

pub fn compare(function: &mut Function, inst: &Inst, cond: Cond) -> Option<Folded> {
    let a = inst.arg(0);
    let b = inst.arg(1);
    if is_plain(&function[a], cond, &function[b]) && a != b {
        return None;
    }
    if let Some(holds) = decide(function, cond, a, b) {
        return constant(function, Type::I32, holds.into());
    }
    if let Op::Compare(_) = function[a].op {
        match (cond, function.as_int(b)) {
            (Cond::Ne, Some(0)) | (Cond::Eq, Some(1)) => return Some(Folded::Value(a)),
            (Cond::Eq, Some(0)) | (Cond::Ne, Some(1)) => return negation(function, a).map(Folded::Inst),
            _ => {}
        }
    }
    let (cond, a, b) = restate(function, cond, a, b)?;
    instead(inst, Op::Compare(cond), [a, b])
}

pub fn check(function: &mut Function, inst: &Inst, cond: Cond, throw: Throw) -> Option<Folded> {
    if decide(function, cond, inst.arg(0), inst.arg(1)) == Some(true) {
        return Some(Folded::Nothing);
    }
    let (cond, a, b) = restate(function, cond, inst.arg(0), inst.arg(1))?;
    instead(inst, Op::Check { cond, throw }, [a, b])
}

pub fn select(function: &mut Function, inst: &Inst) -> Option<Folded> {
    let condition = inst.arg(0);
    let a = inst.arg(1);
    let b = inst.arg(2);
    match (function[condition].op, function.as_int(a), function.as_int(b)) {
        (Op::Int(known), ..) => forward(function, inst, if known != 0 { a } else { b }),
        _ if function.same_value(a, b) => forward(function, inst, a),
        (Op::Compare(_), Some(1), Some(0)) => forward(function, inst, condition),
        (_, Some(0), Some(1)) if inst.ty == Type::I32 => negation(function, condition).map(Folded::Inst),
        _ => None,
    }
}
