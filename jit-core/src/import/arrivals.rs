//! The edges that wait for their targets to be imported, each with the stack that it carries.

use super::stack::Item;
use crate::ir::{Block, Table, define_index};

define_index!(ArrivalId, "arrival");

/// An edge whose target has no IR block yet.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub from: Block,
    pub edge: u32,
    pub stack: SavedStack,
    /// The next one in its list, if it is not the last.
    next: ArrivalId,
}

impl Arrival {
    pub fn new(from: Block, edge: usize, stack: SavedStack) -> Self {
        Self { from, edge: edge as u32, stack, next: ArrivalId(0) }
    }
}

/// A part of [`ArrivalPool::items`].
#[derive(Clone, Copy)]
pub struct SavedStack {
    start: u32,
    pub depth: u32,
}

/// A list of arrivals, in their order.
#[derive(Clone, Copy)]
pub struct Arrivals {
    first: ArrivalId,
    last: ArrivalId,
    pub count: u32,
}

pub struct ArrivalPool {
    arrivals: Table<ArrivalId, Arrival>,
    items: Vec<Item>,
}

impl ArrivalPool {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { arrivals: Table::with_capacity(capacity), items: Vec::with_capacity(capacity) }
    }

    #[inline]
    pub fn save(&mut self, stack: &[Item]) -> SavedStack {
        let saved = SavedStack { start: self.items.len() as u32, depth: stack.len() as u32 };
        stack.iter().for_each(|&item| self.items.push(item));
        saved
    }

    #[inline]
    pub fn item(&self, stack: SavedStack, position: u32) -> Item {
        self.items[(stack.start + position) as usize]
    }

    pub fn items(&self, stack: SavedStack) -> &[Item] {
        &self.items[stack.start as usize..][..stack.depth as usize]
    }

    /// Takes the first arrival off a list, which borrows nothing meanwhile.
    #[inline]
    pub fn pop(&self, list: &mut Arrivals) -> Option<Arrival> {
        list.count = list.count.checked_sub(1)?;
        let first = self.arrivals[list.first];
        list.first = first.next;
        Some(first)
    }

    #[inline]
    pub fn first(&self, list: Arrivals) -> Arrival {
        self.arrivals[list.first]
    }

    /// The list with one more at its end.
    #[inline]
    pub fn append(&mut self, list: Option<Arrivals>, arrival: Arrival) -> Arrivals {
        let last = self.arrivals.push(arrival);
        let Some(list) = list else { return Arrivals { first: last, last, count: 1 } };
        self.arrivals[list.last].next = last;
        Arrivals { first: list.first, last, count: list.count + 1 }
    }

    pub fn iter(&self, mut list: Arrivals) -> impl Iterator<Item = Arrival> {
        std::iter::from_fn(move || self.pop(&mut list))
    }
}
