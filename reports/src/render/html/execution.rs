//! The page of `measure`: a table of methods, each of which opens on its two listings.

use std::io::{self, Write};

use askama::Template;

use super::budget::Budget;
use super::{ROOM, printable};
use crate::view::execution::{self, CountedRow};
use crate::view::{Block, Cell, verdict};
use crate::{Comparison, Execution, Method, Metric};

/// The result is in order of importance, so these leave out what matters least.
const MOST_METHODS: usize = 3000;
const LISTING_BYTES: usize = 3_500_000;
/// The tags around a row of two listings.
const MARKUP_BYTES: usize = 50;

#[derive(Template)]
#[template(path = "execution.html")]
struct Page {
    head: Vec<Block>,
    methods: Vec<MethodRow>,
    omitted: u64,
    tail: Vec<Block>,
}

struct MethodRow {
    cells: Vec<Cell>,
    name: String,
    listing: Vec<CountedRow>,
}

pub fn write(comparison: &Comparison, execution: &Execution, out: &mut dyn Write) -> io::Result<()> {
    let mut head = execution::head(comparison, execution);
    head.extend(verdict::section(comparison, ROOM));
    let mut room = Budget(LISTING_BYTES);
    let all = comparison.methods.iter().chain(comparison.unchanged.iter()).take(MOST_METHODS);
    let methods: Vec<_> = all.map(|method| Ok(MethodRow::new(&method?, &mut room))).collect::<io::Result<_>>()?;
    let omitted = comparison.methods.len() + comparison.unchanged.len() - methods.len() as u64;
    Page { head, methods, omitted, tail: execution::tail(comparison, execution, ROOM) }.write_into(out)
}

impl MethodRow {
    fn new(method: &Method, room: &mut Budget) -> Self {
        let mut cells = Vec::from(execution::method_cells(method, Metric::ExecutedInstructions));
        for metric in [Metric::InclusiveInstructions, Metric::AttributedInstructions] {
            let [_, diff, delta, _] = execution::method_cells(method, metric);
            cells.extend([diff, delta]);
        }
        let [_, _, allocated, _] = execution::method_cells(method, Metric::AllocatedBytes);
        cells.extend([execution::calls(method), allocated]);
        let size = |row: &CountedRow| row.lines.base.len() + row.lines.diff.len() + MARKUP_BYTES;
        let listing = execution::counted_rows(method).filter(|rows| room.spend(rows.iter().map(size).sum()));
        Self { cells, name: printable(&method.id.name), listing: listing.unwrap_or_default() }
    }
}
