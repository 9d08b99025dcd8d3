//! Compares two builds for one target: it pairs their methods, and says how each pair differs.

use std::collections::HashSet;

use jit_collections::MethodPatterns;
use jit_reports::causes;
use jit_reports::listing::{self, Entry, Listing};
use jit_reports::{ContextId, ContextPair, Finding, Inventory, Metrics, NotCompiled, Outcome, Sides, Unmatched};

use super::build::{Build, Version};
use super::facts::Facts;
use super::findings::{Changes, Survey};
use super::matching::match_methods;
use super::renames::Renames;
use super::{class_init, gaps, helper_names, names};

/// What became of the methods that were chosen.
pub struct Compared {
    pub pairs: Vec<ContextPair>,
    /// The methods that were removed, and those that were added.
    pub alone: Sides<Vec<Unmatched>>,
    pub not_compiled: Vec<NotCompiled>,
    /// What is gone from the base, and what is new in the diff.
    pub findings: Sides<Vec<Finding>>,
    pub inventory: Inventory,
}

/// Takes the methods out of `builds`.
pub fn compare(
    builds: &mut Sides<Build>,
    facts: Sides<&Facts>,
    chosen: Option<&MethodPatterns>,
    target: Option<String>,
) -> Compared {
    let surveys =
        Sides::new(Survey::of(&mut builds.base, facts.base, None), Survey::of(&mut builds.diff, facts.diff, target));
    add_changed_imports(builds, facts, surveys.diff.inventory.target.as_deref());
    let mut not_compiled = gaps::not_compiled(builds.map(|build| build.not_compiled.clone()));
    let mut methods = Sides::new(std::mem::take(&mut builds.base.methods), std::mem::take(&mut builds.diff.methods));

    let mut renames = Renames::of_fields(facts);
    methods.base.iter_mut().filter(|_| !renames.is_empty()).for_each(|version| renames.apply_to(version));
    let mut matches = match_methods(methods, &not_compiled);
    renames.add_methods(&matches.pairs, facts.diff);
    let differing = matches.pairs.iter_mut().filter(|pair| !renames.is_empty() && pair.base.code != pair.diff.code);
    differing.for_each(|pair| renames.apply_to(&mut pair.base));
    for pair in &mut matches.pairs {
        helper_names::adopt(Sides::new(&mut pair.base.code, &mut pair.diff.code));
    }

    let is_chosen = |name: &str| chosen.is_none_or(|patterns| patterns.matches_with_parts(name));
    let mut changes = Changes::new(surveys.map(|survey| survey), &matches.pairs, &renames);
    let mut pairs = Vec::new();
    let mut chosen_indices = HashSet::new();
    for pair in matches.pairs {
        let indices = pair.base.index.zip(pair.diff.index).map(|(base, diff)| Sides::new(base, diff));
        let is_wanted = is_chosen(&pair.base.id.name) || is_chosen(&pair.diff.id.name);
        let compared = compare_pair(pair, facts);
        match indices.filter(|_| compared.outcomes.base.metrics().and(compared.outcomes.diff.metrics()).is_some()) {
            Some(indices) if compared.listings.is_some() => changes.add_changed(indices),
            Some(indices) => changes.add_unchanged(indices),
            None => {}
        }
        chosen_indices.extend(indices.filter(|_| is_wanted).map(|indices| indices.diff));
        pairs.extend(is_wanted.then_some(compared));
    }
    let unmatched = |versions: Vec<Version>| {
        let wanted = versions.into_iter().filter(|version| is_chosen(&version.id.name));
        wanted.map(|version| Unmatched { id: version.id, outcome: version.outcome }).collect()
    };
    let alone = Sides::new(unmatched(matches.alone.base), unmatched(matches.alone.diff));
    // A callee that has no code could hide a change from the methods that were chosen.
    let inventory = &surveys.diff.inventory;
    let has_gaps = chosen.is_some() && !not_compiled.is_empty();
    let unseen = if has_gaps { unseen_callees(inventory, &chosen_indices) } else { HashSet::new() };
    not_compiled.retain(|method| is_chosen(&method.name) || unseen.contains(&names::member(&method.name)));
    let findings = changes.findings(&chosen_indices);
    Compared { pairs, alone, not_compiled, findings, inventory: surveys.diff.inventory }
}

/// The `Class:Method` of each callee without code that `methods` reach.
fn unseen_callees(inventory: &Inventory, methods: &HashSet<u32>) -> HashSet<String> {
    let own = || methods.iter().flat_map(|&index| &inventory.methods[index as usize].sites);
    let reach = inventory.reach(u32::MAX, own());
    let sites = own().chain(reach.methods().flat_map(|callee| &callee.method().sites));
    sites
        .filter(|site| site.kind.calls() && inventory.callee_of(site).is_none())
        .map(|site| names::member(&site.subject))
        .collect()
}

/// A P/Invoke has no code of its own that says which function it calls, so one that calls another gets a listing.
fn add_changed_imports(builds: &mut Sides<Build>, facts: Sides<&Facts>, target: Option<&str>) {
    for (id, new) in facts.diff.description.methods.iter().filter(|(_, method)| method.import.is_some()) {
        let mut namesakes = facts.base.overloads(&new.name).iter().map(|&old| facts.base.method(old));
        let Some(old) = namesakes.find(|old| old.name == new.name && old.import.is_some() && old.import != new.import)
        else {
            continue;
        };
        let assembly = &facts.diff.description.assemblies[id.assembly].name;
        let collection = target.map_or_else(|| assembly.clone(), |target| format!("{assembly} ({target})"));
        for (build, method) in [(&mut builds.base, old), (&mut builds.diff, new)] {
            let context = build.methods.iter().map(|version| version.id.context).max().unwrap_or(0) + 1;
            let id = ContextId {
                collection: collection.clone(),
                context,
                name: new.name.clone(),
                tier: "Import".into(),
                ..ContextId::default()
            };
            let listing = Listing {
                entries: method.import.iter().map(|import| Entry::mention(import)).collect(),
                ..Listing::default()
            };
            let metrics = Metrics { code_bytes: 0, ..listing.metrics() };
            build.methods.push(Version::new(id, Outcome::Compiled(metrics), listing));
        }
    }
}

fn compare_pair(mut pair: Sides<Version>, facts: Sides<&Facts>) -> ContextPair {
    let sizes = pair.map(|version| version.outcome.metrics().map(|metrics| metrics.code_bytes));
    let are_compiled = sizes.base.and(sizes.diff).is_some();
    let differs = pair.base.code != pair.diff.code || sizes.base != sizes.diff;
    let mut listings = (differs && are_compiled).then(|| pair.map(Version::listing));
    if listings.take_if(|listings| listing::differ_by_chance(listings)).is_some() {
        pair.diff.outcome = pair.base.outcome.clone();
    }
    let obstacle = listings.as_ref().and_then(|_| class_init::obstacle(&pair));
    let outcomes = match obstacle {
        Some(reason) => Sides::new(Outcome::Declined { reason: reason.clone() }, Outcome::Declined { reason }),
        None => pair.map(|version| version.outcome.clone()),
    };
    let mut compared = ContextPair::new(pair.diff.id.clone(), outcomes);
    if let Some(mut listings) = listings {
        compared = compared.with_costs(listing::compare_costs(&listings));
        compared.explanation = Some(causes::explain(&listings, pair.map(|version| version.inlining.as_slice())));
        facts.base.annotate(&mut listings.base);
        facts.diff.annotate(&mut listings.diff);
        compared.listings = Some(listings.map(Listing::to_string));
    }
    let is_renamed = names::without_ordinals(&pair.base.id.name) != names::without_ordinals(&pair.diff.id.name);
    ContextPair { base_name: is_renamed.then_some(pair.base.id.name), ..compared }
}
