//! JSON, with one line for each method: readable and fit for `grep`, at half the size of fully indented text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use super::text::is_hazard;

/// Values nested deeper than this stay on one line.
const INDENTED_DEPTH: usize = 2;

pub fn write(result: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    result.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Layout::default()))?;
    out.write_all(b"\n")
}

/// Writes part of a string, or of JSON on one line, with escapes for what a log or a terminal would obey.
pub(super) fn write_text<W: Write + ?Sized>(writer: &mut W, text: &str) -> io::Result<()> {
    let mut written = 0;
    if !text.is_ascii() || text.contains("##") {
        for (offset, hazard) in text.char_indices().filter(|&(offset, found)| is_hazard(&text[..offset], found)) {
            write!(writer, "{}\\u{:04x}", &text[written..offset], u32::from(hazard))?;
            written = offset + hazard.len_utf8();
        }
    }
    writer.write_all(&text.as_bytes()[written..])
}

#[derive(Default)]
struct Layout {
    depth: usize,
    is_empty: bool,
}

impl Layout {
    fn open<W: Write + ?Sized>(&mut self, writer: &mut W, bracket: char) -> io::Result<()> {
        self.depth += 1;
        self.is_empty = true;
        write!(writer, "{bracket}")
    }

    fn item<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.is_empty = false;
        writer.write_all(if first { b"" } else { b"," })?;
        if self.depth <= INDENTED_DEPTH { write!(writer, "\n{:1$}", "", 2 * self.depth) } else { Ok(()) }
    }

    fn close<W: Write + ?Sized>(&mut self, writer: &mut W, bracket: char) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) && self.depth < INDENTED_DEPTH {
            write!(writer, "\n{:1$}", "", 2 * self.depth)?;
        }
        write!(writer, "{bracket}")
    }
}

impl Formatter for Layout {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        write_text(writer, fragment)
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        write_text(writer, fragment)
    }

    fn begin_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, '[')
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.item(writer, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, ']')
    }

    fn begin_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, '{')
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.item(writer, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(if self.depth <= INDENTED_DEPTH { b": " } else { b":" })
    }

    fn end_object<W: Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, '}')
    }
}
