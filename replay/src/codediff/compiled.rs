//! A side of `codediff` that the JIT has to compile: collections, or assemblies, which are recorded first.

use std::path::Path;

use anyhow::{Context, Result};
use jit_reports::{Outcome, Subject, listing};

use super::class_init::{self, ClassStates};
use super::inputs::Code;
use super::{Build, CodediffArgs, Version};
use crate::disasm::{Addresses, Detail, Listing};
use crate::engine::compare::{Side, namer};
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::JitName;
use crate::engine::workers::{Batch, Counterpart};
use crate::host::cache;
use crate::host::dotnet::Dotnet;
use crate::meters::Metering;
use crate::record::Recording;

/// The file that a repro has the user record to, since the recording that failed is gone by then.
const REPRO_COLLECTION: &str = "repro.jrc";

pub struct Compiler<'a> {
    args: &'a CodediffArgs,
    side: Side,
}

impl<'a> Compiler<'a> {
    pub fn new(args: &'a CodediffArgs) -> Result<Self> {
        let jit = args.jits.resolve(args.jit.as_ref().unwrap_or(&JitName::RyuJit), &[])?;
        Ok(Self { args, side: Side::new(jit, Metering::PLAIN, &args.workers)?.against(Counterpart::OtherProcess) })
    }

    pub(super) fn compile(&self, path: &Path, kind: Code) -> Result<Build> {
        let mut build = match kind {
            Code::Assemblies => self.compile_assemblies(path)?,
            Code::Collections => self.compile_collections(path, kind)?,
        };
        let jit = self.side.jit().subject(self.args.jits.target);
        build.subject.name = path.display().to_string();
        build.subject.options = [format!("--jit {}", jit.name)].into_iter().chain(jit.options).collect();
        build.notes.extend(self.side.jit().machine().note());
        Ok(build)
    }

    fn compile_assemblies(&self, path: &Path) -> Result<Build> {
        let dotnet = Dotnet::find(self.args.jits.dotnet.as_deref())?;
        let Recording { file, mvids, warnings } = Recording::of(path, &self.args.references, dotnet, self.side.jit())?;
        let mut methods = self.compile_collections(&file.path(), Code::Assemblies)?.methods;
        class_init::trust_own_classes(&mut methods);
        for Version { id, outcome, .. } in &mut methods {
            if let Outcome::Failed { repro, .. } = outcome {
                let replay = self.side.jit().repro(Some(Path::new(REPRO_COLLECTION)), id.context);
                *repro = format!("{replay}  # after: jit-replay collect -o {REPRO_COLLECTION} --pmi ASSEMBLIES");
            }
        }
        let build = match Vec::from_iter(mvids.values())[..] {
            [only] => format!("MVID {only}"),
            _ => format!("{} assemblies, {}", mvids.len(), short_digest(&mvids)),
        };
        Ok(Build { subject: Subject { build, ..Subject::default() }, methods, mvids, notes: warnings })
    }

    fn compile_collections(&self, path: &Path, origin: Code) -> Result<Build> {
        let corpus = Corpus::open(&CorpusArgs { collections: vec![path.into()], ..CorpusArgs::default() })?;
        let batches = self.args.workers.map_batches(&corpus, |batch| self.compile_batch(batch, origin))?;
        let digests: Vec<_> = corpus.members.iter().map(|member| member.digest()).collect();
        Ok(Build {
            subject: Subject { build: short_digest(&digests), ..Subject::default() },
            methods: batches.into_iter().flatten().collect(),
            notes: corpus.notes(),
            ..Build::default()
        })
    }

    fn compile_batch(&self, batch: Batch, origin: Code) -> Result<Vec<Version>> {
        let mut reader = batch.member.collection.reader();
        let mut versions = Vec::new();
        for (mut id, compilation) in batch.member.ids(batch.indices)?.into_iter().zip(self.side.compile(batch)?) {
            let context = reader.context(id.context as usize - 1).with_context(|| batch.member.unreadable())?;
            let mut outcome = self.side.outcome(&compilation, batch.member, id.context);
            if let Outcome::Compiled(metrics) = &mut outcome {
                // What the JIT allocates depends on the addresses that it is given.
                metrics.jit_allocated_bytes = None;
            }
            let names = namer(&context, &[&compilation]);
            let text = compilation.result.as_ref().map(|code| {
                Listing::new(code, self.side.jit().machine(), &names, Addresses::Hidden).text(&id, Detail::Instructions)
            });
            if origin == Code::Assemblies {
                id.collection.clone_from(&context.summary()?.assembly);
            }
            let classes = ClassStates::of(&context);
            versions.push(Version {
                classes,
                ..Version::new(id, outcome, &listing::without_tokens(&text.unwrap_or_default()))
            });
        }
        Ok(versions)
    }
}

pub(super) fn short_digest(value: &impl std::hash::Hash) -> String {
    cache::key(value).chars().take(12).collect()
}
