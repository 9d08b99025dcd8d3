//! The library that `collect`, `run` and `measure` put between a stock runtime and its JIT.
//!
//! It is preloaded into the program and its children, and takes the place of `libclrjit.so` when a runtime of a
//! known version loads that. It then loads the stock JIT itself, and does with each method what the plan says.

mod exam;
mod framework;
mod loads;
mod measure;
mod record;
mod redirect;
mod run;
mod statics;

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::sync::{LazyLock, Mutex, OnceLock};

use jit_collections::InterfaceGuid;
use jit_collections::live::log::{Logger, Message};
use jit_collections::live::{PLAN_VARIABLE, Plan, Task};
use jit_ee::{CompiledCode, Compiler, Host, Interface, Jit, JitInfo, JitResult, Library, MethodInfo, WatchedHost};

/// Nothing in a process that has outlived `jit-replay`.
static PLAN: LazyLock<Option<Plan>> =
    LazyLock::new(|| Plan::from_bytes(&std::fs::read(std::env::var_os(PLAN_VARIABLE)?).ok()?));
static STOCK: OnceLock<Compiler> = OnceLock::new();
static ROLE: OnceLock<Role> = OnceLock::new();

enum Role {
    Record(Box<record::Recorder>),
    Run(run::Runner),
    Measure(measure::Meter),
}

type Compiled = Result<CompiledCode, JitResult>;
type Failure = Box<dyn std::error::Error>;

/// Tells `jit-replay` what went wrong. The program's own output is left alone.
fn complain(problem: &dyn std::fmt::Display) {
    if let Some(Ok(mut file)) = PLAN.as_ref().map(|plan| File::options().append(true).open(&plan.complaints)) {
        // There is nowhere else to say so.
        _ = file.write_all(format!("{problem}\n").as_bytes());
    }
}

/// The process's end of the log. After a failed write it takes no more, as later contexts would lack answers.
struct Log(Mutex<Option<Logger<File>>>);

impl Log {
    fn open(plan: &Plan) -> std::io::Result<Self> {
        let process = RandomState::new().hash_one(std::process::id());
        Ok(Self(Mutex::new(Some(Logger::new(File::options().append(true).open(&plan.log)?, process)))))
    }

    fn write(&self, write: impl FnOnce(&mut Logger<File>) -> std::io::Result<()>) {
        if let Ok(mut logger) = self.0.lock()
            && let Some(Err(error)) = logger.as_mut().map(write)
        {
            complain(&format!("cannot write the recording: {error}"));
            *logger = None;
        }
    }
}

fn start(runtime_host: Host) -> Result<(), Failure> {
    let (plan, stock_path) =
        PLAN.as_ref().zip(redirect::stock_jit()).ok_or("the recorder was loaded without a plan")?;
    let host = WatchedHost::new(runtime_host);
    let stock = Library::load(stock_path)?.start(host.host())?;
    STOCK.get_or_init(|| stock);
    let log = Log::open(plan)?;
    let interface = stock.interface();
    let started = Message::Started(stock_path.to_owned(), InterfaceGuid(interface.guid()), host.settings());
    log.write(|logger| logger.write(&started));
    let role = match &plan.task {
        Task::Record(plan) => {
            Role::Record(Box::new(record::Recorder::new(plan, log, interface, stock_path, &host.settings())?))
        }
        Task::Run(plan) => match run::Runner::new(plan, log, stock, runtime_host)? {
            Some(runner) => Role::Run(runner),
            None => return Ok(()),
        },
        Task::Measure(plan) => Role::Measure(measure::Meter::new(plan, log, interface, stock_path, runtime_host)?),
    };
    ROLE.get_or_init(|| role);
    Ok(())
}

struct Shim;

impl Jit for Shim {
    fn interface() -> Option<&'static Interface> {
        redirect::interface()
    }

    fn startup(host: Host) {
        if let Err(error) = start(host) {
            complain(&error);
        }
    }

    fn compile<'a>(info: JitInfo<'a>, method: &MethodInfo<'a>) -> Compiled {
        let stock = *STOCK.get().ok_or(JitResult::INTERNAL_ERROR)?;
        match ROLE.get() {
            Some(Role::Record(recorder)) => recorder.compile(stock, info, method),
            Some(Role::Run(runner)) => runner.compile(stock, info, method),
            Some(Role::Measure(meter)) => meter.compile(stock, info, method),
            None => stock.compile(info, method),
        }
    }

    fn shutdown() {
        STOCK.get().inspect(|stock| stock.shutdown());
    }
}

jit_ee::export_jit!(Shim);
