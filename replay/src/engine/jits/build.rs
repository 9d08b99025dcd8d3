//! Builds jit-core from a set of source files, in the cache.
//!
//! Every build of one kind uses the same folder, toolchain and flags, so that two libraries differ only where their sources do.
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

/// How jit-core is built. All kinds generate the same code, at different speeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Build {
    /// As it ships. Only this kind says what compiling costs.
    #[default]
    Optimized,
    /// Incremental, so that a small edit takes seconds.
    Quick,
    /// Not optimised, and with debug info.
    Debuggable,
}

/// What the kinds of build differ in.
#[derive(Hash)]
struct Settings {
    opt_level: u8,
    lto: &'static str,
    codegen_units: u16,
    debug_info: u8,
    strip: &'static str,
    is_incremental: bool,
}

impl Build {
    fn settings(self) -> Settings {
        let quick = Settings {
            opt_level: 1,
            lto: "off",
            codegen_units: 256,
            debug_info: 0,
            strip: "debuginfo",
            is_incremental: true,
        };
        match self {
            Self::Optimized => Settings { opt_level: 3, lto: "fat", codegen_units: 1, is_incremental: false, ..quick },
            Self::Quick => quick,
            Self::Debuggable => Settings { opt_level: 0, debug_info: 2, strip: "none", ..quick },
        }
    }

    /// Stated here, so that neither a commit nor the user's own cargo settings can change it.
    fn profile(self) -> [String; 9] {
        let Settings { opt_level, lto, codegen_units, debug_info, strip, .. } = self.settings();
        [
            "inherits='release'".into(),
            format!("opt-level={opt_level}"),
            format!("lto='{lto}'"),
            format!("codegen-units={codegen_units}"),
            "panic='unwind'".into(),
            format!("debug={debug_info}"),
            format!("strip='{strip}'"),
            "debug-assertions=false".into(),
            "overflow-checks=false".into(),
        ]
    }

    /// A profile's settings can be overridden for one package, which these beat, since rustc sees them last.
    fn rustc_flags(self) -> [String; 6] {
        let Settings { opt_level, codegen_units, debug_info, strip, .. } = self.settings();
        [
            format!("-Copt-level={opt_level}"),
            format!("-Ccodegen-units={codegen_units}"),
            format!("-Cdebuginfo={debug_info}"),
            format!("-Cstrip={strip}"),
            "-Cdebug-assertions=off".into(),
            "-Coverflow-checks=off".into(),
        ]
    }
}

/// The library built from `files`, with the toolchain that `repository` uses today. `label` names it for the user.
/// Its file's stem stands for all that went into it.
pub fn library(files: &Files, build: Build, repository: &Path, label: &str) -> Result<PathBuf> {
    let rustc = |argument| process::output(Command::new("rustc").arg(argument).current_dir(repository));
    let libraries = cache::folder("libraries")?;
    let key = cache::key(&(files, rustc("-vV")?, build.profile(), build.rustc_flags()));
    let library = libraries.join(key).with_extension("so");
    if cache::claim(&library) {
        return Ok(library);
    }
    // The folder's name marks it as ours, since what else is in it gets deleted.
    let workshop = cache::folder(&format!("build/{}", cache::key(&build.settings())))?;
    let lock = File::create(workshop.join("lock"))?;
    lock.lock()?;
    if !library.exists() {
        output::note(&format!("Building jit-core from {label}"));
        cache::evict(&libraries, cache::limit()?.max(LIBRARIES_IN_USE))?;
        let source = workshop.join("source");
        let target = workshop.join("target");
        let host = rustc("--print=host-tuple")?;
        synchronize(&source, files).with_context(|| format!("cannot write {}", source.display()))?;
        process::output(&mut cargo(build, Path::new(&rustc("--print=sysroot")?), &host, &source, &target))
            .with_context(|| format!("{label} does not build"))?;
        output::write_file(&library, fs::read(target.join(host).join("library").join(LIBRARY))?)?;
    }
    Ok(library)
}

fn cargo(build: Build, toolchain: &Path, host: &str, source: &Path, target: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(source).args(["build", "--quiet", "--color=never", "--message-format=short"]);
    cargo.args(["--profile=library", "--package=jit-core-entry", "--target-dir"]).arg(target);
    cargo.args(build.profile().map(|setting| format!("--config=profile.library.{setting}")));
    // With a target named, the flags leave build scripts and macros alone.
    cargo.args(["--target", host]);
    // Between them, these beat a commit's `rust-toolchain.toml` and every other source of flags.
    cargo.env("RUSTUP_TOOLCHAIN", toolchain).env("RUSTC", toolchain.join("bin/rustc"));
    cargo.env("RUSTC_WRAPPER", "").env("RUSTC_WORKSPACE_WRAPPER", "");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", build.rustc_flags().join("\x1f"));
    cargo.env("CARGO_INCREMENTAL", if build.settings().is_incremental { "1" } else { "0" });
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

    use object::{Object, ObjectSection, ObjectSymbol};

    use super::*;

    #[test]
    fn a_commit_cannot_change_the_flags_of_one_package() {
        let folder = tempfile::tempdir().unwrap();
        let sum = "#[unsafe(no_mangle)] pub fn sum(all: &[u8]) -> u8 { all.iter().fold(0, |sum, one| sum + one) }";
        let rustc = |argument| process::output(Command::new("rustc").arg(argument)).unwrap();
        let host = rustc("--print=host-tuple");
        let code = |overrides: &str| {
            let manifest = format!(
                "[package]\nname = 'jit-core-entry'\nedition = '2024'\n[workspace]\n\
                 [lib]\nname = 'jitcore'\npath = 'lib.rs'\ncrate-type = ['cdylib']\n{overrides}"
            );
            let source = folder.path().join("source");
            synchronize(&source, &Files::from([("Cargo.toml".into(), manifest.into()), ("lib.rs".into(), sum.into())]))
                .unwrap();
            process::output(&mut cargo(
                Build::Optimized,
                Path::new(&rustc("--print=sysroot")),
                &host,
                &source,
                folder.path(),
            ))
            .unwrap();
            let library = fs::read(folder.path().join(&host).join("library").join(LIBRARY)).unwrap();
            let library = object::File::parse(&*library).unwrap();
            let function = library.symbol_by_name("sum").unwrap();
            let text = library.section_by_name(".text").unwrap();
            text.data_range(function.address(), function.size()).unwrap().unwrap().to_vec()
        };
        assert!(code("") == code("[profile.release.package.jit-core-entry]\nopt-level = 1\noverflow-checks = true"));
    }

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
