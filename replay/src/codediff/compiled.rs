//! A side of `codediff` that the JIT has to compile: collections, or assemblies, which are recorded first.

use std::path::Path;

use anyhow::{Context as _, Result};
use jit_collections::{Context, Reader};
use jit_ee::{ClassFlags, ClassHandle};
use jit_reports::listing::{Listing, Symbol};
use jit_reports::{ContextId, Outcome, Subject};

use super::build::{Build, Version, short_digest};
use super::class_init::{self, ClassStates};
use super::facts::Facts;
use super::findings::Examiner;
use super::inputs::Code;
use super::library::Library;
use super::names::without_ordinals;
use crate::disasm::{Addresses, Detail, Disassembler, KnownNames};
use crate::engine::compare::sources::Callees;
use crate::engine::compare::{Side, namer};
use crate::engine::corpus::{Corpus, CorpusArgs, Member};
use crate::engine::jits::Jit;
use crate::engine::workers::{Batch, Compilation, Counterpart, Insight, WorkerArgs, recorded_compilation};
use crate::meters::Metering;
use crate::record::Recording;
use jit_reports::causes::InlineDecision;

/// The file that a repro has the user record to, since the recording that failed is gone by then.
const REPRO_COLLECTION: &str = "repro.jrc";

pub struct Compiler<'a> {
    workers: &'a WorkerArgs,
    side: Side,
}

/// What a thread keeps from one batch of a collection to the next.
struct Reading<'c> {
    member: &'c Member,
    reader: Reader<'c>,
    memory: Memory,
}

/// The names met so far in one process. Each takes dozens of questions, and the same ones turn up everywhere.
#[derive(Default)]
struct Memory {
    process: usize,
    callees: Callees,
    symbols: KnownNames,
    /// The class of each member.
    classes: KnownNames,
}

impl<'a> Compiler<'a> {
    pub fn new(jit: Jit, workers: &'a WorkerArgs) -> Result<Self> {
        let side = Side::new(jit, Metering::PLAIN, workers)?.against(Counterpart::OtherProcess).with(Insight::Sources);
        Ok(Self { workers, side })
    }

    pub fn collections(&self, path: &Path) -> Result<Build> {
        self.side.jit().ensure_options_act_on_replay()?;
        self.compile(path, Code::Collections, &Facts::default())
    }

    pub fn library(&self, library: &Library) -> Result<Build> {
        let Recording { file, recorded } =
            Recording::for_comparison(&library.driver, library.plan.clone(), self.side.jit())?;
        let mut build = library.build(recorded, file.is_some())?;
        build.notes.extend(self.side.jit().machine().note());
        let Some(file) = file else { return Ok(build) };
        let mut methods = self.compile(&file.path(), Code::Assemblies, &library.facts)?.methods;
        class_init::trust_own_classes(&mut methods);
        for Version { id, outcome, .. } in &mut methods {
            if let Outcome::Failed { repro, .. } = outcome {
                *repro = self.repro(id.context);
            }
        }
        Ok(Build { methods, ..build })
    }

    /// How to compile the context `number` of a recording of assemblies again.
    fn repro(&self, number: u32) -> String {
        let mut jit = self.side.jit().clone();
        let for_the_runtime = jit.options.extract_if(.., |option| option.is_for_the_runtime());
        let variables: String = for_the_runtime.map(|option| format!("DOTNET_{option} ")).collect();
        let replay = jit.repro(Some(Path::new(REPRO_COLLECTION)), number);
        format!("{replay}  # after: {variables}jit-replay collect -o {REPRO_COLLECTION} --pmi ASSEMBLIES")
    }

    fn compile(&self, path: &Path, origin: Code, facts: &Facts) -> Result<Build> {
        let corpus = Corpus::open(&CorpusArgs { collections: vec![path.into()], ..CorpusArgs::default() })?;
        let batches =
            self.workers.map_batches_with(&corpus, |kept, batch| self.compile_batch(kept, batch, origin, facts))?;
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
            notes: corpus.notes().into_iter().chain(self.side.jit().machine().note()).collect(),
            ..Build::default()
        })
    }

    fn compile_batch<'c>(
        &self,
        kept: &mut Option<Reading<'c>>,
        batch: Batch<'c>,
        origin: Code,
        facts: &Facts,
    ) -> Result<Vec<Version>> {
        let Batch { member, indices } = batch;
        kept.take_if(|reading| !std::ptr::eq(reading.member, member));
        let Reading { reader, memory, .. } = kept.get_or_insert_with(|| Reading {
            member,
            reader: member.collection.reader(),
            memory: Memory::default(),
        });
        let mut replayed = Vec::new();
        let mut versions = Vec::new();
        for (position, id) in member.ids(indices)?.into_iter().enumerate() {
            let context = reader.context(id.context as usize - 1).with_context(|| member.unreadable())?;
            let recorded = if origin == Code::Assemblies { recorded_compilation(&context)? } else { None };
            if recorded.is_none() && replayed.is_empty() {
                replayed = self.side.compile(batch)?;
            }
            let compilation = recorded.as_ref().unwrap_or_else(|| &replayed[position]);
            let mut outcome = self.side.outcome(compilation, member, id.context);
            if let Outcome::Compiled(metrics) = &mut outcome {
                // What the JIT allocates depends on the addresses that it is given.
                metrics.jit_allocated_bytes = None;
            }
            let summary = context.summary()?;
            if memory.process != context.process_number() {
                *memory = Memory { process: context.process_number(), ..Memory::default() };
            }
            // The handles of a running program's dynamic and collectible methods are used again, as are a stub's.
            if origin != Code::Assemblies || summary.token == 0 {
                (memory.symbols, memory.classes) = Default::default();
            }
            let listing = self.listing(&context, &id, compilation, memory);
            let collection = if origin == Code::Assemblies { summary.assembly.clone() } else { id.collection };
            let examiner =
                Examiner { facts, has_inline_tree: true, is_value_type: &|class| is_value_type(&context, class) };
            let mut version = Version::examined(ContextId { collection, ..id }, outcome, listing, &examiner);
            for decision in &compilation.inlining {
                let callee = &memory.callees.get(&context, decision.callee).name;
                let refusal = decision.refusal.as_deref().map(|reason| facts.first_hand_reason(callee, reason).into());
                version.inlining.push(InlineDecision { callee: without_ordinals(callee), refusal });
            }
            version.place.clone_from(&version.id.collection);
            version.token = summary.token;
            version.classes = ClassStates::of(&context, &mut memory.classes);
            versions.push(version);
        }
        Ok(versions)
    }

    fn listing<'c>(
        &self,
        context: &'c Context<'c>,
        id: &ContextId,
        compilation: &Compilation,
        memory: &mut Memory,
    ) -> Listing {
        let names = namer(context, &[compilation]);
        names.swap_known(&mut memory.symbols);
        let disassembler = self.side.disassembler(compilation, &names);
        let hiding = disassembler.map(|exact| Disassembler { addresses: Addresses::Hidden, ..exact });
        let mut listing = hiding.map(|hiding| hiding.listing(id, Detail::Instructions)).unwrap_or_default();
        listing.name_thread_statics(|slot| names.thread_statics(slot));
        names.swap_known(&mut memory.symbols);
        listing.hide_tokens();
        listing.header.jit = self.side.jit().name.to_string();
        memory.callees.mark(&mut listing, context, compilation);
        listing
    }
}

fn is_value_type(context: &Context, class: &Symbol) -> bool {
    let flags = class.address.and_then(|handle| context.inspect(|info, _| info.get_class_attribs(ClassHandle(handle))));
    flags.is_some_and(|flags| flags.contains(ClassFlags::VALUE_CLASS))
}
