//! What a collection holds.

use bincode::{Decode, Encode};
use jit_ee::{CompileFlags, Interface, MethodRuntimeFlags};

/// A recorded process. Handles and addresses mean something only among the contexts of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Process {
    pub runtime_version: String,
    /// The GNU build id of the stock JIT, in hexadecimal. The interface GUID does not tell builds apart.
    pub jit_build_id: String,
    /// The JIT's settings that were not at their defaults.
    pub settings: Vec<(String, String)>,
    /// The interface that a JIT needs in order to compile this process's contexts.
    pub interface_guid: InterfaceGuid,
}

/// Names a version of the JIT-EE interface. The default is .NET 10's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct InterfaceGuid(pub [u8; 16]);

impl Default for InterfaceGuid {
    fn default() -> Self {
        Self(jit_ee::INTERFACE_GUID)
    }
}

impl Process {
    /// # Panics
    /// If that is not a known one, which opening a collection checks.
    pub fn interface(&self) -> &'static Interface {
        Interface::find(self.interface_guid.0).expect("a collection's interfaces are known")
    }

    /// The settings to replay with: not those that only make RyuJIT print or write files.
    pub fn replayed_settings(&self) -> impl Iterator<Item = (String, String)> {
        const OUTPUT_WORDS: [&str; 6] = ["Disasm", "Dump", "File", "Log", "Csv", "Path"];
        let is_output = |name: &str| OUTPUT_WORDS.iter().any(|word| name.contains(word));
        self.settings.iter().filter(move |(name, _)| !is_output(name)).cloned()
    }
}

/// What the index says of a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Summary {
    /// As JitDisasm spells it: `Ns.Type:Method(int):long`.
    pub name: String,
    pub assembly: String,
    /// The method's definition in its assembly. It is zero for a stub or a dynamic method, and in format version 1.
    pub token: u32,
    pub tier: Tier,
    pub il_size: u32,
    /// The size of the request and its own answers, uncompressed.
    pub bytes: u32,
    /// The size of the stock JIT's code, unless that compile failed.
    pub code_size: Option<u32>,
    /// Equal for two recordings of the same request, also by different processes.
    pub identity: u64,
}

/// What kind of code the stock JIT made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub enum Tier {
    #[default]
    FullOpts,
    MinOpts,
    Tier0,
    InstrumentedTier0,
    Tier0FullOpts,
    Tier1,
    InstrumentedTier1,
    Tier1Osr,
}

impl Tier {
    /// The tier of a request with `flags`, given what the JIT then `said` of the method.
    pub fn of(flags: CompileFlags, said: MethodRuntimeFlags) -> Self {
        let has = |flag| flags.contains(flag);
        match () {
            () if said.contains(MethodRuntimeFlags::SWITCHED_TO_MIN_OPT) => Self::MinOpts,
            () if said.contains(MethodRuntimeFlags::SWITCHED_TO_OPTIMIZED) => Self::Tier0FullOpts,
            () if has(CompileFlags::TIER0 | CompileFlags::BB_INSTR) => Self::InstrumentedTier0,
            () if has(CompileFlags::TIER0) => Self::Tier0,
            () if flags.is_min_opts() => Self::MinOpts,
            () if has(CompileFlags::OSR) => Self::Tier1Osr,
            () if has(CompileFlags::TIER1 | CompileFlags::BB_INSTR) => Self::InstrumentedTier1,
            () if has(CompileFlags::TIER1) => Self::Tier1,
            () => Self::FullOpts,
        }
    }

    pub fn is_min_opts(self) -> bool {
        matches!(self, Self::MinOpts | Self::Tier0 | Self::InstrumentedTier0)
    }

    /// As JitDisasm spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FullOpts => "FullOpts",
            Self::MinOpts => "MinOpts",
            Self::Tier0 => "Tier0",
            Self::InstrumentedTier0 => "Instrumented Tier0",
            Self::Tier0FullOpts => "Tier0-FullOpts",
            Self::Tier1 => "Tier1",
            Self::InstrumentedTier1 => "Instrumented Tier1",
            Self::Tier1Osr => "Tier1-OSR",
        }
    }
}

/// An answer that one of a context's own JITs got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnAnswer<'a> {
    pub key: &'a [u8],
    pub answer: &'a [u8],
    /// How often the question had been asked before it got this answer.
    pub asked_before: u32,
}

/// A context on its way into a collection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewContext<'a> {
    pub summary: Summary,
    pub request: &'a [u8],
    /// The stock JIT's outcome, encoded.
    pub recorded: &'a [u8],
    pub answers: Vec<OwnAnswer<'a>>,
}
