//! `run`: a program on jit-core in the real runtime, with the stock JIT taking what it declines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jit_collections::live::log::{self, Offer, Verdict};
use jit_collections::live::{RunPlan, Task};
use serde::Serialize;

use crate::engine::jits::{JitArgs, JitName, JitOption};
use crate::host::output;
use crate::os::Signals;
use crate::record::instruction_sets;
use crate::record::live::{self, Session};

const SCHEMA: u32 = 1;
/// How many reasons and failures the summary lists. The JSON has all.
const LISTED: usize = 10;

/// Run a program on jit-core, with the stock JIT taking the methods that it declines
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay run --optimized --option JitPromotion=both -- dotnet App.dll")]
pub struct Run {
    /// Turn tiering and precompiled code off, so that every method is offered once, for full optimisation
    #[arg(long)]
    optimized: bool,

    /// The JIT to offer the methods to: core, ryujit, worktree, git:REV or a library's path
    #[arg(long, default_value_t)]
    jit: JitName,

    /// A setting for the JIT. Integers are hexadecimal
    #[arg(long = "option", value_name = "K=V")]
    options: Vec<JitOption>,

    /// The repository that git:REV and worktree are built from [default: the current one]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,

    /// The .NET installation to run on [default: where .NET looks]
    #[arg(long, value_name = "PATH")]
    dotnet: Option<PathBuf>,

    /// Write the counts, and the names of the declined and the compiled methods
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Report {
    schema: u32,
    summary: Summary,
    /// Those that the JIT did not compile.
    methods: Vec<Declined>,
    compiled_methods: Vec<String>,
}

#[derive(Serialize)]
struct Summary {
    offered: usize,
    compiled: usize,
    declined: usize,
    /// Those of the declined that hit a bug in the JIT.
    failed: usize,
}

#[derive(Serialize)]
struct Declined {
    name: String,
    reason: String,
    failed: bool,
}

impl Run {
    pub fn run(self) -> Result<ExitCode> {
        let mut command = live::user_command(&self.command, self.dotnet.as_deref())?;
        let dotnet = live::installation(&self.command, self.dotnet.as_deref()).map(PathBuf::from);
        let jit =
            JitArgs { options: self.options, repo: self.repo, dotnet, ..JitArgs::default() }.resolve(&self.jit, &[])?;
        if let Some(target) = jit.target {
            instruction_sets::restrict(&mut command, target)?;
        }
        command.envs(live::environment(&jit)?);
        if self.optimized {
            command.envs(live::OPTIMIZED);
        }
        let session = Session::in_memory()?;
        let plan = RunPlan { library: live::own_library(&jit)?, names_all: self.json.is_some() };
        let _plan = session.attach(&mut command, Task::Run(plan))?;
        let status = Signals::catch().run(&mut command)?;

        let report = Report::new(log::offers(&session.log()?));
        let stock = session.stock_jits()?;
        let unread_option = live::confirm(&jit, &stock).err().map(|problem| format!("{problem:#}"));
        let passed_over = live::runtime_passed_over(self.dotnet.as_deref(), &stock);
        for complaint in session.complaints()?.into_iter().chain(unread_option).chain(passed_over) {
            output::note(&format!("{}{}", log::WARNING, complaint.trim_start_matches(log::WARNING)));
        }
        if status.code().is_none() {
            output::note(&format!("The program ended with {status}."));
        }
        report.lines(&self.jit).iter().for_each(|line| output::note(line));
        if let Some(path) = &self.json {
            output::write_file(path, serde_json::to_string_pretty(&report)? + "\n")?;
        }
        Ok(live::pass_on(status))
    }
}

impl Report {
    fn new(offers: impl Iterator<Item = Offer>) -> Self {
        let mut methods = Vec::new();
        let mut compiled_methods = Vec::new();
        for Offer { name, verdict } in offers {
            match verdict {
                Verdict::Compiled => compiled_methods.push(name),
                Verdict::Declined(reason) => methods.push(Declined { name, reason, failed: false }),
                Verdict::Failed(reason) => methods.push(Declined { name, reason, failed: true }),
            }
        }
        let (compiled, declined) = (compiled_methods.len(), methods.len());
        let failed = methods.iter().filter(|method| method.failed).count();
        let summary = Summary { offered: compiled + declined, compiled, declined, failed };
        Self { schema: SCHEMA, summary, methods, compiled_methods }
    }

    fn lines(&self, jit: &JitName) -> Vec<String> {
        let Summary { offered, compiled, declined, failed } = self.summary;
        if offered == 0 {
            return vec![format!(
                "No method was offered to {jit}: the command ran no program on a .NET that it fits, or only precompiled code."
            )];
        }
        let mut lines =
            vec![format!("{jit} compiled {compiled} of {offered} methods offered, and declined {declined}.")];
        let mut counts = BTreeMap::<&str, usize>::new();
        for method in self.methods.iter().filter(|method| !method.failed) {
            *counts.entry(&method.reason).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| Reverse(*count));
        lines.extend(counts.iter().take(LISTED).map(|(reason, count)| format!("{count:>8}  {reason}")));
        if counts.len() > LISTED {
            lines.push(format!("{:>8}  other reasons", counts[LISTED..].iter().map(|(_, count)| count).sum::<usize>()));
        }
        if failed > 0 {
            lines
                .push(format!("error: {jit} FAILED on {failed} of those declined, which the stock JIT then compiled:"));
            let failures = self.methods.iter().filter(|method| method.failed).take(LISTED);
            lines.extend(failures.map(|method| format!("  {}: {}", method.name, method.reason)));
        }
        lines
    }
}
