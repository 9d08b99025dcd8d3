//! Limits on the change in each method, in chosen methods, and on findings.

use std::collections::BTreeMap;
use std::io;

use super::Scope;
use super::contracts::without_findings;
use super::excuses::Offenders;
use super::judge::{Judge, check_of, unmatched};
use super::reading::Reading;
use super::rule::Rule;
use crate::numbers::{change, count};
use crate::{Check, ContextId, Execution, Finding, Judgement, Metric, Sides, Tense};

const EACH_METHOD: &str = "each method";

/// The new findings that a rule counts, by the method that is held to account for them.
type Charges<'a> = BTreeMap<&'a ContextId, Vec<Finding>>;

impl<'a> Judge<'a> {
    /// Nothing for a pattern whose methods `-m` has left out.
    pub(super) fn each_method(&mut self, rule: &Rule, metric: Metric) -> io::Result<Option<Check>> {
        let scope = scope_name(rule);
        if let Err(why) = self.figures.read(&rule.quantity, None) {
            return Ok(Some(check_of(rule, scope, why, Judgement::Fail)));
        }
        let badness = |values: Sides<u64>| match rule.limit.percent {
            Some(_) => ((values.percent() * 1e6) as i64, values.delta()),
            None => (values.delta(), 0),
        };
        let rank = |values| (!rule.limit.allows_change(values), badness(values));
        let mut charges = self.charges(rule);
        let mut offenders = Offenders::default();
        let mut worst: Option<Sides<u64>> = None;
        let mut is_matched = false;
        let mut is_conclusive = false;
        for method in self.comparison.methods.iter().chain(self.comparison.unchanged.iter()) {
            let method = method?;
            if !self.binds(rule, &method.id.name, method.base_name.as_deref()) {
                continue;
            }
            is_matched = true;
            let values = match (&rule.scope, metric) {
                // A chosen method answers for its code wherever that ran.
                (Scope::Methods(_), Metric::ExecutedInstructions) => method.executed_with_copies(),
                _ => method.metrics.get(metric),
            };
            let Some(mut values) = values else { continue };
            let findings = charges.remove(&method.id).unwrap_or_default();
            // A site that moved into a callee is gone from the method's own count, and is not among the new findings.
            if findings.iter().any(|finding| finding.site.is_in_a_callee()) {
                values.diff = values.diff.max(values.base + findings.len() as u64);
            }
            worst = worst.filter(|&worst| rank(worst) >= rank(values)).or(Some(values));
            let noise = match (&rule.scope, metric) {
                (Scope::Methods(_), Metric::ExecutedInstructions) => {
                    method.noise(metric).max(method.noise(Metric::AttributedInstructions))
                }
                (Scope::Methods(_), Metric::InclusiveInstructions) => {
                    let handed_over = self.comparison.execution.as_ref().map_or(0, Execution::handed_over);
                    method.noise(metric).saturating_add(handed_over)
                }
                _ => method.noise(metric),
            };
            if !rule.limit.allows_change(Sides { diff: values.diff.saturating_add(noise), ..values }) {
                let id = method.id;
                let reading = Reading::of_noisy_change(values, noise);
                let excuse = self.excuses.find(&rule.quantity, Some(&id.collection), Some(&id.name), &reading);
                is_conclusive |= excuse.is_none() && reading.judge(rule.limit) == Judgement::Fail;
                offenders.add_ranked(id, reading.text, badness(values), findings, excuse);
            }
        }
        if matches!(rule.scope, Scope::Methods(_)) && worst.is_none() {
            return match is_matched {
                true => Ok(Some(check_of(rule, scope, "not measured in these methods".into(), Judgement::Fail))),
                false => self.uncompared(rule),
            };
        }
        let worst = change(worst.unwrap_or_default());
        let mut check = offenders.into_check(rule, scope, format!("at most {worst}"));
        if check.verdict == Judgement::Fail && !is_conclusive {
            check.verdict = Judgement::Inconclusive;
        }
        if check.verdict != Judgement::Pass {
            check.measured += &format!(", worst {worst}");
        }
        Ok(Some(check))
    }

    pub(super) fn findings(&mut self, rule: &Rule) -> io::Result<Option<Check>> {
        let scope = scope_name(rule);
        if self.comparison.inventories.is_empty() {
            return Ok(Some(without_findings(rule, scope)));
        }
        let methods = self.comparison.inventories.iter().flat_map(|inventory| &inventory.methods);
        if matches!(rule.scope, Scope::Methods(_))
            && !methods.clone().any(|method| self.binds(rule, &method.id.name, None))
        {
            return self.uncompared(rule);
        }
        let charges = self.charges(rule);
        let counts = charges.values().map(|findings| findings.len() as u64);
        let amount = if rule.scope == Scope::Total { counts.sum() } else { counts.max().unwrap_or(0) };
        let allows = |amount| Reading::of_amount(amount, None).judge(rule.limit).passes();
        let mut offenders = Offenders::default();
        let mut unexcused = 0;
        for (id, findings) in charges.into_iter().filter(|_| !allows(amount)) {
            let own = findings.len() as u64;
            if rule.scope == Scope::Total || !allows(own) {
                let reading = Reading::of_amount(own, None);
                let excuse = self.excuses.find(&rule.quantity, Some(&id.collection), Some(&id.name), &reading);
                unexcused += if excuse.is_none() { own } else { 0 };
                offenders.add_with_findings(id.clone(), format!("{} new", reading.text), findings, excuse);
            }
        }
        let measured = if amount == 0 { "none new".into() } else { format!("{} new", count(amount)) };
        let mut check = offenders.into_check(rule, scope, measured);
        if rule.scope == Scope::Total && check.verdict == Judgement::Fail && allows(unexcused) {
            check.verdict = Judgement::Accepted;
        }
        Ok(Some(check))
    }

    /// Whether `rule` applies to a method. A rule for chosen methods takes the place of that for each method.
    fn binds(&self, rule: &Rule, name: &str, base_name: Option<&str>) -> bool {
        let chooses = |rule: &Rule| match &rule.scope {
            Scope::Methods(pattern) => [name].into_iter().chain(base_name).any(|name| (self.matches)(pattern, name)),
            _ => false,
        };
        match rule.scope {
            Scope::Methods(_) => chooses(rule),
            Scope::EachMethod => !self.gate.rules.iter().any(|other| other.quantity == rule.quantity && chooses(other)),
            _ => true,
        }
    }

    /// A chosen method also answers for what is new in its callees, even if its own code is the same.
    fn charges(&self, rule: &Rule) -> Charges<'a> {
        let mut by_owner: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
        for finding in &self.comparison.findings {
            if rule.quantity.counts(finding.site.kind, true) {
                by_owner.entry(finding.owner()).or_default().push(finding);
            }
        }
        let of = |id: &ContextId| by_owner.get(&(id.collection.as_str(), id.context)).cloned().unwrap_or_default();
        let mut charges = Charges::new();
        for inventory in self.comparison.inventories.iter().filter(|_| !by_owner.is_empty()) {
            for (index, method) in
                (0..).zip(&inventory.methods).filter(|(_, method)| self.binds(rule, &method.id.name, None))
            {
                let mut findings: Vec<Finding> = of(&method.id).into_iter().cloned().collect();
                if matches!(rule.scope, Scope::Methods(_)) {
                    if inventory.is_answered_for(index, |id| self.binds(rule, &id.name, None)) {
                        continue;
                    }
                    for callee in inventory.reach_from(index).methods() {
                        let sites = of(&callee.method().id).into_iter().map(|finding| callee.lead_to(&finding.site));
                        findings.extend(sites.map(|site| inventory.finding(method, site, Tense::New)));
                    }
                }
                findings.retain(|finding| rule.quantity.counts(finding.site.kind, finding.site.in_loop));
                if !findings.is_empty() {
                    charges.insert(&method.id, findings);
                }
            }
        }
        charges
    }

    /// The check of a pattern that matches no method which both sides have code for.
    fn uncompared(&self, rule: &Rule) -> io::Result<Option<Check>> {
        let scope = scope_name(rule);
        for method in self.comparison.added.iter() {
            if self.binds(rule, &method?.id.name, None) {
                return Ok(Some(check_of(rule, scope, "new, with nothing to compare".into(), Judgement::Pass)));
            }
        }
        Ok(unmatched(rule, scope).filter(|_| !self.comparison.is_narrowed()))
    }
}

fn scope_name(rule: &Rule) -> &str {
    match &rule.scope {
        Scope::Methods(pattern) => pattern,
        Scope::Total => "total",
        _ => EACH_METHOD,
    }
}
