//! What instructions do, without their operands, and the metrics that follow from that.
//!
//! Most methods are the same on both sides of a comparison and nobody reads them. A disassembler can find their
//! outline several times faster than their listing, and both give the same metrics.

use super::frequency::Runs;
use super::loops;
use crate::Metrics;

/// The counter that shows when the other metrics rest on code that could not all be decoded.
const UNREADABLE_COUNTER: &str = "unreadable_bytes";

/// A method's control flow. Places in the code are indices of instructions.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// One for each instruction.
    pub effects: Vec<Effect>,
    /// In the order of their jumps.
    pub cases: Vec<Case>,
    /// Where the runtime may enter the code, apart from its start: handlers, and the places at which they resume.
    pub entry_points: Vec<u32>,
}

/// One edge from a [`Flow::Switch`].
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub jump: u32,
    pub target: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub flow: Flow,
    pub class: Class,
    /// What it calls, if it is a call or a tail call to other code than the method's own.
    pub call: Option<CallKind>,
    /// Reads or writes the frame through a memory operand.
    pub accesses_frame: bool,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// On to the next, after taking the address of other code or calling it as a funclet.
    Address(u32),
    Branch(u32),
    Jump(u32),
    /// A jump through one of the method's tables.
    Switch,
    /// A jump to another method, or to an address in a register that comes from no known table.
    TailCall,
    Return,
    /// A breakpoint, which JITs put after a call that does not return.
    Trap,
}

/// What kind of work an instruction is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Plain,
    Memory,
    Call,
    /// A division or a square root.
    Slow,
    /// No-ops that align a loop. They are not counted as instructions.
    Padding,
    Unreadable {
        bytes: u8,
    },
}

/// What is known of a call without the names of methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// To a fixed target, perhaps through a cell that holds its address.
    Direct,
    /// To a target that is found at run time: a virtual or interface method, a delegate, a function pointer.
    Indirect,
    /// To a helper that makes an object, an array or a box.
    Allocation,
    /// To the helper that throws for an index out of range.
    RangeCheckFailure,
}

impl CallKind {
    /// The kind of a call to the helper whose name is `CORINFO_HELP_` and then `name`.
    pub fn of_helper(name: &str) -> Self {
        match name.trim_start_matches("READYTORUN_") {
            "RNGCHKFAIL" => Self::RangeCheckFailure,
            name if name.starts_with("NEW") || name.starts_with("BOX") => Self::Allocation,
            _ => Self::Direct,
        }
    }
}

/// What the control flow says about an instruction or a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// How many loops are around it. Nothing if control cannot reach it.
    pub loop_depth: Option<u8>,
    /// The innermost of them, by a number that no other loop of the method has.
    pub innermost_loop: Option<u32>,
    /// Whether every path from it ends in a throw.
    pub only_throws: bool,
    pub runs: Runs,
}

impl Flow {
    pub fn target(self) -> Option<u32> {
        match self {
            Self::Address(target) | Self::Branch(target) | Self::Jump(target) => Some(target),
            Self::Next | Self::Switch | Self::TailCall | Self::Return | Self::Trap => None,
        }
    }

    /// The target, if control may go there.
    pub fn branch_target(self) -> Option<u32> {
        self.target().filter(|_| self.ends_block())
    }

    /// The same flow to another target. Nothing stands for a place outside the method.
    pub fn retargeted(self, target: Option<u32>) -> Self {
        match (self, target) {
            (Self::Address(_), Some(target)) => Self::Address(target),
            (Self::Branch(_), Some(target)) => Self::Branch(target),
            (Self::Jump(_), Some(target)) => Self::Jump(target),
            (Self::Jump(_), None) => Self::TailCall,
            (Self::Address(_) | Self::Branch(_), None) => Self::Next,
            (Self::Next | Self::Switch | Self::TailCall | Self::Return | Self::Trap, _) => self,
        }
    }

    pub fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Address(_) | Self::Branch(_))
    }

    pub fn ends_block(self) -> bool {
        !matches!(self, Self::Next | Self::Address(_))
    }
}

impl Effect {
    /// Rough cycles on a current out-of-order core. Only the ratios matter.
    pub(super) fn cost(self) -> f64 {
        match (self.call, self.class) {
            (Some(CallKind::Allocation), _) => 32.0,
            (Some(CallKind::Indirect), _) => 6.0,
            (_, Class::Padding) => 0.0,
            (_, Class::Plain | Class::Unreadable { .. }) => 1.0,
            (_, Class::Memory) => 2.0,
            (_, Class::Call) => 4.0,
            (_, Class::Slow) => 16.0,
        }
    }
}

impl Outline {
    /// All but `code_bytes`.
    pub fn metrics(&self) -> Metrics {
        tally(|index| self.effects[index], loops::analyse(self, None).standings.into_iter())
    }

    /// Where the instruction at `index` may jump to.
    pub(super) fn jump_targets(&self, index: usize) -> impl Iterator<Item = usize> {
        let flow = self.effects[index].flow;
        let cases = if flow == Flow::Switch { &self.cases[..] } else { &[] };
        let cases = cases[cases.partition_point(|case| (case.jump as usize) < index)..].iter();
        let cases = cases.take_while(move |case| case.jump as usize == index).map(|case| case.target);
        flow.branch_target().into_iter().chain(cases).map(|target| target as usize)
    }
}

/// The metrics of the instructions that have these `standings`, and whose effects are found by index.
pub(super) fn tally(effect: impl Fn(usize) -> Effect, standings: impl Iterator<Item = Standing>) -> Metrics {
    let mut metrics = Metrics::default();
    let mut cost = 0.0;
    let mut calls = [0; 4];
    let mut failures = Vec::new();
    let mut branches = Vec::new();
    for (index, Standing { loop_depth, only_throws, runs, .. }) in standings.enumerate() {
        let Effect { flow, class, call, accesses_frame } = effect(index);
        metrics.instructions += u64::from(class != Class::Padding);
        metrics.stack_accesses += u64::from(accesses_frame);
        cost += effect(index).cost() * runs.per_call();
        if let Class::Unreadable { bytes } = class {
            *metrics.counters.entry(UNREADABLE_COUNTER.into()).or_default() += u64::from(bytes);
        }
        match (call, flow) {
            _ if loop_depth.is_none() => {}
            (Some(CallKind::RangeCheckFailure), _) => failures.push(index),
            (Some(kind), _) if !only_throws => calls[kind as usize] += 1,
            (_, Flow::Branch(target)) => branches.push([target as usize, index + 1]),
            _ => {}
        }
    }
    let fails = |&start: &usize| failures.last().is_some_and(|&last| runs_into(start, last, &failures, &effect));
    Metrics {
        weighted_cost: cost.round() as u64,
        allocations: Some(calls[CallKind::Allocation as usize]),
        range_checks: Some(branches.iter().filter(|successors| successors.iter().any(fails)).count() as u64),
        calls: Some(calls.iter().sum()),
        indirect_calls: Some(calls[CallKind::Indirect as usize]),
        ..metrics
    }
}

/// Whether control goes from `start` straight to one of `calls`, of which `last` is the highest index.
fn runs_into(start: usize, last: usize, calls: &[usize], effect: impl Fn(usize) -> Effect) -> bool {
    /// Loading a helper's address takes at most this many instructions.
    const SETUP_INSTRUCTIONS: usize = 5;
    let is_setup = |&index: &usize| effect(index).flow == Flow::Next && effect(index).class != Class::Call;
    let end = (start..=last).take(SETUP_INSTRUCTIONS + 1).find(|index| !is_setup(index));
    end.is_some_and(|end| calls.binary_search(&end).is_ok())
}
