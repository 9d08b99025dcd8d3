//! The passes that reshape the graph: threading, selects, switches, handlers, loops and layout.

use super::sketch::Sketch;
use crate::analysis::{Dominators, FlowGraph, Loops};
use crate::ir::{BinaryOp, Block, Cond, Exit, Inst, Op, Type, Value};
use crate::passes::flow::{handlers, polish, threading};
use crate::passes::{dead_code, layout, loops, numbering, ssa};

#[test]
fn a_flag_that_is_set_and_then_tested_needs_one_branch() {
    for (argument, expected) in [(5, 16), (0, 7)] {
        let (mut sketch, [x]) = Sketch::new([Type::I32]);
        let (flag, carried) = (sketch.local(Type::U8), sketch.local(Type::I32));
        let set = |it: &mut Sketch, truth: i64, number: i64| {
            it.set_int(flag, truth);
            it.set_int(carried, number);
        };
        sketch.if_else(x, |it| set(it, 1, 11), |it| set(it, 0, 7));
        let tested = sketch.get(flag);
        sketch.if_else(tested, |it| it.call(&[]), |_| {});
        let number = sketch.get(carried);
        let sum = sketch.emit().binary(BinaryOp::Add, Type::I32, number, x);
        sketch.finish(sum);
        sketch.run(&[ssa::run, threading::run_again]);
        assert_eq!(sketch.exits(Exit::Branch), 1);
        assert_eq!(sketch.evaluate(&[argument]), Some(expected));
    }
}

#[test]
fn a_maximum_needs_no_branch() {
    let (mut sketch, [a, b]) = Sketch::new([Type::I32; 2]);
    let (larger, condition) = (sketch.local(Type::I32), sketch.emit().compare(Cond::Gt, a, b));
    sketch.if_else(condition, |it| it.set(larger, a), |it| it.set(larger, b));
    let result = sketch.get(larger);
    sketch.finish(result);
    sketch.run(&[ssa::run, polish, layout::run]);
    assert_eq!((sketch.function.order.len(), sketch.tally("Select")), (1, 1));
    assert_eq!(sketch.evaluate(&[-4, 3]), Some(3));
}

#[test]
fn a_switch_with_few_outcomes_becomes_tests() {
    for outcomes in [&[1, 1, 0, 2, 2, 2, 0][..], &[1, 0, 1, 0, 0, 1, 1, 0, 1, 0]] {
        for index in -1..12 {
            let (mut sketch, [x]) = Sketch::new([Type::I32]);
            let targets: Vec<_> = outcomes.iter().map(|_| sketch.new_block()).collect();
            sketch.end(Exit::Switch, &[x], &targets);
            for (&block, &outcome) in targets.iter().zip(outcomes) {
                sketch.block = block;
                let result = sketch.int(outcome);
                sketch.finish(result);
            }
            sketch.run(&[polish]);
            assert_eq!(sketch.exits(Exit::Switch), 0);
            assert_eq!(sketch.evaluate(&[index]), Some(outcomes.get(index as usize).copied().unwrap_or(0)));
        }
    }
}

#[test]
fn a_chain_of_tests_of_one_value_is_shortened() {
    let equalities = |numbers: [i64; 4]| numbers.map(|number| (Cond::Eq, number)).to_vec();
    let chains =
        [(equalities([32, 9, 13, 10]), 2), (equalities([-3, 60, 7, 8]), 2), (vec![(Cond::Lt, 8), (Cond::Gt, 12)], 1)];
    for ((tests, branches), argument) in chains.iter().flat_map(|chain| (-70..130).map(move |number| (chain, number))) {
        let (mut sketch, [x]) = Sketch::new([Type::I32]);
        let hit = sketch.new_block();
        for &(cond, bound) in tests {
            let (holds, next) = (sketch.compare(cond, x, bound), sketch.new_block());
            sketch.end(Exit::Branch, &[holds], &[hit, next]);
            sketch.block = next;
        }
        for (block, number) in [(sketch.block, 5), (hit, 7)] {
            sketch.block = block;
            let result = sketch.int(number);
            sketch.emit().push(Inst::new(Op::Fence { full: true }, Type::Void, []));
            sketch.finish(result);
        }
        sketch.run(&[polish]);
        assert_eq!(sketch.exits(Exit::Branch), *branches);
        let holds = |&(cond, bound): &(Cond, i64)| {
            argument.cmp(&bound) as i8 == i8::from(cond == Cond::Gt) - i8::from(cond == Cond::Lt)
        };
        assert_eq!(sketch.evaluate(&[argument]), Some(if tests.iter().any(holds) { 7 } else { 5 }), "{argument}");
    }
}

#[test]
fn equal_throws_are_merged() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    for (bound, message) in [(1, 7), (2, 8), (3, 7)] {
        let (fails, [throws, next]) = (sketch.compare(Cond::Eq, x, bound), [(); 2].map(|()| sketch.new_block()));
        sketch.end(Exit::Branch, &[fails], &[throws, next]);
        sketch.block = throws;
        let message = sketch.int(message);
        sketch.call(&[message]);
        sketch.block = next;
    }
    sketch.finish(x);
    sketch.run(&[polish, layout::run]);
    assert_eq!(sketch.tally("Call"), 2);
}

#[test]
fn a_handler_stays_only_if_it_can_run_and_does_something() {
    for (throws, acts) in [(true, true), (true, false), (false, true)] {
        let (mut sketch, [x]) = Sketch::new([Type::I32]);
        let call_if = |wanted: bool| {
            move |it: &mut Sketch| {
                if wanted {
                    it.call(&[])
                }
            }
        };
        sketch.try_fault(call_if(throws), call_if(acts));
        sketch.finish(x);
        sketch.run(&[handlers::run]);
        assert_eq!(sketch.function.has_handlers(), throws && acts);
    }
}

/// The loop depth of the load in `for (i = 0; i < n; i++) { before(); array[i] = object.field }`.
fn depth_of_field_load(before: impl FnOnce(&mut Sketch)) -> usize {
    let (mut sketch, [object, array, limit]) = Sketch::new([Type::Ref, Type::Ref, Type::I32]);
    let zero = sketch.int(0);
    sketch.count(
        (zero, 1),
        |it, index| it.emit().compare(Cond::Lt, index, limit),
        |it, index| {
            before(it);
            let (value, place) = (it.load_field(object, 24), it.element(array, index));
            it.emit().store(place, Type::I32, value);
        },
    );
    sketch.finish(limit);
    sketch.run(&[ssa::run, numbering::run, dead_code::run, loops::run]);
    let graph = FlowGraph::new(&sketch.function);
    let loops = Loops::new(&sketch.function, &graph, &Dominators::new(&sketch.function, &graph));
    let (block, _) = sketch.insts().find(|(_, inst)| matches!(inst.op, Op::Load { offset: 24, .. })).unwrap();
    assert_ne!(block, Block::ENTRY, "the load must not fault when the loop does not run");
    loops.enclosing(block).count()
}

#[test]
fn an_invariant_load_leaves_its_loop() {
    assert_eq!(depth_of_field_load(|_| {}), 0);
    assert_eq!(depth_of_field_load(|it| it.call(&[])), 1);
}

#[test]
fn layout_tests_loops_at_the_bottom_and_puts_rare_blocks_last() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    let (mut rare, mut latch) = (Block::ENTRY, Block::ENTRY);
    let header = sketch.count(
        (x, -1),
        |_, index: Value| index,
        |it, index| {
            it.if_else(
                index,
                |_| {},
                |it| {
                    it.call(&[]);
                    rare = it.block;
                },
            );
            latch = it.block;
        },
    );
    sketch.function.blocks[rare].weight = 0.0;
    sketch.finish(x);
    sketch.run(&[layout::run]);
    assert!(sketch.function.order.ends_with(&[latch, header, sketch.block, rare]));
    assert!(sketch.function.blocks[latch].weight > sketch.function.blocks[sketch.block].weight);
}

#[test]
fn layout_keeps_each_try_together_and_funclets_last() {
    let (mut sketch, [x]) = Sketch::new([Type::I32]);
    let outer_body = |it: &mut Sketch| {
        it.if_else(
            x,
            |it| {
                it.call(&[]);
                it.function.blocks[it.block].weight = 0.0;
            },
            |_| {},
        );
        it.try_fault(|it| it.call(&[]), |it| it.call(&[]));
    };
    sketch.try_fault(outer_body, |it| it.call(&[]));
    sketch.finish(x);
    sketch.run(&[layout::run]);
    let mut regions: Vec<_> =
        sketch.function.order.iter().map(|&block| sketch.function.blocks[block].region.0).collect();
    regions.dedup();
    assert_eq!(regions, [0, 1, 3, 1, 0, 2, 4]);
}
