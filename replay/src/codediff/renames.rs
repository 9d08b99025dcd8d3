//! Gives the base's code the names that the diff has for its methods and static fields, so that renaming one changes
//! none of its users.

use std::collections::{BTreeMap, HashMap, HashSet};

use jit_reports::Sides;
use jit_reports::listing::EntryKind;

use super::build::Version;
use super::facts::Facts;
use super::names::{MethodName, member, without_ordinals};
use crate::record::pmi::description::Field;

#[derive(Default)]
pub struct Renames {
    /// By a method's whole name, which tells overloads apart.
    methods: HashMap<String, String>,
    /// By `Class:member`, for all instantiations. The value is the member's own name.
    members: HashMap<String, String>,
}

impl Renames {
    /// A private field is renamed if its class loses as many of its type as it gains. They are paired in their order.
    pub fn of_fields(facts: Sides<&Facts>) -> Self {
        let fields = facts.map(|facts| &facts.description.fields);
        let names =
            fields.map(|fields| fields.iter().map(|field| without_ordinals(&field.name)).collect::<HashSet<_>>());
        let mut groups: BTreeMap<_, Sides<Vec<&Field>>> = BTreeMap::new();
        let is_only_in = |field: &&Field, others: &HashSet<String>| {
            field.is_private && !others.contains(&without_ordinals(&field.name))
        };
        let group = |field: &Field| {
            (without_ordinals(field.name.split(':').next().unwrap_or_default()), field.type_name.clone())
        };
        fields
            .base
            .iter()
            .filter(|old| is_only_in(old, &names.diff))
            .for_each(|old| groups.entry(group(old)).or_default().base.push(old));
        fields
            .diff
            .iter()
            .filter(|new| is_only_in(new, &names.base))
            .for_each(|new| groups.entry(group(new)).or_default().diff.push(new));
        let pairs = groups
            .values()
            .filter(|group| group.base.len() == group.diff.len())
            .flat_map(|group| group.base.iter().zip(&group.diff));
        let rename = |(old, new): (&&Field, &&Field)| {
            Some((without_ordinals(&old.name), without_ordinals(new.name.split_once(':')?.1)))
        };
        Self { members: pairs.filter_map(rename).collect(), ..Self::default() }
    }

    /// Adds the pairs that differ in name and not in signature.
    pub fn add_methods(&mut self, pairs: &[Sides<Version>], diff: &Facts) {
        for pair in pairs.iter().filter(|pair| pair.base.id.name != pair.diff.id.name) {
            let names = pair.map(|version| without_ordinals(&version.id.name));
            let parts = names.map(|name| MethodName::of(name));
            if names.base == names.diff || parts.base.signature != parts.diff.signature {
                continue;
            }
            if parts.base.class == parts.diff.class && diff.overloads(&names.base).is_empty() {
                self.members.insert(member(&names.base), parts.diff.method);
            }
            self.methods.insert(names.base, names.diff);
        }
    }

    /// The diff's spelling of a symbol of the base that has no ordinals, such as `value of Class[int]:field+8`.
    pub fn apply(&self, symbol: &str) -> String {
        let Some(colon) = symbol.find(':') else { return symbol.into() };
        let (prefix, name) = symbol.split_at(symbol[..colon].rfind(' ').map_or(0, |space| space + 1));
        if let Some(new) = self.methods.get(name) {
            return format!("{prefix}{new}");
        }
        let end = symbol[colon..].find(['[', '(', '+']).map_or(symbol.len(), |length| colon + length);
        match self.members.get(&member(&symbol[prefix.len()..end])) {
            Some(new) => format!("{}{new}{}", &symbol[..=colon], &symbol[end..]),
            None => symbol.into(),
        }
    }

    pub fn apply_to(&self, version: &mut Version) {
        let old_names = self.methods.keys().chain(self.members.keys());
        let mut own_names = old_names.filter_map(|name| name.split(':').nth(1)?.split(['[', '(']).next());
        if own_names.any(|name| version.code.contains(name)) {
            let mut listing = version.listing();
            listing.rename_symbols(|symbol| self.apply(symbol));
            for entry in
                listing.entries.iter_mut().filter(|entry| entry.kind == EntryKind::Mention && !entry.text.contains('"'))
            {
                entry.text = self.apply(&entry.text);
            }
            version.code = listing.code().to_string();
        }
        version.inlining.iter_mut().for_each(|decision| decision.callee = self.apply(&decision.callee));
    }

    pub fn is_empty(&self) -> bool {
        self.methods.is_empty() && self.members.is_empty()
    }
}
