//! `show`: a method's IL, a JIT's intermediate representation of it, and its listing.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_collections::Reader;
use jit_reports::{ContextId, Outcome};

use crate::disasm::{self, Detail, ObjectFile};
use crate::engine::compare::{Side, namer};
use crate::engine::corpus::{Corpus, CorpusArgs, Member};
use crate::engine::jits::{JitOption, SoleJitArgs};
use crate::engine::workers::{Batch, Compilation, WorkerArgs};
use crate::host::output;
use crate::meters::Metering;

const DUMP_OPTION: &str = "JitDump";
/// How many methods are compiled before any is printed.
const METHODS_AT_ONCE: usize = 64;

/// Print a method's IL and listing, and on request the JIT's intermediate representation
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay show -m ManyFields --dump promotion
  jit-replay show app.jrc -m 'Parser:Read*' --jit ryujit --no-il
  jit-replay show app.jrc -c 12 --target arm64 --object method.o")]
pub struct Show {
    /// Print the IR after these passes (separated by commas), or after `all`
    #[arg(long, value_name = "PASS")]
    dump: Option<String>,

    /// Leave out the IL
    #[arg(long)]
    no_il: bool,

    /// Add GC info, unwind info and each instruction's bytes
    #[arg(long)]
    bytes: bool,

    /// Also write the code as an ELF object file, for objdump or llvm-mca
    #[arg(long, value_name = "F.o")]
    object: Option<PathBuf>,

    #[command(flatten)]
    corpus: CorpusArgs,

    #[command(flatten)]
    jit: SoleJitArgs,

    #[command(flatten)]
    workers: WorkerArgs,
}

/// What has been shown so far.
struct Shown<'a> {
    args: &'a Show,
    side: Side,
    object: Option<ObjectFile>,
    compiled: usize,
    failed: usize,
}

impl Show {
    pub fn run(self) -> Result<ExitCode> {
        let selection = &self.corpus.selection;
        ensure!(
            selection.methods.is_some() || selection.contexts.is_some(),
            "name a method with -m or a context with -c"
        );
        let corpus = Corpus::open(&self.corpus)?;
        corpus.notes().iter().for_each(|note| output::note(note));
        let dump = self.dump.clone().map(|value| JitOption { name: DUMP_OPTION.into(), value });
        let jit = self.jit.resolve(dump.as_slice())?;
        let object = self.object.as_ref().map(|_| ObjectFile::new(jit.machine()));
        let side = Side::new(jit, Metering::PLAIN, &self.workers)?;
        let mut shown = Shown { args: &self, side, object, compiled: 0, failed: 0 };
        for member in &corpus.members {
            let mut reader = member.collection.reader();
            for indices in member.chosen.chunks(METHODS_AT_ONCE) {
                let compilations = shown.side.compile(Batch { member, indices })?;
                for (id, compilation) in member.ids(indices)?.iter().zip(&compilations) {
                    output::print(&shown.method(member, &mut reader, id, compilation)?)?;
                }
            }
        }
        if let (Some(path), Some(object)) = (&self.object, shown.object) {
            ensure!(shown.compiled > 0, "{} was not written: no method was compiled", path.display());
            output::write_file(path, object.finish()?)?;
        }
        Ok(if shown.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Shown<'_> {
    fn method(
        &mut self,
        member: &Member,
        reader: &mut Reader,
        id: &ContextId,
        compiled: &Compilation,
    ) -> Result<String> {
        let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
        let mut sections = vec![format!("; Context {} of {}: {} ({})\n", id.context, id.collection, id.name, id.tier)];
        if !self.args.no_il {
            sections.extend(context.inspect(disasm::il_listing));
        }
        sections.extend(Some(compiled.dump.clone()).filter(|dump| !dump.is_empty()));
        let detail = if self.args.bytes { Detail::Encodings } else { Detail::Instructions };
        sections.extend(self.side.listing(&context, id, compiled, detail));
        if let Ok(code) = &compiled.result {
            self.object.iter_mut().try_for_each(|object| object.add(&id.name, code, &namer(&context, &[compiled])))?;
            self.compiled += 1;
        } else {
            let outcome = self.side.outcome(compiled, member, id.context);
            self.failed += usize::from(matches!(outcome, Outcome::Failed { .. }));
            sections.push(format!("; No code, {}: {}\n", outcome.status(), outcome.reason().unwrap_or_default()));
        }
        Ok(sections.join("\n") + "\n")
    }
}
