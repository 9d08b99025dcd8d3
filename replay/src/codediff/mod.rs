//! The user's own code: two builds compared, or one checked.
//!
//! What the user names becomes files ([`inputs`]), and then a [`build`]: a list of methods whose listings hold nothing
//! that varies between two builds of one source. There are three routes to that. A JIT replays a recording
//! ([`compiled`]), a runtime of another version prints the code ([`jitdisasm`]), or it is printed already
//! ([`printed`]). Two builds are matched by name and compared as text ([`pairs`]), and their sites give the [`findings`].

mod build;
mod call_sites;
pub mod check;
mod class_init;
mod compiled;
mod constants;
mod facts;
mod findings;
mod gaps;
mod helper_names;
mod inputs;
pub mod jitdisasm;
mod library;
mod matching;
pub mod names;
mod pairs;
mod printed;
mod renames;
mod source;
mod subject;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use jit_collections::{MethodPatterns, UnmatchedPatterns};
use jit_reports::{Comparison, ComparisonBuilder, Finding, Meter, Setup, Sides, Source};

use self::build::Build;
use self::facts::Facts;
pub use self::inputs::InputArgs;
use self::inputs::Kind;
pub use self::library::Library;
use self::pairs::Compared;
pub use self::subject::BuildArgs;
use self::subject::{Route, Subject};
use crate::host::cache;

#[derive(Args)]
pub struct CodediffArgs {
    /// The old build: an assembly, a project, a .nupkg, git:REV, a collection, a JitDisasm listing, or a folder
    base: PathBuf,

    /// The new build, which may also be worktree
    diff: PathBuf,

    #[command(flatten)]
    builds: BuildArgs,

    /// The .NET for the base alone
    #[arg(long, value_name = "PATH", help_heading = "JITs")]
    base_dotnet: Option<PathBuf>,

    /// The .NET for the diff alone
    #[arg(long, value_name = "PATH", help_heading = "JITs")]
    diff_dotnet: Option<PathBuf>,
}

pub fn run(args: &CodediffArgs) -> Result<Comparison> {
    let how = &args.builds;
    let dotnets = Sides::new(&args.base_dotnet, &args.diff_dotnet);
    let dotnets = dotnets.map(|own| own.as_deref().or(how.dotnet.as_deref()));
    let mut subjects = args.open(dotnets)?;
    let mut libraries: Vec<_> =
        [&mut subjects.base, &mut subjects.diff].into_iter().filter_map(Subject::library).collect();
    let route = Route::for_all(&libraries);
    let is_upgrade = matches!(&libraries[..], [base, diff] if base.dotnet.version != diff.dotnet.version);
    if let (Some(patterns), [_, _]) = (&how.methods, &libraries[..]) {
        library::select(&mut libraries, patterns);
    }
    let nothing = Facts::default();
    let facts = subjects.map(|subject| subject.facts().unwrap_or(&nothing));

    let mut unmatched = Unmatched::new(how.methods.as_ref());
    let mut parts = Vec::new();
    let mut builds = Sides::default();
    for machine in how.machines() {
        let compile = |subject, dotnet| how.compile(subject, dotnet, &machine, route);
        builds = Sides::new(compile(&subjects.base, dotnets.base)?, compile(&subjects.diff, dotnets.diff)?);
        if is_upgrade {
            class_init::trust_runtime(&mut builds.base.methods);
        }
        [&builds.base, &builds.diff].into_iter().for_each(|build| unmatched.look_in(build));
        parts.push(pairs::compare(&mut builds, facts, how.methods.as_ref(), machine.name));
    }
    parts.iter().flat_map(|part| &part.pairs).for_each(|pair| unmatched.look_at(&pair.id.name));
    unmatched.ensure_none("no method of either build matches")?;
    let setup = Setup {
        command: "codediff".into(),
        sides: builds.map(|build| build.subject.clone()),
        target: how.target_text(),
        selection: how.selection_text(),
    };
    Ok(assemble(setup, builds, parts)?)
}

impl CodediffArgs {
    fn open(&self, dotnets: Sides<Option<&Path>>) -> Result<Sides<Subject>> {
        let base = self.builds.inputs.open(&self.base, dotnets.base)?;
        let diff = self.builds.inputs.open(&self.diff, dotnets.diff)?;
        if (base.kind == Kind::Listings) != (diff.kind == Kind::Listings) {
            let [text, code] =
                if base.kind == Kind::Listings { [base.name, diff.name] } else { [diff.name, base.name] };
            bail!("{text} is no assembly or collection, so it cannot be compared with {code}");
        }
        Ok(Sides::new(self.builds.open(base, dotnets.base)?, self.builds.open(diff, dotnets.diff)?))
    }
}

/// The patterns of `-m` that have matched nothing yet. Such a one may be a typing error, which narrows a gate.
struct Unmatched<'a>(Option<UnmatchedPatterns<'a>>);

impl<'a> Unmatched<'a> {
    fn new(patterns: Option<&'a MethodPatterns>) -> Self {
        Self(patterns.map(MethodPatterns::unmatched))
    }

    fn look_in(&mut self, build: &Build) {
        let names = build.methods.iter().map(|version| &version.id.name);
        names.chain(build.not_compiled.iter().map(|method| &method.name)).for_each(|name| self.look_at(name));
    }

    fn look_at(&mut self, name: &str) {
        self.0.iter_mut().for_each(|patterns| _ = patterns.matches(name));
    }

    fn ensure_none(self, complaint: &str) -> Result<()> {
        self.0.and_then(UnmatchedPatterns::rest).map_or(Ok(()), |patterns| bail!("{complaint} -m {patterns}"))
    }
}

/// One result of the `parts` for each target. `builds` are those of any one.
fn assemble(setup: Setup, builds: Sides<Build>, parts: Vec<Compared>) -> std::io::Result<Comparison> {
    let notes = notes(&builds.base, &builds.diff);
    let cut_off = &builds.base.cut_off | &builds.diff.cut_off;
    let sources = sources(&setup, &parts, &cut_off);
    let mut builder = ComparisonBuilder::new(setup, Meter::None, sources);
    let unread = gaps::unread_files(Sides::new(builds.base.unread, builds.diff.unread));
    unread.into_iter().for_each(|file| builder.add_unread_file(file));
    let mut findings: Sides<Vec<Finding>> = Sides::default();
    let mut inventories = Vec::new();
    for part in parts {
        part.pairs.into_iter().try_for_each(|pair| builder.add(pair))?;
        part.alone.base.into_iter().try_for_each(|method| builder.add_removed(method))?;
        part.alone.diff.into_iter().try_for_each(|method| builder.add_added(method))?;
        part.not_compiled.into_iter().for_each(|method| builder.add_not_compiled(method));
        findings.base.extend(part.findings.base);
        findings.diff.extend(part.findings.diff);
        inventories.push(part.inventory);
    }
    Finding::sort(&mut findings.base);
    Finding::sort(&mut findings.diff);
    Ok(Comparison { notes, findings: findings.diff, resolved: findings.base, inventories, ..builder.finish()? })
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

fn sources(setup: &Setup, parts: &[Compared], cut_off: &BTreeSet<String>) -> Vec<Source> {
    let mut names = BTreeSet::from_iter(cut_off);
    for Compared { pairs, alone, not_compiled, .. } in parts {
        let ids =
            pairs.iter().map(|pair| &pair.id).chain(alone.base.iter().chain(&alone.diff).map(|method| &method.id));
        names.extend(ids.map(|id| &id.collection).chain(not_compiled.iter().map(|method| &method.collection)));
    }
    let digest = cache::key(&setup.sides.map(|subject| &subject.build).named());
    let source = |name: &String| Source {
        name: name.clone(),
        digest: digest.clone(),
        cut_off: cut_off.contains(name),
        ..Source::default()
    };
    names.into_iter().map(source).collect()
}
