//! Makes a comparison of both sides' runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jit_reports::listing::{self, Listing};
use jit_reports::{
    Comparison, ComparisonBuilder, ContextId, Executed, Execution, Meter, Method, Metric, Metrics, Noise, Setup, Sides,
    Source,
};

use super::output;
use super::run::Run;
use super::tally::{Body, Work};
use crate::codediff::names::without_ordinals;

/// The methods that matter most have their listings in the result.
const MOST_LISTED: usize = 2000;

pub fn compare(setup: Setup, command: String, runs: &Sides<Vec<Run>>) -> Result<Comparison> {
    let typical = runs.map(|runs| median(runs));
    let collection = typical.base.programs.first().cloned().unwrap_or_default();
    let source = Source { name: collection.clone(), digest: command.clone(), ..Source::default() };
    let mut builder = ComparisonBuilder::new(setup, Meter::None, [source]);
    for (rank, names) in ranked_names(typical).into_iter().enumerate() {
        let mut method = method(names, runs, typical);
        method.id = ContextId { collection: collection.clone(), context: rank as u32 + 1, ..method.id };
        if rank >= MOST_LISTED {
            method.listings = None;
            method.executed.iter_mut().for_each(|executed| executed.counts = Sides::default());
        }
        builder.add_method(method)?;
    }
    Ok(Comparison { execution: Some(execution(command, runs, typical)), ..builder.finish()? })
}

fn median(runs: &[Run]) -> &Run {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_cached_key(|run| run.tally.total());
    runs[(runs.len() - 1) / 2]
}

fn value(run: &Run, name: &str, metric: Metric) -> u64 {
    run.tally.methods.get(name).map_or(0, |work| work.get(metric))
}

/// A side's runs tend to promote code at much the same moment, so their range says little of how far that can move.
/// Each method has the whole margin, since a promotion also moves work between a caller and its inlinees.
fn tiering_margin(runs: &Sides<Vec<Run>>, metric: Metric) -> u64 {
    let most = runs.map(|runs| runs.iter().map(|run| run.tally.provisional(metric)).max().unwrap_or(0));
    most.base + most.diff
}

/// Each method's name on both sides. The largest changes come first, and then the hottest methods.
fn ranked_names(runs: Sides<&Run>) -> Vec<Sides<&str>> {
    let mut names = paired_names(runs.map(|run| run.tally.methods.keys().map(String::as_str).collect()));
    names.sort_by_cached_key(|names| {
        let [own, attributed] = [Metric::ExecutedInstructions, Metric::AttributedInstructions]
            .map(|metric| Sides::new(value(runs.base, names.base, metric), value(runs.diff, names.diff, metric)));
        Reverse((own.delta().unsigned_abs(), attributed.delta().unsigned_abs(), own.diff.max(attributed.diff)))
    });
    names
}

/// Adding a member renumbers the lambdas and state machines after it, which are still the same methods.
fn paired_names<'a>(names: Sides<BTreeSet<&'a str>>) -> Vec<Sides<&'a str>> {
    let mut unpaired = BTreeMap::<String, Sides<Vec<&str>>>::new();
    names
        .base
        .difference(&names.diff)
        .for_each(|name| unpaired.entry(without_ordinals(name)).or_default().base.push(name));
    names
        .diff
        .difference(&names.base)
        .for_each(|name| unpaired.entry(without_ordinals(name)).or_default().diff.push(name));
    let same = |name: &&'a str| Sides::new(*name, *name);
    let mut pairs = Vec::from_iter(names.base.intersection(&names.diff).map(same));
    for Sides { base, diff } in unpaired.into_values() {
        if base.len() == diff.len() {
            pairs.extend(base.into_iter().zip(diff).map(|(base, diff)| Sides::new(base, diff)));
        } else {
            pairs.extend(base.iter().chain(&diff).map(same));
        }
    }
    pairs
}

fn method(names: Sides<&str>, runs: &Sides<Vec<Run>>, typical: Sides<&Run>) -> Method {
    let work = Sides::new(typical.base.tally.methods.get(names.base), typical.diff.tally.methods.get(names.diff));
    let values = |runs: &[Run], name, metric| runs.iter().map(|run| value(run, name, metric)).collect();
    let bodies = work.map(|work| work.and_then(|work| work.body.as_ref()));
    let listings = bodies.map(|body| body.map(Body::listing).unwrap_or_default());
    let tier = bodies.diff.or(bodies.base).map(|body| body.method.tier);
    let code_differs = !listings.base.reads_like(&listings.diff) && !listing::differ_by_chance(&listings);
    let has_both = bodies.base.is_some() && bodies.diff.is_some();

    let metrics = |work: Option<&Work>, body: Option<&Body>, listing: &Listing| {
        let value = |metric| Some(work.map_or(0, |work| work.get(metric)));
        // A method that ran only inlined has no code of its own, and a rule on that code must not pass for it.
        let own = |metric| tier.and(value(metric));
        Metrics {
            executed_instructions: own(Metric::ExecutedInstructions),
            inclusive_instructions: own(Metric::InclusiveInstructions),
            attributed_instructions: value(Metric::AttributedInstructions),
            executed_calls: own(Metric::ExecutedCalls),
            allocated_bytes: own(Metric::AllocatedBytes),
            runtime_instructions: own(Metric::RuntimeInstructions),
            collector_instructions: own(Metric::CollectorInstructions),
            native_instructions: own(Metric::NativeInstructions),
            ..body.map(|_| listing.metrics()).unwrap_or_default()
        }
    };
    let counts = |body: Option<&Body>, listing| body.map(|body| body.counts_of(listing)).unwrap_or_default();
    let text = |listing: &Listing| if listing.instructions.is_empty() { String::new() } else { listing.to_string() };
    let mut metrics =
        Sides::new(metrics(work.base, bodies.base, &listings.base), metrics(work.diff, bodies.diff, &listings.diff));
    let mut cost_unjudged = None;
    if has_both && code_differs {
        let costs = listing::compare_costs(&listings);
        metrics.base.weighted_cost = costs.values.base;
        metrics.diff.weighted_cost = costs.values.diff;
        cost_unjudged = costs.unjudged;
    }
    Method {
        id: ContextId {
            name: names.diff.into(),
            tier: tier.map_or("Inlined", |tier| tier.name()).into(),
            min_opts: tier.is_some_and(|tier| tier.is_min_opts()),
            ..ContextId::default()
        },
        base_name: (names.base != names.diff).then(|| names.base.into()),
        code_differs,
        metrics,
        cost_unjudged,
        listings: tier.map(|_| listings.map(text)),
        executed: Some(Box::new(Executed {
            noise: Noise::among(
                |metric| Sides::new(values(&runs.base, names.base, metric), values(&runs.diff, names.diff, metric)),
                |metric| tiering_margin(runs, metric),
            ),
            inlinees: work.map(|work| work.map(|work| work.inlinees.clone()).unwrap_or_default()),
            counts: Sides::new(counts(bodies.base, &listings.base), counts(bodies.diff, &listings.diff)),
        })),
        ..Method::default()
    }
}

fn execution(command: String, runs: &Sides<Vec<Run>>, typical: Sides<&Run>) -> Execution {
    let sums = |metric| runs.map(|runs| runs.iter().map(|run| run.tally.sum(metric)).collect());
    let (changed_output, varying_lines) =
        output::compare(&runs.map(|runs| runs.iter().map(|run| &run.output).collect()));
    Execution {
        command,
        runs: runs.base.len() as u32,
        totals: sums(Metric::ExecutedInstructions),
        programs: typical.map(|run| run.programs.clone()),
        statuses: runs.map(|runs| runs.iter().map(|run| run.status).collect()),
        complaints: runs.map(|runs| runs.iter().find(|run| run.status != 0).and_then(|run| run.output.complaint())),
        changed_output,
        varying_lines,
        noise: Noise::among(sums, |metric| tiering_margin(runs, metric)),
        other_threads: typical.map(|run| run.tally.other_threads),
        fallbacks: typical.map(|run| {
            let mut fallbacks = run.tally.fallbacks.clone();
            fallbacks.sort_by_key(|method| (!method.failed, Reverse(method.executed_instructions)));
            fallbacks
        }),
    }
}
