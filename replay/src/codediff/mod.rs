//! The comparison of two builds of the user's code.
//!
//! Each side is brought to a list of methods whose listings hold nothing that varies between two builds of one source
//! ([`compiled`] or [`printed`]). The lists are then matched by name, and the listings compared as text.

mod class_init;
mod compiled;
mod gaps;
mod inputs;
mod matching;
mod names;
mod printed;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use jit_ee::Token;
use jit_reports::causes::{self, InlineDecision};
use jit_reports::listing::{self, Listing};
use jit_reports::{
    Comparison, ComparisonBuilder, ContextId, ContextPair, Meter, Outcome, Setup, Sides, Source, Subject, Unmatched,
};

use self::class_init::ClassStates;
use self::compiled::Compiler;
use self::gaps::Unread;
use self::inputs::Input;
use self::matching::{Matches, match_methods};
use crate::engine::jits::{JitArgs, JitName};
use crate::engine::select::MethodPatterns;
use crate::engine::workers::WorkerArgs;
use crate::host::cache;

#[derive(Args)]
pub struct CodediffArgs {
    /// The old build: an assembly, a collection, a JitDisasm listing, or a folder of one of these
    base: PathBuf,

    /// The new build
    diff: PathBuf,

    /// Another folder or assembly in which to find the assemblies' dependencies
    #[arg(short, long = "reference", value_name = "PATH")]
    references: Vec<PathBuf>,

    /// Only methods that match, as in JitDisasm: '[Class:]Method[(signature)]' with * and ?, separated by spaces
    #[arg(short, long, value_name = "PATTERN")]
    methods: Option<MethodPatterns>,

    /// Run the assemblies' static constructors, and let the JIT see the values of their static readonly fields
    #[arg(long)]
    static_values: bool,

    /// core, ryujit, a library's path, git:REV or worktree [default: ryujit]
    #[arg(long, help_heading = "JITs")]
    jit: Option<JitName>,

    #[command(flatten)]
    jits: JitArgs,

    #[command(flatten)]
    workers: WorkerArgs,
}

/// One side.
#[derive(Default)]
struct Build {
    subject: Subject,
    methods: Vec<Version>,
    not_compiled: Vec<jit_collections::NotCompiled>,
    unread: Vec<Unread>,
    /// The collections that end early.
    cut_off: BTreeSet<String>,
    /// The MVID of each assembly, by name.
    mvids: BTreeMap<String, String>,
    notes: Vec<String>,
}

/// One build's version of a method.
struct Version {
    id: ContextId,
    /// The assembly, or the file within a folder, that it comes from.
    place: String,
    /// Tells apart overloads that are spelled alike. It is zero if not known.
    token: Token,
    outcome: Outcome,
    /// The lines of its listing that say what the code is.
    code: String,
    /// What the JIT said about inlining. Printed listings do not say.
    inlining: Vec<InlineDecision>,
    classes: ClassStates,
}

impl Version {
    fn new(id: ContextId, outcome: Outcome, mut listing: Listing) -> Self {
        listing.rename_symbols(names::without_ordinals);
        let code = listing.code().to_string();
        Self {
            id,
            place: String::new(),
            token: 0,
            outcome,
            code,
            inlining: Vec::new(),
            classes: ClassStates::default(),
        }
    }

    /// Equal for two compiles of one method to the same code, within one build.
    fn fingerprint(&self) -> String {
        cache::key(&(&self.id.collection, self.token, &self.id.name, &self.id.tier, &self.code))
    }

    fn listing(&self) -> Listing {
        let mut listing = Listing::read(&self.code);
        listing.header.tier.clone_from(&self.id.tier);
        listing
    }
}

pub fn run(args: &CodediffArgs) -> Result<Comparison> {
    let Sides { base, diff } = args.read_builds()?;
    let notes = notes(&base, &diff);
    let mut not_compiled = gaps::not_compiled(Sides::new(base.not_compiled, diff.not_compiled));
    if let Some(patterns) = &args.methods {
        let versions = base.methods.iter().chain(&diff.methods).map(|version| &version.id.name);
        let mut unmatched = patterns.unmatched();
        versions.chain(not_compiled.iter().map(|method| &method.name)).for_each(|name| _ = unmatched.matches(name));
        if let Some(patterns) = unmatched.rest() {
            bail!("no method of either build matches -m {patterns}");
        }
    }
    let mut matches = match_methods(Sides::new(base.methods, diff.methods), &not_compiled);
    if let Some(patterns) = &args.methods {
        matches.retain(|version| patterns.matches(&version.id.name));
        not_compiled.retain(|method| patterns.matches(&method.name));
    }
    let setup = Setup {
        command: "codediff".into(),
        sides: Sides::new(base.subject, diff.subject),
        target: args.jits.target.map(|target| target.to_string()),
        selection: args.methods.as_ref().map(|patterns| format!("-m {patterns}")),
    };
    let compared = matches.ids().map(|id| &id.collection).chain(not_compiled.iter().map(|method| &method.collection));
    let sources = sources(&setup, compared, &(&base.cut_off | &diff.cut_off));
    let mut builder = ComparisonBuilder::new(setup, Meter::None, sources);
    not_compiled.into_iter().for_each(|method| builder.add_not_compiled(method));
    gaps::unread_files(Sides::new(base.unread, diff.unread)).into_iter().for_each(|file| builder.add_unread_file(file));
    Ok(Comparison { notes, ..compare(builder, matches)? })
}

impl CodediffArgs {
    fn read_builds(&self) -> Result<Sides<Build>> {
        match (Input::identify(&self.base)?, Input::identify(&self.diff)?) {
            (Input::Listings, Input::Listings) => {
                let names_a_jit = self.jit.is_some() || !self.jits.options.is_empty() || self.jits.target.is_some();
                ensure!(!names_a_jit, "listings are compiled already, so --jit, --option and --target do not apply");
                ensure!(!self.static_values, "listings are compiled already, so --static-values does not apply");
                Ok(Sides::new(printed::read(&self.base)?, printed::read(&self.diff)?))
            }
            (Input::Code(base), Input::Code(diff)) => {
                let compiler = Compiler::new(self)?;
                Ok(Sides::new(compiler.compile(&self.base, base)?, compiler.compile(&self.diff, diff)?))
            }
            (base, _) => {
                let (text, code) =
                    if matches!(base, Input::Listings) { (&self.base, &self.diff) } else { (&self.diff, &self.base) };
                bail!(
                    "{} is no assembly or collection, so it cannot be compared with {}",
                    text.display(),
                    code.display()
                )
            }
        }
    }
}

fn notes(base: &Build, diff: &Build) -> Vec<String> {
    let mut notes = Vec::new();
    if base.subject.build == diff.subject.build {
        notes.push("Both sides are the same build.".to_owned());
    }
    // A single assembly's MVID stands beside its name.
    if base.mvids.len().max(diff.mvids.len()) > 1 {
        for (name, old) in &base.mvids {
            let changed = diff.mvids.get(name).filter(|new| *new != old);
            notes.extend(changed.map(|new| format!("{name} has MVID {old} in the base and {new} in the diff.")));
        }
    }
    for note in &base.notes {
        notes.push(if diff.notes.contains(note) { format!("Both: {note}") } else { format!("Base: {note}") });
    }
    notes.extend(diff.notes.iter().filter(|note| !base.notes.contains(note)).map(|note| format!("Diff: {note}")));
    notes
}

fn sources<'a>(
    setup: &Setup,
    compared: impl Iterator<Item = &'a String>,
    cut_off: &'a BTreeSet<String>,
) -> Vec<Source> {
    let digest = cache::key(&setup.sides.map(|subject| &subject.build).named());
    let source = |name: &String| Source {
        name: name.clone(),
        digest: digest.clone(),
        cut_off: cut_off.contains(name),
        ..Source::default()
    };
    BTreeSet::from_iter(compared.chain(cut_off)).into_iter().map(source).collect()
}

fn compare(mut builder: ComparisonBuilder, matches: Matches) -> std::io::Result<Comparison> {
    matches.pairs.into_iter().try_for_each(|pair| builder.add(compare_pair(pair)))?;
    let unmatched = |Version { id, outcome, .. }| Unmatched { id, outcome };
    matches.alone.base.into_iter().try_for_each(|version| builder.add_removed(unmatched(version)))?;
    matches.alone.diff.into_iter().try_for_each(|version| builder.add_added(unmatched(version)))?;
    builder.finish()
}

fn compare_pair(mut pair: Sides<Version>) -> ContextPair {
    let sizes = pair.map(|version| version.outcome.metrics().map(|metrics| metrics.code_bytes));
    let mut differs = pair.base.code != pair.diff.code || sizes.base != sizes.diff;
    let mut cost_unjudged = None;
    let mut explanation = None;
    if differs && sizes.base.and(sizes.diff).is_some() {
        let listings = pair.map(Version::listing);
        if listing::differ_by_chance(&listings) {
            pair.diff.outcome = pair.base.outcome.clone();
            differs = false;
        } else {
            cost_unjudged = listing::unjudged_cost(&listings);
            explanation = Some(causes::explain(&listings, pair.map(|version| version.inlining.as_slice())));
        }
    }
    let are_compiled = sizes.base.and(sizes.diff).is_some();
    let obstacle = (differs && are_compiled).then(|| class_init::obstacle(&pair)).flatten();
    let Sides { base, diff } = pair;
    let outcomes = match obstacle {
        Some(reason) => Sides::new(Outcome::Declined { reason: reason.clone() }, Outcome::Declined { reason }),
        None => Sides::new(base.outcome, diff.outcome),
    };
    let listings = differs.then(|| Sides::new(base.code, diff.code));
    let is_renamed = names::without_ordinals(&base.id.name) != names::without_ordinals(&diff.id.name);
    let base_name = is_renamed.then_some(base.id.name);
    ContextPair { base_name, listings, cost_unjudged, explanation, ..ContextPair::new(diff.id, outcomes) }
}
