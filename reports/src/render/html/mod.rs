//! One self-contained HTML file. The page, its style and its script are in `templates/`.

mod budget;
mod diffs;
pub mod execution;
mod explorer;
mod histogram;

use std::io::{self, Write};

use askama::Template;

use self::explorer::Explorer;
use self::histogram::Histogram;
use super::printable;
use crate::accumulate::{Groups, Highlights};
use crate::view::{
    self, Block, Cell, Kind, Plot, Room, Tone, causes, changes, left_out, overview, throughput, verdict,
};
use crate::{Comparison, Metric, numbers};

pub const ROOM: Room = Room { rows: 25, names: 1000, examples: 0, diff_lines: 0 };

/// The length of a list of groups, which scrolls.
const TAB_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    head: &'a [Block],
    tabs: Vec<Tab>,
    after_tabs: &'a [Block],
    cards: Vec<Card>,
    histogram: Option<&'a Histogram>,
    tail: &'a [Block],
}

/// The script, which follows the data that it reads.
#[derive(Template)]
#[template(path = "page-end.html")]
struct PageEnd;

/// One way to group the changed methods.
struct Tab {
    title: &'static str,
    blocks: Vec<Block>,
}

/// One metric's total.
struct Card {
    label: &'static str,
    change: Cell,
    values: String,
}

#[derive(Template)]
#[template(path = "block.html")]
struct BlockHtml<'a> {
    block: &'a Block,
}

/// A page of plain blocks.
pub fn page(title: &str, blocks: &[Block], out: &mut dyn Write) -> io::Result<()> {
    Page { title, head: blocks, tabs: Vec::new(), after_tabs: &[], cards: Vec::new(), histogram: None, tail: &[] }
        .write_into(out)?;
    PageEnd.write_into(out)
}

pub fn comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let highlights = Highlights::of(comparison, ROOM)?;
    let mut head = overview::preamble(comparison);
    head.extend(view::findings::of_comparison(comparison, ROOM));
    head.extend(overview::counts(comparison, &highlights));
    head.extend(view::profile::section(comparison, ROOM));
    head.extend(verdict::section(comparison, ROOM));
    head.extend(verdict::diffs(&highlights.failed, Room { diff_lines: usize::MAX, ..ROOM }));
    head.extend(view::verification::section(comparison, ROOM));

    let mut tail =
        Vec::from_iter(causes::examples(comparison, &highlights, Room { examples: 1, diff_lines: usize::MAX, ..ROOM }));
    tail.extend(overview::totals(comparison));
    tail.extend(overview::by_collection(comparison));
    tail.extend(throughput::sections(comparison, &highlights.work, ROOM));
    tail.extend(overview::counters(comparison, ROOM));
    tail.extend(changes::unmatched(&highlights, ROOM));
    tail.extend(left_out::of_comparison(comparison, &highlights.left_out, ROOM));

    let explorer = (!comparison.methods.is_empty()).then(|| Explorer::of(comparison)).transpose()?;
    let histogram = explorer.as_ref().map(Explorer::histogram);
    let title = &printable(&comparison.setup.command);
    let sums =
        [&highlights.causes, &highlights.first_passes].into_iter().chain(explorer.iter().flat_map(|it| &it.sums));
    let tab =
        |sums: &Groups| Tab { title: sums.grouping.names()[0], blocks: causes::grouped(comparison, sums, TAB_ROWS) };
    let tabs = sums.map(tab).filter(|tab| !tab.blocks.is_empty()).collect();
    let after_tabs = &Vec::from_iter(causes::callees(&highlights, Room { rows: TAB_ROWS, ..ROOM }));
    Page { title, head: &head, tabs, after_tabs, cards: cards(comparison), histogram, tail: &tail }.write_into(out)?;
    explorer.map_or(Ok(()), |explorer| explorer.write_data(out))?;
    PageEnd.write_into(out)
}

fn cards(comparison: &Comparison) -> Vec<Card> {
    let totals = &comparison.summary.totals;
    let card = |metric: Metric| {
        let values = totals.metrics.notable(metric).filter(|_| totals.compared > 0)?;
        let change = Cell::percent(values.percent());
        let values = format!("{} → {}", numbers::count(values.base), numbers::count(values.diff));
        Some(Card { label: metric.label(), change, values })
    };
    Metric::ALL.into_iter().filter_map(card).collect()
}

impl Block {
    fn html(&self) -> BlockHtml<'_> {
        BlockHtml { block: self }
    }
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Muted => "muted",
        }
    }
}

impl Cell {
    fn printable(&self) -> String {
        printable(&self.text)
    }

    fn classes(&self) -> String {
        let kind = match self.kind {
            Kind::Text => "",
            Kind::Number => "number",
            Kind::Code => "code",
        };
        format!("{kind} {}", self.tone.class()).trim().into()
    }
}

/// The part of a plot's view box that the points span: left, top, width and height.
const PLOT_AREA: [f64; 4] = [110.0, 14.0, 870.0, 120.0];

impl Plot {
    /// The points that have a value, each with its coordinates.
    fn placed(&self) -> Vec<(f64, f64, &view::PlotPoint)> {
        let [left, top, width, height] = PLOT_AREA;
        let step = width / self.points.len().saturating_sub(1).max(1) as f64;
        let points = self.points.iter().enumerate();
        let place =
            |index: usize, level: f64| ((left + step * index as f64).round(), (top + height * (1.0 - level)).round());
        points
            .filter_map(|(index, point)| point.height.map(|level| place(index, level)).map(|(x, y)| (x, y, point)))
            .collect()
    }
}
