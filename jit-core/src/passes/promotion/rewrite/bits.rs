//! Moves bytes between values in registers: packs fields into a wider value, and takes them out again.
//!
//! References never come here but whole, since no access that cuts one is promoted.

use super::lanes::{comes_from_lane, goes_into_lane};
use crate::ir::{BinaryOp, Builder, Conversion, Type, Value};
use crate::isa::Target;

/// `size` bytes at offset `from` of a value, bound for offset `to` of another.
#[derive(Clone, Copy)]
pub struct Part {
    pub value: Value,
    pub ty: Type,
    pub from: u32,
    pub to: u32,
    pub size: u32,
}

/// Its methods give `None` if the bytes have to go through memory.
pub struct Packer<'b, 'f> {
    pub builder: &'b mut Builder<'f>,
    pub target: Target,
}

/// The integer type that holds the bits of `ty`.
fn carrier(ty: Type) -> Type {
    if ty.size() > Type::I32.size() { Type::I64 } else { Type::I32 }
}

fn low_bytes(count: u32) -> i64 {
    (u64::MAX >> (64 - count * 8)) as i64
}

impl Packer<'_, '_> {
    /// A value made of ascending, disjoint parts. Its other bytes are undefined.
    pub fn assemble(&mut self, ty: Type, parts: &[Part]) -> Option<Value> {
        match *parts {
            [] => return Some(self.builder.function.zero(ty)),
            [part] if (part.from, part.to) == (0, 0) && part.ty.widened() == ty.widened() => return Some(part.value),

            [part] if part.size == ty.size() && comes_from_lane(&part, ty) => {
                if let lane @ Some(_) = self.take_lane(part, ty) {
                    return lane;
                }
            }
            _ if parts.iter().all(|part| goes_into_lane(part, ty)) => {
                if let vector @ Some(_) = self.fill_lanes(None, ty, parts) {
                    return vector;
                }
            }
            _ => {}
        }
        let mut word = self.place(ty, parts[0])?;
        for &part in &parts[1..] {
            let placed = self.place(ty, part)?;
            word = self.builder.binary(BinaryOp::Or, carrier(ty), word, placed);
        }
        Some(self.retyped(word, ty))
    }

    /// `old`, with one part replaced.
    pub fn insert(&mut self, old: Value, ty: Type, part: Part) -> Option<Value> {
        if goes_into_lane(&part, ty)
            && let vector @ Some(_) = self.fill_lanes(Some(old), ty, &[part])
        {
            return vector;
        }
        let placed = self.place(ty, part)?;
        let old = self.as_integer(old, ty);
        let others = self.builder.function.int(carrier(ty), !(low_bytes(part.size) << (part.to * 8)));
        let kept = self.builder.binary(BinaryOp::And, carrier(ty), old, others);
        let word = self.builder.binary(BinaryOp::Or, carrier(ty), kept, placed);
        Some(self.retyped(word, ty))
    }

    fn as_integer(&mut self, value: Value, ty: Type) -> Value {
        if ty.is_integer() { value } else { self.builder.convert(Conversion::Bits, carrier(ty), value) }
    }

    fn retyped(&mut self, word: Value, ty: Type) -> Value {
        if ty.is_integer() { word } else { self.builder.convert(Conversion::Bits, ty, word) }
    }

    fn shift(&mut self, op: BinaryOp, ty: Type, word: Value, bytes: u32) -> Value {
        if bytes == 0 {
            return word;
        }
        let bits = self.builder.function.int(Type::I32, (bytes * 8).into());
        self.builder.binary(op, ty, word, bits)
    }

    /// The part at its position in the carrier of `ty`, with zeros in the other bytes of `ty`.
    fn place(&mut self, ty: Type, mut part: Part) -> Option<Value> {
        if ty.is_vector() {
            return None;
        }
        if part.ty.is_vector() {
            let lane = Type::integer_of_size(part.size)?;
            part = Part { value: self.take_lane(part, lane)?, ty: lane, from: 0, ..part };
        }
        let source = carrier(part.ty);
        let target = carrier(ty);
        let word = self.as_integer(part.value, part.ty);
        let mut word = self.shift(BinaryOp::UShr, source, word, part.from);
        let narrow = if part.size > Type::I32.size() { Type::I64 } else { Type::I32 };
        if source != narrow {
            word = self.builder.convert(Conversion::Truncate, narrow, word);
        }
        if part.to + part.size < ty.size() && part.size < narrow.size() {
            word = match Type::integer_of_size(part.size) {
                Some(small) => self.builder.normalize(small, word),
                None => {
                    let mask = self.builder.function.int(narrow, low_bytes(part.size));
                    self.builder.binary(BinaryOp::And, narrow, word, mask)
                }
            };
        }
        if narrow != target {
            word = self.builder.convert(Conversion::ZeroExtend, target, word);
        }
        Some(self.shift(BinaryOp::Shl, target, word, part.to))
    }
}
