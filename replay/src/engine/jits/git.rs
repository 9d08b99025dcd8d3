//! Reading commits and files from the user's repository, without changing its checkout, index or references.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use jit_reports::Commit;

use crate::os::NamelessFile;
use crate::os::process;

/// The folder whose presence marks a repository as jit-core's.
const CORE_FOLDER: &str = "jit-core";

/// How the modes of plain and executable files start.
const REGULAR_FILE_MODE: &[u8] = b"100";

/// The contents of files, by their paths from the repository's root.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub struct Repository {
    root: PathBuf,
}

impl Repository {
    /// The repository that holds `folder`, or else the current directory.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let start = Self { root: folder.unwrap_or(Path::new(".")).to_owned() };
        let root = process::output(&mut start.git(&["rev-parse", "--show-toplevel"]))
            .with_context(|| format!("no git repository at {} (name one with --repo)", start.root.display()))?;
        Ok(Self { root: root.into() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The full hash of the commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        match process::output(&mut self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])) {
            Ok(hash) => Ok(hash),
            Err(_) => bail!("{} has no commit {revision:?}", self.root.display()),
        }
    }

    /// The commits of `A..B` along first parents, oldest first, after `A` itself as the baseline.
    pub fn commits(&self, range: &str) -> Result<Vec<Commit>> {
        let (first, last) = range.split_once("..").context("expected a range of commits such as main..HEAD")?;
        let [first, last] = [first, last].map(|end| self.resolve(if end.is_empty() { "HEAD" } else { end }));
        let (first, last) = (first?, last?);
        let log = |arguments: &[&str]| -> Result<Vec<Commit>> {
            let lines = process::output(self.git(&["log", "--no-show-signature", "--format=%H %s"]).args(arguments))?;
            let parts = lines.lines().filter_map(|line| line.split_once(' '));
            Ok(parts.map(|(hash, subject)| Commit { hash: hash.into(), subject: subject.into() }).collect())
        };
        let later = log(&["--first-parent", "--reverse", &format!("{first}..{last}"), "--"])?;
        ensure!(!later.is_empty(), "there is no commit in {range}");
        Ok([log(&["-1", &first, "--"])?, later].concat())
    }

    /// The regular files of the commit `hash`.
    pub fn files_at(&self, hash: &str) -> Result<Files> {
        let listing = process::output_bytes(&mut self.git(&["ls-tree", "-r", "-z", hash]))?;
        let mut paths = Vec::new();
        let mut objects = Vec::new();
        // Each entry is "MODE TYPE OBJECT\tPATH".
        for mut entry in listing.split(|&byte| byte == 0).filter(|entry| entry.starts_with(REGULAR_FILE_MODE)) {
            objects.push(take_until(b'\t', &mut entry)?.rsplit(' ').next().unwrap_or_default());
            paths.push(PathBuf::from(OsStr::from_bytes(entry)));
        }
        self.checked(paths.into_iter().zip(self.contents(&objects)?).collect())
    }

    fn contents(&self, objects: &[&str]) -> Result<Vec<Vec<u8>>> {
        let wanted = NamelessFile::in_memory(c"objects", objects.join("\n").as_bytes())?;
        let mut command = self.git(&["cat-file", "--batch=%(objectsize)"]);
        let printed = process::output_bytes(command.stdin(fs::File::open(wanted.path())?))?;
        let mut rest = &printed[..];
        let mut next = || {
            let size: usize = take_until(b'\n', &mut rest).ok()?.parse().ok()?;
            Some(rest.split_off(..=size)?[..size].to_vec())
        };
        objects.iter().map(|object| next().with_context(|| format!("git cannot read the object {object}"))).collect()
    }

    /// The files as they are now: the tracked ones, and those of the new ones that a build may read.
    pub fn files_now(&self) -> Result<Files> {
        let mut files = self.read(self.list(&["--cached"])?)?;
        let (sources, mut others): (Vec<_>, Vec<_>) =
            self.list(&["--others", "--exclude-standard"])?.into_iter().partition(|path| is_source(path));
        files.extend(self.read(sources)?);
        if !others.is_empty() {
            let naming_files = text_that_names_files(&files);
            others
                .retain(|path| naming_files.contains(&format!("{}\"", path.file_name().unwrap_or_default().display())));
        }
        files.extend(self.read(others)?);
        self.checked(files)
    }

    fn list(&self, which: &[&str]) -> Result<Vec<PathBuf>> {
        let listing = process::output_bytes(self.git(&["ls-files", "-z"]).args(which))?;
        Ok(listing.split(|&byte| byte == 0).map(|name| PathBuf::from(OsStr::from_bytes(name))).collect())
    }

    fn read(&self, paths: Vec<PathBuf>) -> Result<Files> {
        let read = |path: PathBuf| {
            let contents =
                fs::read(self.root.join(&path)).with_context(|| format!("cannot read {}", path.display()))?;
            Ok((path, contents))
        };
        paths.into_iter().filter(|path| self.root.join(path).is_file()).map(read).collect()
    }

    fn checked(&self, files: Files) -> Result<Files> {
        let has_jit_core = files.keys().any(|path| path.starts_with(CORE_FOLDER));
        ensure!(has_jit_core, "{} has no {CORE_FOLDER} folder (name its repository with --repo)", self.root.display());
        Ok(files)
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.root).args(arguments);
        command
    }
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs" || extension == "toml") || path.ends_with("Cargo.lock")
}

/// The build scripts, and the statements that include a file.
fn text_that_names_files(files: &Files) -> String {
    let mut naming = String::new();
    for (path, contents) in files.iter().filter(|(path, _)| is_source(path)) {
        let text = String::from_utf8_lossy(contents);
        let includes =
            ["include!", "include_str!", "include_bytes!"].into_iter().flat_map(|name| text.split(name).skip(1));
        naming.extend(includes.filter_map(|rest| rest.split(';').next()));
        naming.extend(path.ends_with("build.rs").then_some(&*text));
    }
    naming
}

/// Removes the text up to `end` from the front of `bytes`, and `end` with it.
fn take_until<'a>(end: u8, bytes: &mut &'a [u8]) -> Result<&'a str> {
    let length = bytes.iter().position(|&byte| byte == end).context("git's output ends early")?;
    let text = str::from_utf8(&bytes[..length])?;
    *bytes = &bytes[length + 1..];
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs git"]
    fn of_the_new_files_only_those_that_a_build_reads_are_taken() {
        let folder = tempfile::tempdir().unwrap();
        let repository = Repository { root: folder.path().into() };
        process::output(&mut repository.git(&["init"])).unwrap();
        fs::create_dir(folder.path().join(CORE_FOLDER)).unwrap();
        let source = "const TABLE: &str = include_str!(\"../table.txt\");\nconst HELP: &str = \"app.jrc\";";
        for name in ["jit-core/new.rs", "table.txt", "app.jrc", "report.html"] {
            fs::write(folder.path().join(name), source).unwrap();
        }
        assert!(repository.files_now().unwrap().keys().eq(["jit-core/new.rs", "table.txt"].map(Path::new)));
    }
}
