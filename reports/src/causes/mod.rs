//! Why a method's code changed, told from its two listings and from what the JITs said about inlining.
//!
//! Each side's instructions are counted by their role ([`census`]), apart from further [`copies`] of a block. Every count that differs is evidence for a cause,
//! and weighs about as much as the instructions that such a change brings with it ([`evidence`]). The heaviest is the
//! main cause. If no count differs, the instructions are the same ones, in another order or with other operands
//! ([`rewording`]). Nothing here knows which JIT made the code.

mod cause;
mod census;
mod copies;
mod evidence;
mod inlining;
mod rewording;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

pub use self::cause::Cause;
use self::census::Census;
use self::copies::Copies;
pub use self::inlining::{CalleeChange, InlineDecision, Inlines};
use crate::Sides;
use crate::listing::Listing;

/// The main cause must have at least this share of all the weight, in percent. Otherwise the change has no clear cause.
const LEAST_MAIN_SHARE: u64 = 30;
/// Or else the causes that move data must have this share together, and it must be one of them.
const LEAST_JOINT_SHARE: u64 = 50;
/// A cause is mentioned beside the main one if it has at least this share.
const LEAST_MENTIONED_SHARE: u64 = 10;

/// Why one method's code differs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    pub cause: Cause,
    /// The heaviest first.
    pub details: Vec<Detail>,
    pub inlines: Inlines,
}

/// One of a method's causes, and what was seen of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    pub cause: Cause,
    /// As in `range checks +2`, or `add -3, lea +3`.
    pub text: String,
}

/// A detail, and how much of the change it accounts for.
struct Evidence {
    detail: Detail,
    weight: u64,
}

/// `decisions` are the inlining decisions that each side's JIT reported, if it reported any.
pub fn explain(listings: &Sides<Listing>, decisions: Sides<&[InlineDecision]>) -> Explanation {
    let copies = Copies::between(listings);
    let censuses = Sides::new(Census::of(&listings.base, &copies.base), Census::of(&listings.diff, &copies.diff));
    let inlines = Inlines::between(decisions, &censuses);
    let mut evidence = evidence::gather(&censuses);
    if evidence.is_empty() {
        evidence = rewording::gather(listings);
    }
    evidence.sort_by_key(|evidence| Reverse(evidence.weight));

    let total: u64 = evidence.iter().map(|evidence| evidence.weight).sum();
    let has_share = |evidence: &Evidence, percent| 100 * evidence.weight >= percent * total;
    let moving: u64 = evidence.iter().filter(|own| own.detail.cause.moves_data()).map(|own| own.weight).sum();
    let is_mostly_moving = 100 * moving >= LEAST_JOINT_SHARE * total;
    let is_main =
        |own: &&Evidence| has_share(own, LEAST_MAIN_SHARE) || (is_mostly_moving && own.detail.cause.moves_data());
    // A loop that is unrolled or cloned repeats its calls and checks, which would outweigh it.
    let loops_differ = censuses.base.loops != censuses.diff.loops;
    let is_changed_loop =
        |own: &&Evidence| loops_differ && own.detail.cause == Cause::LoopShape && has_share(own, LEAST_MENTIONED_SHARE);
    let heaviest = evidence.iter().find(is_changed_loop).or_else(|| evidence.iter().find(is_main));
    let mut cause = heaviest.map_or(Cause::Other, |evidence| evidence.detail.cause);
    evidence
        .retain(|evidence| evidence.detail.cause.is_always_mentioned() || has_share(evidence, LEAST_MENTIONED_SHARE));
    let mut details: Vec<Detail> = evidence.into_iter().map(|evidence| evidence.detail).collect();
    // An inlinee brings code of every kind with it, so whatever else changed is taken for its doing.
    if let Some(inlining) = inlines.detail() {
        cause = inlining.cause;
        details.insert(0, inlining);
    }
    Explanation { cause, details, inlines }
}
