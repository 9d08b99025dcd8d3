//! The portable operations that take several of x64's rows, or a row with a computed immediate.

use super::{arithmetic, shuffle};
use crate::ir::{Cond, Type, Value};
use crate::isa::Features;
use crate::simd::{Extremum, Lane, Meaning, Vectors};

/// Puts the quadwords 0, 2, 1, 3 in order after a pack of 256 bits.
const INTERLEAVE_QUADWORDS: u8 = 0xD8;
const EVEN_DWORDS_OF_BOTH: u8 = 0x88;

/// `None` leaves the operation to a row of its own.
pub fn compose(v: &mut Vectors, meaning: Meaning, args: &[Value], immediate: u8) -> Option<Value> {
    use Meaning::*;
    let a = *args.first()?;
    let size = v.size;
    let lane = v.lane;
    let (extract, insert) = if size == Type::V512 {
        ("ExtractVector256", "InsertVector256")
    } else {
        ("ExtractVector128", "InsertVector128")
    };
    match meaning {
        Broadcast => broadcast(v, a),
        GetLane => get_lane(v, a, immediate),
        SetLane => set_lane(v, a, args[1], immediate),
        UpperHalf if size > Type::V128 => match v.function().as_vector(a) {
            Some(bytes) => {
                let half = v.halved()?.size;
                Some(v.function().vector_of_lanes(half, Lane::U8, |index| bytes[half.size() as usize + index].into()))
            }
            None => v.halved().map(|half| half.size).and_then(|half| v.named(extract, "vi", args, 1, half)),
        },
        WithUpperHalf if size > Type::V128 => match (v.function().as_vector(a), v.function().as_vector(args[1])) {
            (Some(lower), Some(upper)) => {
                let half = size.size() as usize / 2;
                let byte = |index: usize| if index < half { lower[index] } else { upper[index - half] };
                Some(v.function().vector_of_lanes(size, Lane::U8, |index| byte(index).into()))
            }
            _ => v.named(insert, "vvi", args, 1, size),
        },
        Select if is_comparison(v, a) && !v.target.has(Features::AVX512) => {
            v.with_lane(Lane::U8).named("BlendVariable", "vvv", &[args[2], args[1], a], 0, size)
        }
        AllSet if let Some(answer) = are_equal(v, a) => Some(answer),
        SignBits | AllSet | AnySet => sign_bits(v, meaning, a),
        ShiftLeft | UnsignedShiftRight if lane.size() == 1 => {
            let shifted = v.with_lane(Lane::U16).row(meaning, args, immediate)?;
            let kept = v.splat(if meaning == ShiftLeft { 0xFF << immediate } else { 0xFF >> immediate });
            v.op(And, &[shifted, kept])
        }
        ShiftRight if arithmetic::lacks_arithmetic_shift(v) => {
            let shifted = v.op_at(UnsignedShiftRight, args, immediate)?;
            let sign = v.splat(1 << (lane.size() * 8 - 1 - u32::from(immediate)));
            arithmetic::extend_sign(v, shifted, sign)
        }
        ShiftLeftBy | ShiftRightBy | UnsignedShiftRightBy => arithmetic::shift_by(v, meaning, a, args[1]),
        Mul if lane.size() == 1 => arithmetic::multiply_bytes(v, a, args[1]),
        Mul if lane.size() == 8 && !lane.is_float() && !v.target.has(Features::AVX512) => {
            arithmetic::multiply_quadwords(v, a, args[1])
        }
        Div if lane == Lane::I32 => arithmetic::divide(v, a, args[1]),
        FloatExtremum => arithmetic::extremum(v, Extremum::from_bits_retain(immediate), a, args[1]),
        WidenUpper if size == Type::V128 => {
            let upper = v.with_lane(Lane::U64).named("UnpackHigh", "vv", &[a, a], 0, size)?;
            v.row(WidenLower, &[upper], 0)
        }
        WidenUpper => v.op(UpperHalf, args).and_then(|upper| v.row(WidenLower, &[upper], 0)),
        Narrow if size == Type::V512 => narrow_halves(v, a, args[1]),
        Narrow => narrow(v, a, args[1]),
        ToInteger => arithmetic::to_integer(v, a),
        ToUnsigned => arithmetic::to_unsigned(v, a),
        ShuffleNative if size == Type::V128 && lane.size() == 1 || v.function().as_vector(args[1]).is_none() => {
            shuffle::permute(&mut v.with_lane(Lane::unsigned(lane.size())), a, args[1])
        }
        Shuffle => shuffle::shuffle(&mut v.with_lane(Lane::unsigned(lane.size())), a, args[1]),
        _ => None,
    }
}

fn is_comparison(v: &mut Vectors, value: Value) -> bool {
    let meaning = v.function()[value].intrinsic().and_then(|intrinsic| intrinsic.meaning());
    matches!(meaning, Some(Meaning::Equal | Meaning::Greater | Meaning::GreaterOrEqual))
}

fn broadcast(v: &mut Vectors, scalar: Value) -> Option<Value> {
    if let Some(bits) = v.function().scalar_bits(scalar) {
        return Some(v.splat(bits));
    }
    let first = v.shaped(Type::V128, v.lane).op(Meaning::FromScalar, &[scalar])?;
    let name = if v.size == Type::V512 { "BroadcastScalarToVector512" } else { "BroadcastScalarToVector256" };
    v.named(name, "v", &[first], 0, v.size)
}

/// The half of a wide vector that holds a lane, and the lane's index in it.
fn half_with_lane(v: &mut Vectors, vector: Value, index: u8) -> Option<(Value, u8)> {
    let lanes = v.count() as u8 / 2;
    Some((if index < lanes { v.lower_half(vector)? } else { v.op(Meaning::UpperHalf, &[vector])? }, index % lanes))
}

fn get_lane(v: &mut Vectors, vector: Value, index: u8) -> Option<Value> {
    let ty = v.lane.ty();
    match v.lane {
        _ if v.size > Type::V128 => {
            let (half, index) = half_with_lane(v, vector, index)?;
            v.halved()?.lane_of(half, index.into())
        }
        Lane::F32 | Lane::F64 if index == 0 => v.reinterpret(vector, ty),
        Lane::I8 | Lane::I16 => {
            let bits = v.with_lane(Lane::unsigned(ty.size())).row(Meaning::GetLane, &[vector], index)?;
            Some(v.builder.normalize(ty, bits))
        }
        _ if index == 0 && v.builder.function.as_vector(vector).is_none() => {
            v.named("ConvertToUInt64", "v", &[vector], 0, ty)
        }
        _ => None,
    }
}

fn set_lane(v: &mut Vectors, vector: Value, scalar: Value, index: u8) -> Option<Value> {
    const INSERTPS_LANE_SHIFT: u8 = 4;
    let size = v.size;
    match v.lane {
        _ if size > Type::V128 => {
            let (half, within) = half_with_lane(v, vector, index)?;
            let changed = v.halved()?.op_at(Meaning::SetLane, &[half, scalar], within)?;
            let insert = if size == Type::V512 { "InsertVector256" } else { "InsertVector128" };
            v.named(insert, "vvi", &[vector, changed], (index != within).into(), size)
        }
        Lane::F32 => v.named("Insert", "vvi", &[vector, scalar], index << INSERTPS_LANE_SHIFT, size),
        Lane::F64 => v.named(if index == 0 { "MoveScalar" } else { "UnpackLow" }, "vv", &[vector, scalar], 0, size),
        _ => None,
    }
}

/// Whether all lanes are set, if they come from a comparison of integers for equality, which is then not needed.
fn are_equal(v: &mut Vectors, lanes: Value) -> Option<Value> {
    let function = &*v.builder.function;
    let comparison = function.as_meaning(lanes, Meaning::MaskToVector).map_or(lanes, |_| function[lanes].arg(0));
    let lane = function.as_meaning(comparison, Meaning::Equal).filter(|equal| !equal.lane.is_float())?.lane;
    let operands = [function[comparison].arg(0), function[comparison].arg(1)];
    let mut v = v.with_lane(lane);
    if v.size == Type::V512 {
        let differing = v.named("CompareNotEqual", "vv", &operands, 0, Type::Mask)?;
        let bits = v.shaped(Type::V128, lane).row(Meaning::MaskBits, &[differing], 0)?;
        let none = v.function().int(Type::I64, 0);
        return Some(v.builder.compare(Cond::Eq, bits, none));
    }
    let difference = v.op(Meaning::Xor, &operands)?;
    let function = v.function();
    let tested = match function.as_meaning(difference, Meaning::And) {
        Some(_) => [function[difference].arg(0), function[difference].arg(1)],
        None => [difference; 2],
    };
    v.named("TestZ", "vv", &tested, 0, Type::I32)
}

fn sign_bits(v: &mut Vectors, meaning: Meaning, vector: Value) -> Option<Value> {
    let from_mask = v.size == Type::V512 || v.function().as_meaning(vector, Meaning::MaskToVector).is_some();
    let (bits, lanes) = if from_mask {
        let mask = v.row(Meaning::VectorToMask, &[vector], 0)?;
        (v.shaped(Type::V128, v.lane).row(Meaning::MaskBits, &[mask], 0)?, v.count())
    } else if meaning != Meaning::SignBits {
        (v.with_lane(Lane::U8).row(Meaning::SignBits, &[vector], 0)?, v.size.size() as usize)
    } else if v.lane.size() == 2 {
        let halves = if v.size == Type::V128 {
            [vector, v.splat(0)]
        } else {
            [v.lower_half(vector)?, v.op(Meaning::UpperHalf, &[vector])?]
        };
        let bytes = v.shaped(Type::V128, Lane::I16).named("PackSignedSaturate", "vv", &halves, 0, Type::V128)?;
        return v.shaped(Type::V128, Lane::U8).row(Meaning::SignBits, &[bytes], 0);
    } else {
        return None;
    };
    Some(if meaning == Meaning::SignBits { bits } else { v.test_bits(meaning, bits, lanes) })
}

fn narrow_halves(v: &mut Vectors, lower: Value, upper: Value) -> Option<Value> {
    let name = match v.lane {
        Lane::F64 => "ConvertToVector256Single",
        Lane::I16 | Lane::U16 => "ConvertToVector256Byte",
        Lane::I32 | Lane::U32 => "ConvertToVector256Int16",
        _ => "ConvertToVector256Int32",
    };
    let mut half = |wide| v.named(name, "v", &[wide], 0, Type::V256);
    let [lower, upper] = [half(lower)?, half(upper)?];
    v.join_halves(lower, upper)
}

fn narrow(v: &mut Vectors, lower: Value, upper: Value) -> Option<Value> {
    let size = v.size;
    let lane = v.lane;
    if lane == Lane::F64 {
        let mut singles = |doubles| v.named("ConvertToVector128Single", "v", &[doubles], 0, Type::V128);
        let halves = [singles(lower)?, singles(upper)?];
        return if size == Type::V128 {
            v.named("UnpackLow", "vv", &halves, 0, size)
        } else {
            v.join_halves(halves[0], halves[1])
        };
    }
    let packed = if lane.size() == 8 {
        v.with_lane(Lane::F32).named("Shuffle", "vvi", &[lower, upper], EVEN_DWORDS_OF_BOTH, size)?
    } else {
        let low_half = v.splat((1 << (lane.size() * 4)) - 1);
        let cut = [v.op(Meaning::And, &[lower, low_half])?, v.op(Meaning::And, &[upper, low_half])?];
        v.named("PackUnsignedSaturate", "vv", &cut, 0, size)?
    };
    if size == Type::V128 {
        Some(packed)
    } else {
        v.with_lane(Lane::U64).named("Permute4x64", "vi", &[packed], INTERLEAVE_QUADWORDS, size)
    }
}
