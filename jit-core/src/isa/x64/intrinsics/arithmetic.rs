//! The portable arithmetic for which x64 has no instruction, or none with .NET's results.

use crate::ir::{BinaryOp, Cond, Inst, Op, Throw, Type, Value};
use crate::isa::Features;
use crate::simd::Meaning::{self, *};
use crate::simd::{Extremum, Lane, Vectors};

/// In the immediate of `vrange`.
const RANGE_GREATER: u8 = 1;
const RANGE_BY_MAGNITUDE: u8 = 2;
const RANGE_KEEPS_SIGN: u8 = 4;
/// Tables of `vfixupimm`, with a digit for each kind of number, the two kinds of NaN last. A 1 takes the second operand.
const SECOND_IF_NAN: u64 = 0x0000_0011;
const SECOND_UNLESS_NAN: u64 = 0x1111_1100;

/// From the three products of 32-bit halves that reach the low 64 bits.
pub fn multiply_quadwords(v: &mut Vectors, a: Value, b: Value) -> Option<Value> {
    let size = v.size;
    let a_high = v.op_at(UnsignedShiftRight, &[a], 32)?;
    let b_high = v.op_at(UnsignedShiftRight, &[b], 32)?;
    let mut product = |x, y| v.with_lane(Lane::U32).named("Multiply", "vv", &[x, y], 0, size);
    let low = product(a, b)?;
    let crossed = [product(a_high, b)?, product(a, b_high)?];
    let middle = v.op(Add, &crossed)?;
    let middle = v.op_at(ShiftLeft, &[middle], 32)?;
    v.op(Add, &[low, middle])
}

/// The even and the odd bytes are each multiplied as words.
pub fn multiply_bytes(v: &mut Vectors, a: Value, b: Value) -> Option<Value> {
    let mut words = v.with_lane(Lane::U16);
    let low_byte = words.splat(u8::MAX.into());
    let even = words.op(Mul, &[a, b]).and_then(|product| words.op(And, &[product, low_byte]))?;
    let factors = [words.op_at(UnsignedShiftRight, &[a], u8::BITS as u8)?, words.op(AndNot, &[b, low_byte])?];
    let odd = words.op(Mul, &factors)?;
    words.op(Or, &[even, odd])
}

/// A shift of each lane by one scalar.
pub fn shift_by(v: &mut Vectors, meaning: Meaning, vector: Value, count: Value) -> Option<Value> {
    let lane = v.lane;
    let size = v.size;
    let shifted_splat = |v: &mut Vectors, op: BinaryOp, bits: i64| {
        let ty = lane.ty().widened();
        let bits = v.function().int(ty, bits);
        let shifted = v.builder.binary(op, ty, bits, count);
        v.op(Broadcast, &[shifted])
    };
    let name = match meaning {
        ShiftRightBy if lacks_arithmetic_shift(v) => {
            let sign = shifted_splat(v, BinaryOp::UShr, 1 << (lane.size() * u8::BITS - 1))?;
            let shifted = shift_by(v, UnsignedShiftRightBy, vector, count)?;
            return extend_sign(v, shifted, sign);
        }
        _ if lane.size() == 1 => {
            let op = if meaning == ShiftLeftBy { BinaryOp::Shl } else { BinaryOp::UShr };
            let kept = shifted_splat(v, op, u8::MAX.into())?;
            let shifted = shift_by(&mut v.with_lane(Lane::U16), meaning, vector, count)?;
            return v.op(And, &[shifted, kept]);
        }
        ShiftLeftBy => "ShiftLeftLogical",
        ShiftRightBy => "ShiftRightArithmetic",
        _ => "ShiftRightLogical",
    };
    let count = v.shaped(Type::V128, Lane::I32).row(FromScalar, &[count], 0)?;
    v.named(name, "vv", &[vector, count], 0, size)
}

pub fn lacks_arithmetic_shift(v: &Vectors) -> bool {
    v.lane.size() == 1 || v.lane.size() == 8 && !v.target.has(Features::AVX512)
}

/// Extends the sign that a logical shift moved down to the bit `sign`.
pub fn extend_sign(v: &mut Vectors, shifted: Value, sign: Value) -> Option<Value> {
    v.op(Xor, &[shifted, sign]).and_then(|flipped| v.op(Sub, &[flipped, sign]))
}

/// Divides `int`s as `double`s, whose quotient is never rounded up to the next integer.
pub fn divide(v: &mut Vectors, a: Value, b: Value) -> Option<Value> {
    let [zero, lowest, minus_one] = [0, i32::MIN, -1].map(|number| v.splat(number as u64));
    let by_zero = v.op(Equal, &[b, zero])?;
    throw_if_any(v, by_zero, Throw::DivideByZero)?;
    let differences = [v.op(Xor, &[a, lowest])?, v.op(Xor, &[b, minus_one])?];
    let overflows = v.op(Or, &differences).and_then(|either| v.op(Equal, &[either, zero]))?;
    throw_if_any(v, overflows, Throw::Overflow)?;
    quotients(v, a, b)
}

fn throw_if_any(v: &mut Vectors, lanes: Value, throw: Throw) -> Option<()> {
    let operands = [v.op(AnySet, &[lanes])?, v.function().int(Type::I32, 0)];
    v.builder.fold(Inst::new(Op::Check { cond: Cond::Eq, throw }, Type::Void, operands));
    Some(())
}

fn quotients(v: &mut Vectors, a: Value, b: Value) -> Option<Value> {
    let size = v.size;
    let Some(wide) =
        Type::vector_of_size(2 * size.size()).filter(|&wide| v.target.accelerates(wide) || size == Type::V128)
    else {
        let [low_a, low_b] = [v.lower_half(a)?, v.lower_half(b)?];
        let [high_a, high_b] = [v.op(UpperHalf, &[a])?, v.op(UpperHalf, &[b])?];
        let lower = quotients(&mut v.halved()?, low_a, low_b)?;
        let upper = quotients(&mut v.halved()?, high_a, high_b)?;
        return v.join_halves(lower, upper);
    };
    // Both rows serve every vector size.
    let mut widen = |ints| v.shaped(wide, Lane::I32).named("ConvertToVector256Double", "v", &[ints], 0, wide);
    let operands = [widen(a)?, widen(b)?];
    let mut doubles = v.shaped(wide, Lane::F64);
    let exact = doubles.op(Div, &operands)?;
    doubles.named("ConvertToVector256Int32WithTruncation", "v", &[exact], 0, size)
}

/// The instruction gives the lowest integer for NaN and for all that is out of range.
pub fn to_integer(v: &mut Vectors, a: Value) -> Option<Value> {
    let native = v.row(ToIntegerNative, &[a], 0)?;
    let limit =
        if v.lane == Lane::F32 { (-(i32::MIN as f32)).to_bits().into() } else { (-(i64::MIN as f64)).to_bits() };
    let limit = v.splat(limit);
    let too_high = v.op(GreaterOrEqual, &[a, limit])?;
    let ordered = v.op(Equal, &[a, a])?;
    v.op(Xor, &[native, too_high]).and_then(|saturated| v.op(And, &[saturated, ordered]))
}

/// The instruction gives the highest integer for all that is out of range, and a maximum gives its second operand for NaN.
pub fn to_unsigned(v: &mut Vectors, a: Value) -> Option<Value> {
    let zero = v.target.has(Features::AVX512).then(|| v.splat(0))?;
    v.row(Max, &[a, zero], 0).and_then(|positive| v.row(ToUnsignedNative, &[positive], 0))
}

/// `vrange` orders the zeros as .NET does. NaNs are put right before or after it.
pub fn extremum(v: &mut Vectors, kind: Extremum, a: Value, b: Value) -> Option<Value> {
    v.target.has(Features::AVX512).then_some(())?;
    let size = v.size;
    let bit = |flag, bit| if kind.contains(flag) { bit } else { 0 };
    let control =
        RANGE_KEEPS_SIGN | bit(Extremum::GREATER, RANGE_GREATER) | bit(Extremum::MAGNITUDE, RANGE_BY_MAGNITUDE);
    let table = v.splat(if kind.contains(Extremum::NUMBER) { SECOND_UNLESS_NAN } else { SECOND_IF_NAN });
    let choose = |v: &mut Vectors, first, second| v.named("Fixup", "vvvi", &[first, second, table], 0, size);
    if kind.contains(Extremum::NUMBER) {
        let b = choose(v, a, b)?;
        let a = choose(v, b, a)?;
        return v.named("Range", "vvi", &[a, b], control, size);
    }
    let chosen = v.named("Range", "vvi", &[a, b], control, size)?;
    choose(v, chosen, b).and_then(|chosen| choose(v, chosen, a))
}
