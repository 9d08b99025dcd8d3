//! Reading an assembly's metadata (ECMA-335, II.24 and II.25). What lies outside the file reads as nil or empty.

use std::ffi::CStr;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::schema::{Column, Row, TABLES, Table, column};
use super::signature::Signature;

/// Damaged metadata could nest a type in itself.
const MAX_NESTING: usize = 64;

pub(super) struct Metadata {
    bytes: Vec<u8>,
    /// Where `bytes` start in the file.
    file_offset: usize,
    strings: usize,
    blobs: usize,
    layouts: Vec<Layout>,
    /// By their names as the runtime prints them: `Namespace.Outer+Inner`.
    types: FxHashMap<String, Row>,
}

/// Where a table is.
struct Layout {
    start: usize,
    rows: u32,
    /// Where each column starts in a row, and then the size of a row.
    bounds: Vec<usize>,
}

fn number(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    Some(bytes.get(offset..offset + size)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

/// Where the metadata lies in a PE file.
fn locate(file: &[u8]) -> Option<Range<usize>> {
    const PE32: usize = 0x10B;
    const CLI_DIRECTORY: usize = 14;
    const SECTION_SIZE: usize = 40;
    let header = number(file, 0x3C, 4)?;
    let optional_header = header + 24;
    let directories = optional_header + if number(file, optional_header, 2)? == PE32 { 96 } else { 112 };
    let sections = optional_header + number(file, header + 20, 2)?;
    let file_offset = |address: usize| {
        (0..number(file, header + 6, 2)?).find_map(|index| {
            let [start, size, offset] =
                [12, 16, 20].map(|field| number(file, sections + index * SECTION_SIZE + field, 4));
            Some(offset? + address.checked_sub(start?).filter(|distance| Some(*distance) < size)?)
        })
    };
    let cli_header = file_offset(number(file, directories + 8 * CLI_DIRECTORY, 4)?)?;
    let start = file_offset(number(file, cli_header + 8, 4)?)?;
    Some(start..start + number(file, cli_header + 12, 4)?)
}

/// Where the stream with one of these names starts.
fn stream(metadata: &[u8], names: &[&CStr]) -> Option<usize> {
    let count_offset = 18 + number(metadata, 12, 4)?;
    let mut header = count_offset + 2;
    for _ in 0..number(metadata, count_offset, 2)? {
        let name = CStr::from_bytes_until_nul(metadata.get(header + 8..)?).ok()?;
        if names.contains(&name) {
            return number(metadata, header, 4);
        }
        header += 8 + (name.count_bytes() + 1).next_multiple_of(4);
    }
    None
}

fn layouts(metadata: &[u8]) -> Option<Vec<Layout>> {
    const HAS_EXTRA_WORD: usize = 0x40;
    let header = stream(metadata, &[c"#~", c"#-"])?;
    let flags = number(metadata, header + 6, 1)?;
    let present = number(metadata, header + 8, 8)?;
    let mut position = header + 24;
    let mut counts = [0; 64];
    for table in (0..counts.len()).filter(|table| present >> table & 1 != 0) {
        counts[table] = number(metadata, position, 4)?;
        position += 4;
    }
    position += if flags & HAS_EXTRA_WORD != 0 { 4 } else { 0 };
    let size = |column: &Column| {
        let is_wide = match column {
            Column::Fixed(size) => return *size,
            Column::Text => flags & 1 != 0,
            Column::Guid => flags & 2 != 0,
            Column::Blob => flags & 4 != 0,
            Column::Reference(to) => to.0.iter().any(|table| counts[*table as usize] >= 1 << (16 - to.tag_bits())),
        };
        if is_wide { 4 } else { 2 }
    };
    let layout = |(columns, rows): (&&[Column], usize)| {
        let bounds: Vec<usize> = (0..=columns.len()).map(|count| columns[..count].iter().map(size).sum()).collect();
        let start = position;
        position += rows * bounds[columns.len()];
        (position <= metadata.len()).then_some(Layout { start, rows: rows as u32, bounds })
    };
    TABLES.iter().zip(counts).map(layout).collect()
}

impl Metadata {
    pub(super) fn read(file: &[u8]) -> Option<Self> {
        let place = locate(file)?;
        let bytes = file.get(place.clone())?;
        let mut metadata = Self {
            file_offset: place.start,
            strings: stream(bytes, &[c"#Strings"])?,
            blobs: stream(bytes, &[c"#Blob"])?,
            layouts: layouts(bytes)?,
            bytes: bytes.to_vec(),
            types: FxHashMap::default(),
        };
        let pair = |row| (metadata.reference(row, column::NESTED), metadata.reference(row, column::ENCLOSING));
        let enclosing: FxHashMap<_, _> = metadata.rows(Table::NESTED_CLASS).map(pair).collect();
        let named = |row| (metadata.nested_name(row, |row| enclosing.get(&row).copied()).1, row);
        metadata.types = metadata.rows(Table::TYPE_DEF).map(named).collect();
        Some(metadata)
    }

    /// The metadata from an offset in the file on.
    pub(super) fn bytes_from(&self, file_offset: u64) -> &[u8] {
        (file_offset as usize)
            .checked_sub(self.file_offset)
            .and_then(|start| self.bytes.get(start..))
            .unwrap_or_default()
    }

    pub(super) fn reference(&self, row: Row, column: usize) -> Row {
        match TABLES[row.table.0 as usize][column] {
            Column::Reference(to) => to.decode(self.cell(row, column).unwrap_or(0) as u32),
            _ => Row::NIL,
        }
    }

    pub(super) fn text(&self, row: Row, column: usize) -> &str {
        let text = CStr::from_bytes_until_nul(self.heap_entry(self.strings, row, column));
        text.ok().and_then(|text| text.to_str().ok()).unwrap_or_default()
    }

    pub(super) fn blob(&self, row: Row, column: usize) -> &[u8] {
        Signature::new(self.heap_entry(self.blobs, row, column)).blob()
    }

    pub(super) fn has_module_initializer(&self) -> bool {
        let globals = Row { table: Table::TYPE_DEF, number: 1 };
        self.members(globals, Table::METHOD_DEF).any(|method| self.text(method, column::METHOD_NAME) == ".cctor")
    }

    pub(super) fn find_type(&self, name: &str) -> Option<Row> {
        self.types.get(name).copied()
    }

    pub(super) fn find_field(&self, class: &str, name: &str) -> Option<Row> {
        self.fields(self.find_type(class)?).find(|field| self.text(*field, column::FIELD_NAME) == name)
    }

    /// The row that says where the type `name`, or the type around it, has moved to.
    pub(super) fn forwarder(&self, name: &str) -> Option<Row> {
        let outermost = name.split('+').next()?;
        self.rows(Table::EXPORTED_TYPE).find(|row| self.full_name(*row, column::EXPORTED_NAME) == outermost)
    }

    /// Where a type reference says to look, and for what name.
    pub(super) fn referenced_type(&self, reference: Row) -> (Row, String) {
        let scope = |row| self.reference(row, column::PARENT);
        let (outermost, name) =
            self.nested_name(reference, |row| Some(scope(row)).filter(|scope| scope.table == Table::TYPE_REF));
        (scope(outermost), name)
    }

    pub(super) fn fields(&self, class: Row) -> impl Iterator<Item = Row> {
        self.members(class, Table::FIELD)
    }

    /// The methods of `class` that override a base's or implement an interface's.
    pub(super) fn overrides(&self, class: Row) -> impl Iterator<Item = Row> {
        const FINAL: usize = 0x20;
        const VIRTUAL: usize = 0x40;
        const NEW_SLOT: usize = 0x100;
        self.members(class, Table::METHOD_DEF).filter(|method| {
            let flags = self.cell(*method, column::METHOD_FLAGS).unwrap_or(0);
            flags & VIRTUAL != 0 && flags & (NEW_SLOT | FINAL) != NEW_SLOT
        })
    }

    pub(super) fn interfaces(&self, class: Row) -> impl Iterator<Item = Row> {
        let table = Table::INTERFACE_IMPL;
        let [before, last] =
            [class.number - 1, class.number].map(|limit| self.count_up_to(table, column::PARENT, limit));
        (before + 1..=last).map(move |number| self.reference(Row { table, number }, column::INTERFACE))
    }

    /// The type that declares a field or a method.
    pub(super) fn owner(&self, member: Row) -> Row {
        let table = Table::TYPE_DEF;
        Row { table, number: self.count_up_to(table, first_member_column(member.table), member.number) }
    }

    /// A type's members run up to the next type's first.
    fn members(&self, class: Row, table: Table) -> impl Iterator<Item = Row> + use<> {
        let end = self.layouts[table.0 as usize].rows + 1;
        let first = |number| {
            self.cell(Row { number, ..class }, first_member_column(table)).map_or(end, |row| end.min(row as u32))
        };
        (first(class.number)..first(class.number + 1)).map(move |number| Row { table, number })
    }

    /// How many rows of a table that is sorted by `column` have at most `limit` there.
    fn count_up_to(&self, table: Table, column: usize, limit: u32) -> u32 {
        let mut unknown = 0..self.layouts[table.0 as usize].rows;
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            if self.cell(Row { table, number: middle + 1 }, column) <= Some(limit as usize) {
                unknown.start = middle + 1;
            } else {
                unknown.end = middle;
            }
        }
        unknown.start
    }

    /// The outermost type around `class`, and the name of `class` within it.
    fn nested_name(&self, class: Row, enclosing: impl Fn(Row) -> Option<Row>) -> (Row, String) {
        let nest: Vec<Row> = std::iter::successors(Some(class), |row| enclosing(*row)).take(MAX_NESTING).collect();
        let names: Vec<String> = nest.iter().rev().map(|row| self.full_name(*row, column::TYPE_NAME)).collect();
        (nest[nest.len() - 1], names.join("+"))
    }

    fn full_name(&self, row: Row, name_column: usize) -> String {
        let name = self.text(row, name_column);
        match self.text(row, name_column + 1) {
            "" => name.to_owned(),
            namespace => format!("{namespace}.{name}"),
        }
    }

    fn rows(&self, table: Table) -> impl Iterator<Item = Row> + use<> {
        (1..=self.layouts[table.0 as usize].rows).map(move |number| Row { table, number })
    }

    fn heap_entry(&self, heap: usize, row: Row, column: usize) -> &[u8] {
        self.cell(row, column).and_then(|offset| self.bytes.get(heap + offset..)).unwrap_or_default()
    }

    fn cell(&self, row: Row, column: usize) -> Option<usize> {
        let Layout { start, rows, bounds } = &self.layouts[row.table.0 as usize];
        let index = row.number.checked_sub(1).filter(|index| index < rows)? as usize;
        number(
            &self.bytes,
            start + index * bounds[bounds.len() - 1] + bounds[column],
            bounds[column + 1] - bounds[column],
        )
    }
}

fn first_member_column(members: Table) -> usize {
    if members == Table::FIELD { column::TYPE_FIELDS } else { column::TYPE_METHODS }
}
