//! Finds the clones of loops that only one side has, so that they are not lined up with the other side's loop.
//!
//! A JIT that clones a loop optimises one copy and keeps the other as a fallback, which it puts later. The fallback is
//! more like the original, but the first copy is the one that runs in its place.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::listing::{Listing, Routes};

/// Of the shorter body's opcodes, the longer has at least this percentage.
const LEAST_SHARED: usize = 70;
/// Its checks and what is hoisted may be most of a loop.
const MOST_TIMES_LONGER: usize = 3;
/// Each pair of bodies is compared.
const MOST_BODIES: usize = 64;

/// Consecutive blocks at one depth of loops.
struct Body<'a> {
    blocks: Range<usize>,
    opcodes: BTreeMap<&'a str, usize>,
    length: usize,
}

/// For each block of `own`, whether it is in a later clone of a loop that `other` has fewer times.
pub(super) fn fallback_blocks(own: &Listing, other: &Listing) -> Vec<bool> {
    let mut is_fallback = vec![false; own.blocks.len()];
    if own.loops <= other.loops || other.loops == 0 {
        return is_fallback;
    }
    let routes = Routes::of(own);
    let [bodies, others] = [own, other].map(Body::all);
    for (index, body) in bodies.iter().enumerate() {
        let earlier = bodies[..index].iter().filter(|earlier| earlier.resembles(body));
        let is_alternative = |earlier: &Body| routes.most_passed([earlier.blocks.start, body.blocks.start]) == 1;
        let counterparts = others.iter().filter(|other| other.resembles(body)).count();
        if earlier.clone().count() >= counterparts && earlier.into_iter().any(is_alternative) {
            is_fallback[body.blocks.clone()].fill(true);
        }
    }
    is_fallback
}

impl<'a> Body<'a> {
    fn all(listing: &'a Listing) -> Vec<Self> {
        let mut bodies = Vec::new();
        let mut start = 0;
        for run in listing.blocks.chunk_by(|a, b| a.standing.loop_depth == b.standing.loop_depth) {
            let blocks = start..start + run.len();
            start = blocks.end;
            if run[0].standing.loop_depth > Some(0) && bodies.len() < MOST_BODIES {
                let mut opcodes = BTreeMap::new();
                for instruction in run.iter().flat_map(|block| listing.instructions_of(block)) {
                    *opcodes.entry(instruction.mnemonic.as_str()).or_default() += 1;
                }
                bodies.push(Self { blocks, length: opcodes.values().sum(), opcodes });
            }
        }
        bodies
    }

    fn resembles(&self, other: &Self) -> bool {
        let shared = self.opcodes.iter().filter_map(|(opcode, count)| Some(count.min(other.opcodes.get(opcode)?)));
        let shorter = self.length.min(other.length);
        100 * shared.sum::<usize>() >= LEAST_SHARED * shorter
            && self.length.max(other.length) <= MOST_TIMES_LONGER * shorter
    }
}
