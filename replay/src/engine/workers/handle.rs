//! The command's end of one worker process: starting it, watching it, and saying how it died.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jit_reports::Meter;

use super::Limits;
use super::protocol::{self, Acknowledgement, Compilation, Job, Setup};
use super::results::Inbox;
use crate::meters::{self, ValgrindTool};
use crate::os::process;

/// How often a busy worker is looked at. Time is counted in these, so a suspended command sees no hang.
const TICK: Duration = Duration::from_millis(100);
/// How much longer anything may take under Valgrind, which must first translate the code.
const VALGRIND_SLOWDOWN: u32 = 15;
/// The least time that a worker gets to start.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const PAGES_PER_MIB: u64 = 256;

pub struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    results: Inbox,
    limits: Limits,
}

/// How waiting for a worker ended.
enum Waited {
    Acknowledged(Acknowledgement),
    /// The worker is gone, for this reason.
    Died(String),
}

impl Worker {
    pub fn start(setup: &Setup, mut limits: Limits) -> Result<Self> {
        let mut command = if setup.meter == Meter::Valgrind {
            limits.timeout = limits.timeout.saturating_mul(VALGRIND_SLOWDOWN);
            ValgrindTool::get()?.command(&std::env::current_exe()?)
        } else {
            // This is still the running program if its file has been replaced since.
            let mut command = Command::new("/proc/self/exe");
            command.arg0("jit-replay");
            command
        };
        let (socket, workers_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        let results = Inbox::new()?;
        meters::set_environment(setup.meter, &mut command);
        command.arg("worker").stdin(OwnedFd::from(workers_end)).stdout(results.0.try_clone()?);
        let child = process::die_with_parent(&mut command).spawn().context("cannot start a worker")?;
        drop(command);
        let mut worker = Self { child, socket: BufReader::new(socket), results, limits };
        match worker.order(setup, limits.timeout.max(START_TIMEOUT))? {
            Waited::Acknowledged(result) => result.map(|()| worker).map_err(|message| anyhow!(message)),
            Waited::Died(reason) => bail!("cannot start the JIT {}: it {reason}", setup.jit_name),
        }
    }

    /// Gives the results so far, and the worker if it is alive. If it died, the last result says why.
    pub fn run(mut self, job: &Job) -> Result<(Vec<Compilation>, Option<Self>)> {
        let waited = self.order(job, self.limits.timeout)?;
        let mut compilations = self.results.take(job.indices.len())?;
        let reason = match waited {
            Waited::Acknowledged(Err(message)) => bail!(message),
            Waited::Acknowledged(Ok(())) if compilations.len() == job.indices.len() => {
                return Ok((compilations, Some(self)));
            }
            Waited::Acknowledged(Ok(())) => "damaged its process".to_owned(),
            Waited::Died(reason) => reason,
        };
        if compilations.len() < job.indices.len() {
            compilations.push(Compilation::lost(format!("the JIT {reason}")));
        }
        Ok((compilations, None))
    }

    /// Sends `message` and waits, for up to `timeout` after each result.
    fn order(&mut self, message: &impl serde::Serialize, timeout: Duration) -> Result<Waited> {
        if protocol::send(self.socket.get_mut(), message).is_err() {
            return self.cause_of_death().map(Waited::Died);
        }
        let mut progress = 0;
        let mut stalled = Duration::ZERO;
        while let Err(error) = self.socket.fill_buf() {
            if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) {
                break;
            }
            let written = self.results.progress()?;
            stalled = if written == progress { stalled + TICK } else { Duration::ZERO };
            progress = written;
            if stalled >= timeout {
                return self.kill(format!("hung: no result in {} s (--timeout)", timeout.as_secs_f64()));
            }
            if self.private_mib() > self.limits.memory_mib {
                return self.kill(format!("used more than {} MiB of memory (--memory-limit)", self.limits.memory_mib));
            }
        }
        match protocol::receive(&mut self.socket) {
            Ok(acknowledgement) => Ok(Waited::Acknowledged(acknowledgement)),
            Err(_) => self.cause_of_death().map(Waited::Died),
        }
    }

    /// Resident memory that is not a mapped file, such as the collection.
    fn private_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/statm", self.child.id())).unwrap_or_default();
        let pages: Vec<u64> = status.split(' ').map_while(|field| field.parse().ok()).collect();
        if let [_, resident, shared, ..] = pages[..] { resident.saturating_sub(shared) / PAGES_PER_MIB } else { 0 }
    }

    fn kill(&mut self, reason: String) -> Result<Waited> {
        self.child.kill()?;
        self.child.wait()?;
        Ok(Waited::Died(reason))
    }

    fn cause_of_death(&mut self) -> Result<String> {
        // A process that is already exiting keeps its own status.
        self.child.kill()?;
        let status = self.child.wait()?;
        Ok(match status.signal() {
            Some(signal) => format!("crashed with signal {signal} ({})", process::describe_signal(signal)),
            None => format!("ended its process with status {}", status.code().unwrap_or_default()),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // The end of its orders makes it exit, after writing out whatever the JIT has printed.
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Write);
        let _ = self.socket.fill_buf();
        let _ = self.kill(String::new());
    }
}
