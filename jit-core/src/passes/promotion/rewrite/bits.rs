//! Moves bytes between values in registers: packs fields into a wider value, and takes them out again.
//!
//! References never come here but whole, since no access that cuts one is promoted.

use crate::ir::{BinaryOp, Builder, Conversion, Type, Value};
use crate::passes::promotion::uses::Field;

/// `size` bytes at offset `from` of a value, bound for offset `to` of another.
#[derive(Clone, Copy)]
pub struct Part {
    pub value: Value,
    pub ty: Type,
    pub from: u32,
    pub to: u32,
    pub size: u32,
}

/// Whether the bytes that a field shares with an access can pass between them without going through memory.
pub fn can_transfer(field: &Field, offset: u32, ty: Type) -> bool {
    (field.offset, field.ty) == (offset, ty) || !field.ty.is_vector() && !ty.is_vector()
}

/// A value made of ascending, disjoint parts. Its other bytes are undefined.
pub fn assemble(builder: &mut Builder, ty: Type, parts: &[Part]) -> Value {
    if let [part] = parts
        && (part.from, part.to) == (0, 0)
        && part.ty.widened() == ty.widened()
    {
        return part.value;
    }
    let mut word = None;
    for &part in parts {
        let placed = place(builder, ty, part);
        word = Some(word.map_or(placed, |word| builder.binary(BinaryOp::Or, carrier(ty), word, placed)));
    }
    match word {
        Some(word) => from_integer(builder, ty, word),
        None => builder.function.zero(ty),
    }
}

/// `old`, with one part replaced.
pub fn insert(builder: &mut Builder, old: Value, ty: Type, part: Part) -> Value {
    let old = to_integer(builder, ty, old);
    let others = builder.function.int(carrier(ty), !(low_bytes(part.size) << (part.to * 8)));
    let kept = builder.binary(BinaryOp::And, carrier(ty), old, others);
    let placed = place(builder, ty, part);
    let word = builder.binary(BinaryOp::Or, carrier(ty), kept, placed);
    from_integer(builder, ty, word)
}

/// The integer type that holds the bits of `ty`.
fn carrier(ty: Type) -> Type {
    if ty.size() > Type::I32.size() { Type::I64 } else { Type::I32 }
}

fn low_bytes(count: u32) -> i64 {
    (u64::MAX >> (64 - count * 8)) as i64
}

fn to_integer(builder: &mut Builder, ty: Type, value: Value) -> Value {
    if ty.is_integer() { value } else { builder.convert(Conversion::Bits, carrier(ty), value) }
}

fn from_integer(builder: &mut Builder, ty: Type, word: Value) -> Value {
    if ty.is_integer() { word } else { builder.convert(Conversion::Bits, ty, word) }
}

fn shift(builder: &mut Builder, op: BinaryOp, ty: Type, word: Value, bytes: u32) -> Value {
    if bytes == 0 {
        return word;
    }
    let bits = builder.function.int(Type::I32, (bytes * 8).into());
    builder.binary(op, ty, word, bits)
}

/// The part at its position in the carrier of `ty`, with zeros in the other bytes of `ty`.
fn place(builder: &mut Builder, ty: Type, part: Part) -> Value {
    let (source, target) = (carrier(part.ty), carrier(ty));
    let word = to_integer(builder, part.ty, part.value);
    let mut word = shift(builder, BinaryOp::UShr, source, word, part.from);
    let narrow = if part.size > Type::I32.size() { Type::I64 } else { Type::I32 };
    if source != narrow {
        word = builder.convert(Conversion::Truncate, narrow, word);
    }
    if part.to + part.size < ty.size() && part.size < narrow.size() {
        word = match Type::integer_of_size(part.size) {
            Some(small) => builder.normalize(small, word),
            None => {
                let mask = builder.function.int(narrow, low_bytes(part.size));
                builder.binary(BinaryOp::And, narrow, word, mask)
            }
        };
    }
    if narrow != target {
        word = builder.convert(Conversion::ZeroExtend, target, word);
    }
    shift(builder, BinaryOp::Shl, target, word, part.to)
}
