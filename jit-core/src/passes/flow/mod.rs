//! Simplifies the graph of blocks.

mod chains;
pub mod handlers;
mod joins;
mod selects;
mod switches;
pub mod threading;
mod tidy;
mod twins;

pub use tidy::{Skip, tidy};

use super::dead_code;
use crate::analysis::Shape;
use crate::ir::Function;
use crate::session::Session;

/// The changes that only make code smaller or faster, and would hide facts from the passes before.
/// It leaves unreachable and empty blocks for layout to remove.
pub fn polish(function: &mut Function, session: &mut Session) {
    if function.order.len() == 1 {
        return;
    }
    let mut shape = session.take_shape(function);
    if chains::join(function, &shape.graph) {
        dead_code::run(function, session);
        let joined = Shape::of(function);
        shape = tidy(function, joined, Skip::All);
    }
    if selects::convert(function, &shape.graph) {
        shape = Shape::of(function);
    }
    let merged = twins::merge(function, &shape.graph);
    if !(merged
        | joins::share_edges(function, &shape.graph)
        | switches::simplify(function)
        | joins::share_returns(function))
    {
        session.shape = Some(shape);
    }
}
