//! Finding a .NET installation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use object::Object;
use semver::Version;

use crate::os::process;

const HOST: &str = "dotnet";
const RUNTIMES: &str = "shared/Microsoft.NETCore.App";
const JIT: &str = "libclrjit.so";
const MAJOR_VERSION: u64 = 10;
/// The oldest runtime that the driver of `--pmi` runs on.
const OLDEST_MAJOR_VERSION: u64 = 8;
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
/// Those of Microsoft's packages, then Ubuntu's, then Fedora's.
const DEFAULT_FOLDERS: [&str; 3] = ["usr/share/dotnet", "usr/lib/dotnet", "usr/lib64/dotnet"];
const ADVICE: &str = "install the .NET 10 runtime, and put it on PATH or name it with --dotnet or DOTNET_ROOT";

/// An installation that has a .NET 10 runtime.
#[derive(Clone)]
pub struct Dotnet {
    pub root: PathBuf,
    /// That of the newest .NET 10 runtime in it, which is the one that programs get.
    pub version: String,
}

impl Dotnet {
    /// Looks at `given`, a folder or its `dotnet`; with none, wherever .NET's own host would.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        if let Some(chosen) = given.and_then(Self::of_runtime).filter(Self::has_known_interface) {
            return Ok(chosen);
        }
        let places = given.map_or_else(|| places(|name| env::var_os(name), Path::new("/")), |path| vec![path.into()]);
        let mut first_problem = None;
        for place in places {
            match Self::at(&place) {
                Ok(dotnet) => return Ok(dotnet),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        bail!("{}; {ADVICE}", first_problem.map_or(".NET was not found".into(), |problem| problem.to_string()))
    }

    /// The same, but failing that it takes the newest runtime of any version, whose JIT's interface may be unknown.
    pub fn find_any(given: Option<&Path>) -> Result<Self> {
        let known = given.and_then(Self::of_runtime).map_or_else(|| Self::find(given), Ok);
        let places =
            || given.map_or_else(|| places(|name| env::var_os(name), Path::new("/")), |path| vec![path.into()]);
        let dotnet =
            known.or_else(|problem| places().iter().find_map(|place| Self::newest_at(place)).ok_or(problem))?;
        let Self { root, version } = &dotnet;
        if dotnet.major() < OLDEST_MAJOR_VERSION {
            bail!("{} has .NET {version}, and the oldest that will do is .NET {OLDEST_MAJOR_VERSION}", root.display());
        }
        Ok(dotnet)
    }

    /// Naming one runtime's own folder chooses among several in one installation.
    fn of_runtime(folder: &Path) -> Option<Self> {
        let folder = folder.canonicalize().ok().filter(|folder| folder.join(JIT).is_file())?;
        let root = folder.ancestors().nth(3).filter(|root| Some(&*root.join(RUNTIMES)) == folder.parent())?;
        Some(Self { root: root.into(), version: folder.file_name()?.to_str()?.into() })
    }

    fn newest_at(place: &Path) -> Option<Self> {
        let root = root_of(&if place.is_dir() { place.join(HOST) } else { place.to_owned() })?;
        let runtimes =
            fs::read_dir(root.join(RUNTIMES)).ok()?.flatten().filter(|entry| entry.path().join(JIT).is_file());
        let newest: Version = runtimes.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).max()?;
        Some(Self { root, version: newest.to_string() })
    }

    pub fn major(&self) -> u64 {
        self.version.parse().map_or(0, |version: Version| version.major)
    }

    /// Whether its JIT can be recorded and replayed.
    pub fn has_known_interface(&self) -> bool {
        self.major() == MAJOR_VERSION
    }

    fn at(place: &Path) -> Result<Self> {
        let absent = || format!("there is no .NET at {}", place.display());
        let root = root_of(&if place.is_dir() { place.join(HOST) } else { place.to_owned() }).with_context(absent)?;
        let runtimes = fs::read_dir(root.join(RUNTIMES)).with_context(absent)?.flatten();
        let runtimes = runtimes.filter(|entry| entry.path().join(JIT).is_file());
        let mut versions: Vec<Version> =
            runtimes.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        versions.sort();
        let names: Vec<_> = versions.iter().map(Version::to_string).collect();
        match versions.iter().rfind(|version| version.major == MAJOR_VERSION) {
            Some(version) => Ok(Self { root, version: version.to_string() }),
            None if versions.is_empty() => bail!(absent()),
            None => bail!("{} has .NET {}, not .NET {MAJOR_VERSION}", root.display(), names.join(" and ")),
        }
    }

    pub fn host(&self) -> PathBuf {
        self.root.join(HOST)
    }

    pub fn runtime_folder(&self) -> PathBuf {
        self.root.join(RUNTIMES).join(&self.version)
    }

    pub fn jit_path(&self) -> PathBuf {
        self.runtime_folder().join(JIT)
    }
}

/// Where an installation may be, in the order of preference, on a machine whose files are under `system`.
fn places(variable: impl Fn(&str) -> Option<OsString>, system: &Path) -> Vec<PathBuf> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let root_variables = [format!("DOTNET_ROOT_{}", ARCHITECTURE.to_uppercase()), "DOTNET_ROOT".into()];
    let mut places: Vec<_> = root_variables.iter().filter_map(|name| variable(name)).map(PathBuf::from).collect();

    let path = variable("PATH").unwrap_or_default();
    places.extend(env::split_paths(&path).map(|folder| folder.join(HOST)).filter(|host| host.is_file()));

    for name in [format!("install_location_{ARCHITECTURE}"), "install_location".into()] {
        let registered = fs::read_to_string(system.join("etc/dotnet").join(name)).unwrap_or_default();
        places.extend(registered.lines().next().map(|line| PathBuf::from(line.trim())));
    }
    let in_home = variable("HOME").map(|home| Path::new(&home).join(".dotnet"));
    let defaults = DEFAULT_FOLDERS.iter().map(|folder| system.join(folder)).chain(in_home);
    places.extend(defaults.filter(|folder| folder.join(HOST).is_file()));
    places
}

/// The installation that `host` starts. Snap and version managers put a wrapper on `PATH`, which has to be asked.
fn root_of(host: &Path) -> Option<PathBuf> {
    let beside = host.canonicalize().ok()?.parent()?.to_owned();
    if beside.join(RUNTIMES).is_dir() {
        return Some(beside);
    }
    // A wrapper may go by the name that it is called by, so links are not followed here.
    let runtimes = process::output(Command::new(std::path::absolute(host).ok()?).arg("--list-runtimes")).ok()?;
    // Each line is "NAME VERSION [FOLDER]".
    let root = |line: &str| Some(PathBuf::from(line.split_once('[')?.1.strip_suffix(']')?.strip_suffix(RUNTIMES)?));
    runtimes.lines().find_map(root)?.canonicalize().ok()
}

/// A library's GNU build id, in hexadecimal.
pub fn build_id(library: &Path) -> Option<String> {
    let bytes = fs::read(library).ok()?;
    let id = object::File::parse(&*bytes).ok()?.build_id().ok()??;
    Some(id.iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installation(versions: &[&str]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join(HOST), "").unwrap();
        for version in versions {
            let folder = root.path().join(RUNTIMES).join(version);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(JIT), "").unwrap();
        }
        root
    }

    #[test]
    fn the_newest_patch_of_version_10_is_chosen() {
        let root = installation(&["9.0.4", "10.0.2", "10.0.12", "10.0.12-rc.1", "11.0.0"]);
        assert_eq!(Dotnet::find(Some(root.path())).unwrap().version, "10.0.12");
        assert_eq!(Dotnet::find(Some(&root.path().join(HOST))).unwrap().version, "10.0.12");
    }

    #[test]
    fn places_come_in_the_order_of_the_host() {
        let system = tempfile::tempdir().unwrap();
        let path = |name: &str| system.path().join(name);
        let write = |name: &str, text: &str| {
            fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            fs::write(path(name), text).unwrap();
        };
        write(&format!("etc/dotnet/install_location_{ARCHITECTURE}"), "/registered/for this\r\n");
        write("etc/dotnet/install_location", "/registered");
        ["bin/dotnet", "usr/lib64/dotnet/dotnet", "home/.dotnet/dotnet"].iter().for_each(|host| write(host, ""));
        let variable = |name: &str| match name {
            "DOTNET_ROOT" => Some("/general".into()),
            "PATH" => Some(path("bin").into()),
            "HOME" => Some(path("home").into()),
            _ => name.ends_with(&ARCHITECTURE.to_uppercase()).then(|| "/particular".into()),
        };
        let expected = [
            "/particular",
            "/general",
            "bin/dotnet",
            "/registered/for this",
            "/registered",
            "usr/lib64/dotnet",
            "home/.dotnet",
        ];
        assert_eq!(places(variable, system.path()), expected.map(path));
    }

    #[test]
    fn a_wrapper_script_leads_to_its_installation() {
        let root = installation(&["10.0.3"]);
        let folder = tempfile::tempdir().unwrap();
        let line = format!("Microsoft.NETCore.App 10.0.3 [{}]", root.path().join(RUNTIMES).display());
        fs::write(folder.path().join("text"), format!("#!/bin/sh\necho '{line}'\n")).unwrap();
        // A file that this process has had open for writing may still be open in another test's child.
        process::output(Command::new("install").args(["text", HOST]).current_dir(folder.path())).unwrap();
        assert_eq!(Dotnet::find(Some(&folder.path().join(HOST))).unwrap().root, root.path().canonicalize().unwrap());
    }

    #[test]
    fn another_version_is_named_with_what_to_install() {
        let root = installation(&["8.0.1"]);
        let message = Dotnet::find(Some(root.path())).err().unwrap().to_string();
        assert!(message.contains("has .NET 8.0.1, not .NET 10; install"), "{message}");
    }
}
