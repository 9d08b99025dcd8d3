//! The files for other tools that a run can leave besides its reports: listings and lists of contexts.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_reports::listing::for_jit_analyze;
use jit_reports::{Comparison, ContextId, Outcome, Paired, Replay, Sides};

use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::workers::lock;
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
        if self.mcl.is_some() {
            let is_one = Corpus::open(corpus)?.members.len() == 1;
            ensure!(is_one, "--mcl needs one collection, since it lists numbers only");
        }
        self.listings.iter().try_for_each(|folder| create_folder(folder))
    }

    pub fn write_replay_mcl(&self, replay: &Replay) -> Result<()> {
        self.write_mcl(replay.methods.iter(), |method| is_trouble(&method.outcome).then_some(method.id.context))
    }

    pub fn write_comparison(&self, comparison: &Comparison) -> Result<()> {
        self.write_mcl(comparison.contexts(), |context| match context {
            Paired::Compared(method) => method.code_differs.then_some(method.id.context),
            Paired::LeftOut(left_out) => (is_trouble(&left_out.outcomes.base) || is_trouble(&left_out.outcomes.diff))
                .then_some(left_out.id.context),
        })?;
        let Some(folder) = &self.listings else { return Ok(()) };
        let create = |side| ListingFolder::create(folder.join(side), comparison.sources().map(|source| &source.name));
        let folders = Sides::new(create("base")?, create("diff")?);
        for method in comparison.methods.iter() {
            let method = method?;
            if let Some(listings) = &method.listings {
                folders.base.write(&method.id, &listings.base)?;
                folders.diff.write(&method.id, &listings.diff)?;
            }
        }
        folders.base.finish().and(folders.diff.finish())
    }

    /// Lists the number that `choose` gives for each context, if it gives one.
    fn write_mcl<T>(
        &self,
        contexts: impl Iterator<Item = io::Result<T>>,
        choose: impl Fn(T) -> Option<u32>,
    ) -> Result<()> {
        let Some(path) = &self.mcl else { return Ok(()) };
        output::write_with(path, |out| {
            for context in contexts {
                choose(context?).map_or(Ok(()), |number| writeln!(out, "{number}"))?;
            }
            Ok(())
        })
    }
}

/// Whether a context belongs in an `.mcl` file for that outcome alone.
fn is_trouble(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed { .. } | Outcome::Missing { .. })
}

/// A folder with a subfolder of listings for each collection.
pub struct ListingFolder {
    path: PathBuf,
    /// For each subfolder, whether this run has written the context of each number.
    written: Mutex<BTreeMap<PathBuf, Vec<bool>>>,
}

impl ListingFolder {
    pub fn create<'a>(path: PathBuf, collections: impl Iterator<Item = &'a String>) -> Result<Self> {
        let written: BTreeMap<_, _> = collections.map(|name| (subfolder(&path, name), Vec::new())).collect();
        written.keys().try_for_each(|folder| create_folder(folder))?;
        Ok(Self { path, written: Mutex::new(written) })
    }

    pub fn write(&self, id: &ContextId, listing: &str) -> Result<()> {
        let folder = subfolder(&self.path, &id.collection);
        let number = id.context as usize;
        output::write_file(&folder.join(format!("{number}.{LISTING_EXTENSION}")), for_jit_analyze(listing))?;
        let mut written = lock(&self.written);
        let is_written = written.entry(folder).or_default();
        is_written.resize(is_written.len().max(number + 1), false);
        is_written[number] = true;
        Ok(())
    }

    /// Removes an earlier run's listings of the same collections, which jit-analyze would count too.
    pub fn finish(self) -> Result<()> {
        for (folder, is_written) in self.written.into_inner()? {
            let is_stale = |path: &PathBuf| listing_number(path).is_some_and(|n| is_written.get(n) != Some(&true));
            for stale in fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(is_stale) {
                fs::remove_file(&stale).with_context(|| format!("cannot remove {}", stale.display()))?;
            }
        }
        Ok(())
    }
}

/// A saved result may give a collection any name, and none may lead out of `folder`.
fn subfolder(folder: &Path, collection: &str) -> PathBuf {
    folder.join(if collection == ".." { "__".into() } else { collection.replace('/', "_") })
}

fn listing_number(path: &Path) -> Option<usize> {
    path.extension().filter(|&extension| extension == LISTING_EXTENSION)?;
    path.file_stem()?.to_str()?.parse().ok()
}

fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}
