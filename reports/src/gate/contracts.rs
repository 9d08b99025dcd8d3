//! Limits that need no base: `[require."Parser:Scan*"] allocations = 0`.
//!
//! A limit on sites covers a method and all that it calls. Code that cannot be seen could hold any site, so a call of
//! such code breaks the limit unless the contract trusts that callee.

use std::io;

use super::excuses::{Excuses, Offenders};
use super::judge::{check_of, unmatched};
use super::reading::Reading;
use super::rule::{Quantity, Rule};
use super::{Gate, Matcher, Scope};
use crate::listing::Symbol;
use crate::numbers::{count, counted};
use crate::{
    Check, Comparison, ContextId, Finding, FindingKind, Inventory, Judgement, MethodSites, Metrics, Paired, Reached,
    Site, Tense,
};

/// How many of its findings are kept with a method that breaks a contract.
const MAX_FINDINGS: usize = 16;

pub(super) struct Contracts<'a> {
    pub gate: &'a Gate,
    pub inventories: &'a [Inventory],
    pub matches: Matcher<'a>,
    /// Whether `-m` left methods out, so that a pattern may rightly match none.
    pub is_partial: bool,
}

/// What one method has of a quantity.
struct Holding {
    amount: u64,
    /// Why that may not be all.
    doubt: Option<String>,
    findings: Vec<Finding>,
}

impl Contracts<'_> {
    pub fn check_all(&self, excuses: &mut Excuses) -> Vec<Check> {
        let check = |rule: &Rule| match &rule.scope {
            Scope::Required(pattern) => self.check(rule, pattern, excuses),
            _ => None,
        };
        self.gate.rules.iter().filter_map(check).collect()
    }

    fn check(&self, rule: &Rule, pattern: &str, excuses: &mut Excuses) -> Option<Check> {
        let mut offenders = Offenders::default();
        let mut most = None;
        for inventory in self.inventories {
            for (index, method) in (0..).zip(&inventory.methods).filter(|(_, method)| self.binds(pattern, &method.id)) {
                if rule.quantity.follows_calls() && inventory.is_answered_for(index, |id| self.binds(pattern, id)) {
                    continue;
                }
                let Holding { amount, doubt, findings } = self.holding(rule, pattern, inventory, index);
                most = most.max(Some(amount));
                let reading = Reading::of_amount(amount, doubt);
                if !reading.judge(rule.limit).passes() {
                    let MethodSites { id, .. } = method;
                    let excuse = excuses.find(&rule.quantity, Some(&id.collection), Some(&id.name), &reading);
                    offenders.add_with_findings(id.clone(), reading.text, findings, excuse);
                }
            }
        }
        let Some(most) = most else { return unmatched(rule, pattern).filter(|_| !self.is_partial) };
        Some(offenders.into_check(rule, pattern, format!("at most {}", count(most))))
    }

    /// A static constructor runs once, so only a pattern that names it binds it.
    fn binds(&self, pattern: &str, id: &ContextId) -> bool {
        (self.matches)(pattern, &id.name) && (pattern.contains(".cctor") || !id.name.ends_with(":.cctor()"))
    }

    fn holding(&self, rule: &Rule, pattern: &str, inventory: &Inventory, index: u32) -> Holding {
        let method = &inventory.methods[index as usize];
        let unknown = |why: &str| Holding { amount: 0, doubt: Some(why.into()), findings: Vec::new() };
        match (&method.metrics, &rule.quantity) {
            (None, _) => unknown("it has no code"),
            (Some(metrics), Quantity::Metric(metric)) if !rule.quantity.follows_calls() => match metric.of(metrics) {
                Some(amount) => Holding { amount, doubt: None, findings: Vec::new() },
                None => unknown("not measured"),
            },
            _ => self.sites(rule, pattern, inventory, index),
        }
    }

    fn sites(&self, rule: &Rule, pattern: &str, inventory: &Inventory, index: u32) -> Holding {
        let method = &inventory.methods[index as usize];
        let reach = inventory.reach_from(index);
        let own = method.sites.iter().map(|site| (None, site));
        let further =
            reach.methods().flat_map(|callee| callee.method().sites.iter().map(move |site| (Some(callee), site)));
        let mut counted_sites = Vec::new();
        let mut unseen = Vec::new();
        for (callee, site) in own.chain(further) {
            let in_loop = site.in_loop || callee.is_some_and(Reached::in_loop);
            if rule.quantity.counts(site.kind, in_loop) {
                counted_sites.push((callee, site, Tense::Present));
            } else if is_unseen(inventory, site) && !self.trusts(pattern, site) {
                unseen.push((callee, site, Tense::Unseen));
            }
        }
        let amount = counted_sites.len() as u64;
        let doubt = (!unseen.is_empty()).then(|| format!("{} cannot be seen", counted(unseen.len() as u64, "callee")));
        if rule.limit.allows(f64::INFINITY, amount.cast_signed()) {
            counted_sites.clear();
        }
        let finding = |(callee, site, tense): (Option<Reached>, &Site, Tense)| {
            inventory.finding(method, callee.map_or_else(|| site.clone(), |callee| callee.lead_to(site)), tense)
        };
        Holding {
            amount,
            doubt,
            findings: counted_sites.into_iter().chain(unseen).take(MAX_FINDINGS).map(finding).collect(),
        }
    }

    fn trusts(&self, pattern: &str, call: &Site) -> bool {
        let mut trusted = self.gate.trusted.iter().filter(|trust| trust.by == pattern);
        trusted.any(|trust| (self.matches)(&trust.callee, &call.subject))
    }
}

/// The runtime's helpers are known by their names: one that allocates is a site of that kind.
fn is_unseen(inventory: &Inventory, site: &Site) -> bool {
    site.kind.calls() && inventory.callee_of(site).is_none() && Symbol::new(&site.subject).helper().is_none()
}

/// The diff side of a result that has no inventory, as far as contracts concern it. Its metrics say how many sites a
/// method has, but neither where they are nor what it calls.
pub(super) fn inventory_from_metrics(
    comparison: &Comparison,
    is_bound: impl Fn(&str) -> bool,
) -> io::Result<Inventory> {
    let mut methods = Vec::new();
    for context in comparison.contexts() {
        let (id, metrics) = match context? {
            Paired::Compared(method) => (method.id, Some(method.metrics.diff)),
            Paired::LeftOut(context) => (context.id, context.outcomes.diff.metrics().cloned()),
        };
        if is_bound(&id.name) {
            let sites = metrics.as_ref().map(sites_from).unwrap_or_default();
            methods.push(MethodSites { id, metrics, sites, ..MethodSites::default() });
        }
    }
    Ok(Inventory { target: None, methods })
}

fn sites_from(metrics: &Metrics) -> Vec<Site> {
    /// A saved result may state any number.
    const MOST: u64 = 1 << 16;
    let Metrics { allocations, range_checks, calls, indirect_calls, .. } = *metrics;
    let [allocations, range_checks, indirect_calls] =
        [allocations, range_checks, indirect_calls].map(|sites| sites.unwrap_or(0));
    let counts = [
        (FindingKind::Allocation, allocations),
        (FindingKind::RangeCheck, range_checks),
        (FindingKind::IndirectCall, indirect_calls),
        (FindingKind::Call, calls.map_or(1, |calls| calls.saturating_sub(allocations).saturating_sub(indirect_calls))),
    ];
    let sites = |(kind, count): (FindingKind, u64)| std::iter::repeat_n(Site::new(kind, ""), count.min(MOST) as usize);
    counts.into_iter().flat_map(sites).collect()
}

/// The failure of a rule on findings in a result that has none to give.
pub(super) fn without_findings(rule: &Rule, scope: &str) -> Check {
    check_of(rule, scope, "not measured: only codediff and check have findings".into(), Judgement::Fail)
}
