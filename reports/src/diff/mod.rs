//! Differences between two listings: lining them up, and finding methods that changed in the same way.

mod align;
mod clones;
mod groups;
pub mod ir;
mod renames;

pub use align::{Alignment, Row};
pub use groups::{edit_key, rough_key};
