//! The pieces that a report is made of. Text in them is plain: each format escapes it in its own way.

use crate::accumulate::Top;
use crate::{ContextId, Sides, numbers};

#[derive(Clone, Debug)]
pub enum Block {
    Text(Cell),
    Table(Table),
    /// The lines of a unified diff.
    Diff(Vec<String>),
    Plot(Plot),
    Section(Section),
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(Cell::text(text))
    }

    /// A remark that the figures can be read without.
    pub fn aside(text: impl Into<String>) -> Self {
        Self::Text(Cell::text(text).toned(Tone::Muted))
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self::Text(Cell::text(text).toned(Tone::Warning))
    }

    /// A section, or nothing if it would be empty.
    pub fn section(title: impl Into<String>, blocks: impl IntoIterator<Item = Self>) -> Option<Self> {
        let blocks: Vec<_> = blocks.into_iter().collect();
        (!blocks.is_empty()).then(|| Self::Section(Section { title: Cell::text(title), blocks, open: false }))
    }
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: Cell,
    pub blocks: Vec<Block>,
    /// Whether a format that folds sections shows this one unfolded.
    pub open: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// Empty for a list of labelled values.
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// How many rows there was no room for.
    pub omitted: usize,
}

impl Table {
    /// A table of all the rows, or nothing if there are none.
    pub fn of(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Option<Block> {
        Self::top(header, usize::MAX, rows, |row| row)
    }

    /// A table of the first `limit` items that says how many more there are.
    pub fn top<T>(
        header: &[&str],
        limit: usize,
        items: impl IntoIterator<Item = T>,
        row: impl FnMut(T) -> Vec<Cell>,
    ) -> Option<Block> {
        let mut items = items.into_iter();
        let rows = items.by_ref().take(limit).map(row).collect();
        Self::part(header, rows, items.count() as u64)
    }

    /// The same for items of which only the first have been kept.
    pub fn ranked<K: Ord, T>(
        header: &[&str],
        limit: usize,
        items: &Top<K, T>,
        row: impl FnMut(&T) -> Vec<Cell>,
    ) -> Option<Block> {
        let rows: Vec<_> = items.iter().take(limit).map(row).collect();
        let omitted = items.offered() - rows.len() as u64;
        Self::part(header, rows, omitted)
    }

    /// A table of `rows` that says how many more there are.
    pub fn part(header: &[&str], rows: Vec<Vec<Cell>>, omitted: u64) -> Option<Block> {
        let header = header.iter().map(|&name| name.into()).collect();
        (!rows.is_empty()).then_some(Block::Table(Self { header, rows, omitted: omitted as usize }))
    }

    pub fn columns(&self) -> usize {
        self.rows.first().map_or(0, Vec::len)
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].kind == Kind::Number)
    }

    pub fn omitted_note(&self) -> Option<String> {
        (self.omitted > 0).then(|| format!("and {} more", numbers::count(self.omitted as u64)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    pub kind: Kind,
    pub tone: Tone,
    /// The methods that it stands for, as the part of an address after `#`. Only the page can list them.
    pub link: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Text,
    Number,
    /// A name or a command.
    Code,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
    Warning,
    Muted,
}

impl Tone {
    /// Lower is better for every metric.
    pub fn of_change(change: f64) -> Self {
        match change {
            0.0 => Self::Plain,
            ..0.0 => Self::Good,
            _ => Self::Bad,
        }
    }
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn code(text: impl Into<String>) -> Self {
        Self { kind: Kind::Code, ..Self::text(text) }
    }

    pub fn number(text: impl Into<String>) -> Self {
        Self { kind: Kind::Number, ..Self::text(text) }
    }

    pub fn count(value: u64) -> Self {
        Self::number(numbers::count(value))
    }

    pub fn delta(delta: i64) -> Self {
        Self::number(numbers::signed(delta)).toned(Tone::of_change(delta as f64))
    }

    pub fn percent(percent: f64) -> Self {
        Self::number(numbers::percent(percent)).toned(Tone::of_change(percent))
    }

    /// The columns Base, Diff, Delta and Change.
    pub fn comparison(values: Sides<u64>) -> [Self; 4] {
        [
            Self::count(values.base),
            Self::count(values.diff),
            Self::delta(values.delta()),
            Self::percent(values.percent()),
        ]
    }

    /// The columns Context and Method.
    pub fn context(id: &ContextId, places: Places) -> [Self; 2] {
        let number = if id.context == 0 { String::new() } else { id.context.to_string() };
        let place = match places {
            Places::NumberOnly => number,
            Places::WithCollection => format!("{} {number}", id.collection),
        };
        [Self::number(place).toned(Tone::Muted), Self::code(&id.name)]
    }

    /// Each filter is a key and a value that `explorer.js` knows.
    pub fn linked(self, filters: &[(&str, &str)]) -> Self {
        let encode = |byte: u8| match byte {
            b'-' | b'.' | b'/' | b'_' => char::from(byte).into(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        };
        let pairs =
            filters.iter().map(|(key, value)| format!("{key}={}", String::from_iter(value.bytes().map(encode))));
        Self { link: Some(Vec::from_iter(pairs).join("&")), ..self }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }
}

/// How a table says where a context is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Places {
    NumberOnly,
    WithCollection,
}

impl Places {
    pub fn among(collections: usize) -> Self {
        if collections > 1 { Self::WithCollection } else { Self::NumberOnly }
    }
}

/// One value over a run of commits.
#[derive(Clone, Debug)]
pub struct Plot {
    pub points: Vec<PlotPoint>,
    /// The highest and the lowest value, spelled out.
    pub top: String,
    pub bottom: String,
}

#[derive(Clone, Debug)]
pub struct PlotPoint {
    /// From 0 at the bottom to 1 at the top, or nothing where there is no value.
    pub height: Option<f64>,
    /// `Plain` unless the value moved here.
    pub tone: Tone,
    pub label: String,
}

/// Joins cells and arrays of cells into a row.
macro_rules! row {
    ($($cells:expr),* $(,)?) => {{
        let mut row: Vec<$crate::view::Cell> = Vec::new();
        $(row.extend($cells);)*
        row
    }};
}
pub(super) use row;

impl IntoIterator for Cell {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}
