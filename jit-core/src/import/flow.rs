//! Control flow: which IL blocks are reached, and with what on the stack.
//!
//! Blocks are imported lowest offset first, and only once a live branch reaches them. So by the time a forward join is
//! imported all its predecessors are known, and stack items on which they agree pass through untouched. A block that may
//! still gain predecessors is *open*, and takes its whole stack as parameters.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Importer;
use super::arrivals::{Arrival, Arrivals, SavedStack};
use super::scan::{IlBlock, Scan};
use super::stack::{Item, Known, WRONG_TYPE};
use crate::error::{Error, Result};
use crate::ir::{Block, Edge, Exit, Flags, Place, Region, Table, Type, Value};

/// How many times a block is guessed to run, by the number of loops around it.
const LOOP_WEIGHTS: [f32; 6] = [1.0, 8.0, 64.0, 512.0, 4096.0, 32768.0];
/// How often a block that can be bypassed is guessed to run.
const CONDITIONAL_WEIGHT: f32 = 0.5;

const MISMATCH: Error = Error::BadCode("the stack differs between the paths into a block");

/// What follows an instruction that ends its block.
#[derive(Clone, Copy)]
pub enum Flow {
    /// The next pending block.
    Leaves,
    /// This one, which has become current without waiting.
    GoesOnIn(IlBlock),
}

/// How far the import of one IL block has come.
#[derive(Clone, Copy)]
enum Slot {
    Unreached,
    /// It is on the worklist, and these edges lead to it.
    Pending(Arrivals),
    /// It is imported, and may still gain predecessors.
    Open {
        block: Block,
        stack: SavedStack,
    },
    Closed,
}

/// Whether all the predecessors of a join are known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Join {
    Open,
    Sealed,
}

/// How far the import of one method's blocks has come.
pub struct Progress {
    /// Empty if there is no branch.
    slots: Table<IlBlock, Slot>,
    worklist: BinaryHeap<Reverse<IlBlock>>,
    /// The `ret` instructions that are still to be joined.
    returns: Option<Arrivals>,
    /// Whether the only `ret` came last, so that the caller simply goes on.
    returned: bool,
}

impl Progress {
    #[inline(always)]
    pub fn new(scan: &Scan) -> Self {
        let is_straight = scan.blocks.len() == 1 && !scan.has_loops;
        let blocks = if is_straight { 0 } else { scan.blocks.len() };
        Self {
            slots: Table::filled(Slot::Unreached, blocks),
            worklist: BinaryHeap::with_capacity(blocks),
            returns: None,
            returned: false,
        }
    }

    pub fn has_reached(&self, block: IlBlock) -> bool {
        !matches!(self.slots[block], Slot::Unreached)
    }

    /// Lets some blocks be imported again.
    fn forget(&mut self, blocks: &Range<IlBlock>) {
        (blocks.start.0..blocks.end.0).for_each(|block| self.slots[IlBlock(block)] = Slot::Unreached);
    }
}

impl Importer<'_, '_, '_> {
    /// Imports the current frame's IL after the current block.
    #[inline]
    pub(super) fn import_body(&mut self) -> Result<()> {
        let first = IlBlock(0);
        if self.frame.regions.is_some() || self.frame.scan.blocks[first].predecessors > 1 {
            let arrival = self.depart();
            self.arrive(first, arrival)?;
        } else {
            self.enter(first, self.frame.site.region);
            self.import_block(first)?;
        }
        if self.frame.progress.worklist.is_empty() {
            return Ok(());
        }
        self.import_pending()?;
        if self.frame.regions.is_some() { self.check_unreached_blocks() } else { Ok(()) }
    }

    /// The stock JIT holds all code to the rules of exception regions, whether or not anything reaches it.
    fn check_unreached_blocks(&mut self) -> Result<()> {
        for block in self.frame.progress.slots.keys() {
            if matches!(self.frame.progress.slots[block], Slot::Unreached) {
                self.frame.current = block;
                self.check_way_out()
                    .map_err(|_| Error::Declined("unreachable code breaks the rules of exception regions"))?;
            }
        }
        Ok(())
    }

    /// Imports a fresh copy of some blocks after the current one, starting with the first. Other pending blocks wait.
    pub(super) fn import_copy_of(&mut self, blocks: Range<IlBlock>) -> Result<()> {
        let progress = &mut self.frame.progress;
        progress.forget(&blocks);
        let outer = std::mem::take(&mut progress.worklist);
        let arrival = self.depart();
        self.arrive(blocks.start, arrival)?;
        self.import_pending()?;
        self.frame.progress.worklist = outer;
        Ok(())
    }

    /// Imports all that follows `entry`. Each of `loops` in turn first gets a copy of what is reached within it.
    pub(super) fn import_peeled(&mut self, entry: IlBlock, loops: &[Range<IlBlock>]) -> Result<()> {
        let arrival = self.depart();
        self.arrive(entry, arrival)?;
        for span in loops {
            let lowest =
                |progress: &Progress| progress.worklist.iter().map(|it| it.0).filter(|it| span.contains(it)).min();
            // A block stays listed while it is imported, so that none outside the loop follows it at once.
            while let Some(index) = lowest(&self.frame.progress) {
                self.begin_block(index)?;
                self.import_block(index)?;
                self.frame.progress.worklist.retain(|listed| listed.0 != index);
            }
            self.frame.progress.forget(span);
        }
        self.import_pending()
    }

    /// Ends the current block at a `ret` that more code will follow: the caller's, or the epilogue.
    #[inline]
    pub(super) fn defer_return(&mut self) {
        let progress = &self.frame.progress;
        if progress.returns.is_none() && progress.worklist.is_empty() && !self.frame.is_root() {
            self.frame.progress.returned = true;
        } else {
            let arrival = self.depart();
            self.frame.progress.returns = Some(self.arrivals.append(self.frame.progress.returns, arrival));
        }
    }

    /// Goes on after the frame's `ret` instructions, with the result on the stack. False if there are none.
    #[inline]
    pub(super) fn join_returns(&mut self, region: Region, weight: f32) -> Result<bool> {
        match self.frame.progress.returns {
            Some(returns) => self.join(returns, Join::Sealed, region, weight).map(|()| true),
            None => Ok(self.frame.progress.returned),
        }
    }

    /// Goes on where paths that are all known meet.
    pub(super) fn join_paths(&mut self, ends: Arrivals, region: Region, weight: f32) -> Result<()> {
        self.join(ends, Join::Sealed, region, weight)
    }

    /// Imports every block that the pending ones lead to.
    fn import_pending(&mut self) -> Result<()> {
        while let Some(Reverse(index)) = self.frame.progress.worklist.pop() {
            self.begin_block(index)?;
            self.import_block(index)?;
        }
        Ok(())
    }

    fn begin_block(&mut self, index: IlBlock) -> Result<()> {
        let Slot::Pending(arrivals) = std::mem::replace(&mut self.frame.progress.slots[index], Slot::Closed) else {
            unreachable!("only pending blocks are listed")
        };
        let open = arrivals.count < self.frame.scan.blocks[index].predecessors && self.may_gain_predecessors(index);
        let region = if self.frame.regions.is_some() { self.region_of(index)? } else { self.frame.site.region };
        self.enter(index, region);
        self.join(arrivals, if open { Join::Open } else { Join::Sealed }, region, self.frame.weight)?;
        if open {
            self.frame.progress.slots[index] = Slot::Open { block: self.block, stack: self.arrivals.save(&self.stack) };
        }
        Ok(())
    }

    /// Makes a block the frame's current one.
    #[inline(always)]
    fn enter(&mut self, index: IlBlock, region: Region) {
        let in_funclet = region != Region::BODY && self.in_funclet(region);
        let measured = self.measured_weight(index);
        let frame = &mut *self.frame;
        let info = &frame.scan.blocks[index];
        let bypassed = !frame.progress.worklist.is_empty();
        frame.current = index;
        frame.in_loop = frame.site.in_loop || info.loop_depth > 0;
        frame.dominates_rest = !bypassed && info.loop_depth == 0 && frame.regions.is_none();
        let loops = LOOP_WEIGHTS[usize::from(info.loop_depth).min(LOOP_WEIGHTS.len() - 1)];
        let share = if bypassed { CONDITIONAL_WEIGHT } else { 1.0 };
        frame.weight =
            if info.throws || in_funclet { 0.0 } else { frame.site.weight * measured.unwrap_or(loops * share) };
    }

    /// Outside loops, a predecessor that has not arrived yet is dead; but a handler can be imported at any time.
    fn may_gain_predecessors(&self, index: IlBlock) -> bool {
        self.frame.regions.is_some() || self.frame.scan.blocks[index].loop_depth > 0
    }

    /// Continues in a block that all of `arrivals` lead to, with their stacks merged.
    #[inline]
    fn join(&mut self, arrivals: Arrivals, kind: Join, region: Region, weight: f32) -> Result<()> {
        self.stack.clear();
        if arrivals.count > 1 || kind == Join::Open {
            return self.join_several(arrivals, kind, region, weight);
        }
        let Arrival { from, edge, stack, .. } = self.arrivals.first(arrivals);
        (0..stack.depth).for_each(|position| self.stack.push(self.arrivals.item(stack, position)));
        let source = &mut self.function.blocks[from];
        if source.exit == Exit::Jump && source.region == region {
            source.exit = Exit::Unreachable;
            source.edges.clear();
            self.block = from;
        } else {
            self.block = self.function.new_block(region, weight);
            self.function.blocks[from].edges[edge as usize].target = self.block;
        }
        Ok(())
    }

    fn join_several(&mut self, arrivals: Arrivals, kind: Join, region: Region, weight: f32) -> Result<()> {
        let pool = &self.arrivals;
        let block = self.function.new_block(region, weight);
        let stack = pool.first(arrivals).stack;
        if pool.iter(arrivals).any(|arrival| arrival.stack.depth != stack.depth) {
            return Err(MISMATCH);
        }
        let mut merged = Vec::with_capacity(stack.depth as usize);
        for position in 0..stack.depth {
            let pool = &self.arrivals;
            let first = self.arrivals.item(stack, position);
            let agreed = kind == Join::Sealed
                && pool.iter(arrivals).skip(1).all(|other| pool.item(other.stack, position) == first);
            merged.push(if agreed { first } else { self.merge(block, arrivals, position, kind)? });
        }
        let mut rest = arrivals;
        while let Some(arrival) = self.arrivals.pop(&mut rest) {
            self.connect(arrival, block, &merged)?;
        }
        self.block = block;
        merged.into_iter().for_each(|item| self.stack.push(item));
        Ok(())
    }

    /// A block parameter (a phi) or a temporary that can hold the item at `position` of every arrival.
    fn merge(&mut self, block: Block, mut arrivals: Arrivals, position: u32, kind: Join) -> Result<Item> {
        let mut ty = None;
        let mut known = None;
        let mut non_null = kind == Join::Sealed;
        while let Some(arrival) = self.arrivals.pop(&mut arrivals) {
            let item = self.arrivals.item(arrival.stack, position);
            let (item_type, item_known) = match item {
                Item::Struct { ty, .. } | Item::Token { ty, .. } => {
                    return Ok(Item::Struct { ty, place: Place::local(self.temporary(ty)), owned: true });
                }
                Item::Boxed(_) => (Type::Ref, Known::Nothing),
                Item::Value(value, known) => (self.type_of(value), known),
            };
            non_null &= matches!(item, Item::Value(value, _) if self.function.is_non_null(value));
            ty = Some(ty.map_or(Ok(item_type), |ty| common_type(ty, item_type))?);
            known = Some(if known.is_none_or(|known| known == item_known) { item_known } else { Known::Nothing });
        }
        let param = self.function.new_block_param(block, ty.ok_or(MISMATCH)?);
        self.function.insts[param].flags.set(Flags::NON_NULL, non_null);
        Ok(Item::Value(param, known.filter(|_| kind == Join::Sealed).unwrap_or(Known::Nothing)))
    }

    /// Points an arrival's edge at `block`, bringing its stack into the shape that the block expects.
    #[inline]
    fn connect(&mut self, arrival: Arrival, block: Block, expected: &[Item]) -> Result<()> {
        if expected.is_empty() {
            self.function.blocks[arrival.from].edges[arrival.edge as usize].target = block;
            return Ok(());
        }
        let stack = self.arrivals.items(arrival.stack).to_vec();
        self.pass_stack(arrival, &stack, block, expected)
    }

    fn pass_stack(&mut self, arrival: Arrival, stack: &[Item], block: Block, expected: &[Item]) -> Result<()> {
        let from = arrival.from;
        let mut edge = arrival.edge as usize;
        self.block = from;
        let is_ready = |item: &Item, wanted: &Item| match (*item, *wanted) {
            (Item::Value(value, _), Item::Value(wanted, _)) => self.type_of(value) == self.type_of(wanted),
            _ => item == wanted,
        };
        let source = &self.function.blocks[from];
        if source.exit != Exit::Jump && !stack.iter().zip(expected).all(|(item, wanted)| is_ready(item, wanted)) {
            self.block = self.function.new_block(source.region, source.weight * CONDITIONAL_WEIGHT);
            self.function.blocks[from].edges[edge].target = self.block;
            self.function.blocks[self.block].set_exit(Exit::Jump, &[], &[block]);
            edge = 0;
        }
        let mut args = Vec::with_capacity(expected.len() + 1);
        for (&item, &wanted) in stack.iter().zip(expected) {
            match wanted {
                Item::Value(param, _) if self.function.blocks[block].params.get(args.len()) == Some(&param) => {
                    let value = self.value_of(item)?;
                    args.push(self.coerce(value, self.type_of(param))?);
                }
                Item::Struct { ty, place, .. } if item != wanted => {
                    let source = self.struct_place(item, ty)?;
                    let layout = self.types[ty].layout;
                    self.emit().copy(place, source, layout);
                }
                _ => {}
            }
        }
        self.function.blocks[self.block].edges[edge].redirect(Edge::passing(block, args));
        Ok(())
    }

    /// Ends the current block with a jump whose target is not known yet.
    #[inline]
    pub(super) fn depart(&mut self) -> Arrival {
        self.function.blocks[self.block].set_exit(Exit::Jump, &[], &[Block::ENTRY]);
        let stack = self.arrivals.save(&self.stack);
        self.stack.clear();
        Arrival::new(self.block, 0, stack)
    }

    #[inline]
    pub(super) fn arrive(&mut self, target: IlBlock, arrival: Arrival) -> Result<()> {
        let slot = &mut self.frame.progress.slots[target];
        match *slot {
            Slot::Unreached => {
                *slot = Slot::Pending(self.arrivals.append(None, arrival));
                self.frame.progress.worklist.push(Reverse(target));
            }
            Slot::Pending(earlier) => *slot = Slot::Pending(self.arrivals.append(Some(earlier), arrival)),
            Slot::Open { block, stack } => self.arrive_late(arrival, block, stack)?,
            Slot::Closed => return Err(Error::Internal("a closed block gained a predecessor".to_owned())),
        }
        Ok(())
    }

    #[inline(never)]
    fn arrive_late(&mut self, arrival: Arrival, block: Block, expected: SavedStack) -> Result<()> {
        if arrival.stack.depth != expected.depth {
            return Err(MISMATCH);
        }
        let [mut stack, expected] = [arrival.stack, expected].map(|stack| self.arrivals.items(stack).to_vec());
        self.block = arrival.from;
        for (item, wanted) in stack.iter_mut().zip(&expected) {
            match (*item, *wanted) {
                (Item::Value(value, _), Item::Value(param, _))
                    if common_type(self.type_of(value), self.type_of(param))? != self.type_of(param) =>
                {
                    return Err(Error::Declined("a stack item's type widens round a loop"));
                }
                // The block's own temporaries may be among the sources.
                (Item::Struct { .. }, _) if item != wanted => *item = self.own(item.shared()),
                _ => {}
            }
        }
        self.pass_stack(arrival, &stack, block, &expected)
    }

    /// Whether only the edge that is being imported leads to a block, and that is the one to import next.
    #[inline]
    fn follows_at_once(&self, target: IlBlock) -> bool {
        let frame = &*self.frame;
        let info = &frame.scan.blocks[target];
        frame.regions.is_none()
            && (info.predecessors == 1
                || info.loop_depth == 0 && matches!(frame.progress.slots[target], Slot::Unreached))
            && frame.progress.worklist.peek().is_none_or(|&Reverse(lowest)| target < lowest)
    }

    pub(super) fn jump(&mut self, target: IlBlock) -> Result<Flow> {
        if self.follows_at_once(target) {
            self.frame.progress.slots[target] = Slot::Closed;
            self.enter(target, self.frame.site.region);
            return Ok(Flow::GoesOnIn(target));
        }
        self.check_branch(target)?;
        let arrival = self.depart();
        self.arrive(target, arrival).map(|()| Flow::Leaves)
    }

    pub(super) fn branch(&mut self, condition: Value, taken: IlBlock, next: IlBlock) -> Result<Flow> {
        match self.function.as_int(condition) {
            Some(constant) => self.settle_branch(if constant != 0 { taken } else { next }),
            None if taken == next => self.jump(next),
            None => self.fan_out(Exit::Branch, condition, &[taken, next]),
        }
    }

    /// The last target is the default.
    pub(super) fn switch(&mut self, index: Value, targets: &[IlBlock]) -> Result<Flow> {
        match self.function.as_int(index) {
            Some(constant) => self.settle_branch(targets[(constant as u32 as usize).min(targets.len() - 1)]),
            None if targets.len() == 1 => self.jump(targets[0]),
            None => self.fan_out(Exit::Switch, index, targets),
        }
    }

    fn settle_branch(&mut self, target: IlBlock) -> Result<Flow> {
        self.count_settled_branch(target);
        self.jump(target)
    }

    #[inline]
    fn fan_out(&mut self, exit: Exit, operand: Value, targets: &[IlBlock]) -> Result<Flow> {
        targets.iter().try_for_each(|&target| self.check_branch(target))?;
        let from = self.block;
        let stack = self.arrivals.save(&self.stack);
        let data = &mut self.function.blocks[from];
        data.exit = exit;
        data.operands = vec![operand];
        data.edges = targets.iter().map(|_| Block::ENTRY.into()).collect();
        self.profile_edges(targets);
        let (&last, others) = targets.split_last().expect("there are several targets");
        let arrival = |edge: usize| Arrival::new(from, edge, stack);
        // An edge back into a loop gets its code now, which must leave the items of the other edges alone.
        let items = std::mem::take(&mut self.stack);
        others.iter().enumerate().try_for_each(|(edge, &target)| self.arrive(target, arrival(edge)))?;
        self.stack = items;
        if !self.follows_at_once(last) {
            self.stack.clear();
            return self.arrive(last, arrival(others.len())).map(|()| Flow::Leaves);
        }
        self.frame.progress.slots[last] = Slot::Closed;
        self.enter(last, self.frame.site.region);
        self.block = self.function.new_block(self.frame.site.region, self.frame.weight);
        self.function.blocks[from].edges[others.len()].target = self.block;
        Ok(Flow::GoesOnIn(last))
    }

    /// Ends the current block after a call that does not return.
    pub(super) fn end_path(&mut self) {
        self.stack.clear();
        self.frame.ended = true;
        if self.block != Block::ENTRY {
            self.function.blocks[self.block].weight = 0.0;
        }
    }
}

fn common_type(a: Type, b: Type) -> Result<Type> {
    match (a.min(b), a.max(b)) {
        (low, high) if low == high => Ok(low),
        (Type::I32, high @ (Type::I64 | Type::ByRef)) | (Type::F32, high @ Type::F64) => Ok(high),
        (Type::I64 | Type::Ref, high @ (Type::Ref | Type::ByRef)) => Ok(high),
        _ => Err(WRONG_TYPE),
    }
}
