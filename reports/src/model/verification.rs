//! What executing the code of both sides found, as part of a comparison.

use serde::{Deserialize, Serialize};

use crate::numbers::{count, counted};

/// The counts are of the contexts whose code is not known to be identical.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verification {
    pub executed: u64,
    /// About these nothing is known.
    pub skipped: u64,
    pub mismatches: Vec<Mismatch>,
}

/// An input on which the two sides behave differently.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mismatch {
    pub collection: String,
    pub context: u32,
    pub name: String,
    pub input: String,
    /// What each side did.
    pub base: String,
    pub diff: String,
    pub repro: String,
}

impl Verification {
    /// Differences of which none was executed have not passed either.
    pub fn has_passed(&self) -> bool {
        self.mismatches.is_empty() && (self.executed > 0 || self.skipped == 0)
    }

    pub(crate) fn summary(&self) -> String {
        if (self.executed, self.skipped) == (0, 0) {
            return "all code is identical".into();
        }
        let mismatched = count(self.mismatches.len() as u64);
        let executed = counted(self.executed, "method");
        format!("{mismatched} mismatched of {executed} executed; {} skipped, and so unknown", count(self.skipped))
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.executed = self.executed.saturating_add(other.executed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.mismatches.extend(other.mismatches);
        self.mismatches.sort();
    }
}
