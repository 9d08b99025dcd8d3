//! The portable operations that take several of arm64's rows.

use crate::ir::{Cond, Type, UnaryOp, Value};
use crate::simd::{Lane, Meaning, Vectors};

/// `None` leaves the operation to a row of its own.
pub fn compose(v: &mut Vectors, meaning: Meaning, args: &[Value], immediate: u8) -> Option<Value> {
    use Meaning::*;
    let a = *args.first()?;
    let size = v.size;
    let lane = v.lane;
    match meaning {
        _ if size > Type::V128 => None,
        GetLane if lane.is_float() && immediate == 0 => v.reinterpret(a, lane.ty()),
        ShiftLeftBy => shift_by(v, "ShiftLogical", a, args[1]),
        ShiftRightBy | UnsignedShiftRightBy => {
            let leftwards = v.builder.unary(UnaryOp::Neg, args[1]);
            shift_by(v, if meaning == ShiftRightBy { "ShiftArithmetic" } else { "ShiftLogical" }, a, leftwards)
        }
        AddPairs => v.named("AddPairwise", "vv", args, 0, size),
        SignBits => sign_bits(v, a),
        AllSet | AnySet => test_lanes(v, meaning, a),
        Narrow => narrow(v, a, args[1]),
        WidenUpper if size == Type::V64 => {
            let mut full = v.shaped(Type::V128, lane);
            full.reinterpret(a, Type::V128)
                .and_then(|a| full.op(WidenLower, &[a]))
                .and_then(|all| full.op(UpperHalf, &[all]))
        }
        Shuffle if lane.size() == 1 => {
            let zero = v.splat(0);
            let table = if size == Type::V64 { v.shaped(Type::V128, lane).join_halves(a, zero)? } else { a };
            v.named("VectorTableLookup", "vv", &[table, args[1]], 0, size)
        }
        _ => None,
    }
}

/// Each lane is shifted by the signed lowest byte of the count's lane.
fn shift_by(v: &mut Vectors, name: &str, vector: Value, count: Value) -> Option<Value> {
    let counts = v.with_lane(Lane::U8).op(Meaning::Broadcast, &[count])?;
    v.named(name, "vv", &[vector, counts], 0, v.size)
}

/// Gives each lane whose sign is set a bit of its own, and adds the lanes up.
fn sign_bits(v: &mut Vectors, vector: Value) -> Option<Value> {
    let size = v.size;
    let count = v.count();
    let bits = v.lane.size() * u8::BITS;
    let mut v = v.with_lane(Lane::signed(v.lane.size()));
    let is_comparison = |meaning| matches!(meaning, Meaning::Equal | Meaning::Greater | Meaning::GreaterOrEqual);
    let filled = match v.function()[vector].intrinsic().filter(|source| source.lane.size() * u8::BITS >= bits) {
        Some(source) if source.meaning().is_some_and(is_comparison) => vector,
        _ => v.op_at(Meaning::ShiftRight, &[vector], bits as u8 - 1)?,
    };
    let lane = v.lane;
    let group = count.min(u8::BITS as usize);
    let weights = v.function().vector_of_lanes(size, lane, |index| 1 << (index % group));
    let mut sums = v.op(Meaning::And, &[filled, weights])?;
    for _ in 0..group.ilog2() {
        sums = v.named("AddPairwise", "vv", &[sums, sums], 0, size)?;
    }
    v.with_lane(if count > group { Lane::U16 } else { Lane::U8 }).lane_of(sums, 0)
}

fn test_lanes(v: &mut Vectors, meaning: Meaning, mut lanes: Value) -> Option<Value> {
    let all = meaning == Meaning::AllSet;
    if !all && v.function().as_meaning(lanes, Meaning::MaskToVector).is_some() {
        let mask = v.function()[lanes].arg(0);
        return v.named("TestAnyTrue", "mm", &[mask, mask], 0, Type::I32);
    }
    if v.size == Type::V128 {
        let name = if all { "MinPairwise" } else { "MaxPairwise" };
        lanes = v.with_lane(Lane::U32).named(name, "vv", &[lanes, lanes], 0, Type::V128)?;
    }
    let bits = v.with_lane(Lane::U64).lane_of(lanes, 0)?;
    let expected = v.function().int(Type::I64, -i64::from(all));
    Some(v.builder.compare(if all { Cond::Eq } else { Cond::Ne }, bits, expected))
}

fn narrow(v: &mut Vectors, lower: Value, upper: Value) -> Option<Value> {
    let size = v.size;
    let wide = v.lane;
    let (lane, first, second) = match wide {
        Lane::F64 => (Lane::F32, "ConvertToSingleLower", "ConvertToSingleUpper"),
        _ => (Lane::unsigned(wide.size() / 2), "ExtractNarrowingLower", "ExtractNarrowingUpper"),
    };
    let mut v = v.shaped(Type::V128, lane);
    if size == Type::V64 {
        return v.join_halves(lower, upper).and_then(|both| v.named(first, "v", &[both], 0, size));
    }
    let half = v.named(first, "v", &[lower], 0, Type::V64)?;
    v.named(second, "vv", &[half, upper], 0, size)
}
