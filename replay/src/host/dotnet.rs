//! Finding a .NET installation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jit_ee::Interface;
use object::Object;
use semver::Version;
use serde_json::json;

use crate::os::process;

const HOST: &str = "dotnet";
const RUNTIMES: &str = "shared/Microsoft.NETCore.App";
const JIT: &str = "libclrjit.so";
/// The oldest runtime that the driver of `--pmi` runs on.
const OLDEST_MAJOR_VERSION: u64 = 8;
const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
/// Those of Microsoft's packages, then Ubuntu's, then Fedora's.
const DEFAULT_FOLDERS: [&str; 3] = ["usr/share/dotnet", "usr/lib/dotnet", "usr/lib64/dotnet"];

/// One runtime of an installation.
#[derive(Clone)]
pub struct Dotnet {
    pub root: PathBuf,
    /// The newest of those with its interface, which is the one that programs get.
    pub version: String,
}

impl Dotnet {
    /// .NET 10, or failing that another version whose interface is known. It looks at `given`, which is a folder, its
    /// `dotnet` or one runtime's own folder; with none, wherever .NET's own host would.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        // What the user's shell would start comes before a newer version elsewhere.
        let active = given.map_or_else(|| active_places(|name| env::var_os(name)), |_| Vec::new());
        let mut versions = Interface::all().to_vec();
        versions.sort_by_key(|interface| !interface.is_native());
        let among = |places: &[PathBuf]| {
            versions.iter().find_map(|wanted| places.iter().find_map(|place| Self::at(place, wanted).ok()))
        };
        let found = among(&active).or_else(|| among(&Self::places(given)));
        found.map_or_else(|| Self::find_for(Interface::native(), given), Ok).map_err(|problem| {
            let has_another = Self::places(given).iter().any(|place| !Self::all_at(place).is_empty());
            let or_else = "; for another version, see `jit-replay interface --help`";
            anyhow!("{problem}{}", if has_another { or_else } else { "" })
        })
    }

    /// The same, for one version.
    pub fn find_for(wanted: &Interface, given: Option<&Path>) -> Result<Self> {
        let mut first_problem = None;
        for place in Self::places(given) {
            match Self::at(&place, wanted) {
                Ok(dotnet) => return Ok(dotnet),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        let problem = first_problem.map_or(".NET was not found".into(), |problem| problem.to_string());
        bail!("{problem}; install the {wanted} runtime, and put it on PATH or name it with --dotnet or DOTNET_ROOT")
    }

    /// The same as [`find`](Self::find), but failing that it takes the newest runtime of any version.
    pub fn find_any(given: Option<&Path>) -> Result<Self> {
        let newest = || Self::places(given).iter().find_map(|place| Self::all_at(place).pop());
        let dotnet = Self::find(given).or_else(|problem| newest().ok_or(problem))?;
        let Self { root, version } = &dotnet;
        if dotnet.major() < OLDEST_MAJOR_VERSION {
            bail!("{} has .NET {version}, and the oldest that will do is .NET {OLDEST_MAJOR_VERSION}", root.display());
        }
        Ok(dotnet)
    }

    fn places(given: Option<&Path>) -> Vec<PathBuf> {
        given.map_or_else(|| places(|name| env::var_os(name), Path::new("/")), |path| vec![path.into()])
    }

    fn at(place: &Path, wanted: &Interface) -> Result<Self> {
        let runtimes = Self::all_at(place);
        ensure!(!runtimes.is_empty(), "there is no .NET at {}", place.display());
        let fits = |runtime: &&Self| fs::read(runtime.jit_path()).is_ok_and(|jit| wanted.is_that_of(&jit));
        runtimes.iter().rfind(fits).cloned().with_context(|| {
            let versions = Vec::from_iter(runtimes.iter().map(|runtime| runtime.version.as_str())).join(" and ");
            format!("{} has .NET {versions}, not {wanted}", runtimes[0].root.display())
        })
    }

    /// Those that have a JIT, oldest first.
    fn all_at(place: &Path) -> Vec<Self> {
        if let Some(only) = place.canonicalize().ok().as_deref().and_then(Self::of_runtime) {
            return vec![only];
        }
        let root = root_of(&if place.is_dir() { place.join(HOST) } else { place.to_owned() });
        let folders = root.iter().flat_map(|root| fs::read_dir(root.join(RUNTIMES))).flatten().flatten();
        let mut runtimes = Vec::from_iter(folders.filter_map(|folder| Self::of_runtime(&folder.path())));
        runtimes.sort_by_key(|runtime| Version::parse(&runtime.version).ok());
        runtimes
    }

    /// The runtime whose own folder this is.
    pub fn of_runtime(folder: &Path) -> Option<Self> {
        let root = folder.ancestors().nth(3).filter(|root| Some(&*root.join(RUNTIMES)) == folder.parent())?;
        let version = folder.file_name()?.to_str()?.parse::<Version>().ok()?;
        folder.join(JIT).is_file().then(|| Self { root: root.into(), version: version.to_string() })
    }

    pub fn major(&self) -> u64 {
        self.version.parse().map_or(0, |version: Version| version.major)
    }

    /// Nothing if its JIT cannot be recorded and replayed.
    pub fn interface(&self) -> Option<&'static Interface> {
        Interface::of_library(&self.jit_path())
    }

    /// The settings under which a program runs on exactly this runtime, with the features `turned_off`.
    pub fn runtime_config(&self, turned_off: &[&str]) -> String {
        let mut properties = json!({"System.Globalization.Invariant": true, "System.GC.Concurrent": false});
        turned_off.iter().for_each(|feature| properties[feature] = false.into());
        let framework = json!({"name": "Microsoft.NETCore.App", "version": self.version});
        let options = json!({"rollForward": "Disable", "framework": framework, "configProperties": properties});
        json!({"runtimeOptions": options}).to_string()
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

/// The installations that an application's own host, and the command `dotnet`, would use.
fn active_places(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let root_variables = [format!("DOTNET_ROOT_{}", ARCHITECTURE.to_uppercase()), "DOTNET_ROOT".into()];
    let roots = root_variables.iter().filter_map(|name| variable(name)).filter(|root| !root.is_empty());
    roots.map(PathBuf::from).chain(hosts_on(variable("PATH")).into_iter().take(1)).collect()
}

fn hosts_on(path: Option<OsString>) -> Vec<PathBuf> {
    path.iter().flat_map(env::split_paths).map(|folder| folder.join(HOST)).filter(|host| host.is_file()).collect()
}

/// Where an installation may be, in the order of preference, on a machine whose files are under `system`.
fn places(variable: impl Fn(&str) -> Option<OsString>, system: &Path) -> Vec<PathBuf> {
    let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
    let mut places = active_places(variable);
    places.extend(hosts_on(variable("PATH")).into_iter().skip(1));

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
            let name = format!(".NET {}", version.split('.').next().unwrap());
            let interface = Interface::all().iter().find(|known| known.to_string() == name);
            fs::write(folder.join(JIT), interface.map(|known| known.guid()).unwrap_or_default()).unwrap();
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
    fn another_known_version_is_taken_if_it_is_wanted_named_or_alone() {
        let both = installation(&["9.0.4", "9.0.11", "10.0.2"]);
        let nine = Interface::all().iter().find(|known| known.to_string() == ".NET 9").unwrap();
        assert_eq!(Dotnet::find_for(nine, Some(both.path())).unwrap().version, "9.0.11");
        assert_eq!(Dotnet::find(Some(&both.path().join(RUNTIMES).join("9.0.4"))).unwrap().version, "9.0.4");
        assert_eq!(Dotnet::find(Some(installation(&["9.0.4", "11.0.0"]).path())).unwrap().version, "9.0.4");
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
        assert!(message.contains("jit-replay interface --help"), "{message}");
    }
}
