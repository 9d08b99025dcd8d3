//! The `jit-replay` command.

fn main() {}
