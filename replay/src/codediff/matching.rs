//! Finds each method's counterpart in the other build.
//!
//! Methods are matched by name and signature, less the ordinals in generated names. That can leave several candidates:
//! the lambdas of one method, or one method at several tiers. Those with equal code are paired first, so that an
//! inserted lambda is reported as added and does not make all after it look changed.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::Hash;

use jit_reports::{ContextId, Sides};

use super::Version;
use super::names::without_ordinals;

/// With more candidate pairs than this, weighing each against each would be slow, and they are paired in order.
const MAX_WEIGHED_PAIRS: usize = 4096;

#[derive(Default)]
pub(super) struct Matches {
    pub pairs: Vec<Sides<Version>>,
    /// The methods without a counterpart: those removed, and those added.
    pub alone: Sides<Vec<Version>>,
}

pub(super) fn match_methods(builds: Sides<Vec<Version>>) -> Matches {
    // Unoptimised code is never compared with optimised code.
    let key = |version: &Version| (without_ordinals(&version.id.name), version.id.min_opts);
    let mut candidates: BTreeMap<_, Matches> = BTreeMap::new();
    builds.base.into_iter().for_each(|version| candidates.entry(key(&version)).or_default().alone.base.push(version));
    builds.diff.into_iter().for_each(|version| candidates.entry(key(&version)).or_default().alone.diff.push(version));
    let mut all = Matches::default();
    for mut group in candidates.into_values() {
        drop_repeats(&mut group.alone.base);
        drop_repeats(&mut group.alone.diff);
        group.pair_by(|version| (version.id.name.clone(), version.id.tier.clone(), version.code.clone()));
        group.pair_by(|version| version.code.clone());
        group.pair_most_alike();
        group.pair_by(|version| version.id.tier.clone());
        group.pair_by(|_| ());
        all.pairs.extend(group.pairs);
        all.alone.base.extend(group.alone.base);
        all.alone.diff.extend(group.alone.diff);
    }
    all.pairs.sort_by(|a, b| a.diff.id.cmp(&b.diff.id));
    all.alone.base.sort_by(|a, b| a.id.cmp(&b.id));
    all.alone.diff.sort_by(|a, b| a.id.cmp(&b.id));
    all
}

/// The same compile can be there twice: the runtime appends to a listing file, and child processes share methods.
fn drop_repeats(versions: &mut Vec<Version>) {
    if versions.len() > 1 {
        let mut seen = HashSet::new();
        versions
            .retain(|version| seen.insert((version.id.name.clone(), version.id.tier.clone(), version.code.clone())));
    }
}

impl Matches {
    /// The names under which the report lists the methods. A pair goes by its newer one.
    pub fn ids(&self) -> impl Iterator<Item = &ContextId> {
        let paired = self.pairs.iter().map(|pair| &pair.diff);
        paired.chain(&self.alone.base).chain(&self.alone.diff).map(|version| &version.id)
    }

    /// Keeps the methods of which either version is `wanted`.
    pub fn retain(&mut self, wanted: impl Fn(&Version) -> bool) {
        self.pairs.retain(|pair| wanted(&pair.base) || wanted(&pair.diff));
        self.alone.base.retain(&wanted);
        self.alone.diff.retain(&wanted);
    }

    /// Pairs, in order, the methods that have equal keys.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&Version) -> K) {
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, version) in self.alone.base.iter().enumerate() {
            waiting.entry(key(version)).or_default().push_back(index);
        }
        let partner = |(diff, version)| Some(Sides::new(waiting.get_mut(&key(version))?.pop_front()?, diff));
        let chosen = self.alone.diff.iter().enumerate().filter_map(partner).collect();
        self.pair(chosen);
    }

    /// Pairs the methods of one tier, starting with the two that share the largest part of their lines.
    fn pair_most_alike(&mut self) {
        if !(2..=MAX_WEIGHED_PAIRS).contains(&(self.alone.base.len() * self.alone.diff.len())) {
            return;
        }
        let lines = self.alone.map(|side| side.iter().map(|v| v.code.lines().collect()).collect::<Vec<HashSet<_>>>());
        let mut options = Vec::new();
        for (base, old) in self.alone.base.iter().enumerate() {
            for (diff, new) in self.alone.diff.iter().enumerate().filter(|(_, new)| new.id.tier == old.id.tier) {
                let shared = lines.base[base].intersection(&lines.diff[diff]).count();
                let likeness = shared as f64 / (lines.base[base].len() + lines.diff[diff].len() - shared).max(1) as f64;
                options.push((likeness, old.id.name == new.id.name, Sides::new(base, diff)));
            }
        }
        options.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        self.pair(options.into_iter().map(|(_, _, indices)| indices).collect());
    }

    /// Makes the pairs at these indices, passing over any whose method is already taken.
    fn pair(&mut self, chosen: Vec<Sides<usize>>) {
        let slots = |side: &mut Vec<Version>| side.drain(..).map(Some).collect::<Vec<_>>();
        let (mut old, mut new) = (slots(&mut self.alone.base), slots(&mut self.alone.diff));
        for Sides { base, diff } in chosen {
            if old[base].is_some() && new[diff].is_some() {
                self.pairs.extend(old[base].take().zip(new[diff].take()).map(|(old, new)| Sides::new(old, new)));
            }
        }
        self.alone = Sides::new(old.into_iter().flatten().collect(), new.into_iter().flatten().collect());
    }
}

#[cfg(test)]
mod tests {
    use jit_reports::Outcome;

    use super::*;

    /// Takes methods as `name tier line;line`, and gives the pairs as `base=diff`, then `-removed` and `+added`.
    fn matched(base: &[&str], diff: &[&str]) -> Vec<String> {
        let version = |(index, text): (usize, &&str)| {
            let [name, tier, code] = text.split(' ').collect::<Vec<_>>()[..] else { panic!("{text}") };
            let (context, min_opts) = (index as u32, tier == "Tier0");
            let id = ContextId { context, name: name.into(), tier: tier.into(), min_opts, ..ContextId::default() };
            Version::new(id, Outcome::Compiled(Default::default()), &code.replace(';', "\n"))
        };
        let builds = Sides::new(base, diff);
        let Matches { pairs, alone } = match_methods(builds.map(|side| side.iter().enumerate().map(version).collect()));
        let pairs = pairs.iter().map(|pair| format!("{}={}", pair.base.id.name, pair.diff.id.name));
        let removed = alone.base.iter().map(|version| format!("-{}", version.id.name));
        pairs.chain(removed).chain(alone.diff.iter().map(|version| format!("+{}", version.id.name))).collect()
    }

    #[test]
    fn an_inserted_lambda_is_added_and_shifts_nothing() {
        let base = ["<M>b__0_0 Tier1 a;b", "<M>b__0_1 Tier1 c;d;e"];
        let diff = ["<M>b__1_0 Tier1 x;y", "<M>b__1_1 Tier1 a;b", "<M>b__1_2 Tier1 c;d;f"];
        assert_eq!(matched(&base, &diff), ["<M>b__0_0=<M>b__1_1", "<M>b__0_1=<M>b__1_2", "+<M>b__1_0"]);
    }

    #[test]
    fn overloads_are_different_methods() {
        assert_eq!(matched(&["M(int) Tier1 a"], &["M(long) Tier1 a"]), ["-M(int)", "+M(long)"]);
    }

    #[test]
    fn optimised_tiers_match_each_other_and_repeats_count_once() {
        assert_eq!(matched(&["M Tier0 a", "M Tier1 b", "M Tier1 b"], &["M FullOpts c"]), ["M=M", "-M"]);
    }
}
