//! Removes copies of structs by merging a local into the other end of its copy.
//!
//! `forward` reads the source in place of a local that only holds a copy. `reverse` builds a struct in its destination,
//! which also makes that the return buffer of a call. Both walk back over the local's live range, on a budget.

mod forward;
mod reverse;

use crate::analysis::FlowGraph;
use crate::analysis::accesses::{Access, AccessKind, for_each_access, is_private, is_private_aggregate, may_access};
use crate::ir::{Base, Block, Flags, Function, Inst, LayoutId, Local, Op, Place, Table, Type, Value};
use crate::options::Switches;
use crate::session::Session;

/// The instructions and blocks that the walks for one copy may visit.
const WALK_BUDGET: usize = 400;
/// A local that more instructions than this mention is left alone.
const MOST_SITES: usize = 64;
const USUAL_BLOCKS: usize = 8;
const USUAL_SITES: usize = 16;

/// Where an instruction is. Removed ones keep their place until the pass ends.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Site {
    block: Block,
    index: u32,
}

/// One `Copy`, decoded.
struct Transfer {
    site: Site,
    to: Place,
    from: Place,
    layout: LayoutId,
}

struct Merger<'a> {
    function: &'a mut Function,
    enable: Switches,
    /// The instructions that mention each private aggregate.
    sites: Table<Local, Vec<Site>>,
    graph: &'a FlowGraph,
    /// The blocks with removed instructions.
    thinned: Vec<Block>,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.locals.iter().any(|data| is_private_aggregate(data.flags)) {
        return;
    }
    let cfg = session.take_cfg(function);
    let sites = function.locals.iter().map(|_| Vec::new()).collect::<Vec<_>>().into();
    let thinned = Vec::with_capacity(function.locals.len());
    let mut merger = Merger { function, enable: session.options.enable, sites, graph: &cfg.graph, thinned };
    for site in merger.survey() {
        let Some(copy) = merger.decode(site) else { continue };
        if !session
            .decisions
            .allow(|| format!("copy propagation of {}", merger.function.describe(merger.value_at(site))))
        {
            continue;
        }
        if copy.is_idle() {
            merger.remove(site);
        } else if let Some(local) = merger.propagate_zero(&copy) {
            session.explain(|| format!("{local:?}: always zero, so its copy zeroes {:?}", copy.to.base));
        } else if let Some(local) = merger.reverse(&copy) {
            session.explain(|| format!("{local:?}: built in its destination, {:?}", copy.to.base));
        } else if let Some(local) = merger.forward(&copy) {
            session.explain(|| format!("{local:?}: read from its source, {:?}", copy.from.base));
        }
    }
    let Merger { function, mut thinned, .. } = merger;
    thinned.dedup();
    thinned.into_iter().for_each(|block| function.drop_removed(block));
    session.cfg = Some(cfg);
}

impl Transfer {
    fn is_idle(&self) -> bool {
        matches!(self.to.base, Base::Local(_)) && (self.to.base, self.to.offset) == (self.from.base, self.from.offset)
    }
}

impl<'a> Merger<'a> {
    /// Finds the sites of every private aggregate, and returns the copies among them.
    fn survey(&mut self) -> Vec<Site> {
        let function = &*self.function;
        let mut copies = Vec::with_capacity(function.locals.len());
        for &block in function.order.iter().filter(|&&block| function.blocks[block].touches_frame) {
            for (index, &value) in (0..).zip(&function.blocks[block].insts) {
                if !may_access(&function[value], |local| is_private_aggregate(function.locals[local].flags)) {
                    continue;
                }
                let site = Site { block, index };
                for_each_access(function, value, |access| {
                    if is_private_aggregate(function.locals[access.local].flags) {
                        let sites = &mut self.sites[access.local];
                        if sites.is_empty() {
                            *sites = Vec::with_capacity(USUAL_SITES);
                        }
                        if sites.last() != Some(&site) {
                            sites.push(site);
                        }
                        if matches!(function[value].op, Op::Copy { .. }) && copies.last() != Some(&site) {
                            copies.push(site);
                        }
                    }
                });
            }
        }
        copies
    }

    fn value_at(&self, site: Site) -> Value {
        self.function.blocks[site.block].insts[site.index as usize]
    }

    fn inst_at(&self, site: Site) -> &Inst {
        &self.function[self.value_at(site)]
    }

    fn decode(&self, site: Site) -> Option<Transfer> {
        let inst = self.inst_at(site);
        let Op::Copy { layout, destination_offset, source_offset } = inst.op else { return None };
        let (to, from) = self.function.copy_places(inst, destination_offset, source_offset);
        (!inst.flags.contains(Flags::VOLATILE)).then_some(Transfer { site, to, from, layout })
    }

    fn remove(&mut self, site: Site) {
        let value = self.value_at(site);
        self.function.insts[value] = Inst::new(Op::Nop, Type::Void, []);
        self.thinned.push(site.block);
    }

    /// One end of a copy as an access, if it is in a local.
    fn access(&self, copy: &Transfer, place: Place) -> Option<Access> {
        let Base::Local(local) = place.base else { return None };
        let size = self.function.layouts[copy.layout].size;
        Some(Access { local, offset: place.offset as u32, size, kind: AccessKind::CopyFrom(copy.layout), operand: 0 })
    }

    fn is_private(&self, place: Place) -> bool {
        matches!(place.base, Base::Local(local) if is_private(self.function.locals[local].flags))
    }

    /// The local that is the whole of one `end` of a copy, if it could become the `other` end.
    fn mergeable(&self, copy: &Transfer, end: Place, other: Place) -> Option<Local> {
        let access = self.access(copy, end)?;
        let data = &self.function.locals[access.local];
        let sites = &self.sites[access.local];
        let is_whole = data.size == access.size && data.ty == Type::Void && data.incoming.is_none();
        if !is_whole || !is_private_aggregate(data.flags) || sites.len() > MOST_SITES {
            return None;
        }
        let mut ends = [Some(access), self.access(copy, other)].into_iter().flatten();
        let is_sound = end.base != other.base
            && !other.flags.contains(Flags::MAY_FAULT)
            && ends.all(|end| end.respects_references(self.function));
        // Accesses in a loop must not lose their chance of a register.
        let weight = |site: &Site| self.function.blocks[site.block].weight;
        let is_harmless = sites.iter().all(|site| weight(site) <= weight(&copy.site).max(1.0));
        (is_sound && is_harmless).then_some(access.local)
    }

    /// The accesses to `local` but the copy's own.
    fn other_accesses(&self, copy: &Transfer, local: Local) -> Vec<(Site, Access)> {
        let mut accesses = Vec::with_capacity(self.sites[local].len());
        for &site in self.sites[local].iter().filter(|&&site| site != copy.site) {
            for_each_access(self.function, self.value_at(site), |access| {
                if access.local == local {
                    accesses.push((site, access));
                }
            });
        }
        accesses
    }

    /// Whether an access to a local would still touch only what it may once the local is at `place`.
    fn can_move(&self, copy: &Transfer, site: Site, access: &Access, place: Place) -> bool {
        let size = self.function.layouts[copy.layout].size;
        let has_same_end = matches!(place.base, Base::Local(local) if self.function.locals[local].size == size);
        !self.inst_at(site).flags.contains(Flags::VOLATILE) && (access.end() <= size || has_same_end)
    }

    /// Makes an access to a local work on `place` instead. A call can take an address only as it is.
    fn redirect(&mut self, site: Site, access: &Access, place: Place) {
        let value = self.value_at(site);
        let inst = &mut self.function.insts[value];
        let place @ Place { base, offset, flags } = place.at(access.offset as i32);
        match (base, access.kind) {
            (Base::Local(local), AccessKind::Load(ty)) => inst.op = Op::LoadLocal { local, offset, ty },
            (Base::Local(local), AccessKind::Store(ty)) => inst.op = Op::StoreLocal { local, offset, ty },
            (Base::Address(address), AccessKind::Load(ty)) => {
                *inst = Inst::new(Op::Load { offset, ty }, inst.ty, [address]).with(inst.flags);
            }
            (Base::Address(address), AccessKind::Store(ty)) => {
                *inst =
                    Inst::new(Op::Store { offset, ty }, Type::Void, [address, inst.arg(0)]).with(inst.flags | flags);
            }
            _ => self.redirect_block(value, access, place),
        }
        if let Base::Local(local) = base {
            push_once(&mut self.sites[local], site);
        }
    }

    fn redirect_block(&mut self, value: Value, access: &Access, place: Place) {
        let (address, rest) = match place.base {
            Base::Local(local) => (self.function.local_address(local, place.offset), 0),
            Base::Address(address) => (address, place.offset),
        };
        self.function.args_mut(value)[access.operand as usize] = address;
        let inst = &mut self.function.insts[value];
        match (&mut inst.op, access.kind.defines()) {
            (Op::Copy { destination_offset: offset, .. } | Op::Zero { offset, .. }, true) => {
                *offset = rest;
                inst.flags |= place.flags;
            }
            (Op::Copy { source_offset, .. }, false) => *source_offset = rest,
            _ => debug_assert_eq!(rest, 0),
        }
    }

    fn predecessors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> + use<'a> {
        self.graph.predecessors(block).iter().map(|predecessor| predecessor.block)
    }

    fn end_of(&self, block: Block) -> Site {
        Site { block, index: self.function.blocks[block].insts.len() as u32 }
    }
}

/// Adds a site unless it is there. A long list is never merged, so a repeat does no harm in one.
fn push_once(sites: &mut Vec<Site>, site: Site) {
    if sites.len() > MOST_SITES || !sites.contains(&site) {
        sites.push(site);
    }
}
