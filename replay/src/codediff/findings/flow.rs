//! What a method's control flow says about each instruction: whether it only leads to a throw, and which loop it is in.

use std::ops::Range;

use jit_reports::listing::{Callee, Entry, EntryKind, Flow, Label, Line, Listing, Piece};

/// How many instructions may set up the call with which a failed check throws.
const SETUP_INSTRUCTIONS: usize = 8;

pub struct Paths<'a> {
    listing: &'a Listing,
    /// For each instruction, what it calls.
    pub callees: Vec<Option<Callee<'a>>>,
    /// For each instruction, how many loops are around it. Nothing if it cannot be reached, or only leads to a throw.
    pub depths: Vec<Option<u8>>,
    /// For each instruction, the innermost loop around it.
    loops: Vec<Option<u32>>,
    /// The index at which the handlers start, which follow all the other code. Nothing if the listing has no clauses.
    first_handler: Option<usize>,
    /// The code of each `try` whose `catch` can go on without a throw, and the class that it catches.
    catches: Vec<(Range<usize>, &'a str)>,
}

impl<'a> Paths<'a> {
    /// A JIT takes a call to return unless it has read the callee, so `never_returns` knows more than the listing does.
    pub fn new(listing: &'a Listing, never_returns: impl Fn(&str) -> bool) -> Self {
        let code = &listing.instructions;
        let mut callees = vec![None; code.len()];
        listing.calls().for_each(|call| callees[call.index] = Some(call.callee));
        let standings = listing.blocks.iter().flat_map(|block| block.instructions.clone().map(|_| block.standing));
        let loops = standings.clone().map(|standing| standing.innermost_loop).collect();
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
        let handler = listing.entries.iter().filter_map(clause_labels).map(|[_, _, handler]| handler).min();
        let first_handler = handler.and_then(|label| start_of(listing, label));
        let catches = catches(listing, &depths);
        Self { listing, callees, depths, loops, first_handler, catches }
    }

    /// Whether the method surely catches an exception of `class` that is thrown at `index`, and goes on.
    pub fn is_caught(&self, index: usize, class: &str) -> bool {
        let fitting = [class, "System.Exception", "System.Object"];
        self.catches.iter().any(|(code, caught)| code.contains(&index) && fitting.contains(caught))
    }

    /// Where control goes from each instruction, unless something throws. The index after the last stands for a return.
    pub fn successors(&self) -> Vec<Vec<usize>> {
        let code = &self.listing.instructions;
        let case = |entry: &Entry| match entry.kind {
            EntryKind::Case { target, .. } => start_of(self.listing, target),
            _ => None,
        };
        let cases: Vec<usize> = self.listing.entries.iter().filter_map(case).collect();
        let successors = |index: usize| match code[index].effect.flow {
            _ if self.depths[index].is_none() => Vec::new(),
            Flow::Next | Flow::Address(_) => vec![index + 1],
            Flow::Branch(target) => vec![index + 1, target as usize],
            Flow::Jump(target) => vec![target as usize],
            Flow::Switch => cases.clone(),
            Flow::TailCall | Flow::Return => vec![code.len()],
            Flow::Trap => Vec::new(),
        };
        (0..code.len()).map(successors).collect()
    }

    pub fn is_in_handler(&self, index: usize) -> bool {
        self.first_handler.is_some_and(|first| index >= first)
    }

    pub fn is_in_loop(&self, index: usize) -> bool {
        self.depths[index] > Some(0)
    }

    pub fn loop_of(&self, index: usize) -> Option<u32> {
        self.loops[index].filter(|_| self.is_in_loop(index))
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

fn start_of(listing: &Listing, label: Label) -> Option<usize> {
    listing.blocks.iter().find(|block| block.label == Some(label)).map(|block| block.instructions.start)
}

fn catches<'a>(listing: &'a Listing, depths: &[Option<u8>]) -> Vec<(Range<usize>, &'a str)> {
    let mut catches = Vec::new();
    for entry in &listing.entries {
        let Some(labels) = clause_labels(entry) else { continue };
        let [Some(start), Some(end), Some(handler)] = labels.map(|label| start_of(listing, label)) else { continue };
        let class = entry.text.split_once(" catch ").and_then(|(_, rest)| rest.split(' ').next());
        let goes_on = depths.get(handler).is_some_and(Option::is_some);
        catches.extend(class.filter(|_| goes_on).map(|class| (start..end, class)));
    }
    // The outermost `catch` of an `async` method only hands the exception to its task.
    if listing.header.name.contains(":MoveNext(") && listing.header.name.contains(">d") {
        catches.pop();
    }
    catches
}

/// A clause names the two ends of its `try`, and then the start of its filter or handler.
fn clause_labels(entry: &Entry) -> Option<[Label; 3]> {
    let mut labels = Vec::new();
    if entry.kind == EntryKind::Clause {
        Line::Entry(entry).for_each_piece(|piece| {
            if let Piece::Label(label) = piece {
                labels.push(label);
            }
        });
    }
    labels.first_chunk::<3>().copied()
}
