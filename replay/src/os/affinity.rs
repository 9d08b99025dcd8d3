//! Keeps a thread and its children on one processor. A thread and a sandbox take turns every few microseconds, and
//! waking another processor for each turn costs more than the turn. This is only for speed, so failures are ignored.

use std::cell::Cell;
use std::process::Child;

use rustix::process::{Pid, getpid};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

thread_local! {
    static PINNED_TO: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Keeps this thread on its present processor until [`release`], and gives that processor.
pub fn pin() -> usize {
    PINNED_TO.get().unwrap_or_else(|| {
        let processor = sched_getcpu();
        confine(None, processor);
        PINNED_TO.set(Some(processor));
        processor
    })
}

/// Lets this thread run wherever the main thread may. The system then finds it an idle processor when it next wakes,
/// and the processes that it starts are free too.
pub fn release() {
    if PINNED_TO.take().is_some() {
        let _ = sched_getaffinity(Some(getpid())).and_then(|all| sched_setaffinity(None, &all));
    }
}

pub fn pin_child(child: &Child, processor: usize) {
    confine(Some(Pid::from_child(child)), processor);
}

fn confine(thread: Option<Pid>, processor: usize) {
    if processor < CpuSet::MAX_CPU {
        let mut one = CpuSet::new();
        one.set(processor);
        let _ = sched_setaffinity(thread, &one);
    }
}
