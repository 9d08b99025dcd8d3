//! The cost of the methods for which it matters where their code comes from: those whose inlining changed, and those
//! that have a profile.

use jit_collections::Context;
use jit_ee::server::{Sources, inlinee_body};
use jit_ee::{JitInfo, MethodHandle, MethodInfo};
use jit_reports::listing::{self, Costs, Listing, Position};
use jit_reports::{ContextId, Sides};
use rustc_hash::FxHashMap;

use super::Difference;
use super::block_counts::BlockCounts;
use super::sources::Callees;
use crate::engine::workers::Compilation;

/// Whether [`needs_sources`] is likely, which is known before the listings are.
pub fn may_need_sources(compiled: &Sides<Compilation>, id: &ContextId) -> bool {
    let Sides { base, diff } =
        compiled.map(|side| side.inlining.iter().filter(|it| it.refusal.is_none()).map(|it| it.callee));
    !base.eq(diff) || id.tier.starts_with("Tier1")
}

pub fn needs_sources(difference: &Difference, context: &Context, id: &ContextId) -> bool {
    let inlines = &difference.explanation.inlines;
    !inlines.gained.is_empty() || !inlines.lost.is_empty() || (id.tier.starts_with("Tier1") && context.has_profile())
}

/// `listings` are those of `compiled`, which have their accounts.
pub fn with_sources(
    listings: &Sides<Listing>,
    compiled: &Sides<Compilation>,
    context: &Context,
    callees: &mut Callees,
) -> Costs {
    let profiles = Profiles::of(context);
    let mut weighed = |listing: &Listing, compilation| {
        let mut listing = listing.clone();
        callees.mark(&mut listing, context, compilation);
        profiles.iter().for_each(|profiles| profiles.weigh(&mut listing, compilation));
        listing
    };
    listing::compare_costs(&Sides::new(
        weighed(&listings.base, &compiled.base),
        weighed(&listings.diff, &compiled.diff),
    ))
}

/// The block counts that a context holds.
struct Profiles {
    /// A method of one block has a profile of its calls, and no counts.
    own: Option<BlockCounts>,
    inlinees: FxHashMap<MethodHandle, BlockCounts>,
}

impl Profiles {
    /// Nothing unless the method itself has a profile.
    fn of(context: &Context) -> Option<Self> {
        let read = |info: JitInfo, method: &MethodInfo| {
            let profile = info.get_pgo_instrumentation_results(method.method)?;
            BlockCounts::read(method.il(), &profile)
        };
        let own = context.has_profile().then(|| context.inspect(|info, method| read(info, method)).flatten())?;
        let mut inlinees = FxHashMap::default();
        for answer in context.own_answers() {
            inlinee_body(answer.key, answer.answer, |body| {
                inlinees
                    .extend(context.inspect(|info, _| read(info, body)).flatten().map(|counts| (body.method, counts)));
            });
        }
        Some(Self { own, inlinees })
    }

    /// `listing` is of `compilation`, and has its positions.
    fn weigh(&self, listing: &mut Listing, compilation: &Compilation) {
        let Some(sources) = compilation.sources() else { return };
        // Each node's counts, and how often it is entered for each call of the method.
        let mut nodes = vec![self.own.as_ref().zip(Some(1.0))];
        let count = |nodes: &[Option<(&BlockCounts, f64)>], node: u32, offset: u32| {
            let (counts, entries) = (*nodes.get(node as usize)?)?;
            Some(counts.per_call(offset)? * entries)
        };
        let mut entries = vec![Some(1.0)];
        for (inlined, offset) in sources.inlinees.iter().zip(call_offsets(sources)) {
            let caller = inlined.call.node;
            let entered = offset.and_then(|offset| count(&nodes, caller, offset)).or(entries[caller as usize]);
            nodes.push(self.inlinees.get(&MethodHandle(inlined.callee)).zip(entered));
            entries.push(entered);
        }
        // A method without counts runs as a whole as often as its call.
        listing.weigh_by_profile(|Position { inlinee, il_offset }| {
            count(&nodes, inlinee, il_offset).or(*entries.get(inlinee as usize)?)
        });
    }
}

/// For each inlinee, its caller's last IL offset before the start of its own IL. RyuJIT's tree does not give the offset of
/// the call.
fn call_offsets(sources: &Sources) -> impl Iterator<Item = Option<u32>> {
    let mut latest = vec![None; 1 + sources.inlinees.len()];
    // The lowest IL offset of each inlinee so far, and its caller's at that point.
    let mut starts = vec![(u32::MAX, None); sources.inlinees.len()];
    for place in sources.places.iter().filter_map(|&(_, place)| place) {
        let mut node = place.node as usize;
        latest[node] = Some(place.il_offset);
        while let Some(inlinee) = node.checked_sub(1) {
            let own = latest[node].unwrap_or(0);
            node = sources.inlinees[inlinee].call.node as usize;
            if own < starts[inlinee].0 {
                starts[inlinee] = (own, latest[node]);
            }
        }
    }
    starts.into_iter().map(|(_, offset)| offset)
}
