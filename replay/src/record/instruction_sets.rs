//! Makes a live runtime, and so its stock JIT, see the instruction sets of a named target and no others.
//!
//! The two JITs compile callers and callees of each other, so `IsSupported` must mean the same to both.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use jit_ee::{Interface, Isa};

use crate::target::Target;

/// The runtime's names for the sets that no named target has.
const NEVER: &[&str] = &["AVX512v3", "AVX10v1", "AVXVNNI", "AVXVNNIINT", "GFNI", "VAES", "X86Serialize"];

pub fn restrict(command: &mut Command, target: Target) -> Result<()> {
    // The kernel's name for what the processor must have, and what else the runtime must not use.
    let (needed, unused): (_, &[&str]) = match target {
        Target::X64Sse => ("sse2", &["AVX"]),
        Target::X64 => ("avx2", &["AVX512", "APX"]),
        Target::X64Avx512 => ("avx512vbmi", &["APX"]),
        Target::X64Apx => ("apx_f", &[]),
        Target::Arm64 | Target::Arm64Sve => bail!("the runtime cannot execute {target} code"),
    };
    let processor = std::fs::read_to_string("/proc/cpuinfo").context("cannot read /proc/cpuinfo")?;
    ensure!(
        processor.split_whitespace().any(|flag| flag == needed),
        "this processor cannot execute {target} code: it lacks {needed}"
    );
    // A version may have AVX-512 only in parts, each with a setting of its own.
    let parts = Interface::all().iter().filter(|_| target == Target::X64).flat_map(|known| known.parts_of(Isa::AVX512));
    command.envs(NEVER.iter().chain(unused).copied().chain(parts).map(|set| (format!("DOTNET_Enable{set}"), "0")));
    Ok(())
}
