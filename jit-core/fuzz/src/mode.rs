//! The configurations in which jit-core runs the programs.

use std::fmt;
use std::str::FromStr;

/// Settings separated by spaces. Those that start with `DOTNET_` are environment variables; the rest are JIT options.
#[derive(Clone, Debug, PartialEq)]
pub struct Mode(String);

/// Every program runs in each of these.
const ALWAYS: [&str; 11] = [
    "JitPromotion=physical",
    "JitPromotion=old DOTNET_EnableAVX512=0",
    "JitPromotion=both JitStress=inline-all",
    "JitPromotion=none JitStress=few-registers",
    "JitPromotion=physical JitStress=promote-all,inline-all",
    "JitPromotion=physical JitStress=few-registers,promote-all,shuffle:SEED",
    "JitPromotion=both JitStress=shuffle:SEED DOTNET_GCgen0size=10000",
    "PROFILED",
    "PROFILED JitStress=few-registers,shuffle:SEED DOTNET_GCgen0size=10000",
    "REPLACED TC_OnStackReplacement_InitialCounter=1",
    "REPLACED TC_OnStackReplacement_InitialCounter=4 JitStress=few-registers,shuffle:SEED DOTNET_GCgen0size=10000",
];

/// Replaces a frame on the stack as soon as its countdown ends.
const REPLACED: &str = "DOTNET_TieredCompilation=1 DOTNET_OSR_HitLimit=1";

/// Instruments each method at once, and promotes it after two calls. The programs wait for that between their rounds.
const PROFILED: &str = "DOTNET_TieredCompilation=1 DOTNET_TieredPGO_InstrumentOnlyHotCode=0 \
                        DOTNET_TC_CallCountThreshold=2 DOTNET_TC_CallCountingDelayMs=0";

/// These collect at every allocation and check the whole heap each time, so only a sample of the programs gets them.
const SAMPLED: [&str; 2] = [
    "JitPromotion=physical DOTNET_GCStress=3 DOTNET_HeapVerify=1",
    "JitPromotion=both JitStress=few-registers,inline-all DOTNET_GCStress=3 DOTNET_HeapVerify=1",
];

impl Mode {
    /// The standard modes. `seed` drives the shuffled choices.
    pub fn standard(seed: u64) -> Vec<Mode> {
        let spelt_out = |mode: &&str| {
            Mode(mode.replace("SEED", &seed.to_string()).replace("PROFILED", PROFILED).replace("REPLACED", REPLACED))
        };
        ALWAYS.iter().chain(&SAMPLED).map(spelt_out).collect()
    }

    pub fn is_slow(&self) -> bool {
        self.environment().any(|(name, _)| name == "DOTNET_GCStress")
    }

    pub fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .split_whitespace()
            .filter(|setting| setting.starts_with("DOTNET_"))
            .filter_map(|setting| setting.split_once('='))
    }

    pub fn options(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace().filter(|setting| !setting.starts_with("DOTNET_"))
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_whitespace().find(|setting| !setting.contains('=')) {
            Some(setting) => Err(format!("'{setting}' is not of the form NAME=VALUE")),
            None => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
