//! Applies rules to a comparison.
//!
//! A gate that passes by default protects nothing. So each kind of [`Gap`] is limited to 0 unless a rule says otherwise.
//! Whatever leaves a rule without evidence fails it too, and no limit or acceptance excuses that: nothing compared, an
//! absent shard, a metric that was not measured.

use std::collections::BTreeMap;
use std::io;

use super::excuses::{Excuses, Offenders};
use super::reading::{Figures, NOTHING, Reading};
use super::rule::{Limit, Quantity, Rule};
use super::{Gate, Scope};
use crate::numbers::{change, count, counted};
use crate::{Check, Comparison, Gap, Judgement, Metric, Sides, Unmeasured, Verdict};

impl Gate {
    /// `matches` tells whether a JitDisasm pattern matches a method's name.
    pub fn judge(&self, comparison: &Comparison, matches: &dyn Fn(&str, &str) -> bool) -> io::Result<Verdict> {
        let figures = Figures::of(comparison)?;
        let mut judge = Judge { gate: self, comparison, figures, excuses: Excuses::new(&self.acceptances, matches) };
        let mut checks = evidence(comparison);
        for rule in &self.rules {
            checks.extend(judge.apply(rule)?);
        }
        for rule in Gap::ALL.into_iter().filter_map(|gap| self.implied_rule(gap)) {
            checks.extend(judge.apply(&rule)?.into_iter().filter(|check| check.verdict != Judgement::Pass));
        }
        Ok(Verdict {
            passed: checks.iter().all(|check| check.verdict.passes()),
            checks,
            unused_acceptances: judge.excuses.unused(),
            vague_acceptances: judge.excuses.vague(),
        })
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

/// The failures that come before any rule.
fn evidence(comparison: &Comparison) -> Vec<Check> {
    let totals = &comparison.summary.totals;
    let mut checks = Vec::new();
    if totals.compared == 0 {
        checks.push(check("compared", "total", "at least 1", NOTHING.into(), Judgement::Fail));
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

fn check_of(rule: &Rule, scope: &str, measured: String, verdict: Judgement) -> Check {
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

struct Judge<'a> {
    gate: &'a Gate,
    comparison: &'a Comparison,
    figures: Figures<'a>,
    excuses: Excuses<'a>,
}

impl Judge<'_> {
    fn apply(&mut self, rule: &Rule) -> io::Result<Vec<Check>> {
        let collections: Vec<Option<String>> = match (&rule.scope, &rule.quantity) {
            (Scope::EachMethod, &Quantity::Metric(metric)) => return Ok(vec![self.each_method(rule, metric)?]),
            (Scope::Total | Scope::EachMethod, _) => vec![None],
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
                offenders.add(id, reason, Default::default(), excuse);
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

    fn each_method(&mut self, rule: &Rule, metric: Metric) -> io::Result<Check> {
        const SCOPE: &str = "each method";
        if let Err(why) = self.figures.read(&rule.quantity, None) {
            return Ok(check_of(rule, SCOPE, why, Judgement::Fail));
        }
        let badness = |values: Sides<u64>| match rule.limit.percent {
            Some(_) => ((values.percent() * 1e6) as i64, values.delta()),
            None => (values.delta(), 0),
        };
        let rank = |values| (!rule.limit.allows_change(values), badness(values));
        let mut offenders = Offenders::default();
        let mut worst: Option<Sides<u64>> = None;
        for method in self.comparison.methods.iter().chain(self.comparison.unchanged.iter()) {
            let method = method?;
            let Some(values) = method.metrics.get(metric) else { continue };
            worst = worst.filter(|&worst| rank(worst) >= rank(values)).or(Some(values));
            if !rule.limit.allows_change(values) {
                let id = method.id;
                let reading = Reading::of_change(values);
                let excuse = self.excuses.find(&rule.quantity, Some(&id.collection), Some(&id.name), &reading);
                offenders.add(id, reading.text, badness(values), excuse);
            }
        }
        let worst = change(worst.unwrap_or_default());
        if offenders.len() == 0 {
            return Ok(check_of(rule, SCOPE, format!("at most {worst}"), Judgement::Pass));
        }
        let measured = format!("{} over, worst {worst}", counted(offenders.len(), "method"));
        let verdict = if offenders.unexcused() == 0 { Judgement::Accepted } else { Judgement::Fail };
        let mut check = check_of(rule, SCOPE, measured, verdict);
        offenders.list_in(&mut check);
        Ok(check)
    }
}
