//! Bytes that are written once and read in any order: in memory while they are few, and then in a nameless file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// A small result touches no disk.
const MAX_MEMORY_BYTES: usize = 1 << 20;

/// Unlike `/tmp`, which many systems keep in memory, this folder is on a disk.
const DISK_FOLDER: &str = "/var/tmp";

#[derive(Debug)]
pub enum Scratch {
    Memory(Vec<u8>),
    File { file: File, len: u64 },
}

impl Default for Scratch {
    fn default() -> Self {
        Self::Memory(Vec::new())
    }
}

impl Scratch {
    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }

    pub fn reader(&self, unread: Range<u64>) -> ScratchReader<'_> {
        ScratchReader { scratch: self, unread }
    }

    fn append(&mut self, more: &[u8]) -> io::Result<()> {
        match self {
            Self::Memory(bytes) if bytes.len() + more.len() <= MAX_MEMORY_BYTES => bytes.extend_from_slice(more),
            Self::Memory(bytes) => {
                let mut file = nameless_file()?;
                file.write_all(bytes)?;
                file.write_all(more)?;
                *self = Self::File { file, len: (bytes.len() + more.len()) as u64 };
            }
            Self::File { file, len } => {
                file.write_all(more)?;
                *len += more.len() as u64;
            }
        }
        Ok(())
    }
}

fn nameless_file() -> io::Result<File> {
    match std::env::var_os("TMPDIR") {
        Some(folder) if !folder.is_empty() => tempfile::tempfile_in(folder),
        _ => tempfile::tempfile_in(DISK_FOLDER).or_else(|_| tempfile::tempfile()),
    }
}

impl Write for Scratch {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(|error| {
            io::Error::other(format!("cannot keep results in a temporary file (set TMPDIR to another folder): {error}"))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct ScratchReader<'a> {
    scratch: &'a Scratch,
    unread: Range<u64>,
}

impl Read for ScratchReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (buffer.len() as u64).min(self.unread.end - self.unread.start) as usize;
        let buffer = &mut buffer[..length];
        match self.scratch {
            Scratch::Memory(bytes) => buffer.copy_from_slice(&bytes[self.unread.start as usize..][..length]),
            Scratch::File { file, .. } => file.read_exact_at(buffer, self.unread.start)?,
        }
        self.unread.start += length as u64;
        Ok(length)
    }
}
