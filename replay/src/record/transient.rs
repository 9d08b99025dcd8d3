//! A recording of assemblies that lasts for one command, and leaves no file behind however that ends.

use std::io::BufWriter;

use anyhow::{Context, Result};
use jit_collections::live::Occasion;
use jit_collections::{Conditions, Process, Writer};

use super::Recorder;
use super::pmi::{Driver, Plan, Recorded};
use crate::engine::jits::{Jit, JitName};
use crate::engine::workers::{Counterpart, Insight, settings};
use crate::os::NamelessFile;

pub struct Recording {
    /// Nothing if no method could be compiled.
    pub file: Option<NamelessFile>,
    pub recorded: Recorded,
}

impl Recording {
    /// Records the methods of `plan`, with all that `jit` will ask.
    pub fn of(driver: &Driver, plan: Plan, jit: &Jit) -> Result<Self> {
        let mut recorder = Self::recorder(&plan, jit)?;
        if !is_stock(jit) {
            recorder.rehearse(jit, Occasion::Always)?;
        }
        Self::make(driver, plan, &recorder)
    }

    /// The same for code that is to be compared with another process's. If it can, the runtime's own compile makes that
    /// code, so that neither a survey nor a replay is needed.
    pub fn for_comparison(driver: &Driver, plan: Plan, jit: &Jit) -> Result<Self> {
        if !is_stock(jit) || driver.runs_code(&plan) {
            return Self::of(driver, plan, jit);
        }
        let mut recorder = Self::recorder(&plan, jit)?;
        (recorder.plan.compiles_for_comparison, recorder.plan.survey) = (true, false);
        let is_set = |name: &str| {
            ["DOTNET_", "COMPlus_"].iter().any(|start| std::env::var_os(format!("{start}{name}")).is_some())
        };
        let defaults = settings::defaults(Counterpart::OtherProcess).filter(|(name, _)| !is_set(name));
        recorder.settings.extend(defaults.chain(Insight::Sources.settings()));
        Self::make(driver, plan, &recorder)
    }

    fn recorder(plan: &Plan, jit: &Jit) -> Result<Recorder> {
        let static_values = plan.constructors.is_some();
        let vector_bits = jit.machine().is_arm64().then_some(128);
        let conditions = Conditions { survey: true, vector_bits, static_values, ..Default::default() };
        let mut recorder = Recorder::new(conditions, &std::env::temp_dir())?;
        recorder.settings = runtime_settings(jit);
        Ok(recorder)
    }

    fn make(driver: &Driver, plan: Plan, recorder: &Recorder) -> Result<Self> {
        let recorded = driver.record_plan(plan, recorder)?;
        let file = NamelessFile::in_memory(c"recording", &[])?;
        let mut writer = Writer::hasty(BufWriter::new(&file.0))?;
        recorder.write(&mut writer, Some(recorded.subject.clone())).context("cannot keep the recording")?;
        let has_contexts = writer.context_count() > 0;
        writer.finish()?;
        Ok(Self { file: has_contexts.then_some(file), recorded })
    }
}

fn is_stock(jit: &Jit) -> bool {
    jit.name == JitName::RyuJit && jit.options.is_empty() && jit.target.is_none()
}

/// The options that the runtime must be given too. It is the runtime that acts on some, such as `EnableAVX2`, and tells
/// the JIT the result. The installed JIT takes the rest; another's would mean nothing to it, or something else.
fn runtime_settings(jit: &Jit) -> Vec<(String, String)> {
    let options = jit.options.iter().filter(|option| jit.name == JitName::RyuJit || option.is_for_the_runtime());
    let settings = options.map(|option| (option.name.clone(), option.value.clone())).collect();
    Process { settings, ..Default::default() }.replayed_settings().collect()
}
