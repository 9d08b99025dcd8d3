//! Switches and chains of tests, for every input in a range.

use super::sketch::Sketch;
use crate::ir::{Cond, Exit, Inst, Op, Type};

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
            sketch.run(&["tail-merging", "branches"]);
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
            let holds = sketch.compare(cond, x, bound);
            let next = sketch.new_block();
            sketch.end(Exit::Branch, &[holds], &[hit, next]);
            sketch.block = next;
        }
        for (block, number) in [(sketch.block, 5), (hit, 7)] {
            sketch.block = block;
            let result = sketch.int(number);
            sketch.emit().push(Inst::new(Op::Fence { full: true }, Type::Void, []));
            sketch.finish(result);
        }
        sketch.run(&["test-chains", "dead-code", "cfg", "branches"]);
        assert_eq!(sketch.exits(Exit::Branch), *branches);
        let holds = |&(cond, bound): &(Cond, i64)| {
            argument.cmp(&bound) as i8 == i8::from(cond == Cond::Gt) - i8::from(cond == Cond::Lt)
        };
        assert_eq!(sketch.evaluate(&[argument]), Some(if tests.iter().any(holds) { 7 } else { 5 }), "{argument}");
    }
}
