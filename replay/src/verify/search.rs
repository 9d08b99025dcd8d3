//! Looks for an input on which the two sides' code behaves differently, and then for a smaller one.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Reason;
use super::call::Noise;
use super::execute::{Budget, Executor};
use super::heap::OTHER_SPACING;
use super::inputs::{self, Choices, Dice, Domain, Input};
use super::outcome::{self, Ending, Outcome, Run};
use super::shapes::Signature;

const BASE: usize = 0;
const DIFF: usize = 1;

const BUDGET: Budget = Budget { time: Duration::from_millis(1), stops: 400, builds_exceptions: false };
/// For sides that seem to differ within the usual budget.
const LAST_CHANCE: Budget = Budget { time: Duration::from_secs(1), stops: 40_000, builds_exceptions: true };

/// A method is given up on after this many inputs that told nothing, and this many more for each that did.
const PATIENCE: usize = 10;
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
    /// With the number of inputs on which both sides ran to an end.
    Agrees(usize),
    Skipped(Reason),
    Mismatch(Mismatch),
    /// The sides compute other values, but only where the named operation has no single right result.
    Unspecified(String, Mismatch),
}

pub struct Mismatch {
    pub input: String,
    pub base: String,
    pub diff: String,
    both_returned: bool,
}

enum Trial {
    Agrees { returned: bool },
    Unknown(Reason),
    Differs([Outcome; 2]),
}

pub struct Search<'a, 'm> {
    pub executor: Executor<'a, 'm>,
    pub signature: &'a Signature,
    pub constants: &'a [i64],
    pub domain: Domain,
}

impl Search<'_, '_> {
    pub fn run(&mut self, effort: Effort) -> Result<Verdict> {
        let mismatch = match self.search(effort)? {
            Verdict::Mismatch(mismatch) if mismatch.both_returned => mismatch,
            verdict => return Ok(verdict),
        };
        let Some(operation) = self.executor.unspecified_operation()? else { return Ok(Verdict::Mismatch(mismatch)) };
        // The difference is excused only if the sides do agree where the operation is defined.
        self.domain = Domain::Tame;
        Ok(match self.search(effort)? {
            Verdict::Agrees(_) => Verdict::Unspecified(operation, mismatch),
            Verdict::Skipped(_) => Verdict::Mismatch(mismatch),
            verdict => verdict,
        })
    }

    fn search(&mut self, effort: Effort) -> Result<Verdict> {
        let (mut compared, mut returned) = (0, false);
        let mut unknown: BTreeMap<Reason, usize> = BTreeMap::new();
        for number in 0..effort.inputs {
            let dice = Dice {
                seed: xxh3_64_with_seed(&number.to_le_bytes(), effort.seed),
                constants: self.constants,
                domain: self.domain,
            };
            let Some(input) = self.build(&Choices::new(), Some(dice)) else {
                *unknown.entry(Reason::UnknownLayout).or_default() += 1;
                continue;
            };
            match self.trial(&input)? {
                Trial::Agrees { returned: this_time } => (compared, returned) = (compared + 1, returned || this_time),
                Trial::Unknown(reason) => *unknown.entry(reason).or_default() += 1,
                Trial::Differs(outcomes) => return self.shrink(input, outcomes).map(Verdict::Mismatch),
            }
            let is_hopeless = unknown.values().sum::<usize>() >= PATIENCE + PATIENCE_EARNED * compared;
            if input.arguments.is_empty() || is_hopeless || unknown.get(&Reason::Slow) == Some(&MOST_TIMEOUTS) {
                break;
            }
        }
        // Getting no further than the checks of its arguments is not executing a method.
        Ok(match unknown.into_iter().max_by_key(|&(_, count)| count) {
            Some((reason, _)) if !returned => Verdict::Skipped(reason),
            _ => Verdict::Agrees(compared),
        })
    }

    fn build(&self, choices: &Choices, dice: Option<Dice>) -> Option<Input> {
        inputs::build(self.signature, &self.executor.types, choices, dice, 0)
    }

    fn outcome(&self, run: Run, input: &Input) -> Outcome {
        Outcome::of(run, input, self.signature.result.as_ref(), &self.executor.types)
    }

    fn trial(&mut self, input: &Input) -> Result<Trial> {
        let first = self.attempt(input, BUDGET)?;
        let Trial::Differs(_) = first else { return Ok(first) };
        // Once more, with time to spare, and with what the callees just reached have told about the memory.
        let second = self.attempt(input, LAST_CHANCE)?;
        let Trial::Differs(outcomes) = second else { return Ok(second) };
        // What the base side does must not depend on the noise, nor on where its objects lie.
        let moved = inputs::build(self.signature, &self.executor.types, &input.choices, None, OTHER_SPACING);
        let moved = moved.as_ref().unwrap_or(input);
        let again = self.executor.run(BASE, moved, Noise::OTHER, LAST_CHANCE)?;
        let is_repeatable = again.is_ok_and(|again| self.outcome(again, moved) == outcomes[BASE]);
        Ok(if is_repeatable { Trial::Differs(outcomes) } else { Trial::Unknown(Reason::Uninitialised) })
    }

    fn attempt(&mut self, input: &Input, budget: Budget) -> Result<Trial> {
        let base = match self.executor.run(BASE, input, Noise::USUAL, budget)? {
            Ok(Run { ending: Ending::TimedOut, .. }) => return Ok(Trial::Unknown(Reason::Slow)),
            // After that, nothing is defined.
            Ok(Run { ending: Ending::Strayed, .. }) => return Ok(Trial::Unknown(Reason::Unsafe)),
            Ok(base) => base,
            Err(reason) => return Ok(Trial::Unknown(reason)),
        };
        let agreement = Trial::Agrees { returned: matches!(base.ending, Ending::Returned(_)) };
        let [base, diff] = match self.executor.run(DIFF, input, Noise::USUAL, budget)? {
            Ok(diff) if diff.is_identical_to(&base) => return Ok(agreement),
            Ok(diff) => [base, diff].map(|run| self.outcome(run, input)),
            Err(reason) => return Ok(Trial::Unknown(reason)),
        };
        let agree = diff.agrees_with(&base) || self.domain == Domain::Tame && diff.is_close_to(&base);
        Ok(if agree { agreement } else { Trial::Differs([base, diff]) })
    }

    fn shrink(&mut self, mut input: Input, mut outcomes: [Outcome; 2]) -> Result<Mismatch> {
        // Each try at a run that does not finish would cost the whole budget.
        let mut steps = if outcomes[DIFF].ending == Ending::TimedOut { 0 } else { MOST_SHRINKING_STEPS };
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            for path in input.choices.clone().keys() {
                for choices in inputs::simplifications(&input.choices, path, self.domain).into_iter().take(steps) {
                    steps -= 1;
                    let Some(smaller) = self.build(&choices, None) else { continue };
                    if let Trial::Differs(found) = self.trial(&smaller)?
                        && found[DIFF].ending != Ending::TimedOut
                    {
                        (input, outcomes, has_shrunk) = (smaller, found, true);
                        break;
                    }
                }
            }
        }
        let both_returned = outcomes.iter().all(|outcome| matches!(outcome.ending, Ending::Returned(_)));
        let [base, diff] = outcomes;
        Ok(Mismatch {
            both_returned,
            input: outcome::assignments(&input.description),
            base: base.beside(&diff).to_string(),
            diff: diff.beside(&base).to_string(),
        })
    }
}
