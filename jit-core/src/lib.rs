//! An optimising JIT compiler for .NET.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod backend;
mod compile;
mod debug_info;
pub mod decisions;
pub mod error;
mod import;
pub mod ir;
pub mod isa;
pub mod options;
pub mod passes;
pub mod pipeline;
pub mod session;
pub mod simd;
pub mod verifier;

pub use compile::compile;
pub use options::Options;
