//! Reverse propagation: a local whose last use is a copy is built in that copy's destination.
//!
//! From the local's first write on, nothing may look at the destination's old value or its half-built new one: no
//! instruction, no handler, and no path that leaves before the copy.

use super::{Merger, Site, Transfer, USUAL_BLOCKS, WALK_BUDGET};
use crate::analysis::accesses::{Access, AccessKind, for_each_access, for_each_escape, is_private, may_use_pointers};
use crate::analysis::bytes::{ByteSet, Grid};
use crate::ir::{Base, Block, Callee, Flags, Local, LocalFlags, Op, Region, Type, Value};

const LARGEST_BUILT_IN_REGISTERS: u32 = 64;

/// The part of the method in which a local is being built.
struct Construction<'a> {
    local: Local,
    grid: Grid,
    /// The bytes that are not padding.
    data: ByteSet,
    accesses: &'a [(Site, Access)],
    destination: Option<Access>,
    /// One bit for each access that is not yet known to lie in it.
    unseen: u64,
    /// The blocks whose end lies in it, and the bytes that are live there.
    ends: Vec<(Block, ByteSet)>,
    /// The blocks whose start lies in it.
    starts: Vec<Block>,
    /// Whether anything in it could see the destination through a pointer.
    uses_pointers: bool,
    budget: usize,
}

/// How far back a block belongs to a construction.
enum Extent {
    /// The block holds the first write, so only the part after that does.
    FromInside,
    /// The whole block does, and these bytes are live at its start.
    FromStart(ByteSet),
}

impl Construction<'_> {
    fn meets_destination(&self, access: &Access) -> bool {
        self.destination.is_some_and(|destination| destination.overlaps(access))
    }

    /// The bytes that are live before the instruction at `site`, which accesses the local.
    fn step_back(&mut self, site: Site, mut live: ByteSet, flags: Flags) -> ByteSet {
        let is_piece = flags.contains(Flags::PIECE);
        for (number, (_, access)) in self.accesses.iter().enumerate().rev().filter(|(_, it)| it.0 == site) {
            self.unseen &= !(1 << number);
            let range = access.offset..access.end();
            match access.kind {
                kind if kind.defines() => live &= !self.grid.within(range),
                AccessKind::Load(_) if !is_piece => live |= self.grid.touching(range),
                _ => live |= self.grid.touching(range) & self.data,
            }
        }
        live
    }
}

impl Merger<'_> {
    /// Tries to remove the copy. If that succeeds, returns the local that is no longer used.
    pub(super) fn reverse(&mut self, copy: &Transfer) -> Option<Local> {
        let local = self.mergeable(copy, copy.from, copy.to).filter(|_| self.is_buildable(copy))?;
        let accesses = self.other_accesses(copy, local);
        if !(1..=u64::BITS as usize).contains(&accesses.len())
            || !self.may_build_in_place(copy, &accesses)
            || self.is_better_promoted(copy, &accesses)
        {
            return None;
        }
        let grid = Grid::new(self.function.locals[local].size);
        let mut construction = Construction {
            local,
            grid,
            data: grid.data(&self.function.layouts[copy.layout], 0),
            accesses: &accesses,
            destination: self.access(copy, copy.to),
            unseen: u64::MAX >> (u64::BITS as usize - accesses.len()),
            ends: Vec::new(),
            starts: Vec::new(),
            uses_pointers: false,
            budget: WALK_BUDGET,
        };
        self.trace(copy, &mut construction)?;
        self.check_exits(&mut construction)?;
        if construction.uses_pointers && !self.is_private(copy.to) && !self.has_not_escaped(copy) {
            return None;
        }
        self.remove(copy.site);
        for (site, access) in &accesses {
            self.redirect(*site, access, copy.to);
            if self.decode(*site).is_some_and(|copy| copy.is_idle()) {
                self.remove(*site);
            }
        }
        Some(local)
    }

    /// An address serves if it is at hand everywhere and needs no write barrier, like the method's own return buffer.
    fn is_buildable(&self, copy: &Transfer) -> bool {
        let Base::Address(address) = copy.to.base else { return true };
        matches!(self.function[address].op, Op::Param(_)) && copy.to.flags.contains(Flags::NOT_HEAP)
    }

    /// A small struct that is bound for memory is best built in registers and stored once, unless a call defines it,
    /// a large part of it arrives as a block, or most of it stays zero.
    fn is_better_promoted(&self, copy: &Transfer, accesses: &[(Site, Access)]) -> bool {
        let stored =
            || accesses.iter().filter(|(_, it)| matches!(it.kind, AccessKind::Store(_) | AccessKind::CopyTo(_)));
        let needs_memory = |(_, access): &(Site, Access)| match access.kind {
            AccessKind::Zero(_) => access.size > Type::V256.size() + stored().map(|(_, it)| it.size).sum::<u32>(),
            AccessKind::CopyTo(_) => access.size > Type::V128.size(),
            kind => matches!(kind, AccessKind::ReturnBuffer(_)),
        };
        self.function.layouts[copy.layout].size <= LARGEST_BUILT_IN_REGISTERS
            && !self.is_private(copy.to)
            && !accesses.iter().any(needs_memory)
    }

    fn may_build_in_place(&self, copy: &Transfer, accesses: &[(Site, Access)]) -> bool {
        let is_variable = match copy.to.base {
            Base::Local(local) => !self.function.locals[local].flags.contains(LocalFlags::TEMPORARY),
            Base::Address(_) => false,
        };
        accesses.iter().all(|&(site, access)| {
            let is_enabled = match access.kind {
                AccessKind::ReturnBuffer(_) => self.enable.return_buffer_locals || !is_variable,
                _ => self.enable.reverse_copies,
            };
            let needs_offset = matches!(copy.to.base, Base::Address(_)) && copy.to.offset + access.offset as i32 != 0;
            let is_call = matches!(self.inst_at(site).op, Op::Call(_));
            is_enabled && !(is_call && needs_offset) && self.can_move(copy, site, &access, copy.to)
        })
    }

    /// Walks back from the copy to the local's first writes. Fails if anything on the way rules the merge out.
    fn trace(&mut self, copy: &Transfer, construction: &mut Construction) -> Option<()> {
        let mut pending = vec![(copy.site, construction.data)];
        while let Some((end, live)) = pending.pop() {
            let Extent::FromStart(live) = self.trace_block(construction, end, live)? else { continue };
            construction.starts.push(end.block);
            let predecessors = self.predecessors(end.block);
            construction.budget =
                construction.budget.checked_sub(predecessors.len()).filter(|_| predecessors.len() > 0)?;
            for predecessor in predecessors {
                match construction.ends.iter_mut().find(|end| end.0 == predecessor) {
                    Some((_, known)) if live & !*known == 0 => continue,
                    Some((_, known)) => *known |= live,
                    None => construction.ends.push((predecessor, live)),
                }
                pending.push((self.end_of(predecessor), live));
            }
        }
        (construction.unseen == 0).then_some(())
    }

    fn trace_block(&self, construction: &mut Construction, end: Site, mut live: ByteSet) -> Option<Extent> {
        let in_block = construction.accesses.iter().filter(|it| it.0.block == end.block);
        let earliest = in_block.map(|it| it.0.index).min();
        for site in (0..end.index).rev().map(|index| Site { index, ..end }) {
            construction.budget = construction.budget.checked_sub(1)?;
            let value = self.value_at(site);
            let inst = self.inst_at(site);
            let mut is_own = false;
            let mut meets = false;
            let mut modifies = false;
            let mut may_alias = false;
            for_each_access(self.function, value, |access| {
                may_alias |=
                    construction.destination.is_none() && !is_private(self.function.locals[access.local].flags);
                is_own |= access.local == construction.local;
                meets |= construction.meets_destination(&access);
                modifies |= construction.meets_destination(&access) && access.kind.modifies();
            });
            if is_own {
                live = construction.step_back(site, live, inst.flags);
            }
            // The first write reads its operands, and throws, before it changes anything.
            if live == 0 && earliest == Some(site.index) {
                construction.uses_pointers |= self.may_interleave(value);
                return (!modifies).then_some(Extent::FromInside);
            }
            if meets || inst.may_throw() && self.is_guarded(end.block) {
                return None;
            }
            construction.uses_pointers |= may_alias || may_use_pointers(self.function, value);
        }
        Some(Extent::FromStart(live))
    }

    /// Every way out of the construction but the copy must end the method without a look at the destination.
    fn check_exits(&self, construction: &mut Construction) -> Option<()> {
        for &(block, _) in &construction.ends {
            for exit in self.function.blocks[block].successors().filter(|block| !construction.starts.contains(block)) {
                let data = &self.function.blocks[exit];
                construction.budget = construction.budget.checked_sub(data.insts.len())?;
                let mut looks = !data.edges.is_empty() || self.is_guarded(exit);
                for &value in &data.insts {
                    for_each_access(self.function, value, |access| looks |= construction.meets_destination(&access));
                }
                if looks {
                    return None;
                }
                construction.uses_pointers = true;
            }
        }
        Some(())
    }

    /// Whether code of this method may run after an exception in the block.
    fn is_guarded(&self, block: Block) -> bool {
        self.function.blocks[block].region != Region::BODY
    }

    /// Whether an instruction may read through a pointer after it has begun to write. Managed methods, whichever JIT
    /// compiled them, write their return buffer last.
    fn may_interleave(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Copy { .. } => match self.function[self.function[value].arg(1)].op {
                Op::LocalAddress { local, .. } => !is_private(self.function.locals[local].flags),
                _ => true,
            },
            Op::Call(call) => {
                let call = &self.function.calls[call];
                matches!(call.callee, Callee::Helper(_)) || call.transition.is_some()
            }
            _ => false,
        }
    }

    /// Whether no path to the copy lets the address of its destination escape, so that no pointer to it exists yet.
    fn has_not_escaped(&mut self, copy: &Transfer) -> bool {
        let Base::Local(local) = copy.to.base else { return false };
        let mut escapes = self.function.locals[local].flags.intersects(LocalFlags::PINNED | LocalFlags::RESIDENT);
        let mut visited = Vec::with_capacity(USUAL_BLOCKS);
        let mut pending = vec![copy.site];
        let mut visits = 0;
        while let Some(Site { block, index }) = pending.pop() {
            let predecessors = self.predecessors(block);
            visits += index as usize + predecessors.len();
            if escapes || visits > WALK_BUDGET || predecessors.len() == 0 && block != Block::ENTRY {
                return false;
            }
            let function = &*self.function;
            for &value in &function.blocks[block].insts[..index as usize] {
                for_each_escape(function, value, |escaped| escapes |= escaped == local);
            }
            let is_address =
                |value: Value| matches!(function[value].op, Op::LocalAddress { local: it, .. } if it == local);
            for predecessor in predecessors {
                if !visited.contains(&predecessor) {
                    visited.push(predecessor);
                    pending.push(self.end_of(predecessor));
                    escapes |= function.blocks[predecessor].exit_uses().any(is_address);
                }
            }
        }
        !escapes
    }
}
