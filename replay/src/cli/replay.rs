//! `replay`: whether one JIT survives every context.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jit_reports::Replayed;

use crate::cli::extracts::{self, ExtractArgs};
use crate::cli::report_args::ReportArgs;
use crate::disasm::Detail;
use crate::engine::compare::Side;
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::{JitName, SoleJitArgs};
use crate::engine::workers::{Batch, Counterpart, WorkerArgs};
use crate::host::dotnet;
use crate::meters::Metering;

/// Compile every context with one JIT, and check that it survives
#[derive(Args)]
#[command(after_help = "Examples:
  jit-replay replay app.jrc --jit ryujit
  jit-replay replay app.jrc --jit worktree --option JitVerify=1 --mcl failed.mcl")]
pub struct Replay {
    #[command(flatten)]
    corpus: CorpusArgs,

    #[command(flatten)]
    jit: SoleJitArgs,

    #[command(flatten)]
    workers: WorkerArgs,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    extracts: ExtractArgs,
}

/// What became of one context.
struct Row {
    replayed: Replayed,
    nanoseconds: u64,
    listing: Option<String>,
}

impl Replay {
    pub fn run(self) -> Result<ExitCode> {
        self.report.check()?;
        self.extracts.check(&self.corpus)?;
        let corpus = Corpus::open(&self.corpus)?;
        let side = Side::new(self.jit.resolve(&[])?, Metering::PLAIN, &self.workers)?.against(Counterpart::Recorded);
        let rows = self.workers.map_batches(&corpus, |batch| self.replay_batch(&side, batch))?;
        let rows: Vec<Row> = rows.into_iter().flatten().collect();
        let extracted = self.write_extracts(&corpus, &rows);

        let compile_nanoseconds = rows.iter().map(|row| row.nanoseconds).sum();
        let methods = rows.into_iter().map(|row| row.replayed).collect();
        let replay = jit_reports::Replay {
            target: self.jit.common.target.map(|target| target.to_string()),
            selection: corpus.selection_text(),
            notes: corpus
                .notes()
                .into_iter()
                .chain(side.jit().machine().note())
                .chain(other_build_note(&side, &corpus))
                .collect(),
            compile_nanoseconds,
            ..jit_reports::Replay::new(side.jit().subject(self.jit.common.target), corpus.sources(), methods)
        };
        self.report.emit(&replay).and(extracted)?;
        Ok(if replay.summary.omitted.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn replay_batch(&self, side: &Side, batch: Batch) -> Result<Vec<Row>> {
        let mut reader = batch.member.collection.reader();
        let mut rows = Vec::new();
        for (id, compilation) in batch.member.ids(batch.indices)?.into_iter().zip(side.compile(batch)?) {
            let mut listing = None;
            if self.extracts.listings.is_some() {
                let context = reader.context(id.context as usize - 1).with_context(|| batch.member.unreadable())?;
                listing = side.listing(&context, &id, &compilation, Detail::Instructions);
            }
            let outcome = side.outcome(&compilation, batch.member, id.context);
            let replayed = Replayed { id, outcome, same_as_recorded: compilation.same_as_recorded };
            rows.push(Row { replayed, nanoseconds: compilation.cost.nanoseconds.unwrap_or(0), listing });
        }
        Ok(rows)
    }

    fn write_extracts(&self, corpus: &Corpus, rows: &[Row]) -> Result<()> {
        let troubled = rows.iter().filter(|row| extracts::is_trouble(&row.replayed.outcome));
        self.extracts.write_mcl(troubled.map(|row| row.replayed.id.context))?;
        let Some(folder) = &self.extracts.listings else { return Ok(()) };
        let collections: Vec<_> = corpus.members.iter().map(|member| member.name.as_str()).collect();
        let listings = rows.iter().filter_map(|row| Some((&row.replayed.id, row.listing.as_deref()?)));
        extracts::write_listings(folder, &collections, listings)
    }
}

/// Says why RyuJIT may not reproduce the recorded code, if it is not the build that was recorded.
fn other_build_note(side: &Side, corpus: &Corpus) -> Option<String> {
    let build = (side.jit().name == JitName::RyuJit).then(|| dotnet::build_id(&side.jit().library))??;
    let processes = corpus.members.iter().flat_map(|member| member.collection.processes());
    let others: BTreeSet<_> =
        processes.filter(|p| p.jit_build_id != build).map(|p| p.runtime_version.as_str()).collect();
    let versions = Vec::from_iter(others).join(" and ");
    (!versions.is_empty()).then(|| format!("Recorded with another build of RyuJIT, that of .NET {versions}."))
}
