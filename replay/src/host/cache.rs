//! The folder in which builds, tools and results are kept between runs. Deleting it loses nothing but time.

use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::host::input::MIB;

const FOLDER_VARIABLE: &str = "JIT_REPLAY_CACHE";
const LIMIT_VARIABLE: &str = "JIT_REPLAY_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 1024;

/// The cache's subfolder `name`, which is created if need be.
pub fn folder(name: &str) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_caches = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let root = variable(FOLDER_VARIABLE).or_else(|| Some(user_caches()?.join("jit-replay")));
    let folder = std::path::absolute(root.with_context(|| format!("set {FOLDER_VARIABLE} to a folder"))?.join(name))?;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {} (set {FOLDER_VARIABLE} to another folder)", folder.display()))?;
    Ok(folder)
}

/// A file name that stands for `value`.
pub fn key(value: &impl Hash) -> String {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    format!("{:032x}", hasher.digest128())
}

/// Whether `entry` is in the cache. If so, it is now the last to be evicted.
pub fn claim(entry: &Path) -> bool {
    // A read-only cache still serves.
    File::open(entry).map(|file| file.set_modified(SystemTime::now())).is_ok()
}

/// How many bytes each kind of entry may take.
pub fn limit() -> Result<u64> {
    let mebibytes = match std::env::var(LIMIT_VARIABLE) {
        Ok(text) => text.trim().parse().with_context(|| format!("{LIMIT_VARIABLE}={text} is not a whole number"))?,
        Err(_) => DEFAULT_LIMIT_MIB,
    };
    Ok(MIB.saturating_mul(mebibytes))
}

/// Deletes the files of `folder` that were used longest ago, until the rest take at most `limit` bytes.
pub fn evict(folder: &Path, limit: u64) -> Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort();
    let mut kept = 0;
    for (_, size, path) in entries.into_iter().rev() {
        kept += size;
        if kept > limit {
            // Another process may have removed it first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn eviction_keeps_what_was_used_last() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for (age, name) in [(30, "oldest"), (20, "middle"), (10, "newest")] {
            fs::write(path(name), [0; 100]).unwrap();
            File::open(path(name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        assert!(claim(&path("oldest")) && !claim(&path("absent")));
        evict(folder.path(), 250).unwrap();
        assert_eq!(["oldest", "middle", "newest"].map(|name| path(name).exists()), [true, false, true]);
    }
}
