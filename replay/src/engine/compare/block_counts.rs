//! How often each block of a method's IL ran, from the profile that the runtime gave the JIT.
//!
//! Instrumented code counts only the edges outside a spanning tree, with an edge from each return back to the start.
//! The others follow from the conservation of flow: a block that has one unknown edge settles it.

use std::collections::{BTreeMap, BTreeSet};

use jit_ee::il::{self, Instruction, Opcode};
use jit_ee::{PgoKind, PgoSchema, Profile};

/// By the offset at which each block starts. Nothing for a block that the counters do not settle.
pub struct BlockCounts {
    blocks: BTreeMap<u32, Option<u64>>,
    calls: u64,
}

/// By the offsets of the two blocks. The blocks that return lead to [`OUTSIDE`], and that to the first block.
type Edges = BTreeMap<(u32, u32), Option<u64>>;
const OUTSIDE: u32 = u32::MAX;

impl BlockCounts {
    /// Nothing if the profile has no counts, or if the method never returned.
    pub fn read(il: &[u8], profile: &Profile) -> Option<Self> {
        let counters = |kinds: [PgoKind; 2]| {
            let entries = profile.schema.iter().filter(move |entry| kinds.contains(&entry.kind));
            entries.filter_map(|entry| Some((entry.il_offset as u32, entry.other as u32, value(entry, profile.data)?)))
        };
        let counted: BTreeMap<_, _> = counters([PgoKind::BLOCK_COUNT32, PgoKind::BLOCK_COUNT64])
            .map(|(at, _, count)| (at, Some(count)))
            .collect();
        let counts = match counted.get(&0) {
            Some(&Some(calls)) => Self { blocks: counted, calls },
            _ => Self::solve(il, &Vec::from_iter(counters([PgoKind::EDGE_COUNT32, PgoKind::EDGE_COUNT64])))?,
        };
        (counts.calls > 0).then_some(counts)
    }

    /// How often the instruction at `offset` ran for each call.
    pub fn per_call(&self, offset: u32) -> Option<f64> {
        Some((*self.blocks.range(..=offset).next_back()?.1)? as f64 / self.calls as f64)
    }

    fn solve(il: &[u8], counters: &[(u32, u32, u64)]) -> Option<Self> {
        let code: Vec<Instruction> = il::instructions(il).collect::<Result<_, _>>().ok()?;
        let mut starts: BTreeSet<u32> = counters.iter().flat_map(|&(from, to, _)| [from, to]).chain([0]).collect();
        for instruction in &code {
            starts.extend(
                exits(il, instruction).into_iter().flat_map(|exits| exits.into_iter().chain([instruction.next])),
            );
        }
        starts.retain(|&start| (start as usize) < il.len());

        let mut edges = Edges::from([((OUTSIDE, 0), None)]);
        let mut start = 0;
        for last in code.iter().filter(|last| starts.contains(&last.next) || last.next as usize == il.len()) {
            edges.extend(exits(il, last).unwrap_or_else(|| vec![last.next]).into_iter().map(|to| ((start, to), None)));
            start = last.next;
        }
        for &(from, to, count) in counters.iter().filter(|(from, ..)| starts.contains(from)) {
            // A block's only edge is known by its source, since the JIT may have put a block of its own behind it.
            let own: Vec<_> = edges.range((from, 0)..=(from, OUTSIDE)).map(|(&edge, _)| edge).take(2).collect();
            let edge = match own[..] {
                [only] => only,
                [] if to == 0 => (from, OUTSIDE),
                _ => (from, to),
            };
            edges.insert(edge, Some(count));
        }
        let blocks = settle(&mut edges);
        let calls = edges[&(OUTSIDE, 0)]?;
        Some(Self { blocks: starts.into_iter().map(|start| (start, blocks.get(&start).copied())).collect(), calls })
    }
}

fn value(entry: &PgoSchema, data: &[u8]) -> Option<u64> {
    let bytes = data.get(entry.offset as usize..)?.get(..entry.kind.item_size())?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// Where control goes from an instruction that ends a block.
fn exits(il: &[u8], last: &Instruction) -> Option<Vec<u32>> {
    use Opcode::*;
    Some(match last.opcode {
        Ret | Jmp => vec![OUTSIDE],
        Throw | Rethrow | Endfinally | Endfilter => Vec::new(),
        Br | BrS | Leave | LeaveS => vec![last.target()],
        Switch => last.switch_targets(il).chain([last.next]).collect(),
        opcode if (BrfalseS..=BltUn).contains(&opcode) => vec![last.next, last.target()],
        _ => return None,
    })
}

/// Fills in the edges that follow from the others, and gives the count of each block that is known.
fn settle(edges: &mut Edges) -> BTreeMap<u32, u64> {
    const ENTERING: usize = 0;
    const LEAVING: usize = 1;
    let mut around: BTreeMap<u32, [Vec<(u32, u32)>; 2]> = BTreeMap::new();
    for &(from, to) in edges.keys() {
        around.entry(to).or_default()[ENTERING].push((from, to));
        around.entry(from).or_default()[LEAVING].push((from, to));
    }
    let mut blocks = BTreeMap::new();
    let mut pending: Vec<u32> = around.keys().copied().collect();
    while let Some(block) = pending.pop() {
        let sides = &around[&block];
        let sum = |side: usize| sides[side].iter().try_fold(0_u64, |sum, edge| Some(sum.saturating_add(edges[edge]?)));
        let Some(count) = sum(LEAVING).or_else(|| sum(ENTERING)) else { continue };
        blocks.insert(block, count);
        for side in sides {
            let mut unknown = side.iter().filter(|edge| edges[*edge].is_none());
            if let (Some(&edge), None) = (unknown.next(), unknown.next()) {
                // The counters are not atomic, so the flow need not add up exactly.
                let rest = side.iter().filter_map(|edge| edges[edge]).fold(count, u64::saturating_sub);
                edges.insert(edge, Some(rest));
                pending.extend([edge.0, edge.1]);
            }
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counted_edges_give_every_block() {
        // 0: ldarg.0; brfalse.s 9;  3: ldarg.1; brtrue.s 3;  6: ldarg.2; brfalse.s 10;  9: ret;  10: ldnull; throw
        let il = [0x02, 0x2C, 6, 0x03, 0x2D, 0xFD, 0x04, 0x2C, 1, 0x2A, 0x14, 0x7A];
        let counts = BlockCounts::solve(&il, &[(3, 3, 990), (6, 9, 10), (9, 0, 40)]).unwrap();
        assert_eq!([0, 4, 6, 9, 11].map(|offset| counts.per_call(offset).unwrap()), [1.0, 25.0, 0.25, 1.0, 0.0]);
    }
}
