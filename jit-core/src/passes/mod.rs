//! The passes between import and the back end. Only [`crate::pipeline`] runs them.

pub mod addresses;
pub mod byte_routines;
pub mod cookies;
pub mod copies;
pub mod dead_code;
pub mod division;
mod duplicate;
pub mod escape;
pub mod flow;
pub mod layout;
pub mod loops;
pub mod masks;
pub mod numbering;
pub mod promotion;
pub mod recursion;
pub mod shortcuts;
pub mod ssa;
pub mod zeroing;

#[cfg(test)]
mod tests;
