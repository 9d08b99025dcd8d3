//! The commands, one file each.
//!
//! A command returns its exit status: success when it is done, failure for a failed compile, gate or verification.
//! An error is wrong usage or unreadable input, and is printed as one line.

mod asmdiffs;
mod bisect;
mod check;
mod codediff;
mod collect;
mod completions;
mod doctor;
mod extracts;
mod gate;
mod history;
mod interface;
mod limits;
mod mcs;
mod measure;
mod outputs;
mod profile;
mod replay;
mod report_args;
mod run;
mod saved;
mod show;
mod summarize;
mod superpmi;
mod tpdiff;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::host::{descriptions, output};

/// Wrong usage or unreadable input. Clap exits with the same status.
const USAGE_ERROR: u8 = 2;

/// Record .NET method contexts, replay them against any JIT, and report the differences
#[derive(Parser)]
#[command(name = "jit-replay", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs the command that the command line names.
pub fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) => {
            output::note(&format!("error: {}", output::one_line(&error)));
            ExitCode::from(USAGE_ERROR)
        }
    }
}

fn run() -> Result<ExitCode> {
    let grammar = Cli::command();
    let arguments = superpmi::translate(&grammar, std::env::args_os().collect())?;
    let matches = grammar.clone().get_matches_from(arguments);
    descriptions::adopt()?;
    outputs::check(&grammar, &matches)?;
    Cli::from_arg_matches(&matches)?.command.run()
}

#[derive(Subcommand)]
enum Command {
    Collect(collect::Collect),
    Replay(replay::Replay),
    Asmdiffs(asmdiffs::Asmdiffs),
    Tpdiff(tpdiff::Tpdiff),
    Measure(measure::Measure),
    Gate(gate::Gate),
    History(history::History),
    Verify(verify::Verify),
    Bisect(bisect::Bisect),
    Codediff(codediff::Codediff),
    Check(check::Check),
    Show(show::Show),
    Run(run::Run),
    Mcs(mcs::Mcs),
    Summarize(summarize::Summarize),
    Interface(interface::InterfaceCommand),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
    /// Compile contexts for another jit-replay process
    #[command(hide = true)]
    Worker,
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Collect(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Asmdiffs(command) => command.run(),
            Self::Tpdiff(command) => command.run(),
            Self::Measure(command) => command.run(),
            Self::Gate(command) => command.run(),
            Self::History(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Bisect(command) => command.run(),
            Self::Codediff(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Mcs(command) => command.run(),
            Self::Summarize(command) => command.run(),
            Self::Interface(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Worker => crate::engine::workers::serve().map(|()| ExitCode::SUCCESS),
        }
    }
}
