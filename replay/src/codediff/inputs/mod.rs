//! Brings what the user names to files that can be read: it builds a project or a commit, and unpacks a package.

mod frameworks;
mod kind;
mod project;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use tempfile::TempDir;

pub use self::kind::{Code, Kind};
pub use self::project::MAPPED_ROOT;
use self::project::Project;
use crate::engine::jits::Repository;
use crate::host::dotnet::Dotnet;
use crate::record::pmi;

const WORKTREE: &str = "worktree";
const COMMIT_PREFIX: &str = "git:";

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Your code")]
pub struct InputArgs {
    /// Another folder or assembly in which to find the assemblies' dependencies
    #[arg(short, long = "reference", value_name = "PATH")]
    pub references: Vec<PathBuf>,

    /// The project that git:REV and worktree build, or its folder [default: the one in the current folder]
    #[arg(long, value_name = "PATH")]
    project: Option<PathBuf>,

    /// The target framework to take from a project or a package [default: the latest that the runtime can load]
    #[arg(long, value_name = "TFM")]
    framework: Option<String>,

    /// Run the assemblies' static constructors, and let the JIT see the values of their static readonly fields
    #[arg(long)]
    pub static_values: bool,
}

pub struct Input {
    /// As the user gave it.
    pub name: String,
    /// More than one only if they are assemblies, or folders of them.
    pub paths: Vec<PathBuf>,
    pub kind: Kind,
    /// The folder from which its source files are named.
    pub root: PathBuf,
    /// What was checked out, built or unpacked for it.
    scratch: Vec<TempDir>,
}

impl InputArgs {
    pub fn are_given(&self) -> bool {
        !self.references.is_empty() || self.project.is_some() || self.framework.is_some() || self.static_values
    }

    /// Whether `name` stands for assemblies, or for something that becomes assemblies.
    pub fn is_a_build(&self, name: &Path) -> bool {
        self.revision(name).is_some()
            || Kind::of(name).is_ok_and(|kind| !matches!(kind, Kind::Listings | Kind::Code(Code::Collections)))
    }

    /// `dotnet` is where the runtime is that will compile it.
    pub fn open(&self, name: &Path, dotnet: Option<&Path>) -> Result<Input> {
        if let Some(revision) = self.revision(name) {
            let project = Project::find(self.project.as_deref().unwrap_or(Path::new(".")));
            return self.build(
                name,
                project.with_context(|| format!("{} needs a --project", name.display()))?,
                revision,
                dotnet,
            );
        }
        match Kind::of(name)? {
            Kind::Project => self.build(name, Project::find(name)?, None, dotnet),
            Kind::Package => self.unpack(name, dotnet),
            kind => Ok(Input {
                name: name.display().to_string(),
                paths: vec![name.into()],
                kind,
                root: root_of(Path::new(".")),
                scratch: Vec::new(),
            }),
        }
    }

    /// One input of several builds' assemblies. Source files are named as the first would have them.
    pub fn open_together(&self, names: &[impl AsRef<Path>], dotnet: Option<&Path>) -> Result<Input> {
        let mut inputs = names.iter().map(|name| self.open(name.as_ref(), dotnet));
        inputs.next().context("nothing was named")?.and_then(|first| {
            inputs.try_fold(first, |mut all, next| {
                let Input { name, paths, scratch, .. } = next?;
                all.name += &format!(" {name}");
                all.paths.extend(paths);
                all.scratch.extend(scratch);
                Ok(all)
            })
        })
    }

    /// Nothing if `name` is a file's. Otherwise the revision, or nothing for the files as they are.
    fn revision<'a>(&self, name: &'a Path) -> Option<Option<&'a str>> {
        let name = name.to_str().filter(|_| self.project.is_some() || !name.exists())?;
        if name == WORKTREE { Some(None) } else { name.strip_prefix(COMMIT_PREFIX).map(Some) }
    }

    fn build(&self, name: &Path, mut project: Project, revision: Option<&str>, dotnet: Option<&Path>) -> Result<Input> {
        let scratch = scratch()?;
        if let Some(revision) = revision {
            project = project.at_commit(revision, &scratch.path().join("source"))?;
        }
        let built = project.build(&scratch.path().join("built"), self.framework.as_deref(), &Dotnet::find_any(dotnet)?);
        let path = built.with_context(|| format!("cannot build {}", name.display()))?;
        Ok(Input::made(name, path, project.root, scratch))
    }

    fn unpack(&self, package: &Path, dotnet: Option<&Path>) -> Result<Input> {
        let scratch = scratch()?;
        let dotnet = Dotnet::find_any(dotnet)?;
        let symbols = Some(package.with_extension("snupkg")).filter(|symbols| symbols.is_file());
        for archive in [package].into_iter().chain(symbols.as_deref()) {
            pmi::unpack(dotnet.clone(), archive, scratch.path())?;
        }
        let folders = std::fs::read_dir(scratch.path())?.flatten();
        let offered: Vec<String> = folders.filter_map(|folder| folder.file_name().into_string().ok()).collect();
        if offered.is_empty() {
            bail!("{} has no library under lib/", package.display());
        }
        let framework = frameworks::choose(&offered, self.framework.as_deref(), dotnet.major());
        let path = scratch.path().join(framework.with_context(|| package.display().to_string())?);
        Ok(Input::made(package, path, root_of(Path::new(".")), scratch))
    }
}

impl Input {
    fn made(name: &Path, path: PathBuf, root: PathBuf, scratch: TempDir) -> Self {
        Self {
            name: name.display().to_string(),
            paths: vec![path],
            kind: Kind::Code(Code::Assemblies),
            root,
            scratch: vec![scratch],
        }
    }
}

fn scratch() -> Result<TempDir> {
    let parent = std::env::temp_dir();
    let made =
        parent.canonicalize().and_then(|parent| tempfile::Builder::new().prefix("jit-replay-").tempdir_in(parent));
    made.with_context(|| format!("cannot write to {}", parent.display()))
}

/// The root of the repository that holds `folder`, or else the folder itself.
fn root_of(folder: &Path) -> PathBuf {
    let root =
        Repository::open(Some(folder)).map_or_else(|_| folder.to_owned(), |repository| repository.root().to_owned());
    root.canonicalize().unwrap_or(root)
}
