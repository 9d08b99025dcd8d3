//! Which excesses the acceptances excuse, and the methods that break a rule.

use std::cmp::Reverse;

use super::judge::check_of;
use super::reading::Reading;
use super::rule::{Quantity, Rule};
use super::{Acceptance, Matcher};
use crate::accumulate::Top;
use crate::numbers::counted;
use crate::{Check, ContextId, Finding, Judgement, Offender};

/// How many methods a check lists.
const MAX_OFFENDERS: usize = 1000;

pub struct Excuses<'a> {
    acceptances: &'a [Acceptance],
    matches: Matcher<'a>,
    /// For each acceptance, whether it has excused something.
    used: Vec<bool>,
}

impl<'a> Excuses<'a> {
    pub fn new(acceptances: &'a [Acceptance], matches: Matcher<'a>) -> Self {
        Self { acceptances, matches, used: vec![false; acceptances.len()] }
    }

    /// The reason of the first acceptance that covers an excess.
    pub fn find(
        &mut self,
        quantity: &Quantity,
        collection: Option<&str>,
        method: Option<&str>,
        reading: &Reading,
    ) -> Option<String> {
        let covers = |acceptance: &Acceptance| {
            acceptance.concerns(quantity)
                && acceptance.collection.as_deref().is_none_or(|name| collection == Some(name))
                && acceptance.method.as_ref().is_none_or(|p| method.is_some_and(|name| (self.matches)(p, name)))
                && acceptance.up_to.is_none_or(|limit| reading.judge(limit).passes())
        };
        let index = self.acceptances.iter().position(covers)?;
        self.used[index] = true;
        Some(self.acceptances[index].reason.clone())
    }

    pub fn unused(&self) -> Vec<String> {
        let unused = self.acceptances.iter().zip(&self.used).filter(|(_, used)| !**used);
        unused.map(|(acceptance, _)| acceptance.reason.clone()).collect()
    }

    pub fn vague(&self) -> Vec<String> {
        let vague = self.acceptances.iter().filter(|acceptance| acceptance.names_nothing());
        vague.map(|acceptance| acceptance.reason.clone()).collect()
    }
}

/// How far a method is over its limit. The second figure breaks ties.
type Badness = (i64, i64);

/// The methods that break one rule.
pub struct Offenders {
    listed: Top<(bool, Reverse<Badness>), Offender>,
    unexcused: u64,
    reasons: Vec<String>,
}

impl Default for Offenders {
    fn default() -> Self {
        Self { listed: Top::new(MAX_OFFENDERS), unexcused: 0, reasons: Vec::new() }
    }
}

impl Offenders {
    pub fn add_with_findings(
        &mut self,
        id: ContextId,
        measured: String,
        findings: Vec<Finding>,
        excuse: Option<String>,
    ) {
        let in_loops = findings.iter().filter(|finding| finding.site.in_loop).count();
        self.add_ranked(id, measured, (in_loops as i64, findings.len() as i64), findings, excuse);
    }

    pub fn add_ranked(
        &mut self,
        id: ContextId,
        measured: String,
        badness: Badness,
        findings: Vec<Finding>,
        excuse: Option<String>,
    ) {
        let accepted = excuse.is_some();
        self.unexcused += u64::from(!accepted);
        self.listed.offer((accepted, Reverse(badness)), || Offender { id, measured, accepted, findings });
        if let Some(reason) = excuse.filter(|reason| !self.reasons.contains(reason)) {
            self.reasons.push(reason);
        }
    }

    pub fn len(&self) -> u64 {
        self.listed.offered()
    }

    pub fn unexcused(&self) -> u64 {
        self.unexcused
    }

    /// `if_kept` is what was measured if no method breaks the rule.
    pub fn into_check(self, rule: &Rule, scope: &str, if_kept: String) -> Check {
        if self.len() == 0 {
            return check_of(rule, scope, if_kept, Judgement::Pass);
        }
        let verdict = if self.unexcused == 0 { Judgement::Accepted } else { Judgement::Fail };
        let mut check = check_of(rule, scope, format!("{} over", counted(self.len(), "method")), verdict);
        self.list_in(&mut check);
        check
    }

    pub fn list_in(self, check: &mut Check) {
        check.offenders = self.listed.iter().cloned().collect();
        check.more_offenders = self.len() - check.offenders.len() as u64;
        check.reasons = self.reasons;
    }
}
