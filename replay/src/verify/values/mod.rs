//! The values that code is run on: numbers, objects, and the seeded choices behind them.

pub mod floats;
pub mod heap;
pub mod inputs;
