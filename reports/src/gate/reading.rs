//! The measured values that rules on totals are held against.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::rule::{Limit, Quantity};
use crate::numbers::{change, count, percent, rate, share};
use crate::{Comparison, Gap, Judgement, Metric, Metrics, Sides, Totals, Weighing};

pub const NOTHING: &str = "nothing to compare";

/// A measured value, in the two forms that a limit may take.
pub struct Reading {
    /// For a noisy value, the upper end of its interval.
    percent: f64,
    amount: i64,
    /// The lower end of a noisy value's interval, in both forms.
    lowest: Option<(f64, i64)>,
    pub text: String,
}

impl Reading {
    pub fn of_change(values: Sides<u64>) -> Self {
        Self { percent: values.percent(), amount: values.delta(), lowest: None, text: change(values) }
    }

    /// A change that may truly be up to `noise` more or less.
    pub fn of_noisy_change(values: Sides<u64>, noise: u64) -> Self {
        if noise == 0 {
            return Self::of_change(values);
        }
        let lowest = Sides { diff: values.diff.saturating_sub(noise), ..values };
        Self {
            lowest: Some((lowest.percent(), lowest.delta())),
            text: format!("{}, give or take {}", change(values), count(noise)),
            ..Self::of_change(Sides { diff: values.diff.saturating_add(noise), ..values })
        }
    }

    /// A value that has no base. With a `doubt` it is only the least that the value may be, and no limit allows it.
    pub fn of_amount(amount: u64, doubt: Option<String>) -> Self {
        let known = Self::of_change(Sides::new(0, amount));
        match doubt {
            None => Self { text: count(amount), ..known },
            Some(doubt) => {
                let least = if amount == 0 { "unknown".into() } else { format!("at least {}", count(amount)) };
                Self { percent: f64::INFINITY, amount: i64::MAX, text: format!("{least}: {doubt}"), ..known }
            }
        }
    }

    pub fn judge(&self, limit: Limit) -> Judgement {
        if limit.allows(self.percent, self.amount) {
            Judgement::Pass
        } else if self.lowest.is_some_and(|(percent, amount)| limit.allows(percent, amount)) {
            Judgement::Inconclusive
        } else {
            Judgement::Fail
        }
    }
}

/// The sums of a comparison, by collection.
pub struct Figures<'a> {
    comparison: &'a Comparison,
    /// The code of removed methods as the base, and that of added methods as the diff.
    unmatched: BTreeMap<String, Sides<Metrics>>,
    gaps: BTreeMap<(Gap, String), u64>,
}

impl<'a> Figures<'a> {
    pub fn of(comparison: &'a Comparison) -> io::Result<Self> {
        let mut unmatched: BTreeMap<String, Sides<Metrics>> = BTreeMap::new();
        for method in comparison.removed.iter() {
            let method = method?;
            if let Some(metrics) = method.outcome.metrics() {
                unmatched.entry(method.id.collection).or_default().base += metrics;
            }
        }
        for method in comparison.added.iter() {
            let method = method?;
            if let Some(metrics) = method.outcome.metrics() {
                unmatched.entry(method.id.collection).or_default().diff += metrics;
            }
        }
        let mut gaps = BTreeMap::new();
        comparison.for_each_unmeasured(|found| *gaps.entry((found.gap, found.id.collection)).or_default() += 1)?;
        Ok(Self { comparison, unmatched, gaps })
    }

    /// The collections to which a rule on `quantity` applies. Something may be unknown that is in none of the result's.
    pub fn collections(&self, quantity: &Quantity) -> BTreeSet<String> {
        let with_gaps = self.gaps.keys().filter(|(gap, _)| *quantity == Quantity::Gap(*gap)).map(|(_, name)| name);
        self.comparison.sources().map(|source| &source.name).chain(with_gaps).cloned().collect()
    }

    /// The value in one collection or in all, or why there is none.
    pub fn read(&self, quantity: &Quantity, collection: Option<&str>) -> Result<Reading, String> {
        match quantity {
            Quantity::Gap(gap) => Ok(self.read_gap(*gap, collection)),
            Quantity::CompileTime => self.read_time(),
            Quantity::Findings(_) | Quantity::FindingsInLoops(_) => Err("findings are counted by method".into()),
            Quantity::Metric(metric) if Metric::EXECUTED.contains(metric) => self.read_executed(*metric),
            Quantity::Metric(Metric::WeightedCost)
                if collection.is_none()
                    && let Some(profile) = &self.comparison.profile =>
            {
                read_weighed_cost(profile)
            }
            Quantity::Metric(metric) => self.read_change(collection, |sums| self.metric(sums, *metric)),
            Quantity::Counter(name) => self.read_change(collection, |sums| {
                match sums.map(|metrics| metrics.counters.get(name.as_str()).copied()) {
                    Sides { base: None, diff: None } => Err("not measured: neither JIT reports this counter".into()),
                    counts => Ok(counts.map(|count| count.unwrap_or(0))),
                }
            }),
        }
    }

    pub fn read_gap(&self, gap: Gap, collection: Option<&str>) -> Reading {
        let counts = self.gaps.iter().filter(|((kind, name), _)| *kind == gap && is_in(collection, name));
        self.gap_reading(gap, counts.map(|(_, count)| count).sum(), collection)
    }

    /// The reading if `amount` things in `collection` were unknown.
    pub fn gap_reading(&self, gap: Gap, amount: u64, collection: Option<&str>) -> Reading {
        let contexts = self.totals(collection).contexts;
        let percent = rate(amount, contexts);
        let text = match gap {
            Gap::NotCompiled | Gap::UnreadFile | Gap::FailedRun | Gap::ChangedOutput => count(amount),
            _ => format!("{} of {} ({})", count(amount), count(contexts), share(percent)),
        };
        Reading { percent, amount: amount.cast_signed(), lowest: None, text }
    }

    fn read_change(
        &self,
        collection: Option<&str>,
        value: impl Fn(&Sides<Metrics>) -> Result<Sides<u64>, String>,
    ) -> Result<Reading, String> {
        let Totals { compared, metrics: mut sums, .. } = self.totals(collection);
        let unmatched: Vec<_> = self.unmatched.iter().filter(|(name, _)| is_in(collection, name)).collect();
        if compared == 0 && unmatched.is_empty() {
            return Err(NOTHING.into());
        }
        unmatched.iter().for_each(|(_, code)| sums += *code);
        let mut reading = Reading::of_change(value(&sums)?);
        if !unmatched.is_empty() {
            reading.text += ", with added and removed methods";
        }
        Ok(reading)
    }

    fn metric(&self, sums: &Sides<Metrics>, metric: Metric) -> Result<Sides<u64>, String> {
        let meter = self.comparison.summary.meter;
        if metric == Metric::JitInstructions && !meter.counts_instructions() {
            return Err(format!("not measured: the meter is {meter}, and counting takes counters or valgrind"));
        }
        sums.get(metric).ok_or_else(|| "not measured".into())
    }

    fn read_executed(&self, metric: Metric) -> Result<Reading, String> {
        let values = self.comparison.summary.totals.metrics.get(metric);
        let (execution, values) =
            self.comparison.execution.as_ref().zip(values).ok_or("not measured: this takes a result of `measure`")?;
        let reading = Reading::of_noisy_change(values, execution.noise.of(metric));
        let handed_over = execution.handed_over();
        // What that work allocates is not counted, and its instructions set no bound on it.
        if metric == Metric::AllocatedBytes && handed_over > 0 {
            return Ok(Reading {
                percent: f64::INFINITY,
                amount: i64::MAX,
                lowest: reading.lowest.or(Some((reading.percent, reading.amount))),
                text: format!("{}, and unknown in work that grew on other threads or after an await", reading.text),
            });
        }
        let is_generated_code = matches!(
            metric,
            Metric::ExecutedInstructions | Metric::InclusiveInstructions | Metric::AttributedInstructions
        );
        if !is_generated_code || handed_over == 0 {
            return Ok(reading);
        }
        let most = Sides { diff: values.diff.saturating_add(handed_over), ..values };
        Ok(Reading {
            lowest: reading.lowest.or(Some((reading.percent, reading.amount))),
            text: format!("{}, and {} more on other threads or after an await", reading.text, count(handed_over)),
            ..Reading::of_noisy_change(most, execution.noise.of(metric))
        })
    }

    fn read_time(&self) -> Result<Reading, String> {
        let interval = self.comparison.timing.overall().interval();
        let interval = interval.ok_or("not measured: this takes repeated runs, with --meter time")?;
        let text = format!("{} to {} (95% interval)", percent(interval.low), percent(interval.high));
        Ok(Reading { percent: interval.high, amount: i64::MAX, lowest: Some((interval.low, i64::MAX)), text })
    }

    fn totals(&self, collection: Option<&str>) -> Totals {
        let mut sum = Totals::default();
        for totals in self.comparison.collections.iter().filter(|totals| is_in(collection, &totals.source.name)) {
            sum += &totals.overall();
        }
        sum
    }
}

fn read_weighed_cost(profile: &Weighing) -> Result<Reading, String> {
    if profile.covered == 0 {
        return Err("not measured: the profile has none of these methods".into());
    }
    let reading = Reading::of_change(profile.estimate);
    Ok(Reading { text: format!("{}, weighed by the profile", reading.text), ..reading })
}

/// Whether the collection `name` is within a scope of one collection, or of all.
fn is_in(scope: Option<&str>, name: &str) -> bool {
    scope.is_none_or(|wanted| wanted == name)
}
