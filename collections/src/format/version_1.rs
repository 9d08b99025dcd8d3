//! The frames that format version 1 encodes differently. It has no origins, and each block is of one process.

use bincode::Decode;

use super::{Run, StoredProcess};
use crate::Tier;

#[derive(Decode)]
pub(crate) struct Summary {
    name: String,
    assembly: String,
    tier: Tier,
    il_size: u32,
    bytes: u32,
    code_size: Option<u32>,
    identity: u64,
}

#[derive(Decode)]
pub(crate) struct Process {
    runtime_version: String,
    jit_build_id: String,
    settings: Vec<(String, String)>,
}

#[derive(Decode)]
pub(crate) struct Directory {
    processes: Vec<ProcessFrames>,
    blocks: Vec<BlockFrames>,
    content_hash: u64,
}

#[derive(Decode)]
struct ProcessFrames {
    offset: u64,
    process: Process,
    pool: Vec<u64>,
    pool_index: Vec<u64>,
}

#[derive(Decode)]
struct BlockFrames {
    process: u32,
    count: u32,
    summaries: u64,
    contexts: u64,
}

impl From<Summary> for crate::Summary {
    fn from(Summary { name, assembly, tier, il_size, bytes, code_size, identity }: Summary) -> Self {
        Self { name, assembly, token: 0, tier, il_size, bytes, code_size, identity }
    }
}

impl From<Process> for StoredProcess {
    fn from(Process { runtime_version, jit_build_id, settings }: Process) -> Self {
        Self { process: crate::Process { runtime_version, jit_build_id, settings, ..Default::default() }, origin: None }
    }
}

impl From<Directory> for super::Directory {
    fn from(directory: Directory) -> Self {
        let process = |ProcessFrames { offset, process, pool, pool_index }| super::ProcessFrames {
            offset,
            stored: process.into(),
            pool,
            pool_index,
        };
        let block = |BlockFrames { process, count, summaries, contexts }| super::BlockFrames {
            runs: vec![Run { process, count }],
            summaries,
            contexts,
        };
        Self {
            origins: Vec::new(),
            processes: directory.processes.into_iter().map(process).collect(),
            blocks: directory.blocks.into_iter().map(block).collect(),
            content_hash: directory.content_hash,
        }
    }
}
