//! Finding the frames of a file: through its directory or, if it has lost its end, by walking them.

use super::frames::{Kind, Source, chain};
use super::*;
use crate::Summary;
use crate::error::{Error, Result};

/// The format versions that are read.
#[derive(Clone, Copy)]
pub(crate) enum Version {
    One,
    Two,
}

impl Version {
    /// Checks the first bytes of a file.
    pub(crate) fn of(header: &[u8]) -> Result<Self> {
        let Some(rest) = header.strip_prefix(&MAGIC) else {
            return Err(match header {
                [] => Error::Empty,
                [b'm', b'c', _, _, _, 0, ..] => Error::SuperPmi,
                _ if MAGIC.starts_with(header) => Error::CutOff,
                _ => Error::Foreign,
            });
        };
        let (version, guid) = rest.split_first_chunk().ok_or(Error::CutOff)?;
        let guid = guid.try_into().map_err(|_| Error::CutOff)?;
        let version = match u32::from_le_bytes(*version) {
            1 => Self::One,
            VERSION => Self::Two,
            other => return Err(Error::OtherVersion(other)),
        };
        if guid == jit_ee::INTERFACE_GUID { Ok(version) } else { Err(Error::OtherInterface(guid)) }
    }

    pub(crate) fn read_summaries(self, source: &Source, offset: u64) -> Result<Vec<Summary>> {
        match self {
            Self::One => {
                let summaries: Vec<version_1::Summary> = source.frame(offset, Kind::Summaries)?;
                Ok(summaries.into_iter().map(Into::into).collect())
            }
            Self::Two => source.frame(offset, Kind::Summaries),
        }
    }

    pub(crate) fn read_process(self, source: &Source, offset: u64) -> Result<StoredProcess> {
        match self {
            Self::One => source.frame::<version_1::Process>(offset, Kind::Process).map(Into::into),
            Self::Two => source.frame(offset, Kind::Process),
        }
    }
}

impl Directory {
    /// The directory that the trailer points to, if the file has a trailer.
    pub(crate) fn read(source: &Source, version: Version) -> Result<Option<Self>> {
        let trailer = source.read(source.len() - TRAILER_SIZE as u64, TRAILER_SIZE)?.unwrap_or_default();
        let offset = trailer.strip_suffix(&MAGIC).and_then(|offset| offset.try_into().ok()).map(u64::from_le_bytes);
        let read = |offset| match version {
            Version::One => source.frame::<version_1::Directory>(offset, Kind::Directory).map(Into::into),
            Version::Two => source.frame(offset, Kind::Directory),
        };
        offset.map(read).transpose()
    }

    /// Walks the whole frames of a file that has lost its end.
    pub(crate) fn rebuild(source: &Source, version: Version) -> Result<Self> {
        let mut walk = Walk::default();
        let mut offset = HEADER_SIZE as u64;
        while let Some(header) = source.frame_header(offset)? {
            let end = offset + header.frame_size();
            if header.kind == Kind::Directory && source.len() < end + TRAILER_SIZE as u64 {
                return Ok(walk.directory);
            }
            walk.add(source, version, header.kind, offset)?;
            walk.directory.content_hash = chain(walk.directory.content_hash, header.checksum);
            offset = end;
        }
        // Part of an index is of no use, because a question's page depends on the number of pages.
        if let Some(process) = walk.directory.processes.get_mut(walk.pool_owner) {
            process.pool_index.clear();
        }
        if walk.directory.blocks.is_empty() { Err(Error::CutOff) } else { Ok(walk.directory) }
    }

    /// Checks that every number in the directory refers to something.
    pub(crate) fn validate(&self) -> Result<()> {
        for ProcessFrames { offset, stored, .. } in &self.processes {
            if stored.origin.is_some_and(|origin| origin as usize >= self.origins.len()) {
                return Err(Error::Damaged(*offset));
            }
            let guid = stored.process.interface_guid.0;
            if jit_ee::Interface::find(guid).is_none() {
                return Err(Error::OtherInterface(guid));
            }
        }
        let is_damaged =
            |block: &&BlockFrames| block.runs.iter().any(|run| run.process as usize >= self.processes.len());
        self.blocks.iter().find(is_damaged).map_or(Ok(()), |block| Err(Error::Damaged(block.contexts)))
    }
}

/// The frames so far, and what they say of those that follow.
#[derive(Default)]
struct Walk {
    directory: Directory,
    runs: Option<Vec<Run>>,
    summaries: Option<u64>,
    pool_owner: usize,
}

impl Walk {
    fn add(&mut self, source: &Source, version: Version, kind: Kind, offset: u64) -> Result<()> {
        let damaged = || Error::Damaged(offset);
        let Directory { origins, processes, blocks, .. } = &mut self.directory;
        match kind {
            Kind::Origin => origins.push(offset),
            Kind::Process => {
                self.pool_owner = processes.len();
                let stored = version.read_process(source, offset)?;
                processes.push(ProcessFrames { offset, stored, ..Default::default() });
            }
            Kind::Runs => self.runs = Some(source.frame(offset, Kind::Runs)?),
            Kind::Summaries => self.summaries = Some(offset),
            Kind::Contexts => {
                let summaries = self.summaries.take().ok_or_else(damaged)?;
                let count = version.read_summaries(source, summaries)?.len() as u32;
                let process = processes.len().checked_sub(1).ok_or_else(damaged)? as u32;
                let runs = self.runs.take().unwrap_or_else(|| vec![Run { process, count }]);
                blocks.push(BlockFrames { runs, summaries, contexts: offset });
            }
            Kind::PoolOwner => self.pool_owner = source.frame::<u32>(offset, Kind::PoolOwner)? as usize,
            Kind::Pool => processes.get_mut(self.pool_owner).ok_or_else(damaged)?.pool.push(offset),
            Kind::PoolIndex => processes.get_mut(self.pool_owner).ok_or_else(damaged)?.pool_index.push(offset),
            Kind::Directory => return Err(damaged()),
        }
        Ok(())
    }
}
