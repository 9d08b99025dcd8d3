//! Signals, processes, clocks and loading: the only place that calls `libc` or `rustix`.

pub mod affinity;
pub mod clock;
mod files;
pub mod loader;
pub mod process;
pub mod sandbox;
mod signals;
pub mod valgrind;

pub use files::{FileId, NamelessFile};
pub use signals::Signals;
