//! A recording of assemblies that lasts for one command, and leaves no file behind however that ends.

use std::collections::BTreeMap;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jit_collections::live::Occasion;
use jit_collections::{Conditions, Process, Writer};

use super::Recorder;
use super::pmi::{Driver, PassedOver};
use crate::engine::jits::{Jit, JitName};
use crate::host::dotnet::Dotnet;
use crate::os::NamelessFile;

/// How to record.
pub struct Request<'a> {
    pub references: &'a [PathBuf],
    pub dotnet: Dotnet,
    /// The JIT that will replay the recording.
    pub jit: &'a Jit,
    pub static_values: bool,
}

pub struct Recording {
    pub file: NamelessFile,
    /// The MVID of each assembly, by name.
    pub mvids: BTreeMap<String, String>,
    pub passed_over: Vec<PassedOver>,
    pub warnings: Vec<String>,
}

impl Recording {
    /// Records every method of the assembly or folder at `path`, with all that the request's JIT will ask.
    pub fn of(path: &Path, request: Request) -> Result<Self> {
        let Request { references, dotnet, jit, static_values } = request;
        let driver = Driver::new(dotnet, &[path.into()], references)?;
        let vector_bits = jit.machine().is_arm64().then_some(128);
        let conditions = Conditions { survey: true, vector_bits, static_values, ..Default::default() };
        let mut recorder = Recorder::new(conditions, &std::env::temp_dir())?;
        recorder.settings = runtime_settings(jit);
        let is_stock = jit.name == JitName::RyuJit && jit.options.is_empty() && jit.target.is_none();
        if !is_stock {
            recorder.rehearse(jit, Occasion::Always)?;
        }
        let recorded = driver.record(&recorder)?;
        let file = NamelessFile::in_memory(c"recording", &[])?;
        let mut writer = Writer::new(BufWriter::new(&file.0))?;
        recorder.write(&mut writer, Some(recorded.subject.clone())).context("cannot keep the recording")?;
        if writer.context_count() == 0 {
            let reason = recorded.warnings.first().cloned().or_else(|| recorded.shortfall());
            bail!("{}: {}", path.display(), reason.as_deref().unwrap_or("no method can be compiled"));
        }
        writer.finish()?;
        let mvids = recorded.subject.files.into_iter().map(|file| (file.name, file.mvid)).collect();
        Ok(Self { file, mvids, passed_over: driver.passed_over, warnings: recorded.warnings })
    }
}

/// The options that the runtime must be given too. It is the runtime that acts on some, such as `EnableAVX2`, and tells
/// the JIT the result. The installed JIT takes the rest; another's would mean nothing to it, or something else.
fn runtime_settings(jit: &Jit) -> Vec<(String, String)> {
    let options = jit.options.iter().filter(|option| jit.name == JitName::RyuJit || option.is_for_the_runtime());
    let settings = options.map(|option| (option.name.clone(), option.value.clone())).collect();
    Process { settings, ..Default::default() }.replayed_settings().collect()
}
