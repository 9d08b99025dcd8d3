//! The JIT's CPU time.
//!
//! Reading the thread's CPU clock is a system call, too slow to make around each of a method's hundreds of
//! questions. So it is read once a compile, and shared out by the processor's cycle counter.

use std::cell::Cell;

use jit_ee::server::Hooks;

use crate::os::clock::{thread_nanoseconds, ticks};

/// A reading this recent, some tens of microseconds, also serves as the start of the next compile: the thread cannot have
/// waited for long in between.
const RECENT_TICKS: u64 = 60_000;

/// Both clocks at one moment.
#[derive(Clone, Copy)]
struct Reading {
    nanoseconds: u64,
    ticks: u64,
}

impl Reading {
    fn now() -> Self {
        Self { nanoseconds: thread_nanoseconds(), ticks: ticks() }
    }
}

thread_local! {
    /// The ticks spent in the JIT, less the time of the last `resume` while the JIT is running.
    static JIT_TICKS: Cell<u64> = const { Cell::new(0) };
    static LATEST: Cell<Reading> = const { Cell::new(Reading { nanoseconds: 0, ticks: 0 }) };
}

/// Runs `compile`, and gives the nanoseconds of CPU time between its `resume`s and `pause`s.
pub fn measure<T>(compile: impl FnOnce(Hooks) -> T) -> (T, u64) {
    JIT_TICKS.set(0);
    let start = Some(LATEST.get()).filter(|latest| ticks().wrapping_sub(latest.ticks) < RECENT_TICKS);
    let start = start.unwrap_or_else(Reading::now);
    let result = compile(Hooks {
        resume: || JIT_TICKS.set(JIT_TICKS.get().wrapping_sub(ticks())),
        pause: || JIT_TICKS.set(JIT_TICKS.get().wrapping_add(ticks())),
    });
    let last_tick = ticks();
    let end = Reading::now();
    LATEST.set(end);
    // The system call is our own work. It is also where a thread is often put aside, which takes no CPU time.
    let reading_ticks = end.ticks.wrapping_sub(last_tick).min(RECENT_TICKS);
    let all_ticks = last_tick.wrapping_sub(start.ticks).saturating_add(reading_ticks).max(1);
    let share = JIT_TICKS.get().min(all_ticks) as f64 / all_ticks as f64;
    (result, ((end.nanoseconds - start.nanoseconds) as f64 * share) as u64)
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
