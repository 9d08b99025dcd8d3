//! Folds the rows that move lanes and have no portable meaning. The types of `System.Numerics` are made of them.

use crate::ir::{Function, Inst, Type, Value};
use crate::simd::{Intrinsic, Lane, lane_bits};

/// The constant that the intrinsic gives, if its operands are constants.
pub fn fold(function: &mut Function, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
    let row = intrinsic.row();
    if let ("BroadcastScalarToVector256" | "BroadcastScalarToVector512", "v") | ("Shuffle", "vi") =
        (row.name, row.operands)
    {
        let bytes = function.as_vector(inst.arg(0))?;
        let source = |index: usize| match row.operands {
            "v" => 0,
            _ => index / 4 * 4 + usize::from(intrinsic.immediate >> (index % 4 * 2) & 3),
        };
        return Some(
            function.vector_of_lanes(inst.ty, intrinsic.lane, |index| lane_bits(&bytes, intrinsic.lane, source(index))),
        );
    }
    if inst.ty != Type::V128 || !row.operands.starts_with("vv") {
        return None;
    }
    let mut bytes = function.as_vector(inst.arg(0))?;
    let source = function.as_bytes(inst.arg(1))?;
    match (row.name, intrinsic.lane) {
        ("Insert", Lane::F32) => {
            let control = usize::from(intrinsic.immediate as u8);
            let (lanes, _) = bytes.as_chunks_mut::<4>();
            lanes[control >> 4 & 3] = source.as_chunks().0[control >> 6];
            (0..4).filter(|lane| control >> lane & 1 != 0).for_each(|lane| lanes[lane] = [0; 4]);
        }
        ("UnpackLow", Lane::F64) => bytes[8..16].copy_from_slice(&source[..8]),
        ("MoveScalar", Lane::F64) => bytes[..8].copy_from_slice(&source[..8]),
        _ => return None,
    }
    Some(function.vector(inst.ty, bytes))
}
