//! Where contexts came from, which is what it takes to record them again.
//!
//! An origin never holds the user's command line or environment, either of which may hold secrets.

use bincode::{Decode, Encode};

use crate::live::Occasion;

/// One use of `collect`. A merged collection has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Origin {
    /// What `--pmi` compiled. A program's recording has none.
    pub assemblies: Option<Assemblies>,
    pub conditions: Conditions,
}

/// The subject of a `--pmi` recording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Assemblies {
    pub files: Vec<Assembly>,
    /// The absolute paths that `--reference` named.
    pub references: Vec<String>,
    pub not_compiled: Vec<NotCompiled>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Assembly {
    pub name: String,
    pub mvid: String,
    /// Absolute. An assembly of the runtime's own framework has none, since that may be installed anywhere.
    pub path: Option<String>,
}

/// A method that has IL and got no context.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct NotCompiled {
    /// The [`Assembly::name`] of its assembly.
    pub assembly: String,
    pub name: String,
    pub reason: String,
    /// The assembly that it needs and that was not found.
    pub missing_dependency: Option<String>,
    /// Of its IL with names in place of tokens, which tells whether another build has the same method.
    pub il_digest: u64,
}

/// The options of `collect` that shape a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Conditions {
    pub optimized: bool,
    pub only: Vec<String>,
    pub vector_bits: Option<u32>,
    pub static_values: bool,
    pub survey: bool,
    pub rehearsals: Vec<RehearsedJit>,
}

/// A JIT whose questions were recorded.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct RehearsedJit {
    /// `core`, `ryujit`, `worktree`, `git:REV`, or the name of a library's file.
    pub jit: String,
    pub settings: Vec<(String, String)>,
    pub occasion: Occasion,
}

impl Origin {
    /// Forgets the assemblies that `is_gone` names, with their methods that were not compiled.
    pub(crate) fn forget_assemblies(&mut self, is_gone: impl Fn(&str) -> bool) {
        if let Some(assemblies) = &mut self.assemblies {
            assemblies.files.retain(|assembly| !is_gone(&assembly.name));
            assemblies.not_compiled.retain(|method| !is_gone(&method.assembly));
        }
    }
}
