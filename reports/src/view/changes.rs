//! The methods whose code changed: the largest changes, example diffs, and methods that only one build has.

use super::blocks::row;
use super::{Block, Cell, Places, Room, Section, Table, Tone, causes, listings, unknown};
use crate::Metric;
use crate::accumulate::{Direction, Example, Examples, Highlights, Largest, MethodRow, Top, Unpaired};
use crate::numbers::{change, count, counted, percent};

/// The improvements and regressions that are largest in bytes and in percent.
pub fn largest(largest: &Largest, places: Places, room: Room) -> Vec<Block> {
    let table = |methods: &Top<_, MethodRow>| {
        let has_generics = methods.iter().take(room.rows).any(|method| method.instantiations > 1);
        let rows = methods.iter().take(room.rows).map(|method| {
            let cost = method.cost_percent.map_or_else(|| Cell::number("unknown").toned(Tone::Muted), Cell::percent);
            let instantiations = has_generics.then(|| Cell::count(method.instantiations));
            row![Cell::comparison(method.values), cost, instantiations, Cell::context(&method.id, places)]
        });
        let mut header = vec!["Base", "Diff", "Delta", "Change", "Cost"];
        header.extend(has_generics.then_some("Instantiations").into_iter().chain(["Context", "Method"]));
        Table::of(&header, rows)
    };
    let mut blocks = Vec::new();
    for (kind, direction) in [("improvements", Direction::Fell), ("regressions", Direction::Rose)] {
        let by_amount = largest.by_amount(direction);
        blocks.extend(Block::section(format!("Largest {kind} in bytes"), table(by_amount)));
        // A list that is shown whole need not be shown again in another order.
        if by_amount.offered() > room.rows as u64 {
            blocks.extend(Block::section(format!("Largest {kind} in percent"), table(largest.by_percent(direction))));
        }
    }
    blocks.extend(Block::section("Different code of the same size", table(largest.by_amount(Direction::Stayed))));
    blocks
}

/// The clearest improvements and regressions. Changes of the same size take the room that those leave.
pub fn examples(examples: &Examples, places: Places, room: Room) -> Option<Block> {
    let chosen = Direction::ALL.into_iter().flat_map(|direction| examples.best(direction).take(room.examples));
    Block::section("Example diffs", chosen.take(2 * room.examples).filter_map(|chosen| example(chosen, places, room)))
}

fn example(example: &Example, places: Places, room: Room) -> Option<Block> {
    let method = &example.method;
    let id = &method.id;
    let bytes = method.metrics.code_bytes();
    let folder = if places == Places::WithCollection { format!("{}/", id.collection) } else { String::new() };
    let title = format!("{} : {folder}{}.dasm - {} ({})", change(bytes), id.context, id.name, id.tier);
    let blocks = vec![Block::aside(describe(example)), listings::diff(method.listings.as_ref()?, room)];
    let title = Cell::text(title).toned(Tone::of_change(bytes.delta() as f64));
    Some(Block::Section(Section { title, blocks, open: false }))
}

fn describe(Example { method, copies, .. }: &Example) -> String {
    let moved = |metric: Metric| {
        let values = method.metrics.get(metric)?;
        Some(format!("{} {} to {}.", metric.label(), count(values.base), count(values.diff)))
    };
    let mut sentences = Vec::from_iter(causes::describe(method));
    sentences.extend([Metric::Instructions, Metric::StackAccesses].into_iter().filter_map(moved));
    sentences.extend(method.cost_percent().map(|change| format!("Loop-weighted cost {}.", percent(change))));
    sentences.extend(method.cost_unjudged.as_ref().map(|why| format!("Its cost cannot be judged: {why}.")));
    sentences.extend(method.base_name.as_ref().map(|name| format!("In the base it is {name}.")));
    sentences.extend((*copies > 1).then(|| format!("The same diff occurs in {}.", counted(*copies, "method"))));
    sentences.join(" ")
}

/// The methods that only one of two builds has.
pub fn unmatched(highlights: &Highlights, room: Room) -> Vec<Block> {
    let section = |title: &str, methods: &Unpaired| {
        let table = Table::ranked(&["Bytes", "Method"], room.names, &methods.largest, |method| {
            row![unknown::size_cell(&method.outcome), Cell::code(&method.id.name)]
        });
        Block::section(title, table)
    };
    let sections = [section("Added methods", &highlights.added), section("Removed methods", &highlights.removed)];
    sections.into_iter().flatten().collect()
}
