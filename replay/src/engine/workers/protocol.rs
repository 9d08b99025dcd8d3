//! What the command and its workers say to each other.
//!
//! Orders and their acknowledgements go over a socket, and [results](super::results) through shared memory.

use std::ffi::OsString;
use std::io::{Read, Write};

use anyhow::Result;
use jit_ee::server::{Code, InlineDecision, Sources};
use jit_reports::Meter;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::account::{Account, Insight};
use crate::disasm::Helpers;
use crate::engine::jits::JitOption;
use crate::meters::{Cost, Function};
use crate::target::Target;

/// A JIT that has trampled on its process may have spoilt a length, which must not become an allocation.
const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// The first message to a worker, which answers with an [`Acknowledgement`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub jit_name: String,
    pub library: OsString,
    pub options: Vec<JitOption>,
    pub target: Option<Target>,
    pub meter: Meter,
    pub functions: Vec<Function>,
    pub counterpart: Counterpart,
}

/// What a JIT's code will be compared with.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counterpart {
    /// No other code.
    Nothing,
    /// Other code for the same context.
    SameContext,
    /// The recorded code. Otherwise [`Compilation::same_as_recorded`] is false.
    Recorded,
    /// Code for a context of another process, whose memory lay elsewhere.
    OtherProcess,
    /// Other code for the same context, by executing both. That takes every answer that the JIT got from the pool,
    /// and [`Compilation::inlined`].
    Execution,
}

/// Contexts to compile, each of which adds a [`Compilation`] to the results. An [`Acknowledgement`] follows.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Nothing for the bundled collection.
    pub collection: Option<OsString>,
    pub content_hash: u64,
    pub indices: Vec<u32>,
    pub insight: Insight,
}

/// An error is wrong usage or unreadable input, and ends the command.
pub type Acknowledgement = Result<(), String>;

/// What one JIT made of one context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compilation {
    pub result: Result<Code, NoCode>,
    pub same_as_recorded: bool,
    pub cost: Cost,
    pub allocated_bytes: Option<u64>,
    /// What the JIT counted itself.
    pub counters: Vec<(SmolStr, u64)>,
    /// Its intermediate representation, if `JitDump` asked for any.
    pub dump: String,
    /// What it did with each call that it might have inlined.
    pub inlining: Vec<InlineDecision>,
    /// Present if it was asked for any [`Insight`].
    pub account: Option<Box<Account>>,
    pub helpers: Helpers,
    /// The keys and answers, from the pool, that gave addresses which the context's own answers may not name.
    pub pooled: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Why there is no code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NoCode {
    Declined(String),
    Missing(String),
    Failed(String),
}

impl Compilation {
    /// For a compile that never ended.
    pub fn lost(reason: String) -> Self {
        Self::new(Err(NoCode::Failed(reason)))
    }

    pub fn sources(&self) -> Option<&Sources> {
        self.account.as_ref()?.sources.as_ref()
    }

    /// Each stage's name and hash, if the JIT was asked for them and has any.
    pub fn stages(&self) -> &[(SmolStr, u64)] {
        self.account.as_ref().map_or(&[], |account| &account.stages)
    }

    /// A result of which nothing else is known.
    pub fn new(result: Result<Code, NoCode>) -> Self {
        Self {
            result,
            same_as_recorded: false,
            cost: Cost::default(),
            allocated_bytes: None,
            counters: Vec::new(),
            dump: String::new(),
            inlining: Vec::new(),
            account: None,
            helpers: Helpers::default(),
            pooled: Vec::new(),
        }
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    encode_into(message, &mut bytes).map(|()| bytes)
}

pub fn encode_into(message: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    bincode::serde::encode_into_std_write(message, bytes, bincode::config::standard())?;
    Ok(())
}

/// Takes one message from the front of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    let config = bincode::config::standard().with_limit::<MAX_MESSAGE_BYTES>();
    let (message, length) = bincode::serde::decode_from_slice(bytes, config)?;
    *bytes = &bytes[length..];
    Ok(message)
}

pub fn send(to: &mut impl Write, message: &impl Serialize) -> Result<()> {
    Ok(to.write_all(&encode(message)?)?)
}

pub fn receive<T: DeserializeOwned>(from: &mut impl Read) -> Result<T> {
    Ok(bincode::serde::decode_from_std_read(from, bincode::config::standard().with_limit::<MAX_MESSAGE_BYTES>())?)
}
