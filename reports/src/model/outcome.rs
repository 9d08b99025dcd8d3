//! Which context was compiled, and how that ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Metrics;

/// Identifies a method context. Reports list contexts in this type's order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContextId {
    /// The name of a [`Source`](super::Source).
    pub collection: String,
    /// The context's number in its collection, from 1.
    pub context: u32,
    /// The method, as JitDisasm spells it.
    pub name: String,
    /// The tier, as JitDisasm spells it: `FullOpts`, `Tier0`, `Tier1-OSR` and so on.
    pub tier: String,
    /// Whether the runtime asked for unoptimised code.
    pub min_opts: bool,
    /// The size of the recorded context, or 0 if there is none. Small contexts make the handiest repros.
    pub context_bytes: u32,
}

/// How one JIT fared with one context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
#[expect(clippy::large_enum_variant, reason = "nearly every outcome is the large one")]
pub enum Outcome {
    Compiled(Metrics),
    /// The JIT chose not to compile the method.
    Declined {
        reason: String,
    },
    /// The JIT asked a question, named by `reason`, that the recording cannot answer.
    Missing {
        reason: String,
    },
    /// The JIT crashed, hung or reported an error. `repro` is a command that shows it again.
    Failed {
        reason: String,
        repro: String,
    },
}

const MISFIT: &str = "it is a context of";

impl Outcome {
    pub fn status(&self) -> Status {
        match self {
            Self::Compiled(_) => Status::Compiled,
            Self::Declined { .. } => Status::Declined,
            Self::Missing { .. } => Status::Missing,
            Self::Failed { .. } => Status::Failed,
        }
    }

    pub fn metrics(&self) -> Option<&Metrics> {
        match self {
            Self::Compiled(metrics) => Some(metrics),
            _ => None,
        }
    }

    /// The reason for declining a context of one version of .NET with a JIT of another.
    pub fn misfit_reason(context: impl std::fmt::Display, jit: impl std::fmt::Display) -> String {
        format!("{MISFIT} {context}, and the JIT is for {jit}")
    }

    pub(crate) fn is_misfit(&self) -> bool {
        matches!(self, Self::Declined { reason } if reason.starts_with(MISFIT))
    }

    /// Why there is no code.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Compiled(_) => None,
            Self::Declined { reason } | Self::Missing { reason } | Self::Failed { reason, .. } => Some(reason),
        }
    }
}

/// The kinds of [`Outcome`], from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Compiled,
    Declined,
    Missing,
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Compiled => "compiled",
            Self::Declined => "declined",
            Self::Missing => "missing",
            Self::Failed => "failed",
        })
    }
}
