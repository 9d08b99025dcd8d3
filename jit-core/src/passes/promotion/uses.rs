//! The locals that promotion may split, and every access to them.

use std::ops::Range;

use crate::analysis::accesses::{Access, AccessKind, for_each_access, is_private_aggregate, may_access};
use crate::analysis::bytes::{ByteSet, Grid};
use crate::ir::{Block, Flags, Function, Index, Local, LocalData, LocalFlags, Op, Table, Type, Value, define_index};

define_index!(CandidateId, "candidate");
define_index!(UseId, "use");

const USUAL_USES: usize = 16;
const USUAL_FIELDS: usize = 8;

/// Some bytes of a local that are, or might be, kept in a variable of their own.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u32,
    pub ty: Type,
    pub bytes: ByteSet,
    pub promoted: bool,
}

impl Field {
    pub fn end(&self) -> u32 {
        self.offset + self.ty.size()
    }

    pub fn range(&self) -> Range<u32> {
        self.offset..self.end()
    }

    pub fn lies_in(&self, range: &Range<u32>) -> bool {
        range.start <= self.offset && self.end() <= range.end
    }
}

/// The indices of those of the disjoint, ascending `fields` that have a byte in `range`.
#[inline]
pub fn overlapping(fields: &[Field], range: &Range<u32>) -> Range<usize> {
    /// With up to this many fields, a linear search is faster than a binary one.
    const FEW: usize = 6;
    let is_before = |field: &Field| field.end() <= range.start;
    let first = if fields.len() <= FEW {
        fields.iter().take_while(|field| is_before(field)).count()
    } else {
        fields.partition_point(is_before)
    };
    first..first + fields[first..].iter().take_while(|field| field.offset < range.end).count()
}

pub struct Candidate {
    pub local: Local,
    pub grid: Grid,
    /// Everything but the padding that no instruction looks at.
    pub data: ByteSet,
    pub uses: Vec<UseId>,
    pub live_on_entry: ByteSet,
    /// The bytes that are live into a handler, or into the code after a catch.
    pub live_in_handlers: ByteSet,
    /// The bytes that are live across a call, and the weight of the heaviest such call.
    pub live_across_calls: ByteSet,
    pub call_weight: f32,
    /// The fields that it is divided into. They are disjoint, and sorted by offset.
    pub fields: Vec<Field>,
    // What physical promotion has found out so far.
    /// The bytes that any use needs, and those of the fields that are to be promoted.
    pub needed: ByteSet,
    pub promoted: ByteSet,
    /// Whether every live byte has a field.
    pub complete: bool,
    /// Whether every load and store is of one whole field, and no use needs the frame.
    pub is_plain: bool,
    /// Why it must stay in memory, whole.
    pub refusal: Option<&'static str>,
}

impl Candidate {
    #[inline]
    pub fn cross_call(&mut self, live: ByteSet, weight: f32) {
        self.live_across_calls |= live;
        if weight > self.call_weight {
            self.call_weight = weight;
        }
    }

    /// Marks the fields that are to be promoted. Returns whether any mark changed.
    #[inline]
    pub fn promote(&mut self, mut is_promoted: impl FnMut(usize) -> bool) -> bool {
        let mut bytes = 0;
        let mut changed = false;
        for (index, field) in self.fields.iter_mut().enumerate() {
            let promoted = is_promoted(index);
            changed |= std::mem::replace(&mut field.promoted, promoted) != promoted;
            bytes |= if promoted { field.bytes } else { 0 };
        }
        self.promoted = bytes;
        changed
    }

    #[inline]
    pub fn field(&self, offset: u32, ty: Type) -> Field {
        Field { offset, ty, bytes: self.grid.touching(offset..offset + ty.size()), promoted: true }
    }
}

#[derive(Clone, Copy)]
pub struct Use {
    pub inst: Value,
    pub block: Block,
    pub candidate: CandidateId,
    pub access: Access,
    pub piece: bool,
    /// How many calls of its block come before it.
    pub calls_before: u32,
    /// It works on the frame whatever is promoted: a call holds the address, or an option says so.
    pub through_memory: bool,
    /// The other end of a copy between candidates.
    pub partner: Option<UseId>,
    /// The bytes that it reads or writes and whose values matter. Liveness narrows it.
    pub needed: ByteSet,
    /// For a write, the bytes of the whole local that are live just after it.
    pub live: ByteSet,
}

impl Use {
    pub fn range(&self) -> Range<u32> {
        self.access.offset..self.access.end()
    }
}

pub struct Uses {
    pub candidates: Table<CandidateId, Candidate>,
    /// Every use, sorted by block and instruction. Within an instruction the reads come first.
    pub all: Table<UseId, Use>,
    pub by_block: Table<Block, BlockUses>,
    /// The destination and the source of each copy between candidates.
    pub copies: Vec<(UseId, UseId)>,
}

#[derive(Clone, Default)]
pub struct BlockUses {
    /// The block's part of [`Uses::all`].
    pub range: Range<usize>,
    /// The number of calls in the block. For a block with no uses it is counted only up to one.
    pub calls: u32,
}

/// Liveness costs the product of the blocks and of the variables that outlive them, so only this many variables count.
/// Temporaries are not limited, since they are short-lived.
const MOST_VARIABLES: usize = 256;

fn eligible_locals(function: &Function) -> Table<Local, bool> {
    let mut variables = 0;
    let is_eligible = |data: &LocalData| {
        is_private_aggregate(data.flags)
            && (data.flags.contains(LocalFlags::TEMPORARY) || {
                variables += 1;
                variables <= MOST_VARIABLES
            })
    };
    function.locals.iter().map(is_eligible).collect::<Vec<_>>().into()
}

impl Uses {
    pub fn collect(function: &Function) -> Self {
        let by_block = Table::filled(BlockUses::default(), function.blocks.len());
        let mut uses = Self {
            candidates: Table::with_capacity(function.locals.len()),
            all: Table::with_capacity(4 * function.locals.len()),
            by_block,
            copies: Vec::with_capacity(function.locals.len()),
        };
        let mut ids: Table<Local, Option<CandidateId>> = Table::filled(None, function.locals.len());
        let is_eligible = eligible_locals(function);
        for &block in &function.order {
            let first = uses.all.len();
            let mut calls = 0;
            if !function.blocks[block].touches_frame {
                let is_call = |&inst: &Value| matches!(function[inst].op, Op::Call(_));
                uses.by_block[block].calls = function.blocks[block].insts.iter().any(is_call).into();
                continue;
            }
            for &inst in &function.blocks[block].insts {
                let is_call = matches!(function[inst].op, Op::Call(_));
                calls += u32::from(is_call);
                if !may_access(&function[inst], |local| is_eligible[local]) {
                    continue;
                }
                for_each_access(function, inst, |access| {
                    if is_eligible[access.local] {
                        let id = *ids[access.local].get_or_insert_with(|| uses.add_candidate(function, access.local));
                        let added = uses.add(function, block, inst, id, access);
                        uses.all[added].calls_before =
                            calls - u32::from(is_call && !matches!(access.kind, AccessKind::ReturnBuffer(_)));
                    }
                });
            }
            uses.by_block[block] = BlockUses { range: first..uses.all.len(), calls };
        }
        uses
    }

    fn add_candidate(&mut self, function: &Function, local: Local) -> CandidateId {
        let data = &function.locals[local];
        let grid = Grid::new(data.size);
        self.candidates.push(Candidate {
            local,
            grid,
            data: data.layout.map_or(grid.touching(0..data.size), |layout| grid.data(&function.layouts[layout], 0)),
            uses: Vec::with_capacity(USUAL_USES),
            live_on_entry: 0,
            live_in_handlers: 0,
            live_across_calls: 0,
            call_weight: 0.0,
            fields: Vec::with_capacity(USUAL_FIELDS),
            needed: 0,
            promoted: 0,
            complete: false,
            is_plain: false,
            refusal: None,
        })
    }

    fn add(&mut self, function: &Function, block: Block, inst: Value, id: CandidateId, access: Access) -> UseId {
        let this = self.all.next_key();
        let flags = function[inst].flags;
        let candidate = &mut self.candidates[id];
        if flags.contains(Flags::VOLATILE) {
            candidate.refusal = Some("it has a volatile access");
        } else if !access.respects_references(function) {
            candidate.refusal = Some("references and other data are mistaken for each other");
        }
        let piece = flags.contains(Flags::PIECE);
        let needed = match access.kind.layout() {
            layout @ Some(_) if layout == function.locals[access.local].layout => ByteSet::MAX,
            Some(layout) => candidate.grid.data(&function.layouts[layout], access.offset),
            None => candidate.grid.touching(access.offset..access.end()),
        };
        if !piece && needed != ByteSet::MAX {
            candidate.data |= needed;
        }
        candidate.uses.push(this);
        let is_copy = matches!(function[inst].op, Op::Copy { .. });
        let partner = self.all.last_mut().filter(|source| is_copy && source.inst == inst).map(|source| {
            source.partner = Some(this);
            UseId::new(this.index() - 1)
        });
        if let Some(source) = partner {
            self.copies.push((this, source));
        }
        let through_memory = matches!(access.kind, AccessKind::ReturnBuffer(_) | AccessKind::StructCopy(_));
        self.all.push(Use {
            inst,
            block,
            candidate: id,
            access,
            piece,
            calls_before: 0,
            through_memory,
            partner,
            needed,
            live: 0,
        })
    }

    /// The uses of one candidate that do anything.
    pub fn live_uses(&self, id: CandidateId) -> impl Iterator<Item = &Use> {
        self.candidates[id].uses.iter().map(|&id| &self.all[id]).filter(|it| it.needed != 0)
    }
}
