//! The operations on constants, exactly as the generated code would perform them.

use super::{bit_width, unsigned};
use crate::ir::{BinaryOp, Cond, Function, Op, Type, UnaryOp, Value};

/// The result of an operation on two integers, or `None` if it would throw.
pub fn binary(op: BinaryOp, ty: Type, a: i64, b: i64) -> Option<i64> {
    let bits = bit_width(ty);
    let x = unsigned(ty, a);
    let y = unsigned(ty, b);
    let count = b as u32 % bits;
    let overflows = b == -1 && a == -1 << (bits - 1);
    let rotated = |left: u32| (x << (left % bits) | x >> ((bits - left) % bits)) as i64;
    Some(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b).filter(|_| !overflows)?,
        BinaryOp::Rem => a.checked_rem(b).filter(|_| !overflows)?,
        BinaryOp::UDiv => x.checked_div(y)? as i64,
        BinaryOp::URem => x.checked_rem(y)? as i64,
        BinaryOp::MulHigh => ((i128::from(a) * i128::from(b)) >> bits) as i64,
        BinaryOp::UMulHigh => ((u128::from(x) * u128::from(y)) >> bits) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::UShr => (x >> count) as i64,
        BinaryOp::RotateLeft => rotated(count),
        BinaryOp::RotateRight => rotated(bits - count),
    })
}

pub fn unary(op: UnaryOp, ty: Type, a: i64) -> Option<i64> {
    let x = unsigned(ty, a);
    let spare = u64::BITS - bit_width(ty);
    Some(match op {
        UnaryOp::Neg => a.wrapping_neg(),
        UnaryOp::Not => !a,
        UnaryOp::ByteSwap => (x.swap_bytes() >> spare) as i64,
        UnaryOp::PopCount => x.count_ones().into(),
        UnaryOp::LeadingZeros => (x.leading_zeros() - spare).into(),
        UnaryOp::TrailingZeros => x.trailing_zeros().min(bit_width(ty)).into(),
        _ => return None,
    })
}

/// A floating-point constant, widened exactly.
pub fn as_float(function: &Function, value: Value) -> Option<f64> {
    match function[value].op {
        Op::Float(bits) if function[value].ty == Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Op::Float(bits) => Some(f64::from_bits(bits)),
        _ => None,
    }
}

/// An `F64` has over twice the digits of an `F32`, so rounding twice does no harm. Which NaN arises is up to the target.
pub fn float_binary(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    let result = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return None,
    };
    (!result.is_nan()).then_some(result)
}

pub fn float_unary(op: UnaryOp, a: f64) -> Option<f64> {
    let result = match op {
        UnaryOp::Neg => -a,
        UnaryOp::Abs => a.abs(),
        UnaryOp::Sqrt => a.sqrt(),
        UnaryOp::Floor => a.floor(),
        UnaryOp::Ceiling => a.ceil(),
        UnaryOp::Round => a.round_ties_even(),
        UnaryOp::Truncate => a.trunc(),
        _ => return None,
    };
    (!result.is_nan()).then_some(result)
}

pub fn float_compare(cond: Cond, a: f64, b: f64) -> bool {
    let unordered = a.is_nan() || b.is_nan();
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Lt => a < b,
        Cond::Le => a <= b,
        Cond::Gt => a > b,
        Cond::Ge => a >= b,
        Cond::ULt => unordered || a < b,
        Cond::ULe => unordered || a <= b,
        Cond::UGt => unordered || a > b,
        Cond::UGe => unordered || a >= b,
    }
}
