//! Outliving Ctrl-C for as long as the user's program does, so that what it did up to then is still reported.

use std::ffi::{c_int, c_void};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use anyhow::{Context, Result};

use crate::os::process::die_with_parent;

const SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

static CHILD: AtomicI32 = AtomicI32::new(0);
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// While this exists, a signal that would end us is noted and goes to the child instead.
pub struct Signals([libc::sigaction; SIGNALS.len()]);

extern "C" fn handle(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    RECEIVED.store(signal, SeqCst);
    let child = CHILD.load(SeqCst);
    // What the terminal sends has reached the child already.
    if child != 0 && info.si_code != libc::SI_KERNEL {
        // SAFETY: no pointer is involved, and the call is allowed in a handler.
        unsafe { libc::kill(child, signal) };
    }
}

impl Signals {
    pub fn catch() -> Self {
        // SAFETY: zeroed actions are valid, and the handler does only what is allowed in one.
        Self(SIGNALS.map(|signal| unsafe {
            let (mut ours, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            (ours.sa_sigaction, ours.sa_flags) = (handle as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
            libc::sigaction(signal, std::ptr::null(), &raw mut previous);
            if previous.sa_sigaction != libc::SIG_IGN {
                libc::sigaction(signal, &raw const ours, std::ptr::null_mut());
            }
            previous
        }))
    }

    /// Runs `command` to its end.
    pub fn run(&self, command: &mut Command) -> Result<ExitStatus> {
        let mut child: Child = die_with_parent(command)
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        CHILD.store(child.id().cast_signed(), SeqCst);
        let status = child.wait();
        CHILD.store(0, SeqCst);
        Ok(status?)
    }

    pub fn interrupted(&self) -> bool {
        RECEIVED.load(SeqCst) != 0
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        for (signal, previous) in SIGNALS.into_iter().zip(&self.0) {
            // SAFETY: this is the action that was there before.
            unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
        }
    }
}
