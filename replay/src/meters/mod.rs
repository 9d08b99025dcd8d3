//! Measuring what a compile costs the JIT, leaving out the harness's answers to its questions.
//!
//! The command chooses a meter with [`MeterArgs`]; each worker process then runs it as a [`Gauge`].

mod clock;
mod conditions;
mod counters;
mod functions;
mod valgrind;
mod valgrind_tool;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use jit_ee::server::Hooks;
use jit_reports::Meter;
use serde::{Deserialize, Serialize};

pub use conditions::{repeatably, set_environment};
pub use counters::probe as probe_counters;
pub use functions::{Counts, Function, FunctionTable};
pub use valgrind_tool::ValgrindTool;

const INEXACT_COUNTERS: &str =
    "Hardware counts do not repeat exactly. For a limit as tight as +0%, install Valgrind and use --meter valgrind.";

/// The value of `--meter`.
#[derive(Clone, Copy, ValueEnum)]
enum MeterChoice {
    /// The first of the others that this machine offers
    Auto,
    /// Instructions, exactly repeatable, at several times the run time
    Valgrind,
    /// Instructions, from the processor's counters, which do not repeat exactly
    Counters,
    /// CPU time, repeated, with a confidence interval
    Time,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Measuring the JIT's work")]
pub struct MeterArgs {
    /// What to measure it with
    #[arg(long, default_value = "auto")]
    meter: MeterChoice,

    /// How many times the time meter compiles each context, after once to warm up
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(2..=1000))]
    rounds: u32,
}

/// The meter of a comparison of two JITs.
#[derive(Args)]
pub struct ExplainedMeterArgs {
    #[command(flatten)]
    pub meter: MeterArgs,

    /// Attribute the change in instructions to the JIT's functions and, for jit-core, its passes (needs Valgrind)
    #[arg(long)]
    explain: bool,
}

impl ExplainedMeterArgs {
    /// Whether the user has asked for a meter.
    pub fn are_given(&self) -> bool {
        self.explain || !matches!(self.meter.meter, MeterChoice::Auto)
    }

    pub fn choose(&self) -> Result<(Metering, Option<String>)> {
        if !self.explain {
            return self.meter.choose();
        }
        ensure!(
            matches!(self.meter.meter, MeterChoice::Auto | MeterChoice::Valgrind),
            "--explain needs --meter valgrind, which alone knows where instructions go"
        );
        ValgrindTool::get().context("--explain needs Valgrind")?;
        let meter = Meter::Valgrind;
        Ok((Metering { meter, rounds: 1, explain: true, machine: conditions::fingerprint(meter) }, None))
    }
}

impl MeterArgs {
    /// The time meter, whatever else the machine offers.
    pub fn repeated_time(&self) -> Metering {
        Metering { rounds: self.rounds, ..Metering::PLAIN }
    }

    /// A meter that works on this machine, and a note for the report if it is not exact.
    pub fn choose(&self) -> Result<(Metering, Option<String>)> {
        let counters = || probe_counters().map(|()| Meter::Counters).context("no hardware counters");
        let valgrind = || ValgrindTool::get().map(|_| Meter::Valgrind);
        let mut note = None;
        let meter = match self.meter {
            MeterChoice::Time => Meter::Time,
            MeterChoice::Counters => counters()?,
            MeterChoice::Valgrind => valgrind()?,
            MeterChoice::Auto => valgrind().unwrap_or_else(|no_valgrind| {
                counters().unwrap_or_else(|no_counters| {
                    note = Some(format!("Time was measured, as {no_valgrind} and there are {no_counters:#}."));
                    Meter::Time
                })
            }),
        };
        if meter == Meter::Counters {
            note = Some(INEXACT_COUNTERS.to_owned());
        }
        let rounds = if meter == Meter::Time { self.rounds } else { 1 };
        Ok((Metering { meter, rounds, explain: false, machine: conditions::fingerprint(meter) }, note))
    }
}

/// How the cost of compiling is measured.
#[derive(Clone, Copy, Hash)]
pub struct Metering {
    pub meter: Meter,
    /// How many times each context is measured. Only time needs more than once.
    pub rounds: u32,
    /// Whether Valgrind counts each function and pass.
    pub explain: bool,
    /// Counts can be set against each other only if this is the same.
    machine: u64,
}

impl Metering {
    /// One timed compile of each context, which costs next to nothing.
    pub const PLAIN: Self = Self { meter: Meter::Time, rounds: 1, explain: false, machine: 0 };
}

/// What one compile cost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// CPU time, under the time meter.
    pub nanoseconds: Option<u64>,
    pub instructions: Option<u64>,
    /// The counters of a [`FunctionTable`] that are not zero, by index.
    pub breakdown: Vec<(u32, u64)>,
}

/// A running meter. It belongs to the thread that started it.
pub enum Gauge {
    Clock,
    Counters(counters::Counter),
    Valgrind(valgrind::Counters),
}

impl Gauge {
    /// `library` is the JIT, already loaded. With `functions`, Valgrind counts each of them and each pass.
    pub fn start(meter: Meter, library: &Path, functions: &[Function]) -> Result<Self> {
        Ok(match meter {
            Meter::None | Meter::Time => Self::Clock,
            Meter::Counters => Self::Counters(counters::Counter::instructions()?),
            Meter::Valgrind => Self::Valgrind(valgrind::Counters::start(library, functions)?),
        })
    }

    /// Measures `compile`, which must call the hooks if it is given any.
    pub fn measure<T>(&self, compile: impl FnOnce(Option<Hooks>) -> T) -> Result<(T, Cost)> {
        if !matches!(self, Self::Clock) {
            conditions::wipe_memory();
        }
        Ok(match self {
            Self::Clock => {
                let (result, nanoseconds) = clock::measure(|hooks| compile(Some(hooks)));
                (result, Cost { nanoseconds: Some(nanoseconds), ..Cost::default() })
            }
            Self::Counters(counter) => {
                let (result, count) = counter.measure(|hooks| compile(Some(hooks)));
                let count = count.ok_or_else(|| anyhow!("the kernel took the counter away; use --meter valgrind"))?;
                (result, Cost { instructions: Some(count), ..Cost::default() })
            }
            Self::Valgrind(counters) => counters.measure(|| compile(None)),
        })
    }
}
