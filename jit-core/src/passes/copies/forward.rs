//! Forward propagation: a local that only ever holds one copy is replaced by that copy's source.

use super::{MOST_SITES, Merger, Site, Transfer, USUAL_BLOCKS, WALK_BUDGET};
use crate::analysis::accesses::{Access, AccessKind, for_each_access, is_private};
use crate::ir::{Base, BinaryOp, CallFlags, Flags, Inst, Local, LocalFlags, Op, Place, Type, Value};

/// A copy of up to this size that needs no write barrier reads all of its source before it writes, on every target.
const LARGEST_READ_FIRST: u32 = 96;

impl Merger<'_> {
    /// Tries to remove the copy. If that succeeds, returns the local that is no longer used.
    pub(super) fn forward(&mut self, copy: &Transfer) -> Option<Local> {
        let local = self.mergeable(copy, copy.to, copy.from).filter(|_| self.enable.forward_copies)?;
        let reads = self.other_accesses(copy, local);
        let is_read =
            |&(site, access): &(Site, Access)| !access.kind.modifies() && self.can_move(copy, site, &access, copy.from);
        if !reads.iter().all(is_read) || !self.can_reread(copy, &reads) || self.is_forbidden_return_buffer(copy, local)
        {
            return None;
        }
        self.check_source_survives(copy, local, &reads)?;
        self.remove(copy.site);
        for (site, access) in &reads {
            let place = match (copy.from.base, access.kind) {
                (Base::Address(base), AccessKind::StackStruct(_)) => self.address_for_call(copy, base, access),
                _ => copy.from,
            };
            self.redirect(*site, access, place);
        }
        Some(local)
    }

    /// Memory that others can reach is read just once, and not by a copy that might overlap it.
    fn can_reread(&self, copy: &Transfer, reads: &[(Site, Access)]) -> bool {
        let is_apart = |next: Transfer| {
            let is_read_first = next.to.flags.contains(Flags::NOT_HEAP)
                && self.function.layouts[next.layout].size <= LARGEST_READ_FIRST;
            is_read_first
                || self.is_private(next.to)
                || matches!((next.to.base, copy.from.base), (Base::Local(_), Base::Local(_)))
        };
        let is_safe = |&(site, access): &(Site, Access)| {
            !matches!(access.kind, AccessKind::CopyFrom(_)) || self.decode(site).is_some_and(is_apart)
        };
        match copy.from.base {
            Base::Address(_) if reads.len() > 1 => false,
            _ => self.is_private(copy.from) || reads.iter().all(is_safe),
        }
    }

    /// Whether the merge would in effect make a variable of the program a return buffer, against the option.
    fn is_forbidden_return_buffer(&self, copy: &Transfer, local: Local) -> bool {
        let Base::Local(source) = copy.from.base else { return false };
        !self.enable.return_buffer_locals
            && !self.function.locals[local].flags.contains(LocalFlags::TEMPORARY)
            && self.other_accesses(copy, source).iter().any(|it| matches!(it.1.kind, AccessKind::ReturnBuffer(_)))
    }

    /// Every path back from a read must meet the copy or another read, with no write to the source on the way.
    fn check_source_survives(&mut self, copy: &Transfer, local: Local, reads: &[(Site, Access)]) -> Option<()> {
        let source = self.access(copy, copy.from);
        let is_shared = !self.is_private(copy.from);
        let mut budget = WALK_BUDGET;
        let mut visited = Vec::with_capacity(USUAL_BLOCKS);
        let mut pending: Vec<Site> = reads.iter().map(|read| read.0).collect();
        'paths: while let Some(Site { block, index }) = pending.pop() {
            for site in (0..index).rev().map(|index| Site { block, index }) {
                if site == copy.site {
                    continue 'paths;
                }
                let value = self.value_at(site);
                let mut clobbers = is_shared && self.writes_shared_memory(value);
                let mut is_read = false;
                for_each_access(self.function, value, |access| {
                    clobbers |= access.kind.modifies() && source.is_some_and(|source| source.overlaps(&access));
                    is_read |= access.local == local;
                });
                budget = budget.checked_sub(1).filter(|_| !clobbers)?;
                if is_read {
                    // Memory behind an address has just one read, so that is in a loop, and another thread may write.
                    source?;
                    continue 'paths;
                }
            }
            let predecessors = self.predecessors(block);
            budget = budget.checked_sub(predecessors.len()).filter(|_| predecessors.len() > 0)?;
            for predecessor in predecessors {
                if !visited.contains(&predecessor) {
                    visited.push(predecessor);
                    pending.push(self.end_of(predecessor));
                }
            }
        }
        Some(())
    }

    /// Whether an instruction may change memory that pointers can reach.
    fn writes_shared_memory(&self, value: Value) -> bool {
        let inst = &self.function[value];
        let mut writes = match inst.op {
            Op::Store { .. } | Op::Atomic { .. } | Op::Fence { .. } => true,
            Op::Copy { .. } | Op::Zero { .. } => !matches!(self.function[inst.arg(0)].op, Op::LocalAddress { .. }),
            Op::Call(call) => !self.function.calls[call].flags.contains(CallFlags::NO_WRITES),
            _ => inst.flags.contains(Flags::VOLATILE),
        };
        for_each_access(self.function, value, |access| {
            writes |= access.kind.modifies() && !is_private(self.function.locals[access.local].flags);
        });
        writes
    }

    /// The source, such that the access lands on an address with no offset. It is computed where the copy was.
    fn address_for_call(&mut self, copy: &Transfer, base: Value, access: &Access) -> Place {
        let offset = copy.from.offset + access.offset as i32;
        let mut address = base;
        if offset != 0 {
            let ty = if self.function[base].ty.is_gc() { Type::ByRef } else { Type::I64 };
            let offset = self.function.int(Type::I64, offset.into());
            address = self.value_at(copy.site);
            self.function.insts[address] = Inst::new(Op::Binary(BinaryOp::Add), ty, [base, offset]);
        }
        Place { base: Base::Address(address), offset: -(access.offset as i32), flags: Flags::empty() }
    }

    /// Turns a copy from a local that is never anything but zero into a `Zero`. Returns that local.
    pub(super) fn propagate_zero(&mut self, copy: &Transfer) -> Option<Local> {
        let Base::Local(local) = copy.from.base else { return None };
        let sites = &self.sites[local];
        let starts_zero = matches!(self.inst_at(*sites.first()?).op, Op::Zero { .. });
        let is_suitable = self.is_private(copy.from) && self.function.locals[local].incoming.is_none();
        if !starts_zero || !is_suitable || !self.enable.forward_copies || sites.len() > MOST_SITES {
            return None;
        }
        let keeps_zero =
            |(_, access): &(Site, Access)| matches!(access.kind, AccessKind::Zero(_)) || !access.kind.modifies();
        let inst = *self.inst_at(copy.site);
        let Op::Copy { layout, destination_offset: offset, .. } = inst.op else { return None };
        self.other_accesses(copy, local).iter().all(keeps_zero).then(|| {
            let value = self.value_at(copy.site);
            self.function.insts[value] =
                Inst::new(Op::Zero { layout, offset }, Type::Void, [inst.arg(0)]).with(inst.flags);
            local
        })
    }
}
