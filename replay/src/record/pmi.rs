//! `collect --pmi`: running the C# driver that prepares every method, and starting it again when one kills it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use jit_collections::live::RecordPlan;

use super::Recorder;
use crate::host::dotnet::Dotnet;
use crate::host::{cache, output};
use crate::os::NamelessFile;
use crate::os::process;
use crate::record::live;

const DRIVER: &[u8] = include_bytes!("../../../collections/pmi/Pmi.dll");
const RUNTIME_CONFIG: &str = r#"{"runtimeOptions": {"tfm": "net10.0",
    "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
    "configProperties": {"System.Globalization.Invariant": true, "System.GC.Concurrent": false}}}"#;

/// A method that takes longer than this is taken to hang.
const METHOD_TIME_LIMIT: Duration = Duration::from_secs(120);
/// An assembly whose module initialiser ends the process would otherwise cost two starts for every method.
const MAX_FATAL_IN_A_ROW: usize = 5;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// What the driver's progress says before its first method, and after its last.
const NOT_STARTED: i32 = -1;
const FINISHED: i32 = i32::MAX;

/// An assembly that is known to load.
struct Assembly {
    name: String,
    mvid: String,
    path: String,
}

pub struct Driver {
    dotnet: Dotnet,
    program: PathBuf,
    assemblies: Vec<Assembly>,
    references: Vec<PathBuf>,
    /// Whether to initialise beforehand every class that the driver may come to use, so that two recordings compare.
    pub warms_up: bool,
}

/// The files through which one run of the driver reports.
struct Channels {
    /// The number of the method being prepared, then that of its assembly.
    progress: NamelessFile,
    /// Lines of a kind, a tab and a text.
    notes: NamelessFile,
}

impl Driver {
    pub fn new(dotnet: Dotnet, named: &[PathBuf], references: &[PathBuf]) -> Result<Self> {
        let references = references
            .iter()
            .map(|path| path.canonicalize().with_context(|| format!("cannot read {}", path.display())));
        let mut driver = Self {
            dotnet,
            program: install()?,
            assemblies: Vec::new(),
            references: references.collect::<Result<_>>()?,
            warms_up: false,
        };
        driver.assemblies = driver.identify(named)?;
        Ok(driver)
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(self.dotnet.host());
        // These would pick another runtime, run other code in it, or leave its sockets behind when it is killed.
        command
            .env_remove("DOTNET_ROLL_FORWARD")
            .env_remove("DOTNET_STARTUP_HOOKS")
            .env("DOTNET_EnableDiagnostics", "0");
        command.arg(&self.program).arg(verb);
        command
    }

    /// Finds the files that the user means, and has the driver say what each is.
    fn identify(&self, named: &[PathBuf]) -> Result<Vec<Assembly>> {
        let files = named.iter().map(|name| self.files(name)).collect::<Result<Vec<_>>>()?;
        let listing =
            process::output(self.command("identify").args(files.iter().flatten())).context(".NET does not start")?;
        let mut lines = listing.lines();
        let mut assemblies = Vec::<Assembly>::new();
        for (name, files) in named.iter().zip(&files) {
            let mut usable = 0;
            for (file, line) in files.iter().zip(lines.by_ref()) {
                let (mvid, text) = line.split_once('\t').unwrap_or_default();
                ensure!(!mvid.is_empty() || name.is_dir(), "{} {text}", file.display());
                usable += usize::from(!mvid.is_empty());
                if !mvid.is_empty() && assemblies.iter().all(|known| known.mvid != mvid) {
                    let path = file.to_str().with_context(|| format!("{} is not a UTF-8 path", file.display()))?;
                    assemblies.push(Assembly { name: text.into(), mvid: mvid.into(), path: path.into() });
                }
            }
            ensure!(usable > 0, "there is no .NET assembly with code in {}", name.display());
        }
        Ok(assemblies)
    }

    fn files(&self, name: &Path) -> Result<Vec<PathBuf>> {
        let unreadable = || format!("cannot read {}", name.display());
        if name.is_dir() {
            let entries =
                fs::read_dir(name.canonicalize()?).with_context(unreadable)?.flatten().map(|entry| entry.path());
            let is_assembly =
                |extension: &OsStr| ["dll", "exe"].iter().any(|wanted| extension.eq_ignore_ascii_case(wanted));
            let files: BTreeSet<_> =
                entries.filter(|path| path.is_file() && path.extension().is_some_and(is_assembly)).collect();
            return Ok(files.into_iter().collect());
        }
        if name.exists() || name.components().count() > 1 {
            return Ok(vec![name.canonicalize().with_context(unreadable)?]);
        }
        let wanted = name.to_string_lossy().to_lowercase();
        let wanted = wanted.strip_suffix(".dll").unwrap_or(&wanted);
        let framework = self.files(&self.dotnet.runtime_folder())?;
        let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        match framework.into_iter().map(|path| (strsim::levenshtein(wanted, &stem(&path).to_lowercase()), path)).min() {
            Some((0, path)) => Ok(vec![path]),
            Some((..=3, path)) => {
                bail!("no file or framework assembly is called {}; the nearest is {}", name.display(), stem(&path))
            }
            _ => bail!("no file or framework assembly is called {}", name.display()),
        }
    }

    /// Each assembly's name and MVID.
    pub fn mvids(&self) -> impl Iterator<Item = (String, String)> {
        self.assemblies.iter().map(|assembly| (assembly.name.clone(), assembly.mvid.clone()))
    }

    /// What a collection remembers of the assemblies.
    pub fn subject(&self) -> jit_collections::Assemblies {
        let framework = self.dotnet.runtime_folder().canonicalize().ok();
        let file = |Assembly { name, mvid, path }: &Assembly| jit_collections::Assembly {
            name: name.clone(),
            mvid: mvid.clone(),
            path: (Path::new(path).parent() != framework.as_deref()).then(|| path.clone()),
        };
        jit_collections::Assemblies {
            files: self.assemblies.iter().map(file).collect(),
            references: self.references.iter().map(|path| path.display().to_string()).collect(),
            not_compiled: Vec::new(),
        }
    }

    /// Returns warnings about what could not be loaded.
    pub fn record(&self, recorder: &Recorder) -> Result<Vec<String>> {
        let mut plan = recorder.plan.clone();
        if plan.assemblies.is_empty() {
            plan.assemblies = self.assemblies.iter().map(|assembly| assembly.name.clone()).collect();
        }
        let channels = Channels::new()?;
        let mut first_assembly = 0;
        while let Some(hopeless) = self.record_from(recorder, &plan, first_assembly, &channels)? {
            let name = &self.assemblies[hopeless].name;
            output::note(&format!(
                "warning: the rest of {name} was left out: {MAX_FATAL_IN_A_ROW} methods in a row ended the process"
            ));
            first_assembly = hopeless + 1;
        }
        channels.warnings()
    }

    /// Records the assemblies from `first_assembly` on. If it gives up on one, returns its number.
    fn record_from(
        &self,
        recorder: &Recorder,
        plan: &RecordPlan,
        first_assembly: usize,
        channels: &Channels,
    ) -> Result<Option<usize>> {
        let plain = RecordPlan { survey: false, rehearsals: Vec::new(), ..plan.clone() };
        let prepare = |plan, methods| self.prepare(recorder, plan, first_assembly, methods, channels);
        let (mut first, mut fatal_in_a_row) = (0, 0);
        while let Some((method, _)) = prepare(plan, first..FINISHED)? {
            let (name, (_, assembly)) = (channels.current_method()?, channels.progress()?);
            // The cause may be a rehearsal or the survey, and then the method itself can still be recorded.
            let fatal = prepare(&plain, method..method + 1)?;
            output::note(&match fatal {
                Some((_, status)) => format!("warning: {name} was left out: it ended the process ({status})"),
                None => format!("warning: {name} was recorded without survey and rehearsal, which ended the process"),
            });
            fatal_in_a_row =
                usize::from(fatal.is_some()) + if method == first && fatal.is_some() { fatal_in_a_row } else { 0 };
            if fatal_in_a_row == MAX_FATAL_IN_A_ROW {
                return Ok(Some(first_assembly + assembly as usize));
            }
            first = method + 1;
        }
        Ok(None)
    }

    /// Prepares the methods with these numbers. If one ends the process, returns its number and how.
    fn prepare(
        &self,
        recorder: &Recorder,
        plan: &RecordPlan,
        first_assembly: usize,
        methods: std::ops::Range<i32>,
        channels: &Channels,
    ) -> Result<Option<(i32, ExitStatus)>> {
        let mut command = self.command(if self.warms_up { "prepare-warm" } else { "prepare" });
        command
            .arg(channels.progress.path())
            .arg(channels.notes.path())
            .args([methods.start, methods.end].map(|n| n.to_string()));
        let (earlier, assemblies) = self.assemblies.split_at(first_assembly);
        command.args(assemblies.iter().flat_map(|assembly| [&assembly.path, &assembly.mvid])).arg("--");
        command.args(earlier.iter().map(|assembly| &assembly.path)).args(&self.references);
        // A module initialiser may print or read anything.
        command.envs(live::OPTIMIZED).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let _plan = recorder.attach(&mut command, plan.clone())?;
        channels.progress.0.write_all_at(&NOT_STARTED.to_le_bytes(), 0)?;
        let status = watch(&mut command, assemblies, channels)?;
        if let Some(error) = channels.notes("error")?.first() {
            bail!("{error}");
        }
        match channels.progress()?.0 {
            FINISHED => Ok(None),
            method if methods.contains(&method) => Ok(Some((method, status))),
            _ => bail!("the runtime ended with {status} before it compiled any method"),
        }
    }
}

/// Runs the driver to its end, showing its progress and ending it if it hangs.
fn watch(command: &mut Command, assemblies: &[Assembly], channels: &Channels) -> Result<ExitStatus> {
    let mut child = process::die_with_parent(command).spawn().context("cannot run dotnet")?;
    let id = child.id().cast_signed();
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{spinner} {human_pos} methods, now in {msg}")?);
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let mut latest = (NOT_STARTED, Instant::now());
    loop {
        if let Ok(status) = ended.recv_timeout(PROGRESS_INTERVAL) {
            bar.finish_and_clear();
            return Ok(status?);
        }
        let (method, assembly) = channels.progress()?;
        if method != latest.0 && method != FINISHED {
            latest = (method, Instant::now());
            bar.set_position(method.max(0) as u64);
            bar.set_message(assemblies.get(assembly as usize).map_or(String::new(), |found| found.name.clone()));
        } else if latest.1.elapsed() > METHOD_TIME_LIMIT {
            // SAFETY: no pointer is involved.
            unsafe { libc::kill(id, libc::SIGKILL) };
        }
    }
}

impl Channels {
    fn new() -> Result<Self> {
        Ok(Self {
            progress: NamelessFile::in_memory(c"progress", &[0; 12])?,
            notes: NamelessFile::in_memory(c"notes", &[])?,
        })
    }

    fn progress(&self) -> Result<(i32, i32)> {
        let mut words = [[0; 4]; 2];
        self.progress.0.read_exact_at(words.as_flattened_mut(), 0)?;
        Ok(words.map(i32::from_le_bytes).into())
    }

    /// After the two numbers come a length and that much UTF-8.
    fn current_method(&self) -> Result<String> {
        let bytes = fs::read(self.progress.path())?;
        let length = i32::from_le_bytes(bytes.as_chunks().0[2]) as usize;
        Ok(String::from_utf8_lossy(bytes[12..].get(..length).unwrap_or_default()).into_owned())
    }

    fn notes(&self, kind: &str) -> Result<BTreeSet<String>> {
        let text = fs::read_to_string(self.notes.path())?;
        Ok(text.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix('\t')).map(str::to_owned).collect())
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        let missing = Vec::from_iter(self.notes("missing")?);
        if !missing.is_empty() {
            warnings.push(format!("cannot find {}; name its folder with --reference", missing.join(", ")));
        }
        let failed = self.notes("failed")?;
        if let Some(example) = failed.first() {
            warnings.push(format!("{} methods or types did not load or compile, such as {example}", failed.len()));
        }
        Ok(warnings)
    }
}

/// Puts the driver into the cache: the .NET host wants a file with a name, and its settings beside it.
fn install() -> Result<PathBuf> {
    let program = cache::folder("pmi")?.join(cache::key(&(DRIVER, RUNTIME_CONFIG))).with_extension("dll");
    for (path, contents) in
        [(program.with_extension("runtimeconfig.json"), RUNTIME_CONFIG.as_bytes()), (program.clone(), DRIVER)]
    {
        if !fs::read(&path).is_ok_and(|old| old == contents) {
            output::write_file(&path, contents)?;
        }
    }
    Ok(program)
}
