//! What the gate made of a comparison.

use serde::{Deserialize, Serialize};

use super::{ContextId, Finding};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub passed: bool,
    pub checks: Vec<Check>,
    /// The reasons of acceptances that excused nothing, and can be deleted.
    pub unused_acceptances: Vec<String>,
    /// The reasons of acceptances that name nothing, and so can excuse nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vague_acceptances: Vec<String>,
}

/// One rule, applied to the totals, to one collection or to every method.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub rule: String,
    pub scope: String,
    pub limit: String,
    pub measured: String,
    pub verdict: Judgement,
    /// Why the excess is intended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The methods that break the rule: first those that nothing excuses, and among them the worst.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offenders: Vec<Offender>,
    /// How many more break it than `offenders` has room for.
    #[serde(default)]
    pub more_offenders: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Pass,
    /// Over the limit, with a written reason.
    Accepted,
    /// The measurement is too noisy to tell, which does not pass.
    Inconclusive,
    Fail,
}

impl Judgement {
    pub fn passes(self) -> bool {
        matches!(self, Self::Pass | Self::Accepted)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offender {
    #[serde(flatten)]
    pub id: ContextId,
    pub measured: String,
    pub accepted: bool,
    /// The sites by which it breaks the rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}
