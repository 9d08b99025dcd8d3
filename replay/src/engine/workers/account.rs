//! What a JIT tells of its work when it is asked to. Asking slows it down, so no compile that is measured asks.

use jit_ee::metadata;
use jit_ee::server::{Outcome, Sources};
use serde::{Deserialize, Serialize};

/// How much to ask of a JIT. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Insight {
    #[default]
    Nothing,
    /// The inline tree, and the IL that each instruction comes from.
    Sources,
    /// A hash of the IR after each stage.
    Stages,
}

impl Insight {
    /// A JIT that does not know one of these never reads it.
    pub fn settings(self) -> impl Iterator<Item = (String, String)> {
        let all = [(Self::Sources, "RichDebugInfo"), (Self::Stages, "JitStageHashes")].into_iter();
        all.filter(move |&(least, _)| self >= least).map(|(_, name)| (name.into(), "1".into()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub sources: Sources,
    /// The stages that ran, in order, each with the hash of the IR that it left.
    pub stages: Vec<(String, u64)>,
    /// Under `JitDecisionLimit`, what each optional decision does, whether it was taken or not.
    pub decisions: Vec<String>,
}

impl Account {
    /// Nothing if the JIT was not asked.
    pub(super) fn take_from(outcome: &mut Outcome) -> Option<Box<Self>> {
        let sources = outcome.sources.take()?;
        let under = |key: &'static std::ffi::CStr| {
            let reports = outcome.metadata.iter().filter(move |(name, _)| name.as_bytes() == key.to_bytes());
            reports.map(|(_, value)| value.as_slice())
        };
        let stage = |report| {
            let (name, hash) = str::from_utf8(report).ok()?.split_once(' ')?;
            Some((name.to_owned(), u64::from_str_radix(hash, 16).ok()?))
        };
        Some(Box::new(Self {
            sources,
            stages: under(metadata::STAGE_HASH).filter_map(stage).collect(),
            decisions: under(metadata::DECISION).map(|text| String::from_utf8_lossy(text).into()).collect(),
        }))
    }
}
