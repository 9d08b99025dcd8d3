//! Starting programs with the recorder library in their runtime, for `collect`, `run` and `measure`.
//!
//! Everything that the library needs is in files without names, so the .NET installation is never touched and nothing
//! is left behind.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use jit_collections::live::log::{self, StockJits};
use jit_collections::live::{IsaChange, PLAN_VARIABLE, Plan, Task};
use jit_ee::server::Replay;
use jit_ee::{Interface, Library, metadata};
use memmap2::Mmap;

use crate::engine::jits::{Jit, JitName, TARGET_OPTION};
use crate::engine::{corpus, workers};
use crate::host::dotnet::Dotnet;
use crate::host::embedded;
use crate::os::NamelessFile;

/// Every method is compiled once, fully optimised, and none is precompiled.
pub const OPTIMIZED: [(&str, &str); 2] = [("DOTNET_TieredCompilation", "0"), ("DOTNET_ReadyToRun", "0")];
/// `dotnet build` would hand its work to servers that we cannot reach, or start some that outlive us.
const NO_BUILD_SERVERS: [(&str, &str); 2] = [("MSBUILDDISABLENODEREUSE", "1"), ("UseSharedCompilation", "false")];
/// A shell reports death by a signal as this plus the signal's number.
const SIGNAL_STATUS: i32 = 128;

/// The files that `jit-replay` shares with the programs that it starts.
pub struct Session {
    library: NamelessFile,
    log: NamelessFile,
    complaints: NamelessFile,
}

impl Session {
    /// For a recording, whose log takes up room in `folder` while the session lasts.
    pub fn new(folder: &Path) -> Result<Self> {
        let log = tempfile::tempfile_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        Self::with_log(NamelessFile(log))
    }

    /// For a log of a line or so for each method, which a full disk then cannot cut short.
    pub fn in_memory() -> Result<Self> {
        Self::with_log(NamelessFile::in_memory(c"log", &[])?)
    }

    fn with_log(log: NamelessFile) -> Result<Self> {
        Ok(Self {
            library: NamelessFile::in_memory(c"libjitrecorder.so", embedded::RECORDER_LIBRARY)?,
            log,
            complaints: NamelessFile::in_memory(c"complaints", &[])?,
        })
    }

    /// Has `command` and its children do `task`. They need the returned file for as long as they run.
    pub fn attach(&self, command: &mut Command, task: Task) -> Result<NamelessFile> {
        let plan =
            Plan { library: self.library.path(), log: self.log.path(), complaints: self.complaints.path(), task };
        let plan = NamelessFile::in_memory(c"plan", &plan.to_bytes().context("a library's path is not UTF-8")?)?;
        let mut preloads = self.library.path().into_os_string();
        preloads.extend(env::var_os("LD_PRELOAD").iter().flat_map(|others| [":".as_ref(), &**others]));
        command.env("LD_PRELOAD", preloads).env(PLAN_VARIABLE, plan.path());
        Ok(plan)
    }

    pub fn log(&self) -> Result<Mmap> {
        // SAFETY: the file is only ever appended to.
        unsafe { Mmap::map(&self.log.0) }.context("cannot read the log of the program's compiles")
    }

    pub fn stock_jits(&self) -> Result<StockJits> {
        Ok(log::stock_jits(&self.log()?))
    }

    /// What went wrong in the programs' runtimes, each thing once.
    pub fn complaints(&self) -> Result<BTreeSet<String>> {
        Ok(String::from_utf8_lossy(&fs::read(self.complaints.path())?).lines().map(str::to_owned).collect())
    }
}

/// The user's command, set up so that `dotnet` and application hosts find the chosen .NET.
pub fn user_command(words: &[OsString], dotnet: Option<&Path>) -> Result<Command> {
    let (program, arguments) = words.split_first().context("no command was given")?;
    let is_self_contained = Path::new(program).with_file_name("libcoreclr.so").exists();
    let mut command = Command::new(program);
    if !is_self_contained {
        let dotnet = Dotnet::find(installation(words, dotnet))?;
        if program == "dotnet" {
            command = Command::new(dotnet.host());
        }
        let folders = env::var_os("PATH").unwrap_or_default();
        if let Ok(folders) = env::join_paths([dotnet.root.clone()].into_iter().chain(env::split_paths(&folders))) {
            command.env("PATH", folders);
        }
        command.env("DOTNET_ROOT", &dotnet.root).env_remove("DOTNET_ROOT_X64");
    }
    command.args(arguments).envs(NO_BUILD_SERVERS.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    Ok(command)
}

/// Where the user has said that .NET is: with `--dotnet`, or else by starting the command with a host's path.
pub fn installation<'a>(words: &'a [OsString], dotnet: Option<&'a Path>) -> Option<&'a Path> {
    dotnet.or(words.first().map(Path::new).filter(|path| path.ends_with("dotnet") && *path != "dotnet"))
}

/// `--dotnet` may name one runtime's folder, but a program's own settings decide which runtime it gets.
pub fn runtime_passed_over(dotnet: Option<&Path>, stock: &StockJits) -> Option<String> {
    let named = Dotnet::of_runtime(&dotnet?.canonicalize().ok()?)?;
    let is_named = |jit: &PathBuf| jit.canonicalize().ok() == named.jit_path().canonicalize().ok();
    let taken = stock.keys().next().filter(|_| !stock.keys().any(is_named))?.parent()?.display();
    Some(format!("The program chose the runtime in {taken}, and not .NET {}, which --dotnet names.", named.version))
}

/// The versions that a program's processes ran on.
pub fn versions(stock: &StockJits) -> Vec<&'static Interface> {
    Interface::all().iter().copied().filter(|version| stock.values().any(|guid| guid.0 == version.guid())).collect()
}

/// The library that a live runtime is to load beside its stock JIT.
pub fn own_library(jit: &Jit) -> Result<Option<PathBuf>> {
    Ok((jit.name != JitName::RyuJit).then(|| std::path::absolute(&jit.library)).transpose()?)
}

/// The variables that give `jit` its settings. It fails unless they suit one of the versions that a program may choose.
pub fn environment(jit: &Jit) -> Result<Vec<(String, String)>> {
    let briefing = jit.for_each_version().iter().map(brief).find(Result::is_ok).unwrap_or_else(|| brief(jit))?;
    Ok(briefing.settings.into_iter().map(|(name, value)| (format!("DOTNET_{name}"), value)).collect())
}

/// The JIT that a program has really run on. It fails if that one does not read its settings.
pub fn confirm(jit: &Jit, stock: &StockJits) -> Result<Jit> {
    let loaded = jit.fitted_to_loaded(stock)?;
    loaded.builds().try_for_each(|build| brief(build).map(drop))?;
    Ok(loaded)
}

/// What a JIT is told in a live runtime, so that it compiles as it does in a worker.
pub struct Briefing {
    pub interface: &'static Interface,
    pub settings: Vec<(String, String)>,
    pub instruction_sets: IsaChange,
}

/// Fails unless `jit` is a JIT that reads its settings.
pub fn brief(jit: &Jit) -> Result<Briefing> {
    let options = jit.options.iter().map(|option| (option.name.clone(), option.value.clone()));
    let library = Library::load(&jit.library)?;
    let started =
        workers::settings::start(&library, &jit.name.to_string(), std::iter::empty(), &jit.options, jit.target)?;
    let interface = started.compiler.interface();
    // A JIT can complain of a value only once it is given a method.
    if !jit.options.is_empty() && interface.is_native() {
        let outcome =
            corpus::open_collection(None)?.reader().context(0)?.replay(&mut Replay::default(), started.compiler)?;
        if let Some(complaint) = outcome.reported(metadata::BAD_OPTION) {
            bail!(complaint);
        }
    }
    let instruction_sets =
        match jit.target.filter(|_| !started.reads_target_option) {
            Some(target) => IsaChange::of(workers::isa::adjustment(target, interface).with_context(|| {
                format!("{} cannot target {target}", workers::settings::title(&jit.name, interface))
            })?),
            None => IsaChange::default(),
        };
    let settings = options.chain(jit.target.map(|target| (TARGET_OPTION.into(), target.to_string()))).collect();
    Ok(Briefing { interface, settings, instruction_sets })
}

/// A program's exit status as our own.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    ExitCode::from(shell_status(status) as u8)
}

pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| SIGNAL_STATUS + signal)).unwrap_or(1)
}
