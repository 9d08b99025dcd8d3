//! The passes between import and the back end. `pipeline` lists their order.

pub mod addresses;
pub mod cookies;
pub mod copies;
pub mod dead_code;
pub mod division;
pub mod flow;
pub mod layout;
pub mod loops;
pub mod masks;
pub mod numbering;
pub mod promotion;
pub mod shortcuts;
pub mod ssa;
pub mod zeroing;

#[cfg(test)]
mod scalar_tests;
