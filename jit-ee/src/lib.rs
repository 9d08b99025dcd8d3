//! The .NET JIT-EE interface as Rust types, and the IL opcode reader.
