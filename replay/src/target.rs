//! The machines that code can be generated for.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// The machine that code is generated for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
pub enum Target {
    // Without AVX. The runtime decides that, so it becomes an option for the runtime before any JIT hears of it.
    X64Sse,
    #[default]
    #[value(alias = "x64-avx2")]
    X64,
    X64Avx512,
    X64Apx,
    Arm64,
    Arm64Sve,
}

impl Target {
    pub fn is_arm64(self) -> bool {
        matches!(self, Self::Arm64 | Self::Arm64Sve)
    }

    /// What a report's reader should know about figures for this target.
    pub fn note(self) -> Option<String> {
        let note = "arm64 figures come from IL recorded on x64, where the framework's arm64 paths are trimmed away.";
        self.is_arm64().then(|| note.to_owned())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
