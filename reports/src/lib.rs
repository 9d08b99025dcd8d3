//! The results of replaying and comparing JITs as data, the gate that judges them, and one renderer per format.
//!
//! Nothing here runs a JIT or touches a file: callers feed outcomes in and get text out.

mod model;

pub use model::*;
