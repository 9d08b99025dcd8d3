//! Tests of the scalar passes, the analyses and the verifier, on functions that are built by hand.

mod arithmetic;
mod flow;
mod numbering;
mod sketch;
mod ssa;
