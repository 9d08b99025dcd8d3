//! Tells what kind of result a stream holds, from as little of it as will do.
//!
//! Our own files say it in their first two fields. Another tool may have sorted the fields, and then it takes longer.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read, Seek, Write};

use serde::Deserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use tempfile::SpooledTempFile;

use super::ReadError;
use crate::SCHEMA;

/// JSON that has none of [`OPENING_FIELDS`] within this many bytes is no result.
const PATIENCE_BYTES: usize = 1 << 20;

/// Fields that come before any long list, in our order or in the alphabet's.
const OPENING_FIELDS: [&str; 3] = ["schema", "added", "collections"];

#[derive(Clone, Copy)]
pub enum Kind {
    Comparison,
    Replay,
}

/// Gives the kind, and the stream again from its start.
pub fn identify(json: impl Read) -> Result<(Kind, impl Read), ReadError> {
    let patience = Cell::new(Some(PATIENCE_BYTES));
    let mut stream = Rewindable { rest: json, start: SpooledTempFile::new(PATIENCE_BYTES), patience: &patience };
    let mut found = None;
    let fields = Fields { patience: &patience, found: &mut found };
    let parsed = serde_json::Deserializer::from_reader(BufReader::new(&mut stream)).deserialize_map(fields);
    let kind = match (found, parsed) {
        (Some(kind), _) => kind?,
        (None, Err(error)) if patience.get() != Some(0) => return Err(error.into()),
        (None, _) => return Err(ReadError::Foreign),
    };
    stream.start.rewind()?;
    Ok((kind, stream.start.chain(stream.rest)))
}

/// Keeps a copy of what is read, since a pipe cannot be read twice.
struct Rewindable<'a, R> {
    rest: R,
    start: SpooledTempFile,
    /// How many more bytes may be read, until the stream looks like a result.
    patience: &'a Cell<Option<usize>>,
}

impl<R: Read> Read for Rewindable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(self.patience.get().unwrap_or(usize::MAX));
        let length = self.rest.read(&mut buffer[..most])?;
        self.patience.update(|left| left.map(|left| left - length));
        self.start.write_all(&buffer[..length])?;
        Ok(length)
    }
}

struct Fields<'a> {
    patience: &'a Cell<Option<usize>>,
    found: &'a mut Option<Result<Kind, ReadError>>,
}

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let mut schema: Option<u64> = None;
        let mut kind = None;
        while let Some(name) = fields.next_key::<String>()? {
            if OPENING_FIELDS.contains(&name.as_str()) {
                self.patience.set(None);
            }
            if name == "schema" {
                schema = Some(fields.next_value()?);
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
            *self.found = match (name.as_str(), schema) {
                (_, Some(schema)) if schema != u64::from(SCHEMA) => Some(Err(ReadError::Schema(schema))),
                ("commits", _) => Some(Err(ReadError::Foreign)),
                _ => {
                    kind = kind.or(Kind::with_field(&name));
                    schema.and(kind).map(Ok)
                }
            };
            if self.found.is_some() {
                // Only an error stops a parser before the end.
                return Err(A::Error::custom("identified"));
            }
        }
        Ok(())
    }
}

impl Kind {
    /// The kind of result that alone has the field `name`.
    fn with_field(name: &str) -> Option<Self> {
        match name {
            "setup" => Some(Self::Comparison),
            "jit" => Some(Self::Replay),
            _ => None,
        }
    }
}
