//! The data behind the method table and its diffs, within a fixed size. `templates/report.js` reads it.
//!
//! Methods go in from the largest change down, and then their diffs, until the room is used up.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use super::Histogram;
use super::budget::{Budget, size, to_json};
use super::diffs::{DIFF_BYTES, Diff, LineStore};
use crate::diff::group;
use crate::view::listings::SAME_TEXT;
use crate::{Comparison, ContextId, Method, Metric, Sides};

/// The most bytes of JSON for the table, and for the table and the diffs together. The file stays under 10 MB.
const TABLE_BYTES: usize = 5_500_000;
const TOTAL_BYTES: usize = 9_000_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    metrics: Vec<&'static str>,
    /// The index of the metric that the table is first sorted by.
    lead_metric: usize,
    collections: Vec<&'a str>,
    methods: Vec<MethodRow<'a>>,
    /// How many methods there was no room for.
    omitted: usize,
    /// How many methods share each diff.
    group_sizes: Vec<usize>,
    /// Each group's diff, if there was room for it.
    diffs: Vec<Option<Diff>>,
    lines: Vec<String>,
    same_text: &'static str,
}

/// Name, collection, context, tier, histogram bar, group, and each metric's base and diff value.
type MethodRow<'a> = (&'a str, usize, u32, &'a str, usize, Option<usize>, Vec<u64>);

pub fn json(comparison: &Comparison, histogram: &Histogram) -> String {
    let totals = &comparison.summary.totals.metrics;
    let shown = |&metric: &Metric| metric != Metric::JitAllocatedBytes && totals.get(metric).is_some();
    let metrics: Vec<_> = Metric::ALL.into_iter().filter(shown).collect();
    let collections: Vec<_> = comparison.collections.iter().map(|totals| totals.source.name.as_str()).collect();
    let mut methods: Vec<_> = histogram.methods(comparison).collect();
    methods.sort_by_key(|method| Reverse(method.metrics.get(histogram.metric).map(|v| v.delta().unsigned_abs())));

    let groups = group(methods.iter().copied());
    let members =
        groups.iter().enumerate().flat_map(|(index, group)| group.methods.iter().map(move |m| (&m.id, index)));
    let group_of: HashMap<&ContextId, usize> = members.collect();
    let mut room = Budget(TABLE_BYTES);
    let rows: Vec<MethodRow<'_>> = methods
        .iter()
        .map(|&method @ Method { id, .. }| {
            let values = metrics.iter().map(|&metric| method.metrics.get(metric).unwrap_or_default());
            let values = values.flat_map(|Sides { base, diff }| [base, diff]).collect();
            let collection = collections.iter().position(|&name| name == id.collection).unwrap_or_default();
            let (bar, group) = (histogram.bar_of(method), group_of.get(id).copied());
            (id.name.as_str(), collection, id.context, id.tier.as_str(), bar, group, values)
        })
        .take_while(|row| room.spend(size(row)))
        .collect();

    let group_sizes: Vec<_> = groups.iter().map(|group| group.methods.len()).collect();
    let mut diffs: Vec<Option<Diff>> = groups.iter().map(|_| None).collect();
    let mut store = LineStore::default();
    let mut room = Budget((room.0 + TOTAL_BYTES - TABLE_BYTES).saturating_sub(size(&group_sizes) + size(&diffs)));
    for index in in_order_of_interest(&methods[..rows.len()], &group_of) {
        if diffs[index].is_none() && room.0 > DIFF_BYTES {
            diffs[index] = store.diff(groups[index].example(), &mut room);
        }
    }

    to_json(&Data {
        lead_metric: metrics.iter().position(|&metric| metric == histogram.metric).unwrap_or_default(),
        metrics: metrics.iter().map(|metric| metric.label()).collect(),
        collections,
        omitted: methods.len() - rows.len(),
        methods: rows,
        group_sizes,
        diffs,
        lines: store.lines,
        same_text: SAME_TEXT,
    })
}

/// The groups of `methods`, taking turns between the largest changes in amount and in percent. The latter are mostly
/// small methods, so they get the same room as each large one.
fn in_order_of_interest(methods: &[&Method], group_of: &HashMap<&ContextId, usize>) -> Vec<usize> {
    const SMALL_PER_LARGE: usize = 4;
    let mut by_percent = methods.to_vec();
    by_percent.sort_by(|a, b| {
        let percent = |method: &Method| method.metrics.code_bytes().percent().abs();
        percent(b).total_cmp(&percent(a))
    });
    let mut small = by_percent.chunks(SMALL_PER_LARGE);
    let turns = methods.iter().flat_map(|large| std::iter::once(large).chain(small.next().unwrap_or_default()));
    turns.filter_map(|method| group_of.get(&method.id).copied()).collect()
}
