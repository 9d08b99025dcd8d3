//! The `jit-replay` command. Its modules are layers, and each uses only those below it:
//!
//! | Layer | Job |
//! |---|---|
//! | `cli` | Arguments, one file for each command, output files |
//! | `codediff`, `measure`, `verify` | Comparing two builds of a library; counting what a program executes; executing both sides of a diff |
//! | `interface` | Drafting and testing the description of a version of the JIT-EE interface |
//! | `record` | Recording programs and assemblies |
//! | `engine` | Replaying collections on JITs and comparing the results |
//! | `disasm`, `meters` | Reading machine code; counting what executes |
//! | `host`, `target` | Files, the cache and .NET; the machines that code is made for |
//! | `os` | System calls |

mod bisect;
mod cli;
mod codediff;
mod disasm;
mod engine;
mod host;
mod interface;
mod measure;
mod meters;
mod os;
mod record;
mod target;
mod verify;

fn main() -> std::process::ExitCode {
    cli::main()
}
