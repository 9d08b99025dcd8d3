//! Sequentialises parallel moves.

use super::{Location, Move};
use crate::ir::Type;

/// Orders the moves from `start` on, whose destinations all differ. A cycle of registers is closed by swaps, and any
/// other through a slot from `temporary`.
#[inline(never)]
pub fn order(moves: &mut Vec<Move>, mut start: usize, mut temporary: impl FnMut(Type) -> Location) {
    while start + 1 < moves.len() {
        let ready = put_ready_first(&mut moves[start..]);
        if ready == 0 {
            break_cycle(moves, start, &mut temporary);
        }
        start += ready.max(1);
    }
}

/// Returns how many moves it found whose destination no later one reads.
fn put_ready_first(moves: &mut [Move]) -> usize {
    let mut ready = 0;
    for index in 0..moves.len() {
        let to = moves[index].to;
        if moves[ready..].iter().all(|other| other.from != to) {
            if index != ready {
                moves.swap(ready, index);
            }
            ready += 1;
        }
    }
    ready
}

/// Puts one move at `start`. Only cycles are left, so each source is read by one move.
#[cold]
fn break_cycle(moves: &mut Vec<Move>, start: usize, temporary: &mut dyn FnMut(Type) -> Location) {
    let between_registers = |next: &Move| next.to.as_reg().and(next.from.as_reg()).is_some();
    let Some(index) = moves[start..].iter().position(between_registers) else {
        let Move { from, ty, .. } = moves[start];
        let saved = temporary(ty);
        moves[start].from = saved;
        return moves.insert(start, Move::new(saved, from, ty));
    };
    moves.swap(start, start + index);
    let Move { to, from, ty, .. } = moves[start];
    let reader = start + moves[start..].iter().position(|other| other.from == to).expect("the move is in a cycle");
    moves[start] = Move { to, from, ty: ty.max(moves[reader].ty), swap: true };
    moves[reader].from = from;
    if moves[reader].to == from {
        moves.swap_remove(reader);
    }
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
            0..3 => Location::reg(Reg::new(Class::General, index as u8)),
            _ => Location::memory(VReg(index as u32)),
        };
        let index = |wanted| (0..).find(|&index| location(index) == wanted).unwrap();
        for choice in 0..PLACES.pow(PLACES as u32) {
            let source = |to: usize| choice / PLACES.pow(to as u32) % PLACES;
            let wanted = (0..PLACES).filter(|&to| source(to) != to);
            let mut ordered = wanted.map(|to| Move::new(location(to), location(source(to)), Type::I64)).collect();
            let mut contents: Vec<_> = (0..2 * PLACES).collect();
            let mut fresh = PLACES..;
            order(&mut ordered, 0, |_| location(fresh.next().unwrap()));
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
