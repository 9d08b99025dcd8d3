//! Replaying: finding and building JITs, choosing contexts, compiling them in workers, and comparing two sides.

pub mod compare;
pub mod corpus;
pub mod jits;
pub mod select;
pub mod workers;
