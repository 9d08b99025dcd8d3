//! The JIT's CPU time.
//!
//! Reading the thread's CPU clock is a system call, too slow to make around each of a method's hundreds of
//! questions. So it is read once a compile, and shared out by the processor's cycle counter.

use std::cell::Cell;

use jit_ee::server::Hooks;

/// A reading this recent, about 20 microseconds, also serves as the start of the next compile: the thread cannot have
/// waited for long in between.
const RECENT_CYCLES: u64 = 60_000;

/// Both clocks at one moment.
#[derive(Clone, Copy)]
struct Reading {
    nanoseconds: u64,
    cycles: u64,
}

impl Reading {
    fn now() -> Self {
        Self { nanoseconds: thread_nanoseconds(), cycles: cycles() }
    }
}

thread_local! {
    /// The cycles spent in the JIT, less the time of the last `resume` while the JIT is running.
    static JIT_CYCLES: Cell<u64> = const { Cell::new(0) };
    static LATEST: Cell<Reading> = const { Cell::new(Reading { nanoseconds: 0, cycles: 0 }) };
}

/// Runs `compile`, and gives the nanoseconds of CPU time between its `resume`s and `pause`s.
pub fn measure<T>(compile: impl FnOnce(Hooks) -> T) -> (T, u64) {
    JIT_CYCLES.set(0);
    let start = Some(LATEST.get()).filter(|latest| cycles().wrapping_sub(latest.cycles) < RECENT_CYCLES);
    let start = start.unwrap_or_else(Reading::now);
    let result = compile(Hooks {
        resume: || JIT_CYCLES.set(JIT_CYCLES.get().wrapping_sub(cycles())),
        pause: || JIT_CYCLES.set(JIT_CYCLES.get().wrapping_add(cycles())),
    });
    let (last_cycle, end) = (cycles(), Reading::now());
    LATEST.set(end);
    // The system call is our own work. It is also where a thread is often put aside, which takes no CPU time.
    let reading_cycles = end.cycles.wrapping_sub(last_cycle).min(RECENT_CYCLES);
    let all_cycles = last_cycle.wrapping_sub(start.cycles).saturating_add(reading_cycles).max(1);
    let share = JIT_CYCLES.get().min(all_cycles) as f64 / all_cycles as f64;
    (result, ((end.nanoseconds - start.nanoseconds) as f64 * share) as u64)
}

fn cycles() -> u64 {
    // SAFETY: every x64 processor has this instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

fn thread_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the output is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec.cast_unsigned() * 1_000_000_000 + time.tv_nsec.cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_outside_the_jit_takes_no_time() {
        let work = || (0..100_000u64).fold(0, |sum, n| std::hint::black_box(sum + n));
        assert_eq!(measure(|_| work()).1, 0);
        let in_jit = |hooks: Hooks| {
            (hooks.resume)();
            work();
            (hooks.pause)();
        };
        assert!(measure(in_jit).1 > 0);
    }
}
