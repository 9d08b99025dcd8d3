//! Sorts the ways in which a compile can end into compiled, declined, missing and failed.

use anyhow::{Result, bail};
use jit_collections::Context;
use jit_collections::live::account;
use jit_ee::server::{Outcome, Status};
use jit_ee::{JitResult, metadata};
use smol_str::SmolStr;

use super::account::Account;
use super::protocol::{Compilation, NoCode};
use crate::disasm::Helpers;
use crate::meters::Cost;

/// The counter in which a JIT with an allocator of its own reports its memory.
const ALLOCATED_BYTES: &str = "allocated_bytes";

/// `host_bytes` is what the JIT took from its host. An error is an option that the JIT refuses.
pub fn judge(mut outcome: Outcome, recorded: &Status, cost: Cost, host_bytes: u64) -> Result<Compilation> {
    if let Some(complaint) = outcome.reported(metadata::BAD_OPTION) {
        bail!(complaint);
    }
    let counter = |(key, value): &(String, Vec<u8>)| {
        Some((key.strip_prefix(metadata::COUNTER_PREFIX)?.into(), u64::from_le_bytes(value[..].try_into().ok()?)))
    };
    let mut counters: Vec<(SmolStr, u64)> = outcome.metadata.iter().filter_map(counter).collect();
    let own_bytes = counters.extract_if(.., |(name, _)| name == ALLOCATED_BYTES).last().map(|(_, bytes)| bytes);
    let account = Account::take_from(&mut outcome);
    let dumps = outcome.metadata.iter().filter(|(key, _)| key.as_bytes() == metadata::DUMP.to_bytes());
    Ok(Compilation {
        cost,
        allocated_bytes: own_bytes.or((host_bytes > 0).then_some(host_bytes)),
        counters,
        account,
        dump: dumps.map(|(_, text)| String::from_utf8_lossy(text)).collect(),
        inlining: std::mem::take(&mut outcome.inlining),
        ..Compilation::new(no_code(&outcome, recorded).map_or(Ok(outcome.code), Err))
    })
}

/// The compile that the recorded process made of `context`, if that was for a comparison.
pub fn recorded_compilation(context: &Context) -> Result<Option<Compilation>> {
    let Some(outcome) = account::unpack(context.recorded()?) else { return Ok(None) };
    let status = outcome.status.clone();
    Ok(Some(Compilation { helpers: Helpers::of(context), ..judge(outcome, &status, Cost::default(), 0)? }))
}

/// A method that could not be compiled when it was recorded is no failure of the JIT that replays it.
fn no_code(outcome: &Outcome, recorded: &Status) -> Option<NoCode> {
    let blames_method = matches!(outcome.status, Status::Threw | Status::Returned(JitResult::BAD_CODE));
    let is_hopeless = *recorded != Status::Compiled && (blames_method || outcome.status == *recorded);
    let failed = |otherwise: String| NoCode::Failed(outcome.reported(metadata::FAILURE).unwrap_or(otherwise));
    Some(match &outcome.status {
        Status::Compiled => return None,
        Status::Missed(question) => NoCode::Missing(question.clone()),
        Status::Returned(JitResult::SKIPPED) => {
            NoCode::Declined(outcome.reported(metadata::DECLINE_REASON).unwrap_or_else(|| "no reason given".into()))
        }
        _ if is_hopeless => NoCode::Declined("it did not compile when it was recorded either".into()),
        Status::Threw => failed("an exception left the JIT".into()),
        Status::Returned(result) => failed(format!("the JIT returned {result:?}")),
    })
}
