//! Folds intrinsics by their meaning: operations on constants, identities, and conversions that cancel.

use super::{Intrinsic, Lane, Meaning};
use crate::ir::{Function, Inst, Op, Type, Value};

type Bytes = [u8; 64];

/// A value that does the intrinsic's job, if there is one.
pub fn simplify(function: &mut Function, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
    let Some(meaning) = intrinsic.meaning() else {
        return (super::table(intrinsic.architecture).fold)(function, inst.few_args().map(|_| inst)?, intrinsic);
    };
    let a = inst.arg(0);
    match meaning {
        Meaning::VectorToMask => {
            let inverse = function.as_meaning(a, Meaning::MaskToVector)?;
            (inverse.lane.size() == intrinsic.lane.size()).then(|| function[a].arg(0))
        }
        Meaning::Reinterpret if function.as_meaning(a, meaning).is_some() => {
            let original = function[a].arg(0);
            (function[original].ty == inst.ty && function[a].ty.size() >= inst.ty.size()).then_some(original)
        }
        Meaning::Broadcast | Meaning::FromScalar => {
            let bits = function.scalar_bits(a)?;
            Some(function.vector_of_lanes(inst.ty, intrinsic.lane, |_| bits))
        }
        Meaning::Reinterpret | Meaning::UpperHalf | Meaning::GetLane => part(function, inst, intrinsic, meaning),
        Meaning::SetLane => {
            let bytes = function.as_vector(a)?;
            let bits = function.scalar_bits(inst.arg(1))?;
            let lane = intrinsic.lane;
            let chosen = usize::from(intrinsic.immediate) % (inst.ty.size() / lane.size()) as usize;
            Some(function.vector_of_lanes(inst.ty, lane, |index| {
                if index == chosen { bits } else { lane_bits(&bytes, lane, index) }
            }))
        }
        Meaning::WithUpperHalf => {
            let mut bytes = function.as_vector(a)?;
            let upper = function.as_vector(inst.arg(1))?;
            let half = inst.ty.size() as usize / 2;
            bytes[half..2 * half].copy_from_slice(&upper[..half]);
            Some(function.vector(inst.ty, bytes))
        }
        Meaning::ShiftLeft | Meaning::UnsignedShiftRight => {
            let bytes = function.as_vector(a)?;
            let lane = intrinsic.lane;
            let count = u32::from(intrinsic.immediate);
            let shift = if meaning == Meaning::ShiftLeft { u64::checked_shl } else { u64::checked_shr };
            Some(
                function
                    .vector_of_lanes(inst.ty, lane, |index| shift(lane_bits(&bytes, lane, index), count).unwrap_or(0)),
            )
        }
        Meaning::And | Meaning::Or | Meaning::Xor | Meaning::AndNot => binary(function, inst, Lane::U64, meaning),
        Meaning::Add | Meaning::Sub | Meaning::Mul if !intrinsic.lane.is_float() => {
            binary(function, inst, intrinsic.lane, meaning)
        }
        Meaning::Add | Meaning::Sub | Meaning::Mul | Meaning::Div | Meaning::MultiplyAdd
            if intrinsic.lane == Lane::F32 =>
        {
            of_singles(function, inst, meaning)
        }
        _ => None,
    }
}

/// Which NaN the hardware gives is left to it.
fn of_singles(function: &mut Function, inst: &Inst, meaning: Meaning) -> Option<Value> {
    let a = function.as_vector(inst.arg(0))?;
    let b = function.as_vector(inst.arg(1))?;
    let addend = if meaning == Meaning::MultiplyAdd { function.as_vector(inst.arg(2))? } else { a };
    let result = |index: usize| {
        let [x, y, z] = [&a, &b, &addend].map(|bytes| f32::from_bits(lane_bits(bytes, Lane::F32, index) as u32));
        match meaning {
            Meaning::Add => x + y,
            Meaning::Sub => x - y,
            Meaning::Mul => x * y,
            Meaning::MultiplyAdd => x.mul_add(y, z),
            _ => x / y,
        }
    };
    let lanes = (inst.ty.size() / Lane::F32.size()) as usize;
    (0..lanes)
        .all(|index| !result(index).is_nan())
        .then(|| function.vector_of_lanes(inst.ty, Lane::F32, |index| result(index).to_bits().into()))
}

pub fn lane_bits(bytes: &Bytes, lane: Lane, index: usize) -> u64 {
    let mut bits = [0; 8];
    let width = lane.size() as usize;
    bits[..width].copy_from_slice(&bytes[index * width..][..width]);
    u64::from_le_bytes(bits)
}

/// A part of a constant, or a constant as a wider one.
fn part(function: &mut Function, inst: &Inst, intrinsic: Intrinsic, meaning: Meaning) -> Option<Value> {
    let source = inst.arg(0);
    let lane = intrinsic.lane;
    let mut bytes = function.as_bytes(source)?;
    if inst.ty.is_vector() {
        let size = inst.ty.size() as usize;
        bytes.rotate_left(if meaning == Meaning::UpperHalf { size } else { 0 });
        bytes[size..].fill(0);
        return Some(function.vector(inst.ty, bytes));
    }
    let lane = if meaning == Meaning::GetLane { lane } else { Lane::of(inst.ty)? };
    let index = usize::from(intrinsic.immediate) % (function[source].ty.size() / lane.size()).max(1) as usize;
    let bits = lane_bits(&bytes, lane, index);
    Some(match lane.ty() {
        Type::F32 | Type::F64 => function.insts.push(Inst::new(Op::Float(bits), inst.ty, [])),
        Type::I8 => function.int(inst.ty, (bits as i8).into()),
        Type::I16 => function.int(inst.ty, (bits as i16).into()),
        _ => function.int(inst.ty, bits as i64),
    })
}

fn binary(function: &mut Function, inst: &Inst, lane: Lane, meaning: Meaning) -> Option<Value> {
    let a = inst.arg(0);
    let b = inst.arg(1);
    let is_zero = |bytes: &Bytes| bytes[..inst.ty.size() as usize].iter().all(|&byte| byte == 0);
    match (function.as_vector(a), function.as_vector(b)) {
        (Some(x), Some(y)) => Some(function.vector_of_lanes(inst.ty, lane, |index| {
            let x = lane_bits(&x, lane, index);
            let y = lane_bits(&y, lane, index);
            match meaning {
                Meaning::And => x & y,
                Meaning::Or => x | y,
                Meaning::Xor => x ^ y,
                Meaning::AndNot => x & !y,
                Meaning::Add => x.wrapping_add(y),
                Meaning::Sub => x.wrapping_sub(y),
                _ => x.wrapping_mul(y),
            }
        })),
        (_, Some(y)) if is_zero(&y) => Some(if matches!(meaning, Meaning::And | Meaning::Mul) { b } else { a }),
        (Some(x), _) if is_zero(&x) && matches!(meaning, Meaning::Or | Meaning::Xor | Meaning::Add) => Some(b),
        _ => None,
    }
}
