//! Files without names, and telling whether two names are one file.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};

/// A file that no folder lists, so that nothing is left behind however this process ends.
pub struct NamelessFile(pub File);

impl NamelessFile {
    /// `label` is what debuggers and profilers call it.
    pub fn in_memory(label: &CStr, contents: &[u8]) -> Result<Self> {
        let create = || {
            let mut file = File::from(memfd_create(label, MemfdFlags::CLOEXEC)?);
            file.write_all(contents).map(|()| Self(file))
        };
        create().with_context(|| format!("cannot hold {} in memory", label.to_string_lossy()))
    }

    /// Where any process of this user can open it, for as long as it is open here.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }
}

/// The same for every path and link that leads to one file or folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// Nothing if `path` does not exist.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { device: metadata.dev(), inode: metadata.ino() })
    }
}
