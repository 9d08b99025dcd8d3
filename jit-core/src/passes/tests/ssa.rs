//! SSA construction with many locals.

use super::sketch::Sketch;
use crate::ir::{BinaryOp, Type};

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
    sketch.run(&["ssa"]);
    assert_eq!(sketch.evaluate(&[1]), Some(1 + (0..150).sum::<i64>()));
}
