//! Executes both sides' code for each method that differs, with no runtime, and compares what it does.
//!
//! [`methods`] and [`shapes`] read a method's types from the recording, and [`inputs`] makes arguments of them.
//! [`execute`] runs the code in a [`sandbox`], following calls and standing in for the runtime's [`routines`].
//! [`outcome`] says what a run did, and [`search`] looks for an input on which the sides differ.

mod call;
mod execute;
mod floats;
mod heap;
mod inputs;
mod linker;
mod machine;
mod methods;
mod outcome;
mod report;
mod routines;
mod sandbox;
mod search;
mod shapes;

use std::rc::Rc;

use anyhow::{Result, ensure};

pub use report::Report;
pub use search::Effort;

use self::execute::{Bench, Executor};
use self::inputs::Domain;
use self::methods::{Compiled, Directory, Methods};
use self::search::{Search, Verdict};
use crate::engine::corpus::{Corpus, Member};
use crate::engine::workers::{Batch, NoCode, Pool, WorkerArgs};
use crate::target::Target;

/// Why a method, or one input of it, could not be executed on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Declined,
    Missing,
    Failed,
    SpecialEntry,
    UnknownLayout,
    InstructionSet,
    TooLarge,
    RuntimeData,
    TypeSystem,
    IndirectCall,
    Routine,
    CalleeAbsent,
    CalleeNotCompiled,
    Handler,
    Unsafe,
    Uninitialised,
    Slow,
    SandboxDied,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::Declined => "a JIT declined it",
            Self::Missing => "the recording lacks an answer that a JIT needs",
            Self::Failed => "a JIT failed on it",
            Self::SpecialEntry => "is entered in a special way: a stub, OSR, varargs or async",
            Self::UnknownLayout => "uses a type whose layout is not recorded, or is over 1 KB",
            Self::InstructionSet => "may use instructions that this processor lacks",
            Self::TooLarge => "needs too much memory or too many callees",
            Self::RuntimeData => "reads statics, literals or other data of the recorded process",
            Self::TypeSystem => "makes a virtual call, a cast or a generic lookup",
            Self::IndirectCall => "calls a delegate or a function pointer",
            Self::Routine => "calls a runtime routine that has no stand-in",
            Self::CalleeAbsent => "calls a method that is not in the collection",
            Self::CalleeNotCompiled => "calls a method that a JIT does not compile",
            Self::Handler => "throws inside a try region",
            Self::Unsafe => "reaches beyond the memory that it is given",
            Self::Uninitialised => "depends on uninitialised memory or on addresses",
            Self::Slow => "runs for too long",
            Self::SandboxDied => "ended the sandbox, as a system call does",
        }
    }
}

/// `pools` are the base and the diff side. `repro` gives the command for one context of a collection.
pub fn run(
    corpus: &Corpus,
    pools: &[Pool; 2],
    workers: &WorkerArgs,
    effort: Effort,
    repro: &dyn Fn(&Member, u32) -> String,
) -> Result<Report> {
    let [base, diff] = pools.each_ref().map(|pool| machine::machine(pool.jit.machine()));
    ensure!(
        pools.iter().all(|pool| pool.jit.machine() != Target::X64Apx),
        "verify cannot run code for {}",
        Target::X64Apx
    );
    let directories = corpus.members.iter().map(Directory::new).collect::<Result<Vec<_>>>()?;
    let verdicts = workers.map_batches(corpus, |batch| {
        let member = corpus.members.iter().take_while(|member| !std::ptr::eq(*member, batch.member)).count();
        let methods = Methods::new(batch.member, &directories[member], pools);
        let verdicts =
            Verifier { pools, methods, benches: [Bench::new(base)?, Bench::new(diff)?], effort }.batch(batch)?;
        Ok((member, verdicts))
    })?;

    let is_emulated = [base, diff].iter().any(|machine| !machine.emulator().is_empty());
    let mut report = Report::new(pools.each_ref().map(|pool| &pool.jit), corpus.chosen_count(), is_emulated);
    for (member, verdicts) in verdicts {
        for (index, verdict) in verdicts {
            report.add(&corpus.members[member], index, verdict, repro)?;
        }
    }
    Ok(report)
}

struct Verifier<'a> {
    pools: &'a [Pool; 2],
    methods: Methods<'a>,
    benches: [Bench; 2],
    effort: Effort,
}

impl Verifier<'_> {
    /// A verdict for each context, but for those on whose code the sides agree.
    fn batch(&mut self, Batch { member, indices }: Batch) -> Result<Vec<(u32, Verdict)>> {
        let (base, diff) = (self.pools[0].compile(member, indices)?, self.pools[1].compile(member, indices)?);
        let mut verdicts = Vec::new();
        for (&index, (base, diff)) in indices.iter().zip(base.into_iter().zip(diff)) {
            let verdict = match (Compiled::of(base), Compiled::of(diff)) {
                (Ok(base), Ok(diff)) if base.code == diff.code => continue,
                (Ok(base), Ok(diff)) => self.method(index, [&base, &diff])?,
                (Err(NoCode::Failed(_)), _) | (_, Err(NoCode::Failed(_))) => Verdict::Skipped(Reason::Failed),
                (Err(NoCode::Missing(_)), _) | (_, Err(NoCode::Missing(_))) => Verdict::Skipped(Reason::Missing),
                _ => Verdict::Skipped(Reason::Declined),
            };
            verdicts.push((index, verdict));
        }
        Ok(verdicts)
    }

    fn method(&mut self, index: u32, code: [&Compiled; 2]) -> Result<Verdict> {
        let Some(method) = self.methods.describe(index)?.map(Rc::new) else {
            return Ok(Verdict::Skipped(Reason::Missing));
        };
        let signature = match &method.signature {
            Ok(signature) => signature,
            Err(reason) => return Ok(Verdict::Skipped(*reason)),
        };
        let needs_avx512 =
            |pool: &Pool| pool.jit.target.map_or(method.uses_avx512, |target| target == Target::X64Avx512);
        if self.pools.iter().any(needs_avx512) && !is_x86_feature_detected!("avx512vl") {
            return Ok(Verdict::Skipped(Reason::InstructionSet));
        }
        match Executor::new(&mut self.benches, &mut self.methods, &method, signature, code)? {
            Some(executor) => {
                Search { executor, signature, constants: &method.constants, domain: Domain::Any }.run(self.effort)
            }
            None => Ok(Verdict::Skipped(Reason::TooLarge)),
        }
    }
}
