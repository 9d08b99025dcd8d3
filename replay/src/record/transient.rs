//! A recording of assemblies that lasts for one command, and leaves no file behind however that ends.

use std::collections::BTreeMap;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jit_collections::live::Occasion;
use jit_collections::{Conditions, Writer};

use super::{Recorder, pmi};
use crate::engine::jits::{Jit, JitName};
use crate::host::dotnet::Dotnet;
use crate::os::NamelessFile;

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
        let vector_bits = jit.machine().is_arm64().then_some(128);
        let conditions = Conditions { survey: true, vector_bits, ..Default::default() };
        let mut recorder = Recorder::new(conditions, &std::env::temp_dir())?;
        if !is_stock {
            recorder.rehearse(jit, Occasion::Always)?;
        }
        let warnings = driver.record(&recorder)?;
        let file = NamelessFile::in_memory(c"recording", &[])?;
        let mut writer = Writer::new(BufWriter::new(&file.0))?;
        recorder.write(&mut writer, Some(driver.subject())).context("cannot keep the recording")?;
        if writer.context_count() == 0 {
            bail!("{}: {}", path.display(), warnings.first().map_or("no method can be compiled", String::as_str));
        }
        writer.finish()?;
        Ok(Self { file, mvids: driver.mvids().collect(), warnings })
    }
}
