//! What the dynamic loader has put in this process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A file of code in this process.
pub struct Loaded {
    pub path: PathBuf,
    /// From where address 0 of the file lies to the end of its last segment.
    pub range: [u64; 2],
}

/// The program, then its libraries in the order in which they were loaded.
pub fn loaded_objects() -> Vec<Loaded> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader describes one object, and `objects` is the vector below.
        unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let size = segments.iter().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
            let path = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes()).into();
            (*objects.cast::<Vec<Loaded>>()).push(Loaded { path, range: [info.dlpi_addr, info.dlpi_addr + size] });
        }
        0
    }
    let mut objects = Vec::new();
    // SAFETY: the callback is given what it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut objects).cast()) };
    objects
}
