//! Checks that one read of the heap has not become two.
//!
//! Another thread may write between two reads, and a value that the program has checked would then change under it.
//! The .NET memory model lets a compiler merge reads or drop them, but never add one.
//!
//! Each read that a stage makes is traced to its *origin*: the read that it stands for. No path may pass two reads of
//! one byte with the same origin, unless it passes the origin's block in between.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Verdict;
use crate::analysis::BitSet;
use crate::ir::{BinaryOp, Block, CallFlags, Flags, Function, Index, Local, Op, Role, Type, Value};

/// An instruction's read through a pointer.
struct Read {
    inst: Value,
    block: Block,
    /// The pointer, with constant offsets taken off and added to `bytes`.
    base: Value,
    bytes: Range<i64>,
    /// The local that the bytes go straight into.
    destination: Option<Local>,
    /// It is a call of a routine that moves or compares bytes, and that may read each as often as it likes.
    is_routine: bool,
}

impl Read {
    fn overlaps(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }

    fn strip_offsets(&mut self, function: &Function) {
        while function[self.base].op == Op::Binary(BinaryOp::Add)
            && let Some(offset) = function.as_int(function[self.base].arg(1)).filter(|&it| i32::try_from(it).is_ok())
        {
            self.base = function[self.base].arg(0);
            self.bytes = self.bytes.start + offset..self.bytes.end + offset;
        }
    }

    fn may_race(&self, function: &Function) -> bool {
        let base = &function[self.base];
        let is_method_table = base.ty == Type::Ref && self.bytes.start == 0;
        !matches!(base.op, Op::LocalAddress { .. })
            && !is_method_table
            && !function[self.inst].flags.contains(Flags::INVARIANT)
    }
}

/// The reads of memory that another thread may change.
fn shared_reads(function: &Function) -> Vec<Read> {
    let mut reads = Vec::new();
    for &block in &function.order {
        let insts = &function.blocks[block].insts;
        for (position, &inst) in insts.iter().enumerate() {
            let args = function.args(inst);
            let mut add = |base: Value, offset: i32, size: u32, destination: Option<Local>| {
                let bytes = offset.into()..i64::from(offset) + i64::from(size);
                let is_routine = reads_bytes(function, inst);
                let mut read = Read { inst, block, base, bytes, destination, is_routine };
                read.strip_offsets(function);
                reads.extend(read.may_race(function).then_some(read));
            };
            match function[inst].op {
                Op::Load { offset, ty } => {
                    let next = insts.get(position + 1).filter(|&&next| function.args(next) == [inst]);
                    add(args[0], offset, ty.size(), next.and_then(|&next| named_local(function, next)));
                }
                Op::Copy { layout, source_offset, .. } => {
                    add(args[1], source_offset, function.layouts[layout].size, named_local(function, args[0]));
                }
                Op::Call(_) if reads_bytes(function, inst) => {
                    args.iter().take(2).for_each(|&address| add(address, 0, u32::MAX, None));
                }
                Op::Call(call) => {
                    for (argument, &address) in function.calls[call].arguments.iter().zip(args) {
                        if let Role::StackStruct(layout) = argument.role {
                            add(address, 0, function.layouts[layout].size, None);
                        }
                    }
                }
                _ => {}
            }
        }
    }
    reads
}

fn reads_bytes(function: &Function, inst: Value) -> bool {
    let routines = CallFlags::MOVES_BYTES | CallFlags::COMPARES_BYTES;
    matches!(function[inst].op, Op::Call(call) if function.calls[call].flags.intersects(routines))
}

fn named_local(function: &Function, value: Value) -> Option<Local> {
    match function[value].op {
        Op::LocalAddress { local, .. } | Op::StoreLocal { local, .. } => Some(local),
        _ => None,
    }
}

/// Checks the reads that stand for one read in the block `origin`.
fn check_read_once(function: &Function, origin: Block, reads: &[&Read]) -> Verdict {
    let is_spread = reads.iter().any(|read| read.block != origin);
    for (index, first) in reads.iter().enumerate() {
        let later = is_spread.then(|| blocks_after(function, first.block, origin));
        for (other, second) in reads.iter().enumerate().filter(|(_, second)| first.overlaps(second)) {
            let follows = later.as_ref().is_some_and(|later| later.contains(second.block));
            require!(
                !follows && (index == other || first.block != second.block),
                "one read of the heap has become two: {:?} in {:?}, then {:?} in {:?}",
                first.inst,
                first.block,
                second.inst,
                second.block
            );
        }
    }
    Ok(())
}

/// The blocks that control can reach from the end of `start` without entering `barrier`.
fn blocks_after(function: &Function, start: Block, barrier: Block) -> BitSet<Block> {
    let mut reached = BitSet::new(function.blocks.len());
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        pending.extend(function.blocks[block].successors().filter(|&next| next != barrier && reached.insert(next)));
    }
    reached
}

/// Checks the importer, which reads a struct only where it is used. It has put an `Alias` of the struct's address where
/// the IL read it, and made all its reads through that.
pub fn verify_deferred_reads(function: &Function) -> Verdict {
    let reads = shared_reads(function);
    let mut by_base = FxHashMap::<Value, Vec<&Read>>::default();
    reads.iter().for_each(|read| by_base.entry(read.base).or_default().push(read));
    for &block in &function.order {
        let aliases = function.blocks[block].insts.iter().filter(|&&value| function[value].op == Op::Alias);
        aliases.filter_map(|alias| by_base.get(alias)).try_for_each(|reads| check_read_once(function, block, reads))?;
    }
    Ok(())
}

/// The reads that the last stage left, against which those of the next are checked.
#[derive(Default)]
pub struct HeapReads {
    reads: Vec<Read>,
    /// For each block, those that lead to it.
    predecessors: Vec<Vec<Block>>,
}

fn predecessors(function: &Function) -> Vec<Vec<Block>> {
    let mut predecessors = vec![Vec::new(); function.blocks.len()];
    for &block in &function.order {
        function.blocks[block].successors().for_each(|target| predecessors[target.index()].push(block));
    }
    predecessors
}

impl HeapReads {
    /// Checks the reads that are new since the last call, and remembers them all for the next.
    ///
    /// The origin of a new read is the earlier one of the same bytes through the same pointer. Where the program itself
    /// has several of those, nothing is checked. Nor is a stage that may have copied a block with a read for some
    /// of the paths into it, as jump threading and loop inversion do: a copy reads through the pointer of its own path, so
    /// its origin cannot be told.
    pub fn verify(&mut self, function: &Function) -> Verdict {
        let before =
            std::mem::replace(self, Self { reads: shared_reads(function), predecessors: predecessors(function) });
        let has_other_edges =
            |block: Block| self.predecessors.get(block.index()) != before.predecessors.get(block.index());
        if before.reads.iter().any(|read| has_other_edges(read.block)) {
            return Ok(());
        }
        let old: FxHashSet<Value> = before.reads.iter().map(|read| read.inst).collect();
        let mut origins = FxHashMap::<Value, Vec<Read>>::default();
        for mut read in before.reads {
            read.base = function.resolve(read.base);
            read.strip_offsets(function);
            origins.entry(read.base).or_default().push(read);
        }
        let mut groups = FxHashMap::<Value, (&Read, Vec<&Read>)>::default();
        for read in self.reads.iter().filter(|read| read.block.index() < before.predecessors.len()) {
            let mut candidates = origins.get(&read.base).into_iter().flatten().filter(|origin| origin.overlaps(read));
            let (Some(origin), None) = (candidates.next(), candidates.next()) else { continue };
            let is_hoisted = read.inst == origin.inst && read.block != origin.block;
            if is_hoisted || origin.is_routine {
                continue;
            }
            // Promotion may load a field and also copy its bytes along with the rest of the struct, which is shorter.
            // It then treats those bytes as stale.
            let is_remainder = read.inst != origin.inst
                && read
                    .destination
                    .is_some_and(|local| origin.destination == Some(local) && function.locals[local].layout.is_some());
            if !is_remainder && (read.inst == origin.inst || !old.contains(&read.inst)) {
                groups.entry(origin.inst).or_insert_with(|| (origin, Vec::new())).1.push(read);
            }
        }
        let mut changed = groups.values().filter(|(origin, reads)| reads.iter().any(|read| read.inst != origin.inst));
        changed.try_for_each(|(origin, reads)| check_read_once(function, origin.block, reads))
    }
}
