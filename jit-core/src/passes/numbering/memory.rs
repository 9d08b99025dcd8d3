//! What memory is known to hold at the current point of the walk.
//!
//! The writes on the way down the dominator tree form a stack, in which one entry stands for all the paths into a join.
//! What a load read or a store wrote is still there if no later write may overlap it.

use super::table::{ScopedTable, hash_of, mix};
use crate::analysis::{Access, Areas, Dominators, FlowGraph, Loop, Loops};
use crate::ir::{Base, Block, CallFlags, Function, Op, Table, Type, Value};

/// How many writes back a load looks.
const HORIZON: usize = 48;
/// An object's class comes first; then its fields, or an array's length.
const HEADER_BYTES: i32 = 8;
const ARRAY_HEADER_BYTES: i32 = 16;

struct Write {
    areas: Areas,
    access: Option<Access>,
}

struct Known {
    access: Access,
    value: Value,
    /// The height of the stack of writes at the time.
    writes: usize,
}

/// An access with its hash, so that a lookup and an insertion compute that once.
pub struct Key {
    access: Access,
    hash: u32,
}

impl Key {
    #[inline]
    pub fn new(function: &Function, access: Access) -> Self {
        Self { access, hash: hash(function, &access) }
    }
}

pub struct Memory<'a> {
    writes: Vec<Write>,
    known: ScopedTable<Known>,
    /// For each visited block, what may be written between the end of its dominator and its own end.
    since_dominator: Table<Block, Areas>,
    /// The last join for which each block was counted.
    counted_for: Table<Block, Block>,
    loops: Option<(&'a Loops, Table<Loop, Areas>)>,
    block: Block,
}

impl<'a> Memory<'a> {
    pub fn new(function: &Function, loops: Option<&'a Loops>, expected: usize) -> Self {
        Self {
            writes: Vec::with_capacity(expected),
            known: ScopedTable::new(expected),
            since_dominator: Table::filled(Areas::NONE, function.blocks.len()),
            counted_for: Table::filled(Block::ENTRY, function.blocks.len()),
            loops: loops.map(|loops| (loops, loops.written_areas(function))),
            block: Block::ENTRY,
        }
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.writes.len(), self.known.mark())
    }

    #[inline]
    pub fn forget_since(&mut self, (writes, known): (usize, usize)) {
        self.writes.truncate(writes);
        self.known.forget_since(known);
    }

    /// Accounts for the paths from the block's dominator to it.
    #[inline]
    pub fn enter(&mut self, graph: &FlowGraph, dominators: &Dominators, block: Block) {
        self.block = block;
        if graph.incoming(block) > 1 {
            self.join(graph, dominators, block);
        }
    }

    fn join(&mut self, graph: &FlowGraph, dominators: &Dominators, block: Block) {
        let mut areas = Areas::NONE;
        for source in graph.predecessors(block) {
            if graph.retreats(source.block, block) {
                let regular = self.loops.as_ref().filter(|_| dominators.dominates(block, source.block));
                areas |=
                    regular.and_then(|(loops, written)| Some(written[loops.headed_by(block)?])).unwrap_or(Areas::ALL);
                continue;
            }
            for between in dominators.ancestors(source.block) {
                let counted = std::mem::replace(&mut self.counted_for[between], block) == block;
                if counted || Some(between) == dominators.parent(block) {
                    break;
                }
                areas |= self.since_dominator[between];
            }
        }
        self.clobber(areas);
    }

    #[inline]
    pub fn clobber(&mut self, areas: Areas) {
        if areas != Areas::NONE {
            self.since_dominator[self.block] |= areas;
            self.writes.push(Write { areas, access: None });
        }
    }

    pub fn write(&mut self, access: Access) {
        self.since_dominator[self.block] |= access.areas;
        self.writes.push(Write { areas: access.areas, access: Some(access) });
    }

    pub fn remember(&mut self, function: &Function, access: Access, value: Value) {
        self.remember_at(Key::new(function, access), value);
    }

    #[inline]
    pub fn remember_at(&mut self, Key { access, hash }: Key, value: Value) {
        self.known.insert(hash, Known { access, value, writes: self.writes.len() });
    }

    /// The value last stored to or loaded from exactly these bytes, if they have not changed since.
    #[inline]
    pub fn contents(&self, function: &Function, Key { access, hash }: &Key) -> Option<Value> {
        // A loop's guards may have read a field as a length. That load cannot stand for one of the field.
        let may_serve = |known: &Known| known.access.areas != Areas::NONE || access.areas == Areas::NONE;
        let known = self.known.find(*hash, |known| known.access.is_same(function, access) && may_serve(known))?;
        self.is_unchanged(function, access, known).then_some(known.value)
    }

    fn is_unchanged(&self, function: &Function, access: &Access, known: &Known) -> bool {
        let later = &self.writes[known.writes..];
        let spares = |write: &Write| {
            !write.areas.overlaps(access.areas) || write.access.is_some_and(|it| it.is_apart(function, access))
        };
        access.areas == Areas::NONE || (later.len() <= HORIZON && later.iter().all(spares))
    }

    pub fn allocate(&mut self, function: &Function, object: Value, length: Option<Value>) {
        self.remember(function, allocation(object), object);
        if let Some(length) = length {
            self.remember(
                function,
                Access { offset: HEADER_BYTES, size: Type::I32.size(), ..allocation(object) },
                length,
            );
        }
    }

    /// Whether these are bytes of a new object that nothing has written.
    #[inline]
    pub fn is_still_zero(&self, function: &Function, access: &Access) -> bool {
        let Base::Address(object) = access.base else { return false };
        let key = allocation(object);
        matches!(function[object].op, Op::Call(call) if function.calls[call].flags.contains(CallFlags::ALLOCATES))
            && access.offset >= if function.args(object).len() > 1 { ARRAY_HEADER_BYTES } else { HEADER_BYTES }
            && (self.known.find(hash(function, &key), |known| known.access.is_same(function, &key)))
                .is_some_and(|known| self.is_unchanged(function, access, known))
    }
}

/// An access of no bytes, under which the time of an allocation is remembered.
fn allocation(object: Value) -> Access {
    Access { base: Base::Address(object), offset: 0, size: 0, areas: Areas::NONE }
}

#[inline]
fn hash(function: &Function, access: &Access) -> u32 {
    let base = match access.base {
        Base::Local(local) => local.0,
        Base::Address(address) => hash_of(address, &function[address]),
    };
    mix(mix(0, base), access.offset as u32)
}
