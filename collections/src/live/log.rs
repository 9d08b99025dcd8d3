//! The log that recorded processes append to, a whole message in each write, so that one can die at any moment.
//!
//! A process logs each distinct answer once. Its contexts refer to answers by their number in that process.

use std::io::Write;

use bincode::{BorrowDecode, Decode, Encode};
use jit_ee::server::{Entry, Outcome};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::measured::{MeasuredProcess, PlacedMethod};
use crate::error::Result;
use crate::format::frames::ENCODING;
use crate::{InterfaceGuid, NewContext, Origin, OwnAnswer, Process, Summary, Writer};

/// Starts each message, so that reading can go on after one that was cut short.
const MARK: [u8; 4] = *b"\xF5JRL";
const HEADER_SIZE: usize = 24;

/// Starts a complaint that leaves the recording sound. Any other complaint spoils it.
pub const WARNING: &str = "warning: ";
/// Starts what the recorder says once it has examined a runtime: the names of the slots that nothing has called.
pub const UNUSED_SLOTS: &str = "unused slots: ";

#[derive(Encode, BorrowDecode)]
pub enum Message<'a> {
    /// The first message of a recorded process: where its stock JIT is, and that JIT's version and settings.
    Started(std::path::PathBuf, InterfaceGuid, Vec<(String, String)>),
    Context(LoggedContext<'a>),
    Offered(Offer),
    Measuring(MeasuredProcess),
    Placed(Box<PlacedMethod>),
}

/// A method that the JIT of `run` was asked to compile.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Offer {
    pub name: String,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Verdict {
    Compiled,
    Declined(String),
    /// The JIT has a bug.
    Failed(String),
}

#[derive(Encode, BorrowDecode)]
pub struct LoggedContext<'a> {
    summary: Summary,
    request: &'a [u8],
    recorded: &'a [u8],
    /// The number of the first of `new_answers`, which shows whether a message has been lost.
    first_new: u32,
    new_answers: Vec<LoggedAnswer<'a>>,
    /// Each own answer's number, and how often its question had been asked before.
    own: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Encode, BorrowDecode)]
struct LoggedAnswer<'a> {
    key: &'a [u8],
    answer: &'a [u8],
    is_shared: bool,
}

/// For how long the answers to one compile stay true.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Validity {
    /// The shareable answers go to the pool, and those that only the survey got go nowhere else.
    Process,
    /// The handles of dynamic and collectible methods are reused, so all answers are the context's own.
    Compile,
}

/// One process's end of the log.
pub struct Logger<W> {
    out: W,
    process: u64,
    /// The number of each answer logged so far, by its hash.
    numbers: FxHashMap<u64, u32>,
}

impl<W: Write> Logger<W> {
    /// `process` must differ from that of every other process that writes to `out`.
    pub fn new(out: W, process: u64) -> Self {
        Self { out, process, numbers: FxHashMap::default() }
    }

    pub fn write(&mut self, message: &Message) -> std::io::Result<()> {
        let mut bytes = vec![0; HEADER_SIZE];
        bincode::encode_into_std_write(message, &mut bytes, ENCODING).map_err(std::io::Error::other)?;
        let (header, body) = bytes.split_at_mut(HEADER_SIZE);
        let length = body.len() as u32;
        let checksum = xxh3_64(body);
        header.copy_from_slice(
            &[&MARK[..], &length.to_le_bytes(), &self.process.to_le_bytes(), &checksum.to_le_bytes()].concat(),
        );
        self.out.write_all(&bytes)
    }

    /// Logs a context.
    pub fn write_context(
        &mut self,
        mut summary: Summary,
        request: &[u8],
        outcome: &Outcome,
        entries: &[Entry],
        validity: Validity,
    ) -> std::io::Result<()> {
        let first_new = self.numbers.len() as u32;
        let shares = validity == Validity::Process;
        let mut new_answers = Vec::new();
        let mut own = Vec::with_capacity(entries.len());
        let mut bytes = request.len();
        let hash = |entry: &Entry| {
            xxh3_64(entry.answer) ^ entry.key_hash.wrapping_add(u64::from(shares && entry.is_shareable))
        };
        let hashes: Vec<u64> = entries.iter().map(hash).collect();
        // The table is far larger than the processor's caches. In a loop of their own, the lookups wait together.
        let known: Vec<Option<u32>> = hashes.iter().map(|hash| self.numbers.get(hash).copied()).collect();
        for ((entry, hash), known) in entries.iter().zip(hashes).zip(known) {
            let Entry { key, answer, asked_before, is_shareable, is_surveyed, .. } = *entry;
            let is_shared = shares && is_shareable;
            let number = known.unwrap_or_else(|| {
                *self.numbers.entry(hash).or_insert_with(|| {
                    new_answers.push(LoggedAnswer { key, answer, is_shared });
                    first_new + new_answers.len() as u32 - 1
                })
            });
            if !(is_shared && is_surveyed) {
                own.push((number, asked_before));
                bytes += key.len() + answer.len();
            }
        }
        summary.bytes = bytes as u32;
        let recorded = &bincode::serde::encode_to_vec(outcome, ENCODING).map_err(std::io::Error::other)?;
        self.write(&Message::Context(LoggedContext { summary, request, recorded, first_new, new_answers, own }))
    }
}

/// The whole messages of a log, still encoded, by process, in the order in which the processes started.
fn split(mut log: &[u8]) -> Vec<Vec<&[u8]>> {
    let mut processes = Vec::new();
    let mut numbers = FxHashMap::default();
    while !log.is_empty() {
        let Some((process, body)) = first_message(log) else {
            log = &log[1..];
            continue;
        };
        let number = *numbers.entry(process).or_insert(processes.len());
        processes.resize_with(numbers.len(), Vec::new);
        processes[number].push(body);
        log = &log[HEADER_SIZE + body.len()..];
    }
    processes
}

fn first_message(log: &[u8]) -> Option<(u64, &[u8])> {
    let (length, rest) = log.strip_prefix(&MARK)?.split_first_chunk()?;
    let (process, rest) = rest.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
    (xxh3_64(body) == u64::from_le_bytes(*checksum)).then_some((u64::from_le_bytes(*process), body))
}

fn decode(body: &[u8]) -> Option<Message<'_>> {
    bincode::borrow_decode_from_slice(body, ENCODING).ok().map(|(message, _)| message)
}

/// The stock JIT of each process, once, with its version.
pub type StockJits = std::collections::BTreeMap<std::path::PathBuf, InterfaceGuid>;

pub fn stock_jits(log: &[u8]) -> StockJits {
    let started = |bodies: Vec<&[u8]>| match decode(bodies[0])? {
        Message::Started(jit, interface, _) => Some((jit, interface)),
        _ => None,
    };
    split(log).into_iter().filter_map(started).collect()
}

/// The methods that a log of `run` lists.
pub fn offers(log: &[u8]) -> impl Iterator<Item = Offer> {
    split(log).into_iter().flatten().filter_map(|body| match decode(body)? {
        Message::Offered(offer) => Some(offer),
        _ => None,
    })
}

/// The processes that a log of `measure` lists, each with its methods.
pub fn measured(log: &[u8]) -> impl Iterator<Item = (MeasuredProcess, Vec<PlacedMethod>)> {
    split(log).into_iter().filter_map(|bodies| {
        let mut process = None;
        let mut methods = Vec::new();
        for message in bodies.into_iter().filter_map(decode) {
            match message {
                Message::Measuring(found) => process = Some(found),
                Message::Placed(method) => methods.push(*method),
                _ => {}
            }
        }
        Some((process?, methods))
    })
}

/// The contexts that the log of a recording holds.
pub fn summaries(log: &[u8]) -> impl Iterator<Item = Summary> {
    /// How a [`Message`] starts, which is far quicker to read than the answers that follow.
    #[derive(Decode)]
    enum Start {
        Started,
        Context(Summary),
    }
    split(log).into_iter().flatten().filter_map(|body| match bincode::decode_from_slice(body, ENCODING).ok()?.0 {
        Start::Context(summary) => Some(summary),
        Start::Started => None,
    })
}

/// Turns the log of a recording into a collection. `describe` gives a process its versions, from its JIT's path.
pub fn copy_contexts(
    log: &[u8],
    writer: &mut Writer<impl Write>,
    origin: &Origin,
    describe: impl Fn(&std::path::Path) -> Process,
) -> Result<()> {
    let origin = writer.add_origin(origin)?;
    for bodies in split(log).into_iter().filter(|bodies| bodies.len() > 1) {
        let mut messages = bodies.into_iter().map_while(decode);
        let Some(Message::Started(jit, interface_guid, settings)) = messages.next() else { continue };
        let process = writer.add_process(&Process { settings, interface_guid, ..describe(&jit) }, Some(origin))?;
        let mut answers = Vec::new();
        while let Some(Message::Context(context)) = messages.next()
            && context.first_new as usize == answers.len()
        {
            let LoggedContext { summary, request, recorded, new_answers, own, .. } = context;
            answers.extend(new_answers);
            let own = own.into_iter().filter_map(|(number, asked_before)| {
                answers.get(number as usize).map(|&LoggedAnswer { key, answer, .. }| OwnAnswer {
                    key,
                    answer,
                    asked_before,
                })
            });
            writer.add_context(process, NewContext { summary, request, recorded, answers: own.collect() })?;
        }
        let mut pool = writer.pool(process)?;
        for shared in answers.iter().filter(|answer| answer.is_shared) {
            pool.add(shared.key, shared.answer)?;
        }
        pool.finish()?;
    }
    Ok(())
}
