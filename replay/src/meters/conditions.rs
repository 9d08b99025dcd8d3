//! What an instruction count depends on besides the JIT, and how each such thing is held still.
//!
//! The JIT is charged for the C library's `memcpy` and the like. Their work depends on the library's build, on the
//! processor, on `GLIBC_TUNABLES`, and on the alignment of the stack, which the size of the environment shifts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;
use std::{env, fs, panic, thread};

use jit_ee::SettingsHost;
use jit_reports::Meter;

use super::ValgrindTool;

/// Those without which Valgrind, a JIT or its own libraries might not start.
const KEPT_VARIABLES: [&str; 4] = ["PATH", "TMPDIR", "LD_LIBRARY_PATH", jit_ee::interface::DESCRIPTIONS_VARIABLE];
/// What a main thread commonly has.
const STACK_BYTES: usize = 8 << 20;
/// More than nearly any compile uses.
const WIPED_STACK_BYTES: usize = 128 << 10;

/// Gives the worker that `command` starts an environment that does not move its counts.
pub fn set_environment(meter: Meter, command: &mut Command) {
    if meter.counts_instructions() {
        for (name, _) in env::vars_os() {
            let is_set_by_us = command.get_envs().any(|(ours, _)| ours == name);
            if !is_set_by_us && !KEPT_VARIABLES.iter().any(|kept| name == *kept) {
                command.env_remove(name);
            }
        }
    }
    // Binding symbols lazily would charge the dynamic linker's work to whichever method came first.
    command.env("LD_BIND_NOW", "1");
}

/// Does a worker's `work`. Counted work gets a new thread, whose stack and heap start the same way in every process.
pub fn repeatably<T: Send>(meter: Meter, work: impl FnOnce() -> T + Send) -> T {
    if !meter.counts_instructions() {
        return work();
    }
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a worker can start one thread").join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

/// RyuJIT branches, harmlessly, on memory that it has not written. So it must not find there what the last compile left.
#[inline(never)]
pub fn wipe_memory() {
    SettingsHost::wipe_slabs();
    std::hint::black_box(&mut [0u8; WIPED_STACK_BYTES]);
}

/// Stands for what cannot be held still, so that the cache serves a count only where it would be counted again.
pub fn fingerprint(meter: Meter) -> u64 {
    if !meter.counts_instructions() {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    // The processor is the same until the next boot, and the system's libraries until the loader's index is rewritten.
    fs::read("/proc/sys/kernel/random/boot_id").ok().hash(&mut hasher);
    fs::metadata("/etc/ld.so.cache").and_then(|index| index.modified()).ok().hash(&mut hasher);
    env::var_os("LD_LIBRARY_PATH").hash(&mut hasher);
    if meter == Meter::Valgrind {
        ValgrindTool::get().ok().map(ValgrindTool::identity).hash(&mut hasher);
    }
    hasher.finish()
}
