//! The system calls behind `verify`'s sandbox: memory shared with a child, and the child's limits.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use memmap2::MmapMut;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};

/// The signal with which [`interrupt`] stops a child.
pub const INTERRUPT: i32 = Signal::ALARM.as_raw();

/// Maps a file that only a sandbox shares with this process.
pub fn map_shared(file: &File) -> io::Result<MmapMut> {
    // SAFETY: the sandbox is stopped or dead whenever this process looks at the memory.
    unsafe { MmapMut::map_mut(file) }
}

/// Limits the child's address space, and forbids core dumps.
pub fn limit_memory(command: &mut Command, bytes: u64) -> &mut Command {
    let limit = move || {
        for (resource, most) in [(Resource::As, bytes), (Resource::Core, 0)] {
            // This fails only if a lower limit is in force, which will do.
            let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { command.pre_exec(limit) }
}

pub fn interrupt(child: &Child) {
    // This fails only if the child is gone, which its pipes show.
    let _ = kill_process(Pid::from_child(child), Signal::ALARM);
}

/// Whether reading a pipe will not block, once it has data or `time` has passed.
pub fn is_readable_within(pipe: &impl AsFd, time: Duration) -> bool {
    let time = Timespec::try_from(time).ok();
    poll(&mut [PollFd::new(pipe, PollFlags::IN)], time.as_ref()).is_ok_and(|ready| ready > 0)
}

/// The processor time that a running child has used.
pub fn processor_time(child: &Child) -> Option<Duration> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both outputs are writable.
    let is_read = unsafe {
        libc::clock_getcpuclockid(child.id().cast_signed(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec.cast_unsigned(), time.tv_nsec as u32))
}
