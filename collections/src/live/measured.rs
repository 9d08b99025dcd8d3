//! What `measure` asks of a program's processes, and what they log. Valgrind's tool does the counting.

use std::path::PathBuf;

use bincode::{Decode, Encode};
use jit_ee::Helper;
use jit_ee::server::{Code, Sources};

use super::log::Verdict;
use crate::Tier;

#[derive(Clone, Debug, Encode, Decode)]
pub struct MeasurePlan {
    /// The JIT that is offered each method before the stock one.
    pub library: Option<PathBuf>,
    /// The words that go before a program's own to run it under the tool.
    pub launcher: Vec<String>,
    /// For the processes that are measured, and not for a shell or a build tool that starts them.
    pub environment: Vec<(String, String)>,
    /// The file to which the tool appends a process's counts.
    pub counts: PathBuf,
    /// Whether the sides allocate different amounts before the program starts, as they do from different folders.
    pub settles_heap: bool,
    /// Count only within the methods that match these [patterns](crate::MethodPatterns).
    pub methods: Option<String>,
}

/// The first message of a process that is measured.
#[derive(Clone, Debug, Encode, Decode)]
pub struct MeasuredProcess {
    /// What the tool calls it.
    pub id: u64,
    /// The file name of its main assembly.
    pub program: String,
}

/// One compilation in a measured process.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PlacedMethod {
    /// What the tool calls it.
    pub number: u64,
    pub name: String,
    pub tier: Tier,
    /// What the plan's JIT made of it. The code is the stock JIT's unless that is [`Verdict::Compiled`].
    pub verdict: Verdict,
    #[bincode(with_serde)]
    pub code: Code,
    #[bincode(with_serde)]
    pub sources: Sources,
    /// The names of the inlinees of `sources`.
    pub inlinees: Vec<String>,
    /// The addresses in the code, each with its name if it has one.
    pub addresses: Vec<(u64, Option<String>)>,
    #[bincode(with_serde)]
    pub helpers: Vec<(u64, Helper)>,
}
