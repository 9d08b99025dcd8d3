//! The passes that change the control-flow graph (CFG).

mod bit_test;
pub mod branches;
pub mod handlers;
pub mod if_conversion;
pub mod simplify;
pub mod tail_merging;
pub mod test_chains;

pub mod threading;
