//! Looks for an input on which the two sides' code behaves differently, and then for a smaller one.

mod excuses;
mod repeats;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::repeats::Repeats;
use super::execute::{Bench, Conditions, Noise, Program};
use super::gc::Moves;
use super::observer::Effect;
use super::outcome::{self, Doubts, Ending, Event, Outcome, Run};
use super::recording::shapes::Signature;
use super::values::inputs::{self, Choices, Chooser, Dice, Domain, Input};
use super::{Reason, Side};

const USUAL: Conditions = Conditions {
    time: Duration::from_millis(1),
    stops: 1_000,
    builds_exceptions: false,
    moves: Moves::Everything,
    noise: Noise::USUAL,
    stack_fill: None,
    heap_fill: None,
};
/// For sides that seem to differ under the usual conditions.
const GENEROUS: Conditions =
    Conditions { time: Duration::from_secs(1), stops: 40_000, builds_exceptions: true, ..USUAL };

/// A method is given up on after this many inputs that told nothing, and this many more for each that did.
const PATIENCE: usize = 12;
const PATIENCE_EARNED: usize = 3;
/// Inputs that run out of time are far dearer than the rest.
const MOST_TIMEOUTS: usize = 4;
const MOST_SHRINKING_STEPS: usize = 2000;

#[derive(Clone, Copy)]
pub struct Effort {
    pub seed: u64,
    pub inputs: u32,
}

pub enum Verdict {
    Agrees {
        /// On how many both sides ran to an end.
        inputs: usize,
        /// Whether others led where the code cannot be followed, so that some of its paths are unknown.
        is_partial: bool,
    },
    Skipped(Reason),
    /// Skipped, because of this difference, which may or may not be a JIT's fault.
    Doubtful(Reason, String),
    Mismatch(Mismatch),
    /// The sides compute other values, but only where the named operation has no single right result.
    Unspecified(String, Mismatch),
}

pub struct Mismatch {
    pub input: String,
    pub base: String,
    pub diff: String,
    /// Whether the sides agree if no object moves, which points at the GC info.
    pub needs_collection: bool,
    /// Whether the sides did the same things, with other values.
    is_in_values: bool,
}

/// What one input tells.
enum Trial {
    Agrees(Agreement),
    Unknown(Reason),
    /// The sides made the same calls with other effects, after a guess that may or may not be the cause.
    Doubtful(Reason, String),
    Differs(Box<Difference>),
}

#[derive(Clone, Copy)]
struct Agreement {
    returned: bool,
    has_chosen: bool,
}

struct Difference {
    events: [Event; 2],
    outcomes: [Outcome; 2],
    /// Those of the diff side's run.
    doubts: Doubts,
    /// Those that the arguments or either run depended on.
    choices: Choices,
    description: Vec<Effect>,
}

impl Difference {
    fn is_broken(&self) -> bool {
        self.events.iter().any(|event| event.ending().is_some_and(Ending::is_broken))
    }

    fn has_timed_out(&self) -> bool {
        self.events[Side::Diff as usize].ending() == Some(&Ending::TimedOut)
    }
}

fn contrast(base: &impl Display, diff: &impl Display) -> String {
    format!("base {base}; diff {diff}")
}

fn doubtful(reason: Reason, [base, diff]: &[Event; 2]) -> Trial {
    Trial::Doubtful(reason, contrast(&base.beside(diff), &diff.beside(base)))
}

pub struct Search<'a, 'c> {
    benches: &'a mut [Bench; 2],
    program: Program<'a, 'c>,
    signature: &'a Signature,
    domain: Domain,
    repeats: Repeats,
}

impl<'a, 'c> Search<'a, 'c> {
    pub fn new(benches: &'a mut [Bench; 2], program: Program<'a, 'c>, signature: &'a Signature) -> Self {
        Self { benches, program, signature, domain: Domain::Any, repeats: Repeats::default() }
    }

    pub fn run(&mut self, effort: Effort) -> Result<Verdict> {
        let verdict = self.search(effort)?;
        let mismatch = match self.confirm_with_real_callees(verdict, effort)? {
            Verdict::Mismatch(mismatch) if mismatch.is_in_values && !mismatch.needs_collection => mismatch,
            verdict => return Ok(verdict),
        };
        if self.program.has_undefined_lanes()? {
            return Ok(Verdict::Doubtful(Reason::UndefinedLanes, contrast(&mismatch.base, &mismatch.diff)));
        }
        let Some(operation) = self.program.unspecified_operation()? else { return Ok(Verdict::Mismatch(mismatch)) };
        // The difference is excused only if the sides do agree where the operation is defined.
        self.domain = Domain::Tame;
        Ok(match self.search(effort)? {
            Verdict::Agrees { .. } => Verdict::Unspecified(operation, mismatch),
            Verdict::Skipped(_) | Verdict::Doubtful(..) => Verdict::Mismatch(mismatch),
            verdict => verdict,
        })
    }

    fn search(&mut self, effort: Effort) -> Result<Verdict> {
        let mut compared = 0;
        let mut has_returned = false;
        let mut doubt = None;
        let mut unknown: BTreeMap<Reason, usize> = BTreeMap::new();
        for number in 0..effort.inputs {
            let dice = Dice {
                seed: xxh3_64_with_seed(&number.to_le_bytes(), effort.seed),
                constants: self.program.root().method.constants.clone(),
                domain: self.domain,
            };
            match self.trial(Chooser::new(Choices::new(), Some(dice)))? {
                Trial::Agrees(Agreement { returned, has_chosen }) => {
                    compared += 1;
                    has_returned |= returned;
                    if !has_chosen {
                        break;
                    }
                }
                Trial::Unknown(reason) => *unknown.entry(reason).or_default() += 1,
                Trial::Doubtful(reason, difference) => {
                    doubt = Some(Verdict::Doubtful(reason, difference));
                    *unknown.entry(reason).or_default() += 1;
                }
                Trial::Differs(difference) => return self.shrink(*difference).map(Verdict::Mismatch),
            }
            let is_hopeless = unknown.values().sum::<usize>() >= PATIENCE + PATIENCE_EARNED * compared;
            if is_hopeless || unknown.get(&Reason::Slow) == Some(&MOST_TIMEOUTS) {
                break;
            }
        }
        // An input that is too slow, or that the base itself cannot survive, is only a bad input.
        let is_partial = unknown.keys().any(|reason| !matches!(reason, Reason::Slow | Reason::Unsafe));
        // Getting no further than the checks of its arguments is not executing a method.
        let obstacle = unknown.into_iter().max_by_key(|&(_, count)| count).filter(|_| !has_returned);
        let skipped = obstacle.map(|(reason, _)| Verdict::Skipped(reason));
        Ok(doubt.or(skipped).unwrap_or(Verdict::Agrees { inputs: compared, is_partial }))
    }

    fn build(&self, chooser: Chooser, spacing: usize) -> Option<Input> {
        Input::build(self.signature, &self.program.knowledge.types, chooser, spacing)
    }

    fn execute(&mut self, side: Side, input: &Input, conditions: Conditions) -> Result<Result<Run, Reason>> {
        self.benches[side as usize].run(&mut self.program, self.signature, input, conditions)
    }

    fn outcome(&self, run: &Run) -> Outcome {
        Outcome::of(run, self.signature.result.as_ref(), &self.program.knowledge.types)
    }

    fn trial(&mut self, chooser: Chooser) -> Result<Trial> {
        let first = self.attempt(&chooser, USUAL)?;
        let Trial::Differs(difference) = first else { return Ok(first) };
        let chooser = Chooser::new(difference.choices, None);
        let second = self.attempt(&chooser, GENEROUS)?;
        let Trial::Differs(difference) = second else { return Ok(second) };
        Ok(self.excuse(&chooser, &difference)?.unwrap_or(Trial::Differs(difference)))
    }

    /// Runs both sides, and does so again for as long as that teaches us more about the program.
    fn attempt(&mut self, chooser: &Chooser, conditions: Conditions) -> Result<Trial> {
        loop {
            let version = self.program.version;
            let Some(input) = self.build(chooser.fresh(), 0) else { return Ok(Trial::Unknown(Reason::UnknownLayout)) };
            let trial = self.compare(&input, conditions)?;
            if self.program.version == version || matches!(trial, Trial::Agrees(_)) {
                return Ok(trial);
            }
        }
    }

    fn compare(&mut self, input: &Input, conditions: Conditions) -> Result<Trial> {
        let version = self.program.version;
        if let Some(agreement) = self.repeats.find(input, version) {
            return Ok(Trial::Agrees(agreement));
        }
        let base = match self.execute(Side::Base, input, conditions)? {
            Ok(Run { ending: Ending::TimedOut, .. }) => return Ok(Trial::Unknown(Reason::Slow)),
            // After that, nothing is defined.
            Ok(Run { ending: Ending::Strayed, .. }) => return Ok(Trial::Unknown(Reason::Unsafe)),
            Ok(base) => base,
            Err(reason) => return Ok(Trial::Unknown(reason)),
        };
        let diff = match self.execute(Side::Diff, input, conditions)? {
            Ok(diff) => diff,
            Err(reason) => return Ok(Trial::Unknown(reason)),
        };
        if let (Ending::Broke(one), Ending::Broke(other)) = (&base.ending, &diff.ending) {
            return Ok(Trial::Doubtful(Reason::BothBreakRules, contrast(one, other)));
        }
        if !diff.is_identical_to(&base) {
            let outcomes = [&base, &diff].map(|run| self.outcome(run));
            if let Some(events) = outcomes[0].first_difference(&outcomes[1], self.domain) {
                return Ok(Self::judge(input, [base, diff], outcomes, events));
            }
        }
        let agreement = Agreement {
            returned: matches!(base.ending, Ending::Returned(_)),
            has_chosen: [&input.chooser, &base.chooser, &diff.chooser].into_iter().any(Chooser::has_chosen),
        };
        self.repeats.add(input, version, [base.chooser, diff.chooser], agreement);
        Ok(Trial::Agrees(agreement))
    }

    /// What two runs tell that first differ in `events`.
    fn judge(input: &Input, [base, diff]: [Run; 2], outcomes: [Outcome; 2], events: [Event; 2]) -> Trial {
        let [one, other] = &events;
        if base.ending.is_broken() || diff.ending.is_broken() {
            let both_fail = (diff.ending == Ending::Strayed).then_some(Reason::BothBreakRules);
            if let Some(reason) = both_fail.or(base.doubts.broken_rule).or(diff.doubts.broken_rule) {
                return doubtful(reason, &events);
            }
        } else if let Some(reason) = one.excuse(other) {
            return if one.is_like(other) { doubtful(reason, &events) } else { Trial::Unknown(reason) };
        }
        let choosers = [&input.chooser, &base.chooser, &diff.chooser];
        let choices = choosers.into_iter().flat_map(Chooser::made).collect();
        let mut description = Vec::new();
        for effect in choosers.iter().flat_map(|chooser| &chooser.description) {
            if !description.contains(effect) {
                description.push(effect.clone());
            }
        }
        Trial::Differs(Box::new(Difference { events, outcomes, doubts: diff.doubts, choices, description }))
    }

    fn shrink(&mut self, mut difference: Difference) -> Result<Mismatch> {
        // Each try at a run that does not finish would cost the whole budget.
        let mut steps = if difference.has_timed_out() { 0 } else { MOST_SHRINKING_STEPS };
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            for path in difference.choices.clone().keys() {
                for choices in inputs::simplifications(&difference.choices, path, self.domain).into_iter().take(steps) {
                    steps -= 1;
                    if let Trial::Differs(smaller) = self.trial(Chooser::new(choices, None))?
                        && !smaller.has_timed_out()
                    {
                        difference = *smaller;
                        has_shrunk = true;
                        break;
                    }
                }
            }
        }
        let unmoved = Conditions { moves: Moves::Nothing, ..GENEROUS };
        let chooser = Chooser::new(difference.choices.clone(), None);
        // A callee may have become opaque since, so the difference is confirmed first.
        let needs_collection = !difference.has_timed_out()
            && matches!(self.attempt(&chooser, GENEROUS)?, Trial::Differs(_))
            && matches!(self.attempt(&chooser, unmoved)?, Trial::Agrees(_));
        let [base, diff] = difference.events;
        Ok(Mismatch {
            needs_collection,
            is_in_values: base.is_like(&diff) && base.ending() == diff.ending(),
            input: outcome::assignments(&difference.description),
            base: base.beside(&diff).to_string(),
            diff: diff.beside(&base).to_string(),
        })
    }
}
