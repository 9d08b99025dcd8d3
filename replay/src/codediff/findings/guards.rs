//! Tells when an allocation or a call that both versions have is no longer behind a test, as after a dropped `??=`.
//!
//! The tests are counted in the IL, where they depend neither on the JIT nor on what it inlined.

use jit_reports::{FindingKind, Guards, Sides, Site};

use super::Survey;
use super::survey::notable;
use crate::codediff::facts::Facts;
use crate::codediff::names;
use crate::record::pmi::MethodId;
use crate::record::pmi::description::{Mention, MentionKind};

/// The tests in `body` that lead to the code at `il_offset`.
pub fn around(facts: &Facts, body: MethodId, il_offset: u32) -> Guards {
    let around = facts.method(body).guards.iter().filter(|guard| guard.code.contains(&il_offset));
    around.fold(Guards::default(), |sum, guard| {
        sum + Guards { tests: 1, caches: guard.is_cache.into(), unfilled: guard.is_unfilled.into() }
    })
}

/// The offset of the IL that allocates or calls what `site` does, where a test may lie between that and the JIT's
/// `il_offset`. A JIT gives one offset for all of `Use(a, b ??= new())`, and for some statements that of the one before.
pub fn exact_offset(facts: &Facts, body: MethodId, il_offset: u32, site: &Site) -> u32 {
    let method = facts.method(body);
    if !method.guards.iter().any(|guard| guard.is_cache && guard.code.start > il_offset) {
        return il_offset;
    }
    let is_it = |mention: &&Mention| match mention.kind {
        MentionKind::Type if site.subject.ends_with("[]") => site.kind.allocates(),
        _ => names::is_about(&mention.name, &site.subject),
    };
    let later = method.mentions.iter().filter(|mention| mention.il_offset >= il_offset);
    let is_near = |mention: &&Mention| {
        site.kind.allocates() || facts.place(body, mention.il_offset) == facts.place(body, il_offset)
    };
    later.take_while(is_near).find(is_it).map_or(il_offset, |mention| mention.il_offset)
}

/// A site of the base, and its counterpart in the diff that runs more often.
pub struct Lost {
    pub sites: Sides<usize>,
    reason: &'static str,
}

/// Each of `sites` comes with what its counterpart must share. `always_allocates` says that only the diff does so.
pub fn lost<K: Eq>(sites: &Sides<Vec<(K, &Site)>>, always_allocates: bool) -> Vec<Lost> {
    let reason = |old: &Site, new: &Site| match (old.guards, new.guards) {
        _ if !new.kind.allocates() && !new.kind.calls() => None,
        _ if is_in_lambda(old) || is_in_lambda(new) => None,
        (old, new) if new.unfilled > old.unfilled && new.caches == new.unfilled && old.caches > old.unfilled => {
            Some("it is no longer stored in its cache")
        }
        (old, new) if new.tests >= old.tests => None,
        (old, new) if new.caches < old.caches => Some("it is no longer cached"),
        (_, Guards { tests: 0, .. }) if always_allocates && new.kind.allocates() => Some("it is no longer conditional"),
        _ => None,
    };
    let mut left = sites.map(|side| Vec::from_iter(0..side.len()));
    let mut pair_off = |fits: &dyn Fn(&Site, &Site) -> bool| {
        let mut pairs = Vec::new();
        left.diff.retain(|&diff| {
            let (key, new) = &sites.diff[diff];
            let at = left.base.iter().position(|&base| sites.base[base].0 == *key && fits(sites.base[base].1, new));
            pairs.extend(at.map(|at| Sides::new(left.base.remove(at), diff)));
            at.is_none()
        });
        pairs
    };
    pair_off(&|old, new| old.guards == new.guards);
    pair_off(&|old, new| reason(old, new).is_none());
    let lost = |pair: Sides<usize>| {
        Some(Lost { sites: pair, reason: reason(sites.base[pair.base].1, sites.diff[pair.diff].1)? })
    };
    pair_off(&|_, _| true).into_iter().filter_map(lost).collect()
}

/// Whoever gets the delegate decides when that runs, and may be a cache itself.
fn is_in_lambda(site: &Site) -> bool {
    site.via.iter().any(|step| names::is_lambda(&step.method))
}

impl Lost {
    /// `site` is the diff's, in the method `own`. A call stands for the first allocation that nothing else caches.
    pub fn finding(&self, site: &Site, survey: &Survey, own: u32) -> Option<Site> {
        let reach = survey.inventory.reach(own, [site].into_iter().filter(|site| site.kind.calls()));
        let mut further =
            reach.methods().flat_map(|callee| callee.method().sites.iter().map(move |it| callee.lead_to(it)));
        let allocation = further.find(|it| it.kind.allocates() && it.guards.caches == site.guards.caches);
        let kind = if site.kind == FindingKind::NotInlined { FindingKind::Call } else { site.kind };
        let site = allocation.or_else(|| notable(Site { kind, ..site.clone() }))?;
        Some(Site { reason: Some(self.reason.into()), ..site })
    }
}
