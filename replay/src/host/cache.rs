//! The folder in which builds, tools and results are kept between runs. Deleting it loses nothing but time.

use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::host::input::MIB;

const FOLDER_VARIABLE: &str = "JIT_REPLAY_CACHE";
const LIMIT_VARIABLE: &str = "JIT_REPLAY_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 1024;
const HASH_DIGITS: usize = 24;

/// The cache's subfolder `name`, which is created if need be.
pub fn folder(name: &str) -> Result<PathBuf> {
    let chosen = std::env::var_os(FOLDER_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("jit-replay")));
    let folder = std::path::absolute(root.with_context(|| format!("set {FOLDER_VARIABLE} to a folder"))?.join(name))?;
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {} (set {FOLDER_VARIABLE} to another folder)", folder.display()))?;
    Ok(folder)
}

/// A file name that stands for `value`. It ends in a checksum of itself, by which eviction knows our files from others.
pub fn key(value: &impl Hash) -> String {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    with_checksum(&format!("{:032x}", hasher.digest128())[..HASH_DIGITS])
}

fn with_checksum(hash: &str) -> String {
    format!("{hash}{:08x}", xxh3_64(hash.as_bytes()) as u32)
}

fn is_entry(path: &Path) -> bool {
    let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    stem.get(..HASH_DIGITS).is_some_and(|hash| with_checksum(hash) == stem)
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

/// Deletes the entries of `folder` that were used longest ago, until the rest take at most `limit` bytes.
pub fn evict(folder: &Path, limit: u64) -> Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let ours = fs::read_dir(folder)?.flatten().filter(|entry| is_entry(&entry.path()));
    let mut entries: Vec<_> = ours.filter_map(describe).collect();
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
        let path = |name: &str| folder.path().join(key(&name));
        for (age, name) in [(30, "oldest"), (20, "middle"), (10, "newest")] {
            fs::write(path(name), [0; 100]).unwrap();
            File::open(path(name)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        assert!(claim(&path("oldest")) && !claim(&path("absent")));
        evict(folder.path(), 250).unwrap();
        assert_eq!(["oldest", "middle", "newest"].map(|name| path(name).exists()), [true, false, true]);
    }

    #[test]
    fn eviction_leaves_files_that_are_not_ours() {
        let folder = tempfile::tempdir().unwrap();
        let ours = [key(&1), format!("{}.so", key(&2))];
        let others = ["notes.txt", "d41d8cd98f00b204e9800998ecf8427e", "ééééééééééé.éé"].map(String::from);
        for name in ours.iter().chain(&others) {
            fs::write(folder.path().join(name), "x").unwrap();
        }
        evict(folder.path(), 0).unwrap();
        assert!(ours.iter().all(|name| !folder.path().join(name).exists()));
        assert!(others.iter().all(|name| folder.path().join(name).exists()));
    }
}
