//! Puts moves that are meant to happen at once into an order.

use super::{Location, Move};
use crate::ir::Type;

/// Drains `pending`, whose destinations all differ, into `ordered`. A cycle of registers is closed by swaps, and any
/// other through a slot from `temporary`.
pub fn order(pending: &mut Vec<Move>, ordered: &mut Vec<Move>, mut temporary: impl FnMut(Type) -> Location) {
    while !pending.is_empty() {
        let (before, mut index) = (pending.len(), 0);
        while let Some(&next) = pending.get(index) {
            if pending.iter().any(|other| other.from == next.to) {
                index += 1;
            } else {
                ordered.push(pending.remove(index));
            }
        }
        if pending.len() == before {
            break_cycle(pending, ordered, &mut temporary);
        }
    }
}

/// Only cycles are left, so each source is read by one move.
fn break_cycle(pending: &mut Vec<Move>, ordered: &mut Vec<Move>, temporary: &mut impl FnMut(Type) -> Location) {
    let between_registers = |next: &Move| matches!((next.to, next.from), (Location::Reg(_), Location::Reg(_)));
    let Some(index) = pending.iter().position(between_registers) else {
        let first = &mut pending[0];
        let saved = temporary(first.ty);
        ordered.push(Move::new(saved, std::mem::replace(&mut first.from, saved), first.ty));
        return;
    };
    let mut swap = Move { swap: true, ..pending.remove(index) };
    for reader in pending.iter_mut().filter(|other| other.from == swap.to) {
        reader.from = swap.from;
        swap.ty = swap.ty.max(reader.ty);
    }
    pending.retain(|other| other.to != other.from);
    ordered.push(swap);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::code::VReg;
    use crate::backend::registers::{Class, Reg};

    #[test]
    fn every_assignment_of_five_places_is_carried_out() {
        const PLACES: usize = 5;
        let location = |index: usize| match index {
            0..3 => Location::Reg(Reg::new(Class::General, index as u8)),
            _ => Location::Slot(VReg(index as u32)),
        };
        let index = |wanted| (0..).find(|&index| location(index) == wanted).unwrap();
        for choice in 0..PLACES.pow(PLACES as u32) {
            let source = |to: usize| choice / PLACES.pow(to as u32) % PLACES;
            let wanted = (0..PLACES).filter(|&to| source(to) != to);
            let mut pending = wanted.map(|to| Move::new(location(to), location(source(to)), Type::I64)).collect();
            let (mut ordered, mut contents) = (Vec::new(), (0..2 * PLACES).collect::<Vec<_>>());
            let mut fresh = PLACES..;
            order(&mut pending, &mut ordered, |_| location(fresh.next().unwrap()));
            for step in ordered {
                if step.swap {
                    contents.swap(index(step.to), index(step.from));
                } else {
                    contents[index(step.to)] = contents[index(step.from)];
                }
            }
            assert!((0..PLACES).all(|to| contents[to] == source(to)), "assignment {choice}");
        }
    }
}
