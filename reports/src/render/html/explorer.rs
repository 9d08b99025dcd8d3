//! The data behind the method table and its diffs, within a fixed size. `templates/explorer.js` reads it.
//!
//! Methods go in from the largest change down, and then their diffs, until the room is used up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use super::Histogram;
use super::budget::{Budget, size, write_json};
use super::diffs::{DIFF_BYTES, LineStore};
use crate::accumulate::{self, Accumulator, Grouping};
use crate::diff::{edit_key, rough_key};
use crate::names::{are_instantiations_of_one_method, source_name};
use crate::spool::Place;
use crate::view::causes;
use crate::view::listings::SAME_TEXT;
use crate::{Comparison, Method, Metric, Records, Sides};

/// The most bytes of JSON for the table, and for the table and the diffs together. The file stays under 10 MB.
const TABLE_BYTES: usize = 5_000_000;
const TOTAL_BYTES: usize = 9_000_000;
/// Details name callees in full, and must not take the room of the diffs.
const DETAIL_CHARS: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    metrics: Vec<&'static str>,
    /// The index of the metric that the table is first sorted by.
    lead_metric: usize,
    cost_metric: Option<usize>,
    collections: &'a [&'a str],
    methods: &'a Table<'a>,
    /// How many methods there was no room for.
    omitted: u64,
    /// Each method's group, if its code differs. The methods of a group have identical diffs.
    groups: &'a [Option<usize>],
    /// For each method, the first that is an instantiation of the same source method.
    families: Vec<usize>,
    /// Each group's diff, if there was room for it.
    diffs: &'a [Option<Box<RawValue>>],
    lines: &'a [String],
    same_text: &'static str,
}

/// A method of the table. The method itself stays on disk until the page is written.
struct Row {
    place: Place,
    name: String,
    tier: String,
    json_bytes: usize,
    code_bytes: Sides<u64>,
    rough_key: Option<u64>,
}

/// The methods that changed most, as many as there is room for.
struct Table<'a> {
    methods: &'a Records<Method>,
    /// It counts all methods, also those that the table has no room for.
    histogram: Histogram,
    metrics: Vec<Metric>,
    collections: Vec<&'a str>,
    /// By the size of the change, and then in the order of the contexts.
    rows: BTreeMap<(Reverse<u64>, u64), Row>,
    bytes: usize,
    offered: u64,
    /// The largest change that has lost its place. No smaller one may come in after it.
    dropped_change: Option<u64>,
}

impl<'a> Table<'a> {
    fn new(comparison: &'a Comparison) -> Self {
        let totals = &comparison.summary.totals.metrics;
        let is_shown = |&metric: &Metric| metric != Metric::JitAllocatedBytes && totals.notable(metric).is_some();
        Self {
            methods: &comparison.methods,
            histogram: Histogram::new(comparison),
            metrics: Metric::ALL.into_iter().filter(is_shown).collect(),
            collections: comparison.sources().map(|source| source.name.as_str()).collect(),
            rows: BTreeMap::new(),
            bytes: 0,
            offered: 0,
            dropped_change: None,
        }
    }

    fn add(&mut self, place: Place, method: &Method) {
        if !self.histogram.covers(method) {
            return;
        }
        self.histogram.add(method);
        self.offered += 1;
        let change = method.metrics.get(self.histogram.metric).map_or(0, |values| values.delta().unsigned_abs());
        if Some(change) <= self.dropped_change {
            return;
        }
        let json_bytes = size(&self.cells(method));
        self.bytes += json_bytes;
        let rough_key = method.listings.as_ref().map(rough_key);
        let row = Row {
            place,
            name: method.id.name.clone(),
            tier: method.id.tier.clone(),
            json_bytes,
            code_bytes: method.metrics.code_bytes(),
            rough_key,
        };
        self.rows.insert((Reverse(change), self.offered), row);
        while self.bytes > TABLE_BYTES
            && let Some(((Reverse(change), _), dropped)) = self.rows.pop_last()
        {
            self.bytes -= dropped.json_bytes;
            self.dropped_change = Some(change);
        }
    }

    /// Name, collection, context, tier, histogram bar, each metric's base and diff value, why its cost is unknown, its
    /// main cause with the details of all, its first pass, its assembly, and the callees whose inlining changed.
    fn cells(&self, method: &Method) -> impl Serialize {
        let id = &method.id;
        let values = self.metrics.iter().map(|&metric| method.metrics.get(metric).unwrap_or_default());
        let values: Vec<_> = values.flat_map(|Sides { base, diff }| [base, diff]).collect();
        let collection = self.collections.iter().position(|&name| name == id.collection).unwrap_or_default();
        let bar = self.histogram.bar_of(method);
        let details = causes::describe(method).map(|text| match text.char_indices().nth(DETAIL_CHARS) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        });
        let cause = method.cause.map(|cause| (cause.label(), details));
        let callees = method.inlines.iter().flat_map(|inlines| &inlines.callees);
        let callees: BTreeSet<_> = callees.map(|callee| source_name(&callee.name)).collect();
        let Method { cost_unjudged, first_pass, assembly, .. } = method;
        (&id.name, collection, id.context, &id.tier, bar, values, cost_unjudged, cause, first_pass, assembly, callees)
    }

    fn index_of(&self, wanted: Metric) -> Option<usize> {
        self.metrics.iter().position(|&metric| metric == wanted)
    }
}

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for row in self.rows.values() {
            let method = self.methods.get(row.place).map_err(S::Error::custom)?;
            list.serialize_element(&self.cells(&method))?;
        }
        list.end()
    }
}

pub struct Explorer<'a> {
    /// The sums that no other format shows. They count all methods, also those that the table has no room for.
    pub sums: [accumulate::Groups; 3],
    table: Table<'a>,
    groups: Groups,
    diffs: Vec<Option<Box<RawValue>>>,
    lines: Vec<String>,
}

impl<'a> Explorer<'a> {
    pub fn of(comparison: &'a Comparison) -> io::Result<Self> {
        let mut table = Table::new(comparison);
        let mut sums = [Grouping::Type, Grouping::Assembly, Grouping::Tier].map(accumulate::Groups::by);
        for placed in comparison.methods.placed() {
            let (place, method) = placed?;
            sums.iter_mut().for_each(|sums| sums.add(&method));
            table.add(place, &method);
        }
        let rows: Vec<&Row> = table.rows.values().collect();
        let groups = Groups::of(&rows, &comparison.methods)?;

        let mut diffs: Vec<Option<Box<RawValue>>> = groups.examples.iter().map(|_| None).collect();
        let mut is_tried = vec![false; diffs.len()];
        let mut store = LineStore::default();
        let mut room = Budget(TOTAL_BYTES.saturating_sub(table.bytes + 2 * size(&groups.of_row) + size(&diffs)));
        for group in in_order_of_interest(&rows).into_iter().filter_map(|row| groups.of_row[row]) {
            if room.0 > DIFF_BYTES && !std::mem::replace(&mut is_tried[group], true) {
                let example = comparison.methods.get(groups.examples[group])?;
                diffs[group] = store.diff(&example, &mut room).as_ref().map(to_raw_value).transpose()?;
            }
        }
        Ok(Self { sums, table, groups, diffs, lines: store.into_lines() })
    }

    pub fn histogram(&self) -> &Histogram {
        &self.table.histogram
    }

    /// Writes the element that holds the data.
    pub fn write_data(&self, out: &mut dyn Write) -> io::Result<()> {
        let table = &self.table;
        let data = Data {
            lead_metric: table.index_of(table.histogram.metric).unwrap_or_default(),
            cost_metric: table.index_of(Metric::WeightedCost),
            metrics: table.metrics.iter().map(|metric| metric.label()).collect(),
            collections: &table.collections,
            omitted: table.offered - table.rows.len() as u64,
            methods: table,
            groups: &self.groups.of_row,
            families: families(table.rows.values()),
            diffs: &self.diffs,
            lines: &self.lines,
            same_text: SAME_TEXT,
        };
        out.write_all(b"\n<script id=\"data\" type=\"application/json\">")?;
        write_json(&data, out)?;
        out.write_all(b"</script>")
    }
}

/// The rows that lose the same lines, gain the same lines and change by the same number of bytes.
struct Groups {
    of_row: Vec<Option<usize>>,
    /// The smallest method of each group, whose diff is the quickest to read.
    examples: Vec<Place>,
}

impl Groups {
    fn of(rows: &[&Row], methods: &Records<Method>) -> io::Result<Self> {
        let likeness = |&index: &usize| (rows[index].code_bytes.delta(), rows[index].rough_key);
        let mut indices: Vec<usize> = (0..rows.len()).filter(|&index| rows[index].rough_key.is_some()).collect();
        indices.sort_by_key(|index| (likeness(index), rows[*index].code_bytes.base));
        let mut groups = Self { of_row: vec![None; rows.len()], examples: Vec::new() };
        for similar in indices.chunk_by(|a, b| likeness(a) == likeness(b)) {
            let mut by_edits = BTreeMap::new();
            for &index in similar {
                let place = rows[index].place;
                let edits = if similar.len() > 1 { methods.get(place)?.listings.as_ref().map(edit_key) } else { None };
                let group = by_edits.entry(edits).or_insert_with(|| {
                    groups.examples.push(place);
                    groups.examples.len() - 1
                });
                groups.of_row[index] = Some(*group);
            }
        }
        Ok(groups)
    }
}

fn families<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<usize> {
    /// A method may have any number of overloads, and each row is compared with only this many.
    const MOST_OVERLOADS: usize = 64;
    let mut firsts: BTreeMap<_, Vec<(usize, &str)>> = BTreeMap::new();
    let family = |(index, row): (usize, &'a Row)| {
        let overloads = firsts.entry((source_name(&row.name), &row.tier)).or_default();
        let first =
            overloads.iter().take(MOST_OVERLOADS).find(|(_, name)| are_instantiations_of_one_method(name, &row.name));
        first.map(|&(first, _)| first).unwrap_or_else(|| {
            overloads.push((index, &row.name));
            index
        })
    };
    rows.enumerate().map(family).collect()
}

/// The indices of `rows`, taking turns between the largest changes in amount and in percent. The latter are mostly
/// small methods, so several of them get the same room as each large one.
fn in_order_of_interest(rows: &[&Row]) -> Vec<usize> {
    const SMALL_PER_LARGE: usize = 4;
    let percent = |&index: &usize| rows[index].code_bytes.percent().abs();
    let mut by_percent: Vec<usize> = (0..rows.len()).collect();
    by_percent.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
    let mut small = by_percent.chunks(SMALL_PER_LARGE);
    let turn = |large| std::iter::once(large).chain(small.next().unwrap_or_default().iter().copied());
    (0..rows.len()).flat_map(turn).collect()
}
