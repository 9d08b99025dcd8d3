//! The cache of one JIT's results, so that the edit-and-diff loop pays for one side only.
//!
//! There is one file for each combination of JIT build, options, target, meter, collection and build of this program.
//! It holds whichever contexts have been compiled so far.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::engine::corpus::Corpus;
use crate::engine::jits::Jit;
use crate::engine::workers::{self, Batch, Compilation, NoCode, lock};
use crate::host::{cache, output};
use crate::meters::Metering;

const FASTEST_COMPRESSION: i32 = 1;

/// Encoded compilations by the index of their context.
type Entries = BTreeMap<u32, Vec<u8>>;

struct CacheFile {
    path: PathBuf,
    stored: Entries,
    added: Mutex<Entries>,
}

pub struct ResultCache {
    folder: PathBuf,
    limit: u64,
    /// By the content hash of the collection.
    files: BTreeMap<u64, CacheFile>,
    hits: AtomicUsize,
}

impl ResultCache {
    /// Nothing if there is no room for a cache, or no folder.
    pub fn open(jit: &Jit, metering: Metering, corpus: &Corpus) -> Result<Option<Self>> {
        let limit = cache::limit()?;
        let Some(folder) = cache::folder("results").ok().filter(|_| limit > 0) else { return Ok(None) };
        let program = fs::metadata("/proc/self/exe")?;
        let common = (&jit.digest, &jit.options, jit.target, metering, program.len(), program.modified()?);
        let file = |hash: u64| {
            let path = folder.join(cache::key(&(common, hash)));
            // A file that cannot be read is as good as none.
            let stored = cache::claim(&path).then(|| read(&path).ok()).flatten().unwrap_or_default();
            (hash, CacheFile { path, stored, added: Mutex::default() })
        };
        let files = corpus.members.iter().map(|member| file(member.collection.content_hash())).collect();
        Ok(Some(Self { folder, limit, files, hits: AtomicUsize::new(0) }))
    }

    /// How many contexts the cache has served.
    pub fn hits(&self) -> usize {
        self.hits.load(Ordering::Relaxed)
    }

    /// Failures are not kept, since a time or memory limit may have caused them.
    pub fn get_or_compile(
        &self,
        batch: Batch,
        compile: impl FnOnce(&[u32]) -> Result<Vec<Compilation>>,
    ) -> Result<Vec<Compilation>> {
        let file = &self.files[&batch.member.collection.content_hash()];
        let absent: Vec<u32> = batch.indices.iter().copied().filter(|index| !file.stored.contains_key(index)).collect();
        self.hits.fetch_add(batch.indices.len() - absent.len(), Ordering::Relaxed);
        let mut fresh = compile(&absent)?.into_iter();
        let result = |index: &u32| {
            if let Some(bytes) = file.stored.get(index) {
                return workers::decode(&mut &bytes[..]);
            }
            let compilation = fresh.next().expect("every absent context was compiled");
            if !matches!(compilation.result, Err(NoCode::Failed(_))) {
                let bytes = workers::encode(&compilation)?;
                lock(&file.added).insert(*index, bytes);
            }
            Ok(compilation)
        };
        batch.indices.iter().map(result).collect()
    }

    /// A cache that cannot be written costs the next run time, and this one only a warning.
    pub fn save(&self) {
        let saved = self.files.values().try_for_each(CacheFile::save);
        if let Err(error) = saved.and_then(|()| cache::evict(&self.folder, self.limit)) {
            output::note(&format!("warning: results were not cached: {}", output::one_line(&error)));
        }
    }
}

impl CacheFile {
    fn save(&self) -> Result<()> {
        let added = lock(&self.added);
        if added.is_empty() {
            return Ok(());
        }
        let mut encoder = zstd::Encoder::new(Vec::new(), FASTEST_COMPRESSION)?;
        encoder.include_checksum(true)?;
        for (index, bytes) in self.stored.iter().chain(&*added) {
            encoder.write_all(&[index.to_le_bytes(), (bytes.len() as u32).to_le_bytes()].concat())?;
            encoder.write_all(bytes)?;
        }
        output::write_file(&self.path, encoder.finish()?)
    }
}

fn read(path: &Path) -> std::io::Result<Entries> {
    let bytes = zstd::decode_all(fs::File::open(path)?)?;
    let mut rest = &bytes[..];
    let next = || {
        let mut word = || Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?));
        let (index, length) = (word()?, word()?);
        Some((index, rest.split_off(..length as usize)?.to_vec()))
    };
    Ok(std::iter::from_fn(next).collect())
}
