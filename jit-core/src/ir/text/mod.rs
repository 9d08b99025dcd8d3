//! The IR as text, for dumps and for the tests of passes. Whatever is printed can be parsed again.
//!
//! ```text
//! function -> Integer(0) [has_divisions]          ; where the results go, and the hints
//! layout0: 16 bytes
//!     reference Ref at 0
//! l0: layout0 [zeroed]                            ; a local: its layout or type, and its flags
//!
//! b0:
//!     v0: Ref = Param(Integer(0))
//!     v1: I32 = Load { offset: 8, ty: I32 } v0 [may_fault] at IL_0001
//!     Branch v1 b1(5) b2                          ; the exit, its operands, and its edges with their arguments
//!
//! b1(v2: I32) weight 0.5:
//!     ...
//! ```
//!
//! Operations are written as Rust's `Debug` writes them. Constants stand where they are used: `5` is an `I32`, `5:I64`
//! and `0:Ref` have other types, `@0x7f00` is an address in the runtime, and `&l0+8` is an address within a local. A
//! block's region and weight are left out if they are the body and 1. An edge that a profile has measured is
//! followed by `likelihood 0.9` or the like. A semicolon starts a comment.

mod parse;
mod print;
mod scanner;
mod syntax;

pub use parse::parse;

use super::Layout;
use crate::simd::{Intrinsic, Row, table};

/// The name and the field of each property that a layout either has or lacks.
type LayoutProperty = (&'static str, fn(&mut Layout) -> &mut bool);

const LAYOUT_PROPERTIES: [LayoutProperty; 4] = [
    ("overlapping_fields", |layout| &mut layout.overlapping_fields),
    ("indexable_fields", |layout| &mut layout.indexable_fields),
    ("byref_like", |layout| &mut layout.byref_like),
    ("unsafe_buffer", |layout| &mut layout.unsafe_buffer),
];

/// An intrinsic's row is written as its name, or else its meaning.
fn row_label(row: &Row) -> String {
    match row {
        Row { name: "", meaning: Some(meaning), .. } => format!("{meaning:?}"),
        Row { name: "", .. } => "Unnamed".to_owned(),
        _ => row.name.to_owned(),
    }
}

/// The numbers of the rows that have this label and the intrinsic's lane type. The text says which of them is meant.
fn rows_labelled(label: &str, intrinsic: Intrinsic) -> impl Iterator<Item = u16> {
    let rows = (0..).zip(table(intrinsic.architecture).rows);
    rows.filter(move |(_, row)| row.has_lane(intrinsic.lane) && row_label(row) == label).map(|(id, _)| id)
}
