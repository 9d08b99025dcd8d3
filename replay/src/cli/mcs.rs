//! `mcs`: looking after collections.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, Subcommand};
use jit_collections::{CopyError, Coverage, Fate, PoolCopy, Process, Summary, Tier};

use crate::engine::corpus::{Corpus, CorpusArgs, Member};
use crate::host::output;

/// List, merge, cut down and check collections
#[derive(Args)]
#[command(after_help = "Example:\n  jit-replay mcs extract app.jrc -m 'Parser:Next*' -o repro.jrc")]
pub struct Mcs {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Print each context's number, tier, IL bytes, recorded code bytes and name
    #[command(after_help = "Example:\n  jit-replay mcs list app.jrc -m 'Parser:*'")]
    List(CorpusArgs),

    /// Join collections, leaving out contexts that repeat an earlier one
    #[command(after_help = "Example:\n  jit-replay mcs merge first.jrc second.jrc -o all.jrc")]
    #[command(mut_arg("collections", |argument| argument.required(true)))]
    Merge(Edit),

    /// Copy the chosen contexts, with the part of the pool that concerns them
    #[command(after_help = "Example:\n  jit-replay mcs extract app.jrc -c 1234 -o repro.jrc")]
    #[command(group = choice())]
    Extract(Cut),

    /// Copy all but the chosen contexts, with the part of the pool that concerns the rest
    #[command(after_help = "Example:\n  jit-replay mcs strip app.jrc -c failing.mcl -o clean.jrc")]
    #[command(group = choice())]
    Strip(Cut),

    /// Read every block, and say what each collection holds
    #[command(after_help = "Example:\n  jit-replay mcs check recordings/")]
    Check {
        /// Collections, or folders of them [default: the bundled collection]
        #[arg(value_name = "C")]
        collections: Vec<PathBuf>,
    },
}

#[derive(Args)]
struct Edit {
    #[command(flatten)]
    corpus: CorpusArgs,

    /// The collection to write, which may be one of those read
    #[arg(short, long, value_name = "F.jrc")]
    output: PathBuf,
}

#[derive(Args)]
struct Cut {
    #[command(flatten)]
    edit: Edit,

    /// Keep all shared answers, so that a JIT misses exactly where it does on the original. They include names and IL
    /// from the contexts that are left out
    #[arg(long)]
    whole_pool: bool,
}

fn choice() -> ArgGroup {
    ArgGroup::new("choice").required(true).multiple(true).args(["methods", "contexts", "shard"])
}

impl Mcs {
    pub fn run(self) -> Result<ExitCode> {
        match self.verb {
            Verb::List(corpus) => list(&open(&corpus)?)?,
            Verb::Merge(edit) => merge(&edit)?,
            Verb::Extract(cut) => {
                cut.edit.copy(cut.pool(), Coverage::Contexts, |candidate| keep_if(candidate.is_chosen))?
            }
            Verb::Strip(cut) => strip(cut)?,
            Verb::Check { collections } => {
                Corpus::open(&CorpusArgs { collections, ..Default::default() })?.members.iter().try_for_each(check)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Contexts repeat each other only if they were compiled by the same JIT with the same settings.
fn merge(edit: &Edit) -> Result<()> {
    let mut seen = HashMap::<_, HashSet<u64>>::new();
    edit.copy(PoolCopy::Surveyed, Coverage::Assemblies, |Candidate { is_chosen, summary, process }| {
        if !is_chosen {
            return Fate::Dropped;
        }
        let jit = (process.jit_build_id.clone(), BTreeMap::from_iter(process.replayed_settings()));
        if seen.entry(jit).or_default().insert(summary.identity) { Fate::Kept } else { Fate::Duplicate }
    })
}

fn strip(mut cut: Cut) -> Result<()> {
    let selection = &mut cut.edit.corpus.selection;
    // A list of failures is empty when all is well, and stripping it makes a plain copy.
    let strips_nothing = selection.contexts.as_ref().is_some_and(|set| set.up_to(u32::MAX).next().is_none());
    if strips_nothing {
        *selection = Default::default();
    }
    cut.edit.copy(cut.pool(), Coverage::Assemblies, |candidate| keep_if(strips_nothing || !candidate.is_chosen))
}

fn keep_if(is_wanted: bool) -> Fate {
    if is_wanted { Fate::Kept } else { Fate::Dropped }
}

/// A context that may be copied.
struct Candidate<'a> {
    /// Whether the command's selection has it.
    is_chosen: bool,
    summary: &'a Summary,
    process: &'a Process,
}

impl Cut {
    fn pool(&self) -> PoolCopy {
        if self.whole_pool { PoolCopy::Whole } else { PoolCopy::Surveyed }
    }
}

/// A name from a file or a folder, as text that cannot move the cursor or start a line of its own.
fn plain(name: impl std::fmt::Display) -> String {
    name.to_string().replace(char::is_control, "\u{FFFD}")
}

fn open(args: &CorpusArgs) -> Result<Corpus> {
    let corpus = Corpus::open(args)?;
    corpus.notes().iter().for_each(|note| output::note(&format!("warning: {}", plain(note))));
    Ok(corpus)
}

fn list(corpus: &Corpus) -> Result<()> {
    for member in corpus.members.iter().filter(|member| !member.chosen.is_empty()) {
        let mut text = if corpus.members.len() > 1 { format!("{}:\n", plain(&member.name)) } else { String::new() };
        let indices = || member.chosen.iter().map(|index| *index as usize);
        for (index, summary) in indices().zip(member.collection.summaries_of(indices())) {
            let Summary { name, tier, il_size, code_size, .. } = summary.with_context(|| member.unreadable())?;
            let code_size = code_size.map_or("failed".into(), |size| size.to_string());
            let name = plain(name);
            writeln!(text, "{:>7}  {:<18} {il_size:>6} {code_size:>7}  {name}", index + 1, tier.name())?;
        }
        output::print(&text)?;
    }
    Ok(())
}

impl Edit {
    /// Writes the contexts that `fate` keeps.
    fn copy(&self, pool: PoolCopy, coverage: Coverage, mut fate: impl FnMut(Candidate) -> Fate) -> Result<()> {
        let corpus = open(&self.corpus)?;
        let count = output::write_collection(&self.output, |writer| {
            for member in &corpus.members {
                let copied = member.collection.copy_to(writer, pool, coverage, |index, summary, process| {
                    fate(Candidate {
                        is_chosen: member.chosen.binary_search(&(index as u32)).is_ok(),
                        summary,
                        process,
                    })
                });
                match copied {
                    Ok(()) => {}
                    Err(CopyError::Reading(error)) => Err(error).context(member.unreadable())?,
                    Err(CopyError::Writing(error)) => {
                        Err(error).context(format!("cannot write {}", plain(self.output.display())))?
                    }
                }
            }
            ensure!(
                writer.context_count() > 0,
                "no context would be left, so {} was not written",
                plain(self.output.display())
            );
            Ok(())
        })?;
        let total: usize = corpus.members.iter().map(|member| member.collection.len()).sum();
        output::print(&format!("Wrote {count} of {total} contexts to {}.\n", plain(self.output.display())))
    }
}

fn check(member: &Member) -> Result<()> {
    let collection = &member.collection;
    collection.check().with_context(|| member.unreadable())?;
    ensure!(
        !collection.is_cut_off(),
        "{} is cut off after {} whole contexts; `mcs merge` makes a whole collection of those",
        plain(&member.name),
        collection.len()
    );
    let mut min_opts = 0;
    let mut failed = 0;
    let mut profiled = 0;
    let mut reader = collection.reader();
    for (index, summary) in collection.summaries().enumerate() {
        let summary = summary.with_context(|| member.unreadable())?;
        if matches!(summary.tier, Tier::Tier1 | Tier::Tier1Osr) {
            profiled += usize::from(reader.context(index).with_context(|| member.unreadable())?.has_profile());
        }
        min_opts += usize::from(summary.tier.is_min_opts());
        failed += usize::from(summary.code_size.is_none());
    }
    let count = collection.len();
    let size = collection.file_size();
    let mut text =
        format!("{}: intact, {size} bytes ({} a context)\n", plain(&member.name), size / count.max(1) as u64);
    writeln!(
        text,
        "  {count} contexts: {min_opts} MinOpts, {} FullOpts, of which {profiled} are at tier 1 with a profile; \
         {failed} did not compile when recorded",
        count - min_opts
    )?;
    let mut processes = BTreeMap::<_, usize>::new();
    for process in collection.processes() {
        let settings: String = process.settings.iter().map(|(name, value)| format!(", {name}={value}")).collect();
        *processes
            .entry(format!(".NET {}, JIT build {}{settings}", process.runtime_version, process.jit_build_id))
            .or_default() += 1;
    }
    for (description, count) in processes {
        writeln!(
            text,
            "  {count} {} on {}",
            if count == 1 { "process" } else { "processes" },
            description.escape_debug()
        )?;
    }
    output::print(&text)
}
