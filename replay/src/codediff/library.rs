//! The user's assemblies, ready to be compiled for any target.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, bail};
use jit_collections::MethodPatterns;
use jit_reports::Subject;

use super::build::{Build, short_digest};
use super::facts::Facts;
use super::gaps::Unread;
use super::inputs::{Input, InputArgs};
use super::names::{own_name, state_machine_body, without_ordinals};
use crate::host::dotnet::Dotnet;
use crate::record::pmi::description::MentionKind;
use crate::record::pmi::{Driver, MethodId, PassedOver, Plan, Recorded, Step};

pub struct Library {
    pub input: Input,
    pub dotnet: Dotnet,
    pub driver: Driver,
    pub plan: Plan,
    pub facts: Facts,
    /// Whether the plan has been cut down to some methods.
    is_partial: bool,
}

impl Library {
    /// With `only`, methods that do not match may be left out from the start, and so their callees may be unknown.
    pub fn open(input: Input, args: &InputArgs, dotnet: Dotnet, only: Option<&MethodPatterns>) -> Result<Self> {
        let driver = Driver::new(dotnet.clone(), &input.paths, &args.references)?;
        let globs = only.filter(|_| !args.static_values).map(globs).unwrap_or_default();
        let (mut plan, description) = driver.describe(&globs)?;
        if let Some(debug) = description.assemblies.iter().find(|assembly| assembly.is_debug) {
            bail!(
                "{} in {} is a Debug build, which the JIT does not optimise; build it with -c Release, or with csc -optimize",
                debug.name,
                input.name
            );
        }
        if args.static_values {
            plan.run_constructors();
        }
        let facts = Facts::new(description, &input.root);
        Ok(Self { input, dotnet, driver, plan, facts, is_partial: false })
    }

    /// The methods that may match. A step's name does not tell the types in its signature as the JIT will.
    fn matching(&self, patterns: &MethodPatterns, test: fn(&MethodPatterns, &str) -> bool) -> HashSet<MethodId> {
        let text = patterns.to_string();
        let heads = Vec::from_iter(
            text.split(' ').map(|pattern| pattern.split('(').next().filter(|head| !head.is_empty()).unwrap_or("*")),
        );
        let loose: MethodPatterns = heads.join(" ").parse().unwrap_or_else(|_| patterns.clone());
        let steps = self.plan.steps.iter().map(|Step { method, name, .. }| (method, name));
        let names = steps.chain(self.plan.methods.iter().map(|(id, method)| (id, &method.name)));
        names.filter(|(_, name)| test(&loose, name)).map(|(id, _)| *id).collect()
    }

    pub fn keep_matching(&mut self, patterns: &MethodPatterns) {
        let matching = self.matching(patterns, MethodPatterns::matches);
        self.keep(&matching);
    }

    fn keep(&mut self, methods: &HashSet<MethodId>) {
        self.plan.retain(|method| methods.contains(method));
        self.is_partial = true;
    }

    /// `methods`, and all that they may call, or inline, in the assemblies.
    fn with_callees(&self, methods: impl IntoIterator<Item = MethodId>) -> HashSet<MethodId> {
        let mut overrides: HashMap<_, Vec<_>> = HashMap::new();
        for (id, method) in self.facts.description.methods.iter().filter(|(_, method)| method.is_virtual) {
            overrides.entry(own_name(&method.name)).or_default().push(*id);
        }
        let mut pending = Vec::from_iter(methods);
        let mut found = HashSet::new();
        while let Some(method) = pending.pop() {
            let mentions = if found.insert(method) { &self.facts.method(method).mentions[..] } else { &[] };
            for call in mentions.iter().filter(|mention| mention.kind.calls() && !mention.throws) {
                pending.extend(self.facts.overloads(&call.name));
                if let Some(body) = state_machine_body(&call.name) {
                    pending.extend(self.facts.overloads(&body));
                }
                if call.kind == MentionKind::VirtualCall {
                    pending.extend(overrides.remove(&own_name(&call.name)).unwrap_or_default());
                }
            }
        }
        found
    }

    /// A build without methods yet, for what the driver has `recorded`.
    pub(super) fn build(&self, recorded: Recorded, has_code: bool) -> Result<Build> {
        if !has_code && !self.is_partial {
            let reason = recorded.warnings.first().cloned().or_else(|| recorded.shortfall());
            bail!("{}: {}", self.input.name, reason.as_deref().unwrap_or("no method can be compiled"));
        }
        let unread =
            |PassedOver { path, reason }: &PassedOver| Unread::new(&self.input.paths[0], path, format!("it {reason}"));
        let unread: Vec<_> = self.driver.passed_over.iter().map(unread).collect();
        let mvids: BTreeMap<_, _> = recorded.subject.files.into_iter().map(|file| (file.name, file.mvid)).collect();
        let build = match Vec::from_iter(mvids.values())[..] {
            [only] if unread.is_empty() => format!("MVID {only}"),
            _ => format!("{} assemblies, {}", mvids.len(), short_digest(&(&mvids, &unread))),
        };
        Ok(Build {
            subject: Subject { build, ..Subject::default() },
            not_compiled: recorded.subject.not_compiled,
            notes: recorded.warnings.into_iter().chain(self.note_on_lines()).collect(),
            unread,
            mvids,
            ..Build::default()
        })
    }

    /// Says so if some findings will have no line.
    pub fn note_on_lines(&self) -> Option<String> {
        let assemblies = self.facts.description.assemblies.iter().enumerate();
        let mut lacking = assemblies.filter(|&(index, _)| !self.facts.has_lines(index)).map(|(_, assembly)| assembly);
        let first = lacking.next()?;
        let others = Some(lacking.count()).filter(|&count| count > 0).map(|count| format!(", nor for {count} more"));
        let why =
            first.pdb_problem.as_deref().unwrap_or("no portable PDB of the same build is beside it or embedded in it");
        Some(format!("there are no source lines for {}{}: {why}", first.name, others.unwrap_or_default()))
    }
}

/// Cuts each plan down to the methods that match, their lambdas and their callees, in any of the libraries.
pub fn select(libraries: &mut [&mut Library], patterns: &MethodPatterns) {
    let name = |library: &Library, id: &MethodId| without_ordinals(&library.facts.method(*id).name);
    let names: Vec<HashSet<_>> =
        libraries.iter().map(|it| it.plan.methods.keys().map(|id| name(it, id)).collect()).collect();
    let is_everywhere = |name: &String| names.iter().all(|own| own.contains(name));
    let mut wanted = HashSet::new();
    for library in &*libraries {
        let matching = library.matching(patterns, MethodPatterns::matches_with_parts);
        wanted.extend(library.with_callees(matching).iter().map(|id| name(library, id)));
    }
    // One that a build lacks may have any of that build's other names.
    let may_be_renamed = !wanted.iter().all(is_everywhere);
    for library in libraries {
        let is_wanted = |name: String| wanted.contains(&name) || (may_be_renamed && !is_everywhere(&name));
        let kept = library.with_callees(library.plan.methods.keys().copied().filter(|id| is_wanted(name(library, id))));
        library.keep(&kept);
    }
}

/// The driver's simpler patterns, which match at least what these do, as far as names without type arguments tell.
fn globs(patterns: &MethodPatterns) -> Vec<String> {
    let glob = |pattern: &str| {
        let head = pattern.split('(').next().unwrap_or_default();
        let (class, method) = head.split_once(':').unwrap_or(("", head));
        let [class, method] = [class, method].map(|part| part.split('[').next().unwrap_or_default());
        format!("*{class}:{method}")
    };
    patterns.to_string().split(' ').map(glob).collect()
}
