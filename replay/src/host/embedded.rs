//! The files that are inside the binary, and how other processes get at them.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use crate::os::NamelessFile;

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
