//! Finds and reads the files that users bring: saved results, gate rules and listings.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

pub const MIB: u64 = 1 << 20;

/// The text of a file of at most `limit` bytes. A byte-order mark decides the encoding, which is otherwise UTF-8.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let read = || -> Result<Vec<u8>> {
        let file = File::open(path)?;
        let too_large = || format!("it is larger than the limit of {} MiB", limit / MIB);
        ensure!(file.metadata()?.len() <= limit, too_large());
        let mut bytes = Vec::new();
        file.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, too_large());
        Ok(bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The files in `folder` and below it, by name. Follows no link to a folder, and skips hidden files, such as those
/// that macOS adds to an archive.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        if entry.depth() > 0 && !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}
