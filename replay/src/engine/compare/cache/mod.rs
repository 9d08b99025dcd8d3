//! The cache of one JIT's results, so that the edit-and-diff loop pays only for the side that changed.
//!
//! There is one file for each combination of JIT build, options, target, meter, insight, collection and build of this program.
//! It holds whichever contexts have been compiled so far.

mod file;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use jit_ee::Interface;

use self::file::CacheFile;
use crate::engine::corpus::Corpus;
use crate::engine::jits::Jit;
use crate::engine::workers::{Batch, Compilation, Insight, NoCode};
use crate::host::{cache, output};
use crate::meters::Metering;

pub struct ResultCache {
    folder: PathBuf,
    limit: u64,
    /// By the content hash of the collection.
    files: BTreeMap<u64, CacheFile>,
    hits: AtomicUsize,
}

impl ResultCache {
    /// Nothing if there is no room for a cache, or no folder.
    pub fn open(jit: &Jit, metering: Metering, insight: Insight, corpus: &Corpus) -> Result<Option<Self>> {
        let limit = cache::limit()?;
        let Some(folder) = cache::folder("results").ok().filter(|_| limit > 0) else { return Ok(None) };
        let program = fs::metadata("/proc/self/exe")?;
        // The user's description of a version shapes the results as the JIT does.
        let descriptions = Vec::from_iter(Interface::described_files().iter().map(|path| fs::read(path).ok()));
        let common = (
            descriptions,
            &jit.digest,
            &jit.options,
            jit.target,
            metering,
            insight,
            program.len(),
            program.modified()?,
        );
        let file = |hash: u64| (hash, CacheFile::open(folder.join(cache::key(&(&common, hash))), limit));
        let files = corpus.members.iter().map(|member| file(member.collection.content_hash())).collect();
        Ok(Some(Self { folder, limit, files, hits: AtomicUsize::new(0) }))
    }

    /// How many contexts the cache has served.
    pub fn hits(&self) -> usize {
        self.hits.load(Ordering::Relaxed)
    }

    /// A cached result has no time, which could only be set against another run's. Failures are not kept, since a time
    /// or memory limit may have caused them.
    pub fn get_or_compile(
        &self,
        batch: Batch,
        compile: impl FnOnce(&[u32]) -> Result<Vec<Compilation>>,
    ) -> Result<Vec<Compilation>> {
        let file = &self.files[&batch.member.collection.content_hash()];
        let mut results = file.get(batch.indices);
        results.values_mut().for_each(|cached| cached.cost.nanoseconds = None);
        self.hits.fetch_add(results.len(), Ordering::Relaxed);
        let absent: Vec<u32> = batch.indices.iter().copied().filter(|index| !results.contains_key(index)).collect();
        let fresh = compile(&absent)?;
        let lasting =
            absent.iter().copied().zip(&fresh).filter(|(_, new)| !matches!(new.result, Err(NoCode::Failed(_))));
        file.add(&lasting.collect::<Vec<_>>());
        results.extend(absent.into_iter().zip(fresh));
        Ok(results.into_values().collect())
    }

    /// A cache that cannot be written costs the next run time, and this one only a warning.
    pub fn save(&self) {
        let saved = self.files.values().try_for_each(CacheFile::save);
        if let Err(error) = saved.and_then(|()| cache::evict(&self.folder, self.limit)) {
            output::note(&format!("warning: results were not cached: {}", output::one_line(&error)));
        }
    }
}
