//! Recognises a register that is put together again from its own parts, as promoted fields are when they are passed on.

use super::{Folded, bit_width, instead, unsigned};
use crate::ir::BinaryOp::{And, Or, RotateLeft, Shl, UShr};
use crate::ir::Conversion::{Normalize, Truncate, ZeroExtend};
use crate::ir::{Function, Inst, Op, Type, Value};

/// Enough to see through the packing of eight bytes.
const MOST_STEPS: u32 = 48;

/// The bits of `mask` in `source`, zero-extended to 64 bits and rotated left.
#[derive(Clone, Copy)]
struct Slice {
    source: Value,
    rotation: u32,
    mask: u64,
}

/// Simplifies an `Or` of slices of one value that all moved by the same distance.
pub fn or(function: &mut Function, inst: &Inst) -> Option<Folded> {
    function.with_constant(inst.arg(1), Shl).filter(|&(_, count)| count % 8 == 0)?;
    let Slice { source, rotation, mask } = compose(function, inst, &mut { MOST_STEPS })?;
    match rotation {
        _ if function[source].ty != inst.ty => None,
        0 => instead(inst, Op::Binary(And), [source, function.int(inst.ty, mask as i64)]),
        _ if mask == u64::MAX => {
            instead(inst, Op::Binary(RotateLeft), [source, function.int(Type::I32, rotation.into())])
        }
        _ => None,
    }
}

fn slice(function: &Function, value: Value, steps: &mut u32) -> Slice {
    let whole = Slice { source: value, rotation: 0, mask: unsigned(function[value].ty, -1) };
    compose(function, &function[value], steps).unwrap_or(whole)
}

/// An instruction's result as a slice of something that it is computed from.
fn compose(function: &Function, inst: &Inst, steps: &mut u32) -> Option<Slice> {
    *steps = steps.checked_sub(1)?;
    let constant = || function.as_int(inst.arg(1));
    let count = || constant().map(|count| count as u32 % bit_width(inst.ty));
    let (rotation, kept) = match inst.op {
        Op::Binary(Or) => {
            let a = slice(function, inst.arg(0), steps);
            let b = slice(function, inst.arg(1), steps);
            return (a.source == b.source && a.rotation == b.rotation).then_some(Slice { mask: a.mask | b.mask, ..a });
        }
        Op::Binary(Shl) => count().map(|count| (count, u64::MAX << count))?,
        Op::Binary(UShr) => count().map(|count| (u64::BITS - count, u64::MAX >> count))?,
        Op::Binary(And) => (0, constant()? as u64),
        Op::Convert(Truncate | ZeroExtend) => (0, u64::MAX),
        Op::Convert(Normalize(ty @ (Type::U8 | Type::U16))) => (0, (1 << bit_width(ty)) - 1),
        _ => return None,
    };
    let inner = slice(function, inst.arg(0), steps);
    let mask = inner.mask.rotate_left(rotation) & kept & unsigned(inst.ty, -1);
    Some(Slice { source: inner.source, rotation: (inner.rotation + rotation) % u64::BITS, mask })
}
