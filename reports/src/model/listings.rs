//! The code of a method on both sides, as a result keeps it.

use super::Sides;

/// Both listings in JitDisasm's layout. Lines that start with `;` are commentary, which diffs leave out.
pub type Listings = Sides<String>;
