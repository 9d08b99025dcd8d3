//! Rules for arithmetic, logic and shifts.

use super::convert::low_bits;
use super::{Folded, Range, bit_width, constant, forward, instead, unsigned};
use crate::ir::BinaryOp::{
    self, Add, And, Div, Mul, Or, Rem, RotateLeft, RotateRight, Shl, Shr, Sub, UDiv, URem, UShr, Xor,
};
use crate::ir::{Conversion, Function, Inst, Op, Type, UnaryOp, Value};

pub fn unary(function: &mut Function, inst: &Inst, op: UnaryOp) -> Option<Folded> {
    let operand = function[inst.arg(0)];
    match operand.op {
        Op::Int(a) => constant(function, inst.ty, constant::unary(op, inst.ty, a)?),
        Op::Float(_) => {
            let result = constant::float_unary(op, constant::as_float(function, inst.arg(0))?)?;
            Some(Folded::Value(function.float(inst.ty, result)))
        }
        Op::Unary(UnaryOp::Neg | UnaryOp::Not | UnaryOp::ByteSwap) if operand.op == inst.op => {
            Some(Folded::Value(operand.arg(0)))
        }
        _ => None,
    }
}

pub fn float_binary(function: &mut Function, inst: &Inst, op: BinaryOp) -> Option<Folded> {
    let a = inst.arg(0);
    let b = inst.arg(1);
    match (op, constant::as_float(function, a), constant::as_float(function, b)) {
        (_, Some(x), Some(y)) => Some(Folded::Value(function.float(inst.ty, constant::float_binary(op, x, y)?))),
        (Add | Mul, Some(x), None) if !x.is_nan() => instead(inst, inst.op, [b, a]),
        (Mul, None, Some(2.0)) => instead(inst, Op::Binary(Add), [a, a]),
        (Mul, None, Some(1.0)) => Some(Folded::Value(a)),
        (Div, None, Some(y)) if has_exact_reciprocal(y) => {
            instead(inst, Op::Binary(Mul), [a, function.float(inst.ty, y.recip())])
        }
        _ => None,
    }
}

fn has_exact_reciprocal(value: f64) -> bool {
    let is_power_of_two = value.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    is_power_of_two && (value as f32).is_normal() && (value.recip() as f32).is_normal()
}

pub fn binary(function: &mut Function, inst: &Inst, op: BinaryOp) -> Option<Folded> {
    let a = inst.arg(0);
    let b = inst.arg(1);
    match (function.as_int(a), function.as_int(b)) {
        (Some(x), Some(y)) if !inst.ty.is_gc() => constant(function, inst.ty, constant::binary(op, inst.ty, x, y)?),
        (_, Some(y)) => by_constant(function, inst, op, a, y),
        (Some(_), None) if op.is_commutative() && !function[a].ty.is_gc() => instead(inst, inst.op, [b, a]),
        (Some(0), None) if op == Sub && !function[b].ty.is_gc() => instead(inst, Op::Unary(UnaryOp::Neg), [b]),
        _ => of_variables(function, inst, op, a, b),
    }
}

fn with_operand(function: &mut Function, inst: &Inst, op: BinaryOp, a: Value, b: i64) -> Option<Folded> {
    let ty = match op {
        Shl | Shr | UShr | RotateLeft | RotateRight => Type::I32,
        _ => inst.ty.min(Type::I64),
    };
    instead(inst, Op::Binary(op), [a, function.int(ty, b)])
}

fn by_constant(function: &mut Function, inst: &Inst, op: BinaryOp, a: Value, b: i64) -> Option<Folded> {
    let bits = unsigned(inst.ty, b);
    let exponent = i64::from(bits.trailing_zeros());
    match (op, b) {
        (Shl | Shr | UShr | RotateLeft | RotateRight, _) => shift(function, inst, op, a, b),
        (Add | Or | Xor, 0) | (Mul | Div | UDiv, 1) | (And, -1) => forward(function, inst, a),
        (Mul | And, 0) | (Or, -1) => constant(function, inst.ty, b),
        (Rem | URem, 1) => constant(function, inst.ty, 0),
        (Mul, -1) => instead(inst, Op::Unary(UnaryOp::Neg), [a]),
        (Xor, -1) => instead(inst, Op::Unary(UnaryOp::Not), [a]),
        (Sub, _) => with_operand(function, inst, Add, a, b.wrapping_neg()),
        (Add | Mul | And | Or | Xor, _)
            if let Some((inner, first)) = function.with_constant(a, op)
                && function[a].ty == inst.ty =>
        {
            with_operand(function, inst, op, inner, constant::binary(op, inst.ty, first, b)?)
        }
        (Add, _) => super::address::displace(function, inst, a, b),
        (Mul, _) if bits.is_power_of_two() => with_operand(function, inst, Shl, a, exponent),
        (UDiv, _) if bits.is_power_of_two() => with_operand(function, inst, UShr, a, exponent),
        (URem, _) if bits.is_power_of_two() => with_operand(function, inst, And, a, b.wrapping_sub(1)),
        (Div | Rem, 2..) if Range::of(function, a).low >= 0 => {
            with_operand(function, inst, if op == Div { UDiv } else { URem }, a, b)
        }
        (Xor, 1) => super::compare::negation(function, a).map(Folded::Inst),
        (And, _) => mask(function, inst, a, b),
        _ => None,
    }
}

fn mask(function: &mut Function, inst: &Inst, a: Value, mask: i64) -> Option<Folded> {
    let possible = Range::of(function, a).mask();
    let essence = low_bits(function, a, u64::BITS - unsigned(inst.ty, mask).leading_zeros());
    match (inst.ty, mask) {
        _ if possible & !mask == 0 => forward(function, inst, a),
        _ if possible & mask == 0 => constant(function, inst.ty, 0),
        _ if essence != a => instead(inst, inst.op, [essence, inst.arg(1)]),
        (Type::I32, 0xFF) => instead(inst, Op::Convert(Conversion::Normalize(Type::U8)), [a]),
        (Type::I32, 0xFFFF) => instead(inst, Op::Convert(Conversion::Normalize(Type::U16)), [a]),
        _ => None,
    }
}

fn shift(function: &mut Function, inst: &Inst, op: BinaryOp, a: Value, count: i64) -> Option<Folded> {
    let width = i64::from(bit_width(inst.ty));
    if count == 0 {
        return forward(function, inst, a);
    } else if !(0..width).contains(&count) {
        return with_operand(function, inst, op, a, count & (width - 1));
    }
    let operand = function[a];
    let fits = |value: Value, bits: i64| Range::of(function, value).mask() as u64 >> bits == 0;
    match (op, operand.op) {
        (Shl | Shr | UShr, _)
            if let Some((inner, first @ 0..)) = function.with_constant(a, op)
                && first + count < width =>
        {
            with_operand(function, inst, op, inner, first + count)
        }
        (Shr | UShr, _) if fits(a, count) => constant(function, inst.ty, 0),
        // These two take apart what was packed into one register.
        (UShr, Op::Binary(Or)) => {
            let low = [0, 1].into_iter().find(|&side| fits(operand.arg(side), count))?;
            instead(inst, inst.op, [operand.arg(1 - low), inst.arg(1)])
        }
        (UShr, Op::Binary(Shl)) if function.as_int(operand.arg(1)) == Some(count) => {
            fits(operand.arg(0), width - count).then_some(Folded::Value(operand.arg(0)))
        }
        _ => None,
    }
}

fn of_variables(function: &mut Function, inst: &Inst, op: BinaryOp, a: Value, b: Value) -> Option<Folded> {
    let left = &function[a];
    let right = &function[b];
    match (op, left.op, right.op) {
        (And | Or, ..) if a == b => forward(function, inst, a),
        (Sub | Xor, ..) if a == b => constant(function, inst.ty, 0),
        (Shl | Shr | UShr | RotateLeft | RotateRight, ..) => {
            let count = low_bits(function, b, bit_width(inst.ty).trailing_zeros());
            instead(inst, inst.op, [a, count]).filter(|_| count != b)
        }
        (Add, _, Op::Unary(UnaryOp::Neg)) => instead(inst, Op::Binary(Sub), [a, right.arg(0)]),
        (Sub, Op::Binary(Add), _) if left.arg(0) == b && left.ty == right.ty => forward(function, inst, left.arg(1)),
        (Sub, Op::Binary(Add), _) if left.arg(1) == b => forward(function, inst, left.arg(0)),
        (Or, Op::Binary(Shl), Op::Binary(UShr)) => rotation(function, inst, left, right),
        (Or, Op::Binary(UShr), Op::Binary(Shl)) => {
            rotation(function, inst, right, left).or_else(|| super::repack::or(function, inst))
        }
        (Or, ..) if !inst.ty.is_gc() => super::repack::or(function, inst),
        _ => None,
    }
}

/// Two shifts of one value whose counts add up to its width.
fn rotation(function: &Function, inst: &Inst, left: &Inst, right: &Inst) -> Option<Folded> {
    let wraps = |count: i64| count % i64::from(bit_width(inst.ty)) == 0;
    let complements = |count: Value, other: Value| match function[other].op {
        Op::Int(other) => function.as_int(count).is_some_and(|count| wraps(count + other)),
        Op::Unary(UnaryOp::Neg) => function[other].arg(0) == count,
        Op::Binary(Sub) => {
            function[other].arg(1) == count && function.as_int(function[other].arg(0)).is_some_and(wraps)
        }
        _ => false,
    };
    let value = left.arg(0);
    let up = left.arg(1);
    let down = right.arg(1);
    if value != right.arg(0) {
        None
    } else if complements(up, down) {
        instead(inst, Op::Binary(RotateLeft), [value, up])
    } else {
        instead(inst, Op::Binary(RotateRight), [value, down]).filter(|_| complements(down, up))
    }
}

pub fn checked(function: &mut Function, inst: &Inst, op: BinaryOp, signed: bool) -> Option<Folded> {
    let a = inst.arg(0);
    let b = inst.arg(1);
    if op.is_commutative() && !inst.ty.is_gc() && function.as_int(a).is_some() && function.as_int(b).is_none() {
        return instead(inst, inst.op, [b, a]);
    }
    let is_identity = function.as_int(b) == Some(i64::from(op == Mul));
    let fits = Range::cannot_overflow(op, signed, inst.ty, Range::of(function, a), Range::of(function, b));
    instead(inst, Op::Binary(op), [a, b]).filter(|_| is_identity || fits)
}
