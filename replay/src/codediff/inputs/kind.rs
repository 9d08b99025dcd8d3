//! Tells what a side of `codediff` is.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::host::input;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Code(Code),
    Project,
    Package,
    /// Text files, or as far as is known yet.
    Listings,
}

/// What still has to be compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Assemblies,
    Collections,
}

/// How each kind of file starts, and the extensions by which it is known even when damaged.
const KINDS: [(Code, &[u8], &[&str]); 2] =
    [(Code::Assemblies, b"MZ", &["dll", "exe"]), (Code::Collections, b"\x89JRC", &["jrc", "mch", "mc"])];

pub fn is_project(path: &Path) -> bool {
    has_extension(path, &["csproj", "fsproj", "vbproj"])
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

impl Kind {
    /// A folder with assemblies in it is a build's output, whatever else it holds.
    pub fn of(path: &Path) -> Result<Self> {
        Self::inspect(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn inspect(path: &Path) -> Result<Self> {
        if !fs::metadata(path)?.is_dir() {
            if is_project(path) {
                return Ok(Self::Project);
            } else if has_extension(path, &["nupkg"]) {
                return Ok(Self::Package);
            }
            let code = by_extension(path).map_or_else(|| by_content(path), |code| Ok(Some(code)))?;
            return Ok(code.map_or(Self::Listings, Self::Code));
        }
        let mut files = input::files_under(path)?;
        files.retain(|file| file.is_file());
        let is_assembly = |file: &PathBuf| file.parent() == Some(path) && by_extension(file) == Some(Code::Assemblies);
        if files.iter().any(is_assembly) {
            return Ok(Self::Code(Code::Assemblies));
        }
        if files.iter().any(|file| file.parent() == Some(path) && is_project(file)) {
            return Ok(Self::Project);
        }
        let has_collections = files.iter().any(|file| by_extension(file) == Some(Code::Collections));
        Ok(if has_collections { Self::Code(Code::Collections) } else { Self::Listings })
    }
}

fn by_extension(path: &Path) -> Option<Code> {
    KINDS.iter().find(|(_, _, known)| has_extension(path, known)).map(|&(code, ..)| code)
}

/// A pipe is taken for a listing unread, since it can be read only once.
fn by_content(path: &Path) -> Result<Option<Code>> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(4).read_to_end(&mut start)?;
    }
    Ok(KINDS.iter().find(|(_, magic, _)| start.starts_with(magic)).map(|&(code, ..)| code))
}
