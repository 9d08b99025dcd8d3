//! Running other programs: git, cargo, the C compiler and our own workers.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};

/// Has the kernel kill the child when the thread that starts it ends, however that happens.
pub fn die_with_parent(command: &mut Command) -> &mut Command {
    let parent = std::process::id();
    let arrange = move || {
        // SAFETY: neither call takes a pointer.
        let arranged = unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0 && libc::getppid().cast_unsigned() == parent
        };
        if arranged { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(arrange) }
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
