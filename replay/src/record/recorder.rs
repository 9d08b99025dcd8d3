//! A recording in progress, and how it becomes a collection.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail};
use jit_collections::live::{Occasion, RecordPlan, Rehearsal, Task, log};
use jit_collections::{Assemblies, Conditions, InterfaceGuid, Origin, Process, RehearsedJit, Writer};
use jit_ee::Interface;

use super::live::{self, Briefing, Session};
use crate::engine::jits::{Jit, JitName};
use crate::host::{dotnet, output};
use crate::os::{NamelessFile, Signals};

/// A recording in progress.
pub struct Recorder {
    session: Session,
    pub plan: RecordPlan,
    /// Settings for the stock JIT, over those of the environment.
    pub settings: Vec<(String, String)>,
    conditions: Conditions,
    /// What the plan's rehearsals load, each with the digest of its JIT.
    libraries: Vec<(NamelessFile, String)>,
    /// Why a rehearsal does not suit a version, which is news only if a process of that version is recorded.
    refusals: Vec<(Option<&'static Interface>, anyhow::Error)>,
}

impl Recorder {
    /// Records under `conditions`, with no rehearsal yet. The log takes up room in `folder`.
    pub fn new(conditions: Conditions, folder: &Path) -> Result<Self> {
        let plan = RecordPlan {
            survey: conditions.survey,
            assemblies: conditions.only.clone(),
            withhold_others: !conditions.only.is_empty(),
            static_values: conditions.static_values,
            ..Default::default()
        };
        let conditions = Conditions { rehearsals: Vec::new(), ..conditions };
        Ok(Self {
            session: Session::new(folder)?,
            plan,
            settings: Vec::new(),
            conditions,
            libraries: Vec::new(),
            refusals: Vec::new(),
        })
    }

    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    /// Records the questions of `jit` too, in the processes that it fits. Its settings need not suit every version.
    pub fn rehearse(&mut self, jit: &Jit, occasion: Occasion) -> Result<()> {
        let builds = jit.for_each_version();
        let refusal = |build: &Jit| Some((build.interface, self.rehearse_build(build, occasion).err()?));
        let mut refusals = Vec::from_iter(builds.iter().filter_map(refusal));
        if !refusals.is_empty() && refusals.len() == builds.len() {
            return Err(refusals.remove(0).1);
        }
        self.refusals.extend(refusals);
        Ok(())
    }

    fn rehearse_build(&mut self, jit: &Jit, occasion: Occasion) -> Result<()> {
        let Briefing { interface, settings, instruction_sets } = live::brief(jit)?;
        let mut earlier = self.plan.rehearsals.iter().zip(&self.libraries);
        if earlier
            .any(|(known, (_, digest))| (digest, &known.settings, known.occasion) == (&jit.digest, &settings, occasion))
        {
            return Ok(());
        }
        let copy = NamelessFile::in_memory(c"rehearsal", &std::fs::read(&jit.library)?)?;
        let name = match &jit.name {
            JitName::Library(path) => format!("./{}", path.file_name().unwrap_or_default().display()),
            other => other.to_string(),
        };
        let remembered = Process { settings: settings.clone(), ..Default::default() }.replayed_settings().collect();
        let rehearsed = RehearsedJit { jit: name.clone(), settings: remembered, occasion };
        if !self.conditions.rehearsals.contains(&rehearsed) {
            self.conditions.rehearsals.push(rehearsed);
        }
        let interface = InterfaceGuid(interface.guid());
        self.plan.rehearsals.push(Rehearsal {
            name,
            library: copy.path(),
            interface,
            settings,
            occasion,
            instruction_sets,
        });
        self.libraries.push((copy, jit.digest.clone()));
        Ok(())
    }

    /// Has `command` recorded. It needs the returned file for as long as it runs.
    pub fn attach(&self, command: &mut Command, plan: RecordPlan) -> Result<NamelessFile> {
        command.envs(self.settings.iter().map(|(name, value)| (format!("DOTNET_{name}"), value)));
        command.envs(self.conditions.vector_bits.map(|bits| ("DOTNET_MaxVectorTBitWidth", bits.to_string())));
        if self.conditions.optimized {
            command.envs(live::OPTIMIZED);
        }
        self.session.attach(command, Task::Record(plan))
    }

    /// Records the user's `command` as it runs, to its end. `dotnet` is what the user gave as `--dotnet`.
    pub fn record_program(
        &self,
        command: &mut Command,
        dotnet: Option<&Path>,
        signals: &Signals,
    ) -> Result<ExitStatus> {
        let _plan = self.attach(command, RecordPlan { spares_program: true, ..self.plan.clone() })?;
        let status = signals.run(command)?;
        if dotnet.is_some() || !self.refusals.is_empty() {
            let stock = self.session.stock_jits()?;
            let versions = live::versions(&stock);
            let refusals = self.refusals.iter().filter(|(version, _)| version.is_some_and(|it| versions.contains(&it)));
            let warnings = refusals.map(|(_, why)| format!("{why:#}")).chain(live::runtime_passed_over(dotnet, &stock));
            warnings.for_each(|warning| output::note(&format!("{}{warning}", log::WARNING)));
        }
        Ok(status)
    }

    /// The assembly and token of each method that has a context so far.
    pub fn definitions(&self) -> Result<std::collections::BTreeSet<(String, jit_ee::Token)>> {
        Ok(log::summaries(&self.session.log()?).map(|summary| (summary.assembly, summary.token)).collect())
    }

    /// Adds what was recorded to `writer`, unless it is incomplete. `assemblies` are the subject of `--pmi`.
    pub fn write(&self, writer: &mut Writer<impl Write>, assemblies: Option<Assemblies>) -> Result<()> {
        let (warnings, errors): (Vec<_>, Vec<_>) =
            self.session.complaints()?.into_iter().partition(|complaint| complaint.starts_with(log::WARNING));
        warnings.iter().for_each(|warning| output::note(warning));
        if let Some(error) = errors.first() {
            bail!("{error}");
        }
        self.write_unchecked(writer, assemblies)
    }

    /// What the recorder has said in the recorded processes.
    pub fn complaints(&self) -> Result<std::collections::BTreeSet<String>> {
        self.session.complaints()
    }

    /// The same as [`write`](Self::write), for a caller that has dealt with the complaints.
    pub fn write_unchecked(&self, writer: &mut Writer<impl Write>, assemblies: Option<Assemblies>) -> Result<()> {
        let origin = Origin { assemblies, conditions: self.conditions.clone() };
        Ok(log::copy_contexts(&self.session.log()?, writer, &origin, describe)?)
    }

    /// Writes the collection, unless it is incomplete or, for the reason `if_empty`, has nothing in it.
    pub fn save(&self, path: &Path, assemblies: Option<Assemblies>, if_empty: &str) -> Result<()> {
        let count = output::write_collection(path, |writer| {
            self.write(writer, assemblies).with_context(|| format!("{} was not written", path.display()))?;
            anyhow::ensure!(writer.context_count() > 0, "nothing was recorded: {if_empty}");
            Ok(())
        })?;
        output::note(&format!("Recorded {count} contexts in {}.", path.display()));
        Ok(())
    }
}

/// A runtime's folder is named after its version.
fn describe(jit: &Path) -> Process {
    let folder = jit.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let runtime_version =
        if folder.starts_with(|c: char| c.is_ascii_digit()) { &folder } else { "self-contained" }.to_owned();
    Process { runtime_version, jit_build_id: dotnet::build_id(jit).unwrap_or_default(), ..Default::default() }
}
