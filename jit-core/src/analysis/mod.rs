//! What passes need to know about the flow of control and data in a function. Each result is a snapshot: changing an edge outdates it.

pub mod accesses;
mod bit_set;
pub mod bytes;
mod cfg;
mod dominators;
mod flow_graph;
mod loops;
mod memory;
pub mod tail_calls;

pub use bit_set::{BitSet, members};
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use flow_graph::{FlowGraph, Predecessor, reverse_postorder};
pub use loops::{Loop, Loops};
pub use memory::{Access, Areas};
