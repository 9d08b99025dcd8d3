//! Differential testing of jit-core: generates C# programs from seeds, runs them on jit-core in many modes, and
//! compares what they print with the stock JIT's unoptimised code. `scripts/fuzz` builds and starts it.

mod batch;
mod generate;
mod mode;
mod reduce;
mod source;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use batch::{Batch, Tools};
use mode::Mode;
use source::Node;

const BATCH_SIZE: usize = 500;
/// One program in this many also runs in the slow modes.
const SLOW_SAMPLE: usize = 40;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Runs programs in every mode, and lists those that go wrong.
    Check {
        /// The first seed.
        first: u32,
        /// How many seeds.
        count: u32,
        /// Settings to use in place of the standard modes, such as "JitPromotion=old DOTNET_GCStress=3".
        #[arg(long = "mode")]
        modes: Vec<Mode>,
        /// Keeps the sources and assemblies in this folder, where the next check of the same seeds reuses them.
        #[arg(long, value_name = "FOLDER")]
        keep: Option<PathBuf>,
        #[command(flatten)]
        tools: Tools,
    },
    /// Prints the smallest part of a program that still goes wrong.
    Reduce {
        seed: u32,
        /// The settings under which it goes wrong.
        #[arg(long, default_value = "")]
        mode: Mode,
        #[command(flatten)]
        tools: Tools,
    },
    /// Prints programs as one C# file.
    Print {
        /// The first seed.
        first: u32,
        /// How many seeds.
        #[arg(default_value_t = 1)]
        count: u32,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check { first, count, modes, keep, tools } => {
            check(&tools, &seeds(first, count), &modes, keep.as_deref())
        }
        Command::Reduce { seed, mode, tools } => {
            let (name, program) = named_program(&seed.into());
            reduce::reduce(&tools, &mode, program).and_then(|reduced| print(&[(name, reduced)]))
        }
        Command::Print { first, count } => print(&seeds(first, count).iter().map(named_program).collect::<Vec<_>>()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn seeds(first: u32, count: u32) -> Vec<u64> {
    (u64::from(first)..).take(count as usize).collect()
}

fn named_program(seed: &u64) -> (String, Node) {
    (format!("P{seed}"), generate::program(*seed))
}

fn print(programs: &[(String, Node)]) -> Result<ExitCode> {
    std::io::stdout().write_all(source::file(programs).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn check(tools: &Tools, seeds: &[u64], chosen: &[Mode], keep: Option<&Path>) -> Result<ExitCode> {
    let temporary = tempfile::tempdir()?;
    let mut failed = BTreeSet::new();
    let mut runs = 0;
    let mut slow_runs = 0;
    for seeds in seeds.chunks(BATCH_SIZE) {
        let folder = keep.map_or(temporary.path().to_owned(), |keep| keep.join(seeds[0].to_string()));
        let batch = Batch::build(tools, &folder, &seeds.iter().map(named_program).collect::<Vec<_>>())?;
        for mode in if chosen.is_empty() { Mode::standard(seeds[0]) } else { chosen.to_vec() } {
            let count =
                if mode.is_slow() && chosen.is_empty() { seeds.len().div_ceil(SLOW_SAMPLE) } else { seeds.len() };
            for (position, finding) in batch.check(&mode, count)? {
                println!("{} --mode '{mode}'  # {finding}", seeds[position]);
                failed.insert(seeds[position]);
            }
            runs += count;
            slow_runs += if mode.is_slow() { count } else { 0 };
        }
    }
    println!(
        "{} of {} programs agree with the reference ({runs} runs, {slow_runs} under GC stress)",
        seeds.len() - failed.len(),
        seeds.len()
    );
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs the .NET SDK, and the jit-replay that `cargo test --workspace` builds"]
    fn a_few_fixed_seeds_agree_with_the_reference_in_every_mode() {
        let jit_replay = std::env::current_exe().unwrap().with_file_name("../jit-replay");
        let arguments = ["jit-fuzz", "check", "0", "40", "--jit-replay", jit_replay.to_str().unwrap()];
        let Command::Check { first, count, tools, .. } = Command::try_parse_from(arguments).unwrap() else {
            unreachable!()
        };
        assert_eq!(check(&tools, &seeds(first, count), &[], None).unwrap(), ExitCode::SUCCESS);
    }
}
