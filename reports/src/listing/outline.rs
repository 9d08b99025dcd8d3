//! What instructions do, without their operands, and the metrics that follow from that.
//!
//! Most methods are the same on both sides of a comparison and nobody reads them. A disassembler can find their
//! outline several times faster than their listing, and both give the same metrics.

use super::loops;
use crate::Metrics;

/// How many times an instruction is assumed to run for each loop around it.
const LOOP_WEIGHT: u64 = 8;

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

impl Class {
    /// Rough cycles on a current out-of-order core. Only the ratios matter.
    fn cost(self) -> u64 {
        match self {
            Self::Padding => 0,
            Self::Plain | Self::Unreadable { .. } => 1,
            Self::Memory => 2,
            Self::Call => 4,
            Self::Slow => 16,
        }
    }
}

impl Outline {
    /// All but `code_bytes`.
    pub fn metrics(&self) -> Metrics {
        tally(self.effects.iter().copied().zip(loops::depths(self)))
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

/// How many times code at this loop depth is assumed to run.
pub(super) fn weight(loop_depth: Option<u8>) -> u64 {
    loop_depth.map_or(0, |depth| LOOP_WEIGHT.pow(depth.into()))
}

/// The metrics of instructions that have these effects and loop depths.
pub(super) fn tally(instructions: impl Iterator<Item = (Effect, Option<u8>)>) -> Metrics {
    let mut metrics = Metrics::default();
    for (Effect { class, accesses_frame, .. }, loop_depth) in instructions {
        metrics.instructions += u64::from(class != Class::Padding);
        metrics.stack_accesses += u64::from(accesses_frame);
        metrics.weighted_cost += class.cost() * weight(loop_depth);
        if let Class::Unreadable { bytes } = class {
            *metrics.counters.entry(UNREADABLE_COUNTER.into()).or_default() += u64::from(bytes);
        }
    }
    metrics
}
