//! The commands, one file each.
//!
//! A command returns its exit status: success when it is done, failure for a failed compile, gate or verification.
//! An error is wrong usage or unreadable input, and is printed as one line.

mod summarize;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Summarize(summarize::Summarize),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Summarize(command) => command.run(),
        }
    }
}
