//! The worker's side of the Valgrind meter: it tells the `jitcount` tool what to count, and reads the counts.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};

use super::{Cost, Function};

const REQUEST_START: u64 = u32::from_be_bytes([b'J', b'C', 0, 0]) as u64;

/// Mirrors `Setup` in `jitcount.c`.
#[repr(C)]
struct Setup {
    others: *const [u64; 2],
    other_count: usize,
    functions: *const Function,
    function_count: usize,
    counters: *const AtomicU64,
}

/// The total and then the breakdown, which the tool adds to for as long as the process lives.
pub struct Counters(&'static [AtomicU64]);

impl Counters {
    pub fn start(library: &Path, functions: &[Function]) -> Result<Self> {
        let (objects, library) = (loaded_objects(), std::path::absolute(library)?);
        let position = objects.iter().position(|object| object.path == library).context("the JIT is not loaded")?;
        let others = objects[..position].iter().map(|object| object.range).collect::<Vec<_>>().leak();
        let base = objects[position].range[0];
        let loaded = |f: &Function| Function { start: base + f.start, end: base + f.end, pass: f.pass };
        let functions = functions.iter().map(loaded).collect::<Vec<_>>().leak();
        let passes = functions.iter().map(|function| function.pass + 1).max().unwrap_or(0) as usize;
        let counters = (0..functions.len() + passes + 2).map(|_| AtomicU64::new(0)).collect::<Vec<_>>().leak();
        let setup = Setup {
            others: others.as_ptr(),
            other_count: others.len(),
            functions: functions.as_ptr(),
            function_count: functions.len(),
            counters: counters.as_ptr(),
        };
        ensure!(request_start(&setup) != 0, "the worker is not running under the counting tool");
        Ok(Self(counters))
    }

    pub fn measure<T>(&self, compile: impl FnOnce() -> T) -> (T, Cost) {
        self.0.iter().for_each(|counter| counter.store(0, Ordering::Relaxed));
        let result = compile();
        let mut counts = self.0.iter().map(|counter| counter.load(Ordering::Relaxed));
        let instructions = counts.next();
        let breakdown = (0..).zip(counts).filter(|&(_, count)| count > 0).collect();
        (result, Cost { nanoseconds: None, instructions, breakdown })
    }
}

/// Makes a Valgrind client request, which gives zero outside Valgrind.
fn request_start(setup: &Setup) -> u64 {
    let arguments = [REQUEST_START, std::ptr::from_ref(setup) as u64, 0, 0, 0, 0];
    let mut result = 0;
    // SAFETY: the rotations add up to nothing, so that only Valgrind sees a meaning in them. The tool copies `setup`,
    // whose pointers are never freed.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") result, options(nostack),
        );
    }
    result
}

/// A file of code in this process.
struct Loaded {
    path: PathBuf,
    /// From where address 0 of the file lies to the end of its last segment.
    range: [u64; 2],
}

/// The program, then its libraries in the order in which they were loaded.
fn loaded_objects() -> Vec<Loaded> {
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
