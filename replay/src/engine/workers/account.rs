//! What a JIT tells of its work when it is asked to. Asking slows it down, so no compile that is measured asks.

use jit_ee::metadata;
use jit_ee::server::{Outcome, Sources};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// How much to ask of a JIT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Insight {
    #[default]
    Nothing,
    /// The inline tree, and the IL that each instruction comes from.
    Sources,
    /// Those, and a hash of the IR after each stage.
    Stages,
    /// The hashes alone. jit-core then stops before its back end, and declines the method.
    OnlyStages,
}

impl Insight {
    pub(super) fn has_sources(self) -> bool {
        matches!(self, Self::Sources | Self::Stages)
    }

    /// A JIT that does not know one of these never reads it.
    pub fn settings(self) -> impl Iterator<Item = (String, String)> {
        let hashes = match self {
            Self::Nothing | Self::Sources => None,
            Self::Stages => Some(("JitStageHashes", "1")),
            Self::OnlyStages => Some(("JitStageHashes", "2")),
        };
        let all = self.has_sources().then_some(("RichDebugInfo", "1")).into_iter().chain(hashes);
        all.map(|(name, value)| (name.into(), value.into()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub sources: Option<Sources>,
    /// The stages that ran, in order, each with the hash of the IR that it left.
    pub stages: Vec<(SmolStr, u64)>,
    /// Under `JitDecisionLimit`, each optional decision, whether it was taken or not.
    pub decisions: Vec<Asked>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asked {
    /// What the decision does.
    pub text: String,
    /// How many stages had ended when it came up.
    pub stages_done: usize,
}

impl Account {
    /// Nothing if the JIT was not asked, or had nothing to say.
    pub(super) fn take_from(outcome: &mut Outcome) -> Option<Box<Self>> {
        let sources = outcome.sources.take();
        let mut account = Self { sources, ..Self::default() };
        for (key, value) in &outcome.metadata {
            if key.as_bytes() == metadata::STAGE_HASH.to_bytes() {
                account.stages.extend(stage(value));
            } else if key.as_bytes() == metadata::DECISION.to_bytes() {
                let text = String::from_utf8_lossy(value).into();
                account.decisions.push(Asked { text, stages_done: account.stages.len() });
            }
        }
        (account.sources.is_some() || !account.stages.is_empty()).then(|| Box::new(account))
    }
}

fn stage(report: &[u8]) -> Option<(SmolStr, u64)> {
    let (name, hash) = str::from_utf8(report).ok()?.split_once(' ')?;
    Some((name.into(), u64::from_str_radix(hash, 16).ok()?))
}
