//! CoreCLR's JIT-EE interface (linux-x64) as Rust types, and the IL opcode reader.
//!
//! Each of the runtime's questions is declared once, in `table.rs`. The vtable, the safe client ([`JitInfo`]) and the
//! server that recording and replaying share are generated from that table. It and the types are .NET 10's, and
//! [`interface`] translates other versions to them.

#[macro_use]
mod table;
#[macro_use]
mod vtable;
#[macro_use]
mod host;

mod client;
mod compiler;
pub mod il;
pub mod interface;
mod library;
mod question;
pub mod server;
mod settings;
mod types;
pub mod unwind;

pub use client::{CodeMemory, JitInfo, MethodName, Profile, TypeName};
pub use compiler::{CompiledCode, Compiler, CompilerObject, Exported, INTERFACE_GUID, Jit};
pub use host::{Host, WatchedHost};
pub use interface::{Interface, guid_text};
pub use library::{Library, LoadError};
pub use question::{Question, Role};
pub use settings::SettingsHost;
pub use types::*;

/// The keys under which a JIT tells the harness more than a result code can, through `reportMetadata`.
pub mod metadata {
    /// Why the JIT returned `SKIPPED`, as UTF-8.
    pub const DECLINE_REASON: &std::ffi::CStr = c"DeclineReason";
    /// Why the JIT returned `INTERNAL_ERROR`, as UTF-8.
    pub const FAILURE: &std::ffi::CStr = c"Failure";
    /// Why the JIT refuses one of its options, as UTF-8.
    pub const BAD_OPTION: &std::ffi::CStr = c"BadOption";
    /// A dump of the JIT's intermediate representation, as UTF-8.
    pub const DUMP: &std::ffi::CStr = c"Dump";
    /// One for each stage that runs under `JitStageHashes=1`, in order, as UTF-8: its name, a space, and the hash of the
    /// IR that it left.
    pub const STAGE_HASH: &std::ffi::CStr = c"StageHash";
    /// One for each optional decision that comes up under `JitDecisionLimit`, taken or not, in order: what it does, as UTF-8.
    pub const DECISION: &std::ffi::CStr = c"Decision";
    /// Starts the key of a counter, whose value is a little-endian `u64`.
    pub const COUNTER_PREFIX: &str = "Counter:";
}
