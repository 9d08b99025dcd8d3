//! What was run. Two results can be joined only if they agree on this.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Sides;

/// The settings of a comparison.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    /// The command that measured: `asmdiffs`, `tpdiff`, `gate`, `codediff` or `measure`.
    pub command: String,
    #[serde(flatten)]
    pub sides: Sides<Subject>,
    /// The `--target`, or nothing for the one recorded.
    pub target: Option<String>,
    /// The `-m` and `-c` arguments, or nothing if every context was taken.
    pub selection: Option<String>,
}

impl Setup {
    /// Whether the sides are two builds of the user's code under one JIT, and not two JITs.
    pub(crate) fn compares_builds(&self) -> bool {
        self.command == "codediff"
    }
}

/// One side of a comparison: a JIT with its options or, for `codediff`, a build of the user's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// As the user named it: `core`, `ryujit`, `git:HEAD~1` or a path.
    pub name: String,
    /// What tells this build from any other, on any machine: a build id, a commit or an MVID.
    pub build: String,
    /// Each as `Key=Value`.
    pub options: Vec<String>,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.options.iter().try_for_each(|option| write!(f, " {option}"))
    }
}

impl Subject {
    /// Whether both are one build with the same options, whatever paths they were found at.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.build == other.build && self.options == other.options
    }
}

/// A collection that was replayed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// Unique within a result.
    pub name: String,
    /// A digest of the contents, which tells two recordings of one name apart.
    pub digest: String,
    /// The part of the collection that the result covers, or nothing for all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<Shards>,
    /// Whether the file ends early, so that an unknown number of its contexts are lost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_off: bool,
}

/// Some of the `count` shards of a collection, numbered from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards {
    pub count: u32,
    pub present: BTreeSet<u32>,
}

impl Shards {
    /// What `--shard INDEX/COUNT` covers: nothing stands for the whole collection.
    pub fn one(index: u32, count: u32) -> Option<Self> {
        (count > 1).then(|| Self { count, present: BTreeSet::from([index]) })
    }

    /// Says which shards are absent, as in "shards 2, 4 of 4 are absent".
    pub fn absence(&self) -> String {
        const LISTED: usize = 12;
        let absent = (1..=self.count).filter(|index| !self.present.contains(index));
        let mut absent: Vec<_> = absent.take(LISTED + 1).map(|index| index.to_string()).collect();
        if let Some(unlisted) = absent.get_mut(LISTED) {
            *unlisted = "...".into();
        }
        let (noun, verb) = if absent.len() == 1 { ("shard", "is") } else { ("shards", "are") };
        format!("{noun} {} of {} {verb} absent", absent.join(", "), self.count)
    }
}

/// How the cost of compiling was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Meter {
    /// Not at all, as when two listings are compared.
    #[default]
    None,
    Time,
    Counters,
    Valgrind,
}

impl Meter {
    pub fn counts_instructions(self) -> bool {
        matches!(self, Self::Counters | Self::Valgrind)
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Time => "time",
            Self::Counters => "counters",
            Self::Valgrind => "valgrind",
        })
    }
}
