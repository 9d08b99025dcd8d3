//! A table of the changed methods by their cause, their first pass, or something else that they share.

use super::blocks::row;
use super::{Block, Cell, Places, Table};
use crate::accumulate::{Group, Grouping, Groups, Purpose};
use crate::names::short_name;
use crate::{ContextId, Share};

const PROFILING_HEADING: &str = "In instrumented code, which is thrown away once it has gathered a profile:";

/// A table about code of one purpose, after the heading that sets instrumented code apart.
pub(super) fn headed(purpose: Purpose, table: Option<Block>) -> impl Iterator<Item = Block> {
    let heading = (purpose == Purpose::Profiling && table.is_some()).then(|| Block::text(PROFILING_HEADING));
    heading.into_iter().chain(table)
}

impl Grouping {
    /// The title of its table, the heading of the first column, and its key in the page's links.
    pub fn names(self) -> [&'static str; 3] {
        match self {
            Self::Cause => ["Causes", "Cause", "cause"],
            Self::FirstPass => ["First pass that differs", "Pass", "pass"],
            Self::Type => ["Types", "Type", "type"],
            Self::Assembly => ["Assemblies", "Assembly", "assembly"],
            Self::Tier => ["Tiers", "Tier", "tier"],
        }
    }
}

impl Purpose {
    /// Its name in the page's links.
    pub fn key(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Profiling => "instrumented",
        }
    }
}

/// One table for the code that is there to run, and one for instrumented code. Each has at most `limit` rows.
pub fn tables(groups: &Groups, places: Places, limit: usize) -> Vec<Block> {
    let [_, heading, key] = groups.grouping.names();
    let header = [heading, "Methods", "Bytes", "Smaller", "Saved", "Larger", "Added", "Context", "Clearest example"];
    let mut blocks = Vec::new();
    for purpose in Purpose::ALL {
        let table = Table::top(&header, limit, groups.sorted(purpose), |(name, group): (&str, &Group)| {
            let cell = if groups.grouping == Grouping::Cause { Cell::text(name) } else { Cell::code(name) };
            let shares = [group.all, group.smaller, group.larger].into_iter().flat_map(share);
            let example = group.example().map_or_else(Default::default, |id| example(id, places));
            row![cell.linked(&[(key, name), ("code", purpose.key())]), shares, example]
        });
        blocks.extend(headed(purpose, table));
    }
    blocks
}

fn share(share: Share) -> [Cell; 2] {
    [Cell::count(share.methods), Cell::delta(share.code_bytes)]
}

fn example(id: &ContextId, places: Places) -> [Cell; 2] {
    let [place, _] = Cell::context(id, places);
    // A printed listing has no number.
    let key = if id.context == 0 { id.name.clone() } else { format!("{}/{}", id.collection, id.context) };
    [place, Cell::code(short_name(&id.name)).linked(&[("method", &key)])]
}
