//! Chooses which of a local's fields to promote.
//!
//! Fields are judged as a set, since the block moves and the frame slot only go with the last of them. One walk over the
//! uses prices three plans: none, those that pay for themselves, and all. The unit is one move to or from memory, of average size.

use super::uses::{Candidate, CandidateId, Field, Use, Uses, overlapping};
use crate::analysis::accesses::AccessKind;
use crate::analysis::bytes::{ByteSet, block_moves};
use crate::ir::{Flags, Function, Op, Type};

const MEMORY: f32 = 1.0;
const REGISTER: f32 = 0.25;
/// A register that calls preserve, which has to be saved and is in short supply.
const SAVED_REGISTER: f32 = 0.9;
/// A read-back or write-back around a call.
const SYNCHRONIZE: f32 = 1.25;
/// The load and the store that move one register's worth of a block.
const BLOCK_MOVE: f32 = 2.0;
pub const EXTRACT: f32 = 1.0;
/// A wide load of what narrow stores just wrote has to wait for them.
const STALL: f32 = 2.0;
/// The same for one move of a block that was written in many parts.
const LONG_STALL: f32 = 4.0;
/// What a write barrier costs on top of its store.
const BARRIER: f32 = 2.0;
/// The call that copies any struct with references into the heap.
const BULK_COPY: f32 = 12.0;
/// Making room in the frame, and giving it back.
const FRAME: f32 = 2.0;
/// What a plan must gain, unless it takes a small struct out of the frame: this much, and this share of the cost in memory.
const MARGIN: f32 = 0.5;
const MARGIN_SHARE: f32 = 0.2;
const SMALL_STRUCT_FIELDS: usize = 4;
/// The bytes of one local that can expect registers that calls preserve.
const SAVED_BYTES: u32 = 24;
/// Up to this many fields are never worse in registers, unless a call needs them in memory.
const FEW_FIELDS: usize = 2;
/// Past this many loads from inside fields, the frame may be the shorter way to take registers apart.
const FEW_EXTRACTIONS: usize = 10;
/// Up to this many fields are all looked at for each use.
const FEW_TO_SEARCH: usize = 8;
/// A use that runs this many times more often than the calls around it gets a register between them.
const FAR_FROM_CALLS: f32 = 10.0;

/// The cost of replacing part of a value of this type.
pub fn insertion(ty: Type) -> f32 {
    if ty.is_vector() { 1.0 } else { 3.0 }
}

/// The cost of adding one more part to a value of this type that is being put together.
pub fn packing(ty: Type) -> f32 {
    if ty.is_vector() { 1.0 } else { 2.0 }
}

/// How much a unit of cost counts at a use: once for its size, and once for each time that it runs.
pub fn scale(function: &Function, it: &Use) -> f32 {
    (1.0 + function.blocks[it.block].weight) / 2.0
}

pub struct Model<'a> {
    function: &'a Function,
    uses: &'a Uses,
    id: CandidateId,
    /// Whether what is live across calls can expect registers.
    has_room: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    None,
    Profitable,
    All,
}

pub struct Estimate {
    /// What each field would save if it alone were promoted.
    pub gains: Vec<f32>,
    /// The total cost of each [`Plan`].
    prices: [f32; 3],
    /// The fields that a load or store spans together with others, and what it costs if only some of them are promoted.
    spanned: ByteSet,
    stalls: f32,
    needs_frame: bool,
}

impl Estimate {
    pub fn price(&self, plan: Plan) -> f32 {
        self.prices[plan as usize]
    }

    /// The cheapest plan. One that gains little is not worth the registers, whose true price shows only much later.
    pub fn choose(&self) -> Plan {
        let in_memory = self.price(Plan::None);
        let margin = MARGIN + in_memory * MARGIN_SHARE;
        let is_small = !self.needs_frame && self.gains.len() <= SMALL_STRUCT_FIELDS;
        let all = self.price(Plan::All) + if is_small { 0.0 } else { margin };
        let profitable = self.price(Plan::Profitable) + margin;
        match all.min(profitable) {
            best if best >= in_memory => Plan::None,
            best if best == all => Plan::All,
            _ => Plan::Profitable,
        }
    }

    pub fn promotes(&self, plan: Plan, field: usize) -> bool {
        plan == Plan::All || plan == Plan::Profitable && self.gains[field] > 0.0
    }

    #[inline]
    fn add(&mut self, scale: f32, in_memory: f32, in_fields: f32) {
        self.prices[Plan::None as usize] += scale * in_memory;
        self.prices[Plan::All as usize] += scale * in_fields;
    }
}

/// The fields of a block operation that are promoted at neither end.
#[derive(Default)]
struct Remainder {
    fields: u32,
    references: u32,
    start: u32,
    end: u32,
}

impl Remainder {
    fn add(&mut self, field: &Field) {
        if self.fields == 0 {
            self.start = field.offset;
        }
        self.fields += 1;
        self.end = field.end();
        self.references += u32::from(field.ty == Type::Ref);
    }
}

impl<'a> Model<'a> {
    pub fn new(function: &'a Function, uses: &'a Uses, id: CandidateId) -> Self {
        let Candidate { grid, live_across_calls, .. } = uses.candidates[id];
        let has_room = grid.size() <= SAVED_BYTES || grid.is_exact() && live_across_calls.count_ones() <= SAVED_BYTES;
        Self { function, uses, id, has_room }
    }

    fn candidate(&self) -> &Candidate {
        &self.uses.candidates[self.id]
    }

    /// Whether promoting everything needs no weighing: the local would leave the frame, and little would take its place.
    pub fn is_obvious(&self) -> bool {
        let candidate = self.candidate();
        let few = candidate.fields.len() <= FEW_FIELDS;
        let mut extractions = 0;
        let is_harmless = |it: &Use| match it.access.kind {
            _ if it.through_memory => false,
            AccessKind::Load(_) => {
                extractions +=
                    usize::from(few && candidate.fields.iter().all(|field| field.offset != it.access.offset));
                extractions <= FEW_EXTRACTIONS
            }
            AccessKind::Store(_) | AccessKind::Zero(_) => true,
            _ => few || it.partner.is_some() && it.access.size <= Type::V128.size(),
        };
        candidate.complete
            && self.function.locals[candidate.local].incoming.is_none()
            && (few || candidate.live_in_handlers | candidate.live_across_calls == 0)
            && (few && candidate.is_plain || self.uses.live_uses(self.id).all(is_harmless))
    }

    /// Prices the plans, given what is promoted so far at the other ends of the local's copies.
    pub fn estimate(&self) -> Estimate {
        let candidate = self.candidate();
        let data = &self.function.locals[candidate.local];
        let gains = vec![0.0; candidate.fields.len()];
        let mut estimate =
            Estimate { gains, prices: [0.0; 3], spanned: 0, stalls: 0.0, needs_frame: !candidate.complete };
        if data.incoming.is_some() {
            for (field, gain) in candidate.fields.iter().zip(&mut estimate.gains) {
                *gain = -self.entry_cost(field);
                estimate.prices[Plan::All as usize] -= *gain;
            }
        }
        let mut narrow_stores = 0;
        for it in self.uses.live_uses(self.id) {
            match it.access.kind {
                AccessKind::Store(ty) if !ty.is_vector() => narrow_stores += 1,
                AccessKind::CopyFrom(_) if narrow_stores > SMALL_STRUCT_FIELDS && candidate.complete => {
                    estimate.add(scale(self.function, it), LONG_STALL * block_moves(it.access.size) as f32, 0.0);
                }
                _ => {}
            }
            match it.access.kind {
                _ if it.through_memory => self.add_memory_use(it, &mut estimate),
                AccessKind::Load(ty) | AccessKind::Store(ty) => self.add_scalar_use(it, ty, &mut estimate),
                _ => self.add_block_use(it, &mut estimate),
            }
        }
        if data.incoming.is_none() {
            let references = data.layout.map_or(0, |layout| self.function.layouts[layout].gc_slots.len() as u32);
            let frame = FRAME + references.div_ceil(2) as f32 * MEMORY;
            estimate.add(frame, 1.0, f32::from(estimate.needs_frame));
        }
        let mut gain = 0.0;
        let mut promoted = 0;
        for (field, own) in candidate.fields.iter().zip(&estimate.gains).filter(|(_, gain)| **gain > 0.0) {
            gain += own;
            promoted |= field.bytes;
        }
        let splits_access = promoted & estimate.spanned != 0 && !promoted & estimate.spanned != 0;
        estimate.prices[Plan::Profitable as usize] =
            estimate.price(Plan::None) - gain + if splits_access { estimate.stalls } else { 0.0 };
        estimate
    }

    /// The fields that a use needs, each with its gain.
    #[inline]
    fn needed_fields<'e>(&self, it: &Use, gains: &'e mut [f32]) -> impl Iterator<Item = (&Field, &'e mut f32)> {
        let fields = &self.candidate().fields;
        let needed = it.needed;
        let within = if fields.len() <= FEW_TO_SEARCH { 0..fields.len() } else { overlapping(fields, &it.range()) };
        fields[within.clone()].iter().zip(&mut gains[within]).filter(move |(field, _)| field.bytes & needed != 0)
    }

    fn add_memory_use(&self, it: &Use, estimate: &mut Estimate) {
        let scale = scale(self.function, it);
        let mut total = 0.0;
        for (field, gain) in self.needed_fields(it, &mut estimate.gains) {
            let cost = SYNCHRONIZE + self.home(it, field) - REGISTER;
            *gain -= scale * cost;
            total += cost;
        }
        estimate.add(scale, 0.0, total);
        estimate.needs_frame = true;
    }

    fn add_scalar_use(&self, it: &Use, ty: Type, estimate: &mut Estimate) {
        let scale = scale(self.function, it);
        let mut total = 0.0;
        let mut count = 0u8;
        let mut bytes = 0;
        for (field, gain) in self.needed_fields(it, &mut estimate.gains) {
            let cost =
                self.home(it, field) + if it.access.size < field.ty.size() { reaching_in(it, field) } else { 0.0 };
            *gain += scale * (MEMORY - cost);
            total += cost;
            count += 1;
            bytes |= field.bytes;
        }
        if count > 1 {
            total += f32::from(count - 1) * if it.access.kind.defines() { EXTRACT } else { packing(ty) };
            estimate.spanned |= bytes;
            estimate.stalls += scale * (STALL + 2.0 * MEMORY);
        }
        estimate.add(scale, MEMORY, if count == 0 { MEMORY } else { total });
    }

    fn add_block_use(&self, it: &Use, estimate: &mut Estimate) {
        let scale = scale(self.function, it);
        let opposite = self.promoted_opposite(it);
        let to_heap = self.may_write_heap(it);
        let mut in_memory = 0.0;
        let mut in_fields = 0.0;
        let mut rest = Remainder::default();
        for (field, gain) in self.needed_fields(it, &mut estimate.gains) {
            let mut unpromoted = MEMORY;
            let mut promoted = self.home(it, field);
            if field.bytes & opposite == 0 {
                rest.add(field);
                unpromoted = 0.0;
                if !matches!(it.access.kind, AccessKind::Zero(_)) {
                    promoted += MEMORY - REGISTER + if to_heap && field.ty == Type::Ref { BARRIER } else { 0.0 };
                }
            }
            *gain += scale * (unpromoted - promoted);
            in_memory += unpromoted;
            in_fields += promoted;
        }
        let block = self.remainder_cost(it, &rest, to_heap);
        estimate.add(scale, in_memory + block, in_fields + if self.candidate().complete { 0.0 } else { block });
    }

    /// A stack parameter is read back on entry.
    fn entry_cost(&self, field: &Field) -> f32 {
        let candidate = self.candidate();
        match field.bytes {
            bytes if bytes & candidate.live_on_entry == 0 => 0.0,
            // It may well be spilled again at once.
            bytes if bytes & candidate.live_across_calls != 0 => 2.0 * MEMORY,
            _ => MEMORY,
        }
    }

    /// The cost of touching a promoted field's variable.
    #[inline]
    fn home(&self, it: &Use, field: &Field) -> f32 {
        let candidate = self.candidate();
        let is_near_calls = || self.function.blocks[it.block].weight <= candidate.call_weight * FAR_FROM_CALLS;
        match field.bytes {
            // It has to be kept in the frame as well.
            bytes if bytes & candidate.live_in_handlers != 0 => MEMORY,
            bytes if bytes & candidate.live_across_calls == 0 || !is_near_calls() => REGISTER,
            _ if field.ty.is_integer() && self.has_room => SAVED_REGISTER,
            _ => MEMORY,
        }
    }

    /// The cost of the block operation that is left if no field of this local is promoted.
    fn remainder_cost(&self, it: &Use, rest: &Remainder, to_heap: bool) -> f32 {
        let whole = block_moves(it.access.size);
        let moves = match it.access.kind {
            _ if !self.candidate().complete => whole,
            _ if rest.fields == 0 => return 0.0,
            AccessKind::StackStruct(_) => whole,
            _ => block_moves(rest.end - rest.start).min(rest.fields).min(whole),
        };
        match it.access.kind {
            AccessKind::Zero(_) => moves as f32 * MEMORY + REGISTER,
            _ if rest.references > 0 && to_heap => {
                let plain = (rest.fields - rest.references).min(moves) as f32 * 2.0 * MEMORY;
                (plain + rest.references as f32 * (2.0 * MEMORY + BARRIER)).min(BULK_COPY)
            }
            _ => moves as f32 * BLOCK_MOVE,
        }
    }

    /// If the use is a copy, the bytes that its other end has in promoted fields.
    fn promoted_opposite(&self, it: &Use) -> ByteSet {
        let Some(partner) = it.partner.map(|id| &self.uses.all[id]) else { return 0 };
        let own = self.candidate().grid;
        let theirs = &self.uses.candidates[partner.candidate];
        if own.is_exact() && theirs.grid.is_exact() {
            return theirs.promoted >> partner.access.offset << it.access.offset;
        }
        let promoted = theirs.fields.iter().filter(|field| field.promoted && field.lies_in(&partner.range()));
        let moved = |offset: u32| offset - partner.access.offset + it.access.offset;
        promoted.fold(0, |bytes, field| bytes | own.touching(moved(field.offset)..moved(field.end())))
    }

    fn may_write_heap(&self, it: &Use) -> bool {
        let leaves = || {
            let copy = &self.function[it.inst];
            !copy.flags.contains(Flags::NOT_HEAP) && !matches!(self.function[copy.arg(0)].op, Op::LocalAddress { .. })
        };
        matches!(it.access.kind, AccessKind::CopyFrom(_)) && it.partner.is_none() && leaves()
    }
}

/// The cost of a load or store of part of a field.
fn reaching_in(it: &Use, field: &Field) -> f32 {
    match it.access.kind {
        AccessKind::Store(_) => insertion(field.ty),
        _ if it.access.offset == field.offset => 0.0,
        _ => EXTRACT,
    }
}
