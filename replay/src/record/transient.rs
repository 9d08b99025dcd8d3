//! A recording of assemblies that lasts for one command, and leaves no file behind however that ends.

use std::collections::BTreeMap;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jit_collections::Writer;
use jit_collections::live::{Occasion, RecordPlan, log};

use super::recorder::describe;
use super::{Recorder, pmi, rehearsal};
use crate::engine::jits::{Jit, JitName};
use crate::host::dotnet::Dotnet;
use crate::host::embedded::NamelessFile;
use crate::record::live::Session;

pub struct Recording {
    pub file: NamelessFile,
    /// The MVID of each assembly, by name.
    pub mvids: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

impl Recording {
    /// Records every method of the assembly or folder at `path`, with all that `jit` will ask.
    pub fn of(path: &Path, references: &[PathBuf], dotnet: Dotnet, jit: &Jit) -> Result<Self> {
        let mut driver = pmi::Driver::new(dotnet, &[path.into()], references)?;
        driver.warms_up = true;
        let is_stock = jit.name == JitName::RyuJit && jit.options.is_empty() && jit.target.is_none();
        let (rehearsals, libraries) =
            (!is_stock).then(|| rehearsal(jit, Occasion::Always)).transpose()?.into_iter().unzip();
        let recorder = Recorder {
            session: Session::new(&std::env::temp_dir())?,
            plan: RecordPlan { survey: true, rehearsals, assemblies: Vec::new(), withhold_others: false },
            vector_bits: jit.machine().is_arm64().then(|| "128".into()),
            _libraries: libraries,
        };
        let warnings = driver.record(&recorder)?;
        if let Some(error) = recorder.session.complaints()?.iter().find(|text| !text.ends_with(log::LEFT_ALONE)) {
            bail!("{error}");
        }
        let file = NamelessFile::in_memory(c"recording", &[])?;
        let mut writer = Writer::new(BufWriter::new(&file.0))?;
        log::copy_contexts(&recorder.session.log()?, &mut writer, describe).context("cannot keep the recording")?;
        if writer.context_count() == 0 {
            bail!("{}: {}", path.display(), warnings.first().map_or("no method can be compiled", String::as_str));
        }
        writer.finish()?;
        Ok(Self { file, mvids: driver.mvids().collect(), warnings })
    }
}
