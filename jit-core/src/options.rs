//! The options that a host can set, and their parsing.

use std::ops::RangeInclusive;

use crate::isa::TargetName;
use crate::pipeline;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Promotion {
    None,
    Old,
    #[default]
    Physical,
    Both,
}

/// What the runtime asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    First,
    Instrumented,
    Replacement,
    /// Tier 1, or any code with tiering off.
    Final,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stress {
    pub few_registers: bool,
    pub promote_all: bool,
    pub inline_all: bool,
    pub shuffle: Option<u64>,
}

macro_rules! switches {
    ($($field:ident $name:literal,)*) => {
        /// Optimisations that are on unless their option is 0. Whole passes are turned off by `JitSkipPasses`.
        #[derive(Clone, Copy, Debug)]
        pub struct Switches { $(pub $field: bool,)* }

        impl Default for Switches {
            fn default() -> Self {
                Self { $($field: true,)* }
            }
        }

        const SWITCHES: &[(&str, Setter)] = &[$(($name, |options, text| {
            options.enable.$field = flag(text)?;
            Ok(())
        }),)*];
    };
}

switches! {
    inlining "JitEnableInlining",
    loop_alignment "JitAlignLoops",
    devirtualization "JitEnableDevirtualization",
    profiles "JitEnableProfiles",
    guards "JitEnableGuards",
    tail_calls "JitEnableTailCalls",
    replacement "TC_OnStackReplacement",
    tier0_loops "JitOptimizeTier0Loops",
    inline_pinvoke "JitInlinePInvoke",
    inline_thread_statics "JitInlineThreadStatics",
    inline_handlers "JitInlineHandlers",
    inline_recursion "JitInlineRecursion",
    physical_promotion "JitEnablePhysicalPromotion",
    field_lists "JitEnableFieldLists",
    register_fields "JitEnableRegisterFields",
    multi_register_values "JitEnableMultiRegisterValues",
    reinterpretation "JitEnableReinterpretation",
    address_propagation "JitEnableAddressPropagation",
    return_buffer_locals "JitEnableReturnBufferLocals",
    reverse_copies "JitEnableReverseCopyPropagation",
    forward_copies "JitEnableForwardCopyPropagation",
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub promotion: Promotion,
    /// `None` is the machine that the runtime describes.
    pub target: Option<TargetName>,
    pub verify: bool,
    /// Whether to leave out write barriers under the verifier, which must then fail the method.
    pub omit_barriers: bool,
    pub min_opts: bool,
    /// Whether to report the inline tree and the IL offsets within inlinees.
    pub rich_debug_info: bool,
    pub stress: Stress,
    /// The hashes of the names of the methods to compile.
    pub range: Option<RangeInclusive<u32>>,
    /// The kinds of request to compile, if not all.
    pub tiers: Option<Vec<Tier>>,
    /// The rounds of its loops before a tier-0 frame first calls the runtime.
    pub first_count: Option<u32>,
    /// The stages to dump.
    pub dump: Vec<&'static str>,
    pub skip: Vec<&'static str>,
    /// Whether to report a hash of the IR after each stage.
    pub stage_hashes: bool,
    /// Whether the hashes are all that is wanted, so that the back end need not run.
    pub stops_after_passes: bool,
    /// How many optional decisions each method may take.
    pub decision_limit: Option<u32>,
    pub enable: Switches,
}

/// The error says what was expected.
type Parsed<T> = Result<T, String>;
type Setter = fn(&mut Options, &str) -> Parsed<()>;

const PROMOTIONS: &[(&str, Promotion)] =
    &[("none", Promotion::None), ("old", Promotion::Old), ("physical", Promotion::Physical), ("both", Promotion::Both)];

const TIERS: &[(&str, Tier)] =
    &[("tier0", Tier::First), ("instrumented", Tier::Instrumented), ("osr", Tier::Replacement), ("final", Tier::Final)];

const SETTINGS: &[(&str, Setter)] = &[
    ("JitPromotion", |options, text| one_of(PROMOTIONS, text).map(|mode| options.promotion = mode)),
    ("JitTarget", |options, text| one_of(TargetName::ALL, text).map(|name| options.target = Some(name))),
    ("JitVerify", |options, text| flag(text).map(|on| options.verify = on)),
    ("JitVerifyOmitsBarriers", |options, text| flag(text).map(|on| options.omit_barriers = on)),
    ("JITMinOpts", |options, text| flag(text).map(|on| options.min_opts = on)),
    ("RichDebugInfo", |options, text| flag(text).map(|on| options.rich_debug_info = on)),
    ("JitStress", |options, text| stress(text).map(|modes| options.stress = modes)),
    ("JitRange", |options, text| range(text).map(|hashes| options.range = Some(hashes))),
    ("JitTiers", |options, text| tiers(text).map(|tiers| options.tiers = Some(tiers))),
    ("TC_OnStackReplacement_InitialCounter", |options, text| {
        hexadecimal(text).map(|it| options.first_count = Some(it))
    }),
    ("JitStageHashes", |options, text| {
        hexadecimal(text).map(|level| (options.stage_hashes, options.stops_after_passes) = (level > 0, level == 2))
    }),
    ("JitDecisionLimit", |options, text| hexadecimal(text).map(|limit| options.decision_limit = Some(limit))),
    ("JitDump", |options, text| stages(pipeline::stage_names(), text).map(|names| options.dump = names)),
    ("JitSkipPasses", |options, text| stages(pipeline::optional_pass_names(), text).map(|names| options.skip = names)),
];

impl Options {
    /// Asks `lookup` for every option by name. The error is a message for the user.
    pub fn read(lookup: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let mut options = Self::default();
        let mut first_error = None;
        // Every name is asked for even after an error, since hosts learn the valid names from the questions.
        for (name, set) in SETTINGS.iter().chain(SWITCHES) {
            if let Some(text) = lookup(name)
                && let Err(expected) = set(&mut options, text.trim())
            {
                first_error.get_or_insert(format!("{name}={text} is not valid: expected {expected}"));
            }
        }
        first_error.map_or(Ok(options), Err)
    }
}

fn hexadecimal(text: &str) -> Parsed<u32> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).map_err(|_| "a hexadecimal number".to_owned())
}

fn flag(text: &str) -> Parsed<bool> {
    hexadecimal(text).map(|number| number != 0).map_err(|_| "0 or 1".to_owned())
}

fn one_of<T: Copy>(choices: &[(&str, T)], text: &str) -> Parsed<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let names = || choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
    found.map(|&(_, choice)| choice).ok_or_else(|| format!("one of {}", names()))
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn stages(known: impl Iterator<Item = &'static str>, text: &str) -> Parsed<Vec<&'static str>> {
    if text == "all" {
        return Ok(known.collect());
    }
    let choices: Vec<_> = known.map(|name| (name, name)).collect();
    items(text).map(|item| one_of(&choices, item).map_err(|expected| format!("all, or {expected}"))).collect()
}

fn tiers(text: &str) -> Parsed<Vec<Tier>> {
    items(text).map(|item| one_of(TIERS, item)).collect()
}

fn stress(text: &str) -> Parsed<Stress> {
    let mut stress = Stress::default();
    for item in items(text) {
        match (item, item.strip_prefix("shuffle:")) {
            ("0", _) => {}
            ("few-registers", _) => stress.few_registers = true,
            ("promote-all", _) => stress.promote_all = true,
            ("inline-all", _) => stress.inline_all = true,
            (_, Some(seed)) => stress.shuffle = Some(hexadecimal(seed)?.into()),
            _ => return Err("a list of few-registers, promote-all, inline-all and shuffle:SEED".to_owned()),
        }
    }
    Ok(stress)
}

fn range(text: &str) -> Parsed<RangeInclusive<u32>> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    match (hexadecimal(low), hexadecimal(high)) {
        (Ok(low), Ok(high)) if low <= high => Ok(low..=high),
        _ => Err("hexadecimal LOW-HIGH, with LOW at most HIGH".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> Result<Options, String> {
        Options::read(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn numbers_are_hexadecimal() {
        assert_eq!(read("JitRange", "10-0xff").unwrap().range, Some(16..=255));
        assert_eq!(read("JitStress", "promote-all, shuffle:10").unwrap().stress.shuffle, Some(16));
    }

    #[test]
    fn a_bad_value_names_the_good_ones() {
        let message = read("JitPromotion", "new").unwrap_err();
        assert_eq!(message, "JitPromotion=new is not valid: expected one of none, old, physical, both");
    }
}
