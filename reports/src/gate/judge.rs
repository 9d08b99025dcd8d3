//! Applies rules to a comparison.
//!
//! A gate that passes by default protects nothing. So each kind of [`Gap`] is limited to 0 unless a rule says otherwise.
//! Whatever leaves a rule without evidence fails it too, and no limit or acceptance excuses that: nothing compared, an
//! absent shard, a metric that was not measured.

use std::collections::{BTreeMap, HashMap};
use std::io;

use super::contracts::{self, Contracts};
use super::excuses::{Excuses, Offenders};
use super::reading::{Figures, NOTHING};
use super::rule::{Limit, Quantity, Rule};
use super::{Gate, Matcher, Scope};
use crate::numbers::{count, counted};
use crate::{Check, Comparison, Gap, Inspection, Inventory, Judgement, Unmeasured, Verdict};

impl Gate {
    pub fn judge(&self, comparison: &Comparison, matches: Matcher) -> io::Result<Verdict> {
        let matches = &with_parts(matches, &comparison.inventories);
        let figures = Figures::of(comparison)?;
        let excuses = Excuses::new(&self.acceptances, matches);
        let mut judge = Judge { gate: self, comparison, figures, matches, excuses };
        let mut checks = evidence(comparison);
        checks.extend(judge.contracts()?);
        for rule in &self.rules {
            checks.extend(judge.apply(rule)?);
        }
        for rule in Gap::ALL.into_iter().filter_map(|gap| self.implied_rule(gap)) {
            checks.extend(judge.apply(&rule)?.into_iter().filter(|check| check.verdict != Judgement::Pass));
        }
        Ok(verdict(checks, &judge.excuses))
    }

    /// Holds one build to the contracts. The other rules need a base.
    pub fn judge_build(&self, inspection: &Inspection, matches: Matcher) -> Verdict {
        let matches = &with_parts(matches, &inspection.inventories);
        let mut excuses = Excuses::new(&self.acceptances, matches);
        let is_partial = inspection.selection.is_some();
        let contracts = Contracts { gate: self, inventories: &inspection.inventories, matches, is_partial };
        let mut checks = contracts.check_all(&mut excuses);
        if checks.is_empty() {
            checks.push(check(
                "contracts",
                "total",
                "at least 1",
                "-m leaves out all their methods".into(),
                Judgement::Fail,
            ));
        }
        // The other acceptances may be for the rules that were not applied.
        Verdict { unused_acceptances: Vec::new(), ..verdict(checks, &excuses) }
    }

    /// A limit of 0 on `gap`, wherever no rule limits it.
    fn implied_rule(&self, gap: Gap) -> Option<Rule> {
        let quantity = Quantity::Gap(gap);
        let mut scope = Scope::Total;
        for rule in self.rules.iter().filter(|rule| rule.quantity == quantity) {
            match rule.scope {
                Scope::Collection(_) => scope = Scope::EachCollection,
                _ => return None,
            }
        }
        Some(Rule { scope, quantity, limit: Limit { percent: None, amount: Some(0) } })
    }

    fn has_own_rule(&self, collection: &str, quantity: &Quantity) -> bool {
        let scope = Scope::Collection(collection.into());
        self.rules.iter().any(|rule| rule.quantity == *quantity && rule.scope == scope)
    }
}

fn verdict(checks: Vec<Check>, excuses: &Excuses) -> Verdict {
    Verdict {
        passed: checks.iter().all(|check| check.verdict.passes()),
        checks,
        unused_acceptances: excuses.unused(),
        vague_acceptances: excuses.vague(),
    }
}

/// A mistyped pattern, or one whose methods were renamed, would otherwise pass for ever.
pub(super) fn unmatched(rule: &Rule, pattern: &str) -> Option<Check> {
    Some(check_of(rule, pattern, "no method with code matches".into(), Judgement::Fail))
}

/// The checks that come before any rule.
fn evidence(comparison: &Comparison) -> Vec<Check> {
    let totals = &comparison.summary.totals;
    let mut checks = Vec::new();
    if totals.compared == 0 {
        checks.push(check("compared", "total", "at least 1", NOTHING.into(), Judgement::Fail));
    }
    if comparison.execution.as_ref().is_some_and(|execution| execution.runs < 2) {
        let measured = "1, which says nothing of the noise".into();
        checks.push(check("runs", "total", "at least 2", measured, Judgement::Inconclusive));
    }
    let listed = comparison.methods.len() + comparison.unchanged.len() + comparison.left_out.len();
    if listed != totals.contexts {
        let measured = format!("the result lists {}", counted(listed, "context"));
        checks.push(check("contexts", "total", &format!("all {}", count(totals.contexts)), measured, Judgement::Fail));
    }
    for source in comparison.sources() {
        if let Some(shards) = &source.shards {
            let measured = shards.absence();
            checks.push(check("shards", &source.name, &format!("all {}", shards.count), measured, Judgement::Fail));
        }
    }
    if let Some(verification) = &comparison.verification {
        let verdict = if verification.has_passed() { Judgement::Pass } else { Judgement::Fail };
        checks.push(check("verify", "total", "no mismatch", verification.summary(), verdict));
    }
    checks
}

fn check(rule: &str, scope: &str, limit: &str, measured: String, verdict: Judgement) -> Check {
    Check {
        rule: rule.into(),
        scope: scope.into(),
        limit: limit.into(),
        measured,
        verdict,
        reasons: Vec::new(),
        offenders: Vec::new(),
        more_offenders: 0,
    }
}

pub(super) fn check_of(rule: &Rule, scope: &str, measured: String, verdict: Judgement) -> Check {
    check(&rule.quantity.to_string(), scope, &rule.spell_limit(), measured, verdict)
}

/// How a check names one collection, or with none, all of them.
fn scope_name(collection: Option<&str>) -> &str {
    match collection {
        None => "total",
        Some("") => "other inputs",
        Some(name) => name,
    }
}

/// A pattern that matches a method also matches its lambdas, its local functions and its state machine.
fn with_parts<'a>(matches: Matcher<'a>, inventories: &'a [Inventory]) -> impl Fn(&str, &str) -> bool + 'a {
    let mut origins: HashMap<&str, Vec<&str>> = HashMap::new();
    for inventory in inventories {
        for part in inventory.methods.iter().filter(|method| !method.part_of.is_empty()) {
            let names = inventory.origins(part).map(|(_, origin)| origin.id.name.as_str());
            origins.entry(&part.id.name).or_default().extend(names);
        }
    }
    move |pattern, name| {
        [&name].into_iter().chain(origins.get(name).into_iter().flatten()).any(|it| matches(pattern, it))
    }
}

pub(super) struct Judge<'a> {
    pub gate: &'a Gate,
    pub comparison: &'a Comparison,
    pub figures: Figures<'a>,
    pub matches: Matcher<'a>,
    pub excuses: Excuses<'a>,
}

impl Judge<'_> {
    /// Holds the diff side to the contracts.
    fn contracts(&mut self) -> io::Result<Vec<Check>> {
        let Self { gate, comparison, matches, .. } = *self;
        let required = || gate.rules.iter().filter(|rule| matches!(rule.scope, Scope::Required(_)));
        let is_partial = comparison.is_narrowed();
        let mut contracts = Contracts { gate, inventories: &comparison.inventories, matches, is_partial };
        let from_metrics;
        if comparison.inventories.is_empty() && gate.has_contracts() {
            if let Some(rule) = required().find(|rule| rule.quantity.finding_kind().is_some()) {
                return Ok(vec![contracts::without_findings(rule, rule.scope.pattern().unwrap_or_default())]);
            }
            let is_bound = |name: &str| required().filter_map(|rule| rule.scope.pattern()).any(|p| matches(p, name));
            from_metrics = [contracts::inventory_from_metrics(comparison, is_bound)?];
            contracts.inventories = &from_metrics;
        }
        Ok(contracts.check_all(&mut self.excuses))
    }

    fn apply(&mut self, rule: &Rule) -> io::Result<Vec<Check>> {
        let collections: Vec<Option<String>> = match (&rule.scope, &rule.quantity) {
            (Scope::Required(_), _) => return Ok(Vec::new()),
            (_, Quantity::Findings(_) | Quantity::FindingsInLoops(_)) => {
                return self.findings(rule).map(Vec::from_iter);
            }
            (Scope::EachMethod | Scope::Methods(_), &Quantity::Metric(metric)) => {
                return self.each_method(rule, metric).map(Vec::from_iter);
            }
            (Scope::Total | Scope::EachMethod | Scope::Methods(_), _) => vec![None],
            (Scope::EachCollection, quantity) => {
                let names = self.figures.collections(quantity).into_iter();
                names.filter(|name| !self.gate.has_own_rule(name, quantity)).map(Some).collect()
            }
            (Scope::Collection(name), quantity) if self.figures.collections(quantity).contains(name) => {
                vec![Some(name.clone())]
            }
            (Scope::Collection(name), _) => {
                return Ok(vec![check_of(rule, name, "no collection has this name".into(), Judgement::Fail)]);
            }
        };
        let collections = collections.iter().map(Option::as_deref);
        match rule.quantity {
            Quantity::Gap(gap) => self.gaps(rule, gap, collections),
            _ => Ok(collections.map(|collection| self.totals(rule, collection)).collect()),
        }
    }

    /// Checks the totals of one collection, or of all.
    fn totals(&mut self, rule: &Rule, collection: Option<&str>) -> Check {
        let scope = scope_name(collection);
        let reading = match self.figures.read(&rule.quantity, collection) {
            Ok(reading) => reading,
            Err(why) => return check_of(rule, scope, why, Judgement::Fail),
        };
        let mut check = check_of(rule, scope, reading.text.clone(), reading.judge(rule.limit));
        if !check.verdict.passes()
            && let Some(reason) = self.excuses.find(&rule.quantity, collection, None, &reading)
        {
            check.verdict = Judgement::Accepted;
            check.reasons.push(reason);
        }
        check
    }

    /// Checks how much is unknown. An acceptance may excuse all of it, or single methods, and then the rest must be
    /// within the limit.
    fn gaps<'c>(
        &mut self,
        rule: &Rule,
        gap: Gap,
        collections: impl Iterator<Item = Option<&'c str>>,
    ) -> io::Result<Vec<Check>> {
        let mut checks = Vec::new();
        let mut exceeded = BTreeMap::new();
        for collection in collections {
            let reading = self.figures.read_gap(gap, collection);
            let verdict = reading.judge(rule.limit);
            checks.push(check_of(rule, scope_name(collection), reading.text.clone(), verdict));
            if !verdict.passes() {
                exceeded.insert(collection.map(str::to_owned), (checks.len() - 1, reading, Offenders::default()));
            }
        }
        if exceeded.is_empty() {
            return Ok(checks);
        }
        self.comparison.for_each_unmeasured(|Unmeasured { gap: kind, id, reason }| {
            let scope = (rule.scope != Scope::Total).then(|| id.collection.clone());
            if let Some((_, reading, offenders)) = exceeded.get_mut(&scope).filter(|_| kind == gap) {
                let excuse = self.excuses.find(&rule.quantity, Some(&id.collection), Some(&id.name), reading);
                offenders.add_with_findings(id, reason, Vec::new(), excuse);
            }
        })?;
        for (collection, (index, _, offenders)) in exceeded {
            let rest = self.figures.gap_reading(gap, offenders.unexcused(), collection.as_deref());
            if rest.judge(rule.limit).passes() {
                checks[index].verdict = Judgement::Accepted;
            }
            offenders.list_in(&mut checks[index]);
        }
        Ok(checks)
    }
}
