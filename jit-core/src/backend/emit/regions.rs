//! Where the tries and funclets lie in the code, and the clauses that say so.

use jit_ee::{EhClause, EhFlags, FuncKind};

use super::assembler::Assembler;
use super::relax::OffsetMap;
use crate::backend::isa::Isa;
use crate::error::{Error, Result};
use crate::ir::{Block, Function, HandlerKind, Region, RegionKind, Table};

#[derive(Default)]
pub struct Regions {
    extents: Table<Region, Option<(u32, u32)>>,
    /// The tries around the code being written, outermost first.
    open: Vec<Region>,
    /// For the entry of each funclet, its region and kind.
    entries: Table<Block, Option<(Region, FuncKind)>>,
}

impl Regions {
    #[inline]
    pub fn new(function: &Function) -> Self {
        if !function.has_handlers() {
            return Self::default();
        }
        let mut entries = Table::filled(None, function.blocks.len());
        for handler in function.regions.iter().flat_map(|region| region.handlers()) {
            entries[handler.entry] = Some((handler.region, FuncKind::HANDLER));
            if let HandlerKind::Filter { entry, region } = handler.kind {
                entries[entry] = Some((region, FuncKind::FILTER));
            }
        }
        Self { extents: Table::filled(None, function.regions.len()), open: Vec::new(), entries }
    }

    #[inline]
    pub fn funclet_entered_at(&self, block: Block) -> Option<(Region, FuncKind)> {
        self.entries.get(block).copied().flatten()
    }

    pub fn set_funclet_extent(&mut self, region: Region, start: u32, end: u32) {
        if let Some(extent) = self.extents.get_mut(region.0 as usize) {
            *extent = Some((start, end));
        }
    }

    /// Closes and opens tries so that what is written next lies in `region`.
    pub fn enter<T: Isa>(&mut self, assembler: &mut Assembler, region: Region) -> Result<()> {
        let function = assembler.method.function;
        let is_try = |region: &Region| matches!(function.regions[*region].kind, RegionKind::Try(_));
        if self.open.last().copied() == Some(region).filter(is_try) {
            return Ok(());
        }
        // A return address belongs to the region of its call.
        if assembler.gc.last_return == assembler.offset() {
            T::nop(assembler);
        }
        let mut wanted: Vec<_> = function.enclosing(region).take_while(is_try).collect();
        wanted.reverse();
        let shared = self.open.iter().zip(&wanted).take_while(|(open, wanted)| open == wanted).count();
        let mut inner = None;
        for closing in self.open.drain(shared..).rev() {
            let start = self.extents[closing].map_or(0, |extent| extent.0);
            // The runtime would take two tries with equal ranges for one.
            if start == assembler.offset() || inner == Some((start, assembler.offset())) {
                T::nop(assembler);
            }
            inner = Some((start, assembler.offset()));
            self.extents[closing] = inner;
        }
        for &opening in &wanted[shared..] {
            if self.extents[opening].replace((assembler.offset(), assembler.offset())).is_some() {
                return Err(Error::Internal(format!("the blocks of {opening:?} are not contiguous")));
            }
            self.open.push(opening);
        }
        Ok(())
    }

    /// Inner tries first, as the runtime searches them.
    pub fn clauses(&self, function: &Function, map: &OffsetMap) -> Vec<EhClause> {
        let extent = |region| self.extents[region].map(|(start, end)| (map.apply(start), map.apply(end)));
        let mut clauses = Vec::new();
        for (region, data) in function.regions.entries().rev() {
            for (index, handler) in data.handlers().iter().enumerate() {
                let (Some(protected), Some(funclet)) = (extent(region), extent(handler.region)) else { continue };
                let (mut flags, class_token_or_filter_offset) = match handler.kind {
                    HandlerKind::Catch { class_token } => (EhFlags::empty(), class_token),
                    HandlerKind::Filter { region, .. } => {
                        (EhFlags::FILTER, extent(region).map_or(0, |filter| filter.0))
                    }
                    HandlerKind::Fault => (EhFlags::FAULT, 0),
                };
                flags.set(EhFlags::SAME_TRY, index > 0);
                // On the way out, the two lengths are end offsets.
                let (try_offset, try_length) = protected;
                let (handler_offset, handler_length) = funclet;
                clauses.push(EhClause {
                    flags,
                    try_offset,
                    try_length,
                    handler_offset,
                    handler_length,
                    class_token_or_filter_offset,
                });
            }
        }
        clauses
    }
}
