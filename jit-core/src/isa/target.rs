//! The machine that a method is compiled for: an architecture, and the extensions that the code may use.

use jit_ee::InstructionSets;

use super::Architecture;
use crate::ir::{Type, UnaryOp};

bitflags::bitflags! {
    /// What the code may use beyond the architecture's baseline.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        /// SSE3 to SSE4.2, and POPCNT.
        const SSE42 = 1;
        const AVX = 1 << 1;
        /// With FMA, BMI1, BMI2, LZCNT and MOVBE.
        const AVX2 = 1 << 2;
        const AVX512 = 1 << 3;
        const APX = 1 << 4;
        const SVE = 1 << 5;
        /// With carry-less multiplication.
        const AES = 1 << 6;
        /// Carry-less multiplication of wider vectors.
        const WIDE_AES = 1 << 7;
        const VBMI = 1 << 8;
        const VBMI2 = 1 << 9;
        const GFNI = 1 << 10;
        const VNNI = 1 << 11;
        const SERIALIZE = 1 << 12;
        /// The runtime prefers narrower vectors than there are registers for, as it does where wide ones lower the clock.
        const PREFERS_128_BITS = 1 << 13;
        const PREFERS_256_BITS = 1 << 14;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetName {
    X64,
    X64Avx512,
    X64Apx,
    Arm64,
    Arm64Sve,
}

impl TargetName {
    pub const ALL: &[(&str, Self)] = &[
        ("x64", Self::X64),
        ("x64-avx512", Self::X64Avx512),
        ("x64-apx", Self::X64Apx),
        ("arm64", Self::Arm64),
        ("arm64-sve", Self::Arm64Sve),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub architecture: Architecture,
    pub features: Features,
}

impl Target {
    pub fn named(name: TargetName) -> Self {
        let avx2 = Features::SSE42 | Features::AVX | Features::AVX2 | Features::AES;
        let avx512 = avx2 | Features::AVX512 | Features::VBMI;
        let (architecture, features) = match name {
            TargetName::X64 => (Architecture::X64, avx2),
            TargetName::X64Avx512 => (Architecture::X64, avx512),
            TargetName::X64Apx => (Architecture::X64, avx512 | Features::APX),
            TargetName::Arm64 => (Architecture::Arm64, Features::empty()),
            TargetName::Arm64Sve => (Architecture::Arm64, Features::SVE),
        };
        Self { architecture, features }
    }

    /// The machine that the runtime describes.
    pub fn host(reported: InstructionSets) -> Self {
        Self { architecture: Architecture::HOST, features: (Architecture::HOST.describe().host_features)(reported) }
    }

    /// Whether the machine that the runtime describes has what all of jit-core's code assumes.
    #[inline]
    pub fn host_has_baseline(reported: InstructionSets) -> bool {
        Architecture::HOST.describe().baseline.without(reported) == InstructionSets::default()
    }

    /// Whether the code is for another architecture than the one that the runtime and its framework were built for.
    #[inline]
    pub fn is_cross(self) -> bool {
        self.architecture != Architecture::HOST
    }

    #[inline]
    pub fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether the back end can select this operation.
    pub fn has_operation(self, op: UnaryOp) -> bool {
        self.has((self.architecture.describe().needed_for_operation)(op))
    }

    /// Whether there are registers for vectors of this type.
    pub fn has_vector(self, ty: Type) -> bool {
        (self.architecture.describe().needed_for_vector)(ty).is_some_and(|needed| self.has(needed))
    }

    /// What `IsHardwareAccelerated` says of vectors of this type.
    pub fn accelerates(self, ty: Type) -> bool {
        let narrower = match ty {
            Type::V256 => Features::PREFERS_128_BITS,
            Type::V512 => Features::PREFERS_128_BITS | Features::PREFERS_256_BITS,
            _ => Features::empty(),
        };
        self.has_vector(ty) && !self.features.intersects(narrower)
    }

    /// Whether the portable vector operations can be expanded.
    pub fn has_simd(self) -> bool {
        self.has(self.architecture.describe().needed_for_simd)
    }

    /// The target for comparisons whose result is needed as a vector, if that is another one.
    pub fn for_comparing_into_vectors(self) -> Option<Self> {
        self.has(Features::AVX512).then(|| Self { features: self.features - Features::AVX512, ..self })
    }

    /// The target for vectors of a fixed size. SVE's predicates serve only `Vector<T>`, because code for the other
    /// vectors is written with AdvSimd's costs in mind.
    #[must_use]
    pub fn for_fixed_size_vectors(self) -> Self {
        Self { features: self.features - Features::SVE, ..self }
    }
}
