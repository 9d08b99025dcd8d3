//! Exception regions: a tree of try ranges and the funclets that handle them.
//!
//! An edge may enter or leave a try at any block, but never crosses the border of a funclet.

use super::{Block, Region};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerKind {
    /// Catches the class of this metadata token.
    Catch {
        class_token: u32,
    },
    /// Catches what the filter funclet accepts.
    Filter {
        entry: Block,
        region: Region,
    },
    Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub kind: HandlerKind,
    pub entry: Block,
    pub region: Region,
}

impl Handler {
    /// The blocks that the runtime calls: the filter's entry, if any, then the handler's.
    pub fn entries(&self) -> impl Iterator<Item = Block> + use<> {
        let filter = match self.kind {
            HandlerKind::Filter { entry, .. } => Some(entry),
            _ => None,
        };
        filter.into_iter().chain([self.entry])
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Body,
    /// The handlers are in the order in which they are tried.
    Try(Vec<Handler>),
    /// A handler or filter. Its parent is that of the try it serves.
    Funclet,
}

#[derive(Clone, Debug)]
pub struct RegionData {
    pub kind: RegionKind,
    /// Always numbered lower than this region.
    pub parent: Option<Region>,
}

impl RegionData {
    pub fn handlers(&self) -> &[Handler] {
        match &self.kind {
            RegionKind::Try(handlers) => handlers,
            _ => &[],
        }
    }
}
