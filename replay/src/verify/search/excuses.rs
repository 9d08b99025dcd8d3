//! Differences for which neither JIT need be to blame.
//!
//! The base side sets the standard, so an input on which its own behaviour is not settled tells nothing. The diff side
//! is excused only on two pieces of evidence together: something in the IL or the run that allows a difference of some
//! kind, and an experiment which shows that this difference is of that kind. The method is then skipped, not passed,
//! and any other input can still make it a mismatch.

use anyhow::Result;

use super::{Difference, Effort, GENEROUS, Search, Trial, Verdict, contrast, doubtful};
use crate::verify::execute::{Conditions, Noise};
use crate::verify::gc::Moves;
use crate::verify::values::heap::OTHER_SPACING;
use crate::verify::values::inputs::{self, Chooser, Domain, Input};
use crate::verify::{Reason, Side};

/// A loop that goes round this often may use up the stops of a generous run.
const LARGE_BOUND: u64 = 1 << 10;

impl Search<'_, '_> {
    /// What the input tells instead, if it proves no mismatch.
    pub(super) fn excuse(&mut self, chooser: &Chooser, difference: &Difference) -> Result<Option<Trial>> {
        if self.is_base_unsettled(chooser, difference)? {
            return Ok(Some(Trial::Unknown(Reason::Uninitialised)));
        }
        let reason = if difference.has_timed_out() {
            self.is_only_slow(difference)?.then_some(Reason::Slow)
        } else if self.may_overread(difference) && self.diff_reads_unwritten_stack(chooser, difference)? {
            Some(Reason::Overread)
        } else if difference.is_broken() && self.agrees_on_a_clean_heap(chooser)? {
            Some(Reason::Unsafe)
        } else {
            self.needs_pinning(chooser)?.then_some(Reason::Unpinned)
        };
        Ok(reason.map(|reason| doubtful(reason, &difference.events)))
    }

    /// Code that fills a buffer on the stack through a raw pointer trusts its callees to end the loop in time, and
    /// overwrites its other locals if their results are made up. So it must mismatch with the real ones too.
    pub(super) fn confirm_with_real_callees(&mut self, verdict: Verdict, effort: Effort) -> Result<Verdict> {
        let Verdict::Mismatch(mismatch) = &verdict else { return Ok(verdict) };
        let has_buffer = self.program.followed().any(|method| method.has_localloc);
        if !has_buffer || !self.program.takes_unpinned_pointer()? || !self.program.follow_all() {
            return Ok(verdict);
        }
        Ok(match self.search(effort)? {
            confirmed @ Verdict::Mismatch(_) => confirmed,
            _ => Verdict::Doubtful(Reason::Unsafe, contrast(&mismatch.base, &mismatch.diff)),
        })
    }

    /// Whether a side behaves otherwise than it did in `difference`, under any of these conditions.
    fn varies(&mut self, side: Side, input: &Input, difference: &Difference, trials: [Conditions; 2]) -> Result<bool> {
        let usual = &difference.outcomes[side as usize];
        for conditions in trials {
            let again = self.execute(side, input, conditions)?;
            if !again.is_ok_and(|again| self.outcome(&again).first_difference(usual, Domain::Any).is_none()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether what the base side does changes with the noise, or with where its objects lie. All noise is alike to
    /// code that compares padding with zero, so it gets a clean stack too.
    fn is_base_unsettled(&mut self, chooser: &Chooser, difference: &Difference) -> Result<bool> {
        let Some(input) = self.build(chooser.fresh(), OTHER_SPACING).or_else(|| self.build(chooser.fresh(), 0)) else {
            return Ok(true);
        };
        let trials = [None, Some(0)].map(|stack_fill| Conditions { noise: Noise::OTHER, stack_fill, ..GENEROUS });
        self.varies(Side::Base, &input, difference, trials)
    }

    /// Whether right code might read stack that it never wrote. Nothing allows it to report that to the collector.
    fn may_overread(&self, difference: &Difference) -> bool {
        !difference.is_broken() && self.program.followed().any(|method| method.overread.is_some())
    }

    /// Only the stack varies, since nothing allows code to read a lost register or an object's old copy.
    fn diff_reads_unwritten_stack(&mut self, chooser: &Chooser, difference: &Difference) -> Result<bool> {
        let Some(input) = self.build(chooser.fresh(), 0) else { return Ok(false) };
        let trials = [0, Noise::OTHER.0].map(|fill| Conditions { stack_fill: Some(fill), ..GENEROUS });
        self.varies(Side::Diff, &input, difference, trials)
    }

    /// Unchecked code may load a reference from beyond its memory, and only one side need hold it across a call. If a
    /// side loads it from an object's old copy instead, the sides still differ, since only that one gets null.
    fn agrees_on_a_clean_heap(&mut self, chooser: &Chooser) -> Result<bool> {
        Ok(matches!(self.attempt(chooser, Conditions { heap_fill: Some(0), ..GENEROUS })?, Trial::Agrees(_)))
    }

    /// Whether the IL counts on its spans not moving, and the sides agree if they do not. Objects still move.
    fn needs_pinning(&mut self, chooser: &Chooser) -> Result<bool> {
        let steady = Conditions { moves: Moves::Objects, ..GENEROUS };
        Ok(matches!(self.attempt(chooser, steady)?, Trial::Agrees(_)) && self.program.takes_unpinned_pointer()?)
    }

    /// Whether the diff side may just have been in a long loop. Each access to a static is a stop, so a loop from which
    /// only the base side has hoisted one runs thousands of times slower. That takes a large bound, from the IL or from
    /// the input.
    fn is_only_slow(&mut self, difference: &Difference) -> Result<bool> {
        if !difference.doubts.is_out_of_stops {
            return Ok(false);
        }
        let is_large = |constant: &i64| constant.unsigned_abs() >= LARGE_BOUND;
        if self.program.followed().any(|method| method.constants.iter().any(is_large)) {
            return Ok(true);
        }
        let small = Chooser::new(inputs::with_small_numbers(&difference.choices), None);
        Ok(!matches!(self.attempt(&small, GENEROUS)?, Trial::Differs(_)))
    }
}
