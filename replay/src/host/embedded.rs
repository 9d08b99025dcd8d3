//! The files that are inside the binary, and how other processes get at them.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};

const CORE_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libjitcore.so"));
pub const RECORDER_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libjitrecorder.so"));

/// A path at which this process and its children can load jit-core.
pub fn core_library() -> Result<PathBuf> {
    static FILE: OnceLock<NamelessFile> = OnceLock::new();
    if let Some(file) = FILE.get() {
        return Ok(file.path());
    }
    let file = NamelessFile::in_memory(c"libjitcore.so", CORE_LIBRARY)?;
    Ok(FILE.get_or_init(|| file).path())
}

/// A file that no folder lists, so that nothing is left behind however this process ends.
pub struct NamelessFile(pub File);

impl NamelessFile {
    /// `label` is what debuggers and profilers call it.
    pub fn in_memory(label: &std::ffi::CStr, contents: &[u8]) -> Result<Self> {
        let create = || {
            // SAFETY: the label is terminated.
            let descriptor = unsafe { libc::memfd_create(label.as_ptr(), libc::MFD_CLOEXEC) };
            if descriptor < 0 {
                return Err(std::io::Error::last_os_error());
            }
            // SAFETY: the descriptor is new, and nothing else owns it.
            let mut file = unsafe { File::from_raw_fd(descriptor) };
            file.write_all(contents).map(|()| Self(file))
        };
        create().with_context(|| format!("cannot hold {} in memory", label.to_string_lossy()))
    }

    /// Where any process of this user can open it, for as long as it is open here.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }
}
