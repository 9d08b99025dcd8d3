//! Folding and division by constants.

use super::sketch::Sketch;
use crate::ir::BinaryOp::{self, *};
use crate::ir::{Cond, Conversion, Inst, Op, Type, Value};

const AWKWARD: [i64; 22] = [
    0,
    1,
    -1,
    2,
    3,
    -3,
    7,
    8,
    -8,
    10,
    24,
    31,
    32,
    255,
    641,
    0xFFFF,
    1_000_000_007,
    i32::MAX as i64,
    i32::MIN as i64,
    u32::MAX as i64,
    i64::MAX,
    i64::MIN,
];

fn reference(op: BinaryOp, ty: Type, a: i64, b: i64) -> Option<i64> {
    match (op, ty) {
        (Div, Type::I32) => (a as i32).checked_div(b as i32).map(i64::from),
        (Rem, Type::I32) => (a as i32).checked_rem(b as i32).map(i64::from),
        (UDiv, Type::I32) => (a as u32).checked_div(b as u32).map(|it| (it as i32).into()),
        (URem, Type::I32) => (a as u32).checked_rem(b as u32).map(|it| (it as i32).into()),
        (Div, _) => a.checked_div(b),
        (Rem, _) => a.checked_rem(b),
        (UDiv, _) => (a as u64).checked_div(b as u64).map(|it| it as i64),
        _ => (a as u64).checked_rem(b as u64).map(|it| it as i64),
    }
}

#[test]
fn division_by_a_constant_is_exact_and_keeps_its_exceptions() {
    for (ty, op) in [Type::I32, Type::I64].into_iter().flat_map(|ty| [Div, UDiv, Rem, URem].map(|op| (ty, op))) {
        for (dividend, divisor) in AWKWARD.into_iter().flat_map(|a| AWKWARD.map(|b| (a, b))) {
            let (mut sketch, [x]) = Sketch::new([ty]);
            let result = sketch.by(op, x, divisor);
            sketch.finish(result);
            sketch.run(&["division"]);
            if (2..1 << 30).contains(&divisor) {
                assert!(sketch.insts().all(|(_, inst)| !inst.may_throw()), "{op:?} by {divisor} is still there");
            }
            let expected = reference(op, ty, dividend, divisor);
            assert_eq!(sketch.evaluate(&[dividend]), expected, "{ty:?} {op:?} {dividend} {divisor}");
        }
    }
}

/// Builds the same pseudo-random expression whenever it is given the same seed.
fn expression(sketch: &mut Sketch, leaves: [Value; 2], mut seed: u64) -> Value {
    const OPS: [BinaryOp; 9] = [Add, Sub, Mul, And, Or, Xor, Shl, Shr, UShr];
    const CONDS: [Cond; 8] = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Ge, Cond::ULt, Cond::ULe, Cond::UGt, Cond::Gt];
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    let mut values = leaves.to_vec();
    for _ in 0..6 {
        let a = values[values.len() - 1];
        let ty = sketch.function[values[values.len() - 1]].ty;
        let other = values[pick(values.len())];
        let op = OPS[pick(OPS.len())];
        let kind = pick(6);
        let wanted = if kind > 1 && matches!(op, Shl | Shr | UShr) { Type::I32 } else { ty };
        let constant = sketch.function.int(wanted, AWKWARD[pick(AWKWARD.len())]);
        let b = if pick(3) == 0 && sketch.function[other].ty == wanted { other } else { constant };
        let mut emit = sketch.emit();
        values.push(match (kind, ty, pick(5)) {
            (0, ..) => emit.compare(CONDS[pick(CONDS.len())], a, b),
            (1, Type::I64, _) => emit.convert(Conversion::Truncate, Type::I32, a),
            (1, _, 0) => emit.convert(Conversion::SignExtend, Type::I64, a),
            (1, _, 1) => emit.convert(Conversion::ZeroExtend, Type::I64, a),
            (1, _, small) => emit.normalize([Type::I8, Type::U8, Type::U16][small - 2], a),
            _ => emit.binary(op, ty, a, b),
        });
    }
    values[values.len() - 1]
}

#[test]
fn identities_agree_with_constant_folding() {
    for seed in 0..20_000 {
        let arguments = [seed % AWKWARD.len(), seed / AWKWARD.len() % AWKWARD.len()].map(|index| AWKWARD[index]);
        let ty = if seed % 3 == 0 { Type::I64 } else { Type::I32 };
        let (mut sketch, parameters) = Sketch::new([ty; 2]);
        let constants = arguments.map(|argument| sketch.function.int(ty, argument));
        let direct = expression(&mut sketch, constants, seed as u64);
        let expected = sketch.function.as_int(direct).expect("every operand is a constant");
        let symbolic = expression(&mut sketch, parameters, seed as u64);
        sketch.finish(symbolic);
        assert_eq!(sketch.evaluate(&arguments), Some(expected), "seed {seed}");
    }
}

#[test]
fn a_packed_pair_comes_apart() {
    let (mut sketch, [low, high]) = Sketch::new([Type::I32; 2]);
    let half = sketch.int(32);
    let mut emit = sketch.emit();
    let [wide_low, wide_high] = [low, high].map(|part| emit.convert(Conversion::ZeroExtend, Type::I64, part));
    let shifted = emit.binary(Shl, Type::I64, wide_high, half);
    let packed = emit.binary(Or, Type::I64, wide_low, shifted);
    let upper = emit.binary(UShr, Type::I64, packed, half);
    assert_eq!([packed, upper].map(|part| emit.convert(Conversion::Truncate, Type::I32, part)), [low, high]);
}

#[test]
fn two_shifts_make_a_rotation() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    let left = sketch.by(Shl, x, 5);
    let right = sketch.by(UShr, x, 27);
    let rotated = sketch.emit().binary(Or, Type::I32, right, left);
    assert_eq!(sketch.function.with_constant(rotated, RotateLeft), Some((x, 5)));
}

#[test]
fn an_overflow_is_not_folded_away() {
    let (mut sketch, []) = Sketch::new([]);
    let operands = [i32::MAX.into(), 1].map(|number| sketch.int(number));
    let sum = sketch.emit().fold(Inst::new(Op::Checked { op: Add, signed: true }, Type::I32, operands));
    assert!(sketch.function[sum].may_throw());
}
