//! Pass or fail: limits on a comparison, read from the command line or a TOML file, and their verdict.

mod file;
mod judge;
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
    /// Adds a limit, in place of an earlier one on the same quantity and scope.
    pub fn limit(&mut self, scope: Scope, bound: Bound) -> Result<(), RuleError> {
        let rule = Rule::new(scope, bound)?;
        self.rules.retain(|old| (&old.scope, &old.quantity) != (&rule.scope, &rule.quantity));
        self.rules.push(rule);
        Ok(())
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
