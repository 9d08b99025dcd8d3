//! The worker process: it loads one JIT, and compiles the contexts that it is told to.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use jit_collections::{Context, Process};
use jit_ee::server::{Replay, Symbol};
use jit_ee::{Compiler, Library, SettingsHost};

use super::protocol::{self, Acknowledgement, Compilation, Counterpart, Job, NoCode, Setup};
use super::results::Outbox;
use super::schedule::BLOCKS_PER_BATCH;
use super::{Insight, isa, misses, settings, status};
use crate::disasm::Helpers;
use crate::engine::corpus;
use crate::host::output;
use crate::meters::{self, Gauge};
use crate::os::process;

const NOT_FOR_USERS: &str = "a worker is started by other commands";

/// Serves the command at the other end of standard input until it hangs up.
pub fn serve() -> Result<()> {
    let mut channel = Channel::take_over().context(NOT_FOR_USERS)?;
    let setup: Setup = protocol::receive(&mut channel.socket).context(NOT_FOR_USERS)?;
    let served = meters::repeatably(setup.meter, || {
        let mut driver = Driver::start(setup)?;
        let mut next = channel.next_job();
        while let Some(job) = next {
            next = driver.serve_collection(job, &mut channel)?;
        }
        Ok(())
    });
    served.or_else(|error| channel.acknowledge(Err(output::one_line(&error))))
}

pub(super) fn compile_here(setup: Setup, insight: Insight, member: &corpus::Member, index: u32) -> Result<Compilation> {
    let mut reader = member.collection.reader();
    let context = reader.context(index as usize).with_context(|| member.unreadable())?;
    Driver::start(setup)?.compile(&context, insight, || member.unreadable())
}

struct Channel {
    socket: BufReader<UnixStream>,
    results: Outbox,
}

impl Channel {
    /// Moves the results away from standard output, where a JIT may print. What it prints goes to standard error.
    fn take_over() -> io::Result<Self> {
        let socket = BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into());
        let results = Outbox::new(io::stdout().as_fd().try_clone_to_owned()?.into())?;
        process::print_to_standard_error()?;
        process::forbid_core_dumps()?;
        Ok(Self { socket, results })
    }

    fn acknowledge(&mut self, acknowledgement: Acknowledgement) -> Result<()> {
        protocol::send(self.socket.get_mut(), &acknowledgement)
    }

    /// Reports the last order done, and waits for another.
    fn next_job(&mut self) -> Option<Job> {
        self.acknowledge(Ok(())).ok()?;
        protocol::receive(&mut self.socket).ok()
    }
}

struct Driver {
    setup: Setup,
    library: Library,
    compiler: Compiler,
    /// The process whose recorded settings the JIT has now.
    process: Process,
    /// What it is asked for now.
    insight: Insight,
    /// Those for the process's settings. A host is never freed, and the insight may change with each job.
    hosts: BTreeMap<Insight, &'static SettingsHost>,
    gauge: Gauge,
    replay: Replay,
    is_warm: bool,
}

impl Driver {
    fn start(setup: Setup) -> Result<Self> {
        let path = Path::new(&setup.library);
        let library = Library::load(path)?;
        let started = settings::start(
            &library,
            &setup.jit_name,
            settings::defaults(setup.counterpart),
            &setup.options,
            setup.target,
        )?;
        let mut replay = Replay::default();
        if let Some(target) = setup.target.filter(|_| !started.reads_target_option) {
            let interface = started.compiler.interface();
            let adjust = isa::adjustment(target, interface)
                .with_context(|| format!("{} cannot target {target}", settings::title(&setup.jit_name, interface)))?;
            replay.instruction_sets = Some(Box::new(adjust));
        }
        let gauge = Gauge::start(setup.meter, path, &setup.functions)?;
        Ok(Self {
            setup,
            library,
            compiler: started.compiler,
            process: Process::default(),
            insight: Insight::Nothing,
            hosts: [(Insight::Nothing, started.host)].into(),
            gauge,
            replay,
            is_warm: false,
        })
    }

    /// Does `job` and those after it that use the same collection. Gives the first that does not.
    fn serve_collection(&mut self, mut job: Job, channel: &mut Channel) -> Result<Option<Job>> {
        let file = job.collection.clone();
        let path = file.as_deref().map(Path::new);
        let unreadable = || corpus::unreadable(path);
        let collection = corpus::open_collection(path)?;
        ensure!(collection.content_hash() == job.content_hash, "{}: it changed during the run", unreadable());
        let mut reader = match self.setup.counterpart {
            Counterpart::Execution => collection.reader().for_jumping(),
            Counterpart::SameContext => collection.reader().keeping(BLOCKS_PER_BATCH),
            _ => collection.reader(),
        };
        loop {
            for &index in &job.indices {
                let mut context = reader.context(index as usize).with_context(unreadable)?;
                if self.setup.counterpart == Counterpart::OtherProcess {
                    context = context.regardless_of_addresses();
                }
                let compilation = self.compile(&context, job.insight, unreadable)?;
                channel.results.add(&compilation)?;
            }
            match channel.next_job() {
                Some(next) if next.collection == file => job = next,
                other => return Ok(other),
            }
        }
    }

    fn compile(&mut self, context: &Context, insight: Insight, unreadable: impl Fn() -> String) -> Result<Compilation> {
        let own = self.compiler.interface();
        if context.process().interface_guid.0 != own.guid() {
            let reason = jit_reports::Outcome::misfit_reason(context.process().interface(), own);
            return Ok(Compilation::new(Err(NoCode::Declined(reason))));
        }
        self.adopt_settings(context.process(), insight)?;
        // The first context must not be charged for what the JIT does only once.
        if self.setup.meter.counts_instructions() && !std::mem::replace(&mut self.is_warm, true) {
            self.replay.hooks = None;
            context.replay(&mut self.replay, self.compiler).with_context(&unreadable)?;
        }
        SettingsHost::take_slab_bytes();
        let (outcome, cost) = self.gauge.measure(|hooks| {
            // Part of a compile is not worth measuring.
            self.replay.hooks = hooks.filter(|_| insight != Insight::OnlyStages);
            context.replay(&mut self.replay, self.compiler)
        })?;
        let (outcome, recorded) =
            outcome.and_then(|outcome| Ok((outcome, context.recorded_status()?))).with_context(&unreadable)?;
        let mut compilation = status::judge(outcome, &recorded, cost, SettingsHost::take_slab_bytes() as u64)?;
        if let (Ok(code), Counterpart::Recorded) = (&compilation.result, self.setup.counterpart) {
            compilation.same_as_recorded = *code == context.recorded().with_context(&unreadable)?.code;
        }
        if let Err(NoCode::Missing(question)) = &mut compilation.result {
            *question = misses::spell(question, &self.replay.missed_arguments, context);
        }
        if self.setup.counterpart == Counterpart::Execution {
            let pooled =
                context.pooled_answers().into_iter().map(|(key, answer)| (key.into(), answer.into())).collect();
            return Ok(Compilation { pooled, ..compilation });
        }
        Ok(Compilation { pooled: pooled_addresses(context), helpers: Helpers::of(context), ..compilation })
    }

    fn adopt_settings(&mut self, process: &Process, insight: Insight) -> Result<()> {
        if process.settings != self.process.settings {
            self.process = process.clone();
            self.hosts.clear();
        } else if insight == self.insight {
            return Ok(());
        }
        self.compiler = match self.hosts.get(&insight) {
            Some(host) => self.library.start(host.host())?,
            None => {
                let Setup { jit_name, options, target, counterpart, .. } = &self.setup;
                let all = settings::defaults(*counterpart).chain(process.replayed_settings()).chain(insight.settings());
                let started = settings::start(&self.library, jit_name, all, options, *target)?;
                self.hosts.insert(insight, started.host);
                started.compiler
            }
        };
        self.insight = insight;
        self.replay.keeps_sources = insight.has_sources();
        self.is_warm = false;
        Ok(())
    }
}

fn pooled_addresses(context: &Context) -> Vec<(Vec<u8>, Vec<u8>)> {
    let gives_address = |&(key, answer): &(&[u8], &[u8])| {
        let mut found = false;
        Symbol::find_all(key, answer, |_, _| found = true);
        found
    };
    context
        .pooled_answers()
        .into_iter()
        .filter(gives_address)
        .map(|(key, answer)| (key.into(), answer.into()))
        .collect()
}
