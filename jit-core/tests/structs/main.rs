//! Tests of address propagation, struct copy propagation and promotion.

mod equivalence;
mod generator;
mod interpreter;
