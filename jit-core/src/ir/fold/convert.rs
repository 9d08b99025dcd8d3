//! Rules for conversions, and for bits that nothing looks at.

use super::{Folded, Range, bit_width, constant, forward, instead, unsigned};
use crate::ir::Conversion::{self, Bits, FloatToFloat, Normalize, Retype, SignExtend, Truncate, ZeroExtend};
use crate::ir::{BinaryOp, Function, Inst, Op, Type, Value};

pub fn convert(function: &mut Function, inst: &Inst, conversion: Conversion) -> Option<Folded> {
    let a = inst.arg(0);
    let operand = function[a];
    match (conversion, operand.op) {
        (_, Op::Int(number)) => of_integer(function, conversion, inst.ty, operand.ty, number),
        (Bits, Op::Float(bits)) if inst.ty.is_integer() => constant(function, inst.ty, bits as i64),
        (_, Op::Float(_)) => of_float(function, conversion, inst.ty, constant::as_float(function, a)?),
        (Retype, Op::Address(_) | Op::LocalAddress { .. }) => Some(Folded::Value(a)),
        (Retype | FloatToFloat, _) if operand.ty == inst.ty => Some(Folded::Value(a)),
        (Truncate, Op::Convert(SignExtend | ZeroExtend)) => Some(Folded::Value(operand.arg(0))),
        (Bits, Op::Convert(Bits)) if operand.ty.size() >= inst.ty.size() => forward(function, inst, operand.arg(0)),
        (FloatToFloat, Op::Convert(FloatToFloat)) if inst.ty == Type::F32 => forward(function, inst, operand.arg(0)),
        (Normalize(ty), _) if Range::of(function, a).within(Range::of_type(ty)) => Some(Folded::Value(a)),
        (Normalize(ty), _) => stored_bits(function, inst, ty, 0),
        (Truncate, _) => {
            Some(low_bits(function, a, i32::BITS)).filter(|&low| low != a).and_then(|low| instead(inst, inst.op, [low]))
        }
        (SignExtend | ZeroExtend, Op::Convert(Truncate)) => {
            let kept =
                if conversion == SignExtend { Range::of_type(Type::I32) } else { Range::new(0, u32::MAX.into()) };
            forward(function, inst, operand.arg(0)).filter(|_| Range::of(function, operand.arg(0)).within(kept))
        }
        (SignExtend, _) if Range::of(function, a).low >= 0 => instead(inst, Op::Convert(ZeroExtend), [a]),
        _ => None,
    }
}

fn of_integer(function: &mut Function, conversion: Conversion, to: Type, from: Type, number: i64) -> Option<Folded> {
    let value = match conversion {
        Normalize(Type::I8) => function.int(to, (number as i8).into()),
        Normalize(Type::I16) => function.int(to, (number as i16).into()),
        Normalize(ty) => function.int(to, number & Range::of_type(ty).high),
        ZeroExtend => function.int(to, unsigned(from, number) as i64),
        SignExtend | Truncate => function.int(to, number),
        Retype if number == 0 || to != Type::Ref => function.int(to, number),
        // Rounded once, straight to the narrow type.
        Conversion::IntToFloat if to == Type::F32 => function.float(to, (number as f32).into()),
        Conversion::UintToFloat if to == Type::F32 => function.float(to, (number as u64 as f32).into()),
        Conversion::IntToFloat => function.float(to, number as f64),
        Conversion::UintToFloat => function.float(to, number as u64 as f64),
        Bits if to.is_float() && to.size() == from.size() => {
            function.insts.push(Inst::new(Op::Float(unsigned(from, number)), to, []))
        }
        _ => return None,
    };
    Some(Folded::Value(value))
}

/// Rust's casts saturate as .NET's do.
fn of_float(function: &mut Function, conversion: Conversion, to: Type, number: f64) -> Option<Folded> {
    let value = match (conversion, to) {
        (Conversion::FloatToInt, Type::I32) => function.int(to, (number as i32).into()),
        (Conversion::FloatToInt, _) => function.int(to, number as i64),
        (Conversion::FloatToUint, Type::I32) => function.int(to, (number as u32).into()),
        (Conversion::FloatToUint, _) => function.int(to, number as u64 as i64),
        (FloatToFloat, _) if !number.is_nan() => function.float(to, number),
        _ => return None,
    };
    Some(Folded::Value(value))
}

/// Simplifies an operand of which only as much as fits `ty` matters.
#[inline]
pub fn stored_bits(function: &Function, inst: &Inst, ty: Type, operand: usize) -> Option<Folded> {
    if !ty.is_small() {
        return None;
    }
    let mut simpler = *inst;
    simpler.operands[operand] = low_bits(function, inst.arg(operand), bit_width(ty));
    (simpler.arg(operand) != inst.arg(operand)).then_some(Folded::Inst(simpler))
}

/// A value of the same type whose lowest `bits` bits are those of `value`, with operations on the others stripped.
pub fn low_bits(function: &Function, mut value: Value, bits: u32) -> Value {
    loop {
        let inst = &function[value];
        let is_clear = |operand: Value| match function.with_constant(operand, BinaryOp::Shl) {
            Some((_, count)) => count as u32 % bit_width(inst.ty) >= bits,
            None => function.as_int(operand).is_some_and(|number| number.trailing_zeros() >= bits),
        };
        value = match inst.op {
            Op::Convert(Normalize(ty)) if bit_width(ty) >= bits => inst.arg(0),
            Op::Binary(BinaryOp::And) if function.as_int(inst.arg(1)).is_some_and(|n| n.trailing_ones() >= bits) => {
                inst.arg(0)
            }
            Op::Binary(BinaryOp::Or) if is_clear(inst.arg(1)) => inst.arg(0),
            Op::Binary(BinaryOp::Or) if is_clear(inst.arg(0)) => inst.arg(1),
            _ => return value,
        };
    }
}

/// The conversion, if any, that does what storing a value and loading it as `to`, a type of the same size, would.
pub fn reinterpretation(function: &Function, value: Value, to: Type) -> Option<Conversion> {
    match (function[value].ty, to) {
        _ if to.is_small() => Some(Conversion::Normalize(to)),
        (Type::Ref, Type::ByRef) => None,
        (from, _) if from == to => None,
        (from, _) if from.is_integer() && to.is_integer() => Some(Conversion::Retype),
        _ => Some(Conversion::Bits),
    }
}
