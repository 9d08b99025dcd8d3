//! The results of replaying and comparing JITs as data, the gate that judges them, and one renderer per format.
//!
//! Nothing here runs a JIT or opens a user's file: callers feed outcomes in, and give a stream to write to.
//!
//! ```text
//! outcomes -> model -> accumulate -> view (what a report says) -> render (how each format writes it)
//!               ^ saved (JSON, shards), gate (verdict)              ^ diff (two listings, aligned)
//! ```
//!
//! Memory does not follow the number of contexts. The model keeps its totals in memory and its lists of contexts in a
//! `spool` on disk. Reports and the gate read those lists as streams, and keep only what they will show.

mod accumulate;
pub mod causes;
mod diff;
pub mod gate;
pub mod listing;
mod model;
mod names;
mod numbers;
mod render;
mod saved;
mod spool;
mod view;

pub use diff::ir;
pub use model::*;
pub use names::{list_items, short_name, source_name};
pub use render::{Extent, Format, MethodDiff, Report, TerminalOptions, printable};
pub use saved::{JoinError, ReadError, Saved};
