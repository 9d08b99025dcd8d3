//! A setting for a JIT, as the command line gives it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One `K=V` setting for a JIT.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JitOption {
    pub name: String,
    pub value: String,
}

impl JitOption {
    /// Whether it switches an instruction set. RyuJIT reads such a setting, but goes by what the runtime made of it.
    pub fn is_for_the_runtime(&self) -> bool {
        const FAMILIES: [&str; 10] =
            ["HWIntrinsic", "SSE", "AVX", "AES", "VAES", "GFNI", "SHA", "WAITPKG", "X86Serialize", "Arm64"];
        let switched = self.name.strip_prefix("Enable").unwrap_or_default();
        switched == "APX" || FAMILIES.iter().any(|family| switched.starts_with(family))
    }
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
