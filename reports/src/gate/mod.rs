//! Pass or fail: limits on a comparison, read from the command line or a TOML file, and their verdict.

mod contracts;
mod excuses;
mod file;
mod judge;
mod methods;
mod reading;
mod rule;

pub use rule::{Acceptance, Bound, RuleError, Scope};

use self::rule::{Quantity, Rule};
use crate::Metric;

/// Tells whether a JitDisasm pattern matches a method's name.
pub type Matcher<'a> = &'a dyn Fn(&str, &str) -> bool;

/// The limits to hold a comparison to, and the excesses that are intended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    rules: Vec<Rule>,
    acceptances: Vec<Acceptance>,
    trusted: Vec<Trust>,
}

/// The contract for the methods that match `by` takes it on trust that those which match `callee` keep it.
#[derive(Clone, Debug, PartialEq)]
struct Trust {
    by: String,
    callee: String,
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
        self.trusted.extend(other.trusted);
    }

    pub fn accept(&mut self, acceptance: Acceptance) {
        self.acceptances.push(acceptance);
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn has_contracts(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule.scope, Scope::Required(_)))
    }

    /// Whether a rule needs the instructions that the JITs execute to be counted.
    pub fn needs_instruction_counts(&self) -> bool {
        self.rules.iter().any(|rule| rule.quantity == Quantity::Metric(Metric::JitInstructions))
    }

    /// The first metric with a rule that only a result of `measure` has.
    pub fn executed_metric(&self) -> Option<Metric> {
        Metric::EXECUTED
            .into_iter()
            .find(|&metric| self.rules.iter().any(|rule| rule.quantity == Quantity::Metric(metric)))
    }

    /// Whether a rule needs compile time to be measured repeatedly.
    pub fn needs_time(&self) -> bool {
        self.rules.iter().any(|rule| rule.quantity == Quantity::CompileTime)
    }

    /// The method patterns that rules and acceptances name.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        let accepted = self.acceptances.iter().filter_map(|acceptance| acceptance.method.as_deref());
        let trusted = self.trusted.iter().map(|trust| trust.callee.as_str());
        self.rules.iter().filter_map(|rule| rule.scope.pattern()).chain(accepted).chain(trusted)
    }
}
