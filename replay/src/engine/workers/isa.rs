//! Targets for a JIT that has no `JitTarget` option, such as RyuJIT: it is told of other instruction sets.

use jit_ee::{InstructionSets, Interface, Isa};

use crate::target::Target;

const AVX512: InstructionSets = InstructionSets::of(&[Isa::AVX512, Isa::AVX512_X64]);
const APX: InstructionSets = InstructionSets::of(&[Isa::APX]);
const BEYOND_AVX2: InstructionSets = AVX512.union(APX).union(InstructionSets::of(&[
    Isa::AVX512_V2,
    Isa::AVX512_V2_X64,
    Isa::AVX512_V3,
    Isa::AVX512_V3_X64,
    Isa::AVX512_VP2INTERSECT,
    Isa::AVX512_VP2INTERSECT_X64,
    Isa::AVX10_V1,
    Isa::AVX10_V1_X64,
    Isa::AVX10_V2,
    Isa::AVX10_V2_X64,
    Isa::AES_V512,
    Isa::GFNI_V512,
    Isa::AVX_VNNI_INT_V512,
    Isa::VECTOR512,
]));

/// What to make of the recorded instruction sets, unless `target` is another architecture or too new for the JIT.
pub fn adjustment(target: Target, jit: &Interface) -> Option<fn(InstructionSets) -> InstructionSets> {
    match target {
        Target::X64 => Some(|recorded| recorded.without(BEYOND_AVX2)),
        Target::X64Avx512 => Some(|recorded| recorded.without(APX).union(AVX512)),
        Target::X64Apx if jit.parts_of(Isa::APX).is_empty() => None,
        Target::X64Apx => Some(|recorded| recorded.union(AVX512).union(APX)),
        Target::X64Sse | Target::Arm64 | Target::Arm64Sve => None,
    }
}
