//! From a JIT's name on the command line to a library that workers can load.

mod build;
mod fit;
mod git;
mod option;

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use jit_ee::Interface;
use jit_reports::Subject;

pub use build::Build;
pub use git::Repository;

pub use self::option::JitOption;
use crate::host::{cache, dotnet, embedded};
use crate::target::Target;

/// The option through which jit-core is told its target.
pub const TARGET_OPTION: &str = "JitTarget";
/// How much of a hash people are shown.
const SHORT_HASH: usize = 12;

/// A JIT as the user names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum JitName {
    #[default]
    Core,
    RyuJit,
    Commit(String),
    Worktree,
    Library(PathBuf),
}

impl FromStr for JitName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match (text.to_ascii_lowercase().as_str(), text.strip_prefix("git:")) {
            ("" | "git:", _) => return Err("expected core, ryujit, worktree, git:REV or a library's path".into()),
            ("core", _) => Self::Core,
            ("ryujit", _) => Self::RyuJit,
            ("worktree", _) => Self::Worktree,
            (_, Some(revision)) => Self::Commit(revision.into()),
            (_, None) => Self::Library(text.into()),
        })
    }
}

impl fmt::Display for JitName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core => f.write_str("core"),
            Self::RyuJit => f.write_str("ryujit"),
            Self::Commit(revision) => write!(f, "git:{revision}"),
            Self::Worktree => f.write_str("worktree"),
            Self::Library(path) => path.display().fmt(f),
        }
    }
}

/// What all the JITs of one command have in common.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "JITs")]
pub struct JitArgs {
    /// A setting for every JIT, which beats the recorded one. Integers are hexadecimal
    #[arg(long = "option", value_name = "K=V")]
    pub options: Vec<JitOption>,

    /// The machine to generate code for [default: the one recorded]
    #[arg(long)]
    pub target: Option<Target>,

    /// The repository that git:REV and worktree are built from [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub repo: Option<PathBuf>,

    /// The .NET installation that has ryujit [default: where .NET looks]
    #[arg(long, value_name = "PATH")]
    pub dotnet: Option<PathBuf>,

    /// How `git:REV` and `worktree` are built, which the command decides.
    #[arg(skip)]
    pub build: Build,
}

/// The JIT of a command that has only one.
#[derive(Args)]
pub struct SoleJitArgs {
    /// core, ryujit, a library's path, git:REV or worktree [default: core]
    #[arg(long, help_heading = "JITs")]
    pub jit: Option<JitName>,

    #[command(flatten)]
    pub common: JitArgs,
}

impl SoleJitArgs {
    pub fn resolve(&self, own_options: &[JitOption]) -> Result<Jit> {
        self.common.resolve_for_replay(self.jit.as_ref().unwrap_or(&JitName::Core), own_options)
    }
}

/// A library and the settings to run it with.
#[derive(Clone)]
pub struct Jit {
    pub name: JitName,
    pub library: PathBuf,
    /// A hash of the library's contents.
    pub digest: String,
    /// Later ones win.
    pub options: Vec<JitOption>,
    /// Nothing for the machine that each context was recorded on.
    pub target: Option<Target>,
    /// The version that the library is for, unless only starting it can tell.
    pub interface: Option<&'static Interface>,
    /// The same JIT for other versions, once it is [fitted](Self::fitted) to contexts of several.
    siblings: Vec<Jit>,
    /// Where `ryujit` is looked for.
    dotnet: Option<PathBuf>,
    /// The commit that the library was built from.
    commit: Option<String>,
    /// How it was built, if this program built it.
    build: Option<Build>,
    modified: SystemTime,
    /// The arguments that find this JIT again.
    locator: Vec<String>,
}

impl JitArgs {
    /// Finds or builds the JIT `name`. Its `own_options` beat those for every JIT.
    pub fn resolve(&self, name: &JitName, own_options: &[JitOption]) -> Result<Jit> {
        let mut options = [&self.options, own_options].concat();
        let mut target = take_target(&mut options)?.or(self.target);
        if target.take_if(|target| *target == Target::X64Sse).is_some() {
            options.push(JitOption { name: "EnableAVX".into(), value: "0".into() });
        }
        let (library, commit) = self.locate(name)?;
        let read = || Ok::<_, std::io::Error>((fs::metadata(&library)?.modified()?, fs::read(&library)?));
        let (modified, contents) = read().with_context(|| format!("cannot read the JIT {}", library.display()))?;
        let locator = self.locator(name, commit.as_deref());
        Ok(Jit {
            name: name.clone(),
            digest: cache::key(&contents),
            interface: Interface::of_code(&contents),
            siblings: Vec::new(),
            dotnet: self.dotnet.clone(),
            library,
            options,
            target,
            commit,
            build: matches!(name, JitName::Commit(_) | JitName::Worktree).then_some(self.build),
            modified,
            locator,
        })
    }

    /// The same, for a JIT that is to compile contexts which are recorded already.
    pub fn resolve_for_replay(&self, name: &JitName, own_options: &[JitOption]) -> Result<Jit> {
        let jit = self.resolve(name, own_options)?;
        jit.ensure_options_act_on_replay().map(|()| jit)
    }

    pub fn repository(&self) -> Result<Repository> {
        Repository::open(self.repo.as_deref())
    }

    /// The library, and the commit that it comes from.
    fn locate(&self, name: &JitName) -> Result<(PathBuf, Option<String>)> {
        match name {
            JitName::Core => Ok((embedded::core_library()?, None)),
            JitName::RyuJit => Ok((dotnet::Dotnet::find(self.dotnet.as_deref())?.jit_path(), None)),
            JitName::Commit(revision) => {
                let repository = self.repository()?;
                let hash = repository.resolve(revision)?;
                let label = format!("commit {}", &hash[..SHORT_HASH]);
                Ok((build::library(&repository.files_at(&hash)?, self.build, repository.root(), &label)?, Some(hash)))
            }
            JitName::Worktree => {
                let repository = self.repository()?;
                Ok((build::library(&repository.files_now()?, self.build, repository.root(), "the working tree")?, None))
            }
            JitName::Library(path) if path.is_file() => Ok((path.clone(), None)),
            JitName::Library(path) => {
                bail!("no JIT {}: expected core, ryujit, worktree, git:REV or a library's path", path.display())
            }
        }
    }

    fn locator(&self, name: &JitName, commit: Option<&str>) -> Vec<String> {
        let place = match name {
            JitName::Commit(_) | JitName::Worktree => self.repo.as_deref().map(|path| ("--repo", path)),
            JitName::RyuJit => self.dotnet.as_deref().map(|path| ("--dotnet", path)),
            JitName::Core | JitName::Library(_) => None,
        };
        let name = commit.map_or_else(|| name.to_string(), |hash| format!("git:{}", &hash[..SHORT_HASH]));
        let place = place.into_iter().flat_map(|(flag, path)| [flag.to_owned(), path.display().to_string()]);
        ["--jit".to_owned(), name].into_iter().chain(place).collect()
    }
}

/// `JitTarget` as an option gives one side a target of its own, which the disassembler must know too.
fn take_target(options: &mut Vec<JitOption>) -> Result<Option<Target>> {
    let Some(option) = options.extract_if(.., |option| option.name == TARGET_OPTION).last() else { return Ok(None) };
    let names = Target::value_variants().iter().map(Target::to_string).collect::<Vec<_>>().join(", ");
    let target = Target::from_str(&option.value, true).ok();
    Ok(Some(target.with_context(|| format!("{option} is not valid: expected one of {names}"))?))
}

impl Jit {
    /// The instruction set of its code.
    pub fn machine(&self) -> Target {
        self.target.unwrap_or_default()
    }

    pub fn with_option(&self, name: &str, value: &str) -> Self {
        let mut jit = self.clone();
        jit.options.push(JitOption { name: name.into(), value: value.into() });
        jit
    }

    /// Whether what it spends on a compile is what a user of it would see.
    pub fn shows_its_cost(&self) -> bool {
        self.build.is_none_or(|build| build == Build::Optimized)
    }

    /// An incremental build's bytes depend on the builds before it, so a working tree goes by what it was built from.
    fn build_id(&self) -> String {
        let sources = self.library.file_stem().filter(|_| !self.shows_its_cost()).and_then(|stem| stem.to_str());
        self.commit.clone().unwrap_or_else(|| sources.unwrap_or(&self.digest)[..SHORT_HASH].to_owned())
    }

    /// How a report describes it, if the report states the target `common_target` for all JITs.
    pub fn subject(&self, common_target: Option<Target>) -> Subject {
        let own_target = self.target.filter(|_| self.target != common_target);
        let options = self.options.iter().map(JitOption::to_string);
        Subject {
            name: self.name.to_string(),
            build: self.build_id(),
            options: options.chain(own_target.map(|target| format!("{TARGET_OPTION}={target}"))).collect(),
        }
    }

    /// A context has its instruction sets already, and only a target changes them. An option for one would be taken, and
    /// do nothing or half of its work. Beside a target, it may undo a recorded setting that turned the set off.
    pub fn ensure_options_act_on_replay(&self) -> Result<()> {
        let serves_target = |option: &JitOption| self.target.is_some() && option.value == "1";
        match self.options.iter().find(|option| option.is_for_the_runtime() && !serves_target(option)) {
            Some(option) => {
                bail!("{option} acts only while recording: set DOTNET_{option} for collect, or choose a --target")
            }
            None => Ok(()),
        }
    }

    /// Workers start at any time during a run, and must all load the same code.
    pub fn ensure_unchanged(&self) -> Result<()> {
        let is_users = matches!(self.name, JitName::Library(_));
        let modified = fs::metadata(&self.library).and_then(|metadata| metadata.modified());
        ensure!(!is_users || modified.is_ok_and(|time| time == self.modified), "{} changed during the run", self.name);
        Ok(())
    }

    /// A shell command that compiles the one context `number` of `collection` with this JIT.
    pub fn repro(&self, collection: Option<&Path>, number: u32) -> String {
        let mut words = vec!["jit-replay".to_owned(), "replay".to_owned()];
        words.extend(collection.map(|path| path.display().to_string()));
        words.extend(["-c".to_owned(), number.to_string()].into_iter().chain(self.locator.clone()));
        words.extend(self.options.iter().flat_map(|option| ["--option".to_owned(), option.to_string()]));
        words.extend(self.target.iter().flat_map(|target| ["--target".to_owned(), target.to_string()]));
        words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
    }
}

pub fn shell_word(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+./:,@".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_reads_a_repro_word_back_unchanged() {
        for word in ["plain/path.so", "it's a $(name); *", "é \"x\"\n"] {
            let script = format!("printf %s {}", shell_word(word));
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(printed.stdout, word.as_bytes());
        }
    }
}
