//! `--profile`: weighing a comparison by a real run.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_reports::{Comparison, Profile, Saved};

use super::saved;

#[derive(Args)]
pub struct ProfileArgs {
    /// Rank the changed methods by their share of a run, from a result of `measure`
    #[arg(long, value_name = "F.json", help_heading = "Reports (a file named - is standard output)")]
    profile: Option<PathBuf>,
}

/// The profile, if one was named.
pub struct Scales(Option<Profile>);

impl ProfileArgs {
    /// Called before the comparison is made, so that a wrong file costs no time.
    pub fn read(&self) -> Result<Scales> {
        let Some(path) = &self.profile else { return Ok(Scales(None)) };
        let profile = match saved::read_and_join(std::slice::from_ref(path))? {
            Saved::Comparison(result) => Profile::of(&result)?,
            _ => None,
        };
        let wrong = || format!("{} is no profile: write one with `measure --json`", path.display());
        Ok(Scales(Some(profile.with_context(wrong)?)))
    }
}

impl Scales {
    pub fn weigh(&self, comparison: &mut Comparison) -> Result<()> {
        if let Some(profile) = &self.0 {
            ensure!(comparison.execution.is_none(), "a result of `measure` has its own counts, and takes no --profile");
            comparison.profile = Some(profile.weigh(comparison)?);
        }
        Ok(())
    }
}
