//! `collect`: recording what a stock runtime tells its JIT, for a running program or for whole assemblies.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use jit_collections::Conditions;
use jit_collections::live::Occasion;

use crate::engine::jits::{JitArgs, JitName, JitOption, TARGET_OPTION};
use crate::host::{dotnet, output};
use crate::os::Signals;
use crate::record::{Recorder, live, pmi};

/// The first is rehearsed for every method, and the others where they can differ from it.
const PROMOTION_MODES: [&str; 4] = ["physical", "old", "both", "none"];

/// Record the methods of a program as it runs, or all methods of some assemblies
///
/// A recording holds IL, names and string literals.
#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).args(["pmi", "command"]))]
#[command(after_help = "Examples:\n  jit-replay collect -o app.jrc -- dotnet App.dll\n  \
                        jit-replay collect -o libraries.jrc --pmi System.Linq bin/Release/net10.0")]
pub struct Collect {
    /// The collection to write
    #[arg(short, long, value_name = "F.jrc")]
    output: PathBuf,

    /// Compile every method of these, optimised, without running it: a path, a folder or a framework assembly's name
    #[arg(long, value_name = "ASSEMBLY", num_args = 1..)]
    pmi: Vec<PathBuf>,

    /// Another folder or assembly in which --pmi finds dependencies
    #[arg(short, long = "reference", value_name = "PATH", requires = "pmi", conflicts_with = "command")]
    references: Vec<PathBuf>,

    /// Turn tiering and precompiled code off, so that every method is compiled once, fully optimised
    #[arg(long)]
    optimized: bool,

    /// Record only this assembly's methods, and keep the IL of all others out by not inlining them
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,

    /// The most bits that Vector<T> may have; 128 is what the arm64 targets need, and rehearses them too
    #[arg(long, value_name = "BITS", value_parser = PossibleValuesParser::new(["128", "256", "512"]).try_map(|bits| bits.parse::<u32>()))]
    vector_bits: Option<u32>,

    /// Let JITs see what the program has put in static readonly fields, which the recording and its reports then hold.
    /// With --pmi, this runs static constructors
    #[arg(long)]
    static_values: bool,

    /// Also record the questions of this JIT with these settings, so that it never misses
    #[arg(long, value_name = "JIT[,K=V]...")]
    also: Vec<Rehearsed>,

    /// The build of jit-core whose questions are recorded in each promotion mode
    #[arg(long, value_name = "JIT", default_value_t)]
    core: JitName,

    /// Record only what the stock JIT asks, and names. It is quicker, but other JITs will miss
    #[arg(long, conflicts_with_all = ["also", "core"])]
    no_survey: bool,

    /// The repository that git:REV and worktree are built from [default: the current one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,

    /// The .NET installation to record on [default: where .NET looks]
    #[arg(long, value_name = "PATH")]
    dotnet: Option<PathBuf>,

    /// The program to record, with its children
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// A JIT and its settings, as `--also` takes them.
#[derive(Clone)]
struct Rehearsed(JitName, Vec<JitOption>);

impl FromStr for Rehearsed {
    type Err = String;

    /// A piece without `=` continues the value before it, which may be a list.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = text.split(',');
        let mut rehearsed = Self(pieces.next().unwrap_or_default().parse()?, Vec::new());
        for piece in pieces {
            match rehearsed.1.last_mut() {
                Some(option) if !piece.contains('=') => option.value.extend([",", piece]),
                _ => rehearsed.1.push(piece.parse()?),
            }
        }
        Ok(rehearsed)
    }
}

impl Collect {
    pub fn run(self) -> Result<ExitCode> {
        if self.pmi.is_empty() { self.record_command() } else { self.record_assemblies() }
    }

    fn record_command(&self) -> Result<ExitCode> {
        let mut command = live::user_command(&self.command, self.dotnet.as_deref())?;
        let recorder = self.recorder()?;
        let signals = Signals::catch();
        let status = recorder.record_program(&mut command, self.dotnet.as_deref(), &signals)?;
        // Ctrl-C is how a server is stopped, and tests may fail. Such a recording is kept, but not at the cost of an
        // earlier one, as it may hold no more than an error's path.
        let ending = if signals.interrupted() { Some("interrupted") } else { (!status.success()).then_some("failed") };
        drop(signals);
        let path = match ending.filter(|_| self.output.is_file()) {
            Some(ending) => {
                output::note(&format!(
                    "The command ended with {status}, so {} stays as it was.",
                    self.output.display()
                ));
                self.output.with_extension(format!("{ending}.jrc"))
            }
            None => self.output.clone(),
        };
        match recorder.save(&path, None, "the command compiled no method on a runtime of a known version") {
            Err(error) if !status.success() => output::note(&format!("error: {}", output::one_line(&error))),
            saved => saved?,
        }
        Ok(live::pass_on(status))
    }

    fn record_assemblies(&self) -> Result<ExitCode> {
        let driver = pmi::Driver::new(dotnet::Dotnet::find(self.dotnet.as_deref())?, &self.pmi, &self.references)?;
        let recorder = self.recorder()?;
        let recorded = driver.record(&recorder)?;
        let passed_over = driver.passed_over.iter().map(|file| format!("{} {}", file.path.display(), file.reason));
        for warning in passed_over.chain(recorded.warnings.clone()).chain(recorded.shortfall()) {
            output::note(&format!("warning: {warning}"));
        }
        recorder.save(&self.output, Some(recorded.subject), "the assemblies have no method that can be compiled")?;
        Ok(ExitCode::SUCCESS)
    }

    fn core_rehearsals(&self) -> Vec<(Rehearsed, Occasion)> {
        if self.no_survey {
            return Vec::new();
        }
        let core = |name: &str, value: &str| {
            Rehearsed(self.core.clone(), vec![JitOption { name: name.into(), value: value.into() }])
        };
        let [first, others @ ..] = PROMOTION_MODES.map(|mode| core("JitPromotion", mode));
        let mut rehearsals = vec![(first, Occasion::Always)];
        rehearsals.extend(others.map(|mode| (mode, Occasion::WithStructs)));
        // Other branches of `IsSupported` lead to inlinees beyond the survey's depth.
        if self.vector_bits == Some(128) {
            rehearsals.extend(["arm64", "arm64-sve"].map(|target| (core(TARGET_OPTION, target), Occasion::Always)));
        }
        rehearsals
    }

    fn recorder(&self) -> Result<Recorder> {
        let jits = JitArgs { repo: self.repo.clone(), dotnet: self.dotnet.clone(), ..Default::default() };
        let also = self.also.iter().map(|also| (also.clone(), Occasion::Always));
        let conditions = Conditions {
            optimized: self.optimized,
            only: self.only.iter().map(|name| name.strip_suffix(".dll").unwrap_or(name).to_owned()).collect(),
            vector_bits: self.vector_bits,
            static_values: self.static_values,
            survey: !self.no_survey,
            ..Default::default()
        };
        let mut recorder = Recorder::new(conditions, &output::scratch_folder(&self.output))?;
        for (Rehearsed(name, options), occasion) in self.core_rehearsals().into_iter().chain(also) {
            recorder.rehearse(&jits.resolve(&name, &options)?, occasion)?;
        }
        Ok(recorder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_of_a_rehearsed_jit_may_be_a_list() {
        let Rehearsed(jit, options) = "core,JitStress=inline,promote,JitVerify=1".parse().unwrap();
        assert_eq!(jit, JitName::Core);
        assert_eq!(
            Vec::from_iter(options.iter().map(JitOption::to_string)),
            ["JitStress=inline,promote", "JitVerify=1"]
        );
        assert!("ryujit,JitNoInline".parse::<Rehearsed>().is_err());
    }
}
