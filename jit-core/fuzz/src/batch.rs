//! Many programs in one assembly and one process, since starting the C# compiler costs more than compiling a program.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::mode::Mode;
use crate::source::{self, Node};

const COMPILE_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/compile-csharp");
const DEADLINE_SECONDS: &str = "180";

/// The programs that run a batch.
#[derive(clap::Args)]
pub struct Tools {
    /// The folder of the .NET 10 install.
    #[arg(long, env = "DOTNET_ROOT")]
    dotnet_root: PathBuf,
    /// The jit-replay command.
    #[arg(long, env = "JIT_REPLAY", default_value = "jit-replay")]
    jit_replay: PathBuf,
    /// The JIT under test, as `jit-replay run --jit` takes it.
    #[arg(long, default_value = "core")]
    jit: String,
}

/// How a program's run on the JIT under test departed from the reference.
#[derive(Debug, PartialEq)]
pub enum Finding {
    WrongResult,
    /// The process ended or hung, with this as its first complaint.
    Crash(String),
    /// The stock JIT took over a method, so the run proves nothing about it. Verifier errors show up here.
    Declined {
        method: String,
        reason: String,
    },
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Finding::WrongResult => f.write_str("wrong result"),
            Finding::Crash(complaint) => write!(f, "crash: {complaint}"),
            Finding::Declined { method, reason } => write!(f, "declined {method}: {reason}"),
        }
    }
}

/// The part of `jit-replay run --json` that matters here.
#[derive(Deserialize)]
struct RunReport {
    summary: RunSummary,
    methods: Vec<DeclinedMethod>,
}

#[derive(Deserialize)]
struct RunSummary {
    compiled: usize,
}

#[derive(Deserialize)]
struct DeclinedMethod {
    name: String,
    reason: String,
}

pub struct Batch<'a> {
    tools: &'a Tools,
    folder: PathBuf,
    names: Vec<String>,
    /// What each program prints on the stock JIT without optimisation.
    reference: Vec<String>,
}

impl<'a> Batch<'a> {
    /// Compiles the programs in `folder`, unless they are already there, and runs them on the reference.
    pub fn build(tools: &'a Tools, folder: &Path, programs: &[(String, Node)]) -> Result<Self> {
        let names = programs.iter().map(|(name, _)| name.clone()).collect();
        let mut batch = Self { tools, folder: folder.to_owned(), names, reference: Vec::new() };
        let file = folder.join("Batch.cs");
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        fs::write(&file, source::file(programs))?;
        let mut compile = Command::new(COMPILE_SCRIPT);
        succeed(compile.env("DOTNET_ROOT", &tools.dotnet_root).arg(batch.assembly()).arg(file), "the C# compiler")?;

        let mut stock = batch.command(&batch.dotnet());
        let printed = succeed(stock.arg(batch.assembly()).env("DOTNET_JITMinOpts", "1"), "the reference run")?;
        batch.reference = printed.lines().map(str::to_owned).collect();
        ensure!(batch.reference.len() == programs.len(), "the reference run skipped a program");
        Ok(batch)
    }

    fn assembly(&self) -> PathBuf {
        self.folder.join("Batch.dll")
    }

    fn dotnet(&self) -> PathBuf {
        self.tools.dotnet_root.join("dotnet")
    }

    /// Tiering is off so that every method is optimised at once. The framework stays precompiled, for speed.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5", DEADLINE_SECONDS]).arg(program);
        command
            .env("DOTNET_ROOT", &self.tools.dotnet_root)
            .env("DOTNET_TieredCompilation", "0")
            .env("DOTNET_gcConcurrent", "0");
        command
    }

    /// Runs the first `count` programs, and returns the position and finding of each that went wrong.
    pub fn check(&self, mode: &Mode, count: usize) -> Result<Vec<(usize, Finding)>> {
        let mut findings = Vec::new();
        let mut next = 0;
        while next < count {
            let (output, report) = self.run(mode, &self.names[next..count])?;
            let printed = String::from_utf8_lossy(&output.stdout);
            for (line, position) in printed.lines().zip(next..count) {
                let prefix = format!("{}.", self.names[position]);
                let declined =
                    report.iter().flat_map(|report| &report.methods).find(|method| method.name.contains(&prefix));
                if line != self.reference[position] {
                    findings.push((position, Finding::WrongResult));
                } else if let Some(DeclinedMethod { name, reason }) = declined {
                    findings.push((position, Finding::Declined { method: name.clone(), reason: reason.clone() }));
                }
                next += 1;
            }
            if output.status.success() {
                ensure!(
                    report.is_some_and(|report| report.summary.compiled > 0),
                    "the JIT under test compiled nothing"
                );
                ensure!(next == count, "the run skipped a program");
            } else {
                findings.push((next.min(count - 1), Finding::Crash(complaint(&output))));
                next += 1;
            }
        }
        Ok(findings)
    }

    fn run(&self, mode: &Mode, names: &[String]) -> Result<(Output, Option<RunReport>)> {
        let json = tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path();
        let mut command = self.command(&self.tools.jit_replay);
        command.args(["run", "--jit", &self.tools.jit, "--option", "JitVerify=1", "--json"]).arg(&json);
        command.args(mode.options().flat_map(|option| ["--option", option])).envs(mode.environment());
        let output = command
            .arg("--")
            .arg(self.dotnet())
            .arg(self.assembly())
            .args(names)
            .output()
            .context("cannot start timeout")?;
        // Wrong usage, or no such command: not the fault of any program.
        ensure!(!matches!(output.status.code(), Some(2 | 126 | 127)), "jit-replay run failed: {}", complaint(&output));
        Ok((output, serde_json::from_slice(&fs::read(&json)?).ok()))
    }
}

fn complaint(output: &Output) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    format!("{} ({})", errors.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(), output.status)
}

fn succeed(command: &mut Command, what: &str) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {what}"))?;
    ensure!(output.status.success(), "{what} failed: {}", complaint(&output));
    Ok(String::from_utf8(output.stdout)?)
}
