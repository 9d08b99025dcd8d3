//! `measure`: running a program on two sides under Valgrind, and counting what its generated code executes.
//!
//! ```text
//! run (one run of the command) -> counts (the tool's figures) + the recorder's log -> tally (by method's name)
//!                                                       both sides' runs -> output, listings -> result
//! ```

mod counts;
mod listings;
mod output;
mod result;
mod run;
mod settings;
mod tally;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_collections::MethodPatterns;
use jit_collections::live::log::StockJits;
use jit_reports::{Comparison, Setup, Sides, Subject};

use self::run::{Run, Side};
use crate::engine::compare;
use crate::engine::jits::{Jit, JitArgs, JitName, JitOption, shell_word};
use crate::meters::ValgrindTool;
use crate::record::live;
use crate::target::Target;

const HIDDEN_SETS_NOTE: &str = "Valgrind hides AVX-512, so this is the code for a processor with AVX2 at most.";
const BOUNDARY_NOTE: &str =
    "The chosen methods were not inlined into other methods, so that their work can be told apart.";

#[derive(Args)]
pub struct MeasureArgs {
    /// The JIT to compare against: core, ryujit, a library's path, git:REV or worktree [default: core]
    #[arg(long, value_name = "JIT", help_heading = "Two JITs")]
    base: Option<JitName>,

    /// The JIT under test [default: core]
    #[arg(long, value_name = "JIT", help_heading = "Two JITs")]
    diff: Option<JitName>,

    /// A setting for the base JIT only
    #[arg(long, value_name = "K=V", help_heading = "Two JITs")]
    base_option: Vec<JitOption>,

    /// A setting for the diff JIT only
    #[arg(long, value_name = "K=V", help_heading = "Two JITs")]
    diff_option: Vec<JitOption>,

    /// The folder of the build to compare against, in which the command is run
    #[arg(long, value_name = "DIR", requires = "diff_in", conflicts_with_all = ["base", "diff"], help_heading = "Two builds")]
    base_in: Option<PathBuf>,

    /// The folder of the build under test
    #[arg(long, value_name = "DIR", requires = "base_in", help_heading = "Two builds")]
    diff_in: Option<PathBuf>,

    /// The JIT for both builds [default: ryujit]
    #[arg(long, value_name = "JIT", conflicts_with_all = ["base", "diff"], help_heading = "Two builds")]
    jit: Option<JitName>,

    /// Count only these methods and what they call: '[Class:]Method[(signature)]' with * and ?, separated by spaces
    #[arg(short = 'm', long = "methods", value_name = "PATTERN")]
    methods: Option<MethodPatterns>,

    /// How often to run each side, to find the noise. A gate needs at least 2
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: u32,

    /// Leave tiered compilation on. The counts then depend on when its thread runs
    #[arg(long)]
    tiered: bool,

    /// A setting for both sides. Integers are hexadecimal
    #[arg(long = "option", value_name = "K=V")]
    options: Vec<JitOption>,

    /// The repository that git:REV and worktree are built from [default: the current one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,

    /// The .NET installation to run on [default: where .NET looks]
    #[arg(long, value_name = "PATH")]
    dotnet: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: &MeasureArgs) -> Result<Comparison> {
    let tool = ValgrindTool::get().context("measure counts instructions with Valgrind")?;
    let (named, note) = args.jits()?;
    let folders = Sides::new(args.base_in.as_deref(), args.diff_in.as_deref());
    let base = Side::new("base", args, tool, &named.base, folders.base)?;
    let diff = Side::new("diff", args, tool, &named.diff, folders.diff)?;

    let first = Sides::new(base.run(1)?, diff.run(1)?);
    let stock = Sides::new(&first.base.stock_jits, &first.diff.stock_jits);
    let jits = Sides::new(live::confirm(&named.base, stock.base)?, live::confirm(&named.diff, stock.diff)?);
    let runtime_notes = notes_on_runtimes(args, stock);
    ensure_counted(args, Sides::new(&first.base, &first.diff))?;
    let mut runs = Sides::new(vec![first.base], vec![first.diff]);
    for number in 2..=args.runs {
        runs.base.push(base.run(number)?);
        runs.diff.push(diff.run(number)?);
    }

    let setup = Setup {
        command: "measure".into(),
        sides: Sides::new(subject(&jits.base, folders.base), subject(&jits.diff, folders.diff)),
        target: None,
        selection: args.methods.as_ref().map(|patterns| format!("-m {}", shell_word(&patterns.to_string()))),
    };
    let words: Vec<_> = args.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
    let mut comparison = result::compare(setup, words.join(" "), &runs)?;
    comparison.notes.extend(note.into_iter().chain(runtime_notes));
    comparison.notes.extend(args.methods.is_some().then(|| BOUNDARY_NOTE.into()));
    comparison.notes.push(HIDDEN_SETS_NOTE.into());
    Ok(comparison)
}

impl MeasureArgs {
    /// Finds or builds both JITs, and says what a reader might not expect of them.
    fn jits(&self) -> Result<(Sides<Jit>, Option<String>)> {
        let common = JitArgs {
            options: self.options.clone(),
            target: None,
            repo: self.repo.clone(),
            dotnet: live::installation(&self.command, self.dotnet.as_deref()).map(PathBuf::from),
            ..JitArgs::default()
        };
        let both = self.jit.clone().or(self.base_in.as_ref().map(|_| JitName::RyuJit));
        let names = Sides::new(self.base.clone().or(both.clone()), self.diff.clone().or(both));
        let options = Sides::new(&self.base_option[..], &self.diff_option[..]);
        let (jits, note) = compare::resolve_sides(&common, &names, options, JitArgs::resolve)?;
        for (side, jit) in jits.named() {
            ensure!(jit.machine() == Target::X64, "the {side} targets {}, which Valgrind cannot run", jit.machine());
        }
        Ok((jits, note.filter(|_| self.base_in.is_none())))
    }
}

/// A program chooses its own runtime, which may not be the one that the user has in mind.
fn notes_on_runtimes(args: &MeasureArgs, stock: Sides<&StockJits>) -> Vec<String> {
    let Sides { base, diff } =
        stock.map(|stock| Vec::from_iter(live::versions(stock).iter().map(ToString::to_string)).join(" and "));
    let versions = (base != diff).then(|| format!("The base ran on {base}, and the diff on {diff}."));
    let passed_over = |stock| live::runtime_passed_over(args.dotnet.as_deref(), stock);
    versions.into_iter().chain(passed_over(stock.base).or_else(|| passed_over(stock.diff))).collect()
}

fn subject(jit: &Jit, folder: Option<&std::path::Path>) -> Subject {
    let subject = jit.subject(None);
    let Some(folder) = folder else { return subject };
    let options = [format!("--jit {}", subject.name)].into_iter().chain(subject.options).collect();
    Subject { name: folder.display().to_string(), build: String::new(), options }
}

/// A side that counted nothing would look like a gain of 100%. If a run failed, that is the news, and is reported.
fn ensure_counted(args: &MeasureArgs, runs: Sides<&Run>) -> Result<()> {
    if runs.base.status != 0 || runs.diff.status != 0 {
        return Ok(());
    }
    for (side, run) in runs.named() {
        ensure!(run.tally.total() > 0 || args.methods.is_some(), "the {side} executed no generated code");
        let Some(mut unmatched) = args.methods.as_ref().map(MethodPatterns::unmatched) else { continue };
        run.tally.methods.keys().for_each(|name| _ = unmatched.matches(name));
        if let Some(rest) = unmatched.rest() {
            anyhow::bail!("no method that ran in the {side} matches '{rest}'; without -m, --json lists those that did");
        }
    }
    Ok(())
}
