//! Compiles a batch on both sides and compares each context: bytes first, and listings only where they differ.

use anyhow::{Context as _, Result};
use jit_collections::Reader;
use jit_reports::listing::{self, Listing};
use jit_reports::{ContextId, ContextPair, Metrics, Outcome, Sides};

use super::second_look::SecondLook;
use super::side::{Side, with_cost};
use super::sources::Callees;
use super::{Difference, cost};
use crate::disasm::{self, KnownNames};
use crate::engine::corpus::Member;
use crate::engine::workers::{Batch, Compilation, Insight};

const MOST_KEPT_NAMES: usize = 20_000;

/// The counters of `--explain`, if both sides compiled the context.
type Breakdown = Sides<Vec<(u32, u64)>>;

pub struct Comparer {
    pub sides: Sides<Side>,
    pub second_look: SecondLook,
    /// How much the listings are to show.
    pub insight: Insight,
    pub rounds: u32,
}

/// What a thread has read of one collection. Naming what the code refers to reads all over the pool, so this is kept
/// from one batch to the next.
pub struct Kept<'a> {
    member: &'a Member,
    reader: Reader<'a>,
    /// The number of the process that the names are from.
    process: usize,
    names: KnownNames,
}

impl Comparer {
    pub fn batch<'a>(&self, batch: Batch<'a>, kept: &mut Option<Kept<'a>>) -> Result<Vec<(ContextPair, Breakdown)>> {
        let member = batch.member;
        kept.take_if(|kept| !std::ptr::eq(kept.member, member));
        let kept = kept.get_or_insert_with(|| Kept {
            member,
            reader: member.collection.reader(),
            process: 0,
            names: KnownNames::default(),
        });
        let mut compiled = compile_in_turn(&self.sides, batch, 0)?;
        let times = times(&self.sides, batch, &compiled, self.rounds)?;
        let described = batch.member.describe(batch.indices)?;
        self.second_look.add_accounts(batch, described.iter().map(|(id, _)| id), &mut compiled)?;
        let mut callees = Callees::without_definitions();
        let mut pairs = Vec::with_capacity(compiled.len());
        for (((id, recorded_bytes), mut compiled), nanoseconds) in described.into_iter().zip(compiled).zip(times) {
            let changed = match code_differs(&compiled) {
                true => self.changed(&mut compiled, batch, &id, kept, &mut callees),
                false => Ok(None),
            };
            let changed = changed.with_context(|| batch.member.unreadable())?;
            let pair = changed.unwrap_or_else(|| self.unchanged(&compiled, batch.member, id));
            let breakdown = match are_compiled(&compiled) {
                true => Sides::new(compiled.base.cost.breakdown, compiled.diff.cost.breakdown),
                false => Sides::default(),
            };
            pairs.push((ContextPair { nanoseconds, recorded_bytes, ..pair }, breakdown));
        }
        Ok(pairs)
    }

    /// Both listings and the causes. Nothing if the listings are the same.
    fn changed(
        &self,
        compiled: &mut Sides<Compilation>,
        batch: Batch,
        id: &ContextId,
        Kept { reader, process, names, .. }: &mut Kept,
        callees: &mut Callees,
    ) -> Result<Option<ContextPair>> {
        let context = reader.context(id.context as usize - 1)?;
        if std::mem::replace(process, context.process_number()) != *process || names.len() > MOST_KEPT_NAMES {
            names.clear();
        }
        let Some(mut difference) = Difference::of(&self.sides, compiled, &context, id, callees, names) else {
            return Ok(None);
        };
        let costs = if cost::needs_sources(&difference, &context, id) {
            self.second_look.ensure_sources(batch, id, compiled)?;
            cost::with_sources(&difference.listings, compiled, &context, callees)
        } else {
            listing::compare_costs(&difference.listings)
        };
        if self.insight != Insight::Nothing {
            difference.mark(compiled, &context, callees);
        }
        let Difference { listings, explanation, first_pass } = difference;
        let pair = ContextPair {
            explanation: Some(explanation),
            first_pass: first_pass.map(|pass| pass.name),
            assembly: Some(context.summary()?.assembly.clone()),
            listings: Some(listings.map(Listing::to_string)),
            ..ContextPair::new(id.clone(), outcomes(listings.map(Listing::metrics), compiled))
        };
        Ok(Some(pair.with_costs(costs)))
    }

    /// For a context that has the same code on both sides, or on some side none.
    fn unchanged(&self, compiled: &Sides<Compilation>, member: &Member, id: ContextId) -> ContextPair {
        let Sides { base, diff } = &self.sides;
        let outcomes = if let (Ok(code), Ok(_)) = (&compiled.base.result, &compiled.diff.result) {
            let metrics = disasm::measure(code, base.jit().machine(), &compiled.base.helpers);
            outcomes(Sides::new(metrics.clone(), metrics), compiled)
        } else {
            Sides::new(
                base.outcome(&compiled.base, member, id.context),
                diff.outcome(&compiled.diff, member, id.context),
            )
        };
        ContextPair::new(id, outcomes)
    }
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

pub(super) fn code_differs(pair: &Sides<Compilation>) -> bool {
    matches!((&pair.base.result, &pair.diff.result), (Ok(base), Ok(diff)) if base != diff)
}

fn outcomes(metrics: Sides<Metrics>, compiled: &Sides<Compilation>) -> Sides<Outcome> {
    let outcome = |metrics, compilation| Outcome::Compiled(with_cost(metrics, compilation));
    Sides::new(outcome(metrics.base, &compiled.base), outcome(metrics.diff, &compiled.diff))
}
