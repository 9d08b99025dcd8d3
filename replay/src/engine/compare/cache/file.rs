//! One file of cached results, of which only the parts that are asked for are read.
//!
//! The file is a sequence of frames. Each has a header, and then the compressed results of some contexts of one *page*,
//! which is a fixed range of indices. Only the headers are kept in memory. What cannot be read counts as absent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::workers::{self, Compilation, lock};
use crate::host::{cache, output};

const FASTEST_COMPRESSION: i32 = 1;
/// A header has one bit for each context of its page.
const PAGE_CONTEXTS: u32 = u128::BITS;

#[derive(Clone, Copy)]
struct Header {
    page: u32,
    /// Bit N is set if the frame has the N-th context of the page.
    contexts: u128,
    length: u32,
}

impl Header {
    const SIZE: usize = 32;

    /// The last eight bytes check the rest.
    fn to_bytes(self) -> Vec<u8> {
        let mut bytes =
            [&self.page.to_le_bytes()[..], &self.contexts.to_le_bytes(), &self.length.to_le_bytes()].concat();
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    fn read(file: &File, offset: u64) -> Option<Self> {
        let mut bytes = [0; Self::SIZE];
        file.read_exact_at(&mut bytes, offset).ok()?;
        let (page, rest) = bytes.split_first_chunk()?;
        let (contexts, rest) = rest.split_first_chunk()?;
        let header = Self {
            page: u32::from_le_bytes(*page),
            contexts: u128::from_le_bytes(*contexts),
            length: u32::from_le_bytes(*rest.first_chunk()?),
        };
        (header.to_bytes() == bytes).then_some(header)
    }
}

fn bits(indices: impl Iterator<Item = u32>) -> u128 {
    indices.fold(0, |bits, index| bits | 1 << (index % PAGE_CONTEXTS))
}

/// What an earlier run left.
struct Stored {
    file: File,
    /// By page, and by the offset of the results.
    frames: BTreeMap<(u32, u64), Header>,
    /// Where the last whole frame ends.
    end: u64,
}

impl Stored {
    fn read(file: File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let mut stored = Self { file, frames: BTreeMap::new(), end: 0 };
        while let Some(header) = Header::read(&stored.file, stored.end) {
            let start = stored.end + Header::SIZE as u64;
            if start + u64::from(header.length) > size {
                break;
            }
            stored.frames.insert((header.page, start), header);
            stored.end = start + u64::from(header.length);
        }
        Ok(stored)
    }

    fn frame(&self, offset: u64, header: Header) -> Result<Vec<(u32, Compilation)>> {
        let mut compressed = vec![0; header.length as usize];
        self.file.read_exact_at(&mut compressed, offset)?;
        workers::decode(&mut &zstd::decode_all(&compressed[..])?[..])
    }
}

/// This run's frames, in a nameless file.
#[derive(Default)]
struct Draft {
    file: Option<File>,
    length: u64,
    error: Option<anyhow::Error>,
}

pub struct CacheFile {
    path: PathBuf,
    /// A larger file would be evicted at once.
    max_bytes: u64,
    stored: Option<Stored>,
    draft: Mutex<Draft>,
}

impl CacheFile {
    pub fn open(path: PathBuf, max_bytes: u64) -> Self {
        let stored = cache::claim(&path).then(|| File::open(&path).and_then(Stored::read).ok()).flatten();
        Self { path, max_bytes, stored, draft: Mutex::default() }
    }

    /// The results that an earlier run has left for any of the rising `indices`.
    pub fn get(&self, indices: &[u32]) -> BTreeMap<u32, Compilation> {
        let mut found = BTreeMap::new();
        let Some(stored) = &self.stored else { return found };
        for wanted in indices.chunk_by(|a, b| a / PAGE_CONTEXTS == b / PAGE_CONTEXTS) {
            let page = wanted[0] / PAGE_CONTEXTS;
            let wanted_bits = bits(wanted.iter().copied());
            let frames = stored.frames.range((page, 0)..=(page, u64::MAX));
            for (&(_, offset), &header) in frames.filter(|(_, header)| header.contexts & wanted_bits != 0) {
                let results = stored.frame(offset, header).unwrap_or_default();
                found.extend(results.into_iter().filter(|(index, _)| wanted.binary_search(index).is_ok()));
            }
        }
        found
    }

    /// Takes results by rising index. An error waits for [`save`](Self::save), since the run can do without a cache.
    pub fn add(&self, results: &[(u32, &Compilation)]) {
        let mut pages = results.chunk_by(|(a, _), (b, _)| a / PAGE_CONTEXTS == b / PAGE_CONTEXTS);
        if let Err(error) = pages.try_for_each(|page| self.append(&encode_frame(page)?)) {
            lock(&self.draft).error.get_or_insert(error);
        }
    }

    fn append(&self, frame: &[u8]) -> Result<()> {
        let draft = &mut *lock(&self.draft);
        let length = draft.length + frame.len() as u64;
        if draft.error.is_none() && self.stored.as_ref().map_or(0, |stored| stored.end) + length <= self.max_bytes {
            let file = match &mut draft.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(output::folder_of(&self.path))?),
            };
            file.write_all(frame)?;
            draft.length = length;
        }
        Ok(())
    }

    /// Replaces the file with one that has the new frames too.
    pub fn save(&self) -> Result<()> {
        let Draft { file, error, .. } = std::mem::take(&mut *lock(&self.draft));
        error.map_or(Ok(()), Err)?;
        let Some(mut added) = file else { return Ok(()) };
        added.rewind()?;
        output::write_with(&self.path, |out| {
            if let Some(stored) = &self.stored {
                io::copy(&mut (&stored.file).take(stored.end), out)?;
            }
            Ok(io::copy(&mut added, out).map(drop)?)
        })
    }
}

/// `results` are all of one page.
fn encode_frame(results: &[(u32, &Compilation)]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(FASTEST_COMPRESSION)?;
    compressor.include_checksum(true)?;
    let compressed = compressor.compress(&workers::encode(&results)?)?;
    let contexts = bits(results.iter().map(|&(index, _)| index));
    let header = Header { page: results[0].0 / PAGE_CONTEXTS, contexts, length: compressed.len().try_into()? };
    Ok([header.to_bytes(), compressed].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_add_to_a_file_and_damage_costs_only_what_it_hit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results");
        let open = || CacheFile::open(path.clone(), u64::MAX);
        let held = || {
            let found = open().get(&Vec::from_iter(0..400));
            assert!(found.iter().all(|(index, result)| result.dump == index.to_string()));
            Vec::from_iter(found.into_keys())
        };
        for indices in [[1, 127, 128], [2, 129, 300]] {
            let result = |index: u32| Compilation { dump: index.to_string(), ..Compilation::lost(String::new()) };
            let results = indices.map(result);
            let file = open();
            file.add(&Vec::from_iter(indices.into_iter().zip(&results)));
            file.save().unwrap();
        }
        assert_eq!(held(), [1, 2, 127, 128, 129, 300]);
        assert_eq!(Vec::from_iter(open().get(&[2, 3, 128]).into_keys()), [2, 128]);

        let mut bytes = std::fs::read(&path).unwrap();
        bytes[Header::SIZE + 20] ^= 1;
        bytes.pop();
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(held(), [2, 128, 129]);
    }
}
