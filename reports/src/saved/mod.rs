//! Results that were saved as JSON: reading them as a stream, and joining several into one.

mod identify;
mod join;
mod notes;

use std::io::{self, BufReader, Read};

use serde::de::DeserializeOwned;

use self::identify::{Kind, identify};
pub use self::join::JoinError;
use crate::{Comparison, Replay, SCHEMA, Shards};

const BUFFER_BYTES: usize = 64 << 10;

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
    #[error("not a result of asmdiffs, tpdiff, gate, codediff, measure or replay")]
    Foreign,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_io() { Self::Io(error.into()) } else { Self::Malformed(error.to_string()) }
    }
}

impl Saved {
    /// Reads a result of any size, in UTF-8. A file of another kind is refused from its start.
    pub fn read(json: impl Read) -> Result<Self, ReadError> {
        let (kind, json) = identify(json)?;
        match kind {
            Kind::Comparison => {
                let mut comparison: Box<Comparison> = parse(json)?;
                notes::take_facts(&mut comparison);
                comparison.count_unknown()?;
                comparison.settle();
                Ok(Self::Comparison(comparison))
            }
            Kind::Replay => parse(json).map(Self::Replay),
        }
    }

    /// The first collection of which a shard is absent.
    pub fn incomplete(&self) -> Option<(&str, &Shards)> {
        let sources: Vec<_> = match self {
            Self::Comparison(comparison) => comparison.sources().collect(),
            Self::Replay(replay) => replay.collections.iter().collect(),
        };
        sources.into_iter().find_map(|source| Some((source.name.as_str(), source.shards.as_ref()?)))
    }
}

fn parse<T: DeserializeOwned>(json: impl Read) -> Result<T, ReadError> {
    Ok(serde_json::from_reader(BufReader::with_capacity(BUFFER_BYTES, json))?)
}
