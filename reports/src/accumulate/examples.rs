//! The diffs that are quickest to read, each kind of diff once.
//!
//! Instantiations of one generic method, or callers of one inlinee, often change in the very same way.

use std::cmp::Reverse;

use super::largest::relative_size;
use super::{Accumulator, Direction, Top};
use crate::diff::{edit_key, rough_key};
use crate::{Listings, Method};

/// As in SuperPMI, a change of fewer bytes than this makes the better example: it shows one thing.
const READABLE_CHANGE: u64 = 50;

/// Lower is better. Among methods with the same diff, the smallest ranks first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_sprawling: bool,
    relative_change: Reverse<u64>,
    base_bytes: u64,
}

impl Rank {
    fn of(method: &Method) -> Self {
        let bytes = method.metrics.code_bytes();
        Self {
            is_sprawling: bytes.delta().unsigned_abs() >= READABLE_CHANGE,
            relative_change: Reverse(relative_size(bytes.percent())),
            base_bytes: bytes.base,
        }
    }
}

pub struct Example {
    pub method: Method,
    /// How many methods have this diff.
    pub copies: u64,
    rough_key: u64,
    edit_key: u64,
}

impl Example {
    /// Whether a method loses and gains the same lines and bytes. Aligning is costly, so it is the last test.
    fn has_diff_of(&self, method: &Method, listings: &Listings) -> bool {
        self.method.metrics.code_bytes().delta() == method.metrics.code_bytes().delta()
            && self.rough_key == rough_key(listings)
            && self.edit_key == edit_key(listings)
    }
}

pub struct Examples([Top<Rank, Example>; 3]);

impl Examples {
    pub(super) fn new(per_direction: usize) -> Self {
        Self(Direction::ALL.map(|_| Top::new(per_direction)))
    }

    pub fn best(&self, direction: Direction) -> impl Iterator<Item = &Example> {
        self.0[direction as usize].iter()
    }

    /// Counts the methods that have the diff of each example.
    pub(super) fn copies(&mut self) -> impl Accumulator<Method> {
        |method: &Method| {
            let Some(listings) = &method.listings else { return };
            let best = &mut self.0[Direction::of(method.metrics.code_bytes()) as usize];
            if let Some(example) = best.iter_mut().find(|example| example.has_diff_of(method, listings)) {
                example.copies += 1;
            }
        }
    }
}

impl Accumulator<Method> for Examples {
    fn add(&mut self, method: &Method) {
        let best = &mut self.0[Direction::of(method.metrics.code_bytes()) as usize];
        let rank = Rank::of(method);
        let Some(listings) = method.listings.as_ref().filter(|_| best.has_room_for(&rank)) else { return };
        let same_diff = best.iter().find(|example| example.has_diff_of(method, listings));
        match same_diff.map(|example| (Rank::of(&example.method), example.method.id.clone())) {
            Some((known, _)) if known <= rank => return,
            Some((_, worse)) => best.retain(|example| example.method.id != worse),
            None => {}
        }
        best.offer(rank, || Example {
            method: method.clone(),
            copies: 0,
            rough_key: rough_key(listings),
            edit_key: edit_key(listings),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ContextId, RecordWriter, Sides};

    #[test]
    fn the_same_edit_in_other_surroundings_is_one_example() {
        let listing = |lines: &str| lines.split(';').map(|line| format!("       {line}\n")).collect::<String>();
        let mut writer = RecordWriter::default();
        let diffs = [
            ("push rax;mov eax, 1;ret", "push rax;ret"),
            // These two gain and lose nothing, yet are different edits.
            ("inc eax;dec ebx;ret", "dec ebx;inc eax;ret"),
            ("neg eax;not ebx;ret", "not ebx;neg eax;ret"),
            ("pop rax;mov eax, 1;int3", "pop rax;int3"),
        ];
        for (context, (base, diff)) in (1..).zip(diffs) {
            let id = ContextId { context, ..ContextId::default() };
            let listings = Some(Sides::new(listing(base), listing(diff)));
            writer.push(&Method { id, listings, ..Method::default() }).unwrap();
        }
        let methods = writer.finish().unwrap();
        let mut examples = Examples::new(9);
        super::super::feed(&methods, &mut [&mut examples]).unwrap();
        super::super::feed(&methods, &mut [&mut examples.copies()]).unwrap();
        assert_eq!(Vec::from_iter(examples.best(Direction::Stayed).map(|example| example.copies)), [2, 1, 1]);
    }
}
