//! The changed methods, ranked by how much of a real run they were.

use super::blocks::row;
use super::{Block, Cell, Room, Section, Table, Tone};
use crate::numbers::{counted, percent, rate, share};
use crate::{Comparison, Weighing};

pub fn section(comparison: &Comparison, room: Room) -> Option<Block> {
    let weighing = comparison.profile.as_ref()?;
    let header = ["Share", "Instructions", "Bytes", "Cost", "Context", "Method"];
    let table = Table::top(&header, 2 * room.rows, &weighing.methods, |method| {
        let unknown = || Cell::number("unknown").toned(Tone::Muted);
        row![
            Cell::number(share(method.share)),
            Cell::count(method.executed_instructions),
            Cell::delta(method.code_bytes.delta()),
            if method.cost_is_judged { Cell::percent(method.weighted_cost.percent()) } else { unknown() },
            Cell::context(&method.id, comparison.places())
        ]
    });
    let blocks = sentences(weighing).into_iter().chain(table).collect();
    let title = Cell::text(format!("Changed methods by their share of the run of {}", weighing.command));
    Some(Block::Section(Section { title, blocks, open: true }))
}

fn sentences(weighing: &Weighing) -> Vec<Block> {
    let of_run = |part| share(rate(part, weighing.executed_instructions));
    if weighing.covered == 0 {
        return vec![Block::warning("None of the methods that were compared ran, so the profile says nothing.")];
    }
    let methods = counted(weighing.methods.len() as u64, "method");
    let mut blocks =
        vec![Block::text(format!("The change touches {} of the run, in {methods}.", of_run(weighing.touched)))];
    if weighing.touched > weighing.unjudged {
        let change = percent(weighing.estimate.percent());
        blocks.push(Block::text(format!("By their estimated cost, the run would change by {change}.")));
    }
    if weighing.unjudged > 0 {
        blocks.push(Block::warning(format!("The cost of {} of the run cannot be judged.", of_run(weighing.unjudged))));
    }
    let unseen = weighing.executed_instructions.saturating_sub(weighing.covered);
    if unseen > 0 {
        blocks.push(Block::aside(format!("{} of the run was in methods that were not compared.", of_run(unseen))));
    }
    blocks
}
