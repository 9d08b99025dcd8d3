//! Signals, processes and mappings: the only place for system calls.

pub mod clock;
mod files;
pub mod loader;
pub mod process;
pub mod sandbox;
mod signals;
pub mod valgrind;

pub use files::{FileId, NamelessFile};
pub use signals::Signals;
