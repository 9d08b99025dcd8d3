//! Choosing contexts: by method name, by number, and by shard.

mod patterns;
mod ranges;
mod shard;

pub use patterns::MethodPatterns;
pub use ranges::ContextSet;
pub use shard::Shard;
