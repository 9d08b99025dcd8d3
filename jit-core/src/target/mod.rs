//! The machines that jit-core compiles for: their features and calling conventions.

pub mod a64;
pub mod abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X64,
    Arm64,
}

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
        let (architecture, features) = match name {
            TargetName::X64 => (Architecture::X64, avx2),
            TargetName::X64Avx512 => (Architecture::X64, avx2 | Features::AVX512),
            TargetName::X64Apx => (Architecture::X64, avx2 | Features::AVX512 | Features::APX),
            TargetName::Arm64 => (Architecture::Arm64, Features::empty()),
            TargetName::Arm64Sve => (Architecture::Arm64, Features::SVE),
        };
        Self { architecture, features }
    }

    pub fn has(self, features: Features) -> bool {
        self.features.contains(features)
    }
}
