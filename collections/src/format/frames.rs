//! Frames: values in bincode, compressed with zstd, behind a checksummed header.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use bincode::{Decode, Encode};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};
use zstd::bulk::{Compressor, Decompressor};

use crate::error::{Error, Result};

/// The most that a frame may hold, uncompressed, and that its value may take in memory.
pub(crate) const MAX_FRAME_SIZE: usize = 256 << 20;
const FRAME_LIMIT: &str = "256 MiB for a block";
const COMPRESSION_LEVEL: i32 = 3;
const HASTY_COMPRESSION_LEVEL: i32 = -20;
const FRAME_HEADER_SIZE: usize = 24;

pub(crate) const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_FRAME_SIZE>> =
    bincode::config::standard().with_limit();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Process = 1,
    Summaries,
    Contexts,
    Pool,
    PoolIndex,
    Directory,
    Origin,
    Runs,
    PoolOwner,
}

impl Kind {
    const ALL: [Self; 9] = [
        Self::Process,
        Self::Summaries,
        Self::Contexts,
        Self::Pool,
        Self::PoolIndex,
        Self::Directory,
        Self::Origin,
        Self::Runs,
        Self::PoolOwner,
    ];
}

pub(crate) struct FrameHeader {
    pub(crate) kind: Kind,
    size: u32,
    stored_size: u32,
    pub(crate) checksum: u64,
}

impl FrameHeader {
    /// The last four bytes check the rest, so that a damaged length is not mistaken for a file that was cut off.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [self.kind as u32, self.size, self.stored_size].map(u32::to_le_bytes).concat();
        bytes.extend(self.checksum.to_le_bytes());
        bytes.extend((xxh3_64(&bytes) as u32).to_le_bytes());
        bytes
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let word = |index: usize| bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes);
        let kind = Kind::ALL.into_iter().find(|kind| Some(*kind as u32) == word(0))?;
        let checksum = u64::from(word(3)?) | u64::from(word(4)?) << 32;
        Some(Self { kind, size: word(1)?, stored_size: word(2)?, checksum }).filter(|header| header.to_bytes() == bytes)
    }

    pub(crate) fn frame_size(&self) -> u64 {
        FRAME_HEADER_SIZE as u64 + u64::from(self.stored_size)
    }
}

/// Adds a frame's checksum to a running hash of a file's content.
pub(crate) fn chain(content_hash: u64, checksum: u64) -> u64 {
    xxh3_64_with_seed(&checksum.to_le_bytes(), content_hash)
}

/// The bytes of a collection. A file is read piece by piece, not mapped, so that memory does not grow with it.
pub(crate) enum Source {
    File(File, u64),
    Memory(Cow<'static, [u8]>),
}

impl Source {
    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File(_, length) => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// The bytes at `offset`, unless the source ends before they do.
    pub(crate) fn read(&self, offset: u64, size: usize) -> Result<Option<Cow<'_, [u8]>>> {
        if offset.saturating_add(size as u64) > self.len() {
            return Ok(None);
        }
        Ok(Some(match self {
            Self::Memory(bytes) => Cow::Borrowed(&bytes[offset as usize..][..size]),
            Self::File(file, _) => {
                let mut bytes = vec![0; size];
                file.read_exact_at(&mut bytes, offset)?;
                Cow::Owned(bytes)
            }
        }))
    }

    /// The header of the frame at `offset`, unless the source ends before the frame does.
    pub(crate) fn frame_header(&self, offset: u64) -> Result<Option<FrameHeader>> {
        let Some(bytes) = self.read(offset, FRAME_HEADER_SIZE)? else { return Ok(None) };
        let header = FrameHeader::from_bytes(&bytes).ok_or(Error::Damaged(offset))?;
        if header.size.max(header.stored_size) as usize > MAX_FRAME_SIZE {
            return Err(Error::Limit(FRAME_LIMIT));
        }
        Ok(Some(header).filter(|header| offset + header.frame_size() <= self.len()))
    }

    pub(crate) fn frame<T: Decode<()>>(&self, offset: u64, kind: Kind) -> Result<T> {
        self.unpack(offset, kind, |bytes| bincode::decode_from_slice(&bytes, ENCODING).ok().map(|(value, _)| value))
    }

    pub(crate) fn unpack<T>(&self, offset: u64, kind: Kind, decode: impl FnOnce(Vec<u8>) -> Option<T>) -> Result<T> {
        thread_local! {
            static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
        }
        let damaged = || Error::Damaged(offset);
        let header = self.frame_header(offset)?.filter(|header| header.kind == kind).ok_or_else(damaged)?;
        let stored = self.read(offset + FRAME_HEADER_SIZE as u64, header.stored_size as usize)?;
        let stored = stored.filter(|stored| xxh3_64(stored) == header.checksum).ok_or_else(damaged)?;
        let mut bytes = Vec::with_capacity(header.size as usize);
        DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress_to_buffer(&stored, &mut bytes)).map_err(|_| damaged())?;
        decode(bytes).ok_or_else(damaged)
    }
}

pub(crate) struct FrameWriter<W> {
    pub(crate) out: W,
    position: u64,
    pub(crate) content_hash: u64,
    compressor: Compressor<'static>,
}

impl<W: Write> FrameWriter<W> {
    pub(crate) fn new(mut out: W, file_header: &[u8]) -> Result<Self> {
        out.write_all(file_header)?;
        Ok(Self {
            out,
            position: file_header.len() as u64,
            content_hash: 0,
            compressor: Compressor::new(COMPRESSION_LEVEL)?,
        })
    }

    pub(crate) fn hurry(&mut self) -> Result<()> {
        Ok(self.compressor.set_compression_level(HASTY_COMPRESSION_LEVEL)?)
    }

    /// Appends a frame, and returns its offset.
    pub(crate) fn write(&mut self, kind: Kind, value: &impl Encode) -> Result<u64> {
        // Decoded, a value takes more room than encoded, and must stay within the limit too.
        let bytes = bincode::encode_to_vec(value, ENCODING).ok().filter(|bytes| bytes.len() <= MAX_FRAME_SIZE / 2);
        self.write_encoded(kind, &bytes.ok_or(Error::Limit(FRAME_LIMIT))?)
    }

    pub(crate) fn write_encoded(&mut self, kind: Kind, bytes: &[u8]) -> Result<u64> {
        let stored = self.compressor.compress(bytes)?;
        let header = FrameHeader {
            kind,
            size: bytes.len() as u32,
            stored_size: stored.len() as u32,
            checksum: xxh3_64(&stored),
        };
        self.out.write_all(&header.to_bytes())?;
        self.out.write_all(&stored)?;
        self.content_hash = chain(self.content_hash, header.checksum);
        self.position += header.frame_size();
        Ok(self.position - header.frame_size())
    }
}
