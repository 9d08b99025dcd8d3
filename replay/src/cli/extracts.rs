//! The files for other tools that a run can leave besides its reports: listings and lists of contexts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_reports::{Comparison, ContextId, Method, Outcome};

use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::select::ContextSet;
use crate::host::output;

const LISTING_EXTENSION: &str = "dasm";

#[derive(Args, Clone)]
#[command(next_help_heading = "Files for other tools")]
pub struct ExtractArgs {
    /// Write listings that jit-analyze reads: DIR/{base,diff}/COLLECTION/N.dasm of those that differ, or for `replay`,
    /// DIR/COLLECTION/N.dasm of all
    #[arg(long, value_name = "DIR")]
    pub listings: Option<PathBuf>,

    /// List the contexts that failed, missed or differ, for -c and `mcs`
    #[arg(long, value_name = "F.mcl")]
    mcl: Option<PathBuf>,
}

impl ExtractArgs {
    /// Fails now if the files could not be written, so that a long run is not lost.
    pub fn check(&self, corpus: &CorpusArgs) -> Result<()> {
        if let Some(path) = &self.mcl {
            ensure!(
                Corpus::open(corpus)?.members.len() == 1,
                "--mcl needs one collection, since it lists numbers only"
            );
            output::check_writable(path)?;
        }
        self.listings.iter().try_for_each(|folder| create_folder(folder))
    }

    pub fn write_mcl(&self, numbers: impl IntoIterator<Item = u32>) -> Result<()> {
        let Some(path) = &self.mcl else { return Ok(()) };
        output::write_file(path, ContextSet::mcl_text(BTreeSet::from_iter(numbers)))
    }

    pub fn write_comparison(&self, comparison: &Comparison) -> Result<()> {
        let troubled =
            comparison.left_out.iter().filter(|c| is_trouble(&c.outcomes.base) || is_trouble(&c.outcomes.diff));
        self.write_mcl(comparison.differing().map(|m| m.id.context).chain(troubled.map(|c| c.id.context)))?;
        let Some(folder) = &self.listings else { return Ok(()) };
        let collections: Vec<_> = comparison.collections.iter().map(|totals| totals.source.name.as_str()).collect();
        let both =
            || comparison.methods.iter().filter_map(|Method { id, listings, .. }| Some((id, listings.as_ref()?)));
        write_listings(&folder.join("base"), &collections, both().map(|(id, texts)| (id, texts.base.as_str())))?;
        write_listings(&folder.join("diff"), &collections, both().map(|(id, texts)| (id, texts.diff.as_str())))
    }
}

/// Whether a context belongs in an `.mcl` file for that outcome alone.
pub fn is_trouble(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed { .. } | Outcome::Missing { .. })
}

/// An earlier run's listings of the same `collections` are removed afterwards, or jit-analyze would count them too.
pub fn write_listings<'a>(
    folder: &Path,
    collections: &[&str],
    listings: impl Iterator<Item = (&'a ContextId, &'a str)>,
) -> Result<()> {
    let subfolder = |collection: &str| folder.join(collection.replace('/', "_"));
    collections.iter().try_for_each(|collection| create_folder(&subfolder(collection)))?;
    let mut written = BTreeSet::new();
    for (id, text) in listings {
        let path = subfolder(&id.collection).join(format!("{}.{LISTING_EXTENSION}", id.context));
        output::write_file(&path, text)?;
        written.insert(path);
    }
    for collection in collections {
        let paths = fs::read_dir(subfolder(collection))?.flatten().map(|entry| entry.path());
        for stale in paths.filter(|path| is_listing(path) && !written.contains(path)) {
            fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
        }
    }
    Ok(())
}

fn is_listing(path: &Path) -> bool {
    let is_numbered = path.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| stem.parse::<u32>().is_ok());
    is_numbered && path.extension().is_some_and(|extension| extension == LISTING_EXTENSION)
}

fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}
