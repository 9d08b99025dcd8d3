//! Finds the files that the user means, and has the driver say what each is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::launcher::Launcher;
use crate::os::process;

/// So many paths fit on any command line.
const FILES_PER_RUN: usize = 400;

/// A file with code that this runtime can load.
pub struct Assembly {
    pub name: String,
    pub mvid: String,
    pub path: PathBuf,
}

/// A file that may hold managed code, in a folder that the user named, and that is not compiled.
pub struct PassedOver {
    /// From that folder.
    pub path: PathBuf,
    /// Continues a sentence that starts with the file.
    pub reason: String,
}

enum Identity {
    Code(Assembly),
    /// A native library or a reference assembly.
    NoCode(String),
    Unusable(String),
}

/// Each assembly once. A name is that of a file, a folder or an assembly of the framework.
pub fn find(launcher: &Launcher, named: &[PathBuf]) -> Result<(Vec<Assembly>, Vec<PassedOver>)> {
    let files = named.iter().map(|name| files(launcher, name)).collect::<Result<Vec<_>>>()?;
    let mut identities = identify(launcher, &files.concat())?.into_iter();
    let mut assemblies = Vec::<Assembly>::new();
    let mut passed_over = Vec::new();
    for (name, files) in named.iter().zip(&files) {
        let folder = name.is_dir().then(|| name.canonicalize()).transpose()?;
        let mut has_code = false;
        for (file, identity) in files.iter().zip(identities.by_ref()) {
            let is_nested = folder.as_deref().is_some_and(|folder| file.parent() != Some(folder));
            has_code |= matches!(identity, Identity::Code(_)) && !is_nested;
            let reason = match identity {
                Identity::NoCode(text) | Identity::Unusable(text) if folder.is_none() => {
                    bail!("{} {text}", file.display())
                }
                Identity::NoCode(_) => continue,
                Identity::Unusable(text) => text,
                Identity::Code(found) if assemblies.iter().any(|known| known.mvid == found.mvid) => continue,
                Identity::Code(_) if is_nested => "lies in a subfolder, and those are not compiled".to_owned(),
                Identity::Code(found) => {
                    ensure!(file.to_str().is_some(), "{} is not a UTF-8 path", file.display());
                    assemblies.push(found);
                    continue;
                }
            };
            let path = folder.as_deref().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(file);
            passed_over.push(PassedOver { path: path.into(), reason });
        }
        ensure!(has_code, "there is no .NET assembly with code in {}", name.display());
    }
    Ok((assemblies, passed_over))
}

fn identify(launcher: &Launcher, files: &[PathBuf]) -> Result<Vec<Identity>> {
    let mut identities = Vec::new();
    for files in files.chunks(FILES_PER_RUN) {
        let listing = process::output(launcher.command("identify").args(files)).context(".NET does not start")?;
        identities.extend(files.iter().zip(listing.lines()).map(|(file, line)| {
            match line.split_once('\t').unwrap_or(("unusable", line)) {
                ("no-code", text) => Identity::NoCode(text.into()),
                ("unusable", text) => Identity::Unusable(text.into()),
                (mvid, name) => Identity::Code(Assembly { name: name.into(), mvid: mvid.into(), path: file.clone() }),
            }
        }));
    }
    ensure!(identities.len() == files.len(), ".NET did not say what every file is");
    Ok(identities)
}

fn files(launcher: &Launcher, name: &Path) -> Result<Vec<PathBuf>> {
    if name.is_dir() {
        files_in(name)
    } else if name.exists() || name.components().count() > 1 {
        Ok(vec![name.canonicalize().with_context(|| format!("cannot read {}", name.display()))?])
    } else {
        Ok(vec![in_framework(launcher, name)?])
    }
}

/// The folder's own files come before those of its subfolders. Satellite assemblies hold only resources.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder.canonicalize()?) {
        let path = entry.with_context(|| format!("cannot read {}", folder.display()))?.into_path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if (name.ends_with(".dll") || name.ends_with(".exe")) && !name.ends_with(".resources.dll") && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort_by_cached_key(|path| (path.components().count(), path.clone()));
    Ok(files)
}

fn in_framework(launcher: &Launcher, name: &Path) -> Result<PathBuf> {
    let wanted = name.to_string_lossy().to_lowercase();
    let wanted = wanted.strip_suffix(".dll").unwrap_or(&wanted);
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let with_distance = |path: PathBuf| (strsim::levenshtein(wanted, &stem(&path).to_lowercase()), path);
    match files_in(&launcher.framework())?.into_iter().map(with_distance).min() {
        Some((0, path)) => Ok(path),
        Some((..=3, path)) => {
            bail!("no file or framework assembly is called {}; the nearest is {}", name.display(), stem(&path))
        }
        _ => bail!("no file or framework assembly is called {}", name.display()),
    }
}
