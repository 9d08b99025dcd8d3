//! Groups methods whose diffs are identical, as instantiations of one generic method or callers of one inlinee are.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Alignment;
use super::align::{hash_line, line_key};
use crate::{Listings, Method};

/// Methods that lose the same lines, gain the same lines and change by the same number of bytes. Never empty.
pub struct Group<'a> {
    pub methods: Vec<&'a Method>,
}

impl<'a> Group<'a> {
    /// The method that stands for all: the smallest, whose diff is the quickest to read.
    pub fn example(&self) -> &'a Method {
        self.methods[0]
    }
}

/// Groups the methods that have listings, in the order of their examples.
pub fn group<'a>(methods: impl IntoIterator<Item = &'a Method>) -> Vec<Group<'a>> {
    // Aligning is the costly part, so it is kept for methods that a cheap digest cannot tell apart.
    let mut candidates: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for method in methods {
        if let Some(listings) = &method.listings {
            let key = (method.metrics.code_bytes().delta(), rough_key(listings));
            candidates.entry(key).or_default().push((method, listings));
        }
    }
    let mut groups: Vec<_> = candidates.into_values().flat_map(|similar| split(&similar)).collect();
    for group in &mut groups {
        group.methods.sort_by_key(|method| (method.metrics.base.code_bytes, &method.id));
    }
    groups.sort_by_key(|group| &group.example().id);
    groups
}

/// A hash of the lines gained less the lines lost, whatever their order.
pub fn rough_key(listings: &Listings) -> u64 {
    let sums = listings.read().map(|listing| listing.lines().map(line_key).fold(0, u64::wrapping_add));
    sums.diff.wrapping_sub(sums.base)
}

fn split<'a>(similar: &[(&'a Method, &'a Listings)]) -> Vec<Group<'a>> {
    if let [(method, _)] = similar {
        return vec![Group { methods: vec![method] }];
    }
    let mut by_edits: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(method, listings) in similar {
        by_edits.entry(edit_key(listings)).or_default().push(method);
    }
    by_edits.into_values().map(|methods| Group { methods }).collect()
}

/// A hash of the rows that change, in order.
pub fn edit_key(listings: &Listings) -> u64 {
    let mut hasher = DefaultHasher::new();
    for row in Alignment::new(&listings.read()).rows.into_iter().filter(|row| row.changed) {
        for line in [row.base, row.diff] {
            line.is_some().hash(&mut hasher);
            line.into_iter().for_each(|line| hash_line(line, &mut hasher));
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sides;

    #[test]
    fn the_same_edit_in_other_surroundings_is_one_group() {
        let method = |base: &str, diff: &str| Method {
            listings: Some(Sides::new(base.replace(';', "\n"), diff.replace(';', "\n"))),
            ..Default::default()
        };
        let methods = [
            method("push;mov a;ret", "push;ret"),
            method("nop;mov a;int3", "nop;int3"),
            // These two gain and lose nothing, yet are different edits.
            method("a;b;ret", "b;a;ret"),
            method("c;d;ret", "d;c;ret"),
        ];
        let mut sizes: Vec<_> = group(&methods).iter().map(|group| group.methods.len()).collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [1, 1, 2]);
    }
}
