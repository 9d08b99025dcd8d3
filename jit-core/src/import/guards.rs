//! Guards: tests for what the profile expects, each with code of its own, in front of the code that serves any case.
//!
//! The paths start with the same stack and join like those of a branch in the IL. Since the last path serves any case,
//! a guard may always fail; see [`Flags::GUARD`].

use jit_ee::{ClassHandle, ResolvedToken, TypeCompare};

use super::Importer;
use super::arrivals::{Arrivals, SavedStack};
use super::casts::Cast;
use super::profile::{Guess, Sampled};
use super::stack::{Item, Known};
use crate::error::Result;
use crate::ir::{Cond, Flags, Type, Value};
use crate::session::Counter;

/// A site that runs less often than this for each call of the method is not worth a guard.
pub const LEAST_WEIGHT: f32 = 0.02;
/// Only a site that runs this often gets more than one.
pub const WEIGHT_FOR_SEVERAL: f32 = 0.25;
const MOST_CAST_GUARDS: usize = 3;
/// The least share of the samples for one guard of a cast, and for all of them together.
const LEAST_CAST_SHARE: f32 = 0.12;
const LEAST_CAST_COVERAGE: f32 = 0.5;
/// A histogram is a few samples, so it never shows that a guard cannot fail.
const SUREST: f32 = 0.998;
/// Histograms leave out nulls.
const NULL_SHARE: f32 = 0.05;

pub struct Fork {
    stack: SavedStack,
    weight: f32,
    /// The share of the runs that no guard has taken so far.
    left: f32,
    ends: Option<Arrivals>,
}

impl Importer<'_, '_, '_> {
    pub(super) fn fork(&mut self) -> Fork {
        self.function.is_profiled = true;
        Fork { stack: self.arrivals.save(&self.stack), weight: self.frame.weight, left: 1.0, ends: None }
    }

    /// Imports a path for the `share` of the fork's runs in which `condition` holds, and goes on where it does not.
    pub(super) fn guarded(
        &mut self,
        fork: &mut Fork,
        condition: Value,
        share: f32,
        path: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let likelihood = (share / fork.left).min(SUREST);
        let region = self.region();
        self.frame.weight = fork.weight * fork.left * likelihood;
        fork.left *= 1.0 - likelihood;
        let hit = self.function.new_block(region, self.frame.weight);
        let miss = self.function.new_block(region, fork.weight * fork.left);
        self.emit().branch(condition, hit, miss);
        self.function.blocks[self.block].set_likelihood(likelihood);
        self.block = hit;
        path(self)?;
        self.end_guarded_path(fork);
        self.block = miss;
        self.frame.weight = fork.weight * fork.left;
        self.stack.extend_from_slice(self.arrivals.items(fork.stack));
        Ok(())
    }

    fn end_guarded_path(&mut self, fork: &mut Fork) {
        if std::mem::take(&mut self.frame.ended) {
            return self.stack.clear();
        }
        let end = self.depart();
        fork.ends = Some(self.arrivals.append(fork.ends, end));
    }

    /// Ends the last path. What is known of its top item holds for all, since it serves any case.
    pub(super) fn join_fork(&mut self, mut fork: Fork) -> Result<()> {
        let known = self.stack.last().map_or(Known::Nothing, |item| item.known());
        let region = self.region();
        self.end_guarded_path(&mut fork);
        self.frame.weight = fork.weight;
        self.frame.ended = fork.ends.is_none();
        fork.ends.map_or(Ok(()), |ends| self.join_paths(ends, region, fork.weight))?;
        if let Some(Item::Value(_, described @ Known::Nothing)) = self.stack.last_mut()
            && matches!(known, Known::Class { exact: false, .. })
        {
            *described = known;
        }
        Ok(())
    }

    /// Whether the object has exactly that class. It throws if the object is null.
    pub(super) fn class_guard(&mut self, object: Value, class: ClassHandle) -> Value {
        let actual = self.method_table(object);
        self.function.insts[actual].flags |= Flags::GUARD;
        let expected = self.function.address(class.0);
        self.emit().compare(Cond::Eq, actual, expected)
    }

    /// Samples the object of a cast, or casts it under a guard. Returns whether that has imported the cast.
    #[inline(never)]
    pub(super) fn cast_by_profile(&mut self, token: &ResolvedToken, cast: Cast) -> Result<bool> {
        let Item::Value(object, _) = self.peek(0)? else { return Ok(false) };
        if self.is_probed() && !self.runtime.is_exact_type(token.class) {
            self.sample(object, Sampled::Class);
        }
        let likely = self.likely_casts(object, token, cast);
        if likely.is_empty() {
            return Ok(false);
        }
        let null = self.function.int(Type::Ref, 0);
        let give = |result: Value| move |this: &mut Self| this.pop().map(|_| this.push(result));
        let mut fork = self.fork();
        if !self.function.is_non_null(object) {
            let is_null = self.emit().compare(Cond::Eq, object, null);
            self.guarded(&mut fork, is_null, NULL_SHARE, give(null))?;
        }
        let not_null = fork.left;
        for (guess, fits) in likely {
            self.session.count(Counter::GuardedCasts, 1);
            let guard = self.class_guard(object, ClassHandle(guess.handle));
            self.guarded(&mut fork, guard, guess.share * not_null, give(if fits { object } else { null }))?;
        }
        self.cast_at_run_time(token, cast)?;
        self.join_fork(fork).map(|()| true)
    }

    /// The classes that are worth a guard, and whether each passes the cast.
    fn likely_casts(&mut self, object: Value, token: &ResolvedToken, cast: Cast) -> Vec<(Guess, bool)> {
        let is_open = self.frame.weight >= LEAST_WEIGHT && self.session.options.enable.guards;
        if !is_open || self.type_of(object) != Type::Ref {
            return Vec::new();
        }
        let mut guesses = self.guesses(Sampled::Class);
        guesses.truncate(if self.tapered_weight() >= WEIGHT_FOR_SEVERAL { MOST_CAST_GUARDS } else { 1 });
        guesses.retain(|guess| guess.share >= LEAST_CAST_SHARE);
        if guesses.iter().map(|guess| guess.share).sum::<f32>() < LEAST_CAST_COVERAGE {
            return Vec::new();
        }
        guesses.into_iter().filter_map(|guess| Some((guess, self.guarded_verdict(guess, token, cast)?))).collect()
    }

    fn guarded_verdict(&mut self, guess: Guess, token: &ResolvedToken, cast: Cast) -> Option<bool> {
        let class = ClassHandle(guess.handle);
        // In these cases the code for any case starts with the same test.
        if class == token.class && cast == Cast::CastClass || self.runtime.is_exact_type(token.class) {
            return None;
        }
        let verdict = if class == token.class {
            TypeCompare::MUST
        } else {
            self.runtime.compare_types_for_cast(class, token.class)
        };
        let fits = match verdict {
            TypeCompare::MUST => true,
            TypeCompare::MUST_NOT if cast == Cast::IsInstance => false,
            _ => return None,
        };
        self.session.decisions.allow(|| format!("guard of a cast for {class:?}")).then_some(fits)
    }
}
