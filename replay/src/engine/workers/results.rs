//! The file in memory to which a worker adds a result as each context ends.
//!
//! The command sleeps through a whole job, and still knows where the worker was if it dies. The worker has the file
//! mapped, so a result costs it no system call. The first word is the length of the results after it.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{Ordering, compiler_fence};

use anyhow::Result;
use memmap2::MmapMut;

use super::protocol::{self, Compilation};
use crate::os::NamelessFile;

const HEADER_SIZE: usize = size_of::<u64>();

/// The command's end.
pub struct Inbox(pub File);

impl Inbox {
    pub fn new() -> Result<Self> {
        Ok(Self(NamelessFile::in_memory(c"results", &[0; HEADER_SIZE])?.0))
    }

    /// Grows with each result.
    pub fn progress(&self) -> io::Result<u64> {
        let mut header = [0; HEADER_SIZE];
        self.0.read_exact_at(&mut header, 0).map(|()| u64::from_ne_bytes(header))
    }

    /// Takes the results of a worker that is waiting or dead.
    pub fn take(&mut self, most: usize) -> Result<Vec<Compilation>> {
        // A JIT that has trampled on its process may have spoilt the length.
        let room = self.0.metadata()?.len().saturating_sub(HEADER_SIZE as u64);
        let mut bytes = vec![0; self.progress()?.min(room) as usize];
        self.0.read_exact_at(&mut bytes, HEADER_SIZE as u64)?;
        self.0.write_all_at(&[0; HEADER_SIZE], 0)?;
        let mut rest = &bytes[..];
        let mut results = Vec::with_capacity(most);
        results.extend(std::iter::from_fn(|| protocol::decode(&mut rest).ok()).take(most));
        Ok(results)
    }
}

/// The worker's end.
pub struct Outbox {
    file: File,
    memory: MmapMut,
    encoded: Vec<u8>,
}

impl Outbox {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { memory: map(&file)?, file, encoded: Vec::new() })
    }

    pub fn add(&mut self, result: &Compilation) -> Result<()> {
        self.encoded.clear();
        protocol::encode_into(result, &mut self.encoded)?;
        let used = self.memory.first_chunk().copied().map_or(0, usize::from_ne_bytes);
        let length = used + self.encoded.len();
        if self.memory.len() < HEADER_SIZE + length {
            self.file.set_len((HEADER_SIZE + 2 * length) as u64)?;
            self.memory = map(&self.file)?;
        }
        let (header, results) = self.memory.split_at_mut(HEADER_SIZE);
        (&mut results[used..]).write_all(&self.encoded)?;
        // The worker may be killed at any moment, and the length must cover only whole results.
        compiler_fence(Ordering::Release);
        header.copy_from_slice(&length.to_ne_bytes());
        Ok(())
    }
}

fn map(file: &File) -> io::Result<MmapMut> {
    // SAFETY: only the command shares the file, and it writes only while this process waits for its next job.
    unsafe { MmapMut::map_mut(file) }
}
