//! The comparison of two builds of the user's code.
//!
//! Each side is brought to a list of methods whose listings hold nothing that varies between two builds of one source
//! ([`compiled`] or [`printed`]). The lists are then matched by name, and the listings compared as text.

mod class_init;
mod compiled;
mod inputs;
mod matching;
mod names;
mod printed;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use jit_reports::{
    Comparison, ComparisonBuilder, ContextId, ContextPair, Meter, Outcome, Setup, Sides, Source, Subject, Unmatched,
    listing,
};

use self::class_init::ClassStates;
use self::compiled::Compiler;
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
    /// The MVID of each assembly, by name.
    mvids: BTreeMap<String, String>,
    notes: Vec<String>,
}

/// One build's version of a method.
struct Version {
    id: ContextId,
    outcome: Outcome,
    /// The lines of its listing that say what the code is.
    code: String,
    classes: ClassStates,
}

impl Version {
    fn new(id: ContextId, outcome: Outcome, listing: &str) -> Self {
        let lines = listing.lines().filter(|line| !line.starts_with(';'));
        let code = lines.map(|line| names::without_ordinals(line) + "\n").collect();
        Self { id, outcome, code, classes: ClassStates::default() }
    }
}

pub fn run(args: &CodediffArgs) -> Result<Comparison> {
    let Sides { base, diff } = args.read_builds()?;
    let notes = notes(&base, &diff);
    let mut matches = match_methods(Sides::new(base.methods, diff.methods));
    if let Some(patterns) = &args.methods {
        matches.retain(|version| patterns.matches(&version.id.name));
        ensure!(matches.ids().next().is_some(), "no method of either build matches -m {patterns}");
    }
    let setup = Setup {
        command: "codediff".into(),
        sides: Sides::new(base.subject, diff.subject),
        target: args.jits.target.map(|target| target.to_string()),
        selection: args.methods.as_ref().map(|patterns| format!("-m {patterns}")),
    };
    Ok(Comparison { notes, ..compare(setup, matches) })
}

impl CodediffArgs {
    fn read_builds(&self) -> Result<Sides<Build>> {
        match (Input::identify(&self.base)?, Input::identify(&self.diff)?) {
            (Input::Listings(base), Input::Listings(diff)) => {
                let names_a_jit = self.jit.is_some() || !self.jits.options.is_empty() || self.jits.target.is_some();
                ensure!(!names_a_jit, "listings are compiled already, so --jit, --option and --target do not apply");
                Ok(Sides::new(printed::read(&self.base, &base)?, printed::read(&self.diff, &diff)?))
            }
            (Input::Code(base), Input::Code(diff)) => {
                let compiler = Compiler::new(self)?;
                Ok(Sides::new(compiler.compile(&self.base, base)?, compiler.compile(&self.diff, diff)?))
            }
            (base, _) => {
                let (text, code) = if matches!(base, Input::Listings(_)) {
                    (&self.base, &self.diff)
                } else {
                    (&self.diff, &self.base)
                };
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

fn compare(setup: Setup, matches: Matches) -> Comparison {
    let digest = cache::key(&setup.sides.map(|subject| &subject.build).named());
    let collections: BTreeSet<_> = matches.ids().map(|id| id.collection.clone()).collect();
    let sources = collections.into_iter().map(|name| Source { name, digest: digest.clone(), ..Source::default() });
    let mut builder = ComparisonBuilder::new(setup, Meter::None, sources);
    matches.pairs.into_iter().for_each(|pair| builder.add(compare_pair(pair)));
    let unmatched = |Version { id, outcome, .. }| Unmatched { id, outcome };
    matches.alone.base.into_iter().for_each(|version| builder.add_removed(unmatched(version)));
    matches.alone.diff.into_iter().for_each(|version| builder.add_added(unmatched(version)));
    builder.finish()
}

fn compare_pair(mut pair: Sides<Version>) -> ContextPair {
    // A thread static's slot is handed out in load order, and a later one takes a longer encoding.
    if pair.base.code == pair.diff.code && pair.base.code.contains(listing::THREAD_STATIC_HELPER) {
        pair.diff.outcome = pair.base.outcome.clone();
    }
    let sizes = pair.map(|version| version.outcome.metrics().map(|metrics| metrics.code_bytes));
    let differs = pair.base.code != pair.diff.code || sizes.base != sizes.diff;
    let are_compiled = sizes.base.and(sizes.diff).is_some();
    let obstacle = (differs && are_compiled).then(|| class_init::obstacle(&pair)).flatten();
    let Sides { base, diff } = pair;
    let outcomes = match obstacle {
        Some(reason) => Sides::new(Outcome::Declined { reason: reason.clone() }, Outcome::Declined { reason }),
        None => Sides::new(base.outcome, diff.outcome),
    };
    let listings = differs.then(|| Sides::new(base.code, diff.code));
    ContextPair { listings, ..ContextPair::new(diff.id, outcomes) }
}
