//! Lines of text about contexts, kept on disk and read back in the order of their contexts.
//!
//! This is an external merge sort. Lines gather in memory, are sorted, and go to a [`Scratch`] file as one *run*.
//! Reading merges the runs.

mod merge;
mod scratch;

use std::io::{self, Read};
use std::ops::Range;

pub use self::merge::{Merge, Merged};
use self::scratch::Scratch;

/// How many bytes of lines are sorted in memory.
const RUN_BYTES: usize = 1 << 20;

/// What lines are sorted by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub collection: String,
    pub context: u32,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub key: Key,
    pub text: String,
}

/// Where a line is in its spool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u64);

#[derive(Debug)]
struct Run {
    first: Key,
    bytes: Range<u64>,
}

#[derive(Debug, Default)]
pub struct Spool {
    scratch: Scratch,
    runs: Vec<Run>,
    len: u64,
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn get(&self, Place(offset): Place) -> io::Result<Line> {
        Line::read(&mut self.scratch.reader(offset..self.scratch.len()))
    }

    /// Copies the lines of `other`, so that any number of joined spools need only one open file.
    pub fn append(&mut self, other: Self) -> io::Result<()> {
        let shift = self.scratch.len();
        io::copy(&mut other.scratch.reader(0..other.scratch.len()), &mut self.scratch)?;
        let shifted = |Run { first, bytes }| Run { first, bytes: bytes.start + shift..bytes.end + shift };
        self.runs.extend(other.runs.into_iter().map(shifted));
        self.len += other.len;
        Ok(())
    }
}

/// Takes lines in any order.
#[derive(Debug, Default)]
pub struct SpoolWriter {
    spool: Spool,
    pending: Vec<Line>,
    pending_bytes: usize,
}

impl SpoolWriter {
    pub fn push(&mut self, line: Line) -> io::Result<()> {
        self.pending_bytes += line.stored_size();
        self.pending.push(line);
        if self.pending_bytes >= RUN_BYTES { self.write_run() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<Spool> {
        self.write_run()?;
        Ok(self.spool)
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.pending.sort();
        let Some(first) = self.pending.first().map(|line| line.key.clone()) else { return Ok(()) };
        let mut bytes = Vec::with_capacity(std::mem::take(&mut self.pending_bytes));
        let spool = &mut self.spool;
        spool.len += self.pending.len() as u64;
        self.pending.drain(..).for_each(|line| line.write(&mut bytes));
        let start = spool.scratch.len();
        io::Write::write_all(&mut spool.scratch, &bytes)?;
        spool.runs.push(Run { first, bytes: start..spool.scratch.len() });
        Ok(())
    }
}

/// A stored line starts with three words: its context, and the lengths of its collection's name and of its text.
type Header = [[u8; 8]; 3];

impl Line {
    fn stored_size(&self) -> usize {
        size_of::<Header>() + self.key.collection.len() + self.text.len()
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        let words = [self.key.context.into(), self.key.collection.len() as u64, self.text.len() as u64];
        let header: Header = words.map(u64::to_ne_bytes);
        for part in [header.as_flattened(), self.key.collection.as_bytes(), self.text.as_bytes()] {
            bytes.extend_from_slice(part);
        }
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut header = Header::default();
        from.read_exact(header.as_flattened_mut())?;
        let [context, collection_length, text_length] = header.map(u64::from_ne_bytes);
        let mut string = |length: u64| {
            let mut bytes = vec![0; length as usize];
            from.read_exact(&mut bytes)?;
            String::from_utf8(bytes).map_err(io::Error::other)
        };
        let key = Key { collection: string(collection_length)?, context: context as u32 };
        Ok(Self { key, text: string(text_length)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(context: u32) -> Line {
        Line { key: Key { collection: "app".into(), context }, text: format!("{context:2000}") }
    }

    fn spool(contexts: impl Iterator<Item = u32>) -> Spool {
        let mut writer = SpoolWriter::default();
        contexts.for_each(|context| writer.push(line(context)).unwrap());
        writer.finish().unwrap()
    }

    #[test]
    fn lines_come_back_sorted_from_many_runs_and_from_joined_spools() {
        const COUNT: u32 = 3001;
        let scrambled = || (0..COUNT).map(|index| index * 997 % COUNT);
        let mut joined = spool(scrambled().filter(|context| context % 3 == 0));
        joined.append(spool(scrambled().filter(|context| context % 3 != 0))).unwrap();
        assert!(joined.runs.len() > 4 && joined.len() == u64::from(COUNT));
        let merged: Vec<_> = Merge::new(&[&joined]).map(Result::unwrap).collect();
        assert!(merged.iter().map(|merged| &merged.line).eq(&Vec::from_iter((0..COUNT).map(line))));
        assert!(merged.iter().all(|merged| joined.get(merged.place).unwrap() == merged.line));
    }
}
