//! Joins the results of shards, or of different collections, into one.

use std::io;

use super::Saved;
use crate::{CollectionTotals, Comparison, Replay, Source, Subject, Timing};

#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error("they differ in {what}: {first} and {second}")]
    Mismatch { what: String, first: String, second: String },
    #[error("both cover {0}")]
    Overlap(String),
    #[error("one is a replay and the other a comparison")]
    Kinds,
    #[error("a result of `measure` is whole, and is joined with no other")]
    Measured,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Saved {
    /// The result that one run over both parts would have given.
    pub fn join(self, other: Self) -> Result<Self, JoinError> {
        match (self, other) {
            (Self::Comparison(mut first), Self::Comparison(second)) => {
                first.absorb(*second).map(|()| Self::Comparison(first))
            }
            (Self::Replay(mut first), Self::Replay(second)) => first.absorb(*second).map(|()| Self::Replay(first)),
            _ => Err(JoinError::Kinds),
        }
    }
}

impl Comparison {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        if self.execution.is_some() || other.execution.is_some() {
            return Err(JoinError::Measured);
        }
        same_subject("the base", &self.setup.sides.base, &other.setup.sides.base)?;
        same_subject("the diff", &self.setup.sides.diff, &other.setup.sides.diff)?;
        same_setting("target", &self.setup.target, &other.setup.target)?;
        same_setting("the contexts chosen", &self.setup.selection, &other.setup.selection)?;
        same("meter", self.summary.meter, other.summary.meter)?;
        let verifies = |part: &Self| if part.verification.is_some() { "given" } else { "not given" };
        same("--verify", verifies(self), verifies(&other))?;
        self.verification.iter_mut().zip(other.verification.clone()).for_each(|(own, more)| own.absorb(more));
        // Each part's times are a pair from one run, so their sums can be compared, but only if every part has them.
        let are_timed = self.is_timed() && other.is_timed();
        let is_new = |name: &str| self.collections.iter().all(|known| known.source.name != name);
        // Every shard of a collection lists the same methods.
        self.not_compiled.extend(other.not_compiled.into_iter().filter(|method| is_new(&method.collection)));
        for CollectionTotals { source, min_opts, full_opts } in other.collections {
            match self.collections.iter_mut().find(|known| known.source.name == source.name) {
                Some(known) => {
                    known.source.absorb(source)?;
                    known.min_opts += &min_opts;
                    known.full_opts += &full_opts;
                }
                None => self.collections.push(CollectionTotals { source, min_opts, full_opts }),
            }
        }
        self.findings.extend(other.findings);
        self.resolved.extend(other.resolved);
        self.inventories.extend(other.inventories);
        // A verdict on a part says nothing of the whole.
        self.gate = None;
        self.profile = None;
        self.repair = match (self.repair.take(), other.repair) {
            (Some(first), Some(second)) if !first.contains(&second) => Some(format!("{first} && {second}")),
            (first, second) => first.or(second),
        };
        add_notes(&mut self.notes, other.notes);
        if are_timed {
            self.timing.absorb(other.timing);
        } else {
            self.timing = Timing::default();
        }
        for (sums, counts) in [
            (&mut self.attribution.functions, other.attribution.functions),
            (&mut self.attribution.passes, other.attribution.passes),
        ] {
            counts.into_iter().for_each(|(name, count)| *sums.entry(name).or_default() += count);
        }
        other.causes.iter().for_each(|totals| self.causes.add(totals));
        self.methods.append(other.methods)?;
        self.left_out.append(other.left_out)?;
        self.added.append(other.added)?;
        self.removed.append(other.removed)?;
        self.unchanged.append(other.unchanged)?;
        self.unread_files.extend(other.unread_files);
        self.summary.unknown += other.summary.unknown;
        self.settle();
        Ok(())
    }

    /// Whether the times cover all that was compared.
    fn is_timed(&self) -> bool {
        self.summary.totals.compared == 0 || !self.timing.is_empty()
    }
}

impl Replay {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        same_subject("the JIT", &self.jit, &other.jit)?;
        same_setting("target", &self.target, &other.target)?;
        same_setting("the contexts chosen", &self.selection, &other.selection)?;
        let is_new = |name: &str| self.collections.iter().all(|known| known.name != name);
        self.not_compiled.extend(other.not_compiled.into_iter().filter(|method| is_new(&method.collection)));
        for source in other.collections {
            match self.collections.iter_mut().find(|known| known.name == source.name) {
                Some(known) => known.absorb(source)?,
                None => self.collections.push(source),
            }
        }
        add_notes(&mut self.notes, other.notes);
        self.compile_nanoseconds = self.compile_nanoseconds.saturating_add(other.compile_nanoseconds);
        self.summary.absorb(&other.summary);
        self.methods.append(other.methods)?;
        self.settle();
        Ok(())
    }
}

impl Source {
    fn absorb(&mut self, other: Self) -> Result<(), JoinError> {
        same(&format!("the contents of {}", self.name), &self.digest, &other.digest)?;
        let (Some(shards), Some(more)) = (&mut self.shards, other.shards) else {
            return Err(JoinError::Overlap(format!("the same contexts of {}", self.name)));
        };
        same("the number of shards", shards.count, more.count)?;
        if let Some(index) = shards.present.intersection(&more.present).next() {
            return Err(JoinError::Overlap(format!("shard {index}/{} of {}", shards.count, self.name)));
        }
        shards.present.extend(more.present);
        if shards.present.iter().copied().eq(1..=shards.count) {
            self.shards = None;
        }
        Ok(())
    }
}

fn same<T: PartialEq + ToString>(what: &str, first: T, second: T) -> Result<(), JoinError> {
    if first == second {
        return Ok(());
    }
    Err(JoinError::Mismatch { what: what.into(), first: first.to_string(), second: second.to_string() })
}

fn same_setting(what: &str, first: &Option<String>, second: &Option<String>) -> Result<(), JoinError> {
    same(what, first.as_deref().unwrap_or("the default"), second.as_deref().unwrap_or("the default"))
}

fn same_subject(what: &str, first: &Subject, second: &Subject) -> Result<(), JoinError> {
    let describe = |subject: &Subject| format!("{subject} ({})", subject.build);
    if first.same_as(second) { Ok(()) } else { same(what, describe(first), describe(second)) }
}

fn add_notes(notes: &mut Vec<String>, more: Vec<String>) {
    for note in more {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
