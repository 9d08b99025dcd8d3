//! The results of replaying and comparing JITs as data, the gate that judges them, and one renderer per format.
//!
//! Nothing here runs a JIT or touches a file: callers feed outcomes in and get text out.
//!
//! ```text
//! outcomes -> model -> view (what a report says) -> render (how each format writes it)
//!               ^ join (shards), gate (verdict)       ^ diff (two listings, aligned)
//! ```

mod diff;
pub mod gate;
mod join;
pub mod listing;
mod model;
mod numbers;
mod render;
mod view;

pub use join::{JoinError, ReadError, Saved};
pub use model::*;
pub use render::{Format, Report, TerminalOptions};
