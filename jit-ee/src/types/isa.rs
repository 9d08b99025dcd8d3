//! The instruction sets, and the flags of a compile.

use super::CompileFlags;

open_enum! {
    /// An instruction set, by its bit in [`InstructionSets`]. Each architecture numbers its own; these are x64's.
    Isa(u32) {
        X86_BASE = 1, SSE42 = 2, AVX = 3, AVX2 = 4, AVX512 = 5, AVX512_V2 = 6, AVX512_V3 = 7, AVX10_V1 = 8,
        AVX10_V2 = 9, APX = 10, AES = 11, AES_V256 = 12, AES_V512 = 13, AVX512_VP2INTERSECT = 14, AVX_IFMA = 15,
        AVX_VNNI = 16, GFNI = 17, GFNI_V256 = 18, GFNI_V512 = 19, SHA = 20, WAITPKG = 21, X86_SERIALIZE = 22,
        VECTOR128 = 23, VECTOR256 = 24, VECTOR512 = 25, VECTOR_T128 = 26, VECTOR_T256 = 27, VECTOR_T512 = 28,
        AVX_VNNI_INT = 29, AVX_VNNI_INT_V512 = 30, X86_BASE_X64 = 31, SSE42_X64 = 32, AVX_X64 = 33, AVX2_X64 = 34,
        AVX512_X64 = 35, AVX512_V2_X64 = 36, AVX512_V3_X64 = 37, AVX10_V1_X64 = 38, AVX10_V2_X64 = 39, AES_X64 = 40,
        AVX512_VP2INTERSECT_X64 = 41, AVX_IFMA_X64 = 42, AVX_VNNI_X64 = 43, GFNI_X64 = 44, SHA_X64 = 45,
        WAITPKG_X64 = 46, X86_SERIALIZE_X64 = 47,
    }
}

/// arm64's.
impl Isa {
    pub const ADVSIMD: Self = Self(2);
    pub const CRC32: Self = Self(4);
    pub const ATOMICS: Self = Self(9);
    pub const SVE: Self = Self(16);
}

/// A set of instruction sets.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstructionSets(pub [u64; 2]);

impl InstructionSets {
    pub const fn of(members: &[Isa]) -> Self {
        let mut words = [0; 2];
        let mut index = 0;
        while index < members.len() {
            words[members[index].0 as usize / 64] |= 1 << (members[index].0 % 64);
            index += 1;
        }
        Self(words)
    }

    #[inline]
    pub const fn contains(self, isa: Isa) -> bool {
        isa.0 < 128 && self.0[isa.0 as usize / 64] >> (isa.0 % 64) & 1 != 0
    }

    pub const fn union(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    pub const fn without(self, other: Self) -> Self {
        Self([self.0[0] & !other.0[0], self.0[1] & !other.0[1]])
    }
}

/// `CORJIT_FLAGS`: what kind of code the runtime wants, and what the processor can run.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JitFlags {
    pub flags: CompileFlags,
    pub instruction_sets: InstructionSets,
}
