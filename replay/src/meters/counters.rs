//! Instructions retired in user mode, from the processor's counters through `perf_event_open`.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use jit_ee::server::Hooks;
use perf_event::events::{Event, Hardware};

const CALIBRATION_ROUNDS: usize = 100;

/// What the hooks work on while a compile is measured.
struct Tally {
    counter: perf_event::Counter,
    /// The events inside the JIT, less the reading at the last `resume` while the JIT is running.
    events: u64,
    visits: u64,
    lost: bool,
}

thread_local! {
    static TALLY: RefCell<Option<Tally>> = const { RefCell::new(None) };
}

impl Tally {
    fn read(&mut self) -> u64 {
        let events = self.counter.read();
        self.lost |= events.is_err();
        events.unwrap_or(0)
    }

    fn with<T>(action: impl FnOnce(&mut Self) -> T) -> T {
        TALLY.with_borrow_mut(|tally| action(tally.as_mut().expect("this thread opened a counter")))
    }
}

/// The calling thread's counter.
pub struct Counter {
    /// What the hooks themselves add to each visit to the JIT.
    overhead: u64,
}

/// Whether this machine can count instructions.
pub fn probe() -> Result<()> {
    // A counter belongs to one kind of core, and would silently stop while the thread ran on the other.
    ensure!(!Path::new("/sys/devices/cpu_atom").exists(), "the processor has two kinds of core");
    const STEPS: u64 = 100_000;
    let counted = Counter::instructions()?.measure(|hooks| {
        (hooks.resume)();
        (0..STEPS).for_each(|step| _ = std::hint::black_box(step));
        (hooks.pause)();
    });
    ensure!(counted.1.is_some_and(|count| count >= STEPS), "the counter opens but does not count");
    Ok(())
}

impl Counter {
    pub fn instructions() -> Result<Self> {
        Self::open(Hardware::INSTRUCTIONS).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => anyhow!(
                "the kernel refuses to count instructions: set kernel.perf_event_paranoid to 2 or less with sysctl, \
                 and in a container allow perf_event_open"
            ),
            ErrorKind::NotFound | ErrorKind::Unsupported => {
                anyhow!("the kernel has no counter of instructions, as in most virtual machines")
            }
            _ => anyhow!("the kernel refuses to count instructions: {error}"),
        })
    }

    fn open(event: impl Event) -> io::Result<Self> {
        // A pinned counter is never shared with other events: an estimate from part of the time would not be a count.
        let counter = perf_event::Builder::new(event).pinned(true).enabled(true).build()?;
        TALLY.set(Some(Tally { counter, events: 0, visits: 0, lost: false }));
        let empty_visit = |hooks: Hooks| [hooks.resume, hooks.pause].iter().for_each(|hook| hook());
        let overheads = (0..CALIBRATION_ROUNDS).filter_map(|_| Self { overhead: 0 }.measure(empty_visit).1);
        Ok(Self { overhead: overheads.min().unwrap_or(0) })
    }

    /// Runs `compile`, and gives the events between its `resume`s and `pause`s unless the counter was lost.
    pub fn measure<T>(&self, compile: impl FnOnce(Hooks) -> T) -> (T, Option<u64>) {
        Tally::with(|tally| {
            tally.events = 0;
            tally.visits = 0;
        });
        let result = compile(Hooks {
            resume: || Tally::with(|tally| tally.events = tally.events.wrapping_sub(tally.read())),
            pause: || {
                Tally::with(|tally| {
                    tally.events = tally.events.wrapping_add(tally.read());
                    tally.visits += 1;
                });
            },
        });
        (result, Tally::with(|tally| (!tally.lost).then(|| tally.events.saturating_sub(tally.visits * self.overhead))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: usize = 4096;

    /// Page faults stand in for instructions, since virtual machines count them too.
    #[test]
    #[ignore = "needs a kernel that allows perf_event_open"]
    fn only_events_inside_the_jit_are_counted() {
        let counter = Counter::open(perf_event::events::Software::PAGE_FAULTS).unwrap();
        let mut memory = vec![0u8; 200 * PAGE];
        let (inside, outside) = memory[PAGE..].split_at_mut(40 * PAGE);
        let touch = |pages: &mut [u8]| pages.iter_mut().step_by(PAGE).for_each(|byte| *std::hint::black_box(byte) = 1);
        let ((), faults) = counter.measure(|hooks| {
            (hooks.resume)();
            touch(inside);
            (hooks.pause)();
            touch(outside);
        });
        assert!((40..45).contains(&faults.unwrap()), "{faults:?}");
    }
}
