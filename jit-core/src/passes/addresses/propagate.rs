//! Follows the addresses of locals through `ref` variables, block parameters and constant offsets.
//!
//! An optimistic forward analysis finds which variables hold which address at the start of each block. Accesses through
//! a known address then name the local, and a variable that is no longer read loses its stores.

use smallvec::SmallVec;

use crate::analysis::reverse_postorder;
use crate::ir::{
    BinaryOp, Block, Cond, Conversion, Edge, Flags, Function, Inst, Local, LocalFlags, Op, Table, Type, Value,
};

/// Older facts are forgotten past this many, which keeps huge methods linear.
const MOST_FACTS: usize = 24;
const MOST_SWEEPS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Address {
    local: Local,
    offset: i32,
}

/// Variables, and the address that each holds.
type Facts = SmallVec<[(Local, Address); 2]>;

/// Returns whether it found anything to change.
pub fn run(function: &mut Function, flags: &Table<Local, LocalFlags>) -> bool {
    let order = reverse_postorder(function);
    let mut analysis = Analysis {
        function,
        flags,
        known: Table::filled(None, function.insts.len()),
        on_entry: Table::filled(None, function.blocks.len()),
        visited: Table::filled(false, function.blocks.len()),
    };
    let settled = (0..MOST_SWEEPS).any(|_| analysis.sweep(&order));
    let known = analysis.known;
    settled && apply(function, flags, &known)
}

struct Analysis<'a> {
    function: &'a Function,
    flags: &'a Table<Local, LocalFlags>,
    known: Table<Value, Option<Address>>,
    /// `None` until an edge reaches the block.
    on_entry: Table<Block, Option<Facts>>,
    visited: Table<Block, bool>,
}

impl Analysis<'_> {
    /// Returns whether the back edges agreed with what was assumed.
    fn sweep(&mut self, order: &[Block]) -> bool {
        let function = self.function;
        let mut settled = true;
        for &block in order {
            // In reverse postorder, only a root is reached before any of its predecessors.
            let mut facts = self.on_entry[block].get_or_insert_default().clone();
            self.visited[block] = true;
            for &value in &function.blocks[block].insts {
                self.known[value] = self.step(&function[value], &mut facts);
            }
            for edge in &function.blocks[block].edges {
                settled &= !(self.meet(edge, &facts) && self.visited[edge.target]);
            }
        }
        settled
    }

    fn address(&self, value: Value) -> Option<Address> {
        match self.function[value].op {
            Op::LocalAddress { local, offset } => Some(Address { local, offset }),
            _ => self.known[value],
        }
    }

    fn displaced(&self, base: Value, distance: Option<i64>) -> Option<Address> {
        let Address { local, offset } = self.address(base)?;
        Some(Address { local, offset: offset.checked_add(i32::try_from(distance?).ok()?)? })
    }

    /// Updates the facts, and returns the address that the instruction gives.
    #[inline]
    fn step(&self, inst: &Inst, facts: &mut Facts) -> Option<Address> {
        let constant = |operand| self.function.as_int(inst.arg(operand));
        match inst.op {
            Op::LoadLocal { local, .. } => facts.iter().find(|fact| fact.0 == local).map(|fact| fact.1),
            Op::StoreLocal { local, .. } => {
                facts.retain(|fact| fact.0 != local);
                if let Some(address) = self.address(inst.arg(0)).filter(|_| can_hold(self.function, self.flags, local))
                {
                    if facts.len() == MOST_FACTS {
                        facts.remove(0);
                    }
                    facts.push((local, address));
                }
                None
            }
            _ if !matches!(inst.ty, Type::I64 | Type::ByRef) => None,
            Op::Binary(BinaryOp::Add) => {
                self.displaced(inst.arg(0), constant(1)).or_else(|| self.displaced(inst.arg(1), constant(0)))
            }
            Op::Binary(BinaryOp::Sub) => self.displaced(inst.arg(0), constant(1)?.checked_neg()),
            Op::Index { scale, offset } => {
                self.displaced(inst.arg(0), constant(1)?.checked_mul(scale.into())?.checked_add(offset.into()))
            }
            Op::Convert(Conversion::Retype) => self.address(inst.arg(0)),
            _ => None,
        }
    }

    /// Returns whether the target now knows less than it did.
    fn meet(&mut self, edge: &Edge, facts: &Facts) -> bool {
        let first = self.on_entry[edge.target].is_none();
        let mut changed = false;
        for (&param, &arg) in self.function.blocks[edge.target].params.iter().zip(&edge.args) {
            let address = self.address(arg);
            if first || self.known[param] != address {
                changed |= self.known[param].is_some();
                self.known[param] = address.filter(|_| first);
            }
        }
        let theirs = self.on_entry[edge.target].get_or_insert_with(|| facts.clone());
        let before = theirs.len();
        theirs.retain(|fact| facts.contains(fact));
        changed || theirs.len() < before
    }
}

/// Whether the local is a pointer variable that changes only by whole stores. Pinning the frame does nothing.
fn can_hold(function: &Function, flags: &Table<Local, LocalFlags>, local: Local) -> bool {
    matches!(function.locals[local].ty, Type::I64 | Type::ByRef)
        && !flags[local].intersects(LocalFlags::EXPOSED | LocalFlags::RESIDENT | LocalFlags::SLICED)
}

fn apply(function: &mut Function, flags: &Table<Local, LocalFlags>, known: &Table<Value, Option<Address>>) -> bool {
    for (value, address) in known.entries() {
        if let &Some(Address { local, offset }) = address {
            function.insts[value] = Inst::new(Op::LocalAddress { local, offset }, Type::I64, []);
        }
    }
    let mut changed = false;
    let mut is_read = Table::filled(false, function.locals.len());
    let mut stores = Vec::new();
    for index in 0..function.order.len() {
        let block = function.order[index];
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&value| {
            changed |= see_through(function, value);
            match function[value].op {
                Op::LoadLocal { local, .. } => is_read[local] = true,
                Op::StoreLocal { local, .. } if address_operand(function, value).is_some() => {
                    stores.push((block, value, local));
                }
                _ => {}
            }
            let stays = !function[value].is_floating() && function[value].op != Op::Nop;
            changed |= !stays;
            stays
        });
        function.blocks[block].insts = insts;
        changed |= drop_known_arguments(function, block);
    }
    for data in function.blocks.iter_mut() {
        data.params.retain(|&param| known[param].is_none());
    }
    stores.retain(|&(_, _, local)| !is_read[local] && can_hold(function, flags, local));
    for &(_, store, _) in &stores {
        function.insts[store] = Inst::new(Op::Nop, Type::Void, []);
    }
    stores.dedup_by_key(|store| store.0);
    stores.iter().for_each(|&(block, ..)| function.drop_removed(block));
    changed || !stores.is_empty()
}

/// The first operand, if that is the address of a local.
fn address_operand(function: &Function, value: Value) -> Option<Address> {
    match function[*function.args(value).first()?].op {
        Op::LocalAddress { local, offset } => Some(Address { local, offset }),
        _ => None,
    }
}

/// Simplifies an instruction that works on the address of a local. Returns whether that address is no longer used.
fn see_through(function: &mut Function, value: Value) -> bool {
    let inst = function[value];
    if let Op::Copy { .. } = inst.op
        && let Op::LocalAddress { .. } = function[inst.arg(1)].op
    {
        function.insts[value].flags -= Flags::SOURCE_MAY_FAULT;
    }
    let Some(Address { local, offset: start }) = address_operand(function, value) else { return false };
    let kept = inst.flags & (Flags::VOLATILE | Flags::PIECE);
    function.insts[value] = match inst.op {
        Op::Load { offset, ty } => {
            Inst::new(Op::LoadLocal { local, offset: start.wrapping_add(offset), ty }, inst.ty, []).with(kept)
        }
        Op::Store { offset, ty } => {
            Inst::new(Op::StoreLocal { local, offset: start.wrapping_add(offset), ty }, Type::Void, [inst.arg(1)])
                .with(kept)
        }
        Op::NullCheck => Inst::new(Op::Nop, Type::Void, []),
        Op::Compare(cond @ (Cond::Eq | Cond::Ne)) if function.as_int(inst.arg(1)) == Some(0) => {
            Inst::new(Op::Int((cond == Cond::Ne).into()), Type::I32, [])
        }
        Op::Copy { .. } | Op::Zero { .. } => {
            function.insts[value].flags -= Flags::MAY_FAULT | Flags::HEAP | Flags::NOT_HEAP;
            return false;
        }
        _ => return false,
    };
    true
}

/// Drops the arguments of the block's edges whose parameters have become addresses.
fn drop_known_arguments(function: &mut Function, block: Block) -> bool {
    let mut dropped = false;
    let mut edges = std::mem::take(&mut function.blocks[block].edges);
    for edge in &mut edges {
        let before = edge.args.len();
        let mut params = function.blocks[edge.target].params.iter();
        edge.args.retain(|_| params.next().is_some_and(|&param| !function[param].is_floating()));
        dropped |= edge.args.len() < before;
    }
    function.blocks[block].edges = edges;
    dropped
}
