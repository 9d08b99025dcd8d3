//! Value numbering: loads, null checks, range checks and branches.

use super::sketch::Sketch;
use crate::ir::{BinaryOp, Call, CallFlags, Callee, Cond, Exit, Flags, Location, Type, Value};
use crate::passes::{numbering, ssa};

/// How many loads are left of two of one field with `between(sketch, [object, other, index])` between them.
fn field_loads(between: impl FnOnce(&mut Sketch, [Value; 3])) -> usize {
    let (mut sketch, parameters) = Sketch::new([Type::Ref, Type::Ref, Type::I32]);
    sketch.load_field(parameters[0], 24);
    between(&mut sketch, parameters);
    let result = sketch.load_field(parameters[0], 24);
    sketch.finish(result);
    sketch.run(&[ssa::run, numbering::run]);
    sketch.tally("Load { offset: 24")
}

fn store(sketch: &mut Sketch, object: Value, offset: i32, ty: Type) {
    let (place, zero) = (sketch.field(object, offset), sketch.function.zero(ty));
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

#[test]
fn a_new_object_is_zero_until_something_may_have_written_it() {
    let (mut sketch, []) = Sketch::new([]);
    let mut allocate = Call::new(Callee::Helper(jit_ee::Helper::NEWSFAST), CallFlags::NO_WRITES | CallFlags::ALLOCATES);
    allocate.results.push(Location::Integer(0));
    let object = sketch.emit().call(allocate, &[], &[Type::Ref]);
    store(&mut sketch, object, 8, Type::I64);
    let result = sketch.load_field(object, 16);
    sketch.call(&[object]);
    store(&mut sketch, object, 24, Type::I64);
    sketch.finish(result);
    sketch.run(&[numbering::run]);
    assert_eq!((sketch.tally("Load"), sketch.tally("Store"), sketch.tally("Store { offset: 24")), (0, 1, 1));
}

#[test]
fn a_test_or_an_access_shows_that_a_reference_is_not_null() {
    let (mut sketch, [object]) = Sketch::new([Type::Ref]);
    let is_null = sketch.compare(Cond::Eq, object, 0);
    sketch.if_else(is_null, |it| store(it, object, 8, Type::I32), |it| store(it, object, 12, Type::I32));
    sketch.load_field(object, 16);
    let result = sketch.load_field(object, 20);
    sketch.finish(result);
    sketch.run(&[numbering::run]);
    assert_eq!(sketch.insts().filter(|(_, inst)| inst.may_throw()).count(), 2);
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
    sketch.run(&[ssa::run, numbering::run]);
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

#[test]
fn a_branch_that_an_outer_one_settles_goes() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    let outer = sketch.compare(Cond::ULt, x, 10);
    let tests = |it: &mut Sketch| {
        for (cond, bound) in [(Cond::Ge, 0), (Cond::Gt, 9), (Cond::Gt, 8)] {
            let inner = it.compare(cond, x, bound);
            it.if_else(inner, |it| it.call(&[]), |_| {});
        }
    };
    sketch.if_else(outer, tests, |_| {});
    sketch.finish(x);
    sketch.run(&[numbering::run]);
    assert_eq!((sketch.exits(Exit::Branch), sketch.tally("Call")), (2, 2));
}
