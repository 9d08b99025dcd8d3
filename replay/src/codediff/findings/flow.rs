//! What a method's control flow says about each instruction: whether it only leads to a throw, and which loop it is in.

use std::ops::RangeInclusive;

use jit_reports::listing::{Callee, Entry, EntryKind, Flow, Label, Line, Listing, Piece};

/// How many instructions may set up the call with which a failed check throws.
const SETUP_INSTRUCTIONS: usize = 8;

pub struct Paths<'a> {
    listing: &'a Listing,
    /// For each instruction, what it calls.
    pub callees: Vec<Option<Callee<'a>>>,
    /// For each instruction, how many loops are around it. Nothing if it cannot be reached, or only leads to a throw.
    pub depths: Vec<Option<u8>>,
    /// The stretches between a jump backwards and its target, shortest first.
    pub loops: Vec<RangeInclusive<usize>>,
    /// The index at which the handlers start, which follow all the other code. Nothing if the listing has no clauses.
    first_handler: Option<usize>,
}

impl<'a> Paths<'a> {
    /// A JIT takes a call to return unless it has read the callee, so `never_returns` knows more than the listing does.
    pub fn new(listing: &'a Listing, never_returns: impl Fn(&str) -> bool) -> Self {
        let code = &listing.instructions;
        let mut callees = vec![None; code.len()];
        listing.calls().for_each(|call| callees[call.index] = Some(call.callee));
        let standings = listing.blocks.iter().flat_map(|block| block.instructions.clone().map(|_| block.standing));
        let mut depths: Vec<_> =
            standings.map(|standing| standing.loop_depth.filter(|_| !standing.only_throws)).collect();
        for index in 0..code.len() {
            if depths[index].is_some() && matches!(callees[index], Some(Callee::Method(name)) if never_returns(name)) {
                depths[index] = None;
            }
        }
        // The second pass settles the paths that jump backwards on their way.
        for index in (0..code.len()).rev().chain((0..code.len()).rev()) {
            let is_cold = |next: usize| depths.get(next).is_some_and(Option::is_none);
            let leads_to_throw = match code[index].effect.flow {
                Flow::Next => is_cold(index + 1),
                Flow::Jump(target) => is_cold(target as usize),
                Flow::Branch(target) => is_cold(index + 1) && is_cold(target as usize),
                _ => false,
            };
            if leads_to_throw {
                depths[index] = None;
            }
        }
        let stretch = |index: usize| Some(code[index].effect.flow.branch_target()? as usize..=index);
        let mut loops: Vec<_> = (0..code.len()).filter(|&index| depths[index] > Some(0)).filter_map(stretch).collect();
        loops.retain(|stretch| !stretch.is_empty());
        loops.sort_by_key(|stretch| stretch.end() - stretch.start());
        let handler = listing.entries.iter().filter_map(handler_of).min();
        let block = listing.blocks.iter().find(|block| handler.is_some() && block.label == handler);
        Self { listing, callees, depths, loops, first_handler: block.map(|block| block.instructions.start) }
    }

    pub fn is_in_handler(&self, index: usize) -> bool {
        self.first_handler.is_some_and(|first| index >= first)
    }

    pub fn is_in_loop(&self, index: usize) -> bool {
        self.depths[index] > Some(0)
    }

    /// The index among `loops` of the innermost one around an instruction.
    pub fn loop_of(&self, index: usize) -> Option<usize> {
        self.is_in_loop(index).then(|| self.loops.iter().position(|stretch| stretch.contains(&index)))?
    }

    /// The routine that throws if the branch at `index` goes the wrong way.
    pub fn failure_of(&self, index: usize) -> Option<&'a str> {
        let Flow::Branch(target) = self.listing.instructions[index].effect.flow else { return None };
        let start = [target as usize, index + 1].into_iter().find(|&next| self.depths.get(next) == Some(&None))?;
        let next = |&at: &usize| match self.listing.instructions.get(at)?.effect.flow {
            Flow::Next => Some(at + 1),
            Flow::Jump(target) => Some(target as usize),
            _ => None,
        };
        let mut path = std::iter::successors(Some(start), next).take(SETUP_INSTRUCTIONS);
        match path.find_map(|at| *self.callees.get(at)?)? {
            Callee::Method(name) | Callee::Helper(name) => Some(name),
            Callee::Funclet | Callee::Unknown { .. } => None,
        }
    }
}

/// A clause names the two ends of its `try`, and then the start of its filter or handler.
fn handler_of(entry: &Entry) -> Option<Label> {
    let mut labels = Vec::new();
    if entry.kind == EntryKind::Clause {
        Line::Entry(entry).for_each_piece(|piece| {
            if let Piece::Label(label) = piece {
                labels.push(label);
            }
        });
    }
    labels.get(2).copied()
}
