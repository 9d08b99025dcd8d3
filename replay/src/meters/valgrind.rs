//! The worker's side of the Valgrind meter: it tells the `jitcount` tool what to count, and reads the counts.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};

use super::{Cost, Function};
use crate::os::loader::loaded_objects;
use crate::os::valgrind::client_request;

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
        let objects = loaded_objects();
        let library = std::path::absolute(library)?;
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
        // SAFETY: the tool copies `setup`, whose pointers are never freed.
        let answer = unsafe { client_request(REQUEST_START, &raw const setup) };
        ensure!(answer != 0, "the worker is not running under the counting tool");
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
