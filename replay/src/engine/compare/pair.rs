//! Compiles a batch on both sides and compares each context: bytes first, and listings only where they differ.

use anyhow::{Context as _, Result};
use jit_collections::Reader;
use jit_reports::listing::{self, Listing};
use jit_reports::{ContextId, ContextPair, Outcome, Sides};

use super::side::{Side, namer, with_cost};
use crate::disasm::{self, Addresses, Disassembler};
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

/// Both outcomes, and both listings if the code differs.
fn compare(
    sides: &Sides<Side>,
    compiled: &Sides<Compilation>,
    member: &Member,
    id: ContextId,
    reader: &mut Reader,
) -> Result<ContextPair> {
    let machines = sides.map(|side| side.jit().machine());
    let (Ok(base), Ok(diff)) = (&compiled.base.result, &compiled.diff.result) else {
        let outcome = |side: &Side, compilation| side.outcome(compilation, member, id.context);
        let outcomes = Sides::new(outcome(&sides.base, &compiled.base), outcome(&sides.diff, &compiled.diff));
        return Ok(ContextPair::new(id, outcomes));
    };
    let mut listings = None;
    if base != diff {
        let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
        let names = namer(&context, &[&compiled.base, &compiled.diff]);
        let disassembler = |code, target| Disassembler { code, target, names: &names, addresses: Addresses::Exact };
        let disassemblers = Sides::new(disassembler(base, machines.base), disassembler(diff, machines.diff));
        listings = Disassembler::differing(&disassemblers, &id);
    }
    let metrics = match &listings {
        Some(listings) => listings.map(Listing::metrics),
        None => {
            let metrics = disasm::measure(base, machines.base);
            Sides::new(metrics.clone(), metrics)
        }
    };
    let outcome = |metrics, compilation| Outcome::Compiled(with_cost(metrics, compilation));
    Ok(ContextPair {
        cost_unjudged: listings.as_ref().and_then(listing::unjudged_cost),
        listings: listings.map(|listings| listings.map(Listing::to_string)),
        ..ContextPair::new(id, Sides::new(outcome(metrics.base, &compiled.base), outcome(metrics.diff, &compiled.diff)))
    })
}
