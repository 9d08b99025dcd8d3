//! Builds jit-core from a set of source files, in the cache.
//!
//! Every build uses the same folder, toolchain and flags, so that two libraries differ only where their sources do.
//! Files are written only when they change, which lets cargo keep what it compiled before.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::git::Files;
use crate::host::input::MIB;
use crate::host::{cache, output};
use crate::os::process;

const LIBRARY: &str = "libjitcore.so";
/// The least that is kept, whatever the cache's limit: a running command may still need its libraries.
const LIBRARIES_IN_USE: u64 = 64 * MIB;

/// Stated here, so that neither a commit nor the user's own cargo settings can change them.
const PROFILE: [&str; 9] = [
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='unwind'",
    "debug=false",
    "strip='debuginfo'",
    "debug-assertions=false",
    "overflow-checks=false",
];

/// The library built from `files`, with the toolchain that `repository` uses today. `label` names it for the user.
pub fn library(files: &Files, repository: &Path, label: &str) -> Result<PathBuf> {
    let rustc = |argument| process::output(Command::new("rustc").arg(argument).current_dir(repository));
    let libraries = cache::folder("libraries")?;
    let library = libraries.join(cache::key(&(files, rustc("-vV")?, PROFILE))).with_extension("so");
    if cache::claim(&library) {
        return Ok(library);
    }
    let workshop = cache::folder("build")?;
    let lock = File::create(workshop.join("lock"))?;
    lock.lock()?;
    if !library.exists() {
        output::note(&format!("Building jit-core from {label}"));
        cache::evict(&libraries, cache::limit()?.max(LIBRARIES_IN_USE))?;
        let (source, target) = (workshop.join("source"), workshop.join("target"));
        synchronize(&source, files).with_context(|| format!("cannot write {}", source.display()))?;
        process::output(&mut cargo(Path::new(&rustc("--print=sysroot")?), &source, &target))
            .with_context(|| format!("{label} does not build"))?;
        output::write_file(&library, fs::read(target.join("library").join(LIBRARY))?)?;
    }
    Ok(library)
}

fn cargo(toolchain: &Path, source: &Path, target: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(source).args(["build", "--quiet", "--color=never", "--message-format=short"]);
    cargo.args(["--profile=library", "--package=jit-core-entry", "--target-dir"]).arg(target);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.library.{setting}")));
    // Between them, these beat a commit's `rust-toolchain.toml` and every other source of flags.
    cargo.env("RUSTUP_TOOLCHAIN", toolchain).env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_INCREMENTAL", "0");
    cargo.env_remove("CARGO_BUILD_TARGET");
    cargo
}

/// Makes `folder` hold exactly `files`.
fn synchronize(folder: &Path, files: &Files) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    remove_others(folder, Path::new(""), files)?;
    for (path, contents) in files {
        let path = folder.join(path);
        if !fs::read(&path).is_ok_and(|old| old == *contents) {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, contents)?;
        }
    }
    Ok(())
}

fn remove_others(root: &Path, subfolder: &Path, files: &Files) -> std::io::Result<()> {
    for entry in fs::read_dir(root.join(subfolder))? {
        let entry = entry?;
        let path = subfolder.join(entry.file_name());
        match (entry.file_type()?.is_dir(), files.contains_key(&path)) {
            (true, true) => fs::remove_dir_all(entry.path())?,
            (true, false) => remove_others(root, &path, files)?,
            (false, false) => fs::remove_file(entry.path())?,
            (false, true) => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_changed_files_are_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let files = |list: &[(&str, &str)]| list.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        synchronize(folder.path(), &files(&[("same", "1"), ("a/changed", "2"), ("a/gone", "3"), ("b/c", "4")]))
            .unwrap();
        File::open(path("same")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        synchronize(folder.path(), &files(&[("same", "1"), ("a/changed", "5"), ("b", "6")])).unwrap();
        assert_eq!(fs::metadata(path("same")).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
        assert_eq!(["a/changed", "b"].map(|name| fs::read_to_string(path(name)).unwrap()), ["5", "6"]);
        assert!(!path("a/gone").exists());
    }
}
