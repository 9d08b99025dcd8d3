//! Putting off Ctrl-C and its like: while the user's program runs, so that what it did is still reported, and while
//! a file is half written.

use std::ffi::c_int;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use signal_hook::{flag, low_level};

use super::process::die_with_parent;

/// The handlers are installed once, and act as the default does whenever nobody holds [`Signals`].
struct Handlers {
    signals: Vec<c_int>,
    holders: Mutex<usize>,
    is_fatal: Arc<AtomicBool>,
    /// The last signal that was put off, or zero.
    received: Arc<AtomicUsize>,
}

static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
    let handlers = Handlers {
        // What `nohup` has us ignore must stay ignored, for our children too.
        signals: [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal)).collect(),
        holders: Mutex::new(0),
        is_fatal: Arc::new(AtomicBool::new(true)),
        received: Arc::default(),
    };
    for &signal in &handlers.signals {
        flag::register_usize(signal, handlers.received.clone(), signal as usize)
            .and_then(|_| flag::register_conditional_default(signal, handlers.is_fatal.clone()))
            .expect("these signals can be caught");
    }
    handlers
});

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: a zeroed action is valid, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// While this exists, a signal that would end us is only noted.
pub struct Signals(&'static Handlers);

impl Signals {
    pub fn catch() -> Self {
        let handlers = &*HANDLERS;
        let mut holders = handlers.holders.lock().expect("counting does not panic");
        if *holders == 0 {
            handlers.received.store(0, SeqCst);
            handlers.is_fatal.store(false, SeqCst);
        }
        *holders += 1;
        Self(handlers)
    }

    /// Runs `command` to its end, and passes our signals on to it.
    pub fn run(&self, command: &mut Command) -> Result<ExitStatus> {
        let mut incoming = SignalsInfo::<WithOrigin>::new(&self.0.signals)?;
        let end = incoming.handle();
        let mut child = die_with_parent(command)
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let pid = Pid::from_child(&child);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                // What the terminal sends has reached the child already.
                let ours_alone = incoming.forever().filter(|origin| origin.cause != Cause::Kernel);
                for signal in ours_alone.filter_map(|origin| Signal::from_named_raw(origin.signal)) {
                    // The child may have ended by itself.
                    let _ = kill_process(pid, signal);
                }
            });
            let status = child.wait();
            end.close();
            Ok(status?)
        })
    }

    pub fn interrupted(&self) -> bool {
        self.0.received.load(SeqCst) != 0
    }

    /// Ends the process now if a signal came meanwhile, as that signal would have.
    pub fn deliver(self) {
        let received = &self.0.received;
        drop(self);
        if let signal @ 1.. = received.load(SeqCst) {
            low_level::emulate_default_handler(signal as c_int).expect("these signals have a default");
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        let mut holders = self.0.holders.lock().expect("counting does not panic");
        *holders -= 1;
        self.0.is_fatal.store(*holders == 0, SeqCst);
    }
}
