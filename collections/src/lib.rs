//! Collections of recorded method contexts: the `.jrc` format, and replaying a context from it.
//!
//! A *context* is one request to compile a method, the answers that its JITs got, and the code that the stock JIT
//! made. The *pool* holds, once per recorded process, the answers that are true for any of its contexts.

#![forbid(unsafe_code)]

mod collection;
mod context;
mod edit;
mod error;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod live;
mod model;
pub mod names;
mod origin;
mod patterns;
mod pool;
mod reader;
pub mod survey;
#[cfg(test)]
mod tests;
mod writer;

pub use collection::Collection;
pub use context::{Context, Symbols};
pub use edit::{CopyError, Coverage, Fate, PoolCopy, Replacement};
pub use error::Error;
pub use model::{InterfaceGuid, NewContext, OwnAnswer, Process, Summary, Tier};
pub use origin::{Assemblies, Assembly, Conditions, NotCompiled, Origin, RehearsedJit};
pub use patterns::{MethodPatterns, UnmatchedPatterns};
pub use reader::Reader;
pub use writer::{OriginId, PoolWriter, ProcessId, Writer};
