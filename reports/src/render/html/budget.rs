//! Keeps the page's data within a fixed size.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use crate::render::json::write_text;

/// The bytes that are left.
pub struct Budget(pub usize);

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.0.checked_sub(bytes).map(|left| self.0 = left).is_some()
    }
}

/// Writes JSON that cannot end the `<script>` element that holds it.
pub fn write_json(value: &(impl Serialize + ?Sized), out: &mut dyn Write) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, InScript))?)
}

struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        for (index, part) in fragment.split('<').enumerate() {
            writer.write_all(if index == 0 { b"" } else { b"\\u003c" })?;
            write_text(writer, part)?;
        }
        Ok(())
    }

    fn write_raw_fragment<W: Write + ?Sized>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        self.write_string_fragment(writer, fragment)
    }
}

/// The bytes that a value takes in a list.
pub fn size(value: &(impl Serialize + ?Sized)) -> usize {
    let mut json = Vec::new();
    write_json(value, &mut json).expect("the data has string keys only");
    json.len() + 1
}
