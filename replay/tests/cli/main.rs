//! Tests of the `jit-replay` command as users run it.

mod bad_input;
mod commits;
mod diffs;
mod harness;
mod show;
mod throughput;
mod workers;
