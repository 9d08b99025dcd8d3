//! SSA construction, dead code and the verifier.

use super::sketch::Sketch;
use crate::ir::{BinaryOp, Cond, Exit, Flags, Inst, LocalFlags, Op, Type, verify};
use crate::passes::{dead_code, ssa};

#[test]
fn only_live_locals_become_parameters() {
    let (mut sketch, [choice]) = Sketch::new([Type::I32]);
    let (read, unread) = (sketch.local(Type::U8), sketch.local(Type::I32));
    sketch.if_else(choice, |it| it.set(read, choice), |it| it.set_int(unread, 2));
    let result = sketch.get(read);
    sketch.finish(result);
    sketch.run(&[ssa::run]);
    assert_eq!((sketch.params(), sketch.tally("LoadLocal"), sketch.tally("StoreLocal")), (1, 0, 0));
    assert_eq!(sketch.evaluate(&[0x1FE]), Some(0xFE));
}

#[test]
fn more_locals_than_one_batch_are_merged() {
    let (mut sketch, [choice]) = Sketch::new([Type::I32]);
    let locals: Vec<_> = (0..150).map(|_| sketch.local(Type::I32)).collect();
    sketch.if_else(choice, |it| (0..).zip(&locals).for_each(|(number, &local)| it.set_int(local, number)), |_| {});
    let sum = locals.iter().fold(choice, |sum, &local| {
        let term = sketch.get(local);
        sketch.emit().binary(BinaryOp::Add, Type::I32, sum, term)
    });
    sketch.finish(sum);
    sketch.run(&[ssa::run]);
    assert_eq!(sketch.evaluate(&[1]), Some(1 + (0..150).sum::<i64>()));
}

#[test]
fn a_local_that_a_handler_reads_stays_in_the_frame() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    let (shared, private) = (sketch.local(Type::I32), sketch.local(Type::I32));
    let body = |it: &mut Sketch| {
        it.set(shared, x);
        it.set(private, x);
        it.call(&[]);
    };
    sketch.try_fault(body, |it| {
        let seen = it.get(shared);
        it.call(&[seen]);
    });
    let result = sketch.get(private);
    sketch.finish(result);
    sketch.run(&[ssa::run, dead_code::run]);
    assert_eq!((sketch.tally("StoreLocal { local: l0"), sketch.tally("StoreLocal")), (1, 1));
}

#[test]
fn a_counter_that_only_feeds_itself_is_dead() {
    let (mut sketch, [limit]) = Sketch::new([Type::I32]);
    let (idle, pin) = (sketch.local(Type::I32), sketch.function.new_local(Type::I32, LocalFlags::PINNED));
    sketch.count(
        (limit, -1),
        |it, index| it.compare(Cond::Gt, index, 0),
        |it, _| {
            let old = it.get(idle);
            let new = it.by(BinaryOp::Mul, old, 3);
            it.set(idle, new);
        },
    );
    sketch.set(pin, limit);
    sketch.finish(limit);
    sketch.run(&[ssa::run, dead_code::run]);
    assert_eq!((sketch.params(), sketch.tally("Binary(Mul"), sketch.tally("StoreLocal")), (1, 0, 1));
}

#[test]
fn a_null_check_joins_the_next_access_but_passes_no_call() {
    for (calls, checks) in [(false, 0), (true, 1)] {
        let (mut sketch, [object]) = Sketch::new([Type::Ref]);
        sketch.emit().push(Inst::new(Op::NullCheck, Type::Void, [object]));
        if calls {
            sketch.call(&[]);
        }
        let place = sketch.field(object, 8).checked();
        let result = sketch.emit().load(place, Type::I32);
        sketch.finish(result);
        sketch.run(&[dead_code::run]);
        assert_eq!(
            (sketch.tally("NullCheck"), sketch.function[result].flags.contains(Flags::MAY_FAULT)),
            (checks, !calls)
        );
    }
}

#[test]
fn the_verifier_names_what_is_wrong() {
    let fault = |spoil: fn(&mut Sketch, crate::ir::Value)| {
        let (mut sketch, [x]) = Sketch::new([Type::I32]);
        let mut inner = x;
        sketch.if_else(x, |it| inner = it.by(BinaryOp::Add, x, 1), |_| {});
        sketch.finish(x);
        assert_eq!(verify(&sketch.function), Ok(()));
        spoil(&mut sketch, inner);
        verify(&sketch.function).unwrap_err()
    };
    assert!(fault(|it, inner| it.finish(inner)).contains("does not dominate"));
    assert!(fault(|it, inner| it.function.insts[inner].ty = Type::F64).contains("is expected"));
    assert!(fault(|it, inner| it.function.insts[inner].op = Op::Nop).contains("out of place"));
    assert!(fault(|it, _| it.end(Exit::Jump, &[], &[crate::ir::Block::ENTRY])).contains("root"));
    assert!(fault(|it, _| it.end(Exit::FaultReturn, &[], &[])).contains("does not suit"));
    assert!(fault(|it, _| _ = it.function.new_block_param(it.block, Type::I32)).contains("the edge to"));
}
