//! Signals, processes and mappings: the only place for system calls.

pub mod process;
mod signals;

pub use signals::Signals;
