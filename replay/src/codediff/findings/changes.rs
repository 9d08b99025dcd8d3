//! Matches the sites of a method's two versions. What is left over is new, or gone.
//!
//! A callee that both versions reach answers for itself. The sites of any other count as the caller's, so moving code
//! into a helper, or out of one, changes nothing by itself.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use jit_reports::{Finding, FindingKind, MethodSites, Reach, Reached, Sides, Site, Tense};

use super::loops::{self, Extent};
use super::per_call::PerCall;
use super::survey::notable;
use super::{Examined, Survey, edits, guards, lambdas};
use crate::codediff::build::Version;
use crate::codediff::names::{member, without_ordinals};
use crate::codediff::renames::Renames;

pub struct Changes<'a> {
    surveys: Sides<&'a Survey<'a>>,
    renames: &'a Renames,
    /// The base's index of each method of the diff that has a counterpart.
    counterparts: HashMap<u32, u32>,
    /// The static fields that are no longer `readonly`.
    unfolded: HashSet<String>,
    /// What is gone from the base and what is new in the diff, by the diff's index of the method.
    found: HashMap<u32, Sides<Vec<Site>>>,
}

/// A site, with what it is matched by. Its names are the diff's.
struct Candidate {
    site: Site,
    subject: String,
    /// The callee or inlinee whose source has it.
    host: String,
    anchors: Option<[u32; 2]>,
}

impl<'a> Changes<'a> {
    pub fn new(surveys: Sides<&'a Survey<'a>>, pairs: &[Sides<Version>], renames: &'a Renames) -> Self {
        let counterparts = pairs.iter().filter_map(|pair| pair.diff.index.zip(pair.base.index)).collect();
        let unfolded = edits::unfolded_fields(surveys.map(|survey| survey.facts), renames);
        Self { surveys, renames, counterparts, unfolded, found: HashMap::new() }
    }

    /// Takes a pair whose code differs.
    pub fn add_changed(&mut self, pair: Sides<u32>) {
        let mut found = if self.surveys.diff.is_cold(pair.diff) { Sides::default() } else { self.compare(pair) };
        found.diff.extend(edits::changed_constants(self.surveys.map(|survey| survey.facts), self.examined(pair)));
        self.found.insert(pair.diff, found);
        self.add_unchanged(pair);
    }

    pub fn add_unchanged(&mut self, pair: Sides<u32>) {
        if !self.unfolded.is_empty() && !self.surveys.diff.is_cold(pair.diff) {
            let loads = edits::loads_of(&self.unfolded, self.surveys.diff.facts, self.examined(pair).diff);
            self.found.entry(pair.diff).or_default().diff.extend(loads);
        }
    }

    /// What is gone from and what is new in the methods that are `chosen`, and in those others that they call.
    pub fn findings(&self, chosen: &HashSet<u32>) -> Sides<Vec<Finding>> {
        let inventory = &self.surveys.diff.inventory;
        let has_others = self.found.keys().any(|index| !chosen.contains(index));
        let mut findings: Sides<Vec<Finding>> = Sides::default();
        for (index, method) in (0..).zip(&inventory.methods).filter(|(index, _)| chosen.contains(index)) {
            let Sides { base: gone, diff: mut new } = self.found.get(&index).cloned().unwrap_or_default();
            if has_others && !self.surveys.diff.is_cold(index) {
                for callee in inventory.reach_from(index).methods().filter(|callee| !chosen.contains(&callee.index())) {
                    new.extend(
                        self.found
                            .get(&callee.index())
                            .iter()
                            .flat_map(|found| &found.diff)
                            .map(|site| callee.lead_to(site)),
                    );
                }
            }
            findings.base.extend(gone.into_iter().map(|site| inventory.finding(method, site, Tense::Gone)));
            findings.diff.extend(new.into_iter().map(|site| inventory.finding(method, site, Tense::New)));
        }
        findings
    }

    fn methods(&self, pair: Sides<u32>) -> Sides<&'a MethodSites> {
        Sides::new(
            &self.surveys.base.inventory.methods[pair.base as usize],
            &self.surveys.diff.inventory.methods[pair.diff as usize],
        )
    }

    fn examined(&self, pair: Sides<u32>) -> Sides<&'a Examined> {
        Sides::new(&self.surveys.base.examined[pair.base as usize], &self.surveys.diff.examined[pair.diff as usize])
    }

    fn compare(&self, pair: Sides<u32>) -> Sides<Vec<Site>> {
        let old_name = |name: &str| self.renames.apply(&without_ordinals(name));
        let names: Sides<Namer> = Sides::new(&old_name, &without_ordinals);
        let methods = self.methods(pair);
        let examined = self.examined(pair);
        let lambdas = Sides::new(
            lambdas::calls(self.surveys.base, pair.base, |_| false),
            lambdas::calls(self.surveys.diff, pair.diff, |lambda| !self.counterparts.contains_key(&lambda)),
        );
        let calls = Sides::new(
            Vec::from_iter(methods.base.sites.iter().chain(&lambdas.base)),
            Vec::from_iter(methods.diff.sites.iter().chain(&lambdas.diff)),
        );
        let reaches = self.reaches(pair, &calls);
        let alone = self.reached_by_one(&reaches, &calls);
        let mut base = View::new(methods.base, examined.base, &reaches.base, &alone.base, names.base);
        let mut diff = View::new(methods.diff, examined.diff, &reaches.diff, &alone.diff, names.diff);

        let mut changes = Sides::new(base.take_calls_inlined_by(&diff), diff.take_calls_inlined_by(&base));
        let mut left = Sides::new(base.candidates(&diff, self.surveys.base), diff.candidates(&base, self.surveys.diff));
        let per_call = Sides::new(&examined.base.per_call, &examined.diff.per_call);
        // An allocation on some paths does not make up for one of another type on all of them.
        let now_always_allocates = per_call.diff.always_allocates
            && !per_call.base.always_allocates
            && !base.sites.iter().any(|site| site.kind.allocates() && site.is_in_a_callee());
        changes.diff.extend(self.take_unguarded(&mut left, pair, now_always_allocates));
        cancel_all(&mut left, |site| site.in_loop || !site.kind.allocates() || !now_always_allocates);
        left.base.retain(|it| !base.only_repeats(&it.site, per_call.base, per_call.diff));
        left.diff.retain(|it| !diff.only_repeats(&it.site, per_call.diff, per_call.base));
        let versions = Sides::new(
            Extent { survey: self.surveys.base, own: pair.base, callees: &alone.base },
            Extent { survey: self.surveys.diff, own: pair.diff, callees: &alone.diff },
        );
        // The vectors, or the inner loop, may be in code that one side calls and that cannot be seen.
        let calls_more = left.map(|side| side.iter().any(|it| it.site.kind.calls() && it.site.callee.is_none()));
        if !calls_more.diff {
            changes.diff.extend(loops::lost_vectors(versions));
        }
        if !calls_more.base && changes.base.is_empty() {
            changes.diff.extend(loops::nested_loop(versions));
        }
        let plain = |Candidate { mut site, .. }| {
            site.kind = if site.kind == FindingKind::NotInlined { FindingKind::Call } else { site.kind };
            notable(site)
        };
        changes.base.extend(left.base.into_iter().filter_map(plain));
        changes.diff.extend(left.diff.into_iter().filter_map(plain));
        changes
    }

    /// Removes the sites that have come out from behind a test, from both sides, and gives their findings.
    fn take_unguarded(&self, left: &mut Sides<Vec<Candidate>>, pair: Sides<u32>, always_allocates: bool) -> Vec<Site> {
        let sites =
            left.map(|side| Vec::from_iter(side.iter().map(|it| ((family(it.site.kind), &it.subject), &it.site))));
        let lost = guards::lost(&sites, always_allocates);
        let finding =
            |lost: &guards::Lost| lost.finding(&left.diff[lost.sites.diff].site, self.surveys.diff, pair.diff);
        let findings = lost.iter().filter_map(finding).collect();
        for (side, taken) in [
            (&mut left.base, Vec::from_iter(lost.iter().map(|lost| lost.sites.base))),
            (&mut left.diff, Vec::from_iter(lost.iter().map(|lost| lost.sites.diff))),
        ] {
            let mut indices = 0..;
            side.retain(|_| indices.next().is_some_and(|index| !taken.contains(&index)));
        }
        findings
    }

    /// Both are empty if the two versions make the same calls, as most do.
    fn reaches<'r>(&'r self, pair: Sides<u32>, calls: &Sides<Vec<&'r Site>>) -> Sides<Reach<'r>> {
        let old: HashSet<_> = calls.base.iter().filter_map(|site| Some((Some(site.callee?), site.in_loop))).collect();
        let counterpart = |site: &&Site| Some((self.counterparts.get(&site.callee?).copied(), site.in_loop));
        let are_same = old == calls.diff.iter().filter_map(counterpart).collect();
        let calls = calls.map(|calls| if are_same { Vec::new() } else { calls.clone() });
        Sides::new(
            self.surveys.base.inventory.reach(pair.base, calls.base),
            self.surveys.diff.inventory.reach(pair.diff, calls.diff),
        )
    }

    /// The callees that only one version reaches, and not just through a callee of both, which answers for them.
    ///
    /// One that has moved into a loop counts on both sides, so that its sites show as having moved there too. So does
    /// the state machine of another method than before, as when a fast path has been taken out of an `async` method.
    fn reached_by_one<'r>(
        &self,
        reaches: &'r Sides<Reach<'r>>,
        calls: &Sides<Vec<&Site>>,
    ) -> Sides<Vec<Reached<'r, 'r>>> {
        let mut shared: Sides<HashSet<u32>> = Sides::default();
        for new in reaches.diff.methods() {
            let Some(old) = self.counterparts.get(&new.index()).and_then(|&old| reaches.base.get(old)) else {
                continue;
            };
            let [old_name, name] = [old, new].map(|it| member(&it.method().id.name));
            let has_moved = (new.in_loop() && !old.in_loop()) || (name.ends_with(":MoveNext") && name != old_name);
            if !has_moved {
                shared.base.insert(old.index());
                shared.diff.insert(new.index());
            }
        }
        Sides::new(
            reached_without(&reaches.base, &calls.base, &shared.base),
            reached_without(&reaches.diff, &calls.diff, &shared.diff),
        )
    }
}

/// The methods of `reach` that `calls` lead to by a chain with none of `shared` in it.
fn reached_without<'r>(reach: &'r Reach<'r>, calls: &[&Site], shared: &HashSet<u32>) -> Vec<Reached<'r, 'r>> {
    let mut found = HashSet::new();
    let mut pending = Vec::from_iter(calls.iter().filter_map(|call| call.callee));
    while let Some(index) = pending.pop() {
        if let Some(callee) = reach.get(index).filter(|_| !shared.contains(&index) && found.insert(index)) {
            pending.extend(callee.method().sites.iter().filter_map(|site| site.callee));
        }
    }
    reach.methods().filter(|callee| found.contains(&callee.index())).collect()
}

/// Gives the diff's spelling of one side's name.
type Namer<'a> = &'a dyn Fn(&str) -> String;

/// One version of a method, with the callees that the other does not reach.
struct View<'a> {
    sites: Vec<Site>,
    name: Namer<'a>,
    /// How many copies it has of each inlinee.
    inlined: HashMap<String, usize>,
    /// How many of its own sites call each callee.
    own_calls: HashMap<String, usize>,
    /// What it calls, at any depth, and has not among its sites.
    calls: HashSet<String>,
}

impl<'a> View<'a> {
    fn new(method: &MethodSites, examined: &Examined, reach: &Reach, callees: &[Reached], name: Namer<'a>) -> Self {
        let taken: HashSet<_> = callees.iter().map(|callee| callee.index()).collect();
        let shared = reach.methods().filter(|callee| !taken.contains(&callee.index()));
        let is_opaque = |call: &&Site| call.callee.is_none_or(|callee| !taken.contains(&callee));
        let further = callees.iter().flat_map(|callee| callee.method().sites.iter().map(|site| callee.lead_to(site)));
        let sites: Vec<_> = method.sites.iter().cloned().chain(further).collect();
        let callee = |site: &Site| site.kind.calls().then(|| name(&site.subject));
        Self {
            inlined: counts(examined.inlined.iter().map(|inlinee| name(inlinee))),
            own_calls: counts(method.sites.iter().filter_map(callee)),
            calls: sites
                .iter()
                .filter(is_opaque)
                .filter_map(callee)
                .chain(shared.map(|it| name(&it.method().id.name)))
                .collect(),
            sites,
            name,
        }
    }

    /// Whether `site` is one branch's copy of what the `other` version does on every path.
    fn only_repeats(&self, site: &Site, own: &PerCall, other: &PerCall) -> bool {
        let is_uncounted = |it: &Site| it.kind == site.kind && it.subject == site.subject && it.is_in_a_callee();
        own.never_exceeds(other, site) && !self.sites.iter().any(is_uncounted)
    }

    fn copies_of(&self, callee: &str) -> usize {
        self.inlined.get(callee).or_else(|| self.inlined.get(&member(callee))).copied().unwrap_or(0)
    }

    /// Removes and gives the calls that stand where `other` has the callee's code. Those in loops are taken first.
    fn take_calls_inlined_by(&mut self, other: &Self) -> Vec<Site> {
        let surplus = |(callee, &calls): (&String, &usize)| {
            let more_calls = calls.saturating_sub(other.own_calls.get(callee).copied().unwrap_or(0));
            (callee.clone(), more_calls.min(other.copies_of(callee).saturating_sub(self.copies_of(callee))))
        };
        let mut surplus: HashMap<_, _> = self.own_calls.iter().map(surplus).collect();
        self.sites.sort_by_key(|site| !site.in_loop);
        let name = self.name;
        let is_taken = |site: &mut Site| {
            let is_direct = matches!(site.kind, FindingKind::Call | FindingKind::NotInlined) && !site.is_in_a_callee();
            is_direct && take_one(&mut surplus, &name(&site.subject))
        };
        self.sites.extract_if(.., is_taken).map(|site| Site { kind: FindingKind::NotInlined, ..site }).collect()
    }

    /// Leaves out the code of an inlinee that `other` calls, which is there on both sides although only one shows it.
    /// A statement that is inlined several times counts once, and as being in a loop if one of its copies is.
    fn candidates(&self, other: &Self, survey: &Survey) -> Vec<Candidate> {
        let name = self.name;
        let is_called =
            |site: &&Site| site.via.iter().any(|step| step.inlined && other.calls.contains(&name(&step.method)));
        let host = |site: &Site| site.via.last().map(|step| member(&name(&step.method))).unwrap_or_default();
        let statement = |site: &Site| (site.kind, site.subject.clone(), site.place.clone(), site.in_loop, host(site));
        let mut sites: Vec<_> = self.sites.iter().filter(|site| !is_called(site)).collect();
        let in_loops: HashSet<_> = sites.iter().filter(|site| site.in_loop).map(|site| statement(site)).collect();
        let is_inlined = |site: &Site| site.place.line.is_some() && site.via.iter().any(|step| step.inlined);
        sites.retain(|&site| {
            site.in_loop || !is_inlined(site) || !in_loops.contains(&statement(&Site { in_loop: true, ..site.clone() }))
        });
        let per_copy = counts(sites.iter().map(|site| (statement(site), &site.via)));
        let mut most = HashMap::new();
        for ((statement, _), count) in per_copy {
            most.entry(statement).and_modify(|most: &mut usize| *most = count.max(*most)).or_insert(count);
        }
        let candidate = |site: &Site| Candidate {
            subject: name(&site.subject),
            host: host(site),
            anchors: survey.facts.anchors(&site.place),
            site: site.clone(),
        };
        sites.into_iter().filter(|site| take_one(&mut most, &statement(site))).map(candidate).collect()
    }
}

/// Which sites can stand for each other.
fn family(kind: FindingKind) -> FindingKind {
    match kind {
        FindingKind::Box | FindingKind::Closure => FindingKind::Allocation,
        FindingKind::NotInlined => FindingKind::Call,
        other => other,
    }
}

/// Removes pairs of sites, starting with those that are most surely the same, so that what is left has the right line.
fn cancel_all(left: &mut Sides<Vec<Candidate>>, may_change_subject: impl Fn(&Site) -> bool) {
    let kind = |it: &Candidate| (family(it.site.kind), it.site.in_loop);
    for end in 0..2 {
        cancel(left, |it| Some((kind(it), it.subject.clone(), it.host.clone(), it.anchors?[end])));
    }
    cancel(left, |it| Some((kind(it), it.subject.clone(), it.host.clone())));
    cancel(left, |it| Some((kind(it), it.subject.clone())));
    cancel(left, |it| may_change_subject(&it.site).then_some(kind(it)));
    // A site that has left a loop is not new, and one that has entered a loop is not gone.
    let in_loops = left.map(|side| counts(side.iter().filter(|it| it.site.in_loop).map(|it| family(it.site.kind))));
    for (side, mut others) in [(&mut left.base, in_loops.diff), (&mut left.diff, in_loops.base)] {
        side.retain(|it| it.site.in_loop || !take_one(&mut others, &family(it.site.kind)));
    }
}

/// Removes as many sites with each key from one side as the other has.
fn cancel<K: Hash + Eq>(left: &mut Sides<Vec<Candidate>>, key: impl Fn(&Candidate) -> Option<K>) {
    let keys = left.map(|side| counts(side.iter().filter_map(&key)));
    for (side, mut others) in [(&mut left.base, keys.diff), (&mut left.diff, keys.base)] {
        side.retain(|it| !key(it).is_some_and(|key| take_one(&mut others, &key)));
    }
}

pub(super) fn counts<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> HashMap<K, usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

/// Whether there was one left to take.
pub(super) fn take_one<K: Hash + Eq>(counts: &mut HashMap<K, usize>, key: &K) -> bool {
    counts.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}
