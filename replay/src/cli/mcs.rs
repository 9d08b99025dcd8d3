//! `mcs`: looking after collections.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, Subcommand};
use jit_collections::{CopyError, PoolCopy, Summary};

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
    Extract {
        #[command(flatten)]
        edit: Edit,

        /// Keep all shared answers, so that a JIT misses exactly where it does on the original
        #[arg(long)]
        whole_pool: bool,
    },

    /// Copy all but the chosen contexts
    #[command(after_help = "Example:\n  jit-replay mcs strip app.jrc -c failing.mcl -o clean.jrc")]
    #[command(group = choice())]
    Strip(Edit),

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

fn choice() -> ArgGroup {
    ArgGroup::new("choice").required(true).multiple(true).args(["methods", "contexts", "shard"])
}

impl Mcs {
    pub fn run(self) -> Result<ExitCode> {
        match self.verb {
            Verb::List(corpus) => list(&open(&corpus)?)?,
            Verb::Merge(edit) => {
                let mut seen = HashSet::new();
                edit.copy(PoolCopy::Whole, |is_chosen, summary| is_chosen && seen.insert(summary.identity))?;
            }
            Verb::Extract { edit, whole_pool } => {
                edit.copy(if whole_pool { PoolCopy::Whole } else { PoolCopy::Surveyed }, |is_chosen, _| is_chosen)?;
            }
            // A list of failures is empty when all is well, and stripping it makes a plain copy.
            Verb::Strip(mut edit)
                if edit.corpus.selection.contexts.as_ref().is_some_and(|set| set.up_to(u32::MAX).next().is_none()) =>
            {
                edit.corpus.selection = Default::default();
                edit.copy(PoolCopy::Whole, |_, _| true)?;
            }
            Verb::Strip(edit) => edit.copy(PoolCopy::Whole, |is_chosen, _| !is_chosen)?,
            Verb::Check { collections } => {
                Corpus::open(&CorpusArgs { collections, ..Default::default() })?.members.iter().try_for_each(check)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn open(args: &CorpusArgs) -> Result<Corpus> {
    let corpus = Corpus::open(args)?;
    corpus.notes().iter().for_each(|note| output::note(&format!("warning: {note}")));
    Ok(corpus)
}

fn list(corpus: &Corpus) -> Result<()> {
    for member in corpus.members.iter().filter(|member| !member.chosen.is_empty()) {
        let mut text = if corpus.members.len() > 1 { format!("{}:\n", member.name) } else { String::new() };
        let indices = || member.chosen.iter().map(|index| *index as usize);
        for (index, summary) in indices().zip(member.collection.summaries_of(indices())) {
            let Summary { name, tier, il_size, code_size, .. } = summary.with_context(|| member.unreadable())?;
            let code_size = code_size.map_or("failed".into(), |size| size.to_string());
            let name = name.replace(char::is_control, "\u{FFFD}");
            writeln!(text, "{:>7}  {:<18} {il_size:>6} {code_size:>7}  {name}", index + 1, tier.name())?;
        }
        output::print(&text)?;
    }
    Ok(())
}

impl Edit {
    /// Writes the contexts that `keep` accepts, given whether the selection has each.
    fn copy(&self, pool: PoolCopy, mut keep: impl FnMut(bool, &Summary) -> bool) -> Result<()> {
        output::check_writable(&self.output)?;
        let corpus = open(&self.corpus)?;
        let count = output::write_collection(&self.output, |writer| {
            for member in &corpus.members {
                let copied = member.collection.copy_to(writer, pool, |index, summary| {
                    keep(member.chosen.binary_search(&(index as u32)).is_ok(), summary)
                });
                match copied {
                    Ok(()) => {}
                    Err(CopyError::Reading(error)) => Err(error).context(member.unreadable())?,
                    Err(CopyError::Writing(error)) => {
                        Err(error).context(format!("cannot write {}", self.output.display()))?
                    }
                }
            }
            ensure!(
                writer.context_count() > 0,
                "no context would be left, so {} was not written",
                self.output.display()
            );
            Ok(())
        })?;
        let total: usize = corpus.members.iter().map(|member| member.collection.len()).sum();
        output::print(&format!("Wrote {count} of {total} contexts to {}.\n", self.output.display()))
    }
}

fn check(member: &Member) -> Result<()> {
    let collection = &member.collection;
    collection.check().with_context(|| member.unreadable())?;
    ensure!(
        !collection.is_cut_off(),
        "{} is cut off after {} whole contexts; `mcs merge` makes a whole collection of those",
        member.name,
        collection.len()
    );
    let (mut min_opts, mut failed) = (0, 0);
    for summary in collection.summaries() {
        let summary = summary.with_context(|| member.unreadable())?;
        min_opts += usize::from(summary.tier.is_min_opts());
        failed += usize::from(summary.code_size.is_none());
    }
    let (count, size) = (collection.len(), collection.file_size());
    let mut text = format!("{}: intact, {size} bytes ({} a context)\n", member.name, size / count.max(1) as u64);
    writeln!(
        text,
        "  {count} contexts: {min_opts} MinOpts, {} FullOpts; {failed} did not compile when recorded",
        count - min_opts
    )?;
    let mut processes = std::collections::BTreeMap::<_, usize>::new();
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
