//! A finished method, and the calls that hand it to the runtime.

use jit_ee::{AllocFlags, CompiledCode, EhClause, FuncKind, JitInfo, RelocKind, Tier0Frame};
use smallvec::SmallVec;

use crate::ir::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationTarget {
    Absolute(u64),
    /// An offset in the method's read-only data.
    Data(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    pub target: RelocationTarget,
    pub kind: RelocKind,
    /// Minus the bytes that follow the field in its instruction.
    pub delta: i8,
}

/// The body or a funclet.
#[derive(Clone, Debug)]
pub struct FunctionPart {
    pub kind: FuncKind,
    pub start: u32,
    pub end: u32,
    pub unwind: SmallVec<[u8; 32]>,
}

/// The code from `offset` up to the next such entry comes from `position`.
#[derive(Clone, Copy, Debug)]
pub struct CodePosition {
    pub offset: u32,
    pub position: Position,
}

/// Maps from the code to the IL. Each is in ascending order of offset, and has no offset twice.
#[derive(Debug, Default)]
pub struct CodePositions {
    /// It allows for how the runtime looks up an instruction that faults.
    pub for_traces: Vec<CodePosition>,
    /// Made only under `RichDebugInfo=1`.
    pub exact: Option<Vec<CodePosition>>,
}

#[derive(Debug, Default)]
pub struct Output {
    pub code: Vec<u8>,
    pub data: Vec<u8>,
    pub alignment: AllocFlags,
    pub relocations: Vec<Relocation>,
    pub parts: SmallVec<[FunctionPart; 1]>,
    pub clauses: Vec<EhClause>,
    pub gc_info: Vec<u8>,
    pub positions: CodePositions,
    /// The frame, if the code has patchpoints.
    pub replaceable: Option<Box<Tier0Frame>>,
}

impl Output {
    pub(crate) fn publish(&self, info: JitInfo) -> CompiledCode {
        for part in &self.parts {
            info.reserve_unwind_info(part.kind != FuncKind::ROOT, false, part.unwind.len() as u32);
        }
        let size = self.code.len() as u32;
        let clause_count = self.clauses.len() as u32;
        let mut memory = info.alloc_mem(size, self.data.len() as u32, clause_count, self.alignment);
        memory.code.copy_from_slice(&self.code);
        memory.data.copy_from_slice(&self.data);
        for relocation in &self.relocations {
            let target = match relocation.target {
                RelocationTarget::Absolute(address) => address,
                RelocationTarget::Data(offset) => memory.data_address + u64::from(offset),
            };
            info.record_relocation(&mut memory, relocation.offset, target, relocation.kind, relocation.delta.into());
        }
        for part in &self.parts {
            info.alloc_unwind_info(memory.code_address, part.start, part.end, &part.unwind, part.kind);
        }
        if clause_count > 0 {
            info.set_eh_count(clause_count);
        }
        for (index, clause) in (0..).zip(&self.clauses) {
            info.set_eh_info(index, clause);
        }
        info.set_gc_info(&self.gc_info);
        if let Some(frame) = &self.replaceable {
            info.set_patchpoint_info(frame, memory.code_address);
        }
        CompiledCode { entry: memory.code_address, size }
    }
}
