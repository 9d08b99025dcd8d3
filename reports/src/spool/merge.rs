//! Reads the runs of one or more spools as one sorted sequence.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::ops::Range;

use super::scratch::ScratchReader;
use super::{Line, Place, Run, Spool};

const BUFFER_BYTES: usize = 16 << 10;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Merged {
    pub line: Line,
    /// The index of its spool among those that are merged.
    pub spool: usize,
    pub place: Place,
}

/// Contexts arrive nearly in order, so few runs overlap. A run is opened only when the merge reaches its first line.
pub struct Merge<'a> {
    /// The run that starts first is the last.
    unopened: Vec<(usize, &'a Spool, &'a Run)>,
    /// The next line of each open run.
    heads: BTreeMap<Merged, OpenRun<'a>>,
}

struct OpenRun<'a> {
    spool: usize,
    reader: BufReader<ScratchReader<'a>>,
    unread: Range<u64>,
}

impl<'a> Merge<'a> {
    pub fn new(spools: &[&'a Spool]) -> Self {
        let runs = |(index, &spool): (usize, &&'a Spool)| spool.runs.iter().map(move |run| (index, spool, run));
        let mut unopened: Vec<_> = spools.iter().enumerate().flat_map(runs).collect();
        unopened.sort_by_key(|&(_, _, run)| Reverse(&run.first));
        Self { unopened, heads: BTreeMap::new() }
    }

    fn take_first(&mut self) -> io::Result<Option<Merged>> {
        while let Some((index, spool, run)) = self
            .unopened
            .pop_if(|(_, _, run)| self.heads.first_key_value().is_none_or(|(head, _)| run.first <= head.line.key))
        {
            let reader = BufReader::with_capacity(BUFFER_BYTES, spool.scratch.reader(run.bytes.clone()));
            self.advance(OpenRun { spool: index, reader, unread: run.bytes.clone() })?;
        }
        let Some((first, run)) = self.heads.pop_first() else { return Ok(None) };
        self.advance(run)?;
        Ok(Some(first))
    }

    fn advance(&mut self, mut run: OpenRun<'a>) -> io::Result<()> {
        if !run.unread.is_empty() {
            let place = Place(run.unread.start);
            let line = Line::read(&mut run.reader)?;
            run.unread.start += line.stored_size() as u64;
            self.heads.insert(Merged { line, spool: run.spool, place }, run);
        }
        Ok(())
    }
}

impl Iterator for Merge<'_> {
    type Item = io::Result<Merged>;

    fn next(&mut self) -> Option<Self::Item> {
        self.take_first().transpose()
    }
}
