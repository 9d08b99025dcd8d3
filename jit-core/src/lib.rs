//! An optimising JIT compiler for .NET.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod error;
pub mod ir;
pub mod options;
pub mod passes;
pub mod pipeline;
pub mod session;
pub mod target;
