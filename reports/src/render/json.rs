//! JSON, with one line for each method: readable and fit for `grep`, at half the size of fully indented text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

/// Values nested deeper than this stay on one line.
const INDENTED_DEPTH: usize = 2;

pub fn render(result: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, Layout::default());
    result.serialize(&mut serializer).expect("results have string keys only, and a vector takes any write");
    bytes.push(b'\n');
    String::from_utf8(bytes).expect("JSON is UTF-8")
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
