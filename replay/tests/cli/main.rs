//! Tests of the `jit-replay` command as users run it.

mod arm64;
mod bad_input;
mod codediff;
mod commits;
mod coverage;
mod diffs;
mod discretion;
mod frames;
mod gate;
mod harness;
mod heal;
mod installation;
mod listings;
mod masks;
mod mcs;
mod outputs;
mod programs;
mod project_gate;
mod promotion;
mod recording;
mod show;
mod throughput;
mod unknown;
mod vectors;
mod verify;
mod workers;
