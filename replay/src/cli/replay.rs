//! `replay`: whether one JIT survives every context.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jit_reports::{ReplayBuilder, Replayed};

use crate::cli::extracts::{ExtractArgs, ListingFolder};
use crate::cli::report_args::ReportArgs;
use crate::disasm::Detail;
use crate::engine::compare::Side;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{Build, JitName, SoleJitArgs};
use crate::engine::workers::{Batch, Compilation, Counterpart, Insight, WorkerArgs, lock};
use crate::host::dotnet;
use crate::meters::Metering;

/// Compile every context with one JIT, and check that it survives
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay replay app.jrc --jit ryujit
  jit-replay replay app.jrc --jit worktree --option JitVerify=1 --mcl failed.mcl
  gdb --args jit-replay replay app.jrc -c 12 --jit worktree --debug")]
#[command(mut_arg("sarif", |flag| flag.hide(true)))]
pub struct Replay {
    #[command(flatten)]
    corpus: CorpusArgs,

    #[command(flatten)]
    jit: SoleJitArgs,

    /// Compile one context in this process and with no timeout, for a debugger; git:REV and worktree get debug info
    #[arg(long, conflicts_with_all = ["timeout", "memory_limit"], help_heading = "JITs")]
    debug: bool,

    #[command(flatten)]
    workers: WorkerArgs,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    extracts: ExtractArgs,
}

impl Replay {
    pub fn run(mut self) -> Result<ExitCode> {
        self.report.check()?;
        self.extracts.check(&self.corpus)?;
        let corpus = Corpus::open(&self.corpus)?;
        if self.debug {
            let chosen = corpus.chosen_count();
            ensure!(chosen == 1, "--debug compiles one context, and {chosen} are chosen: name one with -c");
            self.jit.common.build = Build::Debuggable;
        }
        let side = Side::new(self.jit.resolve(&[])?.fitted(&corpus)?, Metering::PLAIN, &self.workers)?
            .against(Counterpart::Recorded);
        let side = side.with(if self.extracts.listings.is_some() { Insight::Sources } else { Insight::Nothing });
        let names = corpus.members.iter().map(|member| &member.name);
        let listings = self.extracts.listings.clone().map(|folder| ListingFolder::create(folder, names)).transpose()?;
        let builder = Mutex::default();
        let add = |batch: Batch, compilations| add_batch(&side, batch, compilations, &builder, listings.as_ref());
        match corpus.members.iter().find(|member| self.debug && !member.chosen.is_empty()) {
            Some(member) => {
                add(Batch { member, indices: &member.chosen }, vec![side.compile_here(member, member.chosen[0])?])?
            }
            None => _ = self.workers.map_batches(&corpus, |batch| add(batch, side.compile(batch)?))?,
        }

        let target = self.jit.common.target;
        let replay = jit_reports::Replay {
            target: target.map(|target| target.to_string()),
            selection: corpus.selection_text(),
            notes: side.jit().machine().note().into_iter().chain(other_build_note(&side, &corpus)).collect(),
            not_compiled: corpus.not_compiled()?,
            ..builder.into_inner()?.finish(side.jit().subject(target), corpus.sources())?
        };
        let extracted = self.extracts.write_replay_mcl(&replay).and(listings.map_or(Ok(()), ListingFolder::finish));
        self.report.emit(&replay).and(extracted)?;
        Ok(if replay.summary.omitted.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn add_batch(
    side: &Side,
    batch: Batch,
    compilations: Vec<Compilation>,
    builder: &Mutex<ReplayBuilder>,
    listings: Option<&ListingFolder>,
) -> Result<()> {
    let mut reader = batch.member.collection.reader();
    for (id, compilation) in batch.member.ids(batch.indices)?.into_iter().zip(compilations) {
        if let Some(folder) = listings {
            let context = reader.context(id.context as usize - 1).with_context(|| batch.member.unreadable())?;
            if let Some(listing) = side.listing(&context, &id, &compilation, Detail::Instructions) {
                folder.write(&id, &listing)?;
            }
        }
        let outcome = side.outcome(&compilation, batch.member, id.context);
        let replayed = Replayed { id, outcome, same_as_recorded: compilation.same_as_recorded };
        lock(builder).add(&replayed, compilation.cost.nanoseconds.unwrap_or(0))?;
    }
    Ok(())
}

/// Says why RyuJIT may not reproduce the recorded code, if it is not the build that was recorded.
fn other_build_note(side: &Side, corpus: &Corpus) -> Option<String> {
    let builds = side.jit().builds().map(|build| dotnet::build_id(&build.library));
    let builds: Vec<_> = (side.jit().name == JitName::RyuJit).then(|| builds.collect::<Option<_>>())??;
    let processes = corpus.members.iter().flat_map(|member| member.collection.processes());
    let others: BTreeSet<_> =
        processes.filter(|p| !builds.contains(&p.jit_build_id)).map(|p| p.runtime_version.as_str()).collect();
    let versions = Vec::from_iter(others).join(" and ");
    (!versions.is_empty()).then(|| format!("Recorded with another build of RyuJIT, that of .NET {versions}."))
}
