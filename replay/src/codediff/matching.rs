//! Finds each method's counterpart in the other build.
//!
//! Methods are matched by name and signature, less the ordinals in generated names. That can leave several candidates:
//! the lambdas of one method, or one method at several tiers or in several files. Those of one file are paired first,
//! and among them those with equal code, so that an inserted lambda is reported as added and does not make all after it
//! look changed. What is left may be a method whose tier, signature, name or class has changed.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::Hash;

use jit_reports::listing::Listing;
use jit_reports::{Affected, NotCompiled, Outcome, Sides};

use super::build::Version;
use super::names::{MethodName, without_ordinals};

/// With more candidate pairs than this, weighing each against each would be slow.
const MAX_WEIGHED_PAIRS: usize = 4096;
/// The share of their lines that shows two methods of different names to be one.
const CLEAR_LIKENESS: f64 = 0.6;
/// Shorter listings are alike by chance.
const MIN_TELLING_LINES: usize = 6;

#[derive(Default)]
pub(super) struct Matches {
    pub pairs: Vec<Sides<Version>>,
    /// The methods without a counterpart: those removed, and those added.
    pub alone: Sides<Vec<Version>>,
}

pub(super) fn match_methods(builds: Sides<Vec<Version>>, not_compiled: &[NotCompiled]) -> Matches {
    let mut matches = Matches { pairs: Vec::new(), alone: builds };
    // Unoptimised code is compared with optimised code only if the method has nothing else.
    let name = |version: &Version| (without_ordinals(&version.id.name), version.id.min_opts);
    matches.in_groups(|version| Some((name(version), version.place.clone())), Matches::pair_namesakes);
    matches.in_groups(|version| Some(name(version)), Matches::pair_namesakes);
    matches.drop_repeats();
    matches.pair_across_tiers();
    matches.pair_with_not_compiled(not_compiled);
    matches.pair_renamed();
    matches.pairs.sort_by(|a, b| a.diff.id.cmp(&b.diff.id));
    matches.alone.base.sort_by(|a, b| a.id.cmp(&b.id));
    matches.alone.diff.sort_by(|a, b| a.id.cmp(&b.id));
    matches
}

impl Matches {
    fn pair_namesakes(&mut self) {
        self.pair_by(|version| (version.id.name.clone(), version.id.tier.clone(), version.code.clone()));
        self.pair_by(|version| version.code.clone());
        self.in_groups(|version| Some(version.id.tier.clone()), |tier| tier.pair_most_alike(0.0));
        self.pair_by(|version| version.id.tier.clone());
        self.pair_by(|_| ());
    }

    /// The same compile can be there twice: the runtime appends to a listing file, and child processes share methods.
    /// A repeat is dropped only now, since in the other build its place may be taken by different code.
    fn drop_repeats(&mut self) {
        let mut pairs = HashSet::new();
        self.pairs.retain(|pair| pairs.insert((pair.base.fingerprint(), pair.diff.fingerprint())));
        let (mut old, mut new): (HashSet<_>, HashSet<_>) = pairs.into_iter().unzip();
        self.alone.base.retain(|version| old.insert(version.fingerprint()));
        self.alone.diff.retain(|version| new.insert(version.fingerprint()));
    }

    fn pair_across_tiers(&mut self) {
        let paired: HashSet<_> = self.pairs.iter().map(|pair| without_ordinals(&pair.diff.id.name)).collect();
        let name = |version: &Version| Some(without_ordinals(&version.id.name)).filter(|name| !paired.contains(name));
        self.in_groups(name, Self::pair_namesakes);
    }

    /// A method that the other build has, and could not compile, was neither added nor removed.
    fn pair_with_not_compiled(&mut self, not_compiled: &[NotCompiled]) {
        let reasons: BTreeMap<_, _> = not_compiled
            .iter()
            .map(|method| ((method.side, MethodName::of(&method.name).definition()), &method.reason))
            .collect();
        let counterpart = |version: &Version, side| {
            let reason = reasons.get(&(side, MethodName::of(&version.id.name).definition()))?;
            Some(Version::new(version.id.clone(), Outcome::Declined { reason: (*reason).clone() }, Listing::default()))
        };
        for old in std::mem::take(&mut self.alone.base) {
            match counterpart(&old, Affected::Diff) {
                Some(new) => self.pairs.push(Sides::new(old, new)),
                None => self.alone.base.push(old),
            }
        }
        for new in std::mem::take(&mut self.alone.diff) {
            match counterpart(&new, Affected::Base) {
                Some(old) => self.pairs.push(Sides::new(old, new)),
                None => self.alone.diff.push(new),
            }
        }
    }

    /// Tries the strongest evidence first. Instantiations are paired only with ones over the same types.
    fn pair_renamed(&mut self) {
        let parts = |version: &Version| MethodName::of(&version.id.name);
        let is_telling = |version: &Version| version.code.lines().nth(MIN_TELLING_LINES - 1).is_some();
        let pair_alike = |group: &mut Self| group.pair_most_alike(CLEAR_LIKENESS);
        let pair_clear = |group: &mut Self| {
            group.in_groups(|version| is_telling(version).then_some(version.id.min_opts), pair_alike);
            group.in_groups(|version| Some(version.id.min_opts), Self::pair_sole);
            group.pair_sole();
        };
        // Another signature.
        self.in_groups(
            |version| Some(parts(version)).map(|name| (name.class, name.method, name.type_arguments)),
            pair_clear,
        );
        // Another name or class, with the same code.
        let code =
            |version: &Version| is_telling(version).then(|| (parts(version).type_arguments, version.code.clone()));
        self.in_groups(code, Self::pair_sole);
        // Another name for a private method, however short it is.
        let private = |version: &Version| {
            version.is_private.then(|| parts(version)).map(|name| (name.class, name.type_arguments, name.signature))
        };
        self.in_groups(private, |group| group.pair_by(|version| version.code.clone()));
        // Another name. Any two methods may happen to take nothing.
        let signature =
            |name: MethodName| name.has_parameters().then_some((name.class, name.type_arguments, name.signature));
        self.in_groups(|version| signature(parts(version)), pair_clear);
        // Another name and signature, or another class.
        let telling = |version: &Version| is_telling(version).then(|| parts(version));
        self.in_groups(|version| telling(version).map(|name| (name.class, name.type_arguments)), pair_alike);
        self.in_groups(|version| telling(version).map(|name| (name.method, name.type_arguments)), pair_alike);
    }

    /// Lets `pair` work on each set of lone methods that have equal keys. One without a key takes no part.
    fn in_groups<K: Ord>(&mut self, key: impl Fn(&Version) -> Option<K>, pair: impl Fn(&mut Self)) {
        let mut groups: BTreeMap<_, Self> = BTreeMap::new();
        self.alone.base.drain(..).for_each(|version| groups.entry(key(&version)).or_default().alone.base.push(version));
        self.alone.diff.drain(..).for_each(|version| groups.entry(key(&version)).or_default().alone.diff.push(version));
        for (key, mut group) in groups {
            if key.is_some() && !group.alone.base.is_empty() && !group.alone.diff.is_empty() {
                pair(&mut group);
            }
            self.pairs.extend(group.pairs);
            self.alone.base.extend(group.alone.base);
            self.alone.diff.extend(group.alone.diff);
        }
    }

    /// Pairs the two methods, if there is no choice.
    fn pair_sole(&mut self) {
        if self.alone.base.len() == 1 && self.alone.diff.len() == 1 {
            self.pair(vec![Sides::new(0, 0)]);
        }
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

    /// Pairs the methods that share at least the part `least` of their lines, starting with the most alike.
    fn pair_most_alike(&mut self, least: f64) {
        if self.alone.base.len() * self.alone.diff.len() > MAX_WEIGHED_PAIRS {
            return;
        }
        let lines = self.alone.map(|side| side.iter().map(|v| v.code.lines().collect()).collect::<Vec<HashSet<_>>>());
        let mut options = Vec::new();
        for (base, old) in self.alone.base.iter().enumerate() {
            for (diff, new) in self.alone.diff.iter().enumerate() {
                let shared = lines.base[base].intersection(&lines.diff[diff]).count();
                let likeness = shared as f64 / (lines.base[base].len() + lines.diff[diff].len() - shared).max(1) as f64;
                options.extend(
                    (likeness >= least).then(|| (likeness, old.id.name == new.id.name, Sides::new(base, diff))),
                );
            }
        }
        options.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        self.pair(options.into_iter().map(|(_, _, indices)| indices).collect());
    }

    /// Makes the pairs at these indices, passing over any whose method is already taken.
    fn pair(&mut self, chosen: Vec<Sides<usize>>) {
        let slots = |side: &mut Vec<Version>| side.drain(..).map(Some).collect::<Vec<_>>();
        let mut old = slots(&mut self.alone.base);
        let mut new = slots(&mut self.alone.diff);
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
    use jit_reports::ContextId;

    use super::*;

    /// Takes methods as `name tier line;line`, and gives the pairs as `base=diff`, then `-removed` and `+added`.
    fn matched(base: &[&str], diff: &[&str]) -> Vec<String> {
        let version = |(index, text): (usize, &&str)| {
            let [name, tier, code] = text.split(' ').collect::<Vec<_>>()[..] else { panic!("{text}") };
            let context = index as u32;
            let min_opts = tier == "Tier0";
            let id = ContextId { context, name: name.into(), tier: tier.into(), min_opts, ..ContextId::default() };
            Version::new(id, Outcome::Compiled(Default::default()), Listing::read(&code.replace(';', "\n")))
        };
        let builds = Sides::new(base, diff).map(|side| side.iter().enumerate().map(version).collect());
        let Matches { pairs, alone } = match_methods(builds, &[]);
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
    fn optimised_tiers_match_each_other_and_repeats_count_once() {
        assert_eq!(matched(&["M Tier0 a", "M Tier1 b", "M Tier1 b"], &["M FullOpts c"]), ["M=M", "-M"]);
    }

    #[test]
    fn a_repeat_is_the_counterpart_of_what_took_its_place() {
        assert_eq!(matched(&["M Tier1 a", "M Tier1 a"], &["M Tier1 a", "M Tier1 b"]), ["M=M", "M=M"]);
    }

    #[test]
    fn a_clear_change_of_tier_signature_name_or_class_is_paired() {
        for (old, new) in [
            ("A:M() Tier1 a", "A:M() Tier0 b"),
            ("A:M(int) Tier1 a", "A:M(int,bool) Tier1 b"),
            ("A:M(int) Tier1 a", "A:N(int) Tier1 b"),
            ("A:M() Tier1 a;b;c;d;e;f", "B:N() Tier1 a;b;c;d;e;f"),
            ("A:M() Tier1 a;b;c;d;e;f", "A:N(int) Tier1 a;b;c;d;e;g"),
            ("A`1[int]:M() Tier1 a;b;c;d;e;f", "B`1[int]:M() Tier1 a;b;c;d;e;g"),
        ] {
            assert!(matches!(&matched(&[old], &[new])[..], [pair] if pair.contains('=')), "{old} and {new}");
        }
    }

    #[test]
    fn a_doubtful_change_is_an_addition_and_a_removal() {
        for (old, new) in [
            (&["A:M() Tier1 a"][..], "A:N() Tier1 a"),
            (&["A:M(int) Tier1 a;b;c;d;e;f"], "B:M(int) Tier1 a;b;w;x;y;z"),
            (&["A:M[int](int) Tier1 a"], "A:M[long](long) Tier1 a"),
            (&["A:M(int) Tier1 a", "A:M(long) Tier1 b"], "A:M(float) Tier1 c"),
            (&["A:M(int) Tier1 a", "A:N(int) Tier1 b"], "A:O(int) Tier1 c"),
        ] {
            assert_eq!(matched(old, &[new]).len(), old.len() + 1, "{old:?} and {new}");
        }
    }
}
