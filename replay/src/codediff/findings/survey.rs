//! Links the sites of one build's methods by their calls.

use std::collections::HashMap;

use jit_reports::{ContextId, Finding, FindingKind, Inventory, MethodSites, Metrics, Site, Tense, source_name};

use super::Examined;
use crate::codediff::build::Build;
use crate::codediff::facts::{Facts, SECOND_HAND_REASON};
use crate::codediff::names::{parameters, state_machine_body, type_arguments};
use crate::record::pmi::MethodId;

/// The type argument of code that all reference types share.
const SHARED: &str = "System.__Canon";

pub struct Survey<'a> {
    pub facts: &'a Facts,
    pub inventory: Inventory,
    /// For each of the inventory's methods that has a context. Their sites are in the inventory.
    pub examined: Vec<Examined>,
    instances: HashMap<MethodId, Vec<u32>>,
}

impl<'a> Survey<'a> {
    /// Takes the sites out of the build's methods.
    pub fn of(build: &mut Build, facts: &'a Facts, target: Option<String>) -> Self {
        let inventory = Inventory { target, methods: Vec::new() };
        let mut survey = Self { facts, inventory, examined: Vec::new(), instances: HashMap::new() };
        for (index, version) in (0..).zip(&mut build.methods) {
            version.index = Some(index);
            let mut examined = std::mem::take(&mut version.examined);
            survey.inventory.methods.push(MethodSites {
                id: version.id.clone(),
                place: examined.own().map(|own| facts.place(own, 0)).unwrap_or_default(),
                metrics: version.outcome.metrics().map(|all| Metrics { counters: Default::default(), ..all.clone() }),
                sites: std::mem::take(&mut examined.sites),
                part_of: Vec::new(),
            });
            survey.examined.push(examined);
        }
        survey.link(build);
        survey.inventory.methods.extend(build.not_compiled.iter().map(|method| MethodSites {
            id: ContextId { collection: method.assembly.clone(), name: method.name.clone(), ..ContextId::default() },
            ..MethodSites::default()
        }));
        survey.link_parts();
        survey
    }

    fn link_parts(&mut self) {
        let facts = self.facts;
        let definition = |(index, method): (usize, &MethodSites)| match self.examined.get(index) {
            Some(examined) => examined.own(),
            None => {
                facts.overloads(&method.id.name).iter().copied().find(|&id| facts.method(id).name == method.id.name)
            }
        };
        let definitions = Vec::from_iter(self.inventory.methods.iter().enumerate().map(definition));
        for (index, id) in (0..).zip(&definitions) {
            id.iter().for_each(|&id| self.instances.entry(id).or_default().push(index));
        }
        let origins = facts.origins();
        for (method, id) in self.inventory.methods.iter_mut().zip(definitions) {
            method.part_of = id.and_then(|id| self.instances.get(origins.get(&id)?)).cloned().unwrap_or_default();
        }
    }

    /// Where the instantiations of `id` are in the inventory.
    pub fn instances(&self, id: MethodId) -> &[u32] {
        self.instances.get(&id).map_or(&[], Vec::as_slice)
    }

    fn link(&mut self, build: &Build) {
        let mut by_member: HashMap<String, Vec<u32>> = HashMap::new();
        (0..)
            .zip(&build.methods)
            .for_each(|(index, method)| by_member.entry(source_name(&method.id.name)).or_default().push(index));
        // After its first refusal of a callee, a JIT is only told that there was one.
        let decisions = build.methods.iter().flat_map(|method| &method.inlining);
        let refusals = decisions.filter_map(|decision| Some((decision.callee.as_str(), decision.refusal.as_deref()?)));
        let mut reasons: HashMap<String, &str> = HashMap::new();
        for (callee, reason) in refusals.filter(|&(_, reason)| reason != SECOND_HAND_REASON) {
            reasons.entry(source_name(callee)).or_insert(reason);
        }
        let mut known = HashMap::new();
        let sites = self.inventory.methods.iter_mut().flat_map(|method| &mut method.sites);
        for site in sites {
            let Some(name) = target(site) else { continue };
            let find = |name: &String| resolve(name, by_member.get(&source_name(name))?, build);
            site.callee = *known.entry(name).or_insert_with_key(find);
            if let Some(reason) = site.reason.as_mut().filter(|reason| *reason == SECOND_HAND_REASON) {
                reasons.get(&source_name(&site.subject)).into_iter().for_each(|first| *reason = (*first).into());
            }
        }
    }

    /// Whether the method runs once, or only on the way to a throw.
    pub fn is_cold(&self, index: u32) -> bool {
        let is_cold = |own| self.facts.is_cold(own);
        self.inventory.methods[index as usize].id.name.ends_with(":.cctor()")
            || self.examined[index as usize].own().is_some_and(is_cold)
    }

    /// The findings of the methods that are `chosen`, and of those others that they call.
    pub fn findings(&self, chosen: impl Fn(&MethodSites) -> bool) -> Vec<Finding> {
        let inventory = &self.inventory;
        let methods = || (0..).zip(&inventory.methods[..self.examined.len()]);
        let has_others = !methods().all(|(_, method)| chosen(method));
        let mut findings = Vec::new();
        for (index, method) in methods().filter(|&(index, method)| chosen(method) && !self.is_cold(index)) {
            let mut sites = method.sites.clone();
            if has_others {
                for callee in inventory.reach_from(index).methods().filter(|callee| !chosen(callee.method())) {
                    sites.extend(callee.method().sites.iter().map(|site| callee.lead_to(site)));
                }
            }
            findings.extend(
                sites.into_iter().filter_map(notable).map(|site| inventory.finding(method, site, Tense::Present)),
            );
        }
        findings
    }
}

/// A plain call is worth a line only in a loop, and nobody asks why it was not inlined.
pub fn notable(site: Site) -> Option<Site> {
    if site.kind == FindingKind::Call { site.in_loop.then_some(Site { reason: None, ..site }) } else { Some(site) }
}

/// The name of the method that `site` leads to. The body of an iterator or an `async` method counts as called by it.
fn target(site: &Site) -> Option<String> {
    match site.kind {
        FindingKind::Allocation => state_machine_body(&site.subject),
        FindingKind::Call => state_machine_body(&site.subject).or_else(|| Some(site.subject.clone())),
        FindingKind::NotInlined => Some(site.subject.clone()),
        _ => None,
    }
}

/// Which of the `candidates` has the code that a call of `name` runs. A call names its own type arguments, where the
/// code may be shared. Nothing if two overloads fit equally well.
fn resolve(name: &str, candidates: &[u32], build: &Build) -> Option<u32> {
    let method = |index: u32| &build.methods[index as usize];
    let mut exact = candidates.iter().copied().filter(|&index| method(index).id.name == name);
    if let Some(best) = exact.clone().min_by_key(|&index| method(index).id.min_opts) {
        // A name spells every reference as `byref`, and an enum as its underlying type.
        return exact.all(|index| method(index).token == method(best).token).then_some(best);
    }
    let fit = |&index: &u32| {
        let own = &method(index).id.name;
        let suits = |(own, given): (&str, &str)| {
            own == given || own.contains(SHARED) && (own == SHARED || source_name(own) == source_name(given))
        };
        let is_alike = parameters(own).count() == parameters(name).count()
            && type_arguments(own).count() == type_arguments(name).count();
        let parts = type_arguments(own).zip(type_arguments(name)).chain(parameters(own).zip(parameters(name)));
        let likeness: usize = parts
            .map(|(own, given)| usize::from(own == given) + usize::from(source_name(own) == source_name(given)))
            .sum();
        (is_alike && type_arguments(own).zip(type_arguments(name)).all(suits)).then_some((likeness, index))
    };
    let fitting: Vec<_> = candidates.iter().filter_map(fit).collect();
    let &(likeness, best) = fitting.iter().max()?;
    fitting.iter().all(|&(other, index)| other < likeness || method(index).token == method(best).token).then_some(best)
}
