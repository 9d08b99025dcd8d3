//! Exception clauses, and the instructions that leave them.
//!
//! A try and its handlers enter the IR when control first reaches the try. A `finally` is imported twice (finally
//! cloning): as a fault funclet, and as plain code that all normal exits share. A selector variable says where that goes on.

use std::cmp::Reverse;

use jit_ee::il::{self, Opcode};
use jit_ee::{EhClause, EhFlags, Helper, JitInfo, MethodInfo, TokenKind};

use super::Importer;
use super::flow::Flow;
use super::frame::Frame;
use super::scan::{IlBlock, Scan};
use crate::error::{Error, Result};
use crate::ir::{
    Block, CallFlags, Exit, Flags, Handler, HandlerKind, Index, Inst, Local, LocalFlags, Op, Place, Region, RegionData,
    RegionKind, Table, Type, Value, define_index,
};

define_index!(IlRegion, "ilr");

/// Each level doubles the code.
const DEEPEST_FINALLY_IN_FINALLY: usize = 10;
const BAD_NESTING: Error = Error::BadCode("exception regions overlap or are empty");
const BAD_BRANCH: Error = Error::BadCode("a branch crosses the border of an exception region");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Catch,
    Filter,
    /// A finally or a fault.
    Cleanup,
    Try,
}

struct Range {
    start: u32,
    end: u32,
    kind: Kind,
    /// For a try, the clauses that protect it, in order.
    clauses: Vec<usize>,
    parent: Option<IlRegion>,
    /// Its IR region in the copy that is being imported.
    region: Option<Region>,
    finally: Option<InlineFinally>,
}

struct InlineFinally {
    entry: Block,
    /// Where the copy ends, and picks one of `targets` by `selector`.
    dispatch: Block,
    selector: Local,
    targets: Vec<IlBlock>,
}

pub struct Clauses(Vec<EhClause>);

impl Clauses {
    pub fn read(runtime: JitInfo, method: &MethodInfo) -> Result<Self> {
        let clauses = Self((0..method.eh_count).map(|index| runtime.get_eh_info(method.method, index)).collect());
        let size = method.il().len() as u32;
        if clauses.ranges().all(|(_, _, start, end)| start < end && end <= size) {
            Ok(clauses)
        } else {
            Err(BAD_NESTING)
        }
    }

    /// The clause's number, and the kind, start and end of each of its ranges.
    fn ranges(&self) -> impl Iterator<Item = (usize, Kind, u32, u32)> + '_ {
        self.0.iter().enumerate().flat_map(|(index, clause)| {
            let handler = if is_cleanup(clause) { Kind::Cleanup } else { Kind::Catch };
            let filter = (index, Kind::Filter, clause.class_token_or_filter_offset, clause.handler_offset);
            [
                (index, Kind::Try, clause.try_offset, clause.try_offset.saturating_add(clause.try_length)),
                (index, handler, clause.handler_offset, clause.handler_offset.saturating_add(clause.handler_length)),
            ]
            .into_iter()
            .chain(clause.flags.contains(EhFlags::FILTER).then_some(filter))
        })
    }

    pub fn catches(&self) -> bool {
        !self.0.iter().all(is_cleanup)
    }

    pub fn boundaries(&self) -> Vec<u32> {
        self.ranges().flat_map(|(_, _, start, end)| [start, end]).collect()
    }

    pub fn entries(&self) -> Vec<u32> {
        self.ranges().filter(|range| range.1 != Kind::Try).map(|range| range.2).collect()
    }
}

fn is_cleanup(clause: &EhClause) -> bool {
    clause.flags.intersects(EhFlags::FINALLY | EhFlags::FAULT)
}

pub struct Regions {
    clauses: Vec<EhClause>,
    /// In preorder.
    ranges: Table<IlRegion, Range>,
    /// For each clause, the ranges of its handler and its filter.
    funclets: Vec<(IlRegion, IlRegion)>,
    innermost: Table<IlBlock, Option<IlRegion>>,
    /// For each finally or fault being imported, the blocks that end it.
    cleanup_ends: Vec<Vec<Block>>,
}

impl Regions {
    pub fn new(clauses: Clauses, scan: &Scan) -> Result<Option<Box<Self>>> {
        if clauses.0.is_empty() {
            return Ok(None);
        }
        let mut sorted: Vec<_> = clauses.ranges().collect();
        sorted.sort_unstable_by_key(|&(clause, kind, start, end)| (start, Reverse(end), kind, Reverse(clause)));
        let mut regions = Self {
            funclets: vec![(IlRegion(0), IlRegion(0)); clauses.0.len()],
            clauses: clauses.0,
            ranges: Table::default(),
            innermost: Table::default(),
            cleanup_ends: Vec::new(),
        };
        let mut sorted = sorted.into_iter().peekable();
        let mut open = None;
        for block in scan.blocks.iter() {
            let still_open = regions.outward(open).find(|&range| regions.ranges[range].end > block.start);
            open = still_open;
            while let Some((clause, kind, start, end)) = sorted.next_if(|range| range.2 == block.start) {
                open = Some(regions.add(open, clause, kind, start, end)?);
            }
            regions.innermost.push(open);
        }
        Ok(Some(Box::new(regions)))
    }

    fn add(&mut self, parent: Option<IlRegion>, clause: usize, kind: Kind, start: u32, end: u32) -> Result<IlRegion> {
        if let Some(parent) = parent {
            let outer = &mut self.ranges[parent];
            let catches = |clause: usize| !is_cleanup(&self.clauses[clause]);
            if outer.end < end {
                return Err(BAD_NESTING);
            }
            if (kind, start, end) == (Kind::Try, outer.start, outer.end)
                && outer.kind == Kind::Try
                && catches(clause)
                && catches(outer.clauses[0])
            {
                outer.clauses.insert(0, clause);
                return Ok(parent);
            }
        }
        let range =
            self.ranges.push(Range { start, end, kind, clauses: vec![clause], parent, region: None, finally: None });
        match kind {
            Kind::Catch | Kind::Cleanup => self.funclets[clause].0 = range,
            Kind::Filter => self.funclets[clause].1 = range,
            Kind::Try => {}
        }
        Ok(range)
    }

    pub fn has_early_handler(&self) -> bool {
        self.clauses.iter().any(|clause| clause.handler_offset < clause.try_offset)
    }

    pub fn has_loop_in_handler(&self, scan: &Scan) -> bool {
        let is_handled = |head| self.outward(self.innermost[head]).any(|range| self.ranges[range].kind != Kind::Try);
        self.has_early_handler() || scan.loops.iter().any(|span| is_handled(span.start))
    }

    fn outward(&self, range: Option<IlRegion>) -> impl Iterator<Item = IlRegion> + '_ {
        std::iter::successors(range, |&inner| self.ranges[inner].parent)
    }

    /// The ranges around `block`, innermost first, that do not hold `offset`.
    fn left_for(&self, block: IlBlock, offset: u32) -> impl Iterator<Item = IlRegion> + '_ {
        let outside = move |&range: &IlRegion| !(self.ranges[range].start..self.ranges[range].end).contains(&offset);
        self.outward(self.innermost[block]).take_while(outside)
    }
}

impl Importer<'_, '_, '_> {
    fn regions(&mut self) -> &mut Regions {
        self.frame.regions.as_mut().expect("only a method with clauses has ranges")
    }

    pub(super) fn in_funclet(&self, region: Region) -> bool {
        let is_funclet = |outer| self.function.regions[outer].kind == RegionKind::Funclet;
        region != Region::BODY && self.function.enclosing(region).any(is_funclet)
    }

    pub(super) fn new_region(&mut self, kind: RegionKind, parent: Region) -> Region {
        self.function.regions.push(RegionData { kind, parent: Some(parent) })
    }

    /// A funclet's entry, which becomes the current block.
    pub(super) fn begin_funclet(&mut self, parent: Region) -> (Block, Region) {
        let region = self.new_region(RegionKind::Funclet, parent);
        self.block = self.function.new_block(region, 0.0);
        self.stack.clear();
        (self.block, region)
    }

    /// The IR region of an IL block. Adds the tries that it enters, with their handlers.
    pub(super) fn region_of(&mut self, block: IlBlock) -> Result<Region> {
        let Some(regions) = &self.frame.regions else { return Ok(self.frame.site.region) };
        let mut outward = regions.outward(regions.innermost[block]).peekable();
        let entered: Vec<_> =
            std::iter::from_fn(|| outward.next_if(|&range| regions.ranges[range].region.is_none())).collect();
        let mut region =
            outward.next().and_then(|range| regions.ranges[range].region).unwrap_or(self.frame.site.region);
        drop(outward);
        for range in entered.into_iter().rev() {
            region = self.enter_try(range, region)?;
        }
        Ok(region)
    }

    fn enter_try(&mut self, range: IlRegion, parent: Region) -> Result<Region> {
        if self.regions().ranges[range].kind != Kind::Try {
            return Err(BAD_BRANCH);
        }
        let region = self.new_region(RegionKind::Try(Vec::new()), parent);
        self.regions().ranges[range].region = Some(region);
        let clauses = self.regions().ranges[range].clauses.clone();
        let handlers = clauses.into_iter().map(|clause| self.add_handler(clause, parent)).collect::<Result<_>>()?;
        self.function.regions[region].kind = RegionKind::Try(handlers);
        Ok(region)
    }

    fn add_handler(&mut self, index: usize, parent: Region) -> Result<Handler> {
        let clause = self.regions().clauses[index];
        let (handler, filter) = self.regions().funclets[index];
        if is_cleanup(&clause) {
            let (entry, region) = self.begin_funclet(parent);
            for end in self.import_cleanup(handler, region)? {
                self.function.blocks[end].set_exit(Exit::FaultReturn, &[], &[]);
            }
            return Ok(Handler { kind: HandlerKind::Fault, entry, region });
        }
        let kind = if clause.flags.contains(EhFlags::FILTER) {
            let (entry, region) = self.schedule_funclet(filter, parent)?;
            HandlerKind::Filter { entry, region }
        } else {
            self.typed_catch(clause.class_token_or_filter_offset, parent)?
        };
        let (entry, region) = self.schedule_funclet(handler, parent)?;
        Ok(Handler { kind, entry, region })
    }

    fn exception(&mut self) -> Value {
        self.emit().push(Inst::new(Op::Exception, Type::Ref, []).with(Flags::NON_NULL))
    }

    fn schedule_funclet(&mut self, range: IlRegion, parent: Region) -> Result<(Block, Region)> {
        let (entry, region) = self.begin_funclet(parent);
        let exception = self.exception();
        self.push(exception);
        self.regions().ranges[range].region = Some(region);
        let start = self.regions().ranges[range].start;
        let arrival = self.depart();
        self.arrive(self.frame.scan.block_at(start), arrival)?;
        Ok((entry, region))
    }

    /// The runtime cannot resolve a class that depends on the instantiation, so such a catch gets a filter.
    fn typed_catch(&mut self, class_token: u32, parent: Region) -> Result<HandlerKind> {
        if self.frame.generic_context.is_some() {
            let token = self.resolve(class_token, TokenKind::CASTING);
            let lookup = self.runtime.embed_generic_handle(&token, false, self.frame.method).lookup;
            if lookup.runtime().is_some() {
                let (entry, region) = self.begin_funclet(parent);
                let exception = self.exception();
                let class = self.look_up(&lookup)?;
                let verdict =
                    self.call_helper(Helper::ISINSTANCEOF_EXCEPTION, &[class, exception], Type::U8, CallFlags::PURE);
                self.function.blocks[self.block].set_exit(Exit::FilterReturn, &[verdict], &[]);
                return Ok(HandlerKind::Filter { entry, region });
            }
        }
        Ok(HandlerKind::Catch { class_token })
    }

    /// Imports a copy of a finally or fault after the current block, and returns the blocks that end it.
    fn import_cleanup(&mut self, range: IlRegion, region: Region) -> Result<Vec<Block>> {
        let regions = self.regions();
        if regions.cleanup_ends.len() >= DEEPEST_FINALLY_IN_FINALLY {
            return Err(Error::Declined("finally handlers nested more than ten deep"));
        }
        regions.cleanup_ends.push(Vec::new());
        let Range { start, end, .. } = regions.ranges[range];
        for nested in regions.ranges.iter_mut().skip(range.index()).take_while(|nested| nested.start < end) {
            nested.region = None;
            nested.finally = None;
        }
        regions.ranges[range].region = Some(region);
        self.import_copy_of(self.frame.scan.block_at(start)..self.frame.scan.block_at(end))?;
        Ok(self.regions().cleanup_ends.pop().unwrap_or_default())
    }

    #[inline]
    fn innermost_kind(&self) -> Option<Kind> {
        let regions = self.frame.regions.as_ref()?;
        Some(regions.ranges[regions.innermost[self.frame.current]?].kind)
    }

    pub(super) fn end_cleanup(&mut self) -> Result<()> {
        let block = self.block;
        let is_cleanup = self.innermost_kind() == Some(Kind::Cleanup);
        let ends = self.frame.regions.as_mut().and_then(|regions| regions.cleanup_ends.last_mut());
        ends.filter(|_| is_cleanup).ok_or(Error::BadCode("endfinally outside a finally"))?.push(block);
        self.stack.clear();
        Ok(())
    }

    pub(super) fn end_filter(&mut self) -> Result<()> {
        let verdict = self.pop_as(Type::I32)?;
        if self.innermost_kind() != Some(Kind::Filter) || !self.stack.is_empty() {
            return Err(Error::BadCode("endfilter outside a filter"));
        }
        self.function.blocks[self.block].set_exit(Exit::FilterReturn, &[verdict], &[]);
        Ok(())
    }

    #[inline]
    pub(super) fn check_return(&self) -> Result<()> {
        self.innermost_kind().map_or(Ok(()), |_| Err(Error::BadCode("a return from within an exception region")))
    }

    pub(super) fn check_rethrow(&self) -> Result<()> {
        let in_catch = self.frame.regions.as_ref().is_some_and(|regions| {
            regions
                .outward(regions.innermost[self.frame.current])
                .any(|range| regions.ranges[range].kind == Kind::Catch)
        });
        match &self.frame.regions {
            _ if in_catch => Ok(()),
            // The stock JIT refuses it only in a method with no handler at all.
            Some(_) => Err(Error::Declined("rethrow outside a catch")),
            None => Err(Error::BadCode("rethrow outside a catch")),
        }
    }

    /// A plain branch leaves no region, and enters tries only at their start and with an empty stack.
    #[inline]
    pub(super) fn check_branch(&self, target: IlBlock) -> Result<()> {
        match &self.frame.regions {
            Some(regions) => self.check_borders(regions, target),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn check_borders(&self, regions: &Regions, target: IlBlock) -> Result<()> {
        let from = self.frame.scan.blocks[self.frame.current].start;
        let to = self.frame.scan.blocks[target].start;
        let is_entry = |range| matches!(regions.ranges[range], Range { kind: Kind::Try, start, .. } if start == to);
        let stays = regions.left_for(self.frame.current, to).next().is_none();
        let enters_well = regions.left_for(target, from).all(|range| is_entry(range) && self.stack.is_empty());
        if stays && enters_well { Ok(()) } else { Err(BAD_BRANCH) }
    }

    /// Checks the last instruction of the current block, which is not imported.
    pub(super) fn check_way_out(&self) -> Result<()> {
        let Frame { il, scan, current, .. } = &*self.frame;
        let mut last = il::decode(il, scan.blocks[*current].start)?;
        while last.next < scan.blocks[*current].end {
            last = il::decode(il, last.next)?;
        }
        let ends = |kind| if self.innermost_kind() == Some(kind) { Ok(()) } else { Err(BAD_BRANCH) };
        let branch = |target| self.check_branch(scan.block_at(target));
        match last.opcode {
            Opcode::Throw | Opcode::Rethrow => Ok(()),
            Opcode::Ret | Opcode::Jmp => self.check_return(),
            Opcode::Endfinally => ends(Kind::Cleanup),
            Opcode::Endfilter => ends(Kind::Filter),
            Opcode::Leave | Opcode::LeaveS => self.ranges_left(scan.block_at(last.target())).map(drop),
            Opcode::Br | Opcode::BrS => branch(last.target()),
            Opcode::Switch => last.switch_targets(il).chain([last.next]).try_for_each(branch),
            opcode if (Opcode::BrfalseS..=Opcode::BltUn).contains(&opcode) => {
                branch(last.target()).and(branch(last.next))
            }
            _ => branch(last.next),
        }
    }

    /// The ranges that a `leave` leaves, innermost first. It may enter only tries, and leave only tries and catches.
    fn ranges_left(&self, target: IlBlock) -> Result<Vec<IlRegion>> {
        let Some(regions) = &self.frame.regions else { return Ok(Vec::new()) };
        let from = self.frame.scan.blocks[self.frame.current].start;
        let left: Vec<_> = regions.left_for(self.frame.current, self.frame.scan.blocks[target].start).collect();
        let enters_well = regions.left_for(target, from).all(|range| regions.ranges[range].kind == Kind::Try);
        let leaves_well = left.iter().all(|&range| matches!(regions.ranges[range].kind, Kind::Try | Kind::Catch));
        if enters_well && leaves_well { Ok(left) } else { Err(BAD_BRANCH) }
    }

    pub(super) fn leave(&mut self, target: IlBlock) -> Result<Flow> {
        self.stack.clear();
        if self.frame.regions.is_none() {
            return self.jump(target);
        }
        let left = self.ranges_left(target)?;
        let weight = self.frame.weight;
        for range in left {
            let regions = self.regions();
            let Range { kind, region, ref clauses, .. } = regions.ranges[range];
            let region = region.ok_or(BAD_BRANCH)?;
            let has_finally = regions.clauses[clauses[0]].flags.contains(EhFlags::FINALLY);
            let outer = self.function.regions[region].parent.unwrap_or(Region::BODY);
            match kind {
                Kind::Catch => self.leave_catch(region, outer),
                Kind::Try if has_finally => match self.run_finally(range, outer, target, weight)? {
                    Some(continuation) => self.block = continuation,
                    None => return Ok(Flow::Leaves),
                },
                _ => {}
            }
        }
        let arrival = self.depart();
        self.arrive(target, arrival).map(|()| Flow::Leaves)
    }

    fn leave_catch(&mut self, funclet: Region, outer: Region) {
        if self.region() != funclet {
            self.continue_in(funclet, 0.0);
        }
        let resume = self.function.new_block(outer, 0.0);
        self.function.blocks[self.block].set_exit(Exit::CatchReturn(resume), &[], &[]);
        self.block = resume;
    }

    pub(super) fn continue_in(&mut self, region: Region, weight: f32) {
        let next = self.function.new_block(region, weight);
        self.function.blocks[self.block].set_exit(Exit::Jump, &[], &[next]);
        self.block = next;
    }

    /// Jumps to the plain copy of a try's finally. Returns the block that continues towards `target` after it, unless an
    /// earlier `leave` has gone that way already.
    fn run_finally(&mut self, range: IlRegion, outer: Region, target: IlBlock, weight: f32) -> Result<Option<Block>> {
        let from = self.block;
        let mut finally = match self.regions().ranges[range].finally.take() {
            Some(finally) => finally,
            None => self.import_inline_finally(range, outer, weight)?,
        };
        let known = finally.targets.iter().position(|&other| other == target);
        let number = self.function.int(Type::I32, known.unwrap_or(finally.targets.len()) as i64);
        self.block = from;
        self.emit().store(Place::local(finally.selector), Type::I32, number);
        self.function.blocks[from].set_exit(Exit::Jump, &[], &[finally.entry]);

        let continuation = known.is_none().then(|| self.add_continuation(&mut finally, outer, target, weight));
        self.regions().ranges[range].finally = Some(finally);
        Ok(continuation)
    }

    fn import_inline_finally(&mut self, range: IlRegion, outer: Region, weight: f32) -> Result<InlineFinally> {
        let regions = self.regions();
        let handler = regions.funclets[regions.ranges[range].clauses[0]].0;
        let entry = self.function.new_block(outer, weight);
        self.block = entry;
        let ends = self.import_cleanup(handler, outer)?;
        let dispatch = self.function.new_block(outer, weight);
        for end in ends {
            self.function.blocks[end].set_exit(Exit::Jump, &[], &[dispatch]);
        }
        let selector = self.function.new_local(Type::I32, LocalFlags::TEMPORARY);
        Ok(InlineFinally { entry, dispatch, selector, targets: Vec::new() })
    }

    fn add_continuation(&mut self, finally: &mut InlineFinally, outer: Region, target: IlBlock, weight: f32) -> Block {
        let continuation = self.function.new_block(outer, weight);
        finally.targets.push(target);
        if finally.targets.len() == 2 {
            self.block = finally.dispatch;
            let selector = self.emit().load(Place::local(finally.selector), Type::I32);
            self.function.blocks[finally.dispatch].operands.push(selector);
        }
        let dispatch = &mut self.function.blocks[finally.dispatch];
        dispatch.exit = if finally.targets.len() == 1 { Exit::Jump } else { Exit::Switch };
        dispatch.edges.push(continuation.into());
        continuation
    }
}
