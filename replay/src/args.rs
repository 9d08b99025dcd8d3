//! Argument groups and value types that several commands share.

use std::fmt;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::select::{ContextSet, MethodPatterns, Shard};

/// Which contexts of the collections a command works on.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Choosing contexts")]
pub struct SelectionArgs {
    /// Only methods that match, as in JitDisasm: '[Class:]Method[(signature)]' with * and ?, separated by spaces
    #[arg(short = 'm', long = "methods", value_name = "PATTERN")]
    pub methods: Option<MethodPatterns>,

    /// Only these contexts, counted from 1: a range such as 5,10-99 or an .mcl file
    #[arg(short = 'c', long = "contexts", alias = "compile", value_name = "RANGE|F.mcl", value_parser = ContextSet::from_argument)]
    pub contexts: Option<ContextSet>,

    /// Only the I-th of N equal parts, counted from 1; `summarize` joins the results
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

/// One `K=V` setting for a JIT.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JitOption {
    pub name: String,
    pub value: String,
}

impl FromStr for JitOption {
    type Err = String;

    /// Also takes SuperPMI's `K#V`, and a name copied from the environment with its `DOTNET_` prefix.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once(['=', '#']).ok_or("expected NAME=VALUE")?;
        let name = name.trim();
        let name = ["DOTNET_", "COMPlus_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if name.is_empty() {
            return Err("expected NAME=VALUE".into());
        }
        Ok(Self { name: name.into(), value: value.trim().into() })
    }
}

impl fmt::Display for JitOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

/// The machine that code is generated for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, ValueEnum, Serialize, Deserialize)]
pub enum Target {
    #[default]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_read_the_same_in_every_spelling() {
        for text in ["JitNoInline=1", "JitNoInline#1", "DOTNET_JitNoInline=1", "JitNoInline = 1"] {
            assert_eq!(text.parse::<JitOption>().unwrap().to_string(), "JitNoInline=1");
        }
        assert!("JitNoInline".parse::<JitOption>().is_err());
        assert!("=1".parse::<JitOption>().is_err());
    }
}
