//! The commands, one file each.
//!
//! A command returns its exit status: success when it is done, failure for a failed compile, gate or verification.
//! An error is wrong usage or unreadable input, and is printed as one line.

mod asmdiffs;
mod history;
mod replay;
mod show;
mod summarize;
mod tpdiff;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    Replay(replay::Replay),
    Asmdiffs(asmdiffs::Asmdiffs),
    Tpdiff(tpdiff::Tpdiff),
    History(history::History),
    Show(show::Show),
    Summarize(summarize::Summarize),
    /// Compile contexts for another jit-replay process
    #[command(hide = true)]
    Worker,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Replay(command) => command.run(),
            Self::Asmdiffs(command) => command.run(),
            Self::Tpdiff(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Summarize(command) => command.run(),
            Self::Worker => crate::workers::serve().map(|()| ExitCode::SUCCESS),
        }
    }
}
