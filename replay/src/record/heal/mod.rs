//! `--heal`: recording again the contexts that a comparison's JITs miss, with both of them rehearsed.
//!
//! Handles mean something only within one process, so no answer can be added to an old context. The whole context is
//! replaced by a new recording of the same request, under the same number.

mod requests;
mod source;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jit_collections::{CopyError, Origin, Replacement};

use self::source::Source;
use crate::engine::compare::CompareArgs;
use crate::engine::corpus::{Corpus, CorpusArgs, Member};
use crate::engine::jits::JitArgs;
use crate::engine::workers::{NoCode, Pool, WorkerArgs};
use crate::host::output;
use crate::meters::Metering;

/// How many of the contexts that were not healed are named.
const NAMED_CONTEXTS: usize = 5;

#[derive(Args)]
#[command(next_help_heading = "Healing")]
pub struct HealArgs {
    /// First record again the contexts that either side misses, and rewrite their collections. They keep their numbers
    #[arg(long)]
    heal: bool,

    /// With --heal, the command that a program's recording was made of
    #[arg(last = true, requires = "heal", value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl HealArgs {
    /// With `--heal`, heals the collections for the comparison that `compare` describes. It speaks on standard error.
    pub fn run(&self, compare: &CompareArgs) -> Result<()> {
        if !self.heal {
            return Ok(());
        }
        let corpus = Corpus::open(&compare.corpus)?;
        let (jits, _) = compare.resolve(&corpus)?;
        let sides = [jits.base, jits.diff].map(|jit| Pool::new(jit, Metering::PLAIN.meter, &[], &compare.workers));
        let healer = Healer { sides, workers: &compare.workers, jits: &compare.jits, command: &self.command };
        // Whatever is in the way is reported before any program runs or any file changes.
        let mut cases = Vec::new();
        for (member, missed) in corpus.members.iter().zip(healer.missed(&corpus)?) {
            if !missed.is_empty() {
                let count = missed.len();
                let case = healer.examine(member, missed);
                cases
                    .push(case.with_context(|| format!("cannot heal the {count} missed contexts of {}", member.name))?);
            }
        }
        cases
            .iter()
            .try_for_each(|case| healer.heal(case).with_context(|| format!("cannot heal {}", case.path.display())))
    }
}

struct Healer<'a> {
    sides: [Pool; 2],
    workers: &'a WorkerArgs,
    jits: &'a JitArgs,
    command: &'a [OsString],
}

/// A collection with misses, and how to record them again.
struct Case<'a> {
    member: &'a Member,
    path: &'a Path,
    origins: Vec<Origin>,
    missed: Vec<u32>,
    sources: Vec<Source<'a>>,
}

impl<'a> Healer<'a> {
    /// For each collection, the indices of the chosen contexts that either side misses.
    fn missed(&self, corpus: &Corpus) -> Result<Vec<Vec<u32>>> {
        let batches = self.workers.map_batches(corpus, |batch| {
            let [base, diff] = self.sides.each_ref().map(|side| side.compile(batch.member, batch.indices));
            let mut missed = Vec::new();
            for ((index, base), diff) in batch.indices.iter().zip(base?).zip(diff?) {
                if [base, diff].iter().any(|side| matches!(side.result, Err(NoCode::Missing(_)))) {
                    missed.push(*index);
                }
            }
            Ok((batch.member.name.clone(), missed))
        })?;
        let of_member = |member: &Member| {
            batches.iter().filter(|(name, _)| *name == member.name).flat_map(|(_, missed)| missed).copied().collect()
        };
        Ok(corpus.members.iter().map(of_member).collect())
    }

    fn examine(&self, member: &'a Member, missed: Vec<u32>) -> Result<Case<'a>> {
        let Some(path) = member.path.as_deref() else {
            bail!("it is built into this program; heal a copy of collections/bundled.jrc (docs/reference/recording.md)")
        };
        // The new file would be whole, and so hide the loss.
        ensure!(!member.collection.is_cut_off(), "it is cut off, so record it again");
        output::check_writable(path)?;
        let origins = member.collection.origins().with_context(|| member.unreadable())?;
        let sources = Source::all(member, path, &origins, &missed, self.command, self.jits)?;
        Ok(Case { member, path, origins, missed, sources })
    }

    fn heal(&self, case: &Case) -> Result<()> {
        let Case { member, path, missed, .. } = case;
        output::note(&format!("Recording {} missed contexts of {} again.", missed.len(), path.display()));
        let mut origins = case.origins.clone();
        let mut recordings = Vec::new();
        let mut replacements = BTreeMap::new();
        let mut still_missed = 0;
        for source in &case.sources {
            let sides = self.sides.each_ref().map(|side| &side.jit);
            let (file, conditions) =
                source.record(&origins[source.origin].conditions, sides, &output::scratch_folder(path))?;
            origins[source.origin].conditions = conditions;
            let Some(file) = file else { continue };
            let mut corpus = Corpus::open(&CorpusArgs { collections: vec![file.path()], ..Default::default() })?;
            let pairs = requests::pair(&member.collection, &source.missed, &corpus.members[0].collection)?;
            corpus.members[0].chosen = pairs.keys().copied().collect();
            let incurable = self.missed(&corpus)?.remove(0);
            still_missed += incurable.len();
            for (new, old) in pairs.into_iter().filter(|(new, _)| incurable.binary_search(new).is_err()) {
                replacements.insert(old as usize, Replacement { recording: recordings.len(), context: new as usize });
            }
            recordings.push(corpus.members.remove(0).collection);
        }
        if !replacements.is_empty() {
            output::write_collection(path, |writer| {
                match member.collection.copy_replacing(writer, origins, &recordings, &replacements) {
                    Err(CopyError::Reading(error)) => Err(error).context(member.unreadable()),
                    Err(CopyError::Writing(error)) => Err(error).context("cannot write it"),
                    Ok(()) => Ok(()),
                }
            })?;
        }
        output::note(&format!("Healed {} of {} contexts in {}.", replacements.len(), missed.len(), path.display()));
        let left =
            Vec::from_iter(missed.iter().copied().filter(|index| !replacements.contains_key(&(*index as usize))));
        if !left.is_empty() {
            output::note(&unhealed(member, &left, still_missed)?);
        }
        Ok(())
    }
}

/// Says why the contexts `left` stay unknown. `still_missed` of them were recorded again to no avail.
fn unhealed(member: &Member, left: &[u32], still_missed: usize) -> Result<String> {
    let causes = [
        (left.len() - still_missed, "were not compiled again with the same IL, tier and JIT settings"),
        (still_missed, "ask what cannot be asked without changing what the program does"),
    ];
    let causes = causes.iter().filter(|(count, _)| *count > 0).map(|(count, cause)| format!("{count} {cause}"));
    let first = member.ids(&left[..left.len().min(NAMED_CONTEXTS)])?;
    let names = first.iter().map(|id| format!("#{} {}", id.context, id.name.escape_debug()));
    let more = if left.len() > NAMED_CONTEXTS { ", ..." } else { "" };
    Ok(format!(
        "warning: {} contexts stay unknown ({}): {}{more}",
        left.len(),
        Vec::from_iter(causes).join("; "),
        Vec::from_iter(names).join(", ")
    ))
}
