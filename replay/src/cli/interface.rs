//! `interface`: the descriptions of versions of the JIT-EE interface.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use jit_ee::{Interface, guid_text};

use crate::engine::workers::WorkerArgs;
use crate::host::dotnet::Dotnet;
use crate::host::{descriptions, output};
use crate::interface::draft::Draft;
use crate::interface::{differences, self_test};

/// Show, draft or test the description of a version of the JIT-EE interface
///
/// Every command also knows the descriptions in the files that JIT_REPLAY_INTERFACES names.
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay interface draft ~/src/runtime > main.interface
  jit-replay interface test main.interface --dotnet ~/src/runtime/artifacts/bin/testhost/net11.0-linux-Release-x64")]
pub struct InterfaceCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print a known description, or with no version, list the known ones
    #[command(after_help = "Example:\n  jit-replay interface show 9")]
    Show {
        /// Its name, the end of that (such as 9), or its GUID
        version: Option<String>,
    },
    /// Print a description made from a runtime's headers, and list what could not be matched
    #[command(after_help = "Example:\n  jit-replay interface draft ~/src/runtime > main.interface")]
    Draft {
        /// A checkout of dotnet/runtime, or the folder with its corinfo.h
        checkout: PathBuf,

        /// What messages are to call the version
        #[arg(long)]
        name: Option<String>,
    },
    /// Check a description against a runtime, by recording and replaying a small program
    #[command(after_help = "Example:\n  jit-replay interface test main.interface --dotnet ~/.dotnet")]
    Test {
        /// A description's file, or a known version [default: that of the .NET that is found]
        #[arg(value_name = "F|VERSION")]
        description: Option<PathBuf>,

        /// The .NET installation to test on [default: where .NET looks]
        #[arg(long, value_name = "PATH")]
        dotnet: Option<PathBuf>,

        #[command(flatten)]
        workers: WorkerArgs,
    },
}

impl InterfaceCommand {
    pub fn run(self) -> Result<ExitCode> {
        let is_good = match self.action {
            Action::Show { version } => show(version.as_deref()).map(|()| true),
            Action::Draft { checkout, name } => draft(&checkout, name),
            Action::Test { description, dotnet, workers } => test(description.as_deref(), dotnet.as_deref(), &workers),
        }?;
        Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn known(version: &str) -> Result<&'static Interface> {
    let is_meant = |known: &&Interface| {
        let name = known.to_string();
        [&*name, name.rsplit(' ').next().unwrap_or_default(), &guid_text(known.guid())]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(version))
    };
    let found = Interface::all().iter().copied().find(is_meant);
    found.ok_or_else(|| anyhow!("{version} is not {}", Interface::known_text()))
}

fn show(version: Option<&str>) -> Result<()> {
    let line = |known: &&Interface| format!("{}  {known}\n", guid_text(known.guid()));
    output::print(&match version {
        Some(version) => known(version)?.description().to_string(),
        None => Interface::all().iter().map(line).collect(),
    })
}

/// Whether nothing is left for a person to settle.
fn draft(checkout: &Path, name: Option<String>) -> Result<bool> {
    let draft = Draft::of(checkout, name)?;
    let to_do: String = draft.unmatched.iter().map(|problem| format!("# To settle: {problem}\n")).collect();
    output::print(&format!("{to_do}{}", draft.description))?;
    draft.unmatched.iter().for_each(|problem| output::note(&format!("not matched: {problem}")));
    let mut agrees = true;
    if let Some(known) = Interface::find(draft.description.guid) {
        let parts = differences::between(&draft.description, known.description());
        agrees = parts.is_empty();
        if agrees {
            output::note(&format!("The draft agrees with the description of {known}."));
        }
        parts
            .iter()
            .for_each(|part| output::note(&format!("The draft differs from the description of {known} in {part}.")));
    }
    Ok(agrees && draft.unmatched.is_empty())
}

/// Whether the description fits.
fn test(given: Option<&Path>, place: Option<&Path>, workers: &WorkerArgs) -> Result<bool> {
    let subject: &Interface = match given {
        Some(path) if path.exists() => Box::leak(Box::new(descriptions::read(path)?)),
        Some(name) => known(&name.to_string_lossy()).with_context(|| format!("there is no file {}", name.display()))?,
        None => Dotnet::find(place)?.interface().context("the JIT has changed")?,
    };
    descriptions::prefer(subject)?;
    let dotnet = Dotnet::find_for(subject, place)?;
    let verdict = self_test::run(subject, &dotnet, workers)?;
    for finding in &verdict.findings {
        output::print(
            &finding.as_ref().map_or_else(|wrong| format!("FAILED  {wrong}\n"), |right| format!("ok      {right}\n")),
        )?;
    }
    let fits = verdict.findings.iter().all(Result::is_ok);
    let runtime = format!("the runtime {} in {}", dotnet.version, dotnet.root.display());
    if fits && !verdict.unchecked_slots.is_empty() {
        let count = format!("{} of the {} slots", verdict.unchecked_slots.len(), subject.description().slots.len());
        output::print(&format!(
            "\nNothing called {count}, so their places are unchecked: {}.\n",
            verdict.unchecked_slots.join(", ")
        ))?;
    }
    output::print(&format!(
        "\nThe description of {subject} {} {runtime}.\n",
        if fits { "fits" } else { "does not fit" }
    ))?;
    Ok(fits)
}
