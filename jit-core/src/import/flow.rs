//! Control flow: which IL blocks are reached, and with what on the stack.
//!
//! Blocks are imported lowest offset first, and only once a live branch reaches them. So by the time a forward join is
//! imported all its predecessors are known, and stack items on which they agree pass through untouched. A block that may
//! still gain predecessors is *open*, and takes its whole stack as parameters.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Importer;
use super::scan::IlBlock;
use super::stack::{Item, Known};
use crate::error::{Error, Result};
use crate::ir::{Block, Exit, Flags, Place, Region, Type, Value};

/// How many times a loop is guessed to run.
const LOOP_WEIGHT: f32 = 8.0;
const DEEPEST_WEIGHED_LOOP: u8 = 5;
/// How often a block that can be bypassed is guessed to run.
const CONDITIONAL_WEIGHT: f32 = 0.5;

const MISMATCH: Error = Error::BadCode("the stack differs between the paths into a block");

/// An edge whose target has no IR block yet.
pub struct Arrival {
    from: Block,
    edge: usize,
    stack: Vec<Item>,
}

pub type Arrivals = SmallVec<[Arrival; 2]>;

#[derive(Default)]
pub enum Slot {
    #[default]
    Unreached,
    Pending(Arrivals),
    Open {
        block: Block,
        stack: Vec<Item>,
    },
    Closed,
}

impl Importer<'_, '_, '_> {
    /// Imports every block that the pending ones lead to.
    pub(super) fn import_pending(&mut self) -> Result<()> {
        while let Some(Reverse(index)) = self.frame.worklist.pop() {
            self.begin_block(index)?;
            self.import_block(index)?;
        }
        Ok(())
    }

    fn begin_block(&mut self, index: IlBlock) -> Result<()> {
        let Slot::Pending(arrivals) = std::mem::replace(&mut self.frame.slots[index], Slot::Closed) else {
            unreachable!("only pending blocks are listed")
        };
        let info = self.frame.scan.blocks[index];
        let open = arrivals.len() < info.predecessors as usize && self.may_gain_predecessors(index);
        let region = self.region_of(index)?;

        let frame = &mut self.frame;
        let bypassed = !frame.worklist.is_empty();
        frame.current = index;
        frame.in_loop = frame.site.in_loop || info.loop_depth > 0;
        frame.dominates_rest = !bypassed && info.loop_depth == 0 && frame.regions.is_none();
        let loops = LOOP_WEIGHT.powi(info.loop_depth.min(DEEPEST_WEIGHED_LOOP).into());
        let rare = info.throws || self.in_funclet(region);
        let share = if bypassed { CONDITIONAL_WEIGHT } else { 1.0 };
        self.frame.weight = if rare { 0.0 } else { self.frame.site.weight * loops * share };

        self.join(arrivals, open, region, self.frame.weight)?;
        if open {
            self.frame.slots[index] = Slot::Open { block: self.block, stack: self.stack.clone() };
        }
        Ok(())
    }

    /// Outside loops, a predecessor that has not arrived yet is dead; but a handler can be imported at any time.
    fn may_gain_predecessors(&self, index: IlBlock) -> bool {
        self.frame.regions.is_some() || self.frame.scan.blocks[index].loop_depth > 0
    }

    /// Continues in a block that all of `arrivals` lead to, with their stacks merged.
    pub(super) fn join(&mut self, mut arrivals: Arrivals, open: bool, region: Region, weight: f32) -> Result<()> {
        if let [only] = &mut arrivals[..]
            && !open
        {
            self.stack = std::mem::take(&mut only.stack);
            let from = &mut self.function.blocks[only.from];
            if from.exit == Exit::Jump && from.region == region {
                from.set_exit(Exit::Unreachable, &[], &[]);
                self.block = only.from;
            } else {
                self.block = self.function.new_block(region, weight);
                self.function.blocks[only.from].edges[only.edge].target = self.block;
            }
            return Ok(());
        }
        let depth = arrivals[0].stack.len();
        if arrivals.iter().any(|arrival| arrival.stack.len() != depth) {
            return Err(MISMATCH);
        }
        let block = self.function.new_block(region, weight);
        let mut merged = Vec::with_capacity(depth);
        for position in 0..depth {
            let first = arrivals[0].stack[position];
            let agreed = !open && arrivals.iter().all(|arrival| arrival.stack[position] == first);
            merged.push(if agreed { first } else { self.merge(block, &arrivals, position, open)? });
        }
        for arrival in arrivals {
            self.connect(arrival, block, &merged)?;
        }
        (self.block, self.stack) = (block, merged);
        Ok(())
    }

    /// A parameter or a temporary that can hold the item at `position` of every arrival.
    fn merge(&mut self, block: Block, arrivals: &[Arrival], position: usize, open: bool) -> Result<Item> {
        let (mut ty, mut known, mut non_null) = (None, None, !open);
        for item in arrivals.iter().map(|arrival| arrival.stack[position]) {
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
        Ok(Item::Value(param, known.filter(|_| !open).unwrap_or(Known::Nothing)))
    }

    /// Points an arrival's edge at `block`, bringing its stack into the shape that the block expects.
    fn connect(&mut self, arrival: Arrival, block: Block, expected: &[Item]) -> Result<()> {
        let Arrival { from, mut edge, stack } = arrival;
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
        let mut args = SmallVec::new();
        for (&item, &wanted) in stack.iter().zip(expected) {
            match wanted {
                Item::Value(param, _) if self.function.blocks[block].params.get(args.len()) == Some(&param) => {
                    let value = self.value_of(item)?;
                    args.push(self.coerce(value, self.type_of(param))?);
                }
                Item::Struct { ty, place, .. } if item != wanted => {
                    let (source, layout) = (self.struct_place(item, ty)?, self.structs[ty].layout);
                    self.emit().copy(place, source, layout);
                }
                _ => {}
            }
        }
        self.function.blocks[self.block].edges[edge] = crate::ir::Edge { target: block, args };
        Ok(())
    }

    /// Ends the current block with a jump whose target is not known yet.
    pub(super) fn depart(&mut self) -> Arrival {
        self.function.blocks[self.block].set_exit(Exit::Jump, &[], &[Block::ENTRY]);
        Arrival { from: self.block, edge: 0, stack: std::mem::take(&mut self.stack) }
    }

    pub(super) fn arrive(&mut self, target: IlBlock, mut arrival: Arrival) -> Result<()> {
        match &mut self.frame.slots[target] {
            slot @ Slot::Unreached => {
                *slot = Slot::Pending(Arrivals::from_iter([arrival]));
                self.frame.worklist.push(Reverse(target));
            }
            Slot::Pending(arrivals) => arrivals.push(arrival),
            Slot::Open { block, stack } => {
                let (block, expected) = (*block, stack.clone());
                self.prepare_late_arrival(&mut arrival, &expected)?;
                self.connect(arrival, block, &expected)?;
            }
            Slot::Closed => return Err(Error::Internal("a closed block gained a predecessor".to_owned())),
        }
        Ok(())
    }

    fn prepare_late_arrival(&mut self, arrival: &mut Arrival, expected: &[Item]) -> Result<()> {
        if arrival.stack.len() != expected.len() {
            return Err(MISMATCH);
        }
        self.block = arrival.from;
        for (item, wanted) in arrival.stack.iter_mut().zip(expected) {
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
        Ok(())
    }

    pub(super) fn jump(&mut self, target: IlBlock) -> Result<()> {
        self.check_branch(target)?;
        let arrival = self.depart();
        self.arrive(target, arrival)
    }

    pub(super) fn branch(&mut self, condition: Value, taken: IlBlock, next: IlBlock) -> Result<()> {
        match self.function.as_int(condition) {
            Some(constant) => self.jump(if constant != 0 { taken } else { next }),
            None if taken == next => self.jump(next),
            None => self.fan_out(Exit::Branch, condition, &[taken, next]),
        }
    }

    /// The last target is the default.
    pub(super) fn switch(&mut self, index: Value, targets: &[IlBlock]) -> Result<()> {
        match self.function.as_int(index) {
            Some(constant) => self.jump(targets[(constant as u32 as usize).min(targets.len() - 1)]),
            None if targets.len() == 1 => self.jump(targets[0]),
            None => self.fan_out(Exit::Switch, index, targets),
        }
    }

    fn fan_out(&mut self, exit: Exit, operand: Value, targets: &[IlBlock]) -> Result<()> {
        targets.iter().try_for_each(|&target| self.check_branch(target))?;
        let (from, stack) = (self.block, std::mem::take(&mut self.stack));
        let data = &mut self.function.blocks[from];
        data.set_exit(exit, &[operand], &[]);
        data.edges.extend(targets.iter().map(|_| Block::ENTRY.into()));
        for (edge, &target) in targets.iter().enumerate() {
            self.arrive(target, Arrival { from, edge, stack: stack.clone() })?;
        }
        Ok(())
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
        _ => Err(MISMATCH),
    }
}
