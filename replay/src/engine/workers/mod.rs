//! Compiling contexts in worker processes, so that a JIT that crashes, hangs or exhausts memory costs one context.
//!
//! A worker holds one JIT and lives for the whole run. [`schedule`] deals batches of contexts to threads; a thread
//! borrows a worker from each JIT's [`Pool`] in turn, so no more than `-j` processes are ever busy.

mod account;
mod child;
mod handle;
pub mod isa;
mod misses;
mod protocol;
mod results;
mod schedule;
pub mod settings;
mod status;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use anyhow::{Result, ensure};
use jit_reports::Meter;

pub use account::{Asked, Insight};
pub use child::serve;
pub use protocol::{Compilation, Counterpart, NoCode, decode, encode};
pub use schedule::{Batch, WorkerArgs};
pub use status::recorded_compilation;

use self::handle::Worker;
use self::protocol::{Job, Setup};
use crate::engine::corpus::Member;
use crate::engine::jits::Jit;
use crate::meters::Function;

/// What one context may take.
#[derive(Clone, Copy)]
pub struct Limits {
    timeout: Duration,
    memory_mib: u64,
}

/// The workers of one JIT, which are started as they are needed. A clone has the same ones.
#[derive(Clone)]
pub struct Pool {
    pub jit: Jit,
    setup: Setup,
    insight: Insight,
    limits: Limits,
    idle: Arc<Mutex<Vec<Idle>>>,
}

struct Idle {
    worker: Worker,
    library: PathBuf,
    /// The thread that used it last, whose batch it has read already.
    user: ThreadId,
}

impl Pool {
    /// `functions` are those to count one by one, under Valgrind.
    pub fn new(jit: Jit, meter: Meter, functions: &[Function], args: &WorkerArgs) -> Self {
        let setup = Setup {
            jit_name: jit.name.to_string(),
            library: jit.library.clone().into(),
            options: jit.options.clone(),
            target: jit.target,
            meter,
            functions: functions.to_vec(),
            counterpart: Counterpart::Nothing,
        };
        Self { jit, setup, insight: Insight::Nothing, limits: args.limits(), idle: Arc::default() }
    }

    pub fn against(mut self, counterpart: Counterpart) -> Self {
        self.setup.counterpart = counterpart;
        self
    }

    pub fn with(self, insight: Insight) -> Self {
        Self { insight, ..self }
    }

    pub fn insight(&self) -> Insight {
        self.insight
    }

    /// Compiles one context in this very process and thread, with no limit, so that a debugger can follow.
    pub fn compile_here(&self, member: &Member, index: u32) -> Result<Compilation> {
        child::compile_here(self.setup.clone(), self.insight, member, index)
    }

    /// One result for each of `indices`, in order. An error is wrong usage or unreadable input.
    pub fn compile(&self, member: &Member, indices: &[u32]) -> Result<Vec<Compilation>> {
        let mut compilations = Vec::with_capacity(indices.len());
        while compilations.len() < indices.len() {
            let (library, run) = self.first_run(member, &indices[compilations.len()..])?;
            let job = Job {
                collection: member.path.as_deref().map(shared_path).transpose()?,
                content_hash: member.collection.content_hash(),
                indices: run.to_vec(),
                insight: self.insight,
            };
            let (finished, survivor) = self.borrow_worker(library)?.run(&job)?;
            compilations.extend(finished);
            let idle = |worker| Idle { worker, library: library.to_owned(), user: thread::current().id() };
            lock(&self.idle).extend(survivor.map(idle));
        }
        Ok(compilations)
    }

    /// The library for the first of `indices`, and those at the start that it serves.
    fn first_run<'i>(&self, member: &Member, indices: &'i [u32]) -> Result<(&Path, &'i [u32])> {
        if self.jit.builds().count() == 1 {
            return Ok((&self.jit.library, indices));
        }
        let first = member.interface_of(indices[0])?;
        let length =
            indices.iter().take_while(|index| member.interface_of(**index).is_ok_and(|it| it == first)).count();
        Ok((self.jit.library_for(first), &indices[..length]))
    }

    fn borrow_worker(&self, library: &Path) -> Result<Worker> {
        let mut idle = lock(&self.idle);
        let fitting = idle.iter().enumerate().filter(|(_, idle)| idle.library == library);
        if let Some((place, _)) = fitting.max_by_key(|(_, idle)| idle.user == thread::current().id()) {
            return Ok(idle.remove(place).worker);
        }
        drop(idle);
        self.jit.ensure_unchanged()?;
        Worker::start(&Setup { library: library.into(), ..self.setup.clone() }, self.limits)
    }
}

/// A path at which a worker finds the same file, even if the user's was `/dev/stdin`.
fn shared_path(path: &Path) -> Result<OsString> {
    ensure!(path.is_file(), "cannot replay {}: workers need a file, not a pipe", path.display());
    Ok(path.canonicalize().unwrap_or_else(|_| path.to_owned()).into())
}

/// A panic on another thread ends the command anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
