//! The `jit-replay` command: reads the command line, runs one command, and turns its result into an exit status.

mod args;
mod cache;
mod codediff;
mod commands;
mod compare;
mod corpus;
mod disasm;
mod dotnet;
mod embedded;
mod extracts;
mod input;
mod jits;
mod live;
mod meters;
mod output;
mod process;
mod report_args;
mod select;
mod superpmi;
mod verify;
mod workers;

use std::process::ExitCode;

use clap::Parser;

/// Wrong usage or unreadable input. Clap exits with the same status.
const USAGE_ERROR: u8 = 2;

/// Record .NET method contexts, replay them against any JIT, and report the differences
#[derive(Parser)]
#[command(name = "jit-replay", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::parse_from(superpmi::translate(std::env::args_os())).command.run() {
        Ok(status) => status,
        Err(error) => {
            output::note(&format!("error: {}", output::one_line(&error)));
            ExitCode::from(USAGE_ERROR)
        }
    }
}
