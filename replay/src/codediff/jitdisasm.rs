//! Assemblies under a runtime whose JIT interface is not known. The runtime compiles them, and prints the code itself.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use jit_reports::listing::{self, Definition, Inlinee, Listing};
use jit_reports::{ContextId, Outcome};

use super::build::{Build, Version};
use super::findings::Examiner;
use super::library::Library;
use super::names::parameters;
use crate::engine::jits::{JitArgs, JitName};
use crate::record::pmi::{Plan, Recorded, Step};
use crate::target::Target;

/// What the reader of such a report must know.
pub const LIMITS: &str = "the code is the runtime's own JitDisasm text, which has no inline tree, no reasons for refusals \
    and no IL offsets, so a finding has the first line that names its type or callee, or else its method's first line";

/// The primitive types that some versions of JitDisasm spell as others.
const COMMON_SPELLINGS: [(&str, &str); 6] =
    [("ubyte", "byte"), ("sbyte", "byte"), ("bool", "byte"), ("char", "ushort"), ("nint", "long"), ("nuint", "ulong")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// As the runtime prints the names of other assemblies' methods.
    Own,
    /// As every version of it would, so that two can be compared.
    Common,
}

/// A library's listings, each under the name that the plan has for it.
pub struct Listings {
    pub all: Vec<Listing>,
    pub recorded: Recorded,
    value_types: BTreeSet<String>,
}

pub fn print(library: &Library, jit: Option<&JitName>, jits: &JitArgs, spelling: Spelling) -> Result<Listings> {
    let version = &library.dotnet.version;
    ensure!(
        jit.is_none_or(|jit| *jit == JitName::RyuJit),
        "--jit does not apply: .NET {version} can only print its own JIT's code"
    );
    let mut plan = library.plan.clone();
    let printed = library.driver.print(&mut plan, &settings(jits)?)?;
    let mut all = listing::parse(&printed.text).with_context(|| format!("cannot read what .NET {version} printed"))?;

    let mut waiting: HashMap<_, Vec<&Step>> = HashMap::new();
    plan.steps.iter().for_each(|step| waiting.entry(rough_name(&step.name)).or_default().push(step));
    let mut names = HashMap::new();
    let mut compiled = BTreeSet::new();
    all.retain_mut(|listing| {
        let steps = waiting.get_mut(&rough_name(&listing.header.name)).filter(|_| listing.header.code_bytes.is_some());
        let Some(step) = steps.and_then(|steps| take_step(steps, &listing.header.name, &plan)) else { return false };
        let assembly = &library.facts.description.assemblies[step.method.assembly].name;
        compiled.insert((assembly.clone(), step.method.token));
        names.entry(std::mem::replace(&mut listing.header.name, step.name.clone())).or_insert(&step.name);
        listing.header.jit = format!("the RyuJIT of .NET {version}");
        listing.header.machine = jits.target.unwrap_or_default().to_string();
        let definition = Definition::new(assembly, step.method.token);
        listing.inlines.nodes = vec![Inlinee { name: step.name.as_str().into(), definition, call: None }];
        true
    });
    let rename = |name: &str| match names.get(name) {
        Some(&own) => own.clone(),
        None if spelling == Spelling::Common && name.contains('(') => common_spelling(name),
        None => name.into(),
    };
    all.iter_mut().for_each(|listing| listing.rename_symbols(rename));
    Ok(Listings { all, recorded: library.driver.account(plan, &compiled), value_types: printed.value_types })
}

pub fn compile(library: &Library, jit: Option<&JitName>, jits: &JitArgs, spelling: Spelling) -> Result<Build> {
    let Listings { all, recorded, value_types } = print(library, jit, jits, spelling)?;
    let mut build = library.build(recorded, !all.is_empty())?;
    let examiner = Examiner {
        facts: &library.facts,
        has_inline_tree: false,
        is_value_type: &|class| value_types.contains(class.name.as_str()),
    };
    for (context, listing) in (1..).zip(all) {
        let Some(Definition { assembly, token }) = listing.inlines.nodes[0].definition.clone() else { continue };
        let header = &listing.header;
        let id = ContextId {
            collection: assembly.to_string(),
            context,
            name: header.name.clone(),
            tier: header.tier.clone(),
            min_opts: header.is_min_opts(),
            context_bytes: 0,
        };
        let mut version = Version::examined(id, Outcome::Compiled(listing.metrics()), listing, &examiner);
        version.place = assembly.into();
        version.token = token;
        build.methods.push(version);
    }
    build.notes.push(LIMITS.into());
    Ok(build)
}

/// The runtime's settings for a target and for the user's options. Only this processor's code can be had.
fn settings(jits: &JitArgs) -> Result<Vec<(String, String)>> {
    let unused: &[&str] = match jits.target {
        None => &[],
        Some(Target::X64Sse) => &["AVX"],
        // The name changed with .NET 10.
        Some(Target::X64) => &["AVX512F", "AVX512"],
        Some(Target::X64Avx512) if is_x86_feature_detected!("avx512vl") => &[],
        Some(target) => bail!("this .NET can only print code that this processor executes, which {target} code is not"),
    };
    let options = jits.options.iter().map(|option| (option.name.clone(), option.value.clone()));
    Ok(unused.iter().map(|set| (format!("Enable{set}"), "0".into())).chain(options).collect())
}

/// What every runtime's name for a method has in common with the plan's: all but the types of the parameters.
fn rough_name(name: &str) -> (String, usize) {
    (common_spelling(name.split('(').next().unwrap_or(name)), parameters(name).count())
}

/// Among overloads, the first whose parameters read the same, or else the next that did not fail.
fn take_step<'a>(steps: &mut Vec<&'a Step>, printed: &str, plan: &Plan) -> Option<&'a Step> {
    let printed = common_spelling(printed);
    let same = steps.iter().position(|step| parameters(&common_spelling(&step.name)).eq(parameters(&printed)));
    let next = steps.iter().position(|step| !plan.notes.failures.contains_key(&step.method));
    // Unless constructors have run, which compiles what they call, the listings come in the order of the steps.
    let chosen = if plan.constructors.is_some() { same.or(next) } else { next.or(same) };
    chosen.or((!steps.is_empty()).then_some(0)).map(|index| steps.remove(index))
}

fn common_spelling(name: &str) -> String {
    const MARKS: [char; 6] = ['[', ']', '(', ')', ',', ':'];
    let respell = |piece: &str| {
        let word = piece.trim_end_matches(MARKS);
        let common = COMMON_SPELLINGS.iter().find(|(own, _)| *own == word).map_or(word, |(_, common)| common);
        format!("{common}{}", &piece[word.len()..])
    };
    name.split_inclusive(MARKS).map(respell).collect()
}
