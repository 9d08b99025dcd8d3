//! Finding a .NET 10 installation.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use object::Object;

const HOST: &str = "dotnet";
const RUNTIMES: &str = "shared/Microsoft.NETCore.App";
const JIT: &str = "libclrjit.so";
const MAJOR_VERSION: u32 = 10;
const ADVICE: &str =
    "install the .NET 10 runtime for linux-x64, and put it on PATH or name it with --dotnet or DOTNET_ROOT";

/// An installation that has a .NET 10 runtime.
#[derive(Clone)]
pub struct Dotnet {
    pub root: PathBuf,
    /// That of the newest .NET 10 runtime in it, which is the one that programs get.
    pub version: String,
}

impl Dotnet {
    /// Looks at `given`, a folder or its `dotnet`; with none, in `DOTNET_ROOT` and then on `PATH`.
    pub fn find(given: Option<&Path>) -> Result<Self> {
        if let Some(path) = given {
            return Self::at(path).map_err(|problem| anyhow::anyhow!("{problem}; {ADVICE}"));
        }
        let root = env::var_os("DOTNET_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        let hosts = env::split_paths(&path).map(|folder| folder.join(HOST)).filter(|host| host.is_file());
        let mut first_problem = None;
        for place in root.into_iter().chain(hosts) {
            match Self::at(&place) {
                Ok(dotnet) => return Ok(dotnet),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        bail!("{}; {ADVICE}", first_problem.map_or(".NET was not found".into(), |problem| problem.to_string()))
    }

    fn at(place: &Path) -> Result<Self> {
        let absent = || format!("there is no .NET at {}", place.display());
        let host = if place.is_dir() { place.join(HOST) } else { place.to_owned() };
        let root = host.canonicalize().ok().and_then(|host| Some(host.parent()?.to_owned())).with_context(absent)?;
        let runtimes = fs::read_dir(root.join(RUNTIMES)).with_context(absent)?.flatten();
        let runtimes = runtimes.filter(|entry| entry.path().join(JIT).is_file());
        let mut versions: Vec<_> = runtimes.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        versions.sort_by_key(|version| precedence(version));
        match versions.iter().rfind(|version| precedence(version).0.first() == Some(&MAJOR_VERSION)) {
            Some(version) => Ok(Self { root, version: version.clone() }),
            None if versions.is_empty() => bail!(absent()),
            None => bail!("{} has .NET {}, not .NET {MAJOR_VERSION}", root.display(), versions.join(" and ")),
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

/// Orders versions by number, with a preview before its release.
fn precedence(version: &str) -> (Vec<u32>, bool, String) {
    let (numbers, preview) = version.split_once('-').unwrap_or((version, ""));
    (numbers.split('.').map_while(|number| number.parse().ok()).collect(), preview.is_empty(), preview.to_owned())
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
    fn another_version_is_named_with_what_to_install() {
        let root = installation(&["8.0.1"]);
        let message = Dotnet::find(Some(root.path())).err().unwrap().to_string();
        assert!(message.contains("has .NET 8.0.1, not .NET 10; install"), "{message}");
    }
}
