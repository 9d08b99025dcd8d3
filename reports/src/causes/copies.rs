//! Finds the blocks of which one side has more copies than the other, so that what is in them is not taken for new work.
//!
//! Tail duplication, tail merging and cloning leave the number of copies that any one path runs as it was. Peeling,
//! inversion and unrolling put copies of a loop's code outside it. Code that is merely repeated, as for want of CSE,
//! does neither, and counts as what it is.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::census::{epilog, is_register_move};
use crate::Sides;
use crate::listing::{CallKind, Class, Flow, Instruction, Listing, Routes, Standing, Value};

/// Fewer instructions than this turn up anywhere by chance, unless one is a call. They count only as a whole block.
const LEAST_DISTINCTIVE: usize = 3;
/// Each takes a pass over both listings.
const MOST_PATTERNS: usize = 64;

/// The copies that one side has beyond those of the other.
#[derive(Default)]
pub struct Copies {
    /// Indices of instructions.
    ranges: Vec<Range<usize>>,
    /// Their instructions, by what explains them. A block that throws counts as one, since it may have come with a check.
    pub by_layout: i64,
    pub by_loops: i64,
}

impl Copies {
    pub fn between(listings: &Sides<Listing>) -> Sides<Self> {
        let mut sides = listings.map(Words::of);
        for pattern in disputed_patterns(&sides) {
            let mut found = sides.map(|side| side.find(&pattern));
            let Sides { base, diff } = &mut sides;
            let (more, surplus, fewer, kept) = match found.base.len() > found.diff.len() {
                true => (base, &mut found.base, diff, &found.diff),
                false => (diff, &mut found.diff, base, &found.base),
            };
            // The other side's occurrences may only read a little differently, and it then lacks none of their words.
            let count = surplus.len() - kept.len();
            let is_lacked = |key: &u64| more.count(*key) >= fewer.count(*key) + count;
            if !kept.is_empty() && count > 0 && pattern.keys.iter().all(is_lacked) {
                more.take_surplus(surplus, fewer, kept);
            }
        }
        Sides::new(sides.base.copies, sides.diff.copies)
    }

    pub fn hold(&self, instruction: usize) -> bool {
        self.ranges.iter().any(|range| range.contains(&instruction))
    }
}

/// An instruction that says what its block does, without its registers.
#[derive(Clone, Copy)]
struct Word {
    key: u64,
    instruction: usize,
    block: usize,
}

/// The words of one block.
struct Pattern {
    keys: Vec<u64>,
    is_distinctive: bool,
}

/// Where a pattern occurs. It is part of one block.
struct Occurrence {
    block: usize,
    instructions: Range<usize>,
    words: usize,
}

struct Words<'a> {
    listing: &'a Listing,
    words: Vec<Word>,
    routes: OnceCell<Routes>,
    copies: Copies,
}

/// The blocks that one side has more often than the other at some depth of loops, the longest first.
fn disputed_patterns(sides: &Sides<Words>) -> Vec<Pattern> {
    let mut counts = FxHashMap::<u64, (i64, &Words, &[Word])>::default();
    for (side, sign) in [(&sides.base, -1), (&sides.diff, 1)] {
        for words in side.blocks() {
            let depth = side.listing.blocks[words[0].block].standing.loop_depth.unwrap_or(0);
            let key = words.iter().fold(depth.into(), |key: u64, word| key.rotate_left(7).wrapping_mul(31) ^ word.key);
            counts.entry(key).or_insert((0, side, words)).0 += sign;
        }
    }
    let disputed = counts.into_values().filter(|&(more, ..)| more != 0);
    let mut patterns = Vec::from_iter(disputed.filter_map(|(_, side, words)| side.pattern(words)));
    patterns.sort_by(|a, b| (Reverse(a.keys.len()), &a.keys).cmp(&(Reverse(b.keys.len()), &b.keys)));
    patterns.dedup_by(|a, b| a.keys == b.keys);
    patterns.truncate(MOST_PATTERNS);
    patterns
}

impl<'a> Words<'a> {
    fn of(listing: &'a Listing) -> Self {
        let mut words = Vec::with_capacity(listing.instructions.len());
        for (index, block) in listing.blocks.iter().enumerate() {
            let code = listing.instructions_of(block);
            let epilog = epilog(code);
            let own = code.iter().enumerate().filter(|(place, _)| !epilog.contains(place));
            words.extend(own.filter_map(|(place, instruction)| {
                Some(Word { key: key(instruction)?, instruction: block.instructions.start + place, block: index })
            }));
        }
        Self { listing, words, routes: OnceCell::new(), copies: Copies::default() }
    }

    fn blocks(&self) -> impl Iterator<Item = &[Word]> {
        self.words.chunk_by(|a, b| a.block == b.block)
    }

    fn count(&self, key: u64) -> usize {
        self.words.iter().filter(|word| word.key == key).count()
    }

    fn standing(&self, occurrence: &Occurrence) -> Standing {
        self.listing.blocks[occurrence.block].standing
    }

    /// Nothing for a mere test, or for the block by which range checks are known.
    fn pattern(&self, words: &[Word]) -> Option<Pattern> {
        let mut effects = words.iter().map(|word| self.listing.instructions[word.instruction].effect);
        let is_distinctive = words.len() >= LEAST_DISTINCTIVE || effects.clone().any(|effect| effect.call.is_some());
        let is_test = !is_distinctive && effects.clone().any(|effect| effect.flow.ends_block());
        let fails_checks = effects.any(|effect| effect.call == Some(CallKind::RangeCheckFailure));
        (!is_test && !fails_checks)
            .then(|| Pattern { keys: words.iter().map(|word| word.key).collect(), is_distinctive })
    }

    /// A block that has lost its other predecessors or successors is joined to its neighbour, so a part of one will do.
    fn find(&self, pattern: &Pattern) -> Vec<Occurrence> {
        let length = pattern.keys.len();
        let mut found: Vec<Occurrence> = Vec::new();
        let blocks = self.blocks().filter(|words| pattern.is_distinctive || words.len() == length);
        for words in blocks.flat_map(|words| words.windows(length)) {
            if !words.iter().map(|word| &word.key).eq(&pattern.keys) {
                continue;
            }
            let instructions = words[0].instruction..words[length - 1].instruction + 1;
            let overlaps = found.last().is_some_and(|last| last.instructions.end > instructions.start);
            if !overlaps && !instructions.clone().any(|index| self.copies.hold(index)) {
                found.push(Occurrence { block: words[0].block, instructions, words: length });
            }
        }
        found
    }

    /// Takes those of `own` for copies that the `other` side does not have among `kept`, if their places say so.
    fn take_surplus(&mut self, own: &mut [Occurrence], other: &Self, kept: &[Occurrence]) {
        own.sort_by_key(|occurrence| Reverse(self.standing(occurrence).loop_depth));
        let surplus = &own[kept.len()..];
        let shallowest = kept.iter().map(|occurrence| other.standing(occurrence).loop_depth).min().flatten();
        let deepest = self.standing(&surplus[0]).loop_depth;
        let is_by_loops = deepest < shallowest || (shallowest > Some(0) && self.listing.loops > other.listing.loops);
        if !is_by_loops && self.most_passed(own) != other.most_passed(kept) {
            return;
        }
        for occurrence in surplus {
            let size = if self.standing(occurrence).only_throws { 1 } else { occurrence.words as i64 };
            *(if is_by_loops { &mut self.copies.by_loops } else { &mut self.copies.by_layout }) += size;
            self.copies.ranges.push(self.with_moves(occurrence));
        }
    }

    fn most_passed(&self, occurrences: &[Occurrence]) -> usize {
        let routes = self.routes.get_or_init(|| Routes::of(self.listing));
        routes.most_passed(occurrences.iter().map(|occurrence| occurrence.block))
    }

    /// With the moves before it, which put its values in place.
    fn with_moves(&self, occurrence: &Occurrence) -> Range<usize> {
        let Range { start, end } = occurrence.instructions;
        let before = &self.listing.instructions[self.listing.blocks[occurrence.block].instructions.start..start];
        start - before.iter().rev().take_while(|instruction| is_register_move(instruction)).count()..end
    }
}

/// Nothing for an instruction that copies of a block need not share.
fn key(instruction: &Instruction) -> Option<u64> {
    let mut hasher = FxHasher::default();
    match instruction.effect.flow {
        _ if instruction.effect.class == Class::Padding || is_register_move(instruction) => return None,
        Flow::Jump(_) | Flow::Return | Flow::Trap => return None,
        // Its sense depends on which successor comes next.
        Flow::Branch(_) => return Some(0),
        _ => instruction.mnemonic.hash(&mut hasher),
    }
    for operand in &instruction.operands {
        match operand.value().filter(|_| operand.memory().is_none() || !instruction.effect.accesses_frame) {
            Some(Value::Constant(number)) => number.hash(&mut hasher),
            Some(Value::Symbol(symbol)) => symbol.name.hash(&mut hasher),
            Some(Value::Label(_)) | None => operand.memory().is_some().hash(&mut hasher),
        }
    }
    Some(hasher.finish())
}
