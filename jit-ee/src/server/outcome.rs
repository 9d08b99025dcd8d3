//! What a compile produced, in a form that does not depend on where the code was put.

use serde::{Deserialize, Serialize};

use super::Sources;
use crate::{Address, EhClause, FuncKind, JitResult, RelocKind};

/// How a compile ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Compiled,
    /// The JIT returned something other than `OK`.
    Returned(JitResult),
    /// An exception left the JIT: in a runtime, the method's caller would get it.
    Threw,
    /// The recording has no answer to this question.
    Missed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// Empty unless the method was compiled.
    pub code: Code,
    /// The keys and values given to `reportMetadata`, in order.
    pub metadata: Vec<(String, Vec<u8>)>,
    /// What a JIT said about inlining, in a replay or along with its sources. A collection does not store it.
    #[serde(skip)]
    pub inlining: Vec<InlineDecision>,
    /// Present under [`Replay::keeps_sources`](super::Replay::keeps_sources), and for a real compile that asks.
    #[serde(skip)]
    pub sources: Option<Sources>,
}

impl Outcome {
    /// The text reported under `key`, one of [`metadata`](crate::metadata).
    pub fn reported(&self, key: &std::ffi::CStr) -> Option<String> {
        reported(&self.metadata, key)
    }
}

/// The text that is under `key` among what a JIT gave to `reportMetadata`.
pub fn reported(metadata: &[(String, Vec<u8>)], key: &std::ffi::CStr) -> Option<String> {
    let (_, value) = metadata.iter().find(|(name, _)| name.as_bytes() == key.to_bytes())?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// What a JIT did with one call that it might have inlined, in the method or in one of its inlinees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineDecision {
    /// The method handles of the two.
    pub caller: u64,
    pub callee: u64,
    /// The JIT's reason, if it did not inline the call.
    pub refusal: Option<String>,
}

/// Everything that a JIT hands over for a method. Relocations are listed, not applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Read-only data.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    /// In order of section and offset.
    pub relocations: Vec<Relocation>,
    #[serde(with = "serde_bytes")]
    pub gc_info: Vec<u8>,
    pub unwind: Vec<Unwind>,
    pub eh_clauses: Vec<EhClause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Section {
    Code,
    Data,
}

/// A field that the runtime fills in. `REL32` stores `target + delta - (field + 4)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relocation {
    pub section: Section,
    pub offset: u32,
    pub kind: RelocKind,
    pub target: Target,
    pub delta: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    /// An offset into the method's own code or data.
    Own(Section, u32),
    External(Address),
}

/// The unwind info of the body or a funclet, which covers `start..end` of the code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unwind {
    pub start: u32,
    pub end: u32,
    pub kind: FuncKind,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}
