//! The kinds of change that are told apart.

use serde::{Deserialize, Serialize};

/// In JSON, each goes by its name in snake case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NewlyInlined,
    NoLongerInlined,
    Allocation,
    RangeCheck,
    NullCheck,
    IndirectCall,
    MethodCall,
    HelperCall,
    TailCall,
    FrameTraffic,
    BlockCopy,
    MemoryAccess,
    RegisterMoves,
    VectorWidth,
    LoopShape,
    Branches,
    BlockOrder,
    InstructionChoice,
    Constants,
    Registers,
    Metadata,
    /// Also what a cause from a later version reads as.
    #[default]
    #[serde(other)]
    Other,
}

impl Cause {
    /// The name in reports.
    pub fn label(self) -> &'static str {
        match self {
            Self::NewlyInlined => "Newly inlined",
            Self::NoLongerInlined => "No longer inlined",
            Self::Allocation => "Allocations and boxes",
            Self::RangeCheck => "Range checks",
            Self::NullCheck => "Null checks",
            Self::IndirectCall => "Direct or indirect calls",
            Self::MethodCall => "Method calls",
            Self::HelperCall => "Helper calls",
            Self::TailCall => "Tail calls",
            Self::FrameTraffic => "Spills and frame traffic",
            Self::BlockCopy => "Block copies",
            Self::MemoryAccess => "Loads and stores",
            Self::RegisterMoves => "Moves between registers",
            Self::VectorWidth => "Vector width",
            Self::LoopShape => "Loop shape",
            Self::Branches => "Conditional branches",
            Self::BlockOrder => "Order of the code",
            Self::InstructionChoice => "Instruction choice",
            Self::Constants => "Constants or offsets only",
            Self::Registers => "Registers only",
            Self::Metadata => "GC or unwind info only",
            Self::Other => "Other",
        }
    }

    /// Whether it is about moving data. One change tends to trade these for each other, as a copy for some stores.
    pub(super) fn moves_data(self) -> bool {
        matches!(self, Self::FrameTraffic | Self::BlockCopy | Self::MemoryAccess | Self::RegisterMoves)
    }

    /// Whether even one such change matters to a reader, however much else changed beside it.
    pub(super) fn is_always_mentioned(self) -> bool {
        matches!(self, Self::Allocation | Self::RangeCheck | Self::IndirectCall | Self::LoopShape)
    }
}
