//! The two clocks that time a compile.

/// This goes through the C library because rustix asks the kernel where the vDSO is, and Valgrind has unmapped that.
fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in `time`.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec.cast_unsigned() * 1_000_000_000 + time.tv_nsec.cast_unsigned()
}

/// The CPU time that this thread has used. Reading it is a system call.
pub fn thread_nanoseconds() -> u64 {
    nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// A clock that is cheap to read, goes on while the thread waits, and ticks one to a few times a nanosecond.
#[cfg(target_arch = "x86_64")]
pub fn ticks() -> u64 {
    // SAFETY: every x64 processor has this instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn ticks() -> u64 {
    nanoseconds(libc::CLOCK_MONOTONIC)
}
