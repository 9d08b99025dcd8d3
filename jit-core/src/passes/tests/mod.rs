//! Tests that build many variants of a function in a loop. A single example reads better as a file in `tests/passes/`.

mod arithmetic;
mod flow;
mod numbering;
mod sketch;
mod ssa;
