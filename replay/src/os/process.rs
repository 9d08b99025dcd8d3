//! Running other programs: git, cargo, the C compiler and our own workers.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, Signal, getpid, getppid, set_parent_process_death_signal, setrlimit};

/// Has the kernel kill the child when the thread that starts it ends, however that happens.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    let parent = getpid();
    let arrange = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have ended before that took effect.
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(arrange) }
}

/// From now on, what this process prints goes to its standard error.
pub fn print_to_standard_error() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(io::stderr())?)
}

/// Sets a variable for this process and its children. It is for the start of a command, while that has one thread.
pub fn set_variable(name: &str, value: &OsStr) {
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::set_var(name, value) }
}

pub fn forbid_core_dumps() -> io::Result<()> {
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// The words that a shell prints for a death by `signal`.
pub fn describe_signal(signal: i32) -> String {
    // SAFETY: the result is a terminated string, which lasts until this thread's next call.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// What `command` prints, without the final line end. If it fails, the error is its own first complaint.
pub fn output(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output_bytes(command)?).trim_end_matches('\n').to_owned())
}

pub fn output_bytes(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = die_with_parent(command).output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let complaint = errors.lines().find(|line| line.contains("error")).or_else(|| errors.lines().last());
        bail!("{}", complaint.map_or_else(|| format!("{program} ended with {}", output.status), str::to_owned));
    }
    Ok(output.stdout)
}
