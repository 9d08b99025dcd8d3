//! What the user gave us that never became a context: methods that could not be compiled, and files that were not read.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The side or sides of a comparison that something concerns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Affected {
    Base,
    Diff,
    #[default]
    Both,
}

impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Base => "base",
            Self::Diff => "diff",
            Self::Both => "both",
        })
    }
}

/// A method of the given assemblies that has IL and got no context.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NotCompiled {
    /// The name of a [`Source`](super::Source).
    pub collection: String,
    pub name: String,
    pub reason: String,
    /// The builds in which it could not be compiled. Two JITs replay one recording, so for them it is both.
    pub side: Affected,
    /// Whether the two builds differ in this method, or may do so. A method that only one build has is changed.
    pub changed: bool,
    /// The assembly that it needs and that was not found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_dependency: Option<String>,
}

impl NotCompiled {
    /// Whether it could hide a change of code.
    pub fn is_unknown(&self) -> bool {
        self.changed || self.missing_dependency.is_some()
    }
}

/// A file among the inputs that was ignored, or read only in part.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnreadFile {
    pub path: String,
    pub reason: String,
    pub side: Affected,
    /// Whether it could hide a change of code. A file that both sides have, with the same contents, cannot.
    pub changed: bool,
}
