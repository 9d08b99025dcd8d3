//! The sites of all the methods of one build, with the calls between them.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{ContextId, Finding, Metrics, NotCompiled, Place, Site, Step, Subject, Tense, UnreadFile, Verdict};

/// One build, compiled for one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    /// The target, in a result that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    pub methods: Vec<MethodSites>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MethodSites {
    #[serde(flatten)]
    pub id: ContextId,
    /// Its first line.
    #[serde(flatten)]
    pub place: Place,
    /// Nothing if it has no code, so that its sites are unknown.
    pub metrics: Option<Metrics>,
    pub sites: Vec<Site>,
    /// For a lambda, a local function or the body of a state machine: the method in whose source it is, as an index
    /// for each of that one's instantiations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub part_of: Vec<u32>,
}

/// The result of `check`: the findings of one build.
#[derive(Debug, Default, Serialize)]
pub struct Inspection {
    pub schema: u32,
    pub build: Subject,
    pub target: Option<String>,
    pub selection: Option<String>,
    /// How many methods were chosen and have code.
    pub compiled: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Verdict>,
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    pub not_compiled: Vec<NotCompiled>,
    pub unread_files: Vec<UnreadFile>,
    pub inventories: Vec<Inventory>,
}

/// The methods that some calls lead to, each by one chain of calls: the shortest that is in a loop, or else the shortest.
pub struct Reach<'a> {
    inventory: &'a Inventory,
    links: Vec<Link<'a>>,
    /// For each method, the link by which it is reached.
    chosen: HashMap<u32, usize>,
}

struct Link<'a> {
    method: u32,
    call: &'a Site,
    /// The link that reached the caller.
    before: Option<usize>,
    in_loop: bool,
}

/// One method of a [`Reach`].
#[derive(Clone, Copy)]
pub struct Reached<'r, 'a> {
    reach: &'r Reach<'a>,
    link: usize,
}

impl Inventory {
    /// Follows `calls`, which are sites of the method `root`, to any depth. No chain goes through `root` again.
    pub fn reach<'a>(&'a self, root: u32, calls: impl IntoIterator<Item = &'a Site>) -> Reach<'a> {
        let mut reach = Reach { inventory: self, links: Vec::new(), chosen: HashMap::new() };
        let mut pending: VecDeque<(&Site, Option<usize>)> = calls.into_iter().map(|call| (call, None)).collect();
        while let Some((call, before)) = pending.pop_front() {
            let Some(method) = call.callee.filter(|&callee| callee != root && self.callee_of(call).is_some()) else {
                continue;
            };
            let in_loop = call.in_loop || before.is_some_and(|before| reach.links[before].in_loop);
            if reach.chosen.get(&method).is_none_or(|&known| in_loop && !reach.links[known].in_loop) {
                let link = reach.links.len();
                reach.links.push(Link { method, call, before, in_loop });
                reach.chosen.insert(method, link);
                pending.extend(self.methods[method as usize].sites.iter().map(|site| (site, Some(link))));
            }
        }
        reach
    }

    /// Follows all the calls of the method `root`.
    pub fn reach_from(&self, root: u32) -> Reach<'_> {
        self.reach(root, &self.methods[root as usize].sites)
    }

    /// The methods of which `method` is a part, each with its index.
    pub fn origins<'a>(&'a self, method: &'a MethodSites) -> impl Iterator<Item = (u32, &'a MethodSites)> {
        method.part_of.iter().filter_map(|&origin| Some((origin, self.methods.get(origin as usize)?)))
    }

    /// Whether the method `index` is a part whose sites another that `is_chosen` answers for, by calling it: its origin,
    /// or for a state machine the lambda or local function that starts it.
    pub fn is_answered_for(&self, index: u32, is_chosen: impl Fn(&ContextId) -> bool) -> bool {
        let part = &self.methods[index as usize];
        let is_body = |method: &MethodSites| method.id.name.contains(":MoveNext(");
        let siblings = if is_body(part) && !part.part_of.is_empty() { &self.methods[..] } else { &[] };
        let starters = (0..).zip(siblings).filter(|(_, other)| other.part_of == part.part_of && !is_body(other));
        let mut callers = self.origins(part).chain(starters);
        callers.any(|(number, caller)| is_chosen(&caller.id) && self.reach_from(number).get(index).is_some())
    }

    /// The method that `site` calls, if its code is here.
    pub fn callee_of(&self, site: &Site) -> Option<&MethodSites> {
        self.methods.get(site.callee? as usize).filter(|callee| callee.metrics.is_some())
    }

    pub fn finding(&self, method: &MethodSites, site: Site, tense: Tense) -> Finding {
        Finding::new(&method.id, self.target.as_deref(), site, tense)
    }
}

impl<'a> Reach<'a> {
    /// The nearest first.
    pub fn methods(&self) -> impl Iterator<Item = Reached<'_, 'a>> {
        let links = (0..self.links.len()).filter(|link| self.chosen[&self.links[*link].method] == *link);
        links.map(|link| Reached { reach: self, link })
    }

    pub fn get(&self, method: u32) -> Option<Reached<'_, 'a>> {
        self.chosen.get(&method).map(|&link| Reached { reach: self, link })
    }
}

impl<'a> Reached<'_, 'a> {
    pub fn index(self) -> u32 {
        self.reach.links[self.link].method
    }

    pub fn method(self) -> &'a MethodSites {
        &self.reach.inventory.methods[self.index() as usize]
    }

    pub fn in_loop(self) -> bool {
        self.reach.links[self.link].in_loop
    }

    /// `site`, which is one of this method's, as it is seen from the start of the chain.
    pub fn lead_to(self, site: &Site) -> Site {
        let Reach { inventory, links, .. } = self.reach;
        let chain = std::iter::successors(Some(&links[self.link]), |link| Some(&links[link.before?]));
        let mut via = Vec::new();
        let mut guards = site.guards;
        for Link { method, call, .. } in Vec::from_iter(chain).into_iter().rev() {
            guards = guards + call.guards;
            let method = inventory.methods[*method as usize].id.name.clone();
            via.extend(call.via.iter().cloned().chain([Step { method, inlined: false, place: call.place.clone() }]));
        }
        via.extend_from_slice(&site.via);
        Site { via, guards, in_loop: site.in_loop || self.in_loop(), ..site.clone() }
    }
}
