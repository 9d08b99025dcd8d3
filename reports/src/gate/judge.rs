//! Applies rules to a comparison.
//!
//! A gate that passes by default protects nothing. So whatever leaves a rule without evidence fails it, and no
//! acceptance excuses that: nothing compared, an absent shard, a metric that was not measured.

use std::cmp::Reverse;

use super::rule::{Limit, Quantity, Rule};
use super::{Acceptance, Gate, Scope};
use crate::numbers::{change, count, counted, percent, rate, share};
use crate::{Check, Comparison, ContextId, Judgement, Metric, Offender, Outcome, Sides, Status, Totals, Verdict};

impl Gate {
    /// `matches` tells whether a JitDisasm pattern matches a method's name.
    pub fn judge(&self, comparison: &Comparison, matches: &dyn Fn(&str, &str) -> bool) -> Verdict {
        let mut judge = Judge { gate: self, comparison, matches, used: vec![false; self.acceptances.len()] };
        let mut checks = evidence(comparison);
        for rule in self.rules.iter().chain(&self.implied_rule()) {
            checks.extend(judge.apply(rule));
        }
        let unused = self.acceptances.iter().zip(&judge.used).filter(|(_, used)| !**used);
        Verdict {
            passed: checks.iter().all(|check| check.verdict != Judgement::Fail),
            checks,
            unused_acceptances: unused.map(|(acceptance, _)| acceptance.reason.clone()).collect(),
        }
    }

    /// A new crash drops its context from every total, so it fails the gate unless a rule allows for it.
    fn implied_rule(&self) -> Option<Rule> {
        let covers_all = |rule: &&Rule| !matches!(rule.scope, Scope::Collection(_));
        let stated = self.rules.iter().filter(covers_all).any(|rule| rule.quantity == Quantity::NewlyFailed);
        let limit = Limit { percent: None, amount: Some(0) };
        (!stated).then_some(Rule { scope: Scope::Total, quantity: Quantity::NewlyFailed, limit })
    }
}

/// The failures that come before any rule.
fn evidence(comparison: &Comparison) -> Vec<Check> {
    let mut checks = Vec::new();
    if comparison.summary.totals.compared == 0 {
        checks.push(check("compared", "total", "at least 1", NOTHING.into(), Judgement::Fail));
    }
    for source in comparison.collections.iter().map(|collection| &collection.source) {
        if let Some(shards) = &source.shards {
            let measured = shards.absence();
            checks.push(check("shards", &source.name, &format!("all {}", shards.count), measured, Judgement::Fail));
        }
    }
    checks
}

const NOTHING: &str = "nothing to compare";

fn check(rule: &str, scope: &str, limit: &str, measured: String, verdict: Judgement) -> Check {
    let (rule, scope, limit) = (rule.into(), scope.into(), limit.into());
    Check { rule, scope, limit, measured, verdict, reasons: Vec::new(), offenders: Vec::new() }
}

fn check_of(rule: &Rule, scope: &str, measured: String, verdict: Judgement) -> Check {
    check(&rule.quantity.to_string(), scope, &rule.spell_limit(), measured, verdict)
}

/// A measured value, in the two forms that a limit may take.
struct Reading {
    percent: f64,
    amount: i64,
    text: String,
}

impl Reading {
    fn of_change(values: Sides<u64>) -> Self {
        Self { percent: values.percent(), amount: values.delta(), text: change(values) }
    }

    fn of_contexts(contexts: u64, all: u64) -> Self {
        let percent = rate(contexts, all);
        let text = format!("{} of {} ({})", count(contexts), count(all), share(percent));
        Self { percent, amount: contexts.cast_signed(), text }
    }

    fn within(&self, limit: Limit) -> bool {
        limit.allows(self.percent, self.amount)
    }
}

struct Judge<'a> {
    gate: &'a Gate,
    comparison: &'a Comparison,
    matches: &'a dyn Fn(&str, &str) -> bool,
    /// For each acceptance, whether it has excused something.
    used: Vec<bool>,
}

impl Judge<'_> {
    fn apply(&mut self, rule: &Rule) -> Vec<Check> {
        let comparison = self.comparison;
        let collections = comparison.collections.iter().map(|totals| (totals.source.name.as_str(), totals));
        match (&rule.scope, &rule.quantity) {
            (Scope::EachMethod, &Quantity::Metric(metric)) => vec![self.each_method(rule, metric)],
            (Scope::Total | Scope::EachMethod, _) => vec![self.aggregate(rule, None, &comparison.summary.totals)],
            (Scope::EachCollection, _) => {
                let rules = &self.gate.rules;
                let has_own_rule = |name: &str| {
                    let scope = Scope::Collection(name.into());
                    rules.iter().any(|other| other.quantity == rule.quantity && other.scope == scope)
                };
                let rest = collections.filter(|(name, _)| !has_own_rule(name));
                rest.map(|(name, totals)| self.aggregate(rule, Some(name), &totals.overall())).collect()
            }
            (Scope::Collection(wanted), _) => vec![match { collections }.find(|(name, _)| name == wanted) {
                Some((name, totals)) => self.aggregate(rule, Some(name), &totals.overall()),
                None => check_of(rule, wanted, "no collection has this name".into(), Judgement::Fail),
            }],
        }
    }

    /// Checks the totals of one collection, or of all.
    fn aggregate(&mut self, rule: &Rule, collection: Option<&str>, totals: &Totals) -> Check {
        let scope = collection.unwrap_or("total");
        let offenders = self.newly_left_out(&rule.quantity, collection);
        let reading = match self.read(&rule.quantity, totals, offenders.len()) {
            Ok(reading) => reading,
            Err(why) => return check_of(rule, scope, why, Judgement::Fail),
        };
        let mut check = check_of(rule, scope, reading.text.clone(), Judgement::Pass);
        if reading.within(rule.limit) {
            return check;
        }
        check.offenders = offenders;
        let excused = if let Some(reason) = self.excuse(&rule.quantity, collection, None, &reading) {
            check.reasons.push(reason);
            check.offenders.iter_mut().for_each(|offender| offender.accepted = true);
            true
        } else {
            let unexcused = self.excuse_methods(rule, &mut check, |_| &reading);
            !check.offenders.is_empty() && Reading::of_contexts(unexcused, totals.contexts).within(rule.limit)
        };
        check.verdict = if excused { Judgement::Accepted } else { Judgement::Fail };
        check
    }

    fn read(&self, quantity: &Quantity, totals: &Totals, newly_left_out: usize) -> Result<Reading, String> {
        match quantity {
            Quantity::NewlyDeclined | Quantity::NewlyFailed => {
                Ok(Reading::of_contexts(newly_left_out as u64, totals.contexts))
            }
            Quantity::MissRate => {
                let missing = totals.left_out.base.missing.max(totals.left_out.diff.missing);
                Ok(Reading::of_contexts(missing.max(totals.omitted.missing), totals.contexts))
            }
            _ if totals.compared == 0 => Err(NOTHING.into()),
            Quantity::Metric(metric) => self.measured(totals, *metric).map(Reading::of_change),
            Quantity::Counter(name) => match totals.metrics.map(|metrics| metrics.counters.get(name).copied()) {
                Sides { base: None, diff: None } => Err("not measured: neither JIT reports this counter".into()),
                counts => Ok(Reading::of_change(counts.map(|count| count.unwrap_or(0)))),
            },
            // Time is noisy, so a limit counts as broken only when the whole interval lies above it.
            Quantity::CompileTime => {
                let interval = self.comparison.timing.overall().interval();
                let interval = interval.ok_or("not measured: this takes repeated runs, with --meter time")?;
                let text = format!("{} to {} (95% interval)", percent(interval.low), percent(interval.high));
                Ok(Reading { percent: interval.low, amount: i64::MAX, text })
            }
        }
    }

    fn measured(&self, totals: &Totals, metric: Metric) -> Result<Sides<u64>, String> {
        let meter = self.comparison.summary.meter;
        if metric == Metric::JitInstructions && !meter.counts_instructions() {
            return Err(format!("not measured: the meter is {meter}, and counting takes counters or valgrind"));
        }
        totals.metrics.get(metric).ok_or_else(|| "not measured".into())
    }

    /// The contexts that the diff declines although the base compiled them, or fails although the base did not.
    fn newly_left_out(&self, quantity: &Quantity, collection: Option<&str>) -> Vec<Offender> {
        let is_new = |status: Sides<Status>| match quantity {
            Quantity::NewlyDeclined => status == Sides::new(Status::Compiled, Status::Declined),
            Quantity::NewlyFailed => status.diff == Status::Failed && status.base != Status::Failed,
            _ => false,
        };
        let contexts = self.comparison.left_out.iter();
        contexts
            .filter(|context| collection.is_none_or(|name| context.id.collection == name))
            .filter(|context| is_new(context.outcomes.map(Outcome::status)))
            .map(|context| offender(&context.id, context.outcomes.diff.reason().unwrap_or_default().into()))
            .collect()
    }

    fn each_method(&mut self, rule: &Rule, metric: Metric) -> Check {
        const SCOPE: &str = "each method";
        let totals = &self.comparison.summary.totals;
        if let Err(why) = self.read(&rule.quantity, totals, 0) {
            return check_of(rule, SCOPE, why, Judgement::Fail);
        }
        let values = self.comparison.compared().filter_map(|method| Some((&method.id, method.metrics.get(metric)?)));
        let (mut over, within): (Vec<_>, Vec<_>) = values.partition(|&(_, values)| !rule.limit.allows_change(values));
        let badness = |values: Sides<u64>| match rule.limit.percent {
            Some(_) => ((values.percent() * 1e6) as i64, values.delta()),
            None => (values.delta(), 0),
        };
        over.sort_by_key(|&(id, values)| (Reverse(badness(values)), id));
        let worst = over.first().or_else(|| within.iter().max_by_key(|&&(_, values)| badness(values)));
        let worst = change(worst.map_or_else(Sides::default, |&(_, values)| values));
        if over.is_empty() {
            return check_of(rule, SCOPE, format!("at most {worst}"), Judgement::Pass);
        }
        let measured = format!("{} over, worst {worst}", counted(over.len() as u64, "method"));
        let mut check = check_of(rule, SCOPE, measured, Judgement::Fail);
        let readings: Vec<_> = over.iter().map(|&(_, values)| Reading::of_change(values)).collect();
        check.offenders = over.iter().map(|&(id, values)| offender(id, change(values))).collect();
        if self.excuse_methods(rule, &mut check, |index| &readings[index]) == 0 {
            check.verdict = Judgement::Accepted;
        }
        check
    }

    /// Marks the offenders that are accepted, and counts the rest.
    fn excuse_methods<'r>(&mut self, rule: &Rule, check: &mut Check, reading: impl Fn(usize) -> &'r Reading) -> u64 {
        for (index, offender) in check.offenders.iter_mut().enumerate() {
            let id = &offender.id;
            if let Some(reason) = self.excuse(&rule.quantity, Some(&id.collection), Some(&id.name), reading(index)) {
                offender.accepted = true;
                if !check.reasons.contains(&reason) {
                    check.reasons.push(reason);
                }
            }
        }
        check.offenders.iter().filter(|offender| !offender.accepted).count() as u64
    }

    /// The reason of the first acceptance that covers an excess.
    fn excuse(
        &mut self,
        quantity: &Quantity,
        collection: Option<&str>,
        method: Option<&str>,
        reading: &Reading,
    ) -> Option<String> {
        let covers = |acceptance: &Acceptance| {
            // A crash is never intended in passing: it has to be accepted by name.
            acceptance.quantity.as_ref().map_or(*quantity != Quantity::NewlyFailed, |named| named == quantity)
                && acceptance.collection.as_deref().is_none_or(|name| collection == Some(name))
                && acceptance.method.as_ref().is_none_or(|p| method.is_some_and(|name| (self.matches)(p, name)))
                && acceptance.up_to.is_none_or(|limit| reading.within(limit))
        };
        let index = self.gate.acceptances.iter().position(covers)?;
        self.used[index] = true;
        Some(self.gate.acceptances[index].reason.clone())
    }
}

fn offender(id: &ContextId, measured: String) -> Offender {
    Offender { id: id.clone(), measured, accepted: false }
}
