//! Reads saved results, and joins those of shards or of different collections into one.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{CollectionTotals, Comparison, Replay, SCHEMA, Shards, Source, Subject};

/// A result read back from its JSON.
#[derive(Debug)]
pub enum Saved {
    Comparison(Box<Comparison>),
    Replay(Box<Replay>),
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("not a result file: {0}")]
    Malformed(String),
    #[error("it has schema {0}, and this version of jit-replay reads schema {SCHEMA}")]
    Schema(u64),
    #[error("not a result of asmdiffs, tpdiff, gate, codediff or replay")]
    Foreign,
}

#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error("they differ in {what}: {first} and {second}")]
    Mismatch { what: String, first: String, second: String },
    #[error("both cover {0}")]
    Overlap(String),
    #[error("one is a replay and the other a comparison")]
    Kinds,
}

/// Enough of any result file to tell what it is.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    schema: u64,
    setup: Option<IgnoredAny>,
    jit: Option<IgnoredAny>,
}

impl Saved {
    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        let malformed = |error: serde_json::Error| ReadError::Malformed(error.to_string());
        match serde_json::from_str(text).map_err(malformed)? {
            Header { schema, .. } if schema != u64::from(SCHEMA) => Err(ReadError::Schema(schema)),
            Header { setup: Some(_), .. } => serde_json::from_str(text).map(Self::Comparison).map_err(malformed),
            Header { jit: Some(_), .. } => serde_json::from_str(text).map(Self::Replay).map_err(malformed),
            _ => Err(ReadError::Foreign),
        }
    }

    /// The result that one run over both parts would have given.
    pub fn join(self, other: Self) -> Result<Self, JoinError> {
        match (self, other) {
            (Self::Comparison(mut first), Self::Comparison(second)) => {
                first.absorb(*second).map(|()| Self::Comparison(first))
            }
            (Self::Replay(mut first), Self::Replay(second)) => first.absorb(*second).map(|()| Self::Replay(first)),
            _ => Err(JoinError::Kinds),
        }
    }

    /// The first collection of which a shard is absent.
    pub fn incomplete(&self) -> Option<(&str, &Shards)> {
        let sources: Vec<_> = match self {
            Self::Comparison(comparison) => comparison.collections.iter().map(|totals| &totals.source).collect(),
            Self::Replay(replay) => replay.collections.iter().collect(),
        };
        sources.into_iter().find_map(|source| Some((source.name.as_str(), source.shards.as_ref()?)))
    }
}

impl Comparison {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        same_subject("the base", &self.setup.sides.base, &other.setup.sides.base)?;
        same_subject("the diff", &self.setup.sides.diff, &other.setup.sides.diff)?;
        same_setting("target", &self.setup.target, &other.setup.target)?;
        same_setting("the contexts chosen", &self.setup.selection, &other.setup.selection)?;
        same("meter", self.summary.meter, other.summary.meter)?;
        let is_new = |name: &str| self.collections.iter().all(|known| known.source.name != name);
        // Every shard of a collection lists the same methods.
        self.not_compiled.extend(other.not_compiled.into_iter().filter(|method| is_new(&method.collection)));
        for CollectionTotals { source, min_opts, full_opts } in other.collections {
            match self.collections.iter_mut().find(|known| known.source.name == source.name) {
                Some(known) => {
                    known.source.absorb(source)?;
                    known.min_opts += &min_opts;
                    known.full_opts += &full_opts;
                }
                None => self.collections.push(CollectionTotals { source, min_opts, full_opts }),
            }
        }
        // A verdict on a part says nothing of the whole.
        self.gate = None;
        self.repair = self.repair.take().or(other.repair);
        add_notes(&mut self.notes, other.notes);
        self.timing.absorb(other.timing);
        for (sums, counts) in [
            (&mut self.attribution.functions, other.attribution.functions),
            (&mut self.attribution.passes, other.attribution.passes),
        ] {
            counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
        self.methods.extend(other.methods);
        self.left_out.extend(other.left_out);
        self.added.extend(other.added);
        self.removed.extend(other.removed);
        self.unread_files.extend(other.unread_files);
        self.unchanged.extend(other.unchanged);
        self.settle();
        Ok(())
    }
}

impl Replay {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        same_subject("the JIT", &self.jit, &other.jit)?;
        same_setting("target", &self.target, &other.target)?;
        same_setting("the contexts chosen", &self.selection, &other.selection)?;
        let is_new = |name: &str| self.collections.iter().all(|known| known.name != name);
        self.not_compiled.extend(other.not_compiled.into_iter().filter(|method| is_new(&method.collection)));
        for source in other.collections {
            match self.collections.iter_mut().find(|known| known.name == source.name) {
                Some(known) => known.absorb(source)?,
                None => self.collections.push(source),
            }
        }
        add_notes(&mut self.notes, other.notes);
        self.compile_nanoseconds = self.compile_nanoseconds.saturating_add(other.compile_nanoseconds);
        self.methods.extend(other.methods);
        self.settle();
        Ok(())
    }
}

impl Source {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        same(&format!("the contents of {}", self.name), &self.digest, &other.digest)?;
        let (Some(shards), Some(more)) = (&mut self.shards, other.shards) else {
            return Err(JoinError::Overlap(format!("the same contexts of {}", self.name)));
        };
        same("the number of shards", shards.count, more.count)?;
        if let Some(index) = shards.present.intersection(&more.present).next() {
            return Err(JoinError::Overlap(format!("shard {index}/{} of {}", shards.count, self.name)));
        }
        shards.present.extend(more.present);
        if shards.present.iter().copied().eq(1..=shards.count) {
            self.shards = None;
        }
        Ok(())
    }
}

fn same<T: PartialEq + ToString>(what: &str, first: T, second: T) -> Result<(), JoinError> {
    if first == second {
        return Ok(());
    }
    Err(JoinError::Mismatch { what: what.into(), first: first.to_string(), second: second.to_string() })
}

fn same_setting(what: &str, first: &Option<String>, second: &Option<String>) -> Result<(), JoinError> {
    same(what, first.as_deref().unwrap_or("the default"), second.as_deref().unwrap_or("the default"))
}

fn same_subject(what: &str, first: &Subject, second: &Subject) -> Result<(), JoinError> {
    let describe = |subject: &Subject| format!("{subject} ({})", subject.build);
    if first.same_as(second) { Ok(()) } else { same(what, describe(first), describe(second)) }
}

fn add_notes(notes: &mut Vec<String>, more: Vec<String>) {
    for note in more {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
