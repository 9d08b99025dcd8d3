//! The instruction set architectures. Everything that depends on one is in its folder: the calling convention, the
//! registers, instruction selection, the opcode table and encoder, the intrinsic rows and the GC-info constants.
//!
//! The rest of the compiler names no architecture. It asks a [`Target`] what it can do, and the back end's stages are
//! generic over [`crate::backend::isa::Isa`], which each architecture implements.

pub mod abi;
mod arm64;
mod target;
#[cfg(test)]
mod tests;
mod x64;

use jit_ee::InstructionSets;

pub use self::target::{Features, Target, TargetName};
use crate::backend::{Output, Runtime};
use crate::error::Result;
use crate::ir::{Function, Type, UnaryOp};
use crate::session::Session;
use crate::simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X64,
    Arm64,
}

/// What the target-neutral code needs to know of an architecture.
pub struct Description {
    pub convention: abi::Convention,
    pub intrinsics: &'static simd::Table,
    /// The back end, instantiated for this architecture.
    pub generate: fn(&mut Function, &mut Session, &dyn Runtime) -> Result<Output>,
    /// What all of jit-core's code for it assumes, among the instruction sets that the runtime reports.
    baseline: InstructionSets,
    /// What jit-core uses, unasked, of the instruction sets that the runtime reports.
    host_features: fn(InstructionSets) -> Features,
    /// What an operation needs to be one instruction, or a short sequence.
    needed_for_operation: fn(UnaryOp) -> Features,
    /// What a vector of this type needs to live in a register, or `None` if it never does.
    needed_for_vector: fn(Type) -> Option<Features>,
    /// What the portable vector operations need. Without it they stay calls.
    needed_for_simd: Features,
}

impl Architecture {
    pub const ALL: [Self; 2] = [Self::X64, Self::Arm64];
    /// The architecture that this build of jit-core runs on.
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::X64 };

    #[inline]
    pub fn describe(self) -> &'static Description {
        match self {
            Self::X64 => &x64::DESCRIPTION,
            Self::Arm64 => &arm64::DESCRIPTION,
        }
    }
}

/// An intrinsic's instructions and how its operands go into them, in its architecture's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    X64(x64::intrinsics::Recipe),
    Arm64(arm64::intrinsics::Recipe),
}

impl Category {
    /// How many vectors the instruction gives as a tuple, if it gives one.
    pub fn tuple_results(&self) -> Option<usize> {
        match self {
            Self::Arm64(recipe) if recipe.tuple > 0 => Some(recipe.tuple.into()),
            _ => None,
        }
    }
}
