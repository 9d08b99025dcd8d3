//! Pass or fail: limits on a comparison, read from the command line or a TOML file, and their verdict.

mod excuses;
mod file;
mod judge;
mod reading;
mod rule;

pub use rule::{Acceptance, Bound, RuleError, Scope};

use self::rule::{Quantity, Rule};
use crate::Metric;

/// The limits to hold a comparison to, and the excesses that are intended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    rules: Vec<Rule>,
    acceptances: Vec<Acceptance>,
}

impl Gate {
    /// Adds a limit. All limits hold, also several on the same quantity.
    pub fn limit(&mut self, scope: Scope, bound: Bound) -> Result<(), RuleError> {
        self.rules.push(Rule::new(scope, bound)?);
        Ok(())
    }

    /// Adds all of `other`, whose limits take the place of those on the same quantity and scope.
    pub fn override_with(&mut self, other: Self) {
        let is_replaced =
            |old: &Rule| other.rules.iter().any(|new| new.scope == old.scope && new.quantity == old.quantity);
        self.rules.retain(|old| !is_replaced(old));
        self.rules.extend(other.rules);
        self.acceptances.extend(other.acceptances);
    }

    pub fn accept(&mut self, acceptance: Acceptance) {
        self.acceptances.push(acceptance);
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether a rule needs the instructions that the JITs execute to be counted.
    pub fn needs_instruction_counts(&self) -> bool {
        self.rules.iter().any(|rule| rule.quantity == Quantity::Metric(Metric::JitInstructions))
    }

    /// Whether a rule needs compile time to be measured repeatedly.
    pub fn needs_time(&self) -> bool {
        self.rules.iter().any(|rule| rule.quantity == Quantity::CompileTime)
    }

    /// The method patterns that acceptances name.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.acceptances.iter().filter_map(|acceptance| acceptance.method.as_deref())
    }
}
