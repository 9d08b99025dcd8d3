//! The lists of a result that have an item for each context. They are kept on disk, so they may be of any length.

use std::marker::PhantomData;
use std::{fmt, io};

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::ser::{self, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::ContextId;
use crate::spool::{Key, Line, Merge, Merged, Place, Spool, SpoolWriter};

/// What a result says of one context.
pub trait Record: Serialize + DeserializeOwned {
    fn id(&self) -> &ContextId;
}

/// Records in the order of their contexts. Each is stored as its JSON, so writing a JSON report only copies them.
#[derive(Debug)]
pub struct Records<T> {
    pub(super) spool: Spool,
    kind: PhantomData<fn() -> T>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self { spool: Spool::default(), kind: PhantomData }
    }
}

impl<T: Record> Records<T> {
    pub fn len(&self) -> u64 {
        self.spool.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = io::Result<T>> {
        self.placed().map(|placed| Ok(placed?.1))
    }

    /// Each record, with the place from which [`get`](Self::get) reads it again.
    pub(crate) fn placed(&self) -> impl Iterator<Item = io::Result<(Place, T)>> {
        Merge::new(&[&self.spool]).map(|merged| {
            let Merged { line, place, .. } = merged?;
            Ok((place, parse(&line)?))
        })
    }

    pub(crate) fn get(&self, place: Place) -> io::Result<T> {
        parse(&self.spool.get(place)?)
    }

    pub(crate) fn append(&mut self, other: Self) -> io::Result<()> {
        self.spool.append(other.spool)
    }
}

pub(super) fn parse<T: Record>(line: &Line) -> io::Result<T> {
    Ok(serde_json::from_str(&line.text)?)
}

/// Takes records in any order.
pub struct RecordWriter<T> {
    writer: SpoolWriter,
    kind: PhantomData<fn(T)>,
}

impl<T> Default for RecordWriter<T> {
    fn default() -> Self {
        Self { writer: SpoolWriter::default(), kind: PhantomData }
    }
}

impl<T: Record> RecordWriter<T> {
    pub fn push(&mut self, record: &T) -> io::Result<()> {
        let id = record.id();
        let key = Key { collection: id.collection.clone(), context: id.context };
        self.writer.push(Line { key, text: serde_json::to_string(record)? })
    }

    pub fn finish(self) -> io::Result<Records<T>> {
        Ok(Records { spool: self.writer.finish()?, kind: PhantomData })
    }
}

impl<T> Serialize for Records<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for merged in Merge::new(&[&self.spool]) {
            let json = merged.map_err(ser::Error::custom)?.line.text;
            list.serialize_element(&RawValue::from_string(json).map_err(ser::Error::custom)?)?;
        }
        list.end()
    }
}

impl<'de, T: Record> Deserialize<'de> for Records<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(RecordWriter::default())
    }
}

impl<'de, T: Record> Visitor<'de> for RecordWriter<T> {
    type Value = Records<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of methods")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Records<T>, A::Error> {
        while let Some(record) = list.next_element()? {
            self.push(&record).map_err(de::Error::custom)?;
        }
        self.finish().map_err(de::Error::custom)
    }
}
