//! A recording in progress, and how it becomes a collection.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use jit_collections::Process;
use jit_collections::live::{Occasion, RecordPlan, Rehearsal, Task, log};

use super::live::{self, Session};
use crate::engine::jits::Jit;
use crate::host::embedded::NamelessFile;
use crate::host::{dotnet, output};

/// A recording in progress.
pub struct Recorder {
    pub session: Session,
    pub plan: RecordPlan,
    pub vector_bits: Option<String>,
    /// What the plan's rehearsals load.
    pub _libraries: Vec<NamelessFile>,
}

/// The rehearsal of `jit`, and the copy of its library that this loads.
pub fn rehearsal(jit: &Jit, occasion: Occasion) -> Result<(Rehearsal, NamelessFile)> {
    let settings = live::checked_settings(jit)?;
    let copy = NamelessFile::in_memory(c"rehearsal", &std::fs::read(&jit.library)?)?;
    Ok((Rehearsal { library: copy.path(), settings, occasion }, copy))
}

impl Recorder {
    /// Has `command` recorded. It needs the returned file for as long as it runs.
    pub fn attach(&self, command: &mut Command, plan: RecordPlan) -> Result<NamelessFile> {
        command.envs(self.vector_bits.iter().map(|bits| ("DOTNET_MaxVectorTBitWidth", bits)));
        self.session.attach(command, Task::Record(plan))
    }

    /// Writes the collection, unless it is incomplete or, for the reason `if_empty`, has nothing in it.
    pub fn save(&self, path: &Path, if_empty: &str) -> Result<()> {
        let (warnings, errors): (Vec<_>, Vec<_>) =
            self.session.complaints()?.into_iter().partition(|complaint| complaint.ends_with(log::LEFT_ALONE));
        warnings.iter().for_each(|warning| output::note(&format!("warning: {warning}")));
        if let Some(error) = errors.first() {
            bail!("{error}; {} was not written", path.display());
        }
        let log = self.session.log()?;
        let count = output::write_collection(path, |writer| {
            log::copy_contexts(&log, writer, describe).with_context(|| format!("cannot write {}", path.display()))?;
            anyhow::ensure!(writer.context_count() > 0, "nothing was recorded: {if_empty}");
            Ok(())
        })?;
        output::note(&format!("Recorded {count} contexts in {}.", path.display()));
        Ok(())
    }
}

/// A runtime's folder is named after its version.
pub fn describe(jit: &Path) -> Process {
    let folder = jit.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let runtime_version =
        if folder.starts_with(|c: char| c.is_ascii_digit()) { &folder } else { "self-contained" }.to_owned();
    Process { runtime_version, jit_build_id: dotnet::build_id(jit).unwrap_or_default(), settings: Vec::new() }
}
