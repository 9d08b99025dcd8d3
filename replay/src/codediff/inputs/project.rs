//! Builds the user's project in Release, as it is now or as it was at a commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::kind::is_project;
use super::{frameworks, root_of};
use crate::engine::jits::Repository;
use crate::host::dotnet::Dotnet;
use crate::host::output;
use crate::os::process;

/// What a deterministic build calls the root of its repository.
pub const MAPPED_ROOT: &str = "/_/";

pub struct Project {
    file: PathBuf,
    /// That of its repository, or else its own folder.
    pub root: PathBuf,
}

impl Project {
    /// `place` is a project's file, or a folder that has exactly one.
    pub fn find(place: &Path) -> Result<Self> {
        let mut file = place.canonicalize().with_context(|| format!("cannot read {}", place.display()))?;
        if file.is_dir() {
            let mut projects: Vec<_> =
                fs::read_dir(&file)?.flatten().map(|entry| entry.path()).filter(|path| is_project(path)).collect();
            ensure!(projects.len() <= 1, "{} has several projects; name one", file.display());
            file = projects.pop().with_context(|| format!("there is no project in {}", file.display()))?;
        }
        ensure!(is_project(&file), "{} is not a .csproj, .fsproj or .vbproj", place.display());
        Ok(Self { root: root_of(output::folder_of(&file)), file })
    }

    /// The same project in a clone at `folder`. Nothing in the user's repository changes.
    pub fn at_commit(&self, revision: &str, folder: &Path) -> Result<Self> {
        let repository = Repository::open(Some(&self.root));
        let commit = repository
            .ok()
            .with_context(|| format!("{} is in no git repository", self.file.display()))?
            .resolve(revision)?;
        let git = |within: &Path, arguments: &[&str]| {
            let mut command = Command::new("git");
            // A hook sets these, and they would make the checkout land in the user's own index.
            command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
            command.arg("-C").arg(within).args(arguments);
            command
        };
        process::output(git(&self.root, &["clone", "--quiet", "--shared", "--no-checkout", "."]).arg(folder))?;
        // The clone of a shallow repository shares nothing, and has only what the branches lead to.
        if process::output(&mut git(folder, &["cat-file", "-e", &commit])).is_err() {
            process::output(&mut git(folder, &["fetch", "--quiet", "--update-shallow", "origin", &commit]))?;
        }
        process::output(&mut git(folder, &["checkout", "--quiet", "--detach", &commit]))?;
        let within = self.file.strip_prefix(&self.root)?;
        ensure!(folder.join(within).is_file(), "{revision} has no {}", within.display());
        Ok(Self { file: folder.join(within), root: folder.into() })
    }

    /// Gives the project's own assembly, which has its dependencies beside it in `folder`.
    pub fn build(&self, folder: &Path, framework: Option<&str>, runtime: &Dotnet) -> Result<PathBuf> {
        let sdk = if runtime.root.join("sdk").is_dir() { runtime.clone() } else { Dotnet::find_any(None)? };
        ensure!(sdk.root.join("sdk").is_dir(), "{} has no SDK", sdk.root.display());
        let asked = self.run(&sdk, &["msbuild", "-getProperty:TargetFramework,TargetFrameworks"])?;
        let offered = [&asked["TargetFramework"], &asked["TargetFrameworks"]].into_iter().filter_map(Value::as_str);
        let offered: Vec<_> = offered
            .flat_map(|list| list.split(';'))
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect();
        let framework = frameworks::choose(&offered, framework, runtime.major())?;
        output::note(&format!("Building {} for {framework}.", self.file.file_name().unwrap_or_default().display()));

        // Without the map, the folder would show in the code, as the value of each [CallerFilePath].
        let root = self.root.to_string_lossy().replace(',', ",,").replace('=', "==");
        let properties = [
            ("OutDir", format!("{}/", folder.display())),
            ("PathMap", format!("{root}/={MAPPED_ROOT}")),
            ("DebugType", "portable".into()),
            ("CopyLocalLockFileAssemblies", "true".into()),
            ("GeneratePackageOnBuild", "false".into()),
        ];
        let properties = properties.map(|(name, value)| format!("-property:{name}={}", escaped(&value)));
        let mut arguments = vec!["build", "--framework", framework, "--disable-build-servers", "-target:Build"];
        arguments.extend(properties.iter().map(String::as_str).chain(["-getProperty:TargetFileName,Configuration"]));
        let built = self.run(&sdk, &arguments)?;
        Ok(folder.join(built["TargetFileName"].as_str().context("the build names no assembly")?))
    }

    /// Runs the SDK on the project, and gives the properties that it was asked for.
    fn run(&self, sdk: &Dotnet, arguments: &[&str]) -> Result<Value> {
        let mut command = Command::new(sdk.host());
        command.args(arguments).arg(&self.file).arg("-property:Configuration=Release");
        command.current_dir(output::folder_of(&self.file)).env("DOTNET_NOLOGO", "1").env("DOTNET_ROOT", &sdk.root);
        let ran = process::die_with_parent(&mut command).output().context("cannot run dotnet")?;
        let [printed, errors] = [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        if !ran.status.success() {
            let mut lines = errors.lines().chain(printed.lines()).map(str::trim).filter(|line| !line.is_empty());
            let complaint = lines.clone().find(|line| line.contains("error ")).or_else(|| lines.next());
            bail!("{}", complaint.unwrap_or("dotnet failed without a word"));
        }
        let start = printed.find("{\n").context("the SDK is older than .NET 8's")?;
        let mut values = serde_json::Deserializer::from_str(&printed[start..]).into_iter::<Value>();
        Ok(values.next().context("the SDK printed nothing")??["Properties"].take())
    }
}

/// MSBuild would split a property's value at these characters, or expand it.
fn escaped(value: &str) -> String {
    let escape = |character: char| match "%;,$@'\"*?".contains(character) {
        true => format!("%{:02X}", u32::from(character)),
        false => character.into(),
    };
    value.chars().map(escape).collect()
}
