//! Has the driver take the steps of a plan before a witness, and starts it again when a step kills it.

use std::fs;
use std::os::unix::fs::FileExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::Driver;
use super::plan::{Failure, Notes, Plan, Step};
use crate::os::{NamelessFile, process};
use crate::record::live;

/// A step that takes longer than this is taken to hang.
const STEP_TIME_LIMIT: Duration = Duration::from_secs(120);
/// An assembly whose module initialiser ends the process would otherwise cost two starts for every method.
const MAX_FATAL_IN_A_ROW: usize = 5;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(10);
/// What the driver's progress says before its first step, and after its last.
const NOT_STARTED: i32 = -1;
const FINISHED: i32 = i32::MAX;

/// What keeps the code that the driver has the runtime compile.
pub trait Witness {
    /// `command` needs the returned file for as long as it runs.
    fn attach(&self, command: &mut Command, effort: Effort) -> Result<Option<NamelessFile>>;

    /// Lines for the driver, before the steps.
    fn orders(&self) -> &str {
        ""
    }
}

#[derive(Clone, Copy)]
pub enum Effort {
    Full,
    /// Only the stock JIT's compile, for a method that has ended the process once.
    Plain,
}

struct Preparation<'a> {
    driver: &'a Driver,
    plan: &'a Plan,
    witness: &'a dyn Witness,
    /// The static constructors that each process runs before it compiles anything.
    constructors: Vec<&'a Step>,
    notes: Notes,
}

/// The step that ended a process.
struct Death {
    step: usize,
    status: ExitStatus,
}

pub fn run(driver: &Driver, plan: &Plan, witness: &dyn Witness) -> Result<Notes> {
    let constructors = plan.constructors.iter().flatten().collect();
    let mut preparation = Preparation { driver, plan, witness, constructors, notes: Notes::default() };
    preparation.compile_all()?;
    Ok(preparation.notes)
}

impl Preparation<'_> {
    fn compile_all(&mut self) -> Result<()> {
        let plan = self.plan;
        let mut steps = &plan.steps[..];
        let mut fatal_in_a_row = 0;
        while let Some(Death { step: index, .. }) = self.compile(steps, Effort::Full)? {
            let step = &steps[index];
            let name = &step.name;
            // The cause may be a rehearsal or the survey, and then the method itself can still be recorded.
            if let Some(Death { status, .. }) = self.compile(&steps[index..=index], Effort::Plain)? {
                self.notes.warnings.insert(format!("{name} was left out: it ended the process ({status})"));
                self.notes.fail(step.method, Failure::because(format!("it ended the process ({status})")));
                fatal_in_a_row = if index == 0 { fatal_in_a_row + 1 } else { 1 };
            } else {
                self.notes
                    .warnings
                    .insert(format!("{name} was recorded without survey and rehearsal, which ended the process"));
                fatal_in_a_row = 0;
            }
            steps = &steps[index + 1..];
            if fatal_in_a_row == MAX_FATAL_IN_A_ROW {
                steps = self.give_up_on(step.method.assembly, steps);
                fatal_in_a_row = 0;
            }
        }
        Ok(())
    }

    /// Returns the steps after those of `assembly`.
    fn give_up_on<'s>(&mut self, assembly: usize, steps: &'s [Step]) -> &'s [Step] {
        let (lost, rest) = steps.split_at(steps.partition_point(|step| step.method.assembly == assembly));
        let reason = format!("{MAX_FATAL_IN_A_ROW} methods in a row ended the process");
        let name = &self.driver.assemblies[assembly].name;
        self.notes.warnings.insert(format!("the rest of {name} was left out: {reason}"));
        lost.iter().for_each(|step| self.notes.fail(step.method, Failure::because(format!("before it, {reason}"))));
        rest
    }

    /// Compiles `steps` until one ends the process. A constructor that does so is not run again.
    fn compile(&mut self, steps: &[Step], effort: Effort) -> Result<Option<Death>> {
        while let Some(Death { step, status }) = self.start_process(steps, effort)? {
            if let Some(step) = step.checked_sub(self.constructors.len()) {
                return Ok(Some(Death { step, status }));
            }
            let name = &self.constructors.remove(step).name;
            self.notes.warnings.insert(format!("{name} was not run to its end: it ended the process ({status})"));
        }
        Ok(None)
    }

    /// A death is numbered among the constructors and then `steps`.
    fn start_process(&mut self, steps: &[Step], effort: Effort) -> Result<Option<Death>> {
        let mut text = self.plan.loading.clone() + self.witness.orders();
        text.extend(self.plan.constructors.as_ref().map(|_| "run-code\n"));
        text.extend(self.constructors.iter().map(|step| format!("construct\t{step}\n")));
        text.extend(steps.iter().map(|step| format!("compile\t{step}\n")));
        let orders = NamelessFile::in_memory(c"steps", text.as_bytes())?;
        let progress = NamelessFile::in_memory(c"progress", &NOT_STARTED.to_le_bytes())?;
        let notes = NamelessFile::in_memory(c"notes", &[])?;

        let mut command = self.driver.launcher.command("prepare");
        command.args([&orders, &progress, &notes].map(NamelessFile::path));
        // A static constructor may print or read anything.
        command.envs(live::OPTIMIZED).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let _plan = self.witness.attach(&mut command, effort)?;
        let status = watch(&mut command, &progress, self.constructors.len() + steps.len())?;

        self.notes.extend(Plan::read(&String::from_utf8_lossy(&fs::read(notes.path())?), None)?.notes);
        match current_step(&progress)? {
            FINISHED => Ok(None),
            NOT_STARTED => bail!("the runtime ended with {status} before it compiled any method"),
            step => Ok(Some(Death { step: step as usize, status })),
        }
    }
}

/// Runs the driver to its end, showing its progress through `count` steps and ending it if it hangs.
fn watch(command: &mut Command, progress: &NamelessFile, count: usize) -> Result<ExitStatus> {
    let mut child = process::die_with_parent(command).spawn().context("cannot run dotnet")?;
    let style = ProgressStyle::with_template("{spinner} {human_pos} of {human_len} methods")?;
    let bar = ProgressBar::new(count as u64).with_style(style);
    let mut latest = NOT_STARTED;
    let mut since = Instant::now();
    loop {
        std::thread::sleep(PROGRESS_INTERVAL);
        if let Some(status) = child.try_wait()? {
            bar.finish_and_clear();
            return Ok(status);
        }
        let step = current_step(progress)?;
        if step != latest && step != FINISHED {
            latest = step;
            since = Instant::now();
            bar.set_position(step as u64);
        } else if since.elapsed() > STEP_TIME_LIMIT {
            child.kill()?;
        }
    }
}

fn current_step(progress: &NamelessFile) -> Result<i32> {
    let mut bytes = [0; 4];
    progress.0.read_exact_at(&mut bytes, 0)?;
    Ok(i32::from_le_bytes(bytes))
}
