//! Compiles a batch on both sides and compares each context: bytes first, and listings only where they differ.

use anyhow::{Context as _, Result};
use jit_collections::{Context, Reader};
use jit_reports::listing::{self, Listing};
use jit_reports::{ContextId, ContextPair, Metrics, Outcome, Sides, causes};

use super::inlining;
use super::side::{Side, namer, with_cost};
use crate::disasm::{self, Disassembler};
use crate::engine::corpus::Member;
use crate::engine::workers::{Batch, Compilation};

/// The counters of `--explain`, if both sides compiled the context.
type Breakdown = Sides<Vec<(u32, u64)>>;

pub fn compare_batch(sides: &Sides<Side>, batch: Batch, rounds: u32) -> Result<Vec<(ContextPair, Breakdown)>> {
    let compiled = compile_in_turn(sides, batch, 0)?;
    let times = times(sides, batch, &compiled, rounds)?;
    let mut reader = batch.member.collection.reader();
    let mut pairs = Vec::with_capacity(compiled.len());
    let described = batch.member.describe(batch.indices)?;
    for (((id, recorded_bytes), compiled), nanoseconds) in described.into_iter().zip(compiled).zip(times) {
        let pair = compare(sides, &compiled, batch.member, id, &mut reader)?;
        let breakdown = match are_compiled(&compiled) {
            true => Sides::new(compiled.base.cost.breakdown, compiled.diff.cost.breakdown),
            false => Sides::default(),
        };
        pairs.push((ContextPair { nanoseconds, recorded_bytes, ..pair }, breakdown));
    }
    Ok(pairs)
}

/// The sides take turns to go first, so that neither always finds the processor's caches as the other left them.
pub fn compile_in_turn(sides: &Sides<Side>, batch: Batch, round: u32) -> Result<Vec<Sides<Compilation>>> {
    let (base, diff) = if round.is_multiple_of(2) {
        (sides.base.compile(batch)?, sides.diff.compile(batch)?)
    } else {
        let diff = sides.diff.compile(batch)?;
        (sides.base.compile(batch)?, diff)
    };
    Ok(base.into_iter().zip(diff).map(|(base, diff)| Sides::new(base, diff)).collect())
}

/// Each context's time in each round. If there are several, the `first` compile only warms up, and only what both
/// sides compiled then is compiled again.
pub fn times(
    sides: &Sides<Side>,
    batch: Batch,
    first: &[Sides<Compilation>],
    rounds: u32,
) -> Result<Vec<Sides<Vec<u64>>>> {
    if rounds == 1 {
        return Ok(first.iter().map(|pair| pair.map(|side| Vec::from_iter(side.cost.nanoseconds))).collect());
    }
    let positions: Vec<usize> = (0..first.len()).filter(|&position| are_compiled(&first[position])).collect();
    let indices: Vec<u32> = positions.iter().map(|&position| batch.indices[position]).collect();
    let mut times = vec![Sides::<Vec<u64>>::default(); first.len()];
    for round in 1..=rounds {
        let again = compile_in_turn(sides, Batch { indices: &indices, ..batch }, round)?;
        for (&position, pair) in positions.iter().zip(again) {
            if let (Some(base), Some(diff)) = (pair.base.cost.nanoseconds, pair.diff.cost.nanoseconds) {
                times[position].base.push(base);
                times[position].diff.push(diff);
            }
        }
    }
    Ok(times)
}

fn are_compiled(pair: &Sides<Compilation>) -> bool {
    pair.base.result.is_ok() && pair.diff.result.is_ok()
}

/// Both outcomes, and if the code differs, both listings and the causes.
fn compare(
    sides: &Sides<Side>,
    compiled: &Sides<Compilation>,
    member: &Member,
    id: ContextId,
    reader: &mut Reader,
) -> Result<ContextPair> {
    let (Ok(base), Ok(diff)) = (&compiled.base.result, &compiled.diff.result) else {
        let outcome = |side: &Side, compilation| side.outcome(compilation, member, id.context);
        let outcomes = Sides::new(outcome(&sides.base, &compiled.base), outcome(&sides.diff, &compiled.diff));
        return Ok(ContextPair::new(id, outcomes));
    };
    if base != diff {
        let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
        if let Some(pair) = compare_listings(sides, compiled, &context, &id) {
            return Ok(pair);
        }
    }
    let metrics = disasm::measure(base, sides.base.jit().machine(), &compiled.base.helpers);
    Ok(ContextPair::new(id, outcomes(Sides::new(metrics.clone(), metrics), compiled)))
}

/// Nothing if the listings are the same.
fn compare_listings<'a>(
    sides: &Sides<Side>,
    compiled: &Sides<Compilation>,
    context: &'a Context<'a>,
    id: &ContextId,
) -> Option<ContextPair> {
    let names = namer(context, &[&compiled.base, &compiled.diff]);
    let disassemblers =
        Sides::new(sides.base.disassembler(&compiled.base, &names)?, sides.diff.disassembler(&compiled.diff, &names)?);
    let listings = Disassembler::differing(&disassemblers, id)?;
    let decisions = inlining::disputed_decisions(context, compiled);
    Some(ContextPair {
        cost_unjudged: listing::unjudged_cost(&listings),
        explanation: Some(causes::explain(&listings, decisions.map(Vec::as_slice))),
        listings: Some(listings.map(Listing::to_string)),
        ..ContextPair::new(id.clone(), outcomes(listings.map(Listing::metrics), compiled))
    })
}

fn outcomes(metrics: Sides<Metrics>, compiled: &Sides<Compilation>) -> Sides<Outcome> {
    let outcome = |metrics, compilation| Outcome::Compiled(with_cost(metrics, compilation));
    Sides::new(outcome(metrics.base, &compiled.base), outcome(metrics.diff, &compiled.diff))
}
