//! Folds the rows that put floats into a vector, which have no portable meaning. `Vector2` and `Vector3` are made of them.

use crate::ir::{Function, Inst, Type, Value};
use crate::simd::{Intrinsic, Lane};

/// The constant that the intrinsic gives, if its two operands are constants.
pub fn fold(function: &mut Function, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
    let row = intrinsic.row();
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
