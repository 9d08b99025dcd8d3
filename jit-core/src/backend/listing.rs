//! Allocated machine code as text, for `JitDump=backend`.

use std::fmt::{Debug, Write};

use super::allocate::{Allocation, Move};
use super::code::{Code, Constraints, Operand};

pub fn print(code: &Code, ops: &[impl Debug], allocation: &Allocation) -> String {
    let mut text = String::new();
    let mut line = |line: String| writeln!(text, "{line}").expect("a string takes any text");
    let moved = |step: &Move| format!("      {:?} {} {:?}", step.to, if step.swap { "<->" } else { "<-" }, step.from);
    for (node, data) in code.nodes.entries() {
        let entry: Vec<_> =
            allocation.entry(node).iter().map(|place| (place.vreg(), place.reg(), place.in_slot())).collect();
        line(format!("{node:?}{:?}:  ; weight {}, entry {entry:?}", code.list(data.params), data.weight));
        for index in data.insts.range() {
            let moves = allocation.moves_start(index)..allocation.steps[index].moves_end as usize;
            allocation.moves[moves].iter().for_each(|step| line(moved(step)));
            let inst = &code.insts[index];
            let list = |operands: &[Operand]| operands.iter().map(operand).collect::<Vec<_>>().join(", ");
            let op = ops.get(inst.op as usize).map_or("marker".to_owned(), |op| format!("{op:?}"));
            let (uses, results) = code.operands[inst.operands()].split_at(inst.uses.into());
            line(format!("    {} = {} : {op}", list(results), list(uses)));
        }
        for index in data.edges.range() {
            line(format!(
                "    {:?} {:?}{:?}",
                data.terminator,
                code.edges[index].to,
                code.list(code.edges[index].args)
            ));
            allocation.moves[code.edges[index].moves.range()].iter().for_each(|step| line(moved(step)));
        }
    }
    text
}

fn operand(operand: &Operand) -> String {
    let place = if operand.reg.is_some() { format!("{:?}", operand.reg) } else { "slot".to_owned() };
    format!("{:?}:{place}{}", operand.vreg, if operand.has(Constraints::LAST_USE) { "!" } else { "" })
}
