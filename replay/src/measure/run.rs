//! One run of the user's command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use jit_collections::live::measured::MeasurePlan;
use jit_collections::live::{Task, log};

use super::output::Output;
use super::tally::Tally;
use super::{MeasureArgs, counts, settings};
use crate::engine::jits::Jit;
use crate::host::output;
use crate::meters::ValgrindTool;
use crate::os::{NamelessFile, Signals};
use crate::record::live::{self, Session};

pub struct Side<'a> {
    name: &'static str,
    args: &'a MeasureArgs,
    jit: &'a Jit,
    folder: Option<PathBuf>,
    /// All but the files of one run.
    plan: MeasurePlan,
}

pub struct Run {
    /// As a shell gives it.
    pub status: i32,
    pub output: Output,
    pub programs: Vec<String>,
    pub stock_jits: log::StockJits,
    pub tally: Tally,
}

impl<'a> Side<'a> {
    pub fn new(
        name: &'static str,
        args: &'a MeasureArgs,
        tool: &ValgrindTool,
        jit: &'a Jit,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let find = |folder: &Path| {
            ensure!(folder.is_dir(), "--{name}-in {} is not a folder", folder.display());
            Ok(folder.canonicalize()?)
        };
        let folder = folder.map(find).transpose()?;
        let (launcher, mut environment) = settings::launcher(tool);
        environment.extend(settings::runtime());
        environment.push(("DOTNET_TieredCompilation".into(), u8::from(args.tiered).to_string()));
        environment.extend(live::environment(jit)?);
        let plan = MeasurePlan {
            library: live::own_library(jit)?,
            launcher,
            environment,
            counts: PathBuf::new(),
            settles_heap: folder.is_some(),
            methods: args.methods.as_ref().map(ToString::to_string),
        };
        Ok(Self { name, args, jit, folder, plan })
    }

    /// `number` counts from 1.
    pub fn run(&self, number: u32) -> Result<Run> {
        output::progress(&format!("Running the {}, {number} of {}.", self.name, self.args.runs));
        self.try_run().with_context(|| format!("cannot measure the {}", self.name))
    }

    fn try_run(&self) -> Result<Run> {
        self.jit.ensure_unchanged()?;
        let counts = NamelessFile::in_memory(c"counts", &[])?;
        let messages = NamelessFile::in_memory(c"valgrind", &[])?;
        let mut plan = MeasurePlan { counts: counts.path(), ..self.plan.clone() };
        plan.launcher.push(format!("--log-file={}", messages.path().display()));

        let mut command = live::user_command(&self.words(), self.args.dotnet.as_deref())?;
        let streams = [tempfile::tempfile()?, tempfile::tempfile()?];
        command.stdin(Stdio::null()).stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
        command.envs(settings::PATIENCE);
        if let Some(folder) = &self.folder {
            command.current_dir(folder).env("PWD", folder);
        }
        let session = Session::in_memory()?;
        let _plan = session.attach(&mut command, Task::Measure(plan))?;
        let signals = Signals::catch();
        let status = live::shell_status(signals.run(&mut command)?);
        signals.deliver();

        let output = Output::read(streams, self.folder.as_deref())?;
        if let Some(complaint) = session.complaints()?.pop_first() {
            bail!(complaint);
        }
        let messages = String::from_utf8_lossy(&fs::read(messages.path())?).into_owned();
        if let Some(line) = messages.lines().find(|line| line.contains("unhandled instruction")) {
            bail!("the program has an instruction that Valgrind cannot run ({line})");
        }
        let mut counts = counts::parse(&fs::read_to_string(counts.path())?);
        let mut run =
            Run { status, output, programs: Vec::new(), stock_jits: session.stock_jits()?, tally: Tally::default() };
        for (process, methods) in log::measured(&session.log()?) {
            let counts = counts.remove(&process.id).with_context(|| {
                format!("{} left no counts: it was killed, or it outlived the command{}", process.program, run.ending())
            })?;
            run.tally.add_process(methods, &counts);
            run.programs.push(process.program);
        }
        ensure!(!run.programs.is_empty(), "the command ran no .NET program{}", run.ending());
        run.programs.sort();
        Ok(run)
    }

    /// A program that is named by a path is found from the side's folder, as a shell there would find it.
    fn words(&self) -> Vec<std::ffi::OsString> {
        let mut words = self.args.command.clone();
        if let Some(folder) = self.folder.as_ref().filter(|_| words[0].as_encoded_bytes().contains(&b'/')) {
            words[0] = folder.join(&words[0]).into();
        }
        words
    }
}

impl Run {
    /// For the end of a message.
    fn ending(&self) -> String {
        match (self.status, self.output.complaint()) {
            (0, _) => String::new(),
            (status, None) => format!("; its exit status was {status}"),
            (status, Some(line)) => format!("; its exit status was {status}, after: {line}"),
        }
    }
}
