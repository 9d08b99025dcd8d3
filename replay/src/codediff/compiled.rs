//! A side of `codediff` that the JIT has to compile: collections, or assemblies, which are recorded first.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jit_reports::{Outcome, Subject};

use super::class_init::{self, ClassStates};
use super::gaps::Unread;
use super::inputs::Code;
use super::names::without_ordinals;
use super::{Build, CodediffArgs, Version};
use crate::disasm::{Addresses, Detail, Disassembler};
use crate::engine::compare::{Side, inlining, namer};
use crate::engine::corpus::{Corpus, CorpusArgs};
use crate::engine::jits::JitName;
use crate::engine::workers::{Batch, Counterpart};
use crate::host::cache;
use crate::host::dotnet::Dotnet;
use crate::meters::Metering;
use crate::record::pmi::PassedOver;
use crate::record::{Recording, Request};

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
            Code::Collections => {
                self.refuse_recording_options(path)?;
                self.compile_collections(path, kind)?
            }
        };
        let jit = self.side.jit().subject(self.args.jits.target);
        build.subject.name = path.display().to_string();
        build.subject.options = [format!("--jit {}", jit.name)].into_iter().chain(jit.options).collect();
        build.notes.extend(self.side.jit().machine().note());
        Ok(build)
    }

    /// These would be accepted, and have no effect.
    fn refuse_recording_options(&self, collection: &Path) -> Result<()> {
        self.side.jit().ensure_options_act_on_replay()?;
        let collection = collection.display();
        ensure!(!self.args.static_values, "{collection} is recorded already: give --static-values to collect");
        Ok(())
    }

    fn compile_assemblies(&self, path: &Path) -> Result<Build> {
        let request = Request {
            references: &self.args.references,
            dotnet: Dotnet::find(self.args.jits.dotnet.as_deref())?,
            jit: self.side.jit(),
            static_values: self.args.static_values,
        };
        let Recording { file, mvids, passed_over, warnings } = Recording::of(path, request)?;
        let unread = |PassedOver { path: file, reason }| Unread::new(path, &file, format!("it {reason}"));
        let unread: Vec<_> = passed_over.into_iter().map(unread).collect();
        let Build { mut methods, not_compiled, .. } = self.compile_collections(&file.path(), Code::Assemblies)?;
        class_init::trust_own_classes(&mut methods);
        for Version { id, outcome, .. } in &mut methods {
            if let Outcome::Failed { repro, .. } = outcome {
                *repro = self.repro(id.context);
            }
        }
        let build = match Vec::from_iter(mvids.values())[..] {
            [only] if unread.is_empty() => format!("MVID {only}"),
            _ => format!("{} assemblies, {}", mvids.len(), short_digest(&(&mvids, &unread))),
        };
        let subject = Subject { build, ..Subject::default() };
        Ok(Build { subject, methods, not_compiled, unread, mvids, notes: warnings, ..Build::default() })
    }

    /// How to compile the context `number` of a recording of assemblies again.
    fn repro(&self, number: u32) -> String {
        let mut jit = self.side.jit().clone();
        let for_the_runtime = jit.options.extract_if(.., |option| option.is_for_the_runtime());
        let variables: String = for_the_runtime.map(|option| format!("DOTNET_{option} ")).collect();
        let replay = jit.repro(Some(Path::new(REPRO_COLLECTION)), number);
        format!("{replay}  # after: {variables}jit-replay collect -o {REPRO_COLLECTION} --pmi ASSEMBLIES")
    }

    fn compile_collections(&self, path: &Path, origin: Code) -> Result<Build> {
        let corpus = Corpus::open(&CorpusArgs { collections: vec![path.into()], ..CorpusArgs::default() })?;
        let batches = self.args.workers.map_batches(&corpus, |batch| self.compile_batch(batch, origin))?;
        let digests: Vec<_> = corpus.members.iter().map(|member| member.digest()).collect();
        let mut not_compiled = Vec::new();
        for member in &corpus.members {
            not_compiled.extend(member.collection.not_compiled().with_context(|| member.unreadable())?);
        }
        Ok(Build {
            not_compiled,
            cut_off: corpus.sources().into_iter().filter(|source| source.cut_off).map(|source| source.name).collect(),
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
            let disassembler = self.side.disassembler(&compilation, &names);
            let hiding = disassembler.map(|exact| Disassembler { addresses: Addresses::Hidden, ..exact });
            let mut listing = hiding.map(|hiding| hiding.listing(&id, Detail::Instructions)).unwrap_or_default();
            listing.name_thread_statics(|slot| names.thread_statics(slot));
            listing.hide_tokens();
            let summary = context.summary()?;
            if origin == Code::Assemblies {
                id.collection.clone_from(&summary.assembly);
            }
            let classes = ClassStates::of(&context);
            let mut inlining = inlining::decisions(&context, &compilation);
            inlining.iter_mut().for_each(|decision| decision.callee = without_ordinals(&decision.callee));
            versions.push(Version {
                inlining,
                place: id.collection.clone(),
                token: summary.token,
                classes,
                ..Version::new(id, outcome, listing)
            });
        }
        Ok(versions)
    }
}

pub(super) fn short_digest(value: &impl std::hash::Hash) -> String {
    cache::key(value).chars().take(12).collect()
}
