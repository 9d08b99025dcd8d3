//! The user's descriptions of versions of the JIT-EE interface, which the recorder and the workers read too.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jit_ee::Interface;
use jit_ee::interface::DESCRIPTIONS_VARIABLE;

use super::input::{self, MIB};
use crate::os::{NamelessFile, process};

pub fn read(path: &Path) -> Result<Interface> {
    let text = input::read_text(path, MIB)?;
    Interface::parse(&text).map_err(|problem| anyhow!("cannot read {}: {problem}", path.display()))
}

/// Fails unless all can be used. Every process then reads the same copies, whatever its folder and whenever it starts.
pub fn adopt() -> Result<()> {
    let copies: Result<Vec<_>> = Interface::described_files().iter().map(|path| copy(&read(path)?)).collect();
    name(&copies.with_context(|| format!("{DESCRIPTIONS_VARIABLE} is not valid"))?)
}

/// Has the processes that we start use this description before any other, through a bridge even if it is the native one.
pub fn prefer(interface: &Interface) -> Result<()> {
    name(&[vec![copy(interface)?], Interface::described_files()].concat())
}

/// It lasts as long as this process.
fn copy(interface: &Interface) -> Result<PathBuf> {
    let text = interface.description().to_string();
    Ok(ManuallyDrop::new(NamelessFile::in_memory(c"description", text.as_bytes())?).path())
}

fn name(paths: &[PathBuf]) -> Result<()> {
    if !paths.is_empty() {
        process::set_variable(DESCRIPTIONS_VARIABLE, &std::env::join_paths(paths)?);
    }
    Ok(())
}
