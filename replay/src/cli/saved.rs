//! Reads the results that `summarize` and `gate --report` are given.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jit_reports::Saved;

use crate::host::kind::Kind;

/// Reads the JSON results at `paths` and joins them into one.
pub fn read_and_join(paths: &[PathBuf]) -> Result<Saved> {
    let read = |path: &Path| read(path).with_context(|| format!("cannot read {}", path.display()));
    let (first, rest) = paths.split_first().context("no result file was named")?;
    rest.iter().try_fold(read(first)?, |joined, path| {
        joined.join(read(path)?).with_context(|| format!("cannot join {} to the results before it", path.display()))
    })
}

/// A byte-order mark decides the encoding, which is otherwise UTF-8.
fn read(path: &Path) -> Result<Saved> {
    if let Some(kind) = path.is_file().then(|| Kind::of(path)).flatten().filter(|&kind| kind != Kind::Json) {
        bail!("not a result file: it is {kind}, and results are written with --json");
    }
    Ok(Saved::read(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))?)
}
