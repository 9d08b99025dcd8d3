//! How many sites of each sort one call of a method passes, over all the paths on which it returns.

use std::collections::HashMap;

use jit_reports::{FindingKind, Site};

use super::flow::Paths;

/// Each sort takes a walk over the code, so a method with more is not counted.
const MAX_SORTS: usize = 32;

/// A set of counts, with bit N for N. The highest bit stands for any more, too.
type Counts = u8;
const MANY: Counts = 1 << (Counts::BITS - 1);

#[derive(Default)]
pub struct PerCall {
    /// By kind and subject.
    sorts: HashMap<(FindingKind, String), Counts>,
    pub always_allocates: bool,
}

impl PerCall {
    /// Each of `sites` comes with the index of its instruction.
    pub fn new(paths: &Paths, sites: &[(usize, Site)]) -> Self {
        let mut sorts: HashMap<(FindingKind, String), Vec<usize>> = HashMap::new();
        for (index, site) in sites.iter().filter(|(_, site)| site.kind != FindingKind::Call) {
            sorts.entry((site.kind, site.subject.clone())).or_default().push(*index);
        }
        if sorts.is_empty() {
            return Self::default();
        }
        if sorts.len() > MAX_SORTS {
            sorts.clear();
        }
        let successors = paths.successors();
        let allocations: Vec<usize> = sites.iter().filter(|(_, site)| site.kind.allocates()).map(|it| it.0).collect();
        Self {
            sorts: sorts.into_iter().map(|(sort, indices)| (sort, count(&successors, &indices))).collect(),
            always_allocates: !allocations.is_empty() && count(&successors, &allocations) & 1 == 0,
        }
    }

    /// Whether no path here passes more sites like `site` than every path of `other` does.
    pub fn never_exceeds(&self, other: &Self, site: &Site) -> bool {
        let sort = (site.kind, site.subject.clone());
        let (Some(&own), Some(&others)) = (self.sorts.get(&sort), other.sorts.get(&sort)) else { return false };
        own < MANY && own.ilog2() <= others.trailing_zeros()
    }
}

/// Never empty. Any count is possible if no path returns, and any more if one of `sites` is reached only by a throw.
fn count(successors: &[Vec<usize>], sites: &[usize]) -> Counts {
    let end = successors.len();
    let mut is_site = vec![false; end];
    sites.iter().for_each(|&index| is_site[index] = true);
    let mut before: Vec<Counts> = vec![0; end + 1];
    before[0] = 1;
    let mut pending: Vec<usize> = vec![0];
    while let Some(index) = pending.pop() {
        let Some(nexts) = successors.get(index) else { continue };
        let after = if is_site[index] { (before[index] << 1) | (before[index] & MANY) } else { before[index] };
        for &next in nexts {
            if before.get(next).is_some_and(|&known| (known | after) != known) {
                before[next] |= after;
                pending.push(next);
            }
        }
    }
    let has_others = sites.iter().any(|&index| before[index] == 0 || successors[index].is_empty());
    match before[end] {
        0 => Counts::MAX,
        counts if has_others => counts | MANY,
        counts => counts,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_count_apart_and_loops_without_end() {
        let diamond = [vec![1, 2], vec![3], vec![3], vec![4]];
        assert_eq!(count(&diamond, &[1]), 0b11);
        assert_eq!(count(&diamond, &[1, 2]), 0b10);
        assert_eq!(count(&diamond, &[0, 1]), 0b110);
        assert_eq!(count(&[vec![0, 1]], &[0]), 0b1111_1110);
        assert_eq!(count(&[vec![2], vec![2]], &[1]), MANY | 1);
    }
}
