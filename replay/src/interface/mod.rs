//! Adding a version of the JIT-EE interface: drafting its description, and testing that against a runtime.

pub mod differences;
pub mod draft;
mod enums;
mod headers;
mod helper_names;
pub mod self_test;
