//! `show`: a method's IL, a JIT's intermediate representation of it, and its listing.

mod assembly;
mod compared;
mod single;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use crate::codediff::InputArgs;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{Build, SoleJitArgs};
use crate::engine::workers::WorkerArgs;
use crate::host::output;

/// How many methods are compiled before any is printed.
const METHODS_AT_ONCE: usize = 64;

/// Print a method's source or IL, its inline tree and its listing, from a collection or from your own assembly
#[derive(Args)]
#[command(
    after_help = "C may also be an assembly, a project, a .nupkg, git:REV or worktree. The JIT is then ryujit, unless you name another.

Examples:
  jit-replay show MyLibrary.dll -m Scan
  jit-replay show -m ManyFields --dump promotion
  jit-replay show app.jrc -c 12 --base git:HEAD --diff worktree
  jit-replay show app.jrc -m 'Parser:Read*' --jit ryujit --no-il
  jit-replay show app.jrc -c 12 --target arm64 --object method.o"
)]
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
    sides: compared::SidesArgs,

    #[command(flatten)]
    inputs: InputArgs,

    #[command(flatten)]
    workers: WorkerArgs,
}

impl Show {
    pub fn run(mut self) -> Result<ExitCode> {
        self.jit.common.build = Build::Quick;
        if self.corpus.collections.iter().any(|name| self.inputs.is_a_build(name)) {
            return assembly::run(&self);
        }
        ensure!(
            !self.inputs.are_given(),
            "--reference, --project, --framework and --static-values apply only to assemblies"
        );
        let selection = &self.corpus.selection;
        ensure!(
            selection.methods.is_some() || selection.contexts.is_some(),
            "name a method with -m or a context with -c"
        );
        let corpus = Corpus::open(&self.corpus)?;
        corpus.notes().iter().for_each(|note| output::note(note));
        if self.sides.are_given() { compared::run(&self, &corpus) } else { single::run(&self, &corpus) }
    }
}
