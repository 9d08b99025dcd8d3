//! GVN: which loads and range checks are removed.

use super::sketch::Sketch;
use crate::ir::{BinaryOp, Cond, Flags, Type, Value};

/// How many loads are left of two of one field with `between(sketch, [object, other, index])` between them.
fn field_loads(between: impl FnOnce(&mut Sketch, [Value; 3])) -> usize {
    let (mut sketch, parameters) = Sketch::new([Type::Ref, Type::Ref, Type::I32]);
    sketch.load_field(parameters[0], 24);
    between(&mut sketch, parameters);
    let result = sketch.load_field(parameters[0], 24);
    sketch.finish(result);
    sketch.run(&["ssa", "numbering"]);
    sketch.tally("Load { offset: 24")
}

fn store(sketch: &mut Sketch, object: Value, offset: i32, ty: Type) {
    let place = sketch.field(object, offset);
    let zero = sketch.function.zero(ty);
    sketch.emit().store(place, ty, zero);
}

#[test]
fn a_load_is_reused_past_what_cannot_change_it() {
    assert_eq!(field_loads(|it, [_, other, _]| store(it, other, 28, Type::I32)), 1);
    assert_eq!(field_loads(|it, [object, ..]| store(it, object, 24, Type::I32)), 1);
    assert_eq!(field_loads(|it, [_, other, x]| it.if_else(x, |it| store(it, other, 8, Type::I64), |_| {})), 1);
    let store_element = |it: &mut Sketch, [_, array, index]: [Value; 3]| {
        let place = it.element(array, index);
        it.emit().store(place, Type::I32, index);
    };
    assert_eq!(field_loads(store_element), 1);
}

#[test]
fn a_load_is_repeated_after_what_may_change_it() {
    assert_eq!(field_loads(|it, [_, other, _]| store(it, other, 24, Type::I32)), 2);
    assert_eq!(field_loads(|it, [object, ..]| store(it, object, 27, Type::U8)), 2);
    assert_eq!(field_loads(|it, [.., x]| it.if_else(x, |it| it.call(&[]), |_| {})), 2);
    let acquire = |it: &mut Sketch, [_, other, _]: [Value; 3]| {
        let place = it.field(other, 8).with(Flags::VOLATILE);
        it.emit().load(place, Type::I32);
    };
    assert_eq!(field_loads(acquire), 2);
    let store_in_loop = |it: &mut Sketch, [_, other, x]: [Value; 3]| {
        it.count((x, -1), |it, index| it.compare(Cond::Gt, index, 0), |it, _| store(it, other, 24, Type::I32));
    };
    assert_eq!(field_loads(store_in_loop), 2);
}

/// The checks left in `for (i = first; i cond limit; i += step) array[i + ahead]`. The ends are counted from zero or,
/// if flagged, from the length.
fn checks(first: (bool, i64), cond: Cond, limit: (bool, i64), step: i64, ahead: i64) -> usize {
    let (mut sketch, [array]) = Sketch::new([Type::Ref]);
    let end = |it: &mut Sketch, (from_length, distance): (bool, i64)| {
        let origin = if from_length { it.length(array) } else { it.int(0) };
        it.by(BinaryOp::Add, origin, distance)
    };
    let first = end(&mut sketch, first);
    let test = |it: &mut Sketch, index: Value| {
        let limit = end(it, limit);
        it.emit().compare(cond, index, limit)
    };
    sketch.count((first, step), test, |it, index| {
        let index = it.by(BinaryOp::Add, index, ahead);
        it.element(array, index);
    });
    sketch.finish(first);
    sketch.run(&["ssa", "numbering"]);
    sketch.tally("Check")
}

#[test]
fn loops_within_bounds_need_no_checks() {
    assert_eq!(checks((false, 0), Cond::Lt, (true, 0), 1, 0), 0);
    assert_eq!(checks((false, 1), Cond::Lt, (true, 0), 1, -1), 0);
    assert_eq!(checks((false, 0), Cond::Lt, (true, -1), 1, 1), 0);
    assert_eq!(checks((false, 0), Cond::Le, (true, -4), 4, 3), 0);
    assert_eq!(checks((true, -1), Cond::Ge, (false, 0), -1, 0), 0);
}

#[test]
fn loops_that_may_leave_the_bounds_keep_their_checks() {
    assert_eq!(checks((false, 0), Cond::Le, (true, 0), 1, 0), 1);
    assert_eq!(checks((false, -1), Cond::Lt, (true, 0), 1, 0), 1);
    assert_eq!(checks((false, 0), Cond::Lt, (true, 0), 1, 1), 1);
    assert_eq!(checks((false, 0), Cond::Lt, (true, 0), -1, 0), 1);
    assert_eq!(checks((false, 0), Cond::Lt, (true, 0), 1 << 30, 0), 1);
    assert_eq!(checks((true, 0), Cond::Ge, (false, 0), -1, 0), 1);
}
