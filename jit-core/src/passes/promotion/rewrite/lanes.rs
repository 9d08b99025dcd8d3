//! Moves bytes between values of which one is a vector, or a register that holds two floats.
//!
//! Each function gives `None` if the bytes are no lane, or the target has no instruction for it.

use super::bits::{Packer, Part};
use crate::ir::{Type, Value};
use crate::simd::{Lane, Meaning, Vectors};

/// Whether the part is best handled as a lane of its own value.
pub fn comes_from_lane(part: &Part, ty: Type) -> bool {
    part.ty.is_vector() || part.ty == Type::F64 && ty == Type::F32 && part.size == ty.size()
}

/// Whether the part is best handled as a lane of a value of type `ty`.
pub fn goes_into_lane(part: &Part, ty: Type) -> bool {
    ty.is_vector() || ty == Type::F64 && part.size == Type::F32.size() && !part.ty.is_integer()
}

/// The vector type of the register that holds `ty`.
fn register(ty: Type) -> Type {
    if ty.is_vector() { ty } else { Type::V128 }
}

impl<'f> Packer<'_, 'f> {
    fn vectors(&mut self, ty: Type, lane: Type) -> Option<Vectors<'_, 'f>> {
        Some(Vectors { builder: self.builder, target: self.target, size: register(ty), lane: Lane::of(lane)? })
    }

    /// The part as a value of type `ty`, which has its size.
    pub(super) fn take_lane(&mut self, part: Part, ty: Type) -> Option<Value> {
        let index = part.from.is_multiple_of(part.size).then_some(part.from / part.size)?;
        let mut vectors = self.vectors(part.ty, if ty.is_vector() { Type::I32 } else { ty })?;
        match index {
            0 if !ty.is_integer() => vectors.reinterpret(part.value, ty),
            _ if ty.is_vector() => {
                vectors.op(Meaning::UpperHalf, &[part.value]).filter(|_| part.size * 2 == part.ty.size())
            }
            _ => {
                let vector = vectors.reinterpret(part.value, register(part.ty))?;
                vectors.lane_of(vector, index as usize)
            }
        }
    }

    /// A value of type `ty` that has these parts, and whose other bytes are those of `old` or undefined.
    pub(super) fn fill_lanes(&mut self, old: Option<Value>, ty: Type, parts: &[Part]) -> Option<Value> {
        let mut vector = match old {
            Some(old) => Some(self.vectors(ty, Type::I32)?.reinterpret(old, register(ty))?),
            None => None,
        };
        for &part in parts {
            vector = Some(self.set_lane(vector, ty, part)?);
        }
        let vector = vector.unwrap_or_else(|| self.builder.function.zero(register(ty)));
        self.vectors(ty, Type::I32)?.reinterpret(vector, ty)
    }

    fn set_lane(&mut self, vector: Option<Value>, ty: Type, part: Part) -> Option<Value> {
        let index = part.to.is_multiple_of(part.size).then_some(part.to / part.size)?;
        let lane = match (part.ty.is_integer(), part.size) {
            _ if part.size == part.ty.size() => part.ty,
            (false, 4) => Type::F32,
            (false, 8) => Type::F64,
            (_, size) => Type::integer_of_size(size).or(Type::vector_of_size(size))?,
        };
        let value = self.assemble(lane, &[Part { to: 0, ..part }])?;
        let mut vectors = self.vectors(ty, if lane.is_vector() { Type::I32 } else { lane })?;
        match (vector, index) {
            (None, 0) if lane.is_integer() => vectors.op(Meaning::FromScalar, &[value]),
            (None, 0) => vectors.reinterpret(value, register(ty)),
            _ => {
                let vector = vector.unwrap_or_else(|| vectors.function().zero(register(ty)));
                match (lane.is_vector(), index) {
                    (false, _) => vectors.op_at(Meaning::SetLane, &[vector, value], index as u8),
                    (true, 1) if part.size * 2 == ty.size() => vectors.op(Meaning::WithUpperHalf, &[vector, value]),
                    (true, _) => None,
                }
            }
        }
    }
}
