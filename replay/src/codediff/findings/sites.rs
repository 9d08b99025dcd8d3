//! Finds the sites in one listing, and the line of each.

use std::collections::{BTreeMap, HashSet};

use jit_reports::listing::{Callee, Flow, Instruction, Listing, Position, Symbol};
use jit_reports::{FindingKind, Site, Step, source_name};

use super::flow::Paths;
use super::loops::Loops;
use super::per_call::PerCall;
use super::roles::{self, Role};
use super::{catches, guards};
use crate::codediff::facts::Facts;
use crate::codediff::names::{self, member};
use crate::record::pmi::MethodId;
use crate::record::pmi::description::{Mention, MentionKind};

/// Part of the names that C# gives to the classes that hold captured variables.
const CLOSURE: &str = "__DisplayClass";
const PRESUMED: &str = "it is the result of";

pub struct Examiner<'a> {
    pub facts: &'a Facts,
    /// Whether the JIT was asked what it inlined, and where each instruction comes from.
    pub has_inline_tree: bool,
    pub is_value_type: &'a dyn Fn(&Symbol) -> bool,
}

/// What one listing holds.
#[derive(Default)]
pub struct Examined {
    pub sites: Vec<Site>,
    /// The methods of the assemblies whose IL went into it, starting with its own.
    pub bodies: Vec<MethodId>,
    /// Each inlined copy of a callee. Without an inline tree, each `Class:Method` that the IL calls and the code does not.
    pub inlined: Vec<String>,
    pub has_inline_tree: bool,
    pub loops: Loops,
    pub per_call: PerCall,
}

/// One listing that is being examined.
struct Search<'a> {
    facts: &'a Facts,
    listing: &'a Listing,
    paths: Paths<'a>,
    /// For each instruction. An epilog has none of its own, and a tail call in it belongs to the statement before.
    positions: Vec<Option<Position>>,
    found: Examined,
}

/// A site, and the index of its instruction.
type Found = (usize, Site);

impl Examined {
    pub fn own(&self) -> Option<MethodId> {
        self.bodies.first().copied()
    }
}

impl Examiner<'_> {
    pub fn examine(&self, listing: &Listing) -> Examined {
        let facts = self.facts;
        let never_returns = |name: &str| {
            let is_throw_helper = name.starts_with("System.") && name.contains(":Throw") && !name.contains(":ThrowIf");
            facts.all_named(name, |method| method.only_throws) || (is_throw_helper && facts.overloads(name).is_empty())
        };
        let paths = Paths::new(listing, never_returns);
        let found = Examined { has_inline_tree: self.has_inline_tree, ..Examined::default() };
        let mut search = Search { facts, listing, paths, positions: positions(&listing.instructions), found };
        search.find_bodies();
        search.describe_loops();
        let sites = search.sites(self.is_value_type);
        search.found.per_call = PerCall::new(&search.paths, &sites);
        search.found.sites = search.without_copies(sites);
        search.drop_cached_delegates();
        search.add_catches();
        search.found
    }
}

/// RyuJIT marks only where a statement starts, so a block that it has moved out of one seems to be part of whatever
/// lies before it. If control cannot come from there, the block belongs to the one branch that leads to it.
fn positions(code: &[Instruction]) -> Vec<Option<Position>> {
    let mut branches: BTreeMap<usize, Option<Position>> = BTreeMap::new();
    for instruction in code {
        if let Flow::Branch(target) | Flow::Jump(target) = instruction.effect.flow {
            let own = instruction.position.filter(|_| matches!(instruction.effect.flow, Flow::Branch(_)));
            branches.entry(target as usize).and_modify(|sole| *sole = None).or_insert(own);
        }
    }
    let mut last = None;
    let mut positions = Vec::new();
    for (index, instruction) in code.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| &code[before]);
        match before.filter(|before| before.position == instruction.position) {
            None => last = instruction.position.or(last),
            Some(before) if instruction.position.is_some() && matches!(before.effect.flow, Flow::Jump(_)) => {
                last = branches.get(&index).copied().flatten().or(instruction.position);
            }
            Some(_) => {}
        }
        positions.push(last);
    }
    positions
}

impl<'a> Search<'a> {
    fn find_bodies(&mut self) {
        let Self { facts, listing, .. } = *self;
        let nodes = &listing.inlines.nodes;
        let mut seen = HashSet::new();
        let own = nodes.iter().map(|node| facts.id_of(node.definition.as_ref()?));
        if own.clone().next().flatten().is_some() {
            self.found.bodies = own.flatten().filter(|body| seen.insert(*body)).collect();
        }
        if self.found.has_inline_tree {
            self.found.inlined = nodes.iter().skip(1).map(|node| node.name.to_string()).collect();
            return;
        }
        let name = |callee: &Callee| if let Callee::Method(name) = callee { Some(member(name)) } else { None };
        let called: HashSet<_> = self.paths.callees.iter().flatten().filter_map(name).collect();
        let mut next = 0;
        while let Some(&body) = self.found.bodies.get(next) {
            for call in
                facts.method(body).mentions.iter().filter(|it| it.kind.calls() && !called.contains(&member(&it.name)))
            {
                // A call that is gone from the code, of a method that cannot be inlined, was in dead code.
                if !facts.all_named(&call.name, |callee| callee.is_marked_no_inlining || callee.is_too_long_to_inline) {
                    self.found.inlined.push(member(&call.name));
                }
                self.found.bodies.extend(facts.overloads(&call.name).iter().filter(|callee| seen.insert(**callee)));
            }
            next += 1;
        }
    }

    fn describe_loops(&mut self) {
        let in_loops = || (0..self.positions.len()).filter(|&index| self.paths.is_in_loop(index));
        let Some(deepest) = in_loops().rev().max_by_key(|&index| self.paths.depths[index]) else { return };
        let widest = |bytes: fn(&Instruction) -> Option<u8>| {
            in_loops().filter_map(|index| bytes(&self.listing.instructions[index])).max()
        };
        self.found.loops = Loops {
            computed_bytes: widest(roles::computed_vector).unwrap_or(0),
            touched_bytes: widest(roles::touched_vector).unwrap_or(0),
            depth: self.paths.depths[deepest].unwrap_or(0),
            place: self.site(deepest, FindingKind::NestedLoop, "").place,
        };
    }

    fn sites(&self, is_value_type: &dyn Fn(&Symbol) -> bool) -> Vec<Found> {
        let mut sites: Vec<Found> = Vec::new();
        if self.listing.header.is_min_opts() && self.paths.depths.first().is_some_and(Option::is_some) {
            sites.push((0, self.site(0, FindingKind::NotOptimised, "")));
        }
        // The index of the latest part of a copy, and the copy's size so far.
        let mut copy: Option<(usize, Option<u64>)> = None;
        for index in (0..self.positions.len()).filter(|&index| self.paths.depths[index].is_some()) {
            match roles::of(&self.listing.instructions, &self.paths, index) {
                None => {}
                Some(Role::Allocation { is_box, class }) => {
                    let name = class.map_or("", |class| &class.name);
                    let kind = match () {
                        () if is_box || class.is_some_and(is_value_type) => FindingKind::Box,
                        () if name.split('[').next().is_some_and(|class| class.contains(CLOSURE)) => {
                            FindingKind::Closure
                        }
                        () => FindingKind::Allocation,
                    };
                    sites.push((index, self.site(index, kind, name)));
                }
                Some(Role::Copy(mut bytes)) => {
                    let is_last = sites.last().is_some_and(|(_, site)| site.kind == FindingKind::StructCopy);
                    if let Some((_, so_far)) = copy.filter(|&(last, _)| is_last && self.continues_copy(last, index)) {
                        bytes = bytes.zip(so_far).map(|(bytes, so_far)| bytes + so_far);
                        sites.pop();
                    }
                    copy = Some((index, bytes));
                    let size = bytes.map(|bytes| format!("{bytes} bytes")).unwrap_or_default();
                    sites.push((index, self.site(index, FindingKind::StructCopy, &size)));
                }
                Some(Role::Other(FindingKind::Call, callee)) => {
                    sites.extend(self.call(index, callee).map(|site| (index, site)))
                }
                Some(Role::Other(FindingKind::IndirectCall, "")) => {
                    sites.push((
                        index,
                        self.site(index, FindingKind::IndirectCall, self.virtual_callee(index).unwrap_or("")),
                    ));
                }
                Some(Role::Other(kind, subject)) => sites.push((index, self.site(index, kind, subject))),
            }
        }
        sites.extend((0..self.positions.len()).filter_map(|index| self.caught_exception(index)));
        sites
    }

    /// Making an exception is part of the method's ordinary work if the method itself catches it.
    fn caught_exception(&self, index: usize) -> Option<Found> {
        if self.paths.depths[index].is_some() {
            return None;
        }
        let role = roles::of(&self.listing.instructions, &self.paths, index);
        let Some(Role::Allocation { is_box: false, class }) = role else { return None };
        let name = class.map_or("", |class| &class.name);
        self.paths.is_caught(index, name).then(|| (index, self.site(index, FindingKind::Allocation, name)))
    }

    fn add_catches(&mut self) {
        let Some(own) = self.found.own() else { return };
        for catch in self.facts.method(own).catches.iter().filter(|catch| !catches::rethrows(self.facts, own, catch)) {
            let is_tried = |index: &usize| {
                let statement = self.positions[*index].and_then(|at| self.listing.inlines.stack(at).last());
                statement.is_some_and(|at| catch.code.contains(&at.il_offset))
            };
            let first = (0..self.positions.len()).filter(|&index| self.paths.depths[index].is_some()).find(is_tried);
            let in_loop = first.is_some_and(|index| self.paths.is_in_loop(index));
            self.found.sites.extend(catches::site(self.facts, own, catch).map(|site| Site { in_loop, ..site }));
        }
    }

    fn continues_copy(&self, last: usize, index: usize) -> bool {
        /// A part is a load and a store.
        const PART_INSTRUCTIONS: usize = 2;
        index - last <= PART_INSTRUCTIONS && self.positions[last] == self.positions[index]
    }

    /// The call, and the allocation that it stands for if the callee cannot be seen.
    fn call(&self, index: usize, callee: &str) -> impl Iterator<Item = Site> {
        let is_own = !self.facts.overloads(callee).is_empty();
        let mut call = self.site(index, if is_own { FindingKind::NotInlined } else { FindingKind::Call }, callee);
        let refusal = self.listing.inlines.refusals.iter().find(|refusal| refusal.callee == callee);
        call.reason = refusal.map(|refusal| self.facts.first_hand_reason(callee, &refusal.reason).into());
        let result =
            roles::fresh_result(callee).filter(|_| !is_own && callee.starts_with("System.")).map(|result| Site {
                kind: FindingKind::Allocation,
                subject: result.into(),
                reason: Some(format!("{PRESUMED} {}", jit_reports::short_name(callee).replace(':', "."))),
                ..call.clone()
            });
        result.into_iter().chain([call])
    }

    /// The code has no name for a virtual method or a delegate, but the statement's IL may call only one that is left.
    fn virtual_callee(&self, index: usize) -> Option<&'a str> {
        let call = &self.listing.instructions[index];
        // Any other call that the JIT gave no offset may be of any statement.
        let position =
            self.positions[index].filter(|_| call.position.is_some() || call.effect.flow == Flow::TailCall)?;
        let body = self.facts.body_at(self.listing, position)?;
        let place = self.facts.place(body, position.il_offset);
        let direct = self
            .paths
            .callees
            .iter()
            .filter_map(|callee| if let Some(Callee::Method(name)) = callee { Some(*name) } else { None });
        let gone: HashSet<_> = direct
            .chain(self.found.inlined.iter().map(String::as_str))
            .map(|name| source_name(name.trim_start_matches("cell of ")))
            .collect();
        let is_left = |mention: &&Mention| {
            mention.kind == MentionKind::VirtualCall
                && !gone.contains(&source_name(&mention.name))
                && self.facts.place(body, mention.il_offset) == place
        };
        let mut left = self.facts.method(body).mentions.iter().filter(is_left).map(|mention| mention.name.as_str());
        left.next().filter(|&first| left.all(|other| other == first))
    }

    /// The site's line is the innermost that the assemblies have. Of the inlinees beyond that, the first is named.
    fn site(&self, index: usize, kind: FindingKind, subject: &str) -> Site {
        let mut site = Site { in_loop: self.paths.is_in_loop(index), ..Site::new(kind, subject) };
        let Some(position) = self.positions[index] else {
            if let Some((body, offset)) = self.first_mention(subject) {
                site.place = self.facts.place(body, offset);
                site.guards = guards::around(self.facts, body, offset);
            }
            return site;
        };
        let mut stack: Vec<_> = self.listing.inlines.stack(position).collect();
        stack.reverse();
        let innermost = stack.iter().rposition(|&at| self.facts.body_at(self.listing, at).is_some()).unwrap_or(0);
        for (depth, &at) in stack.iter().enumerate().take(innermost + 2) {
            if let Some(inlinee) = self.listing.inlines.method_at(at).filter(|_| depth > 0) {
                site.via.push(Step { method: inlinee.name.to_string(), inlined: true, place: site.place.clone() });
            }
            if let Some(body) = self.facts.body_at(self.listing, at) {
                let is_own = depth + 1 == stack.len() && (kind.allocates() || kind.calls());
                let offset =
                    if is_own { guards::exact_offset(self.facts, body, at.il_offset, &site) } else { at.il_offset };
                site.guards = site.guards + guards::around(self.facts, body, offset);
                site.place =
                    Some(self.facts.place(body, at.il_offset)).filter(|it| it.line.is_some()).unwrap_or(site.place);
            }
        }
        site
    }

    /// For code whose IL offset is not known: the first IL that names `subject`, or else the method's start.
    fn first_mention(&self, subject: &str) -> Option<(MethodId, u32)> {
        let names_it = |mention: &&Mention| !mention.throws && names::is_about(&mention.name, subject);
        let in_body =
            |&body: &MethodId| Some((body, self.facts.method(body).mentions.iter().find(names_it)?.il_offset));
        self.found.bodies.iter().find_map(in_body).or(self.found.own().map(|own| (own, 0)))
    }

    /// A JIT copies a loop's test to before the loop, and clones whole loops and `finally` blocks. Of the copies of one
    /// statement, the one that runs most counts.
    fn without_copies(&self, sites: Vec<Found>) -> Vec<Site> {
        let mut statements: BTreeMap<_, BTreeMap<_, Vec<Found>>> = BTreeMap::new();
        for (index, site) in sites {
            let statement = self.positions[index].map(|at| (at.inlinee, at.il_offset)).ok_or(index);
            // Code that the JIT gave no offset may be of any statement, so it is no copy of what lies across a loop's edge.
            let unplaced = self.listing.instructions[index].position.is_none().then_some(site.in_loop);
            let copies = statements.entry((statement, unplaced, site.kind, site.subject.clone())).or_default();
            let region = (self.paths.loop_of(index), self.paths.is_in_handler(index));
            copies.entry(region).or_default().push((index, site));
        }
        let mut kept = Vec::new();
        for copies in statements.values() {
            let most = copies.iter().max_by_key(|(_, sites)| (sites[0].1.in_loop, sites.len()));
            let Some((&(own_loop, in_handler), sites)) = most else { continue };
            let mut sites = sites.clone();
            if sites[0].1.kind == FindingKind::RangeCheck {
                let in_clone = |clone: u32| copies.get(&(Some(clone), in_handler)).map_or(0, Vec::len);
                let least = own_loop.and_then(|own| self.clones(own, sites[0].0).map(in_clone).min());
                for (_, site) in sites.iter_mut().skip(least.unwrap_or(usize::MAX)) {
                    site.in_loop = false;
                    site.reason = Some("only in the copy of the loop that runs if a test before it fails".into());
                }
            }
            kept.extend(sites);
        }
        kept.sort_by_key(|(index, _)| *index);
        kept.into_iter().map(|(_, site)| site).collect()
    }

    /// The loops apart from `own` that hold code of the same statement of the method as the instruction at `index`.
    fn clones(&self, own: u32, index: usize) -> impl Iterator<Item = u32> {
        let statement = move |at: usize| {
            self.listing.instructions[at].position.and_then(|at| self.listing.inlines.stack(at).last())
        };
        let wanted = statement(index);
        let is_copy = move |&at: &usize| {
            wanted.is_some() && self.paths.depths[at] == self.paths.depths[index] && statement(at) == wanted
        };
        (0..self.positions.len())
            .filter(is_copy)
            .filter_map(|at| self.paths.loop_of(at))
            .filter(move |&other| other != own)
    }

    /// A lambda that captures nothing is allocated once, and then kept.
    fn drop_cached_delegates(&mut self) {
        let Examined { sites, bodies, has_inline_tree, .. } = &mut self.found;
        for &body in &*bodies {
            for cached in self.facts.method(body).mentions.iter().filter(|it| it.kind == MentionKind::CachedDelegate) {
                let place = self.facts.place(body, cached.il_offset);
                let class = source_name(&cached.name);
                let is_it = |site: &Site| {
                    let is_of_class =
                        site.subject.is_empty() || class.strip_suffix(":.ctor") == Some(&source_name(&site.subject));
                    site.kind == FindingKind::Allocation && is_of_class && (site.place == place || !*has_inline_tree)
                };
                // Each inlined copy of the method has it once.
                let mut copies = HashSet::new();
                sites.retain(|site| !(is_it(site) && copies.insert(site.via.clone())));
            }
        }
    }
}
